/* Judges one process's series, or each of a fleet's. */
#include "gcdump/analysis/fleet/fleet.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "gcdump/analysis/fleet/internal.h"
#include "gcdump/analysis/memory/wording.h"
#include "gcdump/base/files.h"
#include "gcdump/base/pipeline.h"
#include "gcdump/base/units.h"
#include "gcdump/process/memory_room.h"

/* All that one process's series says: where its memory grew, and what leaks. */

/* A smaller rise is the GC's own ebb and flow, and a later time is no forecast. */
#define LEAST_RISE 0.005
#define HORIZON_MS (365.0 * 24 * GCD_HOUR_MS)

gcd_outlook gcd_outlook_of(uint64_t limit_bytes, uint64_t earlier_charge, uint64_t charge, uint64_t span_ms)
{
    gcd_outlook outlook = {.limit_bytes = limit_bytes, .charged_bytes = limit_bytes ? charge : 0};
    double limit = (double)limit_bytes, rise = (double)charge - (double)earlier_charge;
    if (limit_bytes == 0 || span_ms == 0 || earlier_charge == 0 || rise < LEAST_RISE * limit)
        return outlook;
    outlook.per_hour = rise * GCD_HOUR_MS / (double)span_ms;
    double remaining = fmax((limit - (double)charge) * (double)span_ms / rise, 1);
    outlook.remaining_ms = remaining < HORIZON_MS ? (uint64_t)remaining : 0;
    return outlook;
}

gcd_outlook_sentence gcd_outlook_text(const gcd_outlook *outlook)
{
    gcd_outlook_sentence sentence = {""};
    if (outlook->remaining_ms > 0)
        (void)snprintf(
            sentence.text, sizeof sentence.text,
            "At this rate, about %s, the limit of %s will be reached in about %s; %s of it is used.",
            gcd_rate_text(outlook->per_hour).text, gcd_bytes_text(outlook->limit_bytes).text,
            gcd_rough_time_text(outlook->remaining_ms).text,
            gcd_share_text((double)outlook->charged_bytes / (double)outlook->limit_bytes).text);
    return sentence;
}

static gcd_pace pace_of(const gcd_series *series, const gcd_judgement *judgement)
{
    const gcd_facts *first = &series->dumps->facts, *last = &series->dumps[series->count - 1].facts;
    gcd_pace pace = {.heap_growth = (int64_t)(last->totals.bytes - first->totals.bytes)};
    if (first->process.time_unix_ms && last->process.time_unix_ms > first->process.time_unix_ms)
        pace.span_ms = last->process.time_unix_ms - first->process.time_unix_ms;
    const gcd_cause *cause = judgement->trend.cause_count > 0 ? judgement->trend.causes : NULL;
    pace.cause = cause ? cause->name : NULL;
    pace.cause_what = cause ? gcd_wording_of(cause->part)->what : NULL;
    pace.cause_bytes = cause ? cause->bytes : 0;
    bool can_kill = judgement->leaks.suspect_count > 0;
    for (size_t i = 0; i < judgement->trend.cause_count; i++)
        can_kill |= judgement->trend.causes[i].can_kill;
    /* A watch in the container grows with its first dumps, and no further. */
    const gcd_parts *then = series->dumps->parts, *now = series->dumps[series->count - 1].parts;
    uint64_t earlier = ep_minus(gcd_parts_unreclaimable(then), gcd_parts_bytes(then, GCD_PART_GCDUMP));
    pace.outlook = gcd_outlook_of(last->process.memory_limit_bytes,
                                  earlier ? earlier + gcd_parts_bytes(now, GCD_PART_GCDUMP) : 0,
                                  gcd_parts_unreclaimable(now), can_kill ? pace.span_ms : 0);
    return pace;
}

bool gcd_judge_series(const gcd_series *series, const gcd_leaks_options *options, gcd_judgement *judgement,
                      ep_error *error)
{
    *judgement = (gcd_judgement){0};
    if (!gcd_process_trend_build(series, &judgement->trend, error))
        return false;
    if (!gcd_leaks_find(series->summaries, series->count, options, &judgement->leaks, error) ||
        !gcd_find_causes(series, &judgement->leaks, &judgement->trend, error)) {
        gcd_judgement_free(judgement);
        return false;
    }
    judgement->pace = pace_of(series, judgement);
    return true;
}

void gcd_judgement_free(gcd_judgement *judgement)
{
    gcd_leaks_free(&judgement->leaks);
    gcd_process_trend_free(&judgement->trend);
}

/* Any mix of processes. */

/* A file's graph, with its indexes and summary, takes up to about so many times the file's size. */
#define MEMORY_PER_FILE_BYTE 8

/* Judging each process. */

static gcd_gated_growth gate_of(const gcd_judgement *found)
{
    const gcd_leaks *leaks = &found->leaks;
    uint64_t outside = found->trend.gated_growth;
    gcd_gated_growth gate = {.growth = leaks->gated_growth + (int64_t)outside};
    if (outside > 0 && (int64_t)outside >= leaks->gated_growth)
        (void)snprintf(gate.subject, sizeof gate.subject, " (%s of it outside the GC heap)",
                       gcd_bytes_text(outside).text);
    else if (leaks->gated_by)
        (void)snprintf(gate.subject, sizeof gate.subject, " (%.200s)", leaks->gated_by);
    return gate;
}

static bool study_process(void *context, __attribute__((unused)) void *scratch, size_t index, ep_error *error)
{
    const gcd_study *study = context;
    gcd_fleet_process *process = &study->fleet->processes[index];
    bool is_peer = study->fleet->count > 1 && process->files->count == 1;
    gcd_series_options how = *study->how;
    if (study->fleet->count > 1)
        how = (gcd_series_options){.load = how.load,
                                   .earlier_detail = GCD_SUMMARY_PROFILE,
                                   .last_detail = is_peer ? GCD_SUMMARY_PROFILE : GCD_SUMMARY_FULL,
                                   .without_addresses = is_peer};
    gcd_series *series = &process->series;
    if (!gcd_series_load_files(series, process->files, &how, study->last, error))
        return false;
    process->last = series->dumps[series->count - 1];
    process->last.name = NULL;
    process->last.parts = NULL;
    process->completeness = gcd_series_completeness(series);
    process->is_borrowed = is_peer;
    if (is_peer)
        return gcd_process_trend_build(series, &process->found.trend, error) &&
               gcd_find_causes(series, NULL, &process->found.trend, error);
    if (!gcd_judge_series(series, study->options, &process->found, error))
        return false;
    process->pace = process->found.pace;
    process->gate = gate_of(&process->found);
    process->suspect_count = series->count > 1 ? process->found.leaks.suspect_count : 0;
    return true;
}

static int64_t blamed_growth(const gcd_fleet_process *process)
{
    return MAX(process->suspect_count > 0 ? MAX(process->gate.growth, 1) : 0,
               (int64_t)process->pace.cause_bytes);
}

static bool matters_more(const gcd_fleet_process *one, const gcd_fleet_process *other)
{
    if ((one->files->count > 1) != (other->files->count > 1))
        return one->files->count > 1;
    if (blamed_growth(one) != blamed_growth(other))
        return blamed_growth(one) > blamed_growth(other);
    if (one->pace.heap_growth != other->pace.heap_growth)
        return one->pace.heap_growth > other->pace.heap_growth;
    return one->last.facts.totals.bytes > other->last.facts.totals.bytes;
}

static int by_importance(const void *left, const void *right)
{
    const gcd_fleet_process *a = *(const gcd_fleet_process *const *)left,
                            *b = *(const gcd_fleet_process *const *)right;
    return matters_more(a, b) || (!matters_more(b, a) && a < b) ? -1 : 1;
}

static void release(gcd_fleet_process *process)
{
    gcd_judgement_free(&process->found);
    gcd_series_free(&process->series);
}

static bool take_in_process(void *context, __attribute__((unused)) void *scratch, size_t index,
                            ep_error *error)
{
    gcd_study *study = context;
    gcd_fleet *fleet = study->fleet;
    gcd_fleet_process *loser = &fleet->processes[index];
    fleet->completeness = gcd_less_complete(fleet->completeness, loser->completeness);
    fleet->dump_count += loser->files->count;
    fleet->judged_count += loser->files->count > 1;
    if (fleet->count > 1 && loser->files->count > 1 && !gcd_merge_process(study, index))
        return ep_fail_memory(error, "the findings of all processes");
    if (!fleet->lead || matters_more(loser, fleet->lead)) {
        loser = fleet->lead ? &fleet->processes[fleet->lead - fleet->processes] : NULL;
        fleet->lead = &fleet->processes[index];
    }
    if (loser && !loser->is_borrowed)
        release(loser);
    return true;
}

/* 0 leaves it to the pipeline. */
static unsigned threads_that_fit(const gcd_dump_files *files)
{
    uint64_t largest = 0;
    for (size_t i = 0; i < files->count; i++)
        largest = MAX(largest, files->items[i].size);
    if (files->series_count == 1 || largest == 0)
        return 1;
    gcd_memory_room room = gcd_measure_memory_room("/proc", 0);
    /* Half of the room stays free, as it may be the room of a service. */
    uint64_t fitting = room.free_bytes / 2 / MEMORY_PER_FILE_BYTE / largest;
    return !room.known || fitting >= GCD_MAX_THREADS ? 0 : fitting < 2 ? 1 : 2;
}

/* Names and versions. */

static uint64_t pid_of(const gcd_fleet_process *process)
{
    const gcd_process_facts *facts = &process->files->items->process;
    return facts->pid ? facts->pid : facts->runtime_pid;
}

static const char *host_of(const gcd_fleet_process *process)
{
    return process->last.facts.process.machine;
}

/* The processes of one host are adjacent, and in the order of time. */
static void name_process(const gcd_fleet *fleet, gcd_fleet_process *process)
{
    size_t on_host = 0, with_pid = 0, run = 0;
    for (const gcd_fleet_process *other = fleet->processes; other < fleet->processes + fleet->count;
         other++) {
        bool shares_host = strcmp(host_of(other), host_of(process)) == 0;
        on_host += shares_host;
        with_pid += shares_host && pid_of(other) == pid_of(process);
        run = other == process ? with_pid : run;
    }
    ep_buffer name = {0};
    if (!*host_of(process) && pid_of(process) == 0) {
        ep_buffer_string(&name, basename(gcd_folder_of(process->files->items->path).text));
    } else {
        if (on_host < fleet->count)
            ep_buffer_printf(&name, "%.63s", host_of(process));
        if (name.size == 0 || with_pid < on_host)
            ep_buffer_printf(&name, "%spid %" PRIu64, name.size ? " " : "", pid_of(process));
        if (with_pid > 1)
            ep_buffer_printf(&name, " (run %zu)", run);
    }
    GCD_SET_TEXT(process->name, ((ep_text){.bytes = name.bytes, .size = name.size}));
    ep_buffer_free(&name);
}

/* Many services never change their version, and then their builds are told apart by the module's id. */
static bool has_other_builds(const gcd_fleet *fleet, const gcd_series_dump *dump)
{
    for (const gcd_fleet_process *other = fleet->processes; other < fleet->processes + fleet->count; other++)
        if (strcmp(other->last.facts.process.name, dump->facts.process.name) == 0 &&
            strcmp(other->last.version, dump->version) == 0 && other->last.build != dump->build)
            return true;
    return false;
}

static void assign_version(gcd_fleet *fleet, gcd_fleet_process *process)
{
    const char *program = process->last.facts.process.name, *version = process->last.version;
    char build[24] = "";
    if (process->last.build && has_other_builds(fleet, &process->last))
        (void)snprintf(build, sizeof build, " build %08" PRIx32, process->last.build);
    gcd_fleet_version *next = &fleet->versions[fleet->version_count];
    (void)snprintf(next->name, sizeof next->name, "%.70s%s%s%s", *program ? program : "unnamed",
                   *version ? " " : "", version, build);
    while (strcmp(fleet->versions[process->version].name, next->name) != 0)
        process->version++;
    fleet->version_count += process->version == fleet->version_count;
    fleet->versions[process->version].process_count++;
    fleet->versions[process->version].judged_count += process->files->count > 1;
}

typedef enum figure {
    LIVE_BYTES,
    RSS_BYTES,
    HEAP_PER_HOUR,
} figure;

static double median_of_version(const gcd_study *study, size_t version, figure wanted)
{
    size_t count = 0;
    for (size_t i = 0; i < study->fleet->count; i++) {
        const gcd_fleet_process *process = &study->fleet->processes[i];
        const double figures[] = {
            [LIVE_BYTES] = (double)process->last.facts.totals.bytes,
            [RSS_BYTES] = (double)process->last.facts.process.rss_bytes,
            [HEAP_PER_HOUR] = gcd_per_hour(process->pace.heap_growth, process->pace.span_ms),
        };
        if (process->version == version &&
            (wanted == HEAP_PER_HOUR ? process->pace.span_ms > 0 : figures[wanted] > 0))
            study->scratch[count++] = figures[wanted];
    }
    return gcd_median(study->scratch, count);
}

static void describe_processes(const gcd_study *study)
{
    gcd_fleet *fleet = study->fleet;
    for (size_t i = 0; i < fleet->count; i++) {
        name_process(fleet, &fleet->processes[i]);
        assign_version(fleet, &fleet->processes[i]);
        fleet->ranked[i] = &fleet->processes[i];
    }
    qsort((void *)fleet->ranked, fleet->count, sizeof(void *), by_importance);
    for (size_t i = 0; i < fleet->version_count; i++) {
        fleet->versions[i].live_bytes = gcd_whole_amount(median_of_version(study, i, LIVE_BYTES));
        fleet->versions[i].rss_bytes = gcd_whole_amount(median_of_version(study, i, RSS_BYTES));
        fleet->versions[i].heap_per_hour = median_of_version(study, i, HEAP_PER_HOUR);
    }
}

static void find_largest_growth(gcd_fleet *fleet)
{
    gcd_gated_growth *gate = &fleet->gate;
    for (const gcd_fleet_process *process = fleet->processes; process < fleet->processes + fleet->count;
         process++) {
        if (process->gate.growth <= gate->growth)
            continue;
        *gate = process->gate;
        if (fleet->count > 1)
            (void)snprintf(gate->subject, sizeof gate->subject, " in %s%.150s", process->name,
                           process->gate.subject);
    }
    for (size_t i = 0; i < fleet->finding_count; i++) {
        const gcd_fleet_finding *finding = &fleet->findings[i];
        if (finding->evidence == GCD_SEEN_WITH_AGE && finding->growth > (double)gate->growth)
            *gate = (gcd_gated_growth){(int64_t)gcd_whole_amount(finding->growth),
                                       " from the youngest process to the oldest"};
    }
}

static bool run_study(gcd_study *study, const gcd_dump_files *files, ep_error *error)
{
    gcd_fleet *fleet = study->fleet;
    for (; fleet->count < files->series_count; fleet->count++)
        fleet->processes[fleet->count].files = &files->series[fleet->count];
    gcd_pipeline judging = {.job_count = fleet->count,
                            .threads = threads_that_fit(files),
                            .context = study,
                            .scratch_size = 1,
                            .prepare = study_process,
                            .commit = take_in_process};
    if (!gcd_pipeline_run(&judging, error))
        return false;
    describe_processes(study);
    fleet->leaks = fleet->lead->found.leaks;
    if (fleet->count > 1 &&
        !(gcd_compare_peers(study, error) &&
          (gcd_conclude(study) || ep_fail_memory(error, "the findings of all processes"))))
        return false;
    find_largest_growth(fleet);
    return true;
}

bool gcd_fleet_study(gcd_fleet *fleet, const gcd_dump_files *files, const gcd_series_options *how,
                     const gcd_leaks_options *options, gcd_heap *last, ep_error *error)
{
    *fleet = (gcd_fleet){.completeness = GCD_COMPLETE,
                         .processes = calloc(files->series_count, sizeof *fleet->processes),
                         .ranked = calloc(files->series_count, sizeof(void *)),
                         .versions = calloc(files->series_count, sizeof *fleet->versions)};
    gcd_study study = {.fleet = fleet,
                       .how = how,
                       .last = files->series_count == 1 ? last : NULL,
                       .options = options,
                       .scratch = calloc(files->series_count, sizeof(double))};
    bool ok = fleet->processes && fleet->ranked && fleet->versions && study.scratch
                  ? run_study(&study, files, error)
                  : ep_fail_memory(error, "the processes");
    free(study.scratch);
    free(study.sightings);
    ep_id_map_free(&study.finding_by_key);
    return ok;
}

void gcd_fleet_free(gcd_fleet *fleet)
{
    for (size_t i = 0; i < fleet->count; i++)
        release(&fleet->processes[i]);
    for (size_t i = 0; i < fleet->finding_count; i++) {
        free(fleet->findings[i].spread);
        free(fleet->findings[i].versions);
    }
    gcd_peer_searches_free(fleet->searches);
    free(fleet->processes);
    free((void *)fleet->ranked);
    free(fleet->versions);
    free(fleet->findings);
    free(fleet->copies);
    free(fleet->cause);
    free(fleet->verdict);
    *fleet = (gcd_fleet){0};
}
