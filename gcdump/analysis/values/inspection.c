#include "gcdump/analysis/values/inspection.h"

#include <inttypes.h>
#include <stdlib.h>

#include "gcdump/analysis/paths/path.h"
#include "gcdump/heap/indexes.h"
#include "gcdump/sources/coreclr/values/collections.h"
#include "gcdump/sources/coreclr/values/contents.h"
#include "gcdump/sources/coreclr/values/scalars.h"
#include "gcdump/sources/coreclr/values/text.h"

enum {
    DEEPEST_STRUCT = 6,
    MOST_FIELDS = 4096,
};

static const gcd_value_style own_style = {.characters = 65536}, row_style = {.characters = 200};

typedef struct inspector {
    const gcd_graph *graph;
    gcd_clr *clr;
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
static char *text_of(inspector *inspector, gcd_clr_value value, gcd_node node, const gcd_value_style *style)
{
    const char *method = gcd_text_at(inspector->methods, node);
    if (method || !value.kind)
        return copy_text(inspector, method ? method : gcd_text_at(inspector->samples, node));
    ep_buffer text = {0};
    gcd_clr_put_value(inspector->clr, value, style, &text);
    return take_text(inspector, &text);
}

static gcd_clr_value contents_of(const inspector *inspector, gcd_node node)
{
    bool is_readable = inspector->clr && gcd_node_is_object(inspector->graph, node);
    return is_readable ? gcd_clr_node(inspector->clr, inspector->graph, node) : (gcd_clr_value){0};
}

static void add_value(inspector *inspector, gcd_relation relation, ep_buffer *name, gcd_clr_value value)
{
    const gcd_graph *graph = inspector->graph;
    gcd_node node =
        gcd_clr_is_object(value) ? gcd_object_at(graph, inspector->addresses, value.address) : GCD_NO_NODE;
    if (node != GCD_NO_NODE &&
        (graph->addresses[node] != value.address || !contents_of(inspector, node).type))
        node = GCD_NO_NODE;
    add_row(inspector, relation,
            (gcd_related){.name = take_text(inspector, name),
                          .type = copy_text(
                              inspector, value.type ? gcd_clr_type_name(inspector->clr, value.type) : NULL),
                          .value = text_of(inspector, value, node, &row_style),
                          .node = node});
}

/* A struct is opened up, so that each reference in it has a row. */
static void add_fields(inspector *inspector, gcd_clr_value owner, const char *prefix, unsigned depth)
{
    gcd_related_list *list = &inspector->result->related[GCD_RELATION_FIELD];
    const gcd_clr_field *field = NULL;
    while (list->total < MOST_FIELDS && !inspector->failed &&
           (field = gcd_clr_next_field(inspector->clr, owner.type, field))) {
        gcd_clr_value value = gcd_clr_field_of(inspector->clr, owner, field);
        ep_buffer name = {0};
        ep_buffer_printf(&name, "%s%s%s", prefix, *prefix ? "." : "", field->name);
        uint64_t before = list->total;
        if (value.kind == GCD_CLR_STRUCT && value.type && depth < DEEPEST_STRUCT &&
            !gcd_clr_reads_whole(inspector->clr, value)) {
            ep_buffer_u8(&name, 0);
            if (!name.failed)
                add_fields(inspector, value, (const char *)name.bytes, depth + 1);
            name.size -= !name.failed;
        }
        if (list->total == before) {
            add_value(inspector, GCD_RELATION_FIELD, &name, value);
            list->total++;
        }
        ep_buffer_free(&name);
    }
}

static void put_item_name(const inspector *inspector, const gcd_clr_items *items, const gcd_clr_item *item,
                          ep_buffer *name)
{
    ep_buffer_u8(name, '[');
    if (items->has_keys)
        gcd_clr_put_value(inspector->clr, item->key, &row_style, name);
    if (name->size <= 1)
        ep_buffer_printf(name, items->has_keys ? "0x%" PRIx64 : "%" PRIu64,
                         items->has_keys ? item->key.address : item->index);
    ep_buffer_u8(name, ']');
}

static void add_items(inspector *inspector, gcd_clr_value collection)
{
    gcd_clr_items items = {0};
    if (!gcd_clr_list_items(inspector->clr, collection, &items) || items.count == 0)
        return;
    inspector->result->related[GCD_RELATION_ITEM].total = items.count;
    items.capacity = items.count < inspector->limit ? items.count : inspector->limit;
    items.capacity = items.capacity < GCD_CLR_MOST_STEPS ? items.capacity : GCD_CLR_MOST_STEPS;
    items.items = calloc(items.capacity + 1, sizeof *items.items);
    inspector->failed |= !items.items;
    if (items.items)
        gcd_clr_list_items(inspector->clr, collection, &items);
    for (size_t i = 0; items.items && i < items.listed; i++) {
        ep_buffer name = {0};
        put_item_name(inspector, &items, &items.items[i], &name);
        add_value(inspector, GCD_RELATION_ITEM, &name, items.items[i].value);
    }
    free(items.items);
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
                          .value = text_of(inspector, contents_of(inspector, other), other, &row_style),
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
                           .clr = gcd_heap_runtime(heap),
                           .samples = gcd_find_text_column(&heap->graph.columns, GCD_COLUMN_VALUE),
                           .methods = gcd_find_text_column(&heap->graph.columns, GCD_COLUMN_METHOD),
                           .limit = limit,
                           .result = inspection};
    const gcd_multimap *referrers = gcd_heap_referrers(heap, error);
    if (!referrers || (inspector.clr && !(inspector.addresses = gcd_heap_addresses(heap, error))))
        return false;
    gcd_clr_value object = contents_of(&inspector, node), unboxed = gcd_clr_unbox(object);
    inspection->has_contents = object.type != NULL;
    inspection->value = text_of(&inspector, object, node, &own_style);
    if (!object.type) {
        add_references(&inspector, node);
    } else if (!object.type->is_string && !gcd_clr_is_scalar(inspector.clr, unboxed)) {
        add_fields(&inspector, unboxed, "", 0);
        add_items(&inspector, unboxed);
    }
    add_referrers(&inspector, referrers, node);
    return (!inspector.failed || ep_fail_memory(error, "the object")) &&
           (!inspector.clr || gcd_clr_check(inspector.clr, error));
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
