/* The main arena is a variable of libc's, and its one heap grows by brk. Every other heap is aligned to 64
 * MB, and starts with a header that names its arena. Nothing is believed unless the arenas' own sums agree
 * with it. */
#include "gcdump/sources/malloc/arenas.h"

#include <stdlib.h>

#include "eventpipe/base/buffer.h"

#define HEAP_ALIGNMENT ((uint64_t)64 << 20)
#define BINS 127U
#define MOST_ARENAS 4096U
#define MOST_LIBC_DATA ((size_t)128 << 10)

typedef struct arena_record {
    uint64_t lock_and_flags, has_fast_chunks, fast_bins[GCD_FAST_BINS], top, last_remainder;
    uint64_t bins[BINS][2], bin_map[2];
    uint64_t next, next_free, threads, system_bytes, most_system_bytes;
} arena_record;

typedef struct heap_header {
    uint64_t arena, previous, size, accessible_size;
} heap_header;

/* An empty bin is a ring of itself alone, as if it were a chunk. The last bin is always empty. */
static bool looks_like_arena(const arena_record *record, uint64_t address)
{
    uint64_t last = address + offsetof(arena_record, bins[BINS - 1]) - GCD_CHUNK_HEADER;
    if (record->bins[BINS - 1][0] != last || record->bins[BINS - 1][1] != last || !record->next ||
        !record->system_bytes || record->system_bytes > record->most_system_bytes || record->top % 16)
        return false;
    for (size_t i = 0; i < BINS; i++)
        if (!record->bins[i][0] || !record->bins[i][1])
            return false;
    return true;
}

static bool read_arena(const gcd_areas *areas, uint64_t address, arena_record *record)
{
    return gcd_areas_read(areas, address, record, sizeof *record) && looks_like_arena(record, address);
}

static bool is_on_ring(const gcd_areas *areas, uint64_t address, uint64_t next)
{
    arena_record record;
    for (unsigned i = 0; next != address; i++, next = record.next)
        if (i == MOST_ARENAS || !read_arena(areas, next, &record))
            return false;
    return true;
}

static bool add_arena(gcd_arenas *arenas, uint64_t address, const arena_record *record)
{
    if (!ep_array_reserve(&arenas->all, &arenas->capacity, arenas->count + 1, sizeof *arenas->all))
        return false;
    gcd_arena *arena = &arenas->all[arenas->count++];
    *arena = (gcd_arena){.address = address, .top = record->top, .system_bytes = record->system_bytes};
    memcpy(arena->fast_bins, record->fast_bins, sizeof arena->fast_bins);
    return true;
}

static bool add_heap(gcd_arenas *arenas, gcd_arena_heap heap)
{
    if (!ep_array_reserve(&arenas->heaps, &arenas->heap_capacity, arenas->heap_count + 1, sizeof heap))
        return false;
    arenas->heaps[arenas->heap_count++] = heap;
    return true;
}

static bool is_libc(const char *file)
{
    return strncmp(file, "libc.so.", strlen("libc.so.")) == 0 ||
           strncmp(file, "libc-2.", strlen("libc-2.")) == 0;
}

/* Returns its address, or 0. */
static uint64_t find_main_arena(const gcd_areas *areas, arena_record *record)
{
    uint64_t data[MOST_LIBC_DATA / 8], found = 0;
    for (const gcd_area *area = areas->all; !found && area < areas->all + areas->count; area++) {
        uint64_t size = area->end - area->start;
        if (area->kind != GCD_AREA_LIBRARY || !is_libc(area->file) || size > MOST_LIBC_DATA ||
            !gcd_areas_read(areas, area->start, data, size))
            continue;
        for (uint64_t at = 0; !found && at + sizeof *record <= size; at += 8) {
            const arena_record *candidate = (const void *)(data + at / 8);
            if (looks_like_arena(candidate, area->start + at) &&
                is_on_ring(areas, area->start + at, candidate->next)) {
                *record = *candidate;
                found = area->start + at;
            }
        }
    }
    return found;
}

static uint64_t chunk_size(const gcd_areas *areas, uint64_t chunk)
{
    uint64_t head;
    return gcd_areas_read(areas, chunk + 8, &head, sizeof head) ? head & ~(uint64_t)GCD_CHUNK_FLAGS : 0;
}

/* Without its arena, the main heap is known by its first chunk, the main thread's cache. The top has no
 * successor. */
static bool guess_main_arena(const gcd_areas *areas, arena_record *record)
{
    const gcd_core *core = areas->core;
    for (size_t i = 0; core && i < core->segment_count; i++) {
        uint64_t start = core->segments[i].start, header[2];
        const gcd_area *area = gcd_area_at(areas, start);
        if (!area || area->kind != GCD_AREA_PRIVATE || !gcd_areas_read(areas, start, header, sizeof header) ||
            header[0] != 0 || header[1] != (GCD_THREAD_CACHE_CHUNK | GCD_PREVIOUS_IN_USE))
            continue;
        uint64_t at = start, top = 0;
        for (uint64_t size; (size = chunk_size(areas, at)) >= GCD_LEAST_CHUNK && size <= area->end - at;
             at += size)
            top = at;
        *record = (arena_record){.top = top, .system_bytes = at - start};
        if (at % GCD_AREA_PAGE == 0 && top)
            return true;
    }
    return false;
}

/* The header grew from 32 bytes to 48 in 2.35, and the first heap has its arena right after it. */
static bool looks_like_heap(const heap_header *header, uint64_t room)
{
    uint64_t header_size = header->arena % HEAP_ALIGNMENT;
    return (header_size == 32 || header_size == 48) && header->previous % HEAP_ALIGNMENT == 0 &&
           header->size && header->size % GCD_AREA_PAGE == 0 && header->size <= header->accessible_size &&
           header->accessible_size <= HEAP_ALIGNMENT && header->size <= room;
}

static gcd_arena *arena_at(const gcd_arenas *arenas, uint64_t address)
{
    for (size_t i = 1; i < arenas->count; i++)
        if (arenas->all[i].address == address)
            return &arenas->all[i];
    return NULL;
}

/* Each heap's size is taken from its arena's sum, which must then end at 0. */
static bool try_heap(const gcd_areas *areas, const gcd_area *area, uint64_t start, gcd_arenas *arenas)
{
    heap_header header;
    arena_record record;
    if (!gcd_areas_read(areas, start, &header, sizeof header) || !looks_like_heap(&header, area->end - start))
        return true;
    gcd_arena *arena = arena_at(arenas, header.arena);
    if (!arena && (arenas->count == MOST_ARENAS || !read_arena(areas, header.arena, &record)))
        return true;
    if (!arena && !add_arena(arenas, header.arena, &record))
        return false;
    arena = arena ? arena : &arenas->all[arenas->count - 1];
    arena->system_bytes -= header.size;
    uint64_t first = start + header.arena % HEAP_ALIGNMENT;
    if (first == header.arena)
        first += (sizeof record + 15) / 16 * 16;
    return add_heap(arenas, (gcd_arena_heap){.start = start,
                                             .first_chunk = first,
                                             .end = start + header.size,
                                             .top = arena->top - start < header.size ? arena->top : 0});
}

static int by_start(const void *left, const void *right)
{
    const gcd_arena_heap *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static bool do_heaps_agree(const gcd_areas *areas, const gcd_arenas *arenas)
{
    size_t tops = 0;
    for (const gcd_arena_heap *heap = arenas->heaps; heap < arenas->heaps + arenas->heap_count; heap++) {
        const gcd_area *area = gcd_area_at(areas, heap->start);
        if (!area || area->kind != GCD_AREA_PRIVATE || heap->end > area->end || heap->end % GCD_AREA_PAGE ||
            heap->first_chunk >= heap->end || (heap > arenas->heaps && heap[-1].end > heap->start))
            return false;
        tops += heap->top != 0;
    }
    for (size_t i = 1; i < arenas->count; i++)
        if (arenas->all[i].system_bytes)
            return false;
    return tops == arenas->count;
}

gcd_arena_finding gcd_find_arenas(const gcd_areas *areas, gcd_arenas *arenas)
{
    arena_record first;
    uint64_t address = find_main_arena(areas, &first);
    if (!address && !guess_main_arena(areas, &first))
        return GCD_ARENAS_NONE;
    uint64_t end = first.top + chunk_size(areas, first.top), start = end - first.system_bytes;
    gcd_arena_heap heap = {.start = start / GCD_AREA_PAGE * GCD_AREA_PAGE,
                           .first_chunk = (start + 15) / 16 * 16,
                           .end = end,
                           .top = first.top,
                           .is_main = true};
    if (!add_arena(arenas, address, &first) || !add_heap(arenas, heap))
        return GCD_ARENAS_NO_MEMORY;
    for (const gcd_area *area = areas->all; area < areas->all + areas->count; area++)
        for (start = (area->start + HEAP_ALIGNMENT - 1) / HEAP_ALIGNMENT * HEAP_ALIGNMENT;
             area->kind == GCD_AREA_PRIVATE && start < area->end; start += HEAP_ALIGNMENT)
            if (!try_heap(areas, area, start, arenas))
                return GCD_ARENAS_NO_MEMORY;
    qsort(arenas->heaps, arenas->heap_count, sizeof *arenas->heaps, by_start);
    return do_heaps_agree(areas, arenas) ? GCD_ARENAS_FOUND : GCD_ARENAS_DISAGREE;
}

void gcd_arenas_free(gcd_arenas *arenas)
{
    free(arenas->all);
    free(arenas->heaps);
    *arenas = (gcd_arenas){0};
}
