/* One leak often shows as several groups: both ends of a list, or two indexes of the same objects. */
#include "gcdump/analysis/compare/policy.h"
#include "gcdump/analysis/leaks/blame.h"

/* The more telling type leads, unless it is a small part of the whole. Among equals, the larger does. */
static bool leads(const gcd_blame *blame, uint32_t a, uint32_t b)
{
    const gcd_groups *groups = blame->groups;
    gcd_role role_a = groups->growth[blame->items[a].blamed].role,
             role_b = groups->growth[blame->items[b].blamed].role;
    double bytes_a = groups->items[a].bytes, bytes_b = groups->items[b].bytes;
    if (role_a == role_b)
        return bytes_a >= bytes_b;
    return role_a > role_b ? bytes_a >= bytes_b * gcd_policy.share : bytes_a * gcd_policy.share > bytes_b;
}

static void merge(gcd_blame *blame, uint32_t a, uint32_t b)
{
    a = gcd_leader_of(blame, a);
    b = gcd_leader_of(blame, b);
    if (blame->groups->items[a].trend != blame->groups->items[b].trend)
        return;
    if (leads(blame, a, b))
        gcd_absorb(blame, a, b);
    else
        gcd_absorb(blame, b, a);
}

/* Order lines that refer to a growing catalogue are not the same leak as the catalogue. A second collection
 * of the same objects is, and so are objects that come in pairs. */
static bool is_second_holder(const gcd_growth *from, const gcd_growth *to)
{
    return from->role < GCD_ROLE_UNKNOWN || to->role <= GCD_ROLE_DATA ||
           (from->objects <= gcd_policy.in_step * to->objects &&
            to->objects <= gcd_policy.in_step * from->objects);
}

/* The finalizer queue counts for what a better root holds only if the two are seen to grow together. */
static bool is_only_borrowed(const gcd_groups *groups, uint32_t from, uint32_t to)
{
    return groups->matched->dump_count == 1 && groups->paths[from].root == GCD_ROOT_FINALIZER &&
           groups->paths[to].root < GCD_ROOT_FINALIZER;
}

/* Groups are one leak if one of them holds most of what the other has gained. */
static void merge_linked(gcd_blame *blame)
{
    const gcd_groups *groups = blame->groups;
    const gcd_summary *last = groups->matched->last;
    for (const gcd_link *link = last->links.items; link < last->links.items + last->links.count; link++) {
        uint32_t from = groups->matched->path_of[link->from], to = groups->matched->path_of[link->to];
        const gcd_member *source = &groups->members[from], *target = &groups->members[to];
        if (source->group == GCD_NO_GROUP || target->group == GCD_NO_GROUP || !target->multiplies ||
            is_only_borrowed(groups, from, to))
            continue;
        bool matters = target->bytes_below >= groups->items[target->group].bytes / 2 ||
                       to == blame->items[target->group].blamed;
        bool is_one_list =
            source->multiplies && gcd_joins_chains(last->type_paths.items, link->from, link->to);
        bool holds_most = (double)link->count * gcd_policy.in_step >= groups->growth[to].objects &&
                          is_second_holder(&groups->growth[from], &groups->growth[to]);
        if (matters && (is_one_list || holds_most))
            merge(blame, source->group, target->group);
    }
}

/* The same type under the same holder. Strings and arrays are too common to say that. */
static bool merge_alike(gcd_blame *blame)
{
    ep_id_map firsts = {0};
    bool ok = true;
    for (uint32_t index = 0; ok && index < blame->count; index++) {
        const gcd_candidate *candidate = &blame->items[index];
        if (blame->groups->growth[candidate->blamed].role <= GCD_ROLE_DATA)
            continue;
        const uint64_t *first = ep_id_map_add(
            &firsts, (uint64_t)candidate->holder << 32 | blame->groups->paths[candidate->blamed].type, index);
        if ((ok = first != NULL))
            merge(blame, (uint32_t)*first, index);
    }
    ep_id_map_free(&firsts);
    return ok;
}

bool gcd_merge_candidates(gcd_blame *blame)
{
    merge_linked(blame);
    return merge_alike(blame);
}
