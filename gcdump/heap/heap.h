/* One dump in memory: its graph, its facts, and the indexes that have been asked for so far. */
#ifndef GCD_HEAP_H
#define GCD_HEAP_H

#include "eventpipe/base/error.h"
#include "gcdump/heap/facts.h"
#include "gcdump/heap/graph.h"

/* The contents of objects, where the source has them. All zero has none. */
typedef struct gcd_object_reader {
    void *context;
    const struct gcd_contents *contents;
    void (*close)(void *context); /* Called when the heap is freed. */
} gcd_object_reader;

/* All zero is empty. Once it has an index, it must stay where it is, and its graph must not change. */
typedef struct gcd_heap {
    gcd_graph graph;
    gcd_facts facts;
    gcd_object_reader objects;
    struct gcd_built_index *indexes, *shared_indexes;
} gcd_heap;

/* Frees what the heap holds, and zeroes it. */
void gcd_heap_free(gcd_heap *heap);

/* A constant for each kind of index, whose address is its name. */
typedef struct gcd_index_kind {
    size_t size;
    /* The index is zeroed beforehand, and there is nothing to free after a failure. */
    bool (*build)(gcd_heap *heap, void *index, ep_error *error);
    void (*free)(void *index);
} gcd_index_kind;

/* The heap's index of that kind, built now if this is its first use; NULL on failure. The heap owns it. Not
 * thread-safe. */
const void *gcd_heap_index(gcd_heap *heap, const gcd_index_kind *kind, ep_error *error);
/* Frees the indexes, for a caller that needs their memory or will change the graph. */
void gcd_heap_drop_indexes(gcd_heap *heap);

/* For one thread among several that read a heap: it shares the graph and the indexes built so far, and keeps
 * new indexes to itself. End it with gcd_heap_drop_indexes, never with gcd_heap_free. */
static inline gcd_heap gcd_heap_view(const gcd_heap *heap)
{
    gcd_heap view = *heap;
    view.shared_indexes = view.indexes;
    return view;
}

#endif
