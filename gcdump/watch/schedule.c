#include "gcdump/watch/schedule.h"

#include <sys/param.h>

#include "eventpipe/base/thread.h"

#define USUAL_MIN_INTERVAL (60 * EP_SECOND_NS)

enum {
    REST_PER_PAUSE = 9, /* So the process is paused for a tenth of the time at most. */
    GROWTH_DIVISOR = 10,
};

static bool has_rested(const gcd_schedule *schedule, uint64_t now_ns)
{
    if (schedule->min_interval_ns != 0)
        return now_ns - schedule->ended_ns >= schedule->min_interval_ns;
    uint64_t usual =
        schedule->interval_ns ? MIN(schedule->interval_ns, USUAL_MIN_INTERVAL) : USUAL_MIN_INTERVAL;
    return now_ns - schedule->started_ns >= usual &&
           now_ns - schedule->ended_ns >= REST_PER_PAUSE * schedule->pause_ns;
}

gcd_occasion gcd_schedule_due(const gcd_schedule *schedule, uint64_t now_ns, uint64_t rss_bytes)
{
    bool first = schedule->started_ns == 0;
    if (!first && !has_rested(schedule, now_ns))
        return GCD_NOT_DUE;
    uint64_t threshold = schedule->rss_threshold;
    if (threshold != 0 && schedule->rss_after >= threshold)
        threshold = schedule->rss_after + schedule->rss_after / GROWTH_DIVISOR;
    if (threshold != 0 && rss_bytes >= threshold)
        return GCD_DUE_BY_RSS;
    bool on_time =
        schedule->interval_ns != 0 && (first || now_ns - schedule->started_ns >= schedule->interval_ns);
    return on_time ? GCD_DUE_BY_CLOCK : GCD_NOT_DUE;
}
