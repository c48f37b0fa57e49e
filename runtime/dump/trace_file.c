#include "runtime/dump/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/descriptors.h"
#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/server/identity.h"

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

bool gcrt_write_trace_file(const gcrt_dump_setup *setup, const char *path, bool with_values, ep_error *error)
{
    if (write_and_rename(setup, path, with_values, error))
        return true;
    ep_error_prefix(error, "no dump was written to %s", path);
    return false;
}
