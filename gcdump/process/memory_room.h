/* How much more memory a process can take before the kernel kills or throttles it. */
#ifndef GCD_MEMORY_ROOM_H
#define GCD_MEMORY_ROOM_H

#include "gcdump/process/procfs.h"

/* What is taken to be free under a limit that can be neither seen nor tried. */
#define GCD_BLIND_ROOM ((uint64_t)64 << 20)
/* With no limit in sight, gcd_try_room tries as much again as is needed, up to this. */
#define GCD_LARGEST_TRIAL_MARGIN ((uint64_t)384 << 20)

typedef struct gcd_memory_room {
    bool known;
    uint64_t limit_bytes; /* The lowest limit of its cgroup and those above it; 0 if none is in sight. */
    uint64_t held_bytes;  /* What is charged against that limit now, and cannot be reclaimed. */
    /* Under the tightest of those and the machine, at the processes' next peak. Cache that can go is free. */
    uint64_t free_bytes;
    uint64_t burst_bytes; /* How far above the present that peak lies. */
    /* The part of the free memory that is fit for work that could do without. It also goes by the cgroup's
     * own peak, which counts page cache and processes that have ended. */
    uint64_t spare_bytes;
    uint64_t bound_bytes; /* The limit that leaves `free_bytes`; 0 if that is the machine. */
    ep_cgroup bounding;   /* The group that has it, or else the process's own. */
    bool throttles;       /* That limit is a memory.high, past which the process crawls but lives. */
    bool kills_group;     /* The kernel kills all of the cgroup's processes, or none. */
    bool limit_hidden; /* Its cgroup is out of reach, so the figures are the machine's and may be too high. */
    bool top_hidden;   /* Groups above it are out of sight, and may have limits: see gcd_try_room. */
    bool found_by_trial; /* The bound is one of those. */
    bool shared;         /* What the caller allocates comes out of the same room. */
} gcd_memory_room;

/* Reads cgroups of version 1 and 2. `proc` is where procfs is mounted; pid 0 is the caller. */
gcd_memory_room gcd_measure_memory_room(const char *proc, pid_t pid);

/* Where the top of the caller's own room is hidden, finds out whether `needed` bytes fit there, and lowers
 * the figures if not. It holds that much for a moment, in pages that the kernel drops rather than kill. */
void gcd_try_room(gcd_memory_room *room, uint64_t needed);
/* Lowers another process's room to what that trial found, if the hidden groups are above it too. */
void gcd_share_trial(gcd_memory_room *room, const gcd_memory_room *ours);

/* Whether less than `reserve` is free under the bound of the caller's own room at this instant. It takes
 * microseconds. */
bool gcd_room_is_short(const gcd_memory_room *room, uint64_t reserve);

#endif
