/* Mutator threads, and stopping them. A thread is running or it is not; the world is stopped when none is. */
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "runtime/hosts/builtin/internal.h"

/* These two are called under the lock. */
static void stop_running(gcheap_thread *thread)
{
    thread->running = false;
    if (--thread->heap->running_threads == 0)
        pthread_cond_signal(&thread->heap->all_stopped);
}

static void start_running(gcheap_thread *thread)
{
    gcheap *heap = thread->heap;
    while (atomic_load(&heap->stop_wanted))
        pthread_cond_wait(&heap->restarted, &heap->lock);
    thread->running = true;
    heap->running_threads++;
}

void gcheap_blocking_begin(gcheap_thread *thread)
{
    pthread_mutex_lock(&thread->heap->lock);
    stop_running(thread);
    pthread_mutex_unlock(&thread->heap->lock);
}

void gcheap_blocking_end(gcheap_thread *thread)
{
    pthread_mutex_lock(&thread->heap->lock);
    start_running(thread);
    pthread_mutex_unlock(&thread->heap->lock);
}

void gcheap_safepoint(gcheap_thread *thread)
{
    if (__builtin_expect(atomic_load_explicit(&thread->heap->stop_wanted, memory_order_relaxed), 0)) {
        gcheap_blocking_begin(thread);
        gcheap_blocking_end(thread);
    }
}

gcheap_thread *gcheap_attach(gcheap *heap)
{
    gcheap_thread *thread = malloc(sizeof *thread);
    if (!thread)
        return NULL;
    *thread = (gcheap_thread){
        .heap = heap, .id = (int)syscall(SYS_gettid), .allocator = gcheap_allocator_open(heap->arena)};
    pthread_mutex_lock(&heap->lock);
    gcheap_link_insert(&heap->threads, &thread->link);
    start_running(thread);
    pthread_mutex_unlock(&heap->lock);
    return thread;
}

void gcheap_detach(gcheap_thread *thread)
{
    gcheap *heap = thread->heap;
    gcheap_allocator_close(&thread->allocator);
    atomic_fetch_sub(&heap->budget, (int64_t)thread->uncounted_bytes);
    atomic_fetch_add(&heap->held_bytes, thread->uncounted_bytes);
    pthread_mutex_lock(&heap->lock);
    gcheap_list_move(&heap->orphans, &thread->objects);
    gcheap_link_remove(&thread->link);
    stop_running(thread);
    pthread_mutex_unlock(&heap->lock);
    free(thread);
}

static struct timespec milliseconds_from_now(uint64_t milliseconds)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    long nanoseconds = time.tv_nsec + (long)(milliseconds % 1000) * 1000000;
    time.tv_sec += (time_t)(milliseconds / 1000) + nanoseconds / 1000000000;
    time.tv_nsec = nanoseconds % 1000000000;
    return time;
}

bool gcheap_stop_world(gcheap *heap, int *late_thread)
{
    struct timespec deadline = milliseconds_from_now(heap->options.safepoint_timeout_ms);
    pthread_mutex_lock(&heap->lock);
    atomic_store(&heap->stop_wanted, true);
    while (heap->running_threads > 0 &&
           pthread_cond_timedwait(&heap->all_stopped, &heap->lock, &deadline) != ETIMEDOUT)
        continue;
    if (heap->running_threads == 0)
        return true;

    for (const gcheap_thread *thread = gcheap_thread_at(heap->threads); thread;
         thread = gcheap_thread_at(thread->link.next)) {
        if (thread->running)
            *late_thread = thread->id;
    }
    gcheap_restart_world(heap);
    return false;
}

void gcheap_restart_world(gcheap *heap)
{
    atomic_store(&heap->stop_wanted, false);
    pthread_cond_broadcast(&heap->restarted);
    pthread_mutex_unlock(&heap->lock);
}
