/* References are counted for one holding type at a time. The counts are then exact, and the table is
 * small even where every type refers to every other. */
#include "gcdump/report/html/neighbours.h"

#include <stdlib.h>

#include "gcdump/heap/indexes.h"
#include "gcdump/heap/large_array.h"

/* Ties are broken so that the order of a hash table never shows. */
static bool outranks(gcd_neighbour a, gcd_neighbour b)
{
    if (a.references != b.references)
        return a.references > b.references;
    return a.type != b.type ? a.type < b.type : a.field < b.field;
}

static void offer(gcd_neighbour_list *list, gcd_neighbour neighbour)
{
    list->references += neighbour.references;
    size_t at = GCD_MAX_NEIGHBOURS - 1;
    if (!outranks(neighbour, list->top[at]))
        return;
    for (; at > 0 && outranks(neighbour, list->top[at - 1]); at--)
        list->top[at] = list->top[at - 1];
    list->top[at] = neighbour;
}

/* The key is a field above the type that it leads to. */
static bool count_references(const gcd_graph *graph, gcd_node node, ep_id_map *counts)
{
    for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
        uint64_t key =
            (uint64_t)gcd_edge_field(graph, edge) << 32 | graph->node_types[graph->edge_targets[edge]];
        uint64_t *count = ep_id_map_find(counts, key);
        if (!count)
            count = ep_id_map_add(counts, key, 0);
        if (!count)
            return false;
        ++*count;
    }
    return true;
}

static void offer_counts(gcd_neighbours *neighbours, const uint32_t *rows, uint32_t holder,
                         const ep_id_map *counts)
{
    for (size_t i = 0; i < counts->capacity; i++) {
        const ep_id_slot *slot = &counts->slots[i];
        if (!slot->used)
            continue;
        uint32_t held = (uint32_t)slot->key, field = (uint32_t)(slot->key >> 32);
        if (rows[holder] != GCD_NO_ROW)
            offer(&neighbours[rows[holder]].held, (gcd_neighbour){held, field, slot->value});
        if (rows[held] != GCD_NO_ROW)
            offer(&neighbours[rows[held]].holders, (gcd_neighbour){holder, field, slot->value});
    }
}

gcd_neighbours *gcd_neighbours_find(gcd_heap *heap, const gcd_listing *listing, ep_error *error)
{
    const gcd_multimap *instances = gcd_heap_instances(heap, error);
    if (!instances)
        return NULL;
    gcd_neighbours *neighbours = gcd_large_array(listing->row_count, sizeof *neighbours);
    bool counted = neighbours != NULL;
    for (uint32_t type = 0; counted && type < heap->graph.type_count; type++) {
        ep_id_map counts = {0};
        for (uint32_t i = instances->first[type]; counted && i < instances->first[type + 1]; i++)
            counted = count_references(&heap->graph, instances->items[i], &counts);
        offer_counts(neighbours, listing->row_of_type, type, &counts);
        ep_id_map_free(&counts);
    }
    if (counted)
        return neighbours;
    free(neighbours);
    ep_error_set(error, EP_E_MEMORY, "out of memory for counting references by type");
    return NULL;
}
