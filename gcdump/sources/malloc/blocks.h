/* glibc's heaps as a graph: the blocks in use, and the words that point into them. No other contents are
 * kept.
 *
 * The memory that was scanned is a list of spans, and each span is tiled by blocks: chunks, and the stretches
 * of roots between them. The steps are to scan, to link, to make any claims for objects, and to assign the
 * owners. */
#ifndef GCD_MALLOC_BLOCKS_H
#define GCD_MALLOC_BLOCKS_H

#include <stdatomic.h>

#include "gcdump/heap/parts.h"
#include "gcdump/sources/malloc/areas.h"

#define GCD_NO_BLOCK UINT32_MAX
#define GCD_FILTER_GRAIN_BITS 16
#define GCD_FILTER_SIZE 32768U
#define GCD_CACHE_LISTS 64U

/* Flags of a word. One that may be a link of a free list comes first in its block. */
#define GCD_WORD_LINK ((uint64_t)1 << 63)
#define GCD_WORD_DECODED ((uint64_t)1 << 62) /* As glibc encodes its links. It is no pointer. */

typedef enum gcd_block_state {
    GCD_BLOCK_UNUSED, /* Free, cached, or malloc's own. */
    GCD_BLOCK_USED,
    GCD_BLOCK_MAPPED, /* In use, with a mapping of its own. */
    GCD_BLOCK_ROOTS,
} gcd_block_state;

typedef struct gcd_malloc_block {
    uint32_t offset; /* In its span, in units of 16 bytes. */
    uint32_t first_word : 30, state : 2;
} gcd_malloc_block;

typedef struct gcd_thread_cache {
    uint16_t counts[GCD_CACHE_LISTS];
    uint64_t heads[GCD_CACHE_LISTS];
} gcd_thread_cache;

typedef struct gcd_malloc_span {
    uint64_t start, end; /* Multiples of GCD_AREA_PAGE. */
    uint64_t live_from;  /* If it starts with a stack, where the frames in use begin; or 0. */
    const gcd_area *area;
    const gcd_arena_heap *heap; /* NULL unless it is one. */
    uint8_t *pages;             /* A gcd_page_state for each. */
    gcd_malloc_block *blocks;   /* The last only marks the end. */
    uint64_t *words;
    gcd_thread_cache *caches; /* Chunks that look like one. */
    size_t block_count, word_count, cache_count, block_capacity, word_capacity, cache_capacity;
    gcd_malloc_totals totals;

    /* Set by linking. */
    uint32_t first_block;  /* Blocks are numbered across the spans. */
    uint32_t *page_blocks; /* For each page, the block that holds its first byte. */
} gcd_malloc_span;

typedef enum gcd_owner_kind {
    GCD_OWNER_NONE,
    GCD_OWNER_OBJECT, /* The key is an address. */
    GCD_OWNER_DEAD_OBJECT,
    GCD_OWNER_LIBRARY, /* The key is an index of an area. */
    GCD_OWNER_RUNTIME,
    GCD_OWNER_THREADS,
} gcd_owner_kind;

typedef struct gcd_block_owner {
    uint64_t key : 61, kind : 3;
} gcd_block_owner;

typedef struct gcd_malloc_limits {
    uint64_t memory_bytes;
    uint64_t deadline_ns; /* Or 0. */
    unsigned threads;
    bool (*may_go_on)(void *context, ep_error *error); /* Optional. */
    void *context;
} gcd_malloc_limits;

/* Fill `areas`, and zero the rest. */
typedef struct gcd_malloc {
    gcd_areas areas;

    gcd_native_detail detail;
    char remark[256];    /* Why there is no more detail. */
    bool may_be_passing; /* The heaps were in a state that another moment may not have. */
    gcd_malloc_totals totals;
    _Atomic uint64_t memory_bytes; /* That all the steps take. */

    gcd_arenas arenas;
    gcd_malloc_span *spans; /* By address. */
    size_t span_count, span_capacity;
    uint64_t *registers;
    size_t register_count;
    uint64_t low, extent; /* Of the addresses that may hold a block. */
    uint8_t filter[GCD_FILTER_SIZE];

    /* By block, from linking on. */
    uint32_t block_count;
    uint32_t *distances;
    gcd_block_owner *owners;
    uint8_t *has_firm_edge;
} gcd_malloc;

/* Call it while the process is stopped. What does not fit the limits lowers the detail, and so does running
 * out of memory, here and in each later step. */
void gcd_malloc_scan(gcd_malloc *heaps, const gcd_registers *threads, size_t thread_count,
                     const gcd_malloc_limits *limits);
/* The runtime's own memory is large and changes little, so the process may run again for this. */
void gcd_malloc_scan_runtime(gcd_malloc *heaps, const gcd_malloc_limits *limits);
void gcd_malloc_free(gcd_malloc *heaps);
void gcd_malloc_lower_detail(gcd_malloc *heaps, gcd_native_detail detail, const char *format, ...)
    EP_PRINTF(3, 4);

/* Completes the totals. The steps after it need a detail of GCD_NATIVE_OWNERS. */
void gcd_malloc_link(gcd_malloc *heaps);

/* Where in an object a word lies. Each yields to those before it. */
typedef enum gcd_claim {
    GCD_CLAIM_OF_FINALIZABLE,
    GCD_CLAIM_OF_FIELD,
    GCD_CLAIM_OF_ELEMENT,
    GCD_CLAIM_OF_BYTES,
    GCD_CLAIM_OF_DEAD,
} gcd_claim;

/* A quick test that passes every word that points into a block, and few others. */
static inline bool gcd_may_point_into_block(const gcd_malloc *heaps, uint64_t word)
{
    uint64_t grain = word >> GCD_FILTER_GRAIN_BITS;
    return word - heaps->low < heaps->extent && (heaps->filter[grain / 8 % GCD_FILTER_SIZE] >> grain % 8 & 1);
}

/* Any thread may ask. */
bool gcd_points_into_block(const gcd_malloc *heaps, uint64_t word);
void gcd_malloc_claim(gcd_malloc *heaps, uint64_t word, gcd_claim claim, uint64_t object);
/* Gives each block to the nearest of the roots and of the objects that made claims. */
void gcd_malloc_assign(gcd_malloc *heaps);

typedef struct gcd_owned_block {
    uint64_t address, usable_size; /* As malloc gave it out. */
    uint64_t bytes, resident_bytes;
    gcd_block_owner owner;
    size_t span, next; /* Start with all zero. */
} gcd_owned_block;

/* Steps through the blocks in use. False after the last. */
bool gcd_next_owned_block(const gcd_malloc *heaps, gcd_owned_block *block);

/* NULL if none holds the address. */
gcd_malloc_span *gcd_malloc_span_at(const gcd_malloc *heaps, uint64_t address);
uint64_t gcd_resident_bytes_in(const gcd_malloc_span *span, uint64_t start, uint64_t end);

#endif
