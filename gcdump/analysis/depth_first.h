/* The depth-first search that dominators start from. Nodes are numbered in the order of discovery. */
#ifndef GCD_DEPTH_FIRST_H
#define GCD_DEPTH_FIRST_H

#include "gcdump/graph/graph.h"

/* An edge to a node with a lower number. */
typedef struct gcd_late_edge {
    uint32_t from, to;
} gcd_late_edge;

/* Late edges are binned by target, so that they can be sorted and used within the cache. */
#define GCD_BIN_SIZE (UINT32_C(1) << 16)

typedef struct gcd_edge_bin {
    gcd_late_edge *edges;
    size_t count, capacity;
} gcd_edge_bin;

typedef struct gcd_depth_first {
    uint32_t reached_count, bin_count;
    gcd_node *nodes;    /* By number, and then the nodes that were not reached. */
    uint32_t *parents;  /* By number. The root is its own parent. */
    uint32_t *earliest; /* By number: the lowest number that has an edge to it. */
    /* Edges that cannot bear on any dominator are left out, and others may start at an ancestor of their
     * true source where that gives the same result. */
    gcd_edge_bin *bins;
} gcd_depth_first;

/* The graph must have a node. `scratch` lends 5 zeroed bytes for each. False when out of memory; free the
 * result either way. */
bool gcd_depth_first_search(const gcd_graph *graph, void *scratch, gcd_depth_first *result);
void gcd_depth_first_free(gcd_depth_first *result);

#endif
