/* One pass over a trace, in which each event comes with its name and layout. */
#ifndef GCD_TRACE_WALK_H
#define GCD_TRACE_WALK_H

#include "eventpipe/base/codec.h"
#include "eventpipe/nettrace/reader.h"
#include "gcdump/report/table/emit.h"

/* The runtime provider's common events that nothing here writes or acts on, and so are only listed. */

typedef struct gcd_clr_layout {
    uint32_t id;
    const char *name;
    /* "Name:T ...", where T is 1, 2, 4 or 8 for a number of that many bytes, f for 4 bytes of flags,
     * x for an id of 8, p for a pointer, d for a double and s for text. A "|" stands where an
     * earlier version of the event ends. */
    const char *fields;
} gcd_clr_layout;

/* NULL for an event that is not in the table. */
const gcd_clr_layout *gcd_find_clr_layout(uint32_t event_id);

/* One pass over a trace, in which each event comes with its name and layout. */

/* Zero matches everything. Texts match any part of a name, in any case. */
typedef struct gcd_event_filter {
    const char *provider;
    const char *event; /* Or the whole of an event's id. */
    bool by_thread;
    uint64_t thread_id;
    uint64_t from_ns, to_ns; /* Since the start of the trace. */
} gcd_event_filter;

typedef struct gcd_event_kind {
    const ep_trace_metadata *metadata; /* NULL for a slot that is not in use. */
    const ep_event_type *type;         /* If it is one of those that this project writes. */
    const gcd_clr_layout *layout;      /* Or one of the runtime's others. */
    bool wanted;                       /* By the filter's provider and event. */
    char fallback_name[24];
} gcd_event_kind;

typedef struct gcd_trace_walk {
    int fd;
    gcd_event_filter filter;
    ep_trace_reader *reader;
    gcd_event_kind *kinds; /* By the metadata's ordinal. */
    size_t kind_count, kind_capacity;
    bool whole;    /* The trace's end mark was reached. */
    ep_error stop; /* Otherwise, why not. */
} gcd_trace_walk;

/* The descriptor is borrowed. */
bool gcd_walk_open(gcd_trace_walk *walk, int fd, const gcd_event_filter *filter, ep_error *error);
void gcd_walk_close(gcd_trace_walk *walk);

/* Gives every event, wanted or not. NULL at the end. The kind is valid until the next call. */
const gcd_event_kind *gcd_walk_next(gcd_trace_walk *walk, ep_trace_event *event);
/* After the end: false if nothing could be read, or memory ran out. A trace that is cut short or
 * damaged further on is no failure. */
bool gcd_walk_check(const gcd_trace_walk *walk, ep_error *error);
/* After the end: emits what every view starts with, the lost events above all. */
void gcd_emit_trace_facts(gcd_emitter *emitter, const gcd_trace_walk *walk);

bool gcd_walk_wants(const gcd_trace_walk *walk, const gcd_event_kind *kind, const ep_trace_event *event);
double gcd_walk_seconds(const gcd_trace_walk *walk, uint64_t timestamp);

const char *gcd_event_name(const gcd_event_kind *kind);
/* Passes the payload's fields to its visitor. Bytes that the layout does not explain come last, as
 * the field "Undecoded". */
void gcd_list_event_fields(const gcd_event_kind *kind, ep_codec *payload);

#endif
