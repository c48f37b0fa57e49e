#include "gcdump/analysis/leaks/piles.h"

#include <math.h>
#include <stdlib.h>

#include "gcdump/analysis/leaks/culprit.h"
#include "gcdump/analysis/leaks/splitting.h"
#include "gcdump/analysis/leaks/trend.h"
#include "gcdump/heap/large_array.h"

#define LEAST_PILE 8            /* Objects, in a single dump. */
#define LEAST_COUNT_GROWTH 0.01 /* Of the count. */
#define LEAST_STEADY_GAIN 100   /* Objects. */
#define LEAST_SIZE_GROWTH 0.2   /* Of the size, for arrays that grow in size but not in number. */
#define LEAST_SWOLLEN_SIZE 4096

typedef struct finder {
    gcd_piles *piles;
    const uint64_t *times;
    uint32_t *container_piles; /* By type path: 1 + the pile that has it as its container. */
} finder;

gcd_root_kind gcd_root_of(const gcd_piles *piles, uint32_t type_path)
{
    gcd_origin origin = piles->joint.origins[type_path];
    return gcd_type_path_root(origin.type_paths, origin.type_path);
}

/* A delegate with several targets holds an array of delegates of its own type, whatever that is called. */
static bool is_listed_delegate(const gcd_piles *piles, uint32_t type_path)
{
    const gcd_type_path *type_paths = piles->joint.type_paths;
    uint32_t list = type_paths[type_path].parent;
    if (type_paths[type_path].depth < 2 ||
        type_paths[type_paths[list].parent].type != type_paths[type_path].type)
        return false;
    const gcd_figures *figures = gcd_last_figures(piles, type_path);
    bool has_coreclr_size = figures->bytes == figures->count * 64 || figures->bytes == figures->count * 32;
    const char *name = gcd_joint_name(piles, list);
    return strcmp(name, "System.Delegate[]") == 0 ||
           (has_coreclr_size && strcmp(name, "System.Object[]") == 0);
}

static bool assign_roles(gcd_piles *piles)
{
    const gcd_alignment *joint = &piles->joint;
    gcd_type_role *roles = gcd_large_array(joint->type_count, sizeof *roles);
    if (!roles)
        return false;
    for (uint32_t type_path = 1; type_path < joint->type_path_count; type_path++) {
        const gcd_type *type = gcd_joint_type(joint, type_path);
        const gcd_type_path *item = &joint->type_paths[type_path];
        gcd_gain *gain = &piles->gains[type_path];
        if (!type)
            continue;
        if (roles[item->type] == GCD_ROLE_NONE)
            roles[item->type] = gcd_role_of(type);
        gain->role = roles[item->type];
        if (gain->role == GCD_ROLE_APPLICATION && (item->chain || strchr(type->name, '<')) &&
            gcd_is_named_as_link(type->name))
            gain->role = GCD_ROLE_LINK;
        if (is_listed_delegate(piles, type_path)) {
            gcd_gain *event = &piles->gains[joint->type_paths[item->parent].parent];
            gain->role = event->role = GCD_ROLE_PLUMBING;
            gain->is_delegate = true;
        }
    }
    free(roles);
    return true;
}

static bool multiplies(const finder *f, uint32_t type_path)
{
    const gcd_piles *piles = f->piles;
    double gained = piles->gains[type_path].objects,
           count = (double)gcd_last_figures(piles, type_path)->count;
    if (piles->joint.dump_count == 1)
        return count >= LEAST_PILE;
    const gcd_figures *series = gcd_type_path_series(&piles->joint, type_path);
    if (gained >= count * LEAST_COUNT_GROWTH)
        return count >= 2 && gcd_keeps_growing(series, piles->joint.dump_count, GCD_BY_COUNT, f->times);
    /* A leak that is days old gains little in minutes. A steady rate tells it from a full cache's jitter. */
    return gained >= LEAST_STEADY_GAIN &&
           gcd_grows_steadily(series, piles->joint.dump_count, GCD_BY_COUNT, f->times);
}

static bool swells(const finder *f, uint32_t type_path)
{
    const gcd_piles *piles = f->piles;
    const gcd_figures *last = gcd_last_figures(piles, type_path);
    if (last->count == 0 || last->bytes / last->count < LEAST_SWOLLEN_SIZE ||
        piles->gains[type_path].bytes < (double)last->bytes * LEAST_SIZE_GROWTH)
        return false;
    return piles->joint.dump_count == 1 || gcd_keeps_growing(gcd_type_path_series(&piles->joint, type_path),
                                                             piles->joint.dump_count, GCD_BY_BYTES, f->times);
}

/* Climbs from what accumulates to the collection that it is in. All that waits for a blocked finalizer
 * thread is one pile. */
static uint32_t container_of(const gcd_piles *piles, uint32_t type_path)
{
    const gcd_type_path *type_paths = piles->joint.type_paths;
    uint32_t top = type_path;
    while (piles->gains[type_paths[top].parent].role == GCD_ROLE_PLUMBING) {
        top = type_paths[top].parent;
        if (gcd_is_whole_collection(gcd_joint_name(piles, top)))
            return top;
    }
    bool is_rooted = piles->gains[type_paths[top].parent].role == GCD_ROLE_NONE;
    return is_rooted && gcd_root_of(piles, top) == GCD_ROOT_FINALIZER ? type_paths[top].parent : top;
}

static void start_pile(finder *f, uint32_t type_path)
{
    gcd_piles *piles = f->piles;
    uint32_t container = container_of(piles, type_path);
    if (!f->container_piles[container]) {
        piles->items[piles->count] = (gcd_pile){.container = container, .merged_into = piles->count};
        f->container_piles[container] = ++piles->count;
    }
    uint32_t pile = f->container_piles[container] - 1;
    for (uint32_t at = type_path; piles->gains[at].pile == GCD_NO_PILE;
         at = piles->joint.type_paths[at].parent) {
        piles->gains[at].pile = pile;
        if (at == container)
            break;
    }
}

static bool is_gaining(const gcd_gain *gain)
{
    return gain->multiplies || gain->objects > 1;
}

/* A pile takes in what its objects hold, down to where that stops gaining. Type paths come parents first. */
static void assign_piles(finder *f)
{
    gcd_piles *piles = f->piles;
    piles->gains[0].pile = GCD_NO_PILE;
    for (uint32_t type_path = 1; type_path < piles->joint.type_path_count; type_path++) {
        gcd_gain *gain = &piles->gains[type_path];
        gain->pile = GCD_NO_PILE;
        if (gain->role == GCD_ROLE_NONE)
            continue;
        gain->objects = gcd_gained(piles, gcd_type_path_series(&piles->joint, type_path), GCD_BY_COUNT);
        gain->bytes = gcd_gained(piles, gcd_type_path_series(&piles->joint, type_path), GCD_BY_BYTES);
        gain->multiplies = multiplies(f, type_path);
        const gcd_gain *above = &piles->gains[piles->joint.type_paths[type_path].parent];
        if (is_gaining(above) && above->pile != GCD_NO_PILE && is_gaining(gain))
            gain->pile = above->pile;
        else if (gain->multiplies || swells(f, type_path))
            start_pile(f, type_path);
    }
}

/* A type path's retained size leaves out what it shares with another holder, so what lies below it in
 * the pile may add up to more. Loops can make that sum count an object twice; the size caps it. */
static void add_up(gcd_piles *piles)
{
    for (uint32_t type_path = piles->joint.type_path_count; type_path-- > 1;) {
        gcd_gain *gain = &piles->gains[type_path],
                 *above = &piles->gains[piles->joint.type_paths[type_path].parent];
        const gcd_figures *last = gcd_last_figures(piles, type_path);
        gain->size_below += (double)last->bytes;
        above->size_below += gain->size_below;
        if (gain->pile == GCD_NO_PILE)
            continue;
        gain->bytes_below += gain->bytes;
        gain->retained =
            fmin(fmax(gain->retained + (double)last->bytes, (double)last->retained), gain->size_below);
        gcd_pile *pile = &piles->items[gain->pile];
        pile->bytes += gain->bytes;
        pile->most_objects = fmax(pile->most_objects, gain->objects);
        if (above->pile != gain->pile) {
            pile->retained += gain->retained;
            continue;
        }
        bool is_weak = piles->joint.type_paths[type_path].field == GCD_FIELD_WEAK_TABLE &&
                       gain->role == GCD_ROLE_APPLICATION;
        above->bytes_below += gain->bytes_below;
        above->weak_bytes_below += is_weak ? gain->bytes_below : gain->weak_bytes_below;
        above->retained += gain->retained;
    }
}

static bool align_summaries(const gcd_summary *summaries, size_t count, gcd_alignment *joint)
{
    const gcd_summary **list = calloc(count, sizeof(gcd_summary *));
    for (size_t i = 0; list && i < count; i++)
        list[i] = &summaries[i];
    bool ok = list && gcd_align(list, count, GCD_FOLLOW_MOVES, joint);
    free(list);
    return ok;
}

bool gcd_piles_find(const gcd_summary *summaries, size_t count, gcd_piles *piles)
{
    *piles = (gcd_piles){0};
    if (!align_summaries(summaries, count, &piles->joint))
        return false;
    uint32_t type_path_count = piles->joint.type_path_count;
    uint64_t *times = calloc(count, sizeof *times);
    finder f = {piles, times, gcd_large_array(type_path_count, sizeof(uint32_t))};
    piles->gains = gcd_large_array(type_path_count, sizeof *piles->gains);
    piles->items = gcd_large_array(type_path_count, sizeof *piles->items);
    bool ok = times && f.container_piles && piles->gains && piles->items && assign_roles(piles);
    if (ok) {
        for (size_t i = 0; i < count; i++)
            if (!(times[i] = summaries[i].time_unix_ms))
                f.times = NULL;
        assign_piles(&f);
        add_up(piles);
        gcd_choose_culprits(piles);
        gcd_split_piles(piles);
    }
    free(times);
    free(f.container_piles);
    return ok;
}

void gcd_piles_free(gcd_piles *piles)
{
    gcd_alignment_free(&piles->joint);
    free(piles->gains);
    free(piles->items);
    *piles = (gcd_piles){0};
}
