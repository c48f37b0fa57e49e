/* The references that type paths leave out: those to an object from anything but its own path's holder. */
#ifndef GCD_LINKS_H
#define GCD_LINKS_H

#include "gcdump/analysis/paths/type_paths.h"

/* Objects of type path `from` also refer to about `count` objects of type path `to`. */
typedef struct gcd_link {
    uint32_t from, to;
    uint64_t count;
} gcd_link;

typedef struct gcd_links {
    gcd_link *items; /* Largest first; for free(). */
    size_t count;
} gcd_links;

/* A list that is held at both ends has two type paths, and where they meet a single link joins them. */
static inline bool gcd_joins_chains(const gcd_type_path *type_paths, uint32_t from, uint32_t to)
{
    return type_paths[from].chain && type_paths[to].chain && type_paths[from].type == type_paths[to].type;
}

/* False when out of memory. */
bool gcd_links_find(const gcd_graph *graph, const gcd_type_path *type_paths, const uint32_t *node_type_paths,
                    gcd_links *links);

#endif
