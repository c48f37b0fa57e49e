#include <stdlib.h>

#include "gcdump/base/units.h"
#include "gcdump/heap/contents.h"
#include "gcdump/report/overview.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/heap_input.h"
#include "tools/gcdump/inspection_output.h"
#include "tools/gcdump/selection.h"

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
