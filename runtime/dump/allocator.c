#include "runtime/dump/allocator.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define LARGE_BLOCK ((size_t)2 << 20)
#define ALIGNMENT _Alignof(max_align_t)

enum {
    FIRST_CAPACITY = 64
};

bool gcrt_allocator_reserve(gcrt_allocator *allocator, size_t size)
{
    *allocator = (gcrt_allocator){0};
    if (size == 0)
        return true;
    void *reserve =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (reserve == MAP_FAILED)
        return false;
    *allocator = (gcrt_allocator){.reserve = reserve, .reserve_size = size};
    return true;
}

void gcrt_allocator_unreserve(gcrt_allocator *allocator)
{
    if (allocator->reserve)
        munmap(allocator->reserve, allocator->reserve_size);
    *allocator = (gcrt_allocator){0};
}

void *gcrt_allocate(gcrt_allocator *allocator, size_t size)
{
    size_t start = (allocator->used + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (start < allocator->reserve_size && size <= allocator->reserve_size - start) {
        allocator->used = start + size;
        return memset(allocator->reserve + start, 0, size);
    }
    /* Under a cgroup's limit calloc would succeed, and the process be killed later. Sorting may take as much
     * again. */
    if (size >= LARGE_BLOCK && allocator->limits && gcrt_memory_room(allocator->limits) / 2 < size)
        return NULL;
    return calloc(1, size);
}

void gcrt_release(const gcrt_allocator *allocator, void *block)
{
    if ((uintptr_t)block - (uintptr_t)allocator->reserve >= allocator->reserve_size)
        free(block);
}

bool gcrt_grow_array(gcrt_allocator *allocator, void *array, size_t *capacity, size_t count, size_t item_size)
{
    if (count <= *capacity)
        return true;
    size_t wanted = *capacity ? *capacity * 2 : FIRST_CAPACITY;
    wanted = wanted < count ? count : wanted;
    void *old,
        *grown = wanted <= SIZE_MAX / 2 / item_size ? gcrt_allocate(allocator, wanted * item_size) : NULL;
    if (!grown)
        return false;
    memcpy((void *)&old, array, sizeof old);
    if (old)
        memcpy(grown, old, *capacity * item_size);
    gcrt_release(allocator, old);
    memcpy(array, (void *)&grown, sizeof grown);
    *capacity = wanted;
    return true;
}

/* The keys are the host's own, so a fixed multiplier will do. */
static bool grow_map(gcrt_allocator *allocator, ep_id_map *map)
{
    ep_id_map grown = {.capacity = map->capacity ? map->capacity * 2 : FIRST_CAPACITY,
                       .multiplier = 0xD6E8FEB86659FD93U};
    grown.slots = gcrt_allocate(allocator, grown.capacity * sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->slots[i].used)
            ep_id_map_add(&grown, map->slots[i].key, map->slots[i].value);
    }
    gcrt_release(allocator, map->slots);
    *map = grown;
    return true;
}

uint64_t *gcrt_map_add(gcrt_allocator *allocator, ep_id_map *map, uint64_t key, uint64_t initial)
{
    /* ep_id_map_add allocates only for a map that is half full. */
    bool needs_room = map->count >= map->capacity / 2 && !ep_id_map_find(map, key);
    return needs_room && !grow_map(allocator, map) ? NULL : ep_id_map_add(map, key, initial);
}
