/* Freeing a leak takes mending every holder, and a path shows only one. The others are the links that reach
 * most of the leaked objects, or most of what leads to them, from outside the leak. */
#include "gcdump/analysis/compare/policy.h"
#include "gcdump/analysis/leaks/explain.h"

#define MAX_HOLDERS (1 + GCD_SUSPECT_OTHER_PATHS)

/* From a collection down to the path that refers to the leaked objects, or is them. */
typedef struct way {
    uint32_t collection, entry, holder, end;
} way;

typedef struct ways {
    const gcd_groups *groups;
    way items[MAX_HOLDERS];
    size_t count;
} ways;

static bool leads_to_the_leak(const ways *w, uint32_t path)
{
    for (const way *known = w->items; known < w->items + w->count; known++)
        if (gcd_is_within(w->groups, path, known->entry) && gcd_is_within(w->groups, known->end, path))
            return w->groups->members[path].multiplies;
    return false;
}

/* The two ends of a list are one collection to the programmer, and so are the parts of a dictionary. */
static bool is_known(const ways *w, const way *new)
{
    const gcd_matched_path *paths = w->groups->paths;
    for (const way *known = w->items; known < w->items + w->count; known++)
        if (gcd_is_within(w->groups, new->end, known->collection) ||
            (new->holder == known->holder &&paths[new->entry].chain &&paths[new->entry].type ==
             paths[known->entry].type))
            return true;
    return false;
}

static bool offer(ways *w, uint32_t end)
{
    const gcd_groups *groups = w->groups;
    gcd_root_kind root = groups->paths[end].root;
    if (w->count == MAX_HOLDERS || root == GCD_ROOT_NONE || root == GCD_ROOT_FINALIZER)
        return false;
    way new = {.entry = gcd_highest_in_step(groups, end), .end = end};
    new.collection = gcd_is_object(groups, end) ? gcd_collection_of(groups, new.entry) : end;
    new.holder = gcd_is_object(groups, end) ? gcd_holder_of(groups, new.entry) : end;
    if (is_known(w, &new))
        return false;
    w->items[w->count++] = new;
    return true;
}

/* A path may have objects that are no part of the leak, as the list of timers does. A link that could be to
 * those alone counts only if it grows too. */
static bool reaches_most(const gcd_groups *groups, const gcd_link *link, uint32_t blamed)
{
    uint32_t from = groups->matched->path_of[link->from], to = groups->matched->path_of[link->to];
    double gain = groups->growth[blamed].objects;
    double others = (double)groups->paths[to].last.count - (double)groups->paths[blamed].last.count;
    return ((double)link->count - others) * gcd_policy.in_step >= gain ||
           groups->growth[from].objects * gcd_policy.in_step >= gain || groups->growth[from].size_trend;
}

static bool follow_links(ways *w, uint32_t blamed)
{
    const gcd_matched *matched = w->groups->matched;
    const gcd_link *link = matched->last->links.items, *end = link + matched->last->links.count;
    bool found = false;
    for (; link < end && (double)link->count * gcd_policy.in_step >= w->groups->growth[blamed].objects;
         link++)
        if (leads_to_the_leak(w, matched->path_of[link->to]) && reaches_most(w->groups, link, blamed))
            found |= offer(w, matched->path_of[link->from]);
    return found;
}

/* Objects of the leak's type that have a path of their own; and in dotnet-gcdump's files, which have no edge
 * from a key to its value, a weak table's keys. */
static void add_merged(const gcd_case *leak, ways *w)
{
    const gcd_groups *groups = leak->groups;
    const gcd_matched_path *blamed = &groups->paths[leak->candidate->blamed];
    double gain = groups->growth[leak->candidate->blamed].objects;
    for (size_t i = 0; i < leak->path_count; i++) {
        uint32_t path = leak->paths[i];
        bool are_keys = blamed->root == GCD_ROOT_WEAK_TABLE &&
                        groups->paths[path].root != GCD_ROOT_WEAK_TABLE &&
                        groups->growth[path].objects == gain;
        bool are_more = groups->paths[path].type == blamed->type &&
                        groups->growth[path].objects >= gain * gcd_policy.moved;
        if ((are_keys || are_more) && leak->blame->items[groups->members[path].group].blamed == path)
            (void)offer(w, path);
    }
}

static bool make_path(const gcd_groups *groups, const way *from, gcd_path *path, size_t *holder)
{
    if (!gcd_type_path_path(&groups->matched->last->type_paths, groups->paths[from->end].origin, path, NULL))
        return false;
    size_t steps_up = (size_t)(groups->paths[from->end].depth - groups->paths[from->holder].depth);
    *holder = path->step_count > steps_up ? path->step_count - 1 - steps_up : 0;
    return true;
}

bool gcd_find_holders(const gcd_case *leak, gcd_suspect *suspect)
{
    const gcd_candidate *candidate = leak->candidate;
    ways w = {
        leak->groups, {{candidate->collection, candidate->entry, candidate->holder, candidate->blamed}}, 1};
    if (leak->groups->members[candidate->blamed].multiplies) {
        while (follow_links(&w, candidate->blamed))
            continue;
        add_merged(leak, &w);
    }
    bool ok = make_path(leak->groups, &w.items[0], &suspect->path, &suspect->holder);
    for (size_t i = 0; ok && i + 1 < w.count; i++) {
        ok = make_path(leak->groups, &w.items[i + 1], &suspect->other_paths[i], &suspect->other_holders[i]);
        suspect->other_path_count += ok;
    }
    return ok;
}
