#include "eventpipe/base/id_map.h"

#include <stdlib.h>

#include "eventpipe/base/io.h"

static bool grow(ep_id_map *map)
{
    ep_id_map grown = {.capacity = map->capacity ? map->capacity * 2 : 16,
                       .count = map->count,
                       .multiplier = (ep_now_ns() * 0xD6E8FEB86659FD93U) | 1};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].used)
            *ep_id_map_probe(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

uint64_t *ep_id_map_add(ep_id_map *map, uint64_t key, uint64_t initial)
{
    uint64_t *existing = ep_id_map_find(map, key);
    if (existing)
        return existing;
    if (map->count >= map->capacity / 2 && !grow(map))
        return NULL;
    ep_id_slot *slot = ep_id_map_probe(map, key);
    *slot = (ep_id_slot){.key = key, .value = initial, .used = true};
    map->count++;
    return &slot->value;
}

void ep_id_map_remove(ep_id_map *map, uint64_t key)
{
    if (!ep_id_map_find(map, key))
        return;
    ep_id_slot *removed = ep_id_map_probe(map, key);
    removed->used = false;
    map->count--;
    /* The hole may cut later entries of the run off from their home slots, so each is placed again. */
    size_t mask = map->capacity - 1;
    for (size_t i = ((size_t)(removed - map->slots) + 1) & mask; map->slots[i].used; i = (i + 1) & mask) {
        ep_id_slot entry = map->slots[i];
        map->slots[i].used = false;
        *ep_id_map_probe(map, entry.key) = entry;
    }
}

void ep_id_map_free(ep_id_map *map)
{
    free(map->slots);
    *map = (ep_id_map){0};
}
