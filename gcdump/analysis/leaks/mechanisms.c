/* Tells from the types around a candidate how its objects are kept. Only the end of a path counts: what lies
 * far above says how the owner is reached. Of the types that multiply, the highest is the cause, since the
 * others come with it: a timer that captures a context is a leak of timers. */
#include "gcdump/analysis/compare/policy.h"
#include "gcdump/analysis/leaks/blame.h"

static uint32_t above(const gcd_groups *groups, uint32_t path)
{
    return groups->paths[path].parent;
}

/* Whether the construct is in the candidate's collection, or among so many objects above it. */
static bool is_held_in(const gcd_groups *groups, const gcd_candidate *candidate, gcd_construct construct,
                       unsigned objects)
{
    for (uint32_t at = above(groups, candidate->entry); gcd_is_object(groups, at); at = above(groups, at)) {
        if (groups->paths[at].meaning.construct == construct)
            return true;
        gcd_role role = groups->growth[at].role;
        if (role >= GCD_ROLE_CLOSURE || (role != GCD_ROLE_CONTAINER && --objects == 0))
            break;
    }
    return false;
}

/* The highest path of the construct between the entry and the blamed objects, or 0. */
static uint32_t find_on_the_way(const gcd_groups *groups, const gcd_candidate *candidate,
                                gcd_construct construct)
{
    uint32_t found = 0;
    for (uint32_t at = candidate->blamed; at != above(groups, candidate->entry); at = above(groups, at))
        found = groups->paths[at].meaning.construct == construct ? at : found;
    return found;
}

static bool hangs_from_root(const gcd_groups *groups, const gcd_candidate *candidate, gcd_root_kind root)
{
    return groups->paths[candidate->blamed].root == root &&
           (!gcd_is_object(groups, candidate->collection) ||
            !gcd_is_object(groups, above(groups, candidate->collection)));
}

bool gcd_is_in_weak_table(const gcd_groups *groups, const gcd_candidate *candidate)
{
    for (uint32_t at = candidate->blamed; at != 0 && at != above(groups, candidate->collection);
         at = above(groups, at))
        if (groups->paths[at].is_weak_value)
            return true;
    return hangs_from_root(groups, candidate, GCD_ROOT_WEAK_TABLE);
}

static gcd_mechanism mechanism_of_delegates(const gcd_groups *groups, uint32_t path)
{
    const gcd_matched_path *paths = groups->paths, *list = &paths[paths[path].parent];
    if (!(list->meaning.flags & GCD_MEANS_ARRAY))
        return GCD_UNKNOWN_MECHANISM;
    if (paths[list->parent].meaning.flags & GCD_MEANS_DELEGATE)
        return GCD_EVENT_HANDLERS;
    return paths[path].meaning.flags & GCD_MEANS_HANDLER &&
                   paths[list->parent].meaning.construct != GCD_IS_QUEUE
               ? GCD_CALLBACK_LIST
               : GCD_UNKNOWN_MECHANISM;
}

static gcd_mechanism mechanism_of_step(const gcd_groups *groups, uint32_t path)
{
    const gcd_matched_path *step = &groups->paths[path];
    switch (step->meaning.construct) {
    case GCD_IS_TIMER:
        return GCD_TIMERS;
    case GCD_IS_CANCELLATION_CALLBACK:
        return GCD_REGISTRATIONS;
    case GCD_IS_EXECUTION_CONTEXT:
        return GCD_CAPTURED_CONTEXTS;
    case GCD_IS_SUBSCRIPTION:
        return GCD_SUBSCRIPTIONS;
    case GCD_IS_THREAD_LOCAL_SLOT:
        return GCD_THREAD_LOCALS;
    case GCD_IS_CACHE_ENTRY:
        return GCD_CACHE_ENTRIES;
    case GCD_IS_ACTIVITY:
        return step->chain ? GCD_ACTIVITIES : GCD_UNKNOWN_MECHANISM;
    default:
        return step->meaning.flags & GCD_MEANS_DELEGATE ? mechanism_of_delegates(groups, path)
                                                        : GCD_UNKNOWN_MECHANISM;
    }
}

/* An object that merely has such a thing, as a session in a list has a timer, is not kept by it. So nothing
 * counts below an object that is not itself a mechanism's. */
static gcd_mechanism mechanism_on_the_way(const gcd_groups *groups, const gcd_candidate *candidate)
{
    gcd_mechanism highest = GCD_UNKNOWN_MECHANISM;
    for (uint32_t at = candidate->blamed; at != above(groups, candidate->entry); at = above(groups, at)) {
        gcd_mechanism found =
            groups->members[at].multiplies ? mechanism_of_step(groups, at) : GCD_UNKNOWN_MECHANISM;
        if (found || groups->growth[at].role > GCD_ROLE_DATA)
            highest = found;
    }
    if ((highest == GCD_EVENT_HANDLERS || highest == GCD_REGISTRATIONS) &&
        gcd_includes(candidate, GCD_IS_CHANGE_LISTENER))
        return GCD_CHANGE_LISTENERS;
    return highest == GCD_CACHE_ENTRIES && gcd_includes(candidate, GCD_IS_QUERY_KEY) ? GCD_COMPILED_QUERIES
                                                                                     : highest;
}

/* The runtime holds its threads, its reflection objects and its arrays of statics by handles of its own. */
static gcd_mechanism mechanism_of_handles(const gcd_groups *groups, const gcd_candidate *candidate)
{
    const gcd_matched_path *entry = &groups->paths[candidate->entry],
                           *top = &groups->paths[candidate->collection];
    if (top->meaning.construct == GCD_IS_OBJECT_ARRAY)
        return groups->paths[candidate->blamed].meaning.flags & GCD_MEANS_STRING &&
                       above(groups, candidate->blamed) == candidate->collection
                   ? GCD_INTERNED_STRINGS
                   : GCD_UNKNOWN_MECHANISM;
    bool is_users = entry->owner >= GCD_BY_UNKNOWN || entry->meaning.flags & GCD_MEANS_DELEGATE ||
                    entry->meaning.shape == GCD_SHAPE_COLLECTION ||
                    (entry->meaning.shape == GCD_SHAPE_DATA && !(entry->meaning.flags & GCD_MEANS_STRING));
    return is_users && groups->members[candidate->entry].multiplies && !entry->chain ? GCD_HANDLES
                                                                                     : GCD_UNKNOWN_MECHANISM;
}

static gcd_mechanism mechanism_of_collection(const gcd_groups *groups, const gcd_candidate *candidate)
{
    const gcd_matched_path *top = &groups->paths[candidate->collection];
    bool is_collection = top->meaning.shape == GCD_SHAPE_COLLECTION ||
                         (top->meaning.flags & GCD_MEANS_ARRAY && candidate->collection != candidate->blamed);
    if (!is_collection)
        return GCD_UNKNOWN_MECHANISM;
    uint32_t owner = above(groups, candidate->collection);
    bool is_static = !gcd_is_object(groups, candidate->holder) && top->root <= GCD_ROOT_THREAD_STATIC &&
                     (!gcd_is_object(groups, owner) || !gcd_is_object(groups, above(groups, owner)));
    return is_static ? GCD_STATIC_COLLECTION : GCD_COLLECTION;
}

static gcd_mechanism mechanism_of_owner(const gcd_groups *groups, const gcd_candidate *candidate)
{
    static const struct {
        gcd_construct construct;
        unsigned objects;
        gcd_mechanism mechanism;
    } owners[] = {
        {GCD_IS_DI_DISPOSER, 1, GCD_DI_DISPOSABLES},
        {GCD_IS_DI_SCOPE, 1, GCD_DI_DISPOSABLES},
        {GCD_IS_CHANGE_TRACKER, 2, GCD_TRACKED_ENTITIES},
        {GCD_IS_METRIC, 2, GCD_METRIC_LABELS},
        {GCD_IS_SUBJECT, 1, GCD_SUBSCRIPTIONS},
        {GCD_IS_TASK, 1, GCD_CONTINUATIONS},
        {GCD_IS_QUEUE, 1, GCD_QUEUE},
    };
    for (size_t i = 0; i < EP_COUNT_OF(owners); i++)
        if (is_held_in(groups, candidate, owners[i].construct, owners[i].objects))
            return owners[i].mechanism;
    /* Until a collection has been seen to multiply, its segments may be the entry. */
    return find_on_the_way(groups, candidate, GCD_IS_QUEUE) == candidate->entry &&
                   !groups->members[candidate->entry].multiplies
               ? GCD_QUEUE
               : GCD_UNKNOWN_MECHANISM;
}

gcd_mechanism gcd_mechanism_of(const gcd_groups *groups, const gcd_candidate *candidate)
{
    if (hangs_from_root(groups, candidate, GCD_ROOT_FINALIZER))
        return GCD_FINALIZER_QUEUE;
    if (gcd_is_in_weak_table(groups, candidate))
        return GCD_WEAK_TABLE_VALUES;
    const gcd_growth *blamed = &groups->growth[candidate->blamed];
    if (blamed->role == GCD_ROLE_WAITING)
        return GCD_HUNG_METHODS;
    gcd_mechanism found = mechanism_on_the_way(groups, candidate);
    gcd_mechanism by_owner = mechanism_of_owner(groups, candidate);
    /* What a queue or a scope holds may be anything, and is kept for that reason alone. */
    if (by_owner && (!found || by_owner == GCD_QUEUE || by_owner == GCD_DI_DISPOSABLES))
        return by_owner;
    if (found)
        return found;
    if (hangs_from_root(groups, candidate, GCD_ROOT_HANDLE) &&
        (candidate->entry == candidate->collection ||
         groups->paths[candidate->collection].meaning.construct == GCD_IS_OBJECT_ARRAY))
        return mechanism_of_handles(groups, candidate);
    uint32_t method = find_on_the_way(groups, candidate, GCD_IS_ASYNC_METHOD);
    if (method && groups->growth[method].waits && blamed->role <= GCD_ROLE_FOREIGN &&
        groups->paths[candidate->entry].meaning.construct == GCD_IS_CONTINUATION)
        return GCD_HUNG_METHODS;
    return mechanism_of_collection(groups, candidate);
}

static gcd_load_kind load_kind_of_root(gcd_root_kind root)
{
    return root == GCD_ROOT_LOCAL || root == GCD_ROOT_THREAD_STATIC ? GCD_LOAD_THREADS
           : root == GCD_ROOT_FINALIZER                             ? GCD_LOAD_FINALIZER
           : root == GCD_ROOT_NONE                                  ? GCD_LOAD_UNREACHED
                                                                    : GCD_NOT_LOAD;
}

/* Climbs to the first object that has many of the blamed ones to itself: they do not come and go with it, or
 * with what holds it, unless it is a pool or a table of connections. */
gcd_load_kind gcd_load_kind_of(const gcd_groups *groups, const gcd_candidate *candidate)
{
    const gcd_growth *blamed = &groups->growth[candidate->blamed];
    if (blamed->role == GCD_ROLE_WAITING)
        return GCD_LOAD_METHODS;
    gcd_load_kind kind = GCD_NOT_LOAD;
    bool is_contained = false;
    unsigned owners = 0;
    for (uint32_t at = candidate->blamed; gcd_is_object(groups, at); at = above(groups, at)) {
        const gcd_matched_path *path = &groups->paths[at];
        const gcd_growth *growth = &groups->growth[at];
        is_contained |= at != candidate->blamed && growth->count_trend != GCD_SUSTAINED &&
                        (double)path->last.count * gcd_policy.in_step <= blamed->objects;
        is_contained |= !groups->members[candidate->blamed].multiplies && at != candidate->blamed;
        if (path->meaning.flags & GCD_MEANS_POOL && blamed->role < GCD_ROLE_CLOSURE)
            return GCD_LOAD_POOL;
        if (path->meaning.flags & GCD_MEANS_FOLLOWS_LOAD)
            kind = GCD_LOAD_CONNECTIONS;
        else if (!kind && !is_contained && path->meaning.construct == GCD_IS_ASYNC_METHOD &&
                 growth->count_trend &&
                 (growth->waits || growth->role == GCD_ROLE_FOREIGN || !gcd_is_object(groups, path->parent)))
            kind = GCD_LOAD_METHODS;
        if (is_contained && growth->role >= GCD_ROLE_CLOSURE)
            return kind == GCD_LOAD_METHODS ? kind : GCD_NOT_LOAD;
        if (is_contained && (path->singleton || (growth->role != GCD_ROLE_CONTAINER && ++owners == 2)))
            return kind;
    }
    gcd_load_kind by_root = load_kind_of_root(groups->paths[candidate->blamed].root);
    return by_root == GCD_LOAD_FINALIZER ? by_root : kind || is_contained ? kind : by_root;
}
