/* Takes a heap dump of a running process. The trace is spooled as it arrives and assembled only
 * afterwards, so that the process never waits for our work. All calls need an error to fill. */
#ifndef GCD_COLLECT_H
#define GCD_COLLECT_H

#include "gcdump/collect/capture.h"
#include "gcdump/sources/load.h"

/* What a collection would do now. */
typedef struct gcd_forecast {
    gcd_situation situation;
    gcd_plan plan;
    gcd_spool spool;
} gcd_forecast;

/* Sends the target nothing. The spool has been closed again. */
bool gcd_collect_forecast(gcd_target *target, const gcd_collect_options *options, gcd_forecast *forecast,
                          ep_error *error);

typedef struct gcd_collection {
    gcd_facts facts; /* For a trace that was not assembled, only the process and the completeness. */
    uint64_t file_size;
    unsigned attempts;
    uint64_t later_pause_ns; /* At most this went into the collections that older runtimes add. */
} gcd_collection;

/* Writes options->output, whole or not at all. An incomplete dump is written too: see the verdict. */
bool gcd_collect_to_file(gcd_target *target, const gcd_collect_options *options, gcd_collection *result,
                         ep_error *error);
/* Loads the dump instead. The caller frees it with gcd_heap_free. */
bool gcd_collect_to_memory(gcd_target *target, const gcd_collect_options *options,
                           const gcd_load_options *load_options, gcd_heap *dump, ep_error *error);

/* Inside the target's container, our own memory can get it killed too. False, unless forced, if
 * taking `needed` bytes would. */
bool gcd_check_shared_room(const gcd_target *target, const gcd_collect_options *options, uint64_t needed,
                           ep_error *error);

#endif
