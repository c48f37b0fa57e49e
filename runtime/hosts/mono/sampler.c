#include "runtime/hosts/mono/sampler.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

#include "runtime/hosts/mono/signal_guard.h"
#include "runtime/hosts/mono/stacks.h"

enum {
    IDLE_RATE = 100, /* Mono may divide by the rate once more after it has been switched off. */
    LONGEST_WAIT_MS = 2000,
    LONGEST_START_S = 10,
    /* A sample wakes its thread, idle or not, and costs it some 10 microseconds. */
    MOST_SAMPLES_PER_SECOND = 8000,
    LOWEST_RATE = 4, /* dotnet-stack needs two samples of each thread within a second. */
};

static MonoProfilerHandle profiler_handle;

/* The rate. Only threads that Mono never stops take the lock. */
static pthread_mutex_t rate_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_uint asked_rate, current_rate;
static atomic_int thread_count;

static unsigned affordable_rate(void)
{
    unsigned rate = atomic_load(&asked_rate);
    int64_t threads = atomic_load(&thread_count);
    while (rate / 2 >= LOWEST_RATE && rate * threads > MOST_SAMPLES_PER_SECOND)
        rate = (rate + 1) / 2;
    return rate;
}

/* By the wall clock, as .NET samples: threads that wait are seen too. */
static void apply_rate(void)
{
    pthread_mutex_lock(&rate_lock);
    unsigned rate = affordable_rate();
    if (atomic_exchange(&current_rate, rate) != rate)
        mono_profiler_set_sample_mode(profiler_handle,
                                      rate ? MONO_PROFILER_SAMPLE_MODE_REAL : MONO_PROFILER_SAMPLE_MODE_NONE,
                                      rate ? rate : IDLE_RATE);
    pthread_mutex_unlock(&rate_lock);
}

/* Samples arrive in signal handlers, so a thread of this file's names the methods that they meet. It also
 * adjusts the rate. The first sampling session starts it. */
static sem_t naming_due;
static atomic_uint rounds_due;
static pthread_mutex_t naming_lock = PTHREAD_MUTEX_INITIALIZER; /* Held around its calls into Mono. */
static atomic_bool mono_is_up;

static void wake_namer(void)
{
    atomic_fetch_add(&rounds_due, 1);
    sem_post(&naming_due);
}

static void on_sample(GCMONO_PROFILER, const mono_byte *interrupted_at, const void *machine_context)
{
    gcmono_guard_samples(machine_context);
    if (gcmono_sample_own_stack(interrupted_at, machine_context))
        wake_namer();
}

static void count_threads(int change)
{
    atomic_fetch_add(&thread_count, change);
    if (affordable_rate() != atomic_load(&current_rate))
        wake_namer();
}

static void on_thread_started(GCMONO_PROFILER, GCMONO_UNUSED uintptr_t thread)
{
    count_threads(1);
}

static void on_thread_stopped(GCMONO_PROFILER, GCMONO_UNUSED uintptr_t thread)
{
    count_threads(-1);
}

static void *name_methods(GCMONO_UNUSED void *nothing)
{
    for (bool attached = false;;) {
        if (sem_wait(&naming_due) != 0)
            continue;
        pthread_mutex_lock(&naming_lock);
        if (atomic_load(&mono_is_up)) {
            if (!attached)
                gcmono_attach_tools_thread();
            attached = true;
            apply_rate();
            gcmono_precompiled_report();
        }
        pthread_mutex_unlock(&naming_lock);
        atomic_fetch_sub(&rounds_due, 1);
    }
    return NULL;
}

/* The thread inherits the caller's mask, in which every signal is blocked. */
static bool have_naming_thread(void)
{
    static bool started;
    pthread_t thread;
    if (!started && pthread_create(&thread, NULL, name_methods, NULL) == 0) {
        pthread_setname_np(thread, "gcdump-namer");
        pthread_detach(thread);
        started = true;
    }
    return started;
}

static void sleep_a_millisecond(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

void gcmono_set_sampling(GCMONO_UNUSED void *context, uint32_t per_second)
{
    atomic_store(&asked_rate, per_second && have_naming_thread() ? per_second : 0);
    apply_rate();
    /* A rundown follows, which should name the last samples' methods too. */
    for (int waited = 0; !per_second && atomic_load(&rounds_due) && waited < LONGEST_WAIT_MS; waited++)
        sleep_a_millisecond();
}

/* Mono's sampler starts as an ordinary thread, and its first act is to exempt itself from being waited for at
 * exit. A program that ends before that waits for it for ever. Its second act is to name itself, so the
 * program is held back until the name has been set. */
static bool has_sampler;
static sem_t sampler_started;

static void on_thread_name(GCMONO_PROFILER, GCMONO_UNUSED uintptr_t thread, const char *name)
{
    if (name && strcmp(name, "Profiler Sampler") == 0)
        sem_post(&sampler_started);
}

static void await_sampler(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += LONGEST_START_S;
    while (sem_timedwait(&sampler_started, &deadline) != 0 && errno == EINTR)
        continue;
}

bool gcmono_sampler_prepare(MonoProfilerHandle handle, bool wanted)
{
    profiler_handle = handle;
    sem_init(&naming_due, 0, 0);
    if (!wanted || !mono_profiler_enable_sampling(handle))
        return false;
    has_sampler = true;
    sem_init(&sampler_started, 0, 0);
    gcmono_guard_prepare();
    mono_profiler_set_sample_hit_callback(handle, on_sample);
    mono_profiler_set_thread_name_callback(handle, on_thread_name);
    mono_profiler_set_thread_started_callback(handle, on_thread_started);
    mono_profiler_set_thread_stopped_callback(handle, on_thread_stopped);
    return true;
}

void gcmono_sampler_open(void)
{
    if (has_sampler)
        gcmono_wait_outside_runtime(await_sampler);
    atomic_store(&mono_is_up, true);
    wake_namer();
}

void gcmono_sampler_close(void)
{
    pthread_mutex_lock(&naming_lock);
    atomic_store(&mono_is_up, false);
    pthread_mutex_unlock(&naming_lock);
}
