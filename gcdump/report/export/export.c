#include "gcdump/report/export/export.h"

#include <errno.h>

#include "gcdump/report/export/formats.h"

static bool fail_output(const gcd_export_job *job, ep_error *error)
{
    errno = job->write_error;
    return job->write_error ? gcd_output_fail(job->file, error) : ep_fail_memory(error, "the export");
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
        .heap = heap, .graph = &heap->graph, .dominators = gcd_heap_dominators(heap, error), .file = file};
    bool done = job.dominators && writers[format](&job, error);
    job.out.failed |= !done;
    bool is_written = gcd_export_flush(&job);
    ep_buffer_free(&job.leaving);
    ep_buffer_free(&job.out);
    return done && (is_written || fail_output(&job, error));
}
