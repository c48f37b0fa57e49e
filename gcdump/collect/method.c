/* Chooses between the runtime's events and reading its memory. */
#include "eventpipe/base/thread.h"
#include "gcdump/base/remedies.h"
#include "gcdump/collect/plan.h"

#define HARMLESS_PAUSE EP_SECOND_NS
/* Of createdump, for each byte of the heap. */
#define CORE_NS_PER_HEAP_BYTE 5.5

bool gcd_options_concern_trace(const gcd_collect_options *options)
{
    return options->sessions != 0 || options->buffering != GCD_BUFFERING_AUTO || options->buffer_bytes != 0 ||
           options->retries != 0 || options->kept_trace || options->trace_only || options->names_from;
}

/* NULL if the events are harmless and will do. */
static const char *reason_against_events(const gcd_situation *situation, const gcd_collect_options *options,
                                         const gcd_plan *events)
{
    const gcd_memory_room *room = &situation->room;
    if (events->short_of_memory)
        return "the events would take more memory than the process has left";
    if (events->pause_ns >= HARMLESS_PAUSE)
        return "the events would pause the process for a second or more";
    if (events->may_overflow || (room->known && events->growth_bytes > room->free_bytes / 2))
        return "the events would take much of the memory that the process has left";
    if (situation->has_collectible_assemblies)
        return "the runtime's own walk can crash a process that is unloading assemblies";
    if (options->prefers_memory)
        return "the contents of its objects are wanted";
    if (options->first_of_series && room->limit_bytes != 0)
        return "a process that grows towards its memory limit will soon have no room for the events";
    return NULL;
}

static void plan_without_events(const gcd_situation *situation, gcd_collect_method method, const char *reason,
                                gcd_plan *plan)
{
    bool by_core = method == GCD_COLLECT_CORE;
    gcd_runtime_kind kind = situation->runtime.kind;
    *plan = (gcd_plan){.method = method,
                       .method_reason = reason,
                       .pause_ns = by_core ? gcd_scaled(situation->size.bytes, CORE_NS_PER_HEAP_BYTE)
                                           : situation->estimate.copy_pause_ns};
    if (kind != GCD_RUNTIME_DOTNET && kind != GCD_RUNTIME_UNKNOWN)
        ep_error_set(&plan->objection, EP_E_UNSUPPORTED,
                     "only CoreCLR's heap can be read from its memory or a core, and the process runs %s",
                     situation->runtime.label);
    else if (!by_core && !situation->readable)
        plan->objection = situation->unreadable;
    plan->objection_is_final = plan->objection.status != EP_OK;
    if (plan->objection_is_final)
        ep_error_advise(&plan->objection, "or " GCD_REMEDY_EVENTS_METHOD);
    gcd_check_places(situation, 0, UINT64_MAX, plan);
}

void gcd_make_plan(const gcd_situation *situation, const gcd_collect_options *options, gcd_plan *plan)
{
    if (options->method == GCD_COLLECT_MEMORY || options->method == GCD_COLLECT_CORE) {
        plan_without_events(situation, options->method, "as asked", plan);
        return;
    }
    gcd_plan_events(situation, options, plan);
    const char *against = reason_against_events(situation, options, plan);
    if (options->method == GCD_COLLECT_EVENTS)
        plan->method_reason = "as asked";
    else if (gcd_options_concern_trace(options))
        plan->method_reason = "an option concerns the trace";
    else if (situation->runtime.kind != GCD_RUNTIME_DOTNET)
        plan->method_reason = "this runtime's heap cannot be read from outside";
    else if (!against)
        plan->method_reason = "the pause is under a second, and memory is ample";
    else if (!situation->readable)
        plan->method_reason = "the process's memory cannot be read";
    else
        plan_without_events(situation, GCD_COLLECT_MEMORY, against, plan);
}
