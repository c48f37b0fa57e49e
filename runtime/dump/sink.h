/* The sink's side of a dump: the records that a walk leaves in its two spools, and how to read them. */
#ifndef GCRT_DUMP_SINK_H
#define GCRT_DUMP_SINK_H

#include <gcdump/host.h>
#include <sys/types.h>

#include "runtime/dump/spool.h"

/* In the spool of objects. Addresses are distances, which are short; and most objects share a shape, a
 * type and size, with one seen shortly before, so both sides keep a small table of those. */
enum {
    GCRT_RECORD_EDGE,   /* The distance from the object; and the field, below the reference's flags. */
    GCRT_RECORD_OBJECT, /* The distance from the object before, and the place of its shape. */
    GCRT_RECORD_SHAPE,  /* A type and a size, which take over their place in the table. */
    GCRT_RECORD_NOTE,   /* One of the kinds below, and its number. */
};

#define GCRT_EDGE_FLAGS_SHIFT 32
#define GCRT_NEEDS_RESOLVING (GCRT_REFERENCE_UNCERTAIN | GCRT_REFERENCE_INTERIOR)

enum {
    GCRT_NOTE_END,        /* The count of objects. A walk that lacks this last record was cut short. */
    GCRT_NOTE_GENERATION, /* Of the objects that follow. */
    GCRT_NOTE_TEXT,       /* With the next two flags added: the count of bytes that follow. */
    GCRT_NOTE_UTF16 = 0x10,
    GCRT_NOTE_CUT = 0x20,
};

#define GCRT_MAX_TEXT_UNITS 100

/* In the spool of roots. */
enum {
    GCRT_RECORD_TRAITS,     /* The kind and flags of the roots that follow. */
    GCRT_RECORD_ROOT,       /* An object and a token. */
    GCRT_RECORD_WEAK_TABLE, /* A key and a value. */
};

#define GCRT_SHAPE_PLACES 256

typedef struct gcrt_shape {
    uint64_t type, size;
} gcrt_shape;

static inline size_t gcrt_shape_place(uint64_t type, uint64_t size)
{
    return (size_t)((type + size * 0x10001) * 0x9E3779B97F4A7C15U >> 56);
}

/* The sign goes in the lowest bit, so that a short step back is a small number too. */
static inline uint64_t gcrt_distance(uint64_t from, uint64_t to)
{
    uint64_t step = to - from;
    return step << 1 ^ -(step >> 63);
}

static inline uint64_t gcrt_travel(uint64_t from, uint64_t distance)
{
    return from + (distance >> 1 ^ -(distance & 1));
}

typedef enum gcrt_sink_access {
    GCRT_SINK_FOREIGN = 0, /* What the kernel leaves in the child of a fork. */
    GCRT_SINK_OWNED,
    GCRT_SINK_HANDED_OVER, /* To our own child. */
} gcrt_sink_access;

/* It lies in shared memory, so that the parent sees what a forked walk did. One sink serves every dump. */
struct gcrt_sink {
    gcrt_sink_access *access; /* This process's. It has a page of its own, which a fork wipes. */
    gcrt_memory_limits memory_limits;

    struct gcrt_walk {
        bool recording; /* False from the start when nobody receives the dump. */
        bool wants_texts;
        bool has_unresolved_edges;
        gcrt_spool objects, roots;
        uint64_t object_count;
        uint64_t last_with_text; /* What the count was at the last text. */
        uint64_t last_object;    /* 0 before the first. */
        unsigned generation;     /* Plus one; 0 before any is given. */
        gcrt_root_kind root_kind;
        unsigned root_flags;
        gcrt_shape shapes[GCRT_SHAPE_PLACES];
        char reason[256]; /* Not empty once the dump has been failed. */

        uint64_t stopped_at_ns; /* 0 while the world runs. */
        uint64_t pause_ns;

        /* See fork.c. */
        bool may_fork;
        int fork_errno;
        pid_t child;
        char why_not_forked[256];
    } walk;

    uint8_t object_buffer[GCRT_SPOOL_BUFFER_SIZE], root_buffer[GCRT_SPOOL_BUFFER_SIZE];
};

/* NULL when out of memory. */
gcrt_sink *gcrt_sink_new(void);
/* Accepts NULL. */
void gcrt_sink_free(gcrt_sink *sink);

/* Before each walk. It records nothing unless it is then opened. */
void gcrt_sink_reset(gcrt_sink *sink);
/* Close the sink whether or not this succeeds. */
bool gcrt_sink_open(gcrt_sink *sink, const char *folder, ep_error *error);
/* Adds the end record, in the process that walked. */
void gcrt_sink_end(gcrt_sink *sink);
/* After the walk. False if the dump was failed, or a record was lost. */
bool gcrt_sink_seal(gcrt_sink *sink, const char *folder, ep_error *error);
void gcrt_sink_close(gcrt_sink *sink);

/* The walk of a forked copy, from the parent's side. The child's start is gcrt_sink_fork. */

/* Told a few times a second how many objects have been walked. False abandons the walk. */
typedef struct gcrt_progress {
    bool (*report)(void *context, uint64_t objects);
    void *context;
} gcrt_progress;

/* Before the walk: lets gcrt_sink_fork fork, if there is memory for a copy of the process. */
void gcrt_fork_allow(gcrt_sink *sink);

/* After a walk_heap that forked: waits for the child, or kills it, and reaps it. Whatever went wrong is left
 * in the sink. */
void gcrt_fork_await(gcrt_sink *sink, uint32_t timeout_ms, const gcrt_progress *progress);

/* After a walk_heap that was allowed to fork and did not: the reason, for the user. */
void gcrt_fork_explain(const gcrt_sink *sink, char *note, size_t size);

#endif
