/* A pile is a place that gains, the parts of the collection that it is in, and the places below that gain
 * only because it does. Nothing here looks at the shape of a curve, so no shape can hide growth. Places come
 * parents first, so each step is one pass down or up. */
#include <math.h>
#include <stdlib.h>

#include "gcdump/analysis/leaks/search.h"
#include "gcdump/analysis/runtimes/dotnet_tasks.h"
#include "gcdump/heap/large_array.h"

#define MANY 8     /* Objects in a single dump: fewer are a structure's parts, not its contents. */
#define NEARBY 4   /* Objects above a collection. Further up, a path says how its owner is reached. */
#define SLACK 1.05 /* The first few entries of a list may have other paths. */

gcd_type gcd_class_of(const gcd_search *s, uint32_t place)
{
    const gcd_type *type = s->places[place].type;
    if (type && type->kind == GCD_TYPE_OBJECT)
        return *type;
    if (!type || !type->owner || type->root > GCD_ROOT_THREAD_STATIC)
        return (gcd_type){.name = (char *)"", .module = (char *)""};
    return (gcd_type){.name = type->owner,
                      .module = gcd_module_of_class(s->last->types, s->last->type_count, type)};
}

bool gcd_is_own_holder(const gcd_search *s, uint32_t place)
{
    if (gcd_is_object(s, place))
        return gcd_is_own(&s->places[place]);
    gcd_type class = gcd_class_of(s, place);
    /* Libraries keep to their namespaces. */
    return *class.name &&
           ((!*class.module && !strchr(class.name, '.') && !s->application.text_count) ||
            gcd_owner_of_type(&s->application, &class, (gcd_meaning){0}) == GCD_BY_APPLICATION);
}

/* A box's type names its async method. The frames of the runtime's own async share a type. */
static bool find_owner(const gcd_search *s, gcd_place *place, const gcd_place *example)
{
    if (place->meaning.construct != GCD_IS_ASYNC_METHOD) {
        place->owner =
            example->type ? example->owner : gcd_owner_of_type(&s->application, place->type, place->meaning);
        return true;
    }
    const char *of_frames = gcd_path_note(s->last, place->origin, GCD_NOTE_METHOD);
    ep_buffer text = {0};
    gcd_async_method_name(&text, of_frames ? of_frames : place->type->name);
    if ((place->method = ep_buffer_take_string(&text)))
        place->owner =
            example->method && !of_frames
                ? example->owner
                : gcd_owner_of_method(&s->application, s->last->types, s->last->type_count, place->method);
    return place->method != NULL;
}

void gcd_add_state_counts(gcd_state_counts *sum, const gcd_state_counts *more)
{
    uint64_t sums[sizeof *sum / sizeof(uint64_t)], counts[EP_COUNT_OF(sums)];
    memcpy(sums, sum, sizeof sums);
    memcpy(counts, more, sizeof counts);
    for (size_t i = 0; i < EP_COUNT_OF(sums); i++)
        sums[i] += counts[i];
    if (memcmp(sum, sums, sizeof sums) != 0) /* So that empty pages stay untouched. */
        memcpy(sum, sums, sizeof sums);
}

bool gcd_describe_places(gcd_search *s)
{
    const gcd_alignment *aligned = &s->aligned;
    const gcd_type_paths *last = &s->last->type_paths;
    uint32_t *examples = gcd_large_array(s->last->type_count, sizeof *examples); /* A place of each type. */
    bool ok = examples != NULL;
    s->places->state = s->states;
    for (uint32_t index = 1; ok && index < s->place_count; index++) {
        const gcd_aligned_path *path = &aligned->type_paths[index];
        gcd_place *place = &s->places[index];
        *place = (gcd_place){.parent = path->parent,
                             .depth = s->places[path->parent].depth + 1,
                             .type_number = path->type,
                             .meaning = aligned->types[path->type].meaning,
                             .root = s->places[path->parent].root,
                             .state = &s->states[index],
                             .series = gcd_type_path_series(aligned, index)};
        s->places[path->parent].is_awaited |= place->meaning.construct == GCD_IS_ASYNC_METHOD;
        if (aligned->origins[index].type_paths != last)
            continue;
        const gcd_type_path *origin = &last->items[place->origin = aligned->origins[index].type_path];
        place->is_chain = origin->chain;
        place->is_weak_value = origin->field == GCD_FIELD_WEAK_TABLE;
        place->singleton = gcd_type_path_singleton(last, place->origin);
        if (!s->places[path->parent].meaning.shape)
            place->root = gcd_type_path_root(last, place->origin);
        if (origin->type >= GCD_TYPE_ELIDED)
            continue;
        place->type = &last->types[origin->type];
        place->meaning = s->last->meanings[origin->type];
        ok = find_owner(s, place, &s->places[examples[origin->type]]);
        examples[origin->type] = index;
    }
    for (uint32_t path = 0; ok && s->last->states && path < last->count; path++)
        if (aligned->last_paths[path])
            gcd_add_state_counts(&s->states[aligned->last_paths[path]], &s->last->states[path]);
    free(examples);
    return ok;
}

static gcd_role role_of(const gcd_place *place)
{
    if (place->meaning.shape == GCD_SHAPE_NONE)
        return GCD_ROLE_NONE;
    if (gcd_only_holds(place->meaning))
        return GCD_ROLE_CONTAINER;
    if (place->meaning.shape == GCD_SHAPE_DATA)
        return GCD_ROLE_DATA;
    bool is_method = place->meaning.construct == GCD_IS_ASYNC_METHOD;
    bool is_generated = place->meaning.shape == GCD_SHAPE_GENERATED;
    if (is_method && gcd_is_finished(place))
        return GCD_ROLE_GLUE;
    if (place->owner == GCD_BY_APPLICATION)
        return is_generated || is_method ? GCD_ROLE_CLOSURE
               : place->is_chain         ? GCD_ROLE_LINK
                                         : GCD_ROLE_APPLICATION;
    return is_generated                     ? GCD_ROLE_GLUE
           : place->owner == GCD_BY_RUNTIME ? GCD_ROLE_RUNTIME
                                            : GCD_ROLE_LIBRARY;
}

/* An async method's state is also its task. A collection or an object of the application holds it as that.
 * Anything else holds it to resume it, as does a task's own list of continuations if a caller waits in turn.
 */
static bool waits(const gcd_search *s, const gcd_place *place)
{
    const gcd_place *holder = &s->places[place->parent];
    if (place->meaning.construct != GCD_IS_ASYNC_METHOD || gcd_is_finished(place))
        return false;
    if (holder->meaning.flags & GCD_MEANS_ARRAY) {
        gcd_construct owner = s->places[s->places[holder->parent].parent].meaning.construct;
        return place->is_awaited && (owner == GCD_IS_TASK || owner == GCD_IS_ASYNC_METHOD);
    }
    return holder->meaning.flags & GCD_MEANS_CALLBACK || holder->role == GCD_ROLE_RUNTIME ||
           holder->role == GCD_ROLE_LIBRARY;
}

static bool follows_an_own_object(const gcd_search *s, const gcd_place *place)
{
    while (place->follows)
        if ((place = &s->places[place->parent])->role == GCD_ROLE_APPLICATION)
            return true;
    return false;
}

int64_t gcd_largest_rise(const gcd_figures *series, size_t count, size_t *from, size_t *to)
{
    int64_t largest = 0;
    *from = *to = count - 1;
    for (size_t dump = 1, lowest = 0; dump < count; dump++) {
        int64_t rise = (int64_t)(series[dump].bytes + series[dump].native - series[lowest].bytes -
                                 series[lowest].native);
        if (rise > largest) {
            largest = rise;
            *from = lowest;
            *to = dump;
        }
        lowest = rise < 0 ? dump : lowest;
    }
    return largest;
}

/* A few parents may have multiplied by chance, and then not at the same times. */
static bool rises_alone(const gcd_search *s, const gcd_place *place, const gcd_place *parent)
{
    for (size_t dump = 1; place->objects > GCD_EACH * parent->objects && dump < s->dump_count; dump++)
        if (parent->series[dump].count <= parent->series[dump - 1].count &&
            ((double)place->series[dump].count - (double)place->series[dump - 1].count) * GCD_EACH >=
                place->objects)
            return true;
    return false;
}

/* Only a collection adds to the finalizer's queue, and a running finalizer empties it at once. So where the
 * dump made none, a queue that has the same objects every time is blocked, though it cannot grow. */
static bool is_overdue(const gcd_search *s, const gcd_place *place)
{
    if (place->root != GCD_ROOT_FINALIZER || !s->last->is_uncollected || s->dump_count == 1)
        return false;
    for (size_t dump = 1; dump < s->dump_count; dump++)
        if (place->series[dump].count != place->series->count)
            return false;
    return gcd_is_object(s, place->parent)
               ? s->places[place->parent].is_overdue
               : place->series->count >= MANY && s->aligned.types[place->type_number].kept_share >= GCD_KEPT;
}

static bool fills(const gcd_search *s, const gcd_place *place)
{
    for (const gcd_figures *at = place->series + 1; at < place->series + s->dump_count; at++)
        if (at->bytes != at[-1].bytes || at->spare >= at[-1].spare || at->spare == 0)
            return false;
    return s->dump_count > 2 && place->meaning.flags & GCD_MEANS_ARRAY &&
           s->places[place->parent].meaning.shape == GCD_SHAPE_COLLECTION;
}

/* A place follows its parent if the parent's new objects would bring about as much, be that a share of all or
 * one each. Fifty tenants that become 52 do not explain visits that treble. */
static void measure(gcd_search *s, gcd_place *place, bool by_peak)
{
    size_t from = 0, to = s->dump_count - 1;
    if (by_peak)
        (void)gcd_largest_rise(place->series, s->dump_count, &from, &to);
    place->is_overdue = is_overdue(s, place);
    gcd_figures base = s->dump_count > 1 && !place->is_overdue ? place->series[from] : (gcd_figures){0};
    gcd_figures top = place->top = place->series[to];
    const gcd_place *parent = &s->places[place->parent];
    place->role = role_of(place);
    place->objects = (double)top.count - (double)base.count;
    place->bytes = (double)(top.bytes + top.native) - (double)(base.bytes + base.native);
    if ((place->fills = !by_peak && fills(s, place)))
        place->bytes += (double)(base.spare - top.spare);
    place->multiplies = place->role && top.count > 1 && place->objects >= (s->dump_count > 1 ? 1 : MANY);
    double share = top.bytes ? 1 - (double)base.bytes / (double)top.bytes : 0;
    place->follows = place->multiplies && parent->multiplies &&
                     share * (double)(top.count < parent->top.count ? top.count : parent->top.count) <=
                         GCD_EACH * parent->objects &&
                     !rises_alone(s, place, parent);
    place->turns = !place->follows
                       ? 0
                       : parent->turns + (place->is_weak_value || parent->meaning.flags & GCD_MEANS_CALLBACK);
    place->bytes_below = place->bytes;
    place->pile = place->next_member = 0;
    place->waits = waits(s, place);
    if (place->waits && place->role == GCD_ROLE_CLOSURE && !follows_an_own_object(s, place))
        place->role = GCD_ROLE_WAITING;
}

/* All that waits for the finalizer thread counts as one collection. */
static uint32_t collection_of(const gcd_search *s, uint32_t place)
{
    const gcd_place *places = s->places;
    while (places[places[place].parent].role == GCD_ROLE_CONTAINER) {
        place = places[place].parent;
        if (places[place].meaning.shape == GCD_SHAPE_COLLECTION)
            return place;
    }
    bool awaits_finalizer =
        !gcd_is_object(s, places[place].parent) && places[place].root == GCD_ROOT_FINALIZER;
    return awaits_finalizer && places[place].parent != 0 ? places[place].parent : place;
}

static uint32_t new_pile(gcd_search *s)
{
    s->piles[s->pile_count] = (gcd_pile){.leader = s->pile_count};
    return s->pile_count++;
}

static void form_piles(gcd_search *s)
{
    gcd_place *places = s->places;
    for (uint32_t index = 1; index < s->place_count; index++) {
        if (places[index].follows) {
            places[index].pile = places[places[index].parent].pile;
        } else if (places[index].multiplies || (places[index].role && places[index].bytes > 0)) {
            uint32_t top = collection_of(s, index), pile = places[top].pile ? places[top].pile : new_pile(s);
            for (uint32_t at = index; at != places[top].parent && !places[at].pile; at = places[at].parent)
                places[at].pile = pile;
        }
    }
}

static void add_up_piles(gcd_search *s)
{
    for (uint32_t index = 0; index < s->pile_count; index++)
        s->piles[index].bytes = 0;
    for (const gcd_place *place = s->places; place < s->places + s->place_count; place++) {
        s->piles[place->pile].bytes += place->bytes;
        s->piles[place->pile].most_objects = fmax(s->piles[place->pile].most_objects, place->objects);
    }
}

/* What a library's objects own is their payload, whoever's type it is, if each has many or they are a trifle.
 */
static bool is_payload(const gcd_search *s, const gcd_place *place)
{
    for (const gcd_place *at = place; at->follows && !(at->meaning.flags & GCD_MEANS_CALLBACK);) {
        at = &s->places[at->parent];
        if (at->role == GCD_ROLE_LIBRARY && !at->is_chain && !(at->meaning.flags & GCD_MEANS_CALLBACK) &&
            (at->objects * GCD_EACH < place->objects ||
             place->bytes_below < at->bytes_below * GCD_LEAST_SHARE))
            return true;
    }
    return false;
}

/* An array that only grows in size is the last resort. */
static unsigned merit_of(const gcd_search *s, const gcd_place *place)
{
    const gcd_pile *pile = &s->piles[place->pile];
    bool explains = place->bytes_below >= pile->bytes * GCD_LEAST_SHARE ||
                    (gcd_is_own(place) && place->objects >= pile->most_objects * GCD_LEAST_SHARE);
    if (!place->multiplies || !explains || is_payload(s, place))
        return place->role != GCD_ROLE_NONE;
    return 1 + (place->meaning.construct == GCD_IS_CONTINUATION && place->role < GCD_ROLE_RUNTIME
                    ? GCD_ROLE_RUNTIME
                    : place->role);
}

/* What a callback or a weak table holds is the owner, and what leads there its plumbing. Among the
 * application's objects only a weak table says so. */
static uint32_t turns_of(const gcd_search *s, const gcd_place *place)
{
    if (place->bytes_below * GCD_IN_STEP < s->piles[place->pile].bytes)
        return 0;
    return gcd_is_own(place) ? place->is_weak_value : place->role == GCD_ROLE_LIBRARY ? place->turns : 0;
}

static double retained_gain(const gcd_place *place)
{
    return (double)place->top.retained * place->objects / (double)place->top.count;
}

static bool is_better_heading(const gcd_search *s, const gcd_place *a, const gcd_place *b)
{
    if (merit_of(s, a) != merit_of(s, b))
        return merit_of(s, a) > merit_of(s, b);
    if (merit_of(s, a) == 1)
        return a->bytes > b->bytes;
    if (turns_of(s, a) != turns_of(s, b))
        return turns_of(s, a) > turns_of(s, b);
    /* What lies below another is its payload, unless something else holds it too. */
    bool is_below = gcd_is_within(s, (uint32_t)(a - s->places), (uint32_t)(b - s->places));
    return is_below ? retained_gain(a) > GCD_IN_STEP * retained_gain(b) && !b->is_chain && !b->waits
                    : a->bytes_below > b->bytes_below;
}

bool gcd_is_subscription(const gcd_search *s, uint32_t place)
{
    gcd_meaning meaning = s->places[place].meaning;
    if (meaning.flags & GCD_MEANS_DELEGATE)
        return s->places[s->places[place].parent].meaning.flags & GCD_MEANS_ARRAY;
    return meaning.flags & GCD_MEANS_CALLBACK && meaning.construct != GCD_IS_ASYNC_METHOD;
}

/* Unrelated code shares the timer queue, a token or an event. The first of the application's objects below a
 * subscription are a leak of their own if there are enough subscriptions for them and for the pile's heading.
 * Returns where their ways part, or 0. */
static uint32_t branch_to_split(const gcd_search *s, uint32_t index)
{
    const gcd_place *places = s->places, *place = &places[index];
    uint32_t named = s->piles[place->pile].named, branch = 0;
    if (place->role < GCD_ROLE_APPLICATION || !place->multiplies ||
        place->type_number == places[named].type_number)
        return 0;
    for (uint32_t at = index; at != 0 && !gcd_is_within(s, named, at); at = places[at].parent) {
        if (at != index && (places[at].role >= GCD_ROLE_APPLICATION || places[at].pile != place->pile))
            return 0;
        branch = at;
    }
    const gcd_place *fork = &places[places[branch].parent];
    /* Subscriptions that were there all along may have gained the contexts that they capture. */
    bool has_own = places[branch].meaning.construct == GCD_IS_EXECUTION_CONTEXT
                       ? place->top.count + places[named].top.count <= fork->top.count / 2
                       : place->objects + places[named].objects <= SLACK * fork->objects;
    if (!places[branch].follows || !has_own)
        return 0;
    for (uint32_t at = places[branch].parent; !gcd_is_own(&places[at]); at = places[at].parent) {
        if (gcd_is_subscription(s, at))
            return branch;
        if (!places[at].follows)
            break;
    }
    return 0;
}

/* The subscriptions themselves stay with the first pile. */
static void split_subscribers(gcd_search *s)
{
    gcd_place *places = s->places;
    uint32_t first_new = s->pile_count;
    for (uint32_t index = 1; index < s->place_count; index++) {
        uint32_t branch = places[index].pile ? branch_to_split(s, index) : 0;
        if (!branch)
            continue;
        s->piles[places[branch].pile = new_pile(s)].named = index;
        places[branch].follows = places[branch].meaning.construct != GCD_IS_EXECUTION_CONTEXT;
    }
    for (gcd_place *place = places; place < places + s->place_count; place++)
        if (place->follows && place->pile < first_new)
            place->pile = places[place->parent].pile;
}

bool gcd_is_within(const gcd_search *s, uint32_t place, uint32_t top)
{
    while (s->places[place].depth > s->places[top].depth)
        place = s->places[place].parent;
    return place == top;
}

bool gcd_hangs_from(const gcd_search *s, const gcd_way *way, gcd_root_kind root)
{
    uint32_t at = s->places[way->entry].parent;
    while (s->places[at].meaning.construct == GCD_IS_OBJECT_ARRAY)
        at = s->places[at].parent;
    return s->places[way->entry].root == root && !gcd_is_object(s, at);
}

/* An owner that is in every dump lasts, although the way to it may not. */
bool gcd_is_in_a_call(const gcd_search *s, const gcd_way *way)
{
    const gcd_place *places = s->places, *at = &places[way->entry];
    for (at = places[at->parent].role ? &places[at->parent] : at; at->root == GCD_ROOT_LOCAL && at->role;
         at = &places[at->parent]) {
        bool is_level = true;
        for (size_t dump = 0; dump < s->dump_count; dump++) {
            if (at->series[dump].count == 0)
                return true;
            is_level &= at->series[dump].count == at->series->count;
        }
        if (at->singleton || gcd_is_own(at) || (is_level && gcd_can_keep(at)))
            break;
    }
    return false;
}

/* A container of the application's own making is known by the object that has it. */
static uint32_t owner_of_scope(const gcd_search *s, uint32_t scope)
{
    const gcd_place *container = &s->places[s->places[scope].parent];
    return container->meaning.construct == GCD_IS_DI_CONTAINER &&
                   s->places[container->parent].role == GCD_ROLE_APPLICATION
               ? container->parent
               : scope;
}

/* A method that runs for the life of the process holds its locals as an object would. Above a callback, or
 * beyond a few objects of other code, a path only says how the keeper happens to be reached. */
static uint32_t holder_of(const gcd_search *s, uint32_t keeper)
{
    uint32_t at = keeper, owner = s->places[keeper].parent;
    bool is_owned = s->places[owner].role == GCD_ROLE_LIBRARY &&
                    !(s->places[owner].meaning.flags & GCD_MEANS_CALLBACK) &&
                    !s->aligned.type_paths[keeper].joins_routes;
    uint32_t nearest = is_owned ? owner : keeper;
    for (unsigned passed = 0; gcd_is_object(s, at); at = s->places[at].parent) {
        const gcd_place *place = &s->places[at];
        if (gcd_is_own(place) && (place->meaning.shape != GCD_SHAPE_GENERATED || at == keeper))
            return at;
        if (place->singleton == GCD_ROOT_SCOPE)
            return owner_of_scope(s, at);
        if (place->singleton)
            return s->places[keeper].meaning.construct == GCD_IS_DI_SCOPE ? keeper : at;
        passed += place->role != GCD_ROLE_CONTAINER;
        if (passed > NEARBY || s->aligned.type_paths[at].joins_routes ||
            (at != keeper && place->meaning.flags & GCD_MEANS_CALLBACK))
            return nearest;
    }
    return s->places[at].root > GCD_ROOT_THREAD_STATIC ? nearest : at;
}

gcd_way gcd_way_to(const gcd_search *s, uint32_t end)
{
    const gcd_place *places = s->places;
    gcd_way way = {end, end, end, end, end};
    if (!gcd_is_object(s, end))
        return way;
    while (places[way.entry].follows)
        way.entry = places[way.entry].parent;
    way.collection = collection_of(s, way.entry);
    way.keeper = places[way.entry].parent;
    while (gcd_is_object(s, way.keeper) && !gcd_can_keep(&places[way.keeper]) &&
           !places[way.keeper].singleton && !s->aligned.type_paths[way.keeper].joins_routes)
        way.keeper = places[way.keeper].parent;
    way.holder = holder_of(s, way.keeper);
    return way;
}

static uint64_t key_of(const gcd_search *s, const gcd_place *place)
{
    return s->last->profile.types[s->last->profile.paths[place->origin].type].key;
}

uint64_t gcd_identity_of(const gcd_search *s, const gcd_way *way, uint32_t named)
{
    const gcd_place *holder = &s->places[way->holder];
    const gcd_type_paths *last = &s->last->type_paths;
    uint32_t below = way->end;
    while (s->places[below].depth > holder->depth + 1)
        below = s->places[below].parent;
    uint32_t field = s->places[below].origin ? last->items[s->places[below].origin].field : GCD_FIELD_NONE;
    uint64_t key = holder->type ? key_of(s, holder) : holder->root;
    if (field >= GCD_FIRST_NAMED_FIELD)
        key = gcd_join_keys(key, gcd_name_key(last->field_names[field]));
    return gcd_join_keys(key, s->places[named].type ? key_of(s, &s->places[named]) : named);
}

void gcd_gather_piles(gcd_search *s, bool by_peak)
{
    gcd_place *places = s->places;
    s->pile_count = 0;
    (void)new_pile(s);
    for (uint32_t index = 1; index < s->place_count; index++)
        measure(s, &places[index], by_peak);
    for (uint32_t index = s->place_count; index-- > 1;)
        places[places[index].parent].bytes_below += places[index].follows ? places[index].bytes_below : 0;
    form_piles(s);
    add_up_piles(s);
    for (uint32_t index = 1; index < s->place_count; index++) {
        gcd_pile *pile = &s->piles[places[index].pile];
        if (places[index].pile && gcd_is_object(s, index) &&
            (!pile->named || is_better_heading(s, &places[index], &places[pile->named])))
            pile->named = index;
    }
    split_subscribers(s);
    add_up_piles(s);
    for (const gcd_place *place = places; place < places + s->place_count; place++) {
        gcd_pile *pile = &s->piles[place->pile];
        if (place->multiplies && place->objects >= places[pile->named].objects * GCD_LEAST_SHARE) {
            pile->constructs |= UINT64_C(1) << place->meaning.construct;
            pile->flags |= place->meaning.flags;
            pile->has_weak_values |= place->is_weak_value;
        }
    }
    for (uint32_t index = 1; index < s->pile_count; index++)
        s->piles[index].way = gcd_way_to(s, s->piles[index].named);
}
