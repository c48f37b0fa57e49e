/* Marks the objects that the roots reach, as the GC would, and counts their edges.
 *
 * An object's edges are, in this order: the values of the dependent handles whose key it is, the
 * LoaderAllocator of its type if that is collectible, and its references. Treating a dependent handle as an
 * edge reaches the same fixed point as the GC's repeated passes. Exact roots go first, so that a word on a
 * stack becomes a root only if it holds what nothing else does.
 *
 * A heap that is not all in memory is slow to read at random. Its objects wait in a bitmap in place of a
 * stack, and are scanned in sweeps by address. */
#include <stdlib.h>
#include <sys/param.h>

#include "gcdump/heap/limits.h"
#include "gcdump/sources/coreclr/fields.h"
#include "gcdump/sources/coreclr/heap/objects.h"

/* Objects are scanned, and references followed, in batches, so that their cache misses overlap. */
#define OBJECT_BATCH 64U
#define REFERENCE_BATCH 256U
#define ADDRESS_BITS 56
#define UNIT_CELLS (GCD_LEAST_VAULT_UNIT / 512)
#define CHECK_EVERY 256U /* Batches. */

typedef struct reference {
    uint64_t target;
    uint64_t *edge_count; /* Of its owner's chunk. */
} reference;

typedef struct marking {
    gcd_objects *objects;
    uint64_t *stack; /* Of addresses. An object is pushed once, when it is marked. */
    size_t depth;    /* How many objects wait. */
    /* In place of the stack: a bit for each word, and one for each unit of cells that may have such bits. */
    uint64_t *waiting, *busy_units;
    size_t unit, unit_count; /* The first is where the sweep is. */
    uint64_t unwalked_bytes; /* What objects that the walk missed may still add up to. */
    /* The objects that own code: for a native LoaderAllocator the managed one, and for a dynamic method its
     * resolver. */
    ep_id_map owners;
    reference pending[REFERENCE_BATCH];
    gcd_shape_cache cache;
} marking;

/* Whether an object that the walk missed is at the address. */
static bool accept_unwalked(marking *mark, const gcd_clr_span *span, uint64_t address)
{
    gcd_objects *objects = mark->objects;
    uint64_t offset = address - span->start, room = span->size - offset;
    if (offset < objects->census[span - objects->spans].first_gap || room < GCD_CLR_MIN_OBJECT_SIZE)
        return false;
    const gcd_shape *shape = gcd_shape_of(&objects->shapes, &mark->cache, span->bytes + offset);
    uint64_t size = shape && !shape->is_free ? gcd_object_size(shape, span->bytes + offset) : UINT64_MAX;
    if (size > room || gcd_object_stride(size) > mark->unwalked_bytes)
        return false;
    mark->unwalked_bytes -= gcd_object_stride(size);
    uint64_t word = gcd_word_number(span, address);
    objects->cells[word / 64].starts |= gcd_word_bit(word);
    return true;
}

/* False if no object is at the address. */
static inline bool reach(marking *mark, uint64_t address)
{
    gcd_objects *objects = mark->objects;
    const gcd_clr_span *span = gcd_span_at(objects, address);
    if (span && address % 8 == 0) {
        uint64_t word = gcd_word_number(span, address), bit = gcd_word_bit(word);
        gcd_cell *cell = &objects->cells[word / 64];
        if (cell->marks & bit)
            return true;
        if (cell->starts & bit || accept_unwalked(mark, span, address)) {
            cell->marks |= bit;
            if (mark->waiting) {
                mark->waiting[word / 64] |= bit;
                mark->busy_units[word / 64 / UNIT_CELLS / 64] |= gcd_word_bit(word / 64 / UNIT_CELLS);
            } else {
                mark->stack[mark->depth] = address;
            }
            mark->depth++;
            return true;
        }
    }
    objects->dangling_count++;
    objects->snapshot->wild_references += address % 8 || address >> ADDRESS_BITS;
    return false;
}

static void follow_pending(marking *mark, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *mark->pending[i].edge_count += reach(mark, mark->pending[i].target);
}

/* Returns how many are pending now. */
static inline size_t add_pending(marking *mark, size_t count, reference found)
{
    const gcd_clr_span *span = gcd_span_at(mark->objects, found.target);
    if (span)
        __builtin_prefetch(&mark->objects->cells[gcd_word_number(span, found.target) / 64]);
    mark->pending[count++] = found;
    if (count < REFERENCE_BATCH)
        return count;
    follow_pending(mark, count);
    return 0;
}

typedef struct unscanned {
    const uint8_t *bytes;
    uint64_t address;
    uint64_t *edge_count;
} unscanned;

/* Not done beforehand, since the walk may have missed every instance of the type. */
static void set_live(const marking *mark, gcd_shape *shape)
{
    const uint64_t *allocator =
        shape->type->is_collectible
            ? ep_id_map_find(&mark->owners, shape->type->loader_module->loader_allocator)
            : NULL;
    shape->allocator = allocator ? *allocator : 0;
    shape->is_live = true;
}

static inline size_t scan(marking *mark, size_t pending, unscanned object)
{
    gcd_shape *shape = gcd_shape_of(&mark->objects->shapes, &mark->cache, object.bytes);
    if (shape->has_keys) {
        size_t count;
        const gcd_clr_dependent *dependents = gcd_dependents_of(mark->objects, object.address, &count);
        for (size_t i = 0; i < count; i++)
            pending = add_pending(mark, pending, (reference){dependents[i].value, object.edge_count});
    }
    if (!shape->is_live)
        set_live(mark, shape);
    if (shape->allocator)
        pending = add_pending(mark, pending, (reference){shape->allocator, object.edge_count});
    const uint8_t *bytes = object.bytes;
    uint32_t slot_count = shape->slot_count, step = shape->component_size;
    for (uint32_t left = gcd_object_repeats(shape, bytes); left; left--, bytes += step) {
        for (uint32_t slot = 0; slot < slot_count; slot++) {
            uint64_t target = gcd_word_at(bytes + shape->offsets[slot]);
            if (target)
                pending = add_pending(mark, pending, (reference){target, object.edge_count});
        }
    }
    return pending;
}

static void find_busy_unit(marking *mark)
{
    size_t at = mark->unit / 64;
    uint64_t bits = mark->busy_units[at] & ~(gcd_word_bit(mark->unit) - 1);
    while (!bits) {
        at = at == mark->unit_count / 64 ? 0 : at + 1;
        bits = mark->busy_units[at];
    }
    mark->unit = at * 64 + (size_t)__builtin_ctzll(bits);
}

/* The sweep stays in a unit until nothing waits there. Returns how many it took, which may be none. */
static size_t take_in_order(marking *mark, uint64_t addresses[OBJECT_BATCH])
{
    const gcd_objects *objects = mark->objects;
    size_t count = 0;
    find_busy_unit(mark);
    for (size_t cell = mark->unit * UNIT_CELLS; cell < (mark->unit + 1) * UNIT_CELLS && count < OBJECT_BATCH;
         cell++) {
        uint64_t *bits = &mark->waiting[cell];
        const gcd_clr_span *span = *bits ? &objects->spans[gcd_region_of_cell(objects, cell)] : NULL;
        for (; span && *bits && count < OBJECT_BATCH; *bits &= *bits - 1)
            addresses[count++] =
                span->start + (cell * 64 + (size_t)__builtin_ctzll(*bits) - span->first_word) * 8;
    }
    if (count == 0)
        mark->busy_units[mark->unit / 64] &= ~gcd_word_bit(mark->unit);
    return count;
}

static bool drain(marking *mark, ep_error *error)
{
    gcd_objects *objects = mark->objects;
    unscanned batch[OBJECT_BATCH];
    uint64_t taken[OBJECT_BATCH];
    for (size_t round = 1; mark->depth; round++) {
        size_t count = mark->waiting ? take_in_order(mark, taken) : MIN(mark->depth, OBJECT_BATCH),
               pending = 0;
        mark->depth -= count;
        const uint64_t *addresses = mark->waiting ? taken : mark->stack + mark->depth;
        for (size_t i = 0; i < count; i++) {
            uint64_t address = addresses[i];
            const gcd_clr_span *span = gcd_span_at(objects, address);
            batch[i] = (unscanned){span->bytes + (address - span->start), address,
                                   &objects->chunk_edges[gcd_word_number(span, address) >> GCD_CHUNK_BITS]};
            __builtin_prefetch(batch[i].bytes);
            __builtin_prefetch(batch[i].bytes + 40);
        }
        for (size_t i = 0; i < count; i++)
            pending = scan(mark, pending, batch[i]);
        follow_pending(mark, pending);
        objects->live_count += count;
        if (round % CHECK_EVERY == 0 && !gcd_memory_may_go_on(objects->options, error))
            return false;
    }
    return true;
}

/* The object that the walk found at the address, or NULL. */
static const uint8_t *walked_object(const gcd_objects *objects, uint64_t address)
{
    const gcd_clr_span *span = address % 8 ? NULL : gcd_span_at(objects, address);
    uint64_t word = span ? gcd_word_number(span, address) : 0;
    return span && objects->cells[word / 64].starts & gcd_word_bit(word)
               ? span->bytes + (address - span->start)
               : NULL;
}

static bool index_dependents(marking *mark)
{
    gcd_objects *objects = mark->objects;
    for (size_t i = 0; i < objects->snapshot->dependent_count; i++) {
        uint64_t key = objects->snapshot->dependents[i].key;
        const gcd_clr_span *span = gcd_span_at(objects, key);
        gcd_shape *shape =
            span && span->size - (key - span->start) >= GCD_CLR_MIN_OBJECT_SIZE
                ? gcd_shape_of(&objects->shapes, &mark->cache, span->bytes + (key - span->start))
                : NULL;
        if (shape)
            shape->has_keys = true;
        if (!ep_id_map_add(&objects->first_dependents, key, i))
            return false;
    }
    return true;
}

/* The object that a reference leads to, though the walk may have missed it; or NULL. */
static const uint8_t *referenced_object(marking *mark, uint64_t address)
{
    const gcd_clr_span *span = address % 8 ? NULL : gcd_span_at(mark->objects, address);
    return span && (walked_object(mark->objects, address) || accept_unwalked(mark, span, address))
               ? span->bytes + (address - span->start)
               : NULL;
}

/* The word in the named field of an object, or 0. */
static uint64_t field_value(marking *mark, uint64_t address, const char *name)
{
    gcd_objects *objects = mark->objects;
    const uint8_t *bytes = referenced_object(mark, address);
    const gcd_shape *shape = bytes ? gcd_shape_of(&objects->shapes, &mark->cache, bytes) : NULL;
    const gcd_clr_field *field = shape ? gcd_clr_field_named(objects->clr, shape->type, name) : NULL;
    return field && (uint64_t)field->offset + 16 <= shape->base_size ? gcd_word_at(bytes + 8 + field->offset)
                                                                     : 0;
}

/* The runtime holds the owners of code by weak handles, and each leads to the native thing that it owns. */
static bool find_owners(marking *mark)
{
    static const struct {
        const char *type, *path[3];
    } kinds[] = {
        {"System.Reflection.LoaderAllocator", {"m_scout", "m_nativeLoaderAllocator"}},
        {"System.Reflection.Emit.DynamicResolver", {"m_method", "_methodHandle", "m_value"}},
    };
    gcd_objects *objects = mark->objects;
    for (size_t kind = 0; kind < EP_COUNT_OF(kinds); kind++) {
        const gcd_clr_type *wanted = gcd_clr_core_type(objects->clr, kinds[kind].type);
        for (size_t i = 0; wanted && i < objects->snapshot->root_count; i++) {
            const gcd_clr_root *root = &objects->snapshot->roots[i];
            const uint8_t *bytes =
                root->kind >= GCD_CLR_ROOT_STACK ? NULL : referenced_object(mark, root->address);
            if (!bytes || gcd_shape_of(&objects->shapes, &mark->cache, bytes)->type != wanted)
                continue;
            uint64_t native = root->address;
            for (size_t step = 0; step < EP_COUNT_OF(kinds[kind].path) && kinds[kind].path[step]; step++)
                native = field_value(mark, native, kinds[kind].path[step]);
            if (native && !ep_id_map_add(&mark->owners, native, root->address))
                return false;
        }
    }
    return true;
}

/* The address of the object that holds the byte, or 0. */
static uint64_t object_around(marking *mark, uint64_t address)
{
    gcd_objects *objects = mark->objects;
    const gcd_clr_span *span = gcd_span_at(objects, address);
    if (!span)
        return 0;
    uint64_t word = gcd_word_number(span, address), cell = word / 64;
    uint64_t starts = objects->cells[cell].starts & (gcd_word_bit(word) * 2 - 1);
    while (!starts && cell > span->first_word / 64)
        starts = objects->cells[--cell].starts;
    if (starts) {
        uint64_t offset = (cell * 64 + 63 - (unsigned)__builtin_clzll(starts) - span->first_word) * 8;
        const gcd_shape *shape = gcd_shape_of(&objects->shapes, &mark->cache, span->bytes + offset);
        if (address - span->start - offset < gcd_object_stride(gcd_object_size(shape, span->bytes + offset)))
            return span->start + offset;
    }
    return address % 8 == 0 && accept_unwalked(mark, span, address) ? address : 0;
}

/* The GC never frees these, and the runtime's events list them all. */
static void reach_frozen(marking *mark)
{
    const gcd_objects *objects = mark->objects;
    const gcd_clr_gc *gc = &objects->snapshot->gc;
    for (size_t i = 0; i < gc->region_count; i++) {
        const gcd_clr_region *region = &gc->regions[i];
        for (uint64_t at = region->start; region->generation == GCD_CLR_FROZEN && at < region->end; at += 8)
            if (walked_object(objects, at))
                reach(mark, at);
    }
}

static bool mark_from_exact_roots(marking *mark, ep_error *error)
{
    const gcd_clr_snapshot *snapshot = mark->objects->snapshot;
    for (size_t i = 0; i < snapshot->root_count; i++) {
        gcd_clr_root *root = &snapshot->roots[i];
        if (root->kind == GCD_CLR_ROOT_WEAK ||
            (root->kind < GCD_CLR_ROOT_STACK && !reach(mark, root->address)))
            root->address = 0;
    }
    reach_frozen(mark);
    return drain(mark, error);
}

static bool mark_from_stacks(marking *mark, ep_error *error)
{
    gcd_objects *objects = mark->objects;
    const gcd_clr_snapshot *snapshot = objects->snapshot;
    for (size_t i = 0; i < snapshot->root_count; i++) {
        gcd_clr_root *root = &snapshot->roots[i];
        if (root->kind == GCD_CLR_ROOT_CODE) {
            const uint64_t *owner = ep_id_map_find(&mark->owners, root->address);
            root->address = owner ? *owner : 0;
            root->kind = GCD_CLR_ROOT_STACK;
        }
        uint64_t address = root->kind == GCD_CLR_ROOT_STACK ? object_around(mark, root->address) : 0;
        if (root->kind == GCD_CLR_ROOT_STACK)
            root->address = gcd_live_object(objects, address) ? 0 : address;
    }
    for (size_t i = 0; i < snapshot->root_count; i++)
        if (snapshot->roots[i].kind == GCD_CLR_ROOT_STACK && snapshot->roots[i].address)
            reach(mark, snapshot->roots[i].address);
    return drain(mark, error);
}

static bool check_totals(gcd_objects *objects, ep_error *error)
{
    for (size_t i = 0; i < objects->chunk_count; i++)
        objects->edge_count += objects->chunk_edges[i];
    if (objects->live_count > GCD_MAX_OBJECTS || objects->edge_count > GCD_MAX_EDGES)
        return ep_fail(error, EP_E_LIMIT, "the heap passes the limit of %u objects or %u references",
                       GCD_MAX_OBJECTS, GCD_MAX_EDGES);
    return !objects->shapes.failed || ep_fail_memory(error, "the types");
}

bool gcd_objects_mark(gcd_objects *objects, ep_error *error)
{
    marking *mark = calloc(1, sizeof *mark);
    objects->chunk_edges = calloc(objects->chunk_count, sizeof *objects->chunk_edges);
    if (!mark || !objects->chunk_edges) {
        free(mark);
        return ep_fail_memory(error, "marking");
    }
    mark->objects = objects;
    uint64_t most_objects = 0;
    for (size_t i = 0; i < objects->snapshot->gc.region_count; i++) {
        most_objects += objects->census[i].object_count;
        mark->unwalked_bytes += objects->spans[i].size - objects->census[i].first_gap;
    }
    size_t size = (most_objects + mark->unwalked_bytes / GCD_CLR_MIN_OBJECT_SIZE + 1) * sizeof *mark->stack;
    mark->unit_count = objects->cell_count / UNIT_CELLS + 1;
    if (objects->store->holds_heap_apart)
        size = (mark->unit_count * UNIT_CELLS + mark->unit_count / 64 + 1) * sizeof *mark->waiting;
    gcd_block *stack = gcd_store_take(objects->store, size, size, error);
    mark->stack = stack ? (void *)stack->bytes : NULL;
    if (stack && objects->store->holds_heap_apart) {
        mark->waiting = mark->stack;
        mark->busy_units = mark->waiting + mark->unit_count * UNIT_CELLS;
    }
    bool ok = stack && ((index_dependents(mark) && find_owners(mark)) || ep_fail_memory(error, "marking")) &&
              mark_from_exact_roots(mark, error) && mark_from_stacks(mark, error) &&
              check_totals(objects, error);
    gcd_store_release(objects->store, stack);
    ep_id_map_free(&mark->owners);
    free(mark);
    return ok;
}
