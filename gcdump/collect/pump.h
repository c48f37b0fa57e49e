/* The one place where a collection waits. Whatever it waits for, the sessions' streams are read
 * meanwhile: a runtime whose stream is not read loses events, or stops answering. */
#ifndef GCD_PUMP_H
#define GCD_PUMP_H

#include "eventpipe/ipc/client.h"
#include "gcdump/collect/spool.h"
#include "gcdump/sources/trace/follow.h"

typedef struct gcd_pump {
    const gcd_collect_options *options;
    uint64_t started_ns, heard_ns, reported_ns;
    const char *activity;    /* For progress and for errors: "waiting for ...". */
    uint64_t allowance_ns;   /* Silence that is expected now, on top of the default idle timeout. */
    int stream, side_stream; /* Into the spool, and to nowhere. Each is closed and set to -1 at its end. */
    gcd_spool *spool;
    gcd_follower *follower;
    gcd_trace_progress progress;
} gcd_pump;

/* Starts the clocks. */
void gcd_pump_start(gcd_pump *pump, const gcd_collect_options *options);
/* Closes the streams and forgets the spool. */
void gcd_pump_stop(gcd_pump *pump);
ep_ipc_waiter gcd_pump_waiter(gcd_pump *pump);

/* From now on pump->stream goes into this spool, which is borrowed. */
bool gcd_pump_attach(gcd_pump *pump, gcd_spool *spool, ep_error *error);
/* Waits until something arrives, but only a moment, and brings pump->progress up to date. */
bool gcd_pump_step(gcd_pump *pump, ep_error *error);

#endif
