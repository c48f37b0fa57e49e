/* All that comparing dumps needs from one of them. A summary is small and owns its text, so the
 * graph can be freed before the next is loaded. */
#ifndef GCD_SUMMARY_H
#define GCD_SUMMARY_H

#include "gcdump/analysis/compare/notes.h"
#include "gcdump/analysis/compare/profile.h"
#include "gcdump/analysis/sites/sites.h"
#include "gcdump/heap/heap.h"

typedef struct gcd_summary {
    gcd_census census;
    const gcd_runtime *runtime;
    gcd_type *types;
    gcd_meaning *meanings; /* By type. */
    char **field_names;
    uint32_t type_count, field_count;
    gcd_type_paths type_paths;
    gcd_profile profile;
    bool has_qualified_names;
    bool is_uncollected;    /* No collection was made for the dump, which counts the dead objects too. */
    bool has_native_owners; /* The figures of its type paths include native memory. */

    /* Only in a full summary. */
    gcd_path_notes notes;
    gcd_site_evidence *code;
    char *own_modules;         /* As gcd_application has them. */
    uint32_t *node_type_paths; /* By node. Only if the detail asks for it. */

    /* From the facts. */
    uint64_t time_unix_ms;
    char product[64]; /* How the names of the application's modules start, or "". */
} gcd_summary;

typedef enum gcd_summary_detail {
    GCD_SUMMARY_FULL,
    /* Quicker, with no retained sizes and no links: enough for the older side of a diff. */
    GCD_SUMMARY_COUNTS,
    /* As quick, and small. Only gcd_leaks_find can use it, for any dump but the last; of the census it keeps
     * the totals. */
    GCD_SUMMARY_PROFILE,
    GCD_SUMMARY_NODES, /* Full, and with each node's type path. */
    GCD_SUMMARY_COUNTS_AND_NODES,
} gcd_summary_detail;

/* Load the graph with its field names, and for evidence of turnover with its addresses. `dominators` is
 * optional, and saves building them again. On failure there is nothing to free. A summary may be moved by
 * assignment. */
bool gcd_summary_build(const gcd_graph *graph, const gcd_dominators *dominators, gcd_summary_detail detail,
                       gcd_summary *summary, ep_error *error);
/* The same with the heap's facts, and with its own dominators, which are built meanwhile if need be. */
bool gcd_summarise(gcd_heap *heap, gcd_summary_detail detail, gcd_summary *summary, ep_error *error);
void gcd_summary_free(gcd_summary *summary);

#endif
