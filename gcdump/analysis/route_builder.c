#include "gcdump/analysis/route_builder.h"

#include <stdlib.h>

#define MAX_TURNS 500000
#define MAX_DEPTH 128

static uint64_t pair(uint32_t high, uint64_t low)
{
    return (uint64_t)high << 32 | low;
}

static uint32_t add_route(gcd_route_builder *builder, uint32_t parent, uint32_t type, uint32_t field)
{
    if (!ep_array_reserve(&builder->items, &builder->capacity, builder->count + 1, sizeof(gcd_route))) {
        builder->failed = true;
        return 0;
    }
    uint16_t depth = parent == GCD_NO_ROUTE ? 0 : (uint16_t)(builder->items[parent].depth + 1);
    builder->items[builder->count] =
        (gcd_route){.parent = parent, .type = type, .field = field, .depth = depth};
    return builder->count++;
}

gcd_route_builder *gcd_route_builder_new(uint32_t top_type)
{
    gcd_route_builder *builder = calloc(1, sizeof *builder);
    if (!builder)
        return NULL;
    for (size_t i = 0; i < EP_COUNT_OF(builder->recent); i++)
        builder->recent[i].from = GCD_NO_ROUTE;
    add_route(builder, GCD_NO_ROUTE, top_type, GCD_FIELD_NONE);
    if (!builder->failed)
        return builder;
    free(builder);
    return NULL;
}

void gcd_route_builder_free(gcd_route_builder *builder)
{
    if (!builder)
        return;
    free(builder->items);
    ep_id_map_free(&builder->labels);
    ep_id_map_free(&builder->turns);
    free(builder);
}

uint32_t gcd_route_find_child(const gcd_route_builder *builder, uint32_t from, uint32_t type, uint32_t field)
{
    const uint64_t *label = ep_id_map_find(&builder->labels, pair(type, field));
    const uint64_t *to = label ? ep_id_map_find(&builder->turns, pair(from, *label)) : NULL;
    return to ? (uint32_t)*to : GCD_NO_ROUTE;
}

static uint32_t remember(gcd_route_builder *builder, gcd_turn turn)
{
    const uint64_t *label =
        ep_id_map_add(&builder->labels, pair(turn.type, turn.field), builder->labels.count);
    if (!label || !ep_id_map_add(&builder->turns, pair(turn.from, *label), turn.to))
        builder->failed = true;
    return turn.to;
}

uint32_t gcd_route_child(gcd_route_builder *builder, uint32_t from, uint32_t type, uint32_t field)
{
    uint32_t known = gcd_route_find_child(builder, from, type, field);
    if (known != GCD_NO_ROUTE)
        return known;
    return remember(builder, (gcd_turn){from, type, field, add_route(builder, from, type, field)});
}

/* Whether the types from `lower` upward repeat those from `upper` upward, for so many steps. */
static bool types_repeat(const gcd_route *routes, uint32_t lower, uint32_t upper, unsigned steps)
{
    for (; steps > 0; steps--) {
        if (upper == GCD_NO_ROUTE || routes[upper].type != routes[lower].type)
            return false;
        lower = routes[lower].parent;
        upper = routes[upper].parent;
    }
    return true;
}

/* The earlier route that a step to `type` returns to, if any. A type that merely recurs is no loop:
 * unrelated lists and delegates share their types. It takes a whole cycle gone through twice, or the
 * same reference met a third time. */
static uint32_t find_loop(const gcd_route *routes, uint32_t from, uint32_t type)
{
    uint32_t same_reference = GCD_NO_ROUTE;
    for (uint32_t at = from; at != GCD_NO_ROUTE; at = routes[at].parent) {
        if (routes[at].type != type)
            continue;
        if (types_repeat(routes, from, routes[at].parent, (unsigned)(routes[from].depth - routes[at].depth)))
            return at;
        if (!types_repeat(routes, from, routes[at].parent, 1))
            continue;
        if (same_reference != GCD_NO_ROUTE)
            return same_reference;
        same_reference = at;
    }
    return GCD_NO_ROUTE;
}

uint32_t gcd_route_exact_step(gcd_route_builder *builder, uint32_t from, uint32_t type, uint32_t field)
{
    uint32_t known = gcd_route_find_child(builder, from, type, field);
    if (known != GCD_NO_ROUTE || builder->turns.count >= MAX_TURNS)
        return known;
    uint32_t loop = field == GCD_FIELD_WEAK_TABLE ? GCD_NO_ROUTE : find_loop(builder->items, from, type);
    if (loop == GCD_NO_ROUTE)
        return builder->items[from].depth < MAX_DEPTH ? gcd_route_child(builder, from, type, field) : loop;
    builder->items[loop].chain = true;
    return remember(builder, (gcd_turn){from, type, field, loop});
}

uint32_t gcd_route_uncached_step(gcd_route_builder *builder, uint32_t from, uint32_t type, uint32_t field)
{
    uint32_t gap = builder->items[from].parent;
    if (gap == GCD_NO_ROUTE || builder->items[gap].type != GCD_TYPE_ELIDED) {
        uint32_t exact = gcd_route_exact_step(builder, from, type, field);
        if (exact != GCD_NO_ROUTE)
            return exact;
        uint32_t above = builder->turns.count < MAX_TURNS ? from : 0;
        gap = gcd_route_child(builder, above, GCD_TYPE_ELIDED, GCD_FIELD_NONE);
    } else if (builder->turns.count >= MAX_TURNS) {
        gap = gcd_route_child(builder, 0, GCD_TYPE_ELIDED, GCD_FIELD_NONE);
    }
    return gcd_route_child(builder, gap, type, GCD_FIELD_NONE);
}
