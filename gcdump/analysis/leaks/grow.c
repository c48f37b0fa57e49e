#include "gcdump/analysis/leaks/grow.h"

#include "gcdump/analysis/compare/policy.h"
#include "gcdump/analysis/compare/trend.h"
#include "gcdump/heap/large_array.h"

static gcd_trend count_trend(const gcd_matched *matched, const gcd_matched_path *path, double gained)
{
    if (matched->dump_count == 1)
        return gained >= gcd_policy.many ? GCD_SUSTAINED : GCD_FLAT;
    if (gained <= 0 || path->last.count < 2)
        return GCD_FLAT;
    return gcd_keeps_growing(path->series, matched->dump_count, GCD_BY_COUNT, matched->times) ? GCD_SUSTAINED
                                                                                              : GCD_ERRATIC;
}

static gcd_trend size_trend(const gcd_matched *matched, const gcd_matched_path *path, double gained)
{
    const gcd_figures *last = &path->last;
    if (last->count == 0 || (double)last->bytes < (double)last->count * gcd_policy.array_bytes ||
        (gained < (double)last->bytes * gcd_policy.array_gain && gained < gcd_policy.large))
        return GCD_FLAT;
    if (matched->dump_count == 1 ||
        gcd_keeps_growing(path->series, matched->dump_count, GCD_BY_BYTES, matched->times))
        return GCD_SUSTAINED;
    /* A series may span only one doubling. That is evidence enough of a large array in a collection. */
    size_t steps = gcd_recent_steps(path->series, matched->dump_count);
    bool is_storage = matched->paths[path->parent].meaning.shape == GCD_SHAPE_COLLECTION;
    return steps > 1 || (steps == 1 && is_storage && gained >= gcd_policy.large) ? GCD_SUSTAINED
                                                                                 : GCD_ERRATIC;
}

static gcd_role role_of(const gcd_matched_path *path)
{
    bool is_foreign = path->owner < GCD_BY_UNKNOWN;
    switch (path->meaning.shape) {
    case GCD_SHAPE_NONE:
        return GCD_ROLE_NONE;
    case GCD_SHAPE_PART:
    case GCD_SHAPE_COLLECTION:
        return GCD_ROLE_CONTAINER;
    case GCD_SHAPE_DATA:
        return GCD_ROLE_DATA;
    case GCD_SHAPE_GENERATED:
        return is_foreign ? GCD_ROLE_FOREIGN_CLOSURE : GCD_ROLE_CLOSURE;
    case GCD_SHAPE_OBJECT:
        break;
    }
    if (is_foreign)
        return GCD_ROLE_FOREIGN;
    if (path->meaning.construct == GCD_IS_ASYNC_METHOD)
        return GCD_ROLE_CLOSURE;
    if (path->chain)
        return GCD_ROLE_LINK;
    return path->owner == GCD_BY_UNKNOWN ? GCD_ROLE_UNKNOWN : GCD_ROLE_APPLICATION;
}

/* An async method's state is also its task. A collection or an object of the application holds it as that,
 * and perhaps finished. Anything else holds it to resume it, as does a task's own list of continuations. */
static bool waits(const gcd_matched *matched, const gcd_growth *growth, uint32_t index)
{
    const gcd_matched_path *paths = matched->paths, *holder = &paths[paths[index].parent];
    if (holder->meaning.flags & GCD_MEANS_ARRAY) {
        gcd_construct owner = paths[paths[holder->parent].parent].meaning.construct;
        return growth[index].is_awaited && (owner == GCD_IS_TASK || owner == GCD_IS_ASYNC_METHOD);
    }
    return holder->meaning.construct == GCD_IS_CONTINUATION ||
           holder->meaning.construct == GCD_IS_ASYNC_METHOD || holder->meaning.flags & GCD_MEANS_DELEGATE ||
           growth[paths[index].parent].role == GCD_ROLE_FOREIGN;
}

static bool is_owned_by_a_growing_object(const gcd_matched *matched, const gcd_growth *growth, uint32_t path)
{
    for (uint32_t at = matched->paths[path].parent; at != 0; at = matched->paths[at].parent)
        if (growth[at].role >= GCD_ROLE_UNKNOWN && growth[at].count_trend >= growth[path].count_trend &&
            growth[at].objects * gcd_policy.in_step >= growth[path].objects)
            return true;
    return false;
}

gcd_growth *gcd_grow(const gcd_matched *matched)
{
    gcd_growth *growth = gcd_large_array(matched->path_count, sizeof *growth);
    for (uint32_t index = 1; growth && index < matched->path_count; index++) {
        const gcd_matched_path *path = &matched->paths[index];
        gcd_growth *g = &growth[index];
        if ((g->role = role_of(path)) == GCD_ROLE_NONE)
            continue;
        g->objects = gcd_gain_of(matched, &path->last, path->series, GCD_BY_COUNT);
        g->bytes = gcd_gain_of(matched, &path->last, path->series, GCD_BY_BYTES);
        g->count_trend = count_trend(matched, path, g->objects);
        g->size_trend = size_trend(matched, path, g->bytes);
        growth[path->parent].is_awaited |= path->meaning.construct == GCD_IS_ASYNC_METHOD && g->count_trend;
    }
    for (uint32_t index = 1; growth && index < matched->path_count; index++) {
        if (matched->paths[index].meaning.construct != GCD_IS_ASYNC_METHOD)
            continue;
        gcd_growth *g = &growth[index];
        g->waits = waits(matched, growth, index);
        if (g->waits && g->role == GCD_ROLE_CLOSURE && !is_owned_by_a_growing_object(matched, growth, index))
            g->role = GCD_ROLE_WAITING;
    }
    return growth;
}
