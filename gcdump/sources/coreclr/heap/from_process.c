/* A heap from a running process. All that can be is read before the stop, and all the rest after it: while
 * the threads are stopped, only the roots are read and the regions copied. */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <time.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"
#include "gcdump/process/process.h"
#include "gcdump/sources/coreclr/heap/copy.h"
#include "gcdump/sources/coreclr/internal.h"
#include "gcdump/sources/live/stop.h"

#define GC_WAIT_NS (30 * EP_SECOND_NS)   /* For a moment with no GC. */
#define SWEEP_WAIT_NS (5 * EP_SECOND_NS) /* After this, only a GC that moves objects is waited for. */
#define RENEWAL_NS (50 * EP_MILLISECOND_NS)
#define SHORT_PAUSE_NS (250 * EP_MILLISECOND_NS)
#define LEAST_BULK_READ 16384U
#define MOST_LOST_STOPS 3U
#define MOST_ATTEMPTS 3U /* At a whole heap. */
#define MOST_GC_READS 200U

typedef struct process_image {
    gcd_image image;
    pid_t pid;
    gcd_memory_source memory;
    const gcd_stop *stop; /* While the process is stopped. */
    _Atomic uint64_t renewed_ns;
    atomic_bool stop_is_lost;
    gcd_copy copy;
    bool is_copied; /* Reads of the regions are then answered from the copy. */
    uint64_t time_unix_ms;
} process_image;

/* process_vm_readv copies once where /proc/PID/mem copies twice. Only a stopped process is sure to be the
 * one that still has the pid. */
static size_t read_live(const process_image *from, uint64_t address, void *bytes, size_t size)
{
    struct iovec here = {.iov_base = bytes, .iov_len = size}, there = {.iov_len = size};
    memcpy(&there.iov_base, &address, sizeof there.iov_base);
    if (from->stop && size >= LEAST_BULK_READ &&
        process_vm_readv(from->pid, &here, 1, &there, 1, 0) == (ssize_t)size)
        return size;
    return from->memory.read(from->memory.context, address, bytes, size);
}

/* Every read during a stop renews it, so the stop lasts exactly as long as we make progress. */
static size_t read_process(void *context, uint64_t address, void *bytes, size_t size)
{
    process_image *from = context;
    if (from->stop && ep_now_ns() - from->renewed_ns > RENEWAL_NS) {
        from->renewed_ns = ep_now_ns();
        if (!gcd_stop_renew(from->stop))
            from->stop_is_lost = true;
    }
    if (from->stop && from->stop_is_lost)
        return 0;
    return from->is_copied ? gcd_copy_read(&from->copy, &from->memory, address, bytes, size)
                           : read_live(from, address, bytes, size);
}

static void close_process(gcd_image *image)
{
    process_image *from = (process_image *)image;
    gcd_copy_free(&from->copy);
    if (from->memory.close)
        from->memory.close(from->memory.context);
}

static bool is_running(pid_t pid, gcd_process *process, ep_error *error)
{
    if (gcd_process_read(pid, process) && process->state != 'Z')
        return true;
    errno = ESRCH;
    return ep_fail_errno(error, "process %d ended while its heap was being read", pid);
}

/* The lists may change under the reader, and are then read again. */
static bool read_running_gc(process_image *from, ep_error *error)
{
    gcd_process process;
    for (unsigned i = 1;; i++, ep_sleep_ns(EP_MILLISECOND_NS)) {
        gcd_space_forget(gcd_clr_space(from->image.clr));
        if (gcd_clr_gc_read(from->image.clr, &from->image.snapshot.gc, error))
            return true;
        if (error->status != EP_E_MALFORMED || !is_running(from->pid, &process, error) || i == MOST_GC_READS)
            return false;
    }
}

static process_image *open_process(pid_t pid, const gcd_memory_options *options, ep_error *error)
{
    process_image *from = calloc(1, sizeof *from);
    if (!from) {
        (void)ep_fail_memory(error, "the process");
        return NULL;
    }
    from->pid = pid;
    gcd_image_start(&from->image, options, close_process);
    gcd_memory_source memory;
    if (gcd_memory_source_of_process(pid, &memory, error)) {
        from->memory = memory;
        memory.read = read_process;
        gcd_image_open_runtime(&from->image, memory, error);
    }
    if (from->image.clr && gcd_stop_is_allowed(pid, error) && read_running_gc(from, error))
        return from;
    gcd_image_close(&from->image);
    return NULL;
}

bool gcd_memory_survey(pid_t pid, gcd_heap_survey *survey, ep_error *error)
{
    ep_error ignored;
    *survey = (gcd_heap_survey){0};
    process_image *from = open_process(pid, &(gcd_memory_options){0}, error ? error : &ignored);
    if (!from)
        return false;
    const gcd_clr_gc *gc = &from->image.snapshot.gc;
    survey->has_collectible_assemblies = gcd_clr_has_collectible_modules(from->image.clr);
    survey->heap_bytes = gc->heap_bytes;
    gcd_process process;
    if (gcd_process_read(pid, &process) && process.private_bytes > gc->heap_bytes + gc->idle_committed_bytes)
        survey->native_bytes = process.private_bytes - gc->heap_bytes - gc->idle_committed_bytes;
    for (const gcd_clr_region *region = gc->regions; region < gc->regions + gc->region_count; region++) {
        gcd_clr_generation generation =
            region->generation == GCD_CLR_FROZEN ? GCD_CLR_GEN2 : region->generation;
        survey->generation_bytes[generation] += gcd_clr_region_size(region);
        for (gcd_large_object object = {0}; gcd_next_large_object(from->image.clr, region, &object);) {
            survey->copied_bytes += object.needed_size;
            survey->large_reference_count += object.slot_count;
            if (object.slot_count > survey->largest_reference_count)
                survey->largest_reference_count = object.slot_count;
        }
    }
    gcd_image_close(&from->image);
    return true;
}

typedef enum outcome {
    TAKEN,
    GC_UNDER_WAY,
    STOP_LOST,
    FAILED,
} outcome;

static bool gc_is_under_way(const process_image *from, gcd_clr_activity tolerated)
{
    gcd_space_forget(gcd_clr_space(from->image.clr));
    return gcd_clr_gc_activity(from->image.clr) > tolerated;
}

/* Waking the threads takes a moment too. */
static uint64_t pause_left(const gcd_memory_options *options)
{
    uint64_t most = options->max_pause_ns - options->max_pause_ns / 32;
    return !most ? UINT64_MAX : most > *options->paused_ns ? most - *options->paused_ns : 0;
}

static bool fail_pause(const process_image *from, const gcd_memory_options *options, ep_error *error)
{
    ep_error_set(error, EP_E_LIMIT,
                 "process %d was let go after a pause of %s, before its %s of heap had been copied",
                 from->pid, gcd_duration_text(*options->paused_ns).text,
                 gcd_bytes_text(from->image.snapshot.gc.heap_bytes).text);
    return gcd_advise(error, GCD_TRY_MAX_PAUSE, "{}");
}

/* Malloc gives way first: it gets half of what the copy has left of the pause. */
static uint64_t deadline_for_malloc(const gcd_memory_options *options, uint64_t stopped_at_ns)
{
    uint64_t now = ep_now_ns(), end = stopped_at_ns + pause_left(options);
    return !options->max_pause_ns ? 0 : end > now ? now + (end - now) / 2 : now;
}

/* A thread that was stopped inside malloc may have left a heap half changed. */
static bool is_worth_another_stop(const process_image *from, const gcd_memory_options *options)
{
    return from->image.malloc.may_be_passing && *options->paused_ns < SHORT_PAUSE_NS &&
           *options->paused_ns < pause_left(options) / 4;
}

static outcome try_stop(process_image *from, gcd_clr_activity tolerated, ep_error *error)
{
    gcd_image *image = &from->image;
    gcd_copy *copy = &from->copy;
    const gcd_memory_options *options = copy->options;
    gcd_stop stop;
    if (gc_is_under_way(from, tolerated))
        return GC_UNDER_WAY;
    if (!gcd_stop_begin(&stop, from->pid, options->max_pause_ns ? pause_left(options) : 0, error)) {
        *options->paused_ns += stop.pause_ns;
        return error->status == EP_E_TIMEOUT ? STOP_LOST : FAILED;
    }
    uint64_t start = ep_now_ns();
    from->stop = &stop;
    from->stop_is_lost = false;
    bool in_gc = gc_is_under_way(from, tolerated);
    bool ok = in_gc ||
              (gcd_clr_snapshot_take(&image->snapshot, image->clr, stop.threads, stop.thread_count, error) &&
               gcd_copy_regions(copy, error));
    if (ok && !in_gc) {
        gcd_malloc_limits limits =
            gcd_malloc_limits_of(&image->store, options, deadline_for_malloc(options, start));
        gcd_scan_malloc(&image->malloc, image->clr, &image->snapshot.gc, from->pid, NULL, stop.threads,
                        stop.thread_count, &limits);
    }
    from->stop = NULL;
    bool held = gcd_stop_end(&stop);
    *options->paused_ns += stop.pause_ns;
    if (!held) {
        ep_error_set(error, EP_E_TIMEOUT, "process %d was let go because reading it stalled for %d ms",
                     from->pid, GCD_STOP_LEASE_MS);
        return STOP_LOST;
    }
    return in_gc ? GC_UNDER_WAY : ok ? TAKEN : error->status == EP_E_MALFORMED ? STOP_LOST : FAILED;
}

static bool stop_and_copy(process_image *from, ep_error *error)
{
    const gcd_memory_options *options = from->copy.options;
    gcd_process process;
    uint64_t start = ep_now_ns();
    for (unsigned lost = 0, copies = 0; gcd_memory_may_go_on(options, error);
         ep_sleep_ns(EP_MILLISECOND_NS)) {
        if (pause_left(options) == 0)
            return fail_pause(from, options, error);
        uint64_t waited = ep_now_ns() - start;
        outcome result =
            try_stop(from, waited < SWEEP_WAIT_NS ? GCD_CLR_GC_IDLE : GCD_CLR_GC_SUSPENDING, error);
        if (result == TAKEN && (++copies == MOST_ATTEMPTS || !is_worth_another_stop(from, options)))
            return true;
        if (!is_running(from->pid, &process, error) || result == FAILED ||
            (result == STOP_LOST && ++lost == MOST_LOST_STOPS))
            return false;
        if (result == STOP_LOST)
            start = ep_now_ns();
        else if (waited > GC_WAIT_NS || (process.state == 'T' && waited > SWEEP_WAIT_NS))
            return ep_fail(error, EP_E_TIMEOUT, "process %d was in a garbage collection for all of %s; %s",
                           from->pid, gcd_duration_text(waited).text,
                           process.state == 'T' ? "it is suspended, so let it continue" : "try again");
    }
    return false;
}

/* Looking for the moving statics beforehand leaves only their slots for the stop. */
static bool take_snapshot(process_image *from, const gcd_memory_options *options, bool for_writing,
                          ep_error *error)
{
    gcd_image *image = &from->image;
    from->copy =
        (gcd_copy){.image = image, .options = options, .keeps_contents = !for_writing || options->values};
    gcd_notify(options->observer, GCD_PROGRESS, "copying %s of heap",
               gcd_bytes_text(image->snapshot.gc.heap_bytes).text);
    bool ok = gcd_copy_prepare(&from->copy, &image->snapshot.gc, error);
    if (ok)
        gcd_clr_add_statics(image->clr, GCD_MOVING_STATICS, &image->snapshot.statics,
                            &image->snapshot.static_count, NULL);
    ok = ok && stop_and_copy(from, error) && gcd_copy_finish(&from->copy, error);
    from->copy.options = NULL;
    from->is_copied = ok;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    from->time_unix_ms = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / EP_MILLISECOND_NS;
    return ok;
}

static void add_facts(const process_image *from, const gcd_process *process, gcd_process_facts *facts)
{
    gcd_program program;
    gcd_process_program(process, &program);
    GCD_SET_TEXT(facts->name, ep_text_of(program.name));
    GCD_SET_TEXT(facts->command_line, ep_text_of(program.bare_command_line));
    GCD_SET_TEXT(facts->method, ep_text_of("memory"));
    facts->pid = (uint64_t)process->pid;
    facts->runtime_pid = (uint64_t)process->inner_pid;
    facts->rss_bytes = process->rss_bytes;
    facts->threads = process->thread_count;
    facts->time_unix_ms = from->time_unix_ms;
}

/* Types are read after the stop, so the process must still be there at the end. */
static bool read_once(pid_t pid, const gcd_memory_options *options, bool for_writing, gcd_heap *heap,
                      ep_error *error)
{
    gcd_process process;
    process_image *from = open_process(pid, options, error);
    if (!from)
        return false;
    if (!take_snapshot(from, options, for_writing, error)) {
        gcd_image_close(&from->image);
        return false;
    }
    if (!gcd_image_to_heap(&from->image, options, for_writing, heap, error) ||
        !is_running(pid, &process, error)) {
        gcd_heap_free(heap);
        return false;
    }
    add_facts(from, &process, &heap->facts.process);
    if (options->process)
        gcd_process_facts_overlay(&heap->facts.process, options->process);
    heap->facts.process.pause_ns = *options->paused_ns;
    return true;
}

/* A thread may be stopped at a moment that the walk cannot make sense of. Damage shows every time. */
static bool read_heap(pid_t pid, const gcd_memory_options *options, bool for_writing, gcd_heap *heap,
                      ep_error *error)
{
    ep_error ignored;
    uint64_t paused_ns = 0;
    gcd_memory_options counting = *options;
    counting.paused_ns = options->paused_ns ? options->paused_ns : &paused_ns;
    *heap = (gcd_heap){0};
    for (unsigned attempt = 1; read_once(pid, &counting, for_writing, heap, error ? error : &ignored);
         attempt++) {
        bool has_time = pause_left(&counting) / 2 > *counting.paused_ns / attempt;
        if (heap->facts.verdict.completeness == GCD_COMPLETE || attempt == MOST_ATTEMPTS || !has_time)
            return true;
        gcd_notify(options->observer, GCD_NOTICE, "%s; reading the heap again", heap->facts.verdict.reason);
        gcd_heap_free(heap);
    }
    return false;
}

bool gcd_memory_read(pid_t pid, const gcd_memory_options *options, gcd_heap *heap, ep_error *error)
{
    static const gcd_memory_options defaults;
    return read_heap(pid, options ? options : &defaults, false, heap, error);
}

bool gcd_memory_dump(pid_t pid, const gcd_memory_options *options, const char *output, gcd_conversion *result,
                     ep_error *error)
{
    gcd_memory_options whole = gcd_options_for_writing(options);
    gcd_heap heap;
    *result = (gcd_conversion){0};
    bool ok = read_heap(pid, &whole, true, &heap, error) &&
              gcd_image_write_heap(&heap, &whole, output, result, error);
    gcd_heap_free(&heap);
    return ok;
}
