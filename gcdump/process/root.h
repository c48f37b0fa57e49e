/* Paths that another process chose. Below /proc/PID/root the kernel would take an absolute symbolic link, or
 * a "..", into our own tree, so such a path is never joined to it as a string. */
#ifndef GCD_ROOT_H
#define GCD_ROOT_H

#include <sys/types.h>

#include "gcdump/base/files.h"

/* "/proc/PID/root" */
gcd_path_text gcd_root_of(pid_t pid);

/* As open(2) in a process whose root is the folder `root`. Without O_PATH it opens only regular files and
 * folders, and it creates nothing. `resolved`, unless NULL, gets the path within the root that has no links.
 * Returns -1 with errno set. */
int gcd_open_in_root(const char *root, const char *path, int flags, gcd_path_text *resolved);
/* The same within the root of a running process. A relative path starts at its current folder. */
int gcd_open_in_process(pid_t pid, const char *path, int flags, gcd_path_text *resolved);

#endif
