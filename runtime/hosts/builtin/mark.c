/* Marking, which is also the walk for a dump. It needs no memory beyond the headers and takes linear time,
 * chains of ephemerons included. A header's `mark` is one of:
 *
 *     0                     not reached
 *     a handle | WAITING    not reached, and the key of the ephemerons that are listed from that handle
 *     a header | MARKED     reached; while it is unscanned, the next unscanned object
 */
#include "runtime/hosts/builtin/internal.h"

enum {
    MARKED = GCHEAP_MARKED,
    WAITING = 2,
    /* Targets are prefetched a batch at a time, so that their page-table walks overlap, and are visited a
     * batch later. */
    BATCH = 32,
    LOOKAHEAD = 2 * BATCH,
    FIRST_FIELDS_SIZE = 32,
};

typedef struct marker {
    gcrt_sink *sink;
    size_t live_bytes;
    gcheap_header *unscanned;
    gcheap_handle *released; /* Ephemerons whose keys have been reached. */
    gcheap_header *found[LOOKAHEAD];
    size_t found_count, visited_count;
} marker;

static void release_ephemerons(marker *self, uintptr_t mark)
{
    for (gcheap_handle *next = (gcheap_handle *)(mark - WAITING); next;) {
        gcheap_handle *ephemeron = next;
        next = ephemeron->next_waiting;
        ephemeron->next_waiting = self->released;
        self->released = ephemeron;
    }
}

static inline void visit_oldest(marker *self)
{
    gcheap_header *header = self->found[self->visited_count++ % LOOKAHEAD];
    if (header->mark & MARKED)
        return;
    if (header->mark)
        release_ephemerons(self, header->mark);
    /* The batch fetched only the line that holds the mark. */
    __builtin_prefetch(header);
    __builtin_prefetch((const void *)((uintptr_t)(header + 1) + FIRST_FIELDS_SIZE));
    header->mark = (uintptr_t)self->unscanned | MARKED;
    self->unscanned = header;
}

static void turn_batch(marker *self)
{
    for (size_t i = self->found_count - BATCH; i < self->found_count; i++)
        __builtin_prefetch(&self->found[i % LOOKAHEAD]->mark, 1);
    while (self->found_count - self->visited_count > BATCH)
        visit_oldest(self);
}

static inline void reach(marker *self, const void *object)
{
    self->found[self->found_count++ % LOOKAHEAD] = gcheap_header_of(object);
    if (self->found_count % BATCH == 0)
        turn_batch(self);
}

static void scan(marker *self, const gcheap_header *header)
{
    const gcheap_type *type = header->type;
    const char *element = (const char *)(header + 1);
    size_t count = gcheap_element_count(header);
    size_t size = gcheap_total_size(type, count);
    gcrt_sink *sink = self->sink;
    self->live_bytes += size;
    if (sink)
        gcrt_sink_object(sink, element, (uintptr_t)type, size);
    for (count = type->field_count > 0 ? count : 0; count > 0; count--, element += type->size) {
        for (uint32_t i = 0; i < type->field_count; i++) {
            const void *target = gcheap_load(element, type->fields[i].offset);
            if (!target)
                continue;
            reach(self, target);
            if (sink)
                gcrt_sink_edge(sink, target, type->fields[i].name ? i + 1 : 0);
        }
    }
}

static void trace(marker *self)
{
    for (;;) {
        if (self->unscanned) {
            const gcheap_header *header = self->unscanned;
            self->unscanned = (gcheap_header *)(header->mark - MARKED);
            __builtin_prefetch(self->unscanned);
            scan(self, header);
        } else if (self->visited_count < self->found_count) {
            visit_oldest(self);
        } else if (self->released) {
            const void *value = self->released->value;
            self->released = self->released->next_waiting;
            reach(self, value);
        } else {
            return;
        }
    }
}

static void reach_root(marker *self, const void *object, gcrt_root_kind kind, unsigned flags, uintptr_t token)
{
    if (!object)
        return;
    reach(self, object);
    if (self->sink)
        gcrt_sink_root(self->sink, object, kind, flags, token);
}

static void reach_frames(marker *self, const gcheap_thread *thread)
{
    for (const gcheap_frame *frame = thread->frames; frame; frame = frame->outer) {
        for (size_t i = 0; i < frame->count; i++)
            reach_root(self, gcheap_load(frame->references, i * sizeof(void *)), GCRT_ROOT_STACK, 0, 0);
    }
}

static void reach_handle(marker *self, gcheap_handle *handle)
{
    if (handle->kind != GCHEAP_WEAK) {
        reach_root(self, handle->object, GCRT_ROOT_HANDLE,
                   handle->kind == GCHEAP_PINNED ? GCRT_ROOT_PINNED : 0, 0);
        return;
    }
    if (!handle->object || !handle->value)
        return;
    gcheap_header *key = gcheap_header_of(handle->object);
    if (key->mark & MARKED) {
        reach(self, handle->value);
        return;
    }
    handle->next_waiting = key->mark ? (gcheap_handle *)(key->mark - WAITING) : NULL;
    key->mark = (uintptr_t)handle | WAITING;
}

static void settle_weak_handle(gcrt_sink *sink, gcheap_handle *handle)
{
    if (!handle->object || !gcheap_is_marked(gcheap_header_of(handle->object)))
        handle->object = handle->value = NULL;
    else if (sink && handle->value)
        gcrt_sink_weak_table_entry(sink, handle->object, handle->value);
    else if (sink)
        gcrt_sink_root(sink, handle->object, GCRT_ROOT_HANDLE, GCRT_ROOT_WEAK, 0);
}

size_t gcheap_mark(gcheap *heap, gcrt_sink *sink)
{
    marker self = {.sink = sink};
    for (const gcheap_static *root = heap->statics; root; root = root->next)
        reach_root(&self, root->object, GCRT_ROOT_STATIC, 0, (uintptr_t)root);
    for (const gcheap_thread *thread = LIST_FIRST(&heap->threads); thread; thread = LIST_NEXT(thread, link))
        reach_frames(&self, thread);
    for (gcheap_handle *handle = LIST_FIRST(&heap->handles); handle; handle = LIST_NEXT(handle, link))
        reach_handle(&self, handle);
    trace(&self);
    for (gcheap_handle *handle = LIST_FIRST(&heap->handles); handle; handle = LIST_NEXT(handle, link)) {
        if (handle->kind == GCHEAP_WEAK)
            settle_weak_handle(sink, handle);
    }
    return self.live_bytes;
}
