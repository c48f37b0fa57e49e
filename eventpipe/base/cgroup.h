/* Finds a process's control group, of version 1 or 2, and reads its memory. Nothing here calls malloc, takes
 * a lock or keeps a descriptor, so it is safe in a stopped world and in a forked walk. */
#ifndef EP_CGROUP_H
#define EP_CGROUP_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Version 1 writes "no limit" as a number near 2^63. */
#define EP_NO_LIMIT (UINT64_C(1) << 60)

typedef struct ep_cgroup {
    int version;          /* 0 if the process's membership cannot be read. */
    char path[PATH_MAX];  /* Within the hierarchy. The top is "". */
    char mount[PATH_MAX]; /* The folder that stands for the first `mount_depth` bytes of the path. */
    size_t mount_depth;
    /* For a mount of another process: its root, and what opens a path in there. Otherwise NULL. */
    int (*open_in_root)(const char *root, const char *path, int flags);
    char root[PATH_MAX];
} ep_cgroup;

/* Starts the group anew as the one in which `controller` ("memory", "cpu") governs a process. `process` is
 * that one's folder within `proc`, where procfs is mounted: "self", or a pid. */
bool ep_cgroup_read_membership(ep_cgroup *group, const char *proc, const char *process,
                               const char *controller);
/* Looks for the group's files among the mounts of a process. */
bool ep_cgroup_find_mount(ep_cgroup *group, const char *proc, const char *process, const char *controller);
bool ep_cgroup_contains(const ep_cgroup *group, const ep_cgroup *member);

/* In these, a `depth` picks the group or one above it: that of so many bytes of the path. */

/* Moves to the parent. False at the highest group that is in sight. */
bool ep_cgroup_go_up(const ep_cgroup *group, size_t *depth);
/* For reading; -1 with errno set on failure. */
int ep_cgroup_open(const ep_cgroup *group, size_t depth, const char *file);

typedef struct ep_cgroup_memory {
    uint64_t
        limit; /* Past which the kernel kills. In version 1 it counts the limits that are out of sight. */
    uint64_t bound; /* The same, or a memory.high below it. Each is EP_NO_LIMIT or more if there is none. */
    uint64_t usage;
    uint64_t inactive_files, active_files, mapped_files;
} ep_cgroup_memory;

/* False if the process lacks the means to look, so that nothing is known. */
bool ep_cgroup_read_memory(const ep_cgroup *group, size_t depth, ep_cgroup_memory *memory);
const char *ep_cgroup_usage_file(const ep_cgroup *group);
/* The usage that cannot be reclaimed. `spare_files` is the part of the mapped files that can. */
uint64_t ep_cgroup_held_bytes(const ep_cgroup_memory *memory, uint64_t spare_files);

/* Opens "<proc>/<process>/<file>". `process` may be "". */
int ep_open_in_proc(const char *proc, const char *process, const char *file);
/* For each key, the number after it at the start of a line; a value with no such number is left as it is. It
 * closes the descriptor. For -1 it goes by errno: false if the process lacks the means to look. */
bool ep_take_numbers(int fd, const char *const *keys, uint64_t *values, size_t count);

#endif
