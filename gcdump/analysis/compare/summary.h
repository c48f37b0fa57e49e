/* All that comparing dumps needs from one of them. A summary is small and owns its text, so the
 * graph can be freed before the next is loaded. */
#ifndef GCD_SUMMARY_H
#define GCD_SUMMARY_H

#include "gcdump/analysis/paths/type_paths.h"

/* Objects of type path `from` also refer to `count` objects of type path `to`. */
typedef struct gcd_type_path_link {
    uint32_t from, to;
    uint64_t count;
} gcd_type_path_link;

/* A list that is held at both ends has two type paths, and where they meet a single link joins them. */
static inline bool gcd_joins_chains(const gcd_type_path *type_paths, uint32_t from, uint32_t to)
{
    return type_paths[from].chain && type_paths[to].chain && type_paths[from].type == type_paths[to].type;
}

typedef struct gcd_summary {
    gcd_census census;
    gcd_type *types;
    char **field_names;
    uint32_t type_count, field_count;
    uint64_t time_unix_ms; /* For the caller to set, if it knows when the dump was taken. */
    gcd_type_paths type_paths;
    gcd_type_path_link *links;
    size_t link_count;
    uint32_t *node_type_paths; /* By node. Only in a GCD_SUMMARY_NODES summary. */
} gcd_summary;

typedef enum gcd_summary_detail {
    GCD_SUMMARY_FULL,
    /* Quicker, with no retained sizes and no links: enough for the older side of a diff. */
    GCD_SUMMARY_COUNTS,
    /* As quick, and tiny. Only gcd_leaks_find can use it, for any dump but the last; of the census it keeps
     * the totals. */
    GCD_SUMMARY_PROFILE,
    GCD_SUMMARY_NODES, /* Full, and with each node's type path. */
} gcd_summary_detail;

/* Load the graph with its field names. `dominators` is optional, and saves building them again.
 * On failure there is nothing to free. A summary may be moved by assignment. */
bool gcd_summary_build(const gcd_graph *graph, const gcd_dominators *dominators, gcd_summary_detail detail,
                       gcd_summary *summary, ep_error *error);
void gcd_summary_free(gcd_summary *summary);

#endif
