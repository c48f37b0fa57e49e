#include "gcdump/analysis/dominators/edge_bins.h"

#include <stdlib.h>
#include <string.h>

#include "gcdump/heap/large_array.h"

enum {
    FIRST_SLAB_CHUNKS = 8,
    MOST_SLAB_CHUNKS = 4096, /* 32 MB, of which only the part in use costs memory. */
    SLAB_GROWTH = 8,
};

bool gcd_edge_bins_init(gcd_edge_bins *bins, uint32_t target_count)
{
    uint32_t count = target_count / GCD_BIN_SIZE + 1;
    *bins = (gcd_edge_bins){.bins = calloc(count, sizeof(gcd_edge_bin)), .bin_count = count};
    return bins->bins != NULL;
}

void gcd_edge_bins_free(gcd_edge_bins *bins)
{
    while (bins->slab) {
        gcd_edge_chunk *earlier = bins->slab->earlier;
        free(bins->slab);
        bins->slab = earlier;
    }
    free(bins->bins);
    *bins = (gcd_edge_bins){0};
}

static bool add_slab(gcd_edge_bins *bins)
{
    size_t size = bins->slab ? bins->slab_size * SLAB_GROWTH : FIRST_SLAB_CHUNKS;
    size = size < MOST_SLAB_CHUNKS ? size : MOST_SLAB_CHUNKS;
    gcd_edge_chunk *slab = gcd_large_array(size, sizeof *slab);
    if (!slab)
        return false;
    slab->earlier = bins->slab;
    bins->slab = slab;
    bins->slab_size = size;
    bins->slab_used = 1;
    return true;
}

bool gcd_edge_bins_extend(gcd_edge_bins *bins, gcd_edge_bin *bin)
{
    if (bins->slab_used == bins->slab_size && !add_slab(bins))
        return false;
    gcd_edge_chunk *chunk = &bins->slab[bins->slab_used++];
    chunk->earlier = bin->last;
    *bin = (gcd_edge_bin){.last = chunk, .room = GCD_CHUNK_EDGES, .chunk_count = bin->chunk_count + 1};
    return true;
}

static size_t size_of(const gcd_edge_bin *bin)
{
    return (size_t)bin->chunk_count * GCD_CHUNK_EDGES - bin->room;
}

size_t gcd_edge_bins_largest(const gcd_edge_bins *bins)
{
    size_t largest = 0;
    for (uint32_t i = 0; i < bins->bin_count; i++)
        largest = size_of(&bins->bins[i]) > largest ? size_of(&bins->bins[i]) : largest;
    return largest;
}

static uint32_t edges_in(const gcd_edge_bin *bin, const gcd_edge_chunk *chunk)
{
    return GCD_CHUNK_EDGES - (chunk == bin->last ? bin->room : 0);
}

void gcd_edge_bin_sort(const gcd_edge_bin *bin, uint32_t target_count, gcd_sorted_bin *sorted)
{
    uint32_t *ends = sorted->ends, *sources = sorted->sources;
    memset(ends, 0, target_count * sizeof *ends);
    for (const gcd_edge_chunk *chunk = bin->last; chunk; chunk = chunk->earlier)
        for (uint32_t i = 0, count = edges_in(bin, chunk); i < count; i++)
            ends[chunk->edges[i].to % GCD_BIN_SIZE]++;
    for (uint32_t target = target_count, start = 0; target-- > 0;) {
        uint32_t count = ends[target];
        ends[target] = start;
        start += count;
    }
    for (const gcd_edge_chunk *chunk = bin->last; chunk; chunk = chunk->earlier)
        for (uint32_t i = 0, count = edges_in(bin, chunk); i < count; i++)
            sources[ends[chunk->edges[i].to % GCD_BIN_SIZE]++] = chunk->edges[i].from;
    sorted->count = size_of(bin);
}
