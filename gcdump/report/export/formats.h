/* What the writers of the export formats share. */
#ifndef GCD_EXPORT_FORMATS_H
#define GCD_EXPORT_FORMATS_H

#include "eventpipe/base/buffer.h"
#include "gcdump/analysis/dominators/dominators.h"
#include "gcdump/base/files.h"
#include "gcdump/base/pipeline.h"

/* Writers append to `out` and call gcd_export_drain as they go. gcd_export reports its failures. */
typedef struct gcd_export_job {
    gcd_heap *heap;
    const gcd_graph *graph;
    const gcd_dominators *dominators;
    const gcd_output_file *file;
    ep_buffer out;

    /* Another thread writes the last bufferful while the next is made. */
    ep_buffer leaving;
    gcd_side_task writer;
    int write_error; /* The first errno, after which nothing more is written. */
} gcd_export_job;

/* Starts to write the buffer, and empties it. Here and below, false means that there is no point in going on.
 */
bool gcd_export_pass_on(gcd_export_job *job);
/* Writes all there is, and waits for that. */
bool gcd_export_flush(gcd_export_job *job);

static inline bool gcd_export_drain(gcd_export_job *job)
{
    return (job->out.size < (size_t)2 << 20 && !job->out.failed) || gcd_export_pass_on(job);
}

bool gcd_export_heapsnapshot(gcd_export_job *job, ep_error *error);
bool gcd_export_sqlite(gcd_export_job *job, ep_error *error);

#endif
