/* One rule chooses the method: memory if it can be read; else the events if they are surely harmless; else a
 * core; else the events if nothing speaks against them. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/thread.h"
#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"
#include "gcdump/collect/plan.h"

#define HARMLESS_PAUSE EP_SECOND_NS

static void plan_method(const gcd_situation *situation, const gcd_collect_options *options,
                        gcd_collect_method method, gcd_plan *plan)
{
    if (method == GCD_COLLECT_EVENTS)
        gcd_plan_events(situation, options, plan);
    else
        gcd_plan_reading(situation, options, method, plan);
}

/* NULL if the events are surely harmless, and will do. */
static const char *doubt_about_events(const gcd_situation *situation, const gcd_collect_options *options,
                                      const gcd_plan *events, const gcd_plan *core)
{
    const gcd_memory_room *room = &situation->room;
    if (events->ground == GCD_GROUND_UNLOADING)
        return "the runtime's own walk can crash a process that is unloading assemblies";
    if (events->ground == GCD_GROUND_SIDE_EFFECT)
        return "the events' collection could end a no-GC region";
    if (events->ground == GCD_GROUND_DISK)
        return "there is too little room for a trace";
    if (events->ground == GCD_GROUND_PAUSE ||
        (events->pause_ns >= HARMLESS_PAUSE && core->pause_ns < events->pause_ns))
        return "the events would pause the process for longer";
    bool may_be_limited = room->limit_hidden || (room->top_hidden && room->limit_bytes == 0);
    if (may_be_limited && (events->ground != GCD_NO_GROUND || events->growth_bytes > GCD_BLIND_ROOM / 2))
        return "the process's memory limit cannot be seen from here, and the events would make it grow";
    if (events->ground != GCD_NO_GROUND || events->may_overflow ||
        (room->known && events->growth_bytes > room->free_bytes / 2))
        return "the events would take much of the memory that the process has left";
    if (options->values)
        return "the contents of its objects are wanted";
    return NULL;
}

static bool take_if_safe(const gcd_plan *candidate, const char *reason, gcd_plan *plan)
{
    if (candidate->ground != GCD_NO_GROUND)
        return false;
    *plan = *candidate;
    plan->method_reason = reason;
    return true;
}

/* Leaves the method that force would take, with what speaks against each of them. */
static void refuse_all(const gcd_situation *situation, const gcd_plan *plans, gcd_plan *plan)
{
    static const struct {
        gcd_collect_method method;
        const char *way;
    } by_risk[] = {{GCD_COLLECT_MEMORY, "From memory"},
                   {GCD_COLLECT_CORE, "By a core"},
                   {GCD_COLLECT_EVENTS, "By events"}};
    ep_error all = {0};
    ep_buffer text = ep_buffer_over(all.message, sizeof all.message - 1);
    ep_buffer_printf(&text, "no method is safe here");
    *plan = plans[GCD_COLLECT_EVENTS];
    bool has_picked = false, has_told_room = false;
    for (size_t i = 0; i < EP_COUNT_OF(by_risk); i++) {
        const gcd_plan *other = &plans[by_risk[i].method];
        bool lacks_memory = other->ground >= GCD_GROUND_MEMORY && other->ground <= GCD_GROUND_HIDDEN_LIMIT &&
                            other->lacked_bytes != 0;
        if (lacks_memory && has_told_room && situation->room.shared)
            ep_buffer_printf(&text, ". %s: it takes up to %s", by_risk[i].way,
                             gcd_bytes_text(other->lacked_bytes).text);
        else
            ep_buffer_printf(&text, ". %s: %s", by_risk[i].way, other->objection.message);
        has_told_room |= lacks_memory;
        if (!has_picked && !other->objection_is_final) {
            *plan = *other;
            has_picked = true;
        }
    }
    plan->method_reason = "it is the least likely to do harm";
    if (plans[GCD_COLLECT_CORE].ground == GCD_GROUND_RUNTIME ||
        plans[GCD_COLLECT_EVENTS].ground == GCD_GROUND_RUNTIME)
        return;
    all.status = plan->objection.status;
    plan->objection = all;
}

static void choose_by_rule(const gcd_situation *situation, const gcd_collect_options *options, gcd_plan *plan)
{
    gcd_plan plans[GCD_COLLECT_METHOD_COUNT];
    for (gcd_collect_method method = GCD_COLLECT_EVENTS; method < GCD_COLLECT_METHOD_COUNT; method++)
        plan_method(situation, options, method, &plans[method]);
    const gcd_plan *events = &plans[GCD_COLLECT_EVENTS], *core = &plans[GCD_COLLECT_CORE];
    const gcd_plan *earlier = situation->earlier_method ? &plans[situation->earlier_method] : NULL;
    const char *doubt = doubt_about_events(situation, options, events, core);
    bool is_chosen =
        (gcd_options_tune_events(options) && take_if_safe(events, "an option concerns the trace", plan)) ||
        (earlier && !earlier->may_overflow &&
         take_if_safe(earlier, "dumps by one method compare best", plan)) ||
        take_if_safe(&plans[GCD_COLLECT_MEMORY], "it causes no collection, and has the shortest pause",
                     plan) ||
        (core->ground == GCD_GROUND_RUNTIME &&
         take_if_safe(events, "this runtime's heap cannot be read from outside", plan)) ||
        (!doubt &&
         take_if_safe(events, "its memory cannot be read from here, and the events are harmless", plan)) ||
        take_if_safe(core, doubt, plan) ||
        take_if_safe(events, "neither its memory nor a core can be read from here", plan);
    if (!is_chosen)
        refuse_all(situation, plans, plan);
}

static void choose_method(const gcd_situation *situation, const gcd_collect_options *options, gcd_plan *plan)
{
    if (options->method != GCD_COLLECT_AUTO) {
        plan_method(situation, options, options->method, plan);
        plan->method_reason = "as asked";
    } else if (gcd_options_want_trace(options) || situation->keeps_to_events) {
        gcd_plan_events(situation, options, plan);
        plan->method_reason = "the trace is wanted";
    } else {
        choose_by_rule(situation, options, plan);
    }
}

/* A refusal names only ways out that work. Each change that the user could make is applied to the figures,
 * and offered if the dump would then go ahead. */

#define AMPLE (UINT64_C(1) << 50)

typedef enum change {
    OTHER_METHOD = 1 << 0,
    CORE_ANYWAY = 1 << 1,
    TWO_SESSIONS = 1 << 2,
    RIGHT_TO_TRACE = 1 << 3,
    DISK = 1 << 4,
    HOST_DISK = 1 << 5,
    OUTPUT_ELSEWHERE = 1 << 6,
    STREAM_TRACE = 1 << 7,
    INSIDE = 1 << 8,
    OUTSIDE = 1 << 9,
    MORE_MEMORY = 1 << 10,
    LONGER_PAUSE = 1 << 11,
    RISK_EVENTS = 1 << 12,
    LAST_CHANGE = RISK_EVENTS,
} change;

/* The easiest first. */
static const unsigned WAYS[] = {
    OTHER_METHOD,
    TWO_SESSIONS,
    LONGER_PAUSE,
    CORE_ANYWAY,
    OUTPUT_ELSEWHERE,
    DISK,
    HOST_DISK,
    DISK | OUTPUT_ELSEWHERE,
    DISK | OTHER_METHOD,
    DISK | CORE_ANYWAY,
    STREAM_TRACE,
    INSIDE,
    RIGHT_TO_TRACE,
    RIGHT_TO_TRACE | OTHER_METHOD,
    RIGHT_TO_TRACE | DISK,
    RIGHT_TO_TRACE | DISK | OUTPUT_ELSEWHERE,
    OUTSIDE,
    OUTSIDE | OTHER_METHOD,
    MORE_MEMORY,
    DISK | OUTPUT_ELSEWHERE | LONGER_PAUSE,
    MORE_MEMORY | DISK | OUTPUT_ELSEWHERE,
    MORE_MEMORY | LONGER_PAUSE,
};

enum {
    MOST_WAYS = 3,
    LONGEST_WAYS = 280,
};

typedef struct scenario {
    gcd_situation situation;
    gcd_collect_options options;
} scenario;

static const gcd_memory_room AMPLE_ROOM = {.known = true, .free_bytes = AMPLE, .spare_bytes = AMPLE};
static const gcd_file_system AMPLE_DISK = {.device = UINT64_MAX, .free_bytes = AMPLE};

static bool grant_tracing(gcd_situation *situation)
{
    situation->obstacles[GCD_COLLECT_MEMORY].status = EP_OK;
    situation->has_consented = situation->way_to_trace == GCD_TRACE_BY_CONSENT;
    return situation->way_to_trace != GCD_TRACE_NO_WAY;
}

/* As root on the machine, where every limit is in sight and none is ours. */
static bool go_outside(gcd_situation *situation)
{
    bool is_inside = situation->our_room.bound_bytes != 0 || situation->our_room.top_hidden ||
                     situation->room.limit_hidden;
    if (situation->way_to_trace != GCD_TRACE_NO_WAY && situation->way_to_trace != GCD_TRACE_BY_DETACHING)
        situation->obstacles[GCD_COLLECT_MEMORY].status = EP_OK;
    situation->our_room = AMPLE_ROOM;
    situation->our_cpu_quota = 0;
    situation->room.shared = false;
    situation->spool = AMPLE_DISK;
    situation->output = (gcd_output_place){0};
    return is_inside;
}

/* False if the change is not to be had. */
static bool apply(change one, scenario *world)
{
    gcd_situation *situation = &world->situation;
    gcd_collect_options *options = &world->options;
    bool is_hidden = situation->room.limit_hidden;
    switch (one) {
    case OTHER_METHOD:
        options->method = GCD_COLLECT_AUTO;
        options->kept_trace = NULL;
        options->trace_only = situation->output.is_trace = false;
        return true;
    case CORE_ANYWAY:
        options->method = GCD_COLLECT_CORE;
        return situation->output_feeds_another && !gcd_options_want_trace(options);
    case TWO_SESSIONS:
        options->sessions = 2;
        return true;
    case RIGHT_TO_TRACE:
        return !is_hidden && grant_tracing(situation);
    case DISK:
        situation->spool = AMPLE_DISK;
        return !options->kept_trace;
    case HOST_DISK:
        situation->host_spool_in_memory = false;
        return true;
    case OUTPUT_ELSEWHERE:
        situation->output = (gcd_output_place){0};
        options->loading = NULL;
        return true;
    case STREAM_TRACE:
        situation->output = (gcd_output_place){0};
        options->trace_only = true;
        options->output = "-";
        options->kept_trace = NULL;
        return !options->loading && !options->values && options->allocations_ns == 0 &&
               options->method <= GCD_COLLECT_EVENTS;
    case INSIDE:
        situation->room = AMPLE_ROOM;
        return is_hidden && !situation->our_room.limit_hidden;
    case OUTSIDE:
        return go_outside(situation);
    case MORE_MEMORY:
        situation->our_room = situation->room.shared ? AMPLE_ROOM : situation->our_room;
        situation->room = AMPLE_ROOM;
        return !is_hidden;
    case LONGER_PAUSE:
        options->max_pause_ns = AMPLE;
        return true;
    case RISK_EVENTS:
        options->method = GCD_COLLECT_EVENTS;
        return true;
    }
    return false;
}

/* The method that would be used after the changes, or GCD_COLLECT_AUTO if none. */
static gcd_collect_method method_after(unsigned changes, const scenario *today)
{
    scenario world = *today;
    for (unsigned one = 1; one <= LAST_CHANGE; one <<= 1) {
        if ((changes & one) && !apply((change)one, &world))
            return GCD_COLLECT_AUTO;
    }
    gcd_plan plan;
    choose_method(&world.situation, &world.options, &plan);
    bool is_whole = !plan.may_overflow || changes == RISK_EVENTS;
    return plan.ground == GCD_NO_GROUND && is_whole ? plan.method : GCD_COLLECT_AUTO;
}

/* As gcd_advise, for a change that takes no option. */
static void add_words(ep_error *error, const char *lead, const char *words)
{
    size_t used = strlen(error->message);
    (void)snprintf(error->message + used, sizeof error->message - used, "%s%s%s", *lead == ',' ? "" : "; ",
                   lead, words);
}

bool gcd_advise_on_tracing(gcd_way_to_trace way, const char *lead, ep_error *error)
{
    if (way == GCD_TRACE_BY_CONSENT)
        gcd_advise(error, GCD_TRY_RUN, "%s{}, which lets gcdump trace it", lead);
    else if (way == GCD_TRACE_BY_DETACHING)
        add_words(error, lead, "detach the debugger from it");
    else if (way == GCD_TRACE_BY_CAPABILITIES)
        add_words(error, lead, "let gcdump trace it, with the capabilities SYS_PTRACE and DAC_OVERRIDE");
    else if (way == GCD_TRACE_AS_ROOT)
        add_words(error, lead, "let gcdump trace it, as root on the machine (in Kubernetes, the node)");
    return way != GCD_TRACE_NO_WAY;
}

static void word_change(change one, const scenario *today, gcd_collect_method method, const char *lead,
                        ep_error *error)
{
    static const gcd_remedy methods[] = {[GCD_COLLECT_EVENTS] = GCD_TRY_EVENTS_METHOD,
                                         [GCD_COLLECT_MEMORY] = GCD_TRY_MEMORY_METHOD,
                                         [GCD_COLLECT_CORE] = GCD_TRY_CORE_METHOD};
    switch (one) {
    case OTHER_METHOD:
        gcd_advise(error, methods[method], "%s%s{}", lead,
                   gcd_options_want_trace(&today->options) ? "do without the trace and " : "");
        break;
    case CORE_ANYWAY:
        gcd_advise(error, GCD_TRY_CORE_METHOD, "%sif a few lines on its standard output do no harm, {}",
                   lead);
        break;
    case TWO_SESSIONS:
        gcd_advise(error, GCD_TRY_TWO_SESSIONS, "%s{} needs far less", lead);
        break;
    case RIGHT_TO_TRACE:
        gcd_advise_on_tracing(today->situation.way_to_trace, lead, error);
        break;
    case DISK:
        gcd_advise(error, GCD_TRY_SPOOL, "%stake a folder on a disk, such as an emptyDir, and {}", lead);
        break;
    case HOST_DISK:
        add_words(error, lead, "restart it with GCDUMP_SPOOL_DIR set to a folder on a disk");
        break;
    case OUTPUT_ELSEWHERE:
        if (today->options.loading)
            add_words(error, lead, "write a file with `gcdump collect`, and analyse that elsewhere");
        else
            gcd_advise(error, GCD_TRY_OTHER_PLACE, "%s{}, on a disk or standard output", lead);
        break;
    case STREAM_TRACE:
        gcd_advise(error, GCD_TRY_STREAM, "%s{}", lead);
        break;
    case INSIDE:
        add_words(error, lead, "run gcdump in the process's own container, where its limit can be seen");
        break;
    case OUTSIDE:
        add_words(error, lead, "run gcdump as root on the node, outside the memory limit");
        break;
    case MORE_MEMORY:
        add_words(error, lead, "give it more memory");
        break;
    case LONGER_PAUSE:
        gcd_advise(error, GCD_TRY_MAX_PAUSE, "%s{}", lead);
        break;
    case RISK_EVENTS:
        gcd_advise(error, GCD_TRY_EVENTS_METHOD, "%sto take the risk, {}", lead);
        break;
    }
}

static bool offer(unsigned changes, const scenario *today, bool is_first, ep_error *error)
{
    gcd_collect_method method = method_after(changes, today);
    const char *lead = is_first ? "" : "or ";
    for (unsigned one = 1; method != GCD_COLLECT_AUTO && one <= LAST_CHANGE; one <<= 1) {
        if (changes & one) {
            word_change((change)one, today, method, lead, error);
            lead = ", and ";
        }
    }
    return method != GCD_COLLECT_AUTO;
}

/* For one more way, and the risk that ends the list. */
static bool has_room(const ep_error *error)
{
    return strlen(error->message) + LONGEST_WAYS < sizeof error->message;
}

static bool includes_any(unsigned changes, const unsigned *offered, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if ((changes & offered[i]) == offered[i])
            return true;
    }
    return false;
}

void gcd_make_plan(const gcd_situation *situation, const gcd_collect_options *options, gcd_plan *plan)
{
    choose_method(situation, options, plan);
    bool is_explained = plan->ground == GCD_GROUND_RUNTIME && plan->method == GCD_COLLECT_EVENTS;
    if (plan->ground == GCD_NO_GROUND || is_explained)
        return;
    const scenario today = {*situation, *options};
    unsigned offered[MOST_WAYS];
    size_t count = 0;
    for (size_t i = 0; i < EP_COUNT_OF(WAYS) && count < MOST_WAYS && has_room(&plan->objection); i++) {
        if (!includes_any(WAYS[i], offered, count) && offer(WAYS[i], &today, count == 0, &plan->objection))
            offered[count++] = WAYS[i];
    }
    bool is_our_choice = options->method == GCD_COLLECT_AUTO;
    if ((is_our_choice || count == 0) && offer(RISK_EVENTS, &today, count == 0, &plan->objection))
        return;
    if (!plan->objection_is_final)
        gcd_advise(&plan->objection, GCD_TRY_FORCE, "%s{}%s", count ? "or " : "",
                   plan->ground == GCD_GROUND_DISK || plan->ground == GCD_GROUND_PAUSE
                       ? ""
                       : ", and risk the process");
}
