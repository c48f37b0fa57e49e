#include <stdlib.h>

#include "gcdump/heap/code.h"
#include "gcdump/heap/limits.h"
#include "gcdump/heap/parts.h"
#include "gcdump/report/overview.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/dump_input.h"
#include "tools/gcdump/selection.h"
#include "tools/gcdump/target_input.h"

#define TABLE_ROWS 25

static const gcd_column columns[] = {
    {"count", "Count", 0},       {"bytes", "Bytes", GCD_COLUMN_BAR},
    {"retained", "Retained", 0}, {"name", "Type", 0},
    {"module", NULL, 0},         {"module_version", NULL, 0},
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
    gcd_totals unrooted = {.objects = census->unreached_objects, .bytes = census->unreached_bytes};
    bool ok = gcd_emit_summary(emitter, dump, &unrooted, &error);
    gcd_emit_blank_line(emitter);
    gcd_emit_table(emitter, "types", columns, EP_COUNT_OF(columns));
    ep_id_map versions = {0};
    for (size_t i = 0; i < count; i++) {
        const gcd_type *type = &dump->graph.types[ranked[i]];
        const gcd_figures *figures = &census->types[ranked[i]];
        gcd_emit_row(
            emitter,
            (gcd_value[]){GCD_COUNT(figures->count), GCD_BYTES(figures->bytes), GCD_BYTES(figures->retained),
                          GCD_TYPE_NAME(type->name), GCD_TEXT(type->module),
                          GCD_TEXT(gcd_cached_version(&dump->graph.columns, type->module, &versions))});
    }
    ep_id_map_free(&versions);
    if (count == 0 && (filter.name || filter.module))
        gcd_emit_line(emitter, GCD_FAINT, "No type matches the filter.");
    free(ranked);
    return result_close(emitter, ok ? EXIT_DONE : fail_with(&error));
}

/* The dead types stand in for a graph's, so that they are chosen and ordered as the live ones are. */
typedef struct dead_listing {
    gcd_dead_type *records;
    gcd_graph graph;
    gcd_census census;
    gcd_native native;
} dead_listing;

static bool read_dead(const gcd_heap *dump, dead_listing *dead, ep_error *error)
{
    const ep_buffer *packed = gcd_find_attachment(&dump->graph.columns, GCD_DEAD_ATTACHMENT);
    if (!packed)
        return ep_fail(
            error, EP_E_NOT_FOUND,
            "the dump does not record dead objects; they are in a core of .NET, and in a dump that this "
            "version takes with --method memory or core");
    ep_cursor in = ep_cursor_over(packed->bytes, packed->size, 0);
    size_t count = 0;
    for (gcd_dead_type record; count < GCD_MAX_TYPES && gcd_next_dead_type(&in, &record);)
        count++;
    if (!ep_cursor_check(&in, "the record of dead objects", error))
        return false;
    dead->records = calloc(count + 1, sizeof *dead->records);
    dead->graph = (gcd_graph){.types = calloc(count + 1, sizeof(gcd_type)), .type_count = (uint32_t)count};
    dead->census.types = calloc(count + 1, sizeof(gcd_figures));
    if (!dead->records || !dead->graph.types || !dead->census.types)
        return ep_fail_memory(error, "the dead objects");
    in = ep_cursor_over(packed->bytes, packed->size, 0);
    for (size_t i = 0; i < count && gcd_next_dead_type(&in, &dead->records[i]); i++) {
        const gcd_dead_type *record = &dead->records[i];
        gcd_figures *figures = &dead->census.types[i];
        dead->graph.types[i] = (gcd_type){.name = (char *)record->name, .module = (char *)record->module};
        for (size_t generation = 0; generation < GCD_DEAD_GENERATIONS; generation++) {
            figures->count += record->counts[generation];
            figures->retained = figures->bytes += record->bytes[generation];
        }
        dead->census.objects += figures->count;
        dead->census.bytes += figures->bytes;
    }
    return gcd_native_read(&dump->graph, &dead->native, error);
}

static gcd_value native_bytes_of_dead(const gcd_native *native, const char *type)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < native->group_count; i++)
        if (native->groups[i].kind == GCD_NATIVE_OF_DEAD_OBJECTS && strcmp(native->groups[i].name, type) == 0)
            bytes += native->groups[i].bytes;
    return native->detail >= GCD_NATIVE_OWNERS ? GCD_BYTES(bytes) : GCD_NULL;
}

static void emit_dead(gcd_emitter *emitter, const dead_listing *dead, const uint32_t *ranked, size_t count)
{
    static const gcd_column dead_columns[] = {
        {"count", "Count", 0},     {"bytes", "Bytes", 0},         {"gen0_bytes", "Gen0", 0},
        {"gen1_bytes", "Gen1", 0}, {"gen2_bytes", "Gen2", 0},     {"large_bytes", "Large", 0},
        {"pinned_bytes", NULL, 0}, {"native_bytes", "Native", 0}, {"name", "Type", 0},
        {"module", NULL, 0},
    };
    gcd_emit_fact(emitter, "dead_objects", "Dead objects", GCD_COUNT(dead->census.objects));
    gcd_emit_fact(emitter, "dead_bytes", "Dead bytes", GCD_BYTES(dead->census.bytes));
    gcd_emit_table(emitter, "types", dead_columns, EP_COUNT_OF(dead_columns));
    for (size_t i = 0; i < count; i++) {
        const gcd_dead_type *type = &dead->records[ranked[i]];
        const gcd_figures *figures = &dead->census.types[ranked[i]];
        gcd_emit_row(emitter,
                     (gcd_value[]){GCD_COUNT(figures->count), GCD_BYTES(figures->bytes),
                                   GCD_BYTES(type->bytes[0]), GCD_BYTES(type->bytes[1]),
                                   GCD_BYTES(type->bytes[2]), GCD_BYTES(type->bytes[3]),
                                   GCD_BYTES(type->bytes[4]), native_bytes_of_dead(&dead->native, type->name),
                                   GCD_TYPE_NAME(type->name), GCD_TEXT(type->module)});
    }
}

static exit_status print_dead(const arguments *arguments, const gcd_heap *dump)
{
    ep_error error;
    dead_listing dead = {0};
    size_t count = 0;
    gcd_type_filter filter = chosen_filter(arguments);
    uint32_t *ranked =
        read_dead(dump, &dead, &error)
            ? gcd_census_rank(&dead.graph, &dead.census, &filter, chosen_order(arguments), &count, &error)
            : NULL;
    gcd_emitter *emitter = ranked ? result_open(arguments, TABLE_ROWS) : NULL;
    exit_status status = ranked ? EXIT_FAILED : fail_with(&error);
    if (emitter) {
        gcd_emit_fact(emitter, "complete", NULL, gcd_complete_value(&dump->facts.verdict));
        emit_dead(emitter, &dead, ranked, count);
        status = result_close(emitter, EXIT_DONE);
    }
    free(ranked);
    free(dead.records);
    free(dead.graph.types);
    free(dead.census.types);
    gcd_native_free(&dead.native);
    return status;
}

static exit_status print_live(const arguments *arguments, gcd_heap *dump)
{
    ep_error error;
    gcd_census census;
    exit_status status = gcd_census_replace_edges(&dump->graph, &census, &error)
                             ? print_report(arguments, dump, &census)
                             : fail_with(&error);
    gcd_census_free(&census);
    return status;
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
    status = option_flag(arguments, "dead") ? print_dead(arguments, &dump) : print_live(arguments, &dump);
    gcd_heap_free(&dump);
    return status;
}

static const option options[] = {
    LISTING_OPTIONS,
    {"dead", 0, OPTION_FLAG, NULL,
     "List the dead objects instead, by generation: those that wait for a collection."},
    {"report-type", 't', OPTION_CHOICE, "heapstat", "Accepted for dotnet-gcdump's sake; there is one kind."},
    {0},
};

static const example examples[] = {
    {"gcdump report app.gcdump", "The largest types in a dump."},
    {"gcdump report app.gcdump --dead", "What the garbage is."},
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
