/* The nettrace reader, on each version's forms, and on a file that is still being written. */
#include <inttypes.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/nettrace/reader.h"
#include "gcdump/sources/trace/catalog.h"
#include "tests/files/checks.h"
#include "tests/files/seeds.h"

#define FORM_COUNT 8U

static script *script_of_form(unsigned form)
{
    script *trace = new_script();
    trace->version = form & 1 ? 6 : 4;
    trace->pointer_size = form & 2 ? 4 : 8;
    trace->plain_headers = form & 4;
    return trace;
}

static void close_reader(void *reader)
{
    ep_trace_close(reader);
}

static void close_file(void *fd)
{
    close((int)(intptr_t)fd);
}

static int file_of(ep_buffer bytes)
{
    int fd = memory_file(bytes.bytes, bytes.size);
    ep_buffer_free(&bytes);
    at_test_end(close_file, (void *)(intptr_t)fd);
    return fd;
}

static ep_trace_reader *reader_of(int fd)
{
    return at_test_end(close_reader, ep_trace_open(fd, NULL));
}

static ep_trace_step read_all(ep_trace_reader *reader, size_t *count, ep_error *error)
{
    ep_trace_event event;
    ep_trace_step step;
    while ((step = ep_trace_next(reader, &event, error)) == EP_TRACE_EVENT)
        ++*count;
    return step;
}

static void check_event(ep_trace_reader *reader, const script_event *written)
{
    ep_trace_event event;
    ep_error error;
    require_ok(ep_trace_next(reader, &event, &error) == EP_TRACE_EVENT, error);
    assert_string_equal(event.metadata->provider, written->type->provider);
    assert_int_equal(event.metadata->event_id, written->type->id);
    assert_int_equal(event.metadata->keywords, written->type->keywords);
    assert_int_equal(event.metadata->level, written->type->level);
    assert_int_equal(event.version, written->type->version);
    assert_int_equal(event.timestamp, written->timestamp);
    assert_int_equal(event.thread_id, SCRIPT_FIRST_THREAD_ID + written->thread);
    assert_int_equal(event.pid, 42);
    assert_int_equal(event.frame_count, written->frame_count);
    for (size_t i = 0; i < event.frame_count; i++)
        assert_int_equal(ep_trace_frame(ep_trace_about(reader), &event, i), SCRIPT_FRAME + i);
    ep_codec payload = ep_trace_payload(reader, &event, SIZE_MAX);
    assert_int_equal(payload.in.size, written->payload.size);
    assert_memory_equal(payload.in.bytes, written->payload.bytes, payload.in.size);
}

TEST(every_event_comes_back_with_its_thread_time_stack_and_payload_in_every_form)
{
    for (unsigned form = 0; form < FORM_COUNT; form++) {
        script *trace = script_of_form(form);
        script_sample_dump(trace, true);
        for (uint32_t i = 0; i < trace->event_count; i++) {
            trace->events[i].thread = i / 2 % SCRIPT_THREADS;
            trace->events[i].frame_count = i % 3 * 5;
        }
        trace->events[1].timestamp = 5; /* A step back in time is coded by wrapping around. */
        ep_trace_reader *reader = reader_of(file_of(script_bytes(trace)));
        for (size_t i = 0; i < trace->event_count; i++)
            check_event(reader, &trace->events[i]);

        size_t more = 0;
        assert_int_equal(read_all(reader, &more, NULL), EP_TRACE_END);
        assert_int_equal(more, 0);
        assert_int_equal(ep_trace_lost_events(reader), 0);
        assert_int_equal(ep_trace_about(reader)->version, trace->version);
        assert_int_equal(ep_trace_about(reader)->pointer_size, trace->pointer_size);
        assert_int_equal(ep_trace_about(reader)->start_unix_ms, 1772368215250);
    }
}

TEST(losses_are_counted_at_the_next_event_or_only_at_the_last_sequence_point)
{
    for (unsigned form = 0; form < FORM_COUNT; form++) {
        script *trace = script_of_form(form);
        script_sample_dump(trace, true);
        trace->events[2].is_lost = trace->events[3].is_lost = true;
        trace->events[trace->event_count - 1].is_lost = true;
        trace->events[6].is_lost = true;
        trace->events[6].thread = 2; /* This thread is never seen but in the sequence point. */
        ep_trace_reader *reader = reader_of(file_of(script_bytes(trace)));
        size_t count = 0;
        assert_int_equal(read_all(reader, &count, NULL), EP_TRACE_END);
        assert_int_equal(count, trace->event_count - 4);
        assert_int_equal(ep_trace_lost_events(reader), 4);
        assert_int_equal(ep_trace_lost_since(reader, trace->events[5].timestamp), 2);
    }
}

static void append_field(void *text, const ep_field *field)
{
    ep_buffer_printf(text, "%s=", field->name);
    if (field->kind == EP_FIELD_TEXT)
        ep_buffer_utf8(text, field->text);
    else
        ep_buffer_printf(text, "%" PRIu64, field->number);
    ep_buffer_u8(text, ' ');
}

TEST(a_payload_is_listed_by_the_fields_in_its_metadata)
{
    for (unsigned form = 0; form < 2; form++) {
        script *trace = script_of_form(form);
        script_described_event(trace);
        ep_trace_reader *reader = reader_of(file_of(script_bytes(trace)));
        ep_trace_event event;
        require(ep_trace_next(reader, &event, NULL) == EP_TRACE_EVENT);
        assert_string_equal(event.metadata->name, "Sample");

        ep_buffer text = {0};
        ep_codec payload = ep_trace_payload(reader, &event, SIZE_MAX);
        payload.visit = append_field;
        payload.visit_context = &text;
        assert_true(ep_trace_list_fields(event.metadata, &payload));
        assert_string_equal(at_test_end(free, ep_buffer_take_string(&text)),
                            "Count=-5 Point.X=1 Point.Y=2.5 Items[0]=7 Items[1]=8 Name=héllo ");
        payload = ep_trace_payload(reader, &event, 9);
        assert_false(ep_trace_list_fields(event.metadata, &payload));
    }
}

TEST(a_file_that_grows_a_byte_at_a_time_is_cut_until_its_end_and_gives_each_event_once)
{
    for (unsigned form = 0; form < 2; form++) {
        script *trace = script_of_form(form);
        script_sample_dump(trace, true);
        size_t size, count = 0;
        const char *bytes = read_whole_file(save_script("whole", trace), &size);
        int fd = file_of((ep_buffer){0});
        ep_trace_reader *reader = reader_of(fd);
        for (size_t written = 0; written < size; written++) {
            ep_error error;
            assert_int_equal(read_all(reader, &count, &error), EP_TRACE_CUT);
            assert_contains(error.message, text_of("cut off at byte %zu", written));
            require(ep_pwrite_whole(fd, bytes + written, 1, written));
        }
        assert_int_equal(read_all(reader, &count, NULL), EP_TRACE_END);
        assert_int_equal(count, trace->event_count);
    }
}

static gcd_trace_progress follow(const script *trace)
{
    gcd_trace_progress progress;
    gcd_follower *follower = gcd_follower_open(file_of(script_bytes(trace)), NULL);
    bool ok = follower && gcd_follower_poll(follower, &progress, NULL);
    gcd_follower_close(follower);
    require(ok);
    return progress;
}

TEST(the_follower_tells_the_end_of_the_dump_from_that_of_an_earlier_collection)
{
    script *trace = new_script();
    script_begin_dump(trace);
    script_end_dump(trace);
    script_begin_dump(trace);
    script_node(trace, 0x1000, 1, 24, 1);
    script_edge(trace, 0x1000, 0);
    gcd_trace_progress progress = follow(trace);
    assert_true(progress.gc_ended && !progress.dump_ended);
    assert_int_equal(progress.objects, 1);
    assert_int_equal(progress.references, 1);

    script_end_dump(trace);
    progress = follow(trace);
    assert_true(progress.dump_ended && progress.stream_ended && !progress.dump_failed);
}

TEST(the_follower_gives_the_reason_of_a_failed_dump)
{
    script *trace = new_script();
    script_begin_dump(trace);
    SCRIPT_EVENT(trace, ep_heap_events[EP_DUMP_STATUS], dump_status, .failed = 1,
                 .reason = ep_text_of("disk full"));
    gcd_trace_progress progress = follow(trace);
    assert_true(progress.dump_failed && !progress.dump_ended);
    assert_string_equal(progress.failure, "disk full");
}

TEST_MAIN(CASE(every_event_comes_back_with_its_thread_time_stack_and_payload_in_every_form),
          CASE(losses_are_counted_at_the_next_event_or_only_at_the_last_sequence_point),
          CASE(a_payload_is_listed_by_the_fields_in_its_metadata),
          CASE(a_file_that_grows_a_byte_at_a_time_is_cut_until_its_end_and_gives_each_event_once),
          CASE(the_follower_tells_the_end_of_the_dump_from_that_of_an_earlier_collection),
          CASE(the_follower_gives_the_reason_of_a_failed_dump))
