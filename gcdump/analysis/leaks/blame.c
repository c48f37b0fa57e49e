#include "gcdump/analysis/leaks/blame.h"

#include "gcdump/analysis/compare/policy.h"
#include "gcdump/heap/large_array.h"

/* 0 for a path that is no answer. An array that only grows in size is the last resort. */
static unsigned merit_of(const gcd_groups *groups, uint32_t path)
{
    const gcd_growth *growth = &groups->growth[path];
    const gcd_member *member = &groups->members[path];
    const gcd_group *group = &groups->items[member->group];
    bool is_large = member->bytes_below >= group->bytes * gcd_policy.share;
    bool is_many =
        growth->objects >= group->most_objects * gcd_policy.share && growth->role >= GCD_ROLE_CLOSURE;
    bool is_mere_key = member->weak_bytes_below > member->bytes_below / 2;
    bool is_hung = growth->role == GCD_ROLE_WAITING && is_large && member->multiplies;
    if (is_hung || ((is_large || is_many) && !is_mere_key && gcd_keeps_pace(groups, path)))
        return 1 + growth->role;
    return growth->role != GCD_ROLE_NONE;
}

static bool is_better(const gcd_groups *groups, uint32_t path, uint32_t best)
{
    unsigned merit = merit_of(groups, path), best_merit = merit_of(groups, best);
    if (merit != best_merit)
        return merit > best_merit;
    return merit == 1 ? groups->growth[path].bytes > groups->growth[best].bytes
                      : groups->members[path].bytes_below > groups->members[best].bytes_below;
}

static void choose_blamed(const gcd_groups *groups, gcd_blame *blame)
{
    for (uint32_t path = 1; path < groups->matched->path_count; path++) {
        const gcd_member *member = &groups->members[path];
        if (member->group == GCD_NO_GROUP)
            continue;
        gcd_candidate *candidate = &blame->items[member->group];
        if (candidate->blamed == 0 || is_better(groups, path, candidate->blamed))
            candidate->blamed = path;
    }
}

static void note_contents(const gcd_groups *groups, gcd_blame *blame)
{
    for (uint32_t path = 1; path < groups->matched->path_count; path++) {
        const gcd_member *member = &groups->members[path];
        if (member->group == GCD_NO_GROUP || !member->multiplies)
            continue;
        gcd_candidate *candidate = &blame->items[member->group];
        if (groups->growth[path].objects >= groups->growth[candidate->blamed].objects * gcd_policy.share) {
            candidate->constructs |= UINT64_C(1) << groups->paths[path].meaning.construct;
            candidate->flags |= groups->paths[path].meaning.flags;
        }
    }
}

static bool is_di_scope(gcd_meaning meaning)
{
    return meaning.construct == GCD_IS_DI_SCOPE || meaning.construct == GCD_IS_DI_DISPOSER;
}

/* A container of the application's own making is known by the object that has it. */
static uint32_t owner_of_scope(const gcd_groups *groups, uint32_t scope)
{
    uint32_t container = groups->paths[scope].parent, owner = groups->paths[container].parent;
    bool is_own = groups->paths[container].meaning.construct == GCD_IS_DI_CONTAINER &&
                  groups->growth[owner].role == GCD_ROLE_APPLICATION;
    return is_own ? owner : scope;
}

/* A method that runs for the life of the process holds its locals as an object would. */
static bool can_hold(const gcd_groups *groups, uint32_t path)
{
    gcd_role role = groups->growth[path].role;
    return role == GCD_ROLE_APPLICATION || role == GCD_ROLE_LINK ||
           (role >= GCD_ROLE_CLOSURE && groups->paths[path].meaning.construct == GCD_IS_ASYNC_METHOD);
}

/* The nearest object of the application's, or a singleton, or the root. Whatever lies beyond a few objects of
 * other code is only how that code happens to be reached, and then the nearest of those is the holder. An
 * object of unknown code is second best. */
uint32_t gcd_holder_of(const gcd_groups *groups, uint32_t entry)
{
    const gcd_matched_path *paths = groups->paths;
    uint32_t unknown = 0, nearest = 0, at = paths[entry].parent;
    for (unsigned passed = 0; gcd_is_object(groups, at); at = paths[at].parent) {
        bool is_leaked = groups->members[at].group != GCD_NO_GROUP && gcd_keeps_pace(groups, at);
        if (can_hold(groups, at) && !is_leaked)
            return at;
        if (paths[at].singleton == GCD_ROOT_SCOPE && !unknown)
            return owner_of_scope(groups, at);
        if (paths[at].singleton)
            return unknown ? unknown : is_di_scope(paths[nearest].meaning) ? nearest : at;
        if (groups->growth[at].role == GCD_ROLE_CONTAINER || is_leaked)
            continue;
        nearest = nearest ? nearest : at;
        unknown = !unknown && groups->growth[at].role == GCD_ROLE_UNKNOWN ? at : unknown;
        if (++passed > gcd_policy.nearby)
            return unknown ? unknown : nearest;
    }
    return unknown ? unknown : at;
}

uint32_t gcd_leader_of(gcd_blame *blame, uint32_t candidate)
{
    gcd_candidate *items = blame->items;
    while (items[candidate].leader != candidate)
        candidate = items[candidate].leader = items[items[candidate].leader].leader;
    return candidate;
}

void gcd_absorb(gcd_blame *blame, uint32_t leader, uint32_t other)
{
    if (leader == other)
        return;
    blame->items[other].leader = leader;
    blame->items[leader].bytes += blame->items[other].bytes;
    blame->items[leader].constructs |= blame->items[other].constructs;
    blame->items[leader].flags |= blame->items[other].flags;
}

static bool lies_below_its_own_leak(const gcd_blame *blame, uint32_t index)
{
    const gcd_groups *groups = blame->groups;
    for (uint32_t path = groups->paths[groups->items[index].top].parent; path != 0;
         path = groups->paths[path].parent) {
        uint32_t above = groups->members[path].group;
        if (above != GCD_NO_GROUP && blame->items[above].leader == blame->items[index].leader)
            return true;
    }
    return false;
}

/* What a group retains may already be counted in one above it. */
static void add_up_retained(gcd_blame *blame)
{
    for (uint32_t index = 0; index < blame->count; index++)
        blame->items[index].leader = gcd_leader_of(blame, index);
    for (uint32_t index = 0; index < blame->count; index++)
        if (!lies_below_its_own_leak(blame, index))
            blame->items[blame->items[index].leader].retained += blame->groups->items[index].retained;
}

bool gcd_assign_blame(gcd_groups *groups, gcd_blame *blame)
{
    *blame = (gcd_blame){groups, gcd_large_array(groups->matched->path_count, sizeof(gcd_candidate)),
                         groups->count};
    if (!blame->items)
        return false;
    choose_blamed(groups, blame);
    gcd_split_subscribers(groups, blame);
    note_contents(groups, blame);
    for (uint32_t index = 0; index < blame->count; index++) {
        gcd_candidate *candidate = &blame->items[index];
        candidate->named = candidate->blamed;
        candidate->entry = gcd_highest_in_step(groups, candidate->blamed);
        candidate->collection = gcd_collection_of(groups, candidate->entry);
        candidate->holder = gcd_holder_of(groups, candidate->entry);
        candidate->leader = index;
        candidate->bytes = groups->items[index].bytes;
    }
    if (!gcd_merge_candidates(blame))
        return false;
    for (uint32_t index = 0; index < blame->count; index++)
        blame->items[index].mechanism = gcd_mechanism_of(groups, &blame->items[index]);
    gcd_add_consequences(blame);
    add_up_retained(blame);
    return true;
}
