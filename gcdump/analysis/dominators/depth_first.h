/* The depth-first search that dominators start from. Nodes are numbered in the order of discovery. */
#ifndef GCD_DEPTH_FIRST_H
#define GCD_DEPTH_FIRST_H

#include "gcdump/analysis/dominators/edge_bins.h"
#include "gcdump/heap/graph.h"

typedef struct gcd_depth_first {
    uint32_t reached_count;
    gcd_node *nodes;   /* By number, and then the nodes that were not reached. */
    uint32_t *parents; /* By number. The root is its own parent. */
    /* The edges that are not in the tree. Those that cannot bear on any dominator are left out, and others
     * may start at an ancestor of their true source where that gives the same result. */
    gcd_edge_bins other_edges;
} gcd_depth_first;

/* The graph must have a node. The caller supplies `nodes` and `parents`, and frees the edges whatever the
 * result. `scratch` has 5 zeroed bytes for each node. False when out of memory. */
bool gcd_depth_first_search(const gcd_graph *graph, void *scratch, gcd_depth_first *result);

#endif
