/* A dump that the process writes to a file itself, and the request for one. */
#include "runtime/dump/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/guest.h"
#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/server/replies.h"

typedef struct trace_file {
    gcrt_spool output; /* For its care over the limits on a file's size and on memory. */
    ep_nettrace_writer *writer;
    uint64_t thread_id;
} trace_file;

static bool write_bytes(void *context, const void *bytes, size_t size)
{
    gcrt_spool *output = context;
    gcrt_spool_put_bytes(output, bytes, size);
    return !output->failure;
}

static bool write_event(void *context, const ep_event_type *type, const ep_buffer *payload)
{
    const trace_file *file = context;
    ep_outgoing_event event = ep_outgoing(type, payload);
    event.thread_id = file->thread_id;
    event.timestamp = ep_now_ns();
    return ep_nettrace_write(file->writer, &event);
}

static bool finish(trace_file *file, ep_error *error)
{
    ep_nettrace_finish(file->writer);
    gcrt_spool_flush(&file->output);
    if (file->output.memory_ran_short)
        return ep_fail(
            error, EP_E_LIMIT,
            "the file would fill the process's memory limit, because its folder is held in memory; "
            "choose a folder on a disk");
    errno = file->output.failure;
    return !file->output.failure || ep_fail_errno(error, "cannot write the file");
}

static bool take_and_write(const gcrt_dump_setup *setup, gcrt_snapshot *snapshot, trace_file *file,
                           uint32_t flags, ep_error *error)
{
    gcrt_event_output output = {.write = write_event,
                                .context = file,
                                .wants_texts = flags & EP_DUMP_HAS_VALUES,
                                .allocator = &snapshot->allocator};
    ep_identity_write(file->writer);
    gcrt_snapshot_send_start(snapshot, &output);
    if (gcrt_snapshot_prepare(snapshot, setup, true, flags)) {
        gcrt_snapshot_take(snapshot, setup, &(gcrt_progress){0});
        if (setup->walker.dump_done)
            setup->walker.dump_done(setup->walker.context);
    }
    if (!gcrt_snapshot_send_heap(snapshot, &output, error))
        return false;
    gcrt_snapshot_send_end(snapshot, &output);
    return finish(file, error);
}

static bool write_trace(const gcrt_dump_setup *setup, int fd, bool with_values, ep_error *error)
{
    gcrt_snapshot snapshot;
    gcrt_snapshot_init(&snapshot);
    snapshot.allocator = setup->reserve;
    snapshot.status.gc_count = 1;
    uint8_t *buffer = gcrt_allocate(&snapshot.allocator, GCRT_SPOOL_BUFFER_SIZE);
    void *writer = gcrt_allocate(&snapshot.allocator, ep_nettrace_writer_size());
    bool written = (buffer && writer) || ep_fail_memory(error, "the dump's buffers");
    if (written) {
        trace_file file = {.output = gcrt_spool_over(fd, buffer, &setup->sink->memory_limits),
                           .thread_id = ep_thread_id()};
        file.writer = ep_nettrace_writer_init(
            writer, &(ep_nettrace_writer_options){
                        .output = write_bytes, .context = &file.output, .pid = (uint32_t)getpid()});
        written = take_and_write(setup, &snapshot, &file,
                                 EP_DUMP_FROM_INSIDE | (with_values ? EP_DUMP_HAS_VALUES : 0U), error);
    }
    gcrt_release(&snapshot.allocator, buffer);
    gcrt_release(&snapshot.allocator, writer);
    gcrt_snapshot_free(&snapshot);
    return written;
}

static bool write_and_rename(const gcrt_dump_setup *setup, const char *path, bool with_values,
                             ep_error *error)
{
    struct stat existing;
    if (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode))
        return ep_fail(error, EP_E_ARGUMENT, "that name is taken by something other than a file");
    char partial[PATH_MAX + 32];
    (void)snprintf(partial, sizeof partial, "%s.partial-XXXXXX", path);
    int fd = ep_descriptor_open(mkostemp(partial, O_CLOEXEC));
    if (fd < 0)
        return ep_fail_errno(error, "cannot create a file in that folder");
    bool written = write_trace(setup, fd, with_values, error) &&
                   (rename(partial, path) == 0 || ep_fail_errno(error, "cannot give the file its name"));
    ep_descriptor_close(&fd);
    if (!written)
        unlink(partial);
    return written;
}

/* On the dump's thread. Takes the dump, with its dump_done, from the setup's reserve. A failure leaves no
 * file, and any that had the name stays as it was. */
static bool write_trace_file(const gcrt_dump_setup *setup, const char *path, bool with_values,
                             ep_error *error)
{
    if (write_and_rename(setup, path, with_values, error))
        return true;
    ep_error_prefix(error, "no dump was written to %s", path);
    return false;
}

/* The one request for a dump to a file that can be waiting or under way. */

enum {
    EXIT_WAIT_MS = 10000
};

typedef enum request_phase {
    CLOSED,
    IDLE,
    FILLING, /* The thread that set this phase owns the request. */
    POSTED,  /* The dump's thread owns it. */
} request_phase;

/* On the stack of a caller that waits. */
typedef struct waiter {
    sem_t done;
    gcrt_status status;
    ep_error *error;
} waiter;

static _Atomic request_phase phase;
static sem_t *work_posted;
static _Atomic uint64_t serving_thread;

static struct {
    char path[PATH_MAX];
    bool with_values;
    waiter *waiter; /* Or NULL. */
} request;

void gcrt_file_requests_open(sem_t *work)
{
    work_posted = work;
    atomic_store(&phase, IDLE);
}

gcrt_status gcrt_file_request(const char *path, unsigned flags, ep_error *error)
{
    if (!path || !*path || strlen(path) >= sizeof request.path ||
        (flags & ~(unsigned)(GCRT_DUMP_VALUES | GCRT_DUMP_NO_WAIT)))
        return GCRT_E_ARGUMENT;
    bool waits = !(flags & GCRT_DUMP_NO_WAIT);
    request_phase idle = IDLE;
    /* A callback that waited would wait for its own thread. */
    if ((waits && atomic_load(&serving_thread) == ep_thread_id()) ||
        !atomic_compare_exchange_strong(&phase, &idle, FILLING))
        return GCRT_E_STATE;

    waiter self = {.status = GCRT_OK, .error = error};
    if (waits)
        sem_init(&self.done, 0, 0);
    memcpy(request.path, path, strlen(path) + 1);
    request.with_values = flags & GCRT_DUMP_VALUES;
    request.waiter = waits ? &self : NULL;
    atomic_store(&phase, POSTED);
    sem_post(work_posted);
    if (waits) {
        while (sem_wait(&self.done) != 0)
            continue;
        sem_destroy(&self.done);
    }
    return self.status; /* NOLINT(clang-analyzer-core.StackAddressEscape): the request has been served. */
}

void gcrt_file_request_serve(const gcrt_dump_setup *setup)
{
    atomic_store(&serving_thread, ep_thread_id());
    if (atomic_load(&phase) != POSTED)
        return;
    ep_error error;
    bool written = write_trace_file(setup, request.path, request.with_values, &error);
    if (setup->walker.file_done)
        setup->walker.file_done(setup->walker.context, request.path, written ? NULL : error.message);
    waiter *caller = request.waiter;
    if (caller && !written) {
        *caller->error = error;
        caller->status = error.status == EP_E_MEMORY ? GCRT_E_MEMORY : GCRT_E_SYSTEM;
    }
    atomic_store(&phase, IDLE);
    if (caller)
        sem_post(&caller->done);
}

void gcrt_file_requests_close(const gcrt_dump_setup *setup)
{
    for (request_phase seen = IDLE; !atomic_compare_exchange_strong(&phase, &seen, CLOSED); seen = IDLE) {
        if (seen == FILLING)
            ep_sleep_ns(EP_MILLISECOND_NS);
        gcrt_file_request_serve(setup);
    }
    atomic_store(&serving_thread, 0);
}

void gcrt_file_request_await(void)
{
    if (atomic_load(&serving_thread) == ep_thread_id())
        return;
    for (int waited = 0; atomic_load(&phase) >= FILLING && waited < EXIT_WAIT_MS; waited++)
        ep_sleep_ns(EP_MILLISECOND_NS);
}

void gcrt_file_requests_forget(void)
{
    atomic_store(&phase, CLOSED);
    atomic_store(&serving_thread, 0);
}
