/* Some objects gather only because of a leak that does not hold them: the connections of hung requests, the
 * reflection objects of emitted assemblies, a weak table's storage. No reference ties the two, so each rule
 * here names a cause, and the kind of candidate that it accounts for when their gains are in step. */
#include <math.h>

#include "gcdump/analysis/compare/policy.h"
#include "gcdump/analysis/leaks/blame.h"

#define NONE UINT32_MAX

static bool is_open(const gcd_blame *blame, uint32_t index)
{
    return blame->items[index].leader == index && blame->groups->items[index].trend == GCD_SUSTAINED;
}

static double gain_of(const gcd_blame *blame, uint32_t index)
{
    return blame->groups->growth[blame->items[index].blamed].objects;
}

static const gcd_matched_path *blamed_of(const gcd_blame *blame, uint32_t index)
{
    return &blame->groups->paths[blame->items[index].blamed];
}

static bool is_foreign(const gcd_blame *blame, uint32_t index)
{
    return blame->groups->growth[blame->items[index].blamed].role <= GCD_ROLE_FOREIGN;
}

static bool are_in_step(double a, double b)
{
    return a <= gcd_policy.in_step * b && b <= gcd_policy.in_step * a;
}

typedef bool candidate_test(const gcd_blame *blame, uint32_t index);
typedef bool effect_test(const gcd_blame *blame, uint32_t cause, uint32_t index);

static uint32_t largest_that(const gcd_blame *blame, candidate_test *fits)
{
    uint32_t largest = NONE;
    for (uint32_t index = 0; index < blame->count; index++)
        if (is_open(blame, index) && fits(blame, index) &&
            (largest == NONE || blame->items[index].bytes > blame->items[largest].bytes))
            largest = index;
    return largest;
}

static void absorb_effects(gcd_blame *blame, uint32_t cause, effect_test *is_effect)
{
    for (uint32_t index = 0; cause != NONE && index < blame->count; index++)
        if (index != cause && is_open(blame, index) && is_effect(blame, cause, index))
            gcd_absorb(blame, cause, index);
}

/* The gain of all the objects of a construct, if it is sustained on their paths. */
static double gain_of_construct(const gcd_groups *groups, gcd_construct construct, uint32_t *greatest)
{
    double gain = 0;
    *greatest = 0;
    for (uint32_t path = 1; path < groups->matched->path_count; path++) {
        const gcd_growth *growth = &groups->growth[path];
        if (groups->paths[path].meaning.construct != construct || growth->count_trend != GCD_SUSTAINED ||
            groups->members[path].group == GCD_NO_GROUP)
            continue;
        gain += growth->objects;
        if (growth->objects > groups->growth[*greatest].objects)
            *greatest = path;
    }
    return gain;
}

static bool hangs_from(const gcd_blame *blame, uint32_t index, gcd_root_kind root)
{
    const gcd_groups *groups = blame->groups;
    return blamed_of(blame, index)->root == root &&
           !gcd_is_object(groups, groups->paths[blame->items[index].entry].parent);
}

/* Loaded code. */

static bool describes_code(const gcd_blame *blame, uint32_t cause, uint32_t index)
{
    (void)cause;
    gcd_meaning meaning = blamed_of(blame, index)->meaning;
    return meaning.flags & GCD_MEANS_REFLECTION ||
           (is_foreign(blame, index) && blame->items[index].flags & GCD_MEANS_REFLECTION &&
            blame->items[index].mechanism != GCD_COMPILED_QUERIES);
}

/* The runtime keeps a handle to each context that is unloading. Older files make roots of its statics. */
static bool belongs_to_plug_ins(const gcd_blame *blame, uint32_t cause, uint32_t index)
{
    return describes_code(blame, cause, index) || gcd_includes(&blame->items[index], GCD_IS_LISTED_CONTEXT) ||
           blamed_of(blame, index)->meaning.flags & GCD_MEANS_COLLECTIBLE ||
           (hangs_from(blame, index, GCD_ROOT_STATIC) && !blamed_of(blame, index)->chain &&
            blame->groups->members[blame->items[index].entry].multiplies);
}

/* A subclass's name says nothing. But there is one object of it for each context, it has a finalizer, and
 * unless the program holds it the runtime does, by a handle. */
static uint32_t find_contexts(const gcd_groups *groups, double gain)
{
    uint32_t best = 0;
    unsigned best_score = 0;
    for (uint32_t path = 1; gain > 0 && path < groups->matched->path_count; path++) {
        const gcd_matched_path *item = &groups->paths[path];
        const gcd_growth *growth = &groups->growth[path];
        if (growth->role < GCD_ROLE_FOREIGN || growth->count_trend != GCD_SUSTAINED ||
            groups->members[path].group == GCD_NO_GROUP || !are_in_step(growth->objects, gain) ||
            item->meaning.flags & (GCD_MEANS_REFLECTION | GCD_MEANS_COLLECTIBLE))
            continue;
        bool has_handle = item->root == GCD_ROOT_HANDLE && !gcd_is_object(groups, item->parent);
        bool is_exact = growth->objects == gain, has_finalizer = item->meaning.flags & GCD_MEANS_OWNS_NATIVE;
        unsigned score = item->meaning.construct == GCD_IS_LOAD_CONTEXT
                             ? 4U
                             : (unsigned)(has_handle + is_exact + has_finalizer);
        if (score > best_score && score >= 2) {
            best = path;
            best_score = score;
        }
    }
    return best;
}

static uint32_t reassign(gcd_blame *blame, uint32_t path, gcd_mechanism mechanism)
{
    uint32_t leader = gcd_leader_of(blame, blame->groups->members[path].group);
    gcd_candidate *candidate = &blame->items[leader];
    candidate->named = candidate->blamed = path;
    candidate->entry = gcd_highest_in_step(blame->groups, path);
    candidate->collection = gcd_collection_of(blame->groups, candidate->entry);
    candidate->holder = gcd_holder_of(blame->groups, candidate->entry);
    candidate->mechanism = mechanism;
    return leader;
}

static bool has_reflection(const gcd_blame *blame, uint32_t index)
{
    return blame->items[index].mechanism == GCD_COMPILED_QUERIES ||
           (blame->items[index].flags & GCD_MEANS_REFLECTION && !is_foreign(blame, index));
}

static void add_loaded_code(gcd_blame *blame)
{
    const gcd_groups *groups = blame->groups;
    uint32_t loader, assembly, listed;
    double loaders = gain_of_construct(groups, GCD_IS_LOADER, &loader);
    double assemblies = gain_of_construct(groups, GCD_IS_ASSEMBLY, &assembly);
    if (groups->matched->dump_count == 1)
        assemblies = 0; /* Every program has many. */
    uint32_t contexts =
        find_contexts(groups, fmax(loaders, gain_of_construct(groups, GCD_IS_LISTED_CONTEXT, &listed)));
    if (contexts) {
        /* The path to the loader shows what pins a context. Until it is told to unload, a handle does. */
        bool is_pinned = loader && (groups->paths[loader].root != GCD_ROOT_HANDLE ||
                                    gcd_is_object(groups, groups->paths[loader].parent));
        uint32_t cause = reassign(blame, is_pinned ? loader : contexts, GCD_LOAD_CONTEXTS);
        blame->items[cause].named = contexts;
        gcd_absorb(blame, cause, gcd_leader_of(blame, blame->groups->members[contexts].group));
        absorb_effects(blame, cause, belongs_to_plug_ins);
    } else if (assemblies >= gcd_policy.assemblies) {
        absorb_effects(blame, reassign(blame, loader ? loader : assembly, GCD_ASSEMBLIES), describes_code);
    } else {
        absorb_effects(blame, largest_that(blame, has_reflection), describes_code);
    }
}

/* Threads. */

static bool is_per_thread(const gcd_blame *blame, uint32_t index, double threads)
{
    const gcd_candidate *candidate = &blame->items[index];
    gcd_root_kind root = blamed_of(blame, index)->root;
    double gain = blame->groups->growth[candidate->entry].objects;
    return gcd_includes(candidate, GCD_IS_THREAD) ||
           ((root == GCD_ROOT_THREAD_STATIC || hangs_from(blame, index, GCD_ROOT_LOCAL)) &&
            gain * gcd_policy.in_step >= threads && gain <= threads * gcd_policy.each);
}

static void add_threads(gcd_blame *blame)
{
    uint32_t thread, cause = NONE;
    double threads = gain_of_construct(blame->groups, GCD_IS_THREAD, &thread);
    if (threads < gcd_policy.own_threads || blame->groups->matched->dump_count == 1)
        return;
    const gcd_growth *growth = blame->groups->growth;
    for (uint32_t index = 0; index < blame->count; index++) {
        const gcd_candidate *candidate = &blame->items[index];
        if (is_open(blame, index) && is_per_thread(blame, index, threads) &&
            growth[candidate->blamed].role >= GCD_ROLE_CLOSURE &&
            growth[candidate->blamed].role != GCD_ROLE_WAITING &&
            (cause == NONE || growth[candidate->blamed].role > growth[blame->items[cause].blamed].role))
            cause = index;
    }
    if (cause == NONE)
        cause = reassign(blame, thread, GCD_THREADS);
    blame->items[cause].mechanism = GCD_THREADS;
    for (uint32_t index = 0; index < blame->count; index++)
        if (is_open(blame, index) && is_per_thread(blame, index, threads))
            gcd_absorb(blame, cause, index);
}

/* Requests. */

static bool keeps_requests(const gcd_blame *blame, uint32_t index)
{
    const gcd_candidate *candidate = &blame->items[index];
    return candidate->mechanism == GCD_HUNG_METHODS ||
           (candidate->flags & GCD_MEANS_FOLLOWS_LOAD && !gcd_load_kind_of(blame->groups, candidate));
}

static bool serves_requests(const gcd_blame *blame, uint32_t cause, uint32_t index)
{
    gcd_load_kind kind = gcd_load_kind_of(blame->groups, &blame->items[index]);
    return (kind == GCD_LOAD_CONNECTIONS || (kind == GCD_LOAD_METHODS && is_foreign(blame, index))) &&
           gain_of(blame, index) <= gain_of(blame, cause) * gcd_policy.each;
}

/* Weak tables. No edge joins a table to its values, nor, in dotnet-gcdump's files, the keys. */

static bool has_weak_values(const gcd_blame *blame, uint32_t index)
{
    return gcd_is_in_weak_table(blame->groups, &blame->items[index]);
}

static bool is_weak_table_storage(const gcd_blame *blame, uint32_t cause, uint32_t index)
{
    const gcd_groups *groups = blame->groups;
    const gcd_candidate *candidate = &blame->items[index];
    if (groups->growth[candidate->blamed].role != GCD_ROLE_CONTAINER ||
        candidate->bytes > blame->items[cause].bytes)
        return false;
    for (uint32_t at = candidate->blamed; groups->growth[at].role == GCD_ROLE_CONTAINER;
         at = groups->paths[at].parent)
        if (groups->paths[at].meaning.construct == GCD_IS_WEAK_TABLE)
            return true;
    return false;
}

static void add_weak_tables(gcd_blame *blame)
{
    uint32_t values = largest_that(blame, has_weak_values), keys = NONE, matches = 0;
    absorb_effects(blame, values, is_weak_table_storage);
    if (values == NONE || blamed_of(blame, values)->root != GCD_ROOT_WEAK_TABLE)
        return;
    for (uint32_t index = 0; index < blame->count; index++) {
        if (index != values && is_open(blame, index) && gain_of(blame, index) == gain_of(blame, values) &&
            blame->items[index].bytes <= blame->items[values].bytes) {
            keys = index;
            matches++;
        }
    }
    if (matches == 1)
        gcd_absorb(blame, values, keys);
}

/* Once the finalizer thread is blocked, everything that has a finalizer waits behind the first. */

static bool awaits_finalizer(const gcd_blame *blame, uint32_t index)
{
    return blame->items[index].mechanism == GCD_FINALIZER_QUEUE;
}

static bool also_awaits_finalizer(const gcd_blame *blame, uint32_t cause, uint32_t index)
{
    (void)cause;
    return blamed_of(blame, index)->root == GCD_ROOT_FINALIZER;
}

void gcd_add_consequences(gcd_blame *blame)
{
    add_loaded_code(blame);
    add_threads(blame);
    absorb_effects(blame, largest_that(blame, keeps_requests), serves_requests);
    add_weak_tables(blame);
    absorb_effects(blame, largest_that(blame, awaits_finalizer), also_awaits_finalizer);
}
