/* Several summaries side by side: their types and routes matched by name, with figures for each dump. */
#ifndef GCD_ALIGNMENT_H
#define GCD_ALIGNMENT_H

#include "gcdump/analysis/summary.h"

typedef enum gcd_matching {
    /* Every route of every dump is kept, and matches only one that reads the same. */
    GCD_MATCH_EXACTLY,
    /* Only the last dump's routes are kept. An earlier route that is gone counts towards a new one that
     * ends alike, since a small change elsewhere can give a whole structure another shortest path. */
    GCD_FOLLOW_MOVES,
} gcd_matching;

/* The route of a summary that best stands for a joint one: the largest of the latest dump that has any. */
typedef struct gcd_origin {
    const gcd_routes *routes;
    uint32_t route;
} gcd_origin;

/* It borrows from the summaries. */
typedef struct gcd_alignment {
    size_t dump_count;
    uint32_t type_count, route_count;
    const gcd_type **types;
    gcd_route *routes; /* Only their structure is filled in. */
    gcd_origin *origins;
    gcd_figures *type_figures, *route_figures; /* dump_count for each, oldest first. */
    uint32_t *last_routes;                     /* The joint route for each of the last summary's. */
} gcd_alignment;

/* False when out of memory. Free the result either way. */
bool gcd_align(const gcd_summary *const *summaries, size_t count, gcd_matching matching,
               gcd_alignment *alignment);
void gcd_alignment_free(gcd_alignment *alignment);

static inline gcd_figures *gcd_type_series(const gcd_alignment *alignment, uint32_t type)
{
    return &alignment->type_figures[type * alignment->dump_count];
}

static inline gcd_figures *gcd_route_series(const gcd_alignment *alignment, uint32_t route)
{
    return &alignment->route_figures[route * alignment->dump_count];
}

/* NULL unless the route is of objects. */
static inline const gcd_type *gcd_joint_type(const gcd_alignment *alignment, uint32_t route)
{
    uint32_t type = alignment->routes[route].type;
    return type < GCD_TYPE_ELIDED && alignment->types[type]->kind == GCD_TYPE_OBJECT ? alignment->types[type]
                                                                                     : NULL;
}

#endif
