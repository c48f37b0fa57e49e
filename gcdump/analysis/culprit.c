#include "gcdump/analysis/culprit.h"

#define LEAST_SHARE 0.1 /* Of the pile's gain in bytes, or of its greatest gain in objects. */
#define LEAST_PACE 0.25 /* Of the relative growth of what the objects hold. */

/* Fifty tenants that become fifty-two do not explain why what they hold has tripled. */
bool gcd_explains_its_growth(const gcd_piles *piles, uint32_t route)
{
    const gcd_gain *gain = &piles->gains[route];
    double count = (double)gcd_last_figures(piles, route)->count;
    return gain->multiplies && gain->objects * gain->size_below >= LEAST_PACE * gain->bytes_below * count;
}

/* 0 for a route that is no answer. An array that only grows in size is the last resort. */
static unsigned merit_of(const gcd_piles *piles, uint32_t route)
{
    const gcd_gain *gain = &piles->gains[route];
    const gcd_pile *pile = &piles->items[gain->pile];
    bool is_large = gain->bytes_below >= pile->bytes * LEAST_SHARE;
    bool is_many = gain->objects >= pile->most_objects * LEAST_SHARE && gain->role >= GCD_ROLE_LINK;
    bool is_mere_key = gain->weak_bytes_below > gain->bytes_below / 2;
    if ((is_large || is_many) && !is_mere_key && gcd_explains_its_growth(piles, route))
        return 1 + gain->role;
    return gain->role != GCD_ROLE_NONE;
}

static bool is_better(const gcd_piles *piles, uint32_t route, uint32_t best)
{
    unsigned merit = merit_of(piles, route), best_merit = merit_of(piles, best);
    if (merit != best_merit)
        return merit > best_merit;
    const gcd_gain *a = &piles->gains[route], *b = &piles->gains[best];
    return merit == 1 ? a->bytes > b->bytes : a->bytes_below > b->bytes_below;
}

/* The nearest of the application's objects that are not themselves the leak; failing that, the root. */
static uint32_t holder_of(const gcd_piles *piles, uint32_t culprit)
{
    uint32_t route = piles->joint.routes[culprit].parent;
    for (; piles->gains[route].role != GCD_ROLE_NONE; route = piles->joint.routes[route].parent)
        if (piles->gains[route].role == GCD_ROLE_APPLICATION && !gcd_explains_its_growth(piles, route))
            break;
    return route;
}

void gcd_choose_culprits(gcd_piles *piles)
{
    for (uint32_t route = 1; route < piles->joint.route_count; route++) {
        if (piles->gains[route].pile == GCD_NO_PILE)
            continue;
        gcd_pile *pile = &piles->items[piles->gains[route].pile];
        if (pile->culprit == 0 || is_better(piles, route, pile->culprit))
            pile->culprit = route;
    }
    for (gcd_pile *pile = piles->items; pile < piles->items + piles->count; pile++)
        pile->holder = holder_of(piles, pile->culprit);
}
