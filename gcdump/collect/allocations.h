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

#endif
