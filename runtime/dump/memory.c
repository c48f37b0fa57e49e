/* The memory that a dump may take, and where it comes from. */
#include "runtime/dump/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "eventpipe/base/error.h"

/* How much more memory this process can take before its cgroup or the machine runs out. */

/* The program allocates too, between two measurements. It is left 1/32 of the limit, within these bounds. */
#define LEAST_MARGIN (UINT64_C(4) << 20)
#define GREATEST_MARGIN (UINT64_C(64) << 20)

void gcrt_memory_limits_find(gcrt_memory_limits *limits, const char *proc)
{
    limits->proc = proc;
    limits->has_cgroup = ep_cgroup_read_membership(&limits->cgroup, proc, "self", "memory") &&
                         ep_cgroup_find_mount(&limits->cgroup, proc, "self", "memory");
}

static uint64_t less_margin(uint64_t room, uint64_t limit)
{
    return ep_minus(room, MIN(MAX(limit / 32, LEAST_MARGIN), GREATEST_MARGIN));
}

static uint64_t room_in_cgroup(const ep_cgroup *group, size_t depth)
{
    ep_cgroup_memory memory;
    if (!ep_cgroup_read_memory(group, depth, &memory))
        return 0;
    return less_margin(ep_minus(memory.bound, ep_cgroup_held_bytes(&memory, 0)), memory.bound);
}

uint64_t gcrt_memory_room(const gcrt_memory_limits *limits)
{
    uint64_t kb[] = {EP_NO_LIMIT >> 10, EP_NO_LIMIT >> 10};
    if (!ep_take_numbers(ep_open_in_proc(limits->proc, "", "meminfo"),
                         (const char *const[]){"MemAvailable:", "MemTotal:"}, kb, 2))
        return 0;
    uint64_t room = less_margin(kb[0] << 10, kb[1] << 10);
    size_t depth = strlen(limits->cgroup.path);
    for (bool more = limits->has_cgroup; more; more = ep_cgroup_go_up(&limits->cgroup, &depth)) {
        uint64_t here = room_in_cgroup(&limits->cgroup, depth);
        room = MIN(room, here);
    }
    return room;
}

uint64_t gcrt_private_bytes(const gcrt_memory_limits *limits)
{
    uint64_t kb = 0;
    ep_take_numbers(ep_open_in_proc(limits->proc, "self", "status"), (const char *const[]){"RssAnon:"}, &kb,
                    1);
    return kb << 10;
}

/* Where a dump's working memory comes from: a reserve that was set aside beforehand, while that lasts, and
 * then malloc. */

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
