#include "gcdump/analysis/leaks/splitting.h"

#include <math.h>

#include "gcdump/analysis/leaks/culprit.h"

#define SLACK 1.05

static bool is_subscription(const gcd_piles *piles, uint32_t type_path)
{
    const gcd_gain *gain = &piles->gains[type_path];
    return gain->multiplies && (gain->is_delegate || gcd_simple_name_in(gcd_joint_name(piles, type_path),
                                                                        "TimerQueueTimer CallbackNode"));
}

/* The type path above `type_path` at which it parts from the way to `other`. 0 if one lies above the other.
 */
static uint32_t branch_of(const gcd_type_path *type_paths, uint32_t type_path, uint32_t other)
{
    while (type_paths[type_path].depth > type_paths[other].depth)
        type_path = type_paths[type_path].parent;
    while (type_paths[other].depth > type_paths[type_path].depth)
        other = type_paths[other].parent;
    while (type_path != other && type_paths[type_path].parent != type_paths[other].parent) {
        type_path = type_paths[type_path].parent;
        other = type_paths[other].parent;
    }
    return type_path == other ? 0 : type_path;
}

/* It must be the first of the application's objects below a subscription. And there must be enough
 * subscriptions for it and the culprit to have their own: otherwise each holds one of both. */
static uint32_t branch_to_split(const gcd_piles *piles, const gcd_pile *pile, uint32_t type_path)
{
    const gcd_type_path *type_paths = piles->joint.type_paths;
    const gcd_gain *gains = piles->gains;
    if (gains[type_path].role != GCD_ROLE_APPLICATION ||
        type_paths[type_path].type == type_paths[pile->culprit].type ||
        !gcd_explains_its_growth(piles, type_path))
        return 0;
    uint32_t branch = branch_of(type_paths, type_path, pile->culprit);
    if (branch == 0 || gains[type_path].objects + gains[pile->culprit].objects >
                           SLACK * gains[type_paths[branch].parent].objects)
        return 0;
    for (uint32_t at = type_paths[type_path].parent; gains[at].pile == gains[type_path].pile;
         at = type_paths[at].parent) {
        if (gains[at].role == GCD_ROLE_APPLICATION)
            return 0;
        if (type_paths[at].depth < type_paths[branch].depth && is_subscription(piles, at))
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

/* Type paths come parents first, so one pass carries each new pile down from its top. */
static void hand_down(gcd_piles *piles, uint32_t first_new)
{
    for (uint32_t type_path = 1; type_path < piles->joint.type_path_count; type_path++) {
        uint32_t *pile = &piles->gains[type_path].pile,
                 above = piles->gains[piles->joint.type_paths[type_path].parent].pile;
        if (*pile < first_new && above >= first_new && above != GCD_NO_PILE &&
            piles->items[*pile].container == piles->items[above].container)
            *pile = above;
    }
}

void gcd_split_piles(gcd_piles *piles)
{
    uint32_t first_new = piles->count;
    for (uint32_t type_path = 1; type_path < piles->joint.type_path_count; type_path++) {
        uint32_t pile = piles->gains[type_path].pile;
        uint32_t branch = pile < first_new ? branch_to_split(piles, &piles->items[pile], type_path) : 0;
        if (branch != 0)
            split_off(piles, &piles->items[pile], branch, type_path);
    }
    hand_down(piles, first_new);
}
