/* Names the references of an array of structs, such as a dictionary's entries. A busy process will have
 * changed some elements since the dump, so the dump's references are aligned with those that the array holds
 * now, and a reference is named by its slot only inside a run that is alike in both. What is left is named
 * where the types allow one name alone.
 *
 * A long array comes in many batches. To find where one starts, the references of each block of the array are
 * counted once. */
#include <stdlib.h>

#include "gcdump/sources/coreclr/naming.h"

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

void gcd_name_array(gcd_clr_naming *naming, const gcd_edge_span *span)
{
    name_by_memory(naming, span);
    for (size_t i = span->first; i < span->first + span->count; i++) {
        const gcd_declared_type *declared =
            span->batch->fields[i] ? NULL : gcd_declared_types(naming, span->plan);
        if (declared)
            span->batch->fields[i] =
                only_name(span->plan, declared, gcd_target_ancestry(naming, span->batch, i));
    }
}
