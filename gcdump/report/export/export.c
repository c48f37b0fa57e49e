#include "gcdump/report/export/export.h"

#include <errno.h>

#include "eventpipe/base/io.h"
#include "gcdump/report/export/formats.h"

bool gcd_export_flush(gcd_export_job *job)
{
    if (job->out.failed)
        return false;
    if (!ep_write_whole(job->fd, job->out.bytes, job->out.size)) {
        job->write_error = errno;
        job->out.failed = true;
    }
    job->out.size = 0;
    return !job->out.failed;
}

static bool finish(gcd_export_job *job, const gcd_output_file *file, ep_error *error)
{
    if (gcd_export_flush(job))
        return true;
    if (!job->write_error)
        return ep_fail_memory(error, "the export");
    errno = job->write_error;
    return gcd_output_fail(file, error);
}

bool gcd_export(gcd_heap *heap, gcd_export_format format, const gcd_output_file *file, ep_error *error)
{
    static bool (*const writers[])(gcd_export_job *, ep_error *) = {
        [GCD_EXPORT_HEAPSNAPSHOT] = gcd_export_heapsnapshot,
        [GCD_EXPORT_FOLDED] = gcd_export_folded,
        [GCD_EXPORT_MSGPACK] = gcd_export_msgpack,
        [GCD_EXPORT_SQLITE] = gcd_export_sqlite,
    };
    gcd_export_job job = {
        .heap = heap, .graph = &heap->graph, .dominators = gcd_heap_dominators(heap, error), .fd = file->fd};
    bool done = job.dominators && writers[format](&job, error) && finish(&job, file, error);
    ep_buffer_free(&job.out);
    return done;
}
