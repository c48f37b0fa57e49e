/* Takes a heap dump of a running process. Whatever the method, the heap is only copied out while the
 * process is paused, and worked on afterwards. All calls need an error to fill. */
#ifndef GCD_COLLECT_H
#define GCD_COLLECT_H

#include "gcdump/collect/forecast.h"
#include "gcdump/sources/load.h"

typedef struct gcd_collection {
    gcd_facts facts; /* For a trace that was not converted, only the process and the completeness. */
    gcd_collect_method method;
    uint64_t file_size;
    unsigned attempts;
    uint64_t later_pause_ns; /* At most this went into the collections that older runtimes add. */
} gcd_collection;

/* Writes options->output, whole or not at all. An incomplete dump is written too: see the verdict. If a
 * trace has arrived and the output cannot be made, the trace is kept, and the error says where. */
bool gcd_collect_to_file(gcd_target *target, const gcd_collect_options *options, gcd_collection *result,
                         ep_error *error);
/* Loads the dump instead, by any method but a core. The caller frees it with gcd_heap_free. */
bool gcd_collect_to_memory(gcd_target *target, const gcd_collect_options *options,
                           const gcd_load_options *load_options, gcd_heap *dump, ep_error *error);

/* Samples allocations into an attachment for a dump, and restarts the target's clocks with these options. */
bool gcd_attach_allocations(gcd_target *target, const gcd_collect_options *options, uint64_t duration_ns,
                            gcd_columns *attachments, ep_error *error);

/* Samples the values of a heap that came from the target. A failure is only a warning. */
void gcd_add_values(const gcd_target *target, const gcd_collect_options *options, gcd_heap *heap);

/* A collection starts with this, since a mistyped path should not cost the process a pause. */
bool gcd_check_files(const gcd_collect_options *options, ep_error *error);
/* False if taking `needed` bytes more would get us killed, and with us what the pause was paid for.
 * Force does not overrule it. */
bool gcd_check_our_room(uint64_t needed, ep_error *error);

#endif
