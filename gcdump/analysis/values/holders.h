/* The field that a programmer would say holds an object. */
#ifndef GCD_HOLDERS_H
#define GCD_HOLDERS_H

#include "gcdump/analysis/runtimes/meaning.h"
#include "gcdump/heap/indexes.h"

typedef struct gcd_holding_field {
    uint32_t type, field; /* Of an object, or of a root's node. */
    uint32_t inner_field; /* If that field has a collection: the part of an entry, such as its key. */
} gcd_holding_field;

/* Looks past the insides of collections to their owner, as far as there is one nearby. */
gcd_holding_field gcd_holding_field_of(const gcd_graph *graph, const gcd_multimap *referrers,
                                       const gcd_meaning *meanings, uint32_t edge);
/* Appends "Shop.Customer.Country" or "static Shop.Cache.Entries (key)". */
void gcd_put_holding_field(ep_buffer *out, const gcd_graph *graph, gcd_holding_field holder);

#endif
