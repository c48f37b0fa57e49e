#include "eventpipe/events/code_events.h"
#include "eventpipe/events/heap_events.h"
#include "eventpipe/nettrace/writer.h"
#include "tests/support/support.h"

#define TRACE scratch("made.nettrace")
#define START_TICKS UINT64_C(1000000000)

static const ep_event_type STRANGE = {"Some-Provider", "", 77, 0, EP_LEVEL_INFORMATIONAL, 1, NULL};

/* Empties the payload. */
static void add(ep_nettrace_writer *writer, const ep_event_type *type, ep_buffer *payload, uint64_t second)
{
    static const uint64_t frames[] = {0x1010, 0x9999};
    ep_outgoing_event event = ep_outgoing(type, payload);
    event.timestamp = START_TICKS * (1 + second);
    event.thread_id = 100 + second;
    event.frames = frames;
    event.frame_count = type == &STRANGE ? 2 : 0;
    require(ep_nettrace_write(writer, &event));
    payload->size = 0;
}

static bool output_to_buffer(void *buffer, const void *bytes, size_t size)
{
    ep_buffer_put(buffer, bytes, size);
    return !((ep_buffer *)buffer)->failed;
}

/* One method compiled twice and listed again by the rundown, two collections, an unknown event, and
 * three lost ones. Returns the size. */
static size_t make_trace(void)
{
    ep_buffer trace = {0};
    ep_buffer payload = {0};
    ep_nettrace_writer *writer = ep_nettrace_writer_new(&(ep_nettrace_writer_options){
        .output = output_to_buffer, .context = &trace, .pid = 42, .start_ticks = START_TICKS});
    ep_codec codec = ep_encoder(&payload, 1);
    ep_method method = {
        .method_id = 8,
        .start = 0x1000,
        .size = 100,
        .flags = EP_METHOD_JITTED,
        .name = {ep_text_of("App.\x1b[31mCart"), ep_text_of("Add"), ep_text_of("void (int32)")}};
    ep_code_method(&codec, &method);
    add(writer, &ep_code_events[EP_METHOD_LOAD], &payload, 1);
    ep_code_jit_memory(
        &codec, &(ep_jit_memory){.method_id = 8, .code_size = 100, .data_size = 16, .allocated_size = 128});
    add(writer, &ep_code_events[EP_JIT_MEMORY], &payload, 2);
    method.start = 0x2000;
    method.size = 60;
    ep_code_method(&codec, &method);
    add(writer, &ep_code_events[EP_METHOD_LOAD], &payload, 3);
    for (uint32_t count = 1; count <= 2; count++) {
        ep_code_gc_end(&codec, &(ep_gc_end){.count = count, .depth = 2});
        add(writer, &ep_heap_events[EP_GC_END], &payload, 3 + count);
    }
    require(ep_nettrace_flush(writer));
    ep_nettrace_skip(writer, 3);
    ep_buffer_u16(&payload, 0xCDAB);
    add(writer, &STRANGE, &payload, 6);
    ep_code_method(&codec, &method);
    add(writer, &ep_code_events[EP_RUNDOWN_METHOD], &payload, 7);
    require(ep_nettrace_finish(writer));
    ep_nettrace_writer_free(writer);
    write_whole_file(TRACE, trace.bytes, trace.size);
    size_t size = trace.size;
    ep_buffer_free(&trace);
    ep_buffer_free(&payload);
    return size;
}

static const json_t *field(const json_t *event, const char *name)
{
    return member(find_row(member(event, "fields"), "name", name), "value");
}

#define matching(...) integer_member(gcdump_json("events", TRACE, __VA_ARGS__), "event_count")

TEST(events_are_listed_with_their_fields_and_unknown_bytes_in_hexadecimal)
{
    make_trace();
    const json_t *events = member(gcdump_json("events", TRACE), "events");
    assert_int_equal(json_array_size(events), 7);
    const json_t *end = json_array_get(events, 4);
    assert_string_equal(text_member(end, "event"), "GCEnd");
    assert_true(json_number_value(member(end, "seconds")) == 5);
    assert_int_equal(json_integer_value(field(end, "Count")), 2);
    assert_string_equal(json_string_value(field(find_row(events, "event", "Event77"), "Undecoded")), "abcd");

    outcome table = expect_success(run_gcdump("events", TRACE));
    assert_contains(table.out, "GCEnd Count=2 Depth=2");
    assert_lacks(table.out, "\x1b");
}

TEST(filters_pick_by_provider_name_id_thread_and_time)
{
    make_trace();
    assert_int_equal(matching("--provider", "rundown"), 1);
    assert_int_equal(matching("--event", "gcend"), 2);
    assert_int_equal(matching("--event", "143"), 2);
    assert_int_equal(matching("--thread", "104"), 1);
    assert_int_equal(matching("--from", "2s", "--to", "4s"), 3);
    assert_int_equal(matching("--summary", "--event", "nothing"), 0);
    assert_int_equal(json_array_size(member(gcdump_json("events", TRACE, "--top", "2"), "events")), 2);
}

TEST(the_summary_counts_each_event_and_the_lost_ones)
{
    make_trace();
    json_t *result = gcdump_json("events", TRACE, "--summary");
    const json_t *row = find_row(member(result, "summary"), "event", "GCEnd");
    assert_int_equal(integer_member(row, "count"), 2);
    assert_int_equal(integer_member(row, "bytes"), 20);
    assert_int_equal(integer_member(result, "lost_events"), 3);
    assert_true(json_is_false(member(result, "complete")));
}

TEST(jit_bytes_add_up_over_compilations_and_the_rundown_adds_nothing_twice)
{
    make_trace();
    const json_t *methods = member(gcdump_json("events", TRACE, "--jit"), "methods");
    assert_int_equal(json_array_size(methods), 1);
    const json_t *method = json_array_get(methods, 0);
    assert_contains(text_member(method, "name"), "Cart.Add(int32)");
    assert_int_equal(integer_member(method, "code_bytes"), 160);
    assert_int_equal(integer_member(method, "compilations"), 2);
    assert_int_equal(integer_member(method, "allocated_bytes"), 128);
}

TEST(frames_are_named_by_method_events_that_the_filter_leaves_out)
{
    make_trace();
    const char *out =
        expect_success(run_gcdump("events", TRACE, "--stacks", "--event", "77", "--top", "1")).out;
    assert_contains(out, "Cart.Add(int32)\n");
    assert_contains(out, "at 0x9999\n");
}

TEST(a_trace_that_is_cut_short_is_shown_as_far_as_it_goes)
{
    size_t size = make_trace();
    write_whole_file(TRACE, read_whole_file(TRACE, NULL), size - 120);
    assert_between(matching("--summary"), 5, 6);
    assert_contains(expect_success(run_gcdump("events", TRACE)).err, "only the events before");
    write_whole_file(TRACE, read_whole_file(TRACE, NULL), 60);
    expect_status(run_gcdump("events", TRACE), 1);
}

TEST(a_real_trace_decodes_to_its_last_byte_in_time_order)
{
    const char *providers =
        "DOTNET_EventPipeConfig=Microsoft-Windows-DotNETRuntime:0x103F01D:5,System.Runtime:0xFFFF:5";
    expect_success(run_program("DOTNET_EnableEventPipe=1", text_of("DOTNET_EventPipeOutputPath=%s", TRACE),
                               providers, tool_path("dotnet"), dotnet_program("ShopHeap"), "23000"));
    const json_t *events = member(gcdump_json("events", TRACE), "events");
    double seconds = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        const char *name = text_member(event, "event");
        assert_true(json_number_value(member(event, "seconds")) >= seconds);
        seconds = json_number_value(member(event, "seconds"));
        bool known_whole =
            strncmp(name, "Event", 5) != 0 && !strstr(name, "History") && !strstr(name, "Dynamic");
        if (known_whole && find_row(member(event, "fields"), "name", "Undecoded"))
            test_fail("%s has bytes left over", name);
    }
    assert_non_null(find_row(events, "event", "GCHeapStats"));
    assert_true(json_integer_value(field(find_row(events, "event", "ProcessorCount"), "processorCount")) > 0);

    const json_t *methods = member(gcdump_json("events", TRACE, "--jit"), "methods");
    const json_t *open_shop = find_row(methods, "name", "Shop.Program.OpenShop(int32)");
    require(open_shop);
    assert_between(integer_member(open_shop, "code_bytes"), 100,
                   integer_member(open_shop, "allocated_bytes"));
}

TEST_MAIN(CASE(events_are_listed_with_their_fields_and_unknown_bytes_in_hexadecimal),
          CASE(filters_pick_by_provider_name_id_thread_and_time),
          CASE(the_summary_counts_each_event_and_the_lost_ones),
          CASE(jit_bytes_add_up_over_compilations_and_the_rundown_adds_nothing_twice),
          CASE(frames_are_named_by_method_events_that_the_filter_leaves_out),
          CASE(a_trace_that_is_cut_short_is_shown_as_far_as_it_goes),
          CASE(a_real_trace_decodes_to_its_last_byte_in_time_order))
