/* Dumps a process again and again: when the next dump is due, which files are kept, and the loop. */
#include "gcdump/watch/watch.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <malloc.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "gcdump/base/files.h"
#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"
#include "gcdump/collect/spool.h"
#include "gcdump/process/memory_room.h"

/* When a watch takes its next dump. */

#define USUAL_MIN_INTERVAL (60 * EP_SECOND_NS)

/* Of the limit, so that a few dumps span the whole way. */
#define LEAST_EARLY_STEP 0.05
#define LEAST_LATE_STEP 0.01

enum {
    REST_PER_PAUSE = 9, /* So the process is paused for a tenth of the time at most. */
    GROWTH_DIVISOR = 10,
    MOST_DOUBLINGS = 6,
};

/* The kernel does not wait a minute, so near the limit only the pause and failures call for a rest. */
static bool has_rested(const gcd_schedule *schedule, uint64_t now_ns, bool is_urgent)
{
    if (schedule->started_ns == 0)
        return true;
    uint64_t rest = now_ns - schedule->ended_ns;
    if (schedule->min_interval_ns != 0)
        return rest >= schedule->min_interval_ns;
    if (rest < REST_PER_PAUSE * schedule->pause_ns)
        return false;
    if (is_urgent)
        return schedule->failures == 0 || rest >= EP_SECOND_NS << MIN(schedule->failures - 1, MOST_DOUBLINGS);
    return now_ns - schedule->started_ns >=
           (schedule->interval_ns ? MIN(schedule->interval_ns, USUAL_MIN_INTERVAL) : USUAL_MIN_INTERVAL);
}

/* Each dump comes when half of the way to the threshold is gone, since .NET may run out of memory by its own
 * limit before that; and past the threshold when a third of what is left is gone. */
static gcd_occasion due_by_share(const gcd_schedule *schedule, double level)
{
    double limit = (double)schedule->limit_bytes, last = (double)schedule->level_before;
    double threshold = schedule->limit_share * limit;
    if (threshold == 0)
        return GCD_NOT_DUE;
    if (last >= threshold)
        return level >= last + fmax((limit - last) / 3, LEAST_LATE_STEP * limit) ? GCD_DUE_BY_RSS
                                                                                 : GCD_NOT_DUE;
    if (level >= threshold)
        return GCD_DUE_BY_RSS;
    double next = last + fmax((threshold - last) / 2, LEAST_EARLY_STEP * limit);
    bool is_worthwhile = last == 0 || (level >= next && next + LEAST_EARLY_STEP * limit <= threshold);
    return is_worthwhile && schedule->may_dump_early ? GCD_DUE_EARLY : GCD_NOT_DUE;
}

gcd_occasion gcd_schedule_due(const gcd_schedule *schedule, uint64_t now_ns, uint64_t level)
{
    gcd_occasion by_share = due_by_share(schedule, (double)level);
    if (by_share != GCD_NOT_DUE && has_rested(schedule, now_ns, true))
        return by_share;
    if (!has_rested(schedule, now_ns, false))
        return GCD_NOT_DUE;
    uint64_t threshold = schedule->rss_threshold;
    if (threshold != 0 && schedule->rss_after >= threshold)
        threshold = schedule->rss_after + schedule->rss_after / GROWTH_DIVISOR;
    if (threshold != 0 && level >= threshold)
        return GCD_DUE_BY_RSS;
    bool on_time = schedule->interval_ns != 0 &&
                   (schedule->started_ns == 0 || now_ns - schedule->started_ns >= schedule->interval_ns);
    return on_time ? GCD_DUE_BY_CLOCK : GCD_NOT_DUE;
}

/* The files that a watch has written, kept within a number and a size. */

/* A process that restarts for ever leaves so many runs' worth of files. */
#define KEPT_RUNS 3

static uint64_t size_of_dumps_in(const char *folder)
{
    uint64_t size = 0;
    DIR *listing = opendir(folder);
    struct stat status;
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (fnmatch("*.gcdump", entry->d_name, 0) == 0 &&
            fstatat(dirfd(listing), entry->d_name, &status, 0) == 0)
            size += (uint64_t)status.st_size;
    if (listing)
        closedir(listing);
    return size;
}

bool gcd_shelf_open(gcd_shelf *shelf, const char *folder, size_t files_per_run, uint64_t budget,
                    ep_error *error)
{
    *shelf = (gcd_shelf){.files_per_run = files_per_run};
    if (!*folder)
        folder = ".";
    int trial = mkdir(folder, S_IRWXU) == 0 || errno == EEXIST ? gcd_temporary_file(folder) : -1;
    if (trial < 0) {
        ep_error_set_errno(error, "cannot write dumps in %s", folder);
        ep_error_advise(error, "choose another folder");
        return false;
    }
    shelf->budget =
        budget ? budget - MIN(budget, size_of_dumps_in(folder)) : gcd_file_system_of(trial).free_bytes / 2;
    close(trial);
    return true;
}

void gcd_shelf_close(gcd_shelf *shelf)
{
    for (size_t i = 0; i < shelf->count; i++)
        free(shelf->items[i].path);
    free(shelf->items);
    *shelf = (gcd_shelf){0};
}

/* What a file is worth. Two dumps of a run that has ended are the evidence of why it did. */
typedef enum worth {
    ALONE_IN_OLD_RUN,
    WITHIN_A_RUN,
    END_OF_OLD_RUN,
    FIRST_OF_THIS_RUN,
    NEWEST_OF_THIS_RUN,
} worth;

static worth worth_of(const gcd_shelf *shelf, size_t index, unsigned run)
{
    const gcd_shelved *file = &shelf->items[index];
    bool is_first = index == 0 || file[-1].run != file->run;
    bool is_last = index + 1 == shelf->count || file[1].run != file->run;
    if (!is_first && !is_last)
        return WITHIN_A_RUN;
    if (file->run != run)
        return is_first && is_last ? ALONE_IN_OLD_RUN : END_OF_OLD_RUN;
    return is_last ? NEWEST_OF_THIS_RUN : FIRST_OF_THIS_RUN;
}

static void drop(gcd_shelf *shelf, size_t index)
{
    (void)unlink(shelf->items[index].path);
    free(shelf->items[index].path);
    shelf->count--;
    memmove(&shelf->items[index], &shelf->items[index + 1], (shelf->count - index) * sizeof *shelf->items);
}

static void trim(gcd_shelf *shelf, unsigned run, uint64_t room, worth spared)
{
    while (shelf->count > 0) {
        uint64_t size = room;
        size_t least = 0;
        for (size_t i = 0; i < shelf->count; i++) {
            size += shelf->items[i].size;
            least = worth_of(shelf, i, run) < worth_of(shelf, least, run) ? i : least;
        }
        bool fits = size <= shelf->budget && (shelf->count - 1) / KEPT_RUNS < shelf->files_per_run;
        if (fits || worth_of(shelf, least, run) >= spared)
            return;
        drop(shelf, least);
    }
}

void gcd_shelf_make_room(gcd_shelf *shelf, unsigned run, uint64_t size)
{
    trim(shelf, run, size, FIRST_OF_THIS_RUN);
}

bool gcd_shelf_add(gcd_shelf *shelf, gcd_shelved file)
{
    if (!ep_array_reserve(&shelf->items, &shelf->capacity, shelf->count + 1, sizeof file))
        return false;
    size_t first = shelf->count;
    shelf->items[shelf->count++] = file;
    while (first > 0 && shelf->items[first - 1].run == file.run)
        first--;
    if (shelf->count - first > shelf->files_per_run)
        drop(shelf, shelf->files_per_run > 1 ? first + 1 : first);
    trim(shelf, file.run, 0, NEWEST_OF_THIS_RUN);
    return true;
}

/* NULL if the run has no file. */
static const gcd_shelved *shelf_newest(const gcd_shelf *shelf, unsigned run)
{
    return shelf->count > 0 && shelf->items[shelf->count - 1].run == run ? &shelf->items[shelf->count - 1]
                                                                         : NULL;
}

/* The watch itself. */

/* A runtime that has only just started has nothing to compare with. */
#define START_UP_MS 3000
/* A sidecar may start before its service. */
#define FIRST_PATIENCE (30 * EP_SECOND_NS)

enum {
    LEAST_MAPPED_BLOCK = 128 << 10,
    COMPARED_DUMPS = 8,
    FAILURES_IN_A_ROW = 3,
    CHECK_INTERVAL_MS = 100,
    SEARCH_INTERVAL_MS = 500,
    RATE_DUMPS = 4, /* The rate of growth is taken over the latest so many. */
};

typedef struct reading {
    uint64_t time_ns, charge;
    uint64_t our_part; /* Of the charge. It does not go on growing. */
} reading;

/* One process, from when it is found to its end. */
typedef struct run {
    gcd_target *target;
    gcd_schedule schedule;
    uint64_t met_ns, dump_count;
    uint64_t charge, level;       /* As they were last read. */
    reading readings[RATE_DUMPS]; /* At the latest dumps, newest first. */
    gcd_sampling sampling;
    uint64_t our_part;
    gcd_collect_method method; /* That of the last dump. */
    gcd_series series;         /* The latest whole dumps. */
    gcd_summary profile;       /* Of the newest, to take the place of its full summary once that is judged. */
    bool has_profile, has_compared;
    uint64_t findings_hash;
} run;

typedef struct watch {
    const gcd_collect_options *collecting;
    const gcd_watch_options *options;
    gcd_shelf shelf;
    uint64_t dump_count;
    unsigned run_number;
    run now;
} watch;

static bool is_over(const watch *w)
{
    return (w->collecting->cancelled && *w->collecting->cancelled) ||
           (w->options->dump_limit != 0 && w->dump_count >= w->options->dump_limit);
}

static bool is_by_share(const watch *w)
{
    return w->options->schedule.limit_share > 0;
}

/* Waiting for the next dump. */

/* The limit is read each time, since a pod can be resized in place. */
static void read_charge(run *now)
{
    if (now->target->process.pid == 0)
        return;
    gcd_memory_room room = gcd_measure_memory_room("/proc", now->target->process.pid);
    now->schedule.limit_bytes = room.limit_bytes;
    now->charge = room.held_bytes;
    gcd_process us;
    now->our_part = room.shared && gcd_process_read(getpid(), &us) ? us.private_bytes : 0;
}

static bool has_started_up(const run *now)
{
    return now->target->facts.age_ms + (ep_now_ns() - now->met_ns) / EP_MILLISECOND_NS >= START_UP_MS ||
           (double)now->charge > now->schedule.limit_share * (double)now->schedule.limit_bytes / 2;
}

static gcd_occasion occasion_now(watch *w)
{
    run *now = &w->now;
    if (is_by_share(w))
        read_charge(now);
    now->level = is_by_share(w) ? now->charge : now->target->process.rss_bytes;
    /* The last dump that was asked for is left for the threshold. */
    now->schedule.may_dump_early = has_started_up(now) && w->dump_count + 1 != w->options->dump_limit;
    return gcd_schedule_due(&now->schedule, ep_now_ns(), now->level);
}

/* GCD_NOT_DUE means that the process has ended, or the watch is over. */
static gcd_occasion await_occasion(watch *w)
{
    while (!is_over(w) && gcd_target_refresh(w->now.target)) {
        gcd_occasion occasion = occasion_now(w);
        if (occasion != GCD_NOT_DUE)
            return occasion;
        gcd_sampler_bound_pauses(w->now.target->sampler);
        (void)poll(NULL, 0, CHECK_INTERVAL_MS);
    }
    return GCD_NOT_DUE;
}

static bool is_dump_due(void *context)
{
    watch *w = context;
    return gcd_target_refresh(w->now.target) && occasion_now(w) != GCD_NOT_DUE;
}

/* Between dumps only, and no longer than until the next is due. */
static void sample_allocations(watch *w)
{
    gcd_collect_options sampling = *w->collecting;
    sampling.is_dump_due = is_dump_due;
    sampling.context = w;
    if (sampling.allocations_ns == 0 || w->now.dump_count == 0)
        return;
    ep_error error;
    bool sampled = gcd_sample_target(w->now.target, &sampling, w->now.sampling, &error);
    gcd_poller_start(&w->now.target->poller, w->collecting);
    if (!sampled && !is_over(w) && gcd_target_refresh(w->now.target))
        gcd_notify(sampling.observer, GCD_WARNING, "no allocation sites this time: %s",
                   gcd_message_for(sampling.observer, &error).text);
}

/* Taking a dump. */

static bool collect(watch *w, const char *path, gcd_collection *result, ep_error *error)
{
    run *now = &w->now;
    gcd_collect_options collecting = *w->collecting;
    collecting.output = path;
    collecting.allocations_ns = 0;
    /* Each file carries on every name that the series has learnt. The user may have moved it. */
    const gcd_shelved *newest = shelf_newest(&w->shelf, w->run_number);
    if (now->method == GCD_COLLECT_EVENTS && newest && access(newest->path, R_OK) == 0)
        collecting.names_from = newest->path;

    gcd_poller_start(&now->target->poller, w->collecting);
    now->schedule.started_ns = ep_now_ns();
    bool taken = gcd_collect(now->target, &collecting, NULL, result, error);
    now->schedule.ended_ns = ep_now_ns();
    gcd_poller_start(&now->target->poller, w->collecting); /* It must not keep the copy. */
    now->schedule.pause_ns = result->pause_ns + result->later_pause_ns;
    if (taken) {
        now->method = result->method;
        now->sampling =
            (gcd_sampling){w->collecting->allocations_ns, result->pause_ns - result->following_pause_ns,
                           result->facts.totals.objects};
    }
    return taken;
}

/* A heap may have grown by all that the process has. */
static uint64_t likely_size(const watch *w)
{
    const gcd_shelved *newest = shelf_newest(&w->shelf, w->run_number);
    double growth = (double)w->now.target->process.rss_bytes / (double)MAX(w->now.schedule.rss_after, 1);
    return newest ? gcd_whole_amount((double)newest->size * MAX(growth, 1)) : 0;
}

/* Its file becomes the newest on the shelf. */
static bool take_dump(watch *w, gcd_collection *result, ep_error *error)
{
    run *now = &w->now;
    char ending[40];
    (void)snprintf(ending, sizeof ending, "_%03llu.gcdump", (unsigned long long)w->dump_count + 1);
    char *path = gcd_dated_name(w->options->folder, now->target->facts.pid, ending);
    gcd_shelf_make_room(&w->shelf, w->run_number, likely_size(w));
    bool taken = path ? collect(w, path, result, error) : ep_fail_memory(error, "a file's name");
    if (!taken || !gcd_shelf_add(&w->shelf, (gcd_shelved){path, result->file_size, w->run_number})) {
        free(path);
        return taken && ep_fail_memory(error, "a file's name");
    }
    if (w->shelf.count == 1 &&
        (result->file_size > w->shelf.budget || (now->dump_count > 0 && w->shelf.files_per_run > 1)))
        gcd_notify(
            w->collecting->observer, GCD_WARNING,
            "only the newest dump is kept: it takes %s, and the budget on disk leaves %s for all of them",
            gcd_bytes_text(result->file_size).text, gcd_bytes_text(w->shelf.budget).text);
    (void)gcd_target_refresh(now->target);
    now->schedule.rss_after = now->target->process.rss_bytes;
    now->schedule.level_before = MAX(now->schedule.level_before, MAX(now->level, 1));
    now->dump_count++;
    w->dump_count++;
    return true;
}

/* Judging it. */

static bool add_to_series(watch *w, const gcd_watch_round *round, ep_error *error)
{
    gcd_heap heap;
    gcd_series *series = &w->now.series;
    if (!gcd_check_our_room(gcd_estimate_analysis(round->facts->totals.objects), error) ||
        !gcd_heap_load(&heap, round->path, &(gcd_load_options){.addresses = true, .fields = true}, error))
        return false;
    bool added = gcd_series_add(series, &heap, round->path, GCD_SUMMARY_FULL, w->collecting->observer, error);
    w->now.has_profile = added && gcd_summarise(&heap, GCD_SUMMARY_PROFILE, &w->now.profile, NULL);
    gcd_heap_free(&heap);
    if (series->count > COMPARED_DUMPS)
        gcd_series_drop_oldest(series);
    return added;
}

/* The same for the same suspects in any order. The cause's name is static. */
static uint64_t hash_findings(const gcd_judgement *found)
{
    uint64_t sum = (uintptr_t)found->pace.cause + found->leaks.suspect_count;
    for (size_t i = 0; i < found->leaks.suspect_count; i++)
        sum += found->leaks.suspects[i].identity;
    return sum;
}

/* True if `found` was filled. Objects that a dump lost would look like a heap that shrank and grew, so it is
 * left out. One dump is worth searching only when its size raised the alarm. */
static bool judge(watch *w, const gcd_watch_round *round, gcd_judgement *found)
{
    if (round->facts->verdict.completeness == GCD_INCOMPLETE)
        return false;
    ep_error error;
    bool added = add_to_series(w, round, &error);
    if (added && w->now.series.count == 1 && round->occasion != GCD_DUE_BY_RSS)
        return false;
    if (added && gcd_judge_series(&w->now.series, &w->options->leaks, found, &error))
        return true;
    gcd_notify(w->collecting->observer, GCD_WARNING, "%s was not searched for leaks: %s", round->path,
               gcd_message_for(w->collecting->observer, &error).text);
    return false;
}

static gcd_outlook note_reading(run *now)
{
    memmove(now->readings + 1, now->readings, sizeof now->readings - sizeof *now->readings);
    now->readings[0] = (reading){now->schedule.started_ns, now->charge, now->our_part};
    const reading *oldest = &now->readings[MIN(now->dump_count, RATE_DUMPS) - 1];
    return gcd_outlook_of(now->schedule.limit_bytes,
                          ep_minus(oldest->charge + now->our_part, oldest->our_part), now->charge,
                          (now->readings->time_ns - oldest->time_ns) / EP_MILLISECOND_NS);
}

static bool report_dump(watch *w, gcd_occasion occasion, const gcd_facts *facts, ep_error *error)
{
    run *now = &w->now;
    gcd_watch_round round = {.number = w->dump_count,
                             .occasion = occasion,
                             .path = w->shelf.items[w->shelf.count - 1].path,
                             .facts = facts,
                             .outlook = note_reading(now)};
    gcd_warn_of_verdict(w->collecting->observer, round.path, facts);
    if (*facts->process.remark)
        gcd_notify(w->collecting->observer, GCD_WARNING, "%s", facts->process.remark);
    gcd_judgement found = {0};
    if (judge(w, &round, &found)) {
        round.found = &found;
        round.findings_changed = !now->has_compared || now->findings_hash != hash_findings(&found);
        now->has_compared = true;
        now->findings_hash = hash_findings(&found);
    }
    bool reported = w->options->report(w->options->context, &round, error);
    gcd_judgement_free(&found);
    if (now->has_profile) {
        gcd_summary_free(&now->series.summaries[now->series.count - 1]);
        now->series.summaries[now->series.count - 1] = now->profile;
        now->has_profile = false;
    }
    return reported;
}

/* Following a process, and the next. */

static bool gives_up(const watch *w)
{
    bool is_third = w->now.schedule.failures == FAILURES_IN_A_ROW;
    return is_by_share(w) ? w->dump_count == 0 && is_third : w->dump_count == 0 || is_third;
}

static bool follow_process(watch *w, ep_error *error)
{
    run *now = &w->now;
    while (!is_over(w)) {
        /* What the last round has freed may be the service's room. */
        (void)malloc_trim(0);
        sample_allocations(w);
        gcd_occasion occasion = await_occasion(w);
        if (occasion == GCD_NOT_DUE)
            break;
        read_charge(now);
        gcd_collection result;
        if (take_dump(w, &result, error)) {
            now->schedule.failures = 0;
            if (!report_dump(w, occasion, &result.facts, error))
                return false;
        } else if (error->status != EP_E_CANCELLED) {
            /* Where /proc does not show the process, only a dump finds out that it is gone. */
            if (now->target->process.pid == 0 && error->status == EP_E_NOT_FOUND && w->dump_count > 0)
                break;
            now->schedule.failures++;
            bool will_return = w->collecting->pid == 0 && !gcd_target_refresh(now->target);
            if (gives_up(w) && !will_return)
                return false;
            gcd_notify(w->collecting->observer, GCD_WARNING, "no dump this time: %s",
                       gcd_message_for(w->collecting->observer, error).text);
        }
    }
    return true;
}

static void announce(const watch *w)
{
    const gcd_schedule *schedule = &w->now.schedule;
    char when[256] = "";
    ep_buffer out = ep_buffer_over(when, sizeof when - 1);
    if (schedule->interval_ns)
        ep_buffer_printf(&out, " every %s%s", gcd_duration_text(schedule->interval_ns).text,
                         schedule->rss_threshold || is_by_share(w) ? " and" : "");
    if (schedule->rss_threshold)
        ep_buffer_printf(&out, " when its RSS passes %s", gcd_bytes_text(schedule->rss_threshold).text);
    if (is_by_share(w))
        ep_buffer_printf(&out, " early, and as its container passes %g%% of the %s limit (%s now)",
                         100 * schedule->limit_share, gcd_bytes_text(schedule->limit_bytes).text,
                         gcd_share_text((double)w->now.charge / (double)schedule->limit_bytes).text);
    gcd_notify(w->collecting->observer, GCD_NOTICE,
               "watching process %llu (%s), to dump it%s; Ctrl-C ends the watch",
               (unsigned long long)w->now.target->facts.pid, w->now.target->facts.name, when);
}

static bool check_level_shows(const watch *w, ep_error *error)
{
    const run *now = &w->now;
    if ((now->schedule.rss_threshold != 0 || is_by_share(w)) && now->target->process.pid == 0) {
        ep_error_set(error, EP_E_UNSUPPORTED,
                     "the process does not show in /proc, so its RSS cannot be watched");
        return gcd_advise(error, GCD_TRY_INTERVAL, "share its pid namespace, or {}");
    }
    if (is_by_share(w) && now->schedule.limit_bytes == 0) {
        ep_error_set(error, EP_E_UNSUPPORTED, "process %d has no memory limit that can be seen from here",
                     now->target->process.pid);
        return gcd_advise(error, GCD_TRY_INTERVAL, "give a size in place of the share, or {}");
    }
    return true;
}

/* After a restart any failure may pass: the process is missing, or starting, or its predecessor lingers. */
static gcd_target *find_process(const watch *w, ep_error *error)
{
    uint64_t deadline = ep_now_ns() + (is_by_share(w) && w->collecting->pid == 0 ? FIRST_PATIENCE : 0);
    ep_status said = w->run_number > 0 ? EP_E_NOT_FOUND : EP_OK;
    for (;;) {
        gcd_target *target = gcd_target_open(w->collecting, error);
        if (target || is_over(w) ||
            (w->run_number == 0 && (error->status != EP_E_NOT_FOUND || ep_now_ns() >= deadline)))
            return target;
        if (error->status != said)
            gcd_notify(w->collecting->observer, GCD_NOTICE, "still waiting: %s",
                       gcd_message_for(w->collecting->observer, error).text);
        said = error->status;
        (void)poll(NULL, 0, SEARCH_INTERVAL_MS);
    }
}

static bool watch_run(watch *w, ep_error *error)
{
    run *now = &w->now;
    *now = (run){.target = find_process(w, error), .schedule = w->options->schedule};
    if (!now->target)
        return is_over(w);
    now->met_ns = ep_now_ns();
    read_charge(now);
    bool ok = (w->run_number > 0 && !gcd_target_refresh(now->target)) || check_level_shows(w, error);
    if (ok) {
        announce(w);
        ok = follow_process(w, error);
    }
    if (ok && !is_over(w))
        gcd_notify(w->collecting->observer, GCD_NOTICE, "process %llu has ended: %s%s",
                   (unsigned long long)now->target->facts.pid,
                   now->target->process.pid ? gcd_describe_ending(&now->target->exit_watch).text
                                            : "its port is closed",
                   w->collecting->pid == 0 ? "; waiting for it to start again" : "");
    gcd_target_close(now->target);
    gcd_series_free(&now->series);
    w->run_number++;
    return ok;
}

bool gcd_watch(const gcd_collect_options *collecting, const gcd_watch_options *options, ep_error *error)
{
    watch w = {.collecting = collecting, .options = options};
    /* Otherwise glibc raises this, and then keeps up to 64 MB for each thread that malloc_trim misses. */
    (void)mallopt(M_MMAP_THRESHOLD, LEAST_MAPPED_BLOCK);
    /* The first dump may be hours away. */
    bool ok = gcd_shelf_open(&w.shelf, options->folder, options->kept_files, options->disk_budget, error);
    while (ok && !is_over(&w) && (w.run_number == 0 || collecting->pid == 0))
        ok = watch_run(&w, error);
    gcd_shelf_close(&w.shelf);
    return ok;
}
