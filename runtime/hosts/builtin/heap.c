/* A heap's beginning and end. */
#include <stdlib.h>
#include <time.h>

#include "runtime/hosts/builtin/internal.h"
#include "runtime/sized_struct.h"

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
    gcheap_make_walkers(heap);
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
