/* Finds the route of an object from the route of its holder, adding routes as they are needed. */
#ifndef GCD_ROUTE_BUILDER_H
#define GCD_ROUTE_BUILDER_H

#include "gcdump/analysis/routes.h"

#define GCD_RECENT_TURN_BITS 10

typedef struct gcd_turn {
    uint32_t from, type, field, to;
} gcd_turn;

/* Running out of memory sticks in `failed`; steps then lead to route 0. */
typedef struct gcd_route_builder {
    gcd_route *items;
    uint32_t count;
    size_t capacity;
    ep_id_map labels; /* Numbers each pair of a type and a field. */
    ep_id_map turns;  /* By route and label. */
    gcd_turn recent[1 << GCD_RECENT_TURN_BITS];
    bool failed;
} gcd_route_builder;

/* Route 0 gets the given type. NULL when out of memory. */
gcd_route_builder *gcd_route_builder_new(uint32_t top_type);
/* Accepts NULL. To keep the routes, take `items` and set it to NULL first. */
void gcd_route_builder_free(gcd_route_builder *builder);

/* The route directly below `from`, or GCD_NO_ROUTE. */
uint32_t gcd_route_find_child(const gcd_route_builder *builder, uint32_t from, uint32_t type, uint32_t field);
/* The same, but added if it is new, with no folding and no limit. */
uint32_t gcd_route_child(gcd_route_builder *builder, uint32_t from, uint32_t type, uint32_t field);

/* As gcd_route_step, but gives GCD_NO_ROUTE where that would leave steps out. */
uint32_t gcd_route_exact_step(gcd_route_builder *builder, uint32_t from, uint32_t type, uint32_t field);
uint32_t gcd_route_uncached_step(gcd_route_builder *builder, uint32_t from, uint32_t type, uint32_t field);

/* The route of an object that one of route `from` holds. Past the limits on the number and depth of
 * routes, it is a route below a GCD_TYPE_ELIDED one. */
static inline uint32_t gcd_route_step(gcd_route_builder *builder, uint32_t from, uint32_t type,
                                      uint32_t field)
{
    uint32_t hash = (from * 0x9E3779B1U + type * 0x85EBCA6BU + field * 0xC2B2AE35U);
    gcd_turn *turn = &builder->recent[hash >> (32 - GCD_RECENT_TURN_BITS)];
    if (turn->from != from || turn->type != type || turn->field != field)
        *turn = (gcd_turn){from, type, field, gcd_route_uncached_step(builder, from, type, field)};
    return turn->to;
}

#endif
