/* The heap as a host. A type's token is its gcheap_type, a field's is its index plus one, and a static's is
 * its gcheap_static. All three last as long as the heap, so nothing has to be kept for a dump. */
#include <inttypes.h>
#include <stdio.h>

#include "runtime/hosts/builtin/internal.h"

#define HAS_FIELD(info, field) ((info)->struct_size > offsetof(__typeof__(*(info)), field))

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
    if (HAS_FIELD(info, role))
        info->role = type->role;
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
    if (token & 1) {
        if (HAS_FIELD(info, thread))
            info->thread = token >> 1;
        return;
    }
    const gcheap_static *root = (const gcheap_static *)token;
    info->owner_type = (uintptr_t)root->owner;
    info->name = root->name;
}

static void describe_heap(void *context, gcrt_heap_info *info)
{
    gcheap *heap = context;
    uint64_t allocated;
    gcheap_sweep(heap);
    gcheap_arena_measure(heap->arena, &info->committed_bytes, &allocated);
    info->free_bytes = info->committed_bytes > allocated ? info->committed_bytes - allocated : 0;
    info->generation_names[0] = "new";
    info->generation_names[1] = "old";
}

static void dump_done(void *heap)
{
    gcheap_sweep(heap);
}

void gcheap_make_walkers(gcheap *heap)
{
    heap->walker =
        (gcrt_heap_walker){.struct_size = sizeof(gcrt_heap_walker),
                           .context = heap,
                           .walk_heap = walk_heap,
                           .describe_type = describe_type,
                           .name_field = name_field,
                           .describe_root = describe_root,
                           .dump_done = dump_done,
                           .describe_heap = describe_heap,
                           .reserved_bytes = heap->options.limit_dump_path ? GCRT_USUAL_RESERVE : 0,
                           .flags = heap->options.flags & GCHEAP_FORKED_DUMPS ? GCRT_WALKER_FORKS : 0};
    heap->first_release_walker = heap->walker;
    heap->first_release_walker.struct_size = offsetof(gcrt_heap_walker, describe_heap);
}

const gcrt_heap_walker *gcheap_sized_walker(gcheap *heap, size_t struct_size)
{
    return struct_size < sizeof heap->walker ? &heap->first_release_walker : &heap->walker;
}

/* For programs that were built before the header made this a macro. */
const gcrt_heap_walker *(gcheap_walker)(gcheap *heap)
{
    return &heap->first_release_walker;
}
