/* Turns a trace's allocation events into the top stacks of each type. */
#ifndef GCD_ALLOCATION_SAMPLES_H
#define GCD_ALLOCATION_SAMPLES_H

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/error.h"

typedef struct gcd_sample_counts {
    uint64_t samples, with_stacks; /* The second: those with a frame that has a name. */
    uint64_t lost_events;
} gcd_sample_counts;

/* Appends the attachment of gcdump/heap/allocations.h. The descriptor is borrowed. A trace that is cut
 * short is read as far as it goes. */
bool gcd_pack_allocation_samples(int trace, uint64_t duration_ns, ep_buffer *out, gcd_sample_counts *counts,
                                 ep_error *error);

#endif
