/* The short sessions around a dump. None of them pauses the process. */
#ifndef GCD_COLLECT_SESSIONS_H
#define GCD_COLLECT_SESSIONS_H

#include "gcdump/collect/estimate.h"
#include "gcdump/collect/plan.h"
#include "gcdump/collect/target.h"

/* Waits for what an earlier client left behind in CoreCLR. A session whose client has died ends only
 * at its next write, and before .NET 10 its end forces collections. A dump that overlaps that starts
 * in mid-walk, or has no type names. */

/* For a session that wants no event. Naming the runtime's provider would force a collection while an
 * abandoned trigger lives. */
#define GCD_UNKNOWN_PROVIDER "Gcdump-Probe"

/* Pauses nothing. It also makes the runtime name every type afresh in the next dump. */
bool gcd_await_earlier_sessions(gcd_target *target, ep_error *error);

/* The lists of methods and assemblies that a runtime sends when a session ends. They pause nothing. */

/* The modules and their assemblies, without the methods. Before .NET 9 the runtime sends those anyway. */
#define GCD_RUNDOWN_OF_MODULES 0x108U

/* Stops the session whose stream the poller has, and reads that to its end. */
bool gcd_stop_with_rundown(gcd_target *target, uint64_t session, ep_error *error);

/* Finds out whether the process has ever made a collectible assembly, or started a no-GC region. Asks through
 * a session of its own, within the buffer and the spool that the plan allows. */
bool gcd_ask_for_assemblies(gcd_target *target, const gcd_plan *plan, gcd_situation *situation,
                            ep_error *error);

/* Asks .NET for its GC counters, as dotnet-counters does. That pauses nothing, but takes a second and
 * runs a little code in the process, so it is the last resort before a refusal. */

/* EP_E_NOT_FOUND if the runtime sends none, as when its EventSources are turned off. With `limit_bytes` it
 * also asks which memory limit the GC found at its start; that stays as it is if the GC does not tell. */
bool gcd_read_gc_counters(gcd_target *target, gcd_gc_counters *counters, uint64_t *limit_bytes,
                          ep_error *error);

#endif
