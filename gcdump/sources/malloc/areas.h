/* Where the blocks of malloc lie in a process. */
#ifndef GCD_MALLOC_AREAS_H
#define GCD_MALLOC_AREAS_H

#include <sys/types.h>

#include "gcdump/sources/core/core_file.h"

/* A process's addresses, sorted by what they mean to a search for malloc's blocks and for pointers to them.
 */

#define GCD_AREA_PAGE 4096U /* Whatever the machine's pages are, they are made of these. */

typedef enum gcd_area_kind {
    GCD_AREA_PRIVATE, /* Writable, and of no file: heaps, large blocks, stacks and zero-filled data. */
    GCD_AREA_LIBRARY, /* Its writable data. */
    GCD_AREA_RUNTIME, /* .NET's loader heaps, and its assemblies' data. */
    GCD_AREA_CODE,    /* That .NET compiled. */
    GCD_AREA_FILE,    /* Holds no pointer. */
} gcd_area_kind;

typedef struct gcd_area {
    uint64_t start, end; /* Multiples of GCD_AREA_PAGE. */
    gcd_area_kind kind;
    const char *file; /* Its name without the folder, or "". Private memory has that of the library that it
                         follows. */
} gcd_area;

typedef struct gcd_address_range {
    uint64_t start, end;
} gcd_address_range;

typedef enum gcd_page_state {
    GCD_PAGE_ABSENT,    /* It was never written, or a core lacks it. It counts as zeros, and is not read. */
    GCD_PAGE_ELSEWHERE, /* It has contents, but is no part of RSS that we know of. */
    GCD_PAGE_RESIDENT,
} gcd_page_state;

/* Set the first four, and zero the rest. */
typedef struct gcd_areas {
    /* Returns how many bytes from the start could be read. Called from several threads at once. */
    size_t (*read)(void *context, uint64_t address, void *bytes, size_t size);
    void *context;
    /* To leave out, such as the GC's heap. They are sorted in place, and needed only while the areas are
     * listed. */
    gcd_address_range *excluded;
    size_t excluded_count;

    gcd_area *all; /* By address. None overlap. */
    size_t count, capacity;
    uint64_t page_size;
    const gcd_core *core; /* Borrowed. */
    char *maps;
    bool has_pagemap;
    int pagemap;
} gcd_areas;

/* False if the mappings cannot be read, or memory runs out. Free the areas whatever the result. */
bool gcd_areas_of_process(gcd_areas *areas, pid_t pid);
bool gcd_areas_of_core(gcd_areas *areas, const gcd_core *core);
void gcd_areas_free(gcd_areas *areas);

/* NULL if none holds the address. */
const gcd_area *gcd_area_at(const gcd_areas *areas, uint64_t address);
/* A gcd_page_state for each GCD_AREA_PAGE from `start` on. Any thread may call it. */
void gcd_read_page_states(const gcd_areas *areas, uint64_t start, size_t count, uint8_t *states);
/* False unless all the bytes could be read. It does not bring absent pages in. */
bool gcd_areas_read(const gcd_areas *areas, uint64_t address, void *bytes, size_t size);

/* Finds glibc's arenas and their heaps, with no symbols. The layouts are those of 64-bit glibc 2.31 to 2.41.
 */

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
