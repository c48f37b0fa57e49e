/* The sink's side of a dump: the records that a walk leaves in its two spools, and how to read them. */
#ifndef GCRT_DUMP_SINK_H
#define GCRT_DUMP_SINK_H

#include <gcdump/host.h>

#include "runtime/dump/spool.h"

/* In the spool of objects. Addresses are distances, which are short; and most objects share a shape, a
 * type and size, with one seen shortly before, so both sides keep a small table of those. */
enum {
    GCRT_RECORD_EDGE,   /* The distance from the object, and the field. */
    GCRT_RECORD_OBJECT, /* The distance from the object before, and the place of its shape. */
    GCRT_RECORD_SHAPE,  /* A type and a size, which take over their place in the table. */
};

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

struct gcrt_sink {
    bool recording; /* False from the start when nobody receives the dump. */
    gcrt_spool objects, roots;
    uint64_t last_object; /* 0 before the first. */
    gcrt_root_kind root_kind;
    unsigned root_flags;
    gcrt_shape shapes[GCRT_SHAPE_PLACES];
    char reason[256]; /* Not empty once the host has failed the dump. */
};

/* A sink that records nothing. It needs no closing. */
void gcrt_sink_init(gcrt_sink *sink);
/* Reserves all that recording will need. Close the sink whether or not this succeeds. */
bool gcrt_sink_open(gcrt_sink *sink, const char *folder, ep_error *error);
/* After the walk. False if the host failed the dump, or a record was lost. */
bool gcrt_sink_seal(gcrt_sink *sink, const char *folder, ep_error *error);
void gcrt_sink_close(gcrt_sink *sink);

#endif
