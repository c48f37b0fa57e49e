/* The one place where a collection waits. Whatever it waits for, the sessions' streams are read
 * meanwhile: a runtime whose stream is not read loses events, or stops answering. */
#ifndef GCD_POLLER_H
#define GCD_POLLER_H

#include "eventpipe/ipc/client.h"
#include "gcdump/collect/spool.h"
#include "gcdump/sources/trace/catalog.h"

typedef struct gcd_sink {
    bool (*take)(void *context, const void *bytes, size_t size, ep_error *error); /* NULL discards. */
    void *context;
} gcd_sink;

typedef struct gcd_poller {
    const gcd_collect_options *options;
    uint64_t started_ns, heard_ns, reported_ns;
    const char *activity;    /* For progress and for errors: "waiting for ...". */
    uint64_t allowance_ns;   /* Silence that is expected now, on top of the default idle timeout. */
    int stream, side_stream; /* Into the spool, and the sink. Each is closed and set to -1 at its end. */
    gcd_spool *spool;
    gcd_sink side_sink;
    gcd_follower *follower;
    gcd_trace_progress progress;
} gcd_poller;

/* Starts the clocks. */
void gcd_poller_start(gcd_poller *poller, const gcd_collect_options *options);
/* Closes the streams and forgets the spool. */
void gcd_poller_stop(gcd_poller *poller);
ep_ipc_waiter gcd_poller_waiter(gcd_poller *poller);

/* From now on poller->stream goes into this spool, which is borrowed. */
bool gcd_poller_attach(gcd_poller *poller, gcd_spool *spool, ep_error *error);
/* Waits until something arrives, but only a moment, and brings poller->progress up to date. */
bool gcd_poller_step(gcd_poller *poller, ep_error *error);
bool gcd_poller_read_to_end(gcd_poller *poller, ep_error *error);
/* Reads the stream until it closes, even after an interruption: for a runtime whose stop is fragile. */
void gcd_poller_discard_rest(gcd_poller *poller);

#endif
