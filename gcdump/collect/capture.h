/* Runs the sessions of one dump, and spools its trace. */
#ifndef GCD_CAPTURE_H
#define GCD_CAPTURE_H

#include "gcdump/collect/plan.h"
#include "gcdump/collect/target.h"

typedef struct gcd_capture {
    gcd_trace_progress progress;
    bool lost_contact;
    uint64_t walking_ns;  /* From the request until the walk was known to be over: the pause at most. */
    uint64_t stopping_ns; /* How long the runtime took to end the sessions. */
} gcd_capture;

/* True once the stream has ended, whatever it held; also if the process hung up in mid-dump. Sessions
 * that are left after a failure end at their next write. */
bool gcd_capture_dump(gcd_target *target, const gcd_plan *plan, gcd_spool *spool, gcd_capture *capture,
                      ep_error *error);

#endif
