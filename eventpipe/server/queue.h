/* A session's bounded queue of events: any number of writers, one reader, no lock. A writer that is
 * suspended halfway delays the reader but no other writer, which is what makes pushing safe in a signal
 * handler and while the world is stopped. */
#ifndef EP_SERVER_QUEUE_H
#define EP_SERVER_QUEUE_H

#include <stdatomic.h>

#include "eventpipe/events/event.h"

typedef struct ep_queue {
    uint8_t *bytes; /* Zero wherever no record lies. */
    size_t capacity;
    _Atomic uint64_t reserved, consumed; /* Bytes since the start; consumed <= reserved. */
} ep_queue;

/* `capacity` is a multiple of the page size. Pages cost memory only once events have passed through them. */
bool ep_queue_open(ep_queue *queue, size_t capacity);
void ep_queue_close(ep_queue *queue);

/* Copies the event and its stack. False if there is no room. */
bool ep_queue_push(ep_queue *queue, const ep_outgoing_event *event);

/* For the reader. The event points into the queue until it is popped. */
bool ep_queue_peek(ep_queue *queue, ep_outgoing_event *event);
void ep_queue_pop(ep_queue *queue);

#endif
