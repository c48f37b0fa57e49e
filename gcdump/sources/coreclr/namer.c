#include "gcdump/sources/coreclr/namer.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <xxhash.h>

#include "gcdump/heap/namer.h"
#include "gcdump/sources/coreclr/assignability.h"
#include "gcdump/sources/coreclr/fields.h"
#include "gcdump/sources/coreclr/methods.h"
#include "gcdump/sources/coreclr/types.h"

/* What naming needs of one type of the dump. Name numbers are 1 plus an index, or 0 for none. */
typedef struct gcd_type_plan {
    const gcd_clr_type *type;
    const gcd_clr_slot *slots;
    const uint32_t *names; /* For each slot. */
    uint32_t slot_count;
    bool has_one_name; /* All slots have the same. */

    /* Made on first use, under the lock. */
    const gcd_declared_type *_Atomic declared; /* For each slot. */
    const gcd_ancestry *_Atomic ancestry;
} gcd_type_plan;

typedef struct gcd_name_list {
    const char **names;
    size_t count, capacity;
    ep_id_map by_hash;
} gcd_name_list;

typedef struct gcd_clr_naming {
    gcd_clr *clr;
    const gcd_memory_source *memory;
    ep_id_map plans; /* By method table. Unchanged once batches come. */
    gcd_name_list fields;
    bool has_continuations; /* Which have a method even if they have no references. */

    pthread_mutex_t lock; /* For the runtime, and for what follows. */
    gcd_name_list methods;
    ep_id_map array_indexes; /* For arrays of structs. */
} gcd_clr_naming;

/* The references of one object that are in a batch, less the one to a collectible type's allocator. */
typedef struct gcd_edge_span {
    const gcd_naming_batch *batch;
    const gcd_batch_object *object;
    gcd_type_plan *plan;
    size_t first; /* In the batch. */
    uint32_t count, before, total;
} gcd_edge_span;

static uint32_t number_of(gcd_name_list *list, const char *name)
{
    if (!name ||
        !ep_array_reserve((void *)&list->names, &list->capacity, list->count + 1, sizeof *list->names))
        return 0;
    for (uint64_t key = XXH3_64bits(name, strlen(name));; key++) {
        const uint64_t *number = ep_id_map_add(&list->by_hash, key, list->count + 1);
        if (!number)
            return 0;
        if (*number > list->count)
            list->names[list->count++] = name;
        if (strcmp(list->names[*number - 1], name) == 0)
            return (uint32_t)*number;
    }
}

static void add_plan(gcd_clr_naming *naming, const gcd_clr_type *type)
{
    gcd_clr *clr = naming->clr;
    size_t count;
    const gcd_clr_slot *slots = gcd_clr_slots(clr, type, &count);
    gcd_type_plan *plan = gcd_clr_keep(clr, 1, sizeof *plan);
    uint32_t *names = gcd_clr_keep(clr, count, sizeof *names);
    if (!plan || !names)
        return;
    *plan = (gcd_type_plan){
        .type = type, .slots = slots, .names = names, .slot_count = (uint32_t)count, .has_one_name = true};
    for (size_t i = 0; i < count; i++) {
        names[i] = number_of(&naming->fields, slots[i].name);
        plan->has_one_name &= names[i] == names[0];
    }
    naming->has_continuations |= type->is_continuation;
    (void)gcd_clr_remember(clr, &naming->plans, type->method_table, plan);
}

/* NULL for a type that is not known. */
static gcd_type_plan *plan_of(const gcd_clr_naming *naming, uint64_t type_id)
{
    const uint64_t *plan = ep_id_map_find(&naming->plans, type_id);
    return plan ? (gcd_type_plan *)(uintptr_t)*plan : NULL;
}

static void describe_type(void *context, uint64_t type_id, gcd_type_answer *answer)
{
    gcd_clr_naming *naming = context;
    const gcd_clr_type *type = gcd_clr_type_at(naming->clr, type_id);
    if (!type || type->is_free)
        return;
    *answer = (gcd_type_answer){.name = gcd_clr_type_name(naming->clr, type),
                                .event_name = gcd_clr_type_event_name(naming->clr, type),
                                .module = type->module->path,
                                .traits = gcd_clr_traits(type)};
    if (!plan_of(naming, type_id))
        add_plan(naming, type);
}

static const gcd_static_slot *list_statics(void *context, size_t *count)
{
    gcd_clr_naming *naming = context;
    gcd_clr_static *statics;
    size_t found;
    (void)gcd_clr_statics(naming->clr, &statics, &found, NULL);
    gcd_static_slot *slots = gcd_clr_keep(naming->clr, found, sizeof *slots);
    *count = 0;
    for (size_t i = 0; slots && i < found; i++) {
        slots[*count] = (gcd_static_slot){.address = statics[i].slot,
                                          .object = statics[i].object,
                                          .owner = gcd_clr_type_name(naming->clr, statics[i].owner),
                                          .field = statics[i].name,
                                          .is_thread_static = statics[i].thread.address != 0};
        *count += slots[*count].owner != NULL;
    }
    free(statics);
    return slots;
}

static const char *frame_name(void *context, uint64_t root_id)
{
    return gcd_clr_method_name(((gcd_clr_naming *)context)->clr, root_id);
}

/* These take the lock when they must, and give NULL or 0 for what cannot be told. */
static const gcd_declared_type *declared_types(gcd_clr_naming *naming, gcd_type_plan *plan)
{
    const gcd_declared_type *known = atomic_load(&plan->declared);
    if (known)
        return known;
    pthread_mutex_lock(&naming->lock);
    gcd_declared_type *declared = gcd_clr_keep(naming->clr, plan->slot_count, sizeof *declared);
    for (uint32_t i = 0; declared && i < plan->slot_count; i++)
        if (plan->slots[i].field)
            declared[i] = gcd_clr_declared_type(naming->clr, plan->slots[i].field);
    atomic_store(&plan->declared, declared);
    pthread_mutex_unlock(&naming->lock);
    return declared;
}

static const gcd_ancestry *target_ancestry(gcd_clr_naming *naming, const gcd_naming_batch *batch,
                                           size_t target)
{
    gcd_type_plan *plan = plan_of(naming, gcd_target_type_id(batch, target));
    const gcd_ancestry *ancestry = plan ? atomic_load(&plan->ancestry) : NULL;
    if (ancestry || !plan)
        return ancestry;
    pthread_mutex_lock(&naming->lock);
    ancestry = gcd_clr_ancestry(naming->clr, plan->type);
    atomic_store(&plan->ancestry, ancestry);
    pthread_mutex_unlock(&naming->lock);
    return ancestry;
}

static uint32_t method_number(gcd_clr_naming *naming, uint64_t code)
{
    pthread_mutex_lock(&naming->lock);
    const gcd_clr_method *method = gcd_clr_callee(naming->clr, code);
    uint32_t number = number_of(&naming->methods, method ? method->name : NULL);
    pthread_mutex_unlock(&naming->lock);
    return number;
}

/* Names the references of an array of structs, such as a dictionary's entries. A busy process will have
 * changed some elements since the dump, so the dump's references are aligned with those that the array holds
 * now, and a reference is named by its slot only inside a run that is alike in both. What is left is named
 * where the types allow one name alone.
 *
 * A long array comes in many batches. To find where one starts, the references of each block of the array are
 * counted once. */

enum {
    BLOCK_BYTES = 32 << 10,
    MIN_RUN = 4,         /* This many references in a row do not agree by chance. */
    MAX_SHIFT = 256,     /* References that may have come or gone at one place. */
    MAX_DRIFT = 1 << 16, /* The same for all that comes before a batch. */
    WIDE_SEARCHES = 8,
    MAX_MISSES = 64, /* Places in a batch where none agreed, before the array counts as rewritten. */
};

typedef struct array {
    gcd_clr_naming *naming;
    const gcd_type_plan *plan;
    uint64_t data;
    uint32_t length, block_length, block_count;
} array;

/* References that the array holds now, in order. */
typedef struct present {
    uint64_t *values;
    uint32_t *names;
    size_t count, capacity;
} present;

/* Adds the block's references to `found` while they fit, if it is given, and returns their number. */
static uint32_t read_block(const array *array, uint32_t block, present *found)
{
    const gcd_type_plan *plan = array->plan;
    const gcd_memory_source *memory = array->naming->memory;
    size_t stride = plan->type->component_size, first = (size_t)block * array->block_length;
    size_t size =
        (array->length - first < array->block_length ? array->length - first : array->block_length) * stride;
    uint8_t bytes[BLOCK_BYTES];
    uint32_t count = 0, data_offset = plan->type->base_size - 8;
    size = memory->read(memory->context, array->data + first * stride, bytes, size);
    for (size_t element = 0; element + stride <= size; element += stride) {
        for (uint32_t slot = 0; slot < plan->slot_count; slot++) {
            uint64_t value;
            memcpy(&value, bytes + element + (plan->slots[slot].offset - data_offset), sizeof value);
            count += value != 0;
            if (value && found && found->count < found->capacity) {
                found->values[found->count] = value;
                found->names[found->count++] = plan->names[slot];
            }
        }
    }
    return count;
}

/* For each block, the references before it. NULL when out of memory. */
static const uint32_t *index_of(const array *array)
{
    gcd_clr_naming *naming = array->naming;
    uint64_t key = array->data ^ (uint64_t)array->block_count << 44;
    uint32_t *before;
    pthread_mutex_lock(&naming->lock);
    if (!gcd_clr_recall(&naming->array_indexes, key, &before)) {
        before = gcd_clr_keep(naming->clr, array->block_count + (size_t)1, sizeof *before);
        for (uint32_t block = 1; before && block < array->block_count; block++)
            before[block + 1] = before[block] + read_block(array, block - 1, NULL);
        if (before)
            before[0] = array->block_count;
        (void)gcd_clr_remember(naming->clr, &naming->array_indexes, key, before);
    }
    pthread_mutex_unlock(&naming->lock);
    return before && before[0] == array->block_count ? before + 1 : NULL;
}

static size_t run_length(const uint64_t *a, size_t a_count, const uint64_t *b, size_t b_count)
{
    size_t length = 0;
    while (length < a_count && length < b_count && a[length] == b[length])
        length++;
    return length;
}

/* One object in all of its slots would agree at any shift. */
static bool starts_run(const uint64_t *targets, size_t count, const present *now, size_t at)
{
    return at < now->count &&
           run_length(targets, count < MIN_RUN ? count : MIN_RUN, now->values + at, now->count - at) ==
               MIN_RUN &&
           (targets[0] != targets[1] || targets[0] != targets[2]) &&
           (targets[0] != targets[2] || targets[1] != targets[3]);
}

/* The nearest place to `expected` where a run starts, or SIZE_MAX. */
static size_t find_run(const uint64_t *targets, size_t count, const present *now, size_t expected,
                       size_t reach)
{
    for (size_t shift = 0; shift <= reach; shift++) {
        if (starts_run(targets, count, now, expected + shift))
            return expected + shift;
        if (shift && shift <= expected && starts_run(targets, count, now, expected - shift))
            return expected - shift;
    }
    return SIZE_MAX;
}

/* `drift` is how far the first run may be from `at`. False if there is no run. */
static bool align(const gcd_edge_span *span, const present *now, size_t at, size_t drift)
{
    const uint64_t *targets = span->batch->targets + span->first;
    uint32_t *fields = span->batch->fields + span->first;
    if (at + span->count <= now->count &&
        run_length(targets, span->count, now->values + at, span->count) == span->count) {
        memcpy(fields, now->names + at, span->count * sizeof *fields);
        return true;
    }
    size_t searches_left = (size_t)MAX_MISSES * MIN_RUN;
    bool found = false;
    for (size_t i = 0; i < span->count;) {
        size_t reach = !found && i < WIDE_SEARCHES ? drift : searches_left ? MAX_SHIFT : 0;
        size_t start = find_run(targets + i, span->count - i, now, at, reach);
        if (start == SIZE_MAX) {
            searches_left -= searches_left > 0;
            i++, at++;
            continue;
        }
        size_t length = run_length(targets + i, span->count - i, now->values + start, now->count - start);
        memcpy(fields + i, now->names + start, length * sizeof *fields);
        searches_left += length / MIN_RUN;
        i += length;
        at = start + length;
        found = true;
    }
    return found;
}

static bool align_within(const array *array, const gcd_edge_span *span, uint32_t drift)
{
    const uint32_t *before = span->before > drift ? index_of(array) : NULL;
    uint32_t block = 0;
    if (!before && span->before > drift)
        return false;
    while (before && block + 1 < array->block_count && before[block + 1] <= span->before - drift)
        block++;
    size_t at = span->before - (before ? before[block] : 0);
    if (at > BLOCK_BYTES / 8 + drift)
        return false;
    present now = {.capacity = at + span->count + drift};
    now.values = malloc(now.capacity * (sizeof *now.values + sizeof *now.names));
    if (!now.values)
        return false;
    now.names = (uint32_t *)(now.values + now.capacity);
    while (block < array->block_count && now.count < now.capacity)
        (void)read_block(array, block++, &now);
    bool found = align(span, &now, at, drift);
    free(now.values);
    return found;
}

static void name_by_memory(gcd_clr_naming *naming, const gcd_edge_span *span)
{
    const gcd_clr_type *type = span->plan->type;
    struct {
        uint64_t method_table;
        uint32_t length, padding;
    } header;
    if (type->component_size > BLOCK_BYTES ||
        naming->memory->read(naming->memory->context, span->object->address, &header, sizeof header) !=
            sizeof header ||
        (header.method_table & ~(uint64_t)7) != type->method_table ||
        header.length != (span->object->size - type->base_size) / type->component_size)
        return;
    array array = {naming,
                   span->plan,
                   span->object->address + type->base_size - 8,
                   header.length,
                   BLOCK_BYTES / type->component_size,
                   0};
    array.block_count = (uint32_t)(((uint64_t)array.length + array.block_length - 1) / array.block_length);

    if (!align_within(&array, span, MAX_SHIFT))
        (void)align_within(&array, span, MAX_DRIFT);
}

static uint32_t only_name(const gcd_type_plan *plan, const gcd_declared_type *declared,
                          const gcd_ancestry *target)
{
    uint32_t name = 0;
    for (uint32_t slot = 0; slot < plan->slot_count; slot++) {
        if (!gcd_may_hold(&declared[slot], target))
            continue;
        if (!plan->names[slot] || (name && name != plan->names[slot]))
            return 0;
        name = plan->names[slot];
    }
    return name;
}

/* For an array of structs whose references have several names. */
static void name_array(gcd_clr_naming *naming, const gcd_edge_span *span)
{
    name_by_memory(naming, span);
    for (size_t i = span->first; i < span->first + span->count; i++) {
        const gcd_declared_type *declared =
            span->batch->fields[i] ? NULL : declared_types(naming, span->plan);
        if (declared)
            span->batch->fields[i] = only_name(span->plan, declared, target_ancestry(naming, span->batch, i));
    }
}

/* Says which field each reference of a dump came from. The runtime reports an object's references in the
 * order of its slots and leaves out the nulls, so the question is which slots were null. It is answered by
 * the first of these that is certain:
 *
 * 1. By count: there are as many references as slots, or all slots have one name.
 * 2. By memory: an object of the type is still at the address, and holds exactly the dump's references.
 * 3. By types: references are matched to slots that could hold them, once as early and once as late as
 * possible. The true slot lies between the two, so it is known where they agree.
 *
 * A batch's objects mostly lie in address order, so those that must be read are read many at a time. */

enum {
    WINDOW_BYTES = 32 << 10,
    MAX_GAP = 2 << 10, /* Copying this much costs about what another read does. */
    MAX_WAITING = 512,
    RECENT_COUNT = 64,
};

typedef struct batch_namer {
    gcd_clr_naming *naming;
    gcd_edge_span waiting[MAX_WAITING]; /* To be read, all within one window. */
    size_t waiting_count;
    uint64_t start, end;
    struct {
        uint64_t code;
        uint32_t number;
    } recent_methods[RECENT_COUNT];
    uint8_t window[WINDOW_BYTES];
} batch_namer;

static uint64_t word_in(const uint8_t *object, uint32_t offset)
{
    uint64_t word;
    memcpy(&word, object + offset, sizeof word);
    return word;
}

/* The bytes of an object end before the next one's header. */
static uint32_t readable_size(const gcd_clr_type *type)
{
    return type->base_size - 8;
}

static bool name_by_count(const gcd_edge_span *span)
{
    const gcd_type_plan *plan = span->plan;
    const gcd_clr_type *type = plan->type;
    uint32_t *fields = span->batch->fields + span->first;
    uint64_t length = type->rank ? (span->object->size - type->base_size) / type->component_size : 1;
    if (plan->has_one_name) {
        for (uint32_t i = 0, name = plan->names[0]; name && i < span->count; i++)
            fields[i] = name;
        return true;
    }
    if (span->total != length * plan->slot_count)
        return span->count == 0;
    for (uint32_t i = 0, slot = span->before ? span->before % plan->slot_count : 0; i < span->count; i++) {
        fields[i] = plan->names[slot];
        slot = slot + 1 < plan->slot_count ? slot + 1 : 0;
    }
    return true;
}

static bool is_unchanged(const gcd_edge_span *span, const uint8_t *object)
{
    const gcd_type_plan *plan = span->plan;
    const uint64_t *targets = span->batch->targets + span->first;
    uint32_t seen = 0;
    if ((word_in(object, 0) & ~(uint64_t)7) != plan->type->method_table)
        return false;
    for (uint32_t slot = 0; slot < plan->slot_count; slot++) {
        uint64_t value = word_in(object, plan->slots[slot].offset);
        if (value && seen - span->before < span->count && value != targets[seen - span->before])
            return false;
        seen += value != 0;
    }
    return seen == span->total;
}

static void name_object_by_memory(const gcd_edge_span *span, const uint8_t *object)
{
    const gcd_type_plan *plan = span->plan;
    for (uint32_t slot = 0, seen = 0; slot < plan->slot_count; slot++) {
        if (!word_in(object, plan->slots[slot].offset))
            continue;
        if (seen - span->before < span->count)
            span->batch->fields[span->first + seen - span->before] = plan->names[slot];
        seen++;
    }
}

static void name_by_types(gcd_clr_naming *naming, const gcd_edge_span *span)
{
    gcd_type_plan *plan = span->plan;
    const gcd_declared_type *declared = span->count == span->total ? declared_types(naming, plan) : NULL;
    if (!declared)
        return;
    /* The first pass leaves each reference's earliest slot in its field. */
    uint32_t *fields = span->batch->fields + span->first, slot = 0;
    for (uint32_t i = 0; i < span->count; i++) {
        const gcd_ancestry *target = target_ancestry(naming, span->batch, span->first + i);
        while (slot < plan->slot_count && !gcd_may_hold(&declared[slot], target))
            slot++;
        if (slot == plan->slot_count) {
            memset(fields, 0, span->count * sizeof *fields);
            return;
        }
        fields[i] = slot++;
    }
    slot = plan->slot_count;
    for (uint32_t i = span->count; i-- > 0;) {
        const gcd_ancestry *target = target_ancestry(naming, span->batch, span->first + i);
        do
            slot--;
        while (slot > fields[i] && !gcd_may_hold(&declared[slot], target));
        fields[i] = slot == fields[i] ? plan->names[slot] : 0;
    }
}

static void name_method(batch_namer *namer, const gcd_edge_span *span, const uint8_t *object)
{
    uint64_t code = gcd_clr_callee_key(namer->naming->clr, span->plan->type, object);
    size_t recent = code / 8 % RECENT_COUNT;
    if (namer->recent_methods[recent].code != code) {
        namer->recent_methods[recent].code = code;
        namer->recent_methods[recent].number = method_number(namer->naming, code);
    }
    span->batch->methods[span->object - span->batch->objects] = namer->recent_methods[recent].number;
}

static bool has_method(const gcd_edge_span *span)
{
    const gcd_clr_type *type = span->plan->type;
    return span->object->edges_before == 0 &&
           (type->is_continuation || (type->is_delegate && readable_size(type) >= GCD_CLR_DELEGATE_SIZE));
}

static void name_waiting(batch_namer *namer)
{
    if (namer->waiting_count == 0)
        return;
    const gcd_memory_source *memory = namer->naming->memory;
    size_t size = memory->read(memory->context, namer->start, namer->window, namer->end - namer->start);
    for (const gcd_edge_span *span = namer->waiting; span < namer->waiting + namer->waiting_count; span++) {
        size_t offset = span->object->address - namer->start;
        const uint8_t *object = namer->window + offset;
        if (offset + readable_size(span->plan->type) <= size && is_unchanged(span, object)) {
            name_object_by_memory(span, object);
            if (has_method(span))
                name_method(namer, span, object);
        } else if (!name_by_count(span)) {
            name_by_types(namer->naming, span);
        }
    }
    namer->waiting_count = 0;
}

static void read_later(batch_namer *namer, const gcd_edge_span *span)
{
    uint64_t start = span->object->address, end = start + readable_size(span->plan->type);
    if (end < start || end - start > WINDOW_BYTES) {
        name_by_types(namer->naming, span);
        return;
    }
    if (start < namer->end || start - namer->end > MAX_GAP || end - namer->start > WINDOW_BYTES ||
        namer->waiting_count == MAX_WAITING)
        name_waiting(namer);
    if (namer->waiting_count == 0)
        namer->start = start;
    namer->end = end;
    namer->waiting[namer->waiting_count++] = *span;
}

/* False if the object cannot be of the type, whose address may have been used again since the dump. */
static bool find_span(gcd_edge_span *span)
{
    const gcd_batch_object *object = span->object;
    const gcd_clr_type *type = span->plan->type;
    uint32_t extra = type->is_collectible,
             extra_here = extra && object->edges_before == 0 && object->edges_here;
    span->first += extra_here;
    span->count = object->edges_here - extra_here;
    span->before = object->edges_before - (extra && object->edges_before);
    span->total = object->edge_count - extra;
    return object->edge_count >= extra && span->plan->slot_count &&
           (type->rank ? object->size >= type->base_size
                       : object->size == type->base_size && span->total <= span->plan->slot_count);
}

static void gcd_name_batch(void *naming, const gcd_naming_batch *batch)
{
    batch_namer namer;
    namer.naming = naming;
    namer.waiting_count = namer.start = namer.end = 0;
    memset(namer.recent_methods, 0, sizeof namer.recent_methods);
    size_t first = 0;
    for (const gcd_batch_object *object = batch->objects; object < batch->objects + batch->object_count;
         first += object++->edges_here) {
        gcd_edge_span span = {.batch = batch, .object = object, .first = first};
        bool may_need_names = object->edge_count || namer.naming->has_continuations;
        span.plan = may_need_names ? plan_of(naming, object->type_id) : NULL;
        if (!span.plan || !find_span(&span) || (!has_method(&span) && name_by_count(&span)))
            continue;
        if (span.plan->type->rank)
            name_array(naming, &span);
        else
            read_later(&namer, &span);
    }
    name_waiting(&namer);
}

/* The namer. */

static const char *name_in(const gcd_name_list *list, uint32_t index)
{
    return index < list->count ? list->names[index] : NULL;
}

static const char *field_name(void *context, uint32_t index)
{
    return name_in(&((gcd_clr_naming *)context)->fields, index);
}

static const char *method_name(void *context, uint32_t index)
{
    return name_in(&((gcd_clr_naming *)context)->methods, index);
}

static void free_list(gcd_name_list *list)
{
    free((void *)list->names);
    ep_id_map_free(&list->by_hash);
}

static void close_naming(void *context)
{
    gcd_clr_naming *naming = context;
    free_list(&naming->fields);
    free_list(&naming->methods);
    ep_id_map_free(&naming->plans);
    ep_id_map_free(&naming->array_indexes);
    pthread_mutex_destroy(&naming->lock);
    gcd_clr_close(naming->clr);
    free(naming);
}

bool gcd_clr_namer_open(gcd_clr *clr, const gcd_memory_source *objects, gcd_open_namer *open, ep_error *error)
{
    gcd_clr_naming *naming = malloc(sizeof *naming);
    if (!naming) {
        gcd_clr_close(clr);
        return ep_fail_memory(error, "the names");
    }
    *naming = (gcd_clr_naming){.clr = clr,
                               .memory = objects ? objects : gcd_space_source(clr->space),
                               .lock = PTHREAD_MUTEX_INITIALIZER};
    open->close = close_naming;
    open->namer = (gcd_namer){.context = naming,
                              .describe_type = describe_type,
                              .list_statics = list_statics,
                              .frame_name = frame_name,
                              .name_batch = gcd_name_batch,
                              .field_name = field_name,
                              .method_name = method_name};
    return true;
}
