/* All that a report can show, before it is cut to size. */
#ifndef GCD_HTML_FINDINGS_H
#define GCD_HTML_FINDINGS_H

#include "gcdump/analysis/async/stacks.h"
#include "gcdump/analysis/compare/alignment.h"
#include "gcdump/analysis/compare/series.h"
#include "gcdump/analysis/fleet/fleet.h"
#include "gcdump/analysis/paths/tree.h"
#include "gcdump/analysis/values/duplicates.h"
#include "gcdump/base/pipeline.h"
#include "gcdump/heap/facts.h"
#include "gcdump/heap/heap.h"
#include "gcdump/heap/types.h"

/* The types that a report lists, with their figures in every dump. */

#define GCD_NO_ROW UINT32_MAX
#define GCD_LISTING_TYPE_PATHS 3

typedef struct gcd_listing_row {
    const gcd_type *key;  /* What the row's types match by. Its module is a file's name. */
    const gcd_type *type; /* One of them, from the latest dump that has any. */
    gcd_meaning meaning;
    const char *name;
    gcd_figures *history; /* By dump. Only the last has a retained size. */
    /* The last dump's type paths that end in most bytes of the type, largest first; then GCD_NO_TYPE_PATH. */
    uint32_t type_paths[GCD_LISTING_TYPE_PATHS];
} gcd_listing_row;

typedef struct gcd_type_match {
    bool stock_names, tokens;
} gcd_type_match;

typedef struct gcd_listing {
    gcd_type_match match;
    gcd_listing_row *rows; /* The weightiest first: by what a type retains now, or took in any dump. */
    uint32_t row_count;
    uint32_t *row_of_type; /* By the last dump's types; GCD_NO_ROW if not listed. */
    gcd_type_table types;  /* All that had objects in any dump, listed or not. */
    gcd_figures *figures;
} gcd_listing;

/* For each type that a report lists: which types refer to it, and which it refers to. */

#define GCD_MAX_NEIGHBOURS 10

typedef struct gcd_neighbour {
    uint32_t type;
    uint32_t field; /* Of whichever type holds the references. */
    uint64_t references;
} gcd_neighbour;

typedef struct gcd_neighbour_list {
    gcd_neighbour top[GCD_MAX_NEIGHBOURS]; /* Most references first. Unused entries have none. */
    uint64_t references;                   /* Those of the neighbours left out too. */
} gcd_neighbour_list;

typedef struct gcd_neighbours {
    gcd_neighbour_list holders, held;
} gcd_neighbours;

/* For each type that a report lists: what the last dump's optional columns say of its objects. */

#define GCD_TYPE_SAMPLES 3

typedef struct gcd_type_contents {
    uint64_t generation_bytes[GCD_MAX_GENERATIONS];
    const char *samples[GCD_TYPE_SAMPLES]; /* Different values, borrowed from the graph. */
    size_t sample_count;
} gcd_type_contents;

/* All that a report can show, before it is cut to size. */

#define GCD_HTML_MAX_TYPES 6000

/* What does not name the series is of its last dump. */
typedef struct gcd_findings {
    const gcd_fleet *fleet;
    const gcd_series *series; /* The lead's, with the details that the page needs. */
    const gcd_summary *summary;
    gcd_heap *heap;
    gcd_leaks_options options;
    gcd_leaks own_leaks; /* Of that series, if it was loaded anew: they tell which nodes are in a suspect. */
    gcd_alignment aligned;     /* Empty with one dump. */
    gcd_duplicates duplicates; /* Empty unless the dump has values. */
    gcd_listing listing;
    gcd_neighbours *neighbours;
    gcd_type_contents *contents;

    /* Another thread makes these, while the page's other data is encoded. */
    const gcd_dominators *dominators;
    gcd_side_task retention;
    gcd_tree tree;
    gcd_async_stacks stacks;
    _Atomic bool is_tree_begun;
    bool has_tree, has_stacks;
} gcd_findings;

/* It borrows all that it is given. Free the findings whatever the result. */
bool gcd_findings_gather(const gcd_fleet *fleet, const gcd_series *series, gcd_heap *last,
                         const gcd_leaks_options *options, gcd_findings *findings, ep_error *error);
/* Call it before reading the tree or the stacks. False when out of memory. */
bool gcd_findings_await_retention(gcd_findings *findings);
void gcd_findings_free(gcd_findings *findings);

#endif
