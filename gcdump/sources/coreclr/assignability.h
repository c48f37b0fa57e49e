/* Whether a field could hold an object, going by their types. The answer is "no" only when that is certain.
 */
#ifndef GCD_CORECLR_ASSIGNABILITY_H
#define GCD_CORECLR_ASSIGNABILITY_H

#include "gcdump/sources/coreclr/internal.h"

/* A type with its parents and interfaces. */
typedef struct gcd_ancestry {
    const gcd_clr_type *type;
    const struct gcd_ancestry *element; /* Of an array, if it is known. */
    bool is_partial;                    /* Some could not be read, or it decides on casts as it runs. */
    uint32_t count;
    struct {
        uint64_t definition;
        const gcd_clr_type *type;
    } ancestors[];
} gcd_ancestry;

/* NULL when out of memory. The result lasts as long as the runtime. */
const gcd_ancestry *gcd_clr_ancestry(gcd_clr *clr, const gcd_clr_type *type);

/* Safe from any thread. */
bool gcd_may_hold(const gcd_declared_type *field, const gcd_ancestry *object);

#endif
