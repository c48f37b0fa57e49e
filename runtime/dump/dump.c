#include "runtime/dump/dump.h"

#include <stdlib.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"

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
    bool asked, wants_texts;
    atomic_bool progress_posted;
    listener_job announcement, progress, delivery;
};

struct gcrt_dump {
    const ep_provider *provider;
    gcrt_snapshot snapshot;
    _Atomic uint64_t objects_walked;
    size_t unannounced, undelivered; /* Under the lock. The last delivery frees the dump. */
    pthread_cond_t announced;
    size_t listener_count;
    listener listeners[EP_MAX_SESSIONS];
};

typedef struct accounts {
    pthread_mutex_t lock;
    uint32_t collections;
    struct {
        uint64_t session_id;
        unsigned dumps;
    } owed[EP_MAX_SESSIONS];
} accounts;

#define NO_ACCOUNTS                       \
    {                                     \
        .lock = PTHREAD_MUTEX_INITIALIZER \
    }

static accounts shared = NO_ACCOUNTS;

ep_provider gcrt_values_provider = {.name = EP_GCDUMP_PROVIDER};

void gcrt_dumps_forget_audiences(void)
{
    shared = (accounts)NO_ACCOUNTS;
}

/* On the listeners' threads */

/* Its output points into it, so it is not copied. */
typedef struct stream {
    ep_session *session;
    const ep_provider *provider;
    gcrt_allocator allocator;
    gcrt_event_output output;
} stream;

static bool send_event(void *context, const ep_event_type *type, const ep_buffer *payload)
{
    const stream *to = context;
    if (strcmp(type->provider, EP_GCDUMP_PROVIDER) != 0 && !ep_session_wants(to->session, to->provider, type))
        return true;
    ep_outgoing_event outgoing = ep_outgoing(type, payload);
    return ep_session_write(to->session, &outgoing);
}

static const gcrt_event_output *output_to(stream *to, ep_session *session, const listener *self)
{
    *to = (stream){.session = session,
                   .provider = self->dump->provider,
                   .output = {.write = send_event,
                              .context = to,
                              .wants_texts = self->wants_texts,
                              .allocator = &to->allocator}};
    return &to->output;
}

static void send_progress(ep_session_job *job, ep_session *session)
{
    listener *self = ((listener_job *)job)->listener;
    stream to;
    if (session)
        gcrt_snapshot_send_progress(&self->dump->snapshot, output_to(&to, session, self),
                                    atomic_load(&self->dump->objects_walked));
    atomic_store(&self->progress_posted, false);
}

static void send_announcement(ep_session_job *job, ep_session *session)
{
    const listener *self = ((listener_job *)job)->listener;
    gcrt_dump *dump = self->dump;
    if (session) {
        stream to;
        gcrt_snapshot_send_start(&dump->snapshot, output_to(&to, session, self));
        ep_session_flush(session);
    }
    pthread_mutex_lock(&shared.lock);
    dump->unannounced--;
    pthread_cond_broadcast(&dump->announced);
    pthread_mutex_unlock(&shared.lock);
}

static void free_dump(gcrt_dump *dump)
{
    gcrt_snapshot_free(&dump->snapshot);
    pthread_cond_destroy(&dump->announced);
    free(dump);
}

static void count_as_delivered(const listener *self)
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
    const gcrt_snapshot *snapshot = &self->dump->snapshot;
    stream to;
    const gcrt_event_output *output = output_to(&to, session, self);
    ep_error error;
    /* Without GCEnd no client takes the dump for whole, and the end of the stream spares it the wait. */
    if (session && self->receives && !gcrt_snapshot_send_heap(snapshot, output, &error)) {
        ep_session_end(session);
    } else if (session) {
        gcrt_snapshot_send_end(snapshot, output);
        ep_session_flush(session);
    }
    count_as_delivered(self);
}

/* Gathering the audience */

static bool count_as_owed(uint64_t session_id)
{
    size_t place = session_id % EP_MAX_SESSIONS;
    pthread_mutex_lock(&shared.lock);
    if (shared.owed[place].session_id != session_id) {
        shared.owed[place].session_id = session_id;
        shared.owed[place].dumps = 0;
    }
    bool below_limit = shared.owed[place].dumps < GCRT_MAX_DUMPS_OWED;
    shared.owed[place].dumps += below_limit;
    pthread_mutex_unlock(&shared.lock);
    return below_limit;
}

static bool admit(gcrt_dump *dump, ep_session *session, bool asked)
{
    bool receives =
        ep_session_has_keywords(session, dump->provider, EP_LEVEL_INFORMATIONAL, EP_KEYWORD_HEAP_DUMP);
    bool hears = ep_session_has_keywords(session, dump->provider, EP_LEVEL_INFORMATIONAL, EP_KEYWORD_GC);
    if (!(asked || receives || hears) || !count_as_owed(ep_session_id(session)))
        return false;
    listener *added = &dump->listeners[dump->listener_count++];
    *added =
        (listener){.dump = dump,
                   .session = session,
                   .session_id = ep_session_id(session),
                   .receives = receives,
                   .asked = asked,
                   .wants_texts = receives && ep_session_has_keywords(session, &gcrt_values_provider,
                                                                      EP_LEVEL_ALWAYS, EP_KEYWORD_VALUES),
                   .announcement = {{.run = send_announcement}, added},
                   .progress = {{.run = send_progress}, added},
                   .delivery = {{.run = send_delivery}, added}};
    return true;
}

gcrt_dump *gcrt_dump_new(const ep_provider *provider, const ep_session *requester)
{
    gcrt_dump *dump = calloc(1, sizeof *dump);
    if (!dump)
        return NULL;
    dump->provider = provider;
    ep_condition_init(&dump->announced);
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

static void await_announcements(gcrt_dump *dump)
{
    uint64_t deadline = ep_now_ns() + ANNOUNCEMENT_WAIT_NS;
    pthread_mutex_lock(&shared.lock);
    while (dump->unannounced > 0 && ep_condition_wait_until(&dump->announced, &shared.lock, deadline))
        continue;
    pthread_mutex_unlock(&shared.lock);
}

static void deliver(gcrt_dump *dump)
{
    if (dump->snapshot.failed)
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
    gcrt_snapshot_fail(&dump->snapshot, reason);
    announce(dump);
    deliver(dump);
}

/* A client that is behind is not sent another report until it has taken the last. */
static bool report_progress(void *context, uint64_t objects)
{
    gcrt_dump *dump = context;
    atomic_store(&dump->objects_walked, objects);
    for (listener *each = dump->listeners; each < dump->listeners + dump->listener_count; each++) {
        if (each->receives && !atomic_exchange(&each->progress_posted, true))
            ep_session_post(each->session, &each->progress.job);
    }
    return demand_for(dump) == HEAP_WANTED;
}

static bool anyone_wants_texts(const gcrt_dump *dump)
{
    for (size_t i = 0; i < dump->listener_count; i++) {
        if (dump->listeners[i].wants_texts)
            return true;
    }
    return false;
}

void gcrt_dump_run(gcrt_dump *dump, const gcrt_dump_setup *setup)
{
    demand wanted = demand_for(dump);
    if (wanted == NOBODY_WAITS) {
        gcrt_dump_refuse(dump, "the client that asked for the dump has gone");
        return;
    }
    bool ready = gcrt_snapshot_prepare(&dump->snapshot, setup, wanted == HEAP_WANTED,
                                       anyone_wants_texts(dump) ? EP_DUMP_HAS_VALUES : 0);
    announce(dump);
    if (ready) {
        await_announcements(dump);
        gcrt_snapshot_take(&dump->snapshot, setup, &(gcrt_progress){report_progress, dump});
    }
    deliver(dump);
    if (ready && setup->walker.dump_done)
        setup->walker.dump_done(setup->walker.context);
}
