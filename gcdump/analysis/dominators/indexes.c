/* The dominator tree as indexes of a heap. */
#include <stdlib.h>

#include "gcdump/analysis/dominators/dominators.h"
#include "gcdump/heap/large_array.h"

static bool build_tree(gcd_heap *heap, void *index, ep_error *error)
{
    return gcd_dominators_build(&heap->graph, index, error);
}

static void free_tree(void *index)
{
    gcd_dominators_free(index);
}

const gcd_dominators *gcd_heap_dominators(gcd_heap *heap, ep_error *error)
{
    static const gcd_index_kind kind = {sizeof(gcd_dominators), build_tree, free_tree};
    return gcd_heap_index(heap, &kind, error);
}

static void free_by_node(void *index)
{
    gcd_node_dominators *by_node = index;
    free(by_node->places);
    free(by_node->dominators);
}

static bool build_by_node(gcd_heap *heap, void *index, ep_error *error)
{
    const gcd_dominators *tree = gcd_heap_dominators(heap, error);
    gcd_node_dominators *by_node = index;
    if (!tree)
        return false;
    by_node->places = gcd_large_array(tree->count, sizeof *by_node->places);
    by_node->dominators = gcd_large_array(tree->count, sizeof *by_node->dominators);
    if (!by_node->places || !by_node->dominators) {
        free_by_node(by_node);
        return ep_fail_memory(error, "the dominators");
    }
    for (uint32_t place = 0; place < tree->count; place++) {
        gcd_node node = tree->nodes[place];
        by_node->places[node] = place;
        if (place == 0 || place >= tree->reached_count)
            by_node->dominators[node] = GCD_NO_NODE;
        for (uint32_t child = place + 1; child < tree->ends[place]; child = tree->ends[child])
            by_node->dominators[tree->nodes[child]] = node;
    }
    return true;
}

const gcd_node_dominators *gcd_heap_node_dominators(gcd_heap *heap, ep_error *error)
{
    static const gcd_index_kind kind = {sizeof(gcd_node_dominators), build_by_node, free_by_node};
    return gcd_heap_index(heap, &kind, error);
}
