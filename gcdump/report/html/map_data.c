/* The rows of the dominator tree that fit. The page works out what was folded under a row from what its
 * children leave unexplained. */
#include "eventpipe/base/search.h"
#include "gcdump/report/html/data.h"

static size_t rows_retaining(const gcd_tree *tree, uint64_t least)
{
    size_t count = 0;
    for (size_t i = 0; i < tree->row_count; i++)
        count += tree->rows[i].figures.retained >= least;
    return count;
}

/* The lowest retained size at which the rows fit. No row retains more than its parent, so those that
 * reach it form a tree. */
static uint64_t tree_threshold(const gcd_tree *tree, size_t max_rows)
{
    return 1 + EP_PARTITION_POINT(size, UINT64_MAX - 1, rows_retaining(tree, size + 1) > max_rows);
}

/* One more than the suspect that a group's largest object belongs to, or 0. */
static json_int_t suspect_of(const gcd_findings *findings, const gcd_tree_row *row)
{
    const uint32_t *type_paths = findings->summary->node_type_paths;
    const gcd_leaks *shown = &findings->fleet->leaks,
                    *own = findings->fleet->count == 1 ? shown : &findings->own_leaks;
    uint32_t suspect = own->suspect_of_type_path[type_paths[row->largest]];
    if (suspect == GCD_NO_SUSPECT || own == shown)
        return suspect == GCD_NO_SUSPECT ? 0 : (json_int_t)suspect + 1;
    for (size_t i = 0; i < shown->suspect_count; i++)
        if (shown->suspects[i].identity == own->suspects[suspect].identity)
            return (json_int_t)i + 1;
    return 0;
}

static json_t *fields_json(gcd_encoder *encoder, const gcd_row_fields *fields)
{
    char *const *names = encoder->findings->heap->graph.field_names;
    json_t *list = json_array();
    for (uint32_t i = 0; i < fields->count; i++)
        gcd_encode_append(&list, json_integer(gcd_pool_field(&encoder->names, names[fields->items[i]])));
    return list;
}

static json_t *row_json(gcd_encoder *encoder, const gcd_tree_row *row)
{
    const gcd_graph *graph = &encoder->findings->heap->graph;
    bool made_up = row->kind != GCD_ROW_GROUP || graph->types[row->type].kind != GCD_TYPE_OBJECT;
    gcd_name_pool *names = &encoder->names;
    bool is_root = made_up && row->kind == GCD_ROW_GROUP;
    json_int_t name =
        is_root ? gcd_pool_root(names, &graph->types[row->type]) : gcd_pool_name(names, row->name);
    json_int_t held_by = row->held_by == GCD_NO_NODE
                             ? gcd_pool_name(names, NULL)
                             : gcd_pool_root(names, gcd_node_type(graph, row->held_by));
    int flags = (row->chain ? GCD_STEP_CHAIN : 0) | (made_up ? GCD_STEP_MADE_UP : 0) |
                (row->kind == GCD_ROW_UNREACHED ? GCD_STEP_UNREACHED : 0) |
                (row->fields.has_more ? GCD_STEP_MORE_FIELDS : 0);
    return json_pack("[IIIIIIiIIo]", name, made_up ? 0 : gcd_encode_row(encoder, row->name),
                     gcd_encode_number(row->depth), gcd_encode_number(row->figures.count),
                     gcd_encode_number(row->figures.bytes), gcd_encode_number(row->figures.retained), flags,
                     made_up ? 0 : suspect_of(encoder->findings, row), held_by,
                     fields_json(encoder, &row->fields));
}

json_t *gcd_map_data(gcd_encoder *encoder)
{
    const gcd_tree *tree = &encoder->findings->tree;
    uint64_t threshold = tree_threshold(tree, encoder->limits->tree_rows);
    json_t *rows = json_array();
    for (size_t i = 0; i < tree->row_count; i++) {
        const gcd_tree_row *row = &tree->rows[i];
        if (row->kind != GCD_ROW_OTHERS && (row->depth == 0 || row->figures.retained >= threshold))
            gcd_encode_append(&rows, row_json(encoder, row));
    }
    return json_pack("{so}", "tree", rows);
}
