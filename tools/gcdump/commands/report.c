#include <stdlib.h>

#include "gcdump/report/overview.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/dump_input.h"
#include "tools/gcdump/selection.h"
#include "tools/gcdump/target_input.h"

#define TABLE_ROWS 25

static const gcd_column columns[] = {
    {"count", "Count", 0},       {"bytes", "Bytes", GCD_COLUMN_BAR},
    {"retained", "Retained", 0}, {"name", "Type", 0},
    {"module", NULL, 0},
};

static exit_status print_report(const arguments *arguments, const gcd_heap *dump, const gcd_census *census)
{
    ep_error error;
    size_t count;
    gcd_type_filter filter = chosen_filter(arguments);
    uint32_t *ranked =
        gcd_census_rank(&dump->graph, census, &filter, chosen_order(arguments), &count, &error);
    if (!ranked)
        return fail_with(&error);
    gcd_emitter *emitter = result_open(arguments, TABLE_ROWS);
    if (!emitter) {
        free(ranked);
        return EXIT_FAILED;
    }
    gcd_emit_summary(emitter, dump,
                     &(gcd_totals){.objects = census->unreached_objects, .bytes = census->unreached_bytes});
    gcd_emit_table(emitter, "types", columns, EP_COUNT_OF(columns));
    for (size_t i = 0; i < count; i++) {
        const gcd_type *type = &dump->graph.types[ranked[i]];
        const gcd_figures *figures = &census->types[ranked[i]];
        gcd_emit_row(emitter, (gcd_value[]){GCD_COUNT(figures->count), GCD_BYTES(figures->bytes),
                                            GCD_BYTES(figures->retained), GCD_TYPE_NAME(type->name),
                                            GCD_TEXT(type->module)});
    }
    if (count == 0 && (filter.name || filter.module))
        gcd_emit_line(emitter, GCD_FAINT, "No type matches the filter.");
    free(ranked);
    return result_close(emitter, EXIT_DONE);
}

static exit_status run(const arguments *arguments)
{
    if (target_given(arguments) == (arguments->operand_count > 0))
        return fail_usage(arguments, "give either a dump or a process (-p PID)");
    gcd_heap dump;
    exit_status status = target_given(arguments) ? load_target(arguments, 0, &dump)
                                                 : load_dump(arguments, arguments->operands[0], 0, &dump);
    if (status != EXIT_DONE)
        return status;
    ep_error error;
    gcd_dominators dominators;
    gcd_census census = {0};
    bool ok = gcd_dominators_replace_edges(&dump.graph, &dominators, &error) &&
              gcd_census_build(&dump.graph, &dominators, &census, &error);
    gcd_dominators_free(&dominators);
    status = ok ? print_report(arguments, &dump, &census) : fail_with(&error);
    gcd_census_free(&census);
    gcd_heap_free(&dump);
    return status;
}

static const option options[] = {
    LISTING_OPTIONS,
    {"report-type", 't', OPTION_CHOICE, "heapstat", "Accepted for dotnet-gcdump's sake; there is one kind."},
    {0},
};

static const example examples[] = {
    {"gcdump report app.gcdump", "The largest types in a dump."},
    {"gcdump report -p 1234 --sort retained", "What keeps most alive in a running process."},
    {"gcdump report app.gcdump --module Shop.dll --format csv",
     "All of one module's types, for a spreadsheet."},
    {0},
};

const command report_command = {
    .name = "report",
    .synopsis = "DUMP | -p PID",
    .summary = "List the types on the heap, with what each keeps alive",
    .description =
        "Bytes is the size of a type's own objects. Retained adds what is reachable only through one of "
        "them. What two objects share is retained by neither.\n"
        "Given a process, it takes a dump, which pauses the process, and keeps no file.",
    .max_operands = 1,
    .options = {options, top_options, format_options, dump_options, target_options, sparing_options},
    .examples = examples,
    .run = run,
};
