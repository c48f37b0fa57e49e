#include "gcdump/sources/coreclr/heap/copy.h"

#include <inttypes.h>
#include <stdlib.h>

#include "eventpipe/base/search.h"
#include "gcdump/base/pipeline.h"
#include "gcdump/base/units.h"
#include "gcdump/sources/coreclr/heap/large_objects.h"

#define PIECE_SIZE ((uint64_t)1 << 20)
#define TOUCH_SIZE ((size_t)8 << 20)
#define PAGE 4096U
/* The index of objects takes a 32nd of the heap's size, and marking a 64th. They are read all over, so they
 * have first claim. */
#define HEAP_BYTES_PER_INDEX_BYTE 20U

typedef struct gcd_piece {
    uint64_t address, size;
    size_t region;
    bool in_pool;
    uint64_t offset; /* In its block. */
} gcd_piece;

static bool add_range(gcd_copy *copy, size_t region, uint64_t address, uint64_t size)
{
    while (size) {
        gcd_piece *last = copy->piece_count ? &copy->pieces[copy->piece_count - 1] : NULL;
        if (!last || last->region != region || last->address + last->size != address ||
            last->size == PIECE_SIZE) {
            if (!ep_array_reserve(&copy->pieces, &copy->piece_capacity, copy->piece_count + 1, sizeof *last))
                return false;
            last = &copy->pieces[copy->piece_count++];
            *last = (gcd_piece){.address = address, .region = region};
        }
        uint64_t taken = size < PIECE_SIZE - last->size ? size : PIECE_SIZE - last->size;
        last->size += taken;
        address += taken;
        size -= taken;
    }
    return true;
}

/* Lists the pieces to copy. A region goes to the pool, whole, if most of it is needed and it fits. */
typedef struct layout {
    uint64_t pool_size;            /* How much of the pool is taken. */
    uint64_t rest_size, rest_used; /* The second is what will be touched. */
} layout;

static bool plan_region(gcd_copy *copy, const gcd_clr_gc *gc, size_t index, uint64_t pool_room, layout *plan)
{
    const gcd_clr_region *region = &gc->regions[index];
    uint64_t size = gcd_clr_region_size(region), needed = 0;
    size_t first = copy->piece_count;
    for (gcd_large_object object = {0}; gcd_next_large_object(copy->image->clr, region, &object);) {
        if (!add_range(copy, index, object.address, object.needed_size))
            return false;
        needed += object.needed_size;
    }
    bool is_dense = needed >= size / 2;
    if (is_dense) {
        copy->piece_count = first;
        if (!add_range(copy, index, region->start, size))
            return false;
    }
    bool in_pool = is_dense && size <= pool_room - plan->pool_size;
    uint64_t *end = in_pool ? &plan->pool_size : &plan->rest_size;
    for (gcd_piece *piece = copy->pieces + first; first < copy->piece_count; first++, piece++) {
        piece->in_pool = in_pool;
        piece->offset = *end + (piece->address - region->start);
        plan->rest_used += in_pool ? 0 : piece->size + (is_dense ? 0 : 2 * PAGE);
    }
    *end += size;
    return true;
}

static bool plan_copy(gcd_copy *copy, const gcd_clr_gc *gc, uint64_t pool_room, layout *plan, ep_error *error)
{
    *plan = (layout){0};
    copy->piece_count = 0;
    for (size_t i = 0; i < gc->region_count; i++)
        if (gcd_clr_region_size(&gc->regions[i]) && !plan_region(copy, gc, i, pool_room, plan))
            return ep_fail_memory(error, "the copy of the heap");
    plan->rest_used = plan->rest_used < plan->rest_size ? plan->rest_used : plan->rest_size;
    return true;
}

static bool touch(void *context, void *scratch, size_t job, ep_error *error)
{
    (void)scratch;
    const gcd_copy *copy = context;
    for (size_t at = job * TOUCH_SIZE; at < (job + 1) * TOUCH_SIZE && at < copy->pool->size; at += PAGE)
        copy->pool->bytes[at] = 0;
    return gcd_memory_may_go_on(copy->options, error);
}

/* What does not all fit shares its room between the pool and the cache of the rest. */
static uint64_t size_of_pool(uint64_t dense_bytes, uint64_t heap_bytes, uint64_t free_bytes)
{
    uint64_t index_size = heap_bytes / HEAP_BYTES_PER_INDEX_BYTE;
    uint64_t room = gcd_minus(free_bytes, index_size);
    uint64_t wanted = dense_bytes + dense_bytes / 32 + 4 * PIECE_SIZE;
    return wanted <= room ? wanted : room / 2;
}

uint64_t gcd_spilled_bytes(const gcd_heap_survey *survey, uint64_t memory_bytes)
{
    gcd_image trial = {0};
    gcd_image_start(&trial, &(gcd_memory_options){.memory_bytes = memory_bytes}, NULL);
    gcd_image_reserve(&trial, survey->heap_bytes);
    uint64_t pool = size_of_pool(survey->copied_bytes, survey->heap_bytes, trial.store.free_bytes);
    return survey->copied_bytes <= trial.store.free_bytes ? 0 : survey->copied_bytes - pool;
}

bool gcd_copy_prepare(gcd_copy *copy, const gcd_clr_gc *gc, ep_error *error)
{
    gcd_store *store = &copy->image->store;
    layout plan;
    if (!plan_copy(copy, gc, UINT64_MAX, &plan, error))
        return false;
    uint64_t size = size_of_pool(plan.pool_size, gc->heap_bytes, store->free_bytes);
    copy->cache_size = size;
    copy->pool = gcd_store_take(store, size, size, error);
    gcd_pipeline touching = {.job_count = (size + TOUCH_SIZE - 1) / TOUCH_SIZE,
                             .threads = copy->options->threads,
                             .context = copy,
                             .scratch_size = 1,
                             .prepare = touch};
    return copy->pool && gcd_pipeline_run(&touching, error);
}

static bool copy_piece(void *context, void *scratch, size_t job, ep_error *error)
{
    const gcd_copy *copy = context;
    const gcd_piece *piece = &copy->pieces[job];
    const gcd_block *block = piece->in_pool ? copy->pool : copy->rest;
    const gcd_memory_source *source = gcd_space_source(gcd_clr_space(copy->image->clr));
    void *bytes = block->fd < 0 ? block->bytes + piece->offset : scratch;
    if (source->read(source->context, piece->address, bytes, piece->size) != piece->size)
        return ep_fail(error, EP_E_MALFORMED, "the GC's region at 0x%" PRIx64 " cannot be read",
                       piece->address);
    if (block->fd >= 0 &&
        !gcd_store_write(&copy->image->store, block, piece->offset, bytes, piece->size, error))
        return false;
    return gcd_memory_may_go_on(copy->options, error);
}

bool gcd_copy_regions(gcd_copy *copy, ep_error *error)
{
    gcd_clr_gc *gc = &copy->image->snapshot.gc;
    gcd_store *store = &copy->image->store;
    layout plan;
    gcd_store_release(store, copy->rest);
    copy->rest = NULL;
    if (!plan_copy(copy, gc, copy->pool->size, &plan, error) ||
        !(copy->rest = gcd_store_take_secret(store, plan.rest_size, plan.rest_used, copy->cache_size, error)))
        return false;
    for (size_t i = 0; i < copy->piece_count; i++) {
        const gcd_piece *piece = &copy->pieces[i];
        gcd_clr_region *region = &gc->regions[piece->region];
        if (piece->address == region->start)
            region->bytes = (piece->in_pool ? copy->pool : copy->rest)->bytes + piece->offset;
    }
    gcd_pipeline copying = {.job_count = copy->piece_count,
                            .threads = copy->options->threads,
                            .context = copy,
                            .scratch_size = copy->rest->fd < 0 ? 1 : PIECE_SIZE,
                            .prepare = copy_piece};
    return gcd_pipeline_run(&copying, error);
}

/* The index of the first piece that ends above the address, or the count. */
static size_t piece_from(const gcd_copy *copy, uint64_t address)
{
    size_t next = EP_FIRST_ABOVE(copy->pieces, copy->piece_count, address, address);
    return next - (next && address - copy->pieces[next - 1].address < copy->pieces[next - 1].size);
}

/* A piece that is followed by a gap in its region ends with the start of the object that fills the gap. */
static bool is_bulk_still_there(const gcd_clr_region *region, const gcd_piece *before,
                                const gcd_memory_source *process)
{
    uint64_t object = before->address + before->size - GCD_KEPT_START;
    uint8_t now[GCD_CLR_LENGTH_OFFSET + 4];
    const uint8_t *then = region->bytes + (object - region->start);
    return process->read(process->context, object, now, sizeof now) == sizeof now &&
           (gcd_word_at(now) ^ gcd_word_at(then)) < 8 &&
           memcmp(now + GCD_CLR_LENGTH_OFFSET, then + GCD_CLR_LENGTH_OFFSET, 4) == 0;
}

size_t gcd_copy_read(const gcd_copy *copy, const gcd_memory_source *process, uint64_t address, void *bytes,
                     size_t size)
{
    size_t done = 0;
    while (done < size) {
        uint64_t at = address + done;
        size_t index = piece_from(copy, at), part = size - done;
        const gcd_piece *piece = index < copy->piece_count ? &copy->pieces[index] : NULL;
        const gcd_clr_region *region = gcd_clr_gc_region_at(&copy->image->snapshot.gc, at);
        bool is_copied = region && piece && piece->address <= at;
        uint64_t left = !piece ? part : is_copied ? piece->address + piece->size - at : piece->address - at;
        part = left < part ? (size_t)left : part;
        if (is_copied) {
            memcpy((uint8_t *)bytes + done, region->bytes + (at - region->start), part);
        } else {
            if (region && !is_bulk_still_there(region, &copy->pieces[index - 1], process))
                break;
            size_t read = process->read(process->context, at, (uint8_t *)bytes + done, part);
            if (read < part)
                return done + read;
        }
        done += part;
    }
    return done;
}

void gcd_copy_free(gcd_copy *copy)
{
    free(copy->pieces);
    copy->pieces = NULL;
}
