#include "eventpipe/nettrace/frames.h"

#include <time.h>

#include "eventpipe/nettrace/format.h"
#include "eventpipe/nettrace/tables.h"

/* A failure this near the end of the file is taken for a cut: no field of a frame is longer. */
#define LONGEST_FIELD 32U
#define LONGEST_HEADER 128U
#define LONGEST_FRAME 64U

static ep_trace_step cut_at(const ep_file_window *file, ep_error *error)
{
    if (!ep_window_check(file, error))
        return EP_TRACE_FAILED;
    ep_error_set(error, EP_E_MALFORMED, "the trace is cut off at byte %llu",
                 (unsigned long long)file->file_size);
    return EP_TRACE_CUT;
}

static ep_trace_step step_after(ep_file_window *file, const ep_cursor *in, ep_error *error)
{
    if (ep_cursor_ok(in))
        return EP_TRACE_EVENT;
    if (file->system_error || ep_cursor_offset(in) + LONGEST_FIELD > file->file_size)
        return cut_at(file, error);
    ep_cursor_check(in, "the trace", error);
    return EP_TRACE_FAILED;
}

static ep_trace_step refuse_version(uint32_t version, ep_error *error)
{
    ep_error_set(error, EP_E_UNSUPPORTED,
                 "the trace is of nettrace version %u, and versions 4 to 6 are read; %s", version,
                 version < 4 ? "record it on .NET Core 3.1 or later" : "use a newer gcdump");
    return EP_TRACE_FAILED;
}

static void expect_tag(ep_cursor *in, char tag)
{
    ep_cursor_expect(in, (const char[]){tag, 0}, "object tag");
}

/* Version 4's objects begin with their type's name. */
static ep_text read_object_start(ep_cursor *in, uint32_t *least_reader)
{
    expect_tag(in, EP_NETTRACE_TAG_BEGIN_OBJECT);
    expect_tag(in, EP_NETTRACE_TAG_BEGIN_OBJECT);
    expect_tag(in, EP_NETTRACE_TAG_NULL);
    ep_cursor_u32(in, "object version");
    *least_reader = ep_cursor_u32(in, "object version");
    ep_cursor name = ep_cursor_part(in, ep_cursor_u32(in, "object name"), "object name");
    expect_tag(in, EP_NETTRACE_TAG_END_OBJECT);
    return (ep_text){.bytes = name.bytes, .size = name.size};
}

static void read_clock_and_pointer_size(ep_cursor *in, ep_trace_info *info)
{
    struct tm date = {0};
    date.tm_year = ep_cursor_u16(in, "year") - 1900;
    date.tm_mon = ep_cursor_u16(in, "month") - 1;
    date.tm_wday = ep_cursor_u16(in, "day of the week");
    date.tm_mday = ep_cursor_u16(in, "day");
    date.tm_hour = ep_cursor_u16(in, "hour");
    date.tm_min = ep_cursor_u16(in, "minute");
    date.tm_sec = ep_cursor_u16(in, "second");
    uint16_t milliseconds = ep_cursor_u16(in, "millisecond");
    if (date.tm_year >= 70 && date.tm_year < 8000)
        info->start_unix_ms = (int64_t)timegm(&date) * 1000 + milliseconds;

    info->start_ticks = ep_cursor_u64(in, "start time");
    info->ticks_per_second = ep_cursor_u64(in, "clock rate");
    if (info->ticks_per_second == 0)
        ep_cursor_reject(in, "clock rate");
    uint32_t pointer_size = ep_cursor_u32(in, "pointer size");
    if (pointer_size != 4 && pointer_size != 8)
        ep_cursor_reject(in, "pointer size");
    info->pointer_size = (uint8_t)pointer_size;
}

static ep_trace_step read_header_4(ep_file_window *file, ep_cursor in, ep_trace_info *info,
                                   ep_block_frame *frame, ep_error *error)
{
    uint32_t least_reader;
    ep_cursor_expect(&in, EP_NETTRACE_SERIALIZER, "signature");
    if (!ep_text_equals(read_object_start(&in, &least_reader), EP_NETTRACE_TRACE))
        ep_cursor_reject(&in, "first object");
    if (ep_cursor_ok(&in) && least_reader > 5)
        return refuse_version(least_reader, error);
    info->version = EP_NETTRACE_TRACE_VERSION;
    read_clock_and_pointer_size(&in, info);
    info->pid = ep_cursor_u32(&in, "pid");
    ep_cursor_u32(&in, "processor count");
    ep_cursor_u32(&in, "sampling interval");
    expect_tag(&in, EP_NETTRACE_TAG_END_OBJECT);
    frame->next = ep_cursor_offset(&in);
    return step_after(file, &in, error);
}

static uint32_t decimal(ep_text text)
{
    uint32_t value = 0;
    for (size_t i = 0; i < text.size && text.bytes[i] >= '0' && text.bytes[i] <= '9'; i++)
        value = value * 10 + (uint32_t)(text.bytes[i] - '0');
    return value;
}

static ep_trace_step read_header_6(ep_file_window *file, ep_cursor in, ep_trace_info *info,
                                   ep_block_frame *frame, ep_error *error)
{
    info->version = ep_cursor_u32(&in, "version");
    ep_cursor_u32(&in, "minor version");
    if (!ep_cursor_ok(&in))
        return cut_at(file, error);
    if (info->version != 6)
        return refuse_version(info->version, error);
    frame->next = ep_cursor_offset(&in);
    ep_trace_step step = ep_read_block_frame(file, info->version, frame, error);
    if (step == EP_TRACE_CUT || step == EP_TRACE_FAILED)
        return step;

    in = ep_window_read(file, frame->start, frame->end - frame->start);
    if (frame->kind != EP_BLOCK_TRACE)
        ep_cursor_reject(&in, "first block");
    read_clock_and_pointer_size(&in, info);
    uint32_t count = ep_cursor_u32(&in, "key count");
    for (uint32_t i = 0; i < count && ep_cursor_ok(&in); i++) {
        ep_text key = ep_cursor_sized_utf8(&in, "key");
        ep_text value = ep_cursor_sized_utf8(&in, "value");
        if (ep_text_equals(key, "ProcessId"))
            info->pid = decimal(value);
    }
    return step_after(file, &in, error);
}

ep_trace_step ep_read_trace_header(ep_file_window *file, ep_trace_info *info, ep_block_frame *frame,
                                   ep_error *error)
{
    ep_trace_info found = {0};
    ep_block_frame header = {0};
    ep_cursor in = ep_window_read(file, 0, LONGEST_HEADER);
    ep_cursor_expect(&in, EP_NETTRACE_MAGIC, "signature");
    uint32_t serializer_size = ep_cursor_u32(&in, "signature");
    ep_trace_step step = step_after(file, &in, error);
    if (step == EP_TRACE_EVENT)
        step = (serializer_size ? read_header_4 : read_header_6)(file, in, &found, &header, error);
    if (step == EP_TRACE_EVENT) {
        *info = found;
        *frame = (ep_block_frame){.next = header.next};
    }
    return step;
}

static ep_block_frame parse_frame_4(ep_cursor *in)
{
    static const char *const names[] = {
        [EP_BLOCK_EVENTS] = EP_NETTRACE_EVENT_BLOCK,
        [EP_BLOCK_METADATA] = EP_NETTRACE_METADATA_BLOCK,
        [EP_BLOCK_SEQUENCE_POINT] = EP_NETTRACE_SEQUENCE_BLOCK,
        [EP_BLOCK_STACKS] = EP_NETTRACE_STACK_BLOCK,
    };
    if (ep_cursor_left(in) > 0 && in->bytes[in->position] == EP_NETTRACE_TAG_NULL)
        return (ep_block_frame){.kind = EP_BLOCK_END};

    uint32_t least_reader;
    ep_text name = read_object_start(in, &least_reader);
    ep_block_frame frame = {.kind = EP_BLOCK_EVENTS};
    while (frame.kind < EP_COUNT_OF(names) && !ep_text_equals(name, names[frame.kind]))
        frame.kind++;
    if (frame.kind == EP_COUNT_OF(names) || least_reader > EP_NETTRACE_BLOCK_VERSION)
        ep_cursor_reject(in, "block type");
    uint32_t size = ep_cursor_u32(in, "block size");
    frame.start = ep_cursor_offset(in) + -ep_cursor_offset(in) % EP_NETTRACE_BLOCK_ALIGNMENT;
    frame.end = frame.start + size;
    frame.next = frame.end + 1;
    return frame;
}

static ep_block_frame parse_frame_6(ep_cursor *in)
{
    uint32_t header = ep_cursor_u32(in, "block header");
    uint64_t end = ep_cursor_offset(in) + (header & 0xFFFFFF);
    return (ep_block_frame){.kind = header >> 24, .start = ep_cursor_offset(in), .end = end, .next = end};
}

ep_trace_step ep_read_block_frame(ep_file_window *file, uint32_t version, ep_block_frame *frame,
                                  ep_error *error)
{
    /* Version 4 closes each block with a tag, which is checked here to save a read. */
    bool closes_block = frame->next == frame->end + 1;
    ep_cursor in = ep_window_read(file, frame->next - closes_block, LONGEST_FRAME);
    if (closes_block)
        expect_tag(&in, EP_NETTRACE_TAG_END_OBJECT);

    ep_block_frame found = version >= 6 ? parse_frame_6(&in) : parse_frame_4(&in);
    ep_trace_step step = step_after(file, &in, error);
    if (step != EP_TRACE_EVENT)
        return step;
    if (!ep_window_reaches(file, found.next))
        return cut_at(file, error);
    *frame = found;
    return found.kind == EP_BLOCK_END ? EP_TRACE_END : EP_TRACE_EVENT;
}
