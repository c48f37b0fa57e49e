/* Mono's API as the module uses it. The mono executable exports all of it, so nothing links libmono. */
#ifndef GCMONO_MONO_API_H
#define GCMONO_MONO_API_H

#include <mono/metadata/assembly.h>
#include <mono/metadata/attrdefs.h>
#include <mono/metadata/debug-helpers.h>
#include <mono/metadata/loader.h>
#include <mono/metadata/mono-debug.h>
#include <mono/metadata/mono-gc.h>
#include <mono/metadata/profiler.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>

#define GCMONO_UNUSED __attribute__((unused))
/* The first parameter of every callback from Mono. The module keeps its state in statics instead. */
#define GCMONO_PROFILER GCMONO_UNUSED MonoProfiler *profiler

/* For one item of a list of options. */
static inline bool gcmono_is_word(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && strncmp(text, word, length) == 0;
}

/* Exported, but in no installed header. */
void mono_threads_attach_tools_thread(void);
void *mono_thread_info_current_unchecked(void);
void *mono_threads_enter_gc_safe_region_unbalanced(void **stack_mark);
void mono_threads_exit_gc_safe_region_unbalanced(void *cookie, void **stack_mark);
void *mono_threads_enter_gc_unsafe_region_unbalanced(void **stack_mark);
void mono_threads_exit_gc_unsafe_region_unbalanced(void *cookie, void **stack_mark);

/* Lets one of our threads call Mono. It may then block for ever without holding up a collection or the exit,
 * and Mono detaches it when it ends. Halfway through attaching it counts as an ordinary thread, which a
 * collection stops with a real-time signal, so those must not be blocked meanwhile. */
static inline void gcmono_attach_tools_thread(void)
{
    sigset_t real_time, before;
    sigemptyset(&real_time);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&real_time, number);
    pthread_sigmask(SIG_UNBLOCK, &real_time, &before);
    mono_threads_attach_tools_thread();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Runs something that may wait for a dump on one of Mono's threads. Unless the thread says that it is
 * away, the dump's collection waits for it in turn. Mono copies the stack up to the mark, so this frame
 * must have no sanitizer's guard zones. */
__attribute__((no_sanitize_address)) static inline void gcmono_wait_outside_runtime(void (*wait)(void))
{
    void *stack_mark = NULL;
    /* Leaving twice is fatal, and a callback may come in either state. */
    void *entered = mono_threads_enter_gc_unsafe_region_unbalanced(&stack_mark);
    void *left = mono_threads_enter_gc_safe_region_unbalanced(&stack_mark);
    wait();
    mono_threads_exit_gc_safe_region_unbalanced(left, &stack_mark);
    mono_threads_exit_gc_unsafe_region_unbalanced(entered, &stack_mark);
}

#endif
