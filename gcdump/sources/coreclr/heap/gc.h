/* The garbage collector's own records: its regions, and what state it is in. */
#ifndef GCD_CORECLR_GC_H
#define GCD_CORECLR_GC_H

#include "gcdump/sources/coreclr/runtime.h"

#define GCD_CLR_MIN_OBJECT_SIZE 24U
#define GCD_CLR_LENGTH_OFFSET 8U
#define GCD_CLR_MAX_HEAPS 1024U
#define GCD_CLR_MAX_REGIONS 4000000U
#define GCD_CLR_MAX_HEAP_BYTES ((uint64_t)1 << 42)

/* The first five are the GC's own numbers. */
typedef enum gcd_clr_generation {
    GCD_CLR_GEN0,
    GCD_CLR_GEN1,
    GCD_CLR_GEN2,
    GCD_CLR_LARGE,
    GCD_CLR_PINNED,
    GCD_CLR_FROZEN,
    GCD_CLR_GENERATIONS,
} gcd_clr_generation;

/* Objects that lie one after another: a region, or one generation's part of a segment. */
typedef struct gcd_clr_region {
    uint64_t start, end; /* Multiples of 8. */
    uint64_t committed_bytes;
    gcd_clr_generation generation;
    const uint8_t *bytes; /* NULL until the region has been copied or found in a core. */
} gcd_clr_region;

/* The unused part of the memory from which a thread allocates. */
typedef struct gcd_clr_context {
    uint64_t start, end;
} gcd_clr_context;

typedef enum gcd_clr_activity {
    GCD_CLR_GC_IDLE,     /* A background GC that is only marking counts as idle: it changes no object. */
    GCD_CLR_GC_SWEEPING, /* In the background. */
    GCD_CLR_GC_SUSPENDING,
    GCD_CLR_GC_COLLECTING, /* Objects may be half moved. */
} gcd_clr_activity;

typedef struct gcd_clr_gc {
    bool is_server;
    gcd_clr_region *regions; /* By address. None overlap. */
    size_t region_count, region_capacity;
    uint64_t heap_bytes;           /* Of all regions. */
    uint64_t idle_committed_bytes; /* Of the free regions, which the GC keeps for later. */
    /* The addresses that are the GC's alone: for regions, or 0 with segments; and for its card tables. */
    uint64_t reserved_start, reserved_end, tables_start, tables_end;
    uint32_t heap_count;
    uint64_t finalizer_queues[GCD_CLR_MAX_HEAPS];
    uint64_t handle_table_map;
    char out_of_memory[256]; /* The last allocation that failed, for a person; or "". */
} gcd_clr_gc;

gcd_clr_activity gcd_clr_gc_activity(gcd_clr *clr);
/* `gc` is all zero, or as an earlier call left it. EP_E_MALFORMED says that the records cannot be read or
 * contradict each other, as they may for a moment in a running process. */
bool gcd_clr_gc_read(gcd_clr *clr, gcd_clr_gc *gc, ep_error *error);
void gcd_clr_gc_free(gcd_clr_gc *gc);

/* The index of the first region that ends above the address, or the count. */
size_t gcd_clr_gc_region_from(const gcd_clr_gc *gc, uint64_t address);
/* NULL if no region holds the address. */
const gcd_clr_region *gcd_clr_gc_region_at(const gcd_clr_gc *gc, uint64_t address);

#define GCD_KEPT_START 8192U /* Enough for a sample of a long string. */

typedef struct gcd_large_object {
    uint64_t address, size; /* The size is a multiple of 8. */
    bool is_free;
    uint64_t slot_count;
    uint64_t needed_size; /* From its start: all of it, unless it has no references and is long. */
} gcd_large_object;

/* Steps through a region of large or pinned objects, reading only their headers. Start with an object of all
 * zero. False after the last. Where no valid object is, the rest of the region comes as one that is all
 * slots. A region of small objects comes as one with no slots. */
bool gcd_next_large_object(gcd_clr *clr, const gcd_clr_region *region, gcd_large_object *object);

static inline uint64_t gcd_object_stride(uint64_t size)
{
    return (size + 7) & ~(uint64_t)7;
}

static inline uint64_t gcd_clr_region_size(const gcd_clr_region *region)
{
    return region->end - region->start;
}

#endif
