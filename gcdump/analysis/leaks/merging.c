#include "gcdump/analysis/leaks/merging.h"

#include "gcdump/analysis/leaks/patterns.h"

#define LEAST_SHARE 0.1 /* Of another pile's gain, to lead it by virtue of a more telling type. */

static uint32_t leader_of(gcd_piles *piles, uint32_t pile)
{
    gcd_pile *items = piles->items;
    while (items[pile].merged_into != pile)
        pile = items[pile].merged_into = items[items[pile].merged_into].merged_into;
    return pile;
}

static bool leads(const gcd_piles *piles, const gcd_pile *a, const gcd_pile *b)
{
    gcd_type_role role_a = piles->gains[a->culprit].role, role_b = piles->gains[b->culprit].role;
    if (role_a == role_b)
        return a->bytes >= b->bytes;
    return role_a > role_b ? a->bytes >= b->bytes * LEAST_SHARE : a->bytes * LEAST_SHARE > b->bytes;
}

static void merge(gcd_piles *piles, uint32_t a, uint32_t b)
{
    a = leader_of(piles, a);
    b = leader_of(piles, b);
    if (leads(piles, &piles->items[a], &piles->items[b]))
        piles->items[b].merged_into = a;
    else
        piles->items[a].merged_into = b;
}

/* Order lines that refer to a growing catalogue are not the same leak as the catalogue. A second container
 * of the same objects is, and so are objects that come in pairs. */
static bool is_second_holder(const gcd_gain *from, const gcd_gain *to)
{
    return from->role < GCD_ROLE_APPLICATION || to->role <= GCD_ROLE_DATA ||
           (from->objects <= 2 * to->objects && to->objects <= 2 * from->objects);
}

/* Piles are one leak if one of them holds most of what the other has gained. */
static void merge_linked(gcd_piles *piles, const gcd_summary *last)
{
    for (const gcd_type_path_link *link = last->links; link < last->links + last->link_count; link++) {
        const gcd_gain *from = &piles->gains[piles->joint.last_type_paths[link->from]];
        const gcd_gain *to = &piles->gains[piles->joint.last_type_paths[link->to]];
        if (from->pile == GCD_NO_PILE || to->pile == GCD_NO_PILE || !to->multiplies)
            continue;
        bool matters = to->bytes_below >= piles->items[to->pile].bytes / 2 ||
                       to == &piles->gains[piles->items[to->pile].culprit];
        bool is_one_list = from->multiplies && gcd_joins_chains(last->type_paths.items, link->from, link->to);
        if (matters &&
            (is_one_list || ((double)link->count >= to->objects / 2 && is_second_holder(from, to))))
            merge(piles, from->pile, to->pile);
    }
}

/* The same type under the same holder. Strings and arrays are too common to say that. */
static bool merge_alike(gcd_piles *piles)
{
    ep_id_map firsts = {0};
    bool ok = true;
    for (uint32_t index = 0; ok && index < piles->count; index++) {
        const gcd_pile *pile = &piles->items[index];
        if (piles->gains[pile->culprit].role <= GCD_ROLE_DATA)
            continue;
        const uint64_t *first = ep_id_map_add(
            &firsts, (uint64_t)pile->holder << 32 | piles->joint.type_paths[pile->culprit].type, index);
        ok = first != NULL;
        if (ok)
            merge(piles, (uint32_t)*first, index);
    }
    ep_id_map_free(&firsts);
    return ok;
}

/* No edge joins a weak table to its values, nor, in dotnet-gcdump's files, the keys. The table goes with
 * the largest pile of values, and so does a pile that alone has gained just as many objects. */
static void merge_weak_tables(gcd_piles *piles)
{
    const gcd_pile *values = NULL, *end = piles->items + piles->count;
    for (const gcd_pile *pile = piles->items; pile < end; pile++)
        if ((!values || pile->bytes > values->bytes) && gcd_is_in_weak_table(piles, pile))
            values = pile;
    if (!values)
        return;
    uint32_t leader = leader_of(piles, (uint32_t)(values - piles->items)), keys = 0, candidates = 0;
    for (uint32_t index = 0; index < piles->count; index++) {
        const gcd_pile *pile = &piles->items[index];
        if (leader_of(piles, index) == leader || pile->bytes > values->bytes)
            continue;
        if (gcd_is_weak_table_storage(piles, pile)) {
            piles->items[leader_of(piles, index)].merged_into = leader;
        } else if (piles->gains[pile->culprit].objects == piles->gains[values->culprit].objects) {
            keys = index;
            candidates++;
        }
    }
    if (candidates == 1 && gcd_root_of(piles, values->culprit) == GCD_ROOT_WEAK_TABLE)
        piles->items[leader_of(piles, keys)].merged_into = leader;
}

static bool lies_below_its_own_leak(const gcd_piles *piles, const gcd_pile *pile)
{
    const gcd_type_path *type_paths = piles->joint.type_paths;
    for (uint32_t type_path = type_paths[pile->container].parent; type_path != 0;
         type_path = type_paths[type_path].parent) {
        uint32_t above = piles->gains[type_path].pile;
        if (above != GCD_NO_PILE && piles->items[above].merged_into == pile->merged_into)
            return true;
    }
    return false;
}

/* What a pile retains may already be counted in one above it. */
static void add_to_leaders(gcd_piles *piles)
{
    for (gcd_pile *pile = piles->items; pile < piles->items + piles->count; pile++) {
        gcd_pile *leader = &piles->items[pile->merged_into];
        if (!lies_below_its_own_leak(piles, pile))
            leader->leak_retained += pile->retained;
        if (leader != pile)
            leader->bytes += pile->bytes;
    }
}

bool gcd_merge_piles(gcd_piles *piles, const gcd_summary *last)
{
    merge_linked(piles, last);
    if (!merge_alike(piles))
        return false;
    merge_weak_tables(piles);
    for (uint32_t pile = 0; pile < piles->count; pile++)
        piles->items[pile].merged_into = leader_of(piles, pile);
    add_to_leaders(piles);
    return true;
}
