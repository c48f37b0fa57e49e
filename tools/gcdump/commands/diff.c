#include "gcdump/analysis/compare/alignment.h"
#include "gcdump/base/units.h"
#include "gcdump/report/overview.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/dump_input.h"
#include "tools/gcdump/path_output.h"
#include "tools/gcdump/selection.h"
#include "tools/gcdump/series_input.h"

#define TABLE_TYPES 20
#define TABLE_PATHS 5
#define FIGURE_COLUMNS 9

enum {
    BY_TYPE,
    BY_PATH
};

#define FIGURES                                                                         \
    {"count_change", "Count", 0}, {"bytes_change", "Bytes", GCD_COLUMN_BAR},            \
        {"retained_change", "Retained", 0}, {.key = "old_count"}, {.key = "old_bytes"}, \
        {.key = "old_retained"}, {"count", "Count now", 0}, {.key = "bytes"},           \
    {                                                                                   \
        .key = "retained"                                                               \
    }

static void put_figures(const gcd_change *change, gcd_value *cells)
{
    const gcd_figures *old = &change->before, *now = &change->after;
    const gcd_value figures[FIGURE_COLUMNS] = {
        GCD_COUNT_CHANGE(gcd_difference(old->count, now->count)),
        GCD_BYTES_CHANGE(gcd_difference(old->bytes, now->bytes)),
        GCD_BYTES_CHANGE(gcd_difference(old->retained, now->retained)),
        GCD_COUNT(old->count),
        GCD_BYTES(old->bytes),
        GCD_BYTES(old->retained),
        GCD_COUNT(now->count),
        GCD_BYTES(now->bytes),
        GCD_BYTES(now->retained),
    };
    memcpy(cells, figures, sizeof figures);
}

static void emit_types(gcd_emitter *emitter, const gcd_diff *diff)
{
    static const gcd_column columns[] = {FIGURES, {"name", "Type", 0}, {.key = "module"}};
    gcd_emit_table(emitter, "types", columns, EP_COUNT_OF(columns));
    for (const gcd_change *change = diff->types; change < diff->types + diff->type_count; change++) {
        gcd_value cells[] = {[FIGURE_COLUMNS] = GCD_TYPE_NAME(change->type->name),
                             GCD_TEXT(change->type->module)};
        put_figures(change, cells);
        gcd_emit_row(emitter, cells);
    }
}

static bool emit_path_row(gcd_emitter *emitter, const gcd_change *change, const gcd_path *path)
{
    step_list steps;
    bool ok = step_list_make(&steps, path, gcd_emit_settings(emitter)->format);
    gcd_value cells[] = {[FIGURE_COLUMNS] = GCD_TYPE_NAME(change->type->name),
                         GCD_TEXT(gcd_root_kind_name(path->root)),
                         GCD_LIST(&steps.list)};
    put_figures(change, cells);
    if (ok)
        gcd_emit_row(emitter, cells);
    step_list_free(&steps);
    return ok;
}

static void put_change(ep_buffer *out, uint64_t before, uint64_t after,
                       gcd_short_text (*spell)(uint64_t amount))
{
    ep_buffer_printf(out, "%c%s", after < before ? '-' : '+',
                     spell(after < before ? before - after : after - before).text);
}

static bool emit_path_paragraph(gcd_emitter *emitter, const gcd_change *change, const gcd_path *path)
{
    ep_buffer text = {0};
    put_change(&text, change->before.count, change->after.count, gcd_count_text);
    ep_buffer_string(&text, " objects, ");
    put_change(&text, change->before.bytes, change->after.bytes, gcd_bytes_text);
    ep_buffer_string(&text, ", retaining ");
    put_change(&text, change->before.retained, change->after.retained, gcd_bytes_text);
    gcd_emit_blank_line(emitter);
    return emit_captioned(emitter, GCD_STRONG, "", &text) && emit_path(emitter, "  ", path, 0);
}

static bool emit_paths(gcd_emitter *emitter, const gcd_diff *diff, ep_error *error)
{
    static const gcd_column columns[] = {FIGURES, {.key = "type"}, {.key = "root"}, {.key = "steps"}};
    const gcd_emit_options *settings = gcd_emit_settings(emitter);
    bool for_people = settings->format == GCD_FORMAT_TABLE;
    size_t shown = settings->row_limit && settings->row_limit < diff->path_count ? settings->row_limit
                                                                                 : diff->path_count;
    if (!for_people)
        gcd_emit_table(emitter, "paths", columns, EP_COUNT_OF(columns));
    for (const gcd_change *change = diff->paths; change < diff->paths + shown; change++) {
        gcd_path path;
        if (!gcd_type_path_path(change->type_paths, change->type_path, &path, error))
            return false;
        bool ok = (for_people ? emit_path_paragraph : emit_path_row)(emitter, change, &path);
        gcd_path_free(&path);
        if (!ok)
            return ep_fail_memory(error, "the result");
    }
    gcd_emit_blank_line(emitter);
    if (shown < diff->path_count)
        gcd_emit_line(emitter, GCD_FAINT, "... and %s more (--all shows them)",
                      gcd_count_text(diff->path_count - shown).text);
    return true;
}

static bool emit_total(gcd_emitter *emitter, const char *caption, uint64_t before, uint64_t after,
                       gcd_short_text (*spell)(uint64_t amount))
{
    ep_buffer text = {0};
    ep_buffer_printf(&text, "%s -> %s (", spell(before).text, spell(after).text);
    put_change(&text, before, after, spell);
    ep_buffer_string(&text, ")");
    return emit_captioned(emitter, GCD_PLAIN, caption, &text);
}

static bool emit_totals(gcd_emitter *emitter, const gcd_series *series, int64_t growth, ep_error *error)
{
    const gcd_census *old = &series->summaries[0].census, *now = &series->summaries[1].census;
    gcd_emit_fact(emitter, "old_objects", NULL, GCD_COUNT(old->objects));
    gcd_emit_fact(emitter, "old_bytes", NULL, GCD_BYTES(old->bytes));
    gcd_emit_fact(emitter, "objects", NULL, GCD_COUNT(now->objects));
    gcd_emit_fact(emitter, "bytes", NULL, GCD_BYTES(now->bytes));
    gcd_emit_fact(emitter, "growth", NULL, GCD_BYTES_CHANGE(growth));
    gcd_emit_fact(emitter, "complete", NULL, gcd_completeness_value(gcd_series_completeness(series)));
    bool ok = emit_total(emitter, "Objects  ", old->objects, now->objects, gcd_count_text) &&
              emit_total(emitter, "Bytes    ", old->bytes, now->bytes, gcd_bytes_text);
    gcd_emit_blank_line(emitter);
    return ok || ep_fail_memory(error, "the result");
}

static exit_status print_diff(const arguments *arguments, const gcd_series *series, const gcd_diff *diff)
{
    gcd_format format = result_format(arguments);
    bool by_path = option_number(arguments, "by", BY_TYPE) == BY_PATH;
    bool both = !option_given(arguments, "by") && (format == GCD_FORMAT_JSON || format == GCD_FORMAT_MSGPACK);
    gcd_emitter *emitter = by_path ? prose_open(arguments, TABLE_PATHS) : result_open(arguments, TABLE_TYPES);
    if (!emitter)
        return EXIT_FAILED;
    ep_error error;
    bool ok = emit_totals(emitter, series, diff->growth, &error);
    if (format == GCD_FORMAT_TABLE && (by_path ? diff->path_count : diff->type_count) == 0)
        gcd_emit_line(emitter, GCD_PLAIN, "No %s changed.", by_path ? "path" : "type");
    else if (!by_path)
        emit_types(emitter, diff);
    if (ok && (by_path || both))
        ok = emit_paths(emitter, diff, &error);
    exit_status status = result_close(emitter, ok ? EXIT_DONE : fail_with(&error));
    return status == EXIT_DONE ? check_growth(arguments, series, diff->growth) : status;
}

/* A mistyped name would pass any threshold. */
static void check_filter(const gcd_series *series, const gcd_type_filter *filter)
{
    for (const gcd_summary *one = series->summaries; one < series->summaries + series->count; one++)
        for (uint32_t i = 0; i < one->type_count; i++)
            if (gcd_type_passes(&one->types[i], filter))
                return;
    gcd_notify(&console, GCD_WARNING, "no type in either dump matches; check --type and --module");
}

static exit_status run(const arguments *arguments)
{
    gcd_series series;
    exit_status status = read_series(arguments, (gcd_series_options){0}, &series, NULL);
    if (status == EXIT_DONE) {
        ep_error error;
        gcd_diff diff;
        gcd_type_filter filter = chosen_filter(arguments);
        if (option_given(arguments, "type") || option_given(arguments, "module"))
            check_filter(&series, &filter);
        bool ok = gcd_diff_build(series.summaries, &filter, chosen_order(arguments), &diff, &error);
        status = ok ? print_diff(arguments, &series, &diff) : fail_with(&error);
        gcd_diff_free(&diff);
    }
    gcd_series_free(&series);
    return status;
}

static const option options[] = {
    LISTING_OPTIONS,
    {"by", 0, OPTION_CHOICE, "type|path",
     "Compare types (the default) or retention paths. JSON and MessagePack give both unless told."},
    {"max-growth", 0, OPTION_BYTES, "SIZE",
     "Exit with status 4 if the heap, or the filtered types, grew by more."},
    {0},
};

static const example examples[] = {
    {"gcdump diff before.gcdump after.gcdump", "Which types grew or shrank."},
    {"gcdump diff before.gcdump after.gcdump --by path --type String", "Where the new strings are held."},
    {"gcdump diff before.gcdump after.gcdump --max-growth 5MB", "Fail a CI job if the heap grew."},
    {0},
};

const command diff_command = {
    .name = "diff",
    .synopsis = "OLD NEW | FOLDER | ARCHIVE",
    .summary = "Compare two dumps, by type or by retention path",
    .description =
        "Lists what changed in count, bytes or retained size, the largest change first. Types and paths "
        "are matched by name, never by address, so the dumps may come from different runs or tools. Of a "
        "folder or an archive, it compares the first dump with the last.",
    .min_operands = 1,
    .max_operands = 2,
    .options = {options, top_options, format_options, dump_options},
    .examples = examples,
    .run = run,
};
