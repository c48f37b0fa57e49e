/* A hash table from 64-bit ids (any value, 0 included) to 64-bit values. Not thread-safe. */
#ifndef EP_ID_MAP_H
#define EP_ID_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct ep_id_slot {
    uint64_t key, value;
    bool used;
} ep_id_slot;

/* All zero is an empty map. To visit the entries, go through the used slots. */
typedef struct ep_id_map {
    ep_id_slot *slots;
    size_t capacity; /* 0 or a power of two; at least twice the count. */
    size_t count;
    uint64_t multiplier; /* Odd and different in each run, so that a file cannot choose ids that collide. */
} ep_id_map;

/* The key's slot, or the free one where it belongs. The capacity must not be 0. */
static inline ep_id_slot *ep_id_map_probe(const ep_id_map *map, uint64_t key)
{
    uint64_t mixed = key * map->multiplier;
    mixed = (mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15U;
    size_t mask = map->capacity - 1;
    size_t index = (size_t)(mixed >> 32) & mask;
    while (map->slots[index].used && map->slots[index].key != key)
        index = (index + 1) & mask;
    return &map->slots[index];
}

/* The key's value, or NULL. The pointer is valid until the map next changes. */
static inline uint64_t *ep_id_map_find(const ep_id_map *map, uint64_t key)
{
    if (map->capacity == 0)
        return NULL;
    ep_id_slot *slot = ep_id_map_probe(map, key);
    return slot->used ? &slot->value : NULL;
}

/* As ep_id_map_find, but a missing key is added with `initial`. NULL when out of memory. */
uint64_t *ep_id_map_add(ep_id_map *map, uint64_t key, uint64_t initial);
void ep_id_map_remove(ep_id_map *map, uint64_t key);
void ep_id_map_free(ep_id_map *map);

#endif
