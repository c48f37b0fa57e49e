/* A collection's phases, and when the next one is due. */
#include "runtime/hosts/builtin/internal.h"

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
    bool stopped = gcheap_stop_world(heap, late_thread);
    if (stopped) {
        if (!sink || !gcrt_sink_fork(sink, gcheap_walk_copy, heap))
            mark(heap, sink);
        /* First, since the threads that wake may take this one's core. */
        if (sink)
            gcrt_sink_world_restarted(sink);
        gcheap_restart_world(heap);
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
