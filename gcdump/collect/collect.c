#include "gcdump/collect/collect.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "gcdump/base/remedies.h"
#include "gcdump/collect/allocations.h"
#include "gcdump/collect/job.h"
#include "gcdump/process/parts.h"
#include "gcdump/sources/coreclr/values/contents.h"

/* A mistyped path should not cost the process a pause. */
static bool check_files(const gcd_collect_options *options, ep_error *error)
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

/* The plan may still have been wrong: a debugger holds the process, its GC never rests, or seccomp stops
 * createdump. The next plan then has that as an obstacle. */
static bool may_try_another_method(gcd_job *job, const ep_error *error)
{
    const gcd_collect_options *options = job->options;
    gcd_target *target = job->target;
    gcd_collect_method method = job->forecast.plan.method;
    bool has_time = options->timeout_ns == 0 || ep_now_ns() - target->poller.started_ns < options->timeout_ns;
    bool is_the_methods_fault = error->system_error == EPERM || error->status == EP_E_UNSUPPORTED ||
                                (error->status == EP_E_TIMEOUT && has_time);
    if (options->method != GCD_COLLECT_AUTO || method == GCD_COLLECT_EVENTS || !is_the_methods_fault ||
        job->forecast.failures[method].status != EP_OK)
        return false;
    gcd_notify(options->observer, GCD_NOTICE, "looking for another method: %s",
               gcd_message_for(options->observer, error).text);
    job->forecast.failures[method] = *error;
    return true;
}

static bool run_routes(gcd_job *job, ep_error *error)
{
    static bool (*const routes[])(gcd_job *, ep_error *) = {[GCD_COLLECT_EVENTS] = gcd_take_by_events,
                                                            [GCD_COLLECT_MEMORY] = gcd_take_by_memory,
                                                            [GCD_COLLECT_CORE] = gcd_take_by_core};
    gcd_target *target = job->target;
    for (;;) {
        if (!gcd_job_prepare(job, error))
            return false;
        gcd_collect_method method = job->result->method = job->forecast.plan.method;
        bool taken = routes[method](job, error);
        gcd_spool_close(&job->forecast.spool);
        target->poller.heard_ns = ep_now_ns();
        if (taken)
            return true;
        if (method != GCD_COLLECT_EVENTS && error->status != EP_E_CANCELLED && error->status != EP_E_LIMIT &&
            gcd_target_has_ended(target)) {
            gcd_target_explain_ending(target, "during the dump", error);
            return false;
        }
        if (!may_try_another_method(job, error))
            return false;
    }
}

/* A dump by events has no contents of its own, unless one of our hosts has sent them. */
static void open_contents(const gcd_job *job)
{
    ep_error error;
    if (job->options->values && job->target->runtime.kind != GCD_RUNTIME_OWN_HOST &&
        !gcd_heap_read_process(job->heap, job->target->process.pid, &error))
        gcd_notify(job->options->observer, GCD_WARNING, "%s", error.message);
}

static bool hand_over_heap(gcd_job *job, ep_error *error)
{
    open_contents(job);
    gcd_job_add_to_dump(job, job->heap);
    job->made.facts = job->heap->facts;
    for (const gcd_heap_column *column = job->attachments.first; column; column = column->next) {
        ep_buffer *copy = gcd_add_attachment(&job->heap->graph.columns, column->name);
        if (copy) {
            ep_buffer_rewind(copy, 0);
            ep_buffer_put(copy, column->bytes.bytes, column->bytes.size);
        }
        if (!copy || copy->failed) {
            gcd_heap_free(job->heap);
            return ep_fail_memory(error, "the dump");
        }
    }
    return true;
}

/* Under the process's limit, our file would show as its page cache in the next dump. */
static void drop_cached_output(const gcd_job *job)
{
    const gcd_situation *situation = &job->forecast.situation;
    bool is_charged = situation->output.is_file && situation->room.shared &&
                      (situation->room.limit_bytes != 0 || situation->room.top_hidden);
    int fd = is_charged ? open(job->options->output, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    if (fdatasync(fd) == 0)
        (void)posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    close(fd);
}

/* The dump may be whole and the process dead of it all the same. */
static void look_back(gcd_job *job)
{
    gcd_target *target = job->target;
    const gcd_observer *observer = job->options->observer;
    gcd_collection *result = job->result;
    if (target->earlier_method != GCD_COLLECT_AUTO && target->earlier_method != result->method)
        gcd_notify(observer, GCD_NOTICE,
                   "the method of the earlier dumps is no longer safe, so this one was taken by another: %s",
                   job->forecast.plan.method_reason);
    target->earlier_method = result->method;
    if (result->process_ended || gcd_target_lives(target))
        return;
    ep_error ending;
    gcd_target_explain_ending(target, "during the dump or just after it", &ending);
    gcd_notify(observer, GCD_WARNING, "%s", ending.message);
    result->process_ended = true;
}

static bool take_dump(gcd_job *job, ep_error *error)
{
    gcd_target *target = job->target;
    if (!gcd_target_await_turn(target, error))
        return false;
    /* Before anything of ours has touched the process. */
    bool taken = (gcd_attach_parts(target->process.pid, &job->attachments, &target->largest_range) ||
                  ep_fail_memory(error, "the dump")) &&
                 run_routes(job, error) && (!job->heap || hand_over_heap(job, error));
    if (taken) {
        drop_cached_output(job);
        look_back(job);
    }
    gcd_target_end_turn(target);
    gcd_columns_free(&job->attachments);
    return taken;
}

bool gcd_rehearse(gcd_target *target, const gcd_collect_options *options, gcd_forecast *forecast,
                  ep_error *error)
{
    *forecast = (gcd_forecast){0};
    ep_error bad_file = {0};
    if (!check_files(options, &bad_file) && bad_file.status == EP_E_ARGUMENT)
        return ep_fail(error, bad_file.status, "%s", bad_file.message);
    if (!gcd_target_await_turn(target, error))
        return false;
    bool planned = gcd_forecast_dump(target, options, forecast, error);
    gcd_target_end_turn(target);
    if (planned)
        gcd_spool_close(&forecast->spool);
    if (bad_file.status != EP_OK) {
        forecast->plan.ground = GCD_GROUND_DISK;
        forecast->plan.objection = bad_file;
        forecast->plan.objection_is_final = true;
    }
    return planned;
}

bool gcd_sample_target(gcd_target *target, const gcd_collect_options *options, gcd_sampling sampling,
                       ep_error *error)
{
    /* The limit on the time is for the dump. */
    gcd_collect_options untimed = *options;
    untimed.timeout_ns = 0;
    gcd_poller_start(&target->poller, &untimed);
    bool sampled = gcd_sampler_run(&target->sampler, target, sampling, error);
    if (!sampled && !gcd_target_lives(target))
        gcd_target_explain_ending(target, "while its allocations were sampled", error);
    gcd_poller_start(&target->poller, options);
    return sampled;
}

void gcd_target_close(gcd_target *target)
{
    if (!target)
        return;
    gcd_sampler_close(target->sampler);
    gcd_target_free(target);
}

/* A refusal should not come only after the sampling. */
static bool sample_ahead(gcd_target *target, const gcd_collect_options *options, ep_error *error)
{
    gcd_forecast forecast;
    if (!gcd_rehearse(target, options, &forecast, error))
        return false;
    const ep_error *refusal = gcd_forecast_refusal(&forecast, options);
    if (refusal)
        *error = *refusal;
    gcd_sampling sampling = {options->allocations_ns, forecast.plan.pause_ns,
                             gcd_likely_objects(&forecast.situation.size)};
    return !refusal && gcd_sample_target(target, options, sampling, error);
}

bool gcd_collect(gcd_target *target, const gcd_collect_options *options, gcd_heap *heap,
                 gcd_collection *result, ep_error *error)
{
    *result = (gcd_collection){0};
    gcd_job job = {.target = target, .options = options, .heap = heap, .result = result};
    bool is_ready =
        options->allocations_ns ? sample_ahead(target, options, error) : check_files(options, error);
    result->pause_ns = result->following_pause_ns = gcd_sampler_take_pause(target->sampler);
    bool taken = is_ready && take_dump(&job, error);
    result->facts = job.made.facts;
    result->file_size = job.made.file_size;
    return taken;
}
