/* Immediate dominators from a depth-first search. */
#ifndef GCD_SEMI_NCA_H
#define GCD_SEMI_NCA_H

#include "gcdump/analysis/dominators/depth_first.h"

/* Turns search->parents into immediate dominators, and frees the search's other edges. `scratch` has 8
 * bytes for each node. False when out of memory. */
bool gcd_semi_nca(gcd_depth_first *search, void *scratch);

#endif
