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

void ep_trace_tables_free(ep_trace_tables *tables)
{
    for (size_t i = 0; i < tables->metadata_count; i++)
        ep_trace_metadata_free(tables->metadata[i]);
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

void ep_trace_tables_put(ep_trace_tables *tables, ep_id_map *map, uint64_t key, uint64_t value)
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
        ep_trace_tables_put(tables, &tables->stacks, first_id + i, tables->stack_bytes.size);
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
    ep_trace_tables_put(tables, &tables->thread_ids, index, id);
    ep_trace_tables_put(tables, &tables->thread_pids, index, pid);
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
        ep_trace_tables_put(tables, &tables->label_versions, list, ep_cursor_u8(block, "label"));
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
