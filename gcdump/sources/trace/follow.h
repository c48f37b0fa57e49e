/* Watches a trace that is still being written, for the progress and the end of its heap dump. It
 * reads event headers only, a few hundred bytes for each 64 KB. As it passes a command line, it overwrites
 * the arguments in the file with spaces. */
#ifndef GCD_FOLLOW_H
#define GCD_FOLLOW_H

#include <stdint.h>

#include "eventpipe/base/error.h"

typedef struct gcd_trace_progress {
    uint64_t objects, references, lost_events;
    uint64_t read_bytes; /* Before this offset no argument is left, and nothing will be read again. */
    uint64_t walked;     /* The objects that a forked copy has walked, before any is sent. */
    bool gc_started;     /* An induced full GC has begun; it need not be the dump's. */
    bool gc_ended;       /* One has ended, with or without a dump in it. */
    bool dump_ended;     /* One has ended that held a dump. */
    bool dump_failed;    /* The producer gave up, and `failure` says why. */
    bool stream_ended;   /* The end mark has arrived. */
    char failure[256];
} gcd_trace_progress;

typedef struct gcd_follower gcd_follower;

/* The descriptor is borrowed, must be a regular file that can be written, and keeps its position. */
gcd_follower *gcd_follower_open(int fd, ep_error *error);
/* Takes in what has been written since the last call. False if the trace is damaged. */
bool gcd_follower_poll(gcd_follower *follower, gcd_trace_progress *progress, ep_error *error);
void gcd_follower_close(gcd_follower *follower);

#endif
