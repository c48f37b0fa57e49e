#include "gcdump/report/markdown.h"
#include "gcdump/report/overview.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/dump_input.h"
#include "tools/gcdump/leaks_output.h"
#include "tools/gcdump/path_output.h"
#include "tools/gcdump/selection.h"
#include "tools/gcdump/series_input.h"

#define TABLE_SUSPECTS 3
#define FORMAT_MARKDOWN (GCD_FORMAT_MSGPACK + 1)

static void emit_totals(gcd_emitter *emitter, const gcd_fleet *fleet)
{
    const gcd_census *last = &fleet->lead->series.summaries[fleet->lead->series.count - 1].census;
    gcd_emit_fact(emitter, "dumps", NULL, GCD_COUNT(fleet->dump_count));
    gcd_emit_fact(emitter, "processes", NULL, GCD_COUNT(fleet->count));
    gcd_emit_fact(emitter, "objects", NULL, GCD_COUNT(last->objects));
    gcd_emit_fact(emitter, "bytes", NULL, GCD_BYTES(last->bytes));
    gcd_emit_fact(emitter, "growth", NULL,
                  fleet->judged_count > 0 ? GCD_BYTES_CHANGE(fleet->leaks.growth) : GCD_NULL);
    gcd_emit_fact(emitter, "complete", NULL, gcd_completeness_value(fleet->completeness));
}

/* The memory of one process stands for all. Where each has one dump, it would only mislead people. */
static bool emit_memory(gcd_emitter *emitter, const gcd_fleet *fleet, ep_error *error)
{
    const gcd_fleet_process *lead = fleet->lead;
    if (fleet->count > 1 && fleet->judged_count == 0 &&
        gcd_emit_settings(emitter)->format == GCD_FORMAT_TABLE)
        return true;
    if (fleet->cause)
        gcd_emit_line(emitter, GCD_STRONG, "%s", fleet->cause);
    gcd_emit_blank_line(emitter);
    if (fleet->count > 1)
        gcd_emit_line(emitter, GCD_PLAIN, "In %s, %s:", lead->name,
                      fleet->judged_count > 1 ? "which grew most" : "which has several dumps");
    if (!gcd_emit_process_trend(emitter, &lead->found.trend, error))
        return false;
    emit_outlook(emitter, &lead->pace.outlook, "");
    return true;
}

static exit_status print_leaks(const arguments *arguments, const gcd_fleet *fleet)
{
    gcd_emitter *emitter = prose_open(arguments, TABLE_SUSPECTS);
    if (!emitter)
        return EXIT_FAILED;
    emit_totals(emitter, fleet);
    ep_error error;
    bool ok = emit_memory(emitter, fleet, &error) && emit_leaks(emitter, &fleet->leaks, &error);
    if (ok && fleet->leaks.caveat) {
        gcd_emit_blank_line(emitter);
        gcd_emit_line(emitter, GCD_FAINT, "%s", fleet->leaks.caveat);
    }
    ok = ok && (emit_fleet(emitter, fleet) || ep_fail_memory(&error, "the result"));
    return result_close(emitter, ok ? EXIT_DONE : fail_with(&error));
}

static exit_status print_markdown(const arguments *arguments, const gcd_fleet *fleet)
{
    gcd_markdown_options options = {
        .suspect_limit = option_flag(arguments, "all") ? SIZE_MAX : option_number(arguments, "top", 0),
        .values = option_flag(arguments, "values")};
    ep_buffer text = {0};
    gcd_write_markdown(&text, fleet, &options);
    console_clear_progress();
    ep_error error;
    bool ok = (!text.failed || ep_fail_memory(&error, "the result")) &&
              ((fwrite(text.bytes, 1, text.size, stdout) == text.size && fflush(stdout) == 0) ||
               ep_fail_errno(&error, "cannot write the result"));
    ep_buffer_free(&text);
    return ok ? EXIT_DONE : fail_with(&error);
}

static exit_status search(const arguments *arguments, const gcd_dump_files *files,
                          const gcd_series_options *how, const gcd_leaks_options *options)
{
    if (files->count < 2 && option_given(arguments, "max-growth"))
        return fail_usage(arguments, "--max-growth needs two dumps or more");
    ep_error error;
    gcd_fleet fleet;
    exit_status status =
        gcd_fleet_study(&fleet, files, how, options, NULL, &error) ? EXIT_DONE : fail_with(&error);
    if (status == EXIT_DONE && fleet.leaks.lacks_application)
        gcd_notify(&console, GCD_WARNING, "--app matches no module or namespace of the dump");
    if (status == EXIT_DONE)
        status = (option_number(arguments, "format", 0) == FORMAT_MARKDOWN ? print_markdown
                                                                           : print_leaks)(arguments, &fleet);
    if (status == EXIT_DONE)
        status = check_fleet_growth(arguments, &fleet);
    gcd_fleet_free(&fleet);
    return status;
}

static exit_status run(const arguments *arguments)
{
    gcd_leaks_options options;
    gcd_series_options how = {.earlier_detail = GCD_SUMMARY_PROFILE};
    gcd_dump_files files = {0};
    exit_status status = leaks_options_read(arguments, &options);
    if (status == EXIT_DONE)
        status = list_dumps(arguments, &how, &files);
    if (status == EXIT_DONE)
        status = search(arguments, &files, &how, &options);
    gcd_dump_files_free(&files);
    leaks_options_free(&options);
    return status;
}

static const option options[] = {
    {"max-growth", 0, OPTION_BYTES, "SIZE",
     "Exit with status 4 if, in any process, the suspects together or any one structure grew by more."},
    {"format", 0, OPTION_CHOICE, "table|json|csv|msgpack|markdown",
     "How to print the result. The default is table. Markdown is for an issue or a coding assistant."},
    {"values", 0, OPTION_FLAG, NULL, "In Markdown too, quote the contents that a dump was collected with."},
    {"wide", 0, OPTION_FLAG, NULL, "Do not wrap lines, or shorten names to fit the terminal."},
    {0},
};

static const example examples[] = {
    {"gcdump leaks 1.gcdump 2.gcdump 3.gcdump", "What keeps growing, and who holds it."},
    {"gcdump leaks dumps/ --explain",
     "The same for a folder that `watch` filled, with why the rest was dropped."},
    {"gcdump leaks pods.zip", "What leaks in how many pods, and how fast."},
    {"gcdump leaks dumps/ --format markdown", "The same as a ticket."},
    {"gcdump leaks app.gcdump", "Where most of the memory is."},
    {"gcdump leaks 1.gcdump 2.gcdump 3.gcdump --max-growth 1MB", "Fail a CI job on a leak."},
    {0},
};

const command leaks_command = {
    .name = "leaks",
    .synopsis = "DUMP|FOLDER|ARCHIVE...",
    .summary = "Name what is leaking, who holds it, and the usual fix",
    .description =
        "Give dumps of one process, or their folder, with some work done between them. With three or more, "
        "only what keeps growing is blamed, and not a large table or a cache that has filled. With one, "
        "it shows where memory has accumulated.\n"
        "Dumps of several processes may be mixed. Each process is judged by itself, and equal findings are "
        "merged. "
        "With one dump of each, it shows what follows their age, and which differ from the rest.",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .options = {options, leaks_options, top_options, dump_options},
    .examples = examples,
    .run = run,
};
