/* Gathers the figures of this moment, and plans a dump by them. */
#ifndef GCD_FORECAST_H
#define GCD_FORECAST_H

#include "gcdump/collect/plan.h"
#include "gcdump/collect/target.h"

typedef struct gcd_forecast {
    gcd_situation situation; /* The caller sets what earlier attempts have shown, or zeroes it. */
    ep_error
        failures[GCD_COLLECT_METHOD_COUNT]; /* The same: of methods that were planned, and did not work. */
    gcd_plan plan;
    gcd_spool spool;
} gcd_forecast;

/* Pauses nothing. On success the spool is open, and the caller closes it. */
bool gcd_forecast_dump(gcd_target *target, const gcd_collect_options *options, gcd_forecast *forecast,
                       ep_error *error);
/* The plan's objection, unless the options overrule it; or NULL. */
const ep_error *gcd_forecast_refusal(const gcd_forecast *forecast, const gcd_collect_options *options);
/* False, with the spool closed, if there is a refusal. Otherwise says what will
 * happen, and gives the facts of the process for the dump. */
bool gcd_forecast_accept(gcd_target *target, const gcd_collect_options *options, gcd_forecast *forecast,
                         gcd_process_facts *facts, ep_error *error);

#endif
