/* A session's thread: it moves queued events and posted jobs into the stream, and alone waits for the
 * client. */
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "eventpipe/base/descriptors.h"
#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/server/identity.h"
#include "eventpipe/server/session_state.h"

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
        uint64_t deadline = ep_sessions_deadline();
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

bool ep_session_stream_prepare(ep_session *session)
{
    uint32_t buffer_mb = session->request.buffer_mb;
    size_t capacity = (size_t)(buffer_mb < MAX_BUFFER_MB ? buffer_mb : MAX_BUFFER_MB) << 20;
    session->writer = ep_nettrace_writer_new(&(ep_nettrace_writer_options){
        .output = send_to_client, .context = session, .pid = (uint32_t)getpid()});
    return session->writer && ep_queue_open(&session->queue, capacity);
}

void ep_session_stream_release(ep_session *session)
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
        ep_session_job *job = ep_session_next_job(session, abandon, &ended);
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
    for (size_t i = 0; !session->broken && (provider = ep_sessions_provider(i)); i++) {
        if (provider->session_stopping && ep_session_names(session, provider))
            provider->session_stopping(session);
    }
}

static void write_rundown(ep_session *session)
{
    ep_provider *provider;
    for (size_t i = 0; !session->broken && (provider = ep_sessions_provider(i)); i++) {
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

void *ep_session_stream_run(void *argument)
{
    ep_session *session = argument;
    atomic_store(&session->thread_id, ep_thread_id());
    send_session_id(session);
    /* It comes first, though CoreCLR sends it last, because dotnet-gcdump waits without a timeout for any
     * event of its preliminary session. */
    session->broken |= !ep_identity_write(session->writer);
    serve(session);

    announce_stop(session);
    ep_session_withdraw(session);
    drain_queue(session);
    write_rundown(session);
    if (!session->broken)
        ep_nettrace_finish(session->writer);
    ep_session_stream_release(session);
    ep_session_retire(session);
    return NULL;
}
