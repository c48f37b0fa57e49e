/* Large growth is always shown, and its curve only sets the confidence. Of small growth the evidence asked
 * for depends on how often such growth is innocent: the application's own objects need little, a library's
 * tables warm up and need more, and what follows the load needs most, unless its objects are seen to stay. */
#include <math.h>
#include <stdlib.h>

#include "gcdump/analysis/leaks/search.h"

#define KB 1024.0
#define MB (1024 * KB)

#define LARGE_IN_ANY_HEAP (4 * MB)
#define LARGE (1 * MB)             /* In a heap of at most ten times as much. */
#define UNEVEN_BYTES (256 * KB)    /* Warming up, tracing and filling caches bring less. */
#define LARGE_STRUCTURE (512 * KB) /* In a single dump. */
#define VAST (16 * MB)             /* No load excuses so much, */
#define MOST_OF_A_HEAP 0.66        /* or such a share. */
#define SLIGHT_SHARE 0.01          /* Of a count: a full cache jitters by less. */
#define LEVEL 0.25                 /* Of what a place gained: a type's total that changes by less is level. */
#define LEVEL_FOR_LARGE 0.05       /* Less is left to chance where much is at stake. */
#define UNSEEN_BYTES (64 * KB) /* For ranking: about what a thread or an assembly costs outside the heap. */
#define ARRAY_HEADER 24
#define MOST_FIRST_SLOTS 32 /* Of an array that is doubled whenever it is full, less its factors of 2. */
#define SURE_FACTOR 4       /* A suspect with less evidence must be this much larger to come first. */

#define JITTER 0.01      /* Of the gain: a smaller change in an interval is neither a rise nor a fall. */
#define FAIR_RATE 0.25   /* Of the mean rate: below it, growth has all but ended. */
#define STEADY_RATE 0.6  /* Of the mean rate: a leak follows the work, which is even. */
#define RISING_SHARE 0.8 /* Of the intervals: a long series may have an idle one. */
#define TIMED_MS 60000   /* Over a shorter span, time says little of how much work was done. */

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
    const gcd_way *way;
    const gcd_place *places, *heading, *entry, *keeper;
    double objects, managed; /* Gained. The bytes are those on the heap alone. */
    bool is_own;             /* The objects, or their keeper. */
    gcd_ruling ruling;
} trial;

static double change(const gcd_search *s, gcd_order figure, size_t from, size_t to)
{
    return (double)gcd_difference(gcd_figure_for(&s->series[from], figure),
                                  gcd_figure_for(&s->series[to], figure));
}

/* A stretch's part of the series, by dumps or by time, whichever is less. */
static double part_of(const gcd_search *s, size_t from, size_t to)
{
    double part = (double)(to - from) / (double)(s->dump_count - 1);
    double span = gcd_time_between(s, 0, s->dump_count - 1);
    double by_time = span < TIMED_MS ? 0 : gcd_time_between(s, from, to) / span;
    return by_time > 0 && by_time < part ? by_time : part;
}

gcd_curve gcd_curve_of(const gcd_search *s, gcd_order figure)
{
    size_t count = s->dump_count, last = count - 1, third = count < 4 ? 1 : last / 3;
    double gain = change(s, figure, 0, last);
    if (gain <= 0)
        return (gcd_curve){0};
    size_t rises = 0, falls = 0, fair = 0, steady = 0, last_rise = 0;
    for (size_t dump = 1; dump <= last; dump++) {
        double step = change(s, figure, dump - 1, dump), rate = step / gain / part_of(s, dump - 1, dump);
        last_rise = step >= gain * JITTER / (double)third ? dump : last_rise;
        rises += last_rise == dump;
        falls += step <= -gain * JITTER;
        fair += rate >= FAIR_RATE;
        steady += rate >= STEADY_RATE;
    }
    /* A buffer that fills and empties is high at times, but keeps coming back down. */
    bool stays_up = true;
    for (size_t early = 0; early < third; early++)
        for (size_t late = count - third; late < count; late++)
            stays_up &= change(s, figure, early, late) > 0;
    double late_rate = change(s, figure, last - third, last) / gain / part_of(s, last - third, last);
    bool goes_on = late_rate >= FAIR_RATE && stays_up && (count == 2 || rises >= 2) && rises >= 2 * falls;
    return (gcd_curve){.never_falls = falls == 0,
                       .keeps_growing = goes_on,
                       .always_rises = goes_on && (double)fair >= (double)last * RISING_SHARE,
                       .is_steady = count > 2 && steady == last,
                       .slows = late_rate < STEADY_RATE,
                       .may_double = falls == 0 && rises >= 2 && 3 * last_rise > last};
}

const gcd_figures *gcd_pile_series(const gcd_search *s, const gcd_pile *pile)
{
    gcd_figures *series = memset(s->series, 0, s->dump_count * sizeof *series);
    for (uint32_t at = pile->first_member; at; at = s->places[at].next_member) {
        const gcd_place *place = &s->places[at];
        bool is_counted = place->type_number == s->places[pile->named].type_number;
        for (size_t dump = 0; dump < s->dump_count; dump++) {
            const gcd_figures *here = &place->series[dump];
            series[dump].count += is_counted ? here->count : 0;
            series[dump].bytes += here->bytes;
            series[dump].native += here->native;
            series[dump].retained += here->bytes + here->native - (place->fills ? here->spare : 0);
        }
    }
    return series;
}

double gcd_large_growth(const gcd_search *s)
{
    return fmin(LARGE_IN_ANY_HEAP, fmax(LARGE, (double)s->last->census.bytes * GCD_LEAST_SHARE));
}

/* Whether one of the steps from the heading up to `top` has the flag. */
static bool passes(const trial *t, uint32_t top, unsigned flag)
{
    for (const gcd_place *at = t->heading; at->depth && at->depth >= t->places[top].depth;
         at = &t->places[at->parent])
        if (at->meaning.flags & flag)
            return true;
    return false;
}

static bool is_per_thread(const trial *t, gcd_root_kind root)
{
    return t->entry->multiplies && !t->entry->is_chain && gcd_hangs_from(t->s, t->way, root);
}

static bool follows_load(const trial *t)
{
    if (t->pile->burden)
        return t->pile->burden == GCD_POOL_THREADS;
    /* The slots of a ThreadLocal that has died stay until it is finalized. */
    if (gcd_includes(t->pile, GCD_IS_THREAD_LOCAL_SLOT) && !gcd_includes(t->pile, GCD_IS_THREAD_LOCAL))
        return true;
    for (uint32_t at = t->way->end; at != t->entry->parent; at = t->places[at].parent)
        if (t->places[at].waits)
            return true;
    return is_per_thread(t, GCD_ROOT_LOCAL) || is_per_thread(t, GCD_ROOT_THREAD_STATIC) ||
           gcd_is_in_a_call(t->s, t->way) || t->heading->root == GCD_ROOT_FINALIZER ||
           t->heading->root == GCD_ROOT_NONE ||
           (!gcd_is_own(t->keeper) && passes(t, t->way->keeper, GCD_MEANS_FOLLOWS_LOAD));
}

/* A collection, an event and the runtime replace their arrays with larger ones. A chain, or entries that grow
 * themselves, would be bounded by no array. */
static bool is_in_a_fixed_array(const trial *t)
{
    const gcd_place *array = &t->places[t->entry->parent], *owner = array;
    if (t->s->dump_count == 1 || !t->entry->multiplies || t->entry->is_chain || t->ruling.follows_load ||
        !(array->meaning.flags & GCD_MEANS_ARRAY) || array->meaning.construct == GCD_IS_SLOT_ARRAY ||
        gcd_hangs_from(t->s, t->way, GCD_ROOT_HANDLE))
        return false;
    while (owner->meaning.flags & GCD_MEANS_ARRAY)
        owner = &t->places[owner->parent];
    for (size_t dump = 0; dump < t->s->dump_count; dump++)
        if (array->series[dump].bytes != array->top.bytes)
            return false;
    return owner->role != GCD_ROLE_CONTAINER &&
           t->pile->bytes * (double)t->entry->series->count <=
               GCD_IN_STEP * t->entry->objects * (double)t->s->series->retained;
}

/* An array that is doubled by hand looks fixed between two doublings, but is then more than half full. The
 * size of an element is known only if it is a reference: then no field names it. */
static gcd_outcome rule_on_fixed_array(trial *t)
{
    const gcd_place *entry = t->entry, *array = &t->places[entry->parent];
    const gcd_type_paths *last = &t->s->last->type_paths;
    size_t name_size = entry->type && array->type ? strlen(entry->type->name) : 0;
    bool holds_references =
        last->has_fields ? last->items[entry->origin].field == GCD_FIELD_NONE
                         : name_size && strncmp(array->type->name, entry->type->name, name_size) == 0 &&
                               strcmp(array->type->name + name_size, "[]") == 0;
    uint64_t used = 0, slots = ep_minus(array->top.bytes, ARRAY_HEADER * array->top.count) / sizeof used;
    for (uint32_t at = t->pile->first_member; at; at = t->places[at].next_member)
        used += t->places[at].parent == entry->parent ? t->places[at].top.count : 0;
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
    if (t->pile->burden || t->heading->waits || gcd_is_subscription(t->s, t->way->entry))
        return GCD_IS_SUSPECT;
    const gcd_place *places = t->places, *at = t->entry, *limited = &places[t->keeper->parent];
    unsigned flags = at->meaning.flags & GCD_MEANS_ARRAY ? at->meaning.flags : 0;
    while (at != t->keeper && !(flags & GCD_MEANS_CALLBACK)) {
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
                     (limited->depth >= t->keeper->depth || !gcd_is_own(t->keeper));
    if (has_limit)
        t->ruling.fullness = fmin(1, (double)limited->state->used / (double)limited->state->limit);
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
                    (double)t->s->series[t->s->dump_count - 2].count >= STAYING.objects;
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
    bool doubles = !t->heading->multiplies && (curve.may_double || (t->is_own && curve.never_falls));
    if (outcome || (doubles && curve.may_double) ||
        (is_even && curve.keeps_growing && !curve.slows && !is_slight))
        return outcome;
    return (curve.keeps_growing || doubles) && !is_slight && t->pile->bytes >= UNEVEN_BYTES ? GCD_IS_SUSPECT
                                                                                            : GCD_UNEVEN;
}

/* Much that keeps arriving, or that makes an array grow, counts wherever it came from. */
static bool has_only_moved(trial *t, bool is_large)
{
    const gcd_place *places = t->places, *array = &places[t->entry->parent];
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
    bool swells = !t->heading->multiplies && !t->heading->fills && t->managed * GCD_IN_STEP < t->pile->bytes;
    return swells && t->managed < gcd_large_growth(t->s) ? LARGE_IN_ANY_HEAP : 0;
}

/* Each call reaches another part of what a library keeps anyway, and then the heap does not grow with it. A
 * few of its objects in no collection are what calls work on, or what stale words on a stack still reach. */
static bool is_borrowed(const trial *t)
{
    bool are_few = t->objects > 0 && t->objects < STAYING.objects && t->way->collection == t->way->entry;
    bool is_level = !t->ruling.curve.always_rises && (double)t->s->heap_growth * GCD_IN_STEP < t->managed;
    return t->heading->root == GCD_ROOT_LOCAL && !t->is_own && t->managed * GCD_IN_STEP > t->pile->bytes &&
           (are_few || is_level);
}

/* To grow a string or an array, a method has the old one and the addition in its locals. */
static bool are_temporaries(const trial *t)
{
    if (t->heading->role != GCD_ROLE_DATA || t->heading->root != GCD_ROOT_LOCAL ||
        gcd_is_object(t->s, t->heading->parent) || (double)t->heading->top.count >= STAYING.objects)
        return false;
    for (const gcd_place *at = t->places; at < t->places + t->s->place_count; at++)
        if (at != t->heading && at->type_number == t->heading->type_number && !at->multiplies &&
            at->bytes > 0 && 2 * at->top.bytes >= t->heading->top.bytes * at->top.count)
            return true;
    return false;
}

static gcd_outcome rule_on_large_growth(const trial *t)
{
    if (t->pile->bytes >= fmin(VAST, MOST_OF_A_HEAP * (double)t->s->last->census.bytes))
        return GCD_IS_SUSPECT;
    bool is_load = t->ruling.follows_load && !outgrows_the_load(t);
    if (is_borrowed(t) || (is_load && (gcd_is_in_a_call(t->s, t->way) || is_per_thread(t, GCD_ROOT_LOCAL))))
        return GCD_IN_A_CALL;
    bool is_of_threads = t->pile->burden || is_per_thread(t, GCD_ROOT_THREAD_STATIC);
    return is_load && is_of_threads ? GCD_PER_THREAD : GCD_IS_SUSPECT;
}

static gcd_outcome rule_on_growth(trial *t)
{
    double min_bytes = (double)t->s->options->min_bytes;
    bool is_large = t->managed >= gcd_large_growth(t->s) || t->pile->bytes >= LARGE_IN_ANY_HEAP;
    if (has_only_moved(t, is_large))
        return GCD_ONLY_MOVED;
    if (!is_large && !t->is_own && t->heading->role <= GCD_ROLE_RUNTIME && !t->ruling.curve.is_steady &&
        passes(t, t->way->holder, GCD_MEANS_TRACING))
        return GCD_MADE_BY_THE_DUMP;
    gcd_outcome limit = limit_of(t);
    double least = limit == GCD_IN_A_POOL ? IN_FLIGHT.bytes : limit ? OWN.bytes : least_native(t);
    if (t->pile->bytes < (t->ruling.least = min_bytes > 0 ? min_bytes : least))
        return GCD_TOO_SMALL;
    if (limit || is_large)
        return limit ? limit : are_temporaries(t) ? GCD_IN_A_CALL : rule_on_large_growth(t);
    if (min_bytes > 0)
        return t->ruling.curve.keeps_growing ? GCD_IS_SUSPECT : GCD_UNEVEN;
    gcd_outcome outcome = rule_on_small_growth(t);
    return !outcome && !t->pile->burden && (is_borrowed(t) || are_temporaries(t)) ? GCD_IN_A_CALL : outcome;
}

static double least_size(const gcd_search *s)
{
    return s->options->min_bytes ? (double)s->options->min_bytes
                                 : fmax(LARGE_STRUCTURE, (double)s->last->census.bytes * GCD_LEAST_SHARE);
}

/* Many objects that are done with are a leak at a size that would say nothing of others. */
static gcd_outcome rule_on_size(trial *t)
{
    if (t->ruling.spent && !t->s->options->min_bytes && !t->ruling.follows_load &&
        t->objects >= IN_FLIGHT.objects && t->pile->bytes >= FOREIGN.bytes && !limit_of(t))
        return GCD_IS_SUSPECT;
    t->ruling.least = fmax(least_size(t->s), t->s->options->min_bytes ? 0 : least_native(t));
    return t->pile->bytes >= t->ruling.least ? limit_of(t) : GCD_TOO_SMALL;
}

/* The heading, or else the highest place that gains with it. A completed task may just keep a value. */
static uint32_t find_spent(const trial *t)
{
    uint32_t found = 0;
    for (uint32_t at = t->pile->first_member; at; at = t->places[at].next_member) {
        const gcd_place *place = &t->places[at];
        bool is_kept_value = place->meaning.construct == GCD_IS_TASK && !place->state->cancelled;
        bool is_spent =
            2 * place->state->disposed > place->top.count || (gcd_is_finished(place) && !is_kept_value);
        if (is_spent && place->multiplies && place->objects * GCD_IN_STEP >= t->objects &&
            place->bytes_below >= t->pile->bytes * GCD_LEAST_SHARE && (!found || place == t->heading))
            found = at;
    }
    return found;
}

/* Subscribers, threads and objects that are done with are in no cache. */
static bool may_be_cache(const trial *t)
{
    if (t->pile->burden || t->ruling.spent || t->ruling.follows_load || gcd_is_own(t->keeper) ||
        gcd_is_subscription(t->s, t->way->entry))
        return false;
    return !t->is_own || (t->keeper->role && t->places[t->way->collection].meaning.construct == GCD_IS_MAP);
}

/* In a single dump, state is the only evidence of a fault, and libraries have large tables. */
static double weight_of(const trial *t)
{
    double weight = t->pile->bytes + (t->pile->burden > GCD_POOL_THREADS ? t->objects * UNSEEN_BYTES : 0);
    if (t->s->dump_count > 1)
        return t->ruling.confidence == GCD_CONFIDENCE_HIGH ? SURE_FACTOR * weight : weight;
    weight *= t->ruling.may_be_cache || t->s->options->min_bytes ? 1 : SURE_FACTOR;
    return weight +
           (t->ruling.spent && !t->ruling.outcome ? SURE_FACTOR * (double)t->s->last->census.bytes : 0);
}

static gcd_ruling rule_on(const gcd_search *s, uint32_t number)
{
    const gcd_pile *pile = &s->piles[number];
    const gcd_figures *first = gcd_pile_series(s, pile), *last = first + s->dump_count - 1;
    const gcd_place *places = s->places, *heading = &places[pile->way.end];
    trial t = {s, pile, &pile->way, places, heading, .ruling = {.pile = number, .fullness = -1}};
    t.entry = &places[t.way->entry];
    t.keeper = &places[t.way->keeper];
    t.objects = (double)gcd_difference(last > first ? first->count : 0, last->count);
    t.managed = (double)gcd_difference(last > first ? first->bytes : 0, last->bytes);
    gcd_ruling *r = &t.ruling;
    t.is_own = gcd_is_own(heading) || gcd_is_own(&places[t.way->holder]) ||
               (pile->bytes >= OWN.bytes && gcd_is_own_holder(s, t.way->holder));
    r->follows_load = follows_load(&t);
    r->spent = find_spent(&t);
    r->may_be_cache = may_be_cache(&t);
    if (last > first) {
        uint64_t all = gcd_type_series(&s->aligned, heading->type_number)[last - first].count;
        r->curve = gcd_curve_of(s, heading->multiplies ? GCD_BY_COUNT : GCD_BY_RETAINED);
        r->stays = s->aligned.types[heading->type_number].kept_share >= GCD_KEPT && 2 * last->count >= all;
        r->may_own_native = !s->has_native && !pile->burden && pile->flags & GCD_MEANS_OWNS_NATIVE &&
                            t.is_own && !r->follows_load && r->curve.is_steady &&
                            t.objects >= STAYING.objects;
    }
    r->outcome = last > first ? rule_on_growth(&t) : rule_on_size(&t);
    bool is_doubtful = r->curve.slows || heading->fills || r->may_be_cache || r->may_be_fixed ||
                       r->has_moved || pile->burden == GCD_POOL_THREADS;
    bool is_enough = r->follows_load ? t.objects >= OWN_IN_FLIGHT.objects
                                     : r->curve.is_steady || t.objects >= STAYING.objects;
    bool is_sure = s->dump_count > 2 && r->curve.always_rises && !is_doubtful && (r->stays || is_enough);
    if (r->outcome == GCD_IS_SUSPECT)
        r->confidence = is_sure ? GCD_CONFIDENCE_HIGH : GCD_CONFIDENCE_MEDIUM;
    r->weight = weight_of(&t);
    return *r;
}

static int compare_rulings(const void *left, const void *right)
{
    const gcd_ruling *a = left, *b = right;
    return (a->weight != b->weight ? a->weight > b->weight : a->pile < b->pile) ? -1 : 1;
}

bool gcd_judge(gcd_search *s, bool by_peak)
{
    gcd_gather_piles(s, by_peak);
    bool ok = gcd_join_piles(s);
    s->ruling_count = 0;
    for (uint32_t pile = 1; ok && pile < s->pile_count; pile++)
        if (s->piles[pile].leader == pile && s->piles[pile].bytes > 0)
            s->rulings[s->ruling_count++] = rule_on(s, pile);
    qsort(s->rulings, s->ruling_count, sizeof *s->rulings, compare_rulings);
    return ok;
}

char *gcd_word_limits(const gcd_search *s)
{
    ep_buffer text = {0};
    if (s->options->min_bytes || s->dump_count == 1)
        ep_buffer_printf(&text, "A suspect must %s %s%s.", s->dump_count == 1 ? "hold" : "gain",
                         gcd_bytes_text((uint64_t)least_size(s)).text,
                         s->options->min_bytes ? "" : ", or be many objects that are done with");
    else
        ep_buffer_printf(
            &text,
            "A suspect must gain %s; or keep growing, and gain %s in the application's objects, "
            "%s in others, or %s in what follows the load.",
            gcd_bytes_text((uint64_t)gcd_large_growth(s)).text, gcd_bytes_text((uint64_t)OWN.bytes).text,
            gcd_bytes_text((uint64_t)FOREIGN.bytes).text, gcd_bytes_text((uint64_t)IN_FLIGHT.bytes).text);
    return ep_buffer_take_string(&text);
}
