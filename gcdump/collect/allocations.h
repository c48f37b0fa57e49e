/* Samples a process's allocations with their stacks. The session causes no collection, and drops events
 * rather than make the process wait. */
#ifndef GCD_COLLECT_ALLOCATIONS_H
#define GCD_COLLECT_ALLOCATIONS_H

#include "gcdump/collect/target.h"

/* Samples for about this long, and appends the bytes of the attachment GCD_ALLOCATIONS_ATTACHMENT to `out`.
 * Where the runtime gives no samples it warns, appends nothing and succeeds. It may return early, when the
 * trace has reached its limit or the process has ended. It goes by the options of target->poller, whose
 * timeout runs meanwhile. */
bool gcd_sample_allocations(gcd_target *target, uint64_t duration_ns, ep_buffer *out, ep_error *error);

/* What has been sampled of one process so far. */
typedef struct gcd_sampler gcd_sampler;

/* Samples for about this long, under target->poller, and adds to *sampler, which is made if it is NULL. From
 * then on the samples are followed through the collections, until the close. */
bool gcd_sampler_run(gcd_sampler **sampler, gcd_target *target, uint64_t duration_ns, ep_error *error);
/* Accepts NULL. The target must still be open. */
void gcd_sampler_close(gcd_sampler *sampler);

/* Adds to a dump what leads to lines of code: the modules' versions, the application's digest, and the
 * samples, if there is a sampler. Call it after the heap has been taken. A failure is only a warning. */
void gcd_attach_sites(gcd_sampler *sampler, const gcd_target *target, gcd_columns *columns);

#endif
