#include "tools/gcdump/series_input.h"

#include <inttypes.h>
#include <stdlib.h>

#include "gcdump/base/units.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/dump_input.h"

static void check_sequence(const char *path, const gcd_process_facts *before, const gcd_process_facts *now)
{
    if (before->pid && now->pid && before->pid != now->pid)
        gcd_notify(&console, GCD_WARNING,
                   "%s is of process %" PRIu64 ", but the dump before it is of process %" PRIu64, path,
                   now->pid, before->pid);
    else if (now->time_unix_ms && now->time_unix_ms < before->time_unix_ms)
        gcd_notify(&console, GCD_WARNING,
                   "%s was taken earlier than the dump before it; give the oldest first", path);
}

exit_status load_series(const arguments *arguments, gcd_summary_detail earlier_detail, dump_series *series)
{
    ep_error error;
    *series = (dump_series){.summaries = calloc(arguments->operand_count, sizeof(gcd_summary))};
    series->verdict.completeness = GCD_COMPLETE;
    if (!series->summaries) {
        (void)ep_fail_memory(&error, "the dumps");
        return fail_with(&error);
    }
    gcd_process_facts before = {0};
    for (size_t i = 0; i < arguments->operand_count; i++) {
        gcd_heap dump;
        exit_status status = load_dump(arguments, arguments->operands[i], WITH_FIELDS, &dump);
        if (status != EXIT_DONE)
            return status;
        check_sequence(arguments->operands[i], &before, &dump.facts.process);
        before = dump.facts.process;
        series->last_rss = before.rss_bytes;
        if (i == 0)
            series->first_rss = before.rss_bytes;
        if (dump.facts.verdict.completeness != GCD_COMPLETE && series->verdict.completeness != GCD_INCOMPLETE)
            series->verdict.completeness = dump.facts.verdict.completeness;
        gcd_summary_detail detail = i + 1 == arguments->operand_count ? GCD_SUMMARY_FULL : earlier_detail;
        bool ok = gcd_summary_build(&dump.graph, NULL, detail, &series->summaries[i], &error);
        gcd_heap_free(&dump);
        if (!ok)
            return fail_with(&error);
        series->summaries[series->count++].time_unix_ms = before.time_unix_ms;
    }
    return EXIT_DONE;
}

void dump_series_free(dump_series *series)
{
    for (size_t i = 0; i < series->count; i++)
        gcd_summary_free(&series->summaries[i]);
    free(series->summaries);
}

exit_status judge_growth(const arguments *arguments, const dump_series *series, int64_t growth)
{
    if (!option_given(arguments, "max-growth"))
        return EXIT_DONE;
    uint64_t limit = option_number(arguments, "max-growth", 0);
    if (growth > 0 && (uint64_t)growth > limit) {
        gcd_notify(&console, GCD_NOTICE, "Growth of %s is past the limit of %s.",
                   gcd_bytes_text((uint64_t)growth).text, gcd_bytes_text(limit).text);
        return EXIT_THRESHOLD;
    }
    if (series->verdict.completeness != GCD_INCOMPLETE)
        return EXIT_DONE;
    gcd_notify(&console, GCD_NOTICE, "An incomplete dump cannot show that growth is within the limit.");
    return EXIT_INCOMPLETE;
}

exit_status read_series(const arguments *arguments, gcd_series_options how, gcd_series *series,
                        gcd_heap *last)
{
    *series = (gcd_series){0};
    if (last)
        *last = (gcd_heap){0};
    exit_status status = check_dump_options(arguments);
    if (status != EXIT_DONE)
        return status;
    ep_error error;
    how.load = dump_load_options(arguments, 0);
    bool ok = gcd_series_load(series, arguments->operands, arguments->operand_count, &how, last, &error);
    console_clear_progress();
    return ok ? EXIT_DONE : fail_with(&error);
}

exit_status check_growth(const arguments *arguments, const gcd_series *series, int64_t growth)
{
    if (!option_given(arguments, "max-growth"))
        return EXIT_DONE;
    uint64_t limit = option_number(arguments, "max-growth", 0);
    switch (gcd_series_gate(series, growth, limit)) {
    case GCD_GATE_ONE_DUMP:
        return fail_usage(arguments, "--max-growth needs two dumps or more");
    case GCD_GATE_EXCEEDED:
        gcd_notify(&console, GCD_NOTICE, "Growth of %s is past the limit of %s.",
                   gcd_bytes_text((uint64_t)growth).text, gcd_bytes_text(limit).text);
        return EXIT_THRESHOLD;
    case GCD_GATE_INCOMPLETE:
        gcd_notify(&console, GCD_NOTICE, "An incomplete dump cannot show that growth is within the limit.");
        return EXIT_INCOMPLETE;
    default:
        return EXIT_DONE;
    }
}
