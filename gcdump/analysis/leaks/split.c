#include <math.h>

#include "gcdump/analysis/leaks/blame.h"

#define SLACK 1.05 /* The first few entries of a list may have other paths. */

static bool is_subscription(const gcd_groups *groups, uint32_t path)
{
    gcd_meaning meaning = groups->paths[path].meaning;
    bool is_listed = groups->paths[groups->paths[path].parent].meaning.flags & GCD_MEANS_ARRAY;
    return groups->members[path].multiplies &&
           ((meaning.flags & GCD_MEANS_DELEGATE && is_listed) || meaning.construct == GCD_IS_TIMER ||
            meaning.construct == GCD_IS_CANCELLATION_CALLBACK);
}

/* The path above `path` at which it parts from the way to `other`. 0 if one lies above the other. */
static uint32_t branch_of(const gcd_matched_path *paths, uint32_t path, uint32_t other)
{
    while (paths[path].depth > paths[other].depth)
        path = paths[path].parent;
    while (paths[other].depth > paths[path].depth)
        other = paths[other].parent;
    while (path != other && paths[path].parent != paths[other].parent) {
        path = paths[path].parent;
        other = paths[other].parent;
    }
    return path == other ? 0 : path;
}

/* It must be the first of the application's objects below a subscription. And there must be enough
 * subscriptions for it and the blamed objects to have their own: otherwise each holds one of both. */
static uint32_t branch_to_split(const gcd_groups *groups, uint32_t blamed, uint32_t path)
{
    const gcd_matched_path *paths = groups->paths;
    const gcd_growth *growth = groups->growth;
    if (growth[path].role < GCD_ROLE_UNKNOWN || paths[path].type == paths[blamed].type ||
        !gcd_keeps_pace(groups, path))
        return 0;
    uint32_t branch = branch_of(paths, path, blamed);
    const gcd_matched_path *list = &paths[paths[branch].parent];
    /* Subscriptions that were there all along may have gained the contexts that they capture. */
    bool has_own =
        paths[branch].meaning.construct == GCD_IS_EXECUTION_CONTEXT
            ? paths[path].last.count + paths[blamed].last.count <= list->last.count / 2
            : growth[path].objects + growth[blamed].objects <= SLACK * growth[paths[branch].parent].objects;
    if (branch == 0 || !has_own)
        return 0;
    for (uint32_t at = paths[path].parent; groups->members[at].group == groups->members[path].group;
         at = paths[at].parent) {
        if (growth[at].role >= GCD_ROLE_UNKNOWN)
            return 0;
        if (paths[at].depth < paths[branch].depth && is_subscription(groups, at))
            return branch;
    }
    return 0;
}

/* The subscriptions themselves stay with the first group. */
static void split_off(gcd_groups *groups, gcd_blame *blame, uint32_t branch, uint32_t blamed)
{
    gcd_member *top = &groups->members[branch];
    gcd_group *whole = &groups->items[top->group], *part = &groups->items[groups->count];
    *part = *whole;
    part->bytes = top->bytes_below;
    part->retained = top->retained;
    whole->bytes -= part->bytes;
    whole->retained = fmax(0, whole->retained - part->retained);
    blame->items[groups->count].blamed = blamed;
    top->group = groups->count;
    blame->count = ++groups->count;
}

void gcd_split_subscribers(gcd_groups *groups, gcd_blame *blame)
{
    uint32_t first_new = groups->count, path_count = groups->matched->path_count;
    for (uint32_t path = 1; path < path_count; path++) {
        uint32_t group = groups->members[path].group;
        uint32_t branch = group < first_new ? branch_to_split(groups, blame->items[group].blamed, path) : 0;
        if (branch != 0)
            split_off(groups, blame, branch, path);
    }
    /* Paths come parents first, so one pass carries each new group down from its branch. */
    for (uint32_t path = 1; path < path_count; path++) {
        uint32_t *group = &groups->members[path].group,
                 above = groups->members[groups->paths[path].parent].group;
        if (*group < first_new && above >= first_new && above != GCD_NO_GROUP &&
            groups->items[*group].top == groups->items[above].top)
            *group = above;
    }
}
