/* Reads a trace: its frames, and the events in its blocks. */
#include "eventpipe/nettrace/reader.h"

#include <stdlib.h>
#include <time.h>

#include "eventpipe/nettrace/format.h"
#include "eventpipe/nettrace/tables.h"

/* The outer layer of a trace: its header, and the frames around its blocks.
 * Each call gives EP_TRACE_EVENT for "go on", and changes nothing when the file is cut. */

/* Version 6's numbers. */
typedef enum ep_block_kind {
    EP_BLOCK_END,
    EP_BLOCK_TRACE,
    EP_BLOCK_EVENTS,
    EP_BLOCK_METADATA,
    EP_BLOCK_SEQUENCE_POINT,
    EP_BLOCK_STACKS,
    EP_BLOCK_THREADS,
    EP_BLOCK_REMOVED_THREADS,
    EP_BLOCK_LABELS,
} ep_block_kind;

typedef struct ep_block_frame {
    unsigned kind;
    uint64_t start, end; /* Of the content, all of which is in the file. */
    uint64_t next;       /* Where the next frame starts. */
} ep_block_frame;

/* Moves to the frame at frame->next. */
static ep_trace_step read_block_frame(ep_file_window *file, uint32_t version, ep_block_frame *frame,
                                      ep_error *error);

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
    ep_trace_step step = read_block_frame(file, info->version, frame, error);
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

/* The header counts as a frame, of which only `next` is set. */
static ep_trace_step read_trace_header(ep_file_window *file, ep_trace_info *info, ep_block_frame *frame,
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

static ep_trace_step read_block_frame(ep_file_window *file, uint32_t version, ep_block_frame *frame,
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

/* Reads a .nettrace file of version 4, 5 or 6, event by event, in the file's order. */

/* A flags byte, seven varints and two GUIDs. */
#define LONGEST_RECORD_HEADER 112U
#define GUID_SIZE 16U

typedef struct record_header {
    uint32_t metadata_id, sequence, stack_id, label_list, payload_size;
    uint64_t thread, capture_thread, timestamp;
} record_header;

struct ep_trace_reader {
    ep_file_window file;
    ep_trace_tables tables;
    ep_block_frame frame;
    uint64_t position; /* Of the next record; frame.end when the block has no more. */
    bool compressed, ended;
    record_header record; /* A compressed header gives only what differs from the last. */
    ep_error failure;
};

ep_trace_reader *ep_trace_open(int fd, ep_error *error)
{
    ep_trace_reader *reader = calloc(1, sizeof *reader);
    if (reader)
        reader->file.fd = fd;
    else
        ep_fail_memory(error, "reading the trace");
    return reader;
}

void ep_trace_close(ep_trace_reader *reader)
{
    if (!reader)
        return;
    ep_trace_tables_free(&reader->tables);
    ep_window_free(&reader->file);
    free(reader);
}

uint64_t ep_trace_read_bytes(const ep_trace_reader *reader)
{
    return reader->ended ? reader->file.file_size : reader->position;
}

const ep_trace_info *ep_trace_about(const ep_trace_reader *reader)
{
    return &reader->tables.info;
}

uint64_t ep_trace_lost_events(const ep_trace_reader *reader)
{
    return reader->tables.lost_events;
}

uint64_t ep_trace_lost_since(const ep_trace_reader *reader, uint64_t timestamp)
{
    uint64_t count = 0;
    for (size_t i = 0; i < reader->tables.loss_count; i++)
        if (reader->tables.losses[i].timestamp >= timestamp)
            count += reader->tables.losses[i].count;
    return count;
}

static uint32_t varint32(ep_cursor *in, const char *field)
{
    uint64_t value = ep_cursor_varint(in, field);
    if (value > UINT32_MAX)
        ep_cursor_reject(in, field);
    return (uint32_t)value;
}

static void parse_compressed_header(ep_cursor *in, bool is_6, record_header *record)
{
    uint8_t flags = ep_cursor_u8(in, "event header");
    if (flags & EP_RECORD_METADATA_ID)
        record->metadata_id = varint32(in, "metadata id");
    if (flags & EP_RECORD_CAPTURE) {
        record->sequence += varint32(in, "sequence number") + 1;
        record->capture_thread = ep_cursor_varint(in, "capture thread");
        ep_cursor_varint(in, "processor");
    } else if (record->metadata_id != 0) {
        record->sequence++;
    }
    if (flags & EP_RECORD_THREAD)
        record->thread = ep_cursor_varint(in, "thread");
    if (flags & EP_RECORD_STACK)
        record->stack_id = varint32(in, "stack id");
    record->timestamp += ep_cursor_varint(in, "timestamp");
    if ((flags & EP_RECORD_ACTIVITY) && is_6)
        record->label_list = varint32(in, "label list");
    else if (flags & EP_RECORD_ACTIVITY)
        ep_cursor_take(in, GUID_SIZE, "activity");
    if ((flags & EP_RECORD_RELATED_ACTIVITY) && !is_6)
        ep_cursor_take(in, GUID_SIZE, "related activity");
    if (flags & EP_RECORD_PAYLOAD_SIZE)
        record->payload_size = varint32(in, "payload size");
}

/* Returns the padding after the payload, which the record's size covers. */
static uint32_t parse_plain_header(ep_cursor *in, bool is_6, record_header *record)
{
    uint32_t size = ep_cursor_u32(in, "event size");
    record->metadata_id = ep_cursor_u32(in, "metadata id") & INT32_MAX;
    record->sequence = ep_cursor_u32(in, "sequence number");
    record->thread = ep_cursor_u64(in, "thread");
    record->capture_thread = ep_cursor_u64(in, "capture thread");
    ep_cursor_u32(in, "processor");
    record->stack_id = ep_cursor_u32(in, "stack id");
    record->timestamp = ep_cursor_u64(in, "timestamp");
    if (is_6)
        record->label_list = ep_cursor_u32(in, "label list");
    else
        ep_cursor_take(in, (size_t)2 * GUID_SIZE, "activity");
    record->payload_size = ep_cursor_u32(in, "payload size");
    uint64_t used = in->position - sizeof size + record->payload_size;
    return size > used && size - used < EP_NETTRACE_BLOCK_ALIGNMENT ? (uint32_t)(size - used) : 0;
}

static bool check(ep_trace_reader *reader, const ep_cursor *in)
{
    if (reader->tables.exhausted)
        return ep_fail_memory(&reader->failure, "the trace's tables");
    return ep_window_check(&reader->file, &reader->failure) &&
           ep_cursor_check(in, "the trace", &reader->failure);
}

static ep_cursor read_in_block(ep_trace_reader *reader, uint64_t size)
{
    uint64_t left = reader->frame.end - reader->position;
    return ep_window_read(&reader->file, reader->position, (size_t)(size < left ? size : left));
}

static bool describe_event(ep_trace_tables *tables, const record_header *record, ep_trace_event *event)
{
    const uint64_t *ordinal = ep_id_map_find(&tables->metadata_by_id, record->metadata_id);
    if (!ordinal)
        return false;
    event->metadata = tables->metadata[*ordinal];
    event->timestamp = record->timestamp;

    const uint64_t *version = ep_id_map_find(&tables->label_versions, record->label_list);
    const uint64_t *thread_id = ep_id_map_find(&tables->thread_ids, record->thread);
    const uint64_t *pid = ep_id_map_find(&tables->thread_pids, record->thread);
    event->version = version ? (uint32_t)*version : event->metadata->version;
    event->thread_id = thread_id ? *thread_id : record->thread;
    event->pid = pid ? (uint32_t)*pid : tables->info.pid;

    const uint64_t *stack = ep_id_map_find(&tables->stacks, record->stack_id);
    if (stack) {
        uint32_t size;
        memcpy(&size, tables->stack_bytes.bytes + *stack, sizeof size);
        event->frames = tables->stack_bytes.bytes + *stack + sizeof size;
        event->frame_count = size / tables->info.pointer_size;
    }
    ep_trace_note_sequence(tables, record->capture_thread, record->sequence, 1, record->timestamp);
    return true;
}

/* Leaves event->metadata NULL for a record of a metadata block. */
static bool read_record(ep_trace_reader *reader, ep_trace_event *event)
{
    bool is_6 = reader->tables.info.version >= 6;
    record_header *record = &reader->record;
    ep_cursor in = read_in_block(reader, LONGEST_RECORD_HEADER);
    uint32_t padding = 0;
    if (reader->compressed)
        parse_compressed_header(&in, is_6, record);
    else
        padding = parse_plain_header(&in, is_6, record);
    *event = (ep_trace_event){.payload_offset = ep_cursor_offset(&in), .payload_size = record->payload_size};
    reader->position = event->payload_offset + event->payload_size + padding;
    if (reader->position > reader->frame.end)
        ep_cursor_reject(&in, "payload size");
    if (!ep_cursor_ok(&in))
        return check(reader, &in);

    if (reader->frame.kind == EP_BLOCK_METADATA) {
        in = ep_window_read(&reader->file, event->payload_offset, event->payload_size);
        ep_trace_read_metadata(&reader->tables, &in);
    } else if (!describe_event(&reader->tables, record, event)) {
        ep_cursor_reject(&in, "metadata id");
    }
    return check(reader, &in);
}

static bool begin_records(ep_trace_reader *reader)
{
    ep_cursor in = read_in_block(reader, 4);
    uint16_t header_size = ep_cursor_u16(&in, "block header");
    if (header_size < EP_NETTRACE_BLOCK_HEADER_SIZE || header_size > reader->frame.end - reader->position)
        ep_cursor_reject(&in, "block header");
    reader->compressed = ep_cursor_u16(&in, "block flags") & EP_NETTRACE_BLOCK_COMPRESSED;
    reader->position += header_size;
    reader->record = (record_header){0};
    return check(reader, &in);
}

static bool begin_block(ep_trace_reader *reader)
{
    static void (*const parsers[])(ep_trace_tables *, ep_cursor *) = {
        [EP_BLOCK_METADATA] = ep_trace_read_metadata_rows,
        [EP_BLOCK_SEQUENCE_POINT] = ep_trace_read_sequence_point,
        [EP_BLOCK_STACKS] = ep_trace_read_stacks,
        [EP_BLOCK_THREADS] = ep_trace_read_threads,
        [EP_BLOCK_REMOVED_THREADS] = ep_trace_read_removed_threads,
        [EP_BLOCK_LABELS] = ep_trace_read_labels,
    };
    unsigned kind = reader->frame.kind;
    reader->position = reader->frame.start;
    if (kind == EP_BLOCK_EVENTS || (kind == EP_BLOCK_METADATA && reader->tables.info.version < 6))
        return begin_records(reader);

    ep_cursor in = {0};
    if (kind < EP_COUNT_OF(parsers) && parsers[kind]) {
        in = read_in_block(reader, UINT64_MAX);
        parsers[kind](&reader->tables, &in);
    }
    reader->position = reader->frame.end;
    return check(reader, &in);
}

static ep_trace_step advance(ep_trace_reader *reader, ep_trace_event *event)
{
    ep_trace_info *info = &reader->tables.info;
    ep_trace_step step = EP_TRACE_EVENT;
    if (info->version == 0)
        step = read_trace_header(&reader->file, info, &reader->frame, &reader->failure);
    while (step == EP_TRACE_EVENT) {
        if (reader->position < reader->frame.end) {
            if (!read_record(reader, event))
                return EP_TRACE_FAILED;
            if (event->metadata)
                return EP_TRACE_EVENT;
        } else {
            step = read_block_frame(&reader->file, info->version, &reader->frame, &reader->failure);
            if (step == EP_TRACE_EVENT && !begin_block(reader))
                return EP_TRACE_FAILED;
        }
    }
    return step;
}

ep_trace_step ep_trace_next(ep_trace_reader *reader, ep_trace_event *event, ep_error *error)
{
    if (reader->ended)
        return EP_TRACE_END;
    ep_trace_step step = reader->failure.status == EP_OK ? advance(reader, event) : EP_TRACE_FAILED;
    reader->ended = step == EP_TRACE_END;
    if (error && (step == EP_TRACE_CUT || step == EP_TRACE_FAILED))
        *error = reader->failure;
    if (step == EP_TRACE_CUT)
        reader->failure.status = EP_OK;
    return step;
}

ep_codec ep_trace_payload(ep_trace_reader *reader, const ep_trace_event *event, size_t limit)
{
    size_t size = event->payload_size < limit ? event->payload_size : limit;
    ep_cursor in = ep_window_read(&reader->file, event->payload_offset, size);
    ep_window_check(&reader->file, &reader->failure);
    return ep_decoder(in, reader->tables.info.pointer_size, event->version);
}
