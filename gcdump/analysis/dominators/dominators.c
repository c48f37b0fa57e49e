/* Lays the dominator tree out, and gives it to a heap as indexes. */
#include "gcdump/analysis/dominators/dominators.h"

#include <stdlib.h>

#include "gcdump/analysis/dominators/semi_nca.h"
#include "gcdump/heap/large_array.h"

/* The exact dominator tree of a graph, laid out in preorder. */

#define LOOK_AHEAD 32U

/* Puts the tree in preorder. */
static void lay_out(const gcd_numbered_tree *found, gcd_dominators *tree)
{
    /* A node's slot holds how many it dominates until it has a place, and then its next child's place. Its
     * place takes that of its parent's number. */
    uint32_t count = tree->count, reached = tree->reached_count = found->reached_count;
    uint32_t *slots = tree->nodes, *ends = tree->ends, *parents = found->parents, *places = parents;
    memset(slots, 0, reached * sizeof *slots);
    for (uint32_t number = reached - 1; number > 0; number--)
        slots[parents[number]] += ++slots[number];
    slots[0] = 1;
    ends[0] = reached;
    for (uint32_t number = 1; number < reached; number++) {
        uint32_t parent = parents[number], place = places[number] = slots[parent];
        ends[place] = slots[parent] = place + slots[number];
        slots[number] = place + 1;
    }
    for (uint32_t number = 0; number < reached; number++)
        tree->nodes[places[number]] = found->nodes[number];
    for (uint32_t place = reached; place < count; place++) {
        tree->nodes[place] = found->nodes[place];
        ends[place] = place + 1;
    }
}

/* What a node dominates is a run of places, so its retained size is a difference of running totals. */
static void add_up_sizes(const gcd_graph *graph, gcd_dominators *tree)
{
    uint64_t *sizes = tree->retained, total = sizes[0] = 0;
    for (uint32_t place = 0; place < tree->count; place++)
        sizes[place + 1] = total += gcd_node_bytes(graph, tree->nodes[place]);
    for (uint32_t place = 0; place < tree->count; place++)
        sizes[place] = sizes[tree->ends[place]] - sizes[place];
}

/* Two blocks of 8 bytes a node serve throughout: the tree by number gives way to the retained sizes, and the
 * scratch memory to the tree by place. `spent` is NULL, or the graph again. */
static bool build(const gcd_graph *graph, gcd_graph *spent, gcd_dominators *dominators, ep_error *error)
{
    size_t count = graph->node_count;
    *dominators = (gcd_dominators){.count = graph->node_count};
    if (count == 0)
        return true;
    void *by_number = dominators->retained = gcd_large_array(count + 1, sizeof(uint64_t));
    uint32_t *by_place = dominators->nodes = gcd_large_array(count, sizeof(uint64_t));
    gcd_numbered_tree found = {.nodes = by_number,
                               .parents = by_number ? (uint32_t *)by_number + count : NULL};
    if (!by_number || !by_place || !gcd_semi_nca(graph, spent, by_place, &found)) {
        gcd_dominators_free(dominators);
        return ep_fail_memory(error, "the dominator tree");
    }
    dominators->ends = by_place + count;
    lay_out(&found, dominators);
    add_up_sizes(graph, dominators);
    return true;
}

bool gcd_dominators_build(const gcd_graph *graph, gcd_dominators *dominators, ep_error *error)
{
    return build(graph, NULL, dominators, error);
}

bool gcd_dominators_replace_edges(gcd_graph *graph, gcd_dominators *dominators, ep_error *error)
{
    return build(graph, graph, dominators, error);
}

void gcd_dominators_free(gcd_dominators *dominators)
{
    free(dominators->nodes);
    free(dominators->retained);
    *dominators = (gcd_dominators){0};
}

uint64_t *gcd_retained_by_group(const gcd_dominators *dominators, const uint32_t *groups,
                                uint32_t group_count)
{
    uint32_t *counted_until = gcd_large_array(group_count, sizeof *counted_until);
    uint64_t *retained = counted_until ? gcd_large_array(group_count, sizeof *retained) : NULL;
    for (uint32_t place = 0; retained && place < dominators->count; place++) {
        if (dominators->count - place > LOOK_AHEAD)
            __builtin_prefetch(&groups[dominators->nodes[place + LOOK_AHEAD]]);
        uint32_t group = groups[dominators->nodes[place]];
        if (place >= counted_until[group]) {
            retained[group] += dominators->retained[place];
            counted_until[group] = dominators->ends[place];
        }
    }
    free(counted_until);
    return retained;
}

/* The dominator tree as indexes of a heap. */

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
