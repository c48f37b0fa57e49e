#include "gcdump/process/memory_room.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gcdump/base/units.h"
#include "gcdump/process/procfs.h"

/* The kernel's fixed number for the cgroup namespace that hides nothing. */
#define FIRST_CGROUP_NAMESPACE 0xEFFFFFFBU
#define RECLAIM_BATCH ((uint64_t)6 << 20)
#define TRIAL_STEP ((size_t)1 << 20)

enum {
    MOST_NEIGHBOURS = 256,
    SPARE_PART = 2,
    SPARE_PART_IF_ALL_DIE = 4,
};

/* Measuring. */

typedef struct usage {
    ep_cgroup_memory memory;
    uint64_t held, peak;
} usage;

/* `own_files` is what the caller has mapped, if it is in the group: a core, or its spill. */
static usage read_usage(const ep_cgroup *group, uint64_t own_files)
{
    usage used = {
        .peak = gcd_cgroup_number(group, group->version == 1 ? "memory.max_usage_in_bytes" : "memory.peak")};
    (void)ep_cgroup_read_memory(group, strlen(group->path), &used.memory);
    used.held = ep_cgroup_held_bytes(&used.memory, own_files);
    return used;
}

static uint64_t own_mapped_files(const char *proc)
{
    char *status = gcd_read_text(NULL, "%s/self/status", proc);
    uint64_t bytes = gcd_keyed_number(status, "RssFile") * 1024;
    free(status);
    return bytes;
}

/* The cgroup's peak alone is mostly cache that is long gone, or an earlier dump of ours. So it only bounds
 * what its processes' own peaks add up to. */
static uint64_t measure_burst(const char *proc, const ep_cgroup *group)
{
    char *members = gcd_cgroup_text(group, "cgroup.procs"), *rest = members;
    uint64_t burst = 0;
    for (int i = 0; i < MOST_NEIGHBOURS && rest; i++) {
        long pid = strtol(strsep(&rest, "\n"), NULL, 10);
        char *status = pid > 0 && pid != getpid() ? gcd_read_text(NULL, "%s/%ld/status", proc, pid) : NULL;
        burst += ep_minus(gcd_keyed_number(status, "VmHWM"), gcd_keyed_number(status, "VmRSS")) * 1024;
        free(status);
    }
    free(members);
    usage used = read_usage(group, 0);
    return used.peak ? MIN(burst, ep_minus(used.peak, used.held)) : burst;
}

static uint64_t spare_part(const gcd_memory_room *room, uint64_t bytes)
{
    return bytes / (room->kills_group ? SPARE_PART_IF_ALL_DIE : SPARE_PART);
}

static void apply_limits(const char *proc, const ep_cgroup *group, const ep_cgroup *ours, uint64_t burst,
                         gcd_memory_room *room)
{
    usage used = read_usage(group, ep_cgroup_contains(group, ours) ? own_mapped_files(proc) : 0);
    uint64_t bound = MAX(used.memory.bound, 1); /* 0 would stand for none. */
    room->kills_group |= gcd_cgroup_number(group, "memory.oom.group") != 0;
    if (bound >= EP_NO_LIMIT)
        return;

    if (room->limit_bytes == 0 || bound < room->limit_bytes) {
        room->limit_bytes = bound;
        room->held_bytes = used.held;
    }
    uint64_t free_now = ep_minus(bound, used.held);
    uint64_t free_bytes = ep_minus(free_now, burst);
    uint64_t above_peak = MIN(free_bytes, ep_minus(free_now, ep_minus(used.peak, used.memory.usage)));
    /* Cache or an earlier dump often puts that peak at the limit, so it takes off half at most. */
    room->spare_bytes = MIN(room->spare_bytes, spare_part(room, MAX(above_peak, free_bytes / 2)));
    if (room->known && free_bytes >= room->free_bytes)
        return;
    room->known = true;
    room->free_bytes = free_bytes;
    room->burst_bytes = free_now - free_bytes;
    room->bound_bytes = bound;
    room->bounding = *group;
    room->throttles = used.memory.bound != used.memory.limit;
    room->shared = ep_cgroup_contains(group, ours);
}

static gcd_memory_room machine_room(const char *proc)
{
    char *figures = gcd_read_text(NULL, "%s/meminfo", proc);
    gcd_memory_room room = {.known = gcd_keyed_text(figures, "MemAvailable") != NULL,
                            .free_bytes = gcd_keyed_number(figures, "MemAvailable") * 1024,
                            .shared = true};
    room.spare_bytes = room.known ? spare_part(&room, room.free_bytes) : UINT64_MAX;
    free(figures);
    return room;
}

/* Only the true top lacks this file. Version 1 tells of the limits above, in memory.stat. */
static bool has_groups_above(const ep_cgroup *highest)
{
    char *type = highest->version == 2 ? gcd_cgroup_text(highest, "cgroup.type") : NULL;
    bool has_type = type != NULL;
    free(type);
    return has_type;
}

static bool may_be_limited(const char *proc, const ep_cgroup *group)
{
    char path[PATH_MAX];
    struct stat namespace;
    (void)snprintf(path, sizeof path, "%s/self/ns/cgroup", proc);
    return *group->path ||
           (group->version != 0 && stat(path, &namespace) == 0 && namespace.st_ino != FIRST_CGROUP_NAMESPACE);
}

gcd_memory_room gcd_measure_memory_room(const char *proc, pid_t pid)
{
    gcd_memory_room room = machine_room(proc);
    ep_cgroup group;
    ep_cgroup ours;
    (void)gcd_cgroup_find(proc, 0, "memory", &ours);
    if (!gcd_cgroup_find(proc, pid, "memory", &group)) {
        bool is_ours = strcmp(group.path, ours.path) == 0;
        room.top_hidden = is_ours && may_be_limited(proc, &group);
        room.limit_hidden = !is_ours && may_be_limited(proc, &group);
        return room;
    }
    room.bounding = group;
    room.burst_bytes = measure_burst(proc, &group);
    uint64_t burst = room.burst_bytes;
    do
        apply_limits(proc, &group, &ours, burst, &room);
    while (gcd_cgroup_go_up(&group));
    room.top_hidden = has_groups_above(&group);
    return room;
}

bool gcd_room_is_short(const gcd_memory_room *room, uint64_t reserve)
{
    const ep_cgroup *group = &room->bounding;
    return room->bound_bytes != 0 && group->version != 0 &&
           ep_minus(room->bound_bytes, gcd_cgroup_number(group, ep_cgroup_usage_file(group))) < reserve &&
           ep_minus(room->bound_bytes, read_usage(group, own_mapped_files("/proc")).held) < reserve;
}

/* Trying. A page that was given MADV_FREE counts against every limit, but at a limit the kernel drops it as
 * it does clean cache. So the pages that stay are room that is really there, and no more than one step of
 * them is ever needed. */

static size_t resident_bytes(uint8_t *pages, size_t size, size_t page)
{
    unsigned char flags[4096];
    size_t resident = 0;
    for (size_t at = 0; at < size; at += sizeof flags * page) {
        size_t count = MIN(sizeof flags, (size - at) / page);
        if (mincore(pages + at, count * page, flags) != 0)
            break;
        for (size_t i = 0; i < count; i++)
            resident += (flags[i] & 1) * page;
    }
    return resident;
}

typedef struct trial {
    uint64_t held;   /* Of our pages. */
    uint64_t charge; /* Of the whole group at that moment; 0 if that is out of reach. */
} trial;

/* False if the kernel has no such pages. */
static bool hold_pages(const ep_cgroup *group, size_t size, trial *result)
{
    uint8_t *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return false;
    (void)madvise(pages, size, MADV_NOHUGEPAGE);
    size_t page = (size_t)getpagesize(), touched = 0;
    bool works = true;
    for (result->held = 0; works && result->held == touched && touched < size;) {
        /* Counting takes longer as there are more. */
        size_t goal = MIN(size, touched + touched / 8 + 1);
        for (; works && touched < goal; touched += TRIAL_STEP) {
            for (size_t at = 0; at < TRIAL_STEP; at += page)
                pages[touched + at] = 1;
            works = madvise(pages + touched, TRIAL_STEP, MADV_FREE) == 0;
        }
        result->held = resident_bytes(pages, touched, page);
    }
    result->charge = group->version ? gcd_cgroup_number(group, ep_cgroup_usage_file(group)) : 0;
    munmap(pages, size);
    return works;
}

static void lower_room(gcd_memory_room *room, uint64_t free_bytes)
{
    room->known = true;
    room->free_bytes = free_bytes;
    room->spare_bytes = MIN(room->spare_bytes, spare_part(room, free_bytes));
    room->throttles = false;
    room->shared = true;
}

void gcd_try_room(gcd_memory_room *room, uint64_t needed)
{
    if (!room->top_hidden || room->found_by_trial || room->limit_hidden || needed == 0)
        return;
    /* With no limit in sight, the margins that a caller keeps must be tried too. */
    uint64_t margin = room->limit_bytes ? needed / 4 : needed;
    uint64_t wanted = needed + MIN(margin, GCD_LARGEST_TRIAL_MARGIN);
    if (room->known)
        wanted = MIN(wanted, room->free_bytes - room->free_bytes / 8);
    uint64_t size = roundup(wanted + room->burst_bytes + 1, TRIAL_STEP);
    trial result;
    if (!hold_pages(&room->bounding, size, &result)) {
        room->limit_hidden = room->limit_bytes == 0;
        if (room->limit_hidden)
            lower_room(room, MIN(room->free_bytes, GCD_BLIND_ROOM));
        return;
    }
    bool met_known_limit = room->bound_bytes != 0 && result.charge + RECLAIM_BATCH >= room->bound_bytes;
    if (result.held >= size || met_known_limit)
        return;
    /* The kernel drops our pages before cache that was used lately, which is free all the same. */
    uint64_t taken = result.charge ? read_usage(&room->bounding, 0).held : 0;
    uint64_t free_now = MAX(result.held, ep_minus(result.charge, taken));
    room->found_by_trial = true;
    room->burst_bytes = MIN(room->burst_bytes, free_now);
    room->bound_bytes = result.charge ? taken + free_now : 0;
    lower_room(room, MIN(free_now - room->burst_bytes, room->known ? room->free_bytes : UINT64_MAX));
}

void gcd_share_trial(gcd_memory_room *room, const gcd_memory_room *ours)
{
    if (!room->top_hidden)
        return;
    room->limit_hidden = ours->limit_hidden && room->limit_bytes == 0;
    bool is_beside = strcmp(room->bounding.path, ours->bounding.path) != 0;
    uint64_t free_bytes = ep_minus(ours->free_bytes, is_beside ? room->burst_bytes : 0);
    if (!ours->found_by_trial || free_bytes >= room->free_bytes)
        return;
    lower_room(room, free_bytes);
    room->found_by_trial = true;
    room->bound_bytes = ours->bound_bytes;
    room->bounding = ours->bounding;
}
