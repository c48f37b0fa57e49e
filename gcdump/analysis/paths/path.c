#include "gcdump/analysis/paths/path.h"

#include <stdlib.h>

#include "gcdump/analysis/runtimes/names.h"
#include "gcdump/base/shorten.h"
#include "gcdump/heap/bits.h"

#define MIN_TYPE_WIDTH 16

const char *gcd_root_kind_name(gcd_root_kind kind)
{
    static const char *const names[] = {"static", "thread-static", "handle",     "other",
                                        "local",  "finalizer",     "weak-table", "none"};
    return names[kind];
}

bool gcd_path_extend(gcd_path *path, const char *field, const gcd_type *type, uint64_t count)
{
    gcd_step *steps = reallocarray(path->steps, path->step_count + 1, sizeof *steps);
    if (!steps)
        return false;
    steps[path->step_count - 1].field = field;
    steps[path->step_count++] = (gcd_step){.type = type->name, .module = type->module, .count = count};
    path->steps = steps;
    return true;
}

void gcd_path_free(gcd_path *path)
{
    free(path->steps);
    *path = (gcd_path){0};
}

/* Appends "Type.field"; either part may be NULL. */
static void put_member(ep_buffer *out, const char *type, const char *field, size_t width)
{
    ep_buffer ending = {0};
    if (field) {
        ep_buffer_string(&ending, type ? "." : "");
        gcd_span written = gcd_field_as_written(field);
        ep_buffer_put(&ending, written.start, written.size);
    }
    size_t room = width > ending.size + MIN_TYPE_WIDTH ? width - ending.size : MIN_TYPE_WIDTH;
    if (type)
        gcd_brief_type_name(out, type, width ? room : 0);
    ep_buffer_put(out, ending.bytes, ending.size);
    out->failed |= ending.failed;
    ep_buffer_free(&ending);
}

void gcd_root_label(ep_buffer *out, const gcd_type *root, size_t width)
{
    if (!root->field || root->root > GCD_ROOT_THREAD_STATIC) {
        put_member(out, root->name, NULL, width);
        return;
    }
    const char *word = root->root == GCD_ROOT_STATIC ? "static " : "thread-static ";
    ep_buffer_string(out, word);
    put_member(out, root->owner, root->field, width > strlen(word) ? width - strlen(word) : width);
}

void gcd_step_label(ep_buffer *out, const gcd_path *path, size_t index, size_t width)
{
    if (index == 0 && path->root_type)
        gcd_root_label(out, path->root_type, width);
    else
        put_member(out, path->steps[index].type, path->steps[index].field, width);
}

size_t gcd_last_singleton(const gcd_path *path, size_t end)
{
    while (end > 0 && !path->steps[end].singleton)
        end--;
    return end;
}

/* The made-up nodes that group a heap's roots. */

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
