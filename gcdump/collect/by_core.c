/* The route by a core: the runtime's createdump writes one into a pipe, which takes no right to trace the
 * process and no room of the core's size. */
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"
#include "gcdump/collect/core_pipe.h"
#include "gcdump/collect/job.h"
#include "gcdump/process/root.h"
#include "gcdump/sources/core/piped_core.h"

#define MOST_CORES 8U /* The runtime does not wait for a GC to end before it writes one. */
/* createdump takes this long to notice that the pipe has closed, and to let the threads go. */
#define LETTING_GO_NS (50 * EP_MILLISECOND_NS)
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
    uint64_t left = gcd_minus(gcd_max_pause(job->options), job->result->pause_ns), start = ep_now_ns();
    uint64_t deadline = start + MIN(left - MIN(left / 4, LETTING_GO_NS), UINT64_MAX - start);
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
    uint64_t rest = gcd_minus(reading->memory_bytes, GCD_LEAST_MEMORY_BYTES + gcd_piped_core_memory(core));
    uint64_t cache = gcd_minus(rest, job->forecast.plan.graph_bytes);
    cache -= situation->spool.in_memory ? 0 : cache / 3;
    uint64_t heap_bytes =
        situation->size.basis == GCD_BASIS_NONE ? gcd_piped_core_size(core) : situation->size.bytes;
    cache = MIN(cache, heap_bytes + CACHE_BESIDE_HEAP);
    reading->memory_bytes = GCD_LEAST_MEMORY_BYTES + rest - cache;
    return cache;
}

static bool read_core(gcd_job *job, gcd_piped_core *core, ep_error *error)
{
    gcd_memory_options reading = gcd_job_reading(job);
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
