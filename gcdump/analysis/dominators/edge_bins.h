/* Edges in bins by target, so that each bin can be sorted and used within the cache. */
#ifndef GCD_EDGE_BINS_H
#define GCD_EDGE_BINS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GCD_BIN_SIZE (UINT32_C(1) << 16) /* In targets. */
#define GCD_CHUNK_EDGES 1023U

typedef struct gcd_edge_chunk {
    struct gcd_edge_chunk *earlier; /* In the same bin, and full. */
    struct {
        uint32_t from, to;
    } edges[GCD_CHUNK_EDGES];
} gcd_edge_chunk;

typedef struct gcd_edge_bin {
    gcd_edge_chunk *last;
    uint32_t room; /* In the last chunk. */
    uint32_t chunk_count;
} gcd_edge_bin;

/* A bin grows by chunks that are cut from large slabs, which copies nothing and lets huge pages serve. */
typedef struct gcd_edge_bins {
    gcd_edge_bin *bins;
    uint32_t bin_count;
    gcd_edge_chunk *slab; /* The first chunk of each links to the slab before. */
    size_t slab_size, slab_used;
} gcd_edge_bins;

/* The sources of one bin's edges, by falling target. Those of target t end at ends[t % GCD_BIN_SIZE]. */
typedef struct gcd_sorted_bin {
    uint32_t *sources, *ends;
    size_t count;
} gcd_sorted_bin;

/* False, here and below, is out of memory. Free the bins either way. */
bool gcd_edge_bins_init(gcd_edge_bins *bins, uint32_t target_count);
void gcd_edge_bins_free(gcd_edge_bins *bins);

bool gcd_edge_bins_extend(gcd_edge_bins *bins, gcd_edge_bin *bin);

static inline bool gcd_edge_bins_add(gcd_edge_bins *bins, uint32_t from, uint32_t to)
{
    gcd_edge_bin *bin = &bins->bins[to / GCD_BIN_SIZE];
    if (bin->room == 0 && !gcd_edge_bins_extend(bins, bin))
        return false;
    uint32_t place = GCD_CHUNK_EDGES - bin->room--;
    bin->last->edges[place].from = from;
    bin->last->edges[place].to = to;
    return true;
}

size_t gcd_edge_bins_largest(const gcd_edge_bins *bins);
/* `sorted` has room for the bin's edges and its `target_count` targets. */
void gcd_edge_bin_sort(const gcd_edge_bin *bin, uint32_t target_count, gcd_sorted_bin *sorted);

#endif
