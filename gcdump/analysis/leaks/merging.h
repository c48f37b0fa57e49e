/* One leak often shows as several piles: both ends of a list, or two indexes of the same objects. */
#ifndef GCD_MERGING_H
#define GCD_MERGING_H

#include "gcdump/analysis/leaks/piles.h"

/* Points each pile's `merged_into` straight at the one that best stands for its leak, and adds its bytes
 * there. False when out of memory. */
bool gcd_merge_piles(gcd_piles *piles, const gcd_summary *last);

#endif
