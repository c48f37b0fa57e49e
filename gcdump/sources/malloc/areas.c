/* Where the blocks of malloc lie in a process. */
#include "gcdump/sources/malloc/areas.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/io.h"
#include "gcdump/process/procfs.h"

/* A process's addresses, sorted by what they mean to a search for malloc's blocks and for pointers to them.
 * */

#define HIGHEST_ADDRESS ((uint64_t)1 << 48)
/* createdump leaves out the pages that were never written, so a block may go on where the core has nothing.
 */
#define LARGEST_HOLE ((uint64_t)256 << 20)

/* Bits of an entry of pagemap. The shared page of zeros is present, and has neither of the last two. */
#define PAGE_PRESENT ((uint64_t)1 << 63)
#define PAGE_SWAPPED ((uint64_t)1 << 62)
#define PAGE_SHARED_OR_EXCLUSIVE ((uint64_t)1 << 61 | (uint64_t)1 << 56)

static uint64_t page_below(uint64_t address)
{
    return (address < HIGHEST_ADDRESS ? address : HIGHEST_ADDRESS) / GCD_AREA_PAGE * GCD_AREA_PAGE;
}

static bool append(gcd_areas *areas, gcd_area area)
{
    gcd_area *last = areas->count ? &areas->all[areas->count - 1] : NULL;
    if (area.start >= area.end || (last && area.start < last->end))
        return true;
    bool follows = last && last->end == area.start;
    if (follows && area.kind == GCD_AREA_PRIVATE && last->kind == GCD_AREA_LIBRARY)
        area.file = last->file;
    if (follows && area.kind == last->kind &&
        (area.kind == GCD_AREA_PRIVATE || strcmp(area.file, last->file) == 0)) {
        last->end = area.end;
        return true;
    }
    if (!ep_array_reserve(&areas->all, &areas->capacity, areas->count + 1, sizeof area))
        return false;
    areas->all[areas->count++] = area;
    return true;
}

/* Areas come by rising address, so an excluded range that has been passed is dropped. */
static bool add(gcd_areas *areas, gcd_area area)
{
    area.start = page_below(area.start);
    area.end = page_below(area.end);
    for (; areas->excluded_count && page_below(areas->excluded->start) < area.end;
         areas->excluded++, areas->excluded_count--) {
        gcd_area before = area;
        before.end = page_below(areas->excluded->start);
        if (!append(areas, before))
            return false;
        uint64_t end = page_below(page_below(areas->excluded->end - 1) + GCD_AREA_PAGE);
        area.start = end > area.start ? end : area.start;
        if (end > area.end)
            break;
    }
    return append(areas, area);
}

static int by_start(const void *left, const void *right)
{
    const gcd_address_range *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void sort_excluded(gcd_areas *areas)
{
    size_t count = 0;
    for (size_t i = 0; i < areas->excluded_count; i++)
        if (areas->excluded[i].start < areas->excluded[i].end)
            areas->excluded[count++] = areas->excluded[i];
    areas->excluded_count = count;
    if (count)
        qsort(areas->excluded, count, sizeof *areas->excluded, by_start);
}

static gcd_area area_of_file(uint64_t start, uint64_t end, const char *path, bool is_writable, bool is_code)
{
    const char *slash = strrchr(path, '/');
    gcd_area area = {.start = start, .end = end, .kind = GCD_AREA_FILE, .file = slash ? slash + 1 : path};
    if (strstr(path, "memfd:doublemapper"))
        area.kind = is_code ? GCD_AREA_CODE : is_writable ? GCD_AREA_RUNTIME : GCD_AREA_FILE;
    else if (is_writable)
        area.kind = strstr(area.file, ".dll") ? GCD_AREA_RUNTIME : GCD_AREA_LIBRARY;
    return area;
}

/* A library's data follows its code. Any other writable file, or device, is left alone. */
static bool add_mapping(gcd_areas *areas, char *line)
{
    gcd_maps_line parsed;
    if (!gcd_parse_maps_line(line, &parsed) || !parsed.is_readable)
        return true;
    if (*parsed.name != '/')
        return !parsed.is_writable || add(areas, (gcd_area){parsed.start, parsed.end, GCD_AREA_PRIVATE, ""});
    gcd_area area =
        area_of_file(parsed.start, parsed.end, parsed.name, parsed.is_writable, parsed.is_executable);
    const gcd_area *last = areas->count ? &areas->all[areas->count - 1] : NULL;
    if (area.kind == GCD_AREA_LIBRARY && (!parsed.is_private || !last || strcmp(last->file, area.file) != 0))
        area.kind = GCD_AREA_FILE;
    return add(areas, area);
}

bool gcd_areas_of_process(gcd_areas *areas, pid_t pid)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/pagemap", (int)pid);
    areas->pagemap = open(path, O_RDONLY | O_CLOEXEC);
    areas->has_pagemap = areas->pagemap >= 0;
    areas->page_size = (uint64_t)getpagesize();
    sort_excluded(areas);
    char *rest = areas->maps = gcd_read_text(NULL, "/proc/%d/maps", (int)pid);
    for (char *line; (line = strsep(&rest, "\n"));)
        if (!add_mapping(areas, line))
            return false;
    return areas->count > 0;
}

/* The part of the core's segments that lies between two files. */
static bool add_private_segments(gcd_areas *areas, uint64_t start, uint64_t end)
{
    const gcd_core *core = areas->core;
    const gcd_core_segment *segment = gcd_core_segment_from(core, start);
    for (; segment && segment < core->segments + core->segment_count && segment->start < end; segment++) {
        uint64_t from = segment->start > start ? segment->start : start,
                 to = page_below(segment->end) + LARGEST_HOLE;
        if (segment + 1 < core->segments + core->segment_count && segment[1].start < to)
            to = segment[1].start;
        if (!add(areas, (gcd_area){from, to < end ? to : end, GCD_AREA_PRIVATE, ""}))
            return false;
    }
    return true;
}

/* A core does not say which mappings were writable. A library's data is in its last. */
bool gcd_areas_of_core(gcd_areas *areas, const gcd_core *core)
{
    areas->core = core;
    areas->page_size = GCD_AREA_PAGE;
    sort_excluded(areas);
    uint64_t done = 0;
    for (size_t i = 0; i < core->mapping_count; i++) {
        const gcd_core_mapping *mapping = &core->mappings[i];
        const char *path = core->files[mapping->file].path;
        bool is_last = i + 1 == core->mapping_count || strcmp(core->files[mapping[1].file].path, path) != 0;
        bool is_first = i == 0 || strcmp(core->files[mapping[-1].file].path, path) != 0;
        bool may_be_written = (is_last && !is_first) || strstr(path, "/memfd:") || strstr(path, ".dll");
        if (!add_private_segments(areas, done, mapping->start) ||
            !add(areas, area_of_file(mapping->start, mapping->end, path, may_be_written, false)))
            return false;
        done = mapping->end;
    }
    return add_private_segments(areas, done, HIGHEST_ADDRESS) && areas->count > 0;
}

void gcd_areas_free(gcd_areas *areas)
{
    if (areas->has_pagemap)
        close(areas->pagemap);
    free(areas->maps);
    free(areas->all);
    *areas = (gcd_areas){0};
}

static int compare_to_area(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const gcd_area *area = item;
    return (address >= area->end) - (address < area->start);
}

const gcd_area *gcd_area_at(const gcd_areas *areas, uint64_t address)
{
    return areas->count ? bsearch(&address, areas->all, areas->count, sizeof *areas->all, compare_to_area)
                        : NULL;
}

static void read_core_states(const gcd_core *core, uint64_t start, size_t count, uint8_t *states)
{
    uint64_t end = start + count * GCD_AREA_PAGE;
    memset(states, GCD_PAGE_ABSENT, count);
    const gcd_core_segment *segment = gcd_core_segment_from(core, start);
    for (; segment && segment < core->segments + core->segment_count && segment->start < end; segment++) {
        uint64_t from = segment->start > start ? page_below(segment->start + GCD_AREA_PAGE - 1) : start;
        uint64_t to = segment->end < end ? page_below(segment->end) : end;
        if (from < to)
            memset(states + (from - start) / GCD_AREA_PAGE, GCD_PAGE_ELSEWHERE, (to - from) / GCD_AREA_PAGE);
    }
}

static gcd_page_state state_of_entry(uint64_t entry)
{
    if ((entry & PAGE_PRESENT) && (entry & PAGE_SHARED_OR_EXCLUSIVE))
        return GCD_PAGE_RESIDENT;
    return entry & (PAGE_PRESENT | PAGE_SWAPPED) ? GCD_PAGE_ELSEWHERE : GCD_PAGE_ABSENT;
}

void gcd_read_page_states(const gcd_areas *areas, uint64_t start, size_t count, uint8_t *states)
{
    if (areas->core) {
        read_core_states(areas->core, start, count, states);
        return;
    }
    memset(states, GCD_PAGE_ELSEWHERE, count);
    uint64_t entries[2048], parts = areas->page_size / GCD_AREA_PAGE, first = start / GCD_AREA_PAGE;
    for (size_t done = 0; areas->has_pagemap && done < count;) {
        uint64_t page = (first + done) / parts, wanted = (first + count - 1) / parts - page + 1;
        wanted = wanted < EP_COUNT_OF(entries) ? wanted : EP_COUNT_OF(entries);
        if (ep_pread_whole(areas->pagemap, entries, wanted * 8, page * 8) != (ssize_t)(wanted * 8))
            return;
        for (uint64_t i = 0; i < wanted; i++)
            for (; done < count && first + done < (page + i + 1) * parts; done++)
                states[done] = (uint8_t)state_of_entry(entries[i]);
    }
}

bool gcd_areas_read(const gcd_areas *areas, uint64_t address, void *bytes, size_t size)
{
    if (!gcd_area_at(areas, address))
        return false;
    for (size_t done = 0, part; done < size; done += part) {
        uint8_t state;
        part = GCD_AREA_PAGE - (address + done) % GCD_AREA_PAGE;
        part = part < size - done ? part : size - done;
        gcd_read_page_states(areas, page_below(address + done), 1, &state);
        if (state == GCD_PAGE_ABSENT)
            memset((uint8_t *)bytes + done, 0, part);
        else if (areas->read(areas->context, address + done, (uint8_t *)bytes + done, part) != part)
            return false;
    }
    return true;
}

/* The main arena is a variable of libc's, and its one heap grows by brk. Every other heap is aligned to 64
 * MB, and starts with a header that names its arena. Nothing is believed unless the arenas' own sums agree
 * with it. */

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

static int heaps_by_start(const void *left, const void *right)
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
    qsort(arenas->heaps, arenas->heap_count, sizeof *arenas->heaps, heaps_by_start);
    return do_heaps_agree(areas, arenas) ? GCD_ARENAS_FOUND : GCD_ARENAS_DISAGREE;
}

void gcd_arenas_free(gcd_arenas *arenas)
{
    free(arenas->all);
    free(arenas->heaps);
    *arenas = (gcd_arenas){0};
}
