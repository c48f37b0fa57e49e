/* What /proc tells of a process. Nothing here touches the process itself. */
#ifndef GCD_PROCESS_H
#define GCD_PROCESS_H

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

#include "eventpipe/base/error.h"
#include "gcdump/process/procfs.h"

typedef struct gcd_process {
    pid_t pid;
    pid_t inner_pid; /* As the process sees itself. */
    pid_t leader;    /* Differs from pid when that is only a thread's id. */
    pid_t parent;
    pid_t tracer;             /* Or 0. */
    unsigned namespace_depth; /* How many PID namespaces it lies below that of /proc. */
    uid_t user;
    gid_t group;
    uint64_t capabilities; /* The effective ones. */
    char state;            /* As ps(1) shows it: 'T' is stopped, 'Z' has ended. */
    uint32_t thread_count;
    uint64_t rss_bytes, file_rss_bytes;
    uint64_t private_bytes;  /* Anonymous memory, resident or swapped out: where a managed heap lies. */
    uint64_t writable_bytes; /* All its private mappings that can be written, in use or not. */
    char name[64];
} gcd_process;

/* False, with errno set, if there is no such process to be seen. */
bool gcd_process_read(pid_t pid, gcd_process *process);
/* Every visible process, by rising pid. The caller frees the array. */
bool gcd_process_list(gcd_process **processes, size_t *count, ep_error *error);

/* A variable as it was when the process started. The caller frees it. NULL if unset or hidden. */
char *gcd_process_variable(pid_t pid, const char *name);

/* The host's name as the process knows it, which in a pod is the pod's. Pid 0 gives the caller's. */
void gcd_process_host_name(pid_t pid, char *name, size_t size);
/* How long ago a process started, from its start in clock ticks since boot; 0 if that is 0. */
uint64_t gcd_age_ms(uint64_t start_ticks);

typedef struct gcd_program {
    char executable[PATH_MAX];    /* "" if it is hidden from us. */
    char bare_command_line[1024]; /* For a dump: the program and its entry assembly alone. */
    char command_line[4096];      /* Joined by spaces, and cut to fit. */
    char name[256];               /* What a person calls it: "Shop" for "dotnet /app/Shop.dll". */
} gcd_program;

void gcd_process_program(const gcd_process *process, gcd_program *program);
/* The name that gcd_process_program would give for a command line whose words are joined by spaces. */
void gcd_name_command_line(const char *command_line, char *name, size_t size);

typedef struct gcd_user_name {
    char text[64];
} gcd_user_name;

/* The number, if /etc/passwd has no name for it. */
gcd_user_name gcd_name_user(uid_t user);

/* Learns how a process ended, though it is not our child. */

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
