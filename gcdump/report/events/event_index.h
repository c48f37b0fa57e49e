/* The events that a walk's filter wants, in time order. A trace is in order only thread by thread. */
#ifndef GCD_EVENT_INDEX_H
#define GCD_EVENT_INDEX_H

#include "gcdump/report/events/trace_walk.h"
#include "gcdump/sources/trace/methods.h"

typedef struct gcd_indexed_event {
    uint64_t timestamp, thread_id, payload_offset;
    size_t kind;        /* Among the walk's kinds. */
    size_t first_frame; /* Among the index's frames. */
    uint32_t frame_count, payload_size, version;
} gcd_indexed_event;

typedef struct gcd_event_index {
    gcd_indexed_event *events;
    size_t count, capacity;
    uint64_t wanted_count; /* Those past the limit too. */
    uint64_t *frames;
    size_t frame_count, frame_capacity;
    gcd_traced_methods methods;
} gcd_event_index;

/* Takes the walk to its end and keeps the earliest `limit` events, or all if that is 0. Frames and
 * methods are kept only with `stacks`. The index is to be freed whatever the result. */
bool gcd_index_events(gcd_event_index *index, gcd_trace_walk *walk, size_t limit, bool stacks,
                      ep_error *error);
void gcd_event_index_free(gcd_event_index *index);

#endif
