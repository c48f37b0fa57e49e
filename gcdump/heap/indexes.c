#include "gcdump/heap/indexes.h"

#include <stdlib.h>

#include "eventpipe/base/search.h"
#include "gcdump/heap/large_array.h"

#define LOOK_AHEAD 32U

void gcd_multimap_free(void *map)
{
    free(((gcd_multimap *)map)->first);
    free(((gcd_multimap *)map)->items);
}

/* A counting sort of positions by their keys: first[k] starts at the end of k's items, and is walked back. */
bool gcd_multimap_invert(const uint32_t *keys, uint32_t count, uint32_t key_count, gcd_multimap *map,
                         ep_error *error)
{
    map->first = gcd_large_array((size_t)key_count + 1, sizeof *map->first);
    map->items = gcd_large_array(count, sizeof *map->items);
    if (!map->first || !map->items) {
        gcd_multimap_free(map);
        return ep_fail_memory(error, "an index of the heap");
    }
    uint32_t *first = map->first, *items = map->items;
    for (uint32_t i = 0; i < count; i++) {
        if (count - i > LOOK_AHEAD)
            __builtin_prefetch(&first[keys[i + LOOK_AHEAD]]);
        first[keys[i]]++;
    }
    for (uint32_t key = 0; key < key_count; key++)
        first[key + 1] += first[key];
    for (uint32_t i = count; i-- > 0;) {
        if (i >= 2 * LOOK_AHEAD) {
            __builtin_prefetch(&first[keys[i - 2 * LOOK_AHEAD]]);
            __builtin_prefetch(&items[first[keys[i - LOOK_AHEAD]] - 1]);
        }
        items[--first[keys[i]]] = i;
    }
    return true;
}

static bool build_referrers(gcd_heap *heap, void *index, ep_error *error)
{
    return gcd_multimap_invert(heap->graph.edge_targets, heap->graph.edge_count, heap->graph.node_count,
                               index, error);
}

const gcd_multimap *gcd_heap_referrers(gcd_heap *heap, ep_error *error)
{
    static const gcd_index_kind kind = {sizeof(gcd_multimap), build_referrers, gcd_multimap_free};
    return gcd_heap_index(heap, &kind, error);
}

static bool build_instances(gcd_heap *heap, void *index, ep_error *error)
{
    return gcd_multimap_invert(heap->graph.node_types, heap->graph.node_count, heap->graph.type_count, index,
                               error);
}

const gcd_multimap *gcd_heap_instances(gcd_heap *heap, ep_error *error)
{
    static const gcd_index_kind kind = {sizeof(gcd_multimap), build_instances, gcd_multimap_free};
    return gcd_heap_index(heap, &kind, error);
}

gcd_node gcd_edge_source(const gcd_graph *graph, uint32_t edge)
{
    return EP_PARTITION_POINT(node, graph->node_count, graph->first_edge[node + 1] <= edge);
}

static int by_address(const void *left, const void *right, void *addresses)
{
    uint64_t a = ((const uint64_t *)addresses)[*(const gcd_node *)left];
    uint64_t b = ((const uint64_t *)addresses)[*(const gcd_node *)right];
    return (a > b) - (a < b);
}

static bool build_addresses(gcd_heap *heap, void *index, ep_error *error)
{
    const gcd_graph *graph = &heap->graph;
    gcd_address_order *order = index;
    if (!graph->addresses)
        return ep_fail(error, EP_E_ARGUMENT, "the dump was loaded without its addresses");
    order->nodes = gcd_large_array(graph->node_count, sizeof *order->nodes);
    if (!order->nodes)
        return ep_fail_memory(error, "an index of the heap");
    bool is_sorted = true;
    uint64_t last = 0;
    for (gcd_node node = 0; node < graph->node_count; node++) {
        if (!gcd_node_is_object(graph, node))
            continue;
        is_sorted &= graph->addresses[node] >= last;
        last = graph->addresses[node];
        order->nodes[order->count++] = node;
    }
    if (!is_sorted)
        qsort_r(order->nodes, order->count, sizeof *order->nodes, by_address, graph->addresses);
    return true;
}

static void free_addresses(void *index)
{
    free(((gcd_address_order *)index)->nodes);
}

const gcd_address_order *gcd_heap_addresses(gcd_heap *heap, ep_error *error)
{
    static const gcd_index_kind kind = {sizeof(gcd_address_order), build_addresses, free_addresses};
    return gcd_heap_index(heap, &kind, error);
}

gcd_node gcd_object_at(const gcd_graph *graph, const gcd_address_order *order, uint64_t address)
{
    uint32_t after = EP_PARTITION_POINT(i, order->count, graph->addresses[order->nodes[i]] <= address);
    if (after == 0)
        return GCD_NO_NODE;
    gcd_node node = order->nodes[after - 1];
    uint64_t offset = address - graph->addresses[node];
    return offset == 0 || offset < gcd_node_size(graph, node) ? node : GCD_NO_NODE;
}
