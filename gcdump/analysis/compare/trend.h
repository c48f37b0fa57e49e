/* Tells growth that goes on from growth that has ended or that happened once. */
#ifndef GCD_TREND_H
#define GCD_TREND_H

#include "gcdump/analysis/dominators/census.h"

/* Looks at one figure in two dumps or more, oldest first. `times` is in milliseconds, or NULL. */
bool gcd_keeps_growing(const gcd_figures *series, size_t count, gcd_order figure, const uint64_t *times);
/* Stricter: three dumps or more, and much the same rate throughout. */
bool gcd_grows_steadily(const gcd_figures *series, size_t count, gcd_order figure, const uint64_t *times);
/* Between the two: nearly every interval adds a fair part of the gain. */
bool gcd_always_rises(const gcd_figures *series, size_t count, gcd_order figure);
/* The rate of the last third, as a share of the mean rate. It is low for a cache that is nearly full. */
double gcd_late_rate(const gcd_figures *series, size_t count, gcd_order figure, const uint64_t *times);
/* A list doubles its array, so its bytes rise in ever rarer steps. Returns their number, or 0 if the bytes
 * ever fell or have not risen in the later half of the series. */
size_t gcd_recent_steps(const gcd_figures *series, size_t count);

#endif
