/* Where a dump's working memory comes from: a reserve that was set aside beforehand, while that lasts, and
 * then malloc. Not thread-safe. */
#ifndef GCRT_DUMP_ALLOCATOR_H
#define GCRT_DUMP_ALLOCATOR_H

#include <stdbool.h>

#include "eventpipe/base/id_map.h"
#include "runtime/dump/memory_room.h"

/* All zero is malloc alone. A copy of one that is unused starts with the whole reserve again. */
typedef struct gcrt_allocator {
    uint8_t *reserve;
    size_t reserve_size, used;
    const gcrt_memory_limits *limits; /* If set, a large block is refused where it would pass them. */
} gcrt_allocator;

/* Maps the reserve and makes it resident. False when out of memory. */
bool gcrt_allocator_reserve(gcrt_allocator *allocator, size_t size);
void gcrt_allocator_unreserve(gcrt_allocator *allocator);

/* Zeroed; NULL when out of memory. */
void *gcrt_allocate(gcrt_allocator *allocator, size_t size);
/* Accepts NULL. A block of the reserve is not reused within a dump. */
void gcrt_release(const gcrt_allocator *allocator, void *block);

/* As ep_array_reserve and ep_id_map_add. Free the array, or the map's slots, with gcrt_release. */
bool gcrt_grow_array(gcrt_allocator *allocator, void *array, size_t *capacity, size_t count,
                     size_t item_size);
uint64_t *gcrt_map_add(gcrt_allocator *allocator, ep_id_map *map, uint64_t key, uint64_t initial);

#endif
