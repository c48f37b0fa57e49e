/* Marks the objects that the roots reach, as the GC would, and counts their edges.
 *
 * An object's edges are, in this order: the values of the dependent handles whose key it is, the
 * LoaderAllocator of its type if that is collectible, and its references. Treating a dependent handle as an
 * edge reaches the same fixed point as the GC's repeated passes. Exact roots go first, so that a word on a
 * stack becomes a root only if it holds what nothing else does.
 *
 * Each thread works from a small stack. What does not fit there, or is given away, waits in a bitmap, from
 * which the threads take a unit at a time in sweeps by address. So marking never needs more than a 64th of
 * the heap's size. A heap in a vault is slow to read at random, and there all waits that is outside the unit.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "eventpipe/base/codec.h"
#include "gcdump/base/pipeline.h"
#include "gcdump/heap/limits.h"
#include "gcdump/sources/coreclr/fields.h"
#include "gcdump/sources/coreclr/heap/objects.h"

/* Objects are scanned, and references followed, in batches, so that their cache misses overlap. */
#define OBJECT_BATCH 64U
#define REFERENCE_BATCH 256U
#define ADDRESS_BITS 56
#define UNIT_CELLS (GCD_VAULT_BLOCK / 512)
#define STACK_SIZE (UNIT_CELLS * 64)
#define LEAST_SHARED 128U /* A stack that is less deep is not worth waking a thread for. */
#define CHECK_EVERY 256U  /* Batches. */

typedef struct marking marking;

typedef struct reference {
    uint64_t target, word;
    uint64_t *edge_count; /* Of its owner's chunk, which has counted it already. */
} reference;

/* One thread's. */
typedef struct marker {
    marking *all;
    gcd_objects *objects;
    uint64_t *chunk_edges;
    uint64_t object_count, object_bytes, dangling_count, wild_count;
    size_t unit; /* The one that it took last. */
    bool has_parked;
    size_t depth;
    gcd_vault_window window;
    reference pending[REFERENCE_BATCH];
    uint64_t stack[STACK_SIZE]; /* Of addresses. An object waits once, when it is marked. */
} marker;

struct marking {
    gcd_objects *objects;
    /* The objects that own code: for a native LoaderAllocator the managed one, and for a dynamic method its
     * resolver. */
    ep_id_map owners;
    /* A bit for each word, and one for each unit of cells that may have such bits. */
    _Atomic uint64_t *waiting, *busy_units;
    size_t unit_count;
    atomic_uint idle_count;
    marker markers[GCD_MAX_THREADS]; /* The first also serves the steps that one thread takes. */

    pthread_mutex_t lock; /* For the rest. */
    pthread_cond_t has_news;
    size_t unit; /* Where the sweep is. */
    unsigned working_count;
    bool has_failed;
    uint64_t unwalked_bytes; /* What objects that the walk missed may still add up to. */
};

static inline bool has_bit(const uint64_t *bits, uint64_t word)
{
    return __atomic_load_n(bits, __ATOMIC_RELAXED) & gcd_word_bit(word);
}

/* False if another thread was first. */
static inline bool set_bit(uint64_t *bits, uint64_t word) /* NOLINT(readability-non-const-parameter) */
{
    return !(__atomic_fetch_or(bits, gcd_word_bit(word), __ATOMIC_RELAXED) & gcd_word_bit(word));
}

/* Whether an object that the walk missed is at the address. */
static bool accept_unwalked(marking *mark, const gcd_clr_span *span, uint64_t address)
{
    gcd_objects *objects = mark->objects;
    uint64_t offset = address - span->start, room = span->size - offset,
             word = gcd_word_number(span, address);
    if (offset < objects->walks[span - objects->spans].first_gap || room < GCD_CLR_MIN_OBJECT_SIZE)
        return false;
    const gcd_shape *shape = gcd_shape_of(&objects->shapes, span->bytes + offset);
    uint64_t size = shape && !shape->is_free ? gcd_object_size(shape, span->bytes + offset) : UINT64_MAX;
    uint64_t *starts = &objects->cells[word / 64].starts;
    pthread_mutex_lock(&mark->lock);
    if (size <= room && gcd_object_stride(size) <= mark->unwalked_bytes && set_bit(starts, word))
        mark->unwalked_bytes -= gcd_object_stride(size);
    pthread_mutex_unlock(&mark->lock);
    return has_bit(starts, word);
}

static void park(marker *self, uint64_t word)
{
    size_t unit = word / 64 / UNIT_CELLS;
    self->all->waiting[word / 64] |= gcd_word_bit(word);
    if (!(self->all->busy_units[unit / 64] & gcd_word_bit(unit)))
        self->all->busy_units[unit / 64] |= gcd_word_bit(unit);
    self->has_parked = true;
}

static void park_down_to(marker *self, size_t depth)
{
    while (self->depth > depth) {
        uint64_t address = self->stack[--self->depth];
        park(self, gcd_word_number(gcd_span_at(self->objects, address), address));
    }
}

static void share_work(marker *self)
{
    if (self->depth >= LEAST_SHARED)
        park_down_to(self, self->depth / 2);
    if (!self->has_parked)
        return;
    self->has_parked = false;
    pthread_mutex_lock(&self->all->lock);
    pthread_cond_broadcast(&self->all->has_news);
    pthread_mutex_unlock(&self->all->lock);
}

static void dangle(marker *self, reference lost)
{
    --*lost.edge_count;
    self->dangling_count++;
    self->wild_count += lost.target % 8 || lost.target >> ADDRESS_BITS;
}

static void follow_pending(marker *self, size_t count)
{
    gcd_cell *cells = self->objects->cells;
    bool stays_in_unit = self->objects->store->vault || self->objects->store->core_vault;
    size_t depth = self->depth;
    for (const reference *next = self->pending; next < self->pending + count; next++) {
        uint64_t word = next->word;
        gcd_cell *cell = &cells[word / 64];
        if (has_bit(&cell->marks, word))
            continue;
        if (!has_bit(&cell->starts, word) &&
            !accept_unwalked(self->all, gcd_span_at(self->objects, next->target), next->target))
            dangle(self, *next);
        else if (!set_bit(&cell->marks, word))
            continue;
        else if (depth == STACK_SIZE || (stays_in_unit && word / 64 / UNIT_CELLS != self->unit))
            park(self, word);
        else
            self->stack[depth++] = next->target;
    }
    self->depth = depth;
    if (atomic_load_explicit(&self->all->idle_count, memory_order_relaxed))
        share_work(self);
}

/* Returns how many are pending now. */
EP_INLINE size_t add_pending(marker *self, size_t count, uint64_t target, uint64_t *edge_count)
{
    const gcd_clr_span *span = gcd_span_at(self->objects, target);
    if (__builtin_expect(!span || target % 8, 0)) {
        dangle(self, (reference){.target = target, .edge_count = edge_count});
        return count;
    }
    uint64_t word = gcd_word_number(span, target);
    __builtin_prefetch(&self->objects->cells[word / 64]);
    self->pending[count++] = (reference){target, word, edge_count};
    if (count < REFERENCE_BATCH)
        return count;
    follow_pending(self, count);
    return 0;
}

/* For a root. False if no object is at the address. */
static bool reach(marking *mark, uint64_t address)
{
    uint64_t edge_count = 1;
    follow_pending(mark->markers, add_pending(mark->markers, 0, address, &edge_count));
    return edge_count;
}

typedef struct unscanned {
    const uint8_t *bytes;
    uint64_t address;
    uint64_t *edge_count;
} unscanned;

/* Not done beforehand, since the walk may have missed every instance of the type. */
static void set_live(marking *mark, gcd_shape *shape)
{
    const uint64_t *allocator =
        shape->type->is_collectible
            ? ep_id_map_find(&mark->owners, shape->type->loader_module->loader_allocator)
            : NULL;
    pthread_mutex_lock(&mark->lock);
    if (!shape->is_live)
        shape->allocator = allocator ? *allocator : 0;
    shape->is_live = true;
    pthread_mutex_unlock(&mark->lock);
}

EP_INLINE size_t scan(marker *self, size_t pending, unscanned object)
{
    gcd_shape *shape = gcd_shape_of(&self->objects->shapes, object.bytes);
    size_t edges = 0;
    if (shape->has_keys) {
        size_t count;
        const gcd_clr_dependent *dependents = gcd_dependents_of(self->objects, object.address, &count);
        for (; edges < count; edges++)
            pending = add_pending(self, pending, dependents[edges].value, object.edge_count);
    }
    if (!atomic_load_explicit(&shape->is_live, memory_order_acquire))
        set_live(self->all, shape);
    if (shape->allocator) {
        pending = add_pending(self, pending, shape->allocator, object.edge_count);
        edges++;
    }
    const uint8_t *bytes = object.bytes;
    uint32_t slot_count = shape->slot_count, step = shape->component_size;
    self->object_bytes += gcd_object_size(shape, bytes);
    for (uint32_t left = gcd_object_repeats(shape, bytes); left; left--, bytes += step) {
        for (uint32_t slot = 0; slot < slot_count; slot++) {
            uint64_t target = gcd_word_at(bytes + shape->offsets[slot]);
            if (target) {
                pending = add_pending(self, pending, target, object.edge_count);
                edges++;
            }
        }
    }
    *object.edge_count += edges;
    return pending;
}

static void scan_batch(marker *self)
{
    unscanned batch[OBJECT_BATCH];
    size_t count = MIN(self->depth, OBJECT_BATCH), pending = 0;
    self->depth -= count;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = self->stack[self->depth + i];
        const gcd_clr_span *span = gcd_span_at(self->objects, address);
        batch[i] = (unscanned){span->bytes + (address - span->start), address,
                               &self->chunk_edges[gcd_word_number(span, address) >> GCD_CHUNK_BITS]};
        __builtin_prefetch(batch[i].bytes);
        __builtin_prefetch(batch[i].bytes + 40);
    }
    for (size_t i = 0; self->window.vault && i < count; i++) {
        const uint8_t *start = gcd_window_read(&self->window, batch[i].bytes, GCD_CLR_LENGTH_OFFSET + 8);
        const gcd_shape *shape = gcd_shape_of(&self->objects->shapes, start);
        batch[i].bytes = shape->slot_count
                             ? gcd_window_read(&self->window, batch[i].bytes, gcd_object_size(shape, start))
                             : start;
    }
    for (size_t i = 0; i < count; i++)
        pending = scan(self, pending, batch[i]);
    follow_pending(self, pending);
    self->object_count += count;
}

/* Under the lock. It moves the sweep on to the next busy unit, if there is one. */
static bool find_busy_unit(marking *mark)
{
    size_t at = mark->unit / 64, word_count = mark->unit_count / 64 + 1;
    uint64_t bits = mark->busy_units[at] & ~(gcd_word_bit(mark->unit) - 1);
    for (size_t seen = 0; !bits && seen < word_count; seen++) {
        at = at + 1 == word_count ? 0 : at + 1;
        bits = mark->busy_units[at];
    }
    if (bits)
        mark->unit = gcd_first_word_of(at, bits);
    return bits != 0;
}

/* False once all is marked, which is when nothing waits and no thread works. */
static bool take_unit(marker *self, bool has_worked)
{
    marking *mark = self->all;
    bool has_unit;
    pthread_mutex_lock(&mark->lock);
    mark->working_count -= has_worked;
    while (!(has_unit = !mark->has_failed && find_busy_unit(mark)) && mark->working_count) {
        mark->idle_count++;
        pthread_cond_wait(&mark->has_news, &mark->lock);
        mark->idle_count--;
    }
    if (has_unit) {
        self->unit = mark->unit;
        mark->busy_units[mark->unit / 64] &= ~gcd_word_bit(mark->unit);
        mark->working_count++;
    } else {
        pthread_cond_broadcast(&mark->has_news);
    }
    pthread_mutex_unlock(&mark->lock);
    if (!has_unit)
        return false;
    const gcd_clr_span *span = gcd_span_of_chunk(self->objects, self->unit * UNIT_CELLS / GCD_CHUNK_CELLS);
    gcd_window_move(&self->window, span->bytes + gcd_word_offset(span, self->unit * UNIT_CELLS * 64));
    for (size_t cell = self->unit * UNIT_CELLS; cell < (self->unit + 1) * UNIT_CELLS; cell++)
        for (uint64_t bits = mark->waiting[cell] ? atomic_exchange(&mark->waiting[cell], 0) : 0; bits;
             bits &= bits - 1)
            self->stack[self->depth++] = span->start + gcd_word_offset(span, gcd_first_word_of(cell, bits));
    return true;
}

static bool work(void *context, void *scratch, size_t job, ep_error *error)
{
    (void)scratch;
    marking *mark = context;
    marker *self = &mark->markers[job];
    bool ok = true;
    size_t batches = 0;
    for (bool has_worked = false; take_unit(self, has_worked); has_worked = true) {
        while (ok && self->depth) {
            scan_batch(self);
            ok = ++batches % CHECK_EVERY || gcd_memory_may_go_on(self->objects->options, error);
        }
        if (!ok) {
            pthread_mutex_lock(&mark->lock);
            mark->has_failed = true;
            pthread_mutex_unlock(&mark->lock);
        }
    }
    return ok;
}

/* Marks all that the objects reached so far lead to. */
static bool drain(marking *mark, ep_error *error)
{
    gcd_pipeline workers = {.job_count = GCD_MAX_THREADS,
                            .threads = mark->objects->options->threads,
                            .context = mark,
                            .scratch_size = 1,
                            .prepare = work};
    park_down_to(mark->markers, 0);
    return gcd_pipeline_run(&workers, error);
}

/* Whether the walk found an object at the address. */
static bool is_walked(const gcd_objects *objects, uint64_t address)
{
    const gcd_clr_span *span = address % 8 ? NULL : gcd_span_at(objects, address);
    uint64_t word = span ? gcd_word_number(span, address) : 0;
    return span && objects->cells[word / 64].starts & gcd_word_bit(word);
}

static bool index_dependents(marking *mark)
{
    gcd_objects *objects = mark->objects;
    for (size_t i = 0; i < objects->snapshot->dependent_count; i++) {
        uint64_t key = objects->snapshot->dependents[i].key;
        const gcd_clr_span *span = gcd_span_at(objects, key);
        gcd_shape *shape = span && span->size - (key - span->start) >= GCD_CLR_MIN_OBJECT_SIZE
                               ? gcd_shape_of(&objects->shapes, span->bytes + (key - span->start))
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
    return span && (is_walked(mark->objects, address) || accept_unwalked(mark, span, address))
               ? span->bytes + (address - span->start)
               : NULL;
}

/* The word in the named field of an object, or 0. */
static uint64_t field_value(marking *mark, uint64_t address, const char *name)
{
    gcd_objects *objects = mark->objects;
    const uint8_t *bytes = referenced_object(mark, address);
    const gcd_shape *shape = bytes ? gcd_shape_of(&objects->shapes, bytes) : NULL;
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
            if (!bytes || gcd_shape_of(&objects->shapes, bytes)->type != wanted)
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

/* The address of the object that the walk found around the byte, or 0. */
static uint64_t walked_around(gcd_objects *objects, uint64_t address)
{
    const gcd_clr_span *span = gcd_span_at(objects, address);
    if (!span)
        return 0;
    uint64_t word = gcd_word_number(span, address), cell = word / 64;
    uint64_t starts = objects->cells[cell].starts & (gcd_word_bit(word) * 2 - 1);
    while (!starts && cell > span->first_word / 64)
        starts = objects->cells[--cell].starts;
    if (starts) {
        uint64_t offset = (cell * 64 + 63 - (unsigned)__builtin_clzll(starts) - span->first_word) * 8;
        const gcd_shape *shape = gcd_shape_of(&objects->shapes, span->bytes + offset);
        if (address - span->start - offset < gcd_object_stride(gcd_object_size(shape, span->bytes + offset)))
            return span->start + offset;
    }
    return 0;
}

static uint64_t object_around(marking *mark, uint64_t address)
{
    uint64_t start = walked_around(mark->objects, address);
    return start || !referenced_object(mark, address) ? start : address;
}

static bool is_frozen(const gcd_objects *objects, uint64_t address)
{
    const gcd_clr_span *span = gcd_span_at(objects, address);
    return span && objects->snapshot->gc.regions[span - objects->spans].generation == GCD_CLR_FROZEN;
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
            root->address = gcd_live_object(objects, address) || is_frozen(objects, address) ? 0 : address;
    }
    for (size_t i = 0; i < snapshot->root_count; i++)
        if (snapshot->roots[i].kind == GCD_CLR_ROOT_STACK && snapshot->roots[i].address)
            reach(mark, snapshot->roots[i].address);
    return drain(mark, error);
}

/* A type that was initialised after the stop has its slots where the copy has something else, or nothing. */
static void drop_newer_statics(gcd_objects *objects)
{
    gcd_clr_snapshot *snapshot = objects->snapshot;
    size_t kept = 0;
    for (size_t i = 0; i < snapshot->static_count; i++) {
        uint64_t slot = snapshot->statics[i].slot;
        if (snapshot->statics[i].thread.address || gcd_live_object(objects, walked_around(objects, slot)))
            snapshot->statics[kept++] = snapshot->statics[i];
    }
    snapshot->static_count = kept;
}

static gcd_totals totals_so_far(const marking *mark)
{
    gcd_totals totals = {0};
    for (const marker *each = mark->markers; each < mark->markers + GCD_MAX_THREADS; each++) {
        totals.objects += each->object_count;
        totals.bytes += each->object_bytes;
        for (size_t i = 0; i < mark->objects->chunk_count; i++)
            totals.references += each->chunk_edges[i];
    }
    return totals;
}

/* The GC never frees these, and the runtime's events list them all. */
static bool mark_frozen(marking *mark, ep_error *error)
{
    gcd_objects *objects = mark->objects;
    const gcd_clr_gc *gc = &objects->snapshot->gc;
    gcd_totals rooted = totals_so_far(mark);
    for (const gcd_clr_region *region = gc->regions; region < gc->regions + gc->region_count; region++)
        for (uint64_t at = region->start; region->generation == GCD_CLR_FROZEN && at < region->end; at += 8)
            if (is_walked(objects, at))
                reach(mark, at);
    if (!drain(mark, error))
        return false;
    objects->live = totals_so_far(mark);
    objects->unrooted = (gcd_totals){.objects = objects->live.objects - rooted.objects,
                                     .bytes = objects->live.bytes - rooted.bytes,
                                     .references = objects->live.references - rooted.references};
    return true;
}

static bool add_up(const marking *mark, ep_error *error)
{
    gcd_objects *objects = mark->objects;
    const marker *end = mark->markers + GCD_MAX_THREADS;
    for (const marker *each = mark->markers; each < end; each++) {
        objects->dangling_count += each->dangling_count;
        objects->snapshot->wild_references += each->wild_count;
    }
    for (size_t i = 0; i < objects->chunk_count; i++) {
        gcd_chunk *next = &objects->chunks[i + 1];
        next->first_object = next[-1].first_object;
        next->first_edge = next[-1].first_edge;
        for (size_t cell = i * GCD_CHUNK_CELLS; cell < (i + 1) * GCD_CHUNK_CELLS; cell++)
            next->first_object += gcd_count_bits(objects->cells[cell].marks);
        for (const marker *each = mark->markers; each < end; each++)
            next->first_edge += each->chunk_edges[i];
    }
    if (objects->live.objects > GCD_MAX_OBJECTS || objects->live.references > GCD_MAX_EDGES)
        return ep_fail(error, EP_E_LIMIT, "the heap passes the limit of %u objects or %u references",
                       GCD_MAX_OBJECTS, GCD_MAX_EDGES);
    return !objects->shapes.failed || ep_fail_memory(error, "the types");
}

bool gcd_objects_mark(gcd_objects *objects, ep_error *error)
{
    size_t cell_count = objects->chunk_count * GCD_CHUNK_CELLS, unit_count = cell_count / UNIT_CELLS;
    size_t size = (cell_count + unit_count / 64 + 1) * sizeof(uint64_t);
    gcd_block *waiting = gcd_store_take_sparse(objects->store, size, size, error);
    marking *mark = calloc(1, sizeof *mark);
    uint64_t *chunk_edges = calloc(objects->chunk_count * GCD_MAX_THREADS + 1, sizeof *chunk_edges);
    bool ok = waiting && ((mark && chunk_edges) || ep_fail_memory(error, "marking"));
    if (ok) {
        mark->objects = objects;
        mark->waiting = (void *)waiting->bytes;
        mark->busy_units = mark->waiting + cell_count;
        mark->unit_count = unit_count;
        pthread_mutex_init(&mark->lock, NULL);
        pthread_cond_init(&mark->has_news, NULL);
        for (size_t i = 0; i < GCD_MAX_THREADS; i++) {
            mark->markers[i].all = mark;
            mark->markers[i].objects = objects;
            mark->markers[i].chunk_edges = chunk_edges + i * objects->chunk_count;
        }
        for (size_t i = 0; i < objects->snapshot->gc.region_count; i++)
            mark->unwalked_bytes += objects->spans[i].size - objects->walks[i].first_gap;
        ok = ((index_dependents(mark) && find_owners(mark)) || ep_fail_memory(error, "marking")) &&
             mark_from_exact_roots(mark, error) && mark_from_stacks(mark, error) &&
             mark_frozen(mark, error) && add_up(mark, error);
        ep_id_map_free(&mark->owners);
    }
    if (ok)
        drop_newer_statics(objects);
    gcd_store_release(objects->store, waiting);
    free(chunk_edges);
    free(mark);
    return ok;
}
