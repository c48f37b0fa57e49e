/* The memory that a dump may take, and where it comes from. */
#ifndef GCRT_DUMP_MEMORY_H
#define GCRT_DUMP_MEMORY_H

#include <stdbool.h>

#include "eventpipe/base/cgroup.h"
#include "eventpipe/base/id_map.h"

/* How much more memory this process can take before its cgroup or the machine runs out. Nothing here calls
 * malloc, takes a lock or keeps a descriptor, so it is safe in a stopped world and in a forked walk. */

/* Where the limits are to be read. */
typedef struct gcrt_memory_limits {
    const char *proc;
    bool has_cgroup; /* For memory, and in sight. */
    ep_cgroup cgroup;
} gcrt_memory_limits;

/* `proc` is where procfs is mounted, and is borrowed. */
void gcrt_memory_limits_find(gcrt_memory_limits *limits, const char *proc);

/* In bytes, under the tightest limit, less a margin for the program. Cached files count as room. */
uint64_t gcrt_memory_room(const gcrt_memory_limits *limits);

/* The process's private memory: what a fork may have to copy. */
uint64_t gcrt_private_bytes(const gcrt_memory_limits *limits);

/* Where a dump's working memory comes from: a reserve that was set aside beforehand, while that lasts, and
 * then malloc. Not thread-safe. */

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
