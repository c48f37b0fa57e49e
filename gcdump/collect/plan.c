#include "gcdump/collect/plan.h"

#include <sys/param.h>

#include "gcdump/base/units.h"

/* A heap of small objects gives about 56 bytes of events for each 43 bytes of memory. */
#define TRACE_PER_HEAP_BYTE 1.3
#define DUMP_PER_TRACE_BYTE 0.33
#define DOTNET_PAUSE_NS_PER_TRACE_BYTE 3.0
#define OWN_PAUSE_NS_PER_TRACE_BYTE 1.0

/* CoreCLR empties its buffer about every 100 ms, and this much piles up meanwhile. */
#define DRAINED_BACKLOG (160 * GCD_MB)
/* The collection and the sessions take this, outside the buffer. */
#define OVERHEAD (16 * GCD_MB)
#define USUAL_BUFFER (256 * GCD_MB)
/* The runtime counts its buffers in 32 bits. */
#define LARGEST_BUFFER (4095 * GCD_MB)

enum {
    CONVERSION_BYTES_PER_OBJECT = 8,
    ANALYSIS_BYTES_PER_OBJECT = 64, /* For the densest benchmark; a usual heap takes 46. */
    FIRST_WITH_FREE_STOP = 10,
    FIRST_WITH_BLOCKING = 11,
};

static uint64_t scaled(uint64_t value, double factor)
{
    return (uint64_t)((double)value * factor);
}

gcd_estimate gcd_estimate_dump(const gcd_runtime *runtime, uint64_t private_bytes)
{
    uint64_t trace = scaled(private_bytes, TRACE_PER_HEAP_BYTE);
    bool own = runtime->kind == GCD_RUNTIME_OWN_HOST;
    return (gcd_estimate){
        .trace_bytes = trace,
        .dump_bytes = scaled(trace, DUMP_PER_TRACE_BYTE),
        .pause_ns = scaled(trace, own ? OWN_PAUSE_NS_PER_TRACE_BYTE : DOTNET_PAUSE_NS_PER_TRACE_BYTE),
    };
}

uint64_t gcd_estimate_conversion(uint64_t objects, uint64_t trace_bytes)
{
    return OVERHEAD + objects * CONVERSION_BYTES_PER_OBJECT + scaled(trace_bytes, DUMP_PER_TRACE_BYTE);
}

uint64_t gcd_estimate_analysis(uint64_t objects)
{
    return OVERHEAD + objects * ANALYSIS_BYTES_PER_OBJECT;
}

bool gcd_stopping_collects(const gcd_runtime *runtime)
{
    return runtime->kind != GCD_RUNTIME_OWN_HOST && runtime->major < FIRST_WITH_FREE_STOP;
}

static bool wants_blocking(const gcd_situation *situation, const gcd_collect_options *options)
{
    if (options->buffering != GCD_BUFFERING_AUTO)
        return options->buffering == GCD_BUFFERING_BLOCK;
    const gcd_runtime *runtime = &situation->runtime;
    return !situation->blocking_refused &&
           (runtime->kind == GCD_RUNTIME_OWN_HOST || runtime->major >= FIRST_WITH_BLOCKING);
}

static uint64_t spool_in_shared_memory(const gcd_situation *situation)
{
    return situation->spool_in_memory && situation->room.shared ? situation->estimate.trace_bytes : 0;
}

/* The most that the target's buffer can take without harm. */
static uint64_t room_for_buffer(const gcd_situation *situation)
{
    if (!situation->room.known)
        return LARGEST_BUFFER;
    uint64_t usable = scaled(situation->room.free_bytes, 0.9);
    uint64_t taken = OVERHEAD + spool_in_shared_memory(situation);
    return usable > taken ? MIN(usable - taken, LARGEST_BUFFER) : 0;
}

static void use_sessions(gcd_plan *plan, unsigned sessions, const char *reason)
{
    plan->sessions = sessions;
    plan->reason = reason;
}

static void choose_sessions(const gcd_situation *situation, const gcd_collect_options *options,
                            gcd_plan *plan)
{
    uint64_t trace = situation->estimate.trace_bytes;
    bool fits_easily = trace != 0 && situation->room.known && trace <= room_for_buffer(situation) / 2;
    if (options->sessions != 0)
        use_sessions(plan, options->sessions, "as asked");
    else if (situation->runtime.kind == GCD_RUNTIME_OWN_HOST)
        use_sessions(plan, 1, "this runtime spools the dump and sends it at our pace");
    else if (plan->blocking)
        use_sessions(plan, 1, "in blocking mode nothing piles up");
    else if (situation->losses > 0 && fits_easily)
        use_sessions(plan, 1, "a buffer that holds the whole dump cannot overflow");
    else if (!gcd_stopping_collects(&situation->runtime))
        use_sessions(plan, 2, "the dump drains during the walk, with no extra collection");
    else if (fits_easily)
        use_sessions(plan, 1, "the dump fits in memory, and a second session would lengthen the pause");
    else
        use_sessions(plan, 2, "memory is a greater risk than the longer pause");
}

/* What the buffer must hold for the dump to be whole. */
static uint64_t likely_backlog(const gcd_situation *situation, const gcd_plan *plan)
{
    uint64_t trace = situation->estimate.trace_bytes;
    if (situation->runtime.kind == GCD_RUNTIME_OWN_HOST)
        return 0;
    return plan->sessions == 2 || plan->blocking ? MIN(trace, DRAINED_BACKLOG) : trace;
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
    return MIN(wanted, room_for_buffer(situation));
}

static void object_to_memory(const gcd_situation *situation, const gcd_collect_options *options,
                             uint64_t growth, gcd_plan *plan)
{
    const gcd_memory_room *room = &situation->room;
    uint64_t spool = spool_in_shared_memory(situation);
    ep_error *objection = &plan->objection;
    ep_error_set(objection, EP_E_LIMIT,
                 "the dump would likely get the process killed: it needs about %s more memory, and %s is "
                 "free%s%s",
                 gcd_bytes_text(growth + spool).text, gcd_bytes_text(room->free_bytes).text,
                 room->limit_bytes ? " under its limit of " : " on the machine",
                 room->limit_bytes ? gcd_bytes_text(room->limit_bytes).text : "");
    if (spool > 0)
        ep_error_advise(objection,
                        "%s of that is the spool, which is in memory, so put it on a disk with "
                        "--spool-dir",
                        gcd_bytes_text(spool).text);
    else if (options->sessions == 1 && growth > DRAINED_BACKLOG + OVERHEAD)
        ep_error_advise(objection, "--sessions 2 needs far less");
    else
        ep_error_advise(objection, "give it more memory");
    ep_error_advise(objection, "or pass --force%s",
                    options->buffer_bytes ? ""
                                          : ", which keeps the buffer within what is free, but may lose "
                                            "part of the dump");
}

static void check_spool(const gcd_situation *situation, gcd_plan *plan)
{
    const gcd_estimate *estimate = &situation->estimate;
    uint64_t needed = estimate->trace_bytes + (situation->output_beside_spool ? estimate->dump_bytes : 0);
    uint64_t free_bytes = situation->spool_free_bytes;
    if (situation->spool_in_memory && situation->our_room.known) {
        uint64_t usable = scaled(situation->our_room.free_bytes, 0.9);
        uint64_t target_share = situation->room.shared ? plan->growth_bytes : 0;
        plan->spool_limit = usable > target_share + GCD_MB ? usable - target_share : GCD_MB;
        free_bytes = MIN(free_bytes, plan->spool_limit);
    }
    if (needed > free_bytes && plan->objection.status == EP_OK)
        ep_error_set(&plan->objection, EP_E_LIMIT,
                     "the dump needs about %s of room to spool, and %s has %s free; name a writable folder "
                     "on a disk with --spool-dir, or pass --force",
                     gcd_bytes_text(needed).text, situation->spool_folder, gcd_bytes_text(free_bytes).text);
}

static uint64_t total_pause(const gcd_situation *situation, const gcd_plan *plan)
{
    if (!gcd_stopping_collects(&situation->runtime))
        return situation->estimate.pause_ns;
    double extra_collections = plan->sessions == 1 ? 1 : situation->runtime.major >= 8 ? 2 : 4;
    return scaled(situation->estimate.pause_ns, 1 + extra_collections / 2);
}

void gcd_make_plan(const gcd_situation *situation, const gcd_collect_options *options, gcd_plan *plan)
{
    *plan = (gcd_plan){.blocking = wants_blocking(situation, options)};
    choose_sessions(situation, options, plan);
    plan->pause_ns = total_pause(situation, plan);

    uint64_t backlog = likely_backlog(situation, plan);
    uint64_t buffer = choose_buffer(situation, plan);
    if (options->buffer_bytes != 0)
        buffer = MIN(options->buffer_bytes, LARGEST_BUFFER);
    plan->buffer_mb = (uint32_t)MAX(buffer / GCD_MB, 1);
    plan->growth_bytes = MIN(backlog, buffer) + OVERHEAD;

    /* A buffer that the user chose may lose events, and a blocking one needs no particular size. */
    uint64_t needed = options->buffer_bytes != 0 || plan->blocking ? MIN(backlog, buffer) : backlog;
    uint64_t available = room_for_buffer(situation);
    if (available == 0 || (needed > available && available < LARGEST_BUFFER))
        object_to_memory(situation, options, needed + OVERHEAD, plan);
    check_spool(situation, plan);
}
