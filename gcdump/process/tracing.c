#include "gcdump/process/tracing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gcdump/base/files.h"
#include "gcdump/process/procfs.h"
#include "gcdump/process/root.h"

/* The values of kernel.yama.ptrace_scope. */
enum {
    YAMA_OFF,
    YAMA_DESCENDANTS,
    YAMA_CAPABILITY,
    YAMA_NOBODY,
};

static long yama_scope(void)
{
    char *text = gcd_read_text(NULL, "/proc/sys/kernel/yama/ptrace_scope");
    long scope = text ? strtol(text, NULL, 10) : YAMA_OFF;
    free(text);
    return scope;
}

static gcd_process ourselves(void)
{
    gcd_process us = {0};
    (void)gcd_process_read(getpid(), &us);
    return us;
}

static bool may_trace_all(const gcd_process *process)
{
    return process->capabilities >> CAP_SYS_PTRACE & 1;
}

/* The kernel's test, before Yama's and that of the dumpable flag. */
static bool has_rights_over(const gcd_process *one, const gcd_process *other)
{
    return may_trace_all(one) || (one->user == other->user && one->group == other->group &&
                                  (other->capabilities & ~one->capabilities) == 0);
}

static bool can_open(pid_t pid, const char *file)
{
    char path[48];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

/* The files of such a process belong to root, and are closed to its own user. */
static bool is_undumpable(const gcd_process *process, const gcd_process *us)
{
    char path[32];
    struct stat memory;
    (void)snprintf(path, sizeof path, "/proc/%d/mem", process->pid);
    return (stat(path, &memory) == 0 && memory.st_uid != process->user) ||
           (us->user == process->user && has_rights_over(us, process) && !can_open(process->pid, "maps"));
}

gcd_way_to_trace gcd_find_way_to_trace(const gcd_process *process)
{
    gcd_process us = ourselves();
    long scope = yama_scope();
    if (process->tracer != 0)
        return GCD_TRACE_BY_DETACHING;
    if (scope >= YAMA_NOBODY)
        return GCD_TRACE_NO_WAY;
    if (scope == YAMA_DESCENDANTS && !may_trace_all(&us) && has_rights_over(&us, process) &&
        !is_undumpable(process, &us))
        return GCD_TRACE_BY_CONSENT;
    return us.user == 0 ? GCD_TRACE_BY_CAPABILITIES : GCD_TRACE_AS_ROOT;
}

bool gcd_consent_to_tracing(ep_error *error)
{
    long scope = yama_scope();
    if (scope >= YAMA_CAPABILITY)
        return ep_fail(error, EP_E_UNSUPPORTED,
                       "kernel.yama.ptrace_scope is %ld here, so no process can let its own user trace it",
                       scope);
    /* Without Yama the call is unknown, and the user has the right already. */
    return prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0) == 0 || errno == EINVAL ||
           ep_fail_errno(error, "cannot let this user trace the process");
}

/* In a child. One that has changed its user is closed to that user. */
static bool become_like(const gcd_process *process)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
    if (prctl(PR_SET_KEEPCAPS, 1) != 0 || setresgid(process->group, process->group, process->group) != 0 ||
        setresuid(process->user, process->user, process->user) != 0 ||
        syscall(SYS_capget, &header, sets) != 0)
        return false;
    for (size_t i = 0; i < EP_COUNT_OF(sets); i++)
        sets[i].effective = sets[i].permitted &= (uint32_t)(process->capabilities >> 32 * i);
    return syscall(SYS_capset, &header, sets) == 0;
}

/* The kernel does not show the consent, so root has a child try it with no more rights than the process. */
bool gcd_has_consented(const gcd_process *process)
{
    gcd_process us = ourselves();
    if (yama_scope() != YAMA_DESCENDANTS || may_trace_all(process))
        return false;
    if (us.user != 0 && !may_trace_all(&us))
        return can_open(process->pid, "mem");
    int status = 1;
    pid_t child = fork();
    if (child == 0)
        _exit(!become_like(process) || !can_open(process->pid, "mem"));
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0;
}

bool gcd_child_may_trace(const gcd_process *process, ep_error *error)
{
    gcd_process us = ourselves();
    long scope = yama_scope();
    if (process->tracer != 0)
        return ep_fail(error, EP_E_UNSUPPORTED, "process %d is tracing it already", process->tracer);
    if (scope >= (may_trace_all(process) ? YAMA_NOBODY : YAMA_CAPABILITY))
        return ep_fail(error, EP_E_UNSUPPORTED, "kernel.yama.ptrace_scope is %ld", scope);
    if (process->pid != 0 && !may_trace_all(process) && is_undumpable(process, &us))
        return ep_fail(error, EP_E_UNSUPPORTED, "it has made itself undumpable");
    return true;
}

bool gcd_child_may_reach_us(const gcd_process *process)
{
    gcd_process us = ourselves();
    int proc = process->pid != 0 && has_rights_over(process, &us)
                   ? gcd_open_in_process(process->pid, "/proc", O_PATH | O_DIRECTORY, NULL)
                   : -1;
    if (proc < 0)
        return false;
    char self[16] = "", users[40];
    bool sees_us = readlinkat(proc, "self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == us.pid;
    close(proc);
    (void)snprintf(users, sizeof users, "/proc/%d/ns/user", process->pid);
    return sees_us && process->user == us.user && prctl(PR_GET_DUMPABLE) == 1 &&
           (gcd_same_file(users, "/proc/self/ns/user") || access("/proc/self/ns/user", F_OK) != 0);
}

/* Standard output. */

typedef enum reading {
    NOT_READING,
    READING,
    CLOSED_TO_US,
} reading;

/* A descriptor's link has the permissions with which it was opened. */
static reading reads_from(pid_t pid, const char *pipe)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *descriptors = can_open(pid, "maps") ? opendir(path) : NULL;
    if (!descriptors)
        return CLOSED_TO_US;
    reading found = NOT_READING;
    for (const struct dirent *entry; found == NOT_READING && (entry = readdir(descriptors));) {
        char link[PATH_MAX] = "";
        struct stat status;
        if (readlinkat(dirfd(descriptors), entry->d_name, link, sizeof link - 1) > 0 &&
            strcmp(link, pipe) == 0 &&
            fstatat(dirfd(descriptors), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            (status.st_mode & S_IRUSR))
            found = READING;
    }
    closedir(descriptors);
    return found;
}

/* What collects a container's log lies outside its PID namespace. */
static bool is_beside(const gcd_process *other, const gcd_process *process)
{
    return other->pid != process->pid && other->namespace_depth >= process->namespace_depth;
}

static bool has_reader_beside(const gcd_process *process, const char *pipe)
{
    gcd_process *others = NULL;
    size_t count = 0;
    if (!gcd_process_list(&others, &count, NULL))
        return false;
    bool found = false;
    for (const gcd_process *other = others; !found && other < others + count; other++) {
        reading state = is_beside(other, process) ? reads_from(other->pid, pipe) : NOT_READING;
        found = state == READING || (state == CLOSED_TO_US && other->pid == process->parent);
    }
    free(others);
    return found;
}

static bool is_journal(pid_t pid, const struct stat *output)
{
    char *stream = gcd_process_variable(pid, "JOURNAL_STREAM");
    const char *inode = stream ? strchr(stream, ':') : NULL;
    bool matches = inode && strtoull(inode + 1, NULL, 10) == output->st_ino;
    free(stream);
    return matches;
}

bool gcd_output_feeds_another(const gcd_process *process)
{
    char path[32], link[PATH_MAX] = "";
    struct stat output;
    gcd_process parent;
    bool has_parent = gcd_process_read(process->parent, &parent) && is_beside(&parent, process);
    (void)snprintf(path, sizeof path, "/proc/%d/fd/1", process->pid);
    if (stat(path, &output) != 0 || readlink(path, link, sizeof link - 1) < 0)
        return errno != ENOENT && has_parent;
    if (S_ISSOCK(output.st_mode))
        return has_parent && !is_journal(process->pid, &output);
    return S_ISFIFO(output.st_mode) && has_reader_beside(process, link);
}
