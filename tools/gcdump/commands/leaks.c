#include <stdlib.h>

#include "gcdump/report/overview.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/dump_input.h"
#include "tools/gcdump/leaks_output.h"
#include "tools/gcdump/path_output.h"
#include "tools/gcdump/series_input.h"

#define TABLE_SUSPECTS 3
#define NOTABLE_HEAP_GROWTH (1 << 20)
#define NOTABLE_RSS_GROWTH (100 << 20)

static bool emit_heap(gcd_emitter *emitter, const dump_series *series, int64_t growth, ep_error *error)
{
    const gcd_census *last = &series->summaries[series->count - 1].census;
    gcd_emit_fact(emitter, "dumps", NULL, GCD_COUNT(series->count));
    gcd_emit_fact(emitter, "objects", NULL, GCD_COUNT(last->objects));
    gcd_emit_fact(emitter, "bytes", NULL, GCD_BYTES(last->bytes));
    gcd_emit_fact(emitter, "growth", NULL, series->count > 1 ? GCD_BYTES_CHANGE(growth) : GCD_NULL);
    gcd_emit_fact(emitter, "complete", NULL, gcd_complete_value(&series->verdict));

    uint64_t *sizes = calloc(series->count, sizeof *sizes);
    if (!sizes)
        return ep_fail_memory(error, "the result");
    for (size_t i = 0; i < series->count; i++)
        sizes[i] = series->summaries[i].census.bytes;
    ep_buffer text = {0};
    put_series(&text, sizes, series->count, gcd_bytes_text);
    free(sizes);
    return emit_captioned(emitter, GCD_PLAIN, "Heap: ", &text) || ep_fail_memory(error, "the result");
}

/* Taking dumps raises RSS too, by up to the size of one, so only a far larger rise is remarked on. */
static void emit_other_growth(gcd_emitter *emitter, const dump_series *series)
{
    uint64_t first = series->summaries[0].census.bytes,
             last = series->summaries[series->count - 1].census.bytes;
    if (last > first + first / 10 + NOTABLE_HEAP_GROWTH)
        gcd_emit_line(emitter, GCD_PLAIN,
                      "The heap grew, but not throughout. 'gcdump diff --by path' shows where.");
    else if (series->first_rss &&
             series->last_rss > series->first_rss + series->first_rss / 2 + 2 * last + NOTABLE_RSS_GROWTH)
        gcd_emit_line(
            emitter, GCD_PLAIN,
            "RSS grew by %s all the same: look at native memory, or at garbage that the GC has not returned.",
            gcd_bytes_text(series->last_rss - series->first_rss).text);
}

static void emit_caveat(gcd_emitter *emitter, const dump_series *series, const gcd_leaks *leaks)
{
    gcd_emit_blank_line(emitter);
    if (leaks->dump_count == 1)
        gcd_emit_line(emitter, GCD_FAINT,
                      "One dump shows what is large, not what grows. Give three, taken under load.");
    else if (leaks->suspect_count == 0)
        emit_other_growth(emitter, series);
    else if (leaks->dump_count == 2)
        gcd_emit_line(emitter, GCD_FAINT,
                      "Two dumps cannot tell a leak from a cache that is filling. A third can.");
}

static exit_status print_leaks(const arguments *arguments, const dump_series *series, const gcd_leaks *leaks)
{
    gcd_emitter *emitter = prose_open(arguments, TABLE_SUSPECTS);
    if (!emitter)
        return EXIT_FAILED;
    int64_t growth = 0;
    for (size_t i = 0; i < leaks->suspect_count; i++)
        growth += leaks->suspects[i].growth;
    ep_error error;
    bool ok = emit_heap(emitter, series, growth, &error) &&
              emit_suspects(emitter, leaks, series->summaries[series->count - 1].census.bytes, &error);
    emit_caveat(emitter, series, leaks);
    exit_status status = result_close(emitter, ok ? EXIT_DONE : fail_with(&error));
    return status == EXIT_DONE ? judge_growth(arguments, series, growth) : status;
}

static exit_status run(const arguments *arguments)
{
    if (option_given(arguments, "max-growth") && arguments->operand_count < 2)
        return fail_usage(arguments, "--max-growth needs two dumps or more");
    gcd_leaks_options options = {.min_bytes = option_number(arguments, "min-size", 0)};
    if (option_given(arguments, "min-size") && options.min_bytes == 0)
        options.min_bytes = 1;
    dump_series series;
    exit_status status = load_series(arguments, GCD_SUMMARY_COUNTS, &series);
    if (status == EXIT_DONE) {
        ep_error error;
        gcd_leaks leaks;
        bool ok = gcd_leaks_find(series.summaries, series.count, &options, &leaks, &error);
        status = ok ? print_leaks(arguments, &series, &leaks) : fail_with(&error);
        gcd_leaks_free(&leaks);
    }
    dump_series_free(&series);
    return status;
}

static const option options[] = {
    {"max-growth", 0, OPTION_BYTES, "SIZE", "Exit with status 4 if the suspects together grew by more."},
    {"min-size", 0, OPTION_BYTES, "SIZE",
     "Report what grew by this much, or in a single dump is this large, in place of the built-in limits."},
    {0},
};

static const example examples[] = {
    {"gcdump leaks 1.gcdump 2.gcdump 3.gcdump", "What keeps growing, and who holds it."},
    {"gcdump leaks app.gcdump", "Where most of the memory is."},
    {"gcdump leaks 1.gcdump 2.gcdump 3.gcdump --max-growth 1MB", "Fail a CI job on a leak."},
    {0},
};

const command leaks_command = {
    .name = "leaks",
    .synopsis = "DUMP [DUMP...]",
    .summary = "Name what is leaking, who holds it, and the usual fix",
    .description =
        "Give dumps of one process, oldest first, with some work done between them. With three or more, "
        "only what keeps growing is blamed, and not a large table or a cache that has filled. With one, "
        "it shows where memory has accumulated.",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .options = {options, top_options, format_options, dump_options},
    .examples = examples,
    .run = run,
};
