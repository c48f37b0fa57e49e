#include "eventpipe/server/queue.h"

#include <sys/mman.h>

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

bool ep_queue_push(ep_queue *queue, const ep_outgoing_event *event)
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
