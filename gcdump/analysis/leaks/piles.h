/* A pile is a set of type paths whose objects accumulate together: a container's inner parts, what it
 * contains, and what that in turn holds. With one dump, all that is there counts as gained. */
#ifndef GCD_PILES_H
#define GCD_PILES_H

#include "gcdump/analysis/compare/alignment.h"
#include "gcdump/analysis/runtimes/names.h"

#define GCD_NO_PILE UINT32_MAX

/* What is known of one joint type path. */
typedef struct gcd_gain {
    gcd_type_role role;
    bool is_delegate;
    bool multiplies; /* There are ever more of its objects. */
    uint32_t pile;
    double objects, bytes; /* Gained. */
    double size_below;     /* In the last dump, with all the type paths below it. */
    /* These cover the type path and those below it in the same pile. */
    double bytes_below, weak_bytes_below; /* Gained; the second, as the application's weak-table values. */
    double retained;
} gcd_gain;

typedef struct gcd_pile {
    uint32_t container;         /* The type path at its top. */
    uint32_t culprit;           /* The type path whose type best says what is leaking. */
    uint32_t holder;            /* The type path to blame, above the culprit. */
    double bytes, most_objects; /* Gained: in all, and by the type path that gained most. */
    double retained;
    uint32_t merged_into; /* Itself, or a pile that is part of the same leak. */
    double leak_retained; /* With the piles merged into it. */
} gcd_pile;

typedef struct gcd_piles {
    gcd_alignment joint;
    gcd_gain *gains; /* By joint type path. */
    gcd_pile *items;
    uint32_t count;
} gcd_piles;

/* False when out of memory. Free the result either way. */
bool gcd_piles_find(const gcd_summary *summaries, size_t count, gcd_piles *piles);
void gcd_piles_free(gcd_piles *piles);

static inline const gcd_figures *gcd_last_figures(const gcd_piles *piles, uint32_t type_path)
{
    return &gcd_type_path_series(&piles->joint, type_path)[piles->joint.dump_count - 1];
}

/* A made-up type path's too. */
static inline const char *gcd_joint_name(const gcd_piles *piles, uint32_t type_path)
{
    gcd_origin origin = piles->joint.origins[type_path];
    return gcd_type_path_name(origin.type_paths, origin.type_path);
}

/* What a series of the alignment gained from its first dump to its last. */
static inline double gcd_gained(const gcd_piles *piles, const gcd_figures *series, gcd_order figure)
{
    size_t last = piles->joint.dump_count - 1;
    return (double)gcd_figure_for(&series[last], figure) -
           (last ? (double)gcd_figure_for(series, figure) : 0);
}

gcd_root_kind gcd_root_of(const gcd_piles *piles, uint32_t type_path);

#endif
