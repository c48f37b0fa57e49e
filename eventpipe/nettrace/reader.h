/* Reads a .nettrace file of version 4, 5 or 6, event by event, in the file's order. That is time
 * order only within one capture thread. Payloads are read only when asked for, so passing over a
 * heap dump costs little. The file may still be growing. */
#ifndef EP_NETTRACE_READER_H
#define EP_NETTRACE_READER_H

#include <string.h>

#include "eventpipe/base/file_window.h"
#include "eventpipe/events/heap_events.h"

typedef struct ep_trace_info {
    uint32_t version; /* 4 (which covers 5) or 6; 0 until the header has been read. */
    uint8_t pointer_size;
    uint32_t pid;
    int64_t start_unix_ms; /* The wall clock at start_ticks; 0 if the date makes no sense. */
    uint64_t start_ticks, ticks_per_second;
} ep_trace_info;

/* One kind of event. It lives as long as the reader. */
typedef struct ep_trace_metadata {
    size_t ordinal;        /* Counts up from 0, for the caller's tables. */
    char *provider, *name; /* Valid UTF-8. The CLR's events have the name "". */
    uint32_t event_id, version, level;
    uint64_t keywords;
    ep_heap_event heap_event;             /* EP_HEAP_EVENT_COUNT for any other. */
    struct ep_described_field *described; /* For ep_trace_list_fields. */
    size_t field_count;                   /* 0 when the trace does not describe the payload. */
} ep_trace_metadata;

/* Valid until the next call of ep_trace_next. */
typedef struct ep_trace_event {
    const ep_trace_metadata *metadata;
    uint64_t timestamp; /* In ticks. */
    uint64_t thread_id;
    uint32_t pid, version;
    uint64_t payload_offset; /* In the file. */
    uint32_t payload_size;
    const uint8_t *frames; /* Innermost first; read through ep_trace_frame. */
    size_t frame_count;
} ep_trace_event;

typedef enum ep_trace_step {
    EP_TRACE_EVENT,
    EP_TRACE_END,    /* The trace's end mark. */
    EP_TRACE_CUT,    /* The file stops short; the error says where. Call again if it has grown. */
    EP_TRACE_FAILED, /* For good. The events before it were sound. */
} ep_trace_step;

typedef struct ep_trace_reader ep_trace_reader;

/* The descriptor is borrowed, must be a regular file, and keeps its position. Reads nothing yet. */
ep_trace_reader *ep_trace_open(int fd, ep_error *error);
void ep_trace_close(ep_trace_reader *reader);

ep_trace_step ep_trace_next(ep_trace_reader *reader, ep_trace_event *event, ep_error *error);
/* A decoder over the first `limit` bytes (SIZE_MAX for all) of the current event's payload, valid
 * until the next call on the reader. After a failed read it is empty, and ep_trace_next fails. */
ep_codec ep_trace_payload(ep_trace_reader *reader, const ep_trace_event *event, size_t limit);

/* After EP_TRACE_CUT or EP_TRACE_END: the offset before which it has given every event, and reads no more. */
uint64_t ep_trace_read_bytes(const ep_trace_reader *reader);

const ep_trace_info *ep_trace_about(const ep_trace_reader *reader);
/* Events that the writer dropped, as far as the sequence numbers have shown. A loss can show long
 * after it happened, so the count is final only at the end mark. */
uint64_t ep_trace_lost_events(const ep_trace_reader *reader);
/* The part of them that showed at or after this timestamp. */
uint64_t ep_trace_lost_since(const ep_trace_reader *reader, uint64_t timestamp);

/* Passes a payload's fields, as its metadata describes them, to payload->visit. Members of structs
 * and arrays are named "a.b" and "a[0]"; negative and real numbers, GUIDs and booleans come as text.
 * False if the payload does not fit the description. */
bool ep_trace_list_fields(const ep_trace_metadata *metadata, ep_codec *payload);

static inline bool ep_trace_event_is(const ep_trace_event *event, const ep_event_type *type)
{
    return event->metadata->event_id == type->id && strcmp(event->metadata->provider, type->provider) == 0;
}

static inline uint64_t ep_trace_frame(const ep_trace_info *info, const ep_trace_event *event, size_t index)
{
    uint64_t address = 0;
    memcpy(&address, event->frames + index * info->pointer_size, info->pointer_size);
    return address;
}

/* From one timestamp to another; negative if `to` is the earlier. */
static inline double ep_trace_seconds(const ep_trace_info *info, uint64_t from, uint64_t to)
{
    return (double)(int64_t)(to - from) / (double)info->ticks_per_second;
}

#endif
