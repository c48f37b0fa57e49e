#include "gcdump/collect/forecast.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "gcdump/base/remedies.h"
#include "gcdump/collect/counters.h"
#include "gcdump/collect/memory_need.h"
#include "gcdump/collect/rundown.h"

/* The heap. */

static gcd_heap_size size_from_outside(const gcd_target *target)
{
    const gcd_process *process = &target->process;
    if (process->pid == 0)
        return (gcd_heap_size){0};
    gcd_heap_size size = gcd_size_by_process(
        process->private_bytes,
        target->behaviour->copies_references ? gcd_process_largest_range(process->pid) : 0);
    if (target->earlier.private_bytes != 0)
        gcd_size_by_earlier_dump(&size, &target->earlier, process->private_bytes);
    return size;
}

static bool may_survey(const gcd_target *target, const gcd_collect_options *options)
{
    bool wants_no_reading = options->without_names && options->method != GCD_COLLECT_AUTO &&
                            options->method != GCD_COLLECT_MEMORY;
    return !wants_no_reading &&
           (target->runtime.kind == GCD_RUNTIME_DOTNET || options->method == GCD_COLLECT_MEMORY);
}

static void size_heap(const gcd_target *target, const gcd_collect_options *options, gcd_situation *situation)
{
    gcd_heap_survey survey = {0};
    situation->readable = false;
    if (target->process.pid == 0)
        ep_error_set(
            &situation->unreadable, EP_E_NOT_FOUND,
            "the process does not show in /proc, so its memory cannot be read; run gcdump where it does");
    else if (may_survey(target, options))
        situation->readable = gcd_memory_survey(target->process.pid, &survey, &situation->unreadable);
    situation->size = situation->readable ? gcd_size_by_survey(&survey) : size_from_outside(target);
    situation->has_collectible_assemblies = situation->readable && survey.has_collectible_assemblies;
    if (situation->readable)
        situation->unreadable = (ep_error){0};
    situation->readable &= !target->reading_failed;
}

/* The places. */

static bool is_memory_in_root(pid_t pid, const char *folder)
{
    gcd_path_text path;
    (void)snprintf(path.text, sizeof path.text, "/proc/%d/%s/%s", pid, *folder == '/' ? "root" : "cwd",
                   folder);
    int fd = open(path.text, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool in_memory = gcd_file_system_of(fd).in_memory;
    close(fd);
    return in_memory;
}

/* Follows the runtime library's choice of folder, as far as the environment shows it. */
static bool host_spools_in_memory(pid_t pid)
{
    static const char *const variables[] = {"GCDUMP_SPOOL_DIR", "TMPDIR"};
    for (size_t i = 0; i < EP_COUNT_OF(variables); i++) {
        char *folder = gcd_process_variable(pid, variables[i]);
        bool is_set = folder && *folder;
        bool in_memory = is_set && is_memory_in_root(pid, folder);
        free(folder);
        if (is_set)
            return in_memory;
    }
    return is_memory_in_root(pid, "/tmp") && is_memory_in_root(pid, "/var/tmp");
}

static void measure_limits(const gcd_target *target, gcd_situation *situation)
{
    pid_t pid = target->process.pid;
    situation->our_room = gcd_measure_memory_room("/proc", 0);
    if (pid == 0)
        return;
    situation->room = gcd_measure_memory_room("/proc", pid);
    situation->cpu_quota = gcd_cpu_quota("/proc", pid);
    situation->host_spool_in_memory =
        target->behaviour->delivery == GCD_DELIVERY_AT_OUR_PACE && host_spools_in_memory(pid);
}

/* The plan. */

static void plan_by_size(const gcd_target *target, const gcd_collect_options *options, gcd_forecast *forecast)
{
    gcd_situation *situation = &forecast->situation;
    situation->estimate = gcd_estimate_dump(target->behaviour, &situation->size);
    measure_limits(target, situation);
    gcd_make_plan(situation, options, &forecast->plan);
    forecast->spool.limit = forecast->plan.spool_limit;
}

static bool needs_counters(const gcd_target *target, const gcd_forecast *forecast)
{
    const gcd_plan *plan = &forecast->plan;
    gcd_basis basis = forecast->situation.size.basis;
    /* They take a few megabytes themselves. */
    bool has_room = forecast->situation.room.free_bytes >= GCD_LEAST_ROOM;
    return target->behaviour->has_safe_counters && has_room &&
           (basis == GCD_BASIS_PROCESS || basis == GCD_BASIS_EARLIER) && plan->method == GCD_COLLECT_EVENTS &&
           plan->objection.status != EP_E_UNSUPPORTED &&
           (plan->objection.status == EP_E_LIMIT || plan->may_overflow);
}

/* False only if the collection must end. */
static bool replan_by_counters(gcd_target *target, const gcd_collect_options *options, gcd_forecast *forecast,
                               ep_error *error)
{
    gcd_gc_counters counters;
    if (gcd_read_gc_counters(target, &counters, error)) {
        gcd_size_by_counters(&forecast->situation.size, &counters);
    } else if (error->status == EP_E_CANCELLED || error->status == EP_E_TIMEOUT ||
               !gcd_target_refresh(target)) {
        gcd_target_explain(target, error);
        return false;
    }
    plan_by_size(target, options, forecast);
    return true;
}

/* Whoever asks for the events, or forces the dump, takes the risk. */
static bool needs_assemblies(const gcd_target *target, const gcd_collect_options *options,
                             const gcd_forecast *forecast)
{
    const gcd_situation *situation = &forecast->situation;
    bool is_our_choice = options->method == GCD_COLLECT_AUTO && !gcd_options_imply_events(options);
    bool has_none = situation->size.basis == GCD_BASIS_SURVEY && !situation->has_collectible_assemblies;
    return target->behaviour->dies_on_unloading && is_our_choice && !options->force && !has_none &&
           forecast->plan.method == GCD_COLLECT_EVENTS && forecast->plan.objection.status == EP_OK;
}

static bool replan_by_assemblies(gcd_target *target, const gcd_collect_options *options,
                                 gcd_forecast *forecast, ep_error *error)
{
    if (!gcd_ask_for_assemblies(target, &forecast->plan, &forecast->situation, error)) {
        gcd_target_explain(target, error);
        return false;
    }
    plan_by_size(target, options, forecast);
    return true;
}

bool gcd_forecast_dump(gcd_target *target, const gcd_collect_options *options, gcd_forecast *forecast,
                       ep_error *error)
{
    if (!gcd_target_refresh(target)) {
        gcd_target_explain_ending(target, "before the dump", error);
        return false;
    }
    gcd_situation *situation = &forecast->situation;
    situation->runtime = target->runtime;
    size_heap(target, options, situation);
    gcd_estimate likely = gcd_estimate_dump(target->behaviour, &situation->size);
    if (!gcd_spool_open(&forecast->spool, options, likely.trace_bytes + likely.dump_bytes, error))
        return false;
    situation->spool_folder = gcd_spool_place(&forecast->spool);
    situation->spool = forecast->spool.system;
    situation->output = gcd_locate_output(options);
    plan_by_size(target, options, forecast);
    if ((!needs_counters(target, forecast) || replan_by_counters(target, options, forecast, error)) &&
        (!needs_assemblies(target, options, forecast) ||
         replan_by_assemblies(target, options, forecast, error)))
        return true;
    gcd_spool_close(&forecast->spool);
    return false;
}

static void announce_events(const gcd_target *target, const gcd_observer *observer,
                            const gcd_forecast *forecast)
{
    const gcd_plan *plan = &forecast->plan;
    gcd_notify(observer, GCD_DETAIL, "using %s and a %sbuffer of %u MB: %s",
               plan->sessions == 1 ? "one session" : "two sessions", plan->blocking ? "blocking " : "",
               plan->buffer_mb, plan->reason);
    if (plan->blocking && target->behaviour->delivery != GCD_DELIVERY_AT_OUR_PACE)
        gcd_notify(observer, GCD_WARNING,
                   "in blocking mode the process waits for gcdump, and .NET 11 stays frozen for good if "
                   "gcdump is interrupted, times out or is killed during the dump");
    if (forecast->situation.has_collectible_assemblies)
        gcd_notify(observer, GCD_WARNING, GCD_UNLOADING_RISK "%s",
                   gcd_way_round_unloading(&forecast->situation));
    if (forecast->situation.room.limit_hidden)
        gcd_notify(observer, GCD_NOTICE,
                   "the process's cgroup is out of sight, so its memory limit cannot be taken into account");
    if (plan->may_overflow && plan->objection.status == EP_OK)
        gcd_notify(observer, GCD_NOTICE,
                   "the process has room for only %u MB of events, so part of the dump may be lost",
                   plan->buffer_mb);
}

static void announce(const gcd_target *target, const gcd_observer *observer, const gcd_forecast *forecast)
{
    const gcd_plan *plan = &forecast->plan;
    if (plan->method == GCD_COLLECT_EVENTS)
        announce_events(target, observer, forecast);
    else
        gcd_notify(observer, GCD_DETAIL, "reading the heap from %s: %s",
                   plan->method == GCD_COLLECT_CORE ? "a core" : "the process's memory", plan->method_reason);
    if (*forecast->spool.folder)
        gcd_notify(observer, GCD_DETAIL, "spooling in %s%s", forecast->spool.folder,
                   forecast->spool.system.in_memory ? ", which is memory" : "");
    else if (plan->method == GCD_COLLECT_EVENTS)
        gcd_notify(observer, GCD_NOTICE,
                   "no folder can be written, so the trace is spooled in memory; to avoid that, mount a "
                   "writable folder and " GCD_REMEDY_SPOOL);
    if (plan->objection.status != EP_OK)
        gcd_notify(observer, GCD_WARNING, "going ahead against the estimates, as forced");
}

const ep_error *gcd_forecast_refusal(const gcd_forecast *forecast, const gcd_collect_options *options)
{
    const gcd_plan *plan = &forecast->plan;
    bool stands = plan->objection.status != EP_OK && (!options->force || plan->objection_is_final);
    return stands ? &plan->objection : NULL;
}

bool gcd_forecast_accept(gcd_target *target, const gcd_collect_options *options, gcd_forecast *forecast,
                         gcd_process_facts *facts, ep_error *error)
{
    if (gcd_forecast_refusal(forecast, options)) {
        *error = forecast->plan.objection;
        gcd_spool_close(&forecast->spool);
        return false;
    }
    announce(target, options->observer, forecast);
    gcd_exit_watch_renew(&target->exit_watch);
    *facts = target->facts;
    facts->rss_bytes = target->process.rss_bytes;
    facts->file_rss_bytes = target->process.file_rss_bytes;
    facts->threads = target->process.thread_count;
    facts->memory_limit_bytes = forecast->situation.room.limit_bytes;
    return true;
}
