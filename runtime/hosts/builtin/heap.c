/* A heap's beginning and end. */
#include <stdlib.h>

#include "runtime/hosts/builtin/internal.h"
#include "runtime/sized_struct.h"

#define DEFAULT_SAFEPOINT_TIMEOUT_MS 5000

gcheap *gcheap_create(const gcheap_options *options)
{
    gcheap_options copy = {0};
    if (options && !gcrt_copy_sized(&copy, sizeof copy, options))
        return NULL;
    if (copy.safepoint_timeout_ms == 0)
        copy.safepoint_timeout_ms = DEFAULT_SAFEPOINT_TIMEOUT_MS;

    unsigned arena;
    gcheap *heap = malloc(sizeof *heap);
    if (!heap || !gcheap_arena_create(&arena)) {
        free(heap);
        return NULL;
    }
    *heap = (gcheap){.options = copy,
                     .walker = gcheap_make_walker(heap),
                     .arena = arena,
                     .program_path = realpath("/proc/self/exe", NULL),
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .all_stopped = PTHREAD_COND_INITIALIZER,
                     .restarted = PTHREAD_COND_INITIALIZER,
                     .collection_lock = PTHREAD_MUTEX_INITIALIZER,
                     .sweeper = gcheap_allocator_open(arena),
                     .budget = GCHEAP_MINIMUM_BUDGET};
    return heap;
}

static void free_roots_and_types(gcheap *heap)
{
    for (gcheap_handle *handle = LIST_FIRST(&heap->handles), *next; handle; handle = next) {
        next = LIST_NEXT(handle, link);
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
    pthread_cond_destroy(&heap->all_stopped);
    pthread_cond_destroy(&heap->restarted);
    free(heap->program_path);
    free(heap);
}
