/* The state that the parts of the .gcdump reader share. */
#ifndef GCD_LOADING_H
#define GCD_LOADING_H

#include "gcdump/sources/gcdump_file/layout.h"
#include "gcdump/sources/gcdump_file/reader.h"

/* One of the file's types, and what its nodes add up to. */
typedef struct gcd_loaded_type {
    uint32_t type; /* In the graph, where size bands are merged. */
    uint64_t nodes, bytes, edges;
} gcd_loaded_type;

typedef struct gcd_stated_type {
    uint32_t file_type, type;
} gcd_stated_type;

typedef struct gcd_loading {
    gcd_layout layout;
    gcd_loaded_type *file_types;
    gcd_type_names names;
    gcd_stated_type *stated_types; /* None unless the extension has the facts of types. */
    size_t stated_count, stated_capacity;
    bool are_records_in_order; /* Those of the nodes that have edges. */
    gcd_graph *graph;
    /* A survey checks the nodes and edges in passing, and keeps none. It can only show that all is well:
     * whatever else it meets is left to a load of the whole graph. */
    bool is_survey;
} gcd_loading;

typedef enum gcd_load_outcome {
    GCD_LOADED,
    GCD_DAMAGED, /* In the extension. */
    GCD_NO_MEMORY,
    GCD_UNREADABLE, /* The error says why. */
} gcd_load_outcome;

typedef struct gcd_field_loading {
    const gcd_layout *layout; /* NULL if there are no fields to load. */
    gcd_side_task task;
    uint32_t *fields; /* NULL if they are only checked. */
    uint64_t count, greatest;
    gcd_load_outcome result;
    ep_error error;
} gcd_field_loading;

/* Decodes the edges' fields meanwhile, if the options ask for them. */
void gcd_field_loading_start(gcd_field_loading *loading, const gcd_layout *layout,
                             const gcd_load_options *options);
/* Checks them against the graph that has been loaded, and hands them to it. NULL drops them. */
gcd_load_outcome gcd_field_loading_finish(gcd_field_loading *loading, const gcd_loading *nodes,
                                          ep_error *error);

/* Fills the graph but for its types, and the sums in file_types. Damage in the extension is no failure, but
 * sets layout.extension_fault. */
bool gcd_load_graph(gcd_loading *loading, const gcd_load_options *options, ep_error *error);

#endif
