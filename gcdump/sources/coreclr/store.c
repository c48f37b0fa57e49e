/* The memory behind everything that has been read of a runtime. Its total is bounded, since the amount is
 * the other process's to choose. */
#include <stdalign.h>
#include <stdlib.h>

#include "gcdump/sources/coreclr/internal.h"

enum {
    CHUNK_BYTES = 256 << 10,
    MAX_KEPT_BYTES = 1 << 30,
};

typedef struct gcd_clr_chunk {
    struct gcd_clr_chunk *next;
    size_t used, size;
    alignas(8) uint8_t bytes[];
} chunk;

void *gcd_clr_keep(gcd_clr *clr, size_t count, size_t size)
{
    size_t bytes = count <= MAX_KEPT_BYTES / size ? (count * size + 7) / 8 * 8 : (size_t)MAX_KEPT_BYTES + 1;
    chunk *last = clr->chunks;
    if (!last || bytes > last->size - last->used) {
        size_t room = bytes > CHUNK_BYTES ? bytes : CHUNK_BYTES;
        last = room <= MAX_KEPT_BYTES - clr->kept_bytes ? calloc(1, sizeof *last + room) : NULL;
        if (!last) {
            clr->out_of_memory = true;
            return NULL;
        }
        last->next = clr->chunks;
        last->size = room;
        clr->chunks = last;
        clr->kept_bytes += room;
    }
    last->used += bytes;
    return last->bytes + last->used - bytes;
}

const char *gcd_clr_keep_text(gcd_clr *clr, ep_buffer *text, bool is_whole)
{
    clr->out_of_memory |= text->failed;
    char *copy = is_whole && !text->failed ? gcd_clr_keep(clr, text->size + 1, 1) : NULL;
    if (copy && text->size)
        memcpy(copy, text->bytes, text->size);
    ep_buffer_free(text);
    return copy;
}

bool gcd_clr_remember(gcd_clr *clr, ep_id_map *map, uint64_t key, const void *pointer)
{
    uint64_t *value = ep_id_map_add(map, key, 0);
    if (value)
        *value = (uintptr_t)pointer;
    clr->out_of_memory |= !value;
    return value != NULL;
}

bool gcd_clr_recall(const ep_id_map *map, uint64_t key, void *pointer_address)
{
    const uint64_t *value = ep_id_map_find(map, key);
    void *pointer = value ? (void *)(uintptr_t)*value : NULL;
    memcpy(pointer_address, &pointer, sizeof pointer);
    return value != NULL;
}

void gcd_clr_drop_all(gcd_clr *clr)
{
    ep_id_map *maps[] = {&clr->modules,     &clr->types,   &clr->methods,
                         &clr->field_names, &clr->callees, &clr->entry_points,
                         &clr->field_types, &clr->alike,   &clr->homonyms};
    for (size_t i = 0; i < EP_COUNT_OF(maps); i++)
        ep_id_map_free(maps[i]);
    while (clr->chunks) {
        chunk *next = clr->chunks->next;
        free(clr->chunks);
        clr->chunks = next;
    }
    free(clr->loaded);
    free(clr->sections);
    clr->loaded = NULL;
    clr->sections = NULL;
    clr->section_count = clr->section_capacity = 0;
    clr->core_module = NULL;
    clr->loaded_count = clr->loaded_capacity = clr->homonyms_indexed = clr->kept_bytes = 0;
    clr->listed_epoch = clr->sections_epoch = 0;
}

bool gcd_clr_check(const gcd_clr *clr, ep_error *error)
{
    return !clr->out_of_memory || ep_fail_memory(error, "the runtime's types");
}
