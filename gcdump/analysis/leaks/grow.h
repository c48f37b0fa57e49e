/* Stage 2: says of each path whether it grows, and what its objects would tell a programmer. */
#ifndef GCD_GROW_H
#define GCD_GROW_H

#include "gcdump/analysis/leaks/match.h"

typedef enum gcd_trend {
    GCD_FLAT,
    GCD_ERRATIC, /* More at the end than at the start, but it fell, levelled off or rose only once. */
    GCD_SUSTAINED,
} gcd_trend;

/* How much it tells that objects of a type accumulate, from least to most. */
typedef enum gcd_role {
    GCD_ROLE_NONE,      /* Not objects. */
    GCD_ROLE_CONTAINER, /* Collections, their parts, and delegates. */
    GCD_ROLE_DATA,
    GCD_ROLE_FOREIGN_CLOSURE,
    GCD_ROLE_FOREIGN, /* The runtime's or a library's. */
    GCD_ROLE_CLOSURE,
    GCD_ROLE_LINK, /* The application's objects that link to one another, as a list's nodes do. */
    GCD_ROLE_UNKNOWN,
    GCD_ROLE_APPLICATION,
    GCD_ROLE_WAITING, /* An async method of the application's, unless an object that accumulates owns it. */
} gcd_role;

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
