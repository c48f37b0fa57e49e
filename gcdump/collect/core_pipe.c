/* createdump stops the process's threads, then opens its file, and lets them go when it ends. It ends when
 * the file cannot be opened or has no reader. So the process is safe unless a pipe has a reader that does not
 * read, or a name but no reader, for which createdump would wait.
 *
 * The only reader is a child of ours, the relay, which passes the bytes on:
 * - It has its own session and blocks all signals, so what is sent to our group does not reach it.
 * - It ends when we close our end, end or are suspended.
 * - A kernel timer kills it at the deadline, and if it is suspended itself.
 * - Where the process can see it, the pipe's only name is the relay's entry in /proc, which goes with it.
 *   Otherwise the relay removes the name before it closes the pipe. If the relay is killed, a thread of ours
 *   does that; and if both are, as with their whole container, the next gcdump does.
 *
 * The caller may have threads, so the relay allocates nothing and takes no lock. */
#include "gcdump/collect/core_pipe.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "gcdump/process/root.h"

#define FOLDER_PREFIX "gcdump-"
#define FOLDER_DIGITS 16
#define PIPE_NAME "core"
#define PIPE_SIZE (1 << 20)
/* For a createdump that had found the name just before it went. */
#define LINGERING_NS (100 * EP_MILLISECOND_NS)
#define LEASE_NS (2 * EP_SECOND_NS)

enum {
    MOMENT_MS = 100,
    /* High, so that a later process with the relay's pid is unlikely to have it open. */
    UNNAMED_DESCRIPTOR = 211,
};

typedef struct relay {
    int from, to;
    int writer;         /* Held until the first byte, so that the pipe does not seem to have ended. */
    int parent, folder; /* -1 for a pipe without a name. */
    const char *name;   /* Of its folder. */
    int caller_status;  /* Its stat file in /proc. */
    uint64_t deadline_ns;
} relay;

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

/* The folder goes first and at once: in an empty one, createdump would make a plain file. */
static void remove_name(int parent, int folder, const char *name)
{
    if (folder < 0)
        return;
    char passing_name[sizeof "." FOLDER_PREFIX + FOLDER_DIGITS] = ".";
    memcpy(passing_name + 1, name, sizeof passing_name - 1);
    bool is_moved = renameat(parent, name, parent, passing_name) == 0;
    unlinkat(folder, PIPE_NAME, 0);
    unlinkat(parent, is_moved ? passing_name : name, AT_REMOVEDIR);
}

/* Only a pipe without a reader fails with ENXIO. A reader wakes createdump, and its going then ends it. */
static void release_if_abandoned(int parent, const char *name)
{
    struct stat status;
    int folder = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return;
    if (fstatat(folder, PIPE_NAME, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISFIFO(status.st_mode)) {
        int fd = openat(folder, PIPE_NAME, O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0 && errno == ENXIO) {
            fd = openat(folder, PIPE_NAME, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
            remove_name(parent, fd < 0 ? -1 : folder, name);
            ep_sleep_ns(LINGERING_NS);
        }
        close_if_open(fd);
    } else {
        unlinkat(parent, name, AT_REMOVEDIR); /* A createdump that fails removes its file. */
    }
    close(folder);
}

/* The relay. */

static void die_at(timer_t timer, uint64_t time_ns)
{
    uint64_t now = ep_now_ns(), left = time_ns > now ? time_ns - now : 1;
    struct itimerspec when = {.it_value = {(time_t)(left / EP_SECOND_NS), (long)(left % EP_SECOND_NS)}};
    timer_settime(timer, 0, &when, NULL);
}

/* A caller that is only slow, as on a busy disk, has until the deadline. */
static bool is_caller_suspended(const relay *self)
{
    char line[512] = "";
    const char *name_end =
        pread(self->caller_status, line, sizeof line - 1, 0) > 0 ? strrchr(line, ')') : NULL;
    return name_end && (name_end[2] == 'T' || name_end[2] == 't');
}

/* Waits for bytes, or for room to pass them on. False at the deadline, and when the caller has gone or is
 * suspended. */
static bool await(const relay *self, bool for_room, timer_t lease)
{
    for (uint64_t now; (now = ep_now_ns()) < self->deadline_ns;) {
        die_at(lease, MIN(self->deadline_ns, now + LEASE_NS));
        struct pollfd watched[] = {{.fd = for_room ? -1 : self->from, .events = POLLIN},
                                   {.fd = self->to, .events = for_room ? POLLOUT : 0}};
        if (poll(watched, EP_COUNT_OF(watched), MOMENT_MS) > 0)
            return !(watched[1].revents & POLLERR);
        if (is_caller_suspended(self))
            break;
    }
    return false;
}

static _Noreturn void run_relay(const relay *self)
{
    timer_t lease;
    struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    setsid();
    prctl(PR_SET_NAME, "core-relay");
    bool goes_on = timer_create(CLOCK_MONOTONIC, &death, &lease) == 0 && await(self, false, lease);
    remove_name(self->parent, self->folder, self->name);
    if (!goes_on && self->folder >= 0)
        ep_sleep_ns(LINGERING_NS);
    close(self->writer);
    while (goes_on && await(self, true, lease)) {
        ssize_t count = splice(self->from, NULL, self->to, NULL, PIPE_SIZE, SPLICE_F_NONBLOCK);
        goes_on = (count > 0 || (count < 0 && errno == EAGAIN)) && await(self, false, lease);
    }
    _exit(0);
}

/* A pipe by name. */

static int open_shared_folder(const gcd_target *target, gcd_path_text *inner)
{
    gcd_socket_place place = target->socket;
    pid_t pid = target->process.pid;
    if (pid == 0 || !*place.inner_path)
        gcd_socket_find_inner_path(pid, &place);
    *inner = gcd_folder_of(place.inner_path);
    int folder = pid ? gcd_open_in_process(pid, inner->text, O_PATH | O_DIRECTORY, NULL) : -1;
    /* Its root may be closed to us, though we share the folder. */
    if (folder < 0 && (pid == 0 || errno == EACCES))
        folder = open(gcd_folder_of(place.path).text, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return folder;
}

bool gcd_check_shared_folder(const gcd_target *target, ep_error *error)
{
    gcd_path_text inner;
    int folder = open_shared_folder(target, &inner);
    bool is_writable = folder >= 0 && faccessat(folder, ".", W_OK | X_OK, 0) == 0;
    close_if_open(folder);
    return is_writable ||
           ep_fail(error, EP_E_UNSUPPORTED, "gcdump cannot make a pipe beside its socket, in %s", inner.text);
}

static int is_folder_of_ours(const struct dirent *entry)
{
    return ep_starts_with(entry->d_name, FOLDER_PREFIX) &&
           strlen(entry->d_name) == strlen(FOLDER_PREFIX) + FOLDER_DIGITS;
}

void gcd_release_abandoned_pipes(const gcd_target *target)
{
    gcd_path_text inner;
    int parent = open_shared_folder(target, &inner);
    struct dirent **entries = NULL;
    for (int count = parent < 0 ? 0 : scandirat(parent, ".", &entries, is_folder_of_ours, NULL);
         count-- > 0;) {
        release_if_abandoned(parent, entries[count]->d_name);
        free(entries[count]);
    }
    free((void *)entries);
    close_if_open(parent);
}

static uid_t user_of(const gcd_target *target)
{
    struct stat socket;
    if (target->process.pid != 0)
        return target->process.user;
    return stat(target->socket.path, &socket) == 0 ? socket.st_uid : geteuid();
}

/* The process can change its folder meanwhile, so we give away only what we have made. */
static bool is_our_own(int fd, mode_t type)
{
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && (status.st_mode & S_IFMT) == type &&
           status.st_uid == geteuid();
}

static bool make_named_pipe(relay *self, const gcd_target *target, gcd_core_pipe *pipe, ep_error *error)
{
    gcd_path_text inner;
    unsigned long long random = 0;
    (void)getentropy(&random, sizeof random);
    (void)snprintf(pipe->name, sizeof pipe->name, FOLDER_PREFIX "%0*llx", FOLDER_DIGITS, random);
    self->name = pipe->name;
    self->parent = pipe->parent = open_shared_folder(target, &inner);
    if (self->parent >= 0 && mkdirat(self->parent, self->name, S_IRWXU) == 0)
        self->folder = openat(self->parent, self->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    /* Others may pass through the folder but not change it, so the pipe stays a pipe. */
    bool is_made = is_our_own(self->folder, S_IFDIR) &&
                   fchmod(self->folder, S_IRWXU | S_IXGRP | S_IXOTH) == 0 &&
                   mkfifoat(self->folder, PIPE_NAME, S_IRUSR | S_IWUSR) == 0;
    if (is_made) {
        self->from = openat(self->folder, PIPE_NAME, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
        self->writer = openat(self->folder, PIPE_NAME, O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    }
    uid_t user = user_of(target);
    if (!is_our_own(self->from, S_IFIFO) || self->writer < 0 ||
        (user != geteuid() && fchown(self->from, user, (gid_t)-1) != 0))
        return ep_fail_errno(error, "cannot make a pipe for the core in %s", inner.text);

    /* To createdump a '%' starts a pattern. */
    ep_buffer text = ep_buffer_over(pipe->path.text, sizeof pipe->path.text - 1);
    for (const char *letter = inner.text; *letter; letter++)
        ep_buffer_printf(&text, *letter == '%' ? "%%%c" : "%c", *letter);
    ep_buffer_printf(&text, "/%s/" PIPE_NAME, self->name);
    return true;
}

static bool make_unnamed_pipe(relay *self, ep_error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return ep_fail_errno(error, "cannot make a pipe for the core");
    self->writer = ends[1];
    self->from = fcntl(ends[0], F_DUPFD_CLOEXEC, UNNAMED_DESCRIPTOR);
    if (self->from >= 0)
        close(ends[0]);
    else
        self->from = ends[0];
    return true;
}

static bool start_relay(relay *self, gcd_core_pipe *pipe, ep_error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return ep_fail_errno(error, "cannot make a pipe for the core");
    self->to = ends[1];
    (void)fcntl(self->from, F_SETPIPE_SZ, PIPE_SIZE);
    (void)fcntl(self->to, F_SETPIPE_SZ, PIPE_SIZE);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pipe->relay = fork();
    if (pipe->relay == 0) {
        close(ends[0]);
        run_relay(self);
    }
    bool has_started = pipe->relay > 0 || ep_fail_errno(error, "cannot start a process to read the core");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (has_started)
        pipe->fd = ends[0];
    else
        close(ends[0]);
    return has_started;
}

static void *keep(void *context)
{
    const gcd_core_pipe *pipe = context;
    while (waitpid(pipe->relay, NULL, 0) < 0 && errno == EINTR)
        continue;
    if (pipe->parent >= 0) {
        release_if_abandoned(pipe->parent, pipe->name);
        close(pipe->parent);
    }
    return NULL;
}

bool gcd_core_pipe_open(gcd_core_pipe *pipe, const gcd_target *target, bool by_name, uint64_t deadline_ns,
                        ep_error *error)
{
    relay self = {.from = -1, .to = -1, .writer = -1, .parent = -1, .folder = -1, .deadline_ns = deadline_ns};
    self.caller_status = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    *pipe = (gcd_core_pipe){.fd = -1, .parent = -1};
    bool has_relay =
        (by_name ? make_named_pipe(&self, target, pipe, error) : make_unnamed_pipe(&self, error)) &&
        start_relay(&self, pipe, error);
    if (!has_relay) {
        remove_name(self.parent, self.folder, self.name);
        close_if_open(self.parent);
    }
    if (!by_name)
        (void)snprintf(pipe->path.text, sizeof pipe->path.text, "/proc/%d/fd/%d", pipe->relay, self.from);
    const int ours[] = {self.from, self.to, self.writer, self.folder, self.caller_status};
    for (size_t i = 0; i < EP_COUNT_OF(ours); i++)
        close_if_open(ours[i]);
    if (!has_relay || ep_thread_start(&pipe->keeper, "core-keeper", keep, pipe, error))
        return has_relay;
    close(pipe->fd);
    keep(pipe);
    return false;
}

void gcd_core_pipe_await_end(const gcd_core_pipe *pipe)
{
    pthread_join(pipe->keeper, NULL);
}
