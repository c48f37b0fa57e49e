#include "gcdump/report/html/data.h"

#include <stdlib.h>

#include "eventpipe/base/version.h"
#include "gcdump/report/html/names.h"
#include "gcdump/report/table/escape.h"

/* Of a longer path, this many steps are kept at each end, and its holder. */
#define PATH_END_STEPS 16
#define NO_HOLDER SIZE_MAX
/* A type's second and third paths are listed if they lead to at least this part of it. */
#define MINOR_PATH_DIVISOR 50

enum {
    FLAG_CHAIN = 1,
    FLAG_WEAK_KEY = 2,
    FLAG_HOLDER = 4,
    FLAG_MADE_UP = 8,
    FLAG_UNREACHED = 16,
};

typedef struct data_writer {
    const gcd_findings *findings;
    const gcd_summary *summary; /* The last dump's. */
    const gcd_data_limits *limits;
    ep_buffer *out;
    gcd_name_pool names;
    ep_id_map row_by_name; /* By the address of a listed type's name. */
} data_writer;

/* Every value is followed by a comma, which the closing bracket takes back. */
static void begin(data_writer *writer, const char *opening)
{
    ep_buffer_string(writer->out, opening);
}

static void end(data_writer *writer, char bracket)
{
    ep_buffer *out = writer->out;
    if (out->size > 0 && out->bytes[out->size - 1] == ',')
        out->size--;
    ep_buffer_printf(out, "%c,", bracket);
}

/* A NULL key, here and below, is for a value in an array. */
static void put_key(data_writer *writer, const char *key)
{
    if (key)
        ep_buffer_printf(writer->out, "\"%s\":", key);
}

static void put_number(data_writer *writer, const char *key, uint64_t number)
{
    put_key(writer, key);
    ep_buffer_printf(writer->out, "%llu,", (unsigned long long)number);
}

static void put_text(data_writer *writer, const char *key, const char *text)
{
    put_key(writer, key);
    gcd_escape_for_json(writer->out, text);
    ep_buffer_u8(writer->out, ',');
}

static void put_name(data_writer *writer, const char *key, const char *name)
{
    put_number(writer, key, gcd_pool_name(&writer->names, name));
}

/* Two values: the name, and one more than the type's row, or 0 if it is not listed. */
static void put_type(data_writer *writer, const char *name)
{
    const uint64_t *row = ep_id_map_find(&writer->row_by_name, (uintptr_t)name);
    put_name(writer, NULL, name);
    put_number(writer, NULL, row ? *row + 1 : 0);
}

/* A root in the place of a type. */
static void put_root(data_writer *writer, uint32_t label)
{
    put_number(writer, NULL, label);
    put_number(writer, NULL, 0);
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static void put_step(data_writer *writer, const gcd_path *path, size_t index, bool is_holder)
{
    const gcd_step *step = &path->steps[index];
    begin(writer, "[");
    if (step->count > 0 || index > 0)
        put_type(writer, step->type);
    else
        put_root(writer, gcd_pool_first_step(&writer->names, path));
    put_number(writer, NULL, gcd_pool_field(&writer->names, step->field));
    put_number(writer, NULL, step->count);
    unsigned flags = (step->chain ? FLAG_CHAIN : 0) | (step->weak_key ? FLAG_WEAK_KEY : 0) |
                     (step->count == 0 ? FLAG_MADE_UP : 0);
    if (index == 0 && path->root == GCD_ROOT_NONE)
        flags |= FLAG_UNREACHED;
    else if (is_holder)
        flags |= FLAG_HOLDER;
    put_number(writer, NULL, flags);
    end(writer, ']');
}

/* A bare number stands for that many steps left out. */
static void put_path(data_writer *writer, const gcd_path *path, size_t holder)
{
    size_t skipped = 0;
    begin(writer, "[");
    for (size_t i = 0; i < path->step_count; i++) {
        if (i >= PATH_END_STEPS && i + PATH_END_STEPS < path->step_count && i != holder) {
            skipped++;
            continue;
        }
        if (skipped > 0)
            put_number(writer, NULL, skipped);
        skipped = 0;
        put_step(writer, path, i, i == holder);
    }
    end(writer, ']');
}

static void put_type_path(data_writer *writer, const gcd_type_paths *type_paths, uint32_t type_path)
{
    gcd_path path;
    if (!gcd_type_path_path(type_paths, type_path, &path, NULL)) {
        writer->out->failed = true;
        return;
    }
    put_path(writer, &path, NO_HOLDER);
    gcd_path_free(&path);
}

/* The machine's name, folders and the command line are left out: a report gets passed around. */
static void put_dump(data_writer *writer, const gcd_html_dump *dump)
{
    static const char *const verdicts[] = {
        [GCD_COMPLETENESS_UNKNOWN] = "unknown", [GCD_COMPLETE] = "complete", [GCD_INCOMPLETE] = "incomplete"};
    const gcd_facts *facts = &dump->facts;
    begin(writer, "{");
    put_name(writer, "file", strcmp(dump->path, "-") == 0 ? "standard input" : basename(dump->path));
    put_name(writer, "process", facts->process.name);
    put_name(writer, "runtime", facts->process.runtime);
    put_number(writer, "pid", facts->process.pid ? facts->process.pid : facts->process.runtime_pid);
    put_number(writer, "time", facts->process.time_unix_ms);
    put_number(writer, "rss", facts->process.rss_bytes);
    put_number(writer, "memoryLimit", facts->process.memory_limit_bytes);
    put_text(writer, "verdict", verdicts[facts->verdict.completeness]);
    put_text(writer, "reason", facts->verdict.reason);
    put_text(writer, "advice", facts->verdict.advice);
    put_number(writer, "unnamedTypes", facts->verdict.unnamed_types);
    put_number(writer, "sampled", dump->sampled);
    put_number(writer, "objects", facts->totals.objects);
    put_number(writer, "bytes", facts->totals.bytes);
    put_number(writer, "references", facts->totals.references);
    end(writer, '}');
}

static void put_series(data_writer *writer, const char *key, const uint64_t *values)
{
    put_key(writer, key);
    begin(writer, "[");
    for (size_t dump = 0; dump < writer->findings->dump_count; dump++)
        put_number(writer, NULL, values[dump]);
    end(writer, ']');
}

static void put_suspect(data_writer *writer, const gcd_suspect *suspect)
{
    begin(writer, "{\"type\":[");
    put_type(writer, suspect->type->name);
    end(writer, ']');
    put_text(writer, "pattern", suspect->pattern ? suspect->pattern->title : "");
    put_text(writer, "advice", suspect->pattern ? suspect->pattern->advice : "");
    put_number(writer, "count", suspect->count);
    put_number(writer, "retained", suspect->retained);
    ep_buffer_printf(writer->out, "\"growth\":%lld,", (long long)suspect->growth);
    put_series(writer, "counts", suspect->counts);
    put_series(writer, "sizes", suspect->sizes);
    begin(writer, "\"paths\":[");
    put_path(writer, &suspect->path, suspect->holder);
    for (size_t i = 0; i < suspect->other_path_count; i++)
        put_path(writer, &suspect->other_paths[i], NO_HOLDER);
    end(writer, ']');
    begin(writer, "\"parts\":[");
    for (size_t i = 0; i < suspect->part_count; i++) {
        begin(writer, "[");
        put_type(writer, suspect->parts[i].type);
        put_number(writer, NULL, suspect->parts[i].count);
        put_number(writer, NULL, suspect->parts[i].bytes);
        end(writer, ']');
    }
    end(writer, ']');
    end(writer, '}');
}

static void put_neighbours(data_writer *writer, const gcd_neighbour_list *list, const char *own_name)
{
    const gcd_graph *graph = &writer->findings->last.graph;
    put_number(writer, NULL, list->references);
    begin(writer, "[");
    for (size_t i = 0; i < GCD_MAX_NEIGHBOURS && list->top[i].references > 0; i++) {
        const gcd_neighbour *neighbour = &list->top[i];
        const gcd_type *type = &graph->types[neighbour->type];
        bool named = neighbour->field >= GCD_FIRST_NAMED_FIELD, made_up = type->kind == GCD_TYPE_MADE_UP;
        begin(writer, "[");
        if (made_up)
            put_root(writer, gcd_pool_root(&writer->names, type->name, own_name));
        else
            put_type(writer, type->name);
        put_number(writer, NULL,
                   gcd_pool_field(&writer->names, named ? graph->field_names[neighbour->field] : NULL));
        put_number(writer, NULL, neighbour->references);
        put_number(writer, NULL,
                   (neighbour->field == GCD_FIELD_WEAK_TABLE ? FLAG_WEAK_KEY : 0) |
                       (made_up ? FLAG_MADE_UP : 0));
        end(writer, ']');
    }
    end(writer, ']');
}

static void put_type_paths_of(data_writer *writer, const gcd_listing_row *row, uint64_t type_bytes)
{
    const gcd_type_paths *type_paths = &writer->summary->type_paths;
    begin(writer, "[");
    for (size_t i = 0; i < GCD_LISTING_TYPE_PATHS && row->type_paths[i] != GCD_NO_TYPE_PATH; i++) {
        uint64_t bytes = type_paths->items[row->type_paths[i]].figures.bytes;
        if (i > 0 && bytes < type_bytes / MINOR_PATH_DIVISOR)
            break;
        begin(writer, "[");
        put_number(writer, NULL, bytes);
        put_type_path(writer, type_paths, row->type_paths[i]);
        end(writer, ']');
    }
    end(writer, ']');
}

static void put_type_row(data_writer *writer, size_t index)
{
    const gcd_findings *findings = writer->findings;
    const gcd_listing_row *row = &findings->listing.rows[index];
    const gcd_figures *last = &row->history[findings->dump_count - 1];
    begin(writer, "\n[");
    put_name(writer, NULL, row->type->name);
    put_name(writer, NULL, row->type->module);
    put_number(writer, NULL, last->retained);
    begin(writer, "[");
    for (size_t dump = 0; dump < findings->dump_count; dump++) {
        put_number(writer, NULL, row->history[dump].count);
        put_number(writer, NULL, row->history[dump].bytes);
    }
    end(writer, ']');
    put_neighbours(writer, &findings->neighbours[index].holders, row->type->name);
    put_neighbours(writer, &findings->neighbours[index].held, row->type->name);
    put_type_paths_of(writer, row, last->bytes);
    end(writer, ']');
}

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
    uint64_t low = 1, high = UINT64_MAX;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (rows_retaining(tree, middle) <= max_rows)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void put_tree_row(data_writer *writer, const gcd_tree_row *row)
{
    const gcd_graph *graph = &writer->findings->last.graph;
    bool made_up = row->kind != GCD_ROW_GROUP || graph->types[row->type].kind != GCD_TYPE_OBJECT;
    begin(writer, "\n[");
    if (made_up)
        put_root(writer, gcd_pool_root(&writer->names, row->name, NULL));
    else
        put_type(writer, row->name);
    put_number(writer, NULL, row->depth);
    put_number(writer, NULL, row->figures.count);
    put_number(writer, NULL, row->figures.bytes);
    put_number(writer, NULL, row->figures.retained);
    put_number(writer, NULL,
               (row->chain ? FLAG_CHAIN : 0) | (made_up ? FLAG_MADE_UP : 0) |
                   (row->kind == GCD_ROW_UNREACHED ? FLAG_UNREACHED : 0));
    if (row->held_by != GCD_NO_NODE)
        put_number(writer, NULL,
                   gcd_pool_root(&writer->names, gcd_node_type(graph, row->held_by)->name, row->name));
    end(writer, ']');
}

/* The page works out what was folded under a row from what its children leave unexplained. */
static void put_tree(data_writer *writer)
{
    const gcd_tree *tree = &writer->findings->tree;
    uint64_t threshold = tree_threshold(tree, writer->limits->tree_rows);
    begin(writer, "\"tree\":[");
    for (size_t i = 0; i < tree->row_count; i++) {
        const gcd_tree_row *row = &tree->rows[i];
        if (row->kind != GCD_ROW_OTHERS && (row->depth == 0 || row->figures.retained >= threshold))
            put_tree_row(writer, row);
    }
    end(writer, ']');
}

static void put_path_changes(data_writer *writer)
{
    const gcd_diff *diff = &writer->findings->diff;
    size_t count = 0;
    begin(writer, "\"pathChanges\":[");
    for (size_t i = 0; i < diff->path_count; i++) {
        const gcd_change *change = &diff->paths[i];
        if (change->before.bytes == change->after.bytes || count++ >= writer->limits->changes)
            continue;
        begin(writer, "\n[");
        put_number(writer, NULL, change->before.count);
        put_number(writer, NULL, change->after.count);
        put_number(writer, NULL, change->before.bytes);
        put_number(writer, NULL, change->after.bytes);
        put_type_path(writer, change->type_paths, change->type_path);
        end(writer, ']');
    }
    end(writer, ']');
    put_number(writer, "pathChangeCount", count);
}

static void put_lists(data_writer *writer)
{
    const gcd_findings *findings = writer->findings;
    begin(writer, "\"dumps\":[");
    for (size_t i = 0; i < findings->dump_count; i++)
        put_dump(writer, &findings->dumps[i]);
    end(writer, ']');
    put_number(writer, "suspectCount", findings->leaks.suspect_count);
    begin(writer, "\"suspects\":[");
    for (size_t i = 0; i < smaller(findings->leaks.suspect_count, writer->limits->suspects); i++)
        put_suspect(writer, &findings->leaks.suspects[i]);
    end(writer, ']');
    put_number(writer, "typeCount", findings->listing.types.count);
    begin(writer, "\"types\":[");
    for (size_t i = 0; i < smaller(findings->listing.row_count, writer->limits->types); i++)
        put_type_row(writer, i);
    end(writer, ']');
}

/* Paths borrow a type's name from the summary, and the tree from the graph. */
static bool index_rows_by_name(data_writer *writer)
{
    const gcd_graph *graph = &writer->findings->last.graph;
    for (uint32_t type = 0; type < graph->type_count; type++) {
        uint32_t row = writer->findings->listing.row_of_type[type];
        if (row < writer->limits->types &&
            !(ep_id_map_add(&writer->row_by_name, (uintptr_t)graph->types[type].name, row) &&
              ep_id_map_add(&writer->row_by_name, (uintptr_t)writer->summary->types[type].name, row)))
            return false;
    }
    return true;
}

void gcd_data_write(const gcd_findings *findings, const gcd_data_limits *limits, ep_buffer *out)
{
    data_writer writer = {.findings = findings,
                          .summary = &findings->summaries[findings->dump_count - 1],
                          .limits = limits,
                          .out = out,
                          .names = {.width = limits->name_width}};
    out->failed |= !index_rows_by_name(&writer);
    begin(&writer, "{");
    put_text(&writer, "version", EP_VERSION);
    put_number(&writer, "unreachedObjects", writer.summary->census.unreached_objects);
    put_number(&writer, "unreachedBytes", writer.summary->census.unreached_bytes);
    put_lists(&writer);
    put_tree(&writer);
    put_path_changes(&writer);
    put_number(&writer, "shortenedNames", writer.names.shortened_count);
    put_key(&writer, "names");
    gcd_pool_write(&writer.names, out);
    ep_buffer_u8(out, '}');
    gcd_pool_free(&writer.names);
    ep_id_map_free(&writer.row_by_name);
}
