/* The parts of memory, malloc's blocks, states and dead objects, in a series with a leak. */
#include "gcdump/report/overview.h"
#include "tests/files/builder.h"
#include "tests/fuzz/attachments.h"
#include "tests/fuzz/fuzzer.h"

static void build_heap(gcd_heap *heap, uint32_t count)
{
    gcd_builder builder = {0};
    gcd_node statics = gcd_builder_group(&builder, gcd_builder_group(&builder, GCD_NO_NODE, "[.NET Roots]"),
                                         "[static vars]");
    gcd_node field = gcd_builder_group(&builder, statics, "[static var App.Cache.Items]");
    uint32_t type =
        gcd_builder_type(&builder, "System.Collections.Generic.List<App.Item>", "", GCD_TYPE_OBJECT);
    gcd_node list = gcd_builder_node(&builder, type, 32, 8);
    gcd_builder_edge(&builder, field, list, GCD_FIELD_NONE);
    type = gcd_builder_type(&builder, "App.Item", "App.dll", GCD_TYPE_OBJECT);
    for (uint64_t i = 0; i < count; i++)
        gcd_builder_edge(&builder, list, gcd_builder_node(&builder, type, 50000, 16 + 8 * i), GCD_FIELD_NONE);
    *heap =
        (gcd_heap){.facts = {.process = {.rss_bytes = count << 20, .time_unix_ms = count * UINT64_C(60000)},
                             .totals = {.objects = count + 1, .bytes = count * UINT64_C(50000) + 32}}};
    check(gcd_builder_finish(&builder, &heap->graph, NULL));
}

static void read_dead(const gcd_heap *heap)
{
    ep_cursor in = gcd_cursor_of(gcd_find_attachment(&heap->graph.columns, GCD_DEAD_ATTACHMENT));
    for (gcd_dead_type type; gcd_next_dead_type(&in, &type);)
        check(strlen(type.name) + strlen(type.module) < in.size);
}

static void find_causes(const gcd_series *series, gcd_emitter *emitter)
{
    gcd_leaks leaks;
    gcd_process_trend trend;
    check(gcd_leaks_find(series->summaries, series->count, NULL, &leaks, NULL) &&
          gcd_process_trend_build(series, &trend, NULL) && gcd_find_causes(series, &leaks, &trend, NULL) &&
          gcd_emit_process_trend(emitter, &trend, NULL));
    gcd_process_trend_free(&trend);
    gcd_leaks_free(&leaks);
}

/* Where the input has ended, a dump keeps what the one before had. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static FILE *sink;
    check(sink || (sink = fopen("/dev/null", "we")));
    gcd_emitter *emitter = gcd_emit_open(
        sink, &(gcd_emit_options){.format = size % 2 ? GCD_FORMAT_JSON : GCD_FORMAT_TABLE, .width = 80},
        NULL);
    ep_cursor in = ep_cursor_over(bytes, size, 0), parts[EP_COUNT_OF(fuzzed_attachments)] = {{0}};
    gcd_series series = {0};
    for (uint32_t dump = 1; dump <= FUZZED_DUMPS; dump++) {
        gcd_heap heap;
        build_heap(&heap, dump * FUZZED_NODES);
        for (size_t i = 0; i < EP_COUNT_OF(parts); i++) {
            if (ep_cursor_left(&in))
                parts[i] = gcd_get_part(&in, fuzzed_attachments[i]);
            if (parts[i].size)
                ep_buffer_put(gcd_add_attachment(&heap.graph.columns, fuzzed_attachments[i]), parts[i].bytes,
                              parts[i].size);
        }
        read_dead(&heap);
        check(dump < FUZZED_DUMPS || gcd_emit_summary(emitter, &heap, &(gcd_totals){0}, NULL));
        check(gcd_series_add(&series, &heap, "dump", GCD_SUMMARY_FULL, NULL, NULL));
        gcd_heap_free(&heap);
    }
    find_causes(&series, emitter);
    gcd_series_free(&series);
    check(gcd_emit_close(emitter, NULL));
    return 0;
}
