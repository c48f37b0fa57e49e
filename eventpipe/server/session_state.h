/* What sessions.c, which runs the sessions, shares with the server and with emit.c, which producers run. */
#ifndef EP_SERVER_SESSION_STATE_H
#define EP_SERVER_SESSION_STATE_H

#include <stdatomic.h>

#include "eventpipe/events/event_type.h"
#include "eventpipe/ipc/message.h"
#include "eventpipe/nettrace/writer.h"
#include "eventpipe/server/session.h"

/* A session's bounded queue of events: any number of writers, one reader, no lock. A writer that is
 * suspended halfway delays the reader but no other writer, which is what makes pushing safe in a signal
 * handler and while the world is stopped. */

typedef struct ep_queue {
    uint8_t *bytes; /* Zero wherever no record lies. */
    size_t capacity;
    _Atomic uint64_t reserved, consumed; /* Bytes since the start; consumed <= reserved. */
} ep_queue;

/* `capacity` is a multiple of the page size. Pages cost memory only once events have passed through them. */
bool ep_queue_open(ep_queue *queue, size_t capacity);
void ep_queue_close(ep_queue *queue);

/* For the reader. The event points into the queue until it is popped. */
bool ep_queue_peek(ep_queue *queue, ep_outgoing_event *event);
void ep_queue_pop(ep_queue *queue);

struct ep_session {
    /* Fixed once the session is in the table. */
    uint64_t id;                              /* Modulo EP_MAX_SESSIONS, its place there. */
    ep_ipc_tracing request;                   /* Without its providers. */
    ep_ipc_provider wanted[EP_MAX_PROVIDERS]; /* By provider index; the name is empty if not asked for. */
    void *payload;                            /* The bytes that `wanted` points into. */
    int wakeup;

    /* Shared with producers. */
    ep_queue queue;
    _Atomic uint32_t lost;
    atomic_bool asleep; /* Whoever clears it sends the wakeup. */
    _Atomic uint64_t thread_id;

    /* Under the table's lock. */
    unsigned holds;
    bool stop_asked;
    bool ended;      /* No job gets the stream any more. */
    bool drained;    /* It has ended, and its last job has returned. */
    bool retired;    /* Its thread has let go of it. */
    int stop_socket; /* Where StopTracing waits for its reply, or -1. */
    ep_session_job *first_job, *last_job;

    /* Its thread's alone. */
    int socket;
    ep_nettrace_writer *writer;
    bool broken, ending;
};

/* The table */

void ep_sessions_begin(ep_provider *const *providers, size_t count);
/* Takes over the malloc'ed payload, and the socket too unless it returns the HRESULT of a failure. */
uint32_t ep_sessions_start(int socket, const ep_ipc_tracing *request, void *payload);
/* Takes over the socket, to reply once the stream has ended, if it returns true. */
bool ep_sessions_ask_stop(uint64_t id, int socket);
/* Ends every session, and waits a bounded time for that. */
void ep_sessions_end(void);
/* In the child of a fork. */
void ep_sessions_forget(void);

/* Producers */

/* Shows the session to producers, or with NULL hides the one in that place. */
void ep_emit_publish(size_t place, ep_session *session);
/* Waits until no producer can still see the session that was hidden. */
void ep_emit_await_departures(size_t place);
/* The calls that publish and hide must not overlap this one. */
void ep_emit_recompute_keywords(ep_provider *provider);
void ep_emit_forget(void);

static inline bool ep_session_names(const ep_session *session, const ep_provider *provider)
{
    return session->wanted[provider->index].name.size > 0;
}

#endif
