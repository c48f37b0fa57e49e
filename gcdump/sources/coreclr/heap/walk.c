/* Finds where objects start, by stepping through each region from one object's size to the next.
 *
 * A thread that was stopped while it allocated leaves a gap: zeros where it has yet to write a type, or old
 * bytes that it has yet to clear. The walk goes on after the zeros or at the next allocation context. It may
 * miss objects from there on, so marking accepts any that a reference leads to. A gap that no thread's stack
 * or registers point at is damage. */
#include <stdlib.h>

#include "eventpipe/base/search.h"
#include "gcdump/base/pipeline.h"
#include "gcdump/sources/coreclr/heap/objects.h"

/* How far ahead of a gap the allocating thread's pointer may be: a context's usual size, and a bit. */
#define ALLOCATION_REACH 8448U
#define MAX_GAPS 1024U /* In one region. */

typedef struct walking {
    gcd_objects *objects;
    gcd_shape_cache *cache;
    const gcd_clr_span *span;
    gcd_clr_generation generation;
    gcd_region_census census;
    unsigned gap_count;
} walking;

/* Returns the offset of the first object that is not valid or does not end by `end`; or `end`. */
static uint64_t walk_objects(walking *walk, uint64_t at, uint64_t end)
{
    gcd_shapes *shapes = &walk->objects->shapes;
    gcd_cell *cells = walk->objects->cells + walk->span->first_word / 64;
    const uint8_t *bytes = walk->span->bytes;
    uint64_t count = 0, total = 0;
    while (end - at >= GCD_CLR_MIN_OBJECT_SIZE) {
        __builtin_prefetch(bytes + at + 1024);
        const gcd_shape *shape = gcd_shape_of(shapes, walk->cache, bytes + at);
        uint64_t size = shape ? gcd_object_size(shape, bytes + at) : UINT64_MAX;
        if (!shape || size > end - at)
            break;
        if (shape->is_free) {
            walk->census.free_bytes += size;
        } else {
            cells[at / 512].starts |= gcd_word_bit(at / 8);
            count++;
            total += size;
        }
        at += gcd_object_stride(size);
    }
    walk->census.object_count += count;
    walk->census.object_bytes += total;
    return at;
}

static bool is_being_allocated(const walking *walk, uint64_t start, uint64_t end)
{
    const gcd_clr_snapshot *snapshot = walk->objects->snapshot;
    if (walk->generation != GCD_CLR_GEN0 && walk->generation < GCD_CLR_LARGE)
        return false;
    for (size_t i = 0; i < snapshot->root_count; i++) {
        const gcd_clr_root *root = &snapshot->roots[i];
        if (root->kind == GCD_CLR_ROOT_STACK && root->address + ALLOCATION_REACH >= start &&
            root->address <= end)
            return true;
    }
    return false;
}

/* Returns where to go on. After zeros comes an object, or its header if that holds a hash or a lock. */
static uint64_t cross_gap(walking *walk, uint64_t gap, uint64_t end)
{
    const gcd_clr_span *span = walk->span;
    uint64_t at = gap;
    while (at < end && gcd_word_at(span->bytes + at) == 0)
        at += 8;
    uint64_t zeros_end = at;
    if (at < end && (uint32_t)gcd_word_at(span->bytes + at) == 0)
        at += 8;
    if (at == gap || at == end || ++walk->gap_count > MAX_GAPS ||
        !gcd_shape_of(&walk->objects->shapes, walk->cache, span->bytes + at))
        at = end;

    gcd_region_census *census = &walk->census;
    census->first_gap = gap < census->first_gap ? gap : census->first_gap;
    census->free_bytes += zeros_end - gap;
    census->object_bytes += at - zeros_end;
    if (!census->broken_at && !is_being_allocated(walk, span->start + gap, span->start + zeros_end))
        census->broken_at = span->start + gap;
    return at;
}

static void walk_until(walking *walk, uint64_t at, uint64_t end)
{
    while ((at = walk_objects(walk, at, end)) < end)
        at = cross_gap(walk, at, end);
}

static size_t first_context_from(const gcd_clr_snapshot *snapshot, uint64_t address)
{
    return EP_FIRST_FROM(snapshot->contexts, snapshot->context_count, start, address);
}

static bool walk_region(void *context, void *scratch, size_t job, ep_error *error)
{
    gcd_objects *objects = context;
    const gcd_clr_snapshot *snapshot = objects->snapshot;
    const gcd_clr_span *span = &objects->spans[job];
    walking walk = {.objects = objects,
                    .cache = scratch,
                    .span = span,
                    .generation = snapshot->gc.regions[job].generation,
                    .census = {.first_gap = span->size}};
    uint64_t at = 0;
    for (size_t i = first_context_from(snapshot, span->start); i < snapshot->context_count; i++) {
        uint64_t start = snapshot->contexts[i].start - span->start,
                 end = snapshot->contexts[i].end - span->start;
        if (start >= span->size)
            break;
        if (start < at)
            continue;
        walk_until(&walk, at, start);
        at = end < span->size ? end : span->size;
        walk.census.free_bytes += at - start;
    }
    walk_until(&walk, at, span->size);
    objects->census[job] = walk.census;
    gcd_store_flush(objects->store);
    return gcd_memory_may_go_on(objects->options, error);
}

static bool index_regions(gcd_objects *objects, ep_error *error)
{
    const gcd_clr_gc *gc = &objects->snapshot->gc;
    uint64_t guess_count = 65536;
    while (guess_count < (gc->heap_bytes >> GCD_GUESS_BITS) * 4)
        guess_count *= 2;
    objects->guess_mask = guess_count - 1;
    objects->guesses = calloc(guess_count, sizeof *objects->guesses);
    objects->spans = calloc(gc->region_count, sizeof *objects->spans);
    objects->census = calloc(gc->region_count, sizeof *objects->census);
    if (!objects->guesses || !objects->spans || !objects->census)
        return ep_fail_memory(error, "the GC's regions");

    for (uint32_t i = 0; i < gc->region_count; i++) {
        const gcd_clr_region *region = &gc->regions[i];
        objects->spans[i] = (gcd_clr_span){.start = region->start,
                                           .size = gcd_clr_region_size(region),
                                           .first_word = objects->cell_count * 64,
                                           .bytes = region->bytes};
        objects->cell_count += (gcd_clr_region_size(region) + 511) / 512;
        for (uint64_t part = region->start >> GCD_GUESS_BITS; part << GCD_GUESS_BITS < region->end; part++)
            objects->guesses[part & objects->guess_mask] = i;
    }
    objects->chunk_count = (objects->cell_count * 64 >> GCD_CHUNK_BITS) + 1;
    size_t size = (objects->cell_count + 1) * sizeof(gcd_cell);
    objects->cell_block = gcd_store_take(objects->store, size, size, error);
    objects->cells = objects->cell_block ? (void *)objects->cell_block->bytes : NULL;
    return objects->cells != NULL;
}

bool gcd_objects_walk(gcd_objects *objects, ep_error *error)
{
    objects->shapes = (gcd_shapes){.clr = objects->clr, .lock = PTHREAD_MUTEX_INITIALIZER};
    gcd_pipeline regions = {.job_count = objects->snapshot->gc.region_count,
                            .threads = objects->options->threads,
                            .context = objects,
                            .scratch_size = sizeof(gcd_shape_cache),
                            .prepare = walk_region};
    return gcd_clr_snapshot_finish(objects->snapshot, objects->clr, error) && index_regions(objects, error) &&
           gcd_pipeline_run(&regions, error);
}
