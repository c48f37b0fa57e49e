/* Large growth is always shown, and its curve only sets the confidence. Of small growth the evidence asked
 * for depends on how often such growth is innocent: the application's own objects need little, a library's
 * tables warm up and need more, and what follows the load needs most, unless its objects are seen to stay. */
#include <math.h>

#include "gcdump/analysis/leaks/search.h"
#include "gcdump/base/units.h"

#define KB 1024.0
#define MB (1024 * KB)

#define LARGE_IN_ANY_HEAP (4 * MB)
#define LARGE (1 * MB)             /* In a heap of at most ten times as much. */
#define UNEVEN_BYTES (256 * KB)    /* Warming up, tracing and filling caches bring less. */
#define LARGE_STRUCTURE (512 * KB) /* In a single dump. */
#define MOST_OF_A_HEAP 0.66        /* No load excuses so much. */
#define SLIGHT_SHARE 0.01          /* Of a count: a full cache jitters by less. */
#define LEVEL 0.25                 /* Of what a place gained: a type's total that changes by less is level. */
#define LEVEL_FOR_LARGE 0.05       /* Less is left to chance where much is at stake. */
#define UNSEEN_BYTES (64 * KB) /* For ranking: about what a thread or an assembly costs outside the heap. */
#define ARRAY_HEADER 24
#define MOST_FIRST_SLOTS 32 /* Of an array that is doubled whenever it is full, less its factors of 2. */
#define SURE_FACTOR 4       /* A suspect with less evidence must be this much larger to come first. */

typedef struct least_gain {
    double objects, bytes;
} least_gain;

static const least_gain OWN = {2, 16 * KB};            /* Few enough for a page that is opened by hand. */
static const least_gain STAYING = {10, 16 * KB};       /* More than happen to be in use twice. */
static const least_gain FOREIGN = {25, 64 * KB};       /* Libraries fill their tables by less. */
static const least_gain OWN_IN_FLIGHT = {60, 16 * KB}; /* These two are more than the load swings by. */
static const least_gain IN_FLIGHT = {250, 1 * MB};

typedef struct trial {
    const gcd_search *s;
    const gcd_pile *pile;
    const gcd_place *heading;
    const gcd_figures *series;
    double objects, managed; /* Gained. The bytes are those on the heap alone. */
    bool is_own;             /* The objects, or their keeper. */
    gcd_ruling ruling;
} trial;

void gcd_pile_series(const gcd_search *s, const gcd_pile *pile, gcd_figures *series)
{
    memset(series, 0, s->dump_count * sizeof *series);
    for (uint32_t at = pile->first_member; at; at = s->places[at].next_member) {
        const gcd_place *place = &s->places[at];
        bool is_counted = place->type_number == s->places[pile->named].type_number;
        for (size_t dump = 0; dump < s->dump_count; dump++) {
            series[dump].count += is_counted ? place->series[dump].count : 0;
            series[dump].bytes += place->series[dump].bytes;
            series[dump].native += place->series[dump].native;
            series[dump].retained = series[dump].bytes + series[dump].native;
        }
    }
}

double gcd_large_growth(const gcd_search *s)
{
    return fmin(LARGE_IN_ANY_HEAP, fmax(LARGE, (double)s->last->census.bytes * GCD_SHARE));
}

/* Whether one of the steps from the heading up to `top` has the flag. */
static bool passes(const trial *t, uint32_t top, unsigned flag)
{
    const gcd_place *places = t->s->places;
    for (uint32_t at = t->pile->way.end; at != 0 && places[at].depth >= places[top].depth;
         at = places[at].parent)
        if (places[at].meaning.flags & flag)
            return true;
    return false;
}

static bool is_per_thread(const trial *t, gcd_root_kind root)
{
    const gcd_place *entry = &t->s->places[t->pile->way.entry];
    return entry->multiplies && !entry->is_chain && gcd_hangs_from(t->s, &t->pile->way, root);
}

static bool follows_load(const trial *t)
{
    const gcd_search *s = t->s;
    const gcd_way *way = &t->pile->way;
    if (t->pile->burden)
        return t->pile->burden == GCD_POOL_THREADS;
    /* The slots of a ThreadLocal that has died stay until it is finalized. */
    if (gcd_includes(t->pile, GCD_IS_THREAD_LOCAL_SLOT) && !gcd_includes(t->pile, GCD_IS_THREAD_LOCAL))
        return true;
    for (uint32_t at = way->end; at != s->places[way->entry].parent; at = s->places[at].parent)
        if (s->places[at].waits)
            return true;
    return is_per_thread(t, GCD_ROOT_LOCAL) || is_per_thread(t, GCD_ROOT_THREAD_STATIC) ||
           gcd_is_in_a_call(s, way) || t->heading->root == GCD_ROOT_FINALIZER ||
           t->heading->root == GCD_ROOT_NONE ||
           (!gcd_is_own(&s->places[way->keeper]) && passes(t, way->keeper, GCD_MEANS_FOLLOWS_LOAD));
}

/* A collection, an event and the runtime replace their arrays with larger ones. A chain, or entries that grow
 * themselves, would be bounded by no array. */
static bool is_in_a_fixed_array(const trial *t)
{
    const gcd_search *s = t->s;
    const gcd_place *entry = &s->places[t->pile->way.entry], *array = &s->places[entry->parent];
    if (s->dump_count == 1 || !entry->multiplies || entry->is_chain || t->ruling.follows_load ||
        !(array->meaning.flags & GCD_MEANS_ARRAY) || array->meaning.construct == GCD_IS_SLOT_ARRAY ||
        gcd_hangs_from(s, &t->pile->way, GCD_ROOT_HANDLE))
        return false;
    const gcd_place *owner = &s->places[array->parent];
    while (owner->meaning.flags & GCD_MEANS_ARRAY)
        owner = &s->places[owner->parent];
    for (size_t dump = 0; dump < s->dump_count; dump++)
        if (array->series[dump].bytes != array->top.bytes)
            return false;
    double first = (double)entry->series->count;
    return owner->role != GCD_ROLE_CONTAINER &&
           t->pile->bytes * first <=
               GCD_IN_STEP * entry->objects * (double)(t->series->bytes + t->series->native);
}

/* An array that is doubled by hand looks fixed between two doublings, but is then more than half full. The
 * size of an element is known only if it is a reference: then no field names it. */
static gcd_outcome rule_on_fixed_array(trial *t)
{
    const gcd_place *places = t->s->places, *entry = &places[t->pile->way.entry],
                    *array = &places[entry->parent];
    const gcd_type_paths *last = &t->s->last->type_paths;
    size_t name_size = entry->type && array->type ? strlen(entry->type->name) : 0;
    bool holds_references =
        last->has_fields ? last->items[entry->origin].field == GCD_FIELD_NONE
                         : name_size && strncmp(array->type->name, entry->type->name, name_size) == 0 &&
                               strcmp(array->type->name + name_size, "[]") == 0;
    uint64_t slots = gcd_minus(array->top.bytes, ARRAY_HEADER * array->top.count) / sizeof(uint64_t),
             used = 0;
    for (uint32_t at = t->pile->first_member; at; at = places[at].next_member)
        used += places[at].parent == entry->parent ? places[at].top.count : 0;
    if (!holds_references || used == 0 || used > slots)
        return GCD_IN_A_FIXED_ARRAY;
    t->ruling.fullness = (double)used / (double)slots;
    t->ruling.may_be_fixed = t->is_own && array->top.count == 1 && 2 * entry->series->count > slots &&
                             slots >> __builtin_ctzll(slots) < MOST_FIRST_SLOTS && !t->ruling.curve.slows;
    return t->ruling.may_be_fixed ? GCD_IS_SUSPECT : GCD_IN_A_FIXED_ARRAY;
}

/* A pool must be the keeper itself, and a list of pools is none. No limit bounds those who wait for room, or
 * the code that a cache's entries have had compiled. */
static gcd_outcome limit_of(trial *t)
{
    const gcd_place *places = t->s->places;
    const gcd_way *way = &t->pile->way;
    if (t->pile->burden || t->heading->waits || gcd_is_subscription(t->s, way->entry))
        return GCD_IS_SUSPECT;
    const gcd_place *at = &places[way->entry], *keeper = &places[way->keeper],
                    *limited = &places[keeper->parent];
    unsigned flags = at->meaning.flags & GCD_MEANS_ARRAY ? at->meaning.flags : 0;
    while (at != keeper && !(flags & GCD_MEANS_CALLBACK)) {
        at = &places[at->parent];
        bool is_storage =
            at->meaning.flags & GCD_MEANS_ARRAY && places[at->parent].meaning.shape == GCD_SHAPE_COLLECTION;
        flags |= is_storage ? 0 : at->meaning.flags;
        limited = at->state->limit ? at : limited;
    }
    if (flags & GCD_MEANS_POOL)
        return GCD_IN_A_POOL;
    bool has_limit = limited->state->limit && !(flags & GCD_MEANS_CALLBACK) &&
                     !(t->pile->flags & GCD_MEANS_REFLECTION) &&
                     (limited->depth >= keeper->depth || !gcd_is_own(keeper));
    t->ruling.fullness =
        has_limit ? fmin(1, (double)limited->state->used / (double)limited->state->limit) : -1;
    if (has_limit || flags & GCD_MEANS_BOUNDED)
        return GCD_HAS_A_LIMIT;
    return is_in_a_fixed_array(t) ? rule_on_fixed_array(t) : GCD_IS_SUSPECT;
}

/* Objects that changed their holder, or only their route, leave their type's total level whenever they
 * arrive. A total that falls at one time and rises at another shows something else, such as a busy first
 * dump. Returns the most intervals in a row in which they arrived, or 0 if they are new. */
static size_t intervals_of_moving(const trial *t, const gcd_place *place, double tolerance)
{
    const gcd_figures *total = gcd_type_series(&t->s->aligned, place->type_number);
    const gcd_figures *here = place->series;
    double arrived = 0, change = 0;
    size_t run = 0, longest = 0;
    for (size_t dump = 1; dump < t->s->dump_count; dump++) {
        run = here[dump].bytes > here[dump - 1].bytes ? run + 1 : 0;
        longest = run > longest ? run : longest;
        arrived += run ? (double)(here[dump].bytes - here[dump - 1].bytes) : 0;
        change += run ? fabs((double)total[dump].bytes - (double)total[dump - 1].bytes) : 0;
    }
    return place->objects > 0 && change < arrived * tolerance ? longest : 0;
}

static gcd_outcome require(trial *t, least_gain least)
{
    bool is_too_small = t->pile->bytes < least.bytes;
    t->ruling.least = is_too_small ? least.bytes : least.objects;
    if (is_too_small)
        return GCD_TOO_SMALL;
    return t->heading->multiplies && t->objects < least.objects && t->pile->bytes < LARGE ? GCD_TOO_FEW
                                                                                          : GCD_IS_SUSPECT;
}

/* Connections that are kept alive stay too, so for them it proves nothing. Without a collection between two
 * dumps nothing joins the finalizer's queue, but a running finalizer would empty it. */
static bool outgrows_the_load(const trial *t)
{
    gcd_curve curve = t->ruling.curve;
    bool is_own = gcd_is_own(t->heading), is_finalized = t->heading->root == GCD_ROOT_FINALIZER;
    least_gain least = IN_FLIGHT;
    if (t->ruling.stays && (is_finalized || is_own))
        least = STAYING;
    else if (is_own && !is_finalized && (curve.is_steady || t->objects >= IN_FLIGHT.objects))
        least = OWN_IN_FLIGHT;
    bool is_stuck = is_finalized && t->ruling.stays && curve.never_falls &&
                    (double)t->series[t->s->dump_count - 2].count >= STAYING.objects;
    return t->heading->is_overdue ||
           ((curve.always_rises || is_stuck) && t->objects >= least.objects && t->pile->bytes >= least.bytes);
}

/* A leak that is days old gains little in minutes, but gains it steadily. A list's array doubles in ever
 * rarer steps. */
static gcd_outcome rule_on_small_growth(trial *t)
{
    gcd_curve curve = t->ruling.curve;
    if (t->ruling.follows_load)
        return outgrows_the_load(t) ? GCD_IS_SUSPECT : GCD_FOLLOWS_THE_LOAD;
    if (t->pile->burden || t->ruling.may_own_native) {
        bool is_few = t->pile->burden == GCD_THREADS && !(gcd_is_own(t->heading) && t->ruling.stays);
        return curve.always_rises ? require(t, (least_gain){is_few ? FOREIGN.objects : OWN.objects, 0})
                                  : GCD_UNEVEN;
    }
    gcd_outcome outcome = require(t, t->is_own && t->heading->multiplies ? OWN : FOREIGN);
    bool is_slight = t->heading->multiplies && t->objects < (double)t->heading->top.count * SLIGHT_SHARE &&
                     !(curve.is_steady && t->objects >= OWN_IN_FLIGHT.objects) && t->pile->bytes < LARGE;
    bool is_even =
        (t->s->dump_count > 2 && curve.always_rises) || (t->is_own && t->objects >= STAYING.objects);
    bool doubles = t->is_own && !t->heading->multiplies && curve.never_falls;
    if (outcome || (is_even && curve.keeps_growing && !curve.slows && !is_slight))
        return outcome;
    return (curve.keeps_growing || doubles) && !is_slight && t->pile->bytes >= UNEVEN_BYTES ? GCD_IS_SUSPECT
                                                                                            : GCD_UNEVEN;
}

/* Much that keeps arriving, or that makes an array grow, counts wherever it came from. */
static bool has_only_moved(trial *t, bool is_large)
{
    const gcd_place *places = t->s->places, *array = &places[places[t->pile->way.entry].parent];
    size_t moves = intervals_of_moving(t, t->heading, is_large ? LEVEL_FOR_LARGE : LEVEL);
    /* A stale word on a stack may lead to a large buffer through anything. */
    for (uint32_t at = t->pile->first_member; at && t->heading->root == GCD_ROOT_LOCAL;
         at = places[at].next_member)
        if (!moves && places[at].bytes * GCD_IN_STEP > t->pile->bytes)
            moves = intervals_of_moving(t, &places[at], LEVEL_FOR_LARGE);
    bool were_added = moves > 1 || (array->objects == 0 && array->bytes > 0);
    return (t->ruling.has_moved = moves > 0) && !(is_large && were_added && t->objects >= STAYING.objects);
}

/* The caches and the scratch memory of a few native objects have no relation to the size of the heap. */
static double least_native(const trial *t)
{
    bool swells = !t->heading->multiplies && t->managed * GCD_IN_STEP < t->pile->bytes;
    return swells && t->managed < gcd_large_growth(t->s) ? LARGE_IN_ANY_HEAP : 0;
}

/* Each call reaches another part of what a library keeps anyway, and then the heap does not grow with it. And
 * a few of its objects in no collection are what calls work on, or what stale words on a stack still reach.
 */
static bool is_borrowed(const trial *t)
{
    const gcd_way *way = &t->pile->way;
    bool are_few = t->objects > 0 && t->objects < STAYING.objects && way->collection == way->entry;
    return t->heading->root == GCD_ROOT_LOCAL && !t->is_own && t->managed * GCD_IN_STEP > t->pile->bytes &&
           (are_few ||
            (!t->ruling.curve.always_rises && (double)t->s->heap_growth * GCD_IN_STEP < t->managed));
}

static gcd_outcome rule_on_large_growth(const trial *t)
{
    if (t->pile->bytes >=
        fmin(GCD_EACH * LARGE_IN_ANY_HEAP, MOST_OF_A_HEAP * (double)t->s->last->census.bytes))
        return GCD_IS_SUSPECT;
    bool is_load = t->ruling.follows_load && !outgrows_the_load(t);
    if (is_borrowed(t) ||
        (is_load && (gcd_is_in_a_call(t->s, &t->pile->way) || is_per_thread(t, GCD_ROOT_LOCAL))))
        return GCD_IN_A_CALL;
    return is_load && (t->pile->burden || is_per_thread(t, GCD_ROOT_THREAD_STATIC)) ? GCD_PER_THREAD
                                                                                    : GCD_IS_SUSPECT;
}

static gcd_outcome rule_on_growth(trial *t)
{
    double min_bytes = (double)t->s->options->min_bytes;
    bool is_large = t->managed >= gcd_large_growth(t->s) || t->pile->bytes >= LARGE_IN_ANY_HEAP;
    if (has_only_moved(t, is_large))
        return GCD_ONLY_MOVED;
    if (!is_large && !t->is_own && t->heading->role <= GCD_ROLE_RUNTIME && !t->ruling.curve.is_steady &&
        passes(t, t->pile->way.holder, GCD_MEANS_TRACING))
        return GCD_MADE_BY_THE_DUMP;
    gcd_outcome limit = limit_of(t);
    double least = limit == GCD_IN_A_POOL ? IN_FLIGHT.bytes : limit ? OWN.bytes : least_native(t);
    if (t->pile->bytes < (t->ruling.least = min_bytes > 0 ? min_bytes : least))
        return GCD_TOO_SMALL;
    if (limit || is_large)
        return limit ? limit : rule_on_large_growth(t);
    if (min_bytes > 0)
        return t->ruling.curve.keeps_growing ? GCD_IS_SUSPECT : GCD_UNEVEN;
    gcd_outcome outcome = rule_on_small_growth(t);
    return outcome == GCD_IS_SUSPECT && !t->pile->burden && is_borrowed(t) ? GCD_IN_A_CALL : outcome;
}

static double least_size(const gcd_search *s)
{
    return s->options->min_bytes ? (double)s->options->min_bytes
                                 : fmax(LARGE_STRUCTURE, (double)s->last->census.bytes * GCD_SHARE);
}

/* Many objects that are done with are a leak at a size that would say nothing of others. */
static gcd_outcome rule_on_size(trial *t)
{
    if (t->ruling.spent && !t->s->options->min_bytes && !t->ruling.follows_load &&
        t->objects >= IN_FLIGHT.objects && t->pile->bytes >= FOREIGN.bytes && !limit_of(t))
        return GCD_IS_SUSPECT;
    return t->pile->bytes >=
                   (t->ruling.least = fmax(least_size(t->s), t->s->options->min_bytes ? 0 : least_native(t)))
               ? limit_of(t)
               : GCD_TOO_SMALL;
}

/* The heading, or else the highest place that gains with it. A completed task is also a way to keep a value.
 */
static uint32_t find_spent(const trial *t)
{
    const gcd_place *places = t->s->places;
    uint32_t found = 0;
    for (uint32_t at = t->pile->first_member; at; at = places[at].next_member) {
        const gcd_place *place = &places[at];
        bool is_kept_value = place->meaning.construct == GCD_IS_TASK && !place->state->cancelled;
        bool is_spent = gcd_is_disposed(place) || (gcd_is_finished(place) && !is_kept_value);
        if (is_spent && place->multiplies && place->objects * GCD_IN_STEP >= t->objects &&
            place->bytes_below >= t->pile->bytes * GCD_SHARE && (!found || at == t->pile->way.end))
            found = at;
    }
    return found;
}

/* Subscribers, threads and objects that are done with are in no cache. */
static bool may_be_cache(const trial *t)
{
    const gcd_search *s = t->s;
    const gcd_way *way = &t->pile->way;
    if (t->pile->burden || t->ruling.spent || t->ruling.follows_load || gcd_is_own(&s->places[way->keeper]) ||
        gcd_is_subscription(s, way->entry))
        return false;
    if (gcd_is_object(s, way->keeper))
        return !t->is_own || s->places[way->collection].meaning.construct == GCD_IS_MAP;
    return !t->is_own;
}

gcd_ruling gcd_judge(const gcd_search *s, uint32_t pile, const gcd_figures *series)
{
    const gcd_way *way = &s->piles[pile].way;
    trial t = {s, &s->piles[pile], &s->places[way->end], series, .ruling = {.pile = pile, .fullness = -1}};
    gcd_ruling *ruling = &t.ruling;
    size_t last = s->dump_count - 1;
    const gcd_aligned_type *type = &s->aligned.types[t.heading->type_number];
    t.objects = (double)series[last].count - (last ? (double)series->count : 0);
    t.managed = (double)series[last].bytes - (last ? (double)series->bytes : 0);
    t.is_own = gcd_is_own(t.heading) || gcd_is_own(&s->places[way->holder]) ||
               (t.pile->bytes >= OWN.bytes && gcd_is_own_holder(s, way->holder));
    ruling->follows_load = follows_load(&t);
    ruling->spent = find_spent(&t);
    ruling->may_be_cache = may_be_cache(&t);
    if (last > 0) {
        ruling->curve = gcd_curve_of(series, s->dump_count,
                                     t.heading->multiplies ? GCD_BY_COUNT : GCD_BY_RETAINED, s->times);
        ruling->stays = type->kept_share >= GCD_KEPT &&
                        (double)series[last].count * GCD_IN_STEP >=
                            (double)gcd_type_series(&s->aligned, t.heading->type_number)[last].count;
        ruling->may_own_native = !s->has_native && !t.pile->burden && t.pile->flags & GCD_MEANS_OWNS_NATIVE &&
                                 t.is_own && !ruling->follows_load && ruling->curve.is_steady &&
                                 t.objects >= STAYING.objects;
    }
    ruling->outcome = last > 0 ? rule_on_growth(&t) : rule_on_size(&t);

    bool is_sure =
        last > 1 && ruling->curve.always_rises && !ruling->curve.slows && !ruling->may_be_cache &&
        !ruling->may_be_fixed && !ruling->has_moved && t.pile->burden != GCD_POOL_THREADS &&
        (ruling->follows_load ? ruling->stays || t.objects >= OWN_IN_FLIGHT.objects
                              : ruling->stays || ruling->curve.is_steady || t.objects >= STAYING.objects);
    if (ruling->outcome == GCD_IS_SUSPECT)
        ruling->confidence = is_sure ? GCD_CONFIDENCE_HIGH : GCD_CONFIDENCE_MEDIUM;
    ruling->weight = t.pile->bytes + (t.pile->burden > GCD_POOL_THREADS ? t.objects * UNSEEN_BYTES : 0);
    ruling->weight *= ruling->confidence == GCD_CONFIDENCE_HIGH ||
                              (last == 0 && !ruling->may_be_cache && !s->options->min_bytes)
                          ? SURE_FACTOR
                          : 1;
    /* In a single dump, state is the only evidence of a fault, and libraries have large tables. */
    ruling->weight +=
        last == 0 && ruling->spent && !ruling->outcome ? SURE_FACTOR * (double)s->last->census.bytes : 0;
    return t.ruling;
}

static gcd_short_text bytes_text(double bytes)
{
    return gcd_bytes_text((uint64_t)bytes);
}

void gcd_put_limits(ep_buffer *out, const gcd_search *s)
{
    if (s->options->min_bytes)
        ep_buffer_printf(out, "A suspect must %s %s.", s->dump_count == 1 ? "hold" : "gain",
                         gcd_bytes_text(s->options->min_bytes).text);
    else if (s->dump_count == 1)
        ep_buffer_printf(out, "A suspect must hold %s, or be many objects that are done with.",
                         bytes_text(least_size(s)).text);
    else
        ep_buffer_printf(out,
                         "A suspect must gain %s; or keep growing, and gain %s in the application's objects, "
                         "%s in others, or %s in what follows the load.",
                         bytes_text(gcd_large_growth(s)).text, bytes_text(OWN.bytes).text,
                         bytes_text(FOREIGN.bytes).text, bytes_text(IN_FLIGHT.bytes).text);
}
