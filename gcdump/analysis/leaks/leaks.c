/* Runs the stages: match, grow, group, blame, filter and explain. */
#include "gcdump/analysis/leaks/leaks.h"

#include <stdlib.h>

#include "gcdump/analysis/compare/policy.h"
#include "gcdump/analysis/leaks/explain.h"
#include "gcdump/heap/large_array.h"

typedef struct search {
    const gcd_leaks_options *options;
    gcd_application application;
    gcd_allocations allocations;
    gcd_matched matched;
    gcd_growth *growth;
    gcd_groups groups;
    gcd_blame blame;
    gcd_ruling *rulings;  /* By candidate. */
    uint32_t *ranked;     /* The candidates, most likely first. */
    uint32_t *paths;      /* Those that are in a group, by leader and then by type. */
    uint32_t *first_path; /* By candidate, and one more. */
    size_t ignored_count;
} search;

/* A suspect with less evidence must be this many times larger to come first. */
#define CONFIDENCE_FACTOR 4

static double rank_of(const gcd_ruling *ruling)
{
    return ruling->weight * (ruling->confidence == GCD_CONFIDENCE_HIGH ? CONFIDENCE_FACTOR : 1);
}

static int compare_candidates(const void *left, const void *right, void *context)
{
    const gcd_ruling *rulings = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    if (rank_of(&rulings[a]) != rank_of(&rulings[b]))
        return rank_of(&rulings[a]) > rank_of(&rulings[b]) ? -1 : 1;
    return a < b ? -1 : 1;
}

static uint32_t leader_at(const search *s, uint32_t path)
{
    return s->blame.items[s->groups.members[path].group].leader;
}

static int compare_paths(const void *left, const void *right, void *context)
{
    const search *s = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    if (leader_at(s, a) != leader_at(s, b))
        return leader_at(s, a) < leader_at(s, b) ? -1 : 1;
    if (s->matched.paths[a].type != s->matched.paths[b].type)
        return s->matched.paths[a].type < s->matched.paths[b].type ? -1 : 1;
    return a < b ? -1 : 1;
}

static bool rank_candidates(search *s)
{
    uint32_t count = s->blame.count, path_count = 0;
    s->rulings = gcd_large_array(count, sizeof *s->rulings);
    s->ranked = gcd_large_array(count, sizeof *s->ranked);
    s->paths = gcd_large_array(s->matched.path_count, sizeof *s->paths);
    s->first_path = gcd_large_array(count + 1, sizeof *s->first_path);
    if (!s->rulings || !s->ranked || !s->paths || !s->first_path)
        return false;
    for (uint32_t path = 1; path < s->matched.path_count; path++) {
        if (s->groups.members[path].group != GCD_NO_GROUP && gcd_is_object(&s->groups, path)) {
            s->paths[path_count++] = path;
            s->first_path[leader_at(s, path) + 1]++;
        }
    }
    for (uint32_t index = 0; index < count; index++) {
        s->rulings[index] = gcd_filter(&s->blame, index, s->options);
        s->ranked[index] = index;
        s->first_path[index + 1] += s->first_path[index];
    }
    qsort_r(s->ranked, count, sizeof *s->ranked, compare_candidates, s->rulings);
    qsort_r(s->paths, path_count, sizeof *s->paths, compare_paths, s);
    return true;
}

static bool start_search(search *s, const gcd_summary *summaries, size_t count,
                         const gcd_leaks_options *options)
{
    const gcd_summary *last = &summaries[count - 1];
    *s = (search){.options = options, .application = gcd_application_of(last, options)};
    ep_error error = {0};
    /* Damaged samples are no reason to withhold the suspects. */
    if (last->allocations.size > 0 &&
        !gcd_allocations_unpack(last->allocations.bytes, last->allocations.size, &s->allocations, &error) &&
        error.status == EP_E_MEMORY)
        return false;
    return gcd_match(summaries, count, &s->application, &s->matched) && (s->growth = gcd_grow(&s->matched)) &&
           gcd_group_paths(&s->matched, s->growth, &s->groups) && gcd_assign_blame(&s->groups, &s->blame) &&
           rank_candidates(s);
}

static void end_search(search *s)
{
    gcd_allocations_free(&s->allocations);
    gcd_matched_free(&s->matched);
    free(s->growth);
    gcd_groups_free(&s->groups);
    free(s->blame.items);
    free(s->rulings);
    free(s->ranked);
    free(s->paths);
    free(s->first_path);
}

static gcd_case case_of(const search *s, uint32_t index)
{
    const gcd_candidate *candidate = &s->blame.items[index];
    bool leads = candidate->leader == index;
    return (gcd_case){&s->blame,
                      &s->groups,
                      candidate,
                      s->rulings[index],
                      leads ? &s->paths[s->first_path[index]] : &candidate->named,
                      leads ? s->first_path[index + 1] - s->first_path[index] : 1,
                      &s->application,
                      &s->allocations};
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
    size_t *count, limit, capacity;
} list;

/* Takes the suspect either way. */
static bool append(list *to, const gcd_case *leak, gcd_suspect *suspect)
{
    if ((suspect->reason = gcd_word_reason(leak)) &&
        ep_array_reserve(to->items, &to->capacity, *to->count + 1, sizeof *suspect)) {
        (*to->items)[(*to->count)++] = *suspect;
        return true;
    }
    gcd_suspect_free(suspect);
    return false;
}

static bool has_room(const list *to)
{
    return *to->count < to->limit;
}

static void mark_type_paths(const search *s, const uint32_t *numbers, gcd_leaks *leaks)
{
    for (uint32_t type_path = 0; type_path < s->matched.last->type_paths.count; type_path++) {
        uint32_t path = s->matched.path_of[type_path];
        bool is_member = s->groups.members[path].group != GCD_NO_GROUP && gcd_is_object(&s->groups, path);
        leaks->suspect_of_type_path[type_path] = is_member ? numbers[leader_at(s, path)] - 1 : GCD_NO_SUSPECT;
    }
}

static bool list_findings(search *s, gcd_leaks *leaks)
{
    list suspects = {&leaks->suspects, &leaks->suspect_count, gcd_policy.max_findings, 0};
    list minor = {&leaks->minor, &leaks->minor_count, gcd_policy.max_minor, 0};
    list dropped = {&leaks->dropped, &leaks->dropped_count, gcd_policy.max_findings, 0};
    uint32_t *numbers = gcd_large_array(s->blame.count, sizeof *numbers); /* Of the suspects, from 1. */
    leaks->suspect_of_type_path = gcd_large_array(s->matched.last->type_paths.count, sizeof(uint32_t));
    bool ok = numbers && leaks->suspect_of_type_path;
    for (uint32_t rank = 0; ok && rank < s->blame.count; rank++) {
        gcd_case leak = case_of(s, s->ranked[rank]);
        list *to = !leak.ruling.outcome                       ? &suspects
                   : leak.ruling.is_minor && has_room(&minor) ? &minor
                                                              : &dropped;
        if (!has_room(to) || (to == &dropped && !s->options->explain)) {
            leaks->growth += to == &suspects && leaks->dump_count > 1 ? (int64_t)leak.candidate->bytes : 0;
            continue;
        }
        gcd_suspect suspect = {0};
        if (!(ok = gcd_explain(&leak, &suspect))) {
            gcd_suspect_free(&suspect);
            break;
        }
        if (to != &dropped && is_ignored(&suspect, s->options)) {
            s->ignored_count++;
            leak.ruling.outcome = GCD_IGNORED;
            suspect.confidence = GCD_CONFIDENCE_LOW;
            to = &dropped;
        }
        if (to == &suspects) {
            numbers[s->ranked[rank]] = (uint32_t)leaks->suspect_count + 1;
            leaks->growth += suspect.growth;
        }
        ok = append(to, &leak, &suspect);
    }
    if (ok)
        mark_type_paths(s, numbers, leaks);
    free(numbers);
    return ok;
}

/* A list between two doublings is flat, so where nothing is blamed the user should see what is large. */
static bool list_largest(const gcd_summary *last, const gcd_leaks_options *options, gcd_leaks *leaks)
{
    gcd_leaks_options by_size = *options;
    by_size.min_bytes = (uint64_t)((double)last->census.bytes * gcd_policy.largest_share) + 1;
    list largest = {&leaks->largest, &leaks->largest_count, gcd_policy.max_largest, 0};
    search s;
    bool ok = start_search(&s, last, 1, &by_size);
    for (uint32_t rank = 0; ok && rank < s.blame.count && has_room(&largest); rank++) {
        gcd_case leak = case_of(&s, s.ranked[rank]);
        gcd_suspect suspect = {0};
        if (leak.ruling.outcome)
            continue;
        leak.ruling.confidence = GCD_CONFIDENCE_LOW;
        ok = gcd_explain(&leak, &suspect);
        suspect.pattern = NULL; /* Size alone is no evidence of a fault. */
        if (ok)
            ok = append(&largest, &leak, &suspect);
        else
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
                             {summary->product, strlen(summary->product)}};
}

bool gcd_leaks_find(const gcd_summary *summaries, size_t count, const gcd_leaks_options *options,
                    gcd_leaks *leaks, ep_error *error)
{
    static const gcd_leaks_options defaults = {0};
    options = options ? options : &defaults;
    *leaks = (gcd_leaks){.dump_count = count, .is_explained = options->explain};
    if (count == 0)
        return ep_fail(error, EP_E_ARGUMENT, "a search for leaks needs at least one dump");
    search s;
    bool ok = start_search(&s, summaries, count, options) && list_findings(&s, leaks);
    leaks->lacks_application = options->application_count > 0;
    for (uint32_t path = 0; path < s.matched.path_count; path++)
        leaks->lacks_application &= s.matched.paths[path].owner != GCD_BY_APPLICATION;
    end_search(&s);
    ok = ok && (leaks->suspect_count > 0 || list_largest(&summaries[count - 1], options, leaks)) &&
         (leaks->verdict = gcd_word_verdict(leaks, s.ignored_count, options)) &&
         (leaks->limits = gcd_word_limits(count, options));
    leaks->gated_growth = leaks->growth;
    leaks->caveat = gcd_word_caveat(leaks);
    if (ok)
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
    free_list(leaks->minor, leaks->minor_count);
    free_list(leaks->dropped, leaks->dropped_count);
    free_list(leaks->largest, leaks->largest_count);
    free(leaks->suspect_of_type_path);
    free(leaks->verdict);
    free(leaks->limits);
    *leaks = (gcd_leaks){0};
}

const char *gcd_confidence_name(gcd_confidence confidence)
{
    static const char *const names[] = {"low", "medium", "high"};
    return names[confidence];
}
