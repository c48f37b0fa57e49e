/* Several summaries side by side: their types and type paths matched, with figures for each dump; and what
 * changed between two. */
#ifndef GCD_ALIGNMENT_H
#define GCD_ALIGNMENT_H

#include "gcdump/analysis/compare/summary.h"

/* The type path of a summary that best stands for an aligned one: the largest of the latest dump that has
 * any. `type_paths` is NULL if that dump is a mere profile. */
typedef struct gcd_origin {
    const gcd_type_paths *type_paths;
    uint32_t type_path;
} gcd_origin;

typedef struct gcd_aligned_type {
    const gcd_type *type; /* NULL if it stands for no node, or only mere profiles have it. */
    gcd_meaning meaning;
    /* The greatest share of one dump's objects that the next has at the same addresses. A compacting
     * collection moves them, so a low share proves nothing. */
    double kept_share;
    const gcd_sketch *sketch; /* Of the latest dump that has the type. */
    bool is_anchor;           /* Its objects are matched by their type alone. */
    uint32_t missing;         /* While matching: the first of its paths that a dump seems to lack, or 0. */
} gcd_aligned_type;

typedef struct gcd_aligned_path {
    uint32_t parent; /* A lower index; path 0 is the root. */
    uint32_t type;
    bool joins_routes; /* The last dump reaches its objects from other parents too. */
} gcd_aligned_path;

/* The last dump's paths come first. It borrows from the summaries. */
typedef struct gcd_alignment {
    size_t dump_count;
    uint32_t type_count, type_path_count;
    gcd_aligned_type *types;
    gcd_aligned_path *type_paths;
    gcd_origin *origins;
    gcd_figures *type_figures, *type_path_figures; /* dump_count for each, oldest first. */
    uint32_t *last_paths; /* For each of the last summary's type paths; 0 if it was left out. */
} gcd_alignment;

/* If it `is_exact`, every object is on some path, and no summary may be a mere profile. Otherwise it is
 * quicker, without slight paths or small ones that the last dump lacks. False when out of memory; free it
 * either way. */
bool gcd_align(const gcd_summary *summaries, size_t count, bool is_exact, gcd_alignment *alignment);
void gcd_alignment_free(gcd_alignment *alignment);

static inline gcd_figures *gcd_type_series(const gcd_alignment *alignment, uint32_t type)
{
    return &alignment->type_figures[type * alignment->dump_count];
}

static inline gcd_figures *gcd_type_path_series(const gcd_alignment *alignment, uint32_t type_path)
{
    return &alignment->type_path_figures[type_path * alignment->dump_count];
}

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
bool gcd_diff_build(const gcd_summary summaries[2], const gcd_type_filter *filter, gcd_order order,
                    gcd_diff *diff, ep_error *error);
void gcd_diff_free(gcd_diff *diff);

#endif
