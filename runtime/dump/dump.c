#include "runtime/dump/dump.h"

#include <stdlib.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "runtime/dump/snapshot.h"

/* How long the walk waits for GCStart to reach every client. */
#define ANNOUNCEMENT_WAIT_NS EP_SECOND_NS

typedef struct listener listener;

typedef struct listener_job {
    ep_session_job job; /* First, so that a pointer to it is a pointer to this. */
    listener *listener;
} listener_job;

struct listener {
    gcrt_dump *dump;
    ep_session *session; /* Held until its delivery has been posted. */
    uint64_t session_id;
    bool receives; /* The heap. Others only hear that a GC happens. */
    bool asked;
    listener_job announcement, delivery;
};

struct gcrt_dump {
    const ep_provider *provider;
    gcrt_snapshot snapshot;
    bool failed;
    ep_error error;
    size_t unannounced, undelivered; /* Under the lock. The last delivery frees the dump. */
    size_t listener_count;
    listener listeners[EP_MAX_SESSIONS];
};

typedef struct ledger {
    pthread_mutex_t lock;
    pthread_cond_t announced;
    uint32_t collections;
    struct {
        uint64_t session_id;
        unsigned dumps;
    } owed[EP_MAX_SESSIONS];
} ledger;

#define EMPTY_LEDGER                                                             \
    {                                                                            \
        .lock = PTHREAD_MUTEX_INITIALIZER, .announced = PTHREAD_COND_INITIALIZER \
    }

static ledger shared = EMPTY_LEDGER;

void gcrt_dumps_forget_audiences(void)
{
    shared = (ledger)EMPTY_LEDGER;
}

/* On the listeners' threads */

typedef struct stream {
    ep_session *session;
    const listener *listener;
} stream;

static bool send_event(void *context, ep_heap_event event, const ep_buffer *payload)
{
    const stream *to = context;
    const ep_event_type *type = &ep_heap_events[event];
    bool ours = event == EP_BULK_FIELD_NAME || event == EP_DUMP_STATUS;
    if (!ours && !ep_session_wants(to->session, to->listener->dump->provider, type))
        return true;
    ep_outgoing_event outgoing = ep_outgoing(type, payload);
    return ep_session_write(to->session, &outgoing);
}

#define SEND(to, event, record, ...)                                          \
    do {                                                                      \
        uint8_t bytes[2 * sizeof(ep_error) + 128];                            \
        ep_buffer payload = ep_buffer_over(bytes, sizeof bytes);              \
        ep_codec codec = ep_encoder(&payload, ep_heap_events[event].version); \
        ep_code_##record(&codec, __VA_ARGS__);                                \
        send_event(to, event, &payload);                                      \
    } while (0)

static void send_announcement(ep_session_job *job, ep_session *session)
{
    const listener *self = ((listener_job *)job)->listener;
    gcrt_dump *dump = self->dump;
    if (session) {
        stream to = {session, self};
        ep_gc_start start = {.count = dump->snapshot.status.gc_count,
                             .depth = EP_GC_DEPTH_FULL,
                             .reason = EP_GC_REASON_INDUCED,
                             .type = EP_GC_TYPE_BLOCKING};
        SEND(&to, EP_GC_START, gc_start, &start);
        ep_session_flush(session);
    }
    pthread_mutex_lock(&shared.lock);
    dump->unannounced--;
    pthread_cond_broadcast(&shared.announced);
    pthread_mutex_unlock(&shared.lock);
}

static bool send_heap(stream *to)
{
    const gcrt_dump *dump = to->listener->dump;
    ep_dump_status status = dump->snapshot.status;
    ep_error error = dump->error;
    status.failed = dump->failed || !gcrt_snapshot_replay(&dump->snapshot, send_event, to, &status, &error);
    status.reason = ep_text_of(status.failed ? error.message : NULL);
    SEND(to, EP_DUMP_STATUS, dump_status, &status);
    return !status.failed;
}

static void free_dump(gcrt_dump *dump)
{
    gcrt_snapshot_free(&dump->snapshot);
    free(dump);
}

static void settle(const listener *self)
{
    gcrt_dump *dump = self->dump;
    size_t place = self->session_id % EP_MAX_SESSIONS;
    pthread_mutex_lock(&shared.lock);
    if (shared.owed[place].session_id == self->session_id)
        shared.owed[place].dumps--;
    bool last = --dump->undelivered == 0;
    pthread_mutex_unlock(&shared.lock);
    if (last)
        free_dump(dump);
}

static void send_delivery(ep_session_job *job, ep_session *session)
{
    const listener *self = ((listener_job *)job)->listener;
    stream to = {session, self};
    /* Without GCEnd no client takes the dump for whole, and the end of the stream spares it the wait. */
    if (session && self->receives && !send_heap(&to)) {
        ep_session_end(session);
    } else if (session) {
        ep_gc_end end = {.count = self->dump->snapshot.status.gc_count, .depth = EP_GC_DEPTH_FULL};
        SEND(&to, EP_GC_END, gc_end, &end);
        ep_session_flush(session);
    }
    settle(self);
}

/* Gathering the audience */

static bool take_on_debt(uint64_t session_id)
{
    size_t place = session_id % EP_MAX_SESSIONS;
    pthread_mutex_lock(&shared.lock);
    if (shared.owed[place].session_id != session_id) {
        shared.owed[place].session_id = session_id;
        shared.owed[place].dumps = 0;
    }
    bool affordable = shared.owed[place].dumps < GCRT_MAX_DUMPS_OWED;
    shared.owed[place].dumps += affordable;
    pthread_mutex_unlock(&shared.lock);
    return affordable;
}

static bool admit(gcrt_dump *dump, ep_session *session, bool asked)
{
    bool receives =
        ep_session_has_keywords(session, dump->provider, EP_LEVEL_INFORMATIONAL, EP_KEYWORD_HEAP_DUMP);
    bool hears = ep_session_has_keywords(session, dump->provider, EP_LEVEL_INFORMATIONAL, EP_KEYWORD_GC);
    if (!(asked || receives || hears) || !take_on_debt(ep_session_id(session)))
        return false;
    listener *added = &dump->listeners[dump->listener_count++];
    *added = (listener){.dump = dump,
                        .session = session,
                        .session_id = ep_session_id(session),
                        .receives = receives,
                        .asked = asked,
                        .announcement = {{.run = send_announcement}, added},
                        .delivery = {{.run = send_delivery}, added}};
    return true;
}

gcrt_dump *gcrt_dump_new(const ep_provider *provider, const ep_session *requester)
{
    gcrt_dump *dump = calloc(1, sizeof *dump);
    if (!dump)
        return NULL;
    dump->provider = provider;
    gcrt_snapshot_init(&dump->snapshot);

    ep_session *sessions[EP_MAX_SESSIONS];
    size_t count = ep_sessions_hold(sessions);
    for (size_t i = 0; i < count; i++) {
        if (!admit(dump, sessions[i], sessions[i] == requester))
            ep_session_release(sessions[i]);
    }
    dump->unannounced = dump->undelivered = dump->listener_count;
    return dump;
}

/* On the dump's thread */

static void announce(gcrt_dump *dump)
{
    pthread_mutex_lock(&shared.lock);
    dump->snapshot.status.gc_count = ++shared.collections;
    pthread_mutex_unlock(&shared.lock);
    for (size_t i = 0; i < dump->listener_count; i++)
        ep_session_post(dump->listeners[i].session, &dump->listeners[i].announcement.job);
}

static void await_announcements(const gcrt_dump *dump)
{
    uint64_t deadline = ep_now_ns() + ANNOUNCEMENT_WAIT_NS;
    pthread_mutex_lock(&shared.lock);
    while (dump->unannounced > 0 && ep_condition_wait_until(&shared.announced, &shared.lock, deadline))
        continue;
    pthread_mutex_unlock(&shared.lock);
}

static void deliver(gcrt_dump *dump)
{
    if (dump->failed)
        gcrt_snapshot_free(&dump->snapshot);
    size_t count = dump->listener_count;
    if (count == 0)
        free_dump(dump);
    /* The dump may be gone as soon as its last delivery is posted. */
    for (size_t i = 0; i < count; i++) {
        ep_session *session = dump->listeners[i].session;
        ep_session_post(session, &dump->listeners[i].delivery.job);
        ep_session_release(session);
    }
}

typedef enum demand {
    NOBODY_WAITS,
    COLLECTION_WANTED,
    HEAP_WANTED,
} demand;

static demand demand_for(const gcrt_dump *dump)
{
    demand most = NOBODY_WAITS;
    for (const listener *each = dump->listeners; each < dump->listeners + dump->listener_count; each++) {
        if (each->receives && ep_session_is_open(each->session))
            return HEAP_WANTED;
        if (each->asked && ep_session_is_open(each->session))
            most = COLLECTION_WANTED;
    }
    return most;
}

void gcrt_dump_refuse(gcrt_dump *dump, const char *reason)
{
    dump->failed = !ep_fail(&dump->error, EP_E_CANCELLED, "%s", reason);
    announce(dump);
    deliver(dump);
}

void gcrt_dump_run(gcrt_dump *dump, const gcrt_heap_walker *walker, const char *spool_folder)
{
    demand wanted = demand_for(dump);
    if (wanted == NOBODY_WAITS) {
        gcrt_dump_refuse(dump, "the client that asked for the dump has gone");
        return;
    }
    bool ready = wanted != HEAP_WANTED || gcrt_snapshot_reserve(&dump->snapshot, spool_folder, &dump->error);
    announce(dump);
    if (ready)
        await_announcements(dump);
    dump->failed = !ready || !gcrt_snapshot_take(&dump->snapshot, walker, spool_folder, &dump->error);
    deliver(dump);
    if (ready && walker->dump_done)
        walker->dump_done(walker->context);
}
