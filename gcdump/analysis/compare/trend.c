#include "gcdump/analysis/compare/trend.h"

#include "gcdump/analysis/compare/policy.h"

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
        rises += change >= growth * gcd_policy.rise;
        falls += change <= -growth * gcd_policy.rise;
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

/* The last third's share of the series: by dumps, or by time if that is less. */
static double late_share(const trend *t, const uint64_t *times)
{
    double by_dumps = (double)t->third / (double)t->last;
    double span = times ? (double)times[t->last] - (double)times[0] : 0;
    if (!times || span < gcd_policy.timed_ms)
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
    return gcd_late_rate(series, count, figure, times) >= gcd_policy.late_rate && mostly_rises(&t, growth) &&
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
        if (change <= 0 || change < expected * gcd_policy.steady_rate)
            return false;
    }
    return true;
}

bool gcd_grows_steadily(const gcd_figures *series, size_t count, gcd_order figure, const uint64_t *times)
{
    trend t = {series, figure, .last = count - 1};
    bool is_timed = times && (double)times[t.last] - (double)times[0] >= gcd_policy.timed_ms;
    return count > 2 && (is_even(&t, NULL) || (is_timed && is_even(&t, times)));
}

bool gcd_always_rises(const gcd_figures *series, size_t count, gcd_order figure)
{
    trend t = {series, figure, .last = count - 1};
    double least = (value_at(&t, t.last) - value_at(&t, 0)) / (double)t.last * gcd_policy.late_rate;
    size_t rises = 0;
    for (size_t dump = 1; dump <= t.last; dump++)
        rises += value_at(&t, dump) - value_at(&t, dump - 1) >= least;
    return least > 0 && (double)rises >= (double)t.last * gcd_policy.rising_share;
}

size_t gcd_recent_steps(const gcd_figures *series, size_t count)
{
    size_t steps = 0, latest = 0;
    for (size_t dump = 1; dump < count; dump++) {
        if (series[dump].bytes < series[dump - 1].bytes || series[dump - 1].count == 0)
            return 0;
        if ((double)series[dump].bytes > (double)series[dump - 1].bytes * (1 + gcd_policy.array_gain)) {
            steps++;
            latest = dump;
        }
    }
    return 2 * latest > count - (steps > 1 ? 2 : 1) ? steps : 0;
}

double gcd_late_rate(const gcd_figures *series, size_t count, gcd_order figure, const uint64_t *times)
{
    trend t = {series, figure, .last = count - 1, .third = count < 4 ? 1 : (count - 1) / 3};
    double growth = value_at(&t, t.last) - value_at(&t, 0);
    double late_growth = value_at(&t, t.last) - value_at(&t, t.last - t.third);
    return growth > 0 ? late_growth / (growth * late_share(&t, times)) : 0;
}
