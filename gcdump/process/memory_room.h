/* How much more memory a process can take before the kernel kills or throttles it. */
#ifndef GCD_MEMORY_ROOM_H
#define GCD_MEMORY_ROOM_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct gcd_memory_room {
    bool known;
    uint64_t limit_bytes; /* The lowest limit of its cgroup and those above it; 0 if there is none. */
    uint64_t free_bytes;  /* Under the tightest of those and the machine. Cache that can go is free. */
    uint64_t bound_bytes; /* The limit that leaves `free_bytes`; 0 if that is the machine. */
    bool throttles;       /* That limit is a memory.high, past which the process crawls but lives. */
    bool limit_hidden; /* Its cgroup is out of reach, so the figures are the machine's and may be too high. */
    bool shared;       /* What the caller allocates comes out of the same room. */
} gcd_memory_room;

/* Reads cgroups of version 1 and 2. `proc` is where procfs is mounted; pid 0 is the caller. */
gcd_memory_room gcd_measure_memory_room(const char *proc, pid_t pid);

#endif
