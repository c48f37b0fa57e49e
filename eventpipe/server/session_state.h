/* What the files that implement sessions share: session_table.c knows all sessions, session_stream.c is
 * one session's thread, and emit.c is the side that producers of events run. */
#ifndef EP_SERVER_SESSION_STATE_H
#define EP_SERVER_SESSION_STATE_H

#include "eventpipe/ipc/message.h"
#include "eventpipe/nettrace/writer.h"
#include "eventpipe/server/queue.h"
#include "eventpipe/server/session.h"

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

/* The table, for a session's thread */

/* NULL past the last provider. */
ep_provider *ep_sessions_provider(size_t index);
/* When a client that is behind must be given up because the process is exiting; 0 while it is not. */
uint64_t ep_sessions_deadline(void);
/* Without a job, *ended says whether the session has run its course. `abandon` makes it so. */
ep_session_job *ep_session_next_job(ep_session *session, bool abandon, bool *ended);
/* Afterwards no producer touches the session. */
void ep_session_withdraw(ep_session *session);
/* Gives up its place, answers StopTracing, and frees it unless it is held. */
void ep_session_retire(ep_session *session);

/* The stream */

bool ep_session_stream_prepare(ep_session *session);
void ep_session_stream_release(ep_session *session);
void *ep_session_stream_run(void *argument); /* The thread; its argument is the session. */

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
