/* Plans a dump by the runtime's events: its sessions and buffer, and what it takes from the target. */
#include <sys/param.h>

#include "eventpipe/base/buffer.h"
#include "gcdump/base/units.h"
#include "gcdump/collect/plan.h"

/* CoreCLR empties its buffer about every 100 ms, and this much piles up meanwhile. */
#define DRAINED_BACKLOG (160 * GCD_MB)
#define LEAST_BUFFER (4 * GCD_MB)
#define USUAL_BUFFER (224 * GCD_MB)
#define ROOM_PER_SPARE_BUFFER 4U
/* The runtime counts its buffers in 32 bits. */
#define LARGEST_BUFFER (4095 * GCD_MB)
/* The most that we let pile up in a process only to shorten its pause. */
#define LARGEST_UNDRAINED (200 * GCD_MB)
/* Sending the events takes the process about as much processor time again as the walk. */
#define PROCESSORS_IN_USE 2.0
/* What a stream needs of the spool, to even out its reader. */
#define STREAM_WINDOW (8 * GCD_MB)
/* The smallest objects give this much more than the estimate. A spool in memory has no room to spare. */
#define DENSEST_TRACE 1.4
/* A fork copies page tables in place of the walk. */
#define FORK_PER_WALK 0.05
/* An ordinary GC moves only young objects. Where stopping a session collects, any may move. */
#define SMALL_COPY (32 * GCD_MB)
#define LASTING_GROWTH (8 * GCD_MB) /* What a process keeps of the memory that its first session took. */
#define LARGE_COPY (256 * GCD_MB)
/* The collection and the sessions take this, outside the buffer. */
#define OVERHEAD (GCD_LEAST_ROOM - LEAST_BUFFER)
/* The GC's own threshold is 90%, which a busy process can reach before the dump starts. */
#define COMPACTING_LOAD 0.85

/* The target's memory. */

/* In whole megabytes, so that a message's figures add up. */
typedef struct memory_need {
    uint64_t references, host_spool, our_spool, overhead, buffer;
} memory_need;

static uint64_t megabytes_up(uint64_t bytes)
{
    return (bytes + GCD_MB - 1) / GCD_MB;
}

/* Close to its limit the GC compacts, which copies the young generations' survivors to fresh memory. */
static uint64_t collection_bytes(const gcd_situation *situation)
{
    const gcd_memory_room *room = &situation->room;
    bool compacts = room->free_bytes < gcd_scaled(room->limit_bytes, 1 - COMPACTING_LOAD);
    return OVERHEAD + (compacts ? situation->size.young_bytes : 0);
}

static uint64_t spooled_bytes(const gcd_situation *situation)
{
    uint64_t trace = situation->estimate.trace_bytes;
    if (situation->output.streams_trace)
        return MIN(trace, STREAM_WINDOW);
    return situation->spool.in_memory ? gcd_scaled(trace, DENSEST_TRACE) : trace;
}

static memory_need need_with_buffer(const gcd_situation *situation, uint64_t buffer)
{
    const gcd_estimate *estimate = &situation->estimate;
    bool shares_spool = situation->spool.in_memory && situation->room.shared;
    return (memory_need){
        .references = megabytes_up(estimate->reference_bytes),
        .host_spool = situation->host_spool_in_memory ? megabytes_up(estimate->host_spool_bytes) : 0,
        .our_spool = shares_spool ? megabytes_up(spooled_bytes(situation)) : 0,
        .overhead = megabytes_up(collection_bytes(situation)),
        .buffer = megabytes_up(buffer),
    };
}

static uint64_t total_bytes(memory_need need)
{
    return (need.references + need.host_spool + need.our_spool + need.overhead + need.buffer) * GCD_MB;
}

/* The most that the target's buffer can take without harm. */
static uint64_t room_for_buffer(const gcd_situation *situation)
{
    uint64_t taken = total_bytes(need_with_buffer(situation, 0));
    uint64_t free_bytes = situation->room.free_bytes;
    if (!situation->room.known)
        return UINT64_MAX;
    return free_bytes > taken ? gcd_scaled(free_bytes - taken, GCD_USABLE_SHARE) : 0;
}

static void list_need(ep_buffer *list, uint64_t megabytes, const char *purpose)
{
    if (megabytes > 0)
        ep_buffer_printf(list, "%s%s MB for %s", list->size ? ", " : "", gcd_count_text(megabytes).text,
                         purpose);
}

static void check_memory_need(const gcd_situation *situation, uint64_t buffer, gcd_plan *plan)
{
    const gcd_memory_room *room = &situation->room;
    memory_need need = need_with_buffer(situation, buffer);
    if (room->limit_hidden && room->known && situation->size.basis == GCD_BASIS_NONE &&
        gcd_behaviour_of(&situation->runtime)->copies_references)
        gcd_object(plan, GCD_GROUND_HIDDEN_LIMIT,
                   "neither the process's size nor its memory limit can be seen from here, and the dump "
                   "makes it grow");
    if (!room->known || total_bytes(need) <= room->free_bytes)
        return;
    plan->lacked_bytes = total_bytes(need);
    char parts[320] = "";
    ep_buffer list = ep_buffer_over(parts, sizeof parts - 1);
    list_need(&list, need.references,
              situation->size.basis == GCD_BASIS_SURVEY ? "a copy of its largest object's references"
                                                        : "a copy of what may be one array of references");
    list_need(&list, need.host_spool, "its own spool, which is in memory");
    list_need(&list, need.our_spool, "the spool, which is in memory");
    list_need(&list, need.buffer, "events");
    list_need(&list, need.overhead, "the collection");
    gcd_object(plan, room->limit_hidden ? GCD_GROUND_HIDDEN_LIMIT : GCD_GROUND_MEMORY,
               "the dump %s get the process %s: it needs up to %s MB more memory (%s), and %s",
               room->limit_hidden ? "could" : "would likely",
               room->throttles ? "throttled to a standstill" : "killed",
               gcd_count_text(total_bytes(need) / GCD_MB).text, parts, gcd_describe_room(room).text);
}

/* Sessions and their buffer. */

static void use_sessions(gcd_plan *plan, unsigned sessions, const char *reason)
{
    plan->sessions = sessions;
    plan->reason = reason;
}

/* A second session spares memory. But while the heap is walked, its sending thread and our reading
 * compete with the walk for processors, so the pause is longer. */
static void choose_sessions(const gcd_situation *situation, const gcd_collect_options *options,
                            gcd_plan *plan)
{
    const gcd_behaviour *behaviour = gcd_behaviour_of(&situation->runtime);
    uint64_t trace = situation->estimate.trace_bytes;
    uint64_t room =
        trace != 0 && situation->room.known && !situation->room.limit_hidden ? room_for_buffer(situation) : 0;
    bool fits = room != 0 && trace <= MIN(room, LARGEST_BUFFER) / 2;
    bool is_slight =
        fits && trace <= LARGEST_UNDRAINED && (gcd_stopping_collects(behaviour) || trace <= room / 4);
    if (options->sessions != 0)
        use_sessions(plan, options->sessions, "as asked");
    else if (behaviour->delivery == GCD_DELIVERY_AT_OUR_PACE)
        use_sessions(plan, 1, "this runtime spools the dump and sends it at our pace");
    else if (behaviour->delivery == GCD_DELIVERY_AFTER_WALK)
        use_sessions(plan, 1, "this runtime sends the dump while it runs");
    else if (plan->blocking)
        use_sessions(plan, 1, "in blocking mode nothing piles up");
    else if (situation->losses > 0 && fits)
        use_sessions(plan, 1, "a buffer that holds the whole dump cannot overflow");
    else if (is_slight)
        use_sessions(plan, 1, "the dump fits in memory, and a second session would lengthen the pause");
    else
        use_sessions(plan, 2, "the dump drains during the walk, which spares the process's memory");
}

/* What the buffer must hold for the dump to be whole. */
static uint64_t likely_backlog(const gcd_situation *situation, const gcd_plan *plan)
{
    uint64_t trace = situation->estimate.trace_bytes;
    gcd_delivery delivery = gcd_behaviour_of(&situation->runtime)->delivery;
    if (delivery == GCD_DELIVERY_AT_OUR_PACE)
        return 0;
    bool drains = plan->sessions == 2 || plan->blocking || delivery == GCD_DELIVERY_AFTER_WALK;
    return drains ? MIN(trace, DRAINED_BACKLOG) : trace;
}

/* A buffer is a ceiling, not an allocation. One that is not drained must hold the whole dump. One that is
 * bounds what the process grows by if we fall behind, unless that has lost events before. */
static uint64_t choose_buffer(const gcd_situation *situation, const gcd_plan *plan)
{
    uint64_t wanted = USUAL_BUFFER << MIN(situation->losses, 4U);
    uint64_t trace = situation->estimate.trace_bytes;
    if (!plan->blocking)
        wanted = MAX(wanted, plan->sessions == 2 && situation->losses == 0 ? trace / 4 : 2 * trace);
    /* A fast walk outruns the runtime's own sending. With memory to spare, a whole dump is worth more. */
    if (!plan->blocking)
        wanted = MAX(wanted, MIN(trace / 2, room_for_buffer(situation) / ROOM_PER_SPARE_BUFFER));
    if (!plan->blocking && plan->sessions == 1 && situation->estimate.trace_bytes == 0)
        wanted = LARGEST_BUFFER;
    /* Beyond what is tried, a limit that is out of sight may lie anywhere. */
    if (situation->room.top_hidden && situation->room.limit_bytes == 0 &&
        situation->estimate.trace_bytes != 0)
        wanted = MIN(wanted, LEAST_BUFFER + 3 * likely_backlog(situation, plan) / 2);
    return MIN(wanted, room_for_buffer(situation));
}

/* The part of the buffer that must be free. One that we chose fits anyway, and may lose events; but one
 * session with less than the whole dump is certain to. One that the user chose can fill. */
static uint64_t required_buffer(const gcd_situation *situation, const gcd_collect_options *options,
                                const gcd_plan *plan)
{
    uint64_t backlog = likely_backlog(situation, plan);
    if (backlog == 0)
        return 0;
    if (options->buffer_bytes != 0)
        return MIN(situation->estimate.trace_bytes, plan->buffer_mb * GCD_MB);
    return options->sessions == 1 && !plan->blocking ? MIN(backlog, LARGEST_BUFFER) : LEAST_BUFFER;
}

static uint64_t total_pause(const gcd_situation *situation, const gcd_plan *plan)
{
    /* A collection without the walk takes about half as long. */
    double walks = 1 + gcd_behaviour_of(&situation->runtime)->extra_collections[plan->sessions - 1] / 2.0;
    uint64_t pause = gcd_scaled(situation->estimate.pause_ns, situation->host_forks ? FORK_PER_WALK : walks);
    return gcd_time_under_quota(gcd_scaled(pause, PROCESSORS_IN_USE), PROCESSORS_IN_USE,
                                situation->cpu_quota);
}

/* Our side. */

static void check_spool(const gcd_situation *situation, gcd_plan *plan)
{
    uint64_t free_bytes = situation->spool.free_bytes;
    if (situation->spool.in_memory && situation->our_room.known) {
        uint64_t usable = gcd_scaled(situation->our_room.free_bytes, GCD_USABLE_SHARE);
        uint64_t target_share = situation->room.shared ? plan->growth_bytes : 0;
        plan->spool_limit = usable > target_share + GCD_MB ? usable - target_share : GCD_MB;
        /* Where the memory is shared, the buffer has left room for the spool. */
        plan->spool_limit = MAX(plan->spool_limit, situation->room.shared ? spooled_bytes(situation) : 0);
        free_bytes = MIN(free_bytes, plan->spool_limit);
    }
    gcd_check_places(situation, spooled_bytes(situation), free_bytes, plan);
}

/* It comes after the walk, when the target has given most of its growth back. Without a figure for the
 * objects we go ahead, and keep the trace if it does not fit. */
static void check_conversion(const gcd_situation *situation, const gcd_collect_options *options,
                             gcd_plan *plan)
{
    const gcd_memory_room *ours = &situation->our_room;
    uint64_t objects = gcd_likely_objects(&situation->size), trace = situation->estimate.trace_bytes;
    plan->our_need = situation->spool.in_memory ? spooled_bytes(situation) : 0;
    if (options->trace_only)
        plan->our_need += situation->output.system.in_memory ? trace : 0;
    else if (options->loading)
        plan->our_need += gcd_estimate_analysis(objects);
    else
        plan->our_need += gcd_estimate_conversion(objects, situation->output.system.in_memory ? trace : 0);
    uint64_t needed = plan->our_need + (situation->room.shared ? MIN(plan->growth_bytes, LASTING_GROWTH) : 0);
    if (ours->known && needed > ours->free_bytes - ours->free_bytes / 8 &&
        situation->size.basis > GCD_BASIS_PROCESS)
        gcd_object(plan, GCD_GROUND_OUR_MEMORY, "working on the trace takes about %s, and %s",
                   gcd_bytes_text(needed).text, gcd_describe_room(ours).text);
}

/* The copy adds only a few names, so it gets half of what all the other work leaves. */
static uint64_t choose_copy_limit(const gcd_situation *situation, const gcd_collect_options *options,
                                  const gcd_plan *plan)
{
    if (situation->runtime.kind != GCD_RUNTIME_DOTNET || options->without_names || options->trace_only)
        return 0;
    uint64_t wanted = gcd_stopping_collects(gcd_behaviour_of(&situation->runtime)) ? LARGE_COPY : SMALL_COPY;
    if (!situation->our_room.known)
        return wanted;
    uint64_t needed = plan->our_need +
                      gcd_estimate_naming(&situation->runtime, gcd_likely_objects(&situation->size)) +
                      (situation->room.shared ? plan->growth_bytes : 0);
    uint64_t usable = gcd_scaled(situation->our_room.free_bytes, GCD_USABLE_SHARE);
    return usable > needed ? MIN(wanted, (usable - needed) / 2) : 0;
}

static bool wants_blocking(const gcd_situation *situation, const gcd_collect_options *options)
{
    if (options->buffering != GCD_BUFFERING_AUTO)
        return options->buffering == GCD_BUFFERING_BLOCK;
    /* Only where what waits for us is a thread that sends a file, and not the program. */
    return !situation->blocking_refused &&
           gcd_behaviour_of(&situation->runtime)->delivery == GCD_DELIVERY_AT_OUR_PACE;
}

static void check_runtime(const gcd_situation *situation, const gcd_collect_options *options, gcd_plan *plan)
{
    bool certain = false;
    if (!gcd_check_runtime(&situation->runtime, &certain, &plan->objection)) {
        plan->ground = GCD_GROUND_RUNTIME;
        plan->objection_is_final = certain;
    } else if (gcd_check_obstacle(situation, plan) && options->method != GCD_COLLECT_EVENTS) {
        if (situation->unloading == GCD_UNLOADING_POSSIBLE)
            gcd_object(plan, GCD_GROUND_UNLOADING, GCD_UNLOADING_RISK);
        if (situation->uses_no_gc_regions)
            gcd_object(
                plan, GCD_GROUND_SIDE_EFFECT,
                "the process uses no-GC regions, and a collection in one makes GC.EndNoGCRegion throw");
    }
}

static void plan_within(const gcd_situation *situation, const gcd_collect_options *options, gcd_plan *plan)
{
    *plan = (gcd_plan){.method = GCD_COLLECT_EVENTS, .blocking = wants_blocking(situation, options)};
    choose_sessions(situation, options, plan);
    plan->pause_ns = total_pause(situation, plan);

    uint64_t backlog = likely_backlog(situation, plan);
    uint64_t buffer = options->buffer_bytes ? options->buffer_bytes : choose_buffer(situation, plan);
    plan->buffer_mb = (uint32_t)MAX(MIN(buffer, LARGEST_BUFFER) / GCD_MB, 1);
    plan->may_overflow = options->buffer_bytes == 0 && !plan->blocking && buffer < backlog;
    memory_need growth = need_with_buffer(situation, MIN(backlog, buffer));
    growth.our_spool = 0;
    plan->growth_bytes = total_bytes(growth);

    check_runtime(situation, options, plan);
    check_memory_need(situation, required_buffer(situation, options, plan), plan);
    /* A pause for part of a dump is a poor deal where another way could give the whole. */
    if (plan->may_overflow && buffer < backlog / 2 && options->method == GCD_COLLECT_AUTO &&
        gcd_behaviour_of(&situation->runtime)->has_known_heap)
        gcd_object(
            plan, situation->room.limit_hidden ? GCD_GROUND_HIDDEN_LIMIT : GCD_GROUND_MEMORY,
            "part of the dump would likely be lost, since the process has room for only %u MB of events",
            plan->buffer_mb);
    check_spool(situation, plan);
    check_conversion(situation, options, plan);
    gcd_check_pause(situation, options, plan->pause_ns, plan);
    plan->copy_limit = choose_copy_limit(situation, options, plan);
}

/* A limit that cannot be seen is taken to be close. Whoever asks for the events, or forces them, bets that it
 * is not, and that the process's next peak comes later. */
void gcd_plan_events(const gcd_situation *situation, const gcd_collect_options *options, gcd_plan *plan)
{
    gcd_situation assumed = *situation;
    gcd_memory_room *room = &assumed.room;
    if (options->method == GCD_COLLECT_EVENTS || options->force) {
        room->free_bytes += room->burst_bytes;
        room->burst_bytes = 0;
        room->known &= !room->limit_hidden;
    } else if (room->limit_hidden) {
        room->free_bytes = room->known ? MIN(room->free_bytes, GCD_BLIND_ROOM) : GCD_BLIND_ROOM;
        room->known = true;
    }
    plan_within(&assumed, options, plan);
}
