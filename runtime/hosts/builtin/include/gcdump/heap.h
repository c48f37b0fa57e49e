/* A small garbage-collected heap for C, which gcdump and .NET's tools can dump. The collector is precise
 * and never moves an object: an object is a plain C struct or array whose references it knows by type.
 *
 *     gcheap *heap = gcheap_create(NULL);
 *     gcrt_start(NULL);
 *     gcrt_dumps_enable(gcheap_walker(heap));
 *
 * A thread touches objects only while it is attached and not blocking. Any call marked "safepoint" may
 * collect, so across one every object that is still needed must be reachable from a root: a frame, a
 * static or a handle. A collection waits for each attached thread to reach a safepoint or to block.
 *
 * Calls that return a pointer give NULL when out of memory, or for an argument that makes no sense. The
 * child of a fork must not use the heap. Structs with a struct_size grow as those of <gcdump/host.h> do. */
#ifndef GCDUMP_HEAP_H
#define GCDUMP_HEAP_H

#include <gcdump/host.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gcheap gcheap;
typedef struct gcheap_thread gcheap_thread;
typedef struct gcheap_type gcheap_type;
typedef struct gcheap_handle gcheap_handle;

/* The heap */

enum {
    GCHEAP_FORKED_DUMPS = 0x1, /* Dumps walk a forked copy, as with GCDUMP_SNAPSHOT=fork. */
    GCHEAP_DUMP_VALUES = 0x2,  /* The dump at the limit holds the starts of strings. */
};

typedef struct gcheap_options {
    size_t struct_size;
    /* How long a collection waits for threads to stop. Then it lets the others go on and gives up, and a
     * dump fails. Default: 5 seconds. */
    uint64_t safepoint_timeout_ms;

    /* Since 0.2. */

    /* An allocation fails if the objects, with their headers, would take more bytes than this even after a
     * collection. Each thread may overrun it by 64 KB. Default: no limit. */
    uint64_t size_limit;
    /* Before the first such failure, the heap is dumped to this file by gcrt_dump_to_file, if dumps are
     * enabled. Copied. */
    const char *limit_dump_path;
    uint64_t flags;
} gcheap_options;

GCRT_API gcheap *gcheap_create(const gcheap_options *options); /* `options` may be NULL. */
/* Frees every object, type, static and handle. Detach all threads and disable dumps first. Accepts NULL. */
GCRT_API void gcheap_destroy(gcheap *heap);
/* For gcrt_dumps_enable. It belongs to the heap. A caller may copy it, so it is NULL for one whose header has
 * a shorter struct. */
GCRT_API const gcrt_heap_walker *gcheap_sized_walker(gcheap *heap, size_t struct_size);
#define gcheap_walker(heap) gcheap_sized_walker(heap, sizeof(gcrt_heap_walker))

/* Threads */

/* The result serves the calling thread alone. Safepoint. */
GCRT_API gcheap_thread *gcheap_attach(gcheap *heap);
GCRT_API void gcheap_detach(gcheap_thread *thread);

/* Costs one load unless a collection is waiting. Call it in long loops that do not allocate. */
GCRT_API void gcheap_safepoint(gcheap_thread *thread);

/* Put these around anything that may block. Between them the thread's roots stay roots, but it must not
 * touch objects, frames or this interface. Together they are a safepoint. */
GCRT_API void gcheap_blocking_begin(gcheap_thread *thread);
GCRT_API void gcheap_blocking_end(gcheap_thread *thread);

/* Collects now, and returns when what was dead has been freed. False if a thread did not stop in time.
 * Safepoint. */
GCRT_API bool gcheap_collect(gcheap_thread *thread);

/* Types */

typedef enum gcheap_kind {
    GCHEAP_OBJECT = 0,
    GCHEAP_ARRAY = 1,
    GCHEAP_STRING = 2, /* Of chars, with a NUL after its length. */
} gcheap_kind;

/* A pointer that is NULL or points to the start of an object of this heap. */
typedef struct gcheap_field {
    const char *name; /* May be NULL, as for the elements of an array of references. */
    size_t offset;    /* In the object or the element; a multiple of a pointer's size. */
} gcheap_field;

typedef struct gcheap_type_options {
    size_t struct_size;
    const char *name;
    const char *module_path; /* Default: the executable. */
    gcheap_kind kind;
    size_t size; /* Of the object, or of an array's element. Ignored for strings. */
    const gcheap_field *fields;
    size_t field_count;
    gcrt_type_role role; /* Since 0.2. */
    uint32_t reserved;
} gcheap_type_options;

/* Copies all that it is given. The type lasts as long as the heap. Safe on any thread, attached or not. */
GCRT_API const gcheap_type *gcheap_define_type(gcheap *heap, const gcheap_type_options *options);

/* Objects. Each comes zeroed and aligned to 8 bytes. Allocation is a safepoint. */

GCRT_API void *gcheap_new(gcheap_thread *thread, const gcheap_type *type);
/* Points to the first element. */
GCRT_API void *gcheap_new_array(gcheap_thread *thread, const gcheap_type *type, size_t length);
/* If `text` lies in the heap, keep it rooted. */
GCRT_API char *gcheap_new_string(gcheap_thread *thread, const gcheap_type *type, const char *text);

/* Of an array or a string. */
GCRT_API size_t gcheap_length(const void *array);
/* With its header, as a dump gives it. */
GCRT_API size_t gcheap_size(const void *object);

/* Roots */

/* Local variables. The members are private. */
typedef struct gcheap_frame {
    struct gcheap_frame *outer;
    const void *references;
    size_t count;
} gcheap_frame;

/* Until the matching pop, each pointer in the `size` bytes at `references` is a root: pass an array of
 * pointers, or a struct of nothing else, already initialized. The frame and those bytes are borrowed. */
GCRT_API void gcheap_push_frame(gcheap_thread *thread, gcheap_frame *frame, const void *references,
                                size_t size);
GCRT_API void gcheap_pop_frame(gcheap_thread *thread);

/* A root that dumps show as Owner.name, or by its name alone if `owner` is NULL. It starts as NULL and lasts
 * as long as the heap. */
GCRT_API void **gcheap_define_static(gcheap_thread *thread, const gcheap_type *owner, const char *name);

typedef enum gcheap_handle_kind {
    GCHEAP_STRONG = 0,
    GCHEAP_PINNED = 1, /* As strong, since nothing moves; dumps show the difference. */
    GCHEAP_WEAK = 2,   /* Turns NULL when its object dies. */
} gcheap_handle_kind;

/* Any attached thread may use or free a handle. None of these is a safepoint. */
GCRT_API gcheap_handle *gcheap_handle_new(gcheap_thread *thread, gcheap_handle_kind kind, void *object);
/* A weak handle to `key` that keeps `value` alive for as long as something else keeps the key alive. */
GCRT_API gcheap_handle *gcheap_ephemeron_new(gcheap_thread *thread, void *key, void *value);
GCRT_API void *gcheap_handle_object(const gcheap_handle *handle);
GCRT_API void *gcheap_ephemeron_value(const gcheap_handle *ephemeron);
GCRT_API void gcheap_handle_free(gcheap_thread *thread, gcheap_handle *handle); /* Accepts NULL. */

#ifdef __cplusplus
}
#endif

#endif
