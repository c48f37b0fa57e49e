/* A path to every node that the roots reach: the shortest from the first kind of root that reaches it, and
 * through objects that last if there is such a way. Certain roots come before uncertain ones. */
#ifndef GCD_SHORTEST_H
#define GCD_SHORTEST_H

#include "gcdump/analysis/paths/path.h"
#include "gcdump/analysis/paths/type_paths.h"
#include "gcdump/analysis/runtimes/meaning.h"
#include "gcdump/heap/graph.h"

/* The objects that a dependency-injection container keeps for its whole life. How the container itself is
 * reached is an accident of the moment, so a path is better told from the singleton on. */

/* A process with more containers than this is leaking them, and their singletons are no such thing. */
#define GCD_MAX_CONTAINERS 4

/* All zero has none. */
typedef struct gcd_singletons {
    ep_id_map nodes; /* To a gcd_singleton, which is GCD_NO_SINGLETON for a container's inner parts. */
    gcd_node containers[GCD_MAX_CONTAINERS];
    uint32_t container_count; /* 0 if there are too many. */
} gcd_singletons;

/* The three arrays are indexed by rank, the order in which nodes were reached. The root has rank 0. */
typedef struct gcd_shortest {
    uint32_t count;
    uint32_t group_count; /* The made-up nodes, which have the first ranks. */
    gcd_node *nodes;
    uint32_t *holders; /* A lower rank. */
    uint32_t *fields;  /* Of the holder. NULL if the graph has none. */
    uint64_t *reached; /* A set of nodes. */
    gcd_singletons singletons;
    bool excluded_any;
} gcd_shortest;

/* `excluded` is as in gcd_paths_query. The graph must have a node. False when out of memory; free the
 * result either way. */
bool gcd_shortest_find(const gcd_graph *graph, const gcd_meaning *meanings, const char *const *excluded,
                       size_t excluded_count, gcd_shortest *shortest);
void gcd_shortest_free(gcd_shortest *shortest);

/* Counts a node among a type path's. The counts are of nodes until gcd_finish_type_paths. */
static inline void gcd_join_type_path(gcd_type_path_builder *builder, uint32_t type_path,
                                      const gcd_graph *graph, gcd_node node)
{
    builder->items[type_path].figures.count++;
    builder->items[type_path].figures.bytes += gcd_node_bytes(graph, node);
}

/* Replaces each holder with the node's own type path, counts the node there, and frees the fields. If
 * `wanted` is given, it is a set of ranks that includes its members' holders, and the rest are left alone. */
void gcd_shortest_to_type_paths(const gcd_graph *graph, gcd_shortest *shortest, const uint64_t *wanted,
                                gcd_type_path_builder *builder);
/* Counts a node that no root reaches, and returns its type path. */
uint32_t gcd_type_path_unreached(const gcd_graph *graph, gcd_node node, gcd_type_path_builder *builder);
/* Turns counts of nodes into counts of objects. The result borrows from the builder and the graph. */
gcd_type_paths gcd_finish_type_paths(const gcd_graph *graph, gcd_type_path_builder *builder);

#endif
