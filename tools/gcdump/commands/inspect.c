/* A table has a section for each object, JSON and MessagePack nest its lists in its row, and CSV has one row
 * for the object and one for each entry of those lists. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "gcdump/analysis/dominators/dominators.h"
#include "gcdump/analysis/values/inspection.h"
#include "gcdump/base/shorten.h"
#include "gcdump/base/units.h"
#include "gcdump/heap/contents.h"
#include "gcdump/report/overview.h"
#include "gcdump/report/table/emit.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/selection.h"
#include "tools/gcdump/target_input.h"

typedef struct printer {
    gcd_emitter *emitter;
    const gcd_heap *heap;
    const gcd_dominators *dominators;
    const uint32_t *places;
} printer;

enum {
    ADDRESS_CELL,
    RETAINED_CELL,
    TYPE_CELL,
    NAME_CELL,
    VALUE_CELL,
    RELATED_CELLS,
};

#define RELATED_COLUMNS(name_title)                                                                       \
    {"address", "Address", 0}, {"retained", "Retained", 0}, {"type", "Type", 0}, {"name", name_title, 0}, \
    {                                                                                                     \
        "value", "Value", 0                                                                               \
    }

static const struct {
    const char *name;
    gcd_column columns[RELATED_CELLS];
} relations[GCD_RELATIONS] = {
    [GCD_RELATION_FIELD] = {"field", {RELATED_COLUMNS("Field")}},
    [GCD_RELATION_ITEM] = {"item", {RELATED_COLUMNS("Item")}},
    [GCD_RELATION_REFERRER] = {"referrer", {RELATED_COLUMNS("Through")}},
};

static const gcd_column flat_columns[] = {{"object", NULL, 0}, {"relation", NULL, 0}, RELATED_COLUMNS(NULL)};

static const gcd_column object_columns[] = {
    {"id", NULL, 0},
    {"address", NULL, 0},
    {"type", NULL, 0},
    {"size", NULL, 0},
    {"retained", NULL, 0},
    {"generation", NULL, 0},
    {"value", NULL, 0},
    {"contents", NULL, 0},
    {"field_count", NULL, 0},
    {"fields", NULL, 0},
    {"item_count", NULL, 0},
    {"items", NULL, 0},
    {"referrer_count", NULL, 0},
    {"referrers", NULL, 0},
};

/* Comes before the first object. */
static void begin_inspections(gcd_emitter *emitter)
{
    gcd_format format = gcd_emit_settings(emitter)->format;
    if (format == GCD_FORMAT_CSV)
        gcd_emit_table(emitter, "objects", flat_columns, EP_COUNT_OF(flat_columns));
    else if (format != GCD_FORMAT_TABLE)
        gcd_emit_table(emitter, "objects", object_columns, EP_COUNT_OF(object_columns));
}

static gcd_value address_of(const printer *printer, gcd_node node)
{
    const uint64_t *addresses = printer->heap->graph.addresses;
    return node != GCD_NO_NODE && addresses && addresses[node] ? GCD_ADDRESS(addresses[node]) : GCD_NULL;
}

static gcd_value retained_by(const printer *printer, gcd_node node)
{
    return node != GCD_NO_NODE ? GCD_BYTES(printer->dominators->retained[printer->places[node]]) : GCD_NULL;
}

static const char *generation_of(const gcd_heap *heap, gcd_node node)
{
    const uint8_t *column = gcd_find_byte_column(&heap->graph.columns, GCD_COLUMN_GENERATION);
    bool is_known = column && column[node] > 0 && column[node] <= GCD_MAX_GENERATIONS;
    return is_known ? heap->facts.gc.generations[column[node] - 1].name : NULL;
}

static void fill_cells(const printer *printer, const gcd_related *row, gcd_value cells[RELATED_CELLS])
{
    cells[ADDRESS_CELL] = address_of(printer, row->node);
    cells[RETAINED_CELL] = retained_by(printer, row->node);
    cells[TYPE_CELL] = row->is_root ? GCD_TEXT(row->type) : GCD_TYPE_NAME(row->type);
    cells[NAME_CELL] = GCD_TEXT(row->name);
    cells[VALUE_CELL] = GCD_TEXT(row->value);
}

/* In columns of the terminal; 0 is no limit. Left to itself, a table would cut the names of fields first. */
typedef struct widths {
    size_t type, value;
} widths;

static widths share_width(size_t line, const gcd_related_list *list)
{
    enum {
        FIGURES_AND_GAPS = 30,
        NARROWEST_TYPE = 14,
        NARROWEST_VALUE = 16,
        USUAL_VALUE = 36, /* A GUID. */
    };
    if (line == 0)
        return (widths){0};
    size_t names = 0, types = 0;
    for (const gcd_related *row = list->rows; row < list->rows + list->count; row++)
        names = MAX(names, row->name ? MIN(gcd_display_width(row->name), line / 3) : 0);
    size_t rest = MAX(line, FIGURES_AND_GAPS + names) - FIGURES_AND_GAPS - names;
    size_t type_limit =
        MIN(MAX(rest, USUAL_VALUE + NARROWEST_TYPE) - USUAL_VALUE, MAX(rest / 2, NARROWEST_TYPE));
    for (const gcd_related *row = list->rows; row < list->rows + list->count; row++) {
        size_t type = row->type ? gcd_display_width(row->type) : 0;
        types = MAX(types, row->is_root ? type : MIN(type, type_limit));
    }
    return (widths){type_limit, MAX(rest, types + NARROWEST_VALUE) - types};
}

static void emit_row(const printer *printer, const gcd_related *row, widths widths)
{
    gcd_value cells[RELATED_CELLS];
    ep_buffer text = {0};
    fill_cells(printer, row, cells);
    if (row->type && !row->is_root)
        gcd_brief_type_name(&text, row->type, widths.type);
    char *type = ep_buffer_take_string(&text);
    if (row->value && widths.value > 0)
        gcd_shorten_text(&text, row->value, widths.value);
    char *value = ep_buffer_take_string(&text);
    cells[TYPE_CELL].text = type && *type ? type : row->type;
    cells[VALUE_CELL].text = value && *value ? value : row->value;
    gcd_emit_row(printer->emitter, cells);
    free(type);
    free(value);
}

static void emit_list(const printer *printer, gcd_relation relation, const gcd_related_list *list)
{
    gcd_emitter *emitter = printer->emitter;
    bool has_names = false, has_values = false;
    for (size_t i = 0; i < list->count; i++) {
        has_names |= list->rows[i].name != NULL;
        has_values |= list->rows[i].value != NULL;
    }
    widths widths = share_width(has_values ? gcd_emit_settings(emitter)->width : 0, list);
    gcd_column columns[RELATED_CELLS];
    memcpy(columns, relations[relation].columns, sizeof columns);
    columns[NAME_CELL].title = has_names ? columns[NAME_CELL].title : NULL;
    columns[VALUE_CELL].title = has_values ? columns[VALUE_CELL].title : NULL;
    if (relation == GCD_RELATION_REFERRER)
        gcd_emit_line(emitter, GCD_PLAIN, list->total ? "Referred to by:" : "Nothing refers to it.");
    if (list->count > 0)
        gcd_emit_table(emitter, NULL, columns, RELATED_CELLS);
    for (size_t i = 0; i < list->count; i++)
        emit_row(printer, &list->rows[i], widths);
    if (list->total > list->count)
        gcd_emit_line(emitter, GCD_FAINT, "... and %s more (--items N shows N)",
                      gcd_count_text(list->total - list->count).text);
    /* This also ends the table, while its columns last. */
    gcd_emit_blank_line(emitter);
}

static void emit_section(const printer *printer, gcd_node node, const gcd_inspection *inspection)
{
    gcd_emitter *emitter = printer->emitter;
    const gcd_graph *graph = &printer->heap->graph;
    const char *generation = generation_of(printer->heap, node);
    gcd_emit_blank_line(emitter);
    gcd_emit_line(emitter, GCD_STRONG, "%s at 0x%" PRIx64 ": %s, retains %s%s%s",
                  gcd_node_type(graph, node)->name, address_of(printer, node).number,
                  gcd_bytes_text(gcd_node_size(graph, node)).text,
                  gcd_bytes_text(retained_by(printer, node).number).text, generation ? ", " : "",
                  generation ? generation : "");
    bool rows_say_it = inspection->has_contents && inspection->related[GCD_RELATION_FIELD].count > 0 &&
                       inspection->value && *inspection->value == '{';
    if (inspection->value && !rows_say_it)
        gcd_emit_line(emitter, GCD_PLAIN, "= %s", inspection->value);
    gcd_emit_blank_line(emitter);
    for (gcd_relation relation = 0; relation < GCD_RELATIONS; relation++)
        emit_list(printer, relation, &inspection->related[relation]);
}

static void emit_flat(const printer *printer, gcd_node node, const gcd_inspection *inspection)
{
    gcd_value cells[EP_COUNT_OF(flat_columns)] = {address_of(printer, node), GCD_TEXT("object")};
    gcd_related own = {
        .type = gcd_node_type(&printer->heap->graph, node)->name, .value = inspection->value, .node = node};
    fill_cells(printer, &own, cells + 2);
    gcd_emit_row(printer->emitter, cells);
    for (gcd_relation relation = 0; relation < GCD_RELATIONS; relation++) {
        cells[1] = GCD_TEXT(relations[relation].name);
        for (size_t i = 0; i < inspection->related[relation].count; i++) {
            fill_cells(printer, &inspection->related[relation].rows[i], cells + 2);
            gcd_emit_row(printer->emitter, cells);
        }
    }
}

static bool emit_nested(const printer *printer, gcd_node node, const gcd_inspection *inspection)
{
    const gcd_related_list *related = inspection->related;
    gcd_value *cells =
        calloc(1 + related[0].count + related[1].count + related[2].count, RELATED_CELLS * sizeof *cells);
    if (!cells)
        return false;
    gcd_list lists[GCD_RELATIONS];
    gcd_value *next = cells;
    for (gcd_relation relation = 0; relation < GCD_RELATIONS; relation++) {
        lists[relation] =
            (gcd_list){relations[relation].columns, RELATED_CELLS, related[relation].count, next};
        for (size_t i = 0; i < related[relation].count; i++, next += RELATED_CELLS)
            fill_cells(printer, &related[relation].rows[i], next);
    }
    const gcd_graph *graph = &printer->heap->graph;
    gcd_emit_row(printer->emitter,
                 (gcd_value[]){GCD_NUMBER(node), address_of(printer, node),
                               GCD_TEXT(gcd_node_type(graph, node)->name),
                               GCD_BYTES(gcd_node_size(graph, node)), retained_by(printer, node),
                               GCD_TEXT(generation_of(printer->heap, node)), GCD_TEXT(inspection->value),
                               GCD_BOOL(inspection->has_contents), GCD_COUNT(related[0].total),
                               GCD_LIST(&lists[0]), GCD_COUNT(related[1].total), GCD_LIST(&lists[1]),
                               GCD_COUNT(related[2].total), GCD_LIST(&lists[2])});
    free(cells);
    return true;
}

/* False when out of memory. */
static bool emit_inspection(gcd_emitter *emitter, gcd_heap *heap, gcd_node node,
                            const gcd_inspection *inspection)
{
    const gcd_node_dominators *by_node = gcd_heap_node_dominators(heap, NULL);
    if (!by_node)
        return false;
    const printer printer = {emitter, heap, gcd_heap_dominators(heap, NULL), by_node->places};
    gcd_format format = gcd_emit_settings(emitter)->format;
    if (format != GCD_FORMAT_TABLE && format != GCD_FORMAT_CSV)
        return emit_nested(&printer, node, inspection);
    (format == GCD_FORMAT_TABLE ? emit_section : emit_flat)(&printer, node, inspection);
    return true;
}

#define USUAL_OBJECTS 3
#define USUAL_ITEMS 20

typedef struct candidate {
    gcd_node node;
    bool is_sampled;
    uint64_t retained;
} candidate;

typedef struct candidates {
    candidate *items;
    size_t count, capacity;
} candidates;

static int compare_candidates(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->is_sampled != b->is_sampled)
        return a->is_sampled ? -1 : 1;
    if (a->retained != b->retained)
        return a->retained > b->retained ? -1 : 1;
    return (a->node > b->node) - (a->node < b->node);
}

/* Those with a sampled value first, and then those that retain most. */
static bool rank_objects(gcd_heap *heap, const selection *chosen, candidates *ranked, ep_error *error)
{
    const gcd_graph *graph = &heap->graph;
    const gcd_text_column *samples = gcd_find_text_column(&graph->columns, GCD_COLUMN_VALUE);
    const gcd_dominators *dominators = gcd_heap_dominators(heap, error);
    if (!dominators)
        return false;
    for (uint32_t place = 0; place < dominators->count; place++) {
        gcd_node node = dominators->nodes[place];
        if (chosen->types ? !chosen->types[graph->node_types[node]] : node != chosen->node)
            continue;
        if (!ep_array_reserve(&ranked->items, &ranked->capacity, ranked->count + 1, sizeof(candidate)))
            return ep_fail_memory(error, "the objects");
        ranked->items[ranked->count++] =
            (candidate){node, gcd_text_at(samples, node) != NULL, dominators->retained[place]};
    }
    if (ranked->count > 0)
        qsort(ranked->items, ranked->count, sizeof(candidate), compare_candidates);
    return true;
}

static const char *source_of_values(const gcd_heap *heap)
{
    return gcd_heap_contents(heap)                                        ? "memory"
           : gcd_find_text_column(&heap->graph.columns, GCD_COLUMN_VALUE) ? "sample"
                                                                          : "none";
}

static void emit_notes(gcd_emitter *emitter, const gcd_heap *heap, size_t unshown, bool lacks_contents)
{
    gcd_emit_blank_line(emitter);
    if (unshown > 0)
        gcd_emit_line(emitter, GCD_FAINT, "... and %s more of this type (--top N shows N)",
                      gcd_count_text(unshown).text);
    if (lacks_contents && gcd_heap_contents(heap))
        gcd_emit_line(emitter, GCD_FAINT,
                      "An object whose memory has changed since the dump shows only its references.");
    else if (lacks_contents)
        gcd_emit_line(emitter, GCD_FAINT,
                      "This dump holds %s. A core or a process (-p) of .NET 8 or later shows every field.",
                      strcmp(source_of_values(heap), "sample") == 0 ? "only a sample of values"
                                                                    : "no values");
}

static exit_status print_objects(const arguments *arguments, gcd_heap *heap, const candidates *ranked)
{
    gcd_emitter *emitter = result_open(arguments, 0);
    if (!emitter)
        return EXIT_FAILED;
    gcd_emit_settings(emitter)->row_limit = 0;
    uint64_t top = option_number(arguments, "top", USUAL_OBJECTS),
             items = option_number(arguments, "items", USUAL_ITEMS);
    size_t count = top > 0 && top < ranked->count ? top : ranked->count;
    gcd_emit_fact(emitter, "complete", NULL, gcd_complete_value(&heap->facts.verdict));
    gcd_emit_fact(emitter, "matches", NULL, GCD_COUNT(ranked->count));
    gcd_emit_fact(emitter, "values", NULL, GCD_TEXT(source_of_values(heap)));
    begin_inspections(emitter);
    ep_error error;
    bool ok = true, lacks_contents = false;
    for (size_t i = 0; ok && i < count; i++) {
        gcd_inspection inspection;
        gcd_node node = ranked->items[i].node;
        ok = gcd_inspect(heap, node, items, &inspection, &error) &&
             (emit_inspection(emitter, heap, node, &inspection) || ep_fail_memory(&error, "the result"));
        lacks_contents |= !inspection.has_contents;
        gcd_inspection_free(&inspection);
    }
    emit_notes(emitter, heap, ranked->count - count, lacks_contents);
    exit_status status = result_close(emitter, EXIT_DONE);
    return ok ? status : fail_with(&error);
}

static exit_status run(const arguments *arguments)
{
    if (!option_given(arguments, "type") && !option_given(arguments, "object"))
        return fail_usage(arguments, "say what to inspect, with --type or --object");
    gcd_heap heap;
    exit_status status = check_selection(arguments);
    if (status == EXIT_DONE)
        status = load_dump_or_target(arguments, WITH_FIELDS | WITH_ADDRESSES | WITH_CONTENTS, &heap);
    if (status != EXIT_DONE)
        return status;
    ep_error error;
    selection chosen;
    candidates ranked = {0};
    bool ok = find_selection(arguments, &heap.graph, &chosen, &error) &&
              rank_objects(&heap, &chosen, &ranked, &error);
    status = ok ? print_objects(arguments, &heap, &ranked) : fail_with(&error);
    free(chosen.types);
    free(ranked.items);
    gcd_heap_free(&heap);
    return status;
}

static const option options[] = {
    {"type", 0, OPTION_TEXT, "TEXT", "Show the objects of this type that retain most."},
    {"object", 0, OPTION_TEXT, "ADDRESS", "Show the object at this address, in hexadecimal."},
    {"top", 0, OPTION_COUNT, "N", "How many objects of the type to show; 0 is all. The default is 3."},
    {"items", 0, OPTION_COUNT, "N", "How many items and referrers to list for each. The default is 20."},
    {0},
};

static const example examples[] = {
    {"gcdump inspect -p 1234 --type Shop.Order", "Three orders of a running process, with their fields."},
    {"gcdump inspect core.1234 --object 0x7f3a2c00e4d8 --items 100", "One object, and 100 of its items."},
    {0},
};

const command inspect_command = {
    .name = "inspect",
    .synopsis = "DUMP | -p PID",
    .summary = "Show an object's fields, values and referrers",
    .description =
        "From a core or a process of .NET 8 or later it shows every field with its value, and the items "
        "of arrays and common collections. From any other dump it shows the references, and the values "
        "that --values sampled; objects that have one come first.\n"
        "Retained is what the object at that address alone keeps alive.",
    .max_operands = 1,
    .options = {options, format_options, dump_options, target_options, sparing_options},
    .examples = examples,
    .run = run,
};
