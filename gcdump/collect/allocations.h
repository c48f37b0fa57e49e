/* What leads from a dump to lines of code: samples of a process's allocations, and its assemblies. Sampling
 * causes no collection, and drops events rather than make the process wait. */
#ifndef GCD_COLLECT_ALLOCATIONS_H
#define GCD_COLLECT_ALLOCATIONS_H

#include "gcdump/collect/target.h"

/* What has been sampled of one process so far. */
typedef struct gcd_sampler gcd_sampler;

/* Samples for about this long, under target->poller, and adds to *sampler, which is made if it is NULL. From
 * then on the samples are followed through the collections, until the close. Where the runtime gives no
 * samples it warns, and succeeds. */
bool gcd_sampler_run(gcd_sampler **sampler, gcd_target *target, uint64_t duration_ns, ep_error *error);
/* Accepts NULL. The target must still be open. */
void gcd_sampler_close(gcd_sampler *sampler);

/* Adds to a dump the modules' versions, the application's digest, and the samples, if there is a sampler.
 * Call it after the heap has been taken. A failure is only a warning. */
void gcd_attach_sites(gcd_sampler *sampler, const gcd_target *target, gcd_columns *columns);

#endif
