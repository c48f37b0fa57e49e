/* The objects that a dependency-injection container keeps for its whole life. How the container itself is
 * reached is an accident of the moment, so a path is better told from the singleton on. */
#ifndef GCD_SINGLETONS_H
#define GCD_SINGLETONS_H

#include "gcdump/analysis/paths/path.h"
#include "gcdump/analysis/runtimes/meaning.h"

/* A process with more containers than this is leaking them, and their singletons are no such thing. */
#define GCD_MAX_CONTAINERS 4

/* All zero has none. */
typedef struct gcd_singletons {
    ep_id_map nodes; /* To a gcd_singleton, which is GCD_NO_SINGLETON for a container's inner parts. */
    gcd_node containers[GCD_MAX_CONTAINERS];
    uint32_t container_count; /* 0 if there are too many. */
} gcd_singletons;

/* False when out of memory. Free `nodes` either way. */
bool gcd_singletons_find(const gcd_graph *graph, const gcd_meaning *meanings, gcd_singletons *singletons);

#endif
