#include "gcdump/analysis/leaks/trend.h"

#define LEAST_RISE 0.01        /* Of the whole growth, for an interval to count as rising. */
#define LEAST_LATE_RATE 0.25   /* Of the mean rate, in the last third of the dumps. */
#define LEAST_STEADY_RATE 0.6  /* Of the mean rate, in every interval. */
#define LEAST_TIMED_MS 60000.0 /* Over a shorter span, time says little about how much work was done. */

typedef struct trend {
    const gcd_figures *series;
    gcd_order figure;
    size_t last;
    size_t third; /* In intervals; at least one. */
} trend;

static double value_at(const trend *t, size_t dump)
{
    return (double)gcd_figure_for(&t->series[dump], t->figure);
}

static bool mostly_rises(const trend *t, double growth)
{
    size_t rises = 0, falls = 0;
    for (size_t dump = 1; dump <= t->last; dump++) {
        double change = value_at(t, dump) - value_at(t, dump - 1);
        rises += change >= growth * LEAST_RISE;
        falls += change <= -growth * LEAST_RISE;
    }
    return rises >= 2 && rises >= 2 * falls;
}

/* A buffer that fills and empties is high at times, but keeps coming back down. */
static bool stays_above_its_start(const trend *t)
{
    for (size_t early = 0; early < t->third; early++)
        for (size_t late = t->last + 1 - t->third; late <= t->last; late++)
            if (value_at(t, late) <= value_at(t, early))
                return false;
    return true;
}

/* Dumps taken at uneven times get the benefit of the doubt. */
static double late_share(const trend *t, const uint64_t *times)
{
    double by_dumps = (double)t->third / (double)t->last;
    double span = times ? (double)times[t->last] - (double)times[0] : 0;
    if (!times || span < LEAST_TIMED_MS)
        return by_dumps;
    double by_time = ((double)times[t->last] - (double)times[t->last - t->third]) / span;
    return by_time > 0 && by_time < by_dumps ? by_time : by_dumps;
}

bool gcd_keeps_growing(const gcd_figures *series, size_t count, gcd_order figure, const uint64_t *times)
{
    trend t = {series, figure, .last = count - 1, .third = count < 4 ? 1 : (count - 1) / 3};
    double growth = value_at(&t, t.last) - value_at(&t, 0);
    if (growth <= 0 || count == 2)
        return growth > 0;
    double late_growth = value_at(&t, t.last) - value_at(&t, t.last - t.third);
    return late_growth >= growth * late_share(&t, times) * LEAST_LATE_RATE && mostly_rises(&t, growth) &&
           stays_above_its_start(&t);
}

/* With no times, the intervals are taken to be equal. */
static bool is_even(const trend *t, const uint64_t *times)
{
    double growth = value_at(t, t->last) - value_at(t, 0);
    double span = times ? (double)times[t->last] - (double)times[0] : (double)t->last;
    for (size_t dump = 1; dump <= t->last; dump++) {
        double interval = times ? (double)times[dump] - (double)times[dump - 1] : 1;
        double change = (value_at(t, dump) - value_at(t, dump - 1)) * span, expected = growth * interval;
        if (change <= 0 || change < expected * LEAST_STEADY_RATE)
            return false;
    }
    return true;
}

bool gcd_grows_steadily(const gcd_figures *series, size_t count, gcd_order figure, const uint64_t *times)
{
    trend t = {series, figure, .last = count - 1};
    bool is_timed = times && (double)times[t.last] - (double)times[0] >= LEAST_TIMED_MS;
    return count > 2 && (is_even(&t, NULL) || (is_timed && is_even(&t, times)));
}
