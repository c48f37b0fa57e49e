#include "eventpipe/nettrace/writer.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/nettrace/format.h"

enum {
    BLOCK_TARGET = 60 * 1024, /* A block is output once it has this much. */
    MAX_RECORD_HEADER = 64,
    MAX_FRAMING = 64, /* Around a block's content. */
    MAX_METADATA = 4096,
    MAX_EVENT_TYPES = 512,
    STACK_CACHE_SIZE = 256,
    SAMPLING_INTERVAL_NS = 1000000,
    /* One made-up thread captures everything, so that its sequence numbers never restart. */
    CAPTURE_THREAD = 1,
};

/* The fields that a compressed record leaves out when they repeat. All zero at the start of a block. */
typedef struct record_header {
    uint32_t metadata_id, sequence, stack_id, payload_size;
    uint64_t thread_id, timestamp;
} record_header;

typedef struct cached_stack {
    uint32_t id, offset; /* The offset of its length in `stacks`. An id of 0 is a free slot. */
} cached_stack;

struct ep_nettrace_writer {
    ep_nettrace_writer_options options;
    bool failed, begun;
    uint64_t offset; /* Bytes output so far. */
    uint32_t sequence;
    uint64_t timestamp;

    /* A type's metadata id is its index plus one. */
    const ep_event_type *types[MAX_EVENT_TYPES];
    uint32_t type_count;

    /* The block in the making. Stack ids start from 1 in each, since a sequence point follows it. */
    ep_buffer events, stacks;
    record_header previous;
    uint64_t first_timestamp;
    uint32_t stack_count;
    cached_stack stack_cache[STACK_CACHE_SIZE];

    uint8_t event_bytes[BLOCK_TARGET + MAX_RECORD_HEADER + EP_MAX_PAYLOAD + 1];
    uint8_t stack_bytes[BLOCK_TARGET + sizeof(uint32_t) + EP_MAX_FRAMES * sizeof(uint64_t)];
};

static bool output(ep_nettrace_writer *writer, const ep_buffer *buffer)
{
    writer->failed = writer->failed || buffer->failed ||
                     !writer->options.output(writer->options.context, buffer->bytes, buffer->size);
    writer->offset += buffer->size;
    return !writer->failed;
}

static void put_counted_string(ep_buffer *out, const char *text)
{
    ep_buffer_u32(out, (uint32_t)strlen(text));
    ep_buffer_string(out, text);
}

static void put_object_start(ep_buffer *out, const char *name, uint32_t version)
{
    ep_buffer_u8(out, EP_NETTRACE_TAG_BEGIN_OBJECT);
    ep_buffer_u8(out, EP_NETTRACE_TAG_BEGIN_OBJECT);
    ep_buffer_u8(out, EP_NETTRACE_TAG_NULL);
    ep_buffer_u32(out, version);
    ep_buffer_u32(out, version);
    put_counted_string(out, name);
    ep_buffer_u8(out, EP_NETTRACE_TAG_END_OBJECT);
}

static void put_date(ep_buffer *out, uint64_t wall_time_ns)
{
    time_t seconds = (time_t)(wall_time_ns / EP_SECOND_NS);
    struct tm date = {0};
    gmtime_r(&seconds, &date);
    int milliseconds = (int)(wall_time_ns % EP_SECOND_NS / EP_MILLISECOND_NS);
    const int parts[] = {date.tm_year + 1900, date.tm_mon + 1, date.tm_wday, date.tm_mday,
                         date.tm_hour,        date.tm_min,     date.tm_sec,  milliseconds};
    for (size_t i = 0; i < EP_COUNT_OF(parts); i++)
        ep_buffer_u16(out, (uint16_t)parts[i]);
}

static bool begin_stream(ep_nettrace_writer *writer)
{
    if (writer->begun)
        return !writer->failed;
    writer->begun = true;

    uint8_t bytes[128];
    ep_buffer out = ep_buffer_over(bytes, sizeof bytes);
    ep_buffer_string(&out, EP_NETTRACE_MAGIC);
    put_counted_string(&out, EP_NETTRACE_SERIALIZER);
    put_object_start(&out, EP_NETTRACE_TRACE, EP_NETTRACE_TRACE_VERSION);
    put_date(&out, writer->options.wall_time_ns);
    ep_buffer_u64(&out, writer->options.start_ticks);
    ep_buffer_u64(&out, EP_SECOND_NS);
    ep_buffer_u32(&out, writer->options.pointer_size);
    ep_buffer_u32(&out, writer->options.pid);
    ep_buffer_u32(&out, (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
    ep_buffer_u32(&out, SAMPLING_INTERVAL_NS);
    ep_buffer_u8(&out, EP_NETTRACE_TAG_END_OBJECT);
    return output(writer, &out);
}

/* The block's content is `head` and then `body`, to which the closing tag is added. */
static bool output_block(ep_nettrace_writer *writer, const char *name, const ep_buffer *head, ep_buffer *body)
{
    if (!begin_stream(writer))
        return false;
    uint8_t bytes[MAX_FRAMING + MAX_RECORD_HEADER];
    ep_buffer start = ep_buffer_over(bytes, sizeof bytes);
    put_object_start(&start, name, EP_NETTRACE_BLOCK_VERSION);
    ep_buffer_u32(&start, (uint32_t)(head->size + body->size));
    while ((writer->offset + start.size) % EP_NETTRACE_BLOCK_ALIGNMENT != 0)
        ep_buffer_u8(&start, 0);
    ep_buffer_put(&start, head->bytes, head->size);
    ep_buffer_u8(body, EP_NETTRACE_TAG_END_OBJECT);
    return output(writer, &start) && output(writer, body);
}

static void put_block_header(ep_buffer *out, uint64_t first_timestamp, uint64_t last_timestamp)
{
    ep_buffer_u16(out, EP_NETTRACE_BLOCK_HEADER_SIZE);
    ep_buffer_u16(out, EP_NETTRACE_BLOCK_COMPRESSED);
    ep_buffer_u64(out, first_timestamp);
    ep_buffer_u64(out, last_timestamp);
}

static bool output_sequence_point(ep_nettrace_writer *writer)
{
    uint8_t bytes[32];
    ep_buffer body = ep_buffer_over(bytes, sizeof bytes);
    ep_buffer_u64(&body, writer->timestamp);
    ep_buffer_u32(&body, 1);
    ep_buffer_u64(&body, CAPTURE_THREAD);
    ep_buffer_u32(&body, writer->sequence);
    return output_block(writer, EP_NETTRACE_SEQUENCE_BLOCK, &(ep_buffer){0}, &body);
}

static bool output_stacks(ep_nettrace_writer *writer)
{
    uint8_t bytes[8];
    ep_buffer head = ep_buffer_over(bytes, sizeof bytes);
    ep_buffer_u32(&head, 1);
    ep_buffer_u32(&head, writer->stack_count);
    bool written = output_block(writer, EP_NETTRACE_STACK_BLOCK, &head, &writer->stacks);
    ep_buffer_rewind(&writer->stacks, 0);
    writer->stack_count = 0;
    memset(writer->stack_cache, 0, sizeof writer->stack_cache);
    return written;
}

static bool output_events(ep_nettrace_writer *writer)
{
    uint8_t bytes[EP_NETTRACE_BLOCK_HEADER_SIZE];
    ep_buffer head = ep_buffer_over(bytes, sizeof bytes);
    put_block_header(&head, writer->first_timestamp, writer->timestamp);
    bool written = output_block(writer, EP_NETTRACE_EVENT_BLOCK, &head, &writer->events);
    ep_buffer_rewind(&writer->events, 0);
    writer->previous = (record_header){0};
    return written;
}

bool ep_nettrace_flush(ep_nettrace_writer *writer)
{
    if (writer->events.size == 0)
        return begin_stream(writer);
    if (writer->stack_count == 0)
        return output_events(writer);
    return output_stacks(writer) && output_events(writer) && output_sequence_point(writer);
}

static void put_wide_string(ep_buffer *out, const char *text)
{
    ep_buffer_utf16(out, ep_text_of(text));
    ep_buffer_u16(out, 0);
}

/* TraceEvent knows the events of Microsoft's providers by number, and a name would make it look for a
 * field list instead. */
static const char *name_in_stream(const ep_event_type *type, size_t field_count)
{
    return field_count > 0 || strcmp(type->provider, EP_GCDUMP_PROVIDER) == 0 ? type->name : "";
}

bool ep_nettrace_declare(ep_nettrace_writer *writer, const ep_event_type *type, const char *const *fields,
                         size_t field_count)
{
    if (writer->type_count == MAX_EVENT_TYPES) {
        writer->failed = true;
        return false;
    }
    writer->types[writer->type_count++] = type;

    uint8_t payload_bytes[MAX_METADATA];
    ep_buffer payload = ep_buffer_over(payload_bytes, sizeof payload_bytes);
    ep_buffer_u32(&payload, writer->type_count);
    put_wide_string(&payload, type->provider);
    ep_buffer_u32(&payload, type->id);
    put_wide_string(&payload, name_in_stream(type, field_count));
    ep_buffer_u64(&payload, type->keywords);
    ep_buffer_u32(&payload, type->version);
    ep_buffer_u32(&payload, type->level);
    ep_buffer_u32(&payload, (uint32_t)field_count);
    for (size_t i = 0; i < field_count; i++) {
        ep_buffer_u32(&payload, EP_NETTRACE_TYPE_STRING);
        put_wide_string(&payload, fields[i]);
    }

    uint8_t head_bytes[MAX_RECORD_HEADER];
    ep_buffer head = ep_buffer_over(head_bytes, sizeof head_bytes);
    put_block_header(&head, writer->timestamp, writer->timestamp);
    ep_buffer_u8(&head, EP_RECORD_PAYLOAD_SIZE);
    ep_buffer_varint(&head, writer->timestamp);
    ep_buffer_varint(&head, payload.size);
    return output_block(writer, EP_NETTRACE_METADATA_BLOCK, &head, &payload);
}

/* 0 on failure. */
static uint32_t metadata_id_of(ep_nettrace_writer *writer, const ep_event_type *type)
{
    for (uint32_t i = 0; i < writer->type_count; i++) {
        if (writer->types[i] == type)
            return i + 1;
    }
    return ep_nettrace_declare(writer, type, NULL, 0) ? writer->type_count : 0;
}

/* Adds the stack to the block, unless the block is known to have it. 0 for an empty stack. */
static uint32_t stack_id_of(ep_nettrace_writer *writer, const uint64_t *frames, size_t count)
{
    if (count == 0)
        return 0;
    count = count < EP_MAX_FRAMES ? count : EP_MAX_FRAMES;
    ep_buffer *stacks = &writer->stacks;
    size_t start = stacks->size;
    uint64_t hash = 0;
    ep_buffer_u32(stacks, (uint32_t)count * writer->options.pointer_size);
    for (size_t i = 0; i < count; i++) {
        ep_buffer_put(stacks, &frames[i], writer->options.pointer_size);
        hash = (hash ^ frames[i]) * 0x9E3779B97F4A7C15U;
    }

    cached_stack *cached = &writer->stack_cache[(hash >> 48) % STACK_CACHE_SIZE];
    if (cached->id && !memcmp(stacks->bytes + cached->offset, stacks->bytes + start, stacks->size - start))
        ep_buffer_rewind(stacks, start);
    else
        *cached = (cached_stack){.id = ++writer->stack_count, .offset = (uint32_t)start};
    return cached->id;
}

static void put_record_header(ep_buffer *out, const record_header *record, const record_header *previous)
{
    bool first = previous->metadata_id == 0;
    unsigned flags = EP_RECORD_SORTED;
    flags |= record->metadata_id != previous->metadata_id ? EP_RECORD_METADATA_ID : 0;
    flags |= first || record->sequence != previous->sequence + 1 ? EP_RECORD_CAPTURE : 0;
    flags |= record->thread_id != previous->thread_id ? EP_RECORD_THREAD : 0;
    flags |= record->stack_id != previous->stack_id ? EP_RECORD_STACK : 0;
    flags |= record->payload_size != previous->payload_size ? EP_RECORD_PAYLOAD_SIZE : 0;

    ep_buffer_u8(out, (uint8_t)flags);
    if (flags & EP_RECORD_METADATA_ID)
        ep_buffer_varint(out, record->metadata_id);
    if (flags & EP_RECORD_CAPTURE) {
        ep_buffer_varint(out, (uint32_t)(record->sequence - previous->sequence - 1));
        ep_buffer_varint(out, CAPTURE_THREAD);
        ep_buffer_varint(out, EP_NETTRACE_UNKNOWN_PROCESSOR);
    }
    if (flags & EP_RECORD_THREAD)
        ep_buffer_varint(out, record->thread_id);
    if (flags & EP_RECORD_STACK)
        ep_buffer_varint(out, record->stack_id);
    ep_buffer_varint(out, record->timestamp - previous->timestamp);
    if (flags & EP_RECORD_PAYLOAD_SIZE)
        ep_buffer_varint(out, record->payload_size);
}

bool ep_nettrace_write(ep_nettrace_writer *writer, const ep_outgoing_event *event)
{
    writer->failed = writer->failed || event->payload_size > EP_MAX_PAYLOAD;
    uint32_t metadata_id = writer->failed ? 0 : metadata_id_of(writer, event->type);
    if (metadata_id == 0)
        return false;

    writer->timestamp = event->timestamp > writer->timestamp ? event->timestamp : writer->timestamp + 1;
    if (writer->events.size == 0)
        writer->first_timestamp = writer->timestamp;
    record_header record = {
        .metadata_id = metadata_id,
        .sequence = ++writer->sequence,
        .stack_id = stack_id_of(writer, event->frames, event->frame_count),
        .payload_size = (uint32_t)event->payload_size,
        .thread_id = event->thread_id,
        .timestamp = writer->timestamp,
    };
    put_record_header(&writer->events, &record, &writer->previous);
    ep_buffer_put(&writer->events, event->payload, event->payload_size);
    writer->previous = record;

    bool full = writer->events.size >= BLOCK_TARGET || writer->stacks.size >= BLOCK_TARGET;
    return !full || ep_nettrace_flush(writer);
}

void ep_nettrace_skip(ep_nettrace_writer *writer, uint32_t lost_events)
{
    writer->sequence += lost_events;
}

bool ep_nettrace_finish(ep_nettrace_writer *writer)
{
    uint8_t end_tag;
    ep_buffer end = ep_buffer_over(&end_tag, sizeof end_tag);
    ep_buffer_u8(&end, EP_NETTRACE_TAG_NULL);
    return ep_nettrace_flush(writer) && output_sequence_point(writer) && output(writer, &end);
}

static uint64_t wall_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * EP_SECOND_NS + (uint64_t)now.tv_nsec;
}

size_t ep_nettrace_writer_size(void)
{
    return sizeof(ep_nettrace_writer);
}

ep_nettrace_writer *ep_nettrace_writer_init(void *memory, const ep_nettrace_writer_options *options)
{
    ep_nettrace_writer *writer = memory;
    writer->options = *options;
    writer->options.pointer_size = options->pointer_size ? options->pointer_size : sizeof(void *);
    writer->options.wall_time_ns = options->wall_time_ns ? options->wall_time_ns : wall_time_ns();
    writer->options.start_ticks = options->start_ticks ? options->start_ticks : ep_now_ns();
    writer->timestamp = writer->options.start_ticks;
    writer->events = ep_buffer_over(writer->event_bytes, sizeof writer->event_bytes);
    writer->stacks = ep_buffer_over(writer->stack_bytes, sizeof writer->stack_bytes);
    return writer;
}

ep_nettrace_writer *ep_nettrace_writer_new(const ep_nettrace_writer_options *options)
{
    void *memory = calloc(1, sizeof(ep_nettrace_writer));
    return memory ? ep_nettrace_writer_init(memory, options) : NULL;
}

void ep_nettrace_writer_free(ep_nettrace_writer *writer)
{
    free(writer);
}
