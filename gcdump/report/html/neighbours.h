/* For each type that a report lists: which types refer to it, and which it refers to. */
#ifndef GCD_HTML_NEIGHBOURS_H
#define GCD_HTML_NEIGHBOURS_H

#include "gcdump/heap/heap.h"
#include "gcdump/report/html/listing.h"

#define GCD_MAX_NEIGHBOURS 10

typedef struct gcd_neighbour {
    uint32_t type;
    uint32_t field; /* Of whichever type holds the references. */
    uint64_t references;
} gcd_neighbour;

typedef struct gcd_neighbour_list {
    gcd_neighbour top[GCD_MAX_NEIGHBOURS]; /* Most references first. Unused entries have none. */
    uint64_t references;                   /* Those of the neighbours left out too. */
} gcd_neighbour_list;

typedef struct gcd_neighbours {
    gcd_neighbour_list holders, held;
} gcd_neighbours;

/* An array by the listing's rows, for the caller to free. NULL when out of memory. */
gcd_neighbours *gcd_neighbours_find(gcd_heap *heap, const gcd_listing *listing, ep_error *error);

#endif
