/* Stage 1: finds each of the last dump's type paths in the earlier dumps. */
#ifndef GCD_MATCH_H
#define GCD_MATCH_H

#include "gcdump/analysis/compare/summary.h"
#include "gcdump/analysis/runtimes/ownership.h"

/* One of the last dump's type paths, or several that an earlier dump could not tell apart. */
typedef struct gcd_matched_path {
    uint32_t parent; /* A lower index; path 0 is the graph's root. */
    uint32_t type;   /* An index into gcd_matched.types, or one of the values that stand for no node. */
    uint32_t origin; /* The largest of the last summary's type paths that it stands for. */
    uint16_t depth;
    bool chain, is_weak_value;
    gcd_singleton singleton;
    gcd_root_kind root;
    gcd_owner owner; /* For an async method's state, that of the method. */
    gcd_meaning meaning;
    gcd_figures last;
    /* For each dump, oldest first. NULL if it has no more in the last dump than in the first. */
    gcd_figures *series;
} gcd_matched_path;

typedef struct gcd_matched_type {
    gcd_figures last;
    gcd_figures *series; /* As a path's. */
    /* The greatest share of one dump's objects that the next has at the same addresses; negative if unknown.
     */
    double kept_share;
} gcd_matched_type;

/* It borrows from the last summary. */
typedef struct gcd_matched {
    const gcd_summary *last;
    size_t dump_count;
    uint64_t *times;    /* In milliseconds; NULL unless every dump has one. */
    double heap_growth; /* In bytes. */
    gcd_matched_path *paths;
    uint32_t path_count;
    uint32_t *path_of; /* For each of the last summary's type paths. */
    /* Indexed as the last summary's. Of types with one name, only the first is used. */
    gcd_matched_type *types;
} gcd_matched;

/* False when out of memory. Free the result either way. */
bool gcd_match(const gcd_summary *summaries, size_t count, const gcd_application *application,
               gcd_matched *matched);
void gcd_matched_free(gcd_matched *matched);

/* The path must be of objects. */
static inline const gcd_type *gcd_type_at(const gcd_matched *matched, uint32_t path)
{
    return &matched->last->types[matched->last->type_paths.items[matched->paths[path].origin].type];
}

/* What is gained from the first dump to the last. With one dump, all that is there. */
static inline double gcd_gain_of(const gcd_matched *matched, const gcd_figures *last,
                                 const gcd_figures *series, gcd_order figure)
{
    double now = (double)gcd_figure_for(last, figure);
    return matched->dump_count == 1 ? now : series ? now - (double)gcd_figure_for(series, figure) : 0;
}

#endif
