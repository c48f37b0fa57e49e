/* From a producer to the queues of the sessions. */
#include <sys/mman.h>

#include "eventpipe/base/guest.h"
#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/server/session_state.h"

/* A session's bounded queue of events: any number of writers, one reader, no lock. */

/* A record never wraps. Where one would, a filler takes the rest of the ring. */
#define FILLER 1U

typedef struct record {
    _Atomic uint32_t size; /* Stored last; 0 until then. A multiple of 8, plus FILLER for a filler. */
    uint16_t payload_size, frame_count;
    const ep_event_type *type;
    uint64_t thread_id, timestamp;
    uint64_t frames[]; /* The payload follows them. */
} record;

bool ep_queue_open(ep_queue *queue, size_t capacity)
{
    void *bytes =
        mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    *queue = (ep_queue){.bytes = bytes, .capacity = capacity};
    return true;
}

void ep_queue_close(ep_queue *queue)
{
    if (queue->bytes)
        munmap(queue->bytes, queue->capacity);
    queue->bytes = NULL;
}

static record *record_at(const ep_queue *queue, uint64_t position)
{
    return (record *)(queue->bytes + position % queue->capacity);
}

static record *reserve(ep_queue *queue, size_t size)
{
    for (;;) {
        uint64_t consumed = atomic_load(&queue->consumed);
        uint64_t start = atomic_load(&queue->reserved);
        size_t before_wrap = queue->capacity - (size_t)(start % queue->capacity);
        size_t filler = size > before_wrap ? before_wrap : 0;
        if (start + filler + size - consumed > queue->capacity)
            return NULL;
        if (!atomic_compare_exchange_weak(&queue->reserved, &start, start + filler + size))
            continue;
        if (filler)
            atomic_store(&record_at(queue, start)->size, (uint32_t)filler + FILLER);
        return record_at(queue, start + filler);
    }
}

/* Copies the event and its stack. False if there is no room. */
static bool queue_push(ep_queue *queue, const ep_outgoing_event *event)
{
    size_t frame_count = event->frame_count < EP_MAX_FRAMES ? event->frame_count : EP_MAX_FRAMES;
    size_t frame_bytes = frame_count * sizeof(uint64_t);
    size_t size = (sizeof(record) + frame_bytes + event->payload_size + 7) & ~(size_t)7;
    record *entry = reserve(queue, size);
    if (!entry)
        return false;
    entry->payload_size = (uint16_t)event->payload_size;
    entry->frame_count = (uint16_t)frame_count;
    entry->type = event->type;
    entry->thread_id = event->thread_id;
    entry->timestamp = event->timestamp;
    if (frame_count > 0)
        memcpy(entry->frames, event->frames, frame_bytes);
    if (event->payload_size > 0)
        memcpy(entry->frames + frame_count, event->payload, event->payload_size);
    atomic_store(&entry->size, (uint32_t)size);
    return true;
}

bool ep_queue_peek(ep_queue *queue, ep_outgoing_event *event)
{
    for (;;) {
        record *entry = record_at(queue, atomic_load(&queue->consumed));
        uint32_t size = atomic_load(&entry->size);
        if (size == 0)
            return false;
        if (size & FILLER) {
            ep_queue_pop(queue);
            continue;
        }
        *event = (ep_outgoing_event){
            .type = entry->type,
            .payload = entry->frames + entry->frame_count,
            .payload_size = entry->payload_size,
            .frames = entry->frames,
            .frame_count = entry->frame_count,
            .thread_id = entry->thread_id,
            .timestamp = entry->timestamp,
        };
        return true;
    }
}

void ep_queue_pop(ep_queue *queue)
{
    record *entry = record_at(queue, atomic_load(&queue->consumed));
    uint32_t size = atomic_load(&entry->size) & ~FILLER;
    memset((void *)entry, 0, size);
    atomic_fetch_add(&queue->consumed, size);
}

/* The producers' side of the sessions. Nothing on the way from ep_emit to a queue takes a lock. */

_Static_assert(EP_MAX_SESSIONS == 64, "one bit of a word stands for each session");

/* A producer counts itself in before it loads the session, so a session that has been hidden is safe from
 * producers once the count has been seen at zero. */
typedef struct shown_session {
    _Atomic(ep_session *) session;
    atomic_uint visitors;
} shown_session;

static shown_session shown[EP_MAX_SESSIONS];
static _Atomic uint64_t shown_mask;

static void nap(void)
{
    ep_sleep_ns(200000);
}

static bool level_passes(const ep_ipc_provider *wanted, uint32_t level)
{
    return wanted->name.size > 0 && (wanted->level == EP_LEVEL_ALWAYS || level <= wanted->level);
}

bool ep_session_has_keywords(const ep_session *session, const ep_provider *provider, uint32_t level,
                             uint64_t keywords)
{
    const ep_ipc_provider *wanted = &session->wanted[provider->index];
    return level_passes(wanted, level) && (keywords == 0 || (keywords & wanted->keywords) != 0);
}

bool ep_session_wants(const ep_session *session, const ep_provider *provider, const ep_event_type *type)
{
    return ep_session_has_keywords(session, provider, type->level, type->keywords) &&
           ep_ipc_filter_passes(&session->wanted[provider->index], type->id);
}

static void wake(ep_session *session)
{
    if (atomic_load(&session->asleep) && atomic_exchange(&session->asleep, false))
        ep_wakeup_send(session->wakeup);
}

static bool push(shown_session *place, ep_session *session, const ep_outgoing_event *event, bool may_wait)
{
    if (event->payload_size > EP_MAX_PAYLOAD)
        return false;
    while (!queue_push(&session->queue, event)) {
        /* The session's own thread would wait for itself. */
        if (!may_wait || !session->request.blocking || atomic_load(&session->thread_id) == ep_thread_id() ||
            atomic_load(&place->session) != session)
            return false;
        ep_wakeup_send(session->wakeup);
        nap();
    }
    return true;
}

static void offer(shown_session *place, const ep_provider *provider, ep_outgoing_event event, bool may_wait)
{
    atomic_fetch_add(&place->visitors, 1);
    ep_session *session = atomic_load(&place->session);
    if (session && ep_session_wants(session, provider, event.type)) {
        /* A sample is nothing but its stack. */
        if (!session->request.stacks && strcmp(provider->name, EP_SAMPLE_PROVIDER) != 0)
            event.frame_count = 0;
        if (!push(place, session, &event, may_wait))
            atomic_fetch_add(&session->lost, 1);
        wake(session);
    }
    atomic_fetch_sub(&place->visitors, 1);
}

static void emit(ep_provider *provider, ep_outgoing_event event, bool may_wait)
{
    if (!ep_event_wanted(provider, event.type))
        return;
    event.thread_id = event.thread_id ? event.thread_id : ep_thread_id();
    event.timestamp = event.timestamp ? event.timestamp : ep_now_ns();
    for (uint64_t left = atomic_load(&shown_mask); left; left &= left - 1)
        offer(&shown[__builtin_ctzll(left)], provider, event, may_wait);
}

void ep_emit(ep_provider *provider, const ep_outgoing_event *event)
{
    emit(provider, *event, true);
}

void ep_emit_without_waiting(ep_provider *provider, const ep_outgoing_event *event)
{
    emit(provider, *event, false);
}

void ep_emit_publish(size_t place, ep_session *session)
{
    atomic_store(&shown[place].session, session);
    if (session)
        atomic_fetch_or(&shown_mask, UINT64_C(1) << place);
    else
        atomic_fetch_and(&shown_mask, ~(UINT64_C(1) << place));
}

void ep_emit_await_departures(size_t place)
{
    while (atomic_load(&shown[place].visitors) > 0)
        nap();
}

void ep_emit_recompute_keywords(ep_provider *provider)
{
    for (uint32_t level = 0; level <= EP_LEVEL_VERBOSE; level++) {
        uint64_t keywords = 0;
        for (size_t i = 0; i < EP_MAX_SESSIONS; i++) {
            const ep_session *session = atomic_load(&shown[i].session);
            if (session && level_passes(&session->wanted[provider->index], level))
                keywords |= session->wanted[provider->index].keywords | EP_KEYWORD_LISTENING;
        }
        atomic_store(&provider->live[level], keywords);
    }
}

void ep_emit_forget(void)
{
    for (size_t i = 0; i < EP_MAX_SESSIONS; i++) {
        ep_emit_publish(i, NULL);
        atomic_store(&shown[i].visitors, 0);
    }
}
