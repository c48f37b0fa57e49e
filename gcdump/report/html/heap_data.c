/* The page's data about what is in the heap. */
#include <stdlib.h>

#include "eventpipe/base/search.h"
#include "gcdump/heap/code.h"
#include "gcdump/report/html/data.h"

/* The listed types, each with its neighbours and its main paths. */

/* A type's second and third paths are listed if they lead to at least this part of it. */
#define MINOR_PATH_DIVISOR 50

static json_t *neighbour_json(gcd_encoder *encoder, const gcd_neighbour *neighbour)
{
    const gcd_graph *graph = &encoder->findings->heap->graph;
    const gcd_type *type = &graph->types[neighbour->type];
    bool made_up = type->kind == GCD_TYPE_MADE_UP;
    json_int_t name = made_up ? gcd_pool_root(&encoder->names, type) : gcd_encode_name(encoder, type->name);
    json_int_t field = gcd_pool_field(&encoder->names, neighbour->field >= GCD_FIRST_NAMED_FIELD
                                                           ? graph->field_names[neighbour->field]
                                                           : NULL);
    int flags =
        (neighbour->field == GCD_FIELD_WEAK_TABLE ? GCD_STEP_WEAK_KEY : 0) | (made_up ? GCD_STEP_MADE_UP : 0);
    return json_pack("[IIIIi]", name, made_up ? 0 : gcd_encode_row(encoder, type->name), field,
                     gcd_encode_number(neighbour->references), flags);
}

static json_t *neighbours_json(gcd_encoder *encoder, const gcd_neighbour_list *list)
{
    json_t *steps = json_array();
    for (size_t i = 0; i < GCD_MAX_NEIGHBOURS && list->top[i].references > 0; i++)
        gcd_encode_append(&steps, neighbour_json(encoder, &list->top[i]));
    return json_pack("[Io]", gcd_encode_number(list->references), steps);
}

static json_t *paths_json(gcd_encoder *encoder, const gcd_listing_row *row, uint64_t type_bytes)
{
    const gcd_findings *findings = encoder->findings;
    const gcd_type_paths *type_paths = &findings->summary->type_paths;
    json_t *paths = json_array();
    for (size_t i = 0; i < GCD_LISTING_TYPE_PATHS && row->type_paths[i] != GCD_NO_TYPE_PATH; i++) {
        uint64_t bytes = type_paths->items[row->type_paths[i]].figures.bytes;
        if (i > 0 && bytes < type_bytes / MINOR_PATH_DIVISOR)
            break;
        gcd_encode_append(&paths, json_pack("[II]", gcd_encode_number(bytes),
                                            gcd_encode_type_path(encoder, type_paths, row->type_paths[i])));
    }
    return paths;
}

/* Up to the last generation that has any. */
static json_t *generation_bytes_json(const gcd_type_contents *contents)
{
    size_t count = GCD_MAX_GENERATIONS;
    while (count > 0 && contents->generation_bytes[count - 1] == 0)
        count--;
    json_t *sizes = json_array();
    for (size_t i = 0; i < count; i++)
        gcd_encode_append(&sizes, gcd_encode_integer(contents->generation_bytes[i]));
    return sizes;
}

/* The page's Owner. Code of unknown origin is taken for the user's. */
static int owner_of(const gcd_findings *findings, const gcd_listing_row *row)
{
    gcd_application application = gcd_application_of(findings->summary, &findings->options);
    gcd_owner owner = gcd_owner_of_type(&application, row->type, row->meaning);
    return owner == GCD_BY_RUNTIME ? 0 : owner == GCD_BY_LIBRARY ? 1 : 2;
}

static json_t *row_json(gcd_encoder *encoder, size_t index)
{
    const gcd_findings *findings = encoder->findings;
    const gcd_listing_row *row = &findings->listing.rows[index];
    const gcd_figures *last = &row->history[findings->series->count - 1];
    const gcd_type_contents *contents = &findings->contents[index];
    json_t *values[] = {
        json_integer(gcd_encode_name(encoder, row->name)),
        json_integer(gcd_encode_name(encoder, row->key->module)),
        json_integer(gcd_encode_name(encoder, gcd_cached_version(&findings->heap->graph.columns,
                                                                 row->type->module, &encoder->versions))),
        json_integer(owner_of(findings, row)),
        gcd_encode_integer(last->retained),
        gcd_encode_counts(encoder, row->history),
        gcd_encode_sizes(encoder, row->history),
        neighbours_json(encoder, &findings->neighbours[index].holders),
        neighbours_json(encoder, &findings->neighbours[index].held),
        paths_json(encoder, row, last->bytes),
        generation_bytes_json(contents),
        gcd_encode_texts(contents->samples, contents->sample_count),
    };
    json_t *tuple = json_array();
    for (size_t i = 0; i < EP_COUNT_OF(values); i++)
        gcd_encode_append(&tuple, values[i]);
    return tuple;
}

json_t *gcd_type_data(gcd_encoder *encoder)
{
    const gcd_listing *listing = &encoder->findings->listing;
    json_t *rows = json_array();
    for (size_t i = 0; i < gcd_at_most(listing->row_count, encoder->limits->types); i++)
        gcd_encode_append(&rows, row_json(encoder, i));
    return json_pack("{so sI}", "types", rows, "typeCount", gcd_encode_number(listing->types.count));
}

/* The rows of the dominator tree that fit. The page works out what was folded under a row from what its
 * children leave unexplained. */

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

static json_t *tree_row_json(gcd_encoder *encoder, const gcd_tree_row *row)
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
            gcd_encode_append(&rows, tree_row_json(encoder, row));
    }
    return json_pack("{so}", "tree", rows);
}

/* The paths whose size changed most, with their figures in every dump. They are ranked by the distance from
 * their least size to their greatest, which bounds the change between any two dumps. */

typedef struct ranked_path {
    uint32_t type_path;
    uint64_t range;
} ranked_path;

static uint64_t range_of(const gcd_figures *history, size_t count)
{
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t dump = 0; dump < count; dump++) {
        least = history[dump].bytes < least ? history[dump].bytes : least;
        most = history[dump].bytes > most ? history[dump].bytes : most;
    }
    return most - least;
}

static int widest_first(const void *left, const void *right)
{
    const ranked_path *a = left, *b = right;
    if (a->range != b->range)
        return a->range > b->range ? -1 : 1;
    return a->type_path < b->type_path ? -1 : 1;
}

static size_t rank_paths(const gcd_alignment *aligned, ranked_path *ranked)
{
    size_t count = 0;
    for (uint32_t type_path = 0; type_path < aligned->type_path_count; type_path++) {
        uint64_t range = range_of(gcd_type_path_series(aligned, type_path), aligned->dump_count);
        gcd_origin origin = aligned->origins[type_path];
        if (range > 0 && gcd_type_path_is_object(origin.type_paths, origin.type_path))
            ranked[count++] = (ranked_path){type_path, range};
    }
    qsort(ranked, count, sizeof *ranked, widest_first);
    return count;
}

static json_t *change_json(gcd_encoder *encoder, uint32_t type_path)
{
    const gcd_alignment *aligned = &encoder->findings->aligned;
    const gcd_figures *history = gcd_type_path_series(aligned, type_path);
    gcd_origin origin = aligned->origins[type_path];
    return json_pack("{sI so so}", "path", gcd_encode_type_path(encoder, origin.type_paths, origin.type_path),
                     "counts", gcd_encode_counts(encoder, history), "sizes",
                     gcd_encode_sizes(encoder, history));
}

json_t *gcd_change_data(gcd_encoder *encoder)
{
    const gcd_alignment *aligned = &encoder->findings->aligned;
    ranked_path *ranked = calloc(aligned->type_path_count + (size_t)1, sizeof *ranked);
    if (!ranked)
        return NULL;
    size_t count = rank_paths(aligned, ranked), listed = gcd_at_most(count, encoder->limits->changes);
    json_t *changes = json_array();
    for (size_t i = 0; i < listed; i++)
        gcd_encode_append(&changes, change_json(encoder, ranked[i].type_path));
    uint64_t unlisted = ranked[listed].range;
    free(ranked);
    return json_pack("{so sI sI}", "pathChanges", changes, "pathChangeCount", gcd_encode_number(count),
                     "unlistedChange", gcd_encode_number(unlisted));
}

/* The stacks of waiting async methods that have most objects. */

#define MOST_FRAMES 40

static json_t *frame_json(gcd_encoder *encoder, const gcd_async_frame *frame)
{
    return json_pack("{sI sI sI sI sb sb}", "name", gcd_encode_name(encoder, frame->name), "depth",
                     gcd_encode_number(frame->depth), "count", gcd_encode_number(frame->count), "retained",
                     gcd_encode_number(frame->retained), "isMethod", frame->is_method, "isCycle",
                     frame->is_cycle);
}

static json_t *stack_json(gcd_encoder *encoder, const gcd_async_frame *first, size_t frame_count)
{
    json_t *frames = json_array();
    for (size_t i = 0; i < gcd_at_most(frame_count, MOST_FRAMES); i++)
        gcd_encode_append(&frames, frame_json(encoder, &first[i]));
    return json_pack("{so sI}", "frames", frames, "frameCount", gcd_encode_number(frame_count));
}

json_t *gcd_async_data(gcd_encoder *encoder)
{
    const gcd_async_stacks *found = &encoder->findings->stacks;
    json_t *stacks = json_array();
    size_t stack_count = 0;
    for (size_t start = 0, end = 1; start < found->frame_count; start = end++) {
        while (end < found->frame_count && found->frames[end].depth > 0)
            end++;
        if (stack_count++ < encoder->limits->findings)
            gcd_encode_append(&stacks, stack_json(encoder, &found->frames[start], end - start));
    }
    const gcd_json_member members[] = {
        {"stacks", stacks},
        {"stackCount", gcd_encode_integer(stack_count)},
        {"waitingMethods", gcd_encode_integer(found->methods)},
        {"waitingRetained", gcd_encode_integer(found->retained)},
        {0},
    };
    return gcd_encode_object(members);
}

/* The duplicated strings that waste most, if the last dump was collected with its values. */

static json_t *duplicate_json(const gcd_duplicate *duplicate)
{
    const gcd_json_member members[] = {
        {"text", gcd_encode_text(duplicate->text)},
        {"holder", gcd_encode_text(duplicate->holder)},
        {"copies", gcd_encode_integer(duplicate->copies)},
        {"wasted", gcd_encode_integer(duplicate->wasted)},
        {0},
    };
    return gcd_encode_object(members);
}

json_t *gcd_string_data(gcd_encoder *encoder)
{
    const gcd_duplicates *found = &encoder->findings->duplicates;
    json_t *rows = json_array();
    for (size_t i = 0; i < gcd_at_most(found->row_count, encoder->limits->findings); i++)
        gcd_encode_append(&rows, duplicate_json(&found->rows[i]));
    const gcd_json_member members[] = {
        {"rows", rows},
        {"count", gcd_encode_integer(found->strings)},
        {"compared", gcd_encode_integer(found->compared)},
        {"duplicated", gcd_encode_integer(found->duplicated)},
        {"wasted", gcd_encode_integer(found->wasted)},
        {"isLowerBound", json_boolean(found->is_lower_bound)},
        {0},
    };
    bool has_values = found->row_count > 0;
    const gcd_process_trend *trend = &encoder->findings->fleet->lead->found.trend;
    for (size_t i = 0; i < GCD_MAX_CAUSES; i++)
        has_values |= *trend->causes[i].sample || *trend->large[i].sample;
    for (size_t i = 0; i < encoder->findings->fleet->count; i++)
        has_values |= encoder->findings->fleet->processes[i].last.has_values;
    return json_pack("{so sb}", "strings", gcd_encode_object(members), "hasValues", has_values);
}
