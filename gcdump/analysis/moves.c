#include "gcdump/analysis/moves.h"

#include <stdlib.h>

#include "gcdump/analysis/bits.h"
#include "gcdump/analysis/names.h"

#define CANDIDATES_TRIED 16

typedef struct stray {
    uint32_t route;
    uint64_t bytes; /* With all the routes below it. */
} stray;

typedef struct pairing {
    const gcd_route_builder *joint;
    uint64_t *taken;      /* The joint routes that have an earlier match. */
    ep_id_map first_free; /* By type: the largest joint route that had none. */
    uint32_t *next_free;  /* By joint route: the next of its type. */
} pairing;

/* A parent comes before its children. */
static int compare_strays(const void *left, const void *right)
{
    const stray *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return a->route < b->route ? -1 : 1;
}

/* The routes that have no counterpart, largest first. NULL when out of memory. */
static stray *find_strays(const pairing *p, const gcd_routes *routes, const gcd_renumbering *numbers,
                          size_t *count)
{
    *count = 0;
    stray *strays = gcd_large_array(routes->count, sizeof *strays);
    if (!strays)
        return NULL;
    for (uint32_t route = routes->count; route-- > 1;) {
        strays[route].bytes += routes->items[route].figures.bytes;
        strays[routes->items[route].parent].bytes += strays[route].bytes;
    }
    for (uint32_t route = 1; route < routes->count; route++)
        if (numbers->routes[route] == GCD_NO_ROUTE || !gcd_bits_has(p->taken, numbers->routes[route]))
            strays[(*count)++] = (stray){route, strays[route].bytes};
    qsort(strays, *count, sizeof *strays, compare_strays);
    return strays;
}

static bool list_free_routes(pairing *p, const gcd_routes *later, const gcd_renumbering *numbers)
{
    size_t count;
    stray *strays = find_strays(p, later, numbers, &count);
    uint64_t *listed = gcd_bits_new(p->joint->count);
    bool ok = strays && listed;
    while (ok && count-- > 0) {
        uint32_t route = numbers->routes[strays[count].route];
        uint64_t *first = ep_id_map_add(&p->first_free, p->joint->items[route].type, GCD_NO_ROUTE);
        ok = first != NULL;
        if (ok && !gcd_bits_has(listed, route)) {
            gcd_bits_add(listed, route);
            p->next_free[route] = (uint32_t)*first;
            *first = route;
        }
    }
    free(strays);
    free(listed);
    return ok;
}

/* Strings and arrays occur everywhere, so for them the holder's type must agree too. */
static uint32_t find_counterpart(pairing *p, uint32_t type, uint32_t holder_type, bool is_distinctive)
{
    uint64_t *first = ep_id_map_find(&p->first_free, type);
    if (!first)
        return GCD_NO_ROUTE;
    while (*first != GCD_NO_ROUTE && gcd_bits_has(p->taken, (uint32_t)*first))
        *first = p->next_free[*first];
    const gcd_route *routes = p->joint->items;
    uint32_t route = (uint32_t)*first;
    for (unsigned tried = 0; route != GCD_NO_ROUTE && tried < CANDIDATES_TRIED;
         tried++, route = p->next_free[route])
        if (!gcd_bits_has(p->taken, route) &&
            (is_distinctive || routes[routes[route].parent].type == holder_type))
            return route;
    return GCD_NO_ROUTE;
}

static void place_stray(pairing *p, const gcd_routes *earlier, gcd_renumbering *numbers, uint32_t index)
{
    const gcd_route *route = &earlier->items[index];
    uint32_t type = gcd_renumbered_type(numbers, route);
    uint32_t match =
        gcd_route_find_child(p->joint, numbers->routes[route->parent], type, numbers->fields[route->field]);
    if (match == GCD_NO_ROUTE && gcd_route_is_object(earlier, index))
        match = find_counterpart(p, type, gcd_renumbered_type(numbers, &earlier->items[route->parent]),
                                 gcd_role_of(&earlier->types[route->type]) > GCD_ROLE_DATA);
    numbers->routes[index] = match;
    if (match != GCD_NO_ROUTE)
        gcd_bits_add(p->taken, match);
}

bool gcd_follow_moves(const gcd_route_builder *joint, const gcd_routes *earlier,
                      gcd_renumbering *earlier_numbers, const gcd_routes *later,
                      const gcd_renumbering *later_numbers)
{
    pairing p = {joint, gcd_bits_new(joint->count), {0}, gcd_large_array(joint->count, sizeof(uint32_t))};
    bool ok = p.taken && p.next_free;
    for (uint32_t route = 0; ok && route < earlier->count; route++)
        if (earlier_numbers->routes[route] != GCD_NO_ROUTE)
            gcd_bits_add(p.taken, earlier_numbers->routes[route]);
    size_t count = 0;
    stray *strays = ok && list_free_routes(&p, later, later_numbers)
                        ? find_strays(&p, earlier, earlier_numbers, &count)
                        : NULL;
    ok = strays != NULL;
    for (size_t i = 0; ok && i < count; i++)
        place_stray(&p, earlier, earlier_numbers, strays[i].route);
    free(strays);
    free(p.taken);
    free(p.next_free);
    ep_id_map_free(&p.first_free);
    return ok;
}
