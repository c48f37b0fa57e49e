/* What stands behind the handles of the installed header. */
#ifndef GCD_HANDLES_H
#define GCD_HANDLES_H

#include "gcdump/analysis/dominators.h"
#include "gcdump/dump.h"
#include "gcdump/gcdump.h"

struct gcdump_heap {
    gcd_dump dump;
    gcd_dominators dominators;
    uint32_t *places;     /* By node. */
    gcd_node *dominating; /* By place. */
    gcdump_totals totals;
    gcdump_type *types;
};

/* Where the calling thread's failures go. */
ep_error *gcd_api_error(void);
/* The status for the failure that is there. */
gcdump_status gcd_api_failure(void);

#endif
