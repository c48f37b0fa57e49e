/* Groups objects by how they are held. A route stands for all objects whose paths from the root pass
 * through the same types and fields. A path that repeats itself, as along a linked list, returns to
 * the route that it has already taken, so routes form a small tree however deep the heap is. */
#ifndef GCD_ROUTES_H
#define GCD_ROUTES_H

#include "gcdump/analysis/census.h"
#include "gcdump/analysis/path.h"

#define GCD_NO_ROUTE UINT32_MAX

/* Types for routes that stand for no node. */
#define GCD_TYPE_UNREACHED (UINT32_MAX - 1) /* Above the objects that no root reaches. */
#define GCD_TYPE_ELIDED (UINT32_MAX - 2)    /* Steps left out, where a heap has too many routes. */

typedef struct gcd_route {
    uint32_t parent; /* Always a lower index; GCD_NO_ROUTE at the top. */
    uint32_t type;
    uint32_t field; /* Of the parent's objects. */
    uint16_t depth;
    bool chain;
    gcd_figures figures;
} gcd_route;

/* Routes with the names that their indexes refer to, which are borrowed. */
typedef struct gcd_routes {
    gcd_route *items;
    uint32_t count;
    const gcd_type *types;
    char *const *field_names;
    bool has_fields; /* The dump names them. */
} gcd_routes;

const char *gcd_route_name(const gcd_routes *routes, uint32_t route);
bool gcd_route_is_object(const gcd_routes *routes, uint32_t route);
gcd_root_kind gcd_route_root(const gcd_routes *routes, uint32_t route);
/* The caller frees the path. */
bool gcd_route_path(const gcd_routes *routes, uint32_t route, gcd_path *path, ep_error *error);

#endif
