/* What a trace's other blocks define for its events: metadata, stacks, threads, labels and sequence
 * numbers. Private to the reader. A parser fails its cursor over bad bytes, and sets `exhausted`
 * when memory runs out. */
#ifndef EP_NETTRACE_TABLES_H
#define EP_NETTRACE_TABLES_H

#include "eventpipe/base/id_map.h"
#include "eventpipe/nettrace/reader.h"

typedef struct ep_trace_loss {
    uint64_t timestamp, count;
} ep_trace_loss;

typedef struct ep_trace_tables {
    ep_trace_info info;
    bool exhausted;

    ep_trace_metadata **metadata;
    size_t metadata_count, metadata_capacity;
    ep_id_map metadata_by_id; /* To an ordinal. */

    ep_buffer stack_bytes; /* Each stack is its u32 size and its frames. */
    ep_id_map stacks;      /* By id, to an offset. Empty stacks are left out. */

    ep_id_map thread_ids, thread_pids; /* Version 6: by thread index. */
    ep_id_map label_versions;          /* Version 6: by label list, where one overrides the version. */

    ep_id_map last_sequence; /* By capture thread. */
    ep_trace_loss *losses;
    size_t loss_count, loss_capacity;
    uint64_t lost_events;
} ep_trace_tables;

void ep_trace_tables_free(ep_trace_tables *tables);
/* Notes that a thread has used the numbers up to `sequence`, of which the last `delivered` (0 or 1)
 * has just been read. */
void ep_trace_note_sequence(ep_trace_tables *tables, uint64_t thread, uint32_t sequence, uint32_t delivered,
                            uint64_t timestamp);

void ep_trace_read_stacks(ep_trace_tables *tables, ep_cursor *block);
void ep_trace_read_sequence_point(ep_trace_tables *tables, ep_cursor *block);
void ep_trace_read_threads(ep_trace_tables *tables, ep_cursor *block);
void ep_trace_read_removed_threads(ep_trace_tables *tables, ep_cursor *block);
void ep_trace_read_labels(ep_trace_tables *tables, ep_cursor *block);

/* One record's payload in version 4; a whole block in version 6. */
void ep_trace_read_metadata(ep_trace_tables *tables, ep_cursor *payload);
void ep_trace_read_metadata_rows(ep_trace_tables *tables, ep_cursor *block);

/* Version 6's string: a varint size, then UTF-8. */
static inline ep_text ep_cursor_sized_utf8(ep_cursor *cursor, const char *field)
{
    ep_cursor text = ep_cursor_part(cursor, (size_t)ep_cursor_varint(cursor, field), field);
    return (ep_text){.bytes = text.bytes, .size = text.size};
}

typedef enum ep_type_code {
    EP_CODE_STRUCT = 1,
    EP_CODE_BOOL32 = 3,
    EP_CODE_UTF16_UNIT,
    EP_CODE_I8,
    EP_CODE_U8,
    EP_CODE_I16,
    EP_CODE_U16,
    EP_CODE_I32,
    EP_CODE_U32,
    EP_CODE_I64,
    EP_CODE_U64,
    EP_CODE_F32,
    EP_CODE_F64,
    EP_CODE_DECIMAL,
    EP_CODE_DATE,
    EP_CODE_GUID,
    EP_CODE_STRING,
    EP_CODE_ARRAY,
    EP_CODE_SIGNED_VARINT,
    EP_CODE_VARINT,
    EP_CODE_FIXED_ARRAY,
    EP_CODE_UTF8_UNIT,
    EP_CODE_RELATIVE_ARRAY,
    EP_CODE_ABSOLUTE_ARRAY,
    EP_CODE_BOOL8,
} ep_type_code;

/* In preorder: a struct is followed by its members, and an array by its element, which has no name. */
typedef struct ep_described_field {
    char *name;
    uint32_t code, fixed_count;
    size_t end; /* The index past its last descendant. */
} ep_described_field;

#endif
