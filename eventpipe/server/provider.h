/* A source of events, and how it writes to the sessions that want them. */
#ifndef EP_PROVIDER_H
#define EP_PROVIDER_H

#include <stdatomic.h>

#include "eventpipe/events/event_type.h"

typedef struct ep_session ep_session;

#define EP_MAX_PROVIDERS 8
/* Set in a live mask while any session names the provider, whatever its keywords. */
#define EP_KEYWORD_LISTENING (UINT64_C(1) << 63)

/* Define one statically, and list it in ep_server_options. Several may share a name. The hooks are
 * optional. */
typedef struct ep_provider {
    const char *name;

    /* A session that names this provider has begun; it already receives events. Runs on the server's
     * thread before the client has its reply, so it must not block. False (out of memory) refuses the
     * session. */
    bool (*session_started)(ep_session *session);
    /* Such a session is about to end in good order, and still receives events. Runs on its thread. */
    void (*session_stopping)(ep_session *session);
    /* The live masks have been recomputed because such a session came or went. Calls never overlap.
     * They run on the server's thread or a session's, and must not block for long. */
    void (*keywords_changed)(void);
    /* Any session that asked for rundown, whichever providers it names, has had its last ordinary
     * event. Runs on its thread; write with ep_session_write. */
    void (*rundown)(ep_session *session, uint64_t keywords);

    /* The rest belongs to the sessions. By level: the keywords that some session wants at that level. */
    _Atomic uint64_t live[EP_LEVEL_VERBOSE + 1];
    size_t index;
} ep_provider;

/* One load. Test it before building a payload. Keywords of 0 ask whether anyone listens at all. */
static inline bool ep_provider_wants(ep_provider *provider, uint32_t level, uint64_t keywords)
{
    uint64_t live = atomic_load_explicit(&provider->live[level], memory_order_relaxed);
    return (live & (keywords ? keywords : EP_KEYWORD_LISTENING)) != 0;
}

static inline bool ep_event_wanted(ep_provider *provider, const ep_event_type *type)
{
    return ep_provider_wants(provider, type->level, type->keywords);
}

/* Queues the event and its stack, as one unit, for every session that wants it. Where a queue is full the
 * event is counted as lost, unless the session is in blocking mode: then this waits for room. */
void ep_emit(ep_provider *provider, const ep_outgoing_event *event);

/* As ep_emit, but it never waits. It takes no lock, calls no malloc and keeps errno, so it is safe in a
 * signal handler and while the world is stopped. */
void ep_emit_without_waiting(ep_provider *provider, const ep_outgoing_event *event);

#endif
