/* Names that a runtime's events leave out, from someone who can read the process. The conversion of a trace
 * asks for them as it goes. Every callback is optional. What one cannot tell for certain it leaves unnamed,
 * and so it has no way to fail. A text that it gives is copied before the next call. */
#ifndef GCD_NAMER_H
#define GCD_NAMER_H

#include "gcdump/heap/graph.h"

typedef struct gcd_type_answer {
    const char *name; /* Qualified, in the spelling of our reports; or NULL. */
    /* Its name as the events would give it, and its module. If they gave another, the answer is dropped. */
    const char *event_name, *module;
    uint32_t traits; /* Added to those that the events gave. */
} gcd_type_answer;

typedef struct gcd_static_slot {
    uint64_t address; /* Of the slot, which the events give as the root's id. */
    uint64_t object;  /* What it holds now. It counts only if the dump shows that reference too. */
    const char *owner, *field;
    bool is_thread_static;
} gcd_static_slot;

/* An object, and those of its references that are in the batch. A long array's go over several batches. */
typedef struct gcd_batch_object {
    uint64_t address, type_id, size;
    uint32_t edge_count;   /* In all. */
    uint32_t edges_before; /* In other batches, ahead of these. */
    uint32_t edges_here;
} gcd_batch_object;

typedef struct gcd_naming_batch {
    const gcd_batch_object *objects;
    size_t object_count;
    const uint64_t *targets; /* The addresses that the objects refer to, each one's after the one before. */
    uint32_t *fields;        /* To set for each target: 1 plus an index for field_name. They start as 0. */
    uint32_t *methods;       /* The same for each object that is a delegate, with method_name. */

    /* Read through gcd_target_type_id. */
    const gcd_node *target_nodes;
    const uint32_t *node_types;
    const gcd_type *types;
} gcd_naming_batch;

/* 0 if it is not known. Each call may miss the cache. */
static inline uint64_t gcd_target_type_id(const gcd_naming_batch *batch, size_t target)
{
    return batch->types[batch->node_types[batch->target_nodes[target]]].id;
}

typedef struct gcd_namer {
    void *context;
    /* The answer starts as all zero. */
    void (*describe_type)(void *context, uint64_t type_id, gcd_type_answer *answer);
    /* Every static that holds a reference. The array and its texts last as long as the namer. */
    const gcd_static_slot *(*list_statics)(void *context, size_t *count);
    /* The method whose frame holds a stack root, by the root's id; or NULL. */
    const char *(*frame_name)(void *context, uint64_t root_id);

    /* Called from several threads at once, after all the calls above, with batches in any order. */
    void (*name_batch)(void *context, const gcd_naming_batch *batch);
    /* Called after the last batch. Indexes count up from 0, and NULL ends them. */
    const char *(*field_name)(void *context, uint32_t index);
    const char *(*method_name)(void *context, uint32_t index);
} gcd_namer;

/* A namer together with what it has open. */

/* All zero is no namer. */
typedef struct gcd_open_namer {
    gcd_namer namer;
    void (*close)(void *context);
    const char *symbols; /* For the options of that name: a NativeAOT program has this and no callbacks. */
} gcd_open_namer;

/* For a conversion's options: NULL if there is none. */
static inline const gcd_namer *gcd_namer_of(const gcd_open_namer *open)
{
    return open->close && !open->symbols ? &open->namer : NULL;
}

static inline void gcd_namer_close(gcd_open_namer *open)
{
    if (open->close)
        open->close(open->namer.context);
    *open = (gcd_open_namer){0};
}

#endif
