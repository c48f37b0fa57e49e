#include "gcdump/process/ending.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gcdump/process/procfs.h"

/* PIDFD_GET_INFO, which tells the exit status from Linux 6.15 on. */
typedef struct pidfd_answer {
    uint64_t mask;
    uint8_t identity[52];
    int32_t status;
} pidfd_answer;
#define ASK_PIDFD _IOWR(0xFF, 11, pidfd_answer)
#define ASK_FOR_EXIT 8U

/* Frees the text. */
static int64_t kills_in(char *text)
{
    int64_t kills = gcd_keyed_text(text, "oom_kill") ? (int64_t)gcd_keyed_number(text, "oom_kill") : -1;
    free(text);
    return kills;
}

static int64_t group_kills(const ep_cgroup *group)
{
    if (group->version == 0)
        return -1;
    return kills_in(gcd_cgroup_text(group, group->version == 1 ? "memory.oom_control" : "memory.events"));
}

static int64_t machine_kills(void)
{
    return kills_in(gcd_read_text(NULL, "/proc/vmstat"));
}

void gcd_exit_watch_open(gcd_exit_watch *watch, pid_t pid)
{
    watch->pid = pid;
    watch->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (!gcd_cgroup_find("/proc", pid, "memory", &watch->group))
        watch->group.version = 0;
    gcd_exit_watch_renew(watch);
}

void gcd_exit_watch_renew(gcd_exit_watch *watch)
{
    watch->group_kills = group_kills(&watch->group);
    watch->machine_kills = machine_kills();
}

void gcd_exit_watch_wait(const gcd_exit_watch *watch, int milliseconds)
{
    (void)poll(&(struct pollfd){.fd = watch->pidfd, .events = POLLIN}, 1, milliseconds);
}

void gcd_exit_watch_close(gcd_exit_watch *watch)
{
    if (watch->pidfd >= 0)
        close(watch->pidfd);
    watch->pidfd = -1;
}

/* Until its parent has reaped a process, the status is the last field of its stat file. That reads 0 for
 * those who may not see it, so 0 says nothing. */
static bool status_of_zombie(pid_t pid, int *status)
{
    char *line = gcd_read_text(NULL, "/proc/%d/stat", pid);
    const char *name_end = line ? strrchr(line, ')') : NULL;
    *status = name_end && strncmp(name_end, ") Z", 3) == 0 ? (int)strtol(strrchr(line, ' '), NULL, 10) : 0;
    free(line);
    return *status != 0;
}

static bool read_status(const gcd_exit_watch *watch, int *status)
{
    if (status_of_zombie(watch->pid, status))
        return true;
    pidfd_answer answer = {.mask = ASK_FOR_EXIT};
    bool known = ioctl(watch->pidfd, ASK_PIDFD, &answer) == 0 && (answer.mask & ASK_FOR_EXIT);
    *status = answer.status;
    return known;
}

static const char *blame_on_memory(const gcd_exit_watch *watch)
{
    /* A container's cgroup is removed soon after its process. */
    int64_t now = group_kills(&watch->group);
    bool by_group = now >= 0 && watch->group_kills >= 0;
    if (by_group && now > watch->group_kills)
        return "the kernel killed it for want of memory";
    if (!by_group && watch->machine_kills < 0)
        return "whether the kernel killed it for want of memory cannot be seen from here";
    if (!by_group && machine_kills() > watch->machine_kills)
        return "the kernel killed a process for want of memory meanwhile, most likely this one";
    return NULL;
}

gcd_ending_text gcd_describe_ending(const gcd_exit_watch *watch)
{
    static const char not_for_memory[] = "the kernel did not kill it for want of memory";
    int status = 0;
    bool known = read_status(watch, &status);
    bool may_be_kill = !known || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    const char *blame = may_be_kill ? blame_on_memory(watch) : NULL;
    gcd_ending_text ending;
    if (blame || !known)
        (void)snprintf(ending.text, sizeof ending.text, "%s", blame ? blame : not_for_memory);
    else if (WIFSIGNALED(status))
        (void)snprintf(ending.text, sizeof ending.text, "it died of signal %d (%s); %s", WTERMSIG(status),
                       strsignal(WTERMSIG(status)), not_for_memory);
    else
        (void)snprintf(ending.text, sizeof ending.text, "it exited with status %d; %s", WEXITSTATUS(status),
                       not_for_memory);
    return ending;
}
