/* What CoreCLR's collector says of its memory around each collection. We only read these. */
#ifndef EP_GC_EVENTS_H
#define EP_GC_EVENTS_H

#include "eventpipe/events/event_type.h"

/* Ids in EP_RUNTIME_PROVIDER. */
enum {
    EP_ID_GC_HEAP_STATS = 4,
    EP_ID_GC_DYNAMIC = 39,
    EP_ID_GC_PER_HEAP_HISTORY = 204,
};

#define EP_CLR_GENERATIONS 5U /* 0 to 2, large objects, and from .NET 5 pinned objects. */

/* After a collection. The sizes include free space. */
typedef struct ep_heap_stats {
    uint64_t sizes[EP_CLR_GENERATIONS];
    uint32_t handles;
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
    ep_code_u32(codec, "PinnedObjectCount", &narrow);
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
        uint64_t listed = 0, unlisted = 0;
        ep_code_bytes(codec, "Sizes", &skipped, 4 * pointer);
        ep_code_pointer(codec, "FreeListAfter", &listed);
        ep_code_pointer(codec, "FreeObjAfter", &unlisted);
        ep_code_bytes(codec, "Survival", &skipped, 4 * pointer);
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

#endif
