/* A child of ours, the tracer, holds the threads with ptrace while the caller reads their memory.
 *
 * The kernel resumes every tracee when its tracer ends, so the process is safe if the tracer always ends:
 * - It has its own session, so what a terminal sends to the caller's group does not suspend it.
 * - It ends when the caller's end of the channel closes.
 * - A kernel timer kills it unless the caller keeps renewing. SIGKILL also ends a tracer that is suspended.
 * No signal is lost either. A thread may stop just as it takes one, and the kernel still delivers that
 * signal after the tracer's death unless the tracer has consumed the stop. So stops are only looked at
 * (WNOWAIT).
 *
 * A thread that sleeps in the kernel and cannot be woken, in state D, will stop before it runs another
 * instruction of its own. So the others are not kept waiting for it, if /proc tells where its stack is.
 *
 * The caller may have threads, so the tracer allocates nothing and takes no lock. */
#include "gcdump/sources/live/stop.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "gcdump/base/remedies.h"
#include "gcdump/process/procfs.h"

enum {
    RENEW = 'r',
    RELEASE = 'x',
    DONE = 'd',
};

#ifdef __aarch64__
enum {
    REGISTER_COUNT = GCD_ARM64_REGISTERS,
    STACK_POINTER = 31,
    INSTRUCTION_POINTER = 32
};
#else
enum {
    REGISTER_COUNT = GCD_X64_REGISTERS,
    STACK_POINTER = 19,
    INSTRUCTION_POINTER = 16
};
#endif

#define KERNEL_MAX_PID (1U << 22)
#define SLEEPER_GRACE_NS (20 * EP_MILLISECOND_NS)

/* Shared with the tracer. Only the pages in use take memory. */
typedef struct gcd_stop_record {
    int failure; /* errno */
    size_t count;
    uint64_t start_ns, end_ns; /* Until the threads are let go, the end is that of the lease. */
    gcd_registers threads[GCD_MAX_STOPPED_THREADS];
    int signals[GCD_MAX_STOPPED_THREADS]; /* What each was about to take, or 0. */
    uint8_t is_seized[KERNEL_MAX_PID / 8];
} gcd_stop_record;

typedef struct tracer {
    gcd_stop_record *record;
    pid_t pid;
    int channel, tasks;
    timer_t lease;
    uint64_t most_ns;
} tracer;

static long trace(int request, pid_t thread, uintptr_t address, uintptr_t data)
{
    return syscall(SYS_ptrace, request, thread, address, data);
}

static bool renew_lease(const tracer *self)
{
    gcd_stop_record *record = self->record;
    uint64_t end = ep_now_ns() + GCD_STOP_LEASE_MS * EP_MILLISECOND_NS;
    if (self->most_ns && record->start_ns && end - record->start_ns > self->most_ns)
        end = record->start_ns + self->most_ns;
    record->end_ns = end;
    struct itimerspec lease = {
        .it_value = {.tv_sec = (time_t)(end / EP_SECOND_NS), .tv_nsec = (long)(end % EP_SECOND_NS)}};
    return timer_settime(self->lease, TIMER_ABSTIME, &lease, NULL) == 0;
}

/* The kernel refuses to seize a thread that is ending just as it refuses for lack of the right. Such a
 * thread has no executable any more. */
static bool has_ended(const tracer *self, const char *name)
{
    char target[1];
    int folder = openat(self->tasks, name, O_PATH | O_DIRECTORY);
    bool ended = folder < 0 || (readlinkat(folder, "exe", target, sizeof target) < 0 && errno == ENOENT);
    if (folder >= 0)
        close(folder);
    return ended;
}

static int seize(const tracer *self, const char *name)
{
    gcd_stop_record *record = self->record;
    unsigned long id = strtoul(name, NULL, 10);
    if (id == 0 || id >= KERNEL_MAX_PID || (record->is_seized[id / 8] >> id % 8 & 1))
        return 0;
    if (record->count == GCD_MAX_STOPPED_THREADS)
        return E2BIG;
    if (trace(PTRACE_SEIZE, (pid_t)id, 0, 0) != 0) {
        int failure = errno;
        return failure == ESRCH || has_ended(self, name) ? 0 : failure;
    }
    trace(PTRACE_INTERRUPT, (pid_t)id, 0, 0);
    record->is_seized[id / 8] |= (uint8_t)(1U << id % 8);
    record->threads[record->count++].thread_id = (uint32_t)id;
    return 0;
}

static int seize_new_threads(const tracer *self)
{
    _Alignas(struct dirent64) char entries[8192];
    ssize_t size;
    lseek(self->tasks, 0, SEEK_SET);
    while ((size = getdents64(self->tasks, entries, sizeof entries)) > 0) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            int failure = seize(self, entry->d_name);
            if (failure)
                return failure;
            at += entry->d_reclen;
        }
    }
    return 0;
}

/* The file holds a system call's number, its six arguments, the stack pointer and the instruction pointer.
 * Outside a system call, where any register may hold a reference, it holds less. */
static bool read_sleeper(const tracer *self, gcd_registers *thread)
{
    enum {
        WORDS = 9
    };
    char text[256], *at = text + 16;
    memcpy(at, "/syscall", sizeof "/syscall");
    for (uint32_t id = thread->thread_id; id; id /= 10)
        *--at = (char)('0' + id % 10);
    int fd = openat(self->tasks, at, O_RDONLY);
    ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
    close(fd);
    text[size > 0 ? size : 0] = 0;
    uint64_t words[WORDS];
    at = text;
    for (size_t i = 0; i < WORDS; i++) {
        const char *before = at;
        words[i] = strtoull(before, &at, 0);
        if (at == before)
            return false;
    }
    thread->count = REGISTER_COUNT;
    memcpy(thread->values, words + 1, 6 * sizeof *words);
    thread->values[STACK_POINTER] = words[7];
    thread->values[INSTRUCTION_POINTER] = words[8];
    return true;
}

/* False if the thread has ended, or sleeps and has been read. */
static bool await_trap(const tracer *self, gcd_registers *thread, siginfo_t *status)
{
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    for (bool sleeps = false;;) {
        *status = (siginfo_t){0};
        if (waitid(P_PID, thread->thread_id, status, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL) != 0 ||
            status->si_pid)
            return status->si_code == CLD_TRAPPED;
        if (sleeps)
            return false;
        sleeps = ep_now_ns() - self->record->start_ns > SLEEPER_GRACE_NS && read_sleeper(self, thread);
        if (!sleeps)
            sigtimedwait(&children, NULL, &(struct timespec){.tv_nsec = (long)EP_MILLISECOND_NS});
    }
}

/* A thread that ends instead is left with no registers. */
static void await_stop(const tracer *self, size_t index)
{
    gcd_stop_record *record = self->record;
    gcd_registers *thread = &record->threads[index];
    siginfo_t status;
    if (!await_trap(self, thread, &status))
        return;
    bool is_event = status.si_status >> 8 != 0;
    record->signals[index] = is_event ? 0 : status.si_status;
    struct iovec registers = {.iov_base = thread->values, .iov_len = sizeof thread->values};
    if (trace(PTRACE_GETREGSET, (pid_t)thread->thread_id, NT_PRSTATUS, (uintptr_t)&registers) == 0)
        thread->count = (uint32_t)(registers.iov_len / sizeof thread->values[0]);
}

/* Only a running thread can start another, so a listing with nothing new is complete. */
static int stop_all(const tracer *self)
{
    gcd_stop_record *record = self->record;
    record->start_ns = ep_now_ns();
    renew_lease(self);
    for (size_t stopped = 0;;) {
        int failure = seize_new_threads(self);
        if (failure || stopped == record->count)
            return failure ? failure : stopped ? 0 : ESRCH;
        for (; stopped < record->count; stopped++) {
            await_stop(self, stopped);
            renew_lease(self);
        }
    }
}

static void hold(const tracer *self)
{
    gcd_stop_record *record = self->record;
    char order = RENEW;
    while (order == RENEW && renew_lease(self) && read(self->channel, &order, 1) == 1)
        continue;
    for (size_t i = 0; i < record->count; i++)
        trace(PTRACE_DETACH, (pid_t)record->threads[i].thread_id, 0, (uintptr_t)record->signals[i]);
    record->end_ns = ep_now_ns();
}

static _Noreturn void run_tracer(tracer *self, bool stops)
{
    struct sigevent expiry = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    const char done = DONE;
    int *failure = &self->record->failure;
    if (setsid() < 0 || timer_create(CLOCK_MONOTONIC, &expiry, &self->lease) != 0 || !renew_lease(self))
        *failure = errno;
    else if (stops)
        *failure = stop_all(self);
    else
        *failure = trace(PTRACE_SEIZE, self->pid, 0, 0) == 0 ? 0 : errno;
    if (ep_send_whole(self->channel, &done, 1) && stops && !*failure) {
        hold(self);
        ep_send_whole(self->channel, &done, 1);
    }
    _exit(0);
}

/* The caller's side. */

static bool await_tracer(const gcd_stop *stop)
{
    char answer;
    return ep_read_whole(stop->channel, &answer, 1) == 1;
}

static void close_stop(gcd_stop *stop)
{
    if (stop->channel >= 0)
        close(stop->channel);
    while (stop->tracer > 0 && waitpid(stop->tracer, NULL, 0) < 0 && errno == EINTR)
        continue;
    if (stop->record != MAP_FAILED) {
        const gcd_stop_record *record = stop->record;
        uint64_t now = ep_now_ns();
        stop->pause_ns = record->count ? (record->end_ns < now ? record->end_ns : now) - record->start_ns : 0;
        munmap(stop->record, sizeof *record);
    }
    *stop = (gcd_stop){.pause_ns = stop->pause_ns, .channel = -1};
}

static bool fail_to_trace(pid_t pid, int failure, ep_error *error)
{
    char *status = gcd_read_text(NULL, "/proc/%d/status", pid);
    uint64_t other = gcd_keyed_number(status, "TracerPid");
    free(status);
    errno = failure;
    if (failure == EPERM && other)
        return ep_fail(error, EP_E_SYSTEM, "process %d is being traced by process %ju; detach that debugger",
                       pid, (uintmax_t)other);
    if (failure == E2BIG)
        return ep_fail(error, EP_E_LIMIT, "process %d has more threads than the limit of %u", pid,
                       GCD_MAX_STOPPED_THREADS);
    ep_error_set_errno(error, "cannot trace process %d", pid);
    if (failure == EPERM || failure == EACCES)
        gcd_advise(error, GCD_TRY_RUN, "run as root with the capability SYS_PTRACE, or {}");
    return false;
}

/* Signals are blocked around the fork, so that the tracer never runs a handler of the caller's. */
static bool start_tracer(gcd_stop *stop, pid_t pid, bool stops, uint64_t most_ns)
{
    char path[64];
    int ends[2];
    (void)snprintf(path, sizeof path, "/proc/%d/task", pid);
    stop->record = mmap(NULL, sizeof *stop->record, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (stop->record == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    stop->channel = ends[0];
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    stop->tracer = fork();
    if (stop->tracer == 0) {
        close(ends[0]);
        tracer self = {.record = stop->record,
                       .pid = pid,
                       .channel = ends[1],
                       .tasks = open(path, O_RDONLY),
                       .most_ns = most_ns};
        run_tracer(&self, stops);
    }
    int failure = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(ends[1]);
    errno = failure;
    return stop->tracer > 0;
}

static bool begin(gcd_stop *stop, pid_t pid, bool stops, uint64_t most_ns, ep_error *error)
{
    *stop = (gcd_stop){.channel = -1};
    bool started =
        start_tracer(stop, pid, stops, most_ns) || ep_fail_errno(error, "cannot start a tracing process");
    bool answered = started && await_tracer(stop);
    int failure = answered ? stop->record->failure : 0;
    if (answered && !failure)
        return true;
    close_stop(stop);
    if (started && !answered)
        return ep_fail(error, EP_E_TIMEOUT, "a thread of process %d did not stop in time", pid);
    return started && fail_to_trace(pid, failure, error);
}

bool gcd_stop_is_allowed(pid_t pid, ep_error *error)
{
    gcd_stop stop;
    if (!begin(&stop, pid, false, 0, error))
        return false;
    close_stop(&stop);
    return true;
}

bool gcd_stop_begin(gcd_stop *stop, pid_t pid, uint64_t most_ns, ep_error *error)
{
    if (!begin(stop, pid, true, most_ns, error))
        return false;
    stop->threads = stop->record->threads;
    stop->thread_count = stop->record->count;
    return true;
}

bool gcd_stop_renew(const gcd_stop *stop)
{
    const char order = RENEW;
    return send(stop->channel, &order, 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1 || errno == EAGAIN;
}

bool gcd_stop_end(gcd_stop *stop)
{
    const char order = RELEASE;
    bool held = ep_send_whole(stop->channel, &order, 1) && await_tracer(stop);
    close_stop(stop);
    return held;
}
