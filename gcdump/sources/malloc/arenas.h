/* Finds glibc's arenas and their heaps, with no symbols. The layouts are those of 64-bit glibc 2.31 to 2.41.
 */
#ifndef GCD_MALLOC_ARENAS_H
#define GCD_MALLOC_ARENAS_H

#include "gcdump/sources/malloc/areas.h"

#define GCD_FAST_BINS 10U

/* A chunk starts with its predecessor's last word, and then its own size, which holds flags. */
#define GCD_CHUNK_HEADER 16U
#define GCD_LEAST_CHUNK 32U
#define GCD_PREVIOUS_IN_USE 1U
#define GCD_CHUNK_MAPPED 2U
#define GCD_CHUNK_FLAGS 7U
#define GCD_THREAD_CACHE_CHUNK 656U

typedef struct gcd_arena {
    uint64_t address; /* 0 for the main arena of a core that lacks the libraries' data. */
    uint64_t fast_bins[GCD_FAST_BINS];
    uint64_t top, system_bytes;
} gcd_arena;

typedef struct gcd_arena_heap {
    uint64_t start, first_chunk, end;
    uint64_t top; /* Its last chunk, or 0 if it ends in a fence. */
    bool is_main;
} gcd_arena_heap;

typedef enum gcd_arena_finding {
    GCD_ARENAS_FOUND,
    GCD_ARENAS_NONE,     /* No glibc, one that is not used, or one of another layout. */
    GCD_ARENAS_DISAGREE, /* As they may for a moment, while a thread changes them. */
    GCD_ARENAS_NO_MEMORY,
} gcd_arena_finding;

/* All zero is empty. */
typedef struct gcd_arenas {
    gcd_arena *all;        /* The main arena is first. */
    gcd_arena_heap *heaps; /* By address. None overlap, and each lies in a private area. */
    size_t count, capacity, heap_count, heap_capacity;
} gcd_arenas;

/* Free the arenas whatever the result. */
gcd_arena_finding gcd_find_arenas(const gcd_areas *areas, gcd_arenas *arenas);
void gcd_arenas_free(gcd_arenas *arenas);

#endif
