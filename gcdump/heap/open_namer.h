/* A namer together with what it has open. */
#ifndef GCD_OPEN_NAMER_H
#define GCD_OPEN_NAMER_H

#include "gcdump/heap/namer.h"

/* All zero is no namer. */
typedef struct gcd_open_namer {
    gcd_namer namer;
    void (*close)(void *context);
    const char *symbols; /* For the options of that name: a NativeAOT program has this and no callbacks. */
} gcd_open_namer;

/* For a conversion's options: NULL if there is none. */
static inline const gcd_namer *gcd_namer_of(const gcd_open_namer *open)
{
    return open->close && !open->symbols ? &open->namer : NULL;
}

static inline void gcd_namer_close(gcd_open_namer *open)
{
    if (open->close)
        open->close(open->namer.context);
    *open = (gcd_open_namer){0};
}

#endif
