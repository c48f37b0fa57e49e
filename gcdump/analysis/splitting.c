#include "gcdump/analysis/splitting.h"

#include <math.h>

#include "gcdump/analysis/culprit.h"

#define SLACK 1.05

static bool is_subscription(const gcd_piles *piles, uint32_t route)
{
    const gcd_gain *gain = &piles->gains[route];
    return gain->multiplies && (gain->is_delegate || gcd_simple_name_in(gcd_joint_name(piles, route),
                                                                        "TimerQueueTimer CallbackNode"));
}

/* The route above `route` at which it parts from the way to `other`. 0 if one lies above the other. */
static uint32_t branch_of(const gcd_route *routes, uint32_t route, uint32_t other)
{
    while (routes[route].depth > routes[other].depth)
        route = routes[route].parent;
    while (routes[other].depth > routes[route].depth)
        other = routes[other].parent;
    while (route != other && routes[route].parent != routes[other].parent) {
        route = routes[route].parent;
        other = routes[other].parent;
    }
    return route == other ? 0 : route;
}

/* It must be the first of the application's objects below a subscription. And there must be enough
 * subscriptions for it and the culprit to have their own: otherwise each holds one of both. */
static uint32_t branch_to_split(const gcd_piles *piles, const gcd_pile *pile, uint32_t route)
{
    const gcd_route *routes = piles->joint.routes;
    const gcd_gain *gains = piles->gains;
    if (gains[route].role != GCD_ROLE_APPLICATION || routes[route].type == routes[pile->culprit].type ||
        !gcd_explains_its_growth(piles, route))
        return 0;
    uint32_t branch = branch_of(routes, route, pile->culprit);
    if (branch == 0 ||
        gains[route].objects + gains[pile->culprit].objects > SLACK * gains[routes[branch].parent].objects)
        return 0;
    for (uint32_t at = routes[route].parent; gains[at].pile == gains[route].pile; at = routes[at].parent) {
        if (gains[at].role == GCD_ROLE_APPLICATION)
            return 0;
        if (routes[at].depth < routes[branch].depth && is_subscription(piles, at))
            return branch;
    }
    return 0;
}

static void split_off(gcd_piles *piles, gcd_pile *pile, uint32_t branch, uint32_t culprit)
{
    gcd_gain *top = &piles->gains[branch];
    gcd_pile *part = &piles->items[piles->count];
    *part = *pile;
    part->culprit = culprit;
    part->bytes = top->bytes_below;
    part->retained = top->retained;
    pile->bytes -= part->bytes;
    pile->retained = fmax(0, pile->retained - part->retained);
    top->pile = part->merged_into = piles->count++;
}

/* Routes come parents first, so one pass carries each new pile down from its top. */
static void hand_down(gcd_piles *piles, uint32_t first_new)
{
    for (uint32_t route = 1; route < piles->joint.route_count; route++) {
        uint32_t *pile = &piles->gains[route].pile,
                 above = piles->gains[piles->joint.routes[route].parent].pile;
        if (*pile < first_new && above >= first_new && above != GCD_NO_PILE &&
            piles->items[*pile].container == piles->items[above].container)
            *pile = above;
    }
}

void gcd_split_piles(gcd_piles *piles)
{
    uint32_t first_new = piles->count;
    for (uint32_t route = 1; route < piles->joint.route_count; route++) {
        uint32_t pile = piles->gains[route].pile;
        uint32_t branch = pile < first_new ? branch_to_split(piles, &piles->items[pile], route) : 0;
        if (branch != 0)
            split_off(piles, &piles->items[pile], branch, route);
    }
    hand_down(piles, first_new);
}
