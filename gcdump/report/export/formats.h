/* What the writers of the export formats share. */
#ifndef GCD_EXPORT_FORMATS_H
#define GCD_EXPORT_FORMATS_H

#include "eventpipe/base/buffer.h"
#include "gcdump/analysis/dominators/dominators.h"

/* Writers append to `out` and call gcd_export_drain as they go. gcd_export reports its failures. */
typedef struct gcd_export_job {
    gcd_heap *heap;
    const gcd_graph *graph;
    const gcd_dominators *dominators;
    ep_buffer out;
    int fd;
    int write_error; /* The first errno, after which nothing more is written. */
} gcd_export_job;

bool gcd_export_flush(gcd_export_job *job);

/* Empties the buffer if it is full enough. False once there is no point in going on. */
static inline bool gcd_export_drain(gcd_export_job *job)
{
    return job->out.size < 256 * (size_t)1024 && !job->out.failed ? true : gcd_export_flush(job);
}

bool gcd_export_heapsnapshot(gcd_export_job *job, ep_error *error);
bool gcd_export_folded(gcd_export_job *job, ep_error *error);
bool gcd_export_msgpack(gcd_export_job *job, ep_error *error);
bool gcd_export_sqlite(gcd_export_job *job, ep_error *error);

#endif
