/* What stands behind the handles of the installed header. */
#ifndef GCD_HANDLES_H
#define GCD_HANDLES_H

#include "gcdump/analysis/dominators/dominators.h"
#include "gcdump/gcdump.h"
#include "gcdump/sources/load.h"

struct gcdump_heap {
    gcd_heap dump;
    /* Both are built on opening, so that threads may share the handle. */
    const gcd_dominators *dominators;
    const gcd_node_dominators *by_node;
    gcdump_totals totals;
    gcdump_type *types;
};

/* Where the calling thread's failures go. */
ep_error *gcd_api_error(void);
/* The status for the failure that is there. */
gcdump_status gcd_api_failure(void);

#endif
