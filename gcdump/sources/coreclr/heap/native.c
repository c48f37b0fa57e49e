/* Joins malloc's blocks to the objects that point at them. Any aligned word of an object may be a native
 * pointer, whatever its field's type. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "gcdump/sources/coreclr/heap/steps.h"

#define JIT_SLAB_CHUNK 65552U
#define LEAK_GROUPS 8U       /* Of one size each. The other sizes make one more. */
#define LEAST_LEAK_SHARE 50U /* A size with less than a 50th of the leak has no group. */
#define LOOKS_PER_GROUP 8U
#define LOOK_SIZE 48U
#define NEAR_OBJECTS 32U

/* The graph has first claim on the memory. A small process fits in what reading always has. */
gcd_malloc_limits gcd_malloc_limits_of(const gcd_store *store, const gcd_memory_options *options,
                                       uint64_t deadline_ns)
{
    return (gcd_malloc_limits){.memory_bytes = store->free_bytes / 2 + GCD_LEAST_MEMORY_BYTES / 4,
                               .deadline_ns = deadline_ns,
                               .threads = options->threads,
                               .may_go_on = gcd_reading_may_go_on,
                               .context = (void *)options};
}

static gcd_address_range *list_ranges(const gcd_clr_gc *gc, size_t *count)
{
    gcd_address_range *ranges = calloc(gc->region_count + 2, sizeof *ranges);
    if (!ranges)
        return NULL;
    ranges[(*count)++] = (gcd_address_range){gc->reserved_start, gc->reserved_end};
    ranges[(*count)++] = (gcd_address_range){gc->tables_start, gc->tables_end};
    for (const gcd_clr_region *region = gc->regions; region < gc->regions + gc->region_count; region++)
        if (region->start < gc->reserved_start || region->start >= gc->reserved_end)
            ranges[(*count)++] = (gcd_address_range){
                region->start, region->start / GCD_AREA_PAGE * GCD_AREA_PAGE + region->committed_bytes};
    return ranges;
}

void gcd_scan_malloc(gcd_malloc *heaps, gcd_clr *clr, const gcd_clr_gc *gc, pid_t pid, const gcd_core *core,
                     const gcd_registers *threads, size_t thread_count, const gcd_malloc_limits *limits)
{
    const gcd_memory_source *source = gcd_space_source(gcd_clr_space(clr));
    gcd_malloc_free(heaps);
    heaps->areas = (gcd_areas){.read = source->read, .context = source->context};
    gcd_address_range *of_gc = heaps->areas.excluded = list_ranges(gc, &heaps->areas.excluded_count);
    if (of_gc && (core ? gcd_areas_of_core(&heaps->areas, core) : gcd_areas_of_process(&heaps->areas, pid)))
        gcd_malloc_scan(heaps, threads, thread_count, limits);
    else
        (void)snprintf(heaps->remark, sizeof heaps->remark, "%s the process's mappings",
                       errno == ENOMEM ? "out of memory for" : "nothing is known of");
    free(of_gc);
}

typedef struct found_claim {
    uint64_t word, object;
    gcd_claim claim;
} found_claim;

typedef struct searcher {
    found_claim *claims;
    size_t count, capacity;
    bool failed;
} searcher;

static gcd_claim claim_of(const gcd_shape *shape)
{
    if (shape->component_size)
        return shape->component_size % 8 ? GCD_CLAIM_OF_BYTES : GCD_CLAIM_OF_ELEMENT;
    return shape->type->is_finalizable ? GCD_CLAIM_OF_FINALIZABLE : GCD_CLAIM_OF_FIELD;
}

static void note_claim(searcher *self, found_claim claim)
{
    if (ep_array_reserve(&self->claims, &self->capacity, self->count + 1, sizeof claim))
        self->claims[self->count++] = claim;
    else
        self->failed = true;
}

static inline void search_words(const gcd_owners *all, searcher *self, const uint8_t *bytes, uint64_t size,
                                found_claim claim)
{
    for (uint64_t at = 0; at + 8 <= size; at += 8) {
        claim.word = gcd_word_at(bytes + at);
        if (gcd_may_point_into_block(all->heaps, claim.word) && gcd_points_into_block(all->heaps, claim.word))
            note_claim(self, claim);
    }
}

/* The copy may lack it. */
static void search_bulk(const gcd_owners *all, searcher *self, uint64_t size, found_claim claim)
{
    const gcd_memory_source *source = gcd_space_source(gcd_clr_space(all->objects->clr));
    uint8_t bytes[32768];
    for (uint64_t at = GCD_KEPT_START, part; at < size; at += part) {
        part = size - at < sizeof bytes ? size - at : sizeof bytes;
        search_words(all, self, bytes, source->read(source->context, claim.object + at, bytes, part), claim);
    }
}

static inline void search_object(const gcd_owners *all, searcher *self, const gcd_shape *shape,
                                 const uint8_t *bytes, found_claim claim)
{
    if (!shape->has_numbers)
        return;
    uint64_t size = gcd_object_size(shape, bytes) - 8; /* The last word is the next object's header. */
    bool has_bulk = size > GCD_KEPT_START && shape->slot_count == 0;
    search_words(all, self, bytes + 8, (has_bulk ? GCD_KEPT_START : size) - 8, claim);
    if (has_bulk && claim.claim == GCD_CLAIM_OF_ELEMENT)
        search_bulk(all, self, size, claim);
}

/* NULL unless a dead object starts there. */
static const uint8_t *dead_object(const gcd_objects *objects, uint64_t address)
{
    const gcd_clr_span *span = address % 8 ? NULL : gcd_span_at(objects, address);
    uint64_t word = span ? gcd_word_number(span, address) : 0;
    const gcd_cell *cell = &objects->cells[word / 64];
    return span && (cell->starts & ~cell->marks & gcd_word_bit(word)) ? span->bytes + (address - span->start)
                                                                      : NULL;
}

/* Only a finalizer can still free a dead object's blocks: its own, or those of the plain objects near it. */
static void search_dead_object(const gcd_owners *all, searcher *self, const uint8_t *bytes, uint64_t address)
{
    const uint8_t *near[NEAR_OBJECTS] = {bytes};
    for (size_t next = 0, count = 1; next < count; next++) {
        const gcd_shape *shape = gcd_shape_of(&all->objects->shapes, near[next]);
        if (next > 0 && shape->type->is_finalizable)
            continue;
        search_object(all, self, shape, near[next],
                      (found_claim){.object = address, .claim = GCD_CLAIM_OF_DEAD});
        uint32_t repeats = gcd_object_repeats(shape, near[next]);
        for (size_t i = 0; i < repeats && i < NEAR_OBJECTS; i++)
            for (uint32_t slot = 0; slot < shape->slot_count && count < NEAR_OBJECTS; slot++)
                if ((near[count] =
                         dead_object(all->objects, gcd_word_at(near[next] + i * shape->component_size +
                                                               shape->offsets[slot]))))
                    count++;
    }
}

/* Few objects have such a word, so the rest are passed over before anything is prepared for a claim. */
static inline bool may_have_claim(const gcd_malloc *heaps, gcd_seen object)
{
    if (object.shape->component_size)
        return true;
    for (uint32_t at = 8; at + 16 <= object.shape->base_size; at += 8)
        if (gcd_may_point_into_block(heaps, gcd_word_at(object.bytes + at)))
            return true;
    return false;
}

static bool search_batch(void *context, void *scratch, const gcd_seen_batch *batch)
{
    const gcd_owners *all = context;
    searcher *self = scratch;
    for (const gcd_seen *live = batch->live; live < batch->live + batch->live_count; live++)
        if (live->shape->has_numbers && may_have_claim(all->heaps, *live))
            search_object(
                all, self, live->shape, live->bytes,
                (found_claim){.object = gcd_seen_address(batch, *live), .claim = claim_of(live->shape)});
    for (const gcd_seen *dead = batch->dead; dead < batch->dead + batch->dead_count; dead++)
        if (dead->shape->type->is_finalizable)
            search_dead_object(all, self, dead->bytes, gcd_seen_address(batch, *dead));
    return !self->failed;
}

static bool make_claims(void *context, void *scratch)
{
    const gcd_owners *all = context;
    searcher *self = scratch;
    for (size_t i = 0; i < self->count; i++)
        gcd_malloc_claim(all->heaps, self->claims[i].word, self->claims[i].claim, self->claims[i].object);
    self->count = 0;
    return true;
}

static void release_searcher(void *scratch)
{
    free(((searcher *)scratch)->claims);
}

void gcd_owners_begin(gcd_owners *owners, gcd_census_taker *taker)
{
    gcd_store *store = owners->objects->store;
    gcd_malloc_limits limits = gcd_malloc_limits_of(store, owners->objects->options, 0);
    gcd_malloc_scan_runtime(owners->heaps, &limits);
    gcd_malloc_link(owners->heaps);
    gcd_store_set_aside(store, owners->heaps->memory_bytes);
    *taker = (gcd_census_taker){.context = owners,
                                .scratch_size = sizeof(searcher),
                                .look = owners->heaps->detail < GCD_NATIVE_OWNERS ? NULL : search_batch,
                                .commit = make_claims,
                                .release = release_searcher};
}

/* A group while it is being counted. */
typedef struct tally {
    gcd_native_group group;
    uint64_t looks[LOOKS_PER_GROUP]; /* Addresses of leaked blocks. */
    char name[96], sample[LOOK_SIZE + 1];
} tally;

typedef struct census {
    gcd_objects *objects;
    const gcd_malloc *heaps;
    gcd_native native;
    ep_id_map owned_bytes;  /* By node. */
    ep_id_map dead_objects; /* A set. */
    ep_id_map leaked_bytes; /* By size, and then only for those with a group. */
    ep_id_map tally_of;     /* By kind and key. */
    tally *tallies;
    size_t tally_count, tally_capacity;
} census;

static tally *tally_for(census *count, gcd_native_kind kind, uint64_t key, const char *name)
{
    const uint64_t *index =
        ep_id_map_add(&count->tally_of, key * GCD_NATIVE_KINDS + kind, count->tally_count);
    if (!index ||
        !ep_array_reserve(&count->tallies, &count->tally_capacity, count->tally_count + 1, sizeof(tally)))
        return NULL;
    if (*index == count->tally_count)
        count->tallies[count->tally_count++] = (tally){.group = {.kind = kind, .name = name}};
    return &count->tallies[*index];
}

static tally *tally_for_dead(census *count, uint64_t address)
{
    const gcd_clr_span *span = gcd_span_at(count->objects, address);
    const gcd_clr_type *type =
        gcd_shape_of(&count->objects->shapes, span->bytes + (address - span->start))->type;
    const char *name = gcd_clr_type_name(count->objects->clr, type);
    size_t known = count->dead_objects.count;
    tally *found = ep_id_map_add(&count->dead_objects, address, 0)
                       ? tally_for(count, GCD_NATIVE_OF_DEAD_OBJECTS, type->index, name ? name : "")
                       : NULL;
    if (found)
        found->group.objects += count->dead_objects.count - known;
    return found;
}

/* A library's data and its zero-filled data are two areas, with one name. */
static tally *tally_for_library(census *count, uint64_t area)
{
    const gcd_area *areas = count->heaps->areas.all;
    area -= areas[area].kind == GCD_AREA_PRIVATE;
    return tally_for(count, GCD_NATIVE_OF_LIBRARY, area, areas[area].file);
}

static tally *tally_for_block(census *count, const gcd_owned_block *block)
{
    const gcd_malloc *heaps = count->heaps;
    gcd_owner_kind kind = block->owner.kind;
    if (kind == GCD_OWNER_DEAD_OBJECT)
        return tally_for_dead(count, block->owner.key);
    if (kind == GCD_OWNER_NONE && heaps->detail < GCD_NATIVE_UNREFERENCED)
        return tally_for(count, GCD_NATIVE_OF_UNKNOWN, 0, "");
    if (kind == GCD_OWNER_NONE)
        return tally_for(count, GCD_NATIVE_OF_NOBODY,
                         ep_id_map_find(&count->leaked_bytes, block->usable_size) ? block->usable_size : 0,
                         "");
    bool is_of_runtime = kind != GCD_OWNER_LIBRARY || strstr(gcd_clr_runtime_of(count->objects->clr)->path,
                                                             heaps->areas.all[block->owner.key].file);
    if (is_of_runtime && block->bytes == JIT_SLAB_CHUNK)
        return tally_for(count, GCD_NATIVE_OF_JIT, 0, "");
    if (kind == GCD_OWNER_LIBRARY)
        return tally_for_library(count, block->owner.key);
    return tally_for(count, kind == GCD_OWNER_RUNTIME ? GCD_NATIVE_OF_RUNTIME : GCD_NATIVE_OF_THREADS, 0, "");
}

static bool add_bytes(ep_id_map *map, uint64_t key, uint64_t bytes)
{
    uint64_t *sum = ep_id_map_add(map, key, 0);
    if (sum)
        *sum += bytes;
    return sum != NULL;
}

static bool count_block(census *count, const gcd_owned_block *block)
{
    if (block->owner.kind == GCD_OWNER_OBJECT) {
        count->native.owned_resident_bytes += block->resident_bytes;
        return add_bytes(&count->owned_bytes, gcd_node_at(count->objects, block->owner.key), block->bytes);
    }
    tally *found = tally_for_block(count, block);
    if (!found)
        return false;
    gcd_native_group *group = &found->group;
    if (group->kind == GCD_NATIVE_OF_NOBODY) {
        found->looks[group->blocks % LOOKS_PER_GROUP] = block->address;
        if (group->blocks == 0 || block->usable_size < group->least_size)
            group->least_size = block->usable_size;
        if (block->usable_size > group->largest_size)
            group->largest_size = block->usable_size;
    }
    group->blocks++;
    group->bytes += block->bytes;
    group->resident_bytes += block->resident_bytes;
    return true;
}

/* Leaves in `leaked_bytes` the sizes that hold most of the leak. */
static bool choose_leaked_sizes(census *count)
{
    ep_id_map all = {0};
    uint64_t total = 0;
    bool ok = true;
    for (gcd_owned_block block = {0}; ok && gcd_next_owned_block(count->heaps, &block);) {
        if (block.owner.kind == GCD_OWNER_NONE) {
            total += block.bytes;
            ok = add_bytes(&all, block.usable_size, block.bytes);
        }
    }
    while (ok && all.count && count->leaked_bytes.count < LEAK_GROUPS) {
        ep_id_slot best = {0};
        for (const ep_id_slot *slot = all.slots; slot < all.slots + all.capacity; slot++)
            if (slot->used &&
                (slot->value > best.value || (slot->value == best.value && slot->key > best.key)))
                best = *slot;
        if (best.value < total / LEAST_LEAK_SHARE)
            break;
        ok = add_bytes(&count->leaked_bytes, best.key, best.value);
        ep_id_map_remove(&all, best.key);
    }
    ep_id_map_free(&all);
    return ok;
}

/* As UTF-8 or UTF-16, of which only ASCII is taken. Returns its length. */
static size_t take_text(const uint8_t *bytes, size_t size, char *text)
{
    size_t length = 0, step = bytes[1] == 0 ? 2 : 1;
    for (size_t at = 0;
         at + step <= size && bytes[at] < 0x80 && isprint(bytes[at]) && (step == 1 || bytes[at + 1] == 0);
         at += step)
        text[length++] = (char)bytes[at];
    text[length] = 0;
    return length;
}

/* Writes what the start of a block looks like, or "". */
static void look_at(const gcd_malloc *heaps, uint64_t address, size_t size, tally *look)
{
    static const uint8_t zeros[LOOK_SIZE];
    const size_t least_text = 6;
    uint8_t bytes[LOOK_SIZE];
    *look->name = 0;
    if (!gcd_areas_read(&heaps->areas, address, bytes, size))
        return;
    const gcd_area *target = gcd_area_at(&heaps->areas, gcd_word_at(bytes));
    if (take_text(bytes, size, look->sample) >= least_text &&
        strspn(look->sample, (char[]){*look->sample, 0}) < least_text) {
        (void)snprintf(look->name, sizeof look->name, "text");
        return;
    }
    for (size_t i = 0; i < size && i < LOOK_SIZE / 3; i++)
        (void)snprintf(look->sample + 3 * i - (i > 0), 4, "%s%02x", i ? " " : "", bytes[i]);
    if (memcmp(bytes, zeros, size) == 0)
        (void)snprintf(look->name, sizeof look->name, "zeros");
    else if (target && target->kind != GCD_AREA_PRIVATE && strstr(target->file, ".so"))
        (void)snprintf(look->name, sizeof look->name, "pointers into %s", target->file);
}

/* A leaked block does not change, so it can be read while the process runs. Most of those seen must agree. */
static void describe_leak(const census *count, tally *leak)
{
    gcd_native_group *group = &leak->group;
    size_t look_count = group->blocks < LOOKS_PER_GROUP ? group->blocks : LOOKS_PER_GROUP;
    tally looks[LOOKS_PER_GROUP] = {0};
    for (size_t i = 0; i < look_count; i++)
        look_at(count->heaps, leak->looks[i], group->least_size < LOOK_SIZE ? group->least_size : LOOK_SIZE,
                &looks[i]);
    for (size_t i = 0; i < look_count; i++) {
        size_t alike = 0;
        for (size_t j = 0; j < look_count; j++)
            alike += strcmp(looks[i].name, looks[j].name) == 0;
        if (alike > look_count / 2) {
            memcpy(leak->name, looks[i].name, sizeof leak->name);
            memcpy(leak->sample, looks[i].sample, sizeof leak->sample);
        }
    }
    group->name = leak->name;
    group->sample = count->objects->options->values ? leak->sample : "";
}

static int largest_first(const void *left, const void *right)
{
    const gcd_native_group *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes) : strcmp(a->name, b->name);
}

static int by_node(const void *left, const void *right)
{
    const gcd_native_owner *a = left, *b = right;
    return (a->node > b->node) - (a->node < b->node);
}

static bool take_census(census *count)
{
    gcd_native *native = &count->native;
    bool ok = choose_leaked_sizes(count);
    for (gcd_owned_block block = {0}; ok && gcd_next_owned_block(count->heaps, &block);)
        ok = count_block(count, &block);
    native->groups = calloc(count->tally_count + 1, sizeof *native->groups);
    native->owners = calloc(count->owned_bytes.count + 1, sizeof *native->owners);
    if (!ok || !native->groups || !native->owners)
        return false;
    for (size_t i = 0; i < count->tally_count; i++) {
        tally *each = &count->tallies[i];
        if (each->group.kind == GCD_NATIVE_OF_NOBODY)
            describe_leak(count, each);
        native->groups[native->group_count++] = each->group;
    }
    for (size_t i = 0; i < count->owned_bytes.capacity; i++) {
        const ep_id_slot *slot = &count->owned_bytes.slots[i];
        if (slot->used)
            native->owners[native->owner_count++] = (gcd_native_owner){(gcd_node)slot->key, slot->value};
    }
    qsort(native->groups, native->group_count, sizeof *native->groups, largest_first);
    qsort(native->owners, native->owner_count, sizeof *native->owners, by_node);
    return true;
}

bool gcd_owners_finish(const gcd_owners *owners, gcd_columns *columns, ep_error *error)
{
    gcd_malloc *heaps = owners->heaps;
    if (heaps->detail >= GCD_NATIVE_OWNERS)
        gcd_malloc_assign(heaps);
    census count = {.objects = owners->objects,
                    .heaps = heaps,
                    .native = {.detail = heaps->detail, .remark = heaps->remark, .totals = heaps->totals}};
    ep_buffer *packed = gcd_add_attachment(columns, GCD_NATIVE_ATTACHMENT);
    bool ok = packed && (heaps->detail < GCD_NATIVE_OWNERS || take_census(&count));
    if (ok)
        gcd_native_pack(&count.native, packed);
    gcd_native_free(&count.native);
    ep_id_map_free(&count.owned_bytes);
    ep_id_map_free(&count.dead_objects);
    ep_id_map_free(&count.leaked_bytes);
    ep_id_map_free(&count.tally_of);
    free(count.tallies);
    return (ok && !packed->failed) || ep_fail_memory(error, "the owners of native memory");
}
