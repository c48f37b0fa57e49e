#include "tests/code/recording.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "eventpipe/events/profiler_events.h"

ep_ipc_tracing request_for(ep_ipc_provider provider)
{
    ep_ipc_provider *providers = test_memory(sizeof *providers);
    *providers = provider;
    return (ep_ipc_tracing){.buffer_mb = 64,
                            .format = EP_IPC_FORMAT_NETTRACE,
                            .stacks = true,
                            .provider_count = 1,
                            .providers = providers};
}

uint32_t send_command(pid_t pid, ep_buffer message)
{
    wire *connection = wire_dial(pid);
    wire_send(connection, &message);
    reply answer = wire_reply(connection);
    wire_close(connection);
    require(answer.arrived);
    return answer.error;
}

recording *recording_start(pid_t pid, ep_ipc_tracing request)
{
    recording *session = stream_open(pid, &request);
    assert_int_equal(session->refusal, 0);
    return session;
}

const char *recording_save(recording *session)
{
    stream_await_close(session);
    stream_abandon(session);
    return session->path;
}

const char *recording_stop(recording *session)
{
    stream_stop(session);
    return session->path;
}

static const ep_event_type *find_type(const ep_event_type *types, size_t count,
                                      const ep_trace_metadata *metadata)
{
    for (size_t i = 0; i < count; i++)
        if (types[i].id == metadata->event_id && strcmp(types[i].provider, metadata->provider) == 0)
            return &types[i];
    return NULL;
}

static void print_field(void *text, const ep_field *field)
{
    ep_buffer_printf(text, " %s=", field->name);
    if (field->kind == EP_FIELD_TEXT)
        ep_buffer_utf8(text, field->text);
    else if (field->kind == EP_FIELD_BYTES)
        for (size_t i = 0; i < field->text.size; i++)
            ep_buffer_printf(text, "%02x", field->text.bytes[i]);
    else
        ep_buffer_printf(text, "%" PRIu64, field->number);
}

static recorded_event describe_event(ep_trace_reader *reader, const ep_trace_event *event,
                                     const ep_event_type *type)
{
    ep_buffer text = {0};
    ep_codec payload = ep_trace_payload(reader, event, SIZE_MAX);
    payload.visit = print_field;
    payload.visit_context = &text;
    type->list_fields(&payload);
    ep_buffer_u8(&text, ' ');
    const char *fields = at_test_end(free, ep_buffer_take_string(&text));
    require(ep_codec_ok(&payload) && ep_cursor_left(&payload.in) == 0);

    uint64_t *frames = test_memory((event->frame_count + 1) * sizeof *frames);
    for (size_t i = 0; i < event->frame_count; i++)
        frames[i] = ep_trace_frame(ep_trace_about(reader), event, i);
    return (recorded_event){type->name, fields, event->thread_id, frames, event->frame_count};
}

recorded_trace read_trace(const char *path)
{
    ep_error error;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ep_trace_reader *reader = ep_trace_open(file, &error);
    require_ok(reader, error);
    ep_buffer events = {0};
    ep_trace_event event;
    ep_trace_step step;
    while ((step = ep_trace_next(reader, &event, &error)) == EP_TRACE_EVENT) {
        const ep_event_type *type = find_type(ep_code_events, EP_CODE_EVENT_COUNT, event.metadata);
        if (!type)
            type = find_type(ep_profiler_events, EP_PROFILER_EVENT_COUNT, event.metadata);
        if (type && type != &ep_code_events[EP_PROCESS_INFO]) {
            recorded_event described = describe_event(reader, &event, type);
            ep_buffer_put(&events, &described, sizeof described);
        }
    }
    recorded_trace trace = {at_test_end(free, events.bytes), events.size / sizeof(recorded_event),
                            ep_trace_lost_events(reader)};
    ep_trace_close(reader);
    close(file);
    require_ok(step == EP_TRACE_END, error);
    return trace;
}

const char *event_names(recorded_trace trace)
{
    ep_buffer names = {0};
    for (size_t i = 0; i < trace.count; i++)
        ep_buffer_printf(&names, "%s%s", i ? " " : "", trace.events[i].name);
    return at_test_end(free, ep_buffer_take_string(&names));
}

static bool matches(const recorded_event *event, const char *name, const char *part)
{
    return strcmp(event->name, name) == 0 && strstr(event->fields, part);
}

const recorded_event *first_event(recorded_trace trace, const char *name, const char *part)
{
    for (size_t i = 0; i < trace.count; i++)
        if (matches(&trace.events[i], name, part))
            return &trace.events[i];
    test_fail("no %s event holds \"%s\"; the trace has: %.2000s", name, part, event_names(trace));
}

size_t count_events(recorded_trace trace, const char *name, const char *part)
{
    size_t count = 0;
    for (size_t i = 0; i < trace.count; i++)
        count += matches(&trace.events[i], name, part);
    return count;
}

uint64_t number_field(const recorded_event *event, const char *name)
{
    char label[80];
    int length = snprintf(label, sizeof label, " %s=", name);
    const char *at = strstr(event->fields, label);
    require(at);
    return strtoull(at + length, NULL, 10);
}
