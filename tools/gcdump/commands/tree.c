#include <stdlib.h>

#include "gcdump/analysis/paths/path.h"
#include "gcdump/analysis/paths/tree.h"
#include "gcdump/base/shorten.h"
#include "gcdump/base/units.h"
#include "gcdump/report/overview.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/dump_input.h"
#include "tools/gcdump/selection.h"

#define TABLE_DEPTH 6
#define TABLE_CHILDREN 8
#define TABLE_LEAST_SHARE 0.01
#define FIGURES_WIDTH 30U
#define BAR_WIDTH 9U
#define ADDRESS_WIDTH 16U
#define NARROWEST_NAME 16

typedef struct tree_view {
    gcd_heap *dump;
    gcd_tree tree;
    uint64_t bytes;
    bool addresses;
    double min_share;
} tree_view;

/* A table of limited `width` gives them half of it at most. */
static void note_fields(ep_buffer *note, const gcd_graph *graph, const gcd_row_fields *fields, size_t width)
{
    ep_buffer names = {0};
    gcd_row_fields_label(&names, graph, fields);
    char *text = ep_buffer_take_string(&names);
    if (text)
        gcd_shorten_text(note, text, width ? width / 2 : SIZE_MAX);
    note->failed |= !text;
    free(text);
}

/* "Dictionary<Int32,Customer> in static Customers", or "Line[] in Lines". NULL when out of memory. */
static char *label_of(const gcd_graph *graph, const gcd_tree_row *row, size_t width)
{
    ep_buffer label = {0}, note = {0};
    if (row->kind == GCD_ROW_OTHERS && row->figures.count > 0) {
        ep_buffer_printf(&label, "[%s more]", gcd_count_text(row->figures.count).text);
        return ep_buffer_take_string(&label);
    }
    if (row->chain)
        ep_buffer_string(&note, " (chain)");
    if (row->held_by != GCD_NO_NODE) {
        ep_buffer_string(&note, row->figures.count > 1 ? ", largest in " : " in ");
        gcd_root_label(&note, gcd_node_type(graph, row->held_by), width / 2);
    }
    note_fields(&note, graph, &row->fields, width);
    size_t room = width > note.size + NARROWEST_NAME ? width - note.size : NARROWEST_NAME;
    if (row->kind == GCD_ROW_GROUP && graph->types[row->type].kind == GCD_TYPE_MADE_UP)
        gcd_root_label(&label, &graph->types[row->type], width ? room : 0);
    else
        gcd_brief_type_name(&label, row->name, width ? room : 0);
    ep_buffer_put(&label, note.bytes, note.size);
    label.failed |= note.failed;
    ep_buffer_free(&note);
    return ep_buffer_take_string(&label);
}

static bool emit_tree_row(gcd_emitter *emitter, const tree_view *view, const gcd_tree_row *row)
{
    static const char *const kinds[] = {"group", "others", "unreachable"};
    const gcd_graph *graph = &view->dump->graph;
    const gcd_emit_options *settings = gcd_emit_settings(emitter);
    size_t taken = FIGURES_WIDTH + (settings->bars ? BAR_WIDTH : 0U) +
                   (view->addresses ? ADDRESS_WIDTH : 0U) + 2 * (size_t)row->depth;
    size_t width = settings->width > taken + NARROWEST_NAME ? settings->width - taken : NARROWEST_NAME;
    if (row->kind == GCD_ROW_OTHERS &&
        (double)row->figures.retained < view->min_share * (double)view->tree.rows->figures.retained)
        return true;
    char *label = label_of(graph, row, settings->width ? width : 0);
    if (!label)
        return false;
    gcd_value names[GCD_ROW_FIELDS];
    for (uint32_t i = 0; i < row->fields.count; i++)
        names[i] = GCD_TEXT(graph->field_names[row->fields.items[i]]);
    const gcd_list fields = {&(const gcd_column){0}, 1, row->fields.count, names};
    bool is_objects = row->kind == GCD_ROW_GROUP && graph->types[row->type].kind == GCD_TYPE_OBJECT;
    gcd_emit_row(emitter,
                 (gcd_value[]){
                     GCD_NUMBER(row->depth),
                     GCD_BYTES(row->figures.retained),
                     GCD_SHARE(view->bytes ? (double)row->figures.retained / (double)view->bytes : 0),
                     is_objects ? GCD_COUNT(row->figures.count) : GCD_NULL,
                     GCD_BYTES(row->figures.bytes),
                     is_objects && graph->addresses ? GCD_ADDRESS(graph->addresses[row->largest]) : GCD_NULL,
                     GCD_TEXT(label),
                     GCD_TYPE_NAME(row->name),
                     GCD_TEXT(kinds[row->kind]),
                     GCD_BOOL(row->chain),
                     GCD_TEXT(row->held_by == GCD_NO_NODE ? NULL : gcd_node_type(graph, row->held_by)->name),
                     GCD_LIST(&fields),
                 });
    free(label);
    return true;
}

static exit_status print_tree(const arguments *arguments, const tree_view *view)
{
    const gcd_column columns[] = {
        {"depth", NULL, GCD_COLUMN_INDENT},
        {"retained", "Retained", GCD_COLUMN_BAR},
        {NULL, "Share", 0},
        {"count", "Count", 0},
        {"bytes", NULL, 0},
        {"address", view->addresses ? "Largest" : NULL, 0},
        {NULL, "Type", 0},
        {"type", NULL, 0},
        {"kind", NULL, 0},
        {"chain", NULL, 0},
        {"held_by", NULL, 0},
        {"fields", NULL, 0},
    };
    gcd_emitter *emitter = result_open(arguments, 0);
    if (!emitter)
        return EXIT_FAILED;
    gcd_emit_settings(emitter)->row_limit = 0;
    gcd_emit_fact(emitter, "bytes", NULL, GCD_BYTES(view->bytes));
    gcd_emit_fact(emitter, "complete", NULL, gcd_complete_value(&view->dump->facts.verdict));
    gcd_emit_table(emitter, "tree", columns, EP_COUNT_OF(columns));
    ep_error error;
    bool ok = true;
    for (size_t i = 0; ok && i < view->tree.row_count; i++)
        ok = emit_tree_row(emitter, view, &view->tree.rows[i]) || ep_fail_memory(&error, "the result");
    return result_close(emitter, ok ? EXIT_DONE : fail_with(&error));
}

static bool build_tree(const arguments *arguments, const selection *start, tree_view *view, ep_error *error)
{
    bool is_cut = result_format(arguments) == GCD_FORMAT_TABLE && !option_flag(arguments, "all");
    uint64_t depth = option_number(arguments, "depth", is_cut ? TABLE_DEPTH : 0);
    uint64_t children = option_number(arguments, "top", is_cut ? TABLE_CHILDREN : 0);
    view->min_share = is_cut && !option_given(arguments, "min-size") ? TABLE_LEAST_SHARE : 0;
    gcd_tree_options options = {
        .max_depth = depth < UINT32_MAX ? (uint32_t)depth : 0,
        .max_children = children < UINT32_MAX ? (uint32_t)children : 0,
        .min_retained = option_number(arguments, "min-size", 0),
        .min_share = view->min_share,
        .with_fields = true,
        .start_types = start->types,
        .start_node = start->node == GCD_NO_NODE ? NULL : &start->node,
    };
    const gcd_dominators *dominators = gcd_heap_dominators(view->dump, error);
    return dominators && gcd_tree_build(&view->dump->graph, dominators, &options, &view->tree, error);
}

static exit_status run(const arguments *arguments)
{
    gcd_heap dump;
    tree_view view = {.dump = &dump, .addresses = option_flag(arguments, "addresses")};
    bool needs_addresses =
        view.addresses || option_given(arguments, "object") || result_format(arguments) != GCD_FORMAT_TABLE;
    exit_status status = check_selection(arguments);
    if (status == EXIT_DONE)
        status = load_dump(arguments, arguments->operands[0],
                           WITH_FIELDS | (needs_addresses ? WITH_ADDRESSES : 0), &dump);
    if (status != EXIT_DONE)
        return status;
    view.bytes = dump.facts.totals.bytes;
    ep_error error;
    selection start;
    bool ok = find_selection(arguments, &dump.graph, &start, &error) &&
              build_tree(arguments, &start, &view, &error);
    status = ok ? print_tree(arguments, &view) : fail_with(&error);
    free(start.types);
    gcd_tree_free(&view.tree);
    gcd_heap_free(&dump);
    return status;
}

static const option options[] = {
    {"type", 0, OPTION_TEXT, "TEXT", "Start from the objects of this type."},
    {"object", 0, OPTION_TEXT, "ADDRESS", "Start from this object."},
    {"depth", 0, OPTION_COUNT, "N", "Go N levels down. A table goes 6."},
    {"top", 0, OPTION_COUNT, "N", "Show N rows below each. A table shows 8."},
    {"min-size", 0, OPTION_BYTES, "SIZE", "Leave out rows that retain less. A table stops at 1%."},
    {"all", 0, OPTION_FLAG, NULL, "Lift a table's three limits."},
    {"addresses", 0, OPTION_FLAG, NULL, "Show the address of each row's largest object."},
    {0},
};

static const example examples[] = {
    {"gcdump tree app.gcdump", "Where the memory is, from the roots down."},
    {"gcdump tree app.gcdump --type Shop.Order --depth 2", "What the orders keep alive."},
    {0},
};

const command tree_command = {
    .name = "tree",
    .synopsis = "DUMP",
    .summary = "Show which objects keep which alive, as a dominator tree",
    .description =
        "Each row groups the objects of one type that would be freed with the row above it. An object "
        "with several owners stands below whatever keeps all of them alive, which may be the roots. A "
        "linked structure is one row, marked as a chain. Where the dump names fields, a row ends with those "
        "through which the row above refers to it.",
    .min_operands = 1,
    .max_operands = 1,
    .options = {options, format_options, dump_options},
    .examples = examples,
    .run = run,
};
