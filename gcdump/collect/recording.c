#include "gcdump/collect/recording.h"

#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"

enum {
    STARTUP_REQUESTS = 10
};

static bool prepare_again(gcd_target *target, const gcd_collect_options *options, gcd_recording *attempt,
                          ep_error *error)
{
    gcd_collect_options by_events = *options;
    by_events.method = GCD_COLLECT_EVENTS;
    return gcd_forecast_dump(target, &by_events, &attempt->forecast, error) &&
           gcd_forecast_accept(target, &by_events, &attempt->forecast, &attempt->process, error);
}

/* On failure the spool is closed. */
static bool record_once(gcd_target *target, gcd_recording *attempt, ep_error *error)
{
    gcd_forecast *forecast = &attempt->forecast;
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
static bool record_in_a_known_mode(gcd_target *target, const gcd_collect_options *options,
                                   gcd_recording *attempt, ep_error *error)
{
    if (record_once(target, attempt, error))
        return true;
    if (error->status != EP_E_UNSUPPORTED || !attempt->forecast.plan.blocking)
        return false;
    if (options->buffering == GCD_BUFFERING_BLOCK)
        return ep_fail(error, EP_E_UNSUPPORTED,
                       "this runtime has no blocking mode, which came with .NET 11; " GCD_REMEDY_NO_BLOCKING);
    attempt->forecast.situation.blocking_refused = true;
    return prepare_again(target, options, attempt, error) && record_once(target, attempt, error);
}

static bool was_ignored(const gcd_trace_progress *progress)
{
    return progress->stream_ended && !progress->gc_started && !progress->dump_failed &&
           progress->objects == 0 && progress->lost_events == 0;
}

/* A runtime that is still starting ignores the request. That costs it no pause, so we ask again. */
static bool record_once_started(gcd_target *target, const gcd_collect_options *options,
                                gcd_recording *attempt, ep_error *error)
{
    for (int request = 1; record_in_a_known_mode(target, options, attempt, error); request++) {
        if (!was_ignored(&attempt->capture.progress) || request == STARTUP_REQUESTS)
            return true;
        gcd_spool_close(&attempt->forecast.spool);
        if (!gcd_poller_step(&target->poller, error) || !prepare_again(target, options, attempt, error))
            break;
    }
    return false;
}

bool gcd_arrived_whole(const gcd_trace_progress *progress)
{
    return progress->dump_ended && progress->stream_ended && !progress->dump_failed &&
           progress->lost_events == 0;
}

/* Leaves the fuller of the two attempts in *best. False if there is no point in another. */
static bool try_again(gcd_target *target, const gcd_collect_options *options, gcd_recording *best)
{
    gcd_recording next = {.forecast.situation = best->forecast.situation, .attempts = best->attempts};
    next.forecast.situation.losses = best->attempts;
    gcd_notify(options->observer, GCD_NOTICE, "part of the dump was lost; trying again (%u of %u)",
               best->attempts, options->retries);
    ep_error error;
    if (!prepare_again(target, options, &next, &error) ||
        !record_in_a_known_mode(target, options, &next, &error)) {
        gcd_notify(options->observer, GCD_WARNING, "keeping the earlier attempt: %s", error.message);
        return false;
    }
    bool better = gcd_arrived_whole(&next.capture.progress) ||
                  next.capture.progress.objects >= best->capture.progress.objects;
    gcd_spool_close(better ? &best->forecast.spool : &next.forecast.spool);
    if (better)
        *best = next;
    best->attempts++;
    return true;
}

static bool check_for_objects(gcd_target *target, const gcd_trace_progress *progress, ep_error *error)
{
    if (progress->objects > 0 || progress->dump_ended)
        return true;
    if (progress->dump_failed)
        return ep_fail(error, EP_E_SYSTEM, "the runtime could not take the dump: %s", progress->failure);
    if (progress->lost_events > 0)
        return ep_fail(
            error, EP_E_LIMIT,
            "the whole dump was lost to a full buffer; give the process more memory, or " GCD_REMEDY_BUFFER);
    ep_error_set(error, EP_E_NOT_FOUND,
                 "the runtime sent no heap dump; if it was starting or shutting down, try again");
    gcd_target_explain(target, error);
    return false;
}

/* What did arrive is written, but the process's end is the news. */
static bool warn_if_ended(gcd_target *target, const gcd_collect_options *options, const gcd_capture *capture)
{
    if ((capture->progress.stream_ended && !capture->lost_contact) || !gcd_target_has_ended(target))
        return false;
    ep_error ending;
    gcd_target_explain_ending(target, "during the dump", &ending);
    if (capture->progress.objects > 0)
        gcd_notify(options->observer, GCD_WARNING, "%s", ending.message);
    return true;
}

bool gcd_record_trace(gcd_target *target, const gcd_collect_options *options, gcd_recording *recording,
                      ep_error *error)
{
    const gcd_trace_progress *progress = &recording->capture.progress;
    gcd_spool *spool = &recording->forecast.spool;
    uint64_t private_bytes = target->process.private_bytes;
    if (!record_once_started(target, options, recording, error))
        return false;
    recording->attempts = 1;
    bool may_retry = !warn_if_ended(target, options, &recording->capture);
    while (may_retry && recording->attempts <= options->retries && !gcd_arrived_whole(progress))
        may_retry = try_again(target, options, recording);
    gcd_notify(options->observer, GCD_DETAIL, "received %s objects in a trace of %s",
               gcd_count_text(progress->objects).text, gcd_bytes_text(spool->size).text);
    if (gcd_arrived_whole(progress))
        target->earlier = (gcd_earlier_dump){private_bytes, spool->size, progress->references};
    if (gcd_spool_keep(spool, error) && check_for_objects(target, progress, error))
        return true;
    gcd_spool_close(spool);
    return false;
}
