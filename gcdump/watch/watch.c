#include "gcdump/watch/watch.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "gcdump/base/remedies.h"
#include "gcdump/collect/dated_name.h"

enum {
    COMPARED_DUMPS = 8,
    FAILURES_IN_A_ROW = 3,
    CHECK_INTERVAL_MS = 100,
};

typedef struct watch {
    gcd_target *target;
    const gcd_collect_options *collecting;
    const gcd_watch_options *options;
    gcd_schedule schedule;
    uint64_t dump_count;
    char **paths; /* The files that are kept, oldest first. */
    size_t path_count, path_capacity;
    gcd_collect_method method; /* That of the last dump. */
    gcd_columns samples;       /* Of allocations since the last dump, for the next. */
    gcd_series series;         /* The latest whole dumps. */
    bool has_compared;
    uint64_t suspects_hash;
} watch;

static bool is_cancelled(const watch *w)
{
    return w->collecting->cancelled && *w->collecting->cancelled;
}

/* GCD_NOT_DUE means that the watch is over. */
static gcd_occasion await_occasion(watch *w)
{
    while (!is_cancelled(w)) {
        if (!gcd_target_refresh(w->target)) {
            gcd_notify(w->collecting->observer, GCD_NOTICE, "process %d has ended: %s",
                       w->target->process.pid, gcd_describe_ending(&w->target->exit_watch).text);
            break;
        }
        gcd_occasion occasion = gcd_schedule_due(&w->schedule, ep_now_ns(), w->target->process.rss_bytes);
        if (occasion != GCD_NOT_DUE)
            return occasion;
        (void)poll(NULL, 0, CHECK_INTERVAL_MS);
    }
    return GCD_NOT_DUE;
}

/* Between dumps only, and for no longer than the interval. */
static void sample_allocations(watch *w)
{
    uint64_t duration = w->collecting->allocations_ns;
    if (duration == 0 || w->dump_count == 0 || is_cancelled(w))
        return;
    if (w->schedule.interval_ns != 0)
        duration = MIN(duration, MAX(w->schedule.interval_ns, w->schedule.min_interval_ns));
    ep_error error;
    if (!gcd_attach_allocations(w->target, w->collecting, duration, &w->samples, &error) &&
        !is_cancelled(w) && gcd_target_refresh(w->target))
        gcd_notify(w->collecting->observer, GCD_WARNING, "no allocation sites this time: %s", error.message);
}

static void drop_surplus_file(watch *w)
{
    if (w->path_count <= w->options->kept_files || w->path_count < 2)
        return;
    size_t dropped = w->options->kept_files > 1 ? 1 : 0;
    (void)unlink(w->paths[dropped]);
    free(w->paths[dropped]);
    w->path_count--;
    memmove(&w->paths[dropped], &w->paths[dropped + 1], (w->path_count - dropped) * sizeof *w->paths);
}

/* Adds the dump's file to the paths. */
static bool take_dump(watch *w, gcd_collection *result, ep_error *error)
{
    char ending[40];
    (void)snprintf(ending, sizeof ending, "_%03llu.gcdump", (unsigned long long)w->dump_count + 1);
    char *path = gcd_dated_name(w->options->folder, w->target->facts.pid, ending);
    if (!path || !ep_array_reserve(&w->paths, &w->path_capacity, w->path_count + 1, sizeof *w->paths)) {
        free(path);
        return ep_fail_memory(error, "a file's name");
    }
    gcd_collect_options collecting = *w->collecting;
    collecting.output = path;
    /* Dumps by one method compare best, but not at the process's peril. */
    collecting.follows_events = w->method == GCD_COLLECT_EVENTS && collecting.method == GCD_COLLECT_AUTO &&
                                !gcd_options_concern_trace(&collecting);
    if (!collecting.follows_events)
        collecting.method = w->method;
    collecting.first_of_series = w->dump_count == 0;
    collecting.allocations_ns = 0;
    collecting.attachments = &w->samples;
    /* Each file carries on every name that the series has learnt. The user may have moved it. */
    if (w->method == GCD_COLLECT_EVENTS && w->path_count > 0 &&
        access(w->paths[w->path_count - 1], R_OK) == 0)
        collecting.names_from = w->paths[w->path_count - 1];

    gcd_poller_start(&w->target->poller, w->collecting);
    w->schedule.started_ns = ep_now_ns();
    bool taken = gcd_collect_to_file(w->target, &collecting, result, error);
    w->schedule.ended_ns = ep_now_ns();
    gcd_columns_free(&w->samples);
    w->schedule.pause_ns = taken ? result->facts.process.pause_ns + result->later_pause_ns : 0;
    if (!taken) {
        free(path);
        return false;
    }
    if (collecting.follows_events && result->method != GCD_COLLECT_EVENTS)
        gcd_notify(
            collecting.observer, GCD_NOTICE,
            "the runtime's events are no longer safe for this process, so its memory is read from now on");
    w->method = result->method;
    (void)gcd_target_refresh(w->target);
    w->schedule.rss_after = w->target->process.rss_bytes;
    w->paths[w->path_count++] = path;
    w->dump_count++;
    drop_surplus_file(w);
    return true;
}

static bool add_to_series(watch *w, const gcd_watch_round *round, ep_error *error)
{
    gcd_heap heap;
    if (!gcd_check_our_room(gcd_estimate_analysis(round->facts->totals.objects), error) ||
        !gcd_heap_load(&heap, round->path, &(gcd_load_options){.addresses = true, .fields = true}, error))
        return false;
    bool added =
        gcd_series_add(&w->series, &heap, round->path, GCD_SUMMARY_FULL, w->collecting->observer, error);
    gcd_heap_free(&heap);
    if (w->series.count > COMPARED_DUMPS)
        gcd_series_drop_oldest(&w->series);
    return added;
}

/* The same for the same types in any order. */
static uint64_t hash_suspects(const gcd_leaks *leaks)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < leaks->suspect_count; i++) {
        uint64_t hash = 1;
        for (const char *letter = leaks->suspects[i].type->name; *letter; letter++)
            hash = hash * 131 + (uint8_t)*letter;
        sum += hash;
    }
    return sum;
}

/* True if `found` was filled. Objects that a dump lost would look like a heap that shrank and
 * grew, so it is left out. One dump is worth searching only when its size raised the alarm. */
static bool find_leaks(watch *w, const gcd_watch_round *round, gcd_judgement *found)
{
    if (round->facts->verdict.completeness == GCD_INCOMPLETE)
        return false;
    ep_error error;
    bool added = add_to_series(w, round, &error);
    if (added && w->series.count == 1 && round->occasion != GCD_DUE_BY_RSS)
        return false;
    if (added && gcd_judge_series(&w->series, &w->options->leaks, found, &error))
        return true;
    gcd_notify(w->collecting->observer, GCD_WARNING, "%s was not searched for leaks: %s", round->path,
               error.message);
    return false;
}

static bool report_dump(watch *w, gcd_occasion occasion, const gcd_facts *facts, ep_error *error)
{
    gcd_watch_round round = {
        .number = w->dump_count, .occasion = occasion, .path = w->paths[w->path_count - 1], .facts = facts};
    gcd_warn_of_verdict(w->collecting->observer, round.path, &facts->verdict);
    if (*facts->process.remark)
        gcd_notify(w->collecting->observer, GCD_WARNING, "%s", facts->process.remark);
    gcd_judgement found = {0};
    if (find_leaks(w, &round, &found)) {
        round.leaks = &found.leaks;
        round.trend = &found.trend;
        round.suspects_changed = !w->has_compared || w->suspects_hash != hash_suspects(&found.leaks);
        w->has_compared = true;
        w->suspects_hash = hash_suspects(&found.leaks);
    }
    bool reported = w->options->report(w->options->context, &round, error);
    gcd_judgement_free(&found);
    return reported;
}

static bool run_rounds(watch *w, ep_error *error)
{
    unsigned failures = 0;
    while (w->options->dump_limit == 0 || w->dump_count < w->options->dump_limit) {
        sample_allocations(w);
        gcd_occasion occasion = await_occasion(w);
        if (occasion == GCD_NOT_DUE)
            break;
        gcd_collection result;
        if (take_dump(w, &result, error)) {
            failures = 0;
            if (!report_dump(w, occasion, &result.facts, error))
                return false;
        } else if (error->status != EP_E_CANCELLED) {
            if (w->dump_count == 0 || ++failures == FAILURES_IN_A_ROW)
                return false;
            gcd_notify(w->collecting->observer, GCD_WARNING, "no dump this time: %s", error->message);
        }
    }
    return true;
}

/* The first dump may be hours away. */
static bool check_folder(const char *folder, ep_error *error)
{
    if (!*folder)
        folder = ".";
    int trial = mkdir(folder, S_IRWXU) == 0 || errno == EEXIST ? gcd_temporary_file(folder) : -1;
    if (trial < 0) {
        ep_error_set_errno(error, "cannot write dumps in %s", folder);
        ep_error_advise(error, "choose another folder");
        return false;
    }
    close(trial);
    return true;
}

bool gcd_watch(gcd_target *target, const gcd_collect_options *collecting, const gcd_watch_options *options,
               ep_error *error)
{
    if (options->schedule.rss_threshold != 0 && target->process.pid == 0)
        return ep_fail(
            error, EP_E_UNSUPPORTED,
            "the process does not show in /proc, so its RSS cannot be watched; " GCD_REMEDY_INTERVAL);
    if (!check_folder(options->folder, error))
        return false;
    watch w = {.target = target,
               .collecting = collecting,
               .options = options,
               .schedule = options->schedule,
               .method = collecting->method};
    bool watched = run_rounds(&w, error);
    gcd_series_free(&w.series);
    gcd_columns_free(&w.samples);
    for (size_t i = 0; i < w.path_count; i++)
        free(w.paths[i]);
    free(w.paths);
    return watched;
}
