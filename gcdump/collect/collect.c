#include "gcdump/collect/collect.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"
#include "gcdump/collect/allocations.h"
#include "gcdump/collect/dated_name.h"
#include "gcdump/collect/recording.h"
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

/* From the trace to the output. */

/* Beside the output, or failing that where it was spooled. The caller frees the path; NULL if neither. */
static char *save_trace(const gcd_recording *taken, const gcd_collect_options *options)
{
    const gcd_situation *situation = &taken->forecast.situation;
    const gcd_spool *spool = &taken->forecast.spool;
    /* A file on tmpfs would go on taking the memory that we share with the process. */
    bool spare_memory = situation->room.shared && situation->room.bound_bytes != 0;
    char *path = NULL;
    if (situation->output.is_file && !(spare_memory && situation->output.system.in_memory) &&
        asprintf(&path, "%s.nettrace", options->output) >= 0) {
        if (gcd_spool_save(spool, path))
            return path;
        free(path);
    }
    if (!*spool->folder || (spare_memory && spool->system.in_memory))
        return NULL;
    path = gcd_dated_name(spool->folder, taken->process.pid, ".nettrace");
    if (path && gcd_spool_save(spool, path))
        return path;
    free(path);
    return NULL;
}

/* The process has been paused for this trace, so it is not thrown away for want of a .gcdump. */
static void rescue_trace(const gcd_recording *taken, const gcd_collect_options *options, ep_error *error)
{
    char *saved = options->kept_trace ? NULL : save_trace(taken, options);
    if (saved || options->kept_trace)
        ep_error_advise(error, "the trace is in %s, which every gcdump command reads",
                        saved ? saved : options->kept_trace);
    else if (!options->trace_only)
        ep_error_advise(error, "for a file that takes no memory to make, " GCD_REMEDY_TRACE_ONLY);
    free(saved);
}

static bool convert_trace(const gcd_recording *taken, const gcd_collect_options *options,
                          gcd_collection *result, ep_error *error)
{
    gcd_convert_options how = {.names_from = options->names_from,
                               .observer = options->observer,
                               .process = &taken->process,
                               .attachments = options->attachments};
    gcd_conversion conversion = {0};
    const gcd_spool *spool = &taken->forecast.spool;
    uint64_t in_memory = taken->forecast.situation.output.system.in_memory ? spool->size : 0;
    if (!gcd_check_our_room(gcd_estimate_conversion(taken->capture.progress.objects, in_memory), error) ||
        !gcd_convert_descriptor(spool->fd, options->output, &how, &conversion, error))
        return false;
    result->facts = conversion.facts;
    result->file_size = conversion.file_size;
    return true;
}

static bool hand_over_trace(const gcd_recording *taken, const gcd_collect_options *options,
                            gcd_collection *result, ep_error *error)
{
    const gcd_trace_progress *progress = &taken->capture.progress;
    result->facts.process = taken->process;
    result->facts.totals.objects = progress->objects;
    result->file_size = taken->forecast.spool.size;
    if (!gcd_arrived_whole(progress)) {
        result->facts.verdict = (gcd_verdict){.completeness = GCD_INCOMPLETE,
                                              .lost_events = progress->lost_events,
                                              .reason = "part of the trace was lost",
                                              .advice = "`gcdump info` says how much"};
    }
    return gcd_spool_copy(&taken->forecast.spool, options->output, error);
}

static bool write_by_events(gcd_target *target, const gcd_collect_options *options, gcd_recording *taken,
                            gcd_collection *result, ep_error *error)
{
    if (!gcd_record_trace(target, options, taken, error))
        return false;
    result->attempts = taken->attempts;
    if (gcd_stopping_collects(target->behaviour))
        result->later_pause_ns = taken->capture.stopping_ns;
    bool written = (options->trace_only ? hand_over_trace : convert_trace)(taken, options, result, error);
    if (!written)
        rescue_trace(taken, options, error);
    return written;
}

static bool load_by_events(gcd_target *target, const gcd_collect_options *options, gcd_recording *taken,
                           const gcd_load_options *load_options, gcd_heap *dump, ep_error *error)
{
    if (!gcd_record_trace(target, options, taken, error))
        return false;
    if (!gcd_check_our_room(gcd_estimate_analysis(taken->capture.progress.objects), error)) {
        rescue_trace(taken, options, error);
        ep_error_advise(error, "analyse it elsewhere");
        return false;
    }
    if (!gcd_heap_load_descriptor(dump, taken->forecast.spool.fd, load_options, error))
        return false;
    gcd_process_facts_overlay(&dump->facts.process, &taken->process);
    return true;
}

/* Before the pause. */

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

static bool write_dump(gcd_target *target, const gcd_collect_options *options, gcd_collection *result,
                       ep_error *error)
{
    gcd_recording taken;
    if (!prepare(target, options, &taken, error))
        return false;
    result->method = taken.forecast.plan.method;
    bool written = write_by_events(target, options, &taken, result, error);
    gcd_spool_close(&taken.forecast.spool);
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
    if (!prepare(target, options, &taken, error))
        return false;
    bool loaded = load_by_events(target, options, &taken, load_options, dump, error);
    gcd_spool_close(&taken.forecast.spool);
    return loaded;
}
