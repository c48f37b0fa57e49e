/* Takes a dump by the runtime's events, and makes a file or a heap of the trace. */
#ifndef GCD_BY_EVENTS_H
#define GCD_BY_EVENTS_H

#include "gcdump/collect/collect.h"
#include "gcdump/collect/recording.h"

/* Each starts from a forecast that was accepted, and leaves its spool for the caller to close. */
bool gcd_write_by_events(gcd_target *target, const gcd_collect_options *options, gcd_recording *taken,
                         gcd_collection *result, ep_error *error);
bool gcd_load_by_events(gcd_target *target, const gcd_collect_options *options, gcd_recording *taken,
                        const gcd_load_options *load_options, gcd_heap *dump, ep_error *error);

#endif
