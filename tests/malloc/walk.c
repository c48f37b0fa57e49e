#include "tests/malloc/walk.h"

#include <stdlib.h>

/* The small process's areas, in the order of its bytes. Each has two pages. */
#define AREA_SIZE ((size_t)2 * GCD_AREA_PAGE)
#define MAIN_HEAP UINT64_C(0x550000001000)
#define OTHER_HEAP UINT64_C(0x7F0004000000)
#define PRIVATE UINT64_C(0x7F0010000000)
#define LIBC UINT64_C(0x7F0020000000)
static const uint64_t starts[] = {MAIN_HEAP, OTHER_HEAP, PRIVATE, LIBC};

const char *finish_walk(gcd_malloc *heaps)
{
    gcd_malloc_scan_runtime(heaps, &(gcd_malloc_limits){.memory_bytes = UINT64_MAX});
    gcd_malloc_link(heaps);
    if ((heaps->detail == GCD_NATIVE_UNREFERENCED) == (*heaps->remark != 0))
        return "a remark must come with a lower detail, and only then";
    if (heaps->detail < GCD_NATIVE_OWNERS)
        return NULL;
    gcd_malloc_assign(heaps);
    uint64_t bytes = 0;
    for (gcd_owned_block block = {0}; gcd_next_owned_block(heaps, &block);)
        bytes += block.bytes;
    const gcd_malloc_totals *totals = &heaps->totals;
    return bytes == totals->used_bytes + totals->mapped_bytes - totals->cached_bytes
               ? NULL
               : "the blocks do not add up";
}

static size_t offset_of(uint64_t address)
{
    for (size_t i = 0; i < EP_COUNT_OF(starts); i++)
        if (address - starts[i] < AREA_SIZE)
            return i * AREA_SIZE + (address - starts[i]);
    return SIZE_MAX;
}

static void put(uint8_t *bytes, uint64_t address, uint64_t word)
{
    memcpy(bytes + offset_of(address), &word, sizeof word);
}

static void put_arena(uint8_t *bytes, uint64_t arena, uint64_t top, uint64_t next)
{
    put(bytes, arena + 96, top);
    for (uint64_t bin = arena + 112; bin < arena + 2144; bin += 16) {
        put(bytes, bin, bin - 16);
        put(bytes, bin + 8, bin - 16);
    }
    put(bytes, arena + 2160, next);
    put(bytes, arena + 2184, AREA_SIZE);
    put(bytes, arena + 2192, AREA_SIZE);
}

/* Returns the chunk, and moves on. */
static uint64_t put_chunk(uint8_t *bytes, uint64_t *at, uint64_t size, bool follows_free)
{
    put(bytes, *at + 8, size | !follows_free);
    *at += size;
    return *at - size;
}

static void put_link(uint8_t *bytes, uint64_t chunk, uint64_t target)
{
    put(bytes, chunk + 16, target ^ (chunk + 16) >> 12);
}

void make_small_process(uint8_t bytes[SMALL_PROCESS_SIZE])
{
    const uint64_t main_arena = LIBC + 64, other_arena = OTHER_HEAP + 48;
    memset(bytes, 0, SMALL_PROCESS_SIZE);
    uint64_t at = MAIN_HEAP, cache = put_chunk(bytes, &at, GCD_THREAD_CACHE_CHUNK, false), small[4];
    for (size_t i = 0; i < 4; i++)
        small[i] = put_chunk(bytes, &at, 32, false);
    put(bytes, cache + 16, 2);
    put(bytes, cache + 16 + 128, small[0] + 16);
    put_link(bytes, small[0], small[1] + 16);
    put_link(bytes, small[1], 0);
    put(bytes, main_arena + 16, small[2]);
    put_link(bytes, small[2], small[3]);
    put_link(bytes, small[3], 0);
    put_chunk(bytes, &at, 2048, false);
    put(bytes, at, 2048);
    uint64_t held = put_chunk(bytes, &at, 112, true);
    put_chunk(bytes, &at, 208, false);
    put_arena(bytes, main_arena, at, other_arena);
    put_chunk(bytes, &at, MAIN_HEAP + AREA_SIZE - at, false);

    put(bytes, OTHER_HEAP, other_arena);
    put(bytes, OTHER_HEAP + 16, AREA_SIZE);
    put(bytes, OTHER_HEAP + 24, AREA_SIZE);
    at = other_arena + 2208;
    uint64_t child = put_chunk(bytes, &at, 4208, false);
    put_chunk(bytes, &at, 304, false);
    put_arena(bytes, other_arena, at, main_arena);
    put_chunk(bytes, &at, OTHER_HEAP + AREA_SIZE - at, false);

    put(bytes, PRIVATE + GCD_AREA_PAGE + 8, GCD_AREA_PAGE | GCD_CHUNK_MAPPED);
    put(bytes, PRIVATE, cache + 16);
    put(bytes, LIBC, held + 16);
    put(bytes, held + 40, child + 16);
    put(bytes, child + 4200, PRIVATE + GCD_AREA_PAGE + 16);
}

static size_t read_small(void *bytes, uint64_t address, void *into, size_t size)
{
    size_t offset = offset_of(address), left = offset == SIZE_MAX ? 0 : AREA_SIZE - offset % AREA_SIZE;
    size = size < left ? size : left;
    if (size)
        memcpy(into, (const uint8_t *)bytes + offset, size);
    return size;
}

const char *walk_small_process(const uint8_t *bytes, size_t size, gcd_malloc *heaps)
{
    static uint8_t whole[SMALL_PROCESS_SIZE];
    memset(whole, 0, sizeof whole);
    memcpy(whole, bytes, size < sizeof whole ? size : sizeof whole);
    gcd_area *areas = calloc(EP_COUNT_OF(starts), sizeof *areas);
    if (!areas)
        return "out of memory";
    for (size_t i = 0; i < EP_COUNT_OF(starts); i++)
        areas[i] = (gcd_area){starts[i], starts[i] + AREA_SIZE,
                              starts[i] == LIBC ? GCD_AREA_LIBRARY : GCD_AREA_PRIVATE,
                              starts[i] == LIBC ? "libc.so.6" : ""};
    heaps->areas = (gcd_areas){.read = read_small,
                               .context = whole,
                               .all = areas,
                               .count = EP_COUNT_OF(starts),
                               .page_size = GCD_AREA_PAGE};
    gcd_malloc_scan(heaps, NULL, 0, &(gcd_malloc_limits){.memory_bytes = UINT64_MAX, .threads = 1});
    return finish_walk(heaps);
}
