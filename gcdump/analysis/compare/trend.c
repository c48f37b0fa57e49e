#include "gcdump/analysis/compare/trend.h"

#define JITTER 0.01      /* Of the gain: a smaller change in an interval is neither a rise nor a fall. */
#define FAIR_RATE 0.25   /* Of the mean rate: below it, growth has all but ended. */
#define STEADY_RATE 0.6  /* Of the mean rate: a leak follows the work, which is even. */
#define RISING_SHARE 0.8 /* Of the intervals: a long series may have an idle one. */
#define TIMED_MS 60000   /* Over a shorter span, time says little of how much work was done. */

typedef struct trend {
    const gcd_figures *series;
    gcd_order figure;
    size_t last;
    const uint64_t *times;
} trend;

static double change(const trend *t, size_t from, size_t to)
{
    return (double)gcd_figure_for(&t->series[to], t->figure) -
           (double)gcd_figure_for(&t->series[from], t->figure);
}

/* A stretch's rate as a share of the mean rate, by dumps or by time, whichever is more. */
static double rate(const trend *t, size_t from, size_t to)
{
    double part = (double)(to - from) / (double)t->last;
    double span = t->times ? (double)t->times[t->last] - (double)t->times[0] : 0;
    double by_time =
        !t->times || span < TIMED_MS ? 0 : ((double)t->times[to] - (double)t->times[from]) / span;
    return change(t, from, to) / change(t, 0, t->last) / (by_time > 0 && by_time < part ? by_time : part);
}

gcd_curve gcd_curve_of(const gcd_figures *series, size_t count, gcd_order figure, const uint64_t *times)
{
    trend t = {series, figure, count - 1, times};
    double gain = change(&t, 0, t.last);
    if (gain <= 0)
        return (gcd_curve){0};
    size_t rises = 0, falls = 0, fair = 0, steady = 0, third = count < 4 ? 1 : t.last / 3;
    for (size_t dump = 1; dump <= t.last; dump++) {
        rises += change(&t, dump - 1, dump) >= gain * JITTER / (double)third;
        falls += change(&t, dump - 1, dump) <= -gain * JITTER;
        fair += rate(&t, dump - 1, dump) >= FAIR_RATE;
        steady += rate(&t, dump - 1, dump) >= STEADY_RATE;
    }
    /* A buffer that fills and empties is high at times, but keeps coming back down. */
    bool stays_up = true;
    for (size_t early = 0; early < third; early++)
        for (size_t late = count - third; late < count; late++)
            stays_up &= change(&t, early, late) > 0;
    double late_rate = rate(&t, t.last - third, t.last);
    bool goes_on = late_rate >= FAIR_RATE && stays_up && (count == 2 || rises >= 2) && rises >= 2 * falls;
    return (gcd_curve){.never_falls = falls == 0,
                       .keeps_growing = goes_on,
                       .always_rises = goes_on && (double)fair >= (double)t.last * RISING_SHARE,
                       .is_steady = count > 2 && steady == t.last,
                       .slows = late_rate < STEADY_RATE};
}
