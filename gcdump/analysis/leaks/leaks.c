/* Runs the search, and sorts its findings into lists whose figures add up. */
#include "gcdump/analysis/leaks/leaks.h"

#include <stdlib.h>

#include "gcdump/analysis/leaks/search.h"
#include "gcdump/heap/large_array.h"

#define MOST_FINDINGS 1000 /* In each list: a bound on time and memory for any input. */
#define MOST_WITH_CODE 50
#define MOST_MINOR 20 /* More would not be read. */
#define MOST_LARGEST 5
#define LEAST_MINOR_BYTES 4096
#define LEAST_LARGEST_SHARE 0.02 /* Of the heap. */

/* A dump that did not measure native memory has that of the one before, or else of the first that did. */
static void fill_in_native(gcd_search *s)
{
    size_t first = 0;
    while (first < s->dump_count && !s->summaries[first].has_native_owners)
        first++;
    for (size_t dump = 0, known = first; first < s->dump_count && dump < s->dump_count; dump++) {
        known = s->summaries[dump].has_native_owners ? dump : known;
        s->has_native = known > first;
        for (uint32_t path = 0; known != dump && path < s->aligned.type_path_count; path++)
            gcd_type_path_series(&s->aligned, path)[dump].native =
                gcd_type_path_series(&s->aligned, path)[known].native;
    }
}

/* Up to the first rulings. End the search either way. */
static bool start_search(gcd_search *s, const gcd_summary *summaries, size_t count,
                         const gcd_leaks_options *options)
{
    const gcd_summary *last = &summaries[count - 1];
    *s = (gcd_search){.options = options,
                      .summaries = summaries,
                      .last = last,
                      .dump_count = count,
                      .heap_growth = gcd_difference(summaries->census.bytes, last->census.bytes),
                      .application = gcd_application_of(last, options),
                      .series = calloc(count, sizeof *s->series)};
    if (!s->series || !gcd_align(summaries, count, false, &s->aligned))
        return false;
    fill_in_native(s);
    size_t room = (s->place_count = s->aligned.type_path_count) + (size_t)1;
    return (s->places = gcd_large_array(room, sizeof *s->places)) &&
           (s->states = gcd_large_array(room, sizeof *s->states)) &&
           (s->piles = gcd_large_array(2 * room, sizeof *s->piles)) &&
           (s->rulings = gcd_large_array(2 * room, sizeof *s->rulings)) && gcd_describe_places(s) &&
           gcd_judge(s, false);
}

static void end_search(gcd_search *s)
{
    gcd_alignment_free(&s->aligned);
    for (uint32_t place = 0; s->places && place < s->place_count; place++)
        free(s->places[place].method);
    GCD_FREE_EACH(s->places, s->states, s->piles, s->rulings, s->series);
}

/* The steps above the holder are left out: they are an accident of how it is reached. */
static bool is_ignored(const gcd_suspect *suspect, const gcd_leaks_options *options)
{
    const char *texts[] = {suspect->type->name, suspect->heading, suspect->held_by, suspect->library,
                           suspect->holder > 0 ? suspect->path.steps[suspect->holder].type : NULL};
    for (size_t i = 0; i < options->ignored_count; i++)
        for (const char **text = texts; text < texts + EP_COUNT_OF(texts); text++)
            if ((*text && strcasestr(*text, options->ignored[i])) ||
                (suspect->pattern && strcasecmp(suspect->pattern->name, options->ignored[i]) == 0))
                return true;
    return false;
}

typedef struct list {
    gcd_suspect **items;
    size_t *count, limit;
    int64_t *growth; /* NULL if it is in no sum. */
    size_t capacity;
} list;

/* Moves the suspect, unless it fails. */
static bool append(list *to, const gcd_search *s, const gcd_ruling *ruling, gcd_suspect *suspect)
{
    if (!(suspect->reason = gcd_word_reason(s, ruling, suspect)) ||
        !ep_array_reserve(to->items, &to->capacity, *to->count + 1, sizeof *suspect))
        return false;
    if (to->growth)
        *to->growth += suspect->growth;
    (*to->items)[(*to->count)++] = *suspect;
    return true;
}

static bool is_minor(const gcd_search *s, const gcd_ruling *ruling)
{
    const gcd_pile *pile = &s->piles[ruling->pile];
    bool is_own =
        gcd_is_own(&s->places[pile->way.end]) && !ruling->follows_load && ruling->curve.always_rises;
    return s->dump_count > 1 && ruling->outcome < GCD_MADE_BY_THE_DUMP &&
           (pile->bytes >= LEAST_MINOR_BYTES || is_own);
}

static bool list_findings(gcd_search *s, gcd_leaks *leaks)
{
    list suspects = {&leaks->suspects, &leaks->suspect_count, MOST_FINDINGS, &leaks->growth, 0};
    list bounded = {&leaks->bounded, &leaks->bounded_count, MOST_FINDINGS, &leaks->bounded_growth, 0};
    list minor = {&leaks->minor, &leaks->minor_count, MOST_MINOR, &leaks->minor_growth, 0};
    list dropped = {&leaks->dropped, &leaks->dropped_count, s->options->explain ? MOST_FINDINGS : 0, NULL, 0};
    bool ok =
        (leaks->suspect_of_type_path = gcd_large_array(s->last->type_paths.count, sizeof(uint32_t))) != NULL;
    for (gcd_ruling *ruling = s->rulings; ok && ruling < s->rulings + s->ruling_count; ruling++) {
        list *to = ruling->outcome == GCD_IS_SUSPECT                        ? &suspects
                   : gcd_is_bounded(ruling->outcome)                        ? &bounded
                   : is_minor(s, ruling) && leaks->minor_count < MOST_MINOR ? &minor
                                                                            : &dropped;
        if (*to->count >= to->limit)
            continue;
        gcd_suspect suspect;
        if ((ok = gcd_describe(s, ruling, &suspect)) && to != &dropped && is_ignored(&suspect, s->options)) {
            s->ignored_count++;
            leaks->ignored_growth += suspect.growth;
            ruling->outcome = GCD_IGNORED;
            suspect.confidence = GCD_CONFIDENCE_LOW;
            to = &dropped;
        }
        s->piles[ruling->pile].suspect = to == &suspects ? (uint32_t)leaks->suspect_count + 1 : 0;
        bool wants_code = to == &suspects && leaks->suspect_count < MOST_WITH_CODE;
        if (!(ok = ok && (!wants_code || gcd_find_code(s, ruling, &suspect)) &&
                   append(to, s, ruling, &suspect)))
            gcd_suspect_free(&suspect);
    }
    for (uint32_t path = 0; ok && path < s->last->type_paths.count; path++) {
        const gcd_place *place = &s->places[s->aligned.last_paths[path]];
        leaks->suspect_of_type_path[path] =
            (place->role ? s->piles[s->piles[place->pile].leader].suspect : 0) - 1;
    }
    return ok;
}

/* What is gone by the last dump is known by the nearest object that is still there. */
static bool head_by_a_survivor(gcd_search *s, gcd_pile *pile)
{
    uint32_t at = pile->way.end;
    while (at && !s->places[at].origin)
        at = s->places[at].parent;
    if (at != pile->way.end)
        pile->way = gcd_way_to(s, pile->named = at);
    return gcd_is_object(s, at) && s->places[pile->named].origin;
}

/* `holder` may be NULL. */
static bool raise_gate(gcd_leaks *leaks, int64_t rise, const char *what, const char *holder, size_t from,
                       size_t to)
{
    if (rise <= leaks->gated_growth)
        return true;
    ep_buffer text = {0};
    ep_buffer_printf(&text, "%s%s%s", what, holder ? ", held by " : "", holder ? holder : "");
    if (from > 0 || to + 1 < leaks->dump_count)
        ep_buffer_printf(&text, ", from dump %zu to dump %zu", from + 1, to + 1);
    free(leaks->gated_by);
    leaks->gated_growth = rise;
    return (leaks->gated_by = ep_buffer_take_string(&text)) != NULL;
}

/* A rise between two dumps stays one whatever dumps are added, so the gate goes by the largest. */
static bool gate_by_rises(gcd_search *s, gcd_leaks *leaks)
{
    gcd_figures *sum = calloc(s->dump_count, sizeof *sum); /* Of the large ones. */
    size_t from = 0, to = s->dump_count - 1;
    bool ok = sum && gcd_judge(s, true);
    for (size_t i = 0; ok && i < leaks->bounded_count; i++)
        ok = raise_gate(leaks, leaks->bounded[i].growth, leaks->bounded[i].heading, leaks->bounded[i].held_by,
                        from, to);
    for (const gcd_ruling *ruling = s->rulings; ok && ruling < s->rulings + s->ruling_count; ruling++) {
        gcd_pile *pile = &s->piles[ruling->pile];
        int64_t rise = gcd_largest_rise(gcd_pile_series(s, pile), s->dump_count, &from, &to);
        bool is_large = (double)rise >= gcd_large_growth(s);
        if (ruling->outcome >= GCD_MADE_BY_THE_DUMP || (rise <= leaks->gated_growth && !is_large))
            continue;
        gcd_suspect suspect = {0};
        bool is_known = head_by_a_survivor(s, pile);
        ok = !is_known || gcd_describe(s, ruling, &suspect);
        if (ok && !(is_known && is_ignored(&suspect, s->options))) {
            for (size_t dump = 0; is_large && dump < s->dump_count; dump++)
                gcd_figures_add(&sum[dump], &s->series[dump]);
            ok = raise_gate(leaks, rise, is_known ? suspect.heading : "objects that are gone again",
                            suspect.held_by, from, to);
        }
        gcd_suspect_free(&suspect);
    }
    int64_t together = ok ? gcd_largest_rise(sum, s->dump_count, &from, &to) : 0;
    free(sum);
    return ok && raise_gate(leaks, together, "several structures together", NULL, from, to);
}

/* A list between two doublings is flat, so where nothing is blamed the user should see what is large. */
static bool list_largest(const gcd_summary *last, gcd_leaks_options by_size, gcd_leaks *leaks)
{
    by_size.min_bytes = (uint64_t)((double)last->census.bytes * LEAST_LARGEST_SHARE) + 1;
    list largest = {&leaks->largest, &leaks->largest_count, MOST_LARGEST, NULL, 0};
    gcd_search s;
    bool ok = start_search(&s, last, 1, &by_size);
    for (size_t i = 0; ok && i < s.ruling_count && leaks->largest_count < MOST_LARGEST; i++) {
        if (s.rulings[i].outcome == GCD_TOO_SMALL)
            continue;
        gcd_suspect suspect;
        s.rulings[i].confidence = GCD_CONFIDENCE_LOW;
        ok = gcd_describe(&s, &s.rulings[i], &suspect);
        free(suspect.pattern); /* Size alone is no evidence of a fault. */
        suspect.pattern = NULL;
        if (!(ok = ok && append(&largest, &s, &s.rulings[i], &suspect)))
            gcd_suspect_free(&suspect);
    }
    end_search(&s);
    return ok;
}

gcd_application gcd_application_of(const gcd_summary *summary, const gcd_leaks_options *options)
{
    return (gcd_application){summary->runtime,
                             options->applications,
                             options->application_count,
                             {summary->product, strlen(summary->product)},
                             summary->own_modules};
}

static bool sum_up(gcd_search *s, gcd_leaks *leaks)
{
    leaks->heap_growth = s->heap_growth;
    leaks->unexplained = leaks->heap_growth - leaks->growth - leaks->bounded_growth - leaks->minor_growth;
    for (size_t i = 0; i < leaks->suspect_count; i++)
        leaks->native_growth += leaks->suspects[i].native_growth;
    leaks->gated_growth = leaks->growth + leaks->native_growth;
    leaks->lacks_application = s->options->application_count > 0;
    for (uint32_t type = 0; leaks->lacks_application && type < s->last->type_count; type++)
        leaks->lacks_application = gcd_owner_of_type(&s->application, &s->last->types[type],
                                                     s->last->meanings[type]) != GCD_BY_APPLICATION;
    if (s->dump_count <= 2)
        leaks->caveat = s->dump_count == 1
                            ? "One dump shows what is large, not what grows. Give three, taken under load."
                            : "Two dumps cannot tell a leak from a cache that is filling. A third can.";
    if (!(leaks->limits = gcd_word_limits(s)) || !(leaks->verdict = gcd_word_verdict(s, leaks)))
        return false;
    int64_t rest = leaks->minor_growth + leaks->unexplained - leaks->ignored_growth;
    return s->dump_count == 1 ||
           (gate_by_rises(s, leaks) &&
            ((double)rest < gcd_large_growth(s) ||
             raise_gate(leaks, leaks->growth + rest, "the live heap", NULL, 0, s->dump_count - 1)));
}

bool gcd_leaks_find(const gcd_summary *summaries, size_t count, const gcd_leaks_options *options,
                    gcd_leaks *leaks, ep_error *error)
{
    static const gcd_leaks_options defaults = {0};
    options = options ? options : &defaults;
    *leaks = (gcd_leaks){.dump_count = count, .is_explained = options->explain};
    if (count == 0)
        return ep_fail(error, EP_E_ARGUMENT, "a search for leaks needs at least one dump");
    gcd_search s;
    bool ok = start_search(&s, summaries, count, options) &&
              gcd_open_program(s.last->code, options->sysroot, &s.application) && list_findings(&s, leaks) &&
              sum_up(&s, leaks);
    end_search(&s);
    if (ok && (leaks->suspect_count > 0 || list_largest(s.last, *options, leaks)))
        return true;
    gcd_leaks_free(leaks);
    return ep_fail_memory(error, "the search for leaks");
}

static void free_list(gcd_suspect *items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        gcd_suspect_free(&items[i]);
    free(items);
}

void gcd_leaks_free(gcd_leaks *leaks)
{
    free_list(leaks->suspects, leaks->suspect_count);
    free_list(leaks->bounded, leaks->bounded_count);
    free_list(leaks->minor, leaks->minor_count);
    free_list(leaks->dropped, leaks->dropped_count);
    free_list(leaks->largest, leaks->largest_count);
    GCD_FREE_EACH(leaks->suspect_of_type_path, leaks->gated_by, leaks->verdict, leaks->limits);
    *leaks = (gcd_leaks){0};
}
