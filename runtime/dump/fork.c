/* The child is made by the bare system call. So no fork handler runs, which could wait for a lock that a
 * stopped thread holds; and it has no exit signal, so the program's SIGCHLD handler and its wait calls never
 * see it. It writes the spools itself, through the sink that it shares with the parent. */
#include "runtime/dump/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"

#ifndef SYS_close_range
#define SYS_close_range 436 /* The same on every architecture. musl 1.2.3 lacks it. */
#endif

#define POLL_NS (5 * EP_MILLISECOND_NS)
#define MEASURING_NS (25 * EP_MILLISECOND_NS)
#define PROGRESS_NS (250 * EP_MILLISECOND_NS)
#define IN_PLACE_ADVICE "unset GCDUMP_SNAPSHOT, or set it to in-place"

enum {
    DEFAULT_TIMEOUT_MS = 20000,
    KERNEL_SIGNALS = 64,
    MOST_DESCRIPTORS = 1 << 20,
};

/* In the child. Signals are set by system call, since libc keeps some for itself and sanitizers take locks.
 */

static void reset_signal_handlers(void)
{
    const uint64_t default_action[4] = {0};
    for (long number = 1; number <= KERNEL_SIGNALS; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof(uint64_t));
}

static void close_descriptors(unsigned first, unsigned last)
{
    if (first > last || syscall(SYS_close_range, first, last, 0) == 0)
        return;
    /* Before Linux 5.9. */
    struct rlimit limit = {.rlim_max = MOST_DESCRIPTORS};
    getrlimit(RLIMIT_NOFILE, &limit);
    for (unsigned fd = first; fd <= last && fd < limit.rlim_max && fd < MOST_DESCRIPTORS; fd++)
        syscall(SYS_close, fd);
}

/* The spools are never among the standard streams. */
static void keep_only_spools(const struct gcrt_walk *walk)
{
    unsigned a = (unsigned)walk->objects.fd, b = (unsigned)walk->roots.fd;
    unsigned low = a < b ? a : b, high = a < b ? b : a;
    close_descriptors(0, low - 1);
    close_descriptors(low + 1, high - 1);
    close_descriptors(high + 1, UINT_MAX);
}

static void volunteer_for_oom_killer(void)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    ep_write_whole(fd, "1000", 4);
    close(fd);
}

_Noreturn static void run_child(gcrt_sink *sink, pid_t parent, void (*walk)(void *, gcrt_sink *),
                                void *context)
{
    /* If the parent died before the prctl, the child has another by now. One in a new PID namespace sees 0.
     */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && (getppid() == parent || getppid() == 0)) {
        keep_only_spools(&sink->walk);
        reset_signal_handlers();
        volunteer_for_oom_killer();
        prctl(PR_SET_DUMPABLE, 0); /* A crash leaves no core. */
        prctl(PR_SET_NAME, "gcdump-walk");
        *sink->access = GCRT_SINK_OWNED;
        walk(context, sink);
        gcrt_sink_end(sink);
    }
    for (;;)
        syscall(SYS_exit_group, 0);
}

/* While the world is stopped */

bool gcrt_sink_fork(gcrt_sink *sink, void (*walk)(void *context, gcrt_sink *sink), void *context)
{
    if (!gcrt_sink_is_recording(sink) || !sink->walk.may_fork)
        return false;
    sink->walk.may_fork = false;
    pid_t parent = getpid();
    /* The child starts with every signal blocked, and stays so. */
    uint64_t all = UINT64_MAX, before;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    long child = syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (child == 0)
        run_child(sink, parent, walk, context);
    int cause = errno;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all);
    if (child < 0) {
        sink->walk.fork_errno = cause;
        return false;
    }
    sink->walk.child = (pid_t)child;
    *sink->access = GCRT_SINK_HANDED_OVER;
    return true;
}

void gcrt_sink_decline_fork(gcrt_sink *sink, const char *reason)
{
    struct gcrt_walk *walk = &sink->walk;
    if (walk->may_fork && reason)
        strncat(walk->why_not_forked, reason, sizeof walk->why_not_forked - 1);
    walk->may_fork = false;
}

/* In the parent */

void gcrt_fork_allow(gcrt_sink *sink)
{
    /* The program may write to every page while the child lives. Page tables and marks come on top. */
    uint64_t needed = gcrt_private_bytes(&sink->memory_limits) / 16 * 17;
    uint64_t room = gcrt_memory_room(&sink->memory_limits);
    sink->walk.may_fork = room >= needed;
    if (room < needed)
        (void)snprintf(sink->walk.why_not_forked, sizeof sink->walk.why_not_forked,
                       "a forked copy may need %" PRIu64 " MB of memory, and %" PRIu64 " MB can be spared",
                       needed / 1000000 + 1, room / 1000000);
}

void gcrt_fork_explain(const gcrt_sink *sink, char *note, size_t size)
{
    const struct gcrt_walk *walk = &sink->walk;
    const char *reason =
        walk->why_not_forked[0] ? walk->why_not_forked : "this host cannot walk a forked copy";
    ep_error refusal;
    if (walk->fork_errno) {
        errno = walk->fork_errno;
        ep_error_set_errno(&refusal, "the system refused the fork");
        reason = refusal.message;
    }
    (void)snprintf(note, size, "walked in place, because %.256s", reason);
}

/* The child is writing these figures, which may therefore be torn. They serve only to show progress. */
#define PEEK(figure) __atomic_load_n(&(figure), __ATOMIC_RELAXED)

static uint64_t bytes_reported(const struct gcrt_walk *walk)
{
    return PEEK(walk->objects.size) + PEEK(walk->objects.used) + PEEK(walk->roots.size) +
           PEEK(walk->roots.used);
}

/* Returns when the child has been reaped, or else with the reason to kill it. */
static bool watch_child(gcrt_sink *sink, pid_t child, uint32_t timeout_ms, const gcrt_progress *progress,
                        int *status, ep_error *why)
{
    const struct gcrt_walk *walk = &sink->walk;
    uint64_t reported = 0, silent_ns = 0;
    uint64_t measured_at = ep_now_ns(), told_at = measured_at;
    /* If the program reaps the child itself, this fails, and the end record alone decides. */
    while (waitpid(child, status, WNOHANG | __WALL) == 0) {
        ep_sleep_ns(POLL_NS);
        uint64_t now = ep_now_ns(), before = reported;
        reported = bytes_reported(walk);
        /* Counted in polls, so that time in which both processes were frozen does not count. */
        silent_ns = reported == before ? silent_ns + POLL_NS : 0;
        if (silent_ns >= timeout_ms * EP_MILLISECOND_NS)
            return ep_fail(why, EP_E_TIMEOUT,
                           "the forked walk reported nothing for %" PRIu32
                           " ms, and was killed; " IN_PLACE_ADVICE,
                           timeout_ms);
        if (!PEEK(walk->recording) || PEEK(walk->objects.failure) || PEEK(walk->roots.failure))
            return ep_fail(why, EP_E_CANCELLED, "the forked walk failed"); /* The sink has the cause. */
        if (now - measured_at >= MEASURING_NS) {
            measured_at = now;
            if (gcrt_memory_room(&sink->memory_limits) == 0)
                return ep_fail(why, EP_E_LIMIT,
                               "memory ran short during the forked walk, which was killed; " IN_PLACE_ADVICE);
        }
        if (now - told_at >= PROGRESS_NS && progress->report) {
            told_at = now;
            if (!progress->report(progress->context, PEEK(walk->object_count)))
                return ep_fail(why, EP_E_CANCELLED, "the client that asked for the dump has gone");
        }
    }
    return true;
}

void gcrt_fork_await(gcrt_sink *sink, uint32_t timeout_ms, const gcrt_progress *progress)
{
    pid_t child = sink->walk.child;
    int status = 0;
    ep_error why;
    if (!watch_child(sink, child, timeout_ms ? timeout_ms : DEFAULT_TIMEOUT_MS, progress, &status, &why)) {
        kill(child, SIGKILL);
        while (waitpid(child, &status, __WALL) < 0 && errno == EINTR)
            continue;
        gcrt_sink_fail(sink, why.message);
    } else if (WIFSIGNALED(status)) {
        ep_error_set(&why, EP_E_CANCELLED, "the forked walk died of signal %d%s; " IN_PLACE_ADVICE,
                     WTERMSIG(status), WTERMSIG(status) == SIGKILL ? ", perhaps for want of memory" : "");
        gcrt_sink_fail(sink, why.message);
    }
}
