#include "gcdump/process/memory_room.h"

#include <stdlib.h>

#include "gcdump/process/cgroup.h"
#include "gcdump/process/procfs.h"

/* Version 1 writes "no limit" as a number near 2^63. */
#define NO_LIMIT (UINT64_C(1) << 60)

typedef struct file_names {
    const char *limit, *usage;
    const char *inactive_key, *active_key, *mapped_key; /* Of file cache, in memory.stat. */
} file_names;

static const file_names VERSION_1 = {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file",
                                     "total_active_file", "total_mapped_file"};
static const file_names VERSION_2 = {"memory.max", "memory.current", "inactive_file", "active_file",
                                     "file_mapped"};

static uint64_t minus(uint64_t from, uint64_t taken)
{
    return from > taken ? from - taken : 0;
}

static uint64_t lower_limit(uint64_t one, uint64_t other)
{
    return one == 0 || (other != 0 && other < one) ? other : one;
}

static void apply_limits(const gcd_cgroup *group, const gcd_cgroup *ours, gcd_memory_room *room)
{
    const file_names *names = group->version == 1 ? &VERSION_1 : &VERSION_2;
    char *statistics = gcd_cgroup_text(group, "memory.stat");
    uint64_t limit = lower_limit(gcd_cgroup_number(group, names->limit),
                                 gcd_keyed_number(statistics, "hierarchical_memory_limit"));
    /* Mapped files are mostly running code, which the process cannot do without. */
    uint64_t cache = gcd_keyed_number(statistics, names->inactive_key) +
                     minus(gcd_keyed_number(statistics, names->active_key),
                           gcd_keyed_number(statistics, names->mapped_key));
    free(statistics);
    uint64_t bound = lower_limit(limit, gcd_cgroup_number(group, "memory.high"));
    if (bound == 0 || bound >= NO_LIMIT)
        return;

    room->limit_bytes = lower_limit(room->limit_bytes, bound);
    uint64_t free_bytes = minus(bound, minus(gcd_cgroup_number(group, names->usage), cache));
    if (room->known && free_bytes >= room->free_bytes)
        return;
    room->known = true;
    room->free_bytes = free_bytes;
    room->bound_bytes = bound;
    room->throttles = bound != limit;
    room->shared = gcd_cgroup_contains(group, ours);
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
    gcd_memory_room room = machine_room(proc);
    gcd_cgroup group;
    gcd_cgroup ours;
    (void)gcd_cgroup_find(proc, 0, "memory", &ours);
    bool found = gcd_cgroup_find(proc, pid, "memory", &group);
    room.limit_hidden = !found && *group.path;
    for (bool more = found; more; more = gcd_cgroup_go_up(&group))
        apply_limits(&group, &ours, &room);
    return room;
}
