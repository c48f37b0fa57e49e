/* Describes a walk in events. */
#ifndef GCRT_DUMP_DESCRIBE_H
#define GCRT_DUMP_DESCRIBE_H

#include "eventpipe/events/heap_events.h"
#include "runtime/dump/memory.h"

/* Gathers records of one kind into bulk events. */

enum {
    GCRT_BATCH_CAPACITY = 64000, /* The bytes of records in one event. */
    GCRT_BATCH_HEAD_ROOM = 16,
    GCRT_MAX_RECORD_SIZE = 32,   /* Of any record, apart from its names. */
    GCRT_MAX_NAME_UNITS = 16000, /* Longer names are cut. */
};

typedef void gcrt_batch_output(void *context, ep_heap_event event, const ep_buffer *payload);

typedef struct gcrt_batch {
    ep_heap_event event;
    gcrt_batch_output *output;
    void *context;
    ep_bulk_head head;
    uint64_t total; /* The records in the events so far. */
    size_t used;
    uint8_t bytes[GCRT_BATCH_HEAD_ROOM + GCRT_BATCH_CAPACITY];
} gcrt_batch;

void gcrt_batch_init(gcrt_batch *batch, ep_heap_event event, gcrt_batch_output *output, void *context);
/* Outputs the records that are waiting, if any are. */
void gcrt_batch_flush(gcrt_batch *batch);

/* Where to encode one record of at most `size` bytes, before gcrt_batch_commit. */
EP_INLINE ep_buffer gcrt_batch_room(gcrt_batch *batch, size_t size)
{
    if (__builtin_expect(size > GCRT_BATCH_CAPACITY - batch->used, 0))
        gcrt_batch_flush(batch);
    return ep_buffer_over(batch->bytes + GCRT_BATCH_HEAD_ROOM + batch->used, size);
}

EP_INLINE void gcrt_batch_commit(gcrt_batch *batch, const ep_buffer *record)
{
    batch->used += record->size;
    batch->head.count++;
}

/* Adds an ep_<kind>_record whose names, if it has any, take `name_units` UTF-16 units. */
#define GCRT_BATCH_ADD(batch, kind, record, name_units)                                            \
    do {                                                                                           \
        ep_buffer room_ = gcrt_batch_room(batch, GCRT_MAX_RECORD_SIZE + 2 * (size_t)(name_units)); \
        ep_codec codec_ = ep_encoder(&room_, 0);                                                   \
        ep_code_##kind##_record(&codec_, record);                                                  \
        gcrt_batch_commit(batch, &room_);                                                          \
    } while (0)

/* Finds the objects that uncertain and interior pointers lead to. The pointers are gathered and sorted, and
 * each object then claims those that fall within it, so memory goes with the distinct pointers and not with
 * the heap. */

typedef struct gcrt_pointer {
    uint64_t address;
    uint64_t object; /* The start of the object that holds the address, or 0. */
} gcrt_pointer;

/* All zero is empty. Add, then sort, then offer every object, then resolve. Free `items` with gcrt_release.
 */
typedef struct gcrt_pointers {
    gcrt_pointer *items;
    size_t count, capacity;
    size_t last_place; /* Where the last object fell among them. */
} gcrt_pointers;

/* The object that starts at the address or, if `interior`, holds it. 0 if there is none. */
uint64_t gcrt_pointers_resolve(const gcrt_pointers *pointers, uint64_t address, bool interior);

#endif
