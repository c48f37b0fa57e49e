#include "gcdump/analysis/paths/roots.h"

#include <stdlib.h>

#include "gcdump/heap/bits.h"

static int compare_groups(const void *left, const void *right, void *graph)
{
    const gcd_root_group *a = left, *b = right;
    int names =
        strcmp(gcd_stock_name(gcd_node_type(graph, a->node)), gcd_stock_name(gcd_node_type(graph, b->node)));
    return names ? names : (a->node > b->node) - (a->node < b->node);
}

typedef struct group_list {
    gcd_root_group *items;
    uint32_t count;
    size_t capacity;
    uint64_t *listed;
} group_list;

static bool add_group(group_list *list, const gcd_graph *graph, gcd_node node, uint32_t parent)
{
    if (!ep_array_reserve(&list->items, &list->capacity, list->count + 1, sizeof *list->items))
        return false;
    const gcd_type *type = gcd_node_type(graph, node);
    bool is_uncertain =
        type->traits & GCD_TRAIT_UNCERTAIN || (list->count > 0 && list->items[parent].is_uncertain);
    list->items[list->count++] = (gcd_root_group){node, parent, gcd_root_kind_of(type), is_uncertain};
    gcd_bits_add(list->listed, node);
    return true;
}

static bool add_groups_below(group_list *list, const gcd_graph *graph, uint32_t parent)
{
    uint32_t first = list->count;
    gcd_node node = list->items[parent].node;
    for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
        gcd_node target = graph->edge_targets[edge];
        bool is_new =
            gcd_node_type(graph, target)->kind == GCD_TYPE_MADE_UP && !gcd_bits_has(list->listed, target);
        if (is_new && !add_group(list, graph, target, parent))
            return false;
    }
    qsort_r(list->items + first, list->count - first, sizeof *list->items, compare_groups, (void *)graph);
    return true;
}

gcd_root_group *gcd_root_groups(const gcd_graph *graph, uint32_t *count)
{
    group_list list = {.listed = gcd_bits_new(graph->node_count)};
    bool ok = list.listed && add_group(&list, graph, graph->root, 0);
    for (uint32_t group = 0; ok && group < list.count; group++)
        ok = add_groups_below(&list, graph, group);
    free(list.listed);
    *count = list.count;
    if (ok)
        return list.items;
    free(list.items);
    return NULL;
}
