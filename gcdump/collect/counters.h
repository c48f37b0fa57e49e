/* Asks .NET for its GC counters, as dotnet-counters does. That pauses nothing, but takes a second and
 * runs a little code in the process, so it is the last resort before a refusal. */
#ifndef GCD_COUNTERS_H
#define GCD_COUNTERS_H

#include "gcdump/collect/estimate.h"
#include "gcdump/collect/target.h"

/* EP_E_NOT_FOUND if the runtime sends none, as when its EventSources are turned off. */
bool gcd_read_gc_counters(gcd_target *target, gcd_gc_counters *counters, ep_error *error);

#endif
