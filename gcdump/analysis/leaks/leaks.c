/* Runs the search, and sorts its findings into lists whose figures add up. */
#include "gcdump/analysis/leaks/leaks.h"

#include <math.h>
#include <stdlib.h>

#include "gcdump/analysis/leaks/search.h"
#include "gcdump/heap/large_array.h"

#define MOST_FINDINGS 1000 /* In each list: a bound on time and memory for any input. */
#define MOST_WITH_CODE 50
#define MOST_MINOR 20 /* More would not be read. */
#define MOST_LARGEST 5
#define LEAST_MINOR_BYTES 4096
#define LEAST_LARGEST_SHARE 0.02 /* Of the heap. */

typedef struct run {
    gcd_search s;
    gcd_ruling *rulings; /* Of the leaders, weightiest first. */
    size_t ruling_count;
    gcd_figures *series, *sum; /* Scratch, by dump. */
} run;

/* A dump that did not measure native memory has that of the one before, or else of the first that did. */
static void fill_in_native(gcd_search *s, const gcd_summary *summaries)
{
    size_t known = 0, first;
    while (known < s->dump_count && !summaries[known].has_native_owners)
        known++;
    first = known;
    for (size_t dump = 0; known < s->dump_count && dump < s->dump_count; dump++) {
        known = summaries[dump].has_native_owners ? dump : known;
        for (uint32_t path = 0; known != dump && path < s->place_count; path++)
            gcd_type_path_series(&s->aligned, path)[dump].native =
                gcd_type_path_series(&s->aligned, path)[known].native;
    }
    s->has_native = known > first;
}

static bool start_run(run *r, const gcd_summary *summaries, size_t count, const gcd_leaks_options *options)
{
    const gcd_summary *last = &summaries[count - 1], **pointers = calloc(count, sizeof(gcd_summary *));
    *r = (run){.s = {.options = options,
                     .last = last,
                     .dump_count = count,
                     .heap_growth = (int64_t)(last->census.bytes - summaries->census.bytes),
                     .times = calloc(count, sizeof(uint64_t)),

                     .application = gcd_application_of(last, options)},
               .series = calloc(count, sizeof(gcd_figures)),
               .sum = calloc(count, sizeof(gcd_figures))};
    bool ok = pointers && r->s.times && r->series && r->sum, is_timed = true;
    for (size_t dump = 0; ok && dump < count; dump++) {
        pointers[dump] = &summaries[dump];
        is_timed &= (r->s.times[dump] = summaries[dump].time_unix_ms) > 0;
    }
    if (!is_timed) {
        free(r->s.times);
        r->s.times = NULL;
    }
    ok = ok && gcd_align(pointers, count, GCD_MATCH_GROWTH, &r->s.aligned) && gcd_describe_places(&r->s) &&
         (r->rulings = gcd_large_array(2 * (size_t)r->s.place_count, sizeof *r->rulings));
    free((void *)pointers);
    if (ok)
        fill_in_native(&r->s, summaries);
    return ok;
}

static void end_run(run *r)
{
    gcd_alignment_free(&r->s.aligned);
    free(r->s.times);
    free(r->s.places);
    free(r->s.states);
    free(r->s.piles);
    free(r->rulings);
    free(r->series);
    free(r->sum);
}

static int compare_rulings(const void *left, const void *right)
{
    const gcd_ruling *a = left, *b = right;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return a->pile < b->pile ? -1 : 1;
}

static bool judge_piles(run *r, bool by_peak)
{
    gcd_gather_piles(&r->s, by_peak);
    if (!gcd_join_piles(&r->s))
        return false;
    r->ruling_count = 0;
    for (uint32_t pile = 1; pile < r->s.pile_count; pile++) {
        if (r->s.piles[pile].leader != pile || r->s.piles[pile].bytes <= 0)
            continue;
        gcd_pile_series(&r->s, &r->s.piles[pile], r->series);
        r->rulings[r->ruling_count++] = gcd_judge(&r->s, pile, r->series);
    }
    qsort(r->rulings, r->ruling_count, sizeof *r->rulings, compare_rulings);
    return true;
}

static bool describe(run *r, const gcd_ruling *ruling, gcd_suspect *suspect)
{
    gcd_pile_series(&r->s, &r->s.piles[ruling->pile], r->series);
    if (gcd_describe(&r->s, ruling, r->series, suspect))
        return true;
    gcd_suspect_free(suspect);
    return false;
}

static bool holds(const char *text, const char *part)
{
    return text && strcasestr(text, part);
}

/* The steps above the holder are left out: they are an accident of how it is reached. */
static bool is_ignored(const gcd_suspect *suspect, const gcd_leaks_options *options)
{
    for (size_t i = 0; i < options->ignored_count; i++) {
        const char *part = options->ignored[i];
        if (holds(suspect->type->name, part) || holds(suspect->heading, part) ||
            holds(suspect->held_by, part) || holds(suspect->library, part) ||
            (suspect->pattern && strcasecmp(suspect->pattern->name, part) == 0) ||
            (suspect->holder > 0 && holds(suspect->path.steps[suspect->holder].type, part)))
            return true;
    }
    return false;
}

typedef struct list {
    gcd_suspect **items;
    size_t *count, limit;
    int64_t *growth; /* NULL if it is in no sum. */
    size_t capacity;
} list;

/* Takes the suspect either way. */
static bool append(list *to, const run *r, const gcd_ruling *ruling, gcd_suspect *suspect)
{
    if ((suspect->reason = gcd_word_reason(&r->s, ruling, suspect)) &&
        ep_array_reserve(to->items, &to->capacity, *to->count + 1, sizeof *suspect)) {
        (*to->items)[(*to->count)++] = *suspect;
        if (to->growth)
            *to->growth += suspect->growth;
        return true;
    }
    gcd_suspect_free(suspect);
    return false;
}

static bool is_minor(const run *r, const gcd_ruling *ruling)
{
    const gcd_pile *pile = &r->s.piles[ruling->pile];
    bool is_own =
        gcd_is_own(&r->s.places[pile->way.end]) && !ruling->follows_load && ruling->curve.always_rises;
    return r->s.dump_count > 1 && ruling->outcome < GCD_MADE_BY_THE_DUMP &&
           (pile->bytes >= LEAST_MINOR_BYTES || is_own);
}

static bool list_findings(run *r, gcd_leaks *leaks, size_t *ignored_count)
{
    list suspects = {&leaks->suspects, &leaks->suspect_count, MOST_FINDINGS, &leaks->growth, 0};
    list bounded = {&leaks->bounded, &leaks->bounded_count, MOST_FINDINGS, &leaks->bounded_growth, 0};
    list minor = {&leaks->minor, &leaks->minor_count, MOST_MINOR, &leaks->minor_growth, 0};
    list dropped = {&leaks->dropped, &leaks->dropped_count, r->s.options->explain ? MOST_FINDINGS : 0, NULL,
                    0};
    uint32_t *numbers = gcd_large_array(r->s.pile_count, sizeof *numbers); /* Of the suspects, from 1. */
    leaks->suspect_of_type_path = gcd_large_array(r->s.last->type_paths.count, sizeof(uint32_t));
    bool ok = numbers && leaks->suspect_of_type_path;
    for (gcd_ruling *ruling = r->rulings; ok && ruling < r->rulings + r->ruling_count; ruling++) {
        list *to = ruling->outcome == GCD_IS_SUSPECT                        ? &suspects
                   : gcd_is_bounded(ruling->outcome)                        ? &bounded
                   : is_minor(r, ruling) && leaks->minor_count < MOST_MINOR ? &minor
                                                                            : &dropped;
        gcd_suspect suspect;
        if (*to->count >= to->limit || !(ok = describe(r, ruling, &suspect)))
            continue;
        if (to != &dropped && is_ignored(&suspect, r->s.options)) {
            ++*ignored_count;
            leaks->ignored_growth += suspect.growth;
            ruling->outcome = GCD_IGNORED;
            suspect.confidence = GCD_CONFIDENCE_LOW;
            to = &dropped;
        }
        numbers[ruling->pile] = to == &suspects ? (uint32_t)leaks->suspect_count + 1 : 0;
        ok = append(to, r, ruling, &suspect) &&
             (to != &suspects || leaks->suspect_count > MOST_WITH_CODE ||
              gcd_find_code(&r->s, ruling, &leaks->suspects[leaks->suspect_count - 1]));
    }
    for (uint32_t path = 0; ok && path < r->s.last->type_paths.count; path++) {
        const gcd_place *place = &r->s.places[r->s.aligned.last_paths[path]];
        leaks->suspect_of_type_path[path] = (place->role ? numbers[r->s.piles[place->pile].leader] : 0) - 1;
    }
    free(numbers);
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

static bool gate_by(gcd_leaks *leaks, int64_t rise, const gcd_suspect *what, size_t from, size_t to)
{
    ep_buffer text = {0};
    ep_buffer_printf(&text, "%s%s%s", what->heading, what->held_by ? ", held by " : "",
                     what->held_by ? what->held_by : "");
    if (from > 0 || to + 1 < leaks->dump_count)
        ep_buffer_printf(&text, ", from dump %zu to dump %zu", from + 1, to + 1);
    free(leaks->gated_by);
    leaks->gated_growth = rise;
    return (leaks->gated_by = ep_buffer_take_string(&text)) != NULL;
}

#define CALLED(words) (&(gcd_suspect){.heading = (char *)(words)})

/* A rise between two dumps stays one whatever dumps are added, so the gate goes by the largest. */
static bool find_largest_rise(run *r, gcd_leaks *leaks)
{
    gcd_search *s = &r->s;
    size_t from, to;
    bool ok = judge_piles(r, true);
    for (const gcd_ruling *ruling = r->rulings; ok && ruling < r->rulings + r->ruling_count; ruling++) {
        gcd_pile_series(s, &s->piles[ruling->pile], r->series);
        int64_t rise = gcd_largest_rise(r->series, s->dump_count, &from, &to);
        bool is_large = (double)rise >= gcd_large_growth(s);
        if (ruling->outcome >= GCD_MADE_BY_THE_DUMP || (rise <= leaks->gated_growth && !is_large))
            continue;
        gcd_suspect suspect = {0};
        bool is_known = head_by_a_survivor(s, &s->piles[ruling->pile]);
        if (is_known && !(ok = describe(r, ruling, &suspect)))
            break;
        if (!is_known || !is_ignored(&suspect, s->options)) {
            for (size_t dump = 0; is_large && dump < s->dump_count; dump++)
                gcd_figures_add(&r->sum[dump], &r->series[dump]);
            if (rise > leaks->gated_growth)
                ok = gate_by(leaks, rise, is_known ? &suspect : CALLED("objects that are gone again"), from,
                             to);
        }
        gcd_suspect_free(&suspect);
    }
    int64_t together = gcd_largest_rise(r->sum, s->dump_count, &from, &to);
    return ok && (together <= leaks->gated_growth ||
                  gate_by(leaks, together, CALLED("several structures together"), from, to));
}

static bool add_up(run *r, gcd_leaks *leaks)
{
    leaks->heap_growth = r->s.heap_growth;
    leaks->unexplained = leaks->heap_growth - leaks->growth - leaks->bounded_growth - leaks->minor_growth;
    leaks->gated_growth = leaks->growth;
    for (size_t i = 0; i < leaks->suspect_count; i++)
        leaks->gated_growth += leaks->suspects[i].native_growth;
    int64_t rest = leaks->minor_growth + leaks->unexplained - leaks->ignored_growth;
    return r->s.dump_count == 1 ||
           (find_largest_rise(r, leaks) &&
            ((double)rest < gcd_large_growth(&r->s) || leaks->growth + rest <= leaks->gated_growth ||
             gate_by(leaks, leaks->growth + rest, CALLED("the live heap"), 0, leaks->dump_count - 1)));
}

/* A list between two doublings is flat, so where nothing is blamed the user should see what is large. */
static bool list_largest(const gcd_summary *last, const gcd_leaks_options *options, gcd_leaks *leaks)
{
    gcd_leaks_options by_size = *options;
    by_size.min_bytes = (uint64_t)((double)last->census.bytes * LEAST_LARGEST_SHARE) + 1;
    list largest = {&leaks->largest, &leaks->largest_count, MOST_LARGEST, NULL, 0};
    run r;
    bool ok = start_run(&r, last, 1, &by_size) && judge_piles(&r, false);
    for (size_t i = 0; ok && i < r.ruling_count && leaks->largest_count < MOST_LARGEST; i++) {
        gcd_suspect suspect;
        r.rulings[i].confidence = GCD_CONFIDENCE_LOW;
        if (r.rulings[i].outcome == GCD_TOO_SMALL || !(ok = describe(&r, &r.rulings[i], &suspect)))
            continue;
        free(suspect.pattern); /* Size alone is no evidence of a fault. */
        suspect.pattern = NULL;
        ok = append(&largest, &r, &r.rulings[i], &suspect);
    }
    end_run(&r);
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

static bool word_result(const gcd_search *s, size_t ignored_count, gcd_leaks *leaks)
{
    leaks->lacks_application = s->options->application_count > 0;
    for (uint32_t type = 0; leaks->lacks_application && type < s->last->type_count; type++)
        leaks->lacks_application = gcd_owner_of_type(&s->application, &s->last->types[type],
                                                     s->last->meanings[type]) != GCD_BY_APPLICATION;
    if (s->dump_count <= 2)
        leaks->caveat = s->dump_count == 1
                            ? "One dump shows what is large, not what grows. Give three, taken under load."
                            : "Two dumps cannot tell a leak from a cache that is filling. A third can.";
    ep_buffer limits = {0};
    gcd_put_limits(&limits, s);
    return (leaks->limits = ep_buffer_take_string(&limits)) &&
           (leaks->verdict = gcd_word_verdict(s, leaks, ignored_count));
}

bool gcd_leaks_find(const gcd_summary *summaries, size_t count, const gcd_leaks_options *options,
                    gcd_leaks *leaks, ep_error *error)
{
    static const gcd_leaks_options defaults = {0};
    options = options ? options : &defaults;
    *leaks = (gcd_leaks){.dump_count = count, .is_explained = options->explain};
    if (count == 0)
        return ep_fail(error, EP_E_ARGUMENT, "a search for leaks needs at least one dump");
    run r;
    size_t ignored_count = 0;
    bool ok = start_run(&r, summaries, count, options) &&
              gcd_open_program(r.s.last->code, options->sysroot, &r.s.application) &&
              judge_piles(&r, false) && list_findings(&r, leaks, &ignored_count) && add_up(&r, leaks) &&
              word_result(&r.s, ignored_count, leaks);
    end_run(&r);
    if (ok && (leaks->suspect_count > 0 || list_largest(&summaries[count - 1], options, leaks)))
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
    free(leaks->suspect_of_type_path);
    free(leaks->gated_by);
    free(leaks->verdict);
    free(leaks->limits);
    *leaks = (gcd_leaks){0};
}

const char *gcd_confidence_name(gcd_confidence confidence)
{
    static const char *const names[] = {"low", "medium", "high"};
    return names[confidence];
}
