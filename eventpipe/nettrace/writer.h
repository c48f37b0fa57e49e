/* Writes a .nettrace stream, version 4. Every event is marked sorted and has a later timestamp than the
 * one before, so TraceEvent delivers each as soon as its block arrives. The first failure sticks: each
 * call returns false from then on. Not thread-safe. */
#ifndef EP_NETTRACE_WRITER_H
#define EP_NETTRACE_WRITER_H

#include "eventpipe/events/event_type.h"

typedef struct ep_nettrace_writer ep_nettrace_writer;

typedef struct ep_nettrace_writer_options {
    bool (*output)(void *context, const void *bytes, size_t size); /* Takes all the bytes, or fails. */
    void *context;
    uint32_t pid;
    uint8_t pointer_size;  /* 4 or 8; 0 is this machine's. Payloads must be encoded to match. */
    uint64_t wall_time_ns; /* When the trace starts, since 1970; 0 is now. */
    uint64_t start_ticks;  /* The same instant on the events' clock; 0 is ep_now_ns(). */
} ep_nettrace_writer_options;

/* Allocates all that the writer will need, and outputs nothing yet. NULL when out of memory. */
ep_nettrace_writer *ep_nettrace_writer_new(const ep_nettrace_writer_options *options);
/* The same in the caller's memory, which is zeroed and aligned as by calloc, and needs no freeing. */
size_t ep_nettrace_writer_size(void);
ep_nettrace_writer *ep_nettrace_writer_init(void *memory, const ep_nettrace_writer_options *options);
/* Outputs nothing. Accepts NULL. */
void ep_nettrace_writer_free(ep_nettrace_writer *writer);

/* Adds the event and its stack to the current block, which is output when it is full. A timestamp that
 * is not later than the last one (0, say) is moved just past it. */
bool ep_nettrace_write(ep_nettrace_writer *writer, const ep_outgoing_event *event);
/* Before a type's first event: lists its fields, all strings, for readers that do not know its layout. */
bool ep_nettrace_declare(ep_nettrace_writer *writer, const ep_event_type *type, const char *const *fields,
                         size_t field_count);
/* Leaves a gap in the sequence numbers, which is how readers learn of lost events. */
void ep_nettrace_skip(ep_nettrace_writer *writer, uint32_t lost_events);
/* Ends the current block and outputs everything so far. */
bool ep_nettrace_flush(ep_nettrace_writer *writer);
/* Flushes, and ends the stream with a sequence point and the end tag. */
bool ep_nettrace_finish(ep_nettrace_writer *writer);

#endif
