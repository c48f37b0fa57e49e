/* A heap's life, its roots, and how it shows itself to a dump. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "runtime/hosts/builtin/internal.h"
#include "runtime/sized_struct.h"

/* Frames, statics and handles. */

void gcheap_push_frame(gcheap_thread *thread, gcheap_frame *frame, const void *references, size_t size)
{
    *frame =
        (gcheap_frame){.outer = thread->frames, .references = references, .count = size / sizeof(void *)};
    thread->frames = frame;
}

void gcheap_pop_frame(gcheap_thread *thread)
{
    if (thread->frames)
        thread->frames = thread->frames->outer;
}

void **gcheap_define_static(gcheap_thread *thread, const gcheap_type *owner, const char *name)
{
    gcheap_static *root = name ? calloc(1, sizeof *root + strlen(name) + 1) : NULL;
    if (!root)
        return NULL;
    root->owner = owner;
    memcpy(root->name, name, strlen(name) + 1);
    gcheap *heap = thread->heap;
    pthread_mutex_lock(&heap->lock);
    root->next = heap->statics;
    heap->statics = root;
    pthread_mutex_unlock(&heap->lock);
    return &root->object;
}

static gcheap_handle *add_handle(gcheap *heap, gcheap_handle contents)
{
    gcheap_handle *handle = malloc(sizeof *handle);
    if (!handle)
        return NULL;
    *handle = contents;
    pthread_mutex_lock(&heap->lock);
    gcheap_link_insert(&heap->handles, &handle->link);
    pthread_mutex_unlock(&heap->lock);
    return handle;
}

gcheap_handle *gcheap_handle_new(gcheap_thread *thread, gcheap_handle_kind kind, void *object)
{
    if ((unsigned)kind > GCHEAP_WEAK)
        return NULL;
    return add_handle(thread->heap, (gcheap_handle){.kind = kind, .object = object});
}

gcheap_handle *gcheap_ephemeron_new(gcheap_thread *thread, void *key, void *value)
{
    return add_handle(thread->heap, (gcheap_handle){.kind = GCHEAP_WEAK, .object = key, .value = value});
}

void *gcheap_handle_object(const gcheap_handle *handle)
{
    return handle->object;
}

void *gcheap_ephemeron_value(const gcheap_handle *ephemeron)
{
    return ephemeron->value;
}

void gcheap_handle_free(gcheap_thread *thread, gcheap_handle *handle)
{
    if (!handle)
        return;
    pthread_mutex_lock(&thread->heap->lock);
    gcheap_link_remove(&handle->link);
    pthread_mutex_unlock(&thread->heap->lock);
    free(handle);
}

/* The heap as a host. A type's token is its gcheap_type, a field's is its index plus one, and a static's is
 * its gcheap_static. All three last as long as the heap, so nothing has to be kept for a dump. */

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

static void make_walkers(gcheap *heap)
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
}

const gcrt_heap_walker *gcheap_sized_walker(gcheap *heap, size_t struct_size)
{
    return struct_size < sizeof heap->walker ? NULL : &heap->walker;
}

/* A heap's beginning and end. */

#define DEFAULT_SAFEPOINT_TIMEOUT_MS 5000
#define KNOWN_FLAGS ((uint64_t)(GCHEAP_FORKED_DUMPS | GCHEAP_DUMP_VALUES))

static void init_monotonic_condition(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

gcheap *gcheap_create(const gcheap_options *options)
{
    gcheap_options copy = {0};
    if (options && (!gcrt_copy_sized(&copy, sizeof copy, options) || (copy.flags & ~KNOWN_FLAGS)))
        return NULL;
    if (copy.safepoint_timeout_ms == 0)
        copy.safepoint_timeout_ms = DEFAULT_SAFEPOINT_TIMEOUT_MS;

    unsigned arena;
    size_t path_size = copy.limit_dump_path ? strlen(copy.limit_dump_path) + 1 : 0;
    gcheap *heap = malloc(sizeof *heap + path_size);
    if (!heap || !gcheap_arena_create(&arena)) {
        free(heap);
        return NULL;
    }
    if (copy.limit_dump_path)
        copy.limit_dump_path = memcpy(heap + 1, copy.limit_dump_path, path_size);
    *heap = (gcheap){.options = copy,
                     .arena = arena,
                     .program_path = realpath("/proc/self/exe", NULL),
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .restarted = PTHREAD_COND_INITIALIZER,
                     .collection_lock = PTHREAD_MUTEX_INITIALIZER,
                     .sweeper = gcheap_allocator_open(arena),
                     .budget = GCHEAP_MINIMUM_BUDGET,
                     .limit_lock = PTHREAD_MUTEX_INITIALIZER};
    init_monotonic_condition(&heap->all_stopped);
    make_walkers(heap);
    return heap;
}

static void free_roots_and_types(gcheap *heap)
{
    for (gcheap_link *handle = heap->handles, *next; handle; handle = next) {
        next = handle->next;
        free(handle);
    }
    for (gcheap_static *root = heap->statics, *next; root; root = next) {
        next = root->next;
        free(root);
    }
    for (gcheap_type *type = heap->types, *next; type; type = next) {
        next = type->next;
        free(type);
    }
}

void gcheap_destroy(gcheap *heap)
{
    if (!heap)
        return;
    /* The objects go with the arena, once no cache holds any of its blocks. */
    gcheap_allocator_close(&heap->sweeper);
    gcheap_arena_destroy(heap->arena);
    free_roots_and_types(heap);
    pthread_mutex_destroy(&heap->lock);
    pthread_mutex_destroy(&heap->collection_lock);
    pthread_mutex_destroy(&heap->limit_lock);
    pthread_cond_destroy(&heap->all_stopped);
    pthread_cond_destroy(&heap->restarted);
    free(heap->program_path);
    free(heap);
}
