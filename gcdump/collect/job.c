/* What the routes share, and the two on which we read the heap ourselves: from memory, and from a core. */
#include "gcdump/collect/job.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "gcdump/analysis/values/sample.h"
#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"
#include "gcdump/collect/allocations.h"
#include "gcdump/collect/collect.h"
#include "gcdump/collect/core_pipe.h"
#include "gcdump/process/root.h"
#include "gcdump/sources/core/piped_core.h"
#include "gcdump/sources/coreclr/values/contents.h"

#define CHECK_INTERVAL (2 * EP_MILLISECOND_NS)
#define LARGEST_RESERVE (128 * GCD_MB)

bool gcd_check_our_room(uint64_t needed, ep_error *error)
{
    gcd_memory_room room = gcd_measure_memory_room("/proc", 0);
    if (room.limit_bytes == 0)
        gcd_try_room(&room, needed);
    return !room.known || needed <= room.free_bytes ||
           ep_fail(error, EP_E_LIMIT, "working on the dump here takes about %s, and only %s",
                   gcd_bytes_text(needed).text, gcd_describe_room(&room).text);
}

bool gcd_job_prepare(gcd_job *job, ep_error *error)
{
    gcd_forecast *forecast = &job->forecast;
    forecast->situation.paused_ns = job->result->pause_ns;
    bool has_plan = gcd_forecast_dump(job->target, job->options, forecast, error);
    job->target->largest_range = 0;
    if (!has_plan || !gcd_forecast_accept(job->target, job->options, forecast, &job->process, error))
        return false;
    const gcd_situation *situation = &forecast->situation;
    uint64_t planned = forecast->plan.our_need + (situation->room.shared ? forecast->plan.growth_bytes : 0);
    job->reserve_bytes =
        MIN(MAX(ep_minus(situation->our_room.free_bytes, planned) / 2, 2 * GCD_MB), LARGEST_RESERVE);
    job->has_backed_off = false;
    return true;
}

bool gcd_job_may_go_on(void *context, ep_error *error)
{
    gcd_job *job = context;
    uint64_t now = ep_now_ns(), checked = job->checked_ns;
    if (now - checked >= CHECK_INTERVAL && atomic_compare_exchange_strong(&job->checked_ns, &checked, now) &&
        gcd_room_is_short(&job->forecast.situation.our_room, job->reserve_bytes))
        job->has_backed_off = true;
    return !job->has_backed_off ||
           ep_fail(error, EP_E_LIMIT,
                   "gcdump backed off, because less than %s was left under the memory limit; try again, or "
                   "run gcdump outside that limit",
                   gcd_bytes_text(job->reserve_bytes).text);
}

void gcd_job_add_to_dump(gcd_job *job, gcd_heap *heap)
{
    const gcd_collect_options *options = job->options;
    gcd_attach_sites(job->target->sampler, job->target, &job->attachments);
    /* A heap that is handed back reads its own values, and our hosts send theirs with the dump. */
    if (!heap || !options->values || options->loading || job->target->runtime.kind == GCD_RUNTIME_OWN_HOST)
        return;
    ep_error error;
    /* The graph, which is there already, is half of an analysis. */
    if (!gcd_check_our_room(gcd_estimate_analysis(heap->graph.node_count) / 2, &error) ||
        !gcd_heap_read_process(heap, job->target->process.pid, &error) || !gcd_sample_values(heap, &error))
        gcd_notify(options->observer, GCD_WARNING, "the dump holds no values: %s", error.message);
}

static bool add_before_writing(void *job, gcd_heap *heap, ep_error *error)
{
    (void)error;
    gcd_job_add_to_dump(job, heap);
    return true;
}

/* How the reader of memory and of cores is to go about the job. */
static gcd_memory_options job_reading(gcd_job *job)
{
    const gcd_collect_options *options = job->options;
    const gcd_spool *spool = &job->forecast.spool;
    return (gcd_memory_options){
        .addresses = options->loading && options->loading->addresses,
        .fields = options->loading && options->loading->fields,
        .memory_bytes = job->forecast.plan.our_bytes,
        .overflow_folder = *spool->folder ? spool->folder : NULL,
        .deadline_ns = options->timeout_ns ? job->target->poller.started_ns + options->timeout_ns : 0,
        .max_pause_ns = gcd_max_pause(options),
        .paused_ns = &job->result->pause_ns,
        .cancelled = options->cancelled,
        .may_go_on = gcd_job_may_go_on,
        .observer = options->observer,
        .process = &job->process,
        .attachments = &job->attachments,
        .values = options->values,
        .before_writing = add_before_writing,
        .context = job,
    };
}

bool gcd_take_by_memory(gcd_job *job, ep_error *error)
{
    gcd_memory_options reading = job_reading(job);
    pid_t pid = job->target->process.pid;
    job->result->attempts++;
    return job->heap ? gcd_memory_read(pid, &reading, job->heap, error)
                     : gcd_memory_dump(pid, &reading, job->options->output, &job->made, error);
}

/* The route by a core: the runtime's createdump writes one into a pipe, which takes no right to trace the
 * process and no room of the core's size. */

#define MOST_CORES 8U /* The runtime does not wait for a GC to end before it writes one. */
/* createdump takes this long to notice that the pipe has closed, and to let the threads go. For a busy or
 * throttled machine it also gets a part of the limit. */
#define LETTING_GO_NS (50 * EP_MILLISECOND_NS)
#define LETTING_GO_PART 8U
/* For the runtime's own structures. All else is read once. */
#define CACHE_BESIDE_HEAP (12 * GCD_MB)

enum {
    GENERATE_CORE_DUMP_3 = 0x0103, /* A path, a kind and flags. A refusal has a text after its code. */
    WITH_HEAP = 2,
    FULL = 4,
};

typedef struct transfer {
    gcd_job *job;
    gcd_piped_core *core;
    bool by_name;    /* The kind of pipe. */
    bool was_denied; /* The runtime answered that it wrote no core. */
} transfer;

/* A core with only the heap leaves out the libraries, which we then take from the process's files. A
 * single-file application writes no such core. */
static uint32_t kind_for(const gcd_target *target)
{
    return target->runtime.is_library ? WITH_HEAP : FULL;
}

static void add_refusal(const ep_buffer *reply, ep_error *error)
{
    ep_cursor cursor = ep_cursor_over(reply->bytes, reply->size, 0);
    ep_cursor_u32(&cursor, "error code");
    ep_cursor_u32(&cursor, "length");
    ep_text text = ep_cursor_utf16z(&cursor, "message");
    char *message = ep_cursor_ok(&cursor) && text.size ? ep_text_copy(text) : NULL;
    if (message)
        ep_error_set(error, EP_E_UNSUPPORTED, "createdump says: %.*s", (int)strcspn(message, "\n"), message);
    free(message);
    error->status = EP_E_UNSUPPORTED;
    ep_error_prefix(error, "the process wrote no core");
}

static bool request_core(transfer *self, const char *path, ep_error *error)
{
    gcd_target *target = self->job->target;
    ep_buffer payload = {0}, message = {0}, reply = {0};
    ep_buffer_u32(&payload, (uint32_t)ep_text_utf16_units(ep_text_of(path)) + 1);
    ep_buffer_utf16(&payload, ep_text_of(path));
    ep_buffer_u16(&payload, 0);
    ep_buffer_u32(&payload, kind_for(target));
    ep_buffer_u32(&payload, 0);
    ep_ipc_encode_bytes(&message, GENERATE_CORE_DUMP_3, payload.bytes, payload.size);
    message.failed |= payload.failed;
    bool written = ep_ipc_exchange(&target->client, &message, &reply, error);
    self->was_denied = !written && reply.size != 0;
    if (self->was_denied)
        add_refusal(&reply, error);
    ep_buffer_free(&payload);
    ep_buffer_free(&reply);
    return written;
}

static bool take_bytes(void *context, const void *bytes, size_t size, ep_error *error)
{
    transfer *self = context;
    return gcd_job_may_go_on(self->job, error) && gcd_piped_core_take(self->core, bytes, size, error);
}

static void explain_letting_go(const gcd_job *job, uint64_t received, ep_error *error)
{
    ep_error_set(error, EP_E_LIMIT, "the process was let go after %s, with %s of its core written",
                 gcd_duration_text(job->result->pause_ns).text, gcd_bytes_text(received).text);
    gcd_advise(error, GCD_TRY_MAX_PAUSE, "{}");
}

/* The process is stopped from about the request until the answer. */
static bool receive_core(transfer *self, ep_error *error)
{
    gcd_job *job = self->job;
    gcd_poller *poller = &job->target->poller;
    uint64_t left = ep_minus(gcd_max_pause(job->options), job->result->pause_ns), start = ep_now_ns();
    uint64_t deadline =
        start + MIN(left - left / LETTING_GO_PART - MIN(left / 4, LETTING_GO_NS), UINT64_MAX - start);
    gcd_core_pipe pipe;
    if (!gcd_core_pipe_open(&pipe, job->target, self->by_name, deadline, error))
        return false;
    poller->activity = "receiving the core";
    poller->allowance_ns = MIN(left, UINT64_MAX / 2);
    poller->side_stream = pipe.fd;
    poller->side_sink = (gcd_sink){take_bytes, self};
    bool received = request_core(self, pipe.path.text, error);
    uint64_t end = ep_now_ns();
    job->result->pause_ns += end - start;
    job->result->attempts++;
    while (received && poller->side_stream >= 0 && gcd_piped_core_size(self->core) > 0)
        received = gcd_poller_step(poller, error);
    gcd_poller_stop(poller);
    poller->allowance_ns = 0;
    gcd_core_pipe_await_end(&pipe);
    if (self->was_denied && end >= deadline)
        explain_letting_go(job, gcd_piped_core_size(self->core), error);
    return received;
}

/* What the packed core leaves of the budget is shared by its cache and the reader, which has the first claim.
 */
static uint64_t share_memory(const gcd_job *job, const gcd_piped_core *core, gcd_memory_options *reading)
{
    const gcd_situation *situation = &job->forecast.situation;
    uint64_t rest = ep_minus(reading->memory_bytes, GCD_LEAST_MEMORY_BYTES + gcd_piped_core_memory(core));
    uint64_t cache = ep_minus(rest, job->forecast.plan.index_bytes);
    cache -= situation->spool.in_memory ? 0 : cache / 3;
    uint64_t heap_bytes =
        situation->size.basis == GCD_BASIS_NONE ? gcd_piped_core_size(core) : situation->size.bytes;
    cache = MIN(cache, heap_bytes + CACHE_BESIDE_HEAP);
    reading->memory_bytes = GCD_LEAST_MEMORY_BYTES + rest - cache;
    return cache;
}

static bool read_core(gcd_job *job, gcd_piped_core *core, ep_error *error)
{
    gcd_memory_options reading = job_reading(job);
    if (!gcd_piped_core_end(core, share_memory(job, core, &reading), error)) {
        gcd_piped_core_close(core);
        return false;
    }
    gcd_path_text root = gcd_root_of(job->target->process.pid);
    reading.sysroot = job->target->process.pid ? root.text : NULL;
    reading.piped_core = core;
    job->process.time_unix_ms = (uint64_t)time(NULL) * 1000;
    job->process.pause_ns = job->result->pause_ns;
    return job->heap ? gcd_core_read(-1, &reading, job->heap, error)
                     : gcd_core_dump(-1, &reading, job->options->output, &job->made, error);
}

bool gcd_take_by_core(gcd_job *job, ep_error *error)
{
    const gcd_spool *spool = &job->forecast.spool;
    const gcd_plan *plan = &job->forecast.plan;
    const gcd_piping piping = {.memory_bytes = plan->core_bytes,
                               .folder = spool->system.in_memory ? NULL : spool->folder,
                               .whole_arrays = job->options->values};
    transfer self = {.job = job, .by_name = !gcd_child_may_reach_us(&job->target->process)};
    for (unsigned attempt = 1; (self.core = gcd_piped_core_open(&piping, error)); attempt++) {
        if (!receive_core(&self, error)) {
            /* A security module may keep the process from our descriptors. */
            bool may_name = self.was_denied && error->status == EP_E_UNSUPPORTED && !self.by_name &&
                            gcd_piped_core_size(self.core) == 0;
            gcd_piped_core_close(self.core);
            if (!may_name || !gcd_check_shared_folder(job->target, NULL))
                return false;
            self.by_name = true;
            continue;
        }
        if (read_core(job, self.core, error))
            return true;
        bool has_time =
            job->result->pause_ns + job->result->pause_ns / attempt <= gcd_max_pause(job->options);
        if (error->system_error != EAGAIN || error->status != EP_E_UNSUPPORTED)
            return false;
        if (attempt == MOST_CORES || !has_time) {
            ep_error_set(
                error, EP_E_LIMIT,
                "each of %u cores caught a garbage collection under way, in pauses of %s in all; try again",
                attempt, gcd_duration_text(job->result->pause_ns).text);
            return !has_time && gcd_advise(error, GCD_TRY_MAX_PAUSE, "or {}");
        }
        gcd_notify(job->options->observer, GCD_NOTICE, "the core caught a GC under way; asking for another");
    }
    return false;
}
