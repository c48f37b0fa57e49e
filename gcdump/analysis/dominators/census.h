/* A heap's census: how much there is of each type, and what that type keeps alive. */
#ifndef GCD_CENSUS_H
#define GCD_CENSUS_H

#include "gcdump/analysis/dominators/dominators.h"

/* Of a set of objects. In a sampled dump all three are estimates. */
typedef struct gcd_figures {
    uint64_t count, bytes;
    uint64_t retained; /* Dominated by at least one of the objects, each byte counted once. */
    uint64_t native;   /* Of malloc's memory that they own. Only type paths have it. */
    uint64_t spare;    /* Of a collection's arrays: the bytes that hold no item yet. Only profiles have it. */
} gcd_figures;

static inline void gcd_figures_add(gcd_figures *sum, const gcd_figures *figures)
{
    sum->count += figures->count;
    sum->bytes += figures->bytes;
    sum->retained += figures->retained;
    sum->native += figures->native;
    sum->spare += figures->spare;
}

/* How many objects so many nodes of a type stand for. */
static inline uint64_t gcd_objects_of(const gcd_graph *graph, uint32_t type, uint64_t nodes)
{
    return graph->multipliers ? (uint64_t)((double)nodes * graph->multipliers[type] + 0.5) : nodes;
}

/* The same for one node, unrounded. */
static inline double gcd_node_weight(const gcd_graph *graph, gcd_node node)
{
    return graph->multipliers ? graph->multipliers[graph->node_types[node]] : 1;
}

typedef struct gcd_census {
    uint64_t objects, bytes; /* Made-up nodes do not count. */
    uint64_t unreached_objects, unreached_bytes;
    gcd_figures *types; /* Indexed as the graph's types. All zero for a type that is not an object's. */
} gcd_census;

/* With NULL for the dominators, the retained and unreached figures stay zero. */
bool gcd_census_build(const gcd_graph *graph, const gcd_dominators *dominators, gcd_census *census,
                      ep_error *error);
/* With retained sizes, from dominators that take the place of the graph's edges and are not kept. */
bool gcd_census_replace_edges(gcd_graph *graph, gcd_census *census, ep_error *error);
void gcd_census_free(gcd_census *census);

typedef enum gcd_order {
    GCD_BY_BYTES,
    GCD_BY_RETAINED,
    GCD_BY_COUNT,
    GCD_BY_NAME,
} gcd_order;

/* The figure that an order goes by; 0 for the order by name. */
uint64_t gcd_figure_for(const gcd_figures *figures, gcd_order order);

/* Each text, unless NULL, must occur in the name or the module, in any case. The name may also be given as a
 * report shortens it. */
typedef struct gcd_type_filter {
    const char *name, *module;
} gcd_type_filter;

bool gcd_type_passes(const gcd_type *type, const gcd_type_filter *filter);

/* The indexes of the types that have objects and pass the filter (which may be NULL), largest first.
 * The caller frees the array. NULL when out of memory. */
uint32_t *gcd_census_rank(const gcd_graph *graph, const gcd_census *census, const gcd_type_filter *filter,
                          gcd_order order, size_t *count, ep_error *error);

#endif
