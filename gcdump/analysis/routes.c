#include "gcdump/analysis/routes.h"

#include <stdlib.h>

#include "gcdump/analysis/names.h"
#include "gcdump/analysis/roots.h"

const char *gcd_route_name(const gcd_routes *routes, uint32_t route)
{
    uint32_t type = routes->items[route].type;
    if (type == GCD_TYPE_UNREACHED)
        return GCD_UNREACHED_NAME;
    return type == GCD_TYPE_ELIDED ? "[...]" : routes->types[type].name;
}

bool gcd_route_is_object(const gcd_routes *routes, uint32_t route)
{
    uint32_t type = routes->items[route].type;
    return type < GCD_TYPE_ELIDED && routes->types[type].kind == GCD_TYPE_OBJECT;
}

/* A path starts at the last of the groups that lead down from the graph's root. */
static uint32_t start_of(const gcd_routes *routes, uint32_t route)
{
    uint32_t start = route;
    for (; route != 0; route = routes->items[route].parent)
        if (gcd_route_is_object(routes, route))
            start = routes->items[route].parent;
    return start;
}

gcd_root_kind gcd_route_root(const gcd_routes *routes, uint32_t route)
{
    gcd_root_kind kind = GCD_ROOT_OTHER;
    for (route = start_of(routes, route); route != 0; route = routes->items[route].parent) {
        if (routes->items[route].type == GCD_TYPE_UNREACHED)
            return GCD_ROOT_NONE;
        gcd_root_kind outer = gcd_root_kind_of(gcd_route_name(routes, route), GCD_ROOT_OTHER);
        if (kind == GCD_ROOT_OTHER || (kind == GCD_ROOT_STATIC && outer == GCD_ROOT_THREAD_STATIC))
            kind = outer;
    }
    return kind;
}

bool gcd_route_path(const gcd_routes *routes, uint32_t route, gcd_path *path, ep_error *error)
{
    size_t count = routes->items[route].depth + 1U - routes->items[start_of(routes, route)].depth;
    *path =
        (gcd_path){gcd_route_root(routes, route), calloc(count, sizeof(gcd_step)), count, routes->has_fields};
    if (!path->steps)
        return ep_fail_memory(error, "a path");
    uint32_t field = GCD_FIELD_NONE;
    for (size_t i = count; i-- > 0; route = routes->items[route].parent) {
        const gcd_route *item = &routes->items[route];
        path->steps[i] = (gcd_step){
            .type = gcd_route_name(routes, route),
            .field = field > GCD_FIELD_WEAK_TABLE ? routes->field_names[field] : NULL,
            .count = gcd_route_is_object(routes, route) ? item->figures.count : 0,
            .chain = item->chain,
            .weak_key = field == GCD_FIELD_WEAK_TABLE,
        };
        field = item->field;
    }
    return true;
}
