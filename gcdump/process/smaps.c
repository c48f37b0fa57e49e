/* A mapping of a file says what it is. An anonymous one is told by its neighbours:
 *   an arena of glibc's malloc starts at a multiple of 64 MB, and has an inaccessible tail up to the next;
 *   a thread's stack follows a small guard;
 *   a library's zeroed variables follow its other variables;
 *   CoreCLR reserves what it may need later, keeps that out of cores, and commits it from the start.
 * A block that malloc mapped on its own has no mark, and is left to "other". */
#include "gcdump/process/smaps.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "eventpipe/base/text.h"
#include "gcdump/process/procfs.h"

#define KB ((uint64_t)1 << 10)
#define ARENA_SIZE (65536 * KB)
#define REGION_ALIGNMENT (1024 * KB)
#define LARGEST_GUARD (64 * KB)
#define USUAL_STACK_UNIT (64 * KB)
#define LARGEST_ZEROED_DATA (4096 * KB)

typedef enum place {
    IN_LIBRARIES,
    IN_DATA_FILES,
    IN_SHARED_MEMORY,
    IN_LIBRARY_DATA,
    IN_CODE,
    IN_LOADER_HEAPS,
    IN_STACKS,
    IN_MALLOC,
    IN_GC,
    IN_OTHER,
    PLACE_COUNT,
    UNDECIDED = PLACE_COUNT, /* Anonymous. */
} place;

static const char *const PART_NAMES[PLACE_COUNT] = {
    [IN_LIBRARIES] = GCD_PART_LIBRARIES,
    [IN_DATA_FILES] = GCD_PART_DATA_FILES,
    [IN_SHARED_MEMORY] = GCD_PART_SHARED_MEMORY,
    [IN_LIBRARY_DATA] = GCD_PART_LIBRARY_DATA,
    [IN_CODE] = GCD_PART_CODE,
    [IN_LOADER_HEAPS] = GCD_PART_LOADER_HEAPS,
    [IN_STACKS] = GCD_PART_STACKS,
    [IN_MALLOC] = GCD_PART_MALLOC,
    [IN_GC] = GCD_PART_GC,
    [IN_OTHER] = GCD_PART_OTHER,
};

typedef struct mapping {
    uint64_t start, end, resident;
    place place;
    bool is_accessible, is_writable, is_executable;
    bool is_reserved; /* Anonymous, inaccessible and left out of cores. */
    bool is_marked_as_stack;
} mapping;

typedef struct reading {
    const ep_id_map *tmpfs_devices;
    mapping *mappings;
    size_t count, capacity;
    gcd_part sums[PLACE_COUNT];
    /* The last file's mappings, which mostly lie together, until another file's come. */
    char file[sizeof(gcd_part_member){0}.name];
    uint64_t file_bytes;
    place file_place;
    bool has_double_mapping;
} reading;

static bool is_library(const char *path)
{
    const char *name = basename(path), *dot = strrchr(name, '.');
    return strstr(name, ".so.") ||
           (dot && (strcmp(dot, ".so") == 0 || strcmp(dot, ".dll") == 0 || strcmp(dot, ".exe") == 0));
}

static place place_by_name(reading *from, const mapping *one, const char *path, uint64_t device)
{
    if (!*path || ep_starts_with(path, "[anon:"))
        return one->is_executable ? IN_CODE : UNDECIDED;
    if (strcmp(path, "[heap]") == 0)
        return IN_MALLOC;
    if (ep_starts_with(path, "[stack"))
        return IN_STACKS;
    if (ep_starts_with(path, "[v"))
        return IN_LIBRARIES;
    if (ep_starts_with(path, GCD_DOUBLE_MAPPING)) {
        from->has_double_mapping = true;
        return one->is_executable ? IN_CODE : IN_LOADER_HEAPS;
    }
    if (*path != '/' || ep_starts_with(path, "/memfd:") || ep_starts_with(path, "/SYSV") ||
        strcmp(path, "/dev/zero") == 0 || ep_id_map_find(from->tmpfs_devices, device))
        return IN_SHARED_MEMORY;
    return is_library(path) ? IN_LIBRARIES : IN_DATA_FILES;
}

static void end_file(reading *from)
{
    from->sums[from->file_place].bytes += from->file_bytes;
    gcd_part_add_member(&from->sums[from->file_place], from->file, from->file_bytes, 0);
    from->file_bytes = 0;
}

/* The end of a long path says most. A program is known from a data file only by its executable pages. */
static void enter_file(reading *from, mapping *one, const char *path)
{
    const char *name = path + gcd_minus(strlen(path), sizeof from->file - 1);
    if (strcmp(name, from->file) != 0) {
        end_file(from);
        (void)snprintf(from->file, sizeof from->file, "%s", name);
        from->file_place = one->place;
    }
    if (from->file_place == IN_DATA_FILES && one->is_executable)
        from->file_place = IN_LIBRARIES;
    one->place = from->file_place;
}

static bool add_mapping(reading *from, char *line)
{
    gcd_maps_line parsed;
    if (!gcd_parse_maps_line(line, &parsed) ||
        !ep_array_reserve(&from->mappings, &from->capacity, from->count + 1, sizeof(mapping)))
        return false;
    mapping *one = &from->mappings[from->count++];
    *one = (mapping){.start = parsed.start,
                     .end = parsed.end,
                     .is_accessible = parsed.is_readable || parsed.is_writable || parsed.is_executable,
                     .is_writable = parsed.is_writable,
                     .is_executable = parsed.is_executable};
    char *deleted = strstr(parsed.name, " (deleted)");
    if (deleted)
        *deleted = '\0';
    one->place = place_by_name(from, one, parsed.name, parsed.device);
    if (one->place <= IN_SHARED_MEMORY)
        enter_file(from, one, parsed.name);
    return true;
}

/* A page of a file that the process has written to is its own. */
static void add_figure(reading *from, mapping *one, const char *line)
{
    bool is_file = one->place <= IN_SHARED_MEMORY;
    if (ep_starts_with(line, "Rss:")) {
        *(is_file ? &from->file_bytes : &one->resident) += gcd_keyed_number(line, "Rss") * KB;
    } else if (is_file && ep_starts_with(line, "Anonymous:")) {
        uint64_t written = MIN(gcd_keyed_number(line, "Anonymous") * KB, from->file_bytes);
        from->file_bytes -= written;
        from->sums[one->place == IN_LIBRARIES ? IN_LIBRARY_DATA : IN_OTHER].bytes += written;
    } else if (one->place == UNDECIDED && ep_starts_with(line, "VmFlags:")) {
        one->is_reserved = !one->is_accessible && strstr(line, " dd");
        one->is_marked_as_stack = strstr(line, " nh") != NULL; /* Since Linux 6.7. */
    }
}

/* There can be tens of megabytes of it, so it is not read whole. */
static bool read_mappings(reading *from, const char *folder)
{
    char path[PATH_MAX], *line = NULL;
    size_t capacity = 0;
    (void)snprintf(path, sizeof path, "%s/smaps", folder);
    FILE *file = fopen(path, "re");
    bool ok = file != NULL;
    while (ok && getline(&line, &capacity, file) > 0) {
        *strchrnul(line, '\n') = '\0';
        if (line[strspn(line, "0123456789abcdef")] == '-')
            ok = add_mapping(from, line);
        else if (from->count)
            add_figure(from, &from->mappings[from->count - 1], line);
    }
    end_file(from);
    ok = ok && feof(file) && from->count;
    if (file)
        (void)fclose(file);
    free(line);
    return ok;
}

static uint64_t size_of(const mapping *one)
{
    return one->end - one->start;
}

/* These two give NULL unless the neighbour touches the mapping. */
static const mapping *above(const reading *from, const mapping *one)
{
    return one + 1 < from->mappings + from->count && one[1].start == one->end ? one + 1 : NULL;
}

static const mapping *below(const reading *from, const mapping *one)
{
    return one > from->mappings && one[-1].end == one->start ? one - 1 : NULL;
}

static bool is_barrier(const mapping *one)
{
    return one && one->place == UNDECIDED && !one->is_accessible && !one->is_reserved;
}

static bool is_arena(const reading *from, const mapping *one)
{
    const mapping *tail = above(from, one);
    return one->start % ARENA_SIZE == 0 &&
           (one->end % ARENA_SIZE == 0 || (is_barrier(tail) && tail->end >= roundup(one->end, ARENA_SIZE)));
}

/* Older kernels join a stack with a block that lies above it, which gives it a size of its own. */
static bool is_stack(const reading *from, const mapping *one)
{
    const mapping *guard = below(from, one);
    if (!is_barrier(guard) || size_of(guard) > LARGEST_GUARD)
        return false;
    if (one->is_marked_as_stack || size_of(one) < USUAL_STACK_UNIT || size_of(one) % USUAL_STACK_UNIT == 0)
        return true;
    for (const mapping *other = from->mappings; other < from->mappings + from->count; other++)
        if (other != one && size_of(other) == size_of(one) && is_barrier(below(from, other)))
            return true;
    return false;
}

/* Without the double mapping, loader heaps lie among the JIT's code in the runtime's reservation for both. */
static void place_loader_heaps(reading *from)
{
    for (mapping *first = from->mappings, *last; first < from->mappings + from->count; first = last + 1) {
        bool has_code = false;
        for (last = first;; last++) {
            has_code |= last->place == IN_CODE && below(from, last) && below(from, last)->is_reserved;
            const mapping *next = above(from, last);
            if (!next || is_barrier(next) || size_of(last) > ARENA_SIZE)
                break;
        }
        for (mapping *one = first; has_code && one <= last; one++)
            if (one->place == UNDECIDED && one->is_writable && !is_stack(from, one))
                one->place = IN_LOADER_HEAPS;
    }
}

/* What is committed may be several mappings. Those below the first that can start a region are neighbours. */
static void place_gc(reading *from)
{
    for (mapping *end = from->mappings; end < from->mappings + from->count; end++) {
        mapping *first = end;
        while (end->is_reserved && below(from, first) && first[-1].place == UNDECIDED &&
               first[-1].is_writable && !is_stack(from, first - 1))
            first--;
        bool is_within = below(from, first) && first[-1].is_reserved;
        for (; first < end; first++) {
            is_within |= first->start % REGION_ALIGNMENT == 0 || first + 1 == end;
            first->place = is_within ? IN_GC : UNDECIDED;
        }
    }
}

static place place_by_neighbours(const reading *from, const mapping *one)
{
    const mapping *previous = below(from, one);
    if (is_arena(from, one))
        return IN_MALLOC;
    if (is_stack(from, one))
        return IN_STACKS;

    bool follows_data = previous && previous->place == IN_LIBRARIES && previous->is_writable;
    return follows_data && size_of(one) <= LARGEST_ZEROED_DATA ? IN_LIBRARY_DATA : IN_OTHER;
}

static void add_parts(const reading *from, gcd_parts *parts)
{
    uint64_t rss = 0;
    for (place i = 0; i < PLACE_COUNT; i++)
        rss += from->sums[i].bytes;
    gcd_parts_put(parts, GCD_PART_RSS, NULL, rss);
    gcd_parts_put(parts, GCD_PART_MAPPED_FILES, GCD_PART_RSS,
                  from->sums[IN_LIBRARIES].bytes + from->sums[IN_DATA_FILES].bytes);
    for (place i = 0; i < PLACE_COUNT; i++) {
        const char *parent = i <= IN_DATA_FILES ? GCD_PART_MAPPED_FILES : GCD_PART_RSS;
        gcd_part *part = gcd_parts_put(parts, PART_NAMES[i], parent, from->sums[i].bytes);
        memcpy(part->members, from->sums[i].members, sizeof part->members);
    }
}

bool gcd_split_rss(const char *folder, const ep_id_map *tmpfs_devices, gcd_parts *parts)
{
    reading from = {.tmpfs_devices = tmpfs_devices};
    bool ok = read_mappings(&from, folder);
    if (ok && !from.has_double_mapping)
        place_loader_heaps(&from);
    if (ok)
        place_gc(&from);
    for (const mapping *one = from.mappings; ok && one < from.mappings + from.count; one++)
        if (one->resident)
            from.sums[one->place == UNDECIDED ? place_by_neighbours(&from, one) : one->place].bytes +=
                one->resident;
    if (ok)
        add_parts(&from, parts);
    free(from.mappings);
    return ok;
}
