/* Why objects are alive: their shortest paths from the roots, merged where they read the same. */
#ifndef GCD_PATHS_H
#define GCD_PATHS_H

#include "gcdump/analysis/dominators/census.h"
#include "gcdump/analysis/paths/path.h"

typedef struct gcd_paths_query {
    const bool *types; /* By type: the objects to explain. If NULL, `node` is the one, and its path is raw. */
    gcd_node node;
    /* Paths do not pass through a type, root or "Type.field" whose name holds one of these texts. */
    const char *const *excluded;
    size_t excluded_count;
    size_t max_paths; /* 0: all. */
} gcd_paths_query;

typedef struct gcd_merged_path {
    gcd_path path;
    uint64_t count, bytes; /* Of the objects at its end. */
} gcd_merged_path;

typedef struct gcd_paths {
    gcd_merged_path *paths; /* Most bytes first. */
    size_t path_count;
    size_t omitted_paths;  /* Past max_paths. */
    uint64_t count, bytes; /* Of all the objects asked about. */
    /* Those of them that only the excluded retainers keep alive. They are on no path. */
    uint64_t released_count, released_bytes;
    bool excluded_any; /* The exclusions matched something. */
} gcd_paths;

/* Takes time linear in the graph. The result borrows names from the graph. */
bool gcd_paths_find(const gcd_graph *graph, const gcd_paths_query *query, gcd_paths *paths, ep_error *error);
void gcd_paths_free(gcd_paths *paths);

#endif
