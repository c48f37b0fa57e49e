/* Marking. */
#include <sys/mman.h>

#include "runtime/hosts/builtin/internal.h"

enum {
    GCHEAP_ADDRESS_BITS = sizeof(void *) == 8 ? 48 : 32,
    GCHEAP_REGION_BITS = 28,
    GCHEAP_GRANULE_BITS = 3, /* A header's alignment. */
    GCHEAP_REGION_WORDS = 1 << (GCHEAP_REGION_BITS - GCHEAP_GRANULE_BITS - 6),
    GCHEAP_SIDE_STACK_SIZE = 1 << 16,
};

typedef struct gcheap_region {
    struct gcheap_region *next;
    uintptr_t start;
    size_t spilled_count, cursor;
    uint64_t reached[GCHEAP_REGION_WORDS], spilled[GCHEAP_REGION_WORDS];
} gcheap_region;

typedef struct gcheap_side_marks {
    bool out_of_memory; /* Some objects were then taken as reached, and never scanned. */
    size_t depth, spilled_count;
    gcheap_region *first_region;
    const gcheap_header *stack[GCHEAP_SIDE_STACK_SIZE];
    gcheap_region *regions[1 << (GCHEAP_ADDRESS_BITS - GCHEAP_REGION_BITS)];
} gcheap_side_marks;

/* The marks and the work list of a forked copy, kept apart from the objects: two bits for each 8 bytes of
 * heap, and a stack of fixed size. One bit says that an object has been reached. The other says that it is
 * still to be scanned and found the stack full. Memory comes from mmap, and goes when the copy exits. */

enum {
    REFILL_SIZE = 64
};

static inline size_t bit_of(const gcheap_header *header)
{
    return (uintptr_t)header % ((uintptr_t)1 << GCHEAP_REGION_BITS) >> GCHEAP_GRANULE_BITS;
}

static inline size_t region_of(const gcheap_header *header)
{
    return ((uintptr_t)header >> GCHEAP_REGION_BITS) % (1U << (GCHEAP_ADDRESS_BITS - GCHEAP_REGION_BITS));
}

/* Only the pages that are touched become resident. */
static void *map_zeroed(size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    (void)madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

/* NULL when out of memory. */
static gcheap_side_marks *side_marks_new(void)
{
    return map_zeroed(sizeof(gcheap_side_marks));
}

static gcheap_region *add_region(gcheap_side_marks *marks, const gcheap_header *header)
{
    gcheap_region *region = marks->out_of_memory ? NULL : map_zeroed(sizeof *region);
    marks->out_of_memory = !region;
    if (!region)
        return NULL;
    region->start = (uintptr_t)header >> GCHEAP_REGION_BITS << GCHEAP_REGION_BITS;
    region->next = marks->first_region;
    return marks->regions[region_of(header)] = marks->first_region = region;
}

static bool side_is_marked(const gcheap_side_marks *marks, const gcheap_header *header)
{
    const gcheap_region *region = marks->regions[region_of(header)];
    return region && (region->reached[bit_of(header) / 64] >> bit_of(header) % 64 & 1);
}

/* True if the object had not been reached. It is then listed as unscanned. */
static bool side_mark(gcheap_side_marks *marks, const gcheap_header *header)
{
    gcheap_region *region = marks->regions[region_of(header)];
    if (!region && !(region = add_region(marks, header)))
        return false;
    size_t word = bit_of(header) / 64;
    uint64_t bit = UINT64_C(1) << bit_of(header) % 64;
    if (region->reached[word] & bit)
        return false;
    region->reached[word] |= bit;
    if (marks->depth < GCHEAP_SIDE_STACK_SIZE) {
        __builtin_prefetch(header);
        marks->stack[marks->depth++] = header;
    } else {
        region->spilled[word] |= bit;
        region->spilled_count++;
        marks->spilled_count++;
    }
    return true;
}

/* The cursor goes round, so that no stretch of the bitmap is searched twice for one lap. */
static const gcheap_header *take_spilled(gcheap_region *region)
{
    while (!region->spilled[region->cursor])
        region->cursor = (region->cursor + 1) % GCHEAP_REGION_WORDS;
    uint64_t *word = &region->spilled[region->cursor];
    size_t bit = region->cursor * 64 + (size_t)__builtin_ctzll(*word);
    *word &= *word - 1;
    region->spilled_count--;
    return (const gcheap_header *)(region->start + (bit << GCHEAP_GRANULE_BITS));
}

/* A few at a time, which leaves the stack room for what they lead to. */
static void refill(gcheap_side_marks *marks)
{
    for (gcheap_region *region = marks->first_region; region; region = region->next) {
        while (region->spilled_count > 0 && marks->depth < REFILL_SIZE) {
            marks->stack[marks->depth] = take_spilled(region);
            __builtin_prefetch(marks->stack[marks->depth++]);
            marks->spilled_count--;
        }
    }
}

/* An unscanned object, or NULL if there is none. */
static const gcheap_header *side_take(gcheap_side_marks *marks)
{
    if (marks->depth == 0 && marks->spilled_count > 0)
        refill(marks);
    return marks->depth > 0 ? marks->stack[--marks->depth] : NULL;
}

/* Marking, which is also the walk for a dump. It needs no memory beyond the headers and takes linear time,
 * chains of ephemerons included. A header's `mark` is one of:
 *
 *     0                     not reached
 *     a handle | WAITING    not reached, and the key of the ephemerons that are listed from that handle
 *     a header | MARKED     reached; while it is unscanned, the next unscanned object
 *
 * Each may have OLD added, which marking leaves as it is. A forked copy keeps the third state in side marks
 * instead, since each page that it wrote to would be copied.
 */

enum {
    MARKED = GCHEAP_MARKED,
    WAITING = 2,
    OLD = GCHEAP_OLD,
    MARK_FLAGS = MARKED | WAITING | OLD,
    /* Targets are prefetched a batch at a time, so that their page-table walks overlap, and are visited a
     * batch later. */
    BATCH = 32,
    LOOKAHEAD = 2 * BATCH,
    FIRST_FIELDS_SIZE = 32,
};

typedef struct marker {
    gcrt_sink *sink;
    gcheap_side_marks *side; /* NULL outside a forked copy. */
    bool reports_texts;
    uintptr_t reported_age; /* OLD, 0, or neither before the first object. */
    size_t live_bytes;
    gcheap_header *unscanned;
    gcheap_handle *released; /* Ephemerons whose keys have been reached. */
    gcheap_header *found[LOOKAHEAD];
    size_t found_count, visited_count;
} marker;

static inline void *pointer_in(uintptr_t mark)
{
    return (void *)(mark & ~(uintptr_t)MARK_FLAGS);
}

static bool is_reached(const marker *self, const gcheap_header *header)
{
    return self->side ? side_is_marked(self->side, header) : gcheap_is_marked(header);
}

static void release_ephemerons(marker *self, uintptr_t mark)
{
    for (gcheap_handle *next = pointer_in(mark); next;) {
        gcheap_handle *ephemeron = next;
        next = ephemeron->next_waiting;
        ephemeron->next_waiting = self->released;
        self->released = ephemeron;
    }
}

static inline void visit_oldest(marker *self)
{
    gcheap_header *header = self->found[self->visited_count++ % LOOKAHEAD];
    if (self->side) {
        if (side_mark(self->side, header) && (header->mark & WAITING))
            release_ephemerons(self, header->mark);
        return;
    }
    if (header->mark & MARKED)
        return;
    if (header->mark & WAITING)
        release_ephemerons(self, header->mark);
    /* The batch fetched only the line that holds the mark. */
    __builtin_prefetch(header);
    __builtin_prefetch((const void *)((uintptr_t)(header + 1) + FIRST_FIELDS_SIZE));
    header->mark = (uintptr_t)self->unscanned | MARKED | (header->mark & OLD);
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

static inline void report_object(marker *self, const gcheap_header *header, size_t count, size_t size)
{
    if ((header->mark & OLD) != self->reported_age) {
        self->reported_age = header->mark & OLD;
        gcrt_sink_generation(self->sink, self->reported_age ? 1 : 0);
    }
    gcrt_sink_object(self->sink, header + 1, (uintptr_t)header->type, size);
    if (self->reports_texts && header->type->kind == GCHEAP_STRING)
        gcrt_sink_text(self->sink, (const char *)(header + 1), count);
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
        report_object(self, header, count, size);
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

static inline const gcheap_header *take_unscanned(marker *self)
{
    if (self->side)
        return side_take(self->side);
    const gcheap_header *header = self->unscanned;
    if (header) {
        self->unscanned = pointer_in(header->mark);
        __builtin_prefetch(self->unscanned);
    }
    return header;
}

static void trace(marker *self)
{
    for (;;) {
        const gcheap_header *header = take_unscanned(self);
        if (header) {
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
            reach_root(self, gcheap_load(frame->references, i * sizeof(void *)), GCRT_ROOT_STACK, 0,
                       gcheap_thread_token(thread));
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
    if (is_reached(self, key)) {
        reach(self, handle->value);
        return;
    }
    handle->next_waiting = pointer_in(key->mark);
    key->mark = (uintptr_t)handle | WAITING | (key->mark & OLD);
}

static void clear_or_report_weak_handle(const marker *self, gcheap_handle *handle)
{
    gcrt_sink *sink = self->sink;
    if (!handle->object || !is_reached(self, gcheap_header_of(handle->object)))
        handle->object = handle->value = NULL;
    else if (sink && handle->value)
        gcrt_sink_weak_table_entry(sink, handle->object, handle->value);
    else if (sink)
        gcrt_sink_root(sink, handle->object, GCRT_ROOT_HANDLE, GCRT_ROOT_WEAK, 0);
}

static size_t mark_from_roots(gcheap *heap, gcrt_sink *sink, gcheap_side_marks *side)
{
    marker self = {.sink = sink,
                   .side = side,
                   .reports_texts = sink && gcrt_sink_wants_texts(sink),
                   .reported_age = MARKED};
    for (const gcheap_static *root = heap->statics; root; root = root->next)
        reach_root(&self, root->object, GCRT_ROOT_STATIC, 0, (uintptr_t)root);
    for (const gcheap_thread *thread = gcheap_thread_at(heap->threads); thread;
         thread = gcheap_thread_at(thread->link.next)) {
        reach_frames(&self, thread);
    }
    for (gcheap_handle *handle = gcheap_handle_at(heap->handles); handle;
         handle = gcheap_handle_at(handle->link.next)) {
        reach_handle(&self, handle);
    }
    trace(&self);
    for (gcheap_handle *handle = gcheap_handle_at(heap->handles); handle;
         handle = gcheap_handle_at(handle->link.next)) {
        if (handle->kind == GCHEAP_WEAK)
            clear_or_report_weak_handle(&self, handle);
    }
    return self.live_bytes;
}

size_t gcheap_mark(gcheap *heap, gcrt_sink *sink)
{
    return mark_from_roots(heap, sink, NULL);
}

void gcheap_walk_copy(void *heap, gcrt_sink *sink)
{
    gcheap_side_marks *side = side_marks_new();
    if (side)
        mark_from_roots(heap, sink, side);
    if (!side || side->out_of_memory)
        gcrt_sink_fail(sink, "out of memory for the marks of the forked walk");
}
