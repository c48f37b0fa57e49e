#include "gcdump/analysis/compare/process_trend.h"

#include <stdlib.h>

#include "gcdump/analysis/compare/trend.h"
#include "gcdump/base/units.h"

#define KB ((uint64_t)1 << 10)
#define MB ((uint64_t)1 << 20)

/* One step that is nearly all of the growth is something that happened once. */
#define LARGEST_STEP_SHARE 0.85
/* Below this a runtime's own needs explain any gap between its heap and its RSS. */
#define LEAST_UNEXPLAINED_BYTES (128 * MB)

/* `least` is the growth that a healthy process does not show as it warms up or follows its load. */
static const struct {
    const char *name, *title;
    bool is_bytes;
    uint64_t least;
} figures[GCD_FIGURE_COUNT] = {
    [GCD_FIGURE_LIVE_HEAP] = {"live_heap", "Live heap", true, 256 * KB},
    [GCD_FIGURE_GC_FREE] = {"gc_free", "GC free space", true, 16 * MB},
    [GCD_FIGURE_GC_COMMITTED] = {"gc_committed", "GC committed", true, 16 * MB},
    [GCD_FIGURE_OUTSIDE_GC] = {"outside_gc", "Outside the GC", true, 24 * MB},
    [GCD_FIGURE_RSS] = {"rss", "RSS", true, 24 * MB},
    [GCD_FIGURE_THREADS] = {"threads", "Threads", false, 16},
    [GCD_FIGURE_ASSEMBLIES] = {"assemblies", "Assemblies", false, 8},
    [GCD_FIGURE_LOAD_CONTEXTS] = {"load_contexts", "Load contexts", false, 2},
    [GCD_FIGURE_GC_HANDLES] = {"gc_handles", "GC handles", false, 200},
};

static uint64_t known(uint64_t fact)
{
    return fact ? fact : GCD_UNKNOWN_FIGURE;
}

static uint64_t excess(uint64_t amount, uint64_t other)
{
    return amount > other ? amount - other : 0;
}

/* Before .NET 8 the GC tells only its heap's size. */
static uint64_t gc_memory(const gcd_gc_facts *gc)
{
    return gc->committed_bytes > gc->heap_bytes ? gc->committed_bytes : gc->heap_bytes;
}

uint64_t gcd_memory_outside_gc(const gcd_facts *facts)
{
    uint64_t rss = facts->process.rss_bytes, gc = gc_memory(&facts->gc);
    return rss && gc ? excess(rss, gc) : GCD_UNKNOWN_FIGURE;
}

/* The runtime's counts and those of its managed objects differ, so a row never mixes them. */
static void fill_rows(const gcd_series *series, gcd_process_row *rows)
{
    bool has_threads = true, has_assemblies = true;
    for (size_t i = 0; i < series->count; i++) {
        has_threads &= series->dumps[i].facts.process.threads > 0;
        has_assemblies &= series->dumps[i].facts.process.assemblies > 0;
    }
    for (size_t i = 0; i < series->count; i++) {
        const gcd_facts *facts = &series->dumps[i].facts;
        const gcd_process_counts *counts = &series->dumps[i].counts;
        rows[GCD_FIGURE_LIVE_HEAP].values[i] = facts->totals.bytes;
        rows[GCD_FIGURE_GC_FREE].values[i] = facts->gc.heap_bytes ? facts->gc.free_bytes : GCD_UNKNOWN_FIGURE;
        rows[GCD_FIGURE_GC_COMMITTED].values[i] = known(gc_memory(&facts->gc));
        rows[GCD_FIGURE_OUTSIDE_GC].values[i] = gcd_memory_outside_gc(facts);
        rows[GCD_FIGURE_RSS].values[i] = known(facts->process.rss_bytes);
        rows[GCD_FIGURE_THREADS].values[i] = known(has_threads ? facts->process.threads : counts->threads);
        rows[GCD_FIGURE_ASSEMBLIES].values[i] =
            known(has_assemblies ? facts->process.assemblies : counts->assemblies);
        rows[GCD_FIGURE_LOAD_CONTEXTS].values[i] = known(counts->load_contexts);
        rows[GCD_FIGURE_GC_HANDLES].values[i] = known(facts->process.gc_handles);
    }
}

typedef struct samples {
    gcd_figures *values;
    uint64_t *times;
    size_t count;
} samples;

/* Events describe the heap after a collection, and memory describes it as it stands. */
static bool depends_on_method(gcd_process_figure figure)
{
    return figure == GCD_FIGURE_GC_FREE || figure == GCD_FIGURE_GC_HANDLES;
}

static bool is_from_events(const gcd_series_dump *dump)
{
    return !*dump->facts.process.method || strcmp(dump->facts.process.method, "events") == 0;
}

/* Code that is paged in from files as a process warms up is no growth of its own. */
static void take_samples(const gcd_series *series, gcd_process_figure figure, const uint64_t *values,
                         samples *taken)
{
    bool has_file_rss = figure == GCD_FIGURE_OUTSIDE_GC || figure == GCD_FIGURE_RSS;
    for (size_t i = 0; i < series->count; i++)
        has_file_rss &= series->dumps[i].facts.process.file_rss_bytes > 0;
    taken->count = 0;
    for (size_t i = 0; i < series->count; i++) {
        const gcd_series_dump *dump = &series->dumps[i];
        bool is_alike = is_from_events(dump) == is_from_events(&series->dumps[series->count - 1]);
        if (values[i] == GCD_UNKNOWN_FIGURE || (!is_alike && depends_on_method(figure)))
            continue;
        taken->times[taken->count] = dump->facts.process.time_unix_ms;
        taken->values[taken->count++].bytes =
            excess(values[i], has_file_rss ? dump->facts.process.file_rss_bytes : 0);
    }
}

static bool is_growing(const samples *taken, uint64_t least)
{
    if (taken->count < 2)
        return false;
    uint64_t growth = excess(taken->values[taken->count - 1].bytes, taken->values[0].bytes);
    for (size_t i = 1; i < taken->count && taken->count > 2; i++)
        if ((double)excess(taken->values[i].bytes, taken->values[i - 1].bytes) >
            LARGEST_STEP_SHARE * (double)growth)
            return false;
    return growth >= least && gcd_keeps_growing(taken->values, taken->count, GCD_BY_BYTES, taken->times);
}

static void mark_growth(const gcd_series *series, gcd_process_figure figure, gcd_process_row *row,
                        samples *taken)
{
    uint64_t first = GCD_UNKNOWN_FIGURE, last = 0;
    for (size_t i = 0; i < series->count; i++) {
        if (row->values[i] == GCD_UNKNOWN_FIGURE)
            continue;
        first = row->is_known ? first : row->values[i];
        last = row->values[i];
        row->is_known = true;
    }
    take_samples(series, figure, row->values, taken);
    row->growing = is_growing(taken, figures[figure].least) && last > first;
    row->growth = row->growing ? last - first : 0;
}

/* The figure also rises when the GC gives up pages that it had committed but never touched. */
static void confirm_by_rss(gcd_process_trend *trend)
{
    gcd_process_row *outside = &trend->rows[GCD_FIGURE_OUTSIDE_GC];
    const uint64_t *rss = trend->rows[GCD_FIGURE_RSS].values;
    uint64_t first = rss[0], last = rss[trend->dump_count - 1];
    if (first != GCD_UNKNOWN_FIGURE && last != GCD_UNKNOWN_FIGURE &&
        excess(last, first) < outside->growth / 2) {
        outside->growing = false;
        outside->growth = 0;
    }
}

/* Names the generation that has most free space, or has gained most since `earlier`, which may be NULL. */
static void put_freest_generation(ep_buffer *out, const gcd_gc_facts *gc, const gcd_gc_facts *earlier)
{
    const gcd_generation *freest = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < GCD_MAX_GENERATIONS; i++) {
        uint64_t bytes =
            excess(gc->generations[i].free_bytes, earlier ? earlier->generations[i].free_bytes : 0);
        freest = bytes > most ? &gc->generations[i] : freest;
        most = bytes > most ? bytes : most;
    }
    if (freest && (strcmp(freest->name, "large") == 0 || strcmp(freest->name, "pinned") == 0))
        ep_buffer_printf(out, ", mostly in the %s-object heap", freest->name);
    else if (freest)
        ep_buffer_printf(out, ", mostly in %s", freest->name);
}

void gcd_explain_memory(ep_buffer *out, const gcd_facts *facts)
{
    const gcd_gc_facts *gc = &facts->gc;
    uint64_t live = facts->totals.bytes, outside = gcd_memory_outside_gc(facts);
    uint64_t spare = excess(gc_memory(gc), live), mapped = facts->process.file_rss_bytes;
    uint64_t native = outside == GCD_UNKNOWN_FIGURE ? 0 : excess(outside, mapped);
    uint64_t largest = native > spare ? native : spare;
    if (facts->verdict.completeness == GCD_INCOMPLETE || largest <= live || largest < LEAST_UNEXPLAINED_BYTES)
        return;
    if (native > spare) {
        ep_buffer_printf(out,
                         "Most of the process's memory, %s, is outside the GC: native allocations, thread "
                         "stacks and code.",
                         gcd_bytes_text(outside).text);
    } else if (gc->free_bytes > spare / 2) {
        ep_buffer_printf(out, "Most of the GC heap, %s, is free space between objects",
                         gcd_bytes_text(gc->free_bytes).text);
        put_freest_generation(out, gc, NULL);
        ep_buffer_string(out, ".");
    } else {
        ep_buffer_printf(out,
                         "The GC has %s committed beyond its live objects, for garbage and for new objects.",
                         gcd_bytes_text(spare).text);
    }
}

typedef struct growth_part {
    gcd_process_figure figure;
    uint64_t bytes;
} growth_part;

static int largest_first(const void *left, const void *right)
{
    const growth_part *a = left, *b = right;
    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

/* What a total gained beyond its parts, if that is most of its growth. */
static uint64_t unexplained(const gcd_process_row *total, gcd_process_figure figure, uint64_t parts)
{
    uint64_t rest = excess(total->growth, parts);
    return rest > parts && rest >= figures[figure].least ? rest : 0;
}

static void put_part(ep_buffer *out, const gcd_series *series, growth_part part)
{
    static const char *const places[] = {
        [GCD_FIGURE_LIVE_HEAP] = "in live objects",
        [GCD_FIGURE_GC_FREE] = "in free space of the GC heap",
        [GCD_FIGURE_GC_COMMITTED] = "in space that the GC keeps committed, free or for garbage",
        [GCD_FIGURE_OUTSIDE_GC] = "outside the GC, in native memory, stacks or code",
        [GCD_FIGURE_RSS] =
            "in RSS that live objects do not explain, either outside the GC or in its free space",
    };
    ep_buffer_printf(out, "%s (+%s", places[part.figure], gcd_bytes_text(part.bytes).text);
    if (part.figure == GCD_FIGURE_GC_FREE)
        put_freest_generation(out, &series->dumps[series->count - 1].facts.gc, &series->dumps[0].facts.gc);
    ep_buffer_string(out, ")");
}

static void explain_no_trend(ep_buffer *out, const gcd_process_trend *trend)
{
    const uint64_t *live = trend->rows[GCD_FIGURE_LIVE_HEAP].values,
                   *rss = trend->rows[GCD_FIGURE_RSS].values;
    size_t last = trend->dump_count - 1;
    ep_buffer_string(out, "No part of the memory shows large and steady growth; live objects ");
    if (live[last] == live[0])
        ep_buffer_string(out, "did not change");
    else
        ep_buffer_printf(out, "%s by %s", live[last] > live[0] ? "rose" : "fell",
                         gcd_bytes_text(excess(live[last], live[0]) + excess(live[0], live[last])).text);
    if (rss[last] != GCD_UNKNOWN_FIGURE && excess(rss[last], rss[0]) >= 2 * figures[GCD_FIGURE_RSS].least)
        ep_buffer_printf(out,
                         ". RSS grew by %s all the same, in steps that more dumps would tell from a leak",
                         gcd_bytes_text(rss[last] - rss[0]).text);
}

static void explain_growth(ep_buffer *out, const gcd_series *series, gcd_process_trend *trend)
{
    const gcd_process_row *rows = trend->rows;
    const uint64_t *live = rows[GCD_FIGURE_LIVE_HEAP].values;
    uint64_t gained = excess(live[series->count - 1], live[0]);
    uint64_t unplaced = rows[GCD_FIGURE_OUTSIDE_GC].is_known
                            ? 0
                            : unexplained(&rows[GCD_FIGURE_RSS], GCD_FIGURE_RSS, 2 * gained);
    growth_part parts[] = {
        {GCD_FIGURE_LIVE_HEAP, rows[GCD_FIGURE_LIVE_HEAP].growth},
        {GCD_FIGURE_GC_FREE, rows[GCD_FIGURE_GC_FREE].growth},
        {GCD_FIGURE_GC_COMMITTED, unexplained(&rows[GCD_FIGURE_GC_COMMITTED], GCD_FIGURE_GC_COMMITTED,
                                              gained + rows[GCD_FIGURE_GC_FREE].growth)},
        {GCD_FIGURE_OUTSIDE_GC, rows[GCD_FIGURE_OUTSIDE_GC].growth},
        {GCD_FIGURE_RSS, unplaced ? rows[GCD_FIGURE_RSS].growth - gained : 0},
    };
    trend->native_growth = rows[GCD_FIGURE_OUTSIDE_GC].growth + unplaced;
    qsort(parts, EP_COUNT_OF(parts), sizeof *parts, largest_first);
    for (size_t i = 0; i < EP_COUNT_OF(parts) && parts[i].bytes; i++) {
        ep_buffer_string(out, i ? ", and " : "The growth is ");
        put_part(out, series, parts[i]);
    }
    if (!parts[0].bytes)
        explain_no_trend(out, trend);
    ep_buffer_string(out, ".");
}

bool gcd_process_trend_build(const gcd_series *series, gcd_process_trend *trend, ep_error *error)
{
    size_t count = series->count;
    uint64_t *values = calloc(count * GCD_FIGURE_COUNT, sizeof *values);
    samples taken = {calloc(count, sizeof *taken.values), calloc(count, sizeof *taken.times), 0};
    *trend = (gcd_process_trend){.dump_count = count, .rows[0].values = values};
    if (values && taken.values && taken.times) {
        for (size_t i = 0; i < GCD_FIGURE_COUNT; i++)
            trend->rows[i] = (gcd_process_row){figures[i].name, figures[i].title, figures[i].is_bytes,
                                               .values = values + i * count};
        fill_rows(series, trend->rows);
        for (gcd_process_figure figure = 0; figure < GCD_FIGURE_COUNT; figure++)
            mark_growth(series, figure, &trend->rows[figure], &taken);
        confirm_by_rss(trend);
        ep_buffer sentence = {0};
        if (count > 1)
            explain_growth(&sentence, series, trend);
        else
            gcd_explain_memory(&sentence, &series->dumps[0].facts);
        trend->sentence = ep_buffer_take_string(&sentence);
    }
    free(taken.values);
    free(taken.times);
    if (trend->sentence)
        return true;
    gcd_process_trend_free(trend);
    return ep_fail_memory(error, "the figures of the process");
}

void gcd_process_trend_free(gcd_process_trend *trend)
{
    free(trend->rows[0].values);
    free(trend->sentence);
    *trend = (gcd_process_trend){0};
}
