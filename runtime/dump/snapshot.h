/* One dump, from the walk to the events. Once it has been taken it needs nothing more of the host and
 * never changes, so each session replays it at its own client's pace. */
#ifndef GCRT_DUMP_SNAPSHOT_H
#define GCRT_DUMP_SNAPSHOT_H

#include "eventpipe/events/heap_events.h"
#include "runtime/dump/describe.h"
#include "runtime/dump/sink.h"

/* Past this many distinct pairs of type and field, references go without a name. It bounds our memory when
 * a host passes the offsets of an array's elements as fields. */
#define GCRT_MAX_FIELDS 131072

/* What every dump is taken with. It is fixed while dumps are enabled, and the dump thread's alone. */
typedef struct gcrt_dump_setup {
    gcrt_heap_walker walker;
    const char *spool_folder, *host_name; /* These last as long as the process. */
    const char *notice;                   /* So does this, which starts each dump's note. May be NULL. */
    gcrt_sink *sink;
    gcrt_allocator reserve; /* For dumps to a file. */
} gcrt_dump_setup;

/* In the spool of descriptions, each record is an ep_heap_event or this, and the size of the payload that
 * follows. */
#define GCRT_MODULE_EVENT EP_HEAP_EVENT_COUNT

typedef struct gcrt_snapshot {
    gcrt_allocator allocator;
    gcrt_spool objects;
    gcrt_spool descriptions; /* The events that describe types, fields and roots, ready to send. */
    ep_id_map type_numbers;  /* By type token, from 0. */
    ep_id_map field_ids;     /* By gcrt_field_key; 0 for a field with no name. */
    gcrt_pointers pointers;
    ep_dump_status status; /* Apart from the totals of nodes, bytes and edges, which replay counts. */
    ep_dump_facts facts;
    char note[320];

    bool failed;
    ep_error error;
} gcrt_snapshot;

/* A reader's copy of the sink's table of shapes. */
typedef struct gcrt_known_shape {
    uint64_t type, size, type_number;
} gcrt_known_shape;

static inline uint64_t gcrt_field_key(uint64_t type_number, uint32_t field)
{
    return type_number << 32 | field;
}

/* Fail the snapshot, or prepare and take it; then send it any number of times, and free it. */
void gcrt_snapshot_init(gcrt_snapshot *snapshot);
void gcrt_snapshot_fail(gcrt_snapshot *snapshot, const char *reason);
/* Opens the spools, unless `records` is false: then taking it only collects. `flags` are those of
 * ep_dump_facts. If this fails, so has the snapshot, and it must not be taken. */
bool gcrt_snapshot_prepare(gcrt_snapshot *snapshot, const gcrt_dump_setup *setup, bool records,
                           uint32_t flags);
/* Makes every call to the walker from walk_heap up to, but not including, dump_done. */
void gcrt_snapshot_take(gcrt_snapshot *snapshot, const gcrt_dump_setup *setup, const gcrt_progress *progress);
/* Harmless when repeated. */
void gcrt_snapshot_free(gcrt_snapshot *snapshot);

/* The part of taking that follows the walk: asks the host about every token in the sink. */
bool gcrt_snapshot_describe(gcrt_snapshot *snapshot, const gcrt_dump_setup *setup, ep_error *error);

/* Where a snapshot's events go. */
typedef struct gcrt_event_output {
    bool (*write)(void *context, const ep_event_type *type,
                  const ep_buffer *payload); /* False stops a replay. */
    void *context;
    bool wants_texts;
    gcrt_allocator *allocator;
} gcrt_event_output;

/* GCStart and GCEnd. */
void gcrt_snapshot_send_start(const gcrt_snapshot *snapshot, const gcrt_event_output *output);
void gcrt_snapshot_send_end(const gcrt_snapshot *snapshot, const gcrt_event_output *output);
void gcrt_snapshot_send_progress(const gcrt_snapshot *snapshot, const gcrt_event_output *output,
                                 uint64_t objects);
/* All that lies between them, up to DumpStatus. False if that says that the dump failed. */
bool gcrt_snapshot_send_heap(const gcrt_snapshot *snapshot, const gcrt_event_output *output, ep_error *error);

#endif
