/* Where some types were allocated, according to a dump's samples. */
#ifndef GCD_SITES_H
#define GCD_SITES_H

#include "gcdump/heap/allocations.h"

/* The stacks that have the same first frame here. It borrows from the allocations. */
typedef struct gcd_site {
    /* Of the bytes sampled for each type, averaged over the types that have samples. So a rare type,
     * which says most about a leak, counts as much as its strings do. */
    double share;
    uint64_t samples;
    /* Of the largest stack: the application's frames, innermost first, and then the others in that order. */
    const gcd_frame *frames[GCD_MAX_SITE_FRAMES];
    size_t frame_count, own_count;
} gcd_site;

typedef struct gcd_site_query {
    const char *const *types; /* Stock names, or qualified ones. */
    size_t type_count;
    /* Whether a frame is the application's. NULL: none is. */
    bool (*is_own)(const void *context, const gcd_frame *frame);
    const void *context;
} gcd_site_query;

/* Fills at most `limit` sites: those in the application first, and then by share. False when out of memory.
 */
bool gcd_find_sites(const gcd_allocations *allocations, const gcd_site_query *query, gcd_site *sites,
                    size_t limit, size_t *count);

/* Whether the runtime's "Shop.Cache`1+Entry[System.Int32]" is a dump's "Entry<System.Int32>". */
bool gcd_is_same_type(const char *runtime_name, const char *dump_name);

#endif
