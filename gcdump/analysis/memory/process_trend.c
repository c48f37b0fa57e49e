#include "gcdump/analysis/memory/process_trend.h"

#include <stdlib.h>
#include <sys/param.h>

#include "gcdump/analysis/memory/wording.h"

#define KB ((uint64_t)1 << 10)
#define MB ((uint64_t)1 << 20)

/* One step that is nearly all of the growth is something that happened once. */
#define LARGEST_STEP_SHARE 0.85
/* Warming up slows down. This is the last third's least rate, as a share of the mean rate. */
#define LEAST_LATE_RATE 0.4
#define LEAST_SHOWN_SHARE 0.08

/* `least` is as in gcd_part_wording. */
static const struct {
    const char *name, *title;
    bool is_bytes;
    uint64_t least;
} figures[GCD_FIGURE_COUNT] = {
    [GCD_FIGURE_LIVE_HEAP] = {GCD_PART_LIVE, "Live heap", true, 256 * KB},
    [GCD_FIGURE_GC_FREE] = {GCD_PART_GC_FREE, "GC free space", true, 16 * MB},
    [GCD_FIGURE_GC_COMMITTED] = {"gc_committed", "GC committed", true, 16 * MB},
    [GCD_FIGURE_OUTSIDE_GC] = {"outside_gc", "Outside the GC", true, 24 * MB},
    [GCD_FIGURE_RSS] = {GCD_PART_RSS, "RSS", true, 24 * MB},
    [GCD_FIGURE_THREADS] = {"threads", "Threads", false, 16},
    [GCD_FIGURE_ASSEMBLIES] = {"assemblies", "Assemblies", false, 8},
    [GCD_FIGURE_LOAD_CONTEXTS] = {"load_contexts", "Load contexts", false, 2},
    [GCD_FIGURE_GC_HANDLES] = {"gc_handles", "GC handles", false, 200},
    [GCD_FIGURE_DYNAMIC_METHODS] = {"dynamic_methods", "Dynamic methods", false, 200},
};

/* The dump that has the known value of that rank, or `count`. */
static size_t known_dump(const uint64_t *values, size_t count, size_t rank)
{
    size_t dump = 0;
    while (dump < count && (values[dump] == GCD_UNKNOWN_FIGURE || rank-- > 0))
        dump++;
    return dump;
}

static size_t known_count(const uint64_t *values, size_t count)
{
    size_t known = 0;
    for (size_t dump = 0; dump < count; dump++)
        known += values[dump] != GCD_UNKNOWN_FIGURE;
    return known;
}

uint64_t gcd_gain_of(const uint64_t *values, size_t count)
{
    size_t known = known_count(values, count);
    return known
               ? ep_minus(values[known_dump(values, count, known - 1)], values[known_dump(values, count, 0)])
               : 0;
}

static double time_between(const gcd_series *series, size_t from, size_t to)
{
    return (double)ep_minus(series->dumps[to].facts.process.time_unix_ms,
                            series->dumps[from].facts.process.time_unix_ms);
}

bool gcd_is_lasting_growth(const gcd_series *series, const uint64_t *values, uint64_t least)
{
    size_t count = series->count, known = known_count(values, count), third = known < 4 ? 1 : (known - 1) / 3;
    uint64_t gain = gcd_gain_of(values, count);
    if (gain == 0 || gain < least || known == 2)
        return gain && gain >= least;
    size_t first = known_dump(values, count, 0), late = known_dump(values, count, known - 1 - third),
           last = known_dump(values, count, known - 1);
    uint64_t highest = values[first], highest_early = 0, lowest_late = UINT64_MAX;
    for (size_t dump = first, rank = 0; dump <= last; dump++) {
        if (values[dump] == GCD_UNKNOWN_FIGURE)
            continue;
        if ((double)ep_minus(values[dump], highest) > LARGEST_STEP_SHARE * (double)gain)
            return false;
        highest = MAX(highest, values[dump]);
        highest_early = rank++ < third ? highest : highest_early;
        lowest_late = dump > late ? MIN(lowest_late, values[dump]) : lowest_late;
    }
    /* Dumps may be spaced by work or by time. */
    double late_share = (double)third / (double)(known - 1), late_time = time_between(series, late, last);
    if (late_time > 0 && late_time < late_share * time_between(series, first, last))
        late_share = MAX(late_time / time_between(series, first, last), late_share / 2);
    return lowest_late > highest_early &&
           (double)ep_minus(values[last], values[late]) >= LEAST_LATE_RATE * late_share * (double)gain;
}

const gcd_process_row *gcd_find_process_row(const gcd_process_trend *trend, const char *name)
{
    for (size_t i = 0; name && i < trend->row_count; i++)
        if (strcmp(trend->rows[i].name, name) == 0)
            return &trend->rows[i];
    return NULL;
}

static uint64_t known(uint64_t fact)
{
    return fact ? fact : GCD_UNKNOWN_FIGURE;
}

/* The runtime's counts and those of its managed objects differ, so a row never mixes them. */
static void fill_figures(const gcd_series *series, gcd_process_row *rows)
{
    bool has_threads = true, has_assemblies = true;
    for (size_t i = 0; i < series->count; i++) {
        has_threads &= series->dumps[i].facts.process.threads > 0;
        has_assemblies &= series->dumps[i].facts.process.assemblies > 0;
    }
    for (size_t i = 0; i < series->count; i++) {
        const gcd_facts *facts = &series->dumps[i].facts;
        const gcd_process_counts *counts = &series->dumps[i].counts;
        const gcd_part *handles = gcd_parts_find(series->dumps[i].parts, GCD_PART_HANDLE_TABLE);
        rows[GCD_FIGURE_LIVE_HEAP].values[i] = facts->totals.bytes;
        rows[GCD_FIGURE_GC_FREE].values[i] = facts->gc.heap_bytes ? facts->gc.free_bytes : GCD_UNKNOWN_FIGURE;
        rows[GCD_FIGURE_GC_COMMITTED].values[i] = known(gcd_memory_of_gc(&facts->gc));
        rows[GCD_FIGURE_OUTSIDE_GC].values[i] = gcd_memory_outside_gc(facts);
        rows[GCD_FIGURE_RSS].values[i] = known(facts->process.rss_bytes);
        rows[GCD_FIGURE_THREADS].values[i] = known(has_threads ? facts->process.threads : counts->threads);
        rows[GCD_FIGURE_ASSEMBLIES].values[i] =
            known(has_assemblies ? facts->process.assemblies : counts->assemblies);
        rows[GCD_FIGURE_LOAD_CONTEXTS].values[i] = known(counts->load_contexts);
        rows[GCD_FIGURE_GC_HANDLES].values[i] = known(handles ? handles->count : facts->process.gc_handles);
        rows[GCD_FIGURE_DYNAMIC_METHODS].values[i] = known(counts->dynamic_methods);
    }
}

/* The last dump that has the part says where it belongs. */
static void add_part(const gcd_series *series, const gcd_part_wording *wording, gcd_process_trend *trend)
{
    gcd_process_row *figure = (gcd_process_row *)gcd_find_process_row(trend, wording->name);
    gcd_process_row *row = figure ? figure : &trend->rows[trend->row_count];
    for (size_t i = 0; i < series->count; i++) {
        const gcd_part *part = gcd_parts_find(series->dumps[i].parts, wording->name);
        if (!figure)
            row->values[i] = part ? part->bytes : GCD_UNKNOWN_FIGURE;
        if (!part)
            continue;
        const gcd_part_wording *parent = gcd_wording_of(part->parent);
        row->parent = parent && parent < wording ? parent->name : NULL;
        row->is_part = true;
    }
    if (figure || !row->is_part)
        return;
    row->name = wording->name;
    row->title = wording->title;
    row->is_bytes = true;
    trend->row_count++;
}

static bool is_from_events(const gcd_series_dump *dump)
{
    return !*dump->facts.process.method || strcmp(dump->facts.process.method, "events") == 0;
}

/* Events describe the heap after a collection, and memory describes it as it stands. Code that is paged in
 * from files as a process warms up is no growth of its own. */
static void take_figure(const gcd_series *series, gcd_process_figure figure, uint64_t *values)
{
    bool depends_on_method = figure == GCD_FIGURE_GC_FREE || figure == GCD_FIGURE_GC_HANDLES;
    bool has_files = figure == GCD_FIGURE_OUTSIDE_GC || figure == GCD_FIGURE_RSS;
    for (size_t i = 0; i < series->count; i++)
        has_files &= series->dumps[i].facts.process.file_rss_bytes > 0;
    for (size_t i = 0; i < series->count; i++) {
        const gcd_series_dump *dump = &series->dumps[i];
        uint64_t data = figure == GCD_FIGURE_RSS ? gcd_parts_bytes(dump->parts, GCD_PART_DATA_FILES) : 0;
        if (depends_on_method && is_from_events(dump) != is_from_events(&series->dumps[series->count - 1]))
            values[i] = GCD_UNKNOWN_FIGURE;
        else if (has_files && values[i] != GCD_UNKNOWN_FIGURE)
            values[i] = ep_minus(values[i], ep_minus(dump->facts.process.file_rss_bytes, data));
    }
}

static void take_allocated(const gcd_series *series, const char *name, uint64_t *values)
{
    for (size_t i = 0; i < series->count; i++) {
        const gcd_part *part = gcd_parts_find(series->dumps[i].parts, name);
        values[i] = part ? part->allocated_bytes : GCD_UNKNOWN_FIGURE;
    }
}

static const gcd_process_row *root_of(const gcd_process_trend *trend, const gcd_process_row *row)
{
    for (const gcd_process_row *parent; (parent = gcd_find_process_row(trend, row->parent));)
        row = parent;
    return row;
}

static void mark_growth(const gcd_series *series, gcd_process_trend *trend, size_t index, uint64_t *judged)
{
    gcd_process_row *row = &trend->rows[index];
    const gcd_part_wording *wording = index < GCD_FIGURE_COUNT ? NULL : gcd_wording_of(row->name);
    unsigned flags = wording ? wording->flags : index == GCD_FIGURE_OUTSIDE_GC ? GCD_PART_IS_LOOSE : 0;
    memcpy(judged, row->values, series->count * sizeof *judged);
    if (!wording)
        take_figure(series, (gcd_process_figure)index, judged);
    else if (flags & GCD_PART_IS_BLOCKS)
        take_allocated(series, row->name, judged);
    uint64_t gain = gcd_gain_of(row->values, series->count);
    const gcd_process_row *whole = wording ? root_of(trend, row) : &trend->rows[GCD_FIGURE_RSS];
    bool is_shifted = flags & GCD_PART_IS_LOOSE && gcd_gain_of(whole->values, series->count) < gain / 2;
    row->is_known = known_count(row->values, series->count) > 0;
    row->growing = gain && !is_shifted &&
                   gcd_is_lasting_growth(series, judged, wording ? wording->least : figures[index].least);
    row->growth = row->growing ? gain : 0;
}

/* The figures of a container that holds much else are of use only where they lead to a limit. */
static bool is_relevant(const gcd_series *series, const gcd_process_row *root, const gcd_process_row *row)
{
    const gcd_series_dump *last = &series->dumps[series->count - 1];
    const gcd_part *part = gcd_parts_find(last->parts, root->name);
    if (!part || !(part->flags & GCD_PART_IS_SHARED) || last->facts.process.memory_limit_bytes)
        return true;
    return strcmp(row->name, GCD_PART_UNLOADED_CODE) == 0;
}

static void choose_shown(const gcd_series *series, gcd_process_trend *trend)
{
    size_t last = series->count - 1;
    uint64_t rss = trend->rows[GCD_FIGURE_RSS].values[last];
    for (gcd_process_row *row = trend->rows; row < trend->rows + trend->row_count; row++) {
        const gcd_process_row *root = root_of(trend, row);
        uint64_t size = row->values[last] == GCD_UNKNOWN_FIGURE ? 0 : row->values[last];
        uint64_t whole = rss == GCD_UNKNOWN_FIGURE || (root != row && is_relevant(series, root, root))
                             ? root->values[last]
                             : rss;
        bool is_large = row->is_part && size && !(gcd_wording_of(row->name)->flags & GCD_PART_IS_DETAIL) &&
                        (double)size >= LEAST_SHOWN_SHARE * (double)whole;
        bool is_shown = (is_large || (row->growing && (row->is_part || !row->is_bytes)) ||
                         row == &trend->rows[GCD_FIGURE_LIVE_HEAP]) &&
                        is_relevant(series, root, row);
        for (gcd_process_row *up = row; is_shown && up;
             up = (gcd_process_row *)gcd_find_process_row(trend, up->parent))
            up->is_shown = true;
    }
}

bool gcd_process_trend_build(const gcd_series *series, gcd_process_trend *trend, ep_error *error)
{
    size_t count = series->count, most_rows = GCD_FIGURE_COUNT;
    for (const gcd_part_wording *wording = gcd_part_wordings; wording->name; wording++)
        most_rows++;
    /* The values follow the rows, with one set to spare. */
    gcd_process_row *rows = calloc(1, most_rows * sizeof *rows + (most_rows + 1) * count * sizeof(uint64_t));
    *trend = (gcd_process_trend){.dump_count = count, .rows = rows, .row_count = rows ? GCD_FIGURE_COUNT : 0};
    if (!rows)
        return ep_fail_memory(error, "the figures of the process");
    uint64_t *values = (uint64_t *)(rows + most_rows);
    for (size_t i = 0; i < most_rows; i++) {
        if (i < GCD_FIGURE_COUNT)
            rows[i] = (gcd_process_row){figures[i].name, figures[i].title, .is_bytes = figures[i].is_bytes};
        rows[i].values = values + i * count;
    }
    fill_figures(series, rows);
    for (const gcd_part_wording *wording = gcd_part_wordings; wording->name; wording++)
        add_part(series, wording, trend);
    for (size_t i = 0; i < trend->row_count; i++)
        mark_growth(series, trend, i, values + most_rows * count);
    choose_shown(series, trend);

    trend->limit_bytes = series->dumps[count - 1].facts.process.memory_limit_bytes;
    return true;
}

void gcd_process_trend_free(gcd_process_trend *trend)
{
    for (size_t i = 0; i < GCD_MAX_CAUSES; i++) {
        free(trend->causes[i].finding);
        free(trend->causes[i].evidence);
        free(trend->large[i].finding);
        free(trend->large[i].evidence);
    }
    free(trend->rows);
    free(trend->sentence);
    free(trend->unmeasured);
    *trend = (gcd_process_trend){0};
}
