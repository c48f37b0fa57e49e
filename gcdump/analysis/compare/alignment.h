/* Several summaries side by side: their types and type paths matched by name, with figures for each dump. */
#ifndef GCD_ALIGNMENT_H
#define GCD_ALIGNMENT_H

#include "gcdump/analysis/compare/summary.h"

typedef enum gcd_matching {
    /* Every type path of every dump is kept, and matches only one that reads the same. */
    GCD_MATCH_EXACTLY,
} gcd_matching;

/* The type path of a summary that best stands for an aligned one: the largest of the latest dump that has
 * any.
 */
typedef struct gcd_origin {
    const gcd_type_paths *type_paths;
    uint32_t type_path;
} gcd_origin;

/* It borrows from the summaries. */
typedef struct gcd_alignment {
    size_t dump_count;
    uint32_t type_count, type_path_count;
    const gcd_type **types;
    gcd_type_path *type_paths; /* Only their structure is filled in. */
    gcd_origin *origins;
    gcd_figures *type_figures, *type_path_figures; /* dump_count for each, oldest first. */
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

/* NULL unless the type path is of objects. */
static inline const gcd_type *gcd_aligned_type(const gcd_alignment *alignment, uint32_t type_path)
{
    uint32_t type = alignment->type_paths[type_path].type;
    return type < GCD_TYPE_ELIDED && alignment->types[type]->kind == GCD_TYPE_OBJECT ? alignment->types[type]
                                                                                     : NULL;
}

#endif
