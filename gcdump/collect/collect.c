#include "gcdump/collect/collect.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "gcdump/base/units.h"

enum {
    STARTUP_REQUESTS = 10
};

/* One attempt at a dump. */
typedef struct recording {
    gcd_forecast forecast;
    gcd_capture capture;
    gcd_process_facts process;
} recording;

/* Opens the spool, and plans by the figures of this moment. */
static bool prepare(gcd_target *target, const gcd_collect_options *options, gcd_forecast *forecast,
                    ep_error *error)
{
    if (!gcd_target_refresh(target)) {
        gcd_target_explain(target, error);
        return false;
    }
    gcd_situation *situation = &forecast->situation;
    gcd_spool *spool = &forecast->spool;
    situation->runtime = target->runtime;
    situation->estimate = gcd_estimate_dump(&target->runtime, target->process.private_bytes);
    const gcd_estimate *estimate = &situation->estimate;
    if (!gcd_spool_open(spool, options, estimate->trace_bytes + estimate->dump_bytes, error))
        return false;
    if (target->process.pid != 0)
        situation->room = gcd_measure_memory_room("/proc", target->process.pid);
    if (spool->in_memory)
        situation->our_room = gcd_measure_memory_room("/proc", 0);
    situation->spool_folder = gcd_spool_place(spool);
    situation->spool_free_bytes = spool->free_bytes;
    situation->spool_in_memory = spool->in_memory;
    situation->output_beside_spool = spool->beside_output;
    gcd_make_plan(situation, options, &forecast->plan);
    spool->limit = forecast->plan.spool_limit;
    return true;
}

bool gcd_collect_forecast(gcd_target *target, const gcd_collect_options *options, gcd_forecast *forecast,
                          ep_error *error)
{
    *forecast = (gcd_forecast){0};
    if (!prepare(target, options, forecast, error))
        return false;
    gcd_spool_close(&forecast->spool);
    return true;
}

static void announce(const gcd_observer *observer, const gcd_forecast *forecast)
{
    const gcd_plan *plan = &forecast->plan;
    gcd_notify(observer, GCD_DETAIL, "using %s and a %sbuffer of %u MB: %s",
               plan->sessions == 1 ? "one session" : "two sessions", plan->blocking ? "blocking " : "",
               plan->buffer_mb, plan->reason);
    if (*forecast->spool.folder)
        gcd_notify(observer, GCD_DETAIL, "spooling in %s%s", forecast->spool.folder,
                   forecast->spool.in_memory ? ", which is memory" : "");
    else
        gcd_notify(observer, GCD_NOTICE,
                   "no folder can be written, so the trace is spooled in memory; to avoid that, mount a "
                   "writable folder and name it with --spool-dir");
    if (plan->objection.status != EP_OK)
        gcd_notify(observer, GCD_WARNING, "going ahead against the estimates, as forced");
}

/* Takes attempt->forecast.situation for what earlier attempts have shown. On success the spool is open. */
static bool record_once(gcd_target *target, const gcd_collect_options *options, recording *attempt,
                        ep_error *error)
{
    gcd_forecast *forecast = &attempt->forecast;
    if (!prepare(target, options, forecast, error))
        return false;
    if (forecast->plan.objection.status != EP_OK && !options->force) {
        *error = forecast->plan.objection;
        gcd_spool_close(&forecast->spool);
        return false;
    }
    announce(options->observer, forecast);
    attempt->process = target->facts;
    attempt->process.rss_bytes = target->process.rss_bytes;
    attempt->process.memory_limit_bytes = forecast->situation.room.limit_bytes;
    if (gcd_capture_dump(target, &forecast->plan, &forecast->spool, &attempt->capture, error))
        return true;
    gcd_target_explain(target, error);
    /* Even part of a trace may be what the user needs to see. */
    if (forecast->situation.losses == 0 && forecast->spool.size > 0)
        (void)gcd_spool_keep(&forecast->spool, NULL);
    gcd_spool_close(&forecast->spool);
    return false;
}

/* A runtime turns down a command that it does not know before it does anything else. */
static bool record_in_a_known_mode(gcd_target *target, const gcd_collect_options *options, recording *attempt,
                                   ep_error *error)
{
    if (record_once(target, options, attempt, error))
        return true;
    if (error->status != EP_E_UNSUPPORTED || !attempt->forecast.plan.blocking)
        return false;
    if (options->buffering == GCD_BUFFERING_BLOCK)
        return ep_fail(error, EP_E_UNSUPPORTED,
                       "this runtime has no blocking mode, which came with .NET 11; leave out --buffering");
    attempt->forecast.situation.blocking_refused = true;
    return record_once(target, options, attempt, error);
}

static bool was_ignored(const gcd_trace_progress *progress)
{
    return progress->stream_ended && !progress->gc_started && !progress->dump_failed &&
           progress->objects == 0 && progress->lost_events == 0;
}

/* A runtime that is still starting ignores the request. That costs it no pause, so we ask again. */
static bool record_once_started(gcd_target *target, const gcd_collect_options *options, recording *attempt,
                                ep_error *error)
{
    for (int request = 1; record_in_a_known_mode(target, options, attempt, error); request++) {
        if (!was_ignored(&attempt->capture.progress) || request == STARTUP_REQUESTS)
            return true;
        gcd_spool_close(&attempt->forecast.spool);
        if (!gcd_poller_step(&target->poller, error))
            break;
    }
    return false;
}

static bool arrived_whole(const gcd_trace_progress *progress)
{
    return progress->dump_ended && progress->stream_ended && !progress->dump_failed &&
           progress->lost_events == 0;
}

/* Leaves the fuller of the two attempts in *best. False if there is no point in another. */
static bool try_again(gcd_target *target, const gcd_collect_options *options, recording *best,
                      unsigned losses)
{
    recording next = {.forecast.situation = best->forecast.situation};
    next.forecast.situation.losses = losses;
    gcd_notify(options->observer, GCD_NOTICE, "part of the dump was lost; trying again (%u of %u)", losses,
               options->retries);
    ep_error error;
    if (!record_in_a_known_mode(target, options, &next, &error)) {
        gcd_notify(options->observer, GCD_WARNING, "keeping the earlier attempt: %s", error.message);
        return false;
    }
    bool better = arrived_whole(&next.capture.progress) ||
                  next.capture.progress.objects >= best->capture.progress.objects;
    gcd_spool_close(better ? &best->forecast.spool : &next.forecast.spool);
    if (better)
        *best = next;
    return true;
}

static bool check_for_objects(gcd_target *target, const gcd_trace_progress *progress, ep_error *error)
{
    if (progress->objects > 0 || progress->dump_ended)
        return true;
    if (progress->dump_failed)
        return ep_fail(error, EP_E_SYSTEM, "the runtime could not take the dump: %s", progress->failure);
    if (progress->lost_events > 0)
        return ep_fail(error, EP_E_LIMIT,
                       "the whole dump was lost to a full buffer; give the process more memory, or raise "
                       "--buffer-size");
    ep_error_set(error, EP_E_NOT_FOUND,
                 "the runtime sent no heap dump; if it was starting or shutting down, try again");
    gcd_target_explain(target, error);
    return false;
}

/* On success the caller closes the spool. */
static bool record(gcd_target *target, const gcd_collect_options *options, recording *best,
                   unsigned *attempts, ep_error *error)
{
    *best = (recording){0};
    if (!record_once_started(target, options, best, error))
        return false;
    *attempts = 1;
    while (*attempts <= options->retries && !arrived_whole(&best->capture.progress) &&
           try_again(target, options, best, *attempts))
        ++*attempts;
    gcd_notify(options->observer, GCD_DETAIL, "received %s objects in a trace of %s",
               gcd_count_text(best->capture.progress.objects).text,
               gcd_bytes_text(best->forecast.spool.size).text);
    if (gcd_spool_keep(&best->forecast.spool, error) &&
        check_for_objects(target, &best->capture.progress, error))
        return true;
    gcd_spool_close(&best->forecast.spool);
    return false;
}

/* The process has been paused for this trace, so it is not thrown away for want of a .gcdump. */
static void rescue_trace(const gcd_spool *spool, const gcd_collect_options *options, ep_error *error)
{
    if (options->kept_trace) {
        ep_error_advise(error, "the trace is in %s, which every gcdump command reads", options->kept_trace);
        return;
    }
    char *path = NULL;
    bool to_disk = strcmp(options->output, "-") != 0 && !spool->output_in_memory;
    if (to_disk && asprintf(&path, "%s.nettrace", options->output) < 0)
        path = NULL;
    if (path && gcd_spool_copy(spool, path, NULL))
        ep_error_advise(error, "the trace is in %s, which every gcdump command reads", path);
    else
        ep_error_advise(error, "--trace-only writes the trace itself, which every gcdump command reads");
    free(path);
}

bool gcd_check_shared_room(const gcd_target *target, const gcd_collect_options *options, uint64_t needed,
                           ep_error *error)
{
    if (options->force || target->process.pid == 0)
        return true;
    gcd_memory_room room = gcd_measure_memory_room("/proc", target->process.pid);
    return !room.known || !room.shared || needed <= room.free_bytes ||
           ep_fail(error, EP_E_LIMIT,
                   "working on the dump here takes about %s, and only %s is free of the memory that gcdump "
                   "shares with the process",
                   gcd_bytes_text(needed).text, gcd_bytes_text(room.free_bytes).text);
}

static bool assemble(const gcd_target *target, const recording *taken, const gcd_collect_options *options,
                     gcd_collection *result, ep_error *error)
{
    const gcd_trace_progress *progress = &taken->capture.progress;
    gcd_convert_options how = {
        .names_from = options->names_from, .observer = options->observer, .process = &taken->process};
    gcd_conversion conversion = {0};
    const gcd_spool *spool = &taken->forecast.spool;
    uint64_t needed = gcd_estimate_conversion(progress->objects, spool->output_in_memory ? spool->size : 0);
    bool has_room = gcd_check_shared_room(target, options, needed, error);
    if (has_room && gcd_convert_descriptor(spool->fd, options->output, &how, &conversion, error)) {
        result->facts = conversion.facts;
        result->file_size = conversion.file_size;
        return true;
    }
    if (!has_room || conversion.too_large || error->status == EP_E_MEMORY || options->kept_trace)
        rescue_trace(spool, options, error);
    return false;
}

static bool hand_over_trace(const recording *taken, const gcd_collect_options *options,
                            gcd_collection *result, ep_error *error)
{
    const gcd_trace_progress *progress = &taken->capture.progress;
    gcd_verdict *verdict = &result->facts.verdict;
    result->facts.process = taken->process;
    result->facts.totals.objects = progress->objects;
    result->file_size = taken->forecast.spool.size;
    if (!arrived_whole(progress)) {
        *verdict = (gcd_verdict){.completeness = GCD_INCOMPLETE,
                                 .lost_events = progress->lost_events,
                                 .reason = "part of the trace was lost",
                                 .advice = "`gcdump info` says how much"};
    }
    return gcd_spool_copy(&taken->forecast.spool, options->output, error);
}

/* A mistyped path should not cost the process a pause. */
static bool check_files(const gcd_collect_options *options, ep_error *error)
{
    if (options->kept_trace && options->output && strcmp(options->kept_trace, options->output) == 0)
        return ep_fail(error, EP_E_ARGUMENT,
                       "the dump would replace the trace; give --keep-trace and -o different names");
    struct stat status;
    if (options->names_from && strcmp(options->names_from, "-") != 0 &&
        stat(options->names_from, &status) != 0)
        return ep_fail_errno(error, "cannot take names from %s", options->names_from);
    if (!options->output || (stat(options->output, &status) == 0 && S_ISFIFO(status.st_mode)))
        return true; /* Closing a pipe would end its reader. */
    gcd_output_file trial;
    bool writable = gcd_output_open(&trial, options->output, error);
    gcd_output_abandon(&trial);
    return writable;
}

bool gcd_collect_to_file(gcd_target *target, const gcd_collect_options *options, gcd_collection *result,
                         ep_error *error)
{
    recording taken;
    *result = (gcd_collection){0};
    if (!check_files(options, error) || !record(target, options, &taken, &result->attempts, error))
        return false;
    if (gcd_stopping_collects(&target->runtime))
        result->later_pause_ns = taken.capture.stopping_ns;
    bool written = options->trace_only ? hand_over_trace(&taken, options, result, error)
                                       : assemble(target, &taken, options, result, error);
    gcd_spool_close(&taken.forecast.spool);
    return written;
}

bool gcd_collect_to_memory(gcd_target *target, const gcd_collect_options *options,
                           const gcd_load_options *load_options, gcd_heap *dump, ep_error *error)
{
    recording taken;
    unsigned attempts = 0;
    if (!check_files(options, error) || !record(target, options, &taken, &attempts, error))
        return false;
    bool loaded =
        gcd_check_shared_room(target, options, gcd_estimate_analysis(taken.capture.progress.objects), error);
    if (!loaded)
        ep_error_advise(error, "use `gcdump collect`, and analyse the file elsewhere");
    loaded = loaded && gcd_heap_load_descriptor(dump, taken.forecast.spool.fd, load_options, error);
    gcd_spool_close(&taken.forecast.spool);
    if (loaded)
        gcd_process_facts_overlay(&dump->facts.process, &taken.process);
    return loaded;
}
