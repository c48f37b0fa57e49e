/* Waits for what an earlier client left behind in CoreCLR. A session whose client has died ends only
 * at its next write, and before .NET 10 its end forces collections. A dump that overlaps that starts
 * in mid-walk, or has no type names. */
#ifndef GCD_EARLIER_SESSIONS_H
#define GCD_EARLIER_SESSIONS_H

#include "gcdump/collect/target.h"

/* For a session that wants no event. Naming the runtime's provider would force a collection while an
 * abandoned trigger lives. */
#define GCD_UNKNOWN_PROVIDER "Gcdump-Probe"

/* Pauses nothing. It also makes the runtime name every type afresh in the next dump. */
bool gcd_await_earlier_sessions(gcd_target *target, ep_error *error);

#endif
