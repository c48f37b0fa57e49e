/* The built-in heap's data. It uses the runtime library as any other host would, through <gcdump/host.h>.
 *
 * A collection stops the world only to mark, and a dump is reported in that same pass, or by a forked copy
 * that marks on the side while this process runs on. The objects that
 * existed at the stop are swept afterwards, while the other threads run: mutators never touch a header's
 * `next` or `mark`, and put their new objects on lists of their own. */
#ifndef GCHEAP_INTERNAL_H
#define GCHEAP_INTERNAL_H

#include <gcdump/heap.h>

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* The first member of a thread or a handle, which lists it in its heap. */
typedef struct gcheap_link {
    struct gcheap_link *next, **place;
} gcheap_link;

static inline void gcheap_link_insert(gcheap_link **first, gcheap_link *link)
{
    *link = (gcheap_link){.next = *first, .place = first};
    if (link->next)
        link->next->place = &link->next;
    *first = link;
}

static inline void gcheap_link_remove(const gcheap_link *link)
{
    *link->place = link->next;
    if (link->next)
        link->next->place = link->place;
}

struct gcheap_type {
    gcheap_kind kind;
    gcrt_type_role role;
    size_t size, field_count;
    const char *name, *module_path;
    gcheap_type *next;
    gcheap_field fields[]; /* The strings follow them. */
};

/* It lies just before the object. An array's or a string's length lies just before that. */
typedef struct gcheap_header {
    _Alignas(8) const gcheap_type *type;
    struct gcheap_header *next; /* In its gcheap_list. */
    uintptr_t mark;             /* Outside a collection, 0 or GCHEAP_OLD; see mark.c. */
} gcheap_header;

typedef struct gcheap_list {
    gcheap_header *first, *last;
} gcheap_list;

/* It serves one thread at a time. Without a cache it is only slower. */
typedef struct gcheap_allocator {
    int flags;
    bool has_cache;
    unsigned cache;
} gcheap_allocator;

struct gcheap_thread {
    gcheap_link link;
    gcheap *heap;
    int id;
    bool running; /* Under the heap's lock: attached, and neither blocking nor parked. */
    gcheap_frame *frames;
    gcheap_list objects; /* Allocated since the last collection. */
    size_t uncounted_bytes;
    bool at_limit; /* Its last allocation failed there, so the next is checked too. */
    gcheap_allocator allocator;
};

typedef struct gcheap_static {
    void *object;
    const gcheap_type *owner;
    struct gcheap_static *next;
    char name[];
} gcheap_static;

struct gcheap_handle {
    gcheap_link link;
    gcheap_handle_kind kind;
    void *object;
    void *value;                 /* Of an ephemeron, which is a weak handle with one. */
    gcheap_handle *next_waiting; /* See mark.c. */
};

struct gcheap {
    gcheap_options options;
    gcrt_heap_walker walker;
    unsigned arena;
    char *program_path;

    /* A collector holds this lock from the stop to the restart, so it guards all that marking reads. */
    pthread_mutex_t lock;
    pthread_cond_t all_stopped, restarted;
    atomic_bool stop_wanted;
    size_t running_threads;
    gcheap_link *threads, *handles;
    gcheap_static *statics;
    gcheap_type *types;
    gcheap_list orphans; /* The new objects of threads that have detached. */

    /* One collection at a time. Taken before the lock, and only by a thread that is not running. */
    pthread_mutex_t collection_lock;
    gcheap_list old; /* The objects that the last collection looked at. */
    bool sweep_due;
    size_t live_bytes;
    gcheap_allocator sweeper;

    _Atomic int64_t budget;         /* The bytes that may be allocated before the next collection. */
    atomic_bool collection_claimed; /* A thread that ran out of budget is seeing to it. */

    _Atomic uint64_t held_bytes; /* What the last collection found live, and what has been allocated since. */
    pthread_mutex_t limit_lock;  /* Held for the dump at the limit, by a thread that is not running. */
    bool dumped_at_limit;
};

static inline gcheap_thread *gcheap_thread_at(gcheap_link *link)
{
    return (gcheap_thread *)link;
}

static inline gcheap_handle *gcheap_handle_at(gcheap_link *link)
{
    return (gcheap_handle *)link;
}

static inline gcheap_header *gcheap_header_of(const void *object)
{
    return (gcheap_header *)object - 1;
}

#define GCHEAP_MARKED 1U
#define GCHEAP_OLD 4U /* It has survived a collection. */

static inline bool gcheap_is_marked(const gcheap_header *header)
{
    return header->mark & GCHEAP_MARKED;
}

static inline size_t gcheap_prefix_size(const gcheap_type *type)
{
    return sizeof(gcheap_header) + (type->kind == GCHEAP_OBJECT ? 0 : sizeof(uint64_t));
}

/* An object that is no array counts as one element. */
static inline size_t gcheap_element_count(const gcheap_header *header)
{
    return header->type->kind == GCHEAP_OBJECT ? 1 : (size_t)((const uint64_t *)header)[-1];
}

static inline size_t gcheap_total_size(const gcheap_type *type, size_t element_count)
{
    return gcheap_prefix_size(type) + element_count * type->size + (type->kind == GCHEAP_STRING);
}

/* The slot's declared type is the program's business, so it is read as bytes. */
static inline void *gcheap_load(const void *base, size_t offset)
{
    void *reference;
    memcpy(&reference, (const char *)base + offset, sizeof reference);
    return reference;
}

/* Leaves `from` empty. */
static inline void gcheap_list_move(gcheap_list *to, gcheap_list *from)
{
    if (!from->first)
        return;
    *(to->first ? &to->last->next : &to->first) = from->first;
    to->last = from->last;
    *from = (gcheap_list){0};
}

/* arena.c */
bool gcheap_arena_create(unsigned *arena);
void gcheap_arena_destroy(unsigned arena);
/* Both are 0 if jemalloc keeps no statistics. */
void gcheap_arena_measure(unsigned arena, uint64_t *committed, uint64_t *allocated);
gcheap_allocator gcheap_allocator_open(unsigned arena);
void gcheap_allocator_close(gcheap_allocator *allocator);
void *gcheap_block_new(const gcheap_allocator *allocator, size_t size); /* Zeroed. */
void gcheap_block_free(const gcheap_allocator *allocator, void *block, size_t size);

/* mark.c. While the world is stopped. Reports to the sink, if there is one, and gives the live bytes. */
size_t gcheap_mark(gcheap *heap, gcrt_sink *sink);
/* In a forked copy. It writes to no object but the keys of ephemerons. */
void gcheap_walk_copy(void *heap, gcrt_sink *sink);

/* A stack root's token. Any other is a gcheap_static, and so is even. */
static inline uintptr_t gcheap_thread_token(const gcheap_thread *thread)
{
    return (uintptr_t)thread->id << 1 | 1;
}

/* collect.c */
#define GCHEAP_MINIMUM_BUDGET (4 << 20)
/* For a thread that is not running. The sweep is left for gcheap_sweep or the next collection. If the sink
 * forks, nothing is collected. */
bool gcheap_stop_and_mark(gcheap *heap, gcrt_sink *sink, int *late_thread);
void gcheap_sweep(gcheap *heap);

#endif
