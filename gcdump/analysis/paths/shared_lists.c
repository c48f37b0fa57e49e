#include "gcdump/analysis/paths/shared_lists.h"

#include <stdlib.h>

#include "gcdump/analysis/runtimes/names.h"
#include "gcdump/heap/bits.h"

enum {
    NO_PART,
    ENTRY,
    OWNER
};

static uint8_t part_of(const gcd_type *type)
{
    uint8_t part = gcd_simple_name_in(type->name, "TimerQueueTimer CallbackNode LinkedListNode") ? ENTRY
                   : gcd_simple_name_in(type->name, "TimerQueue Registrations CallbackPartition LinkedList")
                       ? OWNER
                       : NO_PART;
    return part != NO_PART && !gcd_is_array(type->name) && gcd_role_of(type) != GCD_ROLE_APPLICATION
               ? part
               : NO_PART;
}

void gcd_shared_lists_find(const gcd_graph *graph, gcd_shared_lists *lists)
{
    *lists = (gcd_shared_lists){.parts = gcd_large_array(graph->type_count, sizeof *lists->parts)};
    bool has_entries = false;
    for (uint32_t type = 0; lists->parts && type < graph->type_count; type++)
        has_entries |= (lists->parts[type] = part_of(&graph->types[type])) == ENTRY;
    lists->nodes = has_entries ? gcd_bits_new(graph->node_count) : NULL;
    lists->failed = !lists->parts || (has_entries && !lists->nodes);
    for (gcd_node node = 0; lists->nodes && node < graph->node_count; node++)
        if (lists->parts[graph->node_types[node]] != NO_PART)
            gcd_bits_add(lists->nodes, node);
}

void gcd_shared_lists_free(gcd_shared_lists *lists)
{
    free(lists->nodes);
    free(lists->parts);
    ep_id_map_free(&lists->owner_ranks);
}

/* An entry points back at its owner. NULL if the search has not come to that yet. */
static const uint64_t *owner_rank_of(const gcd_shared_lists *lists, const gcd_graph *graph, gcd_node entry)
{
    for (uint32_t edge = graph->first_edge[entry]; edge < graph->first_edge[entry + 1]; edge++) {
        const uint64_t *rank = ep_id_map_find(&lists->owner_ranks, graph->edge_targets[edge]);
        if (rank)
            return rank;
    }
    return NULL;
}

void gcd_credit_list_owner(gcd_shared_lists *lists, const gcd_graph *graph, gcd_shortest *shortest,
                           uint32_t rank, uint32_t first_new)
{
    gcd_node node = shortest->nodes[rank];
    uint32_t type = graph->node_types[node];
    if (lists->parts[type] == OWNER) {
        lists->failed |= !ep_id_map_add(&lists->owner_ranks, node, rank);
        return;
    }
    if (gcd_bits_has(lists->nodes, shortest->nodes[shortest->holders[rank]]))
        return;
    for (uint32_t next = first_new; next < shortest->count; next++) {
        const uint64_t *owner = graph->node_types[shortest->nodes[next]] == type
                                    ? owner_rank_of(lists, graph, shortest->nodes[next])
                                    : NULL;
        if (!owner)
            continue;
        shortest->holders[next] = (uint32_t)*owner;
        if (shortest->fields)
            shortest->fields[next] = GCD_FIELD_NONE;
    }
}
