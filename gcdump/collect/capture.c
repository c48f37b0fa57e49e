#include "gcdump/collect/capture.h"

#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/events/heap_events.h"
#include "gcdump/collect/earlier_sessions.h"
#include "gcdump/collect/rundown.h"

/* Longer than any gap once the objects have begun to arrive. */
#define QUIET_AFTER_DUMP (2 * EP_SECOND_NS)
/* For the silent walk of a heap whose size we cannot see, as on a phone. */
#define PATIENCE_FOR_WALK (300 * EP_SECOND_NS)
/* Its only events are those of threads that start and end. */
#define KEYWORD_THREAD_LIFETIME 0x800U
/* For a runtime that does not report its threads. */
#define PATIENCE_FOR_STREAMING EP_SECOND_NS

enum {
    PAUSE_ALLOWANCE = 10, /* Times the estimate. */
    TRACE_HEADER_SIZE = 102,
};

/* The receiver gets the dump. With two sessions a separate one triggers it, so that the receiver is
 * already draining while the heap is walked. */
enum {
    RECEIVER,
    TRIGGER,
    SESSION_COUNT
};

typedef struct session {
    bool running;
    uint64_t id;
    int stop_connection;
} session;

static bool start_session(gcd_target *target, ep_ipc_tracing request, uint64_t keywords, session *started,
                          int *stream, ep_error *error)
{
    ep_ipc_provider providers[] = {
        {.name = ep_text_of(EP_RUNTIME_PROVIDER), .keywords = keywords, .level = EP_LEVEL_VERBOSE},
        {.name = ep_text_of(EP_GCDUMP_PROVIDER), .keywords = EP_KEYWORD_VALUES, .level = EP_LEVEL_VERBOSE}};
    bool wants_values = target->poller.options->values && target->runtime.kind == GCD_RUNTIME_OWN_HOST &&
                        (keywords & EP_KEYWORD_HEAP_DUMP);
    request.format = EP_IPC_FORMAT_NETTRACE;
    request.providers = providers;
    request.provider_count = wants_values ? 2 : 1;
    *stream = ep_ipc_start_session(&target->client, &request, &started->id, error);
    started->running = *stream >= 0;
    return started->running;
}

/* CoreCLR answers before the thread that drains the session has started, and no thread can start
 * while the world is stopped: with a trigger sent at once, the whole dump may pile up after all. That
 * thread's own ThreadCreated is the first event that it sends. */
static bool await_streaming(gcd_poller *poller, ep_error *error)
{
    uint64_t start = ep_now_ns();
    while (poller->stream >= 0 && poller->spool->size <= TRACE_HEADER_SIZE &&
           ep_now_ns() - start < PATIENCE_FOR_STREAMING) {
        if (!gcd_poller_step(poller, error))
            return false;
    }
    return true;
}

static bool start_sessions(gcd_target *target, const gcd_plan *plan, session *sessions, ep_error *error)
{
    gcd_poller *poller = &target->poller;
    poller->activity = "waiting for the heap walk";
    poller->allowance_ns = plan->pause_ns ? plan->pause_ns * PAUSE_ALLOWANCE : PATIENCE_FOR_WALK;
    ep_ipc_tracing receiver = {
        .buffer_mb = plan->buffer_mb, .rundown_keywords = GCD_RUNDOWN_OF_MODULES, .blocking = plan->blocking};
    if (plan->sessions == 1)
        return start_session(target, receiver, EP_KEYWORDS_HEAP_SNAPSHOT, &sessions[RECEIVER],
                             &poller->stream, error);
    uint64_t receiving = (EP_KEYWORDS_HEAP_SNAPSHOT & ~EP_KEYWORD_HEAP_COLLECT) | KEYWORD_THREAD_LIFETIME;
    if (!start_session(target, receiver, receiving, &sessions[RECEIVER], &poller->stream, error) ||
        !await_streaming(poller, error))
        return false;
    /* A runtime notices a dead client only when it has something to write. With the GC events the
     * trigger has, so it ends even if we are killed, and cannot set off dumps for later sessions. */
    return start_session(target, (ep_ipc_tracing){.buffer_mb = 1},
                         EP_KEYWORD_HEAP_COLLECT | EP_KEYWORD_GC | KEYWORD_THREAD_LIFETIME,
                         &sessions[TRIGGER], &poller->side_stream, error);
}

static bool dump_is_over(const gcd_target *target)
{
    const gcd_poller *poller = &target->poller;
    const gcd_trace_progress *progress = &poller->progress;
    gcd_delivery delivery = target->behaviour->delivery;
    if (delivery == GCD_DELIVERY_BEFORE_REPLY || poller->stream < 0 || progress->dump_ended ||
        progress->dump_failed)
        return true;
    /* The event that ends the dump may have been dropped. A runtime that connected to us may have been too
     * early in its start-up to begin one. But between the start and the first object, silence is the walk. */
    bool has_walked = progress->objects > 0 || progress->lost_events > 0 || progress->gc_ended;
    bool may_not_begin = !progress->gc_started && target->client.listener >= 0;
    return delivery != GCD_DELIVERY_AT_OUR_PACE && (has_walked || may_not_begin) &&
           ep_now_ns() - poller->heard_ns >= QUIET_AFTER_DUMP;
}

static bool await_dump(gcd_target *target, ep_error *error)
{
    /* Its answer comes sooner than the dump's last event, and so before objects move again. */
    if (target->behaviour->delivery == GCD_DELIVERY_BEFORE_NEXT_REPLY)
        return gcd_target_await_server(target, error);
    while (!dump_is_over(target)) {
        if (!gcd_poller_step(&target->poller, error))
            return false;
    }
    return true;
}

static void copy_for_naming(gcd_target *target, const gcd_plan *plan)
{
    gcd_target_drop_copy(target);
    if (plan->copy_limit != 0 && target->process.pid != 0 && !target->behind_router)
        target->early_copy = gcd_early_copy_take(target->process.pid, plan->copy_limit);
}

/* Both requests go out before either is answered, so that no session depends on our living longer. The
 * runtime takes a tenth of a second over each, in which the receiver can send its backlog if the trigger goes
 * first. But where stopping collects, that order walks the heap again. */
static bool request_stops(gcd_target *target, session *sessions, ep_error *error)
{
    bool trigger_first = !gcd_stopping_collects(target->behaviour);
    for (size_t turn = 0; turn < SESSION_COUNT; turn++) {
        size_t i = trigger_first ? SESSION_COUNT - 1 - turn : turn;
        if (!sessions[i].running)
            continue;
        sessions[i].stop_connection = ep_ipc_request_stop(&target->client, sessions[i].id, error);
        if (sessions[i].stop_connection < 0)
            return false;
        sessions[i].running = false;
    }
    return true;
}

static bool await_stops(gcd_target *target, session *sessions, ep_error *error)
{
    for (size_t i = 0; i < SESSION_COUNT; i++) {
        int connection = sessions[i].stop_connection;
        sessions[i].stop_connection = -1;
        if (connection >= 0 && !ep_ipc_await_stop(&target->client, connection, error))
            return false;
    }
    return true;
}

static bool finish(gcd_target *target, session *sessions, gcd_capture *capture, ep_error *error)
{
    target->poller.activity = "waiting for the rest of the trace";
    uint64_t start = ep_now_ns();
    /* A session whose stream has ended is gone, and its id may be another's by now. */
    if (target->poller.stream < 0)
        sessions[RECEIVER].running = false;
    if (!request_stops(target, sessions, error) || !gcd_poller_read_to_end(&target->poller, error))
        return false;
    bool stopped = await_stops(target, sessions, error);
    capture->stopping_ns = ep_now_ns() - start;
    return stopped;
}

/* A session that is still running is not told to stop, as a stop may be fragile: it ends at its next write.
 */
static void leave(gcd_target *target, const session *sessions)
{
    if (sessions[RECEIVER].stop_connection >= 0 && target->behaviour->has_fragile_stop)
        gcd_poller_discard_rest(&target->poller);
    for (size_t i = 0; i < SESSION_COUNT; i++) {
        if (sessions[i].stop_connection >= 0)
            close(sessions[i].stop_connection);
    }
    gcd_poller_stop(&target->poller);
}

/* What arrived before the process went away is still worth having. */
static bool salvage(gcd_poller *poller)
{
    ep_error ignored;
    return gcd_poller_read_to_end(poller, &ignored) && poller->progress.objects > 0;
}

bool gcd_capture_dump(gcd_target *target, const gcd_plan *plan, gcd_spool *spool, gcd_capture *capture,
                      ep_error *error)
{
    gcd_poller *poller = &target->poller;
    session sessions[SESSION_COUNT] = {{.stop_connection = -1}, {.stop_connection = -1}};
    *capture = (gcd_capture){0};
    if (!gcd_await_earlier_sessions(target, error) || !gcd_poller_attach(poller, spool, error))
        return false;
    uint64_t start = ep_now_ns();
    bool walked = start_sessions(target, plan, sessions, error) && await_dump(target, error);
    capture->walking_ns = ep_now_ns() - start;
    if (walked)
        copy_for_naming(target, plan);
    bool finished = walked && finish(target, sessions, capture, error);
    capture->lost_contact = !finished && gcd_is_lost_contact(error);
    bool ended = finished || (capture->lost_contact && salvage(poller));
    capture->progress = poller->progress;
    target->had_other_clients = !ended;
    leave(target, sessions);
    return ended;
}
