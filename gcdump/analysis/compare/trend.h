/* The shape of a figure's curve over two dumps or more. */
#ifndef GCD_TREND_H
#define GCD_TREND_H

#include "gcdump/analysis/dominators/census.h"

typedef struct gcd_curve {
    bool never_falls;
    bool keeps_growing; /* It mostly rises, and still does at the end. */
    bool always_rises;  /* Nearly every interval adds a fair part of the gain. */
    bool is_steady;     /* Three dumps or more, and much the same rate throughout. */
    bool slows;         /* Towards the end, as a cache does that is nearly full. */
} gcd_curve;

/* The series is oldest first. `times` is in milliseconds, or NULL. */
gcd_curve gcd_curve_of(const gcd_figures *series, size_t count, gcd_order figure, const uint64_t *times);

static inline bool gcd_keeps_growing(const gcd_figures *series, size_t count, gcd_order figure,
                                     const uint64_t *times)
{
    return gcd_curve_of(series, count, figure, times).keeps_growing;
}

#endif
