/* The objects of a snapshot whose regions have their bytes, and the steps that make a graph of them.
 *
 * The words of all regions are numbered in the order of their addresses, and each has two bits. Walking
 * sets the first where an object starts, and marking sets the second where that object is live. An object's
 * node is then the count of marks before it, so no step needs a table of addresses. */
#ifndef GCD_CORECLR_OBJECTS_H
#define GCD_CORECLR_OBJECTS_H

#include "gcdump/heap/type_names.h"
#include "gcdump/sources/coreclr/heap/shapes.h"
#include "gcdump/sources/coreclr/heap/snapshot.h"
#include "gcdump/sources/coreclr/heap/store.h"
#include "gcdump/sources/coreclr/memory_source.h"

#define GCD_CHUNK_BITS 17 /* A chunk is the words of one job: a megabyte of heap. */
#define GCD_GUESS_BITS 20 /* No region is aligned to less. */

/* For 64 words. */
typedef struct gcd_cell {
    union {
        uint64_t starts;
        uint64_t first_node; /* Once the objects have been numbered. */
    };
    uint64_t marks;
} gcd_cell;

/* A region, as the loops need it. */
typedef struct gcd_clr_span {
    uint64_t start, size;
    uint64_t first_word; /* A multiple of 64. */
    const uint8_t *bytes;
} gcd_clr_span;

typedef struct gcd_region_census {
    uint64_t object_count, object_bytes, free_bytes;
    uint64_t first_gap; /* From this offset on, objects may have been missed. The region's size if none. */
    uint64_t broken_at; /* The address of the first gap that no allocation under way explains, or 0. */
} gcd_region_census;

typedef struct gcd_objects {
    gcd_clr *clr;
    gcd_clr_snapshot *snapshot;
    gcd_store *store;
    const gcd_memory_options *options;
    gcd_shapes shapes;

    gcd_clr_span *spans; /* One for each region. */
    gcd_region_census *census;
    uint32_t *guesses; /* The likely region, by bits of an address. */
    uint64_t guess_mask;
    gcd_block *cell_block;
    gcd_cell *cells;
    size_t cell_count, chunk_count;

    /* Set by marking. */
    ep_id_map first_dependents; /* By key, an index into the snapshot's dependents. */
    uint64_t *chunk_edges;      /* How many edges the live objects of each chunk have. */
    uint64_t live_count, edge_count;
    uint64_t dangling_count;
} gcd_objects;

/* Set the first four members and zero the rest. Each step needs the one before. */
bool gcd_objects_walk(gcd_objects *objects, ep_error *error);
bool gcd_objects_mark(gcd_objects *objects, ep_error *error);
/* Also sets the totals, the GC's figures and the verdict. With `may_overflow` the graph's arrays may belong
 * to the store, which must then be closed before the heap is moved or freed. */
bool gcd_objects_to_heap(gcd_objects *objects, bool may_overflow, gcd_heap *heap, ep_error *error);
void gcd_objects_free(gcd_objects *objects);

/* Fails once the caller has cancelled or the deadline has passed. */
bool gcd_memory_may_go_on(const gcd_memory_options *options, ep_error *error);

const gcd_clr_span *gcd_search_spans(const gcd_objects *objects, uint64_t address);

/* The last region that starts at or before the cell. An empty one before it has the same first word. */
size_t gcd_region_of_cell(const gcd_objects *objects, size_t cell);

/* NULL if no region holds the address. */
static inline const gcd_clr_span *gcd_span_at(const gcd_objects *objects, uint64_t address)
{
    const gcd_clr_span *span =
        &objects->spans[objects->guesses[address >> GCD_GUESS_BITS & objects->guess_mask]];
    return __builtin_expect(address - span->start < span->size, 1) ? span
                                                                   : gcd_search_spans(objects, address);
}

static inline uint64_t gcd_word_number(const gcd_clr_span *span, uint64_t address)
{
    return span->first_word + (address - span->start) / 8;
}

static inline uint64_t gcd_word_bit(uint64_t word)
{
    return UINT64_C(1) << word % 64;
}

/* The bytes of the live object at the address, or NULL. */
const uint8_t *gcd_live_object(const gcd_objects *objects, uint64_t address);
/* Once the objects have been numbered. GCD_NO_NODE unless a live object is at the address. */
gcd_node gcd_node_at(const gcd_objects *objects, uint64_t address);
/* The dependent handles whose key is the address. */
const gcd_clr_dependent *gcd_dependents_of(const gcd_objects *objects, uint64_t address, size_t *count);

#endif
