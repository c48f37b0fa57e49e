/* What the GC keeps besides live objects: dead ones, the holes that pins hold in place, and handles. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "gcdump/heap/parts.h"
#include "gcdump/sources/coreclr/fields.h"
#include "gcdump/sources/coreclr/heap/steps.h"

/* Each table keeps some handles of each type in a cache, where they look allocated. */
#define CACHED_HANDLES 256U
/* Finding who holds the pins takes a pass over the live objects. */
#define LEAST_HOLES_TO_EXPLAIN ((uint64_t)4 << 20)
#define HANDLE_FLAGS 3U /* GCHandle keeps them in the low bits of a handle's address. */

typedef struct tally {
    uint64_t count, bytes;
} tally;

typedef struct gcd_dead_tallies {
    tally by_generation[GCD_DEAD_GENERATIONS];
} gcd_dead_tallies;

typedef struct recording {
    gcd_objects *objects;
    gcd_handle_census *handles;
    const gcd_dead_tallies *dead;
    gcd_parts parts;
} recording;

static void add_handles(gcd_part *table, const char *kind, const char *ending, uint64_t count)
{
    char name[64];
    (void)snprintf(name, sizeof name, "%s handles%s", kind ? kind : "other", ending);
    gcd_part_add_member(table, name, gcd_handle_table_bytes(count), count);
    table->count += count;
    table->bytes = gcd_handle_table_bytes(table->count);
}

static void record_handles(recording *r)
{
    static const char *const kinds[GCD_CLR_HANDLE_TYPES] = {
        "weak", "long weak", "strong", "pinned", [5] = "counted", "dependent", "async pinned"};
    const gcd_clr_snapshot *snapshot = r->objects->snapshot;
    gcd_part *table = gcd_parts_put(&r->parts, GCD_PART_HANDLE_TABLE, NULL, 0);
    for (unsigned type = 0; type < GCD_CLR_HANDLE_TYPES; type++) {
        uint64_t empty = r->handles->without_target[type];
        add_handles(table, kinds[type], "", r->handles->with_target[type]);
        if (empty > (uint64_t)CACHED_HANDLES * snapshot->gc.heap_count)
            add_handles(table, kinds[type], " with no target", empty);
    }
}

/* The shapes that a chunk has dead objects of are linked, so that a commit does not go through all. */
typedef struct chunk_tallies {
    gcd_clr_generation generation;
    uint32_t first; /* As each link, 1 plus a shape's index, or 0. */
    struct {
        tally sum;
        uint32_t next;
    } by_shape[];
} chunk_tallies;

static bool count_dead(void *context, void *scratch, const gcd_seen_batch *batch)
{
    (void)context;
    chunk_tallies *found = scratch;
    found->generation = batch->generation;
    for (const gcd_seen *dead = batch->dead; dead < batch->dead + batch->dead_count; dead++) {
        uint32_t index = dead->shape->index;
        if (found->by_shape[index].sum.count++ == 0) {
            found->by_shape[index].next = found->first;
            found->first = index + 1;
        }
        found->by_shape[index].sum.bytes += gcd_object_size(dead->shape, dead->bytes);
    }
    return true;
}

/* Frozen objects are never collected, whether or not anything leads to them. */
static bool commit_dead(void *context, void *scratch)
{
    const gcd_kept *kept = context;
    chunk_tallies *found = scratch;
    for (; found->first; found->first = found->by_shape[found->first - 1].next) {
        tally *part = &found->by_shape[found->first - 1].sum;
        if (found->generation < GCD_DEAD_GENERATIONS) {
            tally *sum = &kept->dead[found->first - 1].by_generation[found->generation];
            *sum = (tally){sum->count + part->count, sum->bytes + part->bytes};
        }
        *part = (tally){0};
    }
    return true;
}

bool gcd_kept_begin(gcd_kept *kept, gcd_objects *objects, gcd_census_taker *taker, ep_error *error)
{
    size_t count = objects->shapes.count;
    *kept = (gcd_kept){.objects = objects, .dead = calloc(count + 1, sizeof *kept->dead)};
    *taker = (gcd_census_taker){.context = kept,
                                .scratch_size =
                                    sizeof(chunk_tallies) + count * sizeof((chunk_tallies *)0)->by_shape[0],
                                .look = count_dead,
                                .commit = commit_dead};
    return kept->dead || ep_fail_memory(error, "the dead objects");
}

static const char *name_of(const recording *r, const gcd_clr_type *type)
{
    const char *name = gcd_clr_type_name(r->objects->clr, type);
    return name ? name : "(a type with no name)";
}

static void record_dead_type(recording *r, const gcd_shape *shape, gcd_part *const *parts, ep_buffer *out)
{
    const gcd_clr_type *type = shape->type;
    gcd_dead_type record = {0};
    tally sums[GCD_DEAD_PARTS] = {0};
    uint64_t count = 0;
    for (size_t i = 0; i < GCD_DEAD_GENERATIONS; i++) {
        count += record.counts[i] = r->dead[shape->index].by_generation[i].count;
        record.bytes[i] = r->dead[shape->index].by_generation[i].bytes;
        sums[gcd_dead_part_of(i)].count += record.counts[i];
        sums[gcd_dead_part_of(i)].bytes += record.bytes[i];
    }
    if (!count)
        return;
    char *name = ep_text_copy(ep_text_of(name_of(r, type))),
         *module = ep_text_copy(ep_text_of(type->module->path));
    record.name = name;
    record.module = module;
    gcd_dead_type_pack(&record, out);
    out->failed |= !name || !module;
    for (size_t i = 0; i < GCD_DEAD_PARTS; i++) {
        parts[i]->bytes += sums[i].bytes;
        gcd_part_add_member(parts[i], name, sums[i].bytes, sums[i].count);
    }
    free(name);
    free(module);
}

static bool record_dead(recording *r, gcd_columns *columns, ep_error *error)
{
    const gcd_shapes *shapes = &r->objects->shapes;
    ep_buffer *out = gcd_add_attachment(columns, GCD_DEAD_ATTACHMENT);
    gcd_part *parts[GCD_DEAD_PARTS];
    for (size_t i = 0; i < GCD_DEAD_PARTS; i++)
        parts[i] = gcd_parts_put(&r->parts, gcd_dead_parts[i], NULL, 0);
    for (size_t i = 0; out && i < shapes->count; i++)
        record_dead_type(r, shapes->all[i], parts, out);
    return (out && !out->failed) || ep_fail_memory(error, "the dead objects");
}

static int by_address(const void *left, const void *right)
{
    const gcd_pin *a = left, *b = right;
    return a->address != b->address ? (a->address > b->address) - (a->address < b->address)
                                    : (a->handle > b->handle) - (a->handle < b->handle);
}

/* A region that is mostly free would be compacted and given back, but for its pins, which share the blame.
 * The GC does not compact large or pinned objects anyway. Leaves only such pins, and returns their number. */
static size_t blame_pins(recording *r, gcd_part *pinned, gcd_part *unpinned)
{
    static const char *const generations[GCD_CLR_GENERATIONS] = {"gen0", "gen1", "gen2", "large", "pinned"};
    gcd_objects *objects = r->objects;
    const gcd_clr_gc *gc = &objects->snapshot->gc;
    gcd_pin *pins = r->handles->pins;
    size_t count = r->handles->pin_count, next = 0, blamed = 0;
    if (count)
        qsort(pins, count, sizeof *pins, by_address);
    for (const gcd_clr_region *region = gc->regions; region < gc->regions + gc->region_count; region++) {
        uint64_t holes = objects->walks[region - gc->regions].free_bytes;
        bool is_hollow = region->generation <= GCD_CLR_GEN2 && holes > gcd_clr_region_size(region) / 2;
        size_t first = blamed;
        for (; next < count && pins[next].address < region->end; next++) {
            const uint8_t *bytes = is_hollow && pins[next].address >= region->start
                                       ? gcd_live_object(objects, pins[next].address)
                                       : NULL;
            const gcd_shape *shape = bytes ? gcd_shape_of(&objects->shapes, bytes) : NULL;
            if (shape)
                pins[blamed++] = (gcd_pin){pins[next].handle, pins[next].address, .type = shape->type};
        }
        for (size_t i = first; i < blamed; i++)
            pins[i].hole_bytes = holes / (blamed - first);
        (first < blamed ? pinned : unpinned)->bytes += holes;
        if (first == blamed && generations[region->generation])
            gcd_part_add_member(unpinned, gcd_generation_title(generations[region->generation]), holes, 0);
    }
    return blamed;
}

typedef struct holder_search {
    gcd_pin *pins;
    ep_id_map by_handle; /* To an index in `pins`. */
    uint64_t lowest, highest;
} holder_search;

/* Strings and arrays of small numbers hold no handle. */
static void search_object(const holder_search *search, const gcd_shape *shape, const uint8_t *bytes)
{
    uint64_t size = shape->component_size % 8 ? 0 : gcd_object_size(shape, bytes);
    for (uint64_t offset = 8; offset + 16 <= size; offset += 8) {
        uint64_t word = gcd_word_at(bytes + offset) & ~(uint64_t)HANDLE_FLAGS;
        const uint64_t *index = word >= search->lowest && word <= search->highest
                                    ? ep_id_map_find(&search->by_handle, word)
                                    : NULL;
        if (index && !search->pins[*index].holder) {
            search->pins[*index].holder = shape->type;
            search->pins[*index].offset = shape->component_size ? 0 : (uint32_t)offset;
        }
    }
}

/* A handle is no reference, so its holder is whatever object has its address in a word. */
static bool find_holders(recording *r, gcd_pin *pins, size_t count, ep_error *error)
{
    gcd_objects *objects = r->objects;
    holder_search search = {.pins = pins, .lowest = UINT64_MAX};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = ep_id_map_add(&search.by_handle, pins[i].handle, i) || ep_fail_memory(error, "the pins");
        search.lowest = MIN(search.lowest, pins[i].handle);
        search.highest = MAX(search.highest, pins[i].handle);
    }
    for (size_t i = 0; ok && i < objects->snapshot->gc.region_count; i++) {
        const gcd_clr_span *span = &objects->spans[i];
        for (uint64_t cell = 0; cell * 512 < span->size; cell++) {
            for (uint64_t live = objects->cells[span->first_word / 64 + cell].marks; live; live &= live - 1) {
                const uint8_t *bytes = span->bytes + cell * 512 + (uint64_t)__builtin_ctzll(live) * 8;
                const gcd_shape *shape = gcd_shape_of(&objects->shapes, bytes);
                if (shape)
                    search_object(&search, shape, bytes);
            }
        }
        ok = gcd_memory_may_go_on(objects->options, error);
    }
    ep_id_map_free(&search.by_handle);
    return ok;
}

static int by_kind(const void *left, const void *right)
{
    const gcd_pin *a = left, *b = right;
    const uint64_t keys[][2] = {
        {a->type->method_table, b->type->method_table},
        {a->holder ? a->holder->method_table : 0, b->holder ? b->holder->method_table : 0},
        {a->offset, b->offset}};
    for (size_t i = 0; i < EP_COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

static void add_pins(const recording *r, gcd_part *pinned, const gcd_pin *pin, tally sum)
{
    size_t count = 0;
    const gcd_clr_field *fields = pin->offset ? gcd_clr_fields(r->objects->clr, pin->holder, &count) : NULL;
    const char *field = NULL;
    for (size_t i = 0; fields && i < count && fields[i].offset + 8 <= pin->offset; i++)
        field = fields[i].name;
    char name[sizeof pinned->members->name];
    (void)snprintf(name, sizeof name, "%.60s pinned by %s%s%s", name_of(r, pin->type),
                   pin->holder ? name_of(r, pin->holder) : "handles that no object holds", field ? "." : "",
                   field ? field : "");
    gcd_part_add_member(pinned, name, sum.bytes, sum.count);
}

static bool record_holes(recording *r, ep_error *error)
{
    gcd_part *pinned = gcd_parts_put(&r->parts, GCD_PART_PINNED_HOLES, NULL, 0);
    gcd_pin *pins = r->handles->pins;
    size_t count = blame_pins(r, pinned, gcd_parts_put(&r->parts, GCD_PART_OTHER_HOLES, NULL, 0));
    r->handles->pin_count = pinned->count = count;
    if (pinned->bytes < LEAST_HOLES_TO_EXPLAIN)
        return true;
    if (!find_holders(r, pins, count, error))
        return false;
    qsort(pins, count, sizeof *pins, by_kind);
    for (size_t first = 0, end; first < count; first = end) {
        tally sum = {0};
        for (end = first; end < count && by_kind(&pins[first], &pins[end]) == 0; end++)
            sum = (tally){sum.count + 1, sum.bytes + pins[end].hole_bytes};
        add_pins(r, pinned, &pins[first], sum);
    }
    return true;
}

bool gcd_kept_finish(const gcd_kept *kept, gcd_columns *columns, ep_error *error)
{
    gcd_objects *objects = kept->objects;
    recording *r = calloc(1, sizeof *r);
    if (!r)
        return ep_fail_memory(error, "the GC's figures");
    const gcd_clr_gc *gc = &objects->snapshot->gc;
    r->objects = objects;
    r->handles = &objects->snapshot->handles;
    r->dead = kept->dead;
    gcd_parts_put(&r->parts, GCD_PART_GC, NULL, gc->heap_bytes)->count = gc->is_server ? gc->heap_count : 0;
    record_handles(r);
    bool ok = record_dead(r, columns, error) && record_holes(r, error) &&
              (gcd_parts_attach(&r->parts, columns, GCD_GC_PARTS_ATTACHMENT) ||
               ep_fail_memory(error, "the GC's figures"));
    free(r);
    return ok;
}
