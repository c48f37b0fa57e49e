/* Immediate dominators, in the numbers of a depth-first search: the order in which it comes to the nodes. */
#ifndef GCD_SEMI_NCA_H
#define GCD_SEMI_NCA_H

#include "gcdump/heap/graph.h"

typedef struct gcd_numbered_tree {
    uint32_t reached_count;
    gcd_node *nodes;   /* By number, and then the nodes that were not reached. */
    uint32_t *parents; /* By number: the immediate dominator, which is lower. The root is its own. */
} gcd_numbered_tree;

/* The graph must have a node. The caller supplies the tree's arrays, and 8 bytes of scratch for each node.
 * `spent` is NULL, or the graph again, whose edges are then freed as soon as they can be. False when out of
 * memory. */
bool gcd_semi_nca(const gcd_graph *graph, gcd_graph *spent, void *scratch, gcd_numbered_tree *tree);

#endif
