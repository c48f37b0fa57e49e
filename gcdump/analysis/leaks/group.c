/* Paths come parents first, so one pass carries each group down from its top. Sustained growth is grouped
 * first, and erratic growth takes what is left, so that noise never hides a leak below it. */
#include "gcdump/analysis/leaks/group.h"

#include <math.h>
#include <stdlib.h>

#include "gcdump/analysis/compare/policy.h"
#include "gcdump/heap/large_array.h"

/* All that waits for the finalizer thread counts as one collection. */
uint32_t gcd_collection_of(const gcd_groups *groups, uint32_t path)
{
    const gcd_matched_path *paths = groups->paths;
    while (groups->growth[paths[path].parent].role == GCD_ROLE_CONTAINER) {
        path = paths[path].parent;
        if (paths[path].meaning.shape == GCD_SHAPE_COLLECTION)
            return path;
    }
    bool awaits_finalizer =
        !gcd_is_object(groups, paths[path].parent) && paths[path].root == GCD_ROOT_FINALIZER;
    return awaits_finalizer && paths[path].parent != 0 ? paths[path].parent : path;
}

bool gcd_keeps_pace(const gcd_groups *groups, uint32_t path)
{
    const gcd_member *member = &groups->members[path];
    return member->multiplies &&
           groups->growth[path].objects * member->size_below >=
               gcd_policy.pace * member->bytes_below * (double)groups->paths[path].last.count;
}

/* A path with many old objects lags in relative growth, but may still gain one for each of ours. */
uint32_t gcd_highest_in_step(const gcd_groups *groups, uint32_t path)
{
    for (uint32_t at = groups->paths[path].parent; groups->members[at].group != GCD_NO_GROUP;
         at = groups->paths[at].parent) {
        if (groups->paths[path].meaning.construct == GCD_IS_EXECUTION_CONTEXT &&
            groups->members[at].group != groups->members[path].group)
            break;
        bool is_one_each = groups->members[at].multiplies &&
                           groups->growth[at].objects * gcd_policy.in_step >= groups->growth[path].objects;
        if (is_one_each || gcd_keeps_pace(groups, at))
            path = at;
        else if (groups->growth[at].role != GCD_ROLE_CONTAINER)
            break;
    }
    return path;
}

bool gcd_is_within(const gcd_groups *groups, uint32_t path, uint32_t top)
{
    while (groups->paths[path].depth > groups->paths[top].depth)
        path = groups->paths[path].parent;
    return path == top;
}

/* Joins the group that has the path's collection already, if there is one. */
static void start_group(gcd_groups *groups, uint32_t path, gcd_trend trend)
{
    uint32_t top = gcd_collection_of(groups, path), group = groups->members[top].group;
    if (group == GCD_NO_GROUP || groups->items[group].trend != trend) {
        top = group == GCD_NO_GROUP ? top : path;
        groups->items[group = groups->count++] = (gcd_group){.top = top, .trend = trend};
    }
    for (; groups->members[path].group == GCD_NO_GROUP; path = groups->paths[path].parent) {
        groups->members[path].group = group;
        if (path == top)
            break;
    }
}

static bool is_gaining(const gcd_groups *groups, uint32_t path, gcd_trend trend)
{
    return groups->growth[path].count_trend >= trend || groups->growth[path].objects > 1;
}

static void form_groups(gcd_groups *groups, gcd_trend trend)
{
    for (uint32_t path = 1; path < groups->matched->path_count; path++) {
        const gcd_growth *growth = &groups->growth[path];
        gcd_member *member = &groups->members[path];
        if (member->group != GCD_NO_GROUP || growth->role == GCD_ROLE_NONE)
            continue;
        uint32_t parent = groups->paths[path].parent, above = groups->members[parent].group;
        if (above != GCD_NO_GROUP && groups->items[above].trend == trend &&
            is_gaining(groups, parent, trend) && is_gaining(groups, path, trend))
            member->group = above;
        else if (growth->count_trend >= trend || growth->size_trend >= trend)
            start_group(groups, path, trend);
    }
}

/* A path's retained size leaves out what it shares with another holder, so what lies below it in the group
 * may add up to more. Loops can make that sum count an object twice; the size caps it. */
static void add_up(gcd_groups *groups, uint32_t path)
{
    const gcd_growth *growth = &groups->growth[path];
    const gcd_figures *last = &groups->paths[path].last;
    gcd_member *member = &groups->members[path], *above = &groups->members[groups->paths[path].parent];
    member->size_below += (double)last->bytes;
    above->size_below += member->size_below;
    if (member->group == GCD_NO_GROUP)
        return;
    gcd_group *group = &groups->items[member->group];
    member->multiplies = growth->count_trend >= group->trend;
    member->bytes_below += growth->bytes;
    member->retained =
        fmin(fmax(member->retained + (double)last->bytes, (double)last->retained), member->size_below);
    group->bytes += growth->bytes;
    group->most_objects = fmax(group->most_objects, growth->objects);
    if (above->group != member->group) {
        group->retained += member->retained;
        return;
    }
    bool is_weak = groups->paths[path].is_weak_value && growth->role >= GCD_ROLE_UNKNOWN;
    above->bytes_below += member->bytes_below;
    above->weak_bytes_below += is_weak ? member->bytes_below : member->weak_bytes_below;
    above->retained += member->retained;
}

bool gcd_group_paths(const gcd_matched *matched, const gcd_growth *growth, gcd_groups *groups)
{
    /* Each group has a path of its own, so this also leaves room for those that blame splits off. */
    *groups = (gcd_groups){.matched = matched,
                           .paths = matched->paths,
                           .growth = growth,
                           .members = gcd_large_array(matched->path_count, sizeof(gcd_member)),
                           .items = gcd_large_array(matched->path_count, sizeof(gcd_group))};
    if (!groups->members || !groups->items)
        return false;
    for (uint32_t path = 0; path < matched->path_count; path++)
        groups->members[path].group = GCD_NO_GROUP;
    form_groups(groups, GCD_SUSTAINED);
    form_groups(groups, GCD_ERRATIC);
    for (uint32_t path = matched->path_count; path-- > 1;)
        add_up(groups, path);
    return true;
}

void gcd_groups_free(gcd_groups *groups)
{
    free(groups->members);
    free(groups->items);
    *groups = (gcd_groups){0};
}
