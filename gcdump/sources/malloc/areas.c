#include "gcdump/sources/malloc/areas.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/io.h"
#include "gcdump/process/procfs.h"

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
