/* Sessions: which exist, and the thread of each. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "eventpipe/base/guest.h"
#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/server/replies.h"
#include "eventpipe/server/session_state.h"

/* What a session's thread asks of the table. */

/* NULL past the last provider. */
static ep_provider *sessions_provider(size_t index);
/* When a client that is behind must be given up because the process is exiting; 0 while it is not. */
static uint64_t sessions_deadline(void);
/* Without a job, *ended says whether the session has run its course. `abandon` makes it so. */
static ep_session_job *session_next_job(ep_session *session, bool abandon, bool *ended);
/* Afterwards no producer touches the session. */
static void session_withdraw(ep_session *session);
/* Gives up its place, answers StopTracing, and frees it unless it is held. */
static void session_retire(ep_session *session);

/* A session's thread: it moves queued events and posted jobs into the stream, and alone waits for the
 * client. */

enum {
    /* Whatever the client asks for. The queue is drained without pause, and dumps do not pass through it. */
    MAX_BUFFER_MB = 8,
    GATHER_MS = 5,        /* While events flow, they are left to gather for this long. */
    EXIT_STALL_MS = 1000, /* An exiting process gives up on a client that reads nothing for this long. */
};

/* Gives the socket's poll events: 0 if the time ran out or a wakeup came. */
static int await_socket(ep_session *session, short events, int timeout_ms)
{
    struct pollfd watched[] = {{.fd = session->socket, .events = events},
                               {.fd = session->wakeup, .events = POLLIN}};
    if (poll(watched, EP_COUNT_OF(watched), timeout_ms) <= 0)
        return 0;
    if (watched[1].revents)
        ep_wakeup_clear(session->wakeup);
    return watched[0].revents;
}

/* Returns false when the process is exiting and has waited enough. */
static bool await_room(ep_session *session)
{
    uint64_t patience_ends = 0;
    for (;;) {
        uint64_t deadline = sessions_deadline();
        uint64_t now = ep_now_ns();
        if (deadline && !patience_ends)
            patience_ends = now + EXIT_STALL_MS * EP_MILLISECOND_NS;
        deadline = deadline < patience_ends ? deadline : patience_ends;
        if (deadline && now >= deadline)
            return false;
        if (await_socket(session, POLLOUT, deadline ? ep_milliseconds_until(deadline) : -1))
            return true;
    }
}

static bool send_to_client(void *context, const void *bytes, size_t size)
{
    ep_session *session = context;
    for (size_t sent = 0; sent < size && !session->broken;) {
        ssize_t count = send(session->socket, (const uint8_t *)bytes + sent, size - sent, MSG_NOSIGNAL);
        if (count >= 0)
            sent += (size_t)count;
        else if (errno != EINTR)
            session->broken = errno != EAGAIN || !await_room(session);
    }
    return !session->broken;
}

static bool session_stream_prepare(ep_session *session)
{
    uint32_t buffer_mb = session->request.buffer_mb;
    size_t capacity = (size_t)(buffer_mb < MAX_BUFFER_MB ? buffer_mb : MAX_BUFFER_MB) << 20;
    session->writer = ep_nettrace_writer_new(&(ep_nettrace_writer_options){
        .output = send_to_client, .context = session, .pid = (uint32_t)getpid()});
    return session->writer && ep_queue_open(&session->queue, capacity);
}

static void session_stream_release(ep_session *session)
{
    ep_descriptor_close(&session->socket);
    ep_queue_close(&session->queue);
    ep_nettrace_writer_free(session->writer);
    session->writer = NULL;
}

static bool write_event(ep_session *session, const ep_outgoing_event *event)
{
    session->broken = session->broken || !ep_nettrace_write(session->writer, event);
    return !session->broken;
}

/* Takes only what is there now, so that busy producers cannot starve the jobs. True if there was any. */
static bool drain_queue(ep_session *session)
{
    ep_queue *queue = &session->queue;
    uint64_t start = atomic_load(&queue->consumed);
    uint64_t end = atomic_load(&queue->reserved);
    ep_outgoing_event event;
    while (atomic_load(&queue->consumed) < end && ep_queue_peek(queue, &event) &&
           write_event(session, &event))
        ep_queue_pop(queue);
    ep_nettrace_skip(session->writer, atomic_exchange(&session->lost, 0));
    return end > start;
}

bool ep_session_write(ep_session *session, const ep_outgoing_event *event)
{
    drain_queue(session);
    ep_outgoing_event stamped = *event;
    stamped.thread_id = event->thread_id ? event->thread_id : atomic_load(&session->thread_id);
    stamped.timestamp = event->timestamp ? event->timestamp : ep_now_ns();
    return write_event(session, &stamped);
}

bool ep_session_flush(ep_session *session)
{
    session->broken = session->broken || !ep_nettrace_flush(session->writer);
    return !session->broken;
}

void ep_session_end(ep_session *session)
{
    session->ending = true;
}

static void rest(ep_session *session, bool events_flow)
{
    if (!events_flow) {
        atomic_store(&session->asleep, true);
        events_flow = atomic_load(&session->queue.reserved) != atomic_load(&session->queue.consumed);
    }
    /* Asked for no events, poll reports only that the client has gone. */
    if (await_socket(session, 0, events_flow ? GATHER_MS : -1))
        session->broken = true;
    atomic_store(&session->asleep, false);
}

static void serve(ep_session *session)
{
    for (bool ended = false;;) {
        bool events_flow = drain_queue(session);
        ep_session_flush(session);
        bool abandon = session->broken || session->ending;
        ep_session_job *job = session_next_job(session, abandon, &ended);
        if (job)
            job->run(job, abandon ? NULL : session);
        else if (ended)
            return;
        else
            rest(session, events_flow);
    }
}

static void announce_stop(ep_session *session)
{
    ep_provider *provider;
    for (size_t i = 0; !session->broken && (provider = sessions_provider(i)); i++) {
        if (provider->session_stopping && ep_session_names(session, provider))
            provider->session_stopping(session);
    }
}

static void write_rundown(ep_session *session)
{
    ep_provider *provider;
    for (size_t i = 0; !session->broken && (provider = sessions_provider(i)); i++) {
        if (provider->rundown && session->request.rundown_keywords)
            provider->rundown(session, session->request.rundown_keywords);
    }
}

static void send_session_id(ep_session *session)
{
    uint8_t bytes[EP_IPC_HEADER_SIZE + sizeof session->id];
    ep_buffer reply = ep_buffer_over(bytes, sizeof bytes);
    ep_ipc_encode_u64(&reply, EP_IPC_OK, session->id);
    send_to_client(session, reply.bytes, reply.size);
}

/* The thread; its argument is the session. */
static void *session_stream_run(void *argument)
{
    ep_session *session = argument;
    atomic_store(&session->thread_id, ep_thread_id());
    send_session_id(session);
    /* It comes first, though CoreCLR sends it last, because dotnet-gcdump waits without a timeout for any
     * event of its preliminary session. */
    session->broken |= !ep_identity_write(session->writer);
    serve(session);

    announce_stop(session);
    session_withdraw(session);
    drain_queue(session);
    write_rundown(session);
    if (!session->broken)
        ep_nettrace_finish(session->writer);
    session_stream_release(session);
    session_retire(session);
    return NULL;
}

/* Which sessions exist, and how each begins and ends. */

/* How long all clients together may delay the process's exit, and how much longer we wait for a session's
 * thread to notice. */
#define EXIT_GRACE_NS (5 * EP_SECOND_NS)
#define EXIT_SLACK_NS EP_SECOND_NS

typedef struct session_table {
    pthread_mutex_t lock;
    pthread_cond_t session_retired;
    ep_session *sessions[EP_MAX_SESSIONS];
    size_t count;
    uint64_t started; /* So far; it makes ids unique. */
    _Atomic uint64_t deadline;

    /* Taken around each change of who is shown to producers, with the hooks that follow from it. */
    pthread_mutex_t keywords_lock;
    ep_provider *providers[EP_MAX_PROVIDERS + 1]; /* Ends in NULL. */
} session_table;

#define EMPTY_TABLE                                                                   \
    {                                                                                 \
        .lock = PTHREAD_MUTEX_INITIALIZER, .keywords_lock = PTHREAD_MUTEX_INITIALIZER \
    }

static session_table table = EMPTY_TABLE;

void ep_sessions_begin(ep_provider *const *providers, size_t count)
{
    pthread_mutex_lock(&table.lock);
    ep_condition_init(&table.session_retired);
    pthread_mutex_unlock(&table.lock);
    atomic_store(&table.deadline, 0);
    for (size_t i = 0; i < count; i++) {
        providers[i]->index = i;
        table.providers[i] = providers[i];
    }
    table.providers[count] = NULL;
}

static ep_provider *sessions_provider(size_t index)
{
    return table.providers[index];
}

static uint64_t sessions_deadline(void)
{
    return atomic_load(&table.deadline);
}

uint64_t ep_session_id(const ep_session *session)
{
    return session->id;
}

const ep_ipc_tracing *ep_session_request(const ep_session *session)
{
    return &session->request;
}

static void free_session(ep_session *session)
{
    ep_descriptor_close(&session->wakeup);
    free(session->payload);
    free(session);
}

/* A provider that is named twice gets the keywords and the level of both mentions, and the later filter. */
static void add_wish(ep_ipc_provider *wanted, const ep_ipc_provider *wish)
{
    ep_ipc_provider earlier = *wanted;
    *wanted = *wish;
    if (earlier.name.size == 0)
        return;
    wanted->keywords |= earlier.keywords;
    if (earlier.level == EP_LEVEL_ALWAYS || (wish->level != EP_LEVEL_ALWAYS && earlier.level > wish->level))
        wanted->level = earlier.level;
}

static ep_session *new_session(const ep_ipc_tracing *request, void *payload)
{
    ep_session *session = calloc(1, sizeof *session);
    if (!session) {
        free(payload);
        return NULL;
    }
    session->request = *request;
    session->request.providers = NULL;
    session->payload = payload;
    session->socket = session->stop_socket = -1;
    for (size_t i = 0; table.providers[i]; i++) {
        for (size_t wish = 0; wish < request->provider_count; wish++) {
            if (ep_text_equals(request->providers[wish].name, table.providers[i]->name))
                add_wish(&session->wanted[i], &request->providers[wish]);
        }
    }
    session->wakeup = ep_wakeup_open();
    if (session->wakeup >= 0 && session_stream_prepare(session))
        return session;
    session_stream_release(session);
    free_session(session);
    return NULL;
}

static bool take_place(ep_session *session)
{
    pthread_mutex_lock(&table.lock);
    size_t place = 0;
    while (place < EP_MAX_SESSIONS && table.sessions[place])
        place++;
    if (place < EP_MAX_SESSIONS) {
        session->id = ++table.started * EP_MAX_SESSIONS + place;
        table.sessions[place] = session;
        table.count++;
    }
    pthread_mutex_unlock(&table.lock);
    return place < EP_MAX_SESSIONS;
}

static void set_shown(ep_session *session, bool shown)
{
    pthread_mutex_lock(&table.keywords_lock);
    ep_emit_publish(session->id % EP_MAX_SESSIONS, shown ? session : NULL);
    for (ep_provider **provider = table.providers; *provider; provider++) {
        if (!ep_session_names(session, *provider))
            continue;
        ep_emit_recompute_keywords(*provider);
        if ((*provider)->keywords_changed)
            (*provider)->keywords_changed();
    }
    pthread_mutex_unlock(&table.keywords_lock);
}

static void session_withdraw(ep_session *session)
{
    set_shown(session, false);
    ep_emit_await_departures(session->id % EP_MAX_SESSIONS);
}

static bool tell_providers(ep_session *session)
{
    for (ep_provider **provider = table.providers; *provider; provider++) {
        if (ep_session_names(session, *provider) && (*provider)->session_started &&
            !(*provider)->session_started(session))
            return false;
    }
    return true;
}

/* For a session that never got its thread. */
static void cancel(ep_session *session)
{
    bool ended;
    for (ep_session_job *job; (job = session_next_job(session, true, &ended));)
        job->run(job, NULL);
    session_withdraw(session);
    session->socket = -1;
    session_stream_release(session);
    session_retire(session);
}

uint32_t ep_sessions_start(int socket, const ep_ipc_tracing *request, void *payload)
{
    ep_session *session = new_session(request, payload);
    if (!session)
        return EP_HRESULT_FAIL;
    if (!take_place(session)) {
        session_stream_release(session);
        free_session(session);
        return EP_HRESULT_FAIL;
    }
    session->socket = socket;
    set_shown(session, true);

    pthread_t thread;
    if (!tell_providers(session) ||
        !ep_thread_start(&thread, "gcdump-session", session_stream_run, session, NULL)) {
        cancel(session);
        return EP_HRESULT_FAIL;
    }
    pthread_detach(thread);
    return 0;
}

bool ep_sessions_ask_stop(uint64_t id, int socket)
{
    pthread_mutex_lock(&table.lock);
    ep_session *session = table.sessions[id % EP_MAX_SESSIONS];
    bool first_to_ask = session && session->id == id && !session->stop_asked;
    if (first_to_ask) {
        session->stop_asked = true;
        session->stop_socket = socket;
        ep_wakeup_send(session->wakeup);
    }
    pthread_mutex_unlock(&table.lock);
    return first_to_ask;
}

static void session_retire(ep_session *session)
{
    pthread_mutex_lock(&table.lock);
    /* The place is free before the reply is out, so that a client at the limit can reuse it at once. */
    table.sessions[session->id % EP_MAX_SESSIONS] = NULL;
    if (session->stop_socket >= 0)
        ep_reply_u64(session->stop_socket, session->id);
    ep_descriptor_close(&session->stop_socket);
    session->retired = true;
    if (session->holds == 0)
        free_session(session);
    table.count--;
    pthread_cond_broadcast(&table.session_retired);
    pthread_mutex_unlock(&table.lock);
}

size_t ep_sessions_hold(ep_session *sessions[EP_MAX_SESSIONS])
{
    size_t count = 0;
    pthread_mutex_lock(&table.lock);
    for (size_t i = 0; i < EP_MAX_SESSIONS; i++) {
        ep_session *session = table.sessions[i];
        if (session && !session->stop_asked && !session->ended) {
            session->holds++;
            sessions[count++] = session;
        }
    }
    pthread_mutex_unlock(&table.lock);
    return count;
}

void ep_session_release(ep_session *session)
{
    pthread_mutex_lock(&table.lock);
    if (--session->holds == 0 && session->retired)
        free_session(session);
    else
        ep_wakeup_send(session->wakeup);
    pthread_mutex_unlock(&table.lock);
}

bool ep_session_is_open(ep_session *session)
{
    pthread_mutex_lock(&table.lock);
    bool open = !session->ended;
    pthread_mutex_unlock(&table.lock);
    return open;
}

void ep_session_post(ep_session *session, ep_session_job *job)
{
    job->next = NULL;
    pthread_mutex_lock(&table.lock);
    bool queued = !session->drained;
    if (queued) {
        *(session->first_job ? &session->last_job->next : &session->first_job) = job;
        session->last_job = job;
        ep_wakeup_send(session->wakeup);
    }
    pthread_mutex_unlock(&table.lock);
    if (!queued)
        job->run(job, NULL);
}

static ep_session_job *session_next_job(ep_session *session, bool abandon, bool *ended)
{
    pthread_mutex_lock(&table.lock);
    ep_session_job *job = session->first_job;
    bool finished = (session->stop_asked && session->holds == 0) || sessions_deadline() != 0;
    if (job)
        session->first_job = job->next;
    if (abandon || (!job && finished))
        session->ended = true;
    session->drained = session->ended && !job;
    *ended = session->ended;
    pthread_mutex_unlock(&table.lock);
    return job;
}

void ep_sessions_end(void)
{
    uint64_t deadline = ep_now_ns() + EXIT_GRACE_NS;
    pthread_mutex_lock(&table.lock);
    atomic_store(&table.deadline, deadline);
    for (size_t i = 0; i < EP_MAX_SESSIONS; i++) {
        if (table.sessions[i])
            ep_wakeup_send(table.sessions[i]->wakeup);
    }
    while (table.count > 0 &&
           ep_condition_wait_until(&table.session_retired, &table.lock, deadline + EXIT_SLACK_NS))
        continue;
    pthread_mutex_unlock(&table.lock);
}

void ep_sessions_forget(void)
{
    ep_emit_forget();
    for (ep_provider **provider = table.providers; *provider; provider++)
        ep_emit_recompute_keywords(*provider);
    table = (session_table)EMPTY_TABLE;
}
