#include "gcdump/analysis/fleet/judgement.h"
#include "gcdump/report/overview.h"
#include "gcdump/report/process_rows.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/dump_input.h"
#include "tools/gcdump/leaks_options.h"
#include "tools/gcdump/leaks_output.h"
#include "tools/gcdump/path_output.h"
#include "tools/gcdump/series_input.h"

#define TABLE_SUSPECTS 3

static exit_status print_leaks(const arguments *arguments, const gcd_series *series,
                               const gcd_process_trend *trend, const gcd_leaks *leaks)
{
    gcd_emitter *emitter = prose_open(arguments, TABLE_SUSPECTS);
    if (!emitter)
        return EXIT_FAILED;
    const gcd_census *last = &series->summaries[series->count - 1].census;
    gcd_emit_fact(emitter, "dumps", NULL, GCD_COUNT(series->count));
    gcd_emit_fact(emitter, "objects", NULL, GCD_COUNT(last->objects));
    gcd_emit_fact(emitter, "bytes", NULL, GCD_BYTES(last->bytes));
    gcd_emit_fact(emitter, "growth", NULL, series->count > 1 ? GCD_BYTES_CHANGE(leaks->growth) : GCD_NULL);
    gcd_emit_fact(emitter, "complete", NULL,
                  gcd_complete_value(&(gcd_verdict){.completeness = gcd_series_completeness(series)}));
    ep_error error;
    bool ok =
        gcd_emit_process_trend(emitter, trend, &error) && emit_suspects(emitter, leaks, last->bytes, &error);
    if (leaks->caveat) {
        gcd_emit_blank_line(emitter);
        gcd_emit_line(emitter, GCD_FAINT, "%s", leaks->caveat);
    }
    exit_status status = result_close(emitter, ok ? EXIT_DONE : fail_with(&error));
    return status == EXIT_DONE ? check_growth(arguments, series, leaks->growth) : status;
}

static exit_status search(const arguments *arguments, const gcd_series *series, gcd_leaks_options *options)
{
    ep_error error;
    gcd_judgement found;
    if (!gcd_judge_series(series, options, &found, &error))
        return fail_with(&error);
    if (found.leaks.lacks_application)
        gcd_notify(&console, GCD_WARNING, "--app matches no module or namespace of the dump");
    exit_status status = print_leaks(arguments, series, &found.trend, &found.leaks);
    gcd_judgement_free(&found);
    return status;
}

static exit_status run(const arguments *arguments)
{
    gcd_leaks_options options;
    gcd_series series = {0};
    exit_status status = leaks_options_read(arguments, &options);
    if (status == EXIT_DONE)
        status = read_series(arguments, (gcd_series_options){.earlier_detail = GCD_SUMMARY_PROFILE}, &series,
                             NULL);
    if (status == EXIT_DONE && series.count < 2)
        status = check_growth(arguments, &series, 0);
    if (status == EXIT_DONE)
        status = search(arguments, &series, &options);
    gcd_series_free(&series);
    leaks_options_free(&options);
    return status;
}

static const option options[] = {
    {"max-growth", 0, OPTION_BYTES, "SIZE", "Exit with status 4 if the suspects together grew by more."},
    {0},
};

static const example examples[] = {
    {"gcdump leaks 1.gcdump 2.gcdump 3.gcdump", "What keeps growing, and who holds it."},
    {"gcdump leaks dumps/ --explain",
     "The same for a folder that `watch` filled, with why the rest was dropped."},
    {"gcdump leaks app.gcdump", "Where most of the memory is."},
    {"gcdump leaks 1.gcdump 2.gcdump 3.gcdump --max-growth 1MB", "Fail a CI job on a leak."},
    {0},
};

const command leaks_command = {
    .name = "leaks",
    .synopsis = "DUMP...|FOLDER",
    .summary = "Name what is leaking, who holds it, and the usual fix",
    .description =
        "Give dumps of one process, or their folder, with some work done between them. With three or more, "
        "only what keeps growing is blamed, and not a large table or a cache that has filled. With one, "
        "it shows where memory has accumulated.",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .options = {options, leaks_options, top_options, format_options, dump_options},
    .examples = examples,
    .run = run,
};
