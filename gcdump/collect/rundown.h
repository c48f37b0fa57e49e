/* The lists of methods and assemblies that a runtime sends when a session ends. They pause nothing. */
#ifndef GCD_RUNDOWN_H
#define GCD_RUNDOWN_H

#include "gcdump/collect/plan.h"
#include "gcdump/collect/target.h"

/* The modules and their assemblies, without the methods. Before .NET 9 the runtime sends those anyway. */
#define GCD_RUNDOWN_OF_MODULES 0x108U

/* Stops the session whose stream the poller has, and reads that to its end. */
bool gcd_stop_with_rundown(gcd_target *target, uint64_t session, ep_error *error);

/* Finds out whether the process has ever made a collectible assembly. Asks through a session of its own,
 * within the buffer and the spool that the plan allows. */
bool gcd_ask_for_assemblies(gcd_target *target, const gcd_plan *plan, gcd_unloading *unloading,
                            ep_error *error);

#endif
