#include "gcdump/process/memory_room.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gcdump/process/procfs.h"

/* Version 1 writes "no limit" as a number near 2^63. */
#define NO_LIMIT (UINT64_C(1) << 60)

typedef struct cgroup_version {
    const char *file_system, *limit_file, *usage_file;
    const char *inactive_key, *active_key, *mapped_key; /* Of file cache, in memory.stat. */
} cgroup_version;

static const cgroup_version VERSION_1 = {"cgroup",
                                         "memory.limit_in_bytes",
                                         "memory.usage_in_bytes",
                                         "total_inactive_file",
                                         "total_active_file",
                                         "total_mapped_file"};
static const cgroup_version VERSION_2 = {"cgroup2",       "memory.max",  "memory.current",
                                         "inactive_file", "active_file", "file_mapped"};

typedef struct cgroup {
    const cgroup_version *version;
    char path[PATH_MAX];  /* Within the hierarchy. The top is "". */
    char mount[PATH_MAX]; /* The folder that stands for the first `mount_depth` bytes of the path. */
    size_t mount_depth;
} cgroup;

static uint64_t minus(uint64_t from, uint64_t taken)
{
    return from > taken ? from - taken : 0;
}

static bool lists_memory(char *names)
{
    for (const char *name; (name = strsep(&names, ","));) {
        if (strcmp(name, "memory") == 0)
            return true;
    }
    return false;
}

static const char *without_lone_slash(const char *path)
{
    return strcmp(path, "/") == 0 ? "" : path;
}

static bool lies_within(const char *path, const char *top)
{
    size_t length = strlen(top);
    return strncmp(path, top, length) == 0 && (path[length] == '\0' || path[length] == '/') &&
           strncmp(path + length, "/..", 3) != 0;
}

/* Where both versions are mounted, memory is version 1's if it lists the controller. */
static bool read_membership(const char *process_folder, cgroup *group)
{
    char *lines = gcd_read_text(NULL, "%s/cgroup", process_folder);
    *group = (cgroup){0};
    for (char *rest = lines, *line; group->version != &VERSION_1 && (line = strsep(&rest, "\n"));) {
        (void)strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (!line || (*controllers && !lists_memory(controllers)))
            continue;
        group->version = *controllers ? &VERSION_1 : &VERSION_2;
        (void)snprintf(group->path, sizeof group->path, "%s", without_lone_slash(line));
    }
    free(lines);
    return group->version != NULL;
}

/* mountinfo writes a space or a backslash as three octal digits, and systemd's names hold backslashes. */
static char *unescape(char *text)
{
    char *out = text;
    for (const char *in = text; *in; out++) {
        bool escaped = in[0] == '\\' && strspn(in + 1, "01234567") >= 3;
        *out = (char)(escaped ? (in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0') : *in);
        in += escaped ? 4 : 1;
    }
    *out = '\0';
    return text;
}

static bool use_mount(char *line, const char *root, cgroup *group)
{
    enum {
        MOUNTED_PART = 3,
        MOUNT_POINT,
        MOUNT_FIELDS = MOUNT_POINT + 2
    };
    enum {
        TYPE,
        OPTIONS = 2,
        SYSTEM_FIELDS
    };
    char *mount[MOUNT_FIELDS];
    char *system[SYSTEM_FIELDS];
    char *dash = strstr(line, " - ");
    if (!dash || gcd_split_fields(dash + 3, system, SYSTEM_FIELDS) < SYSTEM_FIELDS ||
        gcd_split_fields(line, mount, MOUNT_FIELDS) < MOUNT_FIELDS)
        return false;
    if (strcmp(system[TYPE], group->version->file_system) != 0 ||
        (group->version == &VERSION_1 && !lists_memory(system[OPTIONS])))
        return false;
    const char *top = without_lone_slash(unescape(mount[MOUNTED_PART]));
    group->mount_depth = strlen(top);
    return lies_within(group->path, top) &&
           snprintf(group->mount, PATH_MAX, "%s%s", root, unescape(mount[MOUNT_POINT])) < PATH_MAX &&
           access(group->mount, F_OK) == 0;
}

/* Looks among the mounts of one process, whose files lie below `root`. */
static bool find_mount(const char *process_folder, const char *root, cgroup *group)
{
    char *lines = gcd_read_text(NULL, "%s/mountinfo", process_folder);
    bool found = false;
    for (char *rest = lines, *line; !found && (line = strsep(&rest, "\n"));)
        found = use_mount(line, root, group);
    free(lines);
    return found;
}

static char *read_setting(const cgroup *group, const char *file)
{
    return gcd_read_text(NULL, "%s%s/%s", group->mount, group->path + group->mount_depth, file);
}

/* 0 for "max", and for a file that is missing. */
static uint64_t read_number(const cgroup *group, const char *file)
{
    char *text = read_setting(group, file);
    uint64_t number = text ? strtoull(text, NULL, 10) : 0;
    free(text);
    return number;
}

static void apply_limit(const cgroup *group, const cgroup *ours, gcd_memory_room *room)
{
    const cgroup_version *version = group->version;
    char *statistics = read_setting(group, "memory.stat");
    uint64_t limit = read_number(group, version->limit_file);
    uint64_t inherited = gcd_keyed_number(statistics, "hierarchical_memory_limit");
    if (inherited != 0 && inherited < limit)
        limit = inherited;
    /* Mapped files are mostly running code, which the process cannot do without. */
    uint64_t cache = gcd_keyed_number(statistics, version->inactive_key) +
                     minus(gcd_keyed_number(statistics, version->active_key),
                           gcd_keyed_number(statistics, version->mapped_key));
    free(statistics);
    if (limit == 0 || limit >= NO_LIMIT)
        return;

    if (room->limit_bytes == 0 || limit < room->limit_bytes)
        room->limit_bytes = limit;
    uint64_t free_bytes = minus(limit, minus(read_number(group, version->usage_file), cache));
    if (room->known && free_bytes >= room->free_bytes)
        return;
    room->known = true;
    room->free_bytes = free_bytes;
    room->shared = ours->version == version && lies_within(ours->path, group->path);
}

static gcd_memory_room machine_room(const char *proc)
{
    char *figures = gcd_read_text(NULL, "%s/meminfo", proc);
    gcd_memory_room room = {.known = gcd_keyed_text(figures, "MemAvailable") != NULL,
                            .free_bytes = gcd_keyed_number(figures, "MemAvailable") * 1024,
                            .shared = true};
    free(figures);
    return room;
}

gcd_memory_room gcd_measure_memory_room(const char *proc, pid_t pid)
{
    char our_folder[PATH_MAX / 2];
    char folder[PATH_MAX / 2];
    char root[PATH_MAX];
    (void)snprintf(our_folder, sizeof our_folder, "%s/self", proc);
    (void)snprintf(folder, sizeof folder, pid ? "%s/%d" : "%s/self", proc, pid);
    (void)snprintf(root, sizeof root, "%s/root", folder);

    gcd_memory_room room = machine_room(proc);
    cgroup group;
    cgroup ours;
    (void)read_membership(our_folder, &ours);
    /* From a container beside the process's own, its cgroup shows only among its own mounts. */
    if (!read_membership(folder, &group) ||
        !(find_mount(our_folder, "", &group) || find_mount(folder, root, &group)))
        return room;
    for (;;) {
        apply_limit(&group, &ours, &room);
        char *last_part = strrchr(group.path + group.mount_depth, '/');
        if (!last_part)
            return room;
        *last_part = '\0';
    }
}
