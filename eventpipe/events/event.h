/* An event on its way out. Everything is borrowed for the length of the call that takes it, except
 * the type, which must outlive the stream. */
#ifndef EP_EVENT_H
#define EP_EVENT_H

#include "eventpipe/events/event_type.h"

#define EP_MAX_FRAMES 100U

typedef struct ep_outgoing_event {
    const ep_event_type *type;
    const void *payload;
    size_t payload_size;    /* At most EP_MAX_PAYLOAD. */
    const uint64_t *frames; /* The stack, innermost first. Frames past EP_MAX_FRAMES are left out. */
    size_t frame_count;
    uint64_t thread_id; /* The thread that the event is about. A session takes 0 as the caller. */
    uint64_t timestamp; /* As from ep_now_ns. A session takes 0 as now. */
} ep_outgoing_event;

/* An event of this type whose payload is all that the buffer holds. */
static inline ep_outgoing_event ep_outgoing(const ep_event_type *type, const ep_buffer *payload)
{
    return (ep_outgoing_event){.type = type, .payload = payload->bytes, .payload_size = payload->size};
}

#endif
