/* How much more memory this process can take before its cgroup or the machine runs out. Nothing here calls
 * malloc, takes a lock or keeps a descriptor, so it is safe in a stopped world and in a forked walk. */
#ifndef GCRT_DUMP_MEMORY_ROOM_H
#define GCRT_DUMP_MEMORY_ROOM_H

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

/* Where the limits are to be read. */
typedef struct gcrt_memory_limits {
    const char *proc;
    int cgroup_version;    /* 0 if the process has no memory cgroup that it can see. */
    char folder[PATH_MAX]; /* Its cgroup's. */
    size_t mount_length;   /* The start of `folder` that is the highest cgroup in sight. */
} gcrt_memory_limits;

/* `proc` is where procfs is mounted, and is borrowed. */
void gcrt_memory_limits_find(gcrt_memory_limits *limits, const char *proc);

/* In bytes, under the tightest limit, less a margin for the program. Cached files count as room. */
uint64_t gcrt_memory_room(const gcrt_memory_limits *limits);

/* The process's private memory: what a fork may have to copy. */
uint64_t gcrt_private_bytes(const gcrt_memory_limits *limits);

#endif
