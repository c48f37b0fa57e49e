/* Runs numbered jobs on a few threads, with a result that does not depend on how many. */
#ifndef GCD_PIPELINE_H
#define GCD_PIPELINE_H

#include <stddef.h>

#include "eventpipe/base/error.h"

#define GCD_MAX_THREADS 4U

typedef struct gcd_pipeline {
    size_t job_count;
    unsigned threads; /* 0 is as many as the process may run at once. */
    void *context;
    /* A job has this many bytes to itself until its commit. They are zeroed, or as an earlier job left them.
     */
    size_t scratch_size;
    /* Jobs are prepared side by side, and committed one at a time in the order of their numbers. */
    bool (*prepare)(void *context, void *scratch, size_t job, ep_error *error);
    bool (*commit)(void *context, void *scratch, size_t job, ep_error *error); /* Optional. */
    void (*release)(void *scratch);                                            /* Optional. */
} gcd_pipeline;

/* Stops at the first job, by number, that fails. */
bool gcd_pipeline_run(const gcd_pipeline *pipeline, ep_error *error);

#endif
