/* Several summaries side by side: their types and type paths matched, with figures for each dump. */
#ifndef GCD_ALIGNMENT_H
#define GCD_ALIGNMENT_H

#include "gcdump/analysis/compare/summary.h"

typedef enum gcd_matching {
    GCD_MATCH_EXACTLY, /* Every object of every dump is on some path. No summary may be a mere profile. */
    GCD_MATCH_GROWTH,  /* Quicker: without slight paths, and without small ones that the last dump lacks. */
} gcd_matching;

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

/* False when out of memory. Free the result either way. */
bool gcd_align(const gcd_summary *const *summaries, size_t count, gcd_matching matching,
               gcd_alignment *alignment);
void gcd_alignment_free(gcd_alignment *alignment);

static inline gcd_figures *gcd_type_series(const gcd_alignment *alignment, uint32_t type)
{
    return &alignment->type_figures[type * alignment->dump_count];
}

static inline gcd_figures *gcd_type_path_series(const gcd_alignment *alignment, uint32_t type_path)
{
    return &alignment->type_path_figures[type_path * alignment->dump_count];
}

#endif
