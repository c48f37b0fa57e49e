/* When a watch takes its next dump. Times are those of ep_now_ns. */
#ifndef GCD_SCHEDULE_H
#define GCD_SCHEDULE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct gcd_schedule {
    uint64_t interval_ns;     /* 0: not by the clock. */
    uint64_t rss_threshold;   /* 0: not by size. */
    uint64_t min_interval_ns; /* The rest after a dump. 0: a minute or the interval, and nine pauses. */

    /* Of the last dump; all zero before the first. */
    uint64_t started_ns, ended_ns, pause_ns, rss_after;
} gcd_schedule;

typedef enum gcd_occasion {
    GCD_NOT_DUE,
    GCD_DUE_BY_CLOCK,
    GCD_DUE_BY_RSS, /* It is past the threshold, and has grown by a tenth since a dump taken there. */
} gcd_occasion;

gcd_occasion gcd_schedule_due(const gcd_schedule *schedule, uint64_t now_ns, uint64_t rss_bytes);

#endif
