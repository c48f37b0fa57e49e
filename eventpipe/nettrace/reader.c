#include "eventpipe/nettrace/reader.h"

#include <stdlib.h>

#include "eventpipe/nettrace/format.h"
#include "eventpipe/nettrace/frames.h"
#include "eventpipe/nettrace/tables.h"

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
        step = ep_read_trace_header(&reader->file, info, &reader->frame, &reader->failure);
    while (step == EP_TRACE_EVENT) {
        if (reader->position < reader->frame.end) {
            if (!read_record(reader, event))
                return EP_TRACE_FAILED;
            if (event->metadata)
                return EP_TRACE_EVENT;
        } else {
            step = ep_read_block_frame(&reader->file, info->version, &reader->frame, &reader->failure);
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
