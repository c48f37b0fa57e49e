/* Reads the names that dotnet-gcdump and PerfView give to roots. */
#include "gcdump/heap/roots.h"

#include <stdlib.h>

#include "gcdump/heap/bits.h"
#include "gcdump/heap/type_names.h"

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
