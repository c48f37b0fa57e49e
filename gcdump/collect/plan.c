#include "gcdump/collect/plan.h"

#include <sys/param.h>

#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"
#include "gcdump/collect/memory_need.h"

/* CoreCLR empties its buffer about every 100 ms, and this much piles up meanwhile. */
#define DRAINED_BACKLOG (160 * GCD_MB)
#define USUAL_BUFFER (256 * GCD_MB)
/* The runtime counts its buffers in 32 bits. */
#define LARGEST_BUFFER (4095 * GCD_MB)
/* The most that we let pile up in a process only to shorten its pause by a tenth or two. */
#define LARGEST_UNDRAINED (1024 * GCD_MB)
/* Sending the events takes the process about as much processor time again as the walk. */
#define PROCESSORS_IN_USE 2.0
/* An ordinary GC moves only young objects. Where stopping a session collects, any may move. */
#define SMALL_COPY (32 * GCD_MB)
#define LARGE_COPY (256 * GCD_MB)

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
    uint64_t room = trace != 0 && situation->room.known && !situation->room.limit_hidden
                        ? gcd_room_for_buffer(situation)
                        : 0;
    bool fits = room != 0 && trace <= MIN(room, LARGEST_BUFFER) / 2;
    bool is_plentiful = fits && trace <= MIN(room / 4, LARGEST_UNDRAINED);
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
    else if (gcd_stopping_collects(behaviour) ? fits : is_plentiful)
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

/* A buffer is a ceiling, not an allocation, so it is as high as is safe: it then also covers a
 * reader that falls behind on a busy machine. */
static uint64_t choose_buffer(const gcd_situation *situation, const gcd_plan *plan)
{
    uint64_t wanted = USUAL_BUFFER << MIN(situation->losses, 4U);
    if (!plan->blocking)
        wanted = MAX(wanted, 2 * situation->estimate.trace_bytes);
    if (!plan->blocking && plan->sessions == 1 && situation->estimate.trace_bytes == 0)
        wanted = LARGEST_BUFFER;
    return MIN(wanted, gcd_room_for_buffer(situation));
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
    return options->sessions == 1 && !plan->blocking ? MIN(backlog, LARGEST_BUFFER) : GCD_LEAST_BUFFER;
}

static uint64_t total_pause(const gcd_situation *situation, const gcd_plan *plan)
{
    /* A collection without the walk takes about half as long. */
    double walks = 1 + gcd_behaviour_of(&situation->runtime)->extra_collections[plan->sessions - 1] / 2.0;
    double quota = situation->cpu_quota;
    double slowdown = quota > 0 && quota < PROCESSORS_IN_USE ? PROCESSORS_IN_USE / quota : 1;
    return gcd_scaled(situation->estimate.pause_ns, walks * slowdown);
}

/* Disks. */

void gcd_check_places(const gcd_situation *situation, uint64_t spooled, uint64_t spool_free, gcd_plan *plan)
{
    const gcd_output_place *output = &situation->output;
    uint64_t written = output->is_trace ? situation->estimate.trace_bytes : situation->estimate.dump_bytes;
    written = MAX(written, GCD_MB / 8); /* No dump of .NET is smaller. */
    bool together = output->is_file && output->system.device == situation->spool.device;
    uint64_t needed = spooled + (together ? written : 0);
    if (plan->objection.status != EP_OK)
        return;
    if (output->is_file && written > output->system.free_bytes)
        ep_error_set(
            &plan->objection, EP_E_LIMIT,
            "the dump will take about %s, and %s has %s free; free some space, " GCD_REMEDY_OTHER_PLACE ", "
            "or " GCD_REMEDY_FORCE,
            gcd_bytes_text(written).text, output->folder.text,
            gcd_bytes_text(output->system.free_bytes).text);
    else if (needed > spool_free)
        ep_error_set(&plan->objection, EP_E_LIMIT,
                     "the dump needs about %s of room to spool, and %s has %s free; take a writable folder "
                     "on a disk and " GCD_REMEDY_SPOOL ", or " GCD_REMEDY_FORCE,
                     gcd_bytes_text(needed).text, situation->spool_folder, gcd_bytes_text(spool_free).text);
}

static void check_spool(const gcd_situation *situation, gcd_plan *plan)
{
    uint64_t free_bytes = situation->spool.free_bytes;
    if (situation->spool.in_memory && situation->our_room.known) {
        uint64_t usable = gcd_scaled(situation->our_room.free_bytes, GCD_USABLE_SHARE);
        uint64_t target_share = situation->room.shared ? plan->growth_bytes : 0;
        plan->spool_limit = usable > target_share + GCD_MB ? usable - target_share : GCD_MB;
        free_bytes = MIN(free_bytes, plan->spool_limit);
    }
    gcd_check_places(situation, situation->estimate.trace_bytes, free_bytes, plan);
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
    uint64_t objects = gcd_likely_objects(&situation->size), trace = situation->estimate.trace_bytes;
    uint64_t needed = gcd_estimate_conversion(objects, situation->output.system.in_memory ? trace : 0) +
                      gcd_estimate_naming(&situation->runtime, objects) +
                      (situation->spool.in_memory ? trace : 0) +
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

void gcd_plan_events(const gcd_situation *situation, const gcd_collect_options *options, gcd_plan *plan)
{
    *plan = (gcd_plan){.method = GCD_COLLECT_EVENTS, .blocking = wants_blocking(situation, options)};
    choose_sessions(situation, options, plan);
    plan->pause_ns = total_pause(situation, plan);

    uint64_t backlog = likely_backlog(situation, plan);
    uint64_t buffer = options->buffer_bytes ? options->buffer_bytes : choose_buffer(situation, plan);
    plan->buffer_mb = (uint32_t)MAX(MIN(buffer, LARGEST_BUFFER) / GCD_MB, 1);
    plan->may_overflow = options->buffer_bytes == 0 && !plan->blocking && buffer < backlog;
    plan->growth_bytes = gcd_growth_with_buffer(situation, MIN(backlog, buffer));

    bool certain = false;
    if (gcd_check_runtime(&situation->runtime, &certain, &plan->objection))
        gcd_check_memory_need(situation, required_buffer(situation, options, plan), plan);
    else
        plan->objection_is_final = certain;
    check_spool(situation, plan);
    plan->copy_limit = choose_copy_limit(situation, options, plan);
}
