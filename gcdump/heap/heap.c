#include "gcdump/heap/heap.h"

#include <stdalign.h>
#include <stdlib.h>

typedef struct gcd_built_index {
    struct gcd_built_index *earlier;
    const gcd_index_kind *kind;
    alignas(max_align_t) unsigned char index[];
} built_index;

const void *gcd_heap_index(gcd_heap *heap, const gcd_index_kind *kind, ep_error *error)
{
    for (built_index *built = heap->indexes; built; built = built->earlier)
        if (built->kind == kind)
            return built->index;
    built_index *built = calloc(1, sizeof *built + kind->size);
    if (!(built ? kind->build(heap, built->index, error) : ep_fail_memory(error, "an index of the heap"))) {
        free(built);
        return NULL;
    }
    built->kind = kind;
    built->earlier = heap->indexes;
    heap->indexes = built;
    return built->index;
}

/* The latest goes first, since it may borrow from the earlier ones. */
void gcd_heap_drop_indexes(gcd_heap *heap)
{
    while (heap->indexes != heap->shared_indexes) {
        built_index *built = heap->indexes;
        heap->indexes = built->earlier;
        built->kind->free(built->index);
        free(built);
    }
}

void gcd_heap_free(gcd_heap *heap)
{
    gcd_heap_drop_indexes(heap);
    if (heap->objects.close)
        heap->objects.close(heap->objects.context);
    gcd_graph_free(&heap->graph);
    *heap = (gcd_heap){0};
}
