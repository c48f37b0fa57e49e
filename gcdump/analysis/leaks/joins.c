/* One leak often shows as several piles: both ends of a list, two indexes of the same objects, one field by
 * two routes. References or a common holder tie those. Others gather only because of a leak that does not
 * hold them, as the connections of hung requests do, and are tied by what they are and by gains that are in
 * step. */
#include <math.h>
#include <stdlib.h>

#include "gcdump/analysis/leaks/search.h"
#include "gcdump/heap/large_array.h"

#define LEAST_THREADS 6     /* A program starts a few of its own as it warms up. */
#define LEAST_ASSEMBLIES 20 /* And loads some. */
#define LEAST_ALIKE 100     /* Smaller gains may be equal by chance. */
#define ALIKE 0.02
#define MOST_TABLES 256
#define LEAST_STRETCH 10 /* Links, for each object that leads to them. */
#define OWNED 3

static uint32_t leader_of(gcd_search *s, uint32_t pile)
{
    while (s->piles[pile].leader != pile)
        pile = s->piles[pile].leader = s->piles[s->piles[pile].leader].leader;
    return pile;
}

static const gcd_place *heading_of(const gcd_search *s, uint32_t pile)
{
    return &s->places[s->piles[pile].way.end];
}

/* Both are leaders. */
static void absorb(gcd_search *s, uint32_t leader, uint32_t other)
{
    if (leader == other)
        return;
    s->piles[other].leader = leader;
    s->piles[leader].bytes += s->piles[other].bytes;
    s->piles[leader].constructs |= s->piles[other].constructs;
    s->piles[leader].flags |= s->piles[other].flags;
}

/* The more telling type leads, unless it is a small part of the whole. Among equals, the larger does. */
static bool leads(const gcd_search *s, uint32_t a, uint32_t b)
{
    gcd_role role_a = heading_of(s, a)->role, role_b = heading_of(s, b)->role;
    double bytes_a = s->piles[a].bytes, bytes_b = s->piles[b].bytes;
    if (role_a == role_b)
        return bytes_a >= bytes_b;
    return role_a > role_b ? bytes_a >= bytes_b * GCD_LEAST_SHARE : bytes_a * GCD_LEAST_SHARE > bytes_b;
}

static void join(gcd_search *s, uint32_t a, uint32_t b)
{
    a = leader_of(s, a);
    b = leader_of(s, b);
    uint32_t leader = leads(s, a, b) ? a : b;
    absorb(s, leader, leader == a ? b : a);
}

/* A place may have objects that are no part of the leak, as the list of timers does. A link that could be to
 * those alone counts only if its source gains too. What waits to be finalized keeps nothing for long. */
bool gcd_reaches_the_gain(const gcd_search *s, const gcd_link *link)
{
    const gcd_place *from = &s->places[s->aligned.last_paths[link->from]],
                    *to = &s->places[s->aligned.last_paths[link->to]];
    bool gains = from->objects * GCD_IN_STEP >= to->objects || (!from->multiplies && from->bytes > 0);
    double least = to->objects / GCD_IN_STEP + (gains ? 0 : (double)to->top.count - to->objects);
    return from != s->places && to->multiplies && link->count >= least && from->root != GCD_ROOT_FINALIZER &&
           from->root != GCD_ROOT_NONE;
}

/* Order lines that refer to a growing catalogue are not the same leak as the catalogue. A second collection
 * of the same objects is, and so are objects that come in pairs, and two stretches of one list. */
static void join_linked(gcd_search *s)
{
    for (const gcd_link *link = s->last->links; link < s->last->links + s->last->link_count; link++) {
        uint32_t from = s->aligned.last_paths[link->from], to = s->aligned.last_paths[link->to];
        const gcd_place *source = &s->places[from], *target = &s->places[to];
        if (!source->pile || !target->pile || source->pile == target->pile)
            continue;
        uint32_t from_end = s->piles[source->pile].way.end, to_end = s->piles[target->pile].way.end;
        bool matters = target->bytes_below * GCD_IN_STEP >= s->piles[target->pile].bytes || to == to_end;
        bool holds_most = gcd_reaches_the_gain(s, link) && source->objects <= GCD_IN_STEP * target->objects;
        bool is_one_list = source->is_chain && target->is_chain &&
                           source->type_number == target->type_number &&
                           s->places[from_end].type_number == s->places[to_end].type_number &&
                           gcd_is_within(s, from_end, from) && gcd_is_within(s, to_end, to);
        if ((matters && holds_most) || is_one_list)
            join(s, source->pile, target->pile);
    }
}

static bool join_alike(gcd_search *s)
{
    ep_id_map firsts = {0};
    bool ok = true;
    for (uint32_t pile = 1; ok && pile < s->pile_count; pile++) {
        const gcd_way *way = &s->piles[pile].way;
        const uint64_t *first = ep_id_map_add(&firsts, gcd_identity_of(s, way, way->end), pile);
        if ((ok = first != NULL))
            join(s, (uint32_t)*first, pile);
    }
    ep_id_map_free(&firsts);
    return ok;
}

typedef bool pile_test(const gcd_search *s, uint32_t pile, double gain);

/* The leader that fits and that would lead the others, or 0. */
static uint32_t best_that(const gcd_search *s, pile_test *fits, double gain)
{
    uint32_t best = 0;
    for (uint32_t pile = 1; pile < s->pile_count; pile++)
        if (s->piles[pile].leader == pile && fits(s, pile, gain) && (!best || leads(s, pile, best)))
            best = pile;
    return best;
}

static void absorb_all(gcd_search *s, uint32_t cause, pile_test *is_effect, double gain)
{
    for (uint32_t pile = 1; cause && pile < s->pile_count; pile++)
        if (s->piles[pile].leader == pile && is_effect(s, pile, gain))
            absorb(s, cause, pile);
}

/* The gain of all the objects of a construct, and the place that gains most of them. */
static double gain_of(const gcd_search *s, gcd_construct construct, uint32_t *greatest)
{
    double gain = 0;
    *greatest = 0;
    for (uint32_t index = 1; index < s->place_count; index++) {
        const gcd_place *place = &s->places[index];
        if (place->meaning.construct != construct)
            continue;
        gain += place->objects;
        if (place->multiplies && place->origin && place->objects > s->places[*greatest].objects)
            *greatest = index;
    }
    return *greatest ? gain : 0;
}

static uint32_t head_by(gcd_search *s, uint32_t place, gcd_burden burden)
{
    uint32_t leader = leader_of(s, s->places[place].pile);
    s->piles[leader].way = gcd_way_to(s, s->piles[leader].named = place);
    s->piles[leader].burden = burden;
    return leader;
}

/* Where only locals hold a long list, stale words on the stacks lead into it anywhere, and each takes a
 * stretch. Returns 0 for no stretch of a list that grows, 1 under a passing root, 2 under a lasting one, and
 * OWNED under the application's object. */
static unsigned claim_of(const gcd_search *s, uint32_t index)
{
    const gcd_place *place = &s->places[index], *chain = place->is_chain ? place : &s->places[place->parent];
    const gcd_figures *all = gcd_type_series(&s->aligned, place->type_number);
    size_t from, to, last = s->dump_count - 1;
    if (place->root != GCD_ROOT_LOCAL || place->role < GCD_ROLE_GLUE || !chain->is_chain ||
        !(place->multiplies || gcd_largest_rise(place->series, s->dump_count, &from, &to)) ||
        place->top.count < LEAST_STRETCH * s->places[chain->parent].top.count || !place->origin ||
        (last > 0 && all[last].count < all->count + LEAST_ALIKE))
        return 0;
    gcd_way way = gcd_way_to(s, index);
    bool is_owned = gcd_is_own_holder(s, way.holder) || s->places[way.holder].singleton;
    bool is_bare = s->places[way.collection].meaning.shape != GCD_SHAPE_COLLECTION;
    return !is_bare ? 0 : gcd_is_in_a_call(s, &way) ? 1 : is_owned ? OWNED : 2;
}

/* The stretch with the best claim leads, even if the others have left it no gain, and so no pile. */
static bool join_stretches(gcd_search *s)
{
    uint32_t *homes = gcd_large_array(s->aligned.type_count, sizeof *homes);
    for (uint32_t index = 1; homes && index < s->place_count; index++)
        if (claim_of(s, index) > claim_of(s, homes[s->places[index].type_number]))
            homes[s->places[index].type_number] = index;
    for (uint32_t pile = 1; homes && pile < s->pile_count; pile++) {
        uint32_t type = heading_of(s, pile)->type_number, home = homes[type];
        unsigned claim = claim_of(s, s->piles[pile].named);
        uint32_t other = leader_of(s, s->places[home].pile ? s->places[home].pile : pile);
        if (claim == 0 || claim == OWNED || home == s->piles[pile].named ||
            heading_of(s, other)->type_number != type || s->piles[leader_of(s, pile)].burden)
            continue;
        for (uint32_t at = s->places[home].pile ? s->place_count : home; at < s->place_count; at++)
            if (!s->places[at].pile && gcd_is_within(s, at, home))
                s->piles[leader_of(s, s->places[at].pile = pile)].bytes += s->places[at].bytes;
        absorb(s, head_by(s, home, GCD_NO_BURDEN), leader_of(s, pile));
        s->piles[leader_of(s, pile)].is_cut = s->places[home].multiplies = true;
    }
    free(homes);
    return homes != NULL;
}

/* Loaded code. */

static bool describes_code(const gcd_search *s, uint32_t pile, double gain)
{
    (void)gain;
    return s->piles[pile].flags & GCD_MEANS_REFLECTION && heading_of(s, pile)->role <= GCD_ROLE_RUNTIME;
}

static bool makes_code(const gcd_search *s, uint32_t pile, double gain)
{
    return s->piles[pile].flags & GCD_MEANS_REFLECTION && !describes_code(s, pile, gain);
}

/* Older files make roots of a plug-in's statics. */
static bool belongs_to_plug_ins(const gcd_search *s, uint32_t pile, double gain)
{
    const gcd_way *way = &s->piles[pile].way;
    return describes_code(s, pile, gain) || gcd_includes(&s->piles[pile], GCD_IS_LISTED_CONTEXT) ||
           heading_of(s, pile)->meaning.flags & GCD_MEANS_COLLECTIBLE ||
           (gcd_hangs_from(s, way, GCD_ROOT_STATIC) && way->entry == way->collection &&
            s->places[way->entry].multiplies && !s->places[way->entry].is_chain);
}

/* A subclass's name says nothing. But there is one object of it for each context, it has a finalizer, and
 * unless the program holds it the runtime does, by a handle. Two of those signs will do. */
static uint32_t find_contexts(const gcd_search *s, double gain)
{
    uint32_t best = 0;
    int most_signs = 1;
    for (uint32_t index = 1; gain > 0 && index < s->place_count; index++) {
        const gcd_place *place = &s->places[index];
        if (place->role < GCD_ROLE_RUNTIME || !place->multiplies || !place->origin ||
            place->objects > GCD_IN_STEP * gain || gain > GCD_IN_STEP * place->objects ||
            place->meaning.flags & (GCD_MEANS_REFLECTION | GCD_MEANS_COLLECTIBLE))
            continue;
        int signs = (place->root == GCD_ROOT_HANDLE && !gcd_is_object(s, place->parent)) +
                    (place->objects == gain) + !!(place->meaning.flags & GCD_MEANS_OWNS_NATIVE) +
                    3 * (place->meaning.construct == GCD_IS_LOAD_CONTEXT);
        if (signs > most_signs) {
            best = index;
            most_signs = signs;
        }
    }
    return best;
}

static void join_loaded_code(gcd_search *s)
{
    uint32_t loader, assembly, listed;
    double loaders = gain_of(s, GCD_IS_LOADER, &loader), assemblies = gain_of(s, GCD_IS_ASSEMBLY, &assembly);
    uint32_t contexts = find_contexts(s, fmax(loaders, gain_of(s, GCD_IS_LISTED_CONTEXT, &listed)));
    if (contexts) {
        /* The path to the loader shows what pins a context. Until it is told to unload, a handle does. */
        bool is_pinned = loader && (s->places[loader].root != GCD_ROOT_HANDLE ||
                                    gcd_is_object(s, s->places[loader].parent));
        uint32_t cause = head_by(s, is_pinned ? loader : contexts, GCD_LOAD_CONTEXTS);
        s->piles[cause].named = contexts;
        absorb(s, cause, leader_of(s, s->places[contexts].pile));
        absorb_all(s, cause, belongs_to_plug_ins, 0);
    } else {
        absorb_all(s,
                   assemblies >= LEAST_ASSEMBLIES ? head_by(s, loader ? loader : assembly, GCD_ASSEMBLIES)
                                                  : best_that(s, makes_code, 0),
                   describes_code, 0);
    }
}

/* Threads, with their locals and their statics. */

static bool is_per_thread(const gcd_search *s, uint32_t pile, double threads)
{
    const gcd_way *way = &s->piles[pile].way;
    double gain = s->places[way->entry].objects;
    bool is_theirs = gcd_includes(&s->piles[pile], GCD_IS_THREAD) ||
                     gcd_hangs_from(s, way, GCD_ROOT_THREAD_STATIC) || gcd_hangs_from(s, way, GCD_ROOT_LOCAL);
    return gain <= threads * GCD_EACH &&
           ((is_theirs && gain * GCD_IN_STEP >= threads) || gcd_is_in_a_call(s, way));
}

static bool runs_on_a_thread(const gcd_search *s, uint32_t pile, double threads)
{
    return is_per_thread(s, pile, threads) && heading_of(s, pile)->objects * GCD_IN_STEP >= threads &&
           gcd_is_own(heading_of(s, pile)) && !heading_of(s, pile)->waits;
}

static void join_threads(gcd_search *s)
{
    uint32_t thread, worker;
    double threads = gain_of(s, GCD_IS_THREAD, &thread);
    if (threads < LEAST_THREADS)
        return;
    uint32_t cause = best_that(s, runs_on_a_thread, threads);
    cause = cause ? cause : head_by(s, thread, GCD_THREADS);
    s->piles[cause].burden =
        gain_of(s, GCD_IS_WORKER, &worker) * GCD_IN_STEP >= threads ? GCD_POOL_THREADS : GCD_THREADS;
    absorb_all(s, cause, is_per_thread, threads);
}

/* Requests that hang keep their connections. */

static bool is_hung(const gcd_search *s, uint32_t pile, double gain)
{
    (void)gain;
    const gcd_place *heading = heading_of(s, pile);
    return heading->multiplies && (heading->role == GCD_ROLE_WAITING ||
                                   (gcd_is_own(heading) && s->piles[pile].flags & GCD_MEANS_FOLLOWS_LOAD));
}

static bool serves_requests(const gcd_search *s, uint32_t pile, double requests)
{
    const gcd_place *heading = heading_of(s, pile);
    return s->piles[pile].flags & GCD_MEANS_FOLLOWS_LOAD && !gcd_is_own(heading) &&
           heading->objects * GCD_IN_STEP >= requests && heading->objects <= requests * GCD_EACH;
}

/* A library notes one thing in several of its tables. */

static double entries_of(const gcd_search *s, uint32_t pile)
{
    return s->places[s->piles[pile].way.entry].objects;
}

static const char *library_of(const gcd_search *s, uint32_t pile)
{
    const gcd_place *keeper = &s->places[s->piles[pile].way.keeper];
    bool is_many = s->piles[pile].leader == pile && entries_of(s, pile) >= LEAST_ALIKE;
    return is_many && keeper->role == GCD_ROLE_LIBRARY && keeper->type && *keeper->type->module
               ? keeper->type->module
               : NULL;
}

static void join_tables(gcd_search *s)
{
    uint32_t tables[MOST_TABLES], count = 0;
    for (uint32_t pile = 1; pile < s->pile_count && count < MOST_TABLES; pile++)
        if (library_of(s, pile))
            tables[count++] = pile;
    for (const uint32_t *a = tables; a < tables + count; a++)
        for (const uint32_t *b = tables; b < a; b++)
            if (library_of(s, *a) && library_of(s, *b) && strcmp(library_of(s, *a), library_of(s, *b)) == 0 &&
                !(gcd_is_own(heading_of(s, *a)) && gcd_is_own(heading_of(s, *b))) &&
                fabs(entries_of(s, *a) / entries_of(s, *b) - 1) < ALIKE)
                join(s, *a, *b);
}

/* A class may list its objects by weak references, which multiply for as long as a leak holds those. */
static void join_weak_references(gcd_search *s, uint32_t pile)
{
    const gcd_place *weak = heading_of(s, pile), *end = s->places + s->place_count;
    if (!(weak->meaning.flags & GCD_MEANS_WEAK) || !weak->type || weak->objects < LEAST_ALIKE)
        return;
    const char *lister = gcd_class_of(s, s->piles[pile].way.keeper).module;
    for (const gcd_place *at = s->places; at < end && s->piles[pile].leader == pile; at++)
        if (at->type && !gcd_is_core(at->meaning) && at->objects * GCD_EACH >= weak->objects &&
            at->objects <= GCD_IN_STEP * weak->objects &&
            (strstr(weak->type->name, at->type->name) ||
             (*lister && !gcd_is_own(at) && strcmp(lister, at->type->module) == 0)))
            absorb(s, leader_of(s, at->pile), pile);
}

/* No edge joins a weak table to its values, nor, in dotnet-gcdump's files, the keys. */

static bool has_weak_values(const gcd_search *s, uint32_t pile, double gain)
{
    (void)gain;
    return heading_of(s, pile)->multiplies &&
           (s->piles[pile].has_weak_values || heading_of(s, pile)->root == GCD_ROOT_WEAK_TABLE);
}

static bool is_weak_table(const gcd_search *s, uint32_t pile, double bytes)
{
    for (const gcd_place *at = heading_of(s, pile); at->role == GCD_ROLE_CONTAINER;
         at = &s->places[at->parent])
        if (at->meaning.construct == GCD_IS_WEAK_TABLE)
            return s->piles[pile].bytes <= bytes;
    return false;
}

static void join_weak_tables(gcd_search *s)
{
    uint32_t values = best_that(s, has_weak_values, 0), keys = 0, matches = 0;
    absorb_all(s, values, is_weak_table, s->piles[values].bytes);
    if (!values || heading_of(s, values)->root != GCD_ROOT_WEAK_TABLE)
        return;
    for (uint32_t pile = 1; pile < s->pile_count; pile++) {
        if (pile != values && s->piles[pile].leader == pile &&
            s->piles[pile].bytes <= s->piles[values].bytes &&
            heading_of(s, pile)->objects == heading_of(s, values)->objects) {
            keys = pile;
            matches++;
        }
    }
    if (matches == 1)
        absorb(s, values, keys);
}

bool gcd_join_piles(gcd_search *s)
{
    join_linked(s);
    bool ok = join_alike(s);
    if (s->dump_count > 1) {
        join_loaded_code(s);
        join_threads(s);
        join_tables(s);
        for (uint32_t pile = 1; pile < s->pile_count; pile++)
            join_weak_references(s, pile);
        uint32_t hung = best_that(s, is_hung, 0);
        absorb_all(s, hung, serves_requests, heading_of(s, hung)->objects);
    }
    join_weak_tables(s);
    ok = ok && join_stretches(s);
    for (uint32_t pile = 1; pile < s->pile_count; pile++)
        s->piles[pile].leader = leader_of(s, pile);
    for (uint32_t index = s->place_count; index-- > 1;) {
        gcd_pile *leader = &s->piles[s->piles[s->places[index].pile].leader];
        if (s->places[index].pile && gcd_is_object(s, index)) {
            s->places[index].next_member = leader->first_member;
            leader->first_member = index;
        }
    }
    return ok;
}

gcd_type_list gcd_multiplying_types(const gcd_search *s, const gcd_pile *pile,
                                    const gcd_type *room[GCD_MOST_TYPES])
{
    size_t count = 1;
    room[0] = s->places[pile->named].type;
    for (uint32_t at = pile->first_member; at && count < GCD_MOST_TYPES; at = s->places[at].next_member)
        if (at != pile->named && gcd_grows_with(s, pile, at))
            room[count++] = s->places[at].type;
    return (gcd_type_list){room, count};
}
