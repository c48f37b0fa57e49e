#include "gcdump/analysis/paths/roots.h"

#include <stdlib.h>

#include "eventpipe/base/error.h"
#include "gcdump/analysis/runtimes/names.h"
#include "gcdump/heap/bits.h"

gcd_root_kind gcd_root_kind_of(const char *name, gcd_root_kind above)
{
    static const struct {
        const char *word;
        gcd_root_kind kind;
    } words[] = {
        {"thread static", GCD_ROOT_THREAD_STATIC},
        {"static", GCD_ROOT_STATIC},
        {"local var", GCD_ROOT_LOCAL},
        {"finaliz", GCD_ROOT_FINALIZER},
        {"dependent", GCD_ROOT_WEAK_TABLE},
        {"handle", GCD_ROOT_HANDLE},
    };
    if (gcd_starts_with(name, GCD_STATIC_PREFIX))
        return above == GCD_ROOT_THREAD_STATIC ? above : GCD_ROOT_STATIC;
    if (gcd_starts_with(name, "[CCW"))
        return GCD_ROOT_OTHER;
    for (size_t i = 0; i < EP_COUNT_OF(words); i++)
        if (strcasestr(name, words[i].word))
            return words[i].kind;
    return above;
}

static int compare_groups(const void *left, const void *right, void *graph)
{
    const gcd_root_group *a = left, *b = right;
    int names = strcmp(gcd_node_type(graph, a->node)->name, gcd_node_type(graph, b->node)->name);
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
    gcd_root_kind kind = GCD_ROOT_OTHER;
    if (list->count > 0)
        kind = gcd_root_kind_of(gcd_node_type(graph, node)->name, list->items[parent].kind);
    list->items[list->count++] = (gcd_root_group){node, parent, kind};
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
