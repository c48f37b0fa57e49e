#include "tests/producer/client.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/ipc/socket.h"

#define PATIENCE_MS 120000

void keep_waiting(uint64_t *began, const char *condition, const char *file, int line)
{
    *began = *began ? *began : ep_now_ns();
    if (ep_now_ns() - *began > PATIENCE_MS * EP_MILLISECOND_NS)
        test_fail_at(file, line, "never came true: %s", condition);
    usleep(500);
}

const char *socket_path_of(pid_t pid)
{
    return scratch(ep_ipc_name_socket((uint64_t)pid, ep_ipc_socket_key(pid)).text);
}

void wire_close(wire *wire)
{
    if (wire->fd >= 0)
        close(wire->fd);
    wire->fd = -1;
}

static void close_at_end(void *wire)
{
    wire_close(wire);
}

wire *wire_adopt(int fd)
{
    if (fd < 0)
        test_fail("no descriptor: %s", strerror(errno));
    wire *adopted = test_memory(sizeof *adopted);
    adopted->fd = fd;
    return at_test_end(close_at_end, adopted);
}

wire *wire_dial(pid_t pid)
{
    return wire_adopt(ep_ipc_dial(socket_path_of(pid), 0));
}

void wire_send(wire *wire, ep_buffer *message)
{
    require(!message->failed);
    /* A server that has already refused the connection shows in the reply that does not come. */
    (void)ep_send_whole(wire->fd, message->bytes, message->size);
    ep_buffer_free(message);
}

static bool is_readable(const wire *wire, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = wire->fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

static size_t receive_some(wire *wire, void *bytes, size_t size)
{
    if (!is_readable(wire, PATIENCE_MS))
        test_fail("the server neither sent anything nor closed the connection");
    ssize_t count = recv(wire->fd, bytes, size, 0);
    return count > 0 ? (size_t)count : 0;
}

size_t wire_receive(wire *wire, void *bytes, size_t size)
{
    size_t done = 0;
    for (size_t count = 1; done < size && count > 0; done += count)
        count = receive_some(wire, (char *)bytes + done, size - done);
    return done;
}

reply wire_reply(wire *wire)
{
    uint8_t bytes[EP_IPC_HEADER_SIZE];
    ep_ipc_header header;
    if (wire_receive(wire, bytes, sizeof bytes) < sizeof bytes)
        return (reply){0};
    assert_int_equal(ep_ipc_decode_header(bytes, &header), 0);
    void *payload = test_memory(header.payload_size);
    if (wire_receive(wire, payload, header.payload_size) < header.payload_size)
        return (reply){0};
    reply answer = {.arrived = true, .payload = ep_cursor_over(payload, header.payload_size, 0)};
    if (header.command != EP_IPC_OK) {
        assert_int_equal(header.command, EP_IPC_ERROR);
        answer.error = ep_cursor_u32(&answer.payload, "HRESULT");
    }
    return answer;
}

reply ask(pid_t pid, uint16_t command)
{
    wire *wire = wire_dial(pid);
    ep_buffer message = {0};
    ep_ipc_encode_empty(&message, command);
    wire_send(wire, &message);
    reply answer = wire_reply(wire);
    wire_close(wire);
    return answer;
}

ep_ipc_tracing *tracing_of(const char *provider, uint64_t keywords, uint32_t level)
{
    ep_ipc_provider *wish = test_memory(sizeof *wish);
    *wish = (ep_ipc_provider){.name = ep_text_of(provider), .keywords = keywords, .level = level};
    ep_ipc_tracing *request = test_memory(sizeof *request);
    *request = (ep_ipc_tracing){.buffer_mb = 1024,
                                .format = EP_IPC_FORMAT_NETTRACE,
                                .rundown_keywords = EP_IPC_DEFAULT_RUNDOWN,
                                .stacks = true,
                                .provider_count = 1,
                                .providers = wish};
    return request;
}

static void close_reader(void *reader)
{
    ep_trace_close(reader);
}

static ep_trace_reader *open_reader(const wire *file)
{
    ep_error error;
    ep_trace_reader *reader = ep_trace_open(file->fd, &error);
    require_ok(reader, error);
    return at_test_end(close_reader, reader);
}

stream *stream_request(wire *wire, uint16_t command, const ep_ipc_tracing *request)
{
    static unsigned serial;
    stream *opened = test_memory(sizeof *opened);
    *opened = (stream){.pid = getpid(), .wire = wire, .path = scratch(text_of("%u.nettrace", ++serial))};
    opened->file = wire_adopt(open(opened->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    opened->reader = open_reader(opened->file);

    ep_buffer message = {0};
    ep_ipc_encode_tracing(&message, command, request);
    wire_send(wire, &message);
    reply answer = wire_reply(wire);
    opened->refusal = answer.arrived ? answer.error : EP_HRESULT_FAIL;
    opened->id = ep_cursor_u64(&answer.payload, "session id");
    return opened;
}

stream *stream_open(pid_t pid, const ep_ipc_tracing *request)
{
    stream *opened = stream_request(wire_dial(pid), EP_IPC_COLLECT_TRACING_6, request);
    opened->pid = pid;
    return opened;
}

stream *stream_with(pid_t pid, uint64_t keywords)
{
    return stream_open(pid, tracing_of(EP_RUNTIME_PROVIDER, keywords, EP_LEVEL_VERBOSE));
}

stream *stream_asking_for_dump(pid_t pid)
{
    return stream_with(pid, EP_KEYWORDS_HEAP_SNAPSHOT);
}

stream *stream_asking_for_values(pid_t pid)
{
    ep_ipc_tracing request = *tracing_of(EP_RUNTIME_PROVIDER, EP_KEYWORDS_HEAP_SNAPSHOT, EP_LEVEL_VERBOSE);
    ep_ipc_provider providers[] = {
        request.providers[0],
        tracing_of(EP_GCDUMP_PROVIDER, EP_KEYWORD_VALUES, EP_LEVEL_VERBOSE)->providers[0]};
    request.providers = providers;
    request.provider_count = EP_COUNT_OF(providers);
    return stream_open(pid, &request);
}

static void note_heap_event(stream *stream, const ep_trace_event *event, ep_heap_event kind)
{
    stream->seen[kind]++;
    ep_codec payload = ep_trace_payload(stream->reader, event, ep_heap_event_is_bulk(kind) ? 32 : SIZE_MAX);
    if (kind == EP_DUMP_STATUS) {
        ep_code_dump_status(&payload, &stream->status);
        stream->reason = at_test_end(free, ep_text_copy(stream->status.reason));
    } else if (kind == EP_DUMP_FACTS) {
        ep_code_dump_facts(&payload, &stream->facts);
        stream->note = at_test_end(free, ep_text_copy(stream->facts.note));
    } else if (ep_heap_event_is_bulk(kind)) {
        ep_bulk_head head = {0};
        ep_code_bulk_head(&payload, kind, &head);
        stream->records[kind] += head.count;
    } else if (kind == EP_GC_START) {
        memset(stream->records, 0, sizeof stream->records);
    }
    require(ep_codec_ok(&payload));
}

static void decode_arrivals(stream *stream)
{
    ep_error error;
    ep_trace_event event;
    ep_trace_step step = EP_TRACE_END;
    while (!stream->ended && (step = ep_trace_next(stream->reader, &event, &error)) == EP_TRACE_EVENT) {
        stream->events++;
        if (event.metadata->heap_event != EP_HEAP_EVENT_COUNT)
            note_heap_event(stream, &event, event.metadata->heap_event);
        if (stream->observe)
            stream->observe(stream, &event);
    }
    require_ok(step != EP_TRACE_FAILED, error);
    stream->ended = step == EP_TRACE_END;
}

static void read_more(stream *stream)
{
    static uint8_t bytes[256 * 1024];
    size_t count = receive_some(stream->wire, bytes, sizeof bytes);
    stream->closed = count == 0;
    require(ep_write_whole(stream->file->fd, bytes, count));
    decode_arrivals(stream);
}

void stream_catch_up(stream *stream)
{
    while (!stream->closed && is_readable(stream->wire, 0))
        read_more(stream);
}

static bool read_until(stream *stream, const size_t *counter, size_t count)
{
    while (*counter < count && !stream->closed)
        read_more(stream);
    return *counter >= count;
}

bool stream_await(stream *stream, ep_heap_event event, size_t count)
{
    return read_until(stream, &stream->seen[event], count);
}

bool stream_await_events(stream *stream, size_t count)
{
    return read_until(stream, &stream->events, count);
}

void stream_await_close(stream *stream)
{
    stream_await_events(stream, SIZE_MAX);
}

wire *stream_ask_stop(stream *stream)
{
    wire *wire = wire_dial(stream->pid);
    ep_buffer message = {0};
    ep_ipc_encode_u64(&message, EP_IPC_STOP_TRACING, stream->id);
    wire_send(wire, &message);
    return wire;
}

void stream_stop(stream *stream)
{
    wire *stop = stream_ask_stop(stream);
    stream_await_close(stream);
    reply answer = wire_reply(stop);
    require(stream->ended && answer.arrived && !answer.error);
    assert_int_equal(ep_cursor_u64(&answer.payload, "session id"), stream->id);
    wire_close(stop);
    stream_abandon(stream);
}

void stream_abandon(stream *stream)
{
    wire_close(stream->wire);
    wire_close(stream->file);
}

bool stream_is_whole(const stream *stream)
{
    const ep_dump_status *status = &stream->status;
    const uint64_t *records = stream->records;
    size_t dumps = stream->seen[EP_GC_START];
    return dumps > 0 && stream->seen[EP_GC_END] == dumps && stream->seen[EP_DUMP_STATUS] == dumps &&
           !status->failed && status->nodes == records[EP_BULK_NODE] &&
           status->edges == records[EP_BULK_EDGE] && status->roots == records[EP_BULK_ROOT] &&
           status->statics == records[EP_BULK_STATIC] &&
           status->weak_table_entries == records[EP_BULK_WEAK_TABLE] &&
           ep_trace_lost_events(stream->reader) == 0;
}

stream *whole_dump_of(pid_t pid)
{
    stream *dump = stream_asking_for_dump(pid);
    assert_int_equal(dump->refusal, 0);
    if (!stream_await(dump, EP_GC_END, 1))
        test_fail("the dump did not end: %s", dump->reason ? dump->reason : "no reason was given");
    stream_stop(dump);
    require(stream_is_whole(dump));
    return dump;
}

static void list_field(void *listing, const ep_field *field)
{
    if (field->kind == EP_FIELD_BYTES)
        return;
    ep_buffer_printf(listing, " %s=", field->name);
    if (field->kind == EP_FIELD_TEXT)
        ep_buffer_utf8(listing, field->text);
    else
        ep_buffer_printf(listing, field->kind == EP_FIELD_HEX ? "%#" PRIx64 : "%" PRIu64, field->number);
}

const char *stream_listing(const stream *stream)
{
    wire *file = wire_adopt(open(stream->path, O_RDONLY | O_CLOEXEC));
    ep_trace_reader *reader = open_reader(file);
    ep_buffer listing = {0};
    ep_error error;
    for (ep_trace_event event; ep_trace_next(reader, &event, &error) == EP_TRACE_EVENT;) {
        if (event.metadata->heap_event == EP_HEAP_EVENT_COUNT)
            continue;
        const ep_event_type *type = &ep_heap_events[event.metadata->heap_event];
        ep_codec payload = ep_trace_payload(reader, &event, SIZE_MAX);
        payload.visit = list_field;
        payload.visit_context = &listing;
        ep_buffer_string(&listing, type->name);
        type->list_fields(&payload);
        ep_buffer_string(&listing, "\n");
        require(ep_codec_ok(&payload) && ep_cursor_left(&payload.in) == 0);
    }
    wire_close(file);
    return at_test_end(free, ep_buffer_take_string(&listing));
}
