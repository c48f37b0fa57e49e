/* What the GC keeps besides live objects: dead ones, the holes that pins hold in place, and handles. */
#ifndef GCD_CORECLR_KEPT_H
#define GCD_CORECLR_KEPT_H

#include "eventpipe/base/error.h"
#include "gcdump/heap/columns.h"

#define GCD_CLR_HANDLE_TYPES 32U

/* All zero is empty. */
typedef struct gcd_handle_census {
    uint64_t with_target[GCD_CLR_HANDLE_TYPES], without_target[GCD_CLR_HANDLE_TYPES]; /* By type. */
    struct gcd_pin *pins;                                                             /* To be freed. */
    size_t pin_count, pin_capacity;
} gcd_handle_census;

/* Counts a block of 64 handles that lies at `address`. The mask has a bit for each that is free. False when
 * out of memory. */
bool gcd_count_handles(gcd_handle_census *census, unsigned type, bool pins, uint64_t address,
                       const uint64_t *targets, uint64_t free_mask);

struct gcd_objects;

/* Adds GCD_GC_PARTS_ATTACHMENT and GCD_DEAD_ATTACHMENT. It needs the objects marked, and not yet numbered. */
bool gcd_record_kept(struct gcd_objects *objects, gcd_handle_census *handles, gcd_columns *columns,
                     ep_error *error);

#endif
