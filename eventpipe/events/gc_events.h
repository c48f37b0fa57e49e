/* What CoreCLR's collector says of its memory around each collection. We only read these. */
#ifndef EP_GC_EVENTS_H
#define EP_GC_EVENTS_H

#include "eventpipe/events/event_type.h"

/* Ids in EP_RUNTIME_PROVIDER. */
enum {
    EP_ID_GC_HEAP_STATS = 4,
    EP_ID_ALLOCATION_TICK = 10,
    EP_ID_GC_SURVIVING_RANGES = 21,
    EP_ID_GC_MOVED_RANGES = 22,
    EP_ID_GC_GENERATION_RANGE = 23,
    EP_ID_GC_DYNAMIC = 39,
    EP_ID_GC_PER_HEAP_HISTORY = 204,
    EP_ID_ALLOCATION_SAMPLED = 303,
};

/* It brings the three kinds of range. */
#define EP_KEYWORD_SURVIVAL UINT64_C(0x400000)

#define EP_CLR_GENERATIONS 5U /* 0 to 2, large objects, and from .NET 5 pinned objects. */

/* After a collection. The sizes include free space. */
typedef struct ep_heap_stats {
    uint64_t sizes[EP_CLR_GENERATIONS];
    uint32_t handles, pinned_objects;
} ep_heap_stats;

EP_INLINE void ep_code_heap_stats(ep_codec *codec, ep_heap_stats *event)
{
    uint64_t wide = 0;
    uint32_t narrow = 0;
    for (size_t i = 0; i < EP_CLR_GENERATIONS - 1; i++) {
        ep_code_u64(codec, "GenerationSize", &event->sizes[i]);
        ep_code_u64(codec, "TotalPromotedSize", &wide);
    }
    ep_code_u64(codec, "FinalizationPromotedSize", &wide);
    ep_code_u64(codec, "FinalizationPromotedCount", &wide);
    ep_code_u32(codec, "PinnedObjectCount", &event->pinned_objects);
    ep_code_u32(codec, "SinkBlockCount", &narrow);
    ep_code_u32(codec, "GCHandleCount", &event->handles);
    if (codec->version < 2)
        return;
    ep_code_clr_instance(codec);
    ep_code_u64(codec, "GenerationSize4", &event->sizes[EP_CLR_GENERATIONS - 1]);
}

/* One of the collector's heaps after a collection, from version 3 of the event. */
typedef struct ep_heap_history {
    uint64_t free_bytes[EP_CLR_GENERATIONS];
    uint64_t dead_bytes[EP_CLR_GENERATIONS]; /* What it found dead. */
} ep_heap_history;

EP_INLINE void ep_code_heap_history(ep_codec *codec, ep_heap_history *event)
{
    size_t pointer = codec->pointer_size;
    const uint8_t *skipped = NULL;
    uint32_t count = 0;
    ep_code_clr_instance(codec);
    ep_code_bytes(codec, "Tuning", &skipped, 7 * pointer + 6 * sizeof(uint32_t));
    ep_code_u32(codec, "Count", &count);
    for (size_t i = 0; i < count && i < EP_CLR_GENERATIONS; i++) {
        uint64_t before = 0, listed = 0, unlisted = 0, pinned = 0, moved = 0;
        ep_code_pointer(codec, "SizeBefore", &before);
        ep_code_pointer(codec, "FreeListBefore", &listed);
        ep_code_pointer(codec, "FreeObjBefore", &unlisted);
        uint64_t free_before = listed + unlisted;
        ep_code_bytes(codec, "SizeAfter", &skipped, pointer);
        ep_code_pointer(codec, "FreeListAfter", &listed);
        ep_code_pointer(codec, "FreeObjAfter", &unlisted);
        ep_code_bytes(codec, "In", &skipped, pointer);
        ep_code_pointer(codec, "PinnedSurv", &pinned);
        ep_code_pointer(codec, "NonePinnedSurv", &moved);
        ep_code_bytes(codec, "NewAllocation", &skipped, pointer);
        uint64_t not_dead = free_before + pinned + moved;
        event->dead_bytes[i] = before > not_dead ? before - not_dead : 0;
        event->free_bytes[i] = listed + unlisted;
    }
}

/* The dynamic event of this name, which .NET 8 and later send as a collection starts and as it ends. */
#define EP_COMMITTED_USAGE "CommittedUsage"

typedef struct ep_committed_usage {
    ep_text name;
    uint64_t bytes[5]; /* In use; awaiting release; free in a heap; free for all heaps; bookkeeping. */
} ep_committed_usage;

EP_INLINE void ep_code_committed_usage(ep_codec *codec, ep_committed_usage *event)
{
    uint32_t size = 0;
    uint16_t version = 0;
    ep_code_text(codec, "Name", &event->name);
    ep_code_u32(codec, "DataSize", &size);
    ep_code_u16(codec, "Version", &version);
    for (size_t i = 0; i < EP_COUNT_OF(event->bytes); i++)
        ep_code_u64(codec, "Committed", &event->bytes[i]);
}

typedef struct ep_generation_range {
    uint8_t generation;
    uint64_t start, used;
} ep_generation_range;

EP_INLINE void ep_code_generation_range(ep_codec *codec, ep_generation_range *event)
{
    ep_code_u8(codec, "Generation", &event->generation);
    ep_code_pointer(codec, "RangeStart", &event->start);
    ep_code_u64(codec, "RangeUsedLength", &event->used);
}

/* A run of objects that survived a collection. */
typedef struct ep_object_range {
    uint64_t start, destination, size;
} ep_object_range;

EP_INLINE void ep_code_object_ranges_head(ep_codec *codec, uint32_t *count)
{
    uint32_t index = 0;
    ep_code_u32(codec, "Index", &index);
    ep_code_u32(codec, "Count", count);
    ep_code_clr_instance(codec);
}

EP_INLINE void ep_code_object_range(ep_codec *codec, bool has_moved, ep_object_range *record)
{
    ep_code_pointer(codec, "OldRangeBase", &record->start);
    if (has_moved)
        ep_code_pointer(codec, "NewRangeBase", &record->destination);
    else
        record->destination = record->start;
    ep_code_u64(codec, "RangeLength", &record->size);
}

/* From .NET 10's sample, or from the tick that names the object that crossed the last 100 KB. */
typedef struct ep_sampled_object {
    uint64_t type_id;
    ep_text type_name;
    uint64_t address, size; /* An old runtime's tick has neither. */
    uint64_t tick_bytes;    /* All since the tick before. */
} ep_sampled_object;

EP_INLINE void ep_code_sampled_object(ep_codec *codec, uint32_t event_id, ep_sampled_object *event)
{
    bool is_tick = event_id == EP_ID_ALLOCATION_TICK;
    uint32_t narrow = 0;
    if (is_tick)
        ep_code_u32(codec, "AllocationAmount", &narrow);
    ep_code_u32(codec, "AllocationKind", &narrow);
    ep_code_clr_instance(codec);
    if (is_tick)
        ep_code_u64(codec, "AllocationAmount64", &event->tick_bytes);
    ep_code_pointer(codec, "TypeID", &event->type_id);
    ep_code_text(codec, "TypeName", &event->type_name);
    if (is_tick && codec->version < 4)
        return;
    if (is_tick)
        ep_code_u32(codec, "HeapIndex", &narrow);
    ep_code_pointer(codec, "Address", &event->address);
    ep_code_u64(codec, "ObjectSize", &event->size);
}

#endif
