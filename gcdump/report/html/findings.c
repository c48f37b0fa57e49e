/* All that a report can show, before it is cut to size. */
#include "gcdump/report/html/findings.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "eventpipe/base/codec.h"
#include "gcdump/heap/indexes.h"
#include "gcdump/heap/large_array.h"

/* Types match across dumps by name and by their module's file name, wherever that was loaded from. If only
 * some dumps have qualified names, they match by the stock names, which all have. Tokens tell apart nested
 * types of one stock name, but only within one build of a program. */

typedef struct weighed_type {
    uint32_t type;
    uint64_t weight;
} weighed_type;

/* A dump may come from Windows. */
static char *file_name_of(char *module)
{
    char *name = module + strlen(module);
    while (name > module && name[-1] != '/' && name[-1] != '\\')
        name--;
    return name;
}

/* Adds the type if it is new. GCD_NO_TYPE for one that has no objects in this dump, and when out of memory.
 */
static uint32_t listing_type(gcd_listing *listing, const gcd_summary *summary, uint32_t index)
{
    const gcd_type *type = &summary->types[index];
    if (summary->census.types[index].count == 0)
        return GCD_NO_TYPE;
    gcd_type key = {.name = listing->match.stock_names && type->stock_name ? type->stock_name : type->name,
                    .module = file_name_of(type->module),
                    .kind = type->kind,
                    .token = listing->match.tokens ? type->token : 0};
    return gcd_type_table_put(&listing->types, &key);
}

static bool gather_types(gcd_listing *listing, const gcd_summary *summary)
{
    for (uint32_t i = 0; i < summary->type_count; i++)
        if (listing_type(listing, summary, i) == GCD_NO_TYPE && summary->census.types[i].count > 0)
            return false;
    return true;
}

static void weigh_types(gcd_listing *listing, const gcd_summary *summary, weighed_type *weighed)
{
    for (uint32_t i = 0; i < summary->type_count; i++) {
        uint32_t type = listing_type(listing, summary, i);
        const gcd_figures *figures = &summary->census.types[i];
        uint64_t weight = figures->retained > figures->bytes ? figures->retained : figures->bytes;
        if (type != GCD_NO_TYPE && weight > weighed[type].weight)
            weighed[type].weight = weight;
    }
}

static int heaviest_first(const void *left, const void *right)
{
    const weighed_type *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return a->type < b->type ? -1 : 1;
}

/* Returns the row of each of the listing's types, for the caller to free. */
static uint32_t *choose_rows(gcd_listing *listing, const gcd_summary *summaries, size_t count)
{
    size_t type_count = listing->types.count;
    weighed_type *weighed = calloc(type_count + 1, sizeof *weighed);
    uint32_t *rows = weighed ? calloc(type_count + 1, sizeof *rows) : NULL;
    if (rows) {
        for (uint32_t type = 0; type < type_count; type++)
            weighed[type].type = type;
        for (size_t dump = 0; dump < count; dump++)
            weigh_types(listing, &summaries[dump], weighed);
        qsort(weighed, type_count, sizeof *weighed, heaviest_first);
        for (uint32_t row = 0; row < type_count; row++)
            rows[weighed[row].type] = row < listing->row_count ? row : GCD_NO_ROW;
        for (uint32_t row = 0; row < listing->row_count; row++) {
            listing->rows[row].key = &listing->types.types[weighed[row].type];
            listing->rows[row].history = &listing->figures[row * count];
            memset(listing->rows[row].type_paths, 0xFF, sizeof listing->rows[row].type_paths);
        }
    }
    free(weighed);
    return rows;
}

static void fill_history(gcd_listing *listing, const gcd_summary *summaries, size_t count,
                         const uint32_t *rows)
{
    for (size_t dump = 0; dump < count; dump++) {
        const gcd_summary *summary = &summaries[dump];
        for (uint32_t i = 0; i < summary->type_count; i++) {
            uint32_t type = listing_type(listing, summary, i);
            uint32_t row = type == GCD_NO_TYPE ? GCD_NO_ROW : rows[type];
            if (dump == count - 1)
                listing->row_of_type[i] = row;
            if (row == GCD_NO_ROW)
                continue;
            gcd_figures *figures = &listing->rows[row].history[dump];
            bool is_shared = figures->count > 0;
            listing->rows[row].type = &summary->types[i];
            listing->rows[row].meaning = summary->meanings[i];
            listing->rows[row].name = is_shared ? listing->rows[row].key->name : summary->types[i].name;
            figures->count += summary->census.types[i].count;
            figures->bytes += summary->census.types[i].bytes;
            figures->retained += summary->census.types[i].retained;
        }
    }
}

static void offer_type_path(gcd_listing_row *row, const gcd_type_path *type_paths, uint32_t type_path)
{
    for (size_t i = 0; i < GCD_LISTING_TYPE_PATHS && type_path != GCD_NO_TYPE_PATH; i++) {
        uint32_t rival = row->type_paths[i];
        if (rival == GCD_NO_TYPE_PATH ||
            type_paths[type_path].figures.bytes > type_paths[rival].figures.bytes) {
            row->type_paths[i] = type_path;
            type_path = rival;
        }
    }
}

static void choose_type_paths(gcd_listing *listing, const gcd_type_paths *type_paths)
{
    for (uint32_t type_path = 0; type_path < type_paths->count; type_path++) {
        if (!gcd_type_path_is_object(type_paths, type_path) ||
            type_paths->items[type_path].figures.count == 0)
            continue;
        uint32_t row = listing->row_of_type[type_paths->items[type_path].type];
        if (row != GCD_NO_ROW)
            offer_type_path(&listing->rows[row], type_paths->items, type_path);
    }
}

static bool has_tokens(const gcd_summary *summary)
{
    for (uint32_t type = 0; type < summary->type_count; type++)
        if (summary->types[type].token)
            return true;
    return false;
}

static gcd_type_match type_match(const gcd_series *series)
{
    const gcd_facts *first = &series->dumps[0].facts;
    gcd_type_match match = {.tokens = true};
    for (size_t i = 0; i < series->count; i++) {
        const gcd_facts *facts = &series->dumps[i].facts;
        match.stock_names |= facts->has_qualified_names != first->has_qualified_names;
        match.tokens &=
            gcd_may_be_one_process(&first->process, &facts->process) && has_tokens(&series->summaries[i]);
    }
    return match;
}

/* It borrows from the series. Free the listing whatever the result. */
static bool listing_build(const gcd_series *series, uint32_t max_rows, gcd_listing *listing, ep_error *error)
{
    size_t count = series->count;
    const gcd_summary *summaries = series->summaries, *last = &summaries[count - 1];
    *listing = (gcd_listing){.match = type_match(series)};
    for (size_t dump = 0; dump < count; dump++)
        if (!gather_types(listing, &summaries[dump]))
            return ep_fail_memory(error, "the report's types");
    listing->row_count = listing->types.count < max_rows ? listing->types.count : max_rows;
    listing->rows = calloc(listing->row_count + 1, sizeof *listing->rows);
    listing->figures = calloc(listing->row_count * count + 1, sizeof *listing->figures);
    listing->row_of_type = calloc(last->type_count + (size_t)1, sizeof *listing->row_of_type);
    bool allocated = listing->rows && listing->figures && listing->row_of_type;
    uint32_t *rows = allocated ? choose_rows(listing, summaries, count) : NULL;
    if (!rows)
        return ep_fail_memory(error, "the report's types");
    fill_history(listing, summaries, count, rows);
    free(rows);
    choose_type_paths(listing, &last->type_paths);
    return true;
}

static void listing_free(gcd_listing *listing)
{
    free(listing->rows);
    free(listing->row_of_type);
    free(listing->figures);
    gcd_type_table_free(&listing->types);
    *listing = (gcd_listing){0};
}

/* References are counted for one holding type at a time. The counts are then exact, and the table is
 * small even where every type refers to every other. */

/* Ties are broken so that the order of a hash table never shows. */
static bool outranks(gcd_neighbour a, gcd_neighbour b)
{
    if (a.references != b.references)
        return a.references > b.references;
    return a.type != b.type ? a.type < b.type : a.field < b.field;
}

static void offer(gcd_neighbour_list *list, gcd_neighbour neighbour)
{
    list->references += neighbour.references;
    size_t at = GCD_MAX_NEIGHBOURS - 1;
    if (!outranks(neighbour, list->top[at]))
        return;
    for (; at > 0 && outranks(neighbour, list->top[at - 1]); at--)
        list->top[at] = list->top[at - 1];
    list->top[at] = neighbour;
}

EP_INLINE void prefetch_references(const gcd_graph *graph, const gcd_node *waiting, uint32_t count)
{
    const uint32_t look_ahead = 12, few_edges = 4;
    gcd_prefetch_queue(graph, waiting, count);
    if (count <= look_ahead)
        return;
    const uint32_t *edges = &graph->first_edge[waiting[look_ahead]];
    for (uint32_t edge = edges[0]; edge < edges[1] && edge - edges[0] < few_edges; edge++)
        __builtin_prefetch(&graph->node_types[graph->edge_targets[edge]]);
}

/* The key is a field above the type that it leads to. */
static bool count_references(const gcd_graph *graph, gcd_node node, ep_id_map *counts)
{
    for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
        uint64_t key =
            (uint64_t)gcd_edge_field(graph, edge) << 32 | graph->node_types[graph->edge_targets[edge]];
        uint64_t *count = ep_id_map_find(counts, key);
        if (!count)
            count = ep_id_map_add(counts, key, 0);
        if (!count)
            return false;
        ++*count;
    }
    return true;
}

static void offer_counts(gcd_neighbours *neighbours, const uint32_t *rows, uint32_t holder,
                         const ep_id_map *counts)
{
    for (size_t i = 0; i < counts->capacity; i++) {
        const ep_id_slot *slot = &counts->slots[i];
        if (!slot->used)
            continue;
        uint32_t held = (uint32_t)slot->key, field = (uint32_t)(slot->key >> 32);
        if (rows[holder] != GCD_NO_ROW)
            offer(&neighbours[rows[holder]].held, (gcd_neighbour){held, field, slot->value});
        if (rows[held] != GCD_NO_ROW)
            offer(&neighbours[rows[held]].holders, (gcd_neighbour){holder, field, slot->value});
    }
}

/* An array by the listing's rows, for the caller to free. NULL when out of memory. */
static gcd_neighbours *neighbours_find(gcd_heap *heap, const gcd_listing *listing, ep_error *error)
{
    const gcd_multimap *instances = gcd_heap_instances(heap, error);
    if (!instances)
        return NULL;
    gcd_neighbours *neighbours = gcd_large_array(listing->row_count, sizeof *neighbours);
    bool counted = neighbours != NULL;
    for (uint32_t type = 0; counted && type < heap->graph.type_count; type++) {
        ep_id_map counts = {0};
        for (uint32_t i = instances->first[type]; counted && i < instances->first[type + 1]; i++) {
            prefetch_references(&heap->graph, instances->items + i, heap->graph.node_count - i);
            counted = count_references(&heap->graph, instances->items[i], &counts);
        }
        offer_counts(neighbours, listing->row_of_type, type, &counts);
        ep_id_map_free(&counts);
    }
    if (counted)
        return neighbours;
    free(neighbours);
    ep_error_set(error, EP_E_MEMORY, "out of memory for counting references by type");
    return NULL;
}

/* For each type that a report lists: what the last dump's optional columns say of its objects. */

/* The column keeps each text once, so equal texts have one address. */
static void offer_sample(gcd_type_contents *contents, const char *value)
{
    for (size_t i = 0; i < contents->sample_count; i++)
        if (contents->samples[i] == value)
            return;
    if (contents->sample_count < GCD_TYPE_SAMPLES)
        contents->samples[contents->sample_count++] = value;
}

/* An array by the listing's rows, for the caller to free. NULL when out of memory. */
static gcd_type_contents *type_contents_find(const gcd_graph *graph, const gcd_listing *listing)
{
    gcd_type_contents *contents = calloc(listing->row_count + (size_t)1, sizeof *contents);
    if (!contents)
        return NULL;
    const uint8_t *generations = gcd_find_byte_column(&graph->columns, GCD_COLUMN_GENERATION);
    for (gcd_node node = 0; generations && node < graph->node_count; node++) {
        uint32_t row = listing->row_of_type[graph->node_types[node]];
        if (row != GCD_NO_ROW && generations[node] > 0 && generations[node] <= GCD_MAX_GENERATIONS)
            contents[row].generation_bytes[generations[node] - 1] += gcd_node_bytes(graph, node);
    }
    const gcd_text_column *values = gcd_find_text_column(&graph->columns, GCD_COLUMN_VALUE);
    for (size_t i = 0; values && i < values->count; i++) {
        gcd_node node = values->entries[i].node;
        uint32_t row = listing->row_of_type[graph->node_types[node]];
        if (row != GCD_NO_ROW)
            offer_sample(&contents[row], gcd_text_at(values, node));
    }
    return contents;
}

/* All that a report can show, before it is cut to size. */

/* The tree is built somewhat finer than a page can hold, and thinned when it is written. */
#define TREE_DEPTH 48
#define TREE_CHILDREN 400
#define TREE_RESOLUTION 1000000

static bool align_paths(gcd_findings *findings, ep_error *error)
{
    const gcd_series *series = findings->series;
    return series->count == 1 || gcd_align(series->summaries, series->count, true, &findings->aligned) ||
           ep_fail_memory(error, "the changes by path");
}

/* Whichever thread comes to it first builds it. */
static void build_tree(gcd_findings *findings)
{
    const gcd_graph *graph = &findings->heap->graph;
    gcd_tree_options options = {.max_depth = TREE_DEPTH,
                                .max_children = TREE_CHILDREN,
                                .min_retained = findings->heap->facts.totals.bytes / TREE_RESOLUTION,
                                .with_fields = true};
    if (!atomic_exchange(&findings->is_tree_begun, true))
        findings->has_tree = gcd_tree_build(graph, findings->dominators, &options, &findings->tree, NULL);
}

static void study_retention(void *context)
{
    gcd_findings *findings = context;
    findings->has_stacks =
        gcd_async_stacks_find(&findings->heap->graph, findings->dominators, &findings->stacks, NULL);
    build_tree(findings);
}

static bool study_types(gcd_findings *findings, ep_error *error)
{
    if (!listing_build(findings->series, GCD_HTML_MAX_TYPES, &findings->listing, error))
        return false;
    findings->contents = type_contents_find(&findings->heap->graph, &findings->listing);
    if (!findings->contents)
        return ep_fail_memory(error, "the report's types");
    findings->neighbours = neighbours_find(findings->heap, &findings->listing, error);
    return findings->neighbours != NULL;
}

static bool read_duplicates(gcd_findings *findings, ep_error *error)
{
    ep_error reason;
    if (gcd_duplicates_stored(&findings->heap->graph.columns, &findings->duplicates, &reason))
        return true;
    findings->duplicates = (gcd_duplicates){0};
    /* A damaged attachment is no reason to withhold the rest of the report. */
    return reason.status != EP_E_MEMORY || ep_fail_memory(error, "the duplicated strings");
}

bool gcd_findings_gather(const gcd_fleet *fleet, const gcd_series *series, gcd_heap *last,
                         const gcd_leaks_options *options, gcd_findings *findings, ep_error *error)
{
    *findings = (gcd_findings){.fleet = fleet,
                               .series = series,
                               .summary = &series->summaries[series->count - 1],
                               .heap = last,
                               .dominators = gcd_heap_dominators(last, error),
                               .options = *options};
    if (!findings->dominators)
        return false;
    gcd_side_task_start(&findings->retention, study_retention, findings);
    return (fleet->count == 1 ||
            gcd_leaks_find(series->summaries, series->count, options, &findings->own_leaks, error)) &&
           align_paths(findings, error) && study_types(findings, error) && read_duplicates(findings, error);
}

bool gcd_findings_await_retention(gcd_findings *findings)
{
    build_tree(findings);
    gcd_side_task_finish(&findings->retention);
    return findings->has_tree && findings->has_stacks;
}

void gcd_findings_free(gcd_findings *findings)
{
    gcd_side_task_finish(&findings->retention);
    free(findings->neighbours);
    free(findings->contents);
    listing_free(&findings->listing);
    gcd_duplicates_free(&findings->duplicates);
    gcd_async_stacks_free(&findings->stacks);
    gcd_tree_free(&findings->tree);
    gcd_alignment_free(&findings->aligned);
    gcd_leaks_free(&findings->own_leaks);
    *findings = (gcd_findings){0};
}
