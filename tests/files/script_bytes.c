/* Writes a script as nettrace 4 or 6. Each block holds a few events of one thread. */
#include "tests/files/script.h"

#include "eventpipe/base/id_map.h"

#define EVENTS_PER_BLOCK 3U
#define TICKS_PER_SECOND 1000000000U

enum {
    END,
    TRACE,
    EVENTS,
    METADATA,
    SEQUENCE_POINT,
    STACKS,
    THREADS,
    REMOVED_THREADS,
    LABELS,
};

typedef struct record {
    uint32_t metadata_id, sequence, stack_id;
    uint64_t thread, timestamp;
    const ep_buffer *payload;
} record;

typedef struct writing {
    const script *trace;
    ep_buffer out, events;
    record last;
    size_t events_in_block;
    ep_id_map metadata_ids;
    uint32_t sequences[SCRIPT_THREADS], stack_count;
} writing;

static void put_zeros(ep_buffer *out, size_t count)
{
    while (count--)
        ep_buffer_u8(out, 0);
}

static void put_utf8(ep_buffer *out, const char *text)
{
    ep_buffer_varint(out, strlen(text));
    ep_buffer_string(out, text);
}

static void put_utf16(ep_buffer *out, const char *text)
{
    ep_buffer_utf16(out, ep_text_of(text));
    ep_buffer_u16(out, 0);
}

/* Frees the part. */
static void put_with_size(ep_buffer *out, ep_buffer *part)
{
    ep_buffer_u16(out, (uint16_t)part->size);
    ep_buffer_put(out, part->bytes, part->size);
    ep_buffer_free(part);
}

static void begin_object(ep_buffer *out, const char *name, uint32_t version)
{
    ep_buffer_string(out, "\5\5\1");
    ep_buffer_u32(out, version);
    ep_buffer_u32(out, version);
    ep_buffer_u32(out, (uint32_t)strlen(name));
    ep_buffer_string(out, name);
    ep_buffer_u8(out, 6);
}

/* Frees the content. */
static void put_block(writing *file, unsigned kind, ep_buffer *content)
{
    static const char *const names[] = {"", "Trace", "EventBlock", "MetadataBlock", "SPBlock", "StackBlock"};
    if (file->trace->version == 6 || kind > STACKS) {
        ep_buffer_u32(&file->out, kind << 24 | (uint32_t)content->size);
        ep_buffer_put(&file->out, content->bytes, content->size);
    } else {
        begin_object(&file->out, names[kind], 2);
        ep_buffer_u32(&file->out, (uint32_t)content->size);
        put_zeros(&file->out, -file->out.size % 4);
        ep_buffer_put(&file->out, content->bytes, content->size);
        ep_buffer_u8(&file->out, 6);
    }
    ep_buffer_free(content);
}

static void put_clock(ep_buffer *out, const script *trace)
{
    static const uint16_t date[] = {2026, 3, 0, 1, 12, 30, 15, 250};
    ep_buffer_put(out, date, sizeof date);
    ep_buffer_u64(out, 1);
    ep_buffer_u64(out, TICKS_PER_SECOND);
    ep_buffer_u32(out, trace->pointer_size);
}

static void put_header_4(writing *file)
{
    ep_buffer_u32(&file->out, 20);
    ep_buffer_string(&file->out, "!FastSerialization.1");
    begin_object(&file->out, "Trace", 4);
    put_clock(&file->out, file->trace);
    const uint32_t rest[] = {file->trace->pid, 2, 1000000};
    ep_buffer_put(&file->out, rest, sizeof rest);
    ep_buffer_u8(&file->out, 6);
}

static void put_header_6(writing *file)
{
    const uint32_t version[] = {0, 6, 0};
    ep_buffer block = {0}, pid = {0};
    ep_buffer_put(&file->out, version, sizeof version);
    put_clock(&block, file->trace);
    ep_buffer_u32(&block, 1);
    put_utf8(&block, "ProcessId");
    ep_buffer_printf(&pid, "%u", file->trace->pid);
    ep_buffer_varint(&block, pid.size);
    ep_buffer_put(&block, pid.bytes, pid.size);
    ep_buffer_free(&pid);
    put_block(file, TRACE, &block);

    for (uint32_t thread = 0; thread < SCRIPT_THREADS; thread++) {
        ep_buffer row = {0};
        ep_buffer_varint(&row, thread + 1);
        ep_buffer_u8(&row, 1);
        put_utf8(&row, "worker");
        ep_buffer_u8(&row, 3);
        ep_buffer_varint(&row, SCRIPT_FIRST_THREAD_ID + thread);
        put_with_size(&block, &row);
    }
    put_block(file, THREADS, &block);

    ep_buffer_u32(&block, 1); /* One list of labels, which every event uses: a span id and a pair. */
    ep_buffer_u32(&block, 1);
    ep_buffer_u8(&block, 4);
    ep_buffer_u64(&block, 77);
    ep_buffer_u8(&block, 0x80 | 5);
    put_utf8(&block, "key");
    put_utf8(&block, "value");
    put_block(file, LABELS, &block);
    ep_buffer_string(&block, "of a kind that readers skip");
    put_block(file, 200, &block);
}

static void put_plain_header(ep_buffer *out, bool is_6, const record *next)
{
    ep_buffer_u32(out, (uint32_t)next->payload->size + (is_6 ? 48 : 76));
    ep_buffer_u32(out, next->metadata_id | 0x80000000U);
    ep_buffer_u32(out, next->sequence);
    ep_buffer_u64(out, next->thread);
    ep_buffer_u64(out, next->thread);
    ep_buffer_u32(out, 0);
    ep_buffer_u32(out, next->stack_id);
    ep_buffer_u64(out, next->timestamp);
    if (is_6)
        ep_buffer_u32(out, 1);
    else
        put_zeros(out, 32);
    ep_buffer_u32(out, (uint32_t)next->payload->size);
}

static void put_compressed_header(ep_buffer *out, bool is_6, const record *last, const record *next)
{
    bool is_first = last->payload == NULL;
    bool new_id = next->metadata_id != last->metadata_id, new_stack = next->stack_id != last->stack_id;
    bool jumps = is_first || next->sequence != last->sequence + 1;
    bool new_size = is_first || next->payload->size != last->payload->size;
    ep_buffer_u8(
        out, (uint8_t)(new_id | jumps << 1 | is_first << 2 | new_stack << 3 | is_first << 4 | new_size << 7));
    if (new_id)
        ep_buffer_varint(out, next->metadata_id);
    if (jumps) {
        ep_buffer_varint(out, (uint32_t)(next->sequence - last->sequence - 1));
        ep_buffer_varint(out, next->thread);
        ep_buffer_varint(out, UINT32_MAX);
    }
    if (is_first)
        ep_buffer_varint(out, next->thread);
    if (new_stack)
        ep_buffer_varint(out, next->stack_id);
    ep_buffer_varint(out, next->timestamp - last->timestamp);
    if (is_first && is_6)
        ep_buffer_varint(out, 1);
    else if (is_first)
        put_zeros(out, 16);
    if (new_size)
        ep_buffer_varint(out, next->payload->size);
}

static void put_record(ep_buffer *block, const script *trace, const record *last, const record *next)
{
    if (block->size == 0) {
        ep_buffer_u16(block, 20);
        ep_buffer_u16(block, !trace->plain_headers);
        put_zeros(block, 16);
    }
    if (trace->plain_headers)
        put_plain_header(block, trace->version == 6, next);
    else
        put_compressed_header(block, trace->version == 6, last, next);
    ep_buffer_put(block, next->payload->bytes, next->payload->size);
}

static void put_description(ep_buffer *out, const script *trace, const ep_event_type *type)
{
    if (strncmp(type->provider, "Described", strlen("Described")) == 0)
        ep_buffer_put(out, trace->description.bytes, trace->description.size);
    else
        put_zeros(out, trace->version == 6 ? 2 : 4);
}

static void put_metadata(writing *file, const ep_event_type *type, uint32_t id)
{
    ep_buffer row = {0}, block = {0}, options = {0};
    const char *name = strncmp(type->provider, "Microsoft", strlen("Microsoft")) == 0 ? "" : type->name;
    if (file->trace->version == 6) {
        ep_buffer_varint(&row, id);
        put_utf8(&row, type->provider);
        ep_buffer_varint(&row, type->id);
        put_utf8(&row, name);
        put_description(&row, file->trace, type);
        ep_buffer_u8(&options, 3);
        ep_buffer_u64(&options, type->keywords);
        ep_buffer_put(&options, (const uint8_t[]){8, (uint8_t)type->level, 9, (uint8_t)type->version}, 4);
        put_with_size(&row, &options);
        ep_buffer_u16(&block, 0);
        put_with_size(&block, &row);
    } else {
        ep_buffer_u32(&row, id);
        put_utf16(&row, type->provider);
        ep_buffer_u32(&row, type->id);
        put_utf16(&row, name);
        ep_buffer_u64(&row, type->keywords);
        ep_buffer_u32(&row, type->version);
        ep_buffer_u32(&row, type->level);
        put_description(&row, file->trace, type);
        put_record(&block, file->trace, &(record){0}, &(record){.payload = &row});
        ep_buffer_free(&row);
    }
    put_block(file, METADATA, &block);
}

static uint32_t metadata_id_of(writing *file, const ep_event_type *type)
{
    uint32_t fresh = (uint32_t)file->metadata_ids.count + 1;
    const uint64_t *id = ep_id_map_add(&file->metadata_ids, (uintptr_t)type, fresh);
    if (id && *id == fresh)
        put_metadata(file, type, fresh);
    return id ? (uint32_t)*id : 0;
}

static uint32_t put_stack(writing *file, uint32_t frame_count)
{
    ep_buffer block = {0};
    ep_buffer_u32(&block, ++file->stack_count);
    ep_buffer_u32(&block, 1);
    ep_buffer_u32(&block, frame_count * file->trace->pointer_size);
    for (uint64_t frame = SCRIPT_FRAME; frame < SCRIPT_FRAME + frame_count; frame++)
        ep_buffer_put(&block, &frame, file->trace->pointer_size);
    put_block(file, STACKS, &block);
    return file->stack_count;
}

static void end_events(writing *file)
{
    if (file->events.size)
        put_block(file, EVENTS, &file->events);
    file->events_in_block = 0;
    file->last = (record){0};
}

static uint64_t thread_field(const writing *file, uint32_t thread)
{
    return file->trace->version == 6 ? thread + 1 : SCRIPT_FIRST_THREAD_ID + thread;
}

static void put_event(writing *file, const script_event *event)
{
    record next = {.sequence = ++file->sequences[event->thread],
                   .thread = thread_field(file, event->thread),
                   .timestamp = event->timestamp,
                   .payload = &event->payload};
    if (event->is_lost)
        return;
    if (next.thread != file->last.thread || file->events_in_block == EVENTS_PER_BLOCK)
        end_events(file);
    next.metadata_id = metadata_id_of(file, event->type);
    next.stack_id = event->frame_count ? put_stack(file, event->frame_count) : 0;
    put_record(&file->events, file->trace, &file->last, &next);
    file->last = next;
    file->events_in_block++;
}

static void put_end(writing *file)
{
    bool is_6 = file->trace->version == 6;
    ep_buffer block = {0};
    ep_buffer_u64(&block, (file->trace->event_count + 1) * 1000000);
    put_zeros(&block, is_6 ? 4 : 0);
    ep_buffer_u32(&block, SCRIPT_THREADS);
    for (uint32_t thread = 0; thread < SCRIPT_THREADS; thread++) {
        (is_6 ? ep_buffer_varint : ep_buffer_u64)(&block, thread_field(file, thread));
        if (is_6)
            ep_buffer_varint(&block, file->sequences[thread]);
        else
            ep_buffer_u32(&block, file->sequences[thread]);
    }
    put_block(file, SEQUENCE_POINT, &block);
    if (is_6) {
        ep_buffer_varint(&block, thread_field(file, 0));
        ep_buffer_varint(&block, file->sequences[0]);
        put_block(file, REMOVED_THREADS, &block);
        put_block(file, END, &block);
    } else {
        ep_buffer_u8(&file->out, 1);
    }
}

ep_buffer script_bytes(const script *trace)
{
    writing file = {.trace = trace};
    ep_buffer_string(&file.out, "Nettrace");
    (trace->version == 6 ? put_header_6 : put_header_4)(&file);
    for (size_t i = 0; i < trace->event_count; i++)
        put_event(&file, &trace->events[i]);
    end_events(&file);
    put_end(&file);
    ep_id_map_free(&file.metadata_ids);
    return file.out;
}
