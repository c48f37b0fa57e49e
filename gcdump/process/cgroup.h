/* Finds a process's control group, of version 1 or 2, and reads its files. */
#ifndef GCD_CGROUP_H
#define GCD_CGROUP_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct gcd_cgroup {
    int version;          /* 0 if the process's membership cannot be read. */
    char path[PATH_MAX];  /* Within the hierarchy. The top is "". */
    char root[PATH_MAX];  /* Of the process among whose mounts it was found. */
    char mount[PATH_MAX]; /* The folder in there that stands for the first `mount_depth` bytes of the path. */
    size_t mount_depth;
} gcd_cgroup;

/* The group in which `controller` ("memory", "cpu") governs the process. `proc` is where procfs is
 * mounted; pid 0 is the caller. False if its files are out of reach; the path may be known even so. */
bool gcd_cgroup_find(const char *proc, pid_t pid, const char *controller, gcd_cgroup *group);
/* Moves to the parent. False at the highest group that is in sight. */
bool gcd_cgroup_go_up(gcd_cgroup *group);
bool gcd_cgroup_contains(const gcd_cgroup *group, const gcd_cgroup *member);

/* The caller frees the text. NULL if the file is missing. */
char *gcd_cgroup_text(const gcd_cgroup *group, const char *file);
/* 0 for "max", for a negative number and for a file that is missing. */
uint64_t gcd_cgroup_number(const gcd_cgroup *group, const char *file);

/* The processors' worth of time that the tightest quota above the process allows; 0 if there is none. */
double gcd_cpu_quota(const char *proc, pid_t pid);

#endif
