/* Ways to look nodes up. Each is built on first use, owned by the heap, and NULL on failure. */
#ifndef GCD_INDEXES_H
#define GCD_INDEXES_H

#include "gcdump/heap/heap.h"

/* Key k has items[first[k]] up to items[first[k + 1]], in ascending order. */
typedef struct gcd_multimap {
    uint32_t *first, *items;
} gcd_multimap;

/* From each key, which is below key_count, to its positions among `keys`. On failure there is nothing to
 * free. */
bool gcd_multimap_invert(const uint32_t *keys, uint32_t count, uint32_t key_count, gcd_multimap *map,
                         ep_error *error);
void gcd_multimap_free(void *map);

/* From a node to the edges that lead to it. */
const gcd_multimap *gcd_heap_referrers(gcd_heap *heap, ep_error *error);
/* From a type to its nodes. */
const gcd_multimap *gcd_heap_instances(gcd_heap *heap, ep_error *error);
/* The node that owns an edge. */
gcd_node gcd_edge_source(const gcd_graph *graph, uint32_t edge);

/* The objects in the order of their addresses. The graph must have been loaded with those. */
typedef struct gcd_address_order {
    gcd_node *nodes;
    uint32_t count;
} gcd_address_order;

const gcd_address_order *gcd_heap_addresses(gcd_heap *heap, ep_error *error);
/* The object that starts at the address or holds it, or GCD_NO_NODE. */
gcd_node gcd_object_at(const gcd_graph *graph, const gcd_address_order *order, uint64_t address);

#endif
