/* Takes a heap dump of a running process. Whatever the method, the heap is only copied out while the
 * process is paused, and worked on afterwards. All calls need an error to fill. */
#ifndef GCD_COLLECT_H
#define GCD_COLLECT_H

#include "gcdump/collect/allocations.h"
#include "gcdump/collect/plan.h"
#include "gcdump/collect/target.h"
#include "gcdump/sources/load.h"

/* Gathers the figures of this moment, and plans a dump by them. */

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

typedef struct gcd_collection {
    gcd_facts facts; /* For a trace that was not converted, only the process and the completeness. */
    gcd_collect_method method;
    uint64_t file_size;
    unsigned attempts;
    uint64_t pause_ns;           /* Of all attempts together. It is set after a failure too. */
    uint64_t following_pause_ns; /* The part of it that samples added to collections, since the last dump. */
    uint64_t later_pause_ns;     /* On top, at most this went into the collections that older runtimes add. */
    bool process_ended;          /* The observer has been told how. */
} gcd_collection;

/* Writes options->output, whole or not at all; or with options->loading fills `heap`, which the caller frees
 * with gcd_heap_free, and which is otherwise NULL. An incomplete dump counts too: see the verdict. If a trace
 * has arrived and nothing can be made of it, the trace is kept, and the error says where. */
bool gcd_collect(gcd_target *target, const gcd_collect_options *options, gcd_heap *heap,
                 gcd_collection *result, ep_error *error);
/* All that gcd_collect does before the pause. The forecast's spool is closed again. */
bool gcd_rehearse(gcd_target *target, const gcd_collect_options *options, gcd_forecast *forecast,
                  ep_error *error);

/* Samples allocations for the target's next dumps, and restarts its clocks with these options. */
bool gcd_sample_target(gcd_target *target, const gcd_collect_options *options, gcd_sampling sampling,
                       ep_error *error);

/* Ends the sampling too. Accepts NULL. */
void gcd_target_close(gcd_target *target);

/* False if taking `needed` bytes more would get us killed, and with us what the pause was paid for.
 * Force does not overrule it. */
bool gcd_check_our_room(uint64_t needed, ep_error *error);

#endif
