/* Takes a dump from the process's memory or from a core, as a forecast has planned. */
#ifndef GCD_BY_MEMORY_H
#define GCD_BY_MEMORY_H

#include "gcdump/collect/collect.h"

/* Each starts from a forecast that was accepted, and the facts that came of that. */
bool gcd_write_by_memory(gcd_target *target, const gcd_collect_options *options, const gcd_forecast *forecast,
                         const gcd_process_facts *facts, gcd_collection *result, ep_error *error);
bool gcd_load_by_memory(gcd_target *target, const gcd_collect_options *options, const gcd_forecast *forecast,
                        const gcd_process_facts *facts, const gcd_load_options *load_options, gcd_heap *dump,
                        ep_error *error);

#endif
