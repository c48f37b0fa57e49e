#include "gcdump/analysis/values/inspection.h"

#include <stdlib.h>

#include "gcdump/analysis/paths/path.h"
#include "gcdump/heap/contents.h"
#include "gcdump/heap/indexes.h"

static const gcd_value_style own_style = {.characters = 65536}, row_style = {.characters = 200};

typedef struct inspector {
    const gcd_graph *graph;
    const gcd_heap *heap;
    const gcd_contents *contents; /* Or NULL. */
    const gcd_address_order *addresses;
    const gcd_text_column *samples, *methods;
    size_t limit;
    gcd_inspection *result;
    bool failed;
} inspector;

/* An empty text gives NULL. */
static char *take_text(inspector *inspector, ep_buffer *text)
{
    if (text->size == 0 && !text->failed) {
        ep_buffer_free(text);
        return NULL;
    }
    char *taken = ep_buffer_take_string(text);
    inspector->failed |= !taken;
    return taken;
}

static char *copy_text(inspector *inspector, const char *text)
{
    ep_buffer copy = {0};
    ep_buffer_string(&copy, text ? text : "");
    return take_text(inspector, &copy);
}

static void free_related(gcd_related *row)
{
    free(row->name);
    free(row->type);
    free(row->value);
}

/* Takes the row's texts over. */
static void add_row(inspector *inspector, gcd_relation relation, gcd_related row)
{
    gcd_related_list *list = &inspector->result->related[relation];
    if (ep_array_reserve(&list->rows, &list->capacity, list->count + 1, sizeof row)) {
        list->rows[list->count++] = row;
        return;
    }
    free_related(&row);
    inspector->failed = true;
}

/* A delegate stands for its method. Otherwise memory is asked first, and then the sample. */
static char *text_of(inspector *inspector, gcd_node node, const gcd_value_style *style)
{
    const char *method = gcd_text_at(inspector->methods, node);
    ep_buffer text = {0};
    if (!method && inspector->contents && gcd_node_is_object(inspector->graph, node) &&
        inspector->contents->put_value(inspector->heap, node, style, &text))
        return take_text(inspector, &text);
    return copy_text(inspector, method ? method : gcd_text_at(inspector->samples, node));
}

static bool is_readable(const inspector *inspector, gcd_node node)
{
    return inspector->contents && gcd_node_is_object(inspector->graph, node) &&
           inspector->contents->outline(inspector->heap, node).is_readable;
}

static void add_member(void *context, const gcd_member_value *member)
{
    inspector *inspector = context;
    const gcd_graph *graph = inspector->graph;
    gcd_node node = member->object ? gcd_object_at(graph, inspector->addresses, member->object) : GCD_NO_NODE;
    if (node != GCD_NO_NODE && (graph->addresses[node] != member->object || !is_readable(inspector, node)))
        node = GCD_NO_NODE;
    const char *method = gcd_text_at(inspector->methods, node);
    add_row(inspector, member->is_item ? GCD_RELATION_ITEM : GCD_RELATION_FIELD,
            (gcd_related){.name = copy_text(inspector, member->name),
                          .type = copy_text(inspector, member->type),
                          .value = copy_text(inspector, method ? method : member->value),
                          .node = node});
}

static void add_members(inspector *inspector, gcd_node node)
{
    gcd_related_list *related = inspector->result->related;
    gcd_member_visitor visitor = {
        .style = &row_style, .most_items = inspector->limit, .visit = add_member, .context = inspector};
    if (!inspector->contents->visit_members(inspector->heap, node, &visitor,
                                            &related[GCD_RELATION_ITEM].total))
        inspector->failed = true;
    related[GCD_RELATION_FIELD].total = related[GCD_RELATION_FIELD].count;
}

static void add_edge(inspector *inspector, gcd_relation relation, uint32_t edge, gcd_node other)
{
    const gcd_graph *graph = inspector->graph;
    const gcd_type *type = gcd_node_type(graph, other);
    uint32_t field = gcd_edge_field(graph, edge);
    const char *name = field == GCD_FIELD_WEAK_TABLE ? "[weak table value]"
                       : field                       ? graph->field_names[field]
                                                     : NULL;
    ep_buffer label = {0};
    if (type->kind == GCD_TYPE_MADE_UP)
        gcd_root_label(&label, type, 0);
    else
        ep_buffer_string(&label, type->name);
    add_row(inspector, relation,
            (gcd_related){.name = copy_text(inspector, name),
                          .type = take_text(inspector, &label),
                          .value = text_of(inspector, other, &row_style),
                          .node = type->kind == GCD_TYPE_OBJECT ? other : GCD_NO_NODE,
                          .is_root = type->kind == GCD_TYPE_MADE_UP});
}

static void add_references(inspector *inspector, gcd_node node)
{
    const gcd_graph *graph = inspector->graph;
    uint32_t first = graph->first_edge[node], count = graph->first_edge[node + 1] - first;
    inspector->result->related[GCD_RELATION_FIELD].total = count;
    for (uint32_t i = 0; i < count && i < inspector->limit; i++)
        add_edge(inspector, GCD_RELATION_FIELD, first + i, graph->edge_targets[first + i]);
}

static void add_referrers(inspector *inspector, const gcd_multimap *referrers, gcd_node node)
{
    uint32_t first = referrers->first[node], count = referrers->first[node + 1] - first;
    inspector->result->related[GCD_RELATION_REFERRER].total = count;
    for (uint32_t i = 0; i < count && i < inspector->limit; i++) {
        uint32_t edge = referrers->items[first + i];
        add_edge(inspector, GCD_RELATION_REFERRER, edge, gcd_edge_source(inspector->graph, edge));
    }
}

bool gcd_inspect(gcd_heap *heap, gcd_node node, size_t limit, gcd_inspection *inspection, ep_error *error)
{
    *inspection = (gcd_inspection){0};
    inspector inspector = {.graph = &heap->graph,
                           .heap = heap,
                           .contents = gcd_heap_contents(heap),
                           .samples = gcd_find_text_column(&heap->graph.columns, GCD_COLUMN_VALUE),
                           .methods = gcd_find_text_column(&heap->graph.columns, GCD_COLUMN_METHOD),
                           .limit = limit,
                           .result = inspection};
    const gcd_multimap *referrers = gcd_heap_referrers(heap, error);
    if (!referrers || (inspector.contents && !(inspector.addresses = gcd_heap_addresses(heap, error))))
        return false;
    inspection->has_contents = is_readable(&inspector, node);
    inspection->value = text_of(&inspector, node, &own_style);
    if (inspection->has_contents)
        add_members(&inspector, node);
    else
        add_references(&inspector, node);
    add_referrers(&inspector, referrers, node);
    return (!inspector.failed || ep_fail_memory(error, "the object")) &&
           (!inspector.contents || inspector.contents->check(heap, error));
}

void gcd_inspection_free(gcd_inspection *inspection)
{
    free(inspection->value);
    for (gcd_related_list *list = inspection->related; list < inspection->related + GCD_RELATIONS; list++) {
        for (size_t i = 0; i < list->count; i++)
            free_related(&list->rows[i]);
        free(list->rows);
    }
    *inspection = (gcd_inspection){0};
}
