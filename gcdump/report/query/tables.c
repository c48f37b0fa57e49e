/* The tables that docs/inspecting.md describes, and the view of a heap that they read. Made-up nodes are in
 * none of them: `roots` stands for those. */
#include <stdlib.h>

#include "eventpipe/base/search.h"
#include "gcdump/analysis/paths/path.h"
#include "gcdump/heap/code.h"
#include "gcdump/heap/large_array.h"
#include "gcdump/report/query/table.h"
#include "gcdump/report/query/view.h"

/* What the tables read: a heap, and those of its indexes that a statement has needed so far. */

gcd_sql_view gcd_view_of(gcd_heap *heap)
{
    const gcd_columns *columns = &heap->graph.columns;
    return (gcd_sql_view){.heap = heap,
                          .graph = &heap->graph,
                          .generations = gcd_find_byte_column(columns, GCD_COLUMN_GENERATION),
                          .samples = gcd_find_text_column(columns, GCD_COLUMN_VALUE),
                          .methods = gcd_find_text_column(columns, GCD_COLUMN_METHOD)};
}

static bool find_dominators(gcd_sql_view *view)
{
    view->dominators = gcd_heap_dominators(view->heap, NULL);
    view->by_node = view->dominators ? gcd_heap_node_dominators(view->heap, NULL) : NULL;
    return view->by_node != NULL;
}

static bool find_retention(gcd_sql_view *view)
{
    const gcd_dominators *dominators = gcd_heap_dominators(view->heap, NULL);
    return dominators && gcd_census_build(view->graph, dominators, &view->retention, NULL);
}

static int compare_names(const void *left, const void *right, void *types)
{
    const gcd_type *all = types;
    return strcmp(all[*(const uint32_t *)left].name, all[*(const uint32_t *)right].name);
}

static bool find_instances(gcd_sql_view *view)
{
    const gcd_graph *graph = view->graph;
    view->instances = gcd_heap_instances(view->heap, NULL);
    view->types_by_name = view->instances ? gcd_large_array(graph->type_count, sizeof(uint32_t)) : NULL;
    if (!view->types_by_name)
        return false;
    for (uint32_t type = 0; type < graph->type_count; type++)
        if (graph->types[type].kind == GCD_TYPE_OBJECT)
            view->types_by_name[view->object_type_count++] = type;
    qsort_r(view->types_by_name, view->object_type_count, sizeof(uint32_t), compare_names, graph->types);
    return true;
}

static bool find_roots(gcd_sql_view *view)
{
    const gcd_graph *graph = view->graph;
    size_t capacity = 0;
    uint32_t *edges = NULL, count = 0;
    bool ok = ep_array_reserve(&edges, &capacity, 1, sizeof *edges);
    for (gcd_node node = 0; ok && node < graph->node_count; node++) {
        if (gcd_node_type(graph, node)->kind != GCD_TYPE_MADE_UP)
            continue;
        for (uint32_t edge = graph->first_edge[node]; ok && edge < graph->first_edge[node + 1]; edge++)
            if ((ok = ep_array_reserve(&edges, &capacity, (size_t)count + 1, sizeof *edges)))
                edges[count++] = edge;
    }
    if (!ok) {
        free(edges);
        return false;
    }
    view->root_edges = edges;
    view->root_edge_count = count;
    return true;
}

/* A damaged record reads as none. */
static bool read_native(gcd_sql_view *view)
{
    ep_error error;
    view->has_read_native =
        gcd_native_read(view->graph, &view->native, &error) || error.status != EP_E_MEMORY;
    return view->has_read_native;
}

bool gcd_view_prepare(gcd_sql_view *view, unsigned needs)
{
    gcd_heap *heap = view->heap;
    return (!(needs & GCD_NEEDS_DOMINATORS) || view->by_node || find_dominators(view)) &&
           (!(needs & GCD_NEEDS_TOTALS) || view->totals.types ||
            gcd_census_build(view->graph, NULL, &view->totals, NULL)) &&
           (!(needs & GCD_NEEDS_RETENTION) || view->retention.types || find_retention(view)) &&
           (!(needs & GCD_NEEDS_INSTANCES) || view->types_by_name || find_instances(view)) &&
           (!(needs & GCD_NEEDS_REFERRERS) || (view->referrers = gcd_heap_referrers(heap, NULL))) &&
           (!(needs & GCD_NEEDS_ADDRESSES) || !view->graph->addresses ||
            (view->addresses = gcd_heap_addresses(heap, NULL))) &&
           (!(needs & GCD_NEEDS_ROOTS) || view->root_edges || find_roots(view)) &&
           (!(needs & GCD_NEEDS_NATIVE) || view->has_read_native || read_native(view)) &&
           (!(needs & GCD_NEEDS_PARTS) || view->parts || (view->parts = gcd_break_down(heap)));
}

void gcd_view_free(gcd_sql_view *view)
{
    free(view->types_by_name);
    free(view->root_edges);
    free(view->parts);
    ep_id_map_free(&view->versions);
    ep_buffer_free(&view->text);
    gcd_native_free(&view->native);
    gcd_census_free(&view->totals);
    gcd_census_free(&view->retention);
    *view = (gcd_sql_view){0};
}

/* Cells and look-ups. */

#define NULL_CELL ((gcd_sql_cell){.number = -1})

static gcd_sql_cell whole_text(const char *text)
{
    return (gcd_sql_cell){text, (int64_t)strlen(text)};
}

/* NULL and "" give NULL. */
static gcd_sql_cell give_text(const char *text)
{
    return text && *text ? whole_text(text) : NULL_CELL;
}

static gcd_sql_cell give_number(uint64_t number)
{
    return (gcd_sql_cell){.number = number < INT64_MAX ? (int64_t)number : INT64_MAX};
}

static gcd_sql_cell read_row_number(gcd_sql_view *view, uint32_t row)
{
    (void)view;
    return give_number(row);
}

/* False if the key cannot equal a number below the limit. */
static bool key_below(const gcd_row_search *search, uint32_t limit, uint32_t *key)
{
    double number = sqlite3_value_double(search->key);
    *key = number >= 0 && number < limit ? (uint32_t)number : limit;
    return *key < limit;
}

static bool find_row_below(const gcd_row_search *search, uint32_t limit)
{
    uint32_t row;
    if (!search->operation)
        *search->rows = (gcd_row_set){.end = limit};
    else if (key_below(search, limit, &row))
        *search->rows = (gcd_row_set){.at = row, .end = row + 1};
    return true;
}

static bool find_in_map(const gcd_row_search *search, const gcd_multimap *map, uint32_t limit)
{
    uint32_t key;
    if (key_below(search, limit, &key))
        *search->rows = (gcd_row_set){.items = map->items, .at = map->first[key], .end = map->first[key + 1]};
    return true;
}

/* objects: a row is a node. */

static gcd_row_set scan_nodes(const gcd_sql_view *view)
{
    return (gcd_row_set){.end = view->graph->node_count};
}

static bool is_object(gcd_sql_view *view, gcd_node node)
{
    return gcd_node_is_object(view->graph, node);
}

static bool find_node(gcd_sql_view *view, const gcd_row_search *search)
{
    return find_row_below(search, view->graph->node_count);
}

/* The first position in types_by_name whose name is not less. */
static uint32_t first_type_from(const gcd_sql_view *view, const char *name)
{
    return EP_PARTITION_POINT(i, view->object_type_count,
                              strcmp(view->graph->types[view->types_by_name[i]].name, name) < 0);
}

static bool find_by_type_name(gcd_sql_view *view, const gcd_row_search *search)
{
    const char *text = search->operation ? (const char *)sqlite3_value_text(search->key) : "";
    bool is_exact = search->operation == SQLITE_INDEX_CONSTRAINT_EQ;
    gcd_row_set *rows = search->rows;
    size_t capacity = 0;
    rows->map = view->instances;
    for (uint32_t at = text && is_exact ? first_type_from(view, text) : 0;
         text && at < view->object_type_count; at++) {
        const char *name = view->graph->types[view->types_by_name[at]].name;
        if (is_exact && strcmp(name, text) != 0)
            break;
        if ((search->operation == SQLITE_INDEX_CONSTRAINT_LIKE && sqlite3_strlike(text, name, 0) != 0) ||
            (search->operation == SQLITE_INDEX_CONSTRAINT_GLOB && sqlite3_strglob(text, name) != 0))
            continue;
        if (!ep_array_reserve(&rows->keys, &capacity, (size_t)rows->key_count + 1, sizeof *rows->keys))
            return false;
        rows->keys[rows->key_count++] = view->types_by_name[at];
    }
    return true;
}

static bool find_by_type(gcd_sql_view *view, const gcd_row_search *search)
{
    if (search->operation)
        return find_in_map(search, view->instances, view->graph->type_count);
    *search->rows = (gcd_row_set){.items = view->instances->items,
                                  .end = view->instances->first[view->graph->type_count]};
    return true;
}

static bool find_by_address(gcd_sql_view *view, const gcd_row_search *search)
{
    const char *text = (const char *)sqlite3_value_text(search->key);
    gcd_node node = text && view->addresses
                        ? gcd_object_at(view->graph, view->addresses, strtoull(text, NULL, 16))
                        : GCD_NO_NODE;
    if (node != GCD_NO_NODE)
        *search->rows = (gcd_row_set){.at = node, .end = node + 1};
    return true;
}

static gcd_sql_cell read_type_name(gcd_sql_view *view, gcd_node node)
{
    return whole_text(gcd_node_type(view->graph, node)->name);
}

static gcd_sql_cell read_type_id(gcd_sql_view *view, gcd_node node)
{
    return give_number(view->graph->node_types[node]);
}

static gcd_sql_cell read_size(gcd_sql_view *view, gcd_node node)
{
    return give_number(gcd_node_size(view->graph, node));
}

static gcd_sql_cell read_retained(gcd_sql_view *view, gcd_node node)
{
    return give_number(gcd_retained_in_turn(view->dominators, view->by_node, node));
}

static gcd_sql_cell read_address(gcd_sql_view *view, gcd_node node)
{
    uint64_t address = view->graph->addresses ? view->graph->addresses[node] : 0;
    if (!address)
        return NULL_CELL;
    size_t size = strlen("0x") + (size_t)(67 - __builtin_clzll(address)) / 4;
    ep_buffer_rewind(&view->text, 0);
    char *text = (char *)ep_buffer_extend(&view->text, size);
    if (!text)
        return NULL_CELL;
    for (size_t i = size; i-- > 0; address >>= 4)
        text[i] = "0123456789abcdef"[address & 0xF];
    text[1] = 'x';
    return (gcd_sql_cell){text, (int64_t)size};
}

static gcd_sql_cell read_generation(gcd_sql_view *view, gcd_node node)
{
    uint8_t generation = view->generations ? view->generations[node] : 0;
    return generation > 0 && generation <= GCD_MAX_GENERATIONS
               ? give_text(view->heap->facts.gc.generations[generation - 1].name)
               : NULL_CELL;
}

static gcd_sql_cell read_method(gcd_sql_view *view, gcd_node node)
{
    return give_text(gcd_text_at(view->methods, node));
}

static gcd_sql_cell read_native_bytes(gcd_sql_view *view, gcd_node node)
{
    return view->native.detail >= GCD_NATIVE_OWNERS ? give_number(gcd_native_bytes_of(&view->native, node))
                                                    : NULL_CELL;
}

#define ROW_KEY(finder)                                                                  \
    {                                                                                    \
        "id", "INTEGER", 0, read_row_number, GCD_SQL_UNIQUE | GCD_SQL_ORDERED, 0, finder \
    }

static const gcd_sql_column object_columns[] = {
    ROW_KEY(find_node),
    {"type", "TEXT", 0, read_type_name, GCD_SQL_FEW_VALUES | GCD_SQL_PATTERNS | GCD_SQL_ORDERED,
     GCD_NEEDS_INSTANCES, find_by_type_name},
    {"type_id", "INTEGER", 0, read_type_id, GCD_SQL_FEW_VALUES | GCD_SQL_ORDERED, GCD_NEEDS_INSTANCES,
     find_by_type},
    {"size", "INTEGER", .read = read_size},
    {"retained", "INTEGER", GCD_NEEDS_DOMINATORS, .read = read_retained},
    {"address", "TEXT", 0, read_address, GCD_SQL_UNIQUE, GCD_NEEDS_ADDRESSES, find_by_address},
    {"generation", "TEXT", .read = read_generation},
    {"method", "TEXT", .read = read_method},
    {"native_bytes", "INTEGER", GCD_NEEDS_NATIVE, .read = read_native_bytes},
    {0},
};

/* types: a row is a type. */

static gcd_row_set scan_types(const gcd_sql_view *view)
{
    return (gcd_row_set){.end = view->graph->type_count};
}

static bool has_objects(gcd_sql_view *view, uint32_t type)
{
    return view->totals.types[type].count > 0;
}

static bool find_type(gcd_sql_view *view, const gcd_row_search *search)
{
    return gcd_view_prepare(view, GCD_NEEDS_TOTALS) && find_row_below(search, view->graph->type_count);
}

static gcd_sql_cell read_name(gcd_sql_view *view, uint32_t type)
{
    return whole_text(view->graph->types[type].name);
}

static gcd_sql_cell read_module(gcd_sql_view *view, uint32_t type)
{
    return give_text(view->graph->types[type].module);
}

static gcd_sql_cell read_module_version(gcd_sql_view *view, uint32_t type)
{
    return give_text(
        gcd_cached_version(&view->graph->columns, view->graph->types[type].module, &view->versions));
}

static gcd_sql_cell read_count(gcd_sql_view *view, uint32_t type)
{
    return give_number(view->totals.types[type].count);
}

static gcd_sql_cell read_bytes(gcd_sql_view *view, uint32_t type)
{
    return give_number(view->totals.types[type].bytes);
}

static gcd_sql_cell read_type_retained(gcd_sql_view *view, uint32_t type)
{
    return give_number(view->retention.types[type].retained);
}

static const gcd_sql_column type_columns[] = {
    ROW_KEY(find_type),
    {"name", "TEXT", .read = read_name},
    {"module", "TEXT", .read = read_module},
    {"count", "INTEGER", .read = read_count},
    {"bytes", "INTEGER", .read = read_bytes},
    {"retained", "INTEGER", GCD_NEEDS_RETENTION, .read = read_type_retained},
    {"module_version", "TEXT", .read = read_module_version},
    {0},
};

/* refs and roots: a row is an edge. */

/* A scan asks for its edges in order, so the answer is mostly at or just after the last. */
static gcd_node source_of(gcd_sql_view *view, uint32_t edge)
{
    enum {
        NEARBY = 8
    };
    const gcd_graph *graph = view->graph;
    gcd_node node = view->last_source;
    for (int i = 0; i < NEARBY && graph->first_edge[node] <= edge; i++, node++)
        if (edge < graph->first_edge[node + 1])
            return view->last_source = node;
    return view->last_source = gcd_edge_source(graph, edge);
}

static gcd_row_set scan_edges(const gcd_sql_view *view)
{
    return (gcd_row_set){.end = view->graph->edge_count};
}

static bool joins_objects(gcd_sql_view *view, uint32_t edge)
{
    return is_object(view, source_of(view, edge)) && is_object(view, view->graph->edge_targets[edge]);
}

static bool find_by_source(gcd_sql_view *view, const gcd_row_search *search)
{
    const gcd_graph *graph = view->graph;
    if (!search->operation)
        *search->rows = scan_edges(view);
    return !search->operation ||
           find_in_map(search, &(gcd_multimap){.first = graph->first_edge}, graph->node_count);
}

static bool find_by_target(gcd_sql_view *view, const gcd_row_search *search)
{
    if (!search->operation)
        *search->rows = (gcd_row_set){.items = view->referrers->items, .end = view->graph->edge_count};
    return !search->operation || find_in_map(search, view->referrers, view->graph->node_count);
}

static gcd_sql_cell read_source(gcd_sql_view *view, uint32_t edge)
{
    return give_number(source_of(view, edge));
}

static gcd_sql_cell read_target(gcd_sql_view *view, uint32_t edge)
{
    return give_number(view->graph->edge_targets[edge]);
}

static gcd_sql_cell read_field(gcd_sql_view *view, uint32_t edge)
{
    uint32_t field = gcd_edge_field(view->graph, edge);
    return field != GCD_FIELD_NONE
               ? give_text(field == GCD_FIELD_WEAK_TABLE ? "[weak table value]"
                                                         : view->graph->field_names[field])
               : NULL_CELL;
}

static const gcd_sql_column reference_columns[] = {
    {"source", "INTEGER", 0, read_source, GCD_SQL_ORDERED, 0, find_by_source},
    {"target", "INTEGER", 0, read_target, GCD_SQL_ORDERED, GCD_NEEDS_REFERRERS, find_by_target},
    {"field", "TEXT", .read = read_field},
    {0},
};

static const gcd_type *root_of(gcd_sql_view *view, uint32_t edge)
{
    return gcd_node_type(view->graph, source_of(view, edge));
}

static gcd_row_set scan_roots(const gcd_sql_view *view)
{
    return (gcd_row_set){.items = view->root_edges, .end = view->root_edge_count};
}

static bool is_root(gcd_sql_view *view, uint32_t edge)
{
    return root_of(view, edge)->kind == GCD_TYPE_MADE_UP && is_object(view, view->graph->edge_targets[edge]);
}

static gcd_sql_cell read_root_kind(gcd_sql_view *view, uint32_t edge)
{
    return give_text(gcd_root_kind_name((gcd_root_kind)root_of(view, edge)->root));
}

static gcd_sql_cell read_root_name(gcd_sql_view *view, uint32_t edge)
{
    return give_text(root_of(view, edge)->name);
}

static gcd_sql_cell read_root_owner(gcd_sql_view *view, uint32_t edge)
{
    return give_text(root_of(view, edge)->owner);
}

static gcd_sql_cell read_root_field(gcd_sql_view *view, uint32_t edge)
{
    return give_text(root_of(view, edge)->field);
}

static const gcd_sql_column root_columns[] = {
    {"object", "INTEGER", 0, read_target, 0, GCD_NEEDS_REFERRERS, find_by_target},
    {"kind", "TEXT", .read = read_root_kind},
    {"name", "TEXT", .read = read_root_name},
    {"owner", "TEXT", .read = read_root_owner},
    {"field", "TEXT", .read = read_root_field},
    {0},
};

/* dominators: a row is a node. */

static bool is_reached_object(gcd_sql_view *view, gcd_node node)
{
    return is_object(view, node) && view->by_node->places[node] < view->dominators->reached_count;
}

static bool find_dominated(gcd_sql_view *view, const gcd_row_search *search)
{
    const gcd_dominators *dominators = view->dominators;
    gcd_node node;
    if (key_below(search, view->graph->node_count, &node))
        *search->rows = (gcd_row_set){.items = dominators->nodes,
                                      .at = view->by_node->places[node] + 1,
                                      .end = dominators->ends[view->by_node->places[node]],
                                      .jumps = dominators->ends};
    return true;
}

static gcd_sql_cell read_dominator(gcd_sql_view *view, gcd_node node)
{
    gcd_node parent = view->by_node->dominators[node];
    return parent != GCD_NO_NODE && is_object(view, parent) ? give_number(parent) : NULL_CELL;
}

static const gcd_sql_column dominator_columns[] = {
    {"id", "INTEGER", 0, read_row_number, GCD_SQL_UNIQUE | GCD_SQL_ORDERED, GCD_NEEDS_DOMINATORS, find_node},
    {"dominator", "INTEGER", GCD_NEEDS_DOMINATORS, read_dominator, 0, GCD_NEEDS_DOMINATORS, find_dominated},
    {0},
};

/* object_values: a row is a node. */

static bool has_value(gcd_sql_view *view, gcd_node node)
{
    return is_object(view, node) && (view->contents || gcd_text_at(view->samples, node));
}

static gcd_sql_cell read_value(gcd_sql_view *view, gcd_node node)
{
    static const gcd_value_style style = {.characters = 65536, .bare = true};
    if (!view->contents)
        return whole_text(gcd_text_at(view->samples, node));
    ep_buffer_rewind(&view->text, 0);
    (void)view->contents->put_value(view->heap, node, &style, &view->text);
    if (view->text.size > 0)
        return (gcd_sql_cell){(const char *)view->text.bytes, (int64_t)view->text.size};
    uint64_t size;
    return view->contents->read_string(view->heap, node, 0, NULL, 0, &size) ? whole_text("") : NULL_CELL;
}

static const gcd_sql_column value_columns[] = {
    ROW_KEY(find_node),
    {"value", "TEXT", .read = read_value},
    {0},
};

/* memory: a row is a part. */

static gcd_row_set scan_parts(const gcd_sql_view *view)
{
    return (gcd_row_set){.end = (uint32_t)view->parts->count};
}

static bool is_part(gcd_sql_view *view, uint32_t row)
{
    return row < view->parts->count;
}

static gcd_sql_cell read_part_name(gcd_sql_view *view, uint32_t row)
{
    return give_text(view->parts->rows[row].name);
}

static gcd_sql_cell read_part_parent(gcd_sql_view *view, uint32_t row)
{
    return give_text(view->parts->rows[row].parent);
}

static gcd_sql_cell read_part_bytes(gcd_sql_view *view, uint32_t row)
{
    return give_number(view->parts->rows[row].bytes);
}

static gcd_sql_cell read_allocated_bytes(gcd_sql_view *view, uint32_t row)
{
    return view->parts->rows[row].allocated_bytes ? give_number(view->parts->rows[row].allocated_bytes)
                                                  : NULL_CELL;
}

static const gcd_sql_column part_columns[] = {
    {"name", "TEXT", .read = read_part_name},
    {"parent", "TEXT", .read = read_part_parent},
    {"bytes", "INTEGER", .read = read_part_bytes},
    {"allocated_bytes", "INTEGER", .read = read_allocated_bytes},
    {0},
};

/* dump: one row. */

static gcd_row_set scan_once(const gcd_sql_view *view)
{
    (void)view;
    return (gcd_row_set){.end = 1};
}

static bool is_first(gcd_sql_view *view, uint32_t row)
{
    (void)view;
    return row == 0;
}

static gcd_sql_cell read_completeness(gcd_sql_view *view, uint32_t row)
{
    (void)row;
    gcd_completeness completeness = view->heap->facts.verdict.completeness;
    return completeness != GCD_COMPLETENESS_UNKNOWN ? give_number(completeness == GCD_COMPLETE) : NULL_CELL;
}

static gcd_sql_cell read_reason(gcd_sql_view *view, uint32_t row)
{
    (void)row;
    return give_text(view->heap->facts.verdict.reason);
}

static const gcd_sql_column dump_columns[] = {
    {"complete", "INTEGER", .read = read_completeness},
    {"reason", "TEXT", .read = read_reason},
    {0},
};

const gcd_sql_table gcd_sql_tables[] = {
    {"objects", object_columns, 0, scan_nodes, is_object, false},
    {"types", type_columns, GCD_NEEDS_TOTALS, scan_types, has_objects, true},
    {"refs", reference_columns, 0, scan_edges, joins_objects, false},
    {"roots", root_columns, GCD_NEEDS_ROOTS, scan_roots, is_root, true},
    {"dominators", dominator_columns, GCD_NEEDS_DOMINATORS, scan_nodes, is_reached_object, false},
    {"object_values", value_columns, 0, scan_nodes, has_value, false},
    {"memory", part_columns, GCD_NEEDS_PARTS, scan_parts, is_part, true},
    {"dump", dump_columns, 0, scan_once, is_first, true},
    {0},
};
