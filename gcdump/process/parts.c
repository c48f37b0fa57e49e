#include "gcdump/process/parts.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "gcdump/heap/facts.h"
#include "gcdump/process/memory_room.h"
#include "gcdump/process/procfs.h"
#include "gcdump/process/smaps.h"

#define KB ((uint64_t)1 << 10)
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
    uint64_t double_mapping_bytes;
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
    if (gcd_split_rss(m->folder, &m->tmpfs_devices, parts)) {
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
    uint64_t cache = gcd_minus(left.files, left.in_memory_files), sum = 0;
    uint64_t shared = gcd_take_bytes(&left.in_memory_files, status_bytes(m->status, "RssShmem"));
    uint64_t mapped = MIN(status_bytes(m->status, "RssFile"), gcd_minus(left.mapped_files, shared));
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
    put_charge(m, GCD_PART_CONTAINER_OTHER, gcd_minus(left.total, sum), &sum);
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
        gcd_minus(m->double_mapping_bytes, gcd_parts_bytes(m->parts, GCD_PART_CODE) +
                                               gcd_parts_bytes(m->parts, GCD_PART_LOADER_HEAPS));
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

void gcd_measure_parts(const char *proc, pid_t pid, gcd_parts *parts)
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
}

bool gcd_attach_parts(pid_t pid, gcd_columns *attachments)
{
    gcd_parts *parts = calloc(1, sizeof *parts);
    if (parts && pid)
        gcd_measure_parts("/proc", pid, parts);
    bool ok = parts && gcd_parts_attach(parts, attachments, GCD_PARTS_ATTACHMENT);
    free(parts);
    return ok;
}
