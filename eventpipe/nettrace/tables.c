/* What a trace's other blocks define for its events: metadata, stacks, threads, labels and sequence numbers.
 * */
#include "eventpipe/nettrace/tables.h"

#include <stdlib.h>

enum {
    FORGET_THREADS = 0x1,
    FORGET_METADATA = 0x2,
};

enum {
    THREAD_NAME = 1,
    THREAD_PID,
    THREAD_ID,
    THREAD_PAIR,
};

enum {
    LABEL_ACTIVITY = 1,
    LABEL_RELATED_ACTIVITY,
    LABEL_TRACE_ID,
    LABEL_SPAN_ID,
    LABEL_TEXT_PAIR,
    LABEL_NUMBER_PAIR,
    LABEL_OPCODE,
    LABEL_KEYWORDS,
    LABEL_LEVEL,
    LABEL_VERSION,
    LABEL_IS_LAST = 0x80,
};

static void free_fields(ep_described_field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(fields[i].name);
    free(fields);
}

static void free_metadata(ep_trace_metadata *metadata)
{
    free_fields(metadata->described, metadata->field_count);
    free(metadata->provider);
    free(metadata->name);
    free(metadata);
}

void ep_trace_tables_free(ep_trace_tables *tables)
{
    for (size_t i = 0; i < tables->metadata_count; i++)
        free_metadata(tables->metadata[i]);
    free(tables->metadata);
    free(tables->losses);
    ep_buffer_free(&tables->stack_bytes);
    ep_id_map_free(&tables->metadata_by_id);
    ep_id_map_free(&tables->stacks);
    ep_id_map_free(&tables->thread_ids);
    ep_id_map_free(&tables->thread_pids);
    ep_id_map_free(&tables->label_versions);
    ep_id_map_free(&tables->last_sequence);
}

/* Adds the key, or replaces its value. */
static void trace_tables_put(ep_trace_tables *tables, ep_id_map *map, uint64_t key, uint64_t value)
{
    uint64_t *slot = ep_id_map_add(map, key, value);
    if (slot)
        *slot = value;
    else
        tables->exhausted = true;
}

void ep_trace_note_sequence(ep_trace_tables *tables, uint64_t thread, uint32_t sequence, uint32_t delivered,
                            uint64_t timestamp)
{
    uint64_t *last = ep_id_map_add(&tables->last_sequence, thread, 0);
    if (!last) {
        tables->exhausted = true;
        return;
    }
    /* A step backwards is a new thread with an old id, or a sequence point that lags. */
    int32_t lost = (int32_t)(sequence - (uint32_t)*last - delivered);
    if (lost >= 0 || delivered)
        *last = sequence;
    if (lost <= 0)
        return;
    tables->lost_events += (uint64_t)lost;
    if (ep_array_reserve(&tables->losses, &tables->loss_capacity, tables->loss_count + 1,
                         sizeof(ep_trace_loss)))
        tables->losses[tables->loss_count++] = (ep_trace_loss){timestamp, (uint64_t)lost};
    else
        tables->exhausted = true;
}

void ep_trace_read_stacks(ep_trace_tables *tables, ep_cursor *block)
{
    uint32_t first_id = ep_cursor_u32(block, "first stack id");
    uint32_t count = ep_cursor_u32(block, "stack count");
    for (uint32_t i = 0; i < count && ep_cursor_ok(block); i++) {
        uint32_t size = ep_cursor_u32(block, "stack size");
        const uint8_t *frames = ep_cursor_take(block, size, "stack");
        if (!frames || size == 0) {
            ep_id_map_remove(&tables->stacks, first_id + i);
            continue;
        }
        trace_tables_put(tables, &tables->stacks, first_id + i, tables->stack_bytes.size);
        ep_buffer_u32(&tables->stack_bytes, size);
        ep_buffer_put(&tables->stack_bytes, frames, size);
    }
    tables->exhausted |= tables->stack_bytes.failed;
}

void ep_trace_read_sequence_point(ep_trace_tables *tables, ep_cursor *block)
{
    bool compact = tables->info.version >= 6;
    uint64_t timestamp = ep_cursor_u64(block, "timestamp");
    uint32_t flags = compact ? ep_cursor_u32(block, "sequence point flags") : 0;
    uint32_t count = ep_cursor_u32(block, "thread count");
    for (uint32_t i = 0; i < count; i++) {
        uint64_t thread = compact ? ep_cursor_varint(block, "thread") : ep_cursor_u64(block, "thread");
        uint64_t sequence =
            compact ? ep_cursor_varint(block, "sequence number") : ep_cursor_u32(block, "sequence number");
        if (!ep_cursor_ok(block))
            return;
        ep_trace_note_sequence(tables, thread, (uint32_t)sequence, 0, timestamp);
    }

    ep_buffer_rewind(&tables->stack_bytes, 0);
    ep_id_map_free(&tables->stacks);
    ep_id_map_free(&tables->label_versions);
    if (flags & FORGET_THREADS) {
        ep_id_map_free(&tables->thread_ids);
        ep_id_map_free(&tables->thread_pids);
        ep_id_map_free(&tables->last_sequence);
    }
    if (flags & FORGET_METADATA)
        ep_id_map_free(&tables->metadata_by_id);
}

/* An item of an unknown kind has an unknown size, so it ends the row. */
static void read_thread(ep_trace_tables *tables, ep_cursor *row)
{
    uint64_t index = ep_cursor_varint(row, "thread index");
    uint64_t id = 0, pid = tables->info.pid;
    while (ep_cursor_left(row) > 0) {
        uint8_t kind = ep_cursor_u8(row, "thread item");
        if (kind == THREAD_PID) {
            pid = ep_cursor_varint(row, "pid");
        } else if (kind == THREAD_ID) {
            id = ep_cursor_varint(row, "thread id");
        } else if (kind == THREAD_NAME) {
            ep_cursor_sized_utf8(row, "thread name");
        } else if (kind == THREAD_PAIR) {
            ep_cursor_sized_utf8(row, "thread key");
            ep_cursor_sized_utf8(row, "thread value");
        } else {
            break;
        }
    }
    trace_tables_put(tables, &tables->thread_ids, index, id);
    trace_tables_put(tables, &tables->thread_pids, index, pid);
}

void ep_trace_read_threads(ep_trace_tables *tables, ep_cursor *block)
{
    while (ep_cursor_left(block) > 0) {
        ep_cursor row = ep_cursor_part(block, ep_cursor_u16(block, "thread size"), "thread");
        read_thread(tables, &row);
        if (!ep_cursor_ok(&row))
            ep_cursor_reject(block, "thread");
    }
}

void ep_trace_read_removed_threads(ep_trace_tables *tables, ep_cursor *block)
{
    while (ep_cursor_left(block) > 0) {
        uint64_t index = ep_cursor_varint(block, "thread index");
        uint64_t sequence = ep_cursor_varint(block, "sequence number");
        if (!ep_cursor_ok(block))
            return;
        /* The block has no timestamp, so the loss may have been as late as any. */
        ep_trace_note_sequence(tables, index, (uint32_t)sequence, 0, UINT64_MAX);
        ep_id_map_remove(&tables->last_sequence, index);
        ep_id_map_remove(&tables->thread_ids, index);
        ep_id_map_remove(&tables->thread_pids, index);
    }
}

static void read_label(ep_trace_tables *tables, ep_cursor *block, uint32_t list, unsigned kind)
{
    static const uint8_t fixed_sizes[] = {
        [LABEL_ACTIVITY] = 16, [LABEL_RELATED_ACTIVITY] = 16, [LABEL_TRACE_ID] = 16, [LABEL_SPAN_ID] = 8,
        [LABEL_OPCODE] = 1,    [LABEL_KEYWORDS] = 8,          [LABEL_LEVEL] = 1,
    };
    if (kind == LABEL_VERSION) {
        trace_tables_put(tables, &tables->label_versions, list, ep_cursor_u8(block, "label"));
    } else if (kind == LABEL_TEXT_PAIR) {
        ep_cursor_sized_utf8(block, "label key");
        ep_cursor_sized_utf8(block, "label");
    } else if (kind == LABEL_NUMBER_PAIR) {
        ep_cursor_sized_utf8(block, "label key");
        ep_cursor_varint(block, "label");
    } else if (kind > 0 && kind < EP_COUNT_OF(fixed_sizes)) {
        ep_cursor_take(block, fixed_sizes[kind], "label");
    } else {
        ep_cursor_reject(block, "label kind");
    }
}

void ep_trace_read_labels(ep_trace_tables *tables, ep_cursor *block)
{
    uint32_t first = ep_cursor_u32(block, "first label list");
    uint32_t count = ep_cursor_u32(block, "label list count");
    for (uint32_t i = 0; i < count && ep_cursor_ok(block);) {
        unsigned kind = ep_cursor_u8(block, "label kind");
        read_label(tables, block, first + i, kind % LABEL_IS_LAST);
        i += kind >= LABEL_IS_LAST;
    }
}

/* Metadata records, with the three ways in which they have described a payload's fields. */

enum {
    TAG_SECOND_FIELD_LIST = 2
};

enum {
    OPTION_OPCODE = 1,
    OPTION_KEYWORDS = 3,
    OPTION_MESSAGE,
    OPTION_DESCRIPTION,
    OPTION_PAIR,
    OPTION_PROVIDER_GUID,
    OPTION_LEVEL,
    OPTION_VERSION,
};

typedef enum list_form {
    FORM_VERSION_4,
    FORM_VERSION_5,
    FORM_VERSION_6,
} list_form;

typedef struct description {
    list_form form;
    ep_described_field *fields;
    size_t count, capacity;
    bool unusable, exhausted;
} description;

static void read_list(description *list, ep_cursor *in, unsigned depth);

/* Nesting past this makes a description unusable, which bounds the recursion over it. */
#define EP_MAX_FIELD_DEPTH 16

/* Appends the type and all that is inside it. */
static void read_type(description *list, ep_cursor *in, unsigned depth)
{
    list->exhausted |=
        !ep_array_reserve(&list->fields, &list->capacity, list->count + 1, sizeof *list->fields);
    list->unusable |= list->exhausted || depth > EP_MAX_FIELD_DEPTH;
    if (list->unusable)
        return;
    size_t index = list->count++;
    uint32_t code = (uint32_t)ep_cursor_uint(in, list->form == FORM_VERSION_6 ? 1 : 4, "field type");
    list->fields[index] = (ep_described_field){.code = code};

    if (code == EP_CODE_STRUCT) {
        read_list(list, in, depth + 1);
    } else if (code == EP_CODE_ARRAY || code == EP_CODE_FIXED_ARRAY || code == EP_CODE_RELATIVE_ARRAY ||
               code == EP_CODE_ABSOLUTE_ARRAY) {
        list->unusable |= list->form == FORM_VERSION_4; /* It has no place for the element's type. */
        read_type(list, in, depth + 1);
    }
    if (code == EP_CODE_FIXED_ARRAY)
        list->fields[index].fixed_count = ep_cursor_u16(in, "array length");
    list->fields[index].end = list->count;
}

static void read_field(description *list, ep_cursor *in, unsigned depth)
{
    size_t index = list->count;
    ep_text name;
    if (list->form == FORM_VERSION_4) {
        read_type(list, in, depth);
        name = ep_cursor_utf16z(in, "field name");
    } else {
        bool is_6 = list->form == FORM_VERSION_6;
        uint32_t size = is_6 ? ep_cursor_u16(in, "field size") : ep_cursor_u32(in, "field size") - 4;
        ep_cursor field = ep_cursor_part(in, size, "field");
        name = is_6 ? ep_cursor_sized_utf8(&field, "field name") : ep_cursor_utf16z(&field, "field name");
        read_type(list, &field, depth);
        list->unusable |= !ep_cursor_ok(&field);
    }
    list->unusable |= !ep_cursor_ok(in);
    if (list->unusable)
        return;
    list->fields[index].name = ep_text_copy(name);
    list->exhausted |= !list->fields[index].name;
}

/* Version 6 gives each field a size, so its list is passed over even when it is unusable. */
static void read_list(description *list, ep_cursor *in, unsigned depth)
{
    bool is_6 = list->form == FORM_VERSION_6;
    uint64_t count = ep_cursor_uint(in, is_6 ? 2 : 4, "field count");
    for (uint64_t i = 0; i < count && ep_cursor_ok(in) && (is_6 || !list->unusable); i++)
        read_field(list, in, depth);
}

/* A bad description costs only the names of the fields: the events can still be counted and skipped. */
static void describe(ep_trace_tables *tables, ep_trace_metadata *metadata, ep_cursor *in, list_form form)
{
    description list = {.form = form};
    read_list(&list, in, 0);
    tables->exhausted |= list.exhausted;
    if (list.unusable || list.exhausted) {
        free_fields(list.fields, list.count);
        return;
    }
    free_fields(metadata->described, metadata->field_count);
    metadata->described = list.fields;
    metadata->field_count = list.count;
}

static ep_heap_event heap_event_of(const ep_trace_metadata *metadata)
{
    for (ep_heap_event event = 0; event < EP_HEAP_EVENT_COUNT; event++)
        if (ep_heap_events[event].id == metadata->event_id &&
            strcmp(ep_heap_events[event].provider, metadata->provider) == 0)
            return event;
    return EP_HEAP_EVENT_COUNT;
}

#define EP_MAX_TRACE_METADATA 1000000U

/* Reads what both versions begin with. NULL after a failure. */
static ep_trace_metadata *read_identity(ep_trace_tables *tables, ep_cursor *in)
{
    bool is_6 = tables->info.version >= 6;
    uint64_t id = is_6 ? ep_cursor_varint(in, "metadata id") : ep_cursor_u32(in, "metadata id");
    ep_text provider = is_6 ? ep_cursor_sized_utf8(in, "provider") : ep_cursor_utf16z(in, "provider");
    uint64_t event_id = is_6 ? ep_cursor_varint(in, "event id") : ep_cursor_u32(in, "event id");
    ep_text name = is_6 ? ep_cursor_sized_utf8(in, "event name") : ep_cursor_utf16z(in, "event name");
    if (tables->metadata_count >= EP_MAX_TRACE_METADATA)
        ep_cursor_reject(in, "number of event kinds (the limit is a million)");
    if (!ep_cursor_ok(in))
        return NULL;

    ep_trace_metadata *metadata = calloc(1, sizeof *metadata);
    if (metadata)
        *metadata = (ep_trace_metadata){.ordinal = tables->metadata_count,
                                        .provider = ep_text_copy(provider),
                                        .name = ep_text_copy(name),
                                        .event_id = (uint32_t)event_id};
    if (!metadata || !metadata->provider || !metadata->name ||
        !ep_array_reserve(&tables->metadata, &tables->metadata_capacity, tables->metadata_count + 1,
                          sizeof(ep_trace_metadata *))) {
        if (metadata)
            free_metadata(metadata);
        tables->exhausted = true;
        return NULL;
    }
    metadata->heap_event = heap_event_of(metadata);
    tables->metadata[tables->metadata_count++] = metadata;
    trace_tables_put(tables, &tables->metadata_by_id, id, metadata->ordinal);
    return metadata;
}

void ep_trace_read_metadata(ep_trace_tables *tables, ep_cursor *payload)
{
    ep_trace_metadata *metadata = read_identity(tables, payload);
    if (!metadata)
        return;
    metadata->keywords = ep_cursor_u64(payload, "keywords");
    metadata->version = ep_cursor_u32(payload, "event version");
    metadata->level = ep_cursor_u32(payload, "level");

    ep_cursor rest = *payload;
    describe(tables, metadata, &rest, FORM_VERSION_4);
    while (ep_cursor_left(&rest) > 0) {
        uint32_t size = ep_cursor_u32(&rest, "tag size");
        uint8_t kind = ep_cursor_u8(&rest, "tag kind");
        ep_cursor tag = ep_cursor_part(&rest, size, "tag");
        if (kind == TAG_SECOND_FIELD_LIST)
            describe(tables, metadata, &tag, FORM_VERSION_5);
    }
}

/* An option of an unknown kind has an unknown size, so it ends the list. */
static void read_options(ep_trace_metadata *metadata, ep_cursor options)
{
    while (ep_cursor_left(&options) > 0) {
        uint8_t kind = ep_cursor_u8(&options, "option");
        if (kind == OPTION_KEYWORDS) {
            metadata->keywords = ep_cursor_u64(&options, "keywords");
        } else if (kind == OPTION_LEVEL) {
            metadata->level = ep_cursor_u8(&options, "level");
        } else if (kind == OPTION_VERSION) {
            metadata->version = ep_cursor_u8(&options, "event version");
        } else if (kind == OPTION_OPCODE || kind == OPTION_PROVIDER_GUID) {
            ep_cursor_take(&options, kind == OPTION_OPCODE ? 1 : 16, "option");
        } else if (kind == OPTION_MESSAGE || kind == OPTION_DESCRIPTION) {
            ep_cursor_sized_utf8(&options, "option");
        } else if (kind == OPTION_PAIR) {
            ep_cursor_sized_utf8(&options, "option key");
            ep_cursor_sized_utf8(&options, "option");
        } else {
            return;
        }
    }
}

void ep_trace_read_metadata_rows(ep_trace_tables *tables, ep_cursor *block)
{
    ep_cursor_take(block, ep_cursor_u16(block, "metadata header size"), "metadata header");
    while (ep_cursor_left(block) > 0 && !tables->exhausted) {
        ep_cursor row = ep_cursor_part(block, ep_cursor_u16(block, "metadata size"), "metadata");
        ep_trace_metadata *metadata = read_identity(tables, &row);
        if (metadata) {
            describe(tables, metadata, &row, FORM_VERSION_6);
            read_options(metadata, ep_cursor_part(&row, ep_cursor_u16(&row, "options size"), "options"));
        }
        if (!ep_cursor_ok(&row))
            ep_cursor_reject(block, row.failed_field);
    }
}
