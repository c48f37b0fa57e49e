/* Stops the world, and collects. */
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "runtime/hosts/builtin/internal.h"

/* Mutator threads, and stopping them. A thread is running or it is not; the world is stopped when none is. */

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

static void restart_world(gcheap *heap)
{
    atomic_store(&heap->stop_wanted, false);
    pthread_cond_broadcast(&heap->restarted);
    pthread_mutex_unlock(&heap->lock);
}

/* After a stop the caller holds the heap's lock. A failure gives the id of a late thread. */
static bool stop_world(gcheap *heap, int *late_thread)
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
    restart_world(heap);
    return false;
}

/* A collection's phases, and when the next one is due. */

/* Frees the unmarked objects, and unmarks the rest. */
static void sweep_list(gcheap *heap, gcheap_list *list)
{
    gcheap_header *next = list->first;
    gcheap_header **link = &list->first;
    list->last = NULL;
    while (next) {
        gcheap_header *header = next;
        const gcheap_type *type = header->type;
        next = header->next;
        if (gcheap_is_marked(header)) {
            header->mark = GCHEAP_OLD;
            *link = list->last = header;
            link = &header->next;
        } else {
            gcheap_block_free(&heap->sweeper, (char *)(header + 1) - gcheap_prefix_size(type),
                              gcheap_total_size(type, gcheap_element_count(header)));
        }
    }
    *link = NULL;
}

static void sweep_if_due(gcheap *heap)
{
    if (heap->sweep_due)
        sweep_list(heap, &heap->old);
    heap->sweep_due = false;
}

void gcheap_sweep(gcheap *heap)
{
    pthread_mutex_lock(&heap->collection_lock);
    sweep_if_due(heap);
    pthread_mutex_unlock(&heap->collection_lock);
}

static void gather_new_objects(gcheap *heap)
{
    gcheap_list_move(&heap->old, &heap->orphans);
    for (gcheap_thread *thread = gcheap_thread_at(heap->threads); thread;
         thread = gcheap_thread_at(thread->link.next))
        gcheap_list_move(&heap->old, &thread->objects);
}

static void set_budget(gcheap *heap)
{
    /* The heap may double before the next one, which makes marking cost a constant per byte allocated. */
    size_t budget = heap->live_bytes > GCHEAP_MINIMUM_BUDGET ? heap->live_bytes : GCHEAP_MINIMUM_BUDGET;
    atomic_store(&heap->budget, (int64_t)budget);
}

static void mark(gcheap *heap, gcrt_sink *sink)
{
    gather_new_objects(heap);
    heap->live_bytes = gcheap_mark(heap, sink);
    heap->sweep_due = true;
    atomic_store(&heap->held_bytes, heap->live_bytes);
    set_budget(heap);
}

bool gcheap_stop_and_mark(gcheap *heap, gcrt_sink *sink, int *late_thread)
{
    pthread_mutex_lock(&heap->collection_lock);
    sweep_if_due(heap);
    if (sink)
        gcrt_sink_world_stopping(sink);
    bool stopped = stop_world(heap, late_thread);
    if (stopped) {
        if (!sink || !gcrt_sink_fork(sink, gcheap_walk_copy, heap))
            mark(heap, sink);
        /* First, since the threads that wake may take this one's core. */
        if (sink)
            gcrt_sink_world_restarted(sink);
        restart_world(heap);
    } else {
        set_budget(heap);
    }
    pthread_mutex_unlock(&heap->collection_lock);
    return stopped;
}

bool gcheap_collect(gcheap_thread *thread)
{
    int late_thread;
    gcheap_blocking_begin(thread);
    bool collected = gcheap_stop_and_mark(thread->heap, NULL, &late_thread);
    gcheap_sweep(thread->heap);
    gcheap_blocking_end(thread);
    return collected;
}
