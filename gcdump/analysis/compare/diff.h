/* What changed between two dumps, by type and by retention path. alignment.c says how both are matched. */
#ifndef GCD_DIFF_H
#define GCD_DIFF_H

#include "gcdump/analysis/compare/summary.h"

typedef struct gcd_change {
    const gcd_type *type; /* As the newer dump spells it, if that has it. */
    gcd_figures before, after;
    /* For a change by path, the arguments for gcd_type_path_path. */
    const gcd_type_paths *type_paths;
    uint32_t type_path;
} gcd_change;

/* Only what changed is listed. It borrows from both summaries. */
typedef struct gcd_diff {
    gcd_change *types, *paths;
    size_t type_count, path_count;
    int64_t growth; /* In bytes, of the types listed. */
} gcd_diff;

static inline int64_t gcd_difference(uint64_t before, uint64_t after)
{
    return (int64_t)(after - before);
}

/* The largest change, up or down, comes first. The filter may be NULL. */
bool gcd_diff_build(const gcd_summary *before, const gcd_summary *after, const gcd_type_filter *filter,
                    gcd_order order, gcd_diff *diff, ep_error *error);
void gcd_diff_free(gcd_diff *diff);

#endif
