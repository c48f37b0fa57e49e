/* From events to a graph. assemble() also checks each trace against the .gcdump that it converts to. */
#include "tests/files/checks.h"

static const gcd_graph *sample_graph(uint32_t version, uint8_t pointer_size)
{
    script *trace = new_script();
    trace->version = version;
    trace->pointer_size = pointer_size;
    script_sample_dump(trace, true);
    gcd_heap *dump = assemble(trace);
    assert_int_equal(dump->facts.verdict.completeness, GCD_COMPLETE);
    return &dump->graph;
}

#define CHILDREN(graph, ...) edges_of(graph, group_at(graph, WORDS(__VA_ARGS__)))

TEST(roots_hang_from_the_nodes_that_dotnet_gcdump_makes)
{
    const gcd_graph *graph = sample_graph(4, 8);
    assert_string_equal(gcd_node_type(graph, graph->root)->name, "[.NET Roots]");
    assert_string_equal(CHILDREN(graph, "[static vars]", "[static var App.Cache.Instance]"), "0x1000");
    assert_string_equal(CHILDREN(graph, "[thread static vars]",
                                 "[static var System.Collections.Generic.List<System.String[]>.PerThread]"),
                        "0x1040");
    assert_string_equal(CHILDREN(graph, "[local vars]"), "0x1080");
    assert_string_equal(CHILDREN(graph, "[other roots]", "[finalizer Handles]"), "0x10c0");
    assert_string_equal(CHILDREN(graph, "[other roots]", "[pinning Handles]"), "0x20000");
    assert_string_equal(CHILDREN(graph, "[other roots]", "[strong Handles]"), "0x1000 0x80000000");
    assert_string_equal(CHILDREN(graph, "[other roots]", "[COM/WinRT Objects]"), "0x1040");
    assert_string_equal(CHILDREN(graph, "[other roots]", "[other Handles]"), "0x1080");
    assert_string_equal(CHILDREN(graph, "[COM/WinRT Objects]"), "");
}

TEST(types_are_spelled_as_dotnet_gcdump_spells_them_but_a_closure_keeps_its_name)
{
    const gcd_graph *graph = sample_graph(4, 8);
    assert_string_equal(type_at(graph, 0x1040), "System.Collections.Generic.List<System.String[]>");
    assert_string_equal(type_at(graph, 0x1080), "App.Größe😀");
    assert_string_equal(type_at(graph, 0x1140), "App.Cache+<>c");
    assert_string_equal(type_at(graph, 0x20000), "System.Byte[]");
    assert_string_equal(gcd_node_type(graph, node_at(graph, 0x20000))->module, SCRIPT_MODULE_PATH);
    assert_int_equal(graph->node_types[node_at(graph, 0x20000)], graph->node_types[node_at(graph, 0x10C0)]);
}

TEST(an_array_of_several_dimensions_is_spelled_as_dotnet_gcdump_spells_it)
{
    script *trace = new_script();
    script_begin_dump(trace);
    script_type(trace, 2, "Grid`2[Cell[,],Tick`x][,,]");
    script_node(trace, 0x1000, 2, 24, 0);
    script_end_dump(trace);
    assert_string_equal(type_at(&assemble(trace)->graph, 0x1000), "Grid<Cell<,>,Tick`x><,,>");
}

TEST(a_weak_table_value_hangs_from_its_key_and_fields_keep_their_names_in_every_form_of_trace)
{
    for (unsigned form = 0; form < 4; form++) {
        const gcd_graph *graph = sample_graph(form & 1 ? 6 : 4, form & 2 ? 4 : 8);
        assert_int_equal(graph->is_64_bit, !(form & 2));
        assert_string_equal(edges_of(graph, node_at(graph, 0x1000)),
                            "[weak table value]=0x1140 entries=0x1040 größe=0x20000");
        assert_string_equal(edges_of(graph, node_at(graph, 0x1040)), "0x1080 0x1080 entries=0x1040");
        assert_int_equal(group_at(graph, WORDS("[other roots]", "[Dependent Handles]")), GCD_NO_NODE);
    }
}

TEST(a_weak_table_value_whose_key_is_missing_or_is_itself_hangs_from_a_root)
{
    script *trace = new_script();
    script_begin_dump(trace);
    script_node(trace, 0x1000, 1, 24, 0);
    script_node(trace, 0x1020, 1, 24, 0);
    SCRIPT_RECORD(trace, EP_BULK_WEAK_TABLE, weak_table, .key = 0x1000, .value = 0x1000);
    SCRIPT_RECORD(trace, EP_BULK_WEAK_TABLE, weak_table, .key = 0x7000, .value = 0x1020);
    SCRIPT_RECORD(trace, EP_BULK_WEAK_TABLE, weak_table, .key = 0, .value = 0x1020);
    script_end_dump(trace);
    assert_string_equal(CHILDREN(&assemble(trace)->graph, "[other roots]", "[Dependent Handles]"),
                        "0x1000 0x1020");
}

TEST(sizes_around_2_and_4_gigabytes_and_around_each_band_are_exact)
{
    static const uint64_t sizes[] = {0,
                                     63,
                                     64,
                                     1000,
                                     1001,
                                     9999,
                                     10000,
                                     99999999,
                                     100000000,
                                     INT32_MAX - 1,
                                     INT32_MAX,
                                     0x80000000,
                                     UINT32_MAX - 1,
                                     UINT32_MAX,
                                     0x100000005,
                                     0x10000000000};
    script *trace = new_script();
    script_begin_dump(trace);
    script_type(trace, 2, "Blob");
    uint64_t total = 0;
    for (size_t i = 0; i < EP_COUNT_OF(sizes); total += sizes[i++])
        script_node(trace, (i + 1) << 41, 2, sizes[i], 0);
    script_end_dump(trace);
    gcd_heap *dump = assemble(trace);
    for (size_t i = 0; i < EP_COUNT_OF(sizes); i++)
        assert_int_equal(gcd_node_size(&dump->graph, node_at(&dump->graph, (i + 1) << 41)), sizes[i]);
    assert_int_equal(dump->facts.totals.bytes, total);
    assert_int_equal(count_of_type(&dump->graph, "Blob"), EP_COUNT_OF(sizes));
}

TEST(events_are_taken_in_the_order_of_time_whichever_thread_comes_first_in_the_file)
{
    script *trace = new_script();
    script_sample_dump(trace, true);
    script_event *start = script_find(trace, EP_GC_START, 0), *end = script_find(trace, EP_GC_END, 0);
    script_event moved = *start;
    *start = *end;
    *end = moved;
    start->thread = 1;
    end->thread = 2;
    gcd_heap *dump = assemble(trace);
    assert_int_equal(dump->facts.verdict.completeness, GCD_COMPLETE);
    assert_int_equal(dump->facts.totals.objects, 8);
}

TEST(the_process_its_time_and_its_pause_come_from_the_trace_unless_the_collector_knows_better)
{
    script *trace = new_script();
    SCRIPT_EVENT(trace, ep_heap_events[EP_SUSPEND_BEGIN], suspend_begin, .reason = 1);
    script_sample_dump(trace, false);
    ep_buffer_u16(script_add(trace, &ep_heap_events[EP_RESTART_END]).out, 0);
    gcd_process_facts known = {
        .pid = 9001, .rss_bytes = 1 << 20, .memory_limit_bytes = 1 << 30, .machine = "box"};
    gcd_conversion conversion;
    ep_error error;
    require_ok(gcd_convert(save_script("t", trace), scratch("d"), &(gcd_convert_options){.process = &known},
                           &conversion, &error),
               error);

    const gcd_process_facts *process = &load_checked(scratch("d"))->facts.process;
    assert_string_equal(process->name, "server");
    assert_string_equal(process->command_line, "/app/server");
    assert_string_equal(process->machine, "box");
    assert_int_equal(process->pid, 9001);
    assert_int_equal(process->runtime_pid, 42);
    assert_int_equal(process->rss_bytes, 1 << 20);
    assert_int_equal(process->memory_limit_bytes, 1 << 30);
    assert_between(process->time_unix_ms, 1772368215252, 1772368215253);
    assert_between(process->pause_ns + 1, (trace->event_count - 1) * 1000000,
                   (trace->event_count - 1) * 1000000 + 1);
}

/* Events are a millisecond apart. In `order`, S is a suspension, R a restart, E an earlier collection's end
 * and D a dump of two milliseconds. */
static uint64_t pause_ms_of(const char *order)
{
    script *trace = new_script();
    for (; *order; order++) {
        if (*order == 'S')
            SCRIPT_EVENT(trace, ep_heap_events[EP_SUSPEND_BEGIN], suspend_begin, .reason = 1);
        if (*order == 'R')
            ep_buffer_u16(script_add(trace, &ep_heap_events[EP_RESTART_END]).out, 0);
        if (*order == 'D') {
            script_begin_dump(trace);
            script_node(trace, 0x1000, 1, 24, 0);
        }
        if (*order == 'D' || *order == 'E')
            SCRIPT_EVENT(trace, ep_heap_events[EP_GC_END], gc_end, .count = trace->gc_count);
    }
    return (assemble(trace)->facts.process.pause_ns + 500000) / 1000000;
}

TEST(a_restart_that_is_told_late_or_never_still_leaves_a_pause)
{
    assert_int_equal(pause_ms_of("SDR"), 4);
    assert_int_equal(pause_ms_of("SD"), 3);
    assert_int_equal(pause_ms_of("SDSRER"), 3);
    assert_int_equal(pause_ms_of("SESRDR"), 5);
    assert_int_equal(pause_ms_of("SERDR"), 0);
    assert_int_equal(pause_ms_of("D"), 0);
}

/* Random heaps. */

typedef enum layout {
    ASCENDING,
    SHUFFLED,
    UNALIGNED,
    SCATTERED, /* Too far apart for the bitmap. */
    LAYOUT_COUNT,
} layout;

typedef struct model {
    size_t count;
    uint64_t *addresses, seed;
} model;

/* All that an object is follows from its own seed. */
static uint64_t object_seed(const model *heap, size_t object)
{
    return heap->seed * 1000003 + object + 1;
}

static uint64_t draw_size(uint64_t *random)
{
    return random_below(random, 50) ? 24 + 8 * random_below(random, 3) : random_below(random, 300000);
}

/* A few arrays end just before, at and just after the edges that a batch can take, or span several. */
static uint64_t draw_edge_count(uint64_t *random, size_t object)
{
    static const uint64_t lengths[] = {32767, 32768, 0, 32769, 70000};
    return object >= 100 && object < 100 + EP_COUNT_OF(lengths) ? lengths[object - 100]
                                                                : random_below(random, 4);
}

static model make_model(size_t count, layout kind, uint64_t seed)
{
    model heap = {count, test_memory(count * sizeof(uint64_t)), seed};
    uint64_t random = seed, address = 0x7F0000000000 - 40 * count / 2;
    for (size_t i = 0; i < count; i++) {
        uint64_t step = 8 * (1 + random_below(&random, 8));
        address += kind == UNALIGNED ? step / 8 : kind == SCATTERED && i % 4 == 0 ? step << 22 : step;
        heap.addresses[i] = address;
        size_t other = kind == ASCENDING ? i : random_below(&random, i + 1);
        heap.addresses[i] = heap.addresses[other];
        heap.addresses[other] = address;
    }
    return heap;
}

static script *script_of(const model *heap, uint32_t batch_size)
{
    script *trace = new_script();
    trace->batch_size = batch_size;
    script_begin_dump(trace);
    for (uint64_t type = 0; type < 200; type++)
        script_type(trace, type * 8, text_of("T%d", (int)type));
    for (uint32_t field = 1; field < 300; field++)
        SCRIPT_RECORD(trace, EP_BULK_FIELD_NAME, field_name, field, ep_text_of(text_of("%u", field)));
    script_root(trace, heap->addresses[0], EP_ROOT_STACK, 0);
    for (size_t i = 0; i < heap->count; i++) {
        uint64_t random = object_seed(heap, i), type = random_below(&random, 200), size = draw_size(&random);
        uint64_t edge_count = draw_edge_count(&random, i);
        script_node(trace, heap->addresses[i], type * 8, size, edge_count);
        while (edge_count--) {
            uint64_t target = heap->addresses[random_below(&random, heap->count)];
            script_edge(trace, target, (uint32_t)random_below(&random, 300));
        }
    }
    script_end_dump(trace);
    return trace;
}

static void check_object(const model *heap, size_t object, const gcd_graph *graph, gcd_node node)
{
    uint64_t random = object_seed(heap, object);
    require(strtoull(gcd_node_type(graph, node)->name + 1, NULL, 10) == random_below(&random, 200));
    require(gcd_node_size(graph, node) == draw_size(&random));
    require(graph->first_edge[node + 1] - graph->first_edge[node] == draw_edge_count(&random, object));
    for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
        require(graph->addresses[graph->edge_targets[edge]] ==
                heap->addresses[random_below(&random, heap->count)]);
        require(strtoull(graph->field_names[gcd_edge_field(graph, edge)], NULL, 10) ==
                random_below(&random, 300));
    }
}

TEST(random_heaps_come_back_whole_in_any_order_and_at_any_addresses)
{
    static const uint32_t batch_sizes[] = {2008, 7, 4097};
    static const size_t counts[] = {20000, 8193, 8192, 1};
    uint64_t seed = test_seed(1);
    for (unsigned round = 0; round < LAYOUT_COUNT * EP_COUNT_OF(batch_sizes); round++) {
        model heap =
            make_model(counts[(round + round / LAYOUT_COUNT) % 4], round % LAYOUT_COUNT, seed + round);
        gcd_heap *dump = assemble(script_of(&heap, batch_sizes[round / LAYOUT_COUNT]));
        assert_int_equal(dump->facts.verdict.completeness, GCD_COMPLETE);
        assert_int_equal(dump->facts.totals.objects, heap.count);
        ep_id_map *nodes = nodes_by_address(&dump->graph);
        for (size_t i = 0; i < heap.count; i++) {
            const uint64_t *node = ep_id_map_find(nodes, heap.addresses[i]);
            require(node);
            check_object(&heap, i, &dump->graph, (gcd_node)*node);
        }
    }
}

TEST(the_file_is_the_same_for_any_number_of_threads_and_through_a_pipe)
{
    model heap = make_model(60000, SHUFFLED, test_seed(2));
    const char *trace = save_script("t.nettrace", script_of(&heap, 2008));
    expect_success(run_gcdump("convert", trace, "--threads", "1", "-o", scratch("one")));
    expect_success(run_gcdump("convert", trace, "--threads", "4", "-o", scratch("four")));
    expect_success(
        run_shell("'%s' convert '%s' -o - | cat > '%s'", built("gcdump"), trace, scratch("piped")));
    check_same_file(scratch("one.gcdump"), scratch("four.gcdump"));
    check_same_file(scratch("one.gcdump"), scratch("piped"));
}

TEST(the_graph_is_the_same_for_any_number_of_threads)
{
    model heap = make_model(70000, SHUFFLED, test_seed(3));
    const char *trace = save_script("t.nettrace", script_of(&heap, 2008));
    expect_success(run_gcdump("convert", trace));
    const gcd_heap *from_trace = load_checked(trace);
    for (unsigned threads = 1; threads <= 4; threads++) {
        gcd_load_options options = {.addresses = true, .fields = true, .threads = threads};
        gcd_heap dump;
        ep_error error;
        require_ok(gcd_heap_load(&dump, scratch("t.gcdump"), &options, &error), error);
        assert_null(graph_difference(&from_trace->graph, &dump.graph));
        assert_memory_equal(&from_trace->facts.totals, &dump.facts.totals, sizeof(gcd_totals));
        gcd_heap_free(&dump);
    }
}

TEST(every_benchmark_shape_is_a_whole_dump_of_the_size_asked_for)
{
    for (const char *const *shape =
             WORDS("list", "array", "random-edges", "random-order", "many-types", "many-statics", "shop");
         *shape; shape++) {
        expect_success(run_program(built("bench/make-trace"), *shape, "110001", scratch("t.nettrace")));
        expect_success(run_gcdump("convert", scratch("t.nettrace")));
        json_t *info = gcdump_json("info", scratch("t.gcdump"));
        assert_int_equal(integer_member(info, "objects"), 110001);
        assert_int_equal(integer_member(info, "unrooted_objects"), 0);
        assert_true(json_is_true(member(info, "complete")));
    }
}

TEST(converting_keeps_neither_the_trace_nor_the_graph_in_memory)
{
    need_memory_cap();
    long peaks[2];
    for (size_t i = 0; i < 2; i++) {
        expect_success(
            run_program(built("bench/make-trace"), "random-order", i ? "2m" : "1m", scratch("t.nettrace")));
        peaks[i] = expect_success(run_gcdump("convert", scratch("t.nettrace"), "--threads", "2")).peak_kb;
    }
    const long most_bytes_per_object = 10; /* The trace has 55, and the graph 20. */
    assert_between(peaks[1], 0, peaks[0] + most_bytes_per_object * 1000000 / 1024);
}

TEST_MAIN(CASE(roots_hang_from_the_nodes_that_dotnet_gcdump_makes),
          CASE(types_are_spelled_as_dotnet_gcdump_spells_them_but_a_closure_keeps_its_name),
          CASE(an_array_of_several_dimensions_is_spelled_as_dotnet_gcdump_spells_it),
          CASE(a_weak_table_value_hangs_from_its_key_and_fields_keep_their_names_in_every_form_of_trace),
          CASE(a_weak_table_value_whose_key_is_missing_or_is_itself_hangs_from_a_root),
          CASE(sizes_around_2_and_4_gigabytes_and_around_each_band_are_exact),
          CASE(events_are_taken_in_the_order_of_time_whichever_thread_comes_first_in_the_file),
          CASE(the_process_its_time_and_its_pause_come_from_the_trace_unless_the_collector_knows_better),
          CASE(a_restart_that_is_told_late_or_never_still_leaves_a_pause),
          CASE(random_heaps_come_back_whole_in_any_order_and_at_any_addresses),
          CASE(the_file_is_the_same_for_any_number_of_threads_and_through_a_pipe),
          CASE(the_graph_is_the_same_for_any_number_of_threads),
          CASE(every_benchmark_shape_is_a_whole_dump_of_the_size_asked_for),
          CASE(converting_keeps_neither_the_trace_nor_the_graph_in_memory))
