#include "gcdump/collect/by_events.h"

#include <stdlib.h>

#include "gcdump/base/remedies.h"
#include "gcdump/collect/dated_name.h"
#include "gcdump/sources/process_namer.h"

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

/* `other_bytes` is the memory for the rest of the work. What stands in the way is said once for a target. */
static gcd_open_namer open_namer(gcd_target *target, const gcd_collect_options *options,
                                 const gcd_recording *taken, uint64_t other_bytes)
{
    const gcd_runtime *runtime = &target->runtime;
    const gcd_observer *observer = target->tried_naming ? NULL : options->observer;
    target->tried_naming = true;
    if (options->without_names || target->behind_router || !gcd_target_refresh(target))
        return (gcd_open_namer){0};
    bool has_names = runtime->kind == GCD_RUNTIME_DOTNET || runtime->kind == GCD_RUNTIME_NATIVE_AOT;
    if (target->process.pid != 0 && has_names) {
        uint64_t naming_bytes = gcd_estimate_naming(runtime, taken->capture.progress.objects);
        if (gcd_check_our_room(other_bytes + naming_bytes, NULL))
            return gcd_open_process_namer(target->process.pid, target->early_copy, observer);
        gcd_notify(options->observer, GCD_NOTICE,
                   "too little memory is free here to read the names of fields and of statics' classes");
    } else if (target->process.pid == 0 && runtime->kind != GCD_RUNTIME_OWN_HOST) {
        gcd_notify(observer, GCD_NOTICE,
                   "the names of fields and of statics' classes take the right to trace the process, which "
                   "does not show here; in Kubernetes, set shareProcessNamespace and add SYS_PTRACE");
    }
    return (gcd_open_namer){0};
}

static bool load_trace(gcd_target *target, const gcd_collect_options *options, const gcd_recording *taken,
                       gcd_load_options how, gcd_heap *heap, ep_error *error)
{
    uint64_t needed = gcd_estimate_analysis(taken->capture.progress.objects);
    if (!gcd_check_our_room(needed, error))
        return false;
    gcd_open_namer namer = open_namer(target, options, taken, needed);
    how.namer = gcd_namer_of(&namer);
    how.symbols = namer.symbols;
    how.process = &taken->process;
    bool loaded = gcd_heap_load_descriptor(heap, taken->forecast.spool.fd, &how, error);
    gcd_namer_close(&namer);
    return loaded;
}

static bool convert_trace(gcd_target *target, const gcd_collect_options *options, const gcd_recording *taken,
                          gcd_conversion *conversion, ep_error *error)
{
    const gcd_spool *spool = &taken->forecast.spool;
    uint64_t in_memory = taken->forecast.situation.output.system.in_memory ? spool->size : 0;
    uint64_t needed = gcd_estimate_conversion(taken->capture.progress.objects, in_memory);
    if (!gcd_check_our_room(needed, error))
        return false;
    gcd_open_namer namer = open_namer(target, options, taken, needed);
    gcd_convert_options how = {.names_from = options->names_from,
                               .observer = options->observer,
                               .process = &taken->process,
                               .namer = gcd_namer_of(&namer),
                               .symbols = namer.symbols,
                               .attachments = options->attachments};
    bool converted = gcd_convert_descriptor(spool->fd, options->output, &how, conversion, error);
    gcd_namer_close(&namer);
    return converted;
}

/* Our own hosts send values with the dump. Any other's are read afterwards, which takes the whole graph. */
static bool should_read_values(const gcd_target *target, const gcd_collect_options *options,
                               const gcd_recording *taken)
{
    if (!options->values || target->runtime.kind == GCD_RUNTIME_OWN_HOST)
        return false;
    ep_error why;
    if (options->trace_only)
        ep_error_set(&why, EP_E_UNSUPPORTED, "a trace of .NET cannot carry them");
    else if (target->process.pid == 0)
        ep_error_set(&why, EP_E_NOT_FOUND,
                     "the process does not show in /proc, so its memory cannot be read");
    else if (gcd_check_our_room(gcd_estimate_analysis(taken->capture.progress.objects), &why))
        return true;
    gcd_notify(options->observer, GCD_WARNING, "the dump holds no values: %s", why.message);
    return false;
}

static bool convert_with_values(gcd_target *target, const gcd_collect_options *options,
                                const gcd_recording *taken, gcd_conversion *conversion, ep_error *error)
{
    gcd_load_options loading = {
        .addresses = true, .fields = true, .names_from = options->names_from, .observer = options->observer};
    gcd_heap heap;
    if (!load_trace(target, options, taken, loading, &heap, error))
        return false;
    gcd_add_values(target, options, &heap);
    gcd_convert_options writing = {.observer = options->observer, .attachments = options->attachments};
    bool written = gcd_write_heap(&heap, options->output, &writing, conversion, error);
    gcd_heap_free(&heap);
    return written;
}

static bool hand_over_trace(const gcd_recording *taken, const gcd_collect_options *options,
                            gcd_conversion *result, ep_error *error)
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

static bool write_output(gcd_target *target, const gcd_collect_options *options, const gcd_recording *taken,
                         gcd_conversion *conversion, ep_error *error)
{
    if (should_read_values(target, options, taken))
        return convert_with_values(target, options, taken, conversion, error);
    return options->trace_only ? hand_over_trace(taken, options, conversion, error)
                               : convert_trace(target, options, taken, conversion, error);
}

bool gcd_write_by_events(gcd_target *target, const gcd_collect_options *options, gcd_recording *taken,
                         gcd_collection *result, ep_error *error)
{
    if (!gcd_record_trace(target, options, taken, error))
        return false;
    result->attempts = taken->attempts;
    if (gcd_stopping_collects(target->behaviour))
        result->later_pause_ns = taken->capture.stopping_ns;
    gcd_conversion conversion = {0};
    bool written = write_output(target, options, taken, &conversion, error);
    gcd_target_drop_copy(target);
    result->facts = conversion.facts;
    result->file_size = conversion.file_size;
    if (!written)
        rescue_trace(taken, options, error);
    return written;
}

bool gcd_load_by_events(gcd_target *target, const gcd_collect_options *options, gcd_recording *taken,
                        const gcd_load_options *load_options, gcd_heap *dump, ep_error *error)
{
    if (!gcd_record_trace(target, options, taken, error))
        return false;
    bool loaded = load_trace(target, options, taken, *load_options, dump, error);
    gcd_target_drop_copy(target);
    if (!loaded)
        rescue_trace(taken, options, error);
    return loaded;
}
