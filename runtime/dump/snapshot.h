/* One dump, from the walk to the events. Once it has been taken it needs nothing more of the host and
 * never changes, so each session replays it at its own client's pace. */
#ifndef GCRT_DUMP_SNAPSHOT_H
#define GCRT_DUMP_SNAPSHOT_H

#include "eventpipe/base/id_map.h"
#include "eventpipe/events/heap_events.h"
#include "runtime/dump/sink.h"

/* Past this many distinct pairs of type and field, references go without a name. It bounds our memory when
 * a host passes the offsets of an array's elements as fields. */
#define GCRT_MAX_FIELDS 131072

typedef struct gcrt_snapshot {
    gcrt_sink sink;
    /* The events that describe types, fields and roots, ready to send. Each is a record of its ep_heap_event
     * and its size, followed by its payload. */
    gcrt_spool descriptions;
    ep_id_map type_numbers; /* By type token, from 0. */
    ep_id_map field_ids;    /* By gcrt_field_key; 0 for a field with no name. */
    ep_dump_status status;  /* Apart from the totals of nodes, bytes and edges, which replay counts. */
} gcrt_snapshot;

static inline uint64_t gcrt_field_key(uint64_t type_number, uint64_t field)
{
    return type_number << 32 | field;
}

void gcrt_snapshot_init(gcrt_snapshot *snapshot);
/* Opens the spools. Without this, taking the snapshot collects but records nothing. */
bool gcrt_snapshot_reserve(gcrt_snapshot *snapshot, const char *folder, ep_error *error);
/* Makes every call to the walker from walk_heap up to, but not including, dump_done. */
bool gcrt_snapshot_take(gcrt_snapshot *snapshot, const gcrt_heap_walker *walker, const char *folder,
                        ep_error *error);
/* Harmless when repeated. */
void gcrt_snapshot_free(gcrt_snapshot *snapshot);

/* The part of taking that follows the restart: asks the host about every token in the sink. */
bool gcrt_snapshot_describe(gcrt_snapshot *snapshot, const gcrt_heap_walker *walker, ep_error *error);

/* Receives the events of a replay. False stops it. */
typedef bool gcrt_event_output(void *context, ep_heap_event event, const ep_buffer *payload);

/* Outputs the bulk events and completes *status, unless it is stopped. False if the spool cannot be read. */
bool gcrt_snapshot_replay(const gcrt_snapshot *snapshot, gcrt_event_output *output, void *context,
                          ep_dump_status *status, ep_error *error);

#endif
