/* Tells growth that goes on from growth that has ended or that happened once. */
#ifndef GCD_TREND_H
#define GCD_TREND_H

#include "gcdump/analysis/dominators/census.h"

/* Looks at one figure in two dumps or more, oldest first. `times` is in milliseconds, or NULL. */
bool gcd_keeps_growing(const gcd_figures *series, size_t count, gcd_order figure, const uint64_t *times);
/* Stricter: three dumps or more, and much the same rate throughout. */
bool gcd_grows_steadily(const gcd_figures *series, size_t count, gcd_order figure, const uint64_t *times);

#endif
