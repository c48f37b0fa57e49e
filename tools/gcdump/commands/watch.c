#include <time.h>

#include "eventpipe/base/thread.h"
#include "gcdump/base/units.h"
#include "gcdump/report/overview.h"
#include "gcdump/watch/watch.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/leaks_output.h"
#include "tools/gcdump/selection.h"
#include "tools/gcdump/target_input.h"

#define INDENT "          " /* Past the time of day. */
#define DEFAULT_INTERVAL (300 * EP_SECOND_NS)

enum {
    DEFAULT_KEPT_FILES = 5
};

static const option OPTIONS[] = {
    {"interval", 'i', OPTION_DURATION, "TIME",
     "Take a dump now and then at this interval. The default is 5m, unless --rss is given."},
    {"rss", 0, OPTION_TEXT, "SIZE|N%",
     "Take a dump when the process's RSS passes this size, and again each time it has grown by a tenth. A "
     "share is of "
     "the memory limit, and follows what the container is charged that cannot be reclaimed; early dumps are "
     "then taken too, to compare with."},
    {"min-interval", 0, OPTION_DURATION, "TIME",
     "Rest at least this long after a dump. By default dumps are 1m apart, or --interval if that is less, "
     "and the process is never paused for more than a tenth of the time."},
    {"output", 'o', OPTION_TEXT, "FOLDER", "Where the dumps go. The default is the current folder."},
    {"keep", 0, OPTION_COUNT, "N", "Keep N files of a process: the first and the newest. The default is 5."},
    {"max-disk", 0, OPTION_BYTES, "SIZE",
     "Keep the dumps in the folder within this, by deleting the least telling of those that this watch took. "
     "The default is half of the free space."},
    {"count", 0, OPTION_COUNT, "N",
     "End after N dumps. By default, end at Ctrl-C, or with a process that was given by its pid."},
    {"verbose", 'v', OPTION_FLAG, NULL, "Say how each dump is taken."},
    {0},
};

static void emit_dump(gcd_emitter *out, const gcd_watch_round *round)
{
    static const char *const triggers[] = {
        [GCD_DUE_BY_CLOCK] = "interval", [GCD_DUE_BY_RSS] = "rss", [GCD_DUE_EARLY] = "early"};
    const gcd_facts *facts = round->facts;
    time_t now = time(NULL);
    struct tm local = {0};
    char clock[16] = "";
    (void)strftime(clock, sizeof clock, "%H:%M:%S", localtime_r(&now, &local));
    gcd_emit_line(out, GCD_STRONG, "%s  dump %llu: %s objects, %s live, RSS %s, paused %s", clock,
                  (unsigned long long)round->number, gcd_count_text(facts->totals.objects).text,
                  gcd_bytes_text(facts->totals.bytes).text,
                  facts->process.rss_bytes ? gcd_bytes_text(facts->process.rss_bytes).text : "not known",
                  gcd_duration_text(facts->process.pause_ns).text);
    gcd_emit_line(out, GCD_FAINT, INDENT "%s", round->path);
    gcd_emit_fact(out, "dump", NULL, GCD_NUMBER(round->number));
    gcd_emit_fact(out, "file", NULL, GCD_TEXT(round->path));
    gcd_emit_fact(out, "trigger", NULL, GCD_TEXT(triggers[round->occasion]));
    gcd_emit_fact(out, "pid", NULL, GCD_NUMBER(facts->process.pid));
    gcd_emit_fact(out, "method", NULL, GCD_TEXT(*facts->process.method ? facts->process.method : NULL));
    gcd_emit_fact(out, "objects", NULL, GCD_COUNT(facts->totals.objects));
    gcd_emit_fact(out, "bytes", NULL, GCD_BYTES(facts->totals.bytes));
    gcd_emit_fact(out, "rss_bytes", NULL,
                  facts->process.rss_bytes ? GCD_BYTES(facts->process.rss_bytes) : GCD_NULL);
    gcd_emit_fact(out, "pause_seconds", NULL,
                  GCD_SECONDS((double)facts->process.pause_ns / (double)EP_SECOND_NS));
    gcd_emit_fact(out, "complete", NULL, gcd_complete_value(&facts->verdict));
}

/* People get the paragraphs of the cause and the suspects when those change, and a line for each in between.
 */
static bool emit_findings(gcd_emitter *out, const gcd_watch_round *round, bool explain, ep_error *error)
{
    const gcd_judgement *found = round->found;
    const gcd_leaks *leaks = found ? &found->leaks : &(const gcd_leaks){0};
    bool for_people = gcd_emit_settings(out)->format == GCD_FORMAT_TABLE;
    gcd_emit_fact(out, "compared_dumps", NULL, GCD_NUMBER(leaks->dump_count));
    if (!for_people && found && !gcd_emit_process_trend(out, &found->trend, error))
        return false;
    if (found && round->findings_changed)
        gcd_emit_causes(out, &found->trend, INDENT);
    else if (found && found->trend.cause_count > 0)
        gcd_emit_line(out, GCD_PLAIN, INDENT "%s", found->trend.sentence);
    emit_outlook(out, &round->outlook, INDENT);
    if (!for_people || (explain && found) || (round->findings_changed && leaks->suspect_count > 0)) {
        gcd_emit_blank_line(out);
        bool emitted = emit_leaks(out, leaks, error);
        gcd_emit_blank_line(out);
        return emitted;
    }
    if (found && leaks->suspect_count == 0)
        gcd_emit_line(out, GCD_PLAIN, INDENT "no suspects");
    for (size_t i = 0; i < leaks->suspect_count; i++) {
        const gcd_suspect *suspect = &leaks->suspects[i];
        gcd_emit_line(out, GCD_PLAIN, INDENT "still suspect: %s %s, retaining %s",
                      gcd_count_text(suspect->count).text, suspect->heading,
                      gcd_bytes_text(suspect->retained).text);
    }
    return true;
}

static bool report(void *context, const gcd_watch_round *round, ep_error *error)
{
    gcd_emitter *out = result_open(context, 0);
    if (!out)
        return ep_fail(error, EP_E_SYSTEM, "the watch ends, because its results cannot be printed");
    emit_dump(out, round);
    bool emitted = emit_findings(out, round, option_flag(context, "explain"), error);
    return gcd_emit_close(out, emitted ? error : NULL) && emitted;
}

static exit_status check_figures(const arguments *arguments)
{
    static const char *const positive[] = {"interval", "min-interval", "keep", "max-disk", "count"};
    for (size_t i = 0; i < EP_COUNT_OF(positive); i++) {
        if (option_number(arguments, positive[i], 1) == 0)
            return fail_usage(arguments, "--%s must be more than 0", positive[i]);
    }
    return EXIT_DONE;
}

static exit_status read_threshold(const arguments *arguments, gcd_schedule *schedule)
{
    const char *text = option_text(arguments, "rss");
    ep_error error;
    if (!text)
        return EXIT_DONE;
    if (strchr(text, '%') ? !gcd_parse_share(text, &schedule->limit_share, &error)
                          : !gcd_parse_bytes(text, 1, &schedule->rss_threshold, &error))
        return fail_usage(arguments, "--rss: %s", error.message);
    return schedule->limit_share > 0 || schedule->rss_threshold > 0
               ? EXIT_DONE
               : fail_usage(arguments, "--rss must be more than 0");
}

static exit_status watch(const arguments *arguments, const gcd_collect_options *collecting,
                         const gcd_leaks_options *leaks)
{
    struct arguments context = *arguments;
    gcd_watch_options options = {
        .schedule = {.interval_ns = option_number(arguments, "interval",
                                                  option_given(arguments, "rss") ? 0 : DEFAULT_INTERVAL),
                     .min_interval_ns = option_number(arguments, "min-interval", 0)},
        .leaks = *leaks,
        .folder = option_given(arguments, "output") ? option_text(arguments, "output") : "",
        .kept_files = option_number(arguments, "keep", DEFAULT_KEPT_FILES),
        .disk_budget = option_number(arguments, "max-disk", 0),
        .dump_limit = option_number(arguments, "count", 0),
        .report = report,
        .context = &context,
    };
    exit_status status = read_threshold(arguments, &options.schedule);
    ep_error error;
    return status != EXIT_DONE || gcd_watch(collecting, &options, &error) ? status : fail_with(&error);
}

static exit_status run(const arguments *arguments)
{
    gcd_collect_options collecting;
    exit_status status = check_figures(arguments);
    if (status == EXIT_DONE)
        status = read_collect_options(arguments, &collecting);
    if (status != EXIT_DONE)
        return status;
    gcd_leaks_options leaks;
    status = leaks_options_read(arguments, &leaks);
    if (status == EXIT_DONE)
        status = watch(arguments, &collecting, &leaks);
    leaks_options_free(&leaks);
    return status;
}

const command watch_command = {
    .name = "watch",
    .synopsis = "-p PID | -n NAME | --diagnostic-port PATH",
    .summary = "Dump a process again and again, and name leaks as they emerge",
    .description = "Takes dumps on an interval, or when the process's RSS passes a threshold. After each it "
                   "searches the last eight for sustained growth, as `gcdump leaks` does, and prints the "
                   "suspects when they change. "
                   "Type names are carried from dump to dump. An incomplete dump is kept but not compared.\n"
                   "A process that is given by name or port is awaited when it ends, and its next run is "
                   "judged by itself.\n"
                   "With --format, each dump gives one whole result: for JSON, a stream of objects.",
    .options = {target_options, OPTIONS, leaks_options, content_options, sparing_options, format_options},
    .examples = (const example[]){{"gcdump watch -p 4242 --interval 10m -o dumps", "Dump every ten minutes."},
                                  {"gcdump watch -n Shop --rss 1.5g --count 3",
                                   "Wait until it has grown to 1.5 GB, and take three dumps as it grows on."},
                                  {"gcdump watch -n Shop --rss 85% -o /dumps --max-disk 1GB",
                                   "As a sidecar: have dumps to compare when the container is killed."},
                                  {0}},
    .run = run,
};
