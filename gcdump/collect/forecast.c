#include "gcdump/collect/collect.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"
#include "gcdump/collect/core_pipe.h"
#include "gcdump/collect/sessions.h"
#include "gcdump/process/parts.h"
#include "gcdump/process/root.h"

/* Less than this is on the disk before its speed matters. */
#define SLIGHT_SPILL (8 * GCD_MB)

/* The heap. */

static gcd_heap_size size_from_outside(const gcd_target *target)
{
    const gcd_process *process = &target->process;
    if (process->pid == 0)
        return (gcd_heap_size){0};
    uint64_t range = 0;
    if (target->behaviour->copies_references)
        range = target->largest_range ? target->largest_range : gcd_process_largest_range(process->pid);
    gcd_heap_size size = gcd_size_by_process(process->private_bytes, range);
    if (target->earlier.private_bytes != 0)
        gcd_size_by_earlier_dump(&size, &target->earlier, process->private_bytes);
    return size;
}

static gcd_heap_size with_mappings(gcd_heap_size size, const gcd_process *process)
{
    size.private_bytes = process->private_bytes;
    size.mapped_bytes = MAX(process->writable_bytes, process->private_bytes);
    return size;
}

static bool may_survey(const gcd_target *target, const gcd_collect_options *options)
{
    bool wants_no_reading = options->without_names && options->method != GCD_COLLECT_AUTO &&
                            options->method != GCD_COLLECT_MEMORY;
    return !wants_no_reading &&
           (target->runtime.kind == GCD_RUNTIME_DOTNET || options->method == GCD_COLLECT_MEMORY);
}

/* The reader's own advice on a denial would not suit every user. */
static void explain_denial(const gcd_process *process, gcd_situation *situation)
{
    ep_error *obstacle = &situation->obstacles[GCD_COLLECT_MEMORY];
    situation->way_to_trace = gcd_find_way_to_trace(process);
    situation->is_denied = process->tracer == 0;
    if (process->tracer != 0)
        ep_error_set(obstacle, EP_E_SYSTEM, "process %d is being traced by process %d, such as a debugger",
                     process->pid, process->tracer);
    else
        ep_error_set(
            obstacle, EP_E_SYSTEM, "permission denied to read the memory of process %d%s", process->pid,
            situation->way_to_trace == GCD_TRACE_BY_CONSENT ? ", since kernel.yama.ptrace_scope is 1" : "");
}

static void survey_heap(const gcd_target *target, const gcd_collect_options *options,
                        gcd_situation *situation)
{
    const gcd_process *process = &target->process;
    ep_error *obstacle = &situation->obstacles[GCD_COLLECT_MEMORY];
    gcd_heap_survey survey = {0};
    bool is_read = false;
    if (process->pid == 0)
        ep_error_set(obstacle, EP_E_NOT_FOUND,
                     "the process does not show in /proc, so its memory cannot be read");
    else if (!may_survey(target, options))
        ep_error_set(obstacle, EP_E_UNSUPPORTED, "its memory is not to be read");
    else if (!(is_read = gcd_memory_survey(process->pid, &survey, obstacle)) &&
             (obstacle->system_error == EPERM || obstacle->system_error == EACCES))
        explain_denial(process, situation);
    if (is_read)
        *obstacle = (ep_error){0};
    situation->size =
        with_mappings(is_read ? gcd_size_by_survey(&survey) : size_from_outside(target), process);
    /* A process that has made one may make the next at any moment. */
    if (target->has_made_collectible || (is_read && survey.has_collectible_assemblies))
        situation->unloading = GCD_UNLOADING_POSSIBLE;
}

static void check_createdump(const gcd_target *target, gcd_situation *situation)
{
    const gcd_process *process = &target->process;
    ep_error *obstacle = &situation->obstacles[GCD_COLLECT_CORE];
    *obstacle = target->no_socket;
    if (obstacle->status != EP_OK || !target->behaviour->copies_references)
        return;
    if (target->behind_router || target->is_elsewhere)
        ep_error_set(obstacle, EP_E_UNSUPPORTED, "the process runs on another machine");
    else if (target->runtime.lacks_createdump)
        ep_error_set(obstacle, EP_E_UNSUPPORTED, "the runtime's folder holds no createdump that can be run");
    else if (!gcd_child_may_trace(process, obstacle))
        ep_error_prefix(obstacle, "createdump could not trace the process");
    else if (*target->socket.path && !gcd_child_may_reach_us(process))
        (void)gcd_check_shared_folder(target, obstacle);
    situation->has_consented = process->pid != 0 && gcd_has_consented(process);
    situation->output_feeds_another = process->pid != 0 && gcd_output_feeds_another(process);
}

/* The places. */

static bool is_memory_in_root(pid_t pid, const char *folder)
{
    int fd = gcd_open_in_process(pid, folder, O_PATH, NULL);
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

static bool host_forks(pid_t pid)
{
    char *snapshot = gcd_process_variable(pid, "GCDUMP_SNAPSHOT");
    bool forks = snapshot && strcasecmp(snapshot, "fork") == 0;
    free(snapshot);
    return forks;
}

static void measure_limits(const gcd_target *target, gcd_situation *situation)
{
    pid_t pid = target->process.pid;
    situation->our_room = gcd_measure_memory_room("/proc", 0);
    situation->our_cpu_quota = gcd_cpu_quota("/proc", 0);
    if (pid == 0) {
        situation->room.limit_hidden = !target->behind_router && !target->is_elsewhere;
        return;
    }
    situation->room = gcd_measure_memory_room("/proc", pid);
    situation->cpu_quota = gcd_cpu_quota("/proc", pid);
    if (target->behaviour->delivery == GCD_DELIVERY_AT_OUR_PACE) {
        situation->host_spool_in_memory = host_spools_in_memory(pid);
        situation->host_forks = host_forks(pid);
    }
}

/* The plan. What costs time, or a little of the process's, is found out only if the plan so far rests on it.
 */

typedef struct inquiry {
    gcd_target *target;
    const gcd_collect_options *options;
    gcd_forecast *forecast;
    bool has_asked_counters, has_counters;
    gcd_gc_counters counters;
    uint64_t told_limit; /* The hidden limit, if the GC has told it. */
    uint64_t tried_bytes;
} inquiry;

static bool goes_ahead(const inquiry *asking)
{
    return !gcd_forecast_refusal(asking->forecast, asking->options);
}

static bool needs_counters(const inquiry *asking)
{
    const gcd_situation *situation = &asking->forecast->situation;
    const gcd_plan *plan = &asking->forecast->plan;
    gcd_basis basis = situation->size.basis;
    /* They take a few megabytes themselves. */
    bool has_room = !situation->room.known || situation->room.free_bytes >= GCD_LEAST_ROOM;
    bool may_ask = asking->target->behaviour->has_safe_counters && *asking->target->socket.path && has_room;
    bool risks_growth = plan->growth_bytes != 0 && asking->options->method != GCD_COLLECT_EVENTS;
    bool is_blind = situation->room.limit_hidden && (basis == GCD_BASIS_NONE || risks_growth);
    bool is_tight = (basis == GCD_BASIS_PROCESS || basis == GCD_BASIS_EARLIER) &&
                    (plan->ground >= GCD_GROUND_MEMORY || plan->may_overflow);
    return may_ask && !asking->has_asked_counters && (is_blind || is_tight);
}

/* A process keeps some megabytes of its first session. The plan goes by what that leaves, as the next one
 * will. */
static void measure_again(inquiry *asking)
{
    gcd_target *target = asking->target;
    gcd_situation *situation = &asking->forecast->situation;
    gcd_memory_room *room = &situation->room;
    (void)gcd_target_refresh(target);
    if (situation->size.basis != GCD_BASIS_SURVEY)
        situation->size = with_mappings(size_from_outside(target), &target->process);
    if (asking->has_counters)
        gcd_size_by_counters(&situation->size, &asking->counters);
    measure_limits(target, situation);
    asking->tried_bytes = 0;
    /* That leaves out the container's other processes, so the limit still counts as hidden. */
    if (asking->has_counters && asking->told_limit != 0) {
        uint64_t left = ep_minus(asking->told_limit, asking->counters.working_set_bytes);
        room->free_bytes = room->known ? MIN(room->free_bytes, left) : left;
        room->known = true;
    }
}

/* False only if the collection must end. */
static bool ask_for_counters(inquiry *asking, ep_error *error)
{
    uint64_t *limit = asking->forecast->situation.room.limit_hidden ? &asking->told_limit : NULL;
    asking->has_asked_counters = true;
    asking->has_counters = gcd_read_gc_counters(asking->target, &asking->counters, limit, error);
    measure_again(asking);
    return asking->has_counters || (error->status != EP_E_CANCELLED && error->status != EP_E_TIMEOUT &&
                                    gcd_target_refresh(asking->target));
}

/* Only who asks for the events takes that risk unseen. */
static bool needs_assemblies(const inquiry *asking)
{
    const gcd_plan *plan = &asking->forecast->plan;
    return asking->target->behaviour->dies_on_unloading && asking->options->method == GCD_COLLECT_AUTO &&
           asking->forecast->situation.unloading == GCD_UNLOADING_UNKNOWN &&
           plan->method == GCD_COLLECT_EVENTS && plan->ground == GCD_NO_GROUND;
}

static bool ask_for_assemblies(inquiry *asking, ep_error *error)
{
    gcd_forecast *forecast = asking->forecast;
    bool has_answer = gcd_ask_for_assemblies(asking->target, &forecast->plan, &forecast->situation, error);
    measure_again(asking);
    return has_answer;
}

static uint64_t bytes_to_try(const inquiry *asking)
{
    const gcd_situation *situation = &asking->forecast->situation;
    const gcd_memory_room *ours = &situation->our_room;
    const gcd_plan *plan = &asking->forecast->plan;
    uint64_t needed = plan->our_need +
                      (situation->room.top_hidden || situation->room.limit_hidden ? plan->growth_bytes : 0);
    bool is_open = ours->top_hidden && !ours->found_by_trial && !ours->limit_hidden;
    return is_open && needed > asking->tried_bytes && goes_ahead(asking) ? needed : 0;
}

static void try_room(inquiry *asking)
{
    gcd_situation *situation = &asking->forecast->situation;
    asking->tried_bytes = bytes_to_try(asking);
    gcd_try_room(&situation->our_room, asking->tried_bytes);
    gcd_share_trial(&situation->room, &situation->our_room);
}

static bool needs_disk_speed(const inquiry *asking)
{
    const gcd_plan *plan = &asking->forecast->plan;
    return asking->forecast->situation.disk_speed == 0 && plan->spilled_bytes >= SLIGHT_SPILL &&
           (goes_ahead(asking) || plan->ground == GCD_GROUND_PAUSE);
}

/* Each answer is final, and only a plan that needs more is tried again, so this ends. */
static bool settle_plan(inquiry *asking, ep_error *error)
{
    gcd_forecast *forecast = asking->forecast;
    gcd_situation *situation = &forecast->situation;
    for (bool may_go_on = true; may_go_on;) {
        situation->estimate = gcd_estimate_dump(asking->target->behaviour, &situation->size);
        gcd_make_plan(situation, asking->options, &forecast->plan);
        if (bytes_to_try(asking) != 0)
            try_room(asking);
        else if (needs_counters(asking))
            may_go_on = ask_for_counters(asking, error);
        else if (needs_assemblies(asking))
            may_go_on = ask_for_assemblies(asking, error);
        else if (needs_disk_speed(asking))
            situation->disk_speed =
                gcd_measure_disk_speed(forecast->spool.folder, forecast->plan.spilled_bytes);
        else
            return true;
    }
    gcd_target_explain(asking->target, error);
    return false;
}

bool gcd_forecast_dump(gcd_target *target, const gcd_collect_options *options, gcd_forecast *forecast,
                       ep_error *error)
{
    if (!gcd_target_lives(target)) {
        gcd_target_explain_ending(target, "before the dump", error);
        return false;
    }
    gcd_situation *situation = &forecast->situation;
    *situation = (gcd_situation){.runtime = target->runtime,
                                 .obstacles[GCD_COLLECT_EVENTS] = target->no_socket,
                                 .earlier_method = target->earlier_method,
                                 .paused_ns = situation->paused_ns,
                                 .keeps_to_events = situation->keeps_to_events,
                                 .blocking_refused = situation->blocking_refused,
                                 .losses = situation->losses};
    survey_heap(target, options, situation);
    check_createdump(target, situation);
    for (size_t method = 0; method < GCD_COLLECT_METHOD_COUNT; method++) {
        if (situation->obstacles[method].status == EP_OK)
            situation->obstacles[method] = forecast->failures[method];
    }
    gcd_estimate likely = gcd_estimate_dump(target->behaviour, &situation->size);
    if (!gcd_spool_open(&forecast->spool, options, likely.trace_bytes + likely.dump_bytes, error))
        return false;
    situation->spool_folder = gcd_spool_place(&forecast->spool);
    situation->spool = forecast->spool.system;
    situation->output = gcd_locate_output(options);
    measure_limits(target, situation);
    if (!settle_plan(&(inquiry){.target = target, .options = options, .forecast = forecast}, error)) {
        gcd_spool_close(&forecast->spool);
        return false;
    }
    forecast->spool.limit = forecast->plan.spool_limit;
    return true;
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
    if (forecast->situation.unloading == GCD_UNLOADING_POSSIBLE)
        gcd_notify(observer, GCD_WARNING, GCD_UNLOADING_RISK);
    if (forecast->situation.room.limit_hidden)
        gcd_notify(observer, GCD_NOTICE,
                   "the process's memory limit cannot be seen from here, and it grows by about %s",
                   gcd_bytes_text(plan->growth_bytes).text);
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
    if (plan->method == GCD_COLLECT_CORE)
        gcd_notify(observer, GCD_NOTICE,
                   "the runtime's createdump will print a few lines on the process's standard output");
    if (*forecast->spool.folder)
        gcd_notify(observer, GCD_DETAIL, "spooling in %s%s", forecast->spool.folder,
                   forecast->spool.system.in_memory ? ", which is memory" : "");
    else if (plan->method == GCD_COLLECT_EVENTS)
        gcd_notify(observer, GCD_NOTICE,
                   "no folder can be written, so the trace is spooled in memory; to avoid that, mount a "
                   "writable folder and %s",
                   gcd_remedy_for(observer, GCD_TRY_SPOOL));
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
    facts->age_ms = target->process.pid ? gcd_age_ms(target->start_key) : 0;
    facts->rss_bytes = target->process.rss_bytes;
    facts->file_rss_bytes = target->process.file_rss_bytes;
    facts->threads = target->process.thread_count;
    facts->memory_limit_bytes = forecast->situation.room.limit_bytes;
    return true;
}
