/* Which sessions exist, and how each begins and ends. */
#include <stdlib.h>

#include "eventpipe/base/descriptors.h"
#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/server/reply.h"
#include "eventpipe/server/session_state.h"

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

ep_provider *ep_sessions_provider(size_t index)
{
    return table.providers[index];
}

uint64_t ep_sessions_deadline(void)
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
    if (session->wakeup >= 0 && ep_session_stream_prepare(session))
        return session;
    ep_session_stream_release(session);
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

void ep_session_withdraw(ep_session *session)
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
    for (ep_session_job *job; (job = ep_session_next_job(session, true, &ended));)
        job->run(job, NULL);
    ep_session_withdraw(session);
    session->socket = -1;
    ep_session_stream_release(session);
    ep_session_retire(session);
}

uint32_t ep_sessions_start(int socket, const ep_ipc_tracing *request, void *payload)
{
    ep_session *session = new_session(request, payload);
    if (!session)
        return EP_HRESULT_FAIL;
    if (!take_place(session)) {
        ep_session_stream_release(session);
        free_session(session);
        return EP_HRESULT_FAIL;
    }
    session->socket = socket;
    set_shown(session, true);

    pthread_t thread;
    if (!tell_providers(session) ||
        !ep_thread_start(&thread, "gcdump-session", ep_session_stream_run, session, NULL)) {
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

void ep_session_retire(ep_session *session)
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

ep_session_job *ep_session_next_job(ep_session *session, bool abandon, bool *ended)
{
    pthread_mutex_lock(&table.lock);
    ep_session_job *job = session->first_job;
    bool finished = (session->stop_asked && session->holds == 0) || ep_sessions_deadline() != 0;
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
