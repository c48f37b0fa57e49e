/* The objects of a snapshot whose regions have their bytes: where they start, and which are live.
 *
 * The words of all regions are numbered in the order of their addresses, and each has two bits. Walking
 * sets the first where an object starts, and marking sets the second where that object is live. An object's
 * node is then the count of marks before it, so no step needs a table of addresses. */
#ifndef GCD_CORECLR_OBJECTS_H
#define GCD_CORECLR_OBJECTS_H

#include "gcdump/heap/bits.h"
#include "gcdump/sources/coreclr/heap/shapes.h"
#include "gcdump/sources/coreclr/heap/snapshot.h"
#include "gcdump/sources/coreclr/heap/store.h"
#include "gcdump/sources/coreclr/memory_source.h"

#define GCD_CHUNK_BITS 15 /* A chunk is the words of one job, all of one region. */
#define GCD_CHUNK_CELLS ((size_t)1 << (GCD_CHUNK_BITS - 6))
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
    uint64_t first_word; /* That of a chunk. */
    const uint8_t *bytes;
} gcd_clr_span;

typedef struct gcd_chunk {
    uint32_t region;
    /* The live objects of the chunks before it, and their edges. Marking sets them. */
    uint64_t first_object, first_edge;
} gcd_chunk;

typedef struct gcd_region_walk {
    uint64_t object_bytes, free_bytes;
    uint64_t first_gap; /* From this offset on, objects may have been missed. The region's size if none. */
    uint64_t broken_at; /* The address of the first gap that no allocation under way explains, or 0. */
} gcd_region_walk;

typedef struct gcd_objects {
    gcd_clr *clr;
    gcd_clr_snapshot *snapshot;
    gcd_store *store;
    const gcd_memory_options *options;
    gcd_shapes shapes;

    gcd_clr_span *spans; /* One for each region. */
    gcd_region_walk *walks;
    uint32_t *guesses; /* The likely region, by bits of an address. */
    uint64_t guess_mask;
    gcd_block *cell_block;
    gcd_cell *cells;
    gcd_chunk *chunks; /* One more marks the end. */
    size_t chunk_count;

    /* Set by marking. */
    ep_id_map first_dependents; /* By key, an index into the snapshot's dependents. */
    gcd_totals live;
    gcd_totals unrooted; /* Those of the live that are frozen, or hang from such, and that no root reaches. */
    uint64_t dangling_count;
} gcd_objects;

#define GCD_SEEN_BATCH 512U

typedef struct gcd_seen {
    const uint8_t *bytes;
    gcd_shape *shape;
} gcd_seen;

/* Objects that lie together in one region, by address. */
typedef struct gcd_seen_batch {
    const gcd_clr_span *span;
    gcd_clr_generation generation;
    gcd_node first_node; /* Of the live ones. */
    size_t live_count, dead_count;
    gcd_seen live[GCD_SEEN_BATCH], dead[GCD_SEEN_BATCH];
} gcd_seen_batch;

/* One of those who look at every object. They share one pass, which reads the heap once for all. */
typedef struct gcd_census_taker {
    void *context;
    size_t scratch_size; /* As for a pipeline. */
    /* Any thread looks, at the batches of a chunk. The chunks are committed one at a time, in their order.
     * False is out of memory. */
    bool (*look)(void *context, void *scratch, const gcd_seen_batch *batch);
    bool (*commit)(void *context, void *scratch);
    void (*release)(void *scratch); /* Optional. */
} gcd_census_taker;

/* Set the first four members and zero the rest. Each step needs the one before. */
bool gcd_objects_walk(gcd_objects *objects, ep_error *error);
bool gcd_objects_mark(gcd_objects *objects, ep_error *error);
/* These two give the live objects the nodes from `first` on. A taker that has no `look` is passed over.
 * Numbering forgets the dead objects. */
bool gcd_objects_census(gcd_objects *objects, gcd_node first, const gcd_census_taker *takers, size_t count,
                        ep_error *error);
void gcd_objects_number(gcd_objects *objects, gcd_node first);
void gcd_objects_free(gcd_objects *objects);

/* Fails once the caller has cancelled or the deadline has passed. */
bool gcd_memory_may_go_on(const gcd_memory_options *options, ep_error *error);
/* The same as a callback, whose context is the options. */
bool gcd_reading_may_go_on(void *options, ep_error *error);

const gcd_clr_span *gcd_search_spans(const gcd_objects *objects, uint64_t address);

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

/* How far a word lies from the start of its region. */
static inline uint64_t gcd_word_offset(const gcd_clr_span *span, uint64_t word)
{
    return (word - span->first_word) * 8;
}

/* The first of a cell's words that has one of these bits. */
static inline uint64_t gcd_first_word_of(size_t cell, uint64_t bits)
{
    return cell * 64 + (unsigned)__builtin_ctzll(bits);
}

static inline const gcd_clr_span *gcd_span_of_chunk(const gcd_objects *objects, size_t chunk)
{
    return &objects->spans[objects->chunks[chunk].region];
}

/* Once the objects have been numbered: the node of the live object that starts at the word. */
static inline gcd_node gcd_node_of_word(const gcd_cell *cells, uint64_t word)
{
    const gcd_cell *cell = &cells[word / 64];
    return (gcd_node)cell->first_node + gcd_count_bits(cell->marks & (gcd_word_bit(word) - 1));
}

static inline uint64_t gcd_seen_address(const gcd_seen_batch *batch, gcd_seen object)
{
    return batch->span->start + (uint64_t)(object.bytes - batch->span->bytes);
}

/* The bytes of the live object at the address, or NULL. */
const uint8_t *gcd_live_object(const gcd_objects *objects, uint64_t address);
/* Once the objects have been numbered. GCD_NO_NODE unless a live object is at the address. */
gcd_node gcd_node_at(const gcd_objects *objects, uint64_t address);
/* The dependent handles whose key is the address. */
const gcd_clr_dependent *gcd_dependents_of(const gcd_objects *objects, uint64_t address, size_t *count);

#endif
