#include "gcdump/heap/roots.h"

#include <stdlib.h>

#include "eventpipe/base/buffer.h"
#include "gcdump/heap/bits.h"

#define ROOT 0U

bool gcd_root_tree_check(gcd_root_tree *tree, bool allocated)
{
    return ep_have_memory(allocated, &tree->failed, tree->error, "the roots");
}

gcd_node gcd_node_below(gcd_root_tree *tree, gcd_node parent, gcd_type type, uint32_t variant)
{
    uint32_t index = 0;
    type.kind = GCD_TYPE_MADE_UP;
    if (!gcd_root_tree_check(tree, type.name) ||
        !gcd_type_names_put(tree->types, &type, &index, tree->error)) {
        tree->failed = true;
        return ROOT;
    }
    const uint64_t is_variant = 1U << 31; /* Above any type's index. */
    uint64_t key = variant ? (uint64_t)variant << 32 | is_variant | index : (uint64_t)parent << 32 | index;
    gcd_node fresh = (gcd_node)tree->nodes.count;
    const uint64_t *node = ep_id_map_add(&tree->nodes, key, fresh);
    bool stored = node && (*node != fresh || tree->add_node(tree->context, fresh, index, parent));
    return gcd_root_tree_check(tree, stored) && node ? (gcd_node)*node : ROOT;
}

gcd_node gcd_group_node(gcd_root_tree *tree, gcd_stock_group group)
{
    static const struct {
        const char *name;
        gcd_root_kind kind;
    } groups[] = {
        [GCD_GROUP_STATICS] = {"[static vars]", GCD_ROOT_STATIC},
        [GCD_GROUP_THREAD_STATICS] = {"[thread static vars]", GCD_ROOT_THREAD_STATIC},
        [GCD_GROUP_LOCALS] = {"[local vars]", GCD_ROOT_LOCAL},
        [GCD_GROUP_COM_WRAPPERS] = {"[COM/WinRT Objects]", GCD_ROOT_OTHER},
        [GCD_GROUP_OTHER_ROOTS] = {"[other roots]", GCD_ROOT_OTHER},
        [GCD_GROUP_STRONG_HANDLES] = {"[strong Handles]", GCD_ROOT_HANDLE},
        [GCD_GROUP_PINNING_HANDLES] = {"[pinning Handles]", GCD_ROOT_HANDLE},
        [GCD_GROUP_COUNTED_HANDLES] = {"[COM/WinRT Objects]", GCD_ROOT_OTHER},
        [GCD_GROUP_DEPENDENT_HANDLES] = {"[Dependent Handles]", GCD_ROOT_WEAK_TABLE},
        [GCD_GROUP_OTHER_HANDLES] = {"[other Handles]", GCD_ROOT_OTHER},
        [GCD_GROUP_FINALIZER_QUEUE] = {"[finalizer Handles]", GCD_ROOT_FINALIZER},
    };
    gcd_node parent = group > GCD_GROUP_OTHER_ROOTS ? gcd_group_node(tree, GCD_GROUP_OTHER_ROOTS) : ROOT;
    return gcd_node_below(tree, parent,
                          (gcd_type){.name = (char *)groups[group].name, .root = groups[group].kind}, 0);
}

void gcd_root_tree_start(gcd_root_tree *tree)
{
    gcd_node_below(tree, GCD_NO_NODE, (gcd_type){.name = (char *)"[.NET Roots]", .root = GCD_ROOT_OTHER}, 0);
    gcd_group_node(tree, GCD_GROUP_STATICS);
    gcd_group_node(tree, GCD_GROUP_COM_WRAPPERS);
}

bool gcd_root_tree_finish(gcd_root_tree *tree)
{
    ep_id_map_free(&tree->nodes);
    return !tree->failed;
}

gcd_node gcd_static_node(gcd_root_tree *tree, gcd_type variable)
{
    if (variable.name && variable.stock_name && strcmp(variable.name, variable.stock_name) == 0)
        variable.stock_name = NULL;
    gcd_stock_group group =
        variable.root == GCD_ROOT_THREAD_STATIC ? GCD_GROUP_THREAD_STATICS : GCD_GROUP_STATICS;
    return gcd_node_below(tree, gcd_group_node(tree, group), variable, 0);
}

static char *member_text(const char *prefix, const char *type, const char *field, const char *suffix)
{
    ep_buffer text = {0};
    ep_buffer_string(&text, prefix);
    if (type) {
        ep_buffer_utf8(&text, ep_text_limit(ep_text_of(type), GCD_LONGEST_ROOT_NAME_UNITS));
        ep_buffer_u8(&text, '.');
    }
    ep_buffer_utf8(&text, ep_text_limit(ep_text_of(field), GCD_LONGEST_ROOT_NAME_UNITS));
    ep_buffer_string(&text, suffix);
    return ep_buffer_take_string(&text);
}

char *gcd_static_name(const char *type, const char *field)
{
    return member_text(GCD_STATIC_PREFIX, type, field, "]");
}

void gcd_name_static_edge(gcd_root_tree *tree, const char *owner, const char *field, gcd_type_table *fields,
                          ep_id_map *by_key, uint64_t key)
{
    char *name = member_text("static ", owner, field, "");
    uint32_t index = name ? gcd_type_table_add(fields, name, NULL, GCD_TYPE_MADE_UP) : GCD_NO_TYPE;
    gcd_root_tree_check(tree,
                        index != GCD_NO_TYPE && ep_id_map_add(by_key, key, GCD_FIRST_NAMED_FIELD + index));
    free(name);
}

/* Reading the names that dotnet-gcdump and PerfView give to roots. */

/* A group whose name tells nothing is of the same kind as the one above it. */
static gcd_root_kind kind_of(const char *name, gcd_root_kind above)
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
    if (ep_starts_with(name, GCD_STATIC_PREFIX))
        return above == GCD_ROOT_THREAD_STATIC ? above : GCD_ROOT_STATIC;
    if (ep_starts_with(name, "[CCW"))
        return GCD_ROOT_OTHER;
    for (size_t i = 0; i < EP_COUNT_OF(words); i++)
        if (strcasestr(name, words[i].word))
            return words[i].kind;
    return above;
}

/* In place of a static's class, CoreCLR gives the type of the object held. It sends no field names, and the
 * producers that do send them give the class. */
static bool is_class(const gcd_graph *graph, gcd_node node, const char *type)
{
    uint32_t edge = graph->first_edge[node];
    bool is_held_type = edge < graph->first_edge[node + 1] &&
                        strcmp(gcd_node_type(graph, graph->edge_targets[edge])->name, type) == 0;
    bool has_fields = graph->field_count > GCD_FIRST_NAMED_FIELD;
    return (has_fields || !is_held_type) && !ep_starts_with(type, GCD_NAMELESS_PREFIX);
}

static bool split_static(const gcd_graph *graph, gcd_node node, gcd_type *type)
{
    const char *start = type->name + strlen(GCD_STATIC_PREFIX), *end = start + strlen(start);
    const char *dot = strrchr(start, '.'), *field = dot ? dot + 1 : start;
    end -= end > field && end[-1] == ']';
    type->field = strndup(field, (size_t)(end - field));
    if (!dot || !type->field)
        return type->field != NULL;
    char *owner = strndup(start, (size_t)(dot - start));
    if (!owner)
        return false;
    if (is_class(graph, node, owner))
        type->owner = owner;
    else
        free(owner);
    return true;
}

static bool describe(gcd_graph *graph, gcd_node node, gcd_root_kind above)
{
    gcd_type *type = &graph->types[graph->node_types[node]];
    if (type->field)
        return true;
    type->root = kind_of(type->name, above);
    return !ep_starts_with(type->name, GCD_STATIC_PREFIX) || split_static(graph, node, type);
}

bool gcd_infer_roots(gcd_graph *graph)
{
    gcd_node *queue = NULL;
    size_t count = 0, capacity = 0;
    uint64_t *queued = gcd_bits_new(graph->node_count);
    bool ok = queued && ep_array_reserve(&queue, &capacity, 1, sizeof *queue);
    if (ok) {
        queue[count++] = graph->root;
        gcd_bits_add(queued, graph->root);
        graph->types[graph->node_types[graph->root]].root = GCD_ROOT_OTHER;
    }
    for (size_t i = 0; ok && i < count; i++) {
        gcd_node parent = queue[i];
        for (uint32_t edge = graph->first_edge[parent]; ok && edge < graph->first_edge[parent + 1]; edge++) {
            gcd_node node = graph->edge_targets[edge];
            if (gcd_node_type(graph, node)->kind != GCD_TYPE_MADE_UP || gcd_bits_has(queued, node))
                continue;
            gcd_bits_add(queued, node);
            ok = describe(graph, node, gcd_node_type(graph, parent)->root) &&
                 ep_array_reserve(&queue, &capacity, count + 1, sizeof *queue);
            if (ok)
                queue[count++] = node;
        }
    }
    free(queue);
    free(queued);
    return ok;
}
