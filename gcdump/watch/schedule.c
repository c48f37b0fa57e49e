#include "gcdump/watch/schedule.h"

#include <math.h>
#include <sys/param.h>

#include "eventpipe/base/thread.h"

#define USUAL_MIN_INTERVAL (60 * EP_SECOND_NS)

/* Of the limit, so that a few dumps span the whole way. */
#define LEAST_EARLY_STEP 0.05
#define LEAST_LATE_STEP 0.01

enum {
    REST_PER_PAUSE = 9, /* So the process is paused for a tenth of the time at most. */
    GROWTH_DIVISOR = 10,
    MOST_DOUBLINGS = 6,
};

/* The kernel does not wait a minute, so near the limit only the pause and failures call for a rest. */
static bool has_rested(const gcd_schedule *schedule, uint64_t now_ns, bool is_urgent)
{
    if (schedule->started_ns == 0)
        return true;
    uint64_t rest = now_ns - schedule->ended_ns;
    if (schedule->min_interval_ns != 0)
        return rest >= schedule->min_interval_ns;
    if (rest < REST_PER_PAUSE * schedule->pause_ns)
        return false;
    if (is_urgent)
        return schedule->failures == 0 || rest >= EP_SECOND_NS << MIN(schedule->failures - 1, MOST_DOUBLINGS);
    return now_ns - schedule->started_ns >=
           (schedule->interval_ns ? MIN(schedule->interval_ns, USUAL_MIN_INTERVAL) : USUAL_MIN_INTERVAL);
}

/* Each dump comes when half of the way to the threshold is gone, since .NET may run out of memory by its own
 * limit before that; and past the threshold when a third of what is left is gone. */
static gcd_occasion due_by_share(const gcd_schedule *schedule, double level)
{
    double limit = (double)schedule->limit_bytes, last = (double)schedule->level_before;
    double threshold = schedule->limit_share * limit;
    if (threshold == 0)
        return GCD_NOT_DUE;
    if (last >= threshold)
        return level >= last + fmax((limit - last) / 3, LEAST_LATE_STEP * limit) ? GCD_DUE_BY_RSS
                                                                                 : GCD_NOT_DUE;
    if (level >= threshold)
        return GCD_DUE_BY_RSS;
    double next = last + fmax((threshold - last) / 2, LEAST_EARLY_STEP * limit);
    bool is_worthwhile = last == 0 || (level >= next && next + LEAST_EARLY_STEP * limit <= threshold);
    return is_worthwhile && schedule->may_dump_early ? GCD_DUE_EARLY : GCD_NOT_DUE;
}

gcd_occasion gcd_schedule_due(const gcd_schedule *schedule, uint64_t now_ns, uint64_t level)
{
    gcd_occasion by_share = due_by_share(schedule, (double)level);
    if (by_share != GCD_NOT_DUE && has_rested(schedule, now_ns, true))
        return by_share;
    if (!has_rested(schedule, now_ns, false))
        return GCD_NOT_DUE;
    uint64_t threshold = schedule->rss_threshold;
    if (threshold != 0 && schedule->rss_after >= threshold)
        threshold = schedule->rss_after + schedule->rss_after / GROWTH_DIVISOR;
    if (threshold != 0 && level >= threshold)
        return GCD_DUE_BY_RSS;
    bool on_time = schedule->interval_ns != 0 &&
                   (schedule->started_ns == 0 || now_ns - schedule->started_ns >= schedule->interval_ns);
    return on_time ? GCD_DUE_BY_CLOCK : GCD_NOT_DUE;
}
