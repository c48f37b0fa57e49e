#include "gcdump/analysis/leaks/culprit.h"

#define LEAST_SHARE 0.1 /* Of the pile's gain in bytes, or of its greatest gain in objects. */
#define LEAST_PACE 0.25 /* Of the relative growth of what the objects hold. */

/* Fifty tenants that become fifty-two do not explain why what they hold has tripled. */
bool gcd_explains_its_growth(const gcd_piles *piles, uint32_t type_path)
{
    const gcd_gain *gain = &piles->gains[type_path];
    double count = (double)gcd_last_figures(piles, type_path)->count;
    return gain->multiplies && gain->objects * gain->size_below >= LEAST_PACE * gain->bytes_below * count;
}

/* 0 for a type path that is no answer. An array that only grows in size is the last resort. */
static unsigned merit_of(const gcd_piles *piles, uint32_t type_path)
{
    const gcd_gain *gain = &piles->gains[type_path];
    const gcd_pile *pile = &piles->items[gain->pile];
    bool is_large = gain->bytes_below >= pile->bytes * LEAST_SHARE;
    bool is_many = gain->objects >= pile->most_objects * LEAST_SHARE && gain->role >= GCD_ROLE_LINK;
    bool is_mere_key = gain->weak_bytes_below > gain->bytes_below / 2;
    if ((is_large || is_many) && !is_mere_key && gcd_explains_its_growth(piles, type_path))
        return 1 + gain->role;
    return gain->role != GCD_ROLE_NONE;
}

static bool is_better(const gcd_piles *piles, uint32_t type_path, uint32_t best)
{
    unsigned merit = merit_of(piles, type_path), best_merit = merit_of(piles, best);
    if (merit != best_merit)
        return merit > best_merit;
    const gcd_gain *a = &piles->gains[type_path], *b = &piles->gains[best];
    return merit == 1 ? a->bytes > b->bytes : a->bytes_below > b->bytes_below;
}

/* The nearest of the application's objects that are not themselves the leak; failing that, the root. */
static uint32_t holder_of(const gcd_piles *piles, uint32_t culprit)
{
    uint32_t type_path = piles->joint.type_paths[culprit].parent;
    for (; piles->gains[type_path].role != GCD_ROLE_NONE;
         type_path = piles->joint.type_paths[type_path].parent)
        if (piles->gains[type_path].role == GCD_ROLE_APPLICATION &&
            !gcd_explains_its_growth(piles, type_path))
            break;
    return type_path;
}

void gcd_choose_culprits(gcd_piles *piles)
{
    for (uint32_t type_path = 1; type_path < piles->joint.type_path_count; type_path++) {
        if (piles->gains[type_path].pile == GCD_NO_PILE)
            continue;
        gcd_pile *pile = &piles->items[piles->gains[type_path].pile];
        if (pile->culprit == 0 || is_better(piles, type_path, pile->culprit))
            pile->culprit = type_path;
    }
    for (gcd_pile *pile = piles->items; pile < piles->items + piles->count; pile++)
        pile->holder = holder_of(piles, pile->culprit);
}
