/* The checks that the plans of all methods share, and the plans of the two that read the heap themselves. */
#include "gcdump/collect/plan.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "eventpipe/base/thread.h"
#include "gcdump/base/units.h"
#include "gcdump/base/vault.h"

/* A quota is given out for this long at a time, by default. */
#define QUOTA_PERIOD (100 * EP_MILLISECOND_NS)

/* Processor time, of which two threads can share most. */
#define STOPPING_NS (5 * EP_MILLISECOND_NS)
#define COPY_NS_PER_BYTE 0.25
#define PACK_NS_PER_BYTE 1.2
#define NATIVE_NS_PER_BYTE 0.5
#define COPY_PROCESSORS 2.0
#define CREATEDUMP_NS (150 * EP_MILLISECOND_NS)
/* On one processor. Until then createdump cannot be ended. */
#define UNTIL_PIPE_NS (300 * EP_MILLISECOND_NS)
#define CORE_NS_PER_MAPPED_BYTE 1.3
#define CORE_NS_PER_USED_BYTE 1.4
#define CORE_PROCESSORS 1.5

#define CREATEDUMP_BYTES (24 * GCD_MB)
/* A core, once packed: what every process has, and the part of its private memory. */
#define PACKED_OVERHEAD (16 * GCD_MB)
#define LEAST_CORE_BYTES (8 * GCD_MB)
#define TABLES_OVERHEAD (6 * GCD_MB)
#define GRAPH_PER_SMALL_BYTE 1.2
#define GRAPH_PER_REFERENCE_BYTE 1.2

enum {
    SMALL_PER_TABLE_BYTE = 64, /* For the states of objects, and the methods of delegates. */
    SMALL_PER_CACHED_BYTE = 16,
    /* A pause that we can end is not begun if even this far below the estimate it could not be enough. */
    ESTIMATE_ERROR = 2,
};

/* Objections. */

const char *gcd_ground_key(gcd_ground ground)
{
    static const char *const keys[] = {
        [GCD_GROUND_RUNTIME] = "runtime",
        [GCD_GROUND_ACCESS] = "access",
        [GCD_GROUND_UNLOADING] = "unloading",
        [GCD_GROUND_SIDE_EFFECT] = "side_effect",
        [GCD_GROUND_MEMORY] = "memory",
        [GCD_GROUND_OUR_MEMORY] = "collector_memory",
        [GCD_GROUND_HIDDEN_LIMIT] = "hidden_limit",
        [GCD_GROUND_DISK] = "disk",
        [GCD_GROUND_PAUSE] = "pause",
    };
    return keys[ground];
}

void gcd_object(gcd_plan *plan, gcd_ground ground, const char *format, ...)
{
    if (plan->ground != GCD_NO_GROUND)
        return;
    plan->ground = ground;
    plan->objection = (ep_error){.status = ground >= GCD_GROUND_MEMORY ? EP_E_LIMIT : EP_E_UNSUPPORTED};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(plan->objection.message, sizeof plan->objection.message, format, arguments);
    va_end(arguments);
}

bool gcd_check_obstacle(const gcd_situation *situation, gcd_plan *plan)
{
    const ep_error *obstacle = &situation->obstacles[plan->method];
    if (obstacle->status == EP_OK || plan->ground != GCD_NO_GROUND)
        return plan->ground == GCD_NO_GROUND;
    plan->ground = GCD_GROUND_ACCESS;
    plan->objection = *obstacle;
    plan->objection_is_final = true;
    return false;
}

gcd_room_text gcd_describe_room(const gcd_memory_room *room)
{
    char bound[80] = "on the machine", peak[64] = "";
    if (room->limit_hidden)
        (void)snprintf(bound, sizeof bound, "by our guess, since its memory limit cannot be seen from here");
    else if (room->found_by_trial)
        (void)snprintf(bound, sizeof bound, "under a limit that is above its container");
    else if (room->bound_bytes)
        (void)snprintf(bound, sizeof bound, "under its %s of %s", room->throttles ? "memory.high" : "limit",
                       gcd_bytes_text(room->bound_bytes).text);
    if ((room->bound_bytes || room->found_by_trial) && room->burst_bytes >= GCD_MB)
        (void)snprintf(peak, sizeof peak, " at its peak, which is %llu MB higher than now",
                       (unsigned long long)(room->burst_bytes / GCD_MB));
    gcd_room_text described;
    (void)snprintf(described.text, sizeof described.text, "%.15s MB is free %s%s",
                   gcd_count_text(room->free_bytes / GCD_MB).text, bound, peak);
    return described;
}

void gcd_check_places(const gcd_situation *situation, uint64_t spooled, uint64_t spool_free, gcd_plan *plan)
{
    const gcd_output_place *output = &situation->output;
    uint64_t written = output->is_trace ? situation->estimate.trace_bytes : situation->estimate.dump_bytes;
    written = MAX(written, GCD_MB / 8); /* No dump of .NET is smaller. */
    bool together = output->is_file && output->system.device == situation->spool.device;
    uint64_t needed = spooled + (together ? written : 0);
    if (output->is_file && written > output->system.free_bytes)
        gcd_object(plan, GCD_GROUND_DISK, "the dump will take about %s, and %s has %s free",
                   gcd_bytes_text(written).text, output->folder.text,
                   gcd_bytes_text(output->system.free_bytes).text);
    else if (needed > spool_free)
        gcd_object(plan, GCD_GROUND_DISK, "the dump needs about %s of room to spool, and %s has %s free",
                   gcd_bytes_text(needed).text, situation->spool_folder, gcd_bytes_text(spool_free).text);
}

static uint64_t pause_left(const gcd_situation *situation, const gcd_collect_options *options)
{
    return ep_minus(gcd_max_pause(options), situation->paused_ns);
}

void gcd_check_pause(const gcd_situation *situation, const gcd_collect_options *options, uint64_t least_ns,
                     gcd_plan *plan)
{
    if (least_ns > pause_left(situation, options))
        gcd_object(plan, GCD_GROUND_PAUSE,
                   "the process would be paused for about %s%s%s, and the limit is %s",
                   gcd_duration_text(plan->pause_ns + situation->paused_ns).text,
                   situation->paused_ns ? " in all" : "",
                   plan->spilled_bytes ? ", as part of its heap must go to a disk" : "",
                   gcd_duration_text(gcd_max_pause(options)).text);
}

uint64_t gcd_time_under_quota(uint64_t processor_ns, double processors, double quota)
{
    uint64_t unthrottled = gcd_scaled(processor_ns, 1 / processors);
    if (quota <= 0)
        return unthrottled;
    /* What fits in one period's quota runs at full speed. */
    return MAX(unthrottled, ep_minus(gcd_scaled(processor_ns, 1 / quota), QUOTA_PERIOD));
}

/* Reading the heap, from memory or from a core. */

static bool check_readable_runtime(const gcd_process_runtime *runtime, gcd_plan *plan)
{
    if (runtime->kind != GCD_RUNTIME_DOTNET && runtime->kind != GCD_RUNTIME_UNKNOWN && !runtime->guessed)
        gcd_object(plan, GCD_GROUND_RUNTIME,
                   "only CoreCLR's heap can be read from its memory or a core, and the process runs %s",
                   runtime->label);
    else if (runtime->major != 0 && runtime->kind != GCD_RUNTIME_NATIVE_AOT &&
             !gcd_behaviour_of(runtime)->has_known_heap)
        gcd_object(plan, GCD_GROUND_RUNTIME, "the heap of %s cannot be read from its memory or a core",
                   runtime->label);
    plan->objection_is_final = plan->ground != GCD_NO_GROUND;
    return !plan->objection_is_final;
}

static void check_createdump(const gcd_situation *situation, const gcd_collect_options *options,
                             gcd_plan *plan)
{
    bool is_asked = options->method == GCD_COLLECT_CORE;
    if (!is_asked && !gcd_behaviour_of(&situation->runtime)->has_known_heap)
        gcd_object(plan, GCD_GROUND_RUNTIME, "the runtime is not known to write a core");
    if (situation->has_consented)
        gcd_object(plan, GCD_GROUND_SIDE_EFFECT,
                   "createdump would end the process's consent to being traced, until it is restarted");
    if (!is_asked && situation->output_feeds_another)
        gcd_object(
            plan, GCD_GROUND_SIDE_EFFECT,
            "createdump prints on the process's standard output, which another process may be reading");
    plan->objection_is_final = !is_asked && plan->ground != GCD_NO_GROUND;
    const gcd_memory_room *room = &situation->room;
    if (room->known && plan->growth_bytes > room->free_bytes)
        gcd_object(plan, GCD_GROUND_MEMORY,
                   "the dump would likely get the process killed: createdump takes about %s, and %s",
                   gcd_bytes_text(plan->growth_bytes).text, gcd_describe_room(room).text);
}

/* The memory that reading takes. */
typedef struct appetite {
    uint64_t copied, packed; /* The heap's regions; and they or the core, once packed. */
    uint64_t index, tables;
    uint64_t beside;      /* Outside the reader's budget: an output in memory, or an analysis. */
    uint64_t least, most; /* Of the budget. With the most, nothing goes to a disk. */
} appetite;

static appetite appetite_for(const gcd_situation *situation, const gcd_collect_options *options, bool by_core)
{
    const gcd_heap_size *size = &situation->size;
    uint64_t copied = size->basis == GCD_BASIS_SURVEY ? size->copied_bytes : size->bytes;
    uint64_t graph = gcd_scaled(size->small_bytes, GRAPH_PER_SMALL_BYTE) +
                     gcd_scaled(ep_minus(size->dense_bytes, size->small_bytes), GRAPH_PER_REFERENCE_BYTE);
    appetite needs = {.copied = copied,
                      .packed = by_core ? PACKED_OVERHEAD + size->private_bytes / GCD_USUAL_PACKING
                                        : copied / GCD_USUAL_PACKING,
                      .index = size->bytes / GCD_HEAP_BYTES_PER_INDEX_BYTE,
                      .tables = TABLES_OVERHEAD + size->small_bytes / SMALL_PER_TABLE_BYTE,
                      .beside = situation->output.system.in_memory ? situation->estimate.dump_bytes : 0};
    if (options->loading)
        needs.beside = MAX(gcd_estimate_analysis(gcd_likely_objects(size)), graph);
    /* Only the choice of values makes a file need the graph. */
    needs.most = GCD_LEAST_MEMORY_BYTES + needs.tables + needs.index + needs.copied +
                 (by_core ? needs.packed : 0) + (options->values && !options->loading ? graph : 0);
    /* What is packed is unpacked as it is read, so a part of it at a time is enough. With a disk, the index
     * of large objects may lie there too. */
    uint64_t least =
        situation->spool.in_memory
            ? needs.index + needs.packed + size->small_bytes / SMALL_PER_CACHED_BYTE
            : size->small_bytes / GCD_HEAP_BYTES_PER_INDEX_BYTE + (by_core ? LEAST_CORE_BYTES : 0);
    needs.least = MIN(needs.most, GCD_LEAST_MEMORY_BYTES + needs.tables + least);
    return needs;
}

static uint64_t reading_time(const gcd_situation *situation, const appetite *needs, bool by_core,
                             bool is_packed)
{
    const gcd_heap_size *size = &situation->size;
    if (!by_core)
        return gcd_time_under_quota(
            STOPPING_NS + gcd_scaled(needs->copied, is_packed ? PACK_NS_PER_BYTE : COPY_NS_PER_BYTE),
            COPY_PROCESSORS, situation->our_cpu_quota);
    uint64_t work = gcd_scaled(size->mapped_bytes, CORE_NS_PER_MAPPED_BYTE) +
                    gcd_scaled(size->private_bytes, CORE_NS_PER_USED_BYTE);
    return size->basis == GCD_BASIS_NONE
               ? 0
               : gcd_time_under_quota(CREATEDUMP_NS + work, CORE_PROCESSORS, situation->cpu_quota);
}

static void set_budget(const gcd_situation *situation, const appetite *needs, uint64_t budget, gcd_plan *plan)
{
    bool by_core = plan->method == GCD_COLLECT_CORE;
    plan->our_bytes = MAX(budget, needs->least);
    plan->our_need = MIN(plan->our_bytes, needs->most) + needs->beside;
    plan->index_bytes = needs->tables + needs->index;
    uint64_t room = plan->our_bytes - GCD_LEAST_MEMORY_BYTES;
    bool is_packed = by_core || needs->copied + needs->index > room;
    if (by_core && !situation->spool.in_memory)
        room = LEAST_CORE_BYTES + (plan->our_bytes - needs->least) / 2;
    plan->core_bytes = by_core ? room : 0;
    plan->spilled_bytes = is_packed && !situation->spool.in_memory ? ep_minus(needs->packed, room) : 0;
    double speed = (double)(situation->disk_speed ? situation->disk_speed : GCD_USUAL_DISK_SPEED);
    plan->pause_ns = reading_time(situation, needs, by_core, is_packed) +
                     gcd_scaled(plan->spilled_bytes, (double)EP_SECOND_NS / speed);
}

/* With a disk we keep to the spare memory, unless the pause would then be too long. */
static void budget_reading(const gcd_situation *situation, const gcd_collect_options *options,
                           const appetite *needs, gcd_plan *plan)
{
    const gcd_memory_room *ours = &situation->our_room;
    if (!ours->known) {
        set_budget(situation, needs, UINT64_MAX / 2, plan);
        return;
    }
    /* createdump has ended before the reader takes its own share, which is larger. */
    uint64_t taken = needs->beside;
    uint64_t usable = ep_minus(gcd_scaled(ours->free_bytes, GCD_USABLE_SHARE), taken);
    /* Beyond what is tried, a limit that is out of sight may lie anywhere. */
    uint64_t ceiling =
        ours->top_hidden && ours->limit_bytes == 0
            ? needs->most + MIN(MAX(needs->most / 2, GCD_LEAST_MEMORY_BYTES), GCD_LARGEST_TRIAL_MARGIN)
            : UINT64_MAX;
    /* Under a limit of our own there is no service to spare. */
    bool is_apart =
        !situation->room.shared && ours->bound_bytes != 0 && !ours->found_by_trial && !ours->limit_hidden;
    uint64_t modest = situation->spool.in_memory || is_apart ? usable : ep_minus(ours->spare_bytes, taken);
    set_budget(situation, needs, MIN(modest, ceiling), plan);
    if (plan->pause_ns > pause_left(situation, options) / ESTIMATE_ERROR)
        set_budget(situation, needs, MIN(usable, ceiling), plan);

    if (needs->least + taken <= ours->free_bytes - ours->free_bytes / 8)
        return;
    plan->lacked_bytes = needs->least + taken;
    gcd_object(plan, ours->limit_hidden ? GCD_GROUND_HIDDEN_LIMIT : GCD_GROUND_OUR_MEMORY,
               "the dump would likely run out of memory: %s the heap takes about %s%s, and %s",
               options->loading ? "reading and analysing" : "reading",
               gcd_bytes_text(needs->least + taken).text,
               situation->spool.in_memory ? " with no disk to spill to" : "", gcd_describe_room(ours).text);
    /* Forced, it gets what there is, and fails by itself if that is too little. */
    if (!ours->limit_hidden)
        plan->our_bytes = MAX(MIN(plan->our_bytes, usable), GCD_LEAST_MEMORY_BYTES + plan->core_bytes / 8);
    plan->core_bytes = MIN(plan->core_bytes, plan->our_bytes);
}

void gcd_plan_reading(const gcd_situation *situation, const gcd_collect_options *options,
                      gcd_collect_method method, gcd_plan *plan)
{
    bool by_core = method == GCD_COLLECT_CORE;
    *plan = (gcd_plan){.method = method, .growth_bytes = by_core ? CREATEDUMP_BYTES : 0};
    if (check_readable_runtime(&situation->runtime, plan) && gcd_check_obstacle(situation, plan) && by_core)
        check_createdump(situation, options, plan);
    appetite needs = appetite_for(situation, options, by_core);
    budget_reading(situation, options, &needs, plan);
    /* After the pause, packed blocks make way for the index. */
    uint64_t on_disk =
        situation->spool.in_memory || plan->our_bytes >= needs.most
            ? 0
            : MAX(plan->spilled_bytes,
                  ep_minus(GCD_LEAST_MEMORY_BYTES + plan->index_bytes + needs.packed, plan->our_bytes));
    gcd_check_places(situation, on_disk, situation->spool.free_bytes, plan);
    /* The walk of malloc's blocks gives way by itself. */
    uint64_t least_ns = plan->pause_ns / ESTIMATE_ERROR;
    uint64_t native_ns = gcd_time_under_quota(gcd_scaled(situation->size.native_bytes, NATIVE_NS_PER_BYTE), 1,
                                              situation->our_cpu_quota);
    if (by_core) {
        least_ns = MAX(least_ns, gcd_time_under_quota(UNTIL_PIPE_NS, 1, situation->cpu_quota));
        plan->pause_ns = MAX(plan->pause_ns, least_ns);
    } else {
        plan->pause_ns += MIN(native_ns, ep_minus(pause_left(situation, options), plan->pause_ns));
    }
    gcd_check_pause(situation, options, least_ns, plan);
}
