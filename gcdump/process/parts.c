/* What a process and its container take, as /proc and the cgroup show it. */
#include "gcdump/process/parts.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "eventpipe/base/text.h"
#include "gcdump/heap/facts.h"
#include "gcdump/process/memory_room.h"
#include "gcdump/process/procfs.h"

/* A mapping of a file says what it is. An anonymous one is told by its neighbours:
 *   an arena of glibc's malloc starts at a multiple of 64 MB, and has an inaccessible tail up to the next;
 *   a thread's stack follows a small guard;
 *   a library's zeroed variables follow its other variables;
 *   CoreCLR reserves what it may need later, keeps that out of cores, and commits it from the start.
 * A block that malloc mapped on its own has no mark, and is left to "other". */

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
    uint64_t range_bytes, largest_range; /* See gcd_process_largest_range. */
} reading;

static bool is_library(const char *path)
{
    const char *name = basename(path), *dot = strrchr(name, '.');
    return strstr(name, ".so.") ||
           (dot && (strcmp(dot, ".so") == 0 || strcmp(dot, ".dll") == 0 || strcmp(dot, ".exe") == 0));
}

/* The file in which CoreCLR keeps code and loader heaps, to map them once for running and once for writing.
 */
#define GCD_DOUBLE_MAPPING "/memfd:doublemapper"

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
    const char *name = path + ep_minus(strlen(path), sizeof from->file - 1);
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
    if (from->count == 1 || one[-1].end != one->start || !one[-1].is_writable)
        from->range_bytes = 0;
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
    from->range_bytes += (gcd_keyed_number(line, "Anonymous") + gcd_keyed_number(line, "Swap")) * KB;
    from->largest_range = MAX(from->largest_range, from->range_bytes);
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

/* Adds the RSS and its parts. `folder` is the process's in procfs, and `tmpfs_devices` is a set of dev_t.
 * False, with nothing added, if the mappings cannot be read. */
static bool split_rss(const char *folder, const ep_id_map *tmpfs_devices, gcd_parts *parts,
                      uint64_t *largest_range)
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
    *largest_range = ok ? from.largest_range : 0;
    free(from.mappings);
    return ok;
}

uint64_t gcd_process_largest_range(pid_t pid)
{
    char folder[32];
    (void)snprintf(folder, sizeof folder, "/proc/%d", pid);
    reading from = {.tmpfs_devices = &(ep_id_map){0}};
    bool ok = read_mappings(&from, folder);
    free(from.mappings);
    return ok ? from.largest_range : 0;
}

/* What a process and its container take, as /proc and the cgroup show it. */

/* A container may have a shell and an init process besides its program. More than that, or without a limit
 * even a few more small ones, and the cgroup is a whole session's. */
#define MOST_UNRELATED_BYTES (16384 * KB)
#define MOST_UNRELATED_PROCESSES 2U
#define MOST_ENTRIES 20000U /* Of descriptors, of threads and of processes, to look at. */
#define MOST_ANCESTORS 16U

typedef struct measuring {
    const char *proc;
    pid_t pid;
    char folder[PATH_MAX / 2];
    char *status;
    ep_id_map tmpfs_devices, seen_inodes;
    uint64_t double_mapping_bytes, largest_range;
    gcd_part open_tmpfs_files, neighbours; /* For their members. */
    uint64_t neighbours_shared_bytes, unrelated_bytes, unrelated_count, our_bytes;
    gcd_parts *parts;
} measuring;

static uint64_t status_bytes(const char *status, const char *key)
{
    return gcd_keyed_number(status, key) * KB;
}

static void find_tmpfs_devices(measuring *m)
{
    char *lines = gcd_read_text(NULL, "%s/mountinfo", m->folder), *fields[4], *colon;
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        if (!strstr(line, " - tmpfs ") || gcd_split_fields(line, fields, 4) < 4)
            continue;
        unsigned major = (unsigned)strtoul(fields[2], &colon, 10);
        (void)ep_id_map_add(&m->tmpfs_devices,
                            makedev(major, (unsigned)strtoul(colon + (*colon == ':'), NULL, 10)), 0);
    }
    free(lines);
}

static void visit_entries(measuring *m, const char *name,
                          void (*visit)(measuring *m, int folder, const char *entry))
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", m->folder, name);
    DIR *folder = opendir(path);
    const struct dirent *entry;
    for (unsigned i = 0; folder && i < MOST_ENTRIES && (entry = readdir(folder)); i++)
        if (*entry->d_name != '.')
            visit(m, dirfd(folder), entry->d_name);
    if (folder)
        closedir(folder);
}

/* It asks for cached figures only, because a network file system may never answer. */
static void visit_descriptor(measuring *m, int folder, const char *entry)
{
    char path[PATH_MAX] = "";
    struct statx file;
    if (readlinkat(folder, entry, path, sizeof path - 1) <= 0 || *path != '/' ||
        statx(folder, entry, AT_STATX_DONT_SYNC, STATX_BLOCKS | STATX_INO, &file) != 0)
        return;
    if (ep_starts_with(path, GCD_DOUBLE_MAPPING))
        m->double_mapping_bytes = MAX(m->double_mapping_bytes, file.stx_blocks * 512);
    else if ((ep_starts_with(path, "/memfd:") ||
              ep_id_map_find(&m->tmpfs_devices, makedev(file.stx_dev_major, file.stx_dev_minor))) &&
             !ep_id_map_find(&m->seen_inodes, file.stx_ino) &&
             ep_id_map_add(&m->seen_inodes, file.stx_ino, 0))
        gcd_part_add_member(&m->open_tmpfs_files, path, file.stx_blocks * 512, 0);
}

static gcd_part *part_named(const measuring *m, const char *name)
{
    return gcd_parts_put(m->parts, name, GCD_PART_RSS, gcd_parts_bytes(m->parts, name));
}

/* The server GC has a thread for each of its heaps. */
static void visit_thread(measuring *m, int folder, const char *entry)
{
    (void)folder;
    char *name = gcd_read_text(NULL, "%s/task/%s/comm", m->folder, entry);
    if (name && ep_starts_with(name, ".NET Server GC"))
        part_named(m, GCD_PART_GC)->count++;
    free(name);
}

/* Only these variables, and only with a number for a value, so that no secret reaches the dump. */
static bool is_setting(const char *variable, const char *const *names)
{
    const char *value = strchr(variable, '=');
    if (!value || strlen(value) > 20 || value[1 + strspn(value + 1, "0123456789abcdefABCDEFx")])
        return false;
    for (; *names; names++)
        if (ep_starts_with(variable, *names) && variable + strlen(*names) == value)
            return true;
    return false;
}

static void note_setting(gcd_part *part, const char *variable)
{
    size_t length = strlen(part->note);
    if (length + strlen(variable) + 1 < sizeof part->note)
        (void)snprintf(part->note + length, sizeof part->note - length, "%s%s", length ? " " : "", variable);
}

static void note_settings(const measuring *m)
{
    static const char *const of_gc[] = {"gcServer",         "GCgen0size",  "GCgen0MaxBudget",
                                        "GCConserveMemory", "GCHeapCount", "GCDynamicAdaptationMode",
                                        "GCHeapHardLimit",  "GCRetainVM",  NULL};
    static const char *const of_malloc[] = {"MALLOC_ARENA_MAX", "MALLOC_TRIM_THRESHOLD_",
                                            "MALLOC_MMAP_THRESHOLD_", "MALLOC_TOP_PAD_", NULL};
    size_t size = 0;
    char *variables = gcd_read_text(&size, "%s/environ", m->folder);
    for (const char *one = variables; one && one < variables + size; one += strlen(one) + 1) {
        bool is_dotnets = ep_starts_with(one, "DOTNET_") || ep_starts_with(one, "COMPlus_");
        if (is_dotnets && is_setting(strchr(one, '_') + 1, of_gc))
            note_setting(part_named(m, GCD_PART_GC), one);
        else if (is_setting(one, of_malloc))
            note_setting(part_named(m, GCD_PART_MALLOC), one);
    }
    free(variables);
}

static void measure_process(measuring *m)
{
    gcd_parts *parts = m->parts;
    if (split_rss(m->folder, &m->tmpfs_devices, parts, &m->largest_range)) {
        part_named(m, GCD_PART_STACKS)->count = gcd_keyed_number(m->status, "Threads");
        visit_entries(m, "task", visit_thread);
        note_settings(m);
    } else {
        uint64_t rss = status_bytes(m->status, "VmRSS"), files = MIN(rss, status_bytes(m->status, "RssFile"));
        gcd_parts_put(parts, GCD_PART_RSS, NULL, rss);
        gcd_parts_put(parts, GCD_PART_MAPPED_FILES, GCD_PART_RSS, files);
        gcd_part *rest = gcd_parts_put(parts, GCD_PART_UNSPLIT, GCD_PART_RSS, rss - files);
        GCD_SET_TEXT(rest->note, ep_text_of("the process's mappings were hidden from gcdump's user"));
    }
    gcd_parts_put(parts, GCD_PART_SWAP, NULL, status_bytes(m->status, "VmSwap"));
}

static bool descends_from_target(const measuring *m, const char *status)
{
    uint64_t parent = gcd_keyed_number(status, "PPid");
    for (unsigned i = 0; i < MOST_ANCESTORS && parent && parent != (uint64_t)m->pid; i++) {
        char *parents_status = gcd_read_text(NULL, "%s/%ju/status", m->proc, (uintmax_t)parent);
        parent = gcd_keyed_number(parents_status, "PPid");
        free(parents_status);
    }
    return parent == (uint64_t)m->pid;
}

static void add_neighbour(measuring *m, pid_t pid)
{
    char *status = gcd_read_text(NULL, "%s/%d/status", m->proc, pid), name[64];
    const char *line = gcd_keyed_text(status, "Name");
    uint64_t own = status_bytes(status, "RssAnon"), shared = status_bytes(status, "RssShmem");
    if (line && pid == getpid()) {
        m->our_bytes = own;
    } else if (line) {
        (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(line, "\n"), line);
        gcd_part_add_member(&m->neighbours, name, own + shared, 1);
        m->neighbours.count++;
        m->neighbours_shared_bytes += shared;
        if (m->unrelated_bytes <= MOST_UNRELATED_BYTES && !descends_from_target(m, status)) {
            m->unrelated_bytes += own;
            m->unrelated_count++;
        }
    }
    free(status);
}

static void find_neighbours(measuring *m, const ep_cgroup *group)
{
    char *lines = gcd_cgroup_text(group, "cgroup.procs");
    for (char *rest = lines, *line; m->neighbours.count < MOST_ENTRIES && (line = strsep(&rest, "\n"));) {
        pid_t pid = (pid_t)strtol(line, NULL, 10);
        if (pid > 0 && pid != m->pid)
            add_neighbour(m, pid);
    }
    free(lines);
}

/* What the kernel charges a cgroup. Files include those in memory, and so do mapped files. */
typedef struct charge {
    uint64_t total, anonymous, files, in_memory_files, mapped_files, kernel, kernel_caches;
} charge;

static charge charge_of_version_1(const ep_cgroup *group, const char *figures)
{
    return (charge){.total = gcd_cgroup_number(group, "memory.usage_in_bytes"),
                    .anonymous = gcd_keyed_number(figures, "total_rss"),
                    .files = gcd_keyed_number(figures, "total_cache"),
                    .in_memory_files = gcd_keyed_number(figures, "total_shmem"),
                    .mapped_files = gcd_keyed_number(figures, "total_mapped_file"),
                    .kernel = gcd_cgroup_number(group, "memory.kmem.usage_in_bytes")};
}

/* Before Linux 5.18 there is no sum for the kernel. That sum leaves out sockets. */
static charge charge_of_version_2(const ep_cgroup *group, const char *figures)
{
    uint64_t kernel = gcd_keyed_number(figures, "kernel_stack") + gcd_keyed_number(figures, "pagetables") +
                      gcd_keyed_number(figures, "percpu") + gcd_keyed_number(figures, "slab");
    kernel = MAX(kernel, gcd_keyed_number(figures, "kernel")) + gcd_keyed_number(figures, "sock");
    uint64_t caches = MIN(kernel, gcd_keyed_number(figures, "slab_reclaimable"));
    return (charge){.total = gcd_cgroup_number(group, "memory.current"),
                    .anonymous = gcd_keyed_number(figures, "anon"),
                    .files = gcd_keyed_number(figures, "file"),
                    .in_memory_files = gcd_keyed_number(figures, "shmem"),
                    .mapped_files = gcd_keyed_number(figures, "file_mapped"),
                    .kernel = kernel - caches,
                    .kernel_caches = caches};
}

static gcd_part *put_charge(const measuring *m, const char *name, uint64_t bytes, uint64_t *sum)
{
    *sum += bytes;
    return gcd_parts_put(m->parts, name, GCD_PART_CONTAINER, bytes);
}

/* The kernel updates its figures in batches, so their sum may pass its total by a little. */
static void split_charge(const measuring *m, charge left, int version, uint64_t unloaded_code)
{
    gcd_part *container = gcd_parts_put(m->parts, GCD_PART_CONTAINER, NULL, 0);
    uint64_t cache = ep_minus(left.files, left.in_memory_files), sum = 0;
    uint64_t shared = gcd_take_bytes(&left.in_memory_files, status_bytes(m->status, "RssShmem"));
    uint64_t mapped = MIN(status_bytes(m->status, "RssFile"), ep_minus(left.mapped_files, shared));
    uint64_t own = gcd_take_bytes(&left.anonymous, status_bytes(m->status, "RssAnon")) + shared +
                   gcd_take_bytes(&cache, mapped);
    put_charge(m, GCD_PART_PROCESS, own, &sum);
    put_charge(m, GCD_PART_UNLOADED_CODE, gcd_take_bytes(&left.in_memory_files, unloaded_code), &sum);
    put_charge(m, GCD_PART_GCDUMP, gcd_take_bytes(&left.anonymous, m->our_bytes), &sum);
    gcd_part *others =
        put_charge(m, GCD_PART_OTHER_PROCESSES,
                   left.anonymous + gcd_take_bytes(&left.in_memory_files, m->neighbours_shared_bytes), &sum);
    others->count = m->neighbours.count;
    memcpy(others->members, m->neighbours.members, sizeof others->members);
    put_charge(m, GCD_PART_PAGE_CACHE, cache, &sum);
    gcd_part *tmpfs = put_charge(m, GCD_PART_TMPFS, left.in_memory_files, &sum);
    memcpy(tmpfs->members, m->open_tmpfs_files.members, sizeof tmpfs->members);
    put_charge(m, GCD_PART_KERNEL, left.kernel, &sum);
    if (version == 2)
        put_charge(m, GCD_PART_KERNEL_CACHES, left.kernel_caches, &sum);
    put_charge(m, GCD_PART_CONTAINER_OTHER, ep_minus(left.total, sum), &sum);
    container->bytes = sum;
    bool is_shared =
        m->unrelated_bytes > MOST_UNRELATED_BYTES || (m->unrelated_count > MOST_UNRELATED_PROCESSES &&
                                                      !gcd_measure_memory_room(m->proc, m->pid).limit_bytes);
    container->flags = is_shared ? GCD_PART_IS_SHARED : 0;
}

/* Unloaded code leaves the RSS, but its pages stay in the double mapping's file. */
static void measure_container(measuring *m)
{
    visit_entries(m, "fd", visit_descriptor);
    uint64_t unloaded_code =
        ep_minus(m->double_mapping_bytes,
                 gcd_parts_bytes(m->parts, GCD_PART_CODE) + gcd_parts_bytes(m->parts, GCD_PART_LOADER_HEAPS));
    ep_cgroup group;
    char *figures =
        gcd_cgroup_find(m->proc, m->pid, "memory", &group) ? gcd_cgroup_text(&group, "memory.stat") : NULL;
    charge charged = !figures
                         ? (charge){0}
                         : (group.version == 1 ? charge_of_version_1 : charge_of_version_2)(&group, figures);
    free(figures);
    if (charged.total) {
        find_neighbours(m, &group);
        split_charge(m, charged, group.version, unloaded_code);
    } else if (m->double_mapping_bytes) {
        gcd_parts_put(m->parts, GCD_PART_UNLOADED_CODE, NULL, unloaded_code);
    }
}

uint64_t gcd_measure_parts(const char *proc, pid_t pid, gcd_parts *parts)
{
    measuring m = {.proc = proc, .pid = pid, .parts = parts};
    parts->count = 0;
    (void)snprintf(m.folder, sizeof m.folder, "%s/%d", proc, pid);
    m.status = gcd_read_text(NULL, "%s/status", m.folder);
    if (status_bytes(m.status, "VmRSS")) {
        find_tmpfs_devices(&m);
        measure_process(&m);
        measure_container(&m);
    }
    free(m.status);
    ep_id_map_free(&m.tmpfs_devices);
    ep_id_map_free(&m.seen_inodes);
    return m.largest_range;
}

bool gcd_attach_parts(pid_t pid, gcd_columns *attachments, uint64_t *largest_range)
{
    gcd_parts *parts = calloc(1, sizeof *parts);
    *largest_range = parts && pid ? gcd_measure_parts("/proc", pid, parts) : 0;
    bool ok = parts && gcd_parts_attach(parts, attachments, GCD_PARTS_ATTACHMENT);
    free(parts);
    return ok;
}
