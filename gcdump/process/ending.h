/* Learns how a process ended, though it is not our child. */
#ifndef GCD_ENDING_H
#define GCD_ENDING_H

#include "gcdump/process/procfs.h"

typedef struct gcd_exit_watch {
    pid_t pid;
    int pidfd; /* -1 if there is none. */
    ep_cgroup group;
    /* The OOM killer's victims so far; -1 where they cannot be counted. */
    int64_t group_kills, machine_kills;
} gcd_exit_watch;

/* Call it while the process lives. */
void gcd_exit_watch_open(gcd_exit_watch *watch, pid_t pid);
/* Kills until now were of other processes. */
void gcd_exit_watch_renew(gcd_exit_watch *watch);
/* Returns when the process has ended, or after this long. Its sockets close a little earlier. */
void gcd_exit_watch_wait(const gcd_exit_watch *watch, int milliseconds);
void gcd_exit_watch_close(gcd_exit_watch *watch);

typedef struct gcd_ending_text {
    char text[160];
} gcd_ending_text;

/* For a process that has ended: "the kernel killed it for want of memory", or what else is known. */
gcd_ending_text gcd_describe_ending(const gcd_exit_watch *watch);

#endif
