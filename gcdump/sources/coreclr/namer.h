/* Names for a dump that the runtime's events gave, read from the process afterwards while it runs on. */
#ifndef GCD_CORECLR_NAMER_H
#define GCD_CORECLR_NAMER_H

#include "gcdump/heap/namer.h"
#include "gcdump/sources/coreclr/runtime.h"

/* Takes the runtime over, and closes it on failure too. A namer serves one dump. `objects` is borrowed, and
 * if it is not NULL the objects are read from there. */
bool gcd_clr_namer_open(gcd_clr *clr, const gcd_memory_source *objects, gcd_open_namer *open,
                        ep_error *error);

#endif
