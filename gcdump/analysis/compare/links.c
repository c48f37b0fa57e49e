#include "gcdump/analysis/compare/links.h"

#include <stdlib.h>

#include "gcdump/heap/large_array.h"

#define MAX_LINKS 500000
#define LOOK_AHEAD 48

static bool is_at_or_above(const gcd_type_path *type_paths, uint32_t upper, uint32_t lower)
{
    while (type_paths[lower].depth > type_paths[upper].depth)
        lower = type_paths[lower].parent;
    return lower == upper;
}

/* References back up a path keep nothing alive. Further ones to an object from the type path that referred
 * to it last are not counted, so the counts are near those of distinct objects. */
static bool count_links(const gcd_graph *graph, const gcd_type_path *type_paths,
                        const uint32_t *node_type_paths, ep_id_map *counts)
{
    uint32_t *last_referrers = gcd_large_array(graph->node_count, sizeof *last_referrers);
    bool ok = last_referrers != NULL;
    for (gcd_node node = 0; ok && node < graph->node_count && counts->count < MAX_LINKS; node++) {
        uint32_t from = node_type_paths[node];
        for (uint32_t edge = graph->first_edge[node]; ok && edge < graph->first_edge[node + 1]; edge++) {
            if (graph->edge_count - edge > LOOK_AHEAD) {
                __builtin_prefetch(&node_type_paths[graph->edge_targets[edge + LOOK_AHEAD]]);
                __builtin_prefetch(&last_referrers[graph->edge_targets[edge + LOOK_AHEAD]]);
            }
            gcd_node target = graph->edge_targets[edge];
            uint32_t to = node_type_paths[target];
            if (type_paths[to].parent == from || type_paths[to].figures.count < 2 ||
                last_referrers[target] == from || is_at_or_above(type_paths, to, from))
                continue;
            last_referrers[target] = from;
            uint64_t *count = ep_id_map_add(counts, (uint64_t)from << 32 | to, 0);
            ok = count && ++*count;
        }
    }
    free(last_referrers);
    return ok;
}

static int compare_links(const void *left, const void *right)
{
    const gcd_link *a = left, *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    if (a->from != b->from)
        return a->from < b->from ? -1 : 1;
    return a->to < b->to ? -1 : 1;
}

bool gcd_links_find(const gcd_graph *graph, const gcd_type_path *type_paths, const uint32_t *node_type_paths,
                    gcd_links *links)
{
    *links = (gcd_links){0};
    ep_id_map counts = {0};
    if (count_links(graph, type_paths, node_type_paths, &counts))
        links->items = calloc(counts.count + 1, sizeof *links->items);
    for (size_t i = 0; links->items && i < counts.capacity; i++) {
        const ep_id_slot *slot = &counts.slots[i];
        uint32_t from = (uint32_t)(slot->key >> 32), to = (uint32_t)slot->key;
        if (!slot->used || (slot->value < 2 && !gcd_joins_chains(type_paths, from, to)))
            continue;
        uint64_t count = gcd_objects_of(graph, type_paths[to].type, slot->value),
                 most = type_paths[to].figures.count;
        links->items[links->count++] = (gcd_link){from, to, count < most ? count : most};
    }
    ep_id_map_free(&counts);
    if (links->items)
        qsort(links->items, links->count, sizeof *links->items, compare_links);
    return links->items != NULL;
}
