/* What leads from a dump to lines of code: samples of a process's allocations, and its assemblies. Sampling
 * causes no collection, and drops events rather than make the process wait. */
#ifndef GCD_COLLECT_ALLOCATIONS_H
#define GCD_COLLECT_ALLOCATIONS_H

#include "gcdump/collect/target.h"

/* What has been sampled of one process so far. */
typedef struct gcd_sampler gcd_sampler;

typedef struct gcd_sampling {
    uint64_t duration_ns;
    uint64_t dump_pause_ns, object_count; /* As expected of the next dump; 0 if not known. */
} gcd_sampling;

/* Samples for about that long, under target->poller, and adds to *sampler, which is made if it is NULL. From
 * then on the samples are followed through the collections, until the close. Where the runtime gives no
 * samples it warns, and succeeds. */
bool gcd_sampler_run(gcd_sampler **sampler, gcd_target *target, gcd_sampling sampling, ep_error *error);
/* Following lengthens the pauses of collections, and that counts towards the next dump's limit. Call this
 * often while the dump is not yet due: near the limit it warns, and gives the samples up. Both accept NULL.
 */
void gcd_sampler_bound_pauses(gcd_sampler *sampler);
/* What following has added since the last call. */
uint64_t gcd_sampler_take_pause(gcd_sampler *sampler);
/* Accepts NULL. The target must still be open. */
void gcd_sampler_close(gcd_sampler *sampler);

/* Adds to a dump the modules' versions, the application's digest, and the samples, if there is a sampler.
 * Call it after the heap has been taken. A failure is only a warning. */
void gcd_attach_sites(gcd_sampler *sampler, const gcd_target *target, gcd_columns *columns);

#endif
