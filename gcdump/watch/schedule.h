/* When a watch takes its next dump. Times are those of ep_now_ns. The level is the process's RSS or, for a
 * share of the limit, what its container is charged that cannot be reclaimed. */
#ifndef GCD_SCHEDULE_H
#define GCD_SCHEDULE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct gcd_schedule {
    uint64_t interval_ns;     /* 0: not by the clock. */
    uint64_t rss_threshold;   /* 0: not by size. */
    double limit_share;       /* 0: not by a share of the limit. */
    uint64_t min_interval_ns; /* The rest after a dump. 0: a minute or the interval, and nine pauses. */

    /* For a share of the limit, and kept up to date by the caller. */
    uint64_t limit_bytes;
    bool may_dump_early;

    /* Of the last dump; all zero before the first. */
    uint64_t started_ns, ended_ns, pause_ns, rss_after;
    uint64_t level_before;
    unsigned failures; /* In a row. */
} gcd_schedule;

typedef enum gcd_occasion {
    GCD_NOT_DUE,
    GCD_DUE_BY_CLOCK,
    GCD_DUE_BY_RSS, /* It is past the threshold, and has grown since a dump taken there. */
    GCD_DUE_EARLY,  /* On the way to a share of the limit, for later dumps to be compared with. */
} gcd_occasion;

gcd_occasion gcd_schedule_due(const gcd_schedule *schedule, uint64_t now_ns, uint64_t level);

#endif
