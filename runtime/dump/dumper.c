/* Requests for dumps, and the thread that serves them. */
#include "runtime/dump/dumper.h"

#include <stdlib.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/events/heap_events.h"
#include "runtime/dump/trace_file.h"

/* One request for a dump and its audience: the sessions that were listening when it was made. */

/* How long the walk waits for GCStart to reach every client. */
#define ANNOUNCEMENT_WAIT_NS EP_SECOND_NS

typedef struct listener listener;

typedef struct listener_job {
    ep_session_job job; /* First, so that a pointer to it is a pointer to this. */
    listener *listener;
} listener_job;

typedef struct gcrt_dump gcrt_dump;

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

/* In the child of a fork. */
static void dumps_forget_audiences(void)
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

/* Holds the audience, so that a StopTracing from now on waits for this dump. NULL when out of memory. */
static gcrt_dump *dump_new(const ep_provider *provider, const ep_session *requester)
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

static void dump_refuse(gcrt_dump *dump, const char *reason)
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

/* Each of these two consumes the dump. Neither waits for a client, beyond a bounded time for GCStart. */
static void dump_run(gcrt_dump *dump, const gcrt_dump_setup *setup)
{
    demand wanted = demand_for(dump);
    if (wanted == NOBODY_WAITS) {
        dump_refuse(dump, "the client that asked for the dump has gone");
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

/* The provider whose keyword asks for a dump, and the thread that takes dumps one after another. */

/* A session asks once, so only clients that ask and leave at once can fill the queue. */
#define MAX_WAITING EP_MAX_SESSIONS
#define DISABLED_REASON "the process is shutting down, or its runtime has turned dumps off"

typedef enum dumper_phase {
    NOT_YET_ENABLED,
    ENABLED,
    DISABLED,
} dumper_phase;

typedef struct dumper_state {
    pthread_mutex_t lock;
    sem_t work; /* Posted after each change that the thread must see. A signal handler can post it. */
    dumper_phase phase;
    bool thread_runs; /* It will still look at the queue. */
    /* The sessions that asked too early, by id modulo the size. They are not held, because the host may
     * never enable dumps and StopTracing must not wait for that. */
    uint64_t early_requests[EP_MAX_SESSIONS];
    gcrt_dump *waiting[MAX_WAITING];
    size_t first_waiting, waiting_count;

    /* Fixed while enabled. */
    pthread_t thread;
    gcrt_dump_setup setup;
} dumper_state;

#define IDLE_DUMPER                       \
    {                                     \
        .lock = PTHREAD_MUTEX_INITIALIZER \
    }

static dumper_state dumper = IDLE_DUMPER;

/* Under the lock. */
static bool request_dump(const ep_session *requester)
{
    if (dumper.phase == NOT_YET_ENABLED) {
        dumper.early_requests[ep_session_id(requester) % EP_MAX_SESSIONS] = ep_session_id(requester);
        return true;
    }
    gcrt_dump *dump = dumper.waiting_count < MAX_WAITING ? dump_new(&gcrt_dump_provider, requester) : NULL;
    if (!dump)
        return false;
    /* Also when disabled, a refusal queues behind the dump in progress, to keep each stream in order. */
    if (dumper.phase == DISABLED && !dumper.thread_runs) {
        dump_refuse(dump, DISABLED_REASON);
        return true;
    }
    dumper.waiting[(dumper.first_waiting + dumper.waiting_count++) % MAX_WAITING] = dump;
    sem_post(&dumper.work);
    return true;
}

static bool session_started(ep_session *session)
{
    if (!ep_session_has_keywords(session, &gcrt_dump_provider, EP_LEVEL_ALWAYS, EP_KEYWORD_HEAP_COLLECT))
        return true;
    pthread_mutex_lock(&dumper.lock);
    bool requested = request_dump(session);
    pthread_mutex_unlock(&dumper.lock);
    return requested;
}

ep_provider gcrt_dump_provider = {.name = EP_RUNTIME_PROVIDER, .session_started = session_started};

/* Under the lock. */
static void take_up_early_requests(void)
{
    ep_session *sessions[EP_MAX_SESSIONS];
    size_t count = ep_sessions_hold(sessions);
    for (size_t i = 0; i < count; i++) {
        uint64_t id = ep_session_id(sessions[i]);
        if (dumper.early_requests[id % EP_MAX_SESSIONS] == id)
            request_dump(sessions[i]);
        ep_session_release(sessions[i]);
    }
    memset(dumper.early_requests, 0, sizeof dumper.early_requests);
}

/* NULL if none is waiting. Once dumps are disabled it refuses them all, and says that the thread should end.
 */
static gcrt_dump *next_request(bool *ended)
{
    gcrt_dump *dump = NULL;
    pthread_mutex_lock(&dumper.lock);
    while (!dump && dumper.waiting_count > 0) {
        gcrt_dump *next = dumper.waiting[dumper.first_waiting];
        dumper.first_waiting = (dumper.first_waiting + 1) % MAX_WAITING;
        dumper.waiting_count--;
        if (dumper.phase == ENABLED)
            dump = next;
        else
            dump_refuse(next, DISABLED_REASON);
    }
    *ended = dumper.phase != ENABLED;
    dumper.thread_runs = !*ended;
    pthread_mutex_unlock(&dumper.lock);
    return dump;
}

static void *take_dumps(void *unused)
{
    (void)unused;
    const gcrt_dump_setup *setup = &dumper.setup;
    const gcrt_heap_walker *walker = &setup->walker;
    if (walker->attach_thread)
        walker->attach_thread(walker->context);
    for (bool ended = false; !ended;) {
        /* A file comes first: the process may be about to run out of memory. */
        gcrt_file_request_serve(setup);
        gcrt_dump *dump = next_request(&ended);
        if (dump)
            dump_run(dump, setup);
        else if (!ended)
            sem_wait(&dumper.work);
    }
    gcrt_file_requests_close(setup);
    if (walker->detach_thread)
        walker->detach_thread(walker->context);
    return NULL;
}

static void free_setup(void)
{
    gcrt_sink_free(dumper.setup.sink);
    gcrt_allocator_unreserve(&dumper.setup.reserve);
    dumper.setup.sink = NULL;
}

bool gcrt_dumper_enable(const gcrt_heap_walker *walker, const char *spool_folder, const char *host_name,
                        const char *notice, ep_error *error)
{
    pthread_mutex_lock(&dumper.lock);
    gcrt_dump_setup *setup = &dumper.setup;
    *setup = (gcrt_dump_setup){.walker = *walker,
                               .spool_folder = spool_folder,
                               .host_name = host_name,
                               .notice = notice,
                               .sink = gcrt_sink_new()};
    sem_init(&dumper.work, 0, 0);
    bool started = ((setup->sink && gcrt_allocator_reserve(&setup->reserve, walker->reserved_bytes)) ||
                    ep_fail_memory(error, "the dumps' buffers")) &&
                   ep_thread_start(&dumper.thread, "gcdump-dump", take_dumps, NULL, error);
    if (started) {
        dumper.phase = ENABLED;
        dumper.thread_runs = true;
        gcrt_file_requests_open(&dumper.work);
        take_up_early_requests();
    } else {
        free_setup();
    }
    pthread_mutex_unlock(&dumper.lock);
    return started;
}

bool gcrt_dumper_is_enabled(void)
{
    pthread_mutex_lock(&dumper.lock);
    bool enabled = dumper.phase == ENABLED;
    pthread_mutex_unlock(&dumper.lock);
    return enabled;
}

void gcrt_dumper_disable(void)
{
    pthread_mutex_lock(&dumper.lock);
    bool was_enabled = dumper.phase == ENABLED;
    dumper.phase = DISABLED;
    take_up_early_requests();
    if (was_enabled)
        sem_post(&dumper.work);
    pthread_mutex_unlock(&dumper.lock);
    if (!was_enabled)
        return;
    pthread_join(dumper.thread, NULL);
    free_setup();
}

void gcrt_dumper_rewind(void)
{
    pthread_mutex_lock(&dumper.lock);
    dumper.phase = NOT_YET_ENABLED;
    pthread_mutex_unlock(&dumper.lock);
}

void gcrt_dumper_forget(void)
{
    /* The sink stays mapped, since the child may be in the middle of a walk. */
    dumper = (dumper_state)IDLE_DUMPER;
    gcrt_file_requests_forget();
    dumps_forget_audiences();
}
