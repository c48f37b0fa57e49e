/* The exact dominator tree of a graph, laid out in preorder. A "place" is a position in that order:
 * the node at place p dominates those at places p to ends[p] - 1, so its children are at
 *     for (uint32_t child = p + 1; child < ends[p]; child = ends[child])
 * The root is at place 0. Nodes that it does not reach come last, and each dominates only itself. */
#ifndef GCD_DOMINATORS_H
#define GCD_DOMINATORS_H

#include "gcdump/heap/heap.h"

typedef struct gcd_dominators {
    uint32_t count, reached_count;
    gcd_node *nodes; /* All three are indexed by place. */
    uint32_t *ends;
    uint64_t *retained;
} gcd_dominators;

/* On failure there is nothing to free. */
bool gcd_dominators_build(const gcd_graph *graph, gcd_dominators *dominators, ep_error *error);
/* The same in less memory, for a caller that has no more use for the graph's edges: see gcd_graph_free_edges.
 */
bool gcd_dominators_replace_edges(gcd_graph *graph, gcd_dominators *dominators, ep_error *error);
void gcd_dominators_free(gcd_dominators *dominators);

/* The heap's own, built on first use; NULL on failure. */
const gcd_dominators *gcd_heap_dominators(gcd_heap *heap, ep_error *error);

/* The same tree by node. The root and the nodes that it does not reach have GCD_NO_NODE as their dominator.
 */
typedef struct gcd_node_dominators {
    uint32_t *places;
    gcd_node *dominators;
} gcd_node_dominators;

const gcd_node_dominators *gcd_heap_node_dominators(gcd_heap *heap, ep_error *error);

/* What a node retains, for a caller that is likely to ask about the next nodes too. */
static inline uint64_t gcd_retained_in_turn(const gcd_dominators *tree, const gcd_node_dominators *by_node,
                                            gcd_node node)
{
    const uint32_t look_ahead = 16;
    if (tree->count - node > look_ahead)
        __builtin_prefetch(&tree->retained[by_node->places[node + look_ahead]]);
    return tree->retained[by_node->places[node]];
}

/* Given each node's group, returns for each group the bytes that at least one of its nodes dominates.
 * The caller frees the array. NULL when out of memory. */
uint64_t *gcd_retained_by_group(const gcd_dominators *dominators, const uint32_t *groups,
                                uint32_t group_count);

#endif
