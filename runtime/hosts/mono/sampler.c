#include "runtime/hosts/mono/sampler.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>

#include "runtime/hosts/mono/precompiled.h"
#include "runtime/hosts/mono/signal_guard.h"
#include "runtime/hosts/mono/stacks.h"

enum {
    IDLE_RATE = 100, /* Mono may divide by the rate once more after it has been switched off. */
    LONGEST_WAIT_MS = 2000,
};

static MonoProfilerHandle profiler_handle;

/* Samples arrive in signal handlers, so a thread of this file's names the methods that they meet. The first
 * sampling session starts it. */
static sem_t naming_due;
static atomic_uint rounds_due;
static pthread_mutex_t naming_lock = PTHREAD_MUTEX_INITIALIZER; /* Held around its calls into Mono. */
static atomic_bool mono_is_up;

static void ask_for_names(void)
{
    atomic_fetch_add(&rounds_due, 1);
    sem_post(&naming_due);
}

static void on_sample(GCMONO_PROFILER, const mono_byte *interrupted_at, const void *machine_context)
{
    gcmono_guard_samples(machine_context);
    if (gcmono_sample_own_stack(interrupted_at, machine_context))
        ask_for_names();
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

/* By the wall clock, as .NET samples: threads that wait are seen too. */
void gcmono_set_sampling(GCMONO_UNUSED void *context, uint32_t per_second)
{
    if (per_second) {
        if (have_naming_thread())
            mono_profiler_set_sample_mode(profiler_handle, MONO_PROFILER_SAMPLE_MODE_REAL, per_second);
        return;
    }
    mono_profiler_set_sample_mode(profiler_handle, MONO_PROFILER_SAMPLE_MODE_NONE, IDLE_RATE);
    /* A rundown follows, which should name the last samples' methods too. */
    for (int waited = 0; atomic_load(&rounds_due) && waited < LONGEST_WAIT_MS; waited++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

bool gcmono_sampler_prepare(MonoProfilerHandle handle, bool wanted)
{
    profiler_handle = handle;
    sem_init(&naming_due, 0, 0);
    if (!wanted || !mono_profiler_enable_sampling(handle))
        return false;
    mono_profiler_set_sample_hit_callback(handle, on_sample);
    return true;
}

void gcmono_sampler_open(void)
{
    atomic_store(&mono_is_up, true);
    ask_for_names();
}

void gcmono_sampler_close(void)
{
    pthread_mutex_lock(&naming_lock);
    atomic_store(&mono_is_up, false);
    pthread_mutex_unlock(&naming_lock);
}
