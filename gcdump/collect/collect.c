#include "gcdump/collect/collect.h"

#include <errno.h>
#include <sys/stat.h>

#include "eventpipe/base/io.h"
#include "gcdump/analysis/values/sample.h"
#include "gcdump/base/units.h"
#include "gcdump/collect/allocations.h"
#include "gcdump/collect/by_events.h"
#include "gcdump/collect/by_memory.h"
#include "gcdump/heap/allocations.h"

bool gcd_check_our_room(uint64_t needed, ep_error *error)
{
    gcd_memory_room room = gcd_measure_memory_room("/proc", 0);
    return !room.known || needed <= room.free_bytes ||
           ep_fail(error, EP_E_LIMIT,
                   "working on the dump here takes about %s, and only %s is free of the memory that gcdump "
                   "may use",
                   gcd_bytes_text(needed).text, gcd_bytes_text(room.free_bytes).text);
}

void gcd_add_values(const gcd_target *target, const gcd_collect_options *options, gcd_heap *heap)
{
    ep_error error;
    /* The graph, which is there already, is half of an analysis. */
    if (!gcd_check_our_room(gcd_estimate_analysis(heap->graph.node_count) / 2, &error) ||
        !gcd_sample_values(heap, target->process.pid, &error))
        gcd_notify(options->observer, GCD_WARNING, "the dump holds no values: %s", error.message);
}

bool gcd_check_files(const gcd_collect_options *options, ep_error *error)
{
    if (options->kept_trace && options->output && gcd_same_file(options->kept_trace, options->output))
        return ep_fail(error, EP_E_ARGUMENT,
                       "the dump would replace the trace; give the two different names");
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

/* On success the caller closes the spool. */
static bool prepare(gcd_target *target, const gcd_collect_options *options, gcd_recording *taken,
                    ep_error *error)
{
    *taken = (gcd_recording){0};
    return gcd_check_files(options, error) && gcd_forecast_dump(target, options, &taken->forecast, error) &&
           gcd_forecast_accept(target, options, &taken->forecast, &taken->process, error);
}

/* The automatic choice may still have been wrong: a debugger holds the process, or its GC never rests. */
static bool may_fall_back(gcd_target *target, const gcd_collect_options *options, const gcd_plan *plan,
                          const ep_error *error)
{
    bool has_time = options->timeout_ns == 0 || ep_now_ns() - target->poller.started_ns < options->timeout_ns;
    bool was_not_stopped = error->system_error == EPERM || error->status == EP_E_UNSUPPORTED ||
                           (error->status == EP_E_TIMEOUT && has_time);
    if (options->method != GCD_COLLECT_AUTO || plan->method != GCD_COLLECT_MEMORY || !was_not_stopped)
        return false;
    gcd_notify(options->observer, GCD_NOTICE, "turning to the runtime's events: %s", error->message);
    target->reading_failed = true;
    return true;
}

static bool write_dump(gcd_target *target, const gcd_collect_options *options, gcd_collection *result,
                       ep_error *error)
{
    gcd_recording taken;
    bool written = false;
    do {
        if (!prepare(target, options, &taken, error))
            return false;
        result->method = taken.forecast.plan.method;
        written = result->method == GCD_COLLECT_EVENTS
                      ? gcd_write_by_events(target, options, &taken, result, error)
                      : gcd_write_by_memory(target, options, &taken.forecast, &taken.process, result, error);
        gcd_spool_close(&taken.forecast.spool);
    } while (!written && may_fall_back(target, options, &taken.forecast.plan, error));
    return written;
}

bool gcd_attach_allocations(gcd_target *target, const gcd_collect_options *options, uint64_t duration_ns,
                            gcd_columns *attachments, ep_error *error)
{
    /* The limit on the time is for the dump. */
    gcd_collect_options untimed = *options;
    untimed.timeout_ns = 0;
    gcd_poller_start(&target->poller, &untimed);
    ep_buffer *samples = gcd_add_attachment(attachments, GCD_ALLOCATIONS_ATTACHMENT);
    bool sampled = samples ? gcd_sample_allocations(target, duration_ns, samples, error)
                           : ep_fail_memory(error, "the samples");
    if (!sampled && !gcd_target_refresh(target))
        gcd_target_explain_ending(target, "while its allocations were sampled", error);
    gcd_poller_start(&target->poller, options);
    return sampled;
}

/* A refusal should not come only after the sampling. */
static bool check_ahead(gcd_target *target, const gcd_collect_options *options, ep_error *error)
{
    gcd_forecast forecast = {0};
    if (!gcd_check_files(options, error) || !gcd_forecast_dump(target, options, &forecast, error))
        return false;
    gcd_spool_close(&forecast.spool);
    const ep_error *refusal = gcd_forecast_refusal(&forecast, options);
    if (refusal)
        *error = *refusal;
    return !refusal;
}

bool gcd_collect_to_file(gcd_target *target, const gcd_collect_options *options, gcd_collection *result,
                         ep_error *error)
{
    *result = (gcd_collection){0};
    if (options->allocations_ns == 0)
        return write_dump(target, options, result, error);
    gcd_columns samples = {0};
    gcd_collect_options with_samples = *options;
    with_samples.attachments = &samples;
    bool written = check_ahead(target, options, error) &&
                   gcd_attach_allocations(target, options, options->allocations_ns, &samples, error) &&
                   write_dump(target, &with_samples, result, error);
    gcd_columns_free(&samples);
    return written;
}

bool gcd_collect_to_memory(gcd_target *target, const gcd_collect_options *options,
                           const gcd_load_options *load_options, gcd_heap *dump, ep_error *error)
{
    gcd_recording taken;
    bool loaded = false;
    do {
        if (!prepare(target, options, &taken, error))
            return false;
        loaded = taken.forecast.plan.method == GCD_COLLECT_EVENTS
                     ? gcd_load_by_events(target, options, &taken, load_options, dump, error)
                     : gcd_load_by_memory(target, options, &taken.forecast, &taken.process, load_options,
                                          dump, error);
        gcd_spool_close(&taken.forecast.spool);
    } while (!loaded && may_fall_back(target, options, &taken.forecast.plan, error));
    return loaded;
}
