#include "gcdump/sources/coreclr/heap/copy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "eventpipe/base/search.h"
#include "gcdump/base/pipeline.h"
#include "gcdump/base/units.h"

#define PIECE_SIZE ((uint64_t)1 << 20)
#define PIECES_PER_TOUCH 16U /* So that threads seldom meet in a huge page. */
#define PAGE 4096U
#define LOWEST_ADDRESS 65536U
#define ADDRESS_BITS 48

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

typedef struct layout {
    bool is_packed;
    uint64_t pool_room, pool_size; /* The second is how much of it is taken. */
    uint64_t rest_size, rest_used; /* The second is what will be touched. */
} layout;

/* Returns their size, or 0 when out of memory. The bulk of a large object is left out only if it is a hole,
 * or if `is_sparse`. */
static uint64_t add_pieces(gcd_copy *copy, const gcd_clr_region *region, size_t index, bool is_sparse)
{
    uint64_t total = 0;
    for (gcd_large_object object = {0}; gcd_next_large_object(copy->image->clr, region, &object);) {
        uint64_t size = is_sparse || object.is_free ? object.needed_size : object.size;
        if (!add_range(copy, index, object.address, size))
            return 0;
        total += size;
    }
    return total;
}

/* A region goes to the pool if most of it is needed and it fits. */
static bool plan_region(gcd_copy *copy, const gcd_clr_gc *gc, size_t index, layout *plan)
{
    const gcd_clr_region *region = &gc->regions[index];
    size_t first = copy->piece_count;
    uint64_t size = gcd_clr_region_size(region), needed = add_pieces(copy, region, index, true);
    bool is_dense = !plan->is_packed && needed >= size / 2;
    if (is_dense && needed < size) {
        copy->piece_count = first;
        needed = add_pieces(copy, region, index, false);
    }
    if (needed == 0)
        return false;
    bool in_pool = is_dense && size <= plan->pool_room - plan->pool_size;
    uint64_t *end = in_pool ? &plan->pool_size : &plan->rest_size;
    for (gcd_piece *piece = copy->pieces + first; first < copy->piece_count; first++, piece++) {
        piece->in_pool = in_pool;
        piece->offset = *end + (piece->address - region->start);
        plan->rest_used += in_pool ? 0 : piece->size + (is_dense ? 0 : 2 * PAGE);
    }
    *end += plan->is_packed ? roundup(size, GCD_VAULT_BLOCK) : size;
    return true;
}

static bool plan_copy(gcd_copy *copy, const gcd_clr_gc *gc, layout *plan, ep_error *error)
{
    copy->piece_count = 0;
    for (size_t i = 0; i < gc->region_count; i++)
        if (gcd_clr_region_size(&gc->regions[i]) && !plan_region(copy, gc, i, plan))
            return ep_fail_memory(error, "the copy of the heap");
    plan->rest_used = MIN(plan->rest_used, plan->rest_size);
    return true;
}

/* The index is read all over, so it has first claim. */
static uint64_t room_beside_index(const gcd_copy *copy, const gcd_clr_gc *gc)
{
    return ep_minus(copy->image->store.free_bytes, gc->heap_bytes / GCD_HEAP_BYTES_PER_INDEX_BYTE);
}

static bool read_range(const gcd_copy *copy, uint64_t address, void *bytes, size_t size, ep_error *error)
{
    const gcd_memory_source *source = gcd_space_source(gcd_clr_space(copy->image->clr));
    return source->read(source->context, address, bytes, size) == size ||
           ep_fail(error, EP_E_MALFORMED, "the GC's region at 0x%" PRIx64 " cannot be read", address);
}

/* A plain copy. */

/* After the last piece comes the room that the heap may grow into. */
static bool touch(void *context, void *scratch, size_t job, ep_error *error)
{
    (void)scratch;
    const gcd_copy *copy = context;
    const gcd_piece room = {
        .in_pool = true, .offset = copy->pool_used, .size = copy->pool->size - copy->pool_used};
    for (size_t i = job * PIECES_PER_TOUCH; i < (job + 1) * PIECES_PER_TOUCH && i <= copy->piece_count; i++) {
        const gcd_piece *piece = i < copy->piece_count ? &copy->pieces[i] : &room;
        for (uint64_t at = 0; piece->in_pool && at < piece->size; at += PAGE)
            copy->pool->bytes[piece->offset + at] = 0;
    }
    return gcd_memory_may_go_on(copy->options, error);
}

bool gcd_copy_prepare(gcd_copy *copy, const gcd_clr_gc *gc, ep_error *error)
{
    layout plan = {.pool_room = UINT64_MAX};
    if (!plan_copy(copy, gc, &plan, error))
        return false;
    uint64_t room = room_beside_index(copy, gc);
    if (plan.pool_size + plan.rest_used > room)
        return true;
    /* The heap grows until the stop. */
    uint64_t size = MIN(plan.pool_size + plan.pool_size / 128 + 4 * PIECE_SIZE, room - plan.rest_used);
    copy->pool_used = plan.pool_size;
    copy->pool = gcd_store_take(&copy->image->store, size, error);
    gcd_pipeline touching = {.job_count = copy->piece_count / PIECES_PER_TOUCH + 1,
                             .threads = copy->options->threads,
                             .context = copy,
                             .scratch_size = 1,
                             .prepare = touch};
    return copy->pool && gcd_pipeline_run(&touching, error);
}

static bool copy_piece(void *context, void *scratch, size_t job, ep_error *error)
{
    (void)scratch;
    const gcd_copy *copy = context;
    const gcd_piece *piece = &copy->pieces[job];
    uint8_t *place = (piece->in_pool ? copy->pool : copy->rest)->bytes + piece->offset;
    return read_range(copy, piece->address, place, piece->size, error) &&
           gcd_memory_may_go_on(copy->options, error);
}

static bool copy_plainly(gcd_copy *copy, const layout *plan, ep_error *error)
{
    gcd_pipeline copying = {.job_count = copy->piece_count,
                            .threads = copy->options->threads,
                            .context = copy,
                            .scratch_size = 1,
                            .prepare = copy_piece};
    copy->rest = gcd_store_take_sparse(&copy->image->store, plan->rest_size, plan->rest_used, error);
    return copy->rest && gcd_pipeline_run(&copying, error);
}

/* A packed copy. Text and bytes pack badly, and a dump needs neither, so they are blanked first. That takes a
 * walk of each region in the same steps as the later one. It ends at the first doubt, and the rest is kept.
 */

typedef struct packing {
    const gcd_copy *copy;
    gcd_shapes shapes;
} packing;

typedef struct blanking {
    gcd_shapes *shapes;
    const gcd_clr_region *region;
    const gcd_clr_context *context, *contexts_end; /* The first is the next to come. */
    uint64_t next;                                 /* The next object; UINT64_MAX once the walk has ended. */
    uint64_t from, to;                             /* What is to be blanked of the last object. */
    bool keeps_pointers;                           /* They may be what owns native memory. */
} blanking;

static void blank(const blanking *walk, uint64_t start, uint64_t *words)
{
    for (uint64_t at = MAX(walk->from, start), end = MIN(walk->to, start + GCD_VAULT_BLOCK); at < end;
         at += 8) {
        uint64_t *word = &words[(at - start) / 8];
        *word = walk->keeps_pointers && *word >= LOWEST_ADDRESS && !(*word >> ADDRESS_BITS) ? *word : 0;
    }
}

/* Arrays of 32-bit numbers are kept, since collections hold their counts in them. */
static void step_over(blanking *walk, const uint8_t *object)
{
    uint64_t at = walk->next;
    bool has_context = walk->context < walk->contexts_end && walk->context->start < walk->region->end;
    if (has_context && walk->context->start <= at) {
        walk->next = walk->context->start == at ? walk->context->end : UINT64_MAX;
        walk->context++;
        return;
    }
    const gcd_shape *shape = gcd_shape_of(walk->shapes, object);
    uint64_t size = shape ? gcd_object_stride(gcd_object_size(shape, object)) : UINT64_MAX;
    bool is_sound = shape && size <= (has_context ? walk->context->start : walk->region->end) - at;
    walk->next = is_sound ? at + size : UINT64_MAX;
    if (is_sound && shape->component_size && shape->component_size != 4 && shape->slot_count == 0) {
        /* The last word is the next object's header. */
        walk->from = at + gcd_object_stride(shape->base_size) - 8;
        walk->to = at + size - 8;
        walk->keeps_pointers = shape->has_numbers && !shape->is_free;
    }
}

static bool blank_block(const gcd_copy *copy, blanking *walk, uint64_t start, uint64_t *words,
                        ep_error *error)
{
    const uint64_t last = GCD_VAULT_BLOCK / 8 - 1;
    blank(walk, start, words);
    while (walk->next - start < GCD_VAULT_BLOCK &&
           walk->next + GCD_CLR_MIN_OBJECT_SIZE <= walk->region->end) {
        uint64_t index = (walk->next - start) / 8, at = walk->next;
        if (index == last && !read_range(copy, at + 8, &words[last + 1], 8, error))
            return false;
        step_over(walk, (const uint8_t *)&words[index]);
        if (walk->from > at)
            blank(walk, start, words);
    }
    return true;
}

/* The scratch is a block, and the word after it. */
static bool pack_region(void *context, void *scratch, size_t job, ep_error *error)
{
    packing *all = context;
    const gcd_copy *copy = all->copy;
    const gcd_clr_snapshot *snapshot = &copy->image->snapshot;
    const gcd_clr_region *region = &snapshot->gc.regions[job];
    const gcd_piece *piece = copy->pieces + EP_FIRST_FROM(copy->pieces, copy->piece_count, region, job),
                    *end = copy->pieces + EP_FIRST_ABOVE(copy->pieces, copy->piece_count, region, job);
    blanking walk = {.shapes = &all->shapes, .region = region, .next = region->start};
    if (snapshot->contexts) {
        walk.context = snapshot->contexts +
                       EP_FIRST_FROM(snapshot->contexts, snapshot->context_count, start, region->start);
        walk.contexts_end = snapshot->contexts + snapshot->context_count;
    }
    for (uint64_t start = region->start; piece < end; start += GCD_VAULT_BLOCK) {
        start += ep_minus(piece->address, start) / GCD_VAULT_BLOCK * GCD_VAULT_BLOCK;
        uint64_t offset = piece->offset + start - piece->address, limit = start + GCD_VAULT_BLOCK;
        if (piece->address > start || piece->address + piece->size < limit)
            memset(scratch, 0, GCD_VAULT_BLOCK);
        for (; piece < end && piece->address < limit; piece++) {
            uint64_t from = MAX(piece->address, start), to = MIN(piece->address + piece->size, limit);
            if (!read_range(copy, from, (uint8_t *)scratch + (from - start), to - from, error))
                return false;
            if (to < piece->address + piece->size)
                break;
        }
        if ((!copy->keeps_contents && !blank_block(copy, &walk, start, scratch, error)) ||
            !gcd_vault_put(copy->vault, offset, start, scratch, error) ||
            !gcd_memory_may_go_on(copy->options, error))
            return false;
    }
    return true;
}

/* In the pause the packed blocks have all the memory. */
static bool copy_packed(gcd_copy *copy, const gcd_clr_gc *gc, ep_error *error)
{
    gcd_store *store = &copy->image->store;
    layout plan = {.is_packed = true};
    packing all = {.copy = copy};
    gcd_pipeline regions = {.job_count = gc->region_count,
                            .threads = copy->options->threads,
                            .context = &all,
                            .scratch_size = GCD_VAULT_BLOCK + 8,
                            .prepare = pack_region};
    bool ok = plan_copy(copy, gc, &plan, error) &&
              (copy->vault = gcd_store_open_vault(store, gc->heap_bytes, error)) &&
              gcd_shapes_open(&all.shapes, copy->image->clr, gc->heap_bytes, error) &&
              gcd_pipeline_run(&regions, error);
    gcd_shapes_free(&all.shapes);
    copy->vault_size = plan.rest_size;
    copy->vault_charge = ok ? gcd_store_set_aside(store, gcd_vault_memory(copy->vault)) : 0;
    return ok;
}

static void release_vault_charge(gcd_copy *copy)
{
    copy->image->store.free_bytes += copy->vault_charge;
    copy->vault_charge = 0;
}

bool gcd_copy_regions(gcd_copy *copy, ep_error *error)
{
    const gcd_clr_gc *gc = &copy->image->snapshot.gc;
    gcd_store *store = &copy->image->store;
    gcd_store_release(store, copy->rest);
    gcd_vault_close(copy->vault);
    release_vault_charge(copy);
    copy->rest = NULL;
    copy->vault = NULL;
    if (copy->pool) {
        layout plan = {.pool_room = copy->pool->size};
        if (!plan_copy(copy, gc, &plan, error))
            return false;
        if (plan.rest_used <= room_beside_index(copy, gc))
            return copy_plainly(copy, &plan, error);
        gcd_store_release(store, copy->pool);
        copy->pool = NULL;
    }
    return copy_packed(copy, gc, error);
}

bool gcd_copy_finish(gcd_copy *copy, ep_error *error)
{
    gcd_clr_gc *gc = &copy->image->snapshot.gc;
    release_vault_charge(copy);
    const uint8_t *rest = copy->vault
                              ? gcd_store_view_vault(&copy->image->store, copy->vault, copy->vault_size,
                                                     room_beside_index(copy, gc), error)
                              : copy->rest->bytes;
    for (size_t i = 0; rest && i < copy->piece_count; i++) {
        const gcd_piece *piece = &copy->pieces[i];
        gcd_clr_region *region = &gc->regions[piece->region];
        if (piece->address == region->start)
            region->bytes = (piece->in_pool ? copy->pool->bytes : rest) + piece->offset;
    }
    return rest != NULL;
}

/* Reading the copy. */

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
    gcd_vault_close(copy->vault);
    copy->vault = NULL;
    free(copy->pieces);
    copy->pieces = NULL;
}
