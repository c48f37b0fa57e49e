#include "gcdump/analysis/compare/series.h"

#include <inttypes.h>
#include <stdlib.h>

#include "gcdump/analysis/memory/breakdown.h"
#include "gcdump/heap/code.h"

static bool differ(uint64_t one, uint64_t other)
{
    return one && other && one != other;
}

/* A trace has only the pid that the process saw, and in containers that is often the same for all. */
bool gcd_may_be_one_process(const gcd_process_facts *one, const gcd_process_facts *other)
{
    bool has_own_pids = one->runtime_pid && other->runtime_pid;
    bool hosts_differ = *one->machine && *other->machine && strcmp(one->machine, other->machine) != 0;
    return !hosts_differ && !differ(one->start_ticks, other->start_ticks) &&
           !differ(one->string_type_id, other->string_type_id) &&
           !differ(one->runtime_pid, other->runtime_pid) &&
           !(differ(one->pid, other->pid) &&
             (!has_own_pids || (one->pid != one->runtime_pid && other->pid != other->runtime_pid)));
}

static void check_sequence(const gcd_process_facts *before, const char *name, const gcd_process_facts *now,
                           const gcd_observer *observer)
{
    if (!gcd_may_be_one_process(before, now))
        gcd_notify(observer, GCD_WARNING,
                   "%s is of process %" PRIu64 ", but the dump before it is of %sprocess %" PRIu64, name,
                   now->pid, now->pid == before->pid ? "another " : "", before->pid);
    else if (now->time_unix_ms && now->time_unix_ms < before->time_unix_ms)
        gcd_notify(observer, GCD_WARNING,
                   "%s was taken earlier than the dump before it; give the oldest first", name);
}

bool gcd_series_add(gcd_series *series, gcd_heap *heap, const char *name, gcd_summary_detail detail,
                    const gcd_observer *observer, ep_error *error)
{
    size_t count = series->count;
    if (count > 0)
        check_sequence(&series->dumps[count - 1].facts.process, name, &heap->facts.process, observer);
    gcd_series_dump dump = {.name = strdup(name),
                            .facts = heap->facts,
                            .sampled = heap->graph.multipliers != NULL,
                            .has_values =
                                gcd_find_text_column(&heap->graph.columns, GCD_COLUMN_VALUE) != NULL};
    gcd_module program;
    if (gcd_entry_module(gcd_find_attachment(&heap->graph.columns, GCD_CODE_ATTACHMENT), &program)) {
        GCD_SET_TEXT(dump.version, ep_text_of(program.version));
        memcpy(&dump.build, program.mvid, sizeof dump.build);
    }
    bool ok =
        (dump.name && ep_array_reserve(&series->dumps, &series->dump_capacity, count + 1, sizeof dump) &&
         ep_array_reserve(&series->summaries, &series->summary_capacity, count + 1, sizeof(gcd_summary)) &&
         gcd_count_process_objects(&heap->graph, &dump.counts) && (dump.parts = gcd_break_down(heap))) ||
        ep_fail_memory(error, "the series of dumps");
    if (!ok || !gcd_summarise(heap, detail, &series->summaries[count], error)) {
        GCD_FREE_EACH(dump.name, dump.parts);
        return false;
    }
    series->dumps[series->count++] = dump;
    return true;
}

void gcd_series_drop_oldest(gcd_series *series)
{
    GCD_FREE_EACH(series->dumps[0].name, series->dumps[0].parts);
    gcd_summary_free(&series->summaries[0]);
    series->count--;
    memmove(series->dumps, series->dumps + 1, series->count * sizeof *series->dumps);
    memmove(series->summaries, series->summaries + 1, series->count * sizeof *series->summaries);
}

void gcd_series_free(gcd_series *series)
{
    while (series->count > 0)
        gcd_series_drop_oldest(series);
    GCD_FREE_EACH(series->dumps, series->summaries);
    *series = (gcd_series){0};
}

gcd_completeness gcd_series_completeness(const gcd_series *series)
{
    gcd_completeness least = GCD_COMPLETE;
    for (size_t i = 0; i < series->count; i++)
        least = gcd_less_complete(least, series->dumps[i].facts.verdict.completeness);
    return least;
}
