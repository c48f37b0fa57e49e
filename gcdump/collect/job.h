/* One dump, from its plan to its file or heap. Each method has one route through it. */
#ifndef GCD_JOB_H
#define GCD_JOB_H

#include <stdatomic.h>

#include "gcdump/collect/collect.h"

typedef struct gcd_job {
    gcd_target *target;
    const gcd_collect_options *options;
    gcd_forecast forecast;     /* Accepted, with its spool open. The route leaves that to be closed. */
    gcd_process_facts process; /* As the dump is to give them. */
    gcd_columns attachments;   /* For the file or the heap. */
    gcd_heap *heap;            /* Filled if the options say how to load it; otherwise a file is written. */
    gcd_conversion made;
    gcd_collection *result; /* Its pause and attempts grow as they happen, after a failure too. */

    uint64_t reserve_bytes; /* We back off if less than this is free. */
    _Atomic uint64_t checked_ns;
    atomic_bool has_backed_off;
} gcd_job;

bool gcd_take_by_events(gcd_job *job, ep_error *error);
bool gcd_take_by_memory(gcd_job *job, ep_error *error);
bool gcd_take_by_core(gcd_job *job, ep_error *error);

/* What the routes share. */

/* Plans the job anew, and says what will happen. On failure the spool is closed. */
bool gcd_job_prepare(gcd_job *job, ep_error *error);
/* False once memory that others take has brought the limit close. Any thread may ask, as often as it likes.
 */
bool gcd_job_may_go_on(void *job, ep_error *error);
/* Adds what can be read only once the heap has been taken. `heap` is NULL if no graph is made. */
void gcd_job_add_to_dump(gcd_job *job, gcd_heap *heap);

#endif
