/* The leaks that are common enough to have a name. They explain a pile, and play no part in finding it. */
#ifndef GCD_PATTERNS_H
#define GCD_PATTERNS_H

#include "gcdump/analysis/leaks/leaks.h"
#include "gcdump/analysis/leaks/piles.h"

/* NULL if none fits. */
const gcd_pattern *gcd_pattern_of(const gcd_piles *piles, const gcd_pile *pile);
/* Whether its culprit's objects are alive as values in a weak table. */
bool gcd_is_in_weak_table(const gcd_piles *piles, const gcd_pile *pile);
/* Whether it is the storage of a weak table, which grows along with the values. */
bool gcd_is_weak_table_storage(const gcd_piles *piles, const gcd_pile *pile);
/* Whether it is buffers in one of the framework's pools. */
bool gcd_is_in_buffer_pool(const gcd_piles *piles, const gcd_pile *pile);

#endif
