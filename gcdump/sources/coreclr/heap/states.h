/* Reads the state of live objects; see gcdump/heap/state.h. */
#ifndef GCD_CORECLR_STATES_H
#define GCD_CORECLR_STATES_H

#include "gcdump/sources/coreclr/heap/objects.h"

/* Attaches the states to a graph whose nodes have been filled from the objects. They are left out, with a
 * warning, if they do not fit in the store's budget. */
bool gcd_record_states(gcd_objects *objects, gcd_graph *graph, ep_error *error);

#endif
