/* The items of arrays and of the framework's common collections, in the order that a foreach gives. */
#ifndef GCD_CORECLR_COLLECTIONS_H
#define GCD_CORECLR_COLLECTIONS_H

#include "gcdump/sources/coreclr/values/value.h"

/* A listing gives up after this many items, empty slots and links. */
#define GCD_CLR_MOST_STEPS (1U << 22)

typedef struct gcd_clr_item {
    uint64_t index;
    gcd_clr_value key, value; /* Only a dictionary has keys. */
} gcd_clr_item;

typedef struct gcd_clr_items {
    /* Set by the caller. */
    gcd_clr_item *items;
    size_t capacity;
    bool spread; /* Take items from all over a collection that has indexes, and not its first. */

    size_t listed;
    uint64_t count; /* Of the whole collection. */
    bool has_keys;
} gcd_clr_items;

/* False if the value is no collection that we know, or lacks the fields that we know it by. */
bool gcd_clr_list_items(gcd_clr *clr, gcd_clr_value collection, gcd_clr_items *items);

#endif
