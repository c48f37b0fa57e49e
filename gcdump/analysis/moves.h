/* Recognises a structure whose shortest path differs between two dumps. */
#ifndef GCD_MOVES_H
#define GCD_MOVES_H

#include "gcdump/analysis/route_builder.h"

/* The joint number for each of a summary's types, fields and routes. */
typedef struct gcd_renumbering {
    uint32_t *types, *fields;
    uint32_t *routes; /* GCD_NO_ROUTE where none matches. */
} gcd_renumbering;

static inline uint32_t gcd_renumbered_type(const gcd_renumbering *joint, const gcd_route *route)
{
    return route->type < GCD_TYPE_ELIDED ? joint->types[route->type] : route->type;
}

/* Pairs the earlier routes that have no match with the joint ones, made from `later`, that have none,
 * the largest first. False when out of memory. */
bool gcd_follow_moves(const gcd_route_builder *joint, const gcd_routes *earlier,
                      gcd_renumbering *earlier_numbers, const gcd_routes *later,
                      const gcd_renumbering *later_numbers);

#endif
