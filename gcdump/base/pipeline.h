/* Runs numbered jobs on a few threads, or one job beside the caller, with a result that does not depend on
 * how many threads there are. */
#ifndef GCD_PIPELINE_H
#define GCD_PIPELINE_H

#include <pthread.h>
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

/* All zero is not running. */
typedef struct gcd_side_task {
    void (*run)(void *context);
    void *context;
    pthread_t thread;
    bool is_running;
} gcd_side_task;

/* Runs the function on another thread, or at once if there is none to be had. The task must stay where it is.
 */
void gcd_side_task_start(gcd_side_task *task, void (*function)(void *context), void *context);
/* Waits for it, if it is running. */
void gcd_side_task_finish(gcd_side_task *task);

#endif
