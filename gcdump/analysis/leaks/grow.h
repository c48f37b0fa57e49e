/* Stage 2: says of each path whether it grows, and what its objects would tell a programmer. */
#ifndef GCD_GROW_H
#define GCD_GROW_H

#include "gcdump/analysis/leaks/match.h"

typedef enum gcd_trend {
    GCD_FLAT,
    GCD_ERRATIC, /* More at the end than at the start, but it fell, levelled off or rose only once. */
    GCD_SUSTAINED,
} gcd_trend;

typedef struct gcd_growth {
    double objects, bytes; /* Gained. */
    gcd_trend count_trend;
    gcd_trend size_trend; /* Of arrays that grow in size, if not in number. */
    gcd_role role;
    bool waits;      /* An async method's state, held by what it awaits. */
    bool is_awaited; /* It holds another's. */
} gcd_growth;

/* By matched path; the caller frees the array. NULL when out of memory. */
gcd_growth *gcd_grow(const gcd_matched *matched);

#endif
