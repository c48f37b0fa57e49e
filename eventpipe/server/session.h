/* One client's stream of events. Each session has a thread of its own, the only one that ever waits for
 * that client. Small events reach it through a bounded queue (see ep_emit). What must not be dropped is
 * written on that thread, at the client's pace, by a provider's hook or a posted job. */
#ifndef EP_SESSION_H
#define EP_SESSION_H

#include "eventpipe/ipc/message.h"
#include "eventpipe/server/provider.h"

#define EP_MAX_SESSIONS 64

/* Never 0 and never reused. No two live sessions have the same id modulo EP_MAX_SESSIONS. */
uint64_t ep_session_id(const ep_session *session);
/* What the client asked for. Its providers are counted but not listed. */
const ep_ipc_tracing *ep_session_request(const ep_session *session);

/* These two are safe on any thread. The first leaves event filters aside. */
bool ep_session_has_keywords(const ep_session *session, const ep_provider *provider, uint32_t level,
                             uint64_t keywords);
bool ep_session_wants(const ep_session *session, const ep_provider *provider, const ep_event_type *type);

/* On the session's thread only. Writes the queued events and then this one, wanted or not. False once the
 * client is gone. */
bool ep_session_write(ep_session *session, const ep_outgoing_event *event);
/* On the session's thread only. Sends what has been written. */
bool ep_session_flush(ep_session *session);
/* On the session's thread only. Ends the session as StopTracing would, without waiting for holds. */
void ep_session_end(ep_session *session);

/* A hold keeps a session's memory valid, and makes StopTracing wait. It does not keep the stream open when
 * the client goes or the process exits. Holds all sessions that are not yet stopping, and counts them. */
size_t ep_sessions_hold(ep_session *sessions[EP_MAX_SESSIONS]);
void ep_session_release(ep_session *session);
/* Whether a held session can still reach its client. */
bool ep_session_is_open(ep_session *session);

typedef struct ep_session_job {
    /* Runs exactly once, and may free the job. `session` is NULL if the stream has already ended. */
    void (*run)(struct ep_session_job *job, ep_session *session);
    struct ep_session_job *next; /* The session's. */
} ep_session_job;

/* The caller holds the session. Jobs run one after another, in order, on the session's thread. If that has
 * run its last job, this one runs here. */
void ep_session_post(ep_session *session, ep_session_job *job);

#endif
