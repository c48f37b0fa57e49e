/* Chooses between the runtime's events and reading its memory. */
#include <sys/param.h>

#include "eventpipe/base/thread.h"
#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"
#include "gcdump/collect/plan.h"

#define HARMLESS_PAUSE EP_SECOND_NS
/* Of createdump, for each byte of the heap. */
#define CORE_NS_PER_HEAP_BYTE 5.5
#define CREATEDUMP_BYTES (48 * GCD_MB)
/* Of the memory that is free, which the process may share. */
#define OUR_SHARE 0.6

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
    if (events->objection.status == EP_E_LIMIT)
        return "there is too little room for a trace";
    if (situation->has_collectible_assemblies)
        return "the runtime's own walk can crash a process that is unloading assemblies";
    if (options->follows_events)
        return NULL;
    if (events->pause_ns >= HARMLESS_PAUSE)
        return "the events would pause the process for a second or more";
    if (events->may_overflow || (room->known && events->growth_bytes > room->free_bytes / 2))
        return "the events would take much of the memory that the process has left";
    if (room->limit_hidden)
        return "the process's memory limit cannot be seen from here";
    if (options->prefers_memory)
        return "the contents of its objects are wanted";
    if (options->first_of_series && room->limit_bytes != 0)
        return "a process that grows towards its memory limit will soon have no room for the events";
    return NULL;
}

/* Without a disk to overflow to, the copy and the graph must both fit. */
static uint64_t least_memory_to_read(const gcd_situation *situation)
{
    const gcd_heap_size *size = &situation->size;
    uint64_t read = size->basis == GCD_BASIS_SURVEY ? size->copied_bytes : size->bytes;
    uint64_t output = situation->output.system.in_memory ? situation->estimate.dump_bytes : 0;
    return GCD_LEAST_MEMORY_BYTES + output + (situation->spool.in_memory ? 2 * read : read / 8);
}

static void check_memory(const gcd_situation *situation, gcd_plan *plan)
{
    const gcd_memory_room *ours = &situation->our_room;
    uint64_t least = least_memory_to_read(situation);
    plan->our_bytes = ours->known ? MAX(gcd_scaled(ours->free_bytes, OUR_SHARE), GCD_LEAST_MEMORY_BYTES) : 0;
    if (ours->known && least > ours->free_bytes)
        ep_error_set(&plan->objection, EP_E_LIMIT,
                     "the dump would likely run out of memory: reading the heap takes gcdump %s at least, "
                     "and %s is free; run gcdump outside the memory limit%s, or " GCD_REMEDY_FORCE,
                     gcd_bytes_text(least).text, gcd_bytes_text(ours->free_bytes).text,
                     situation->spool.in_memory ? ", or take a folder on a disk and " GCD_REMEDY_SPOOL : "");
    else if (situation->room.known && plan->growth_bytes > situation->room.free_bytes)
        ep_error_set(
            &plan->objection, EP_E_LIMIT,
            "the dump would likely get the process killed: the runtime's createdump takes about %s of its "
            "memory, and %s is free; give it more memory, " GCD_REMEDY_MEMORY_METHOD ", or " GCD_REMEDY_FORCE,
            gcd_bytes_text(plan->growth_bytes).text, gcd_bytes_text(situation->room.free_bytes).text);
}

static bool check_possible(const gcd_situation *situation, gcd_plan *plan)
{
    gcd_runtime_kind kind = situation->runtime.kind;
    if (kind != GCD_RUNTIME_DOTNET && kind != GCD_RUNTIME_UNKNOWN && !situation->runtime.guessed)
        ep_error_set(&plan->objection, EP_E_UNSUPPORTED,
                     "only CoreCLR's heap can be read from its memory or a core, and the process runs %s",
                     situation->runtime.label);
    else if (situation->runtime.major != 0 && kind != GCD_RUNTIME_NATIVE_AOT &&
             !gcd_behaviour_of(&situation->runtime)->has_known_heap)
        ep_error_set(&plan->objection, EP_E_UNSUPPORTED,
                     "the heap of %s cannot be read from its memory or a core", situation->runtime.label);
    else if (plan->method == GCD_COLLECT_MEMORY && !situation->readable)
        plan->objection = situation->unreadable;
    else
        return true;
    ep_error_advise(&plan->objection, "instead, " GCD_REMEDY_EVENTS_METHOD);
    plan->objection_is_final = true;
    return false;
}

static void plan_without_events(const gcd_situation *situation, gcd_collect_method method, const char *reason,
                                gcd_plan *plan)
{
    *plan =
        (gcd_plan){.method = method, .method_reason = reason, .pause_ns = situation->estimate.copy_pause_ns};
    if (method == GCD_COLLECT_CORE) {
        plan->pause_ns = gcd_scaled(situation->size.bytes, CORE_NS_PER_HEAP_BYTE);
        plan->growth_bytes = CREATEDUMP_BYTES;
    }
    if (check_possible(situation, plan))
        check_memory(situation, plan);
    gcd_check_places(situation, 0, UINT64_MAX, plan);
}

/* The events stay the plan if reading memory has an objection and they have none. */
static void prefer_memory(const gcd_situation *situation, const char *reason, gcd_plan *plan)
{
    gcd_plan by_memory;
    plan_without_events(situation, GCD_COLLECT_MEMORY, reason, &by_memory);
    if (by_memory.objection.status == EP_OK || plan->objection.status != EP_OK)
        *plan = by_memory;
    else
        plan->method_reason = "gcdump has too little memory here to read the heap itself";
}

/* A core is never our own choice, since it puts the process's secrets on a disk. */
const char *gcd_way_round_unloading(const gcd_situation *situation)
{
    if (situation->readable)
        return "; to be safe, " GCD_REMEDY_MEMORY_METHOD;
    return gcd_behaviour_of(&situation->runtime)->has_known_heap
               ? "; to be safe, " GCD_REMEDY_CORE_METHOD ", or run gcdump as root or with SYS_PTRACE"
               : "";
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
    else if (gcd_options_imply_events(options))
        plan->method_reason = "an option concerns the trace";
    else if (situation->runtime.kind != GCD_RUNTIME_DOTNET)
        plan->method_reason = "this runtime's heap cannot be read from outside";
    else if (!against)
        plan->method_reason = options->follows_events ? "the series began with them"
                                                      : "the pause is under a second, and memory is ample";
    else if (!situation->readable)
        plan->method_reason = "the process's memory cannot be read";
    else
        prefer_memory(situation, against, plan);
    if (situation->may_unload && plan->method == GCD_COLLECT_EVENTS && plan->objection.status == EP_OK)
        ep_error_set(&plan->objection, EP_E_UNSUPPORTED,
                     GCD_UNLOADING_RISK "%s; to take the risk, " GCD_REMEDY_EVENTS_METHOD,
                     gcd_way_round_unloading(situation));
}
