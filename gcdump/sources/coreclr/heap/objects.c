/* Finds where objects start, by stepping through each region from one object's size to the next.
 *
 * A thread that was stopped while it allocated leaves a gap: zeros where it has yet to write a type, or old
 * bytes that it has yet to clear. The walk goes on after the zeros or at the next allocation context. It may
 * miss objects from there on, so marking accepts any that a reference leads to. A gap that no thread's stack
 * or registers point at is damage. */
#include "gcdump/sources/coreclr/heap/objects.h"

#include <stdlib.h>
#include <sys/param.h>

#include "eventpipe/base/codec.h"
#include "eventpipe/base/io.h"
#include "eventpipe/base/search.h"
#include "gcdump/base/pipeline.h"
#include "gcdump/base/remedies.h"

/* How far ahead of a gap the allocating thread's pointer may be: a context's usual size, and a bit. */
#define ALLOCATION_REACH 8448U
#define LEAST_PAIRED_REGIONS 16U /* With fewer, threads would go without work. */
#define MAX_GAPS 1024U           /* In one region. */

bool gcd_memory_may_go_on(const gcd_memory_options *options, ep_error *error)
{
    if (options->cancelled && *options->cancelled)
        return ep_fail(error, EP_E_CANCELLED, "interrupted");
    if (options->deadline_ns && ep_now_ns() >= options->deadline_ns) {
        ep_error_set(error, EP_E_TIMEOUT, "the time ran out while the heap was being read");
        return gcd_advise(error, GCD_TRY_TIMEOUT, "{}");
    }
    return !options->may_go_on || options->may_go_on(options->context, error);
}

bool gcd_reading_may_go_on(void *options, ep_error *error)
{
    return gcd_memory_may_go_on(options, error);
}

const gcd_clr_span *gcd_search_spans(const gcd_objects *objects, uint64_t address)
{
    const gcd_clr_region *region = gcd_clr_gc_region_at(&objects->snapshot->gc, address);
    return region ? &objects->spans[region - objects->snapshot->gc.regions] : NULL;
}

const uint8_t *gcd_live_object(const gcd_objects *objects, uint64_t address)
{
    const gcd_clr_span *span = address % 8 ? NULL : gcd_span_at(objects, address);
    uint64_t word = span ? gcd_word_number(span, address) : 0;
    return span && objects->cells[word / 64].marks & gcd_word_bit(word)
               ? span->bytes + (address - span->start)
               : NULL;
}

const gcd_clr_dependent *gcd_dependents_of(const gcd_objects *objects, uint64_t address, size_t *count)
{
    const gcd_clr_snapshot *snapshot = objects->snapshot;
    const uint64_t *first = ep_id_map_find(&objects->first_dependents, address);
    *count = 0;
    while (first && *first + *count < snapshot->dependent_count &&
           snapshot->dependents[*first + *count].key == address)
        ++*count;
    return first ? &snapshot->dependents[*first] : NULL;
}

gcd_node gcd_node_at(const gcd_objects *objects, uint64_t address)
{
    return gcd_live_object(objects, address)
               ? gcd_node_of_word(objects->cells, gcd_word_number(gcd_span_at(objects, address), address))
               : GCD_NO_NODE;
}

void gcd_objects_number(gcd_objects *objects, gcd_node first)
{
    for (size_t i = 0; i < objects->chunk_count * GCD_CHUNK_CELLS; i++) {
        if (objects->cells[i].starts)
            objects->cells[i].first_node = first;
        first += gcd_count_bits(objects->cells[i].marks);
    }
}

void gcd_objects_free(gcd_objects *objects)
{
    gcd_shapes_free(&objects->shapes);
    free(objects->spans);
    free(objects->walks);
    free(objects->guesses);
    gcd_store_release(objects->store, objects->cell_block);
    ep_id_map_free(&objects->first_dependents);
    free(objects->chunks);
    *objects = (gcd_objects){0};
}

/* The walk. */

typedef struct walking {
    gcd_objects *objects;
    const gcd_clr_span *span;
    gcd_clr_generation generation;
    size_t context; /* The next to come, in the snapshot. */
    gcd_region_walk found;
    unsigned gap_count;
} walking;

/* In a stretch of a region, by offsets. As a local variable it stays in registers. */
typedef struct cursor {
    const uint8_t *bytes;
    gcd_cell *cells;
    uint64_t at, end;
    uint64_t all_bytes, free_bytes;
} cursor;

static cursor cursor_at(const walking *walk, uint64_t at, uint64_t end)
{
    return (cursor){walk->span->bytes, walk->objects->cells + walk->span->first_word / 64, at, end, 0, 0};
}

/* False at the end, and at an object that is not valid or does not end by then. */
EP_INLINE bool step(gcd_shapes *shapes, cursor *in)
{
    if (in->end - in->at < GCD_CLR_MIN_OBJECT_SIZE)
        return false;
    __builtin_prefetch(in->bytes + in->at + 2048);
    const gcd_shape *shape = gcd_shape_of(shapes, in->bytes + in->at);
    uint64_t size = shape ? gcd_object_size(shape, in->bytes + in->at) : UINT64_MAX;
    if (!shape || size > in->end - in->at)
        return false;
    in->cells[in->at / 512].starts |= (uint64_t)!shape->is_free << in->at / 8 % 64;
    in->all_bytes += size;
    in->free_bytes += size & -(uint64_t)shape->is_free;
    in->at += gcd_object_stride(size);
    return true;
}

/* Returns where it stands. */
static uint64_t end_cursor(walking *walk, cursor done)
{
    walk->found.object_bytes += done.all_bytes - done.free_bytes;
    walk->found.free_bytes += done.free_bytes;
    return done.at;
}

static uint64_t walk_objects(walking *walk, uint64_t at, uint64_t end)
{
    cursor in = cursor_at(walk, at, end);
    while (step(&walk->objects->shapes, &in))
        continue;
    return end_cursor(walk, in);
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
        !gcd_shape_of(&walk->objects->shapes, span->bytes + at))
        at = end;

    gcd_region_walk *found = &walk->found;
    found->first_gap = gap < found->first_gap ? gap : found->first_gap;
    found->free_bytes += zeros_end - gap;
    found->object_bytes += at - zeros_end;
    if (!found->broken_at && !is_being_allocated(walk, span->start + gap, span->start + zeros_end))
        found->broken_at = span->start + gap;
    return at;
}

static void walk_until(walking *walk, uint64_t at, uint64_t end)
{
    while ((at = walk_objects(walk, at, end)) < end)
        at = cross_gap(walk, at, end);
}

static walking start_walk(gcd_objects *objects, size_t region)
{
    const gcd_clr_snapshot *snapshot = objects->snapshot;
    const gcd_clr_span *span = &objects->spans[region];
    return (walking){.objects = objects,
                     .span = span,
                     .generation = snapshot->gc.regions[region].generation,
                     .context =
                         EP_FIRST_FROM(snapshot->contexts, snapshot->context_count, start, span->start),
                     .found = {.first_gap = span->size}};
}

/* The offset of the next allocation context, or else the region's size. */
static uint64_t end_of_stretch(const walking *walk)
{
    const gcd_clr_snapshot *snapshot = walk->objects->snapshot;
    return walk->context < snapshot->context_count
               ? MIN(snapshot->contexts[walk->context].start - walk->span->start, walk->span->size)
               : walk->span->size;
}

static void finish_walk(walking *walk, uint64_t at)
{
    const gcd_clr_span *span = walk->span;
    for (uint64_t start; (start = end_of_stretch(walk)) < span->size; walk->context++) {
        if (start < at)
            continue;
        walk_until(walk, at, start);
        at = MIN(walk->objects->snapshot->contexts[walk->context].end - span->start, span->size);
        walk->found.free_bytes += at - start;
    }
    walk_until(walk, at, span->size);
    walk->objects->walks[span - walk->objects->spans] = walk->found;
}

static size_t regions_per_job(const gcd_objects *objects)
{
    return objects->snapshot->gc.region_count < LEAST_PAIRED_REGIONS ? 1 : 2;
}

/* Each step waits for the size that the last one read, so two regions at once take little longer than one. */
static bool walk_regions(void *context, void *scratch, size_t job, ep_error *error)
{
    (void)scratch;
    gcd_objects *objects = context;
    size_t region = job * regions_per_job(objects);
    walking first = start_walk(objects, region);
    cursor one = cursor_at(&first, 0, end_of_stretch(&first));
    if (regions_per_job(objects) == 2 && region + 1 < objects->snapshot->gc.region_count) {
        walking second = start_walk(objects, region + 1);
        cursor other = cursor_at(&second, 0, end_of_stretch(&second));
        while (step(&objects->shapes, &one) && step(&objects->shapes, &other))
            continue;
        finish_walk(&second, end_cursor(&second, other));
    }
    finish_walk(&first, end_cursor(&first, one));
    gcd_store_flush(objects->store);
    return gcd_memory_may_go_on(objects->options, error);
}

static size_t chunks_of(const gcd_clr_region *region)
{
    const uint64_t chunk_size = UINT64_C(8) << GCD_CHUNK_BITS;
    return (gcd_clr_region_size(region) + chunk_size - 1) / chunk_size;
}

static bool index_regions(gcd_objects *objects, ep_error *error)
{
    const gcd_clr_gc *gc = &objects->snapshot->gc;
    uint64_t guess_count = 65536;
    while (guess_count < (gc->heap_bytes >> GCD_GUESS_BITS) * 4)
        guess_count *= 2;
    for (size_t i = 0; i < gc->region_count; i++)
        objects->chunk_count += chunks_of(&gc->regions[i]);
    objects->guess_mask = guess_count - 1;
    objects->guesses = calloc(guess_count, sizeof *objects->guesses);
    objects->spans = calloc(gc->region_count + 1, sizeof *objects->spans);
    objects->walks = calloc(gc->region_count + 1, sizeof *objects->walks);
    objects->chunks = calloc(objects->chunk_count + 1, sizeof *objects->chunks);
    if (!objects->guesses || !objects->spans || !objects->walks || !objects->chunks)
        return ep_fail_memory(error, "the GC's regions");

    size_t chunk = 0;
    for (uint32_t i = 0; i < gc->region_count; i++) {
        const gcd_clr_region *region = &gc->regions[i];
        objects->spans[i] = (gcd_clr_span){.start = region->start,
                                           .size = gcd_clr_region_size(region),
                                           .first_word = chunk << GCD_CHUNK_BITS,
                                           .bytes = region->bytes};
        for (size_t end = chunk + chunks_of(region); chunk < end; chunk++)
            objects->chunks[chunk].region = i;
        for (uint64_t part = region->start >> GCD_GUESS_BITS; part << GCD_GUESS_BITS < region->end; part++)
            objects->guesses[part & objects->guess_mask] = i;
    }
    size_t size = objects->chunk_count * GCD_CHUNK_CELLS * sizeof(gcd_cell);
    objects->cell_block = gcd_store_take(objects->store, size, error);
    objects->cells = objects->cell_block ? (void *)objects->cell_block->bytes : NULL;
    return objects->cells != NULL;
}

bool gcd_objects_walk(gcd_objects *objects, ep_error *error)
{
    const gcd_clr_gc *gc = &objects->snapshot->gc;
    gcd_pipeline regions = {.job_count =
                                (gc->region_count + regions_per_job(objects) - 1) / regions_per_job(objects),
                            .threads = objects->options->threads,
                            .context = objects,
                            .scratch_size = 1,
                            .prepare = walk_regions};
    return gcd_shapes_open(&objects->shapes, objects->clr, gc->heap_bytes, error) &&
           gcd_clr_snapshot_finish(objects->snapshot, objects->clr, error) && index_regions(objects, error) &&
           gcd_pipeline_run(&regions, error);
}

/* The census. */

typedef struct census {
    gcd_objects *objects;
    gcd_node first_node;
    const gcd_census_taker *takers, *end;
} census;

typedef struct census_round {
    const census *all; /* NULL until it has been used. */
    gcd_seen_batch batch;
    max_align_t scratch[]; /* Of each taker in turn. */
} census_round;

static size_t scratch_items(const gcd_census_taker *taker)
{
    return taker->scratch_size / sizeof(max_align_t) + 1;
}

static bool show_batch(census_round *own)
{
    bool ok = true;
    max_align_t *scratch = own->scratch;
    for (const gcd_census_taker *taker = own->all->takers; taker < own->all->end;
         scratch += scratch_items(taker++))
        ok = ok && (!taker->look || taker->look(taker->context, scratch, &own->batch));
    own->batch.first_node += (gcd_node)own->batch.live_count;
    own->batch.live_count = own->batch.dead_count = 0;
    return ok;
}

/* Returns how many there are now. */
static inline size_t add_seen(gcd_shapes *shapes, const uint8_t *cell_bytes, uint64_t bits, gcd_seen *seen,
                              size_t count)
{
    for (; bits; bits &= bits - 1) {
        const uint8_t *bytes = cell_bytes + gcd_first_word_of(0, bits) * 8;
        __builtin_prefetch(bytes + 2048);
        seen[count++] = (gcd_seen){bytes, gcd_shape_of(shapes, bytes)};
    }
    return count;
}

static bool show_chunk(void *context, void *scratch, size_t job, ep_error *error)
{
    census_round *own = scratch;
    own->all = context;
    gcd_objects *objects = own->all->objects;
    gcd_seen_batch *batch = &own->batch;
    batch->span = gcd_span_of_chunk(objects, job);
    batch->generation = objects->snapshot->gc.regions[objects->chunks[job].region].generation;
    batch->first_node = own->all->first_node + (gcd_node)objects->chunks[job].first_object;
    for (size_t cell = job * GCD_CHUNK_CELLS, end = cell + GCD_CHUNK_CELLS; cell < end; cell++) {
        gcd_cell bits = objects->cells[cell];
        if (bits.starts) {
            const uint8_t *bytes = batch->span->bytes + gcd_word_offset(batch->span, cell * 64);
            batch->live_count = add_seen(&objects->shapes, bytes, bits.marks, batch->live, batch->live_count);
            batch->dead_count =
                add_seen(&objects->shapes, bytes, bits.starts & ~bits.marks, batch->dead, batch->dead_count);
        }
        if ((cell + 1 == end || batch->live_count + batch->dead_count + 64 > GCD_SEEN_BATCH) &&
            !show_batch(own))
            return ep_fail_memory(error, "what is known of the objects");
    }
    return gcd_memory_may_go_on(objects->options, error);
}

static bool commit_chunk(void *context, void *scratch, size_t job, ep_error *error)
{
    (void)job;
    const census *all = context;
    max_align_t *own = ((census_round *)scratch)->scratch;
    for (const gcd_census_taker *taker = all->takers; taker < all->end; own += scratch_items(taker++))
        if (taker->look && !taker->commit(taker->context, own))
            return ep_fail_memory(error, "what is known of the objects");
    return true;
}

static void release_round(void *scratch)
{
    const census *all = ((census_round *)scratch)->all;
    max_align_t *own = ((census_round *)scratch)->scratch;
    for (const gcd_census_taker *taker = all ? all->takers : NULL; all && taker < all->end;
         own += scratch_items(taker++))
        if (taker->release)
            taker->release(own);
}

bool gcd_objects_census(gcd_objects *objects, gcd_node first, const gcd_census_taker *takers, size_t count,
                        ep_error *error)
{
    gcd_pipeline chunks = {.job_count = objects->chunk_count,
                           .threads = objects->options->threads,
                           .context = &(census){objects, first, takers, takers + count},
                           .scratch_size = sizeof(census_round),
                           .prepare = show_chunk,
                           .commit = commit_chunk,
                           .release = release_round};
    for (size_t i = 0; i < count; i++)
        chunks.scratch_size += scratch_items(&takers[i]) * sizeof(max_align_t);
    return gcd_pipeline_run(&chunks, error);
}
