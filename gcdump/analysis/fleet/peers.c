/* Compares the processes of one program that have one dump each.
 *
 * The search for leaks is run over their dumps, from the smallest heap to the largest, but only to find the
 * holders in which they differ and each one's size in each. That order is no evidence. Evidence is a size
 * that follows the processes' age, or that sets a few processes, or one version, far apart from the rest. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "gcdump/analysis/fleet/internal.h"
#include "gcdump/analysis/memory/wording.h"
#include "gcdump/base/units.h"

#define LEAST_BYTES (1 << 20) /* Processes that do the same work differ by as much. */
#define LEAST_AGE_RATIO 1.5   /* Of the oldest to the youngest. */
#define LEAST_SCORE 2.33      /* In standard deviations: chance gives so close a rank order once in 100. */
#define LEAST_SHARE 0.25      /* Of the largest size, for what age accounts for. */
#define FAR_RATIO 2           /* An outlier has so many times the median, */
#define FAR_DEVIATIONS 8      /* and lies so many median deviations above it. */
#define FEWEST_FOR_OUTLIER 3
#define MOST_SEARCHES 4 /* An outlier hides what the others hold, so the search is repeated without it. */
#define NAMED_OUTLIERS 3

typedef struct gcd_peer_search {
    struct gcd_peer_search *next;
    gcd_series largest;
    gcd_leaks leaks;
} gcd_peer_search;

typedef struct point {
    size_t process;
    double age_ms, bytes;
} point;

typedef struct peers {
    gcd_study *study;
    size_t *members; /* By rising size of the heap. */
    size_t count;
    point *points; /* Room for each. */
    double least_bytes;
} peers;

/* The tests. */

static int by_age(const void *left, const void *right)
{
    const point *a = left, *b = right;
    return (a->age_ms > b->age_ms) - (a->age_ms < b->age_ms);
}

/* Those of one version whose size is known, youngest first. */
static size_t gather_points(const peers *group, const uint64_t *sizes, size_t version)
{
    size_t count = 0;
    for (size_t i = 0; i < group->count; i++) {
        const gcd_fleet_process *process = &group->study->fleet->processes[group->members[i]];
        if (process->version == version && sizes[i] != GCD_UNKNOWN_FIGURE)
            group->points[count++] =
                (point){group->members[i], (double)process->last.facts.process.age_ms, (double)sizes[i]};
    }
    qsort(group->points, count, sizeof(point), by_age);
    return count;
}

static size_t count_ageless(const point *points, size_t count)
{
    size_t ageless = 0;
    while (ageless < count && points[ageless].age_ms == 0)
        ageless++;
    return ageless;
}

static bool ages_can_tell(const point *points, size_t count)
{
    return count >= GCD_FEWEST_AGES && points[count - 1].age_ms >= LEAST_AGE_RATIO * points->age_ms;
}

/* Kendall's test of rank order, and the median slope between the younger and the older half. One odd process
 * sways neither. Gives bytes a millisecond, or 0 if the size does not follow the age. */
static double slope_with_age(const peers *group, const point *points, size_t count)
{
    double agreement = 0, largest = 0, n = (double)count;
    size_t slopes = 0, half = (count + 1) / 2;
    for (const point *young = points; young < points + count; young++) {
        largest = fmax(largest, young->bytes);
        for (const point *old = young + 1; old < points + count; old++) {
            if (old->age_ms == young->age_ms)
                continue;
            agreement += (old->bytes > young->bytes) - (old->bytes < young->bytes);
            if (old == young + half)
                group->study->scratch[slopes++] = (old->bytes - young->bytes) / (old->age_ms - young->age_ms);
        }
    }
    double slope = gcd_median(group->study->scratch, slopes);
    double gain = slope * (points[count - 1].age_ms - points->age_ms);
    bool is_ordered = agreement >= LEAST_SCORE * sqrt(n * (n - 1) * (2 * n + 5) / 18);
    return is_ordered && gain >= fmax(group->least_bytes, LEAST_SHARE * largest) ? slope : 0;
}

static double median_distance(const peers *group, size_t count, double from)
{
    for (size_t i = 0; i < count; i++)
        group->study->scratch[i] = fabs(group->points[i].bytes - from);
    return gcd_median(group->study->scratch, count);
}

/* One figure in all peers. The tests run for each version, and the strongest evidence stays. */
typedef struct trial {
    gcd_fleet_finding finding;
    ep_buffer words;
    const uint64_t *sizes;
    size_t number;
} trial;

static const char *name_of(const peers *group, const point *at)
{
    return group->study->fleet->processes[at->process].name;
}

static bool outranks(trial *t, gcd_evidence evidence, size_t process_count, double growth)
{
    if (evidence >= t->finding.evidence)
        return false;
    t->finding.evidence = evidence;
    t->finding.process_count = process_count;
    t->finding.growth = growth;
    t->words.size = 0;
    return true;
}

static gcd_short_text size_text(double bytes)
{
    return gcd_bytes_text(gcd_whole_amount(bytes));
}

static gcd_short_text age_text(const point *at)
{
    return gcd_duration_text(gcd_whole_amount(at->age_ms * 1e6));
}

/* Gives the rate an hour, or 0. */
static double test_age(const peers *group, trial *t, size_t count)
{
    const point *first = group->points + count_ageless(group->points, count),
                *last = &group->points[count - 1];
    count = (size_t)(last + 1 - first);
    double slope = ages_can_tell(first, count) ? slope_with_age(group, first, count) : 0;
    group->study->has_tested_age |= ages_can_tell(first, count);
    if (slope > 0 && outranks(t, GCD_SEEN_WITH_AGE, count, slope * (last->age_ms - first->age_ms))) {
        t->finding.per_hour = slope * GCD_HOUR_MS;
        ep_buffer_printf(&t->words, "follows the age of %zu processes, about %s: ", count,
                         gcd_rate_text(t->finding.per_hour).text);
        ep_buffer_printf(&t->words, "%s after %s in %s, and %s after %s in %s", size_text(first->bytes).text,
                         age_text(first).text, name_of(group, first), size_text(last->bytes).text,
                         age_text(last).text, name_of(group, last));
    }
    return slope * GCD_HOUR_MS;
}

/* True if the process with the largest heap is an outlier. */
static bool test_outliers(const peers *group, trial *t, size_t count, double median)
{
    double bound = fmax(fmax(FAR_RATIO * median, median + group->least_bytes),
                        median + FAR_DEVIATIONS * median_distance(group, count, median));
    size_t outliers = 0, named = 0;
    double largest = 0;
    bool has_last = false;
    for (const point *at = group->points; at < group->points + count; at++) {
        outliers += at->bytes > bound;
        largest = fmax(largest, at->bytes);
        has_last |= at->bytes > bound && at->process == group->members[group->count - 1];
    }
    if (count < FEWEST_FOR_OUTLIER || outliers == 0)
        return false;
    if (!outranks(t, GCD_SEEN_IN_OUTLIER, outliers, largest - median))
        return has_last;
    for (const point *at = group->points; at < group->points + count && named < NAMED_OUTLIERS; at++)
        if (at->bytes > bound)
            ep_buffer_printf(&t->words, "%s%s in %s", named++ ? ", " : "", size_text(at->bytes).text,
                             name_of(group, at));
    if (outliers > named)
        ep_buffer_printf(&t->words, " and as much in %zu more", outliers - named);
    ep_buffer_printf(&t->words, ", where the median of %zu processes is %s", count, size_text(median).text);
    return has_last;
}

/* Every process of the version must lie far above every other. */
static void test_version(const peers *group, trial *t, size_t version, size_t count)
{
    const gcd_fleet *fleet = group->study->fleet;
    double least = INFINITY, others = -1;
    for (size_t i = 0; i < group->count; i++) {
        if (t->sizes[i] == GCD_UNKNOWN_FIGURE)
            continue;
        if (fleet->processes[group->members[i]].version == version)
            least = fmin(least, (double)t->sizes[i]);
        else
            others = fmax(others, (double)t->sizes[i]);
    }
    if (others >= 0 && least > fmax(FAR_RATIO * others, others + group->least_bytes) &&
        outranks(t, GCD_SEEN_IN_VERSION, count, least - others))
        ep_buffer_printf(&t->words, "%s or more in %s (%zu %s), and at most %s in any other version",
                         size_text(least).text, fleet->versions[version].name, count,
                         count == 1 ? "process" : "processes", size_text(others).text);
}

static void word_range(const peers *group, trial *t)
{
    size_t least = 0, most = 0;
    for (size_t i = 0; i < group->count; i++) {
        least = t->sizes[i] < t->sizes[least] ? i : least;
        most = t->sizes[i] > t->sizes[most] ? i : most;
    }
    const gcd_fleet_process *processes = group->study->fleet->processes;
    t->finding.growth = (double)(t->sizes[most] - t->sizes[least]);
    ep_buffer_printf(&t->words, "from %s in %s to %s in %s, which is no evidence of growth",
                     gcd_bytes_text(t->sizes[least]).text, processes[group->members[least]].name,
                     gcd_bytes_text(t->sizes[most]).text, processes[group->members[most]].name);
}

/* Adds a finding for the figure, if it is worth one. False when out of memory. */
static bool try_figure(const peers *group, gcd_fleet_finding subject, const uint64_t *sizes,
                       bool *last_is_outlier)
{
    gcd_study *study = group->study;
    size_t earlier_sightings = study->sighting_count;
    trial t = {.finding = subject, .sizes = sizes, .number = study->fleet->finding_count};
    t.finding.evidence = GCD_SEEN_TO_DIFFER;
    t.finding.process = group->members[group->count - 1];
    bool ok = true;
    for (size_t version = 0; ok && version < study->fleet->version_count; version++) {
        size_t count = gather_points(group, sizes, version);
        if (count == 0)
            continue;
        double per_hour = test_age(group, &t, count);
        *last_is_outlier |=
            per_hour == 0 && test_outliers(group, &t, count, median_distance(group, count, 0));
        test_version(group, &t, version, count);
        for (const point *at = group->points; ok && at < group->points + count; at++)
            ok = gcd_add_sighting(study, (gcd_sighting){t.number, at->process, gcd_whole_amount(at->bytes),
                                                        per_hour > 0, per_hour});
    }
    if (t.finding.evidence == GCD_SEEN_TO_DIFFER && subject.example)
        word_range(group, &t);
    if (ok && t.finding.growth < group->least_bytes) {
        study->sighting_count = earlier_sightings;
        ep_buffer_free(&t.words);
        return true;
    }
    t.finding.spread = ep_buffer_take_string(&t.words);
    if (ok && t.finding.spread && gcd_add_finding(study, t.finding))
        return true;
    free(t.finding.spread);
    return false;
}

/* The figures. */

/* A holder that an earlier search has evidence for, or that grows in some series, is not tried again. */
static bool is_known(const gcd_fleet *fleet, const gcd_suspect *holder)
{
    for (size_t i = 0; i < fleet->finding_count; i++)
        if (fleet->findings[i].example && fleet->findings[i].example->identity == holder->identity)
            return true;
    return false;
}

static bool search_peers(const peers *group, gcd_peer_search *search, ep_error *error)
{
    const gcd_study *study = group->study;
    const gcd_fleet_process *processes = study->fleet->processes;
    gcd_series_options how = {.load = study->how->load, .without_addresses = true};
    how.load.observer = NULL; /* It has been heard on this file. */
    if (!gcd_series_load_files(&search->largest, processes[group->members[group->count - 1]].files, &how,
                               NULL, error))
        return false;
    gcd_summary *summaries = calloc(group->count, sizeof *summaries);
    if (!summaries)
        return ep_fail_memory(error, "the comparison of processes");
    for (size_t i = 0; i < group->count; i++) {
        summaries[i] =
            *(i + 1 < group->count ? &processes[group->members[i]].series : &search->largest)->summaries;
        summaries[i].time_unix_ms = 0;
    }
    bool ok = gcd_leaks_find(summaries, group->count, study->options, &search->leaks, error);
    free(summaries);
    return ok;
}

static bool compare_holders(peers *group, ep_error *error)
{
    gcd_fleet *fleet = group->study->fleet;
    bool last_is_outlier = true;
    for (unsigned round = 0; round < MOST_SEARCHES && last_is_outlier && group->count > 1; round++) {
        gcd_peer_search *search = calloc(1, sizeof *search);
        if (!search)
            return ep_fail_memory(error, "the comparison of processes");
        search->next = fleet->searches;
        fleet->searches = search;
        if (!search_peers(group, search, error))
            return false;
        last_is_outlier = false;
        for (size_t i = 0; i < search->leaks.suspect_count; i++) {
            const gcd_suspect *holder = &search->leaks.suspects[i];
            if (!is_known(fleet, holder) &&
                !try_figure(group, (gcd_fleet_finding){.example = holder}, holder->sizes, &last_is_outlier))
                return ep_fail_memory(error, "the comparison of processes");
        }
        group->count--;
    }
    return true;
}

/* What the kernel or the GC takes back says nothing by its size, and live objects have their holders. */
static bool can_leak(const gcd_part_wording *part)
{
    return part->what && part->risk != GCD_RISK_RECLAIMED && !(part->flags & GCD_PART_IS_GC_SLACK) &&
           strcmp(part->name, GCD_PART_LIVE) != 0;
}

static uint64_t size_of_part(const gcd_parts *parts, const char *name)
{
    const gcd_part *part = gcd_parts_find(parts, name);
    const gcd_part *parent = part ? gcd_parts_find(parts, part->parent) : NULL;
    bool is_own = part && !(parent && parent->flags & GCD_PART_IS_SHARED);
    return is_own && !gcd_parts_has_children(parts, name) ? part->bytes : GCD_UNKNOWN_FIGURE;
}

static bool compare_parts(peers group)
{
    const gcd_fleet_process *processes = group.study->fleet->processes;
    uint64_t *sizes = calloc(group.count, sizeof *sizes);
    bool ok = sizes != NULL, unused = false;
    double least_bytes = group.least_bytes;
    for (const gcd_part_wording *part = gcd_part_wordings; ok && part->name; part++) {
        for (size_t i = 0; i < group.count; i++)
            sizes[i] = size_of_part(processes[group.members[i]].series.dumps->parts, part->name);
        group.least_bytes = fmax(least_bytes, (double)part->least);
        ok = !can_leak(part) || try_figure(&group, (gcd_fleet_finding){.part = part->what}, sizes, &unused);
    }
    free(sizes);
    return ok;
}

/* The groups. */

static int by_program_and_size(const void *left, const void *right, void *context)
{
    const gcd_fleet_process *processes = context;
    size_t one = *(const size_t *)left, other = *(const size_t *)right;
    const gcd_facts *a = &processes[one].last.facts, *b = &processes[other].last.facts;
    int order = strcmp(a->process.name, b->process.name);
    if (order == 0 && a->totals.bytes != b->totals.bytes)
        return a->totals.bytes < b->totals.bytes ? -1 : 1;
    return order ? order : (one > other) - (one < other);
}

static bool compare_groups(peers all, ep_error *error)
{
    gcd_fleet_process *processes = all.study->fleet->processes;
    qsort_r(all.members, all.count, sizeof *all.members, by_program_and_size, processes);
    for (size_t start = 0, end = 0; start < all.count; start = end) {
        const char *program = processes[all.members[start]].last.facts.process.name;
        while (end < all.count && strcmp(processes[all.members[end]].last.facts.process.name, program) == 0)
            end++;
        peers group = all;
        group.members += start;
        group.count = end - start;
        if (group.count > 1 && !compare_parts(group))
            return ep_fail_memory(error, "the comparison of processes");
        if (!compare_holders(&group, error))
            return false;
    }
    return true;
}

bool gcd_compare_peers(gcd_study *study, ep_error *error)
{
    const gcd_fleet *fleet = study->fleet;
    peers all = {.study = study,
                 .members = calloc(fleet->count, sizeof(size_t)),
                 .points = calloc(fleet->count, sizeof(point)),
                 .least_bytes = study->options->min_bytes ? (double)study->options->min_bytes : LEAST_BYTES};
    /* What a dump has lost would pass for a difference. */
    for (size_t i = 0; all.members && i < fleet->count; i++)
        if (fleet->processes[i].files->count == 1 && fleet->processes[i].completeness != GCD_INCOMPLETE)
            all.members[all.count++] = i;
    bool ok = all.members && all.points ? compare_groups(all, error)
                                        : ep_fail_memory(error, "the comparison of processes");
    free(all.members);
    free(all.points);
    return ok;
}

void gcd_peer_searches_free(gcd_peer_search *searches)
{
    for (gcd_peer_search *next; searches; searches = next) {
        next = searches->next;
        gcd_leaks_free(&searches->leaks);
        gcd_series_free(&searches->largest);
        free(searches);
    }
}
