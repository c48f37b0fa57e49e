/* The small text files of /proc and /sys. */
#ifndef GCD_PROCFS_H
#define GCD_PROCFS_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "eventpipe/base/cgroup.h"
#include "eventpipe/base/error.h"

/* The whole file with a NUL added, which the caller frees; or NULL with errno set. `size` may be NULL. */
char *gcd_read_text(size_t *size, const char *path_format, ...) EP_PRINTF(2, 3);
/* The same for a descriptor, which it closes. It accepts -1. */
char *gcd_take_text(int fd, size_t *size);

/* In lines of the form "key value" or "key: value", where the key's value starts; or NULL. */
const char *gcd_keyed_text(const char *lines, const char *key);
/* 0 if the key is missing, or `lines` is NULL. */
uint64_t gcd_keyed_number(const char *lines, const char *key);

/* Cuts the line into at most `limit` fields at spaces, the last taking the rest. Returns their number. */
size_t gcd_split_fields(char *line, char **fields, size_t limit);

/* A line of maps, or one that heads a mapping in smaps. */
typedef struct gcd_maps_line {
    uint64_t start, end, file_offset, device, inode;
    bool is_readable, is_writable, is_executable, is_private;
    char *name; /* In the line: a path, a name such as "[heap]", or "". */
} gcd_maps_line;

/* Cuts the line up. False if it is of another kind. */
bool gcd_parse_maps_line(char *line, gcd_maps_line *parsed);

/* The control group of any process, from outside it. */

/* The group in which `controller` ("memory", "cpu") governs the process. `proc` is where procfs is
 * mounted; pid 0 is the caller. False if its files are out of reach; the path may be known even so. */
bool gcd_cgroup_find(const char *proc, pid_t pid, const char *controller, ep_cgroup *group);
/* Moves to the parent. False at the highest group that is in sight. */
bool gcd_cgroup_go_up(ep_cgroup *group);

/* The caller frees the text. NULL if the file is missing. */
char *gcd_cgroup_text(const ep_cgroup *group, const char *file);
/* 0 for "max", for a negative number and for a file that is missing. */
uint64_t gcd_cgroup_number(const ep_cgroup *group, const char *file);

/* The processors' worth of time that the tightest quota above the process allows; 0 if there is none. */
double gcd_cpu_quota(const char *proc, pid_t pid);

#endif
