/* The heap as a host. A type's token is its gcheap_type, a field's is its index plus one, and a static's is
 * its gcheap_static. All three last as long as the heap, so nothing has to be kept for a dump. */
#include <inttypes.h>
#include <stdio.h>

#include "runtime/hosts/builtin/internal.h"

static void walk_heap(void *context, gcrt_sink *sink)
{
    gcheap *heap = context;
    int late_thread = 0;
    if (gcheap_stop_and_mark(heap, sink, &late_thread))
        return;
    char reason[200];
    (void)snprintf(reason, sizeof reason,
                   "thread %d did not reach a safepoint within %" PRIu64
                   " ms; it should call gcheap_safepoint "
                   "in long loops, and gcheap_blocking_begin before it blocks",
                   late_thread, heap->options.safepoint_timeout_ms);
    gcrt_sink_fail(sink, reason);
}

static void describe_type(void *context, uintptr_t token, gcrt_type_info *info)
{
    const gcheap *heap = context;
    const gcheap_type *type = (const gcheap_type *)token;
    info->name = type->name;
    info->module_path = type->module_path ? type->module_path : heap->program_path;
    if (type->kind != GCHEAP_OBJECT)
        info->flags = type->kind == GCHEAP_ARRAY ? GCRT_TYPE_ARRAY : GCRT_TYPE_STRING;
}

static const char *name_field(void *context, uintptr_t type, uint32_t field)
{
    (void)context;
    return ((const gcheap_type *)type)->fields[field - 1].name;
}

static void describe_root(void *context, uintptr_t token, gcrt_root_info *info)
{
    (void)context;
    const gcheap_static *root = (const gcheap_static *)token;
    info->owner_type = (uintptr_t)root->owner;
    info->name = root->name;
}

static void dump_done(void *heap)
{
    gcheap_sweep(heap);
}

gcrt_heap_walker gcheap_make_walker(gcheap *heap)
{
    return (gcrt_heap_walker){.struct_size = sizeof(gcrt_heap_walker),
                              .context = heap,
                              .walk_heap = walk_heap,
                              .describe_type = describe_type,
                              .name_field = name_field,
                              .describe_root = describe_root,
                              .dump_done = dump_done};
}

const gcrt_heap_walker *gcheap_walker(gcheap *heap)
{
    return &heap->walker;
}
