/* Steps through a region of large or pinned objects in a process, reading only their headers. */
#ifndef GCD_CORECLR_LARGE_OBJECTS_H
#define GCD_CORECLR_LARGE_OBJECTS_H

#include "gcdump/sources/coreclr/heap/gc.h"

#define GCD_KEPT_START 8192U /* Enough for a sample of a long string. */

typedef struct gcd_large_object {
    uint64_t address, size; /* The size is a multiple of 8. */
    uint64_t slot_count;
    uint64_t needed_size; /* From its start: all of it, unless it has no references and is long. */
} gcd_large_object;

/* Start with an object of all zero. False after the last. Where no valid object is, the rest of the region
 * comes as one that is all slots. A region of small objects comes as one with no slots. */
bool gcd_next_large_object(gcd_clr *clr, const gcd_clr_region *region, gcd_large_object *object);

#endif
