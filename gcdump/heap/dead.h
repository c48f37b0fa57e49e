/* The objects that no root reaches and that the GC has yet to collect, by type and generation. Only a dump
 * from memory or from a core has them. */
#ifndef GCD_DEAD_H
#define GCD_DEAD_H

#include "eventpipe/base/cursor.h"
#include "gcdump/heap/columns.h"

#define GCD_DEAD_ATTACHMENT "dead"
#define GCD_DEAD_GENERATIONS 5U /* 0, 1, 2, large and pinned. */

typedef struct gcd_dead_type {
    const char *name, *module; /* Borrowed. */
    uint64_t counts[GCD_DEAD_GENERATIONS], bytes[GCD_DEAD_GENERATIONS];
} gcd_dead_type;

/* The attachment is these records, one after another. */
void gcd_dead_type_pack(const gcd_dead_type *type, ep_buffer *out);
/* False after the last, and with the cursor failed at a damaged one. */
bool gcd_next_dead_type(ep_cursor *in, gcd_dead_type *type);

#endif
