/* The cause of series whose figures are given. */
#include "gcdump/analysis/memory/process_trend.h"
#include "gcdump/analysis/memory/wording.h"
#include "gcdump/heap/parts.h"
#include "tests/support/support.h"

#define MB ((uint64_t)1 << 20)

/* In megabytes. With `other` the dump has the split of its RSS, which is then the sum. */
typedef struct memory {
    uint64_t live, free, committed, rss;
    uint64_t other, data_files, code, page_cache, malloc_free, unreferenced, assemblies;
    uint64_t objects; /* If set, gcdump ran inside the container. */
    bool is_shared;
} memory;

static void attach_parts(gcd_heap *heap, const memory *m)
{
    gcd_parts *parts = test_memory(sizeof *parts);
    uint64_t of_malloc = m->malloc_free + m->unreferenced;
    uint64_t rss = heap->facts.process.rss_bytes =
        (m->committed + m->other + m->data_files + m->code + of_malloc) * MB;
    gcd_parts_put(parts, "container", NULL, rss + m->page_cache * MB)->flags =
        m->is_shared ? GCD_PART_IS_SHARED : 0;
    gcd_parts_put(parts, "this_process", "container", rss);
    gcd_parts_put(parts, "page_cache", "container", m->page_cache * MB);
    gcd_parts_put(parts, "gcdump", "container", m->objects > 0);
    heap->facts.totals.objects = m->objects;
    gcd_parts_put(parts, "rss", NULL, rss);
    gcd_parts_put(parts, "mapped_files", "rss", m->data_files * MB);
    gcd_parts_put(parts, "data_files", "mapped_files", m->data_files * MB);
    gcd_parts_put(parts, "gc_heap", "rss", m->committed * MB);
    gcd_parts_put(parts, "code", "rss", m->code * MB);
    gcd_parts_put(parts, "malloc", "rss", of_malloc * MB);
    gcd_parts_put(parts, "other", "rss", m->other * MB);
    require(gcd_parts_attach(parts, &heap->graph.columns, GCD_PARTS_ATTACHMENT));
    uint64_t lost = m->unreferenced * MB, freed = m->malloc_free * MB;
    gcd_native_group group = {.kind = GCD_NATIVE_OF_NOBODY,
                              .name = "text",
                              .blocks = m->unreferenced,
                              .bytes = lost,
                              .resident_bytes = lost,
                              .least_size = MB,
                              .largest_size = MB,
                              .sample = ""};
    gcd_native native = {.detail = GCD_NATIVE_UNREFERENCED,
                         .remark = "",
                         .groups = &group,
                         .group_count = lost > 0,
                         .totals = {.used_bytes = lost,
                                    .free_bytes = freed,
                                    .has_residency = true,
                                    .resident_used_bytes = lost,
                                    .resident_free_bytes = freed}};
    gcd_native_pack(&native, gcd_add_attachment(&heap->graph.columns, GCD_NATIVE_ATTACHMENT));
}

static void free_trend(void *trend)
{
    gcd_process_trend_free(trend);
}

/* The suspects, if any, grew by that many bytes. */
static const gcd_process_trend *trend_of(int64_t suspects, const memory *dumps, size_t count)
{
    gcd_series series = {.count = count, .dumps = test_memory(count * sizeof *series.dumps)};
    for (size_t i = 0; i < count; i++) {
        const memory *m = &dumps[i];
        gcd_heap heap = {.facts = {.totals.bytes = m->live * MB,
                                   .process = {.rss_bytes = m->rss * MB, .assemblies = m->assemblies}}};
        if (m->committed)
            heap.facts.gc = (gcd_gc_facts){m->committed * MB, (m->live + m->free) * MB, m->free * MB,
                                           .generations = {{"large", .free_bytes = m->free * MB}}};
        if (m->other)
            attach_parts(&heap, m);
        series.dumps[i] =
            (gcd_series_dump){.facts = heap.facts, .parts = at_test_end(free, gcd_break_down(&heap))};
        gcd_heap_free(&heap);
    }
    gcd_leaks leaks = {.suspects = &(gcd_suspect){.type = &(gcd_type){.name = "Shop.Order"}},
                       .suspect_count = suspects > 0,
                       .growth = suspects};
    gcd_process_trend *trend = test_memory(sizeof *trend);
    require(gcd_process_trend_build(&series, trend, NULL) && gcd_find_causes(&series, &leaks, trend, NULL));
    return at_test_end(free_trend, trend);
}

#define LEAKING(bytes, ...) \
    trend_of(bytes, (const memory[]){__VA_ARGS__}, sizeof((memory[]){__VA_ARGS__}) / sizeof(memory))
#define TREND(...) LEAKING(0, __VA_ARGS__)
#define SPLIT(...)                         \
    {                                      \
        10, 2, 20, .other = 5, __VA_ARGS__ \
    }

static const char *cause_of(const gcd_process_trend *trend)
{
    return trend->cause_count ? trend->causes[0].name : "none";
}

TEST(dumps_without_parts_say_what_they_can_and_what_they_lack)
{
    const gcd_process_trend *live =
        TREND({10, 2, 20, .rss = 100}, {40, 2, 50, .rss = 130}, {70, 2, 80, .rss = 160});
    assert_string_equal(live->sentence, "The growth is in live objects (+60.0 MB).");
    assert_true(live->rows[GCD_FIGURE_RSS].growing);
    assert_false(live->rows[GCD_FIGURE_OUTSIDE_GC].growing);
    assert_contains(live->unmeasured, "the container; the split of the RSS");

    const gcd_process_trend *holes =
        TREND({10, 20, 40, .rss = 100}, {10, 120, 140, .rss = 200}, {10, 220, 240, .rss = 300});
    assert_string_equal(cause_of(holes), "gc_free");
    assert_contains(holes->causes[0].evidence, "the large-object heap (+200.0 MB)");

    const gcd_process_trend *native =
        TREND({10, 2, 20, .rss = 100}, {11, 2, 20, .rss = 160}, {12, 2, 20, .rss = 220});
    assert_string_equal(cause_of(native), "outside_gc");
    assert_int_equal(native->causes[0].bytes, 120 * MB);

    assert_contains(TREND({10, 0, 0, .rss = 100}, {10, 0, 0, .rss = 160}, {10, 0, 0, .rss = 220})->sentence,
                    "either outside the GC or in its free space");
    assert_contains(TREND({.live = 10}, {.live = 10}, {.live = 10})->sentence,
                    "No part of the memory that the dumps measured");
}

TEST(warming_up_and_a_single_step_are_no_cause)
{
    assert_string_equal(
        cause_of(TREND({10, 2, 80, .rss = 180}, {10, 2, 50, .rss = 181}, {10, 2, 20, .rss = 182})), "none");
    assert_string_equal(
        cause_of(TREND({10, 2, 20, .rss = 100}, {10, 2, 20, .rss = 112}, {10, 2, 20, .rss = 120})), "none");
    assert_string_equal(
        cause_of(TREND({10, 2, 20, .rss = 100}, {11, 2, 20, .rss = 101}, {12, 2, 20, .rss = 102})), "none");
    assert_string_equal(
        cause_of(TREND({10, 2, 20, .rss = 100}, {10, 2, 20, .rss = 110}, {10, 2, 20, .rss = 900})), "none");
    assert_string_equal(cause_of(TREND(SPLIT(.malloc_free = 3), SPLIT(.malloc_free = 40),
                                       SPLIT(.malloc_free = 60), SPLIT(.malloc_free = 65))),
                        "none");
    assert_contains(TREND({10, 2, 20, .rss = 100}, {10, 2, 20, .rss = 102}, {10, 2, 20, .rss = 200},
                          {10, 2, 20, .rss = 204})
                        ->sentence,
                    "RSS grew by 104.0 MB all the same");
}

TEST(a_small_suspect_does_not_head_a_native_leak_and_the_gate_counts_the_leak)
{
    const gcd_process_trend *trend =
        LEAKING(15000, SPLIT(.unreferenced = 35), SPLIT(.unreferenced = 70), SPLIT(.unreferenced = 105));
    assert_string_equal(cause_of(trend), "native_unreferenced");
    assert_int_equal(trend->cause_count, 1);
    assert_int_equal(trend->gated_growth, 70 * MB);
    assert_contains(trend->causes[0].evidence, "70 more blocks of about 1.0 MB");
    assert_string_equal(trend->unmeasured, "");
    assert_lacks(trend->sentence, "RSS rose");
    assert_contains(LEAKING(15000, SPLIT(.code = 5), SPLIT(.code = 12), SPLIT(.code = 17))->sentence,
                    "(+14.6 KB). RSS rose by 12.0 MB, and the rest");
}

TEST(a_leak_that_uses_up_freed_memory_is_found_while_rss_is_level)
{
    assert_string_equal(cause_of(TREND(SPLIT(.unreferenced = 5, .malloc_free = 30),
                                       SPLIT(.unreferenced = 10, .malloc_free = 25),
                                       SPLIT(.unreferenced = 15, .malloc_free = 20))),
                        "native_unreferenced");
    assert_string_equal(cause_of(TREND(SPLIT(.data_files = 100), SPLIT(.data_files = 50, .malloc_free = 50),
                                       SPLIT(.malloc_free = 100))),
                        "none");
}

TEST(a_harmless_cause_does_not_hide_a_fatal_one)
{
    const gcd_process_trend *trend =
        TREND(SPLIT(.page_cache = 0), SPLIT(.page_cache = 400, .malloc_free = 20),
              SPLIT(.page_cache = 800, .malloc_free = 40));
    assert_int_equal(trend->cause_count, 2);
    assert_string_equal(cause_of(trend), "page_cache");
    assert_false(trend->causes[0].can_kill);
    assert_true(trend->causes[1].can_kill);
    assert_int_equal(trend->gated_growth, 0);
}

TEST(a_cgroup_that_holds_a_whole_session_is_no_cause)
{
    const gcd_process_trend *trend =
        TREND(SPLIT(.is_shared = true), SPLIT(.page_cache = 400, .is_shared = true),
              SPLIT(.page_cache = 800, .is_shared = true));
    assert_string_equal(cause_of(trend), "none");
    assert_false(gcd_find_process_row(trend, "container")->is_shown);
}

TEST(the_cache_of_our_own_dumps_is_no_cause)
{
    assert_string_equal(cause_of(TREND(SPLIT(.objects = 5000000), SPLIT(.objects = 5000000, .page_cache = 90),
                                       SPLIT(.objects = 5000000, .page_cache = 180))),
                        "none");
    assert_string_equal(cause_of(TREND(SPLIT(.objects = 5000), SPLIT(.objects = 5000, .page_cache = 90),
                                       SPLIT(.objects = 5000, .page_cache = 180))),
                        "page_cache");
}

TEST(code_is_a_cause_only_if_it_goes_with_assemblies)
{
    assert_string_equal(
        cause_of(TREND(SPLIT(.code = 5, .assemblies = 90), SPLIT(.code = 10, .assemblies = 95),
                       SPLIT(.code = 15, .assemblies = 100))),
        "none");
    assert_string_equal(
        cause_of(TREND(SPLIT(.code = 5, .assemblies = 90), SPLIT(.code = 10, .assemblies = 390),
                       SPLIT(.code = 15, .assemblies = 690))),
        "code");
}

TEST(one_dump_says_what_is_large_and_is_silent_when_healthy)
{
    assert_contains(TREND({18, 190, 210, .rss = 250})->large[0].evidence, "the large-object heap");
    assert_contains(TREND({1, 1, 4, .rss = 220})->sentence, "outside the GC");
    assert_contains(TREND(SPLIT(.malloc_free = 100))->sentence,
                    "100.0 MB is in freed memory that malloc keeps");
    assert_string_equal(TREND({10, 2, 40, .rss = 150})->sentence, "");
    assert_string_equal(cause_of(TREND(SPLIT(.malloc_free = 100))), "none");
}

static gcd_parts *random_parts(uint64_t *random, uint64_t scale)
{
    size_t known = 0;
    while (gcd_part_wordings[known].name)
        known++;
    gcd_parts *parts = calloc(1, sizeof *parts);
    require(parts);
    gcd_heap heap = {.facts = {.totals.bytes = random_below(random, scale),
                               .gc.heap_bytes = random_below(random, 2) * scale}};
    for (const char *const *attachment = WORDS(GCD_PARTS_ATTACHMENT, GCD_GC_PARTS_ATTACHMENT); *attachment;
         attachment++) {
        parts->count = 0;
        for (uint64_t left = random_below(random, 120); left; left--) {
            char unknown[16];
            (void)snprintf(unknown, sizeof unknown, "part%d", (int)left);
            const char *name = left % 4 ? gcd_part_wordings[random_below(random, known)].name : unknown;
            const char *parent =
                parts->count && left % 7 ? parts->rows[random_below(random, parts->count)].name : NULL;
            gcd_part_add_member(gcd_parts_put(parts, name, parent, random_below(random, scale)), unknown,
                                scale, left);
        }
        require(gcd_parts_attach(parts, &heap.graph.columns, *attachment));
    }
    free(parts);
    parts = gcd_break_down(&heap);
    gcd_heap_free(&heap);
    return parts;
}

TEST(whatever_parts_a_file_holds_a_cause_is_one_of_them)
{
    uint64_t random = test_seed(5), causes = 0;
    for (int round = 0; round < 1000; round++) {
        gcd_series_dump dumps[2] = {
            {.parts = random_parts(&random, 100 * MB), .facts.process.assemblies = 10},
            {.parts = random_parts(&random, 900 * MB), .facts.process.assemblies = 100}};
        gcd_series series = {.count = 2, .dumps = dumps};
        gcd_process_trend trend;
        require(gcd_process_trend_build(&series, &trend, NULL) &&
                gcd_find_causes(&series, &(gcd_leaks){0}, &trend, NULL));
        for (size_t i = 0; i < trend.cause_count; i++, causes++)
            require(gcd_parts_find(dumps[1].parts, trend.causes[i].part));
        gcd_process_trend_free(&trend);
        free(dumps[0].parts);
        free(dumps[1].parts);
    }
    require(causes > 100);
}

TEST_MAIN(CASE(whatever_parts_a_file_holds_a_cause_is_one_of_them),
          CASE(dumps_without_parts_say_what_they_can_and_what_they_lack),
          CASE(warming_up_and_a_single_step_are_no_cause),
          CASE(a_small_suspect_does_not_head_a_native_leak_and_the_gate_counts_the_leak),
          CASE(a_leak_that_uses_up_freed_memory_is_found_while_rss_is_level),
          CASE(a_harmless_cause_does_not_hide_a_fatal_one),
          CASE(a_cgroup_that_holds_a_whole_session_is_no_cause), CASE(the_cache_of_our_own_dumps_is_no_cause),
          CASE(code_is_a_cause_only_if_it_goes_with_assemblies),
          CASE(one_dump_says_what_is_large_and_is_silent_when_healthy))
