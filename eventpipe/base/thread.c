#include "eventpipe/base/thread.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "eventpipe/base/io.h"

/* musl's default stack has 128 KB, which is too little for a host's callbacks. */
static int create_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    const size_t least_stack = (size_t)1 << 20;
    size_t stack = 0;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &stack);
    if (stack < least_stack)
        pthread_attr_setstacksize(&attributes, least_stack);
    int failure = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return failure;
}

bool ep_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                     ep_error *error)
{
    /* A fault in a thread that blocks its signal would bypass the host's crash handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    for (size_t i = 0; i < EP_COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);

    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    int failure = create_thread(thread, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (failure) {
        errno = failure;
        return ep_fail_errno(error, "cannot start the thread %s", name);
    }
    pthread_setname_np(*thread, name);
    return true;
}

uint64_t ep_thread_id(void)
{
    return (uint64_t)syscall(SYS_gettid);
}

void ep_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

static struct timespec timespec_of(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / EP_SECOND_NS), .tv_nsec = (long)(ns % EP_SECOND_NS)};
}

bool ep_condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline_ns)
{
    struct timespec deadline = timespec_of(deadline_ns);
    return pthread_cond_timedwait(condition, mutex, &deadline) != ETIMEDOUT;
}

void ep_sleep_ns(uint64_t duration_ns)
{
    struct timespec duration = timespec_of(duration_ns);
    nanosleep(&duration, NULL);
}

int ep_milliseconds_until(uint64_t deadline_ns)
{
    if (deadline_ns == UINT64_MAX)
        return -1;
    uint64_t now = ep_now_ns();
    uint64_t left = deadline_ns > now ? (deadline_ns - now - 1) / EP_MILLISECOND_NS + 1 : 0;
    return left < INT_MAX ? (int)left : INT_MAX;
}
