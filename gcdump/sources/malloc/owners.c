/* Gives each block to the nearest root or object.
 *
 * Dominators would not do: stale pointers in bytes that were never initialised, and the libraries' own lists
 * of what they have handed out, join everything to everything. A pointer to a block's start is firm. One into
 * its middle is more often stale, so it counts as a longer step, and between blocks it counts only if no firm
 * one does. */
#include <stdlib.h>

#include "eventpipe/base/search.h"
#include "gcdump/base/pipeline.h"
#include "gcdump/heap/large_array.h"
#include "gcdump/sources/malloc/blocks.h"

#define PAGE GCD_AREA_PAGE
#define FIRM_REACH 16U /* Libraries put a header of their own before what they hand out. */
#define UNREACHED UINT32_MAX

/* Once linked, a word is a block's number with these flags. */
enum {
    EDGE_FIRM = 1,
    EDGE_NONE = 2,
    EDGE_BITS = 2,
};

/* Distances. Those below a step only settle ties. */
enum {
    FIRM_STEP = 4,
    INTERIOR_STEP = 4 * FIRM_STEP,
    FROM_FIELD = 1,
    FROM_LIBRARY = 2,
    FROM_ELEMENT = 2 * FIRM_STEP,
    FROM_THREAD = 6 * FIRM_STEP,
    FROM_CODE = 100 * FIRM_STEP,
    FROM_BYTES = 200 * FIRM_STEP,
    FROM_DEAD = 1 << 30,
    FARTHEST = INT32_MAX,
};

typedef struct place {
    gcd_malloc_span *span; /* NULL if no block holds the address. */
    uint32_t index;
} place;

static uint64_t start_of(place at)
{
    return at.span->start + (uint64_t)at.span->blocks[at.index].offset * 16;
}

static uint64_t size_of(place at)
{
    return start_of((place){at.span, at.index + 1}) - start_of(at);
}

static gcd_block_state state_of(place at)
{
    return at.span ? (gcd_block_state)at.span->blocks[at.index].state : GCD_BLOCK_UNUSED;
}

static bool is_in_use(place at)
{
    return state_of(at) == GCD_BLOCK_USED || state_of(at) == GCD_BLOCK_MAPPED;
}

static place place_of(const gcd_malloc *heaps, uint64_t address)
{
    gcd_malloc_span *span = gcd_malloc_span_at(heaps, address);
    if (!span || !span->page_blocks)
        return (place){0};
    uint64_t offset = address - span->start;
    uint32_t low = span->page_blocks[offset / PAGE], high = span->page_blocks[offset / PAGE + 1];
    const gcd_malloc_block *later = span->blocks + low + 1;
    return (place){span, low + EP_FIRST_ABOVE(later, high - low, offset, offset / 16)};
}

/* A pointer to a chunk's header is malloc's own, or the end of the block before. */
static uint64_t edge_of(const gcd_malloc *heaps, uint64_t word)
{
    place at = place_of(heaps, word);
    if (!is_in_use(at) || word < start_of(at) + GCD_CHUNK_HEADER)
        return EDGE_NONE;
    bool is_firm = word - start_of(at) <= GCD_CHUNK_HEADER + FIRM_REACH;
    return (uint64_t)(at.span->first_block + at.index) << EDGE_BITS | (is_firm ? EDGE_FIRM : 0);
}

bool gcd_points_into_block(const gcd_malloc *heaps, uint64_t word)
{
    return edge_of(heaps, word) != EDGE_NONE;
}

static bool index_pages(gcd_malloc_span *span)
{
    size_t page_count = (span->end - span->start) / PAGE;
    span->page_blocks = calloc(page_count + 1, sizeof *span->page_blocks);
    for (uint32_t page = 0, block = 0; span->page_blocks && page <= page_count; page++) {
        while (block + 2 < span->block_count && span->blocks[block + 1].offset <= page * (PAGE / 16))
            block++;
        span->page_blocks[page] = block;
    }
    return span->page_blocks != NULL;
}

static bool index_blocks(gcd_malloc *heaps)
{
    uint64_t count = 0;
    for (gcd_malloc_span *span = heaps->spans; span < heaps->spans + heaps->span_count; span++) {
        span->first_block = (uint32_t)count;
        count += span->block_count;
        if (count >= GCD_NO_BLOCK || (span->pages && !index_pages(span)))
            return false;
    }
    heaps->block_count = (uint32_t)count;
    heaps->distances = gcd_large_array(count, sizeof *heaps->distances);
    heaps->owners = gcd_large_array(count, sizeof *heaps->owners);
    heaps->has_firm_edge = gcd_large_array(count, 1);
    if (heaps->distances)
        memset(heaps->distances, 0xFF, count * sizeof *heaps->distances);
    return heaps->distances && heaps->owners && heaps->has_firm_edge;
}

/* The chunk that starts at the address, if it looks used and has that size. */
static place listed_chunk(const gcd_malloc *heaps, uint64_t address, uint64_t size)
{
    place at = place_of(heaps, address);
    return state_of(at) == GCD_BLOCK_USED && start_of(at) == address && size_of(at) == size ? at : (place){0};
}

/* Links point `bias` bytes into a chunk. */
static place next_in_list(const gcd_malloc *heaps, place at, uint64_t bias)
{
    const gcd_malloc_block *block = &at.span->blocks[at.index];
    place next = {0};
    for (uint32_t i = block->first_word;
         !next.span && i < block[1].first_word && (at.span->words[i] & GCD_WORD_LINK); i++)
        next = listed_chunk(heaps, (at.span->words[i] & ~(GCD_WORD_LINK | GCD_WORD_DECODED)) - bias,
                            size_of(at));
    return next;
}

static void take_out_fast_bin(gcd_malloc *heaps, uint64_t head, uint64_t size)
{
    for (place at = listed_chunk(heaps, head, size); at.span; at = next_in_list(heaps, at, 0)) {
        uint64_t resident = gcd_resident_bytes_in(at.span, start_of(at), start_of(at) + size);
        at.span->blocks[at.index].state = GCD_BLOCK_UNUSED;
        heaps->totals.used_bytes -= size;
        heaps->totals.free_bytes += size;
        heaps->totals.resident_used_bytes -= resident;
        heaps->totals.resident_free_bytes += resident;
    }
}

/* Returns whether every list is as long as its count says. A thread that was stopped between a list and its
 * count leaves them one apart. */
static bool follow_cache(gcd_malloc *heaps, const gcd_thread_cache *cache, bool takes_out)
{
    for (uint64_t i = 0, size = GCD_LEAST_CHUNK; i < GCD_CACHE_LISTS; i++, size += 16) {
        unsigned length = 0;
        place at = listed_chunk(heaps, cache->heads[i] - GCD_CHUNK_HEADER, size);
        if (cache->counts[i] && !at.span && !takes_out)
            return false;
        for (; at.span && length <= cache->counts[i];
             at = next_in_list(heaps, at, GCD_CHUNK_HEADER), length++) {
            if (takes_out) {
                at.span->blocks[at.index].state = GCD_BLOCK_UNUSED;
                heaps->totals.cached_bytes += size;
            }
        }
        if (!takes_out && (at.span || length + 1 < cache->counts[i]))
            return false;
    }
    return true;
}

static void take_out_listed_chunks(gcd_malloc *heaps)
{
    for (size_t i = 0; i < heaps->arenas.count; i++)
        for (uint64_t bin = 0; bin < GCD_FAST_BINS; bin++)
            take_out_fast_bin(heaps, heaps->arenas.all[i].fast_bins[bin], GCD_LEAST_CHUNK + 16 * bin);
    for (const gcd_malloc_span *span = heaps->spans; span < heaps->spans + heaps->span_count; span++)
        for (size_t i = 0; i < span->cache_count; i++)
            if (follow_cache(heaps, &span->caches[i], false))
                follow_cache(heaps, &span->caches[i], true);
}

static bool link_span(void *context, void *scratch, size_t job, ep_error *error)
{
    (void)scratch, (void)error;
    gcd_malloc *heaps = context;
    gcd_malloc_span *span = &heaps->spans[job];
    for (uint32_t index = 0; index + 1 < span->block_count; index++) {
        const gcd_malloc_block *block = &span->blocks[index];
        bool is_chunk = block->state != GCD_BLOCK_ROOTS;
        for (uint32_t i = block->first_word; i < block[1].first_word; i++) {
            uint64_t *word = &span->words[i];
            uint64_t pointer = *word & ~GCD_WORD_LINK;
            uint64_t edge = block->state == GCD_BLOCK_UNUSED || (pointer & GCD_WORD_DECODED)
                                ? EDGE_NONE
                                : edge_of(heaps, pointer);
            if (is_chunk &&
                (edge >> EDGE_BITS == span->first_block + index || (!(edge & EDGE_FIRM) && pointer % 8)))
                edge = EDGE_NONE;
            if (is_chunk && (edge & EDGE_FIRM))
                __atomic_store_n(&heaps->has_firm_edge[edge >> EDGE_BITS], 1, __ATOMIC_RELAXED);
            *word = edge;
        }
    }
    return true;
}

static void add_totals(gcd_malloc_totals *sum, const gcd_malloc_totals *part)
{
    sum->used_bytes += part->used_bytes;
    sum->free_bytes += part->free_bytes;
    sum->mapped_bytes += part->mapped_bytes;
    sum->cached_bytes += part->cached_bytes;
    sum->resident_used_bytes += part->resident_used_bytes;
    sum->resident_free_bytes += part->resident_free_bytes;
    sum->resident_mapped_bytes += part->resident_mapped_bytes;
    sum->trimmable_bytes += part->trimmable_bytes;
}

static void give_up_owners(gcd_malloc *heaps)
{
    gcd_malloc_lower_detail(heaps, GCD_NATIVE_TOTALS, "out of memory for the owners of malloc's blocks");
}

void gcd_malloc_link(gcd_malloc *heaps)
{
    if (heaps->detail == GCD_NATIVE_NOTHING)
        return;
    heaps->totals =
        (gcd_malloc_totals){.arenas = heaps->arenas.count, .has_residency = heaps->areas.has_pagemap};
    for (size_t i = 0; i < heaps->span_count; i++)
        add_totals(&heaps->totals, &heaps->spans[i].totals);
    if (heaps->detail >= GCD_NATIVE_OWNERS && !index_blocks(heaps))
        give_up_owners(heaps);
    if (heaps->detail < GCD_NATIVE_OWNERS)
        return;
    take_out_listed_chunks(heaps);
    gcd_pipeline spans = {
        .job_count = heaps->span_count, .context = heaps, .scratch_size = 1, .prepare = link_span};
    ep_error error;
    if (!gcd_pipeline_run(&spans, &error))
        give_up_owners(heaps);
}

/* Returns whether the edge's target has come nearer. */
static bool reach(gcd_malloc *heaps, uint64_t edge, uint32_t from, gcd_block_owner owner)
{
    uint32_t distance = (from < FARTHEST ? from : FARTHEST) + (edge & EDGE_FIRM ? FIRM_STEP : INTERIOR_STEP);
    if (edge == EDGE_NONE || distance >= heaps->distances[edge >> EDGE_BITS])
        return false;
    heaps->distances[edge >> EDGE_BITS] = distance;
    heaps->owners[edge >> EDGE_BITS] = owner;
    return true;
}

static gcd_block_owner owner_of(gcd_owner_kind kind, uint64_t key)
{
    return (gcd_block_owner){.key = key & (UINT64_MAX >> 3), .kind = kind & 7};
}

void gcd_malloc_claim(gcd_malloc *heaps, uint64_t word, gcd_claim claim, uint64_t object)
{
    static const uint32_t distances[] = {
        [GCD_CLAIM_OF_FINALIZABLE] = 0,        [GCD_CLAIM_OF_FIELD] = FROM_FIELD,
        [GCD_CLAIM_OF_ELEMENT] = FROM_ELEMENT, [GCD_CLAIM_OF_BYTES] = FROM_BYTES,
        [GCD_CLAIM_OF_DEAD] = FROM_DEAD,
    };
    reach(heaps, edge_of(heaps, word), distances[claim],
          owner_of(claim == GCD_CLAIM_OF_DEAD ? GCD_OWNER_DEAD_OBJECT : GCD_OWNER_OBJECT, object));
}

/* Only the start of private memory is the zero-filled data of the library before it. */
static void reach_from_roots(gcd_malloc *heaps, place roots)
{
    const gcd_area *area = roots.span->area;
    uint32_t distance = area->kind == GCD_AREA_CODE ? FROM_CODE : FROM_LIBRARY;
    gcd_block_owner owner = owner_of(GCD_OWNER_LIBRARY, (uint64_t)(area - heaps->areas.all));
    if (area->kind == GCD_AREA_RUNTIME || area->kind == GCD_AREA_CODE) {
        owner = owner_of(GCD_OWNER_RUNTIME, 0);
    } else if (!*area->file || start_of(roots) != area->start) {
        owner = owner_of(GCD_OWNER_THREADS, 0);
        distance = FROM_THREAD;
    }
    const gcd_malloc_block *block = &roots.span->blocks[roots.index];
    for (uint32_t i = block->first_word; i < block[1].first_word; i++)
        reach(heaps, roots.span->words[i], distance, owner);
}

/* An entry is a distance above a block's number. */
typedef struct queue {
    uint64_t *entries;
    size_t next, count;
} queue;

static int by_value(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static place place_of_block(const gcd_malloc *heaps, uint32_t block)
{
    size_t low = EP_FIRST_ABOVE(heaps->spans + 1, heaps->span_count - 1, first_block, block);
    return (place){&heaps->spans[low], block - heaps->spans[low].first_block};
}

/* Steps have two lengths, so a queue for each stays in order, and Dijkstra's method needs no heap. */
static void spread(gcd_malloc *heaps, queue queues[3])
{
    for (;;) {
        queue *nearest = NULL;
        for (queue *each = queues; each < queues + 3; each++)
            if (each->next < each->count &&
                (!nearest || each->entries[each->next] >> 32 < nearest->entries[nearest->next] >> 32))
                nearest = each;
        if (!nearest)
            return;
        uint64_t entry = nearest->entries[nearest->next++];
        uint32_t from = (uint32_t)entry;
        if (heaps->distances[from] != entry >> 32)
            continue;
        place at = place_of_block(heaps, from);
        const gcd_malloc_block *block = &at.span->blocks[at.index];
        for (uint32_t i = block->first_word; i < block[1].first_word; i++) {
            uint64_t edge = at.span->words[i], to = edge >> EDGE_BITS;
            queue *next = &queues[edge & EDGE_FIRM ? 1 : 2];
            if (((edge & EDGE_FIRM) || !heaps->has_firm_edge[to]) &&
                reach(heaps, edge, heaps->distances[from], heaps->owners[from]))
                next->entries[next->count++] = (uint64_t)heaps->distances[to] << 32 | to;
        }
    }
}

void gcd_malloc_assign(gcd_malloc *heaps)
{
    for (gcd_malloc_span *span = heaps->spans; span < heaps->spans + heaps->span_count; span++)
        for (place at = {span, 0}; !span->heap && at.index + 1 < span->block_count; at.index++)
            if (state_of(at) == GCD_BLOCK_ROOTS)
                reach_from_roots(heaps, at);
    for (size_t i = 0; i < heaps->register_count; i++)
        reach(heaps, edge_of(heaps, heaps->registers[i]), FROM_THREAD, owner_of(GCD_OWNER_THREADS, 0));

    /* A block enters each queue once at most. */
    size_t count = heaps->block_count;
    uint64_t *entries = calloc(3 * count + 1, sizeof *entries);
    if (!entries) {
        give_up_owners(heaps);
        return;
    }
    queue queues[3] = {{.entries = entries}, {.entries = entries + count}, {.entries = entries + 2 * count}};
    for (uint32_t block = 0; block < count; block++)
        if (heaps->distances[block] != UNREACHED)
            entries[queues[0].count++] = (uint64_t)heaps->distances[block] << 32 | block;
    qsort(entries, queues[0].count, sizeof *entries, by_value);
    spread(heaps, queues);
    free(entries);
}

bool gcd_next_owned_block(const gcd_malloc *heaps, gcd_owned_block *block)
{
    for (; block->span < heaps->span_count; block->span++, block->next = 0) {
        gcd_malloc_span *span = &heaps->spans[block->span];
        while (block->next + 1 < span->block_count) {
            place at = {span, (uint32_t)block->next++};
            if (!is_in_use(at))
                continue;
            block->address = start_of(at) + GCD_CHUNK_HEADER;
            block->bytes = size_of(at);
            block->usable_size = block->bytes - (state_of(at) == GCD_BLOCK_MAPPED ? GCD_CHUNK_HEADER : 8);
            block->resident_bytes = gcd_resident_bytes_in(span, start_of(at), start_of(at) + block->bytes);
            block->owner = heaps->owners[span->first_block + at.index];
            return true;
        }
    }
    return false;
}
