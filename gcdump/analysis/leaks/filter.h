/* Stage 5: decides whether a candidate is a suspect, and records why. */
#ifndef GCD_FILTER_H
#define GCD_FILTER_H

#include "gcdump/analysis/leaks/blame.h"

typedef enum gcd_outcome {
    GCD_IS_SUSPECT,
    GCD_TOO_SMALL,
    GCD_TOO_FEW,
    GCD_TOO_SLIGHT, /* Beside its size. */
    GCD_UNEVEN,
    GCD_SLOWING,
    GCD_NOT_SUSTAINED,
    GCD_FOLLOWS_THE_LOAD,
    GCD_ONLY_MOVED,
    GCD_PART_OF_ANOTHER,
    GCD_IGNORED,
} gcd_outcome;

typedef struct gcd_ruling {
    gcd_outcome outcome;
    gcd_confidence confidence;
    gcd_load_kind load;
    double least;      /* The limit that it fell short of, in bytes or objects. */
    bool always_rises; /* In nearly every interval. */
    bool slows;        /* Towards the end. */
    bool stays;        /* The objects of one dump are seen again in the next. */
    bool owns_native;  /* It grows along with native memory. */
    bool is_minor;     /* No suspect, but worth showing. */
    double weight;     /* To rank by: bytes, with what it keeps outside the heap. */
} gcd_ruling;

gcd_ruling gcd_filter(const gcd_blame *blame, uint32_t index, const gcd_leaks_options *options);

#endif
