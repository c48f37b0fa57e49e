#include "gcdump/analysis/compare/series.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool gcd_series_remark(gcd_series *series, const gcd_observer *observer, gcd_notice_level level,
                       const char *format, ...)
{
    char *text;
    if (!ep_array_reserve(&series->remarks, &series->remark_capacity, series->remark_count + 1, sizeof text))
        return false;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0)
        return false;
    series->remarks[series->remark_count++] = text;
    gcd_notify(observer, level, "%s", text);
    return true;
}

static bool differ(uint64_t one, uint64_t other)
{
    return one && other && one != other;
}

/* A trace has only the pid that the process saw, and in containers that is often the same for all. */
bool gcd_may_be_one_process(const gcd_process_facts *one, const gcd_process_facts *other)
{
    bool has_own_pids = one->runtime_pid && other->runtime_pid;
    return !differ(one->start_ticks, other->start_ticks) && !differ(one->runtime_pid, other->runtime_pid) &&
           !(differ(one->pid, other->pid) &&
             (!has_own_pids || (one->pid != one->runtime_pid && other->pid != other->runtime_pid)));
}

static bool check_sequence(gcd_series *series, const char *name, const gcd_process_facts *now,
                           const gcd_observer *observer)
{
    if (series->count == 0)
        return true;
    const gcd_process_facts *before = &series->dumps[series->count - 1].facts.process;
    if (!gcd_may_be_one_process(before, now))
        return gcd_series_remark(series, observer, GCD_WARNING,
                                 "%s is of process %" PRIu64
                                 ", but the dump before it is of %sprocess %" PRIu64,
                                 name, now->pid, now->pid == before->pid ? "another " : "", before->pid);
    return !now->time_unix_ms || now->time_unix_ms >= before->time_unix_ms ||
           gcd_series_remark(series, observer, GCD_WARNING,
                             "%s was taken earlier than the dump before it; give the oldest first", name);
}

bool gcd_series_add(gcd_series *series, gcd_heap *heap, const char *name, gcd_summary_detail detail,
                    const gcd_observer *observer, ep_error *error)
{
    size_t count = series->count;
    gcd_series_dump dump = {
        .name = strdup(name), .facts = heap->facts, .sampled = heap->graph.multipliers != NULL};
    bool ok =
        (dump.name && ep_array_reserve(&series->dumps, &series->dump_capacity, count + 1, sizeof dump) &&
         ep_array_reserve(&series->summaries, &series->summary_capacity, count + 1, sizeof(gcd_summary)) &&
         gcd_count_process_objects(&heap->graph, &dump.counts) &&
         check_sequence(series, name, &heap->facts.process, observer)) ||
        ep_fail_memory(error, "the series of dumps");
    if (!ok || !gcd_summarise(heap, detail, &series->summaries[count], error)) {
        free(dump.name);
        return false;
    }
    series->dumps[series->count++] = dump;
    return true;
}

void gcd_series_drop_oldest(gcd_series *series)
{
    free(series->dumps[0].name);
    gcd_summary_free(&series->summaries[0]);
    series->count--;
    memmove(series->dumps, series->dumps + 1, series->count * sizeof *series->dumps);
    memmove(series->summaries, series->summaries + 1, series->count * sizeof *series->summaries);
}

void gcd_series_free(gcd_series *series)
{
    for (size_t i = 0; i < series->count; i++) {
        free(series->dumps[i].name);
        gcd_summary_free(&series->summaries[i]);
    }
    for (size_t i = 0; i < series->remark_count; i++)
        free(series->remarks[i]);
    free(series->dumps);
    free(series->summaries);
    free(series->remarks);
    *series = (gcd_series){0};
}

gcd_completeness gcd_series_completeness(const gcd_series *series)
{
    gcd_completeness least = GCD_COMPLETE;
    for (size_t i = 0; i < series->count && least != GCD_INCOMPLETE; i++)
        if (series->dumps[i].facts.verdict.completeness != GCD_COMPLETE)
            least = series->dumps[i].facts.verdict.completeness;
    return least;
}

gcd_gate gcd_series_gate(const gcd_series *series, int64_t growth, uint64_t limit)
{
    if (series->count < 2)
        return GCD_GATE_ONE_DUMP;
    if (growth > 0 && (uint64_t)growth > limit)
        return GCD_GATE_EXCEEDED;
    return gcd_series_completeness(series) == GCD_INCOMPLETE ? GCD_GATE_INCOMPLETE : GCD_GATE_PASSED;
}
