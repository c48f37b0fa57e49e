#include "gcdump/sources/coreclr/heap/shapes.h"

#include <stdlib.h>

#include "eventpipe/base/buffer.h"
#include "gcdump/heap/limits.h"

#define PROBES 8U
#define LEAST_TABLE_BITS 10U
#define MOST_TABLE_BITS 17U
#define HEAP_BYTES_PER_ENTRY 512U
#define NONE UINT64_MAX
#define MAX_SLOTS ((uint64_t)1 << 24) /* Of all types together. */
#define HEADER_SIZE 8U                /* Ahead of an object's address, but counted in its size. */

/* NONE unless every run lies within the object's fields, or within the array's first element. */
static uint64_t count_slots(const gcd_clr_type *type)
{
    uint64_t data_end = (uint64_t)type->base_size - HEADER_SIZE;
    uint64_t low = type->component_size ? data_end : 8, high = data_end + type->component_size;
    uint64_t count = 0;
    for (uint32_t i = 0; i < type->run_count; i++) {
        const gcd_clr_run *run = &type->runs[i];
        if (run->offset < low || run->offset + (uint64_t)run->count * 8 > high || high > UINT32_MAX)
            return NONE;
        count += run->count;
    }
    return count * 8 <= high - low ? count : NONE;
}

/* A string's base size is 22, and 24 once it is rounded up. */
static uint64_t add_shape(gcd_shapes *shapes, uint64_t method_table)
{
    const gcd_clr_type *type = gcd_clr_type_at(shapes->clr, method_table);
    if (!type || gcd_object_stride(type->base_size) < GCD_CLR_MIN_OBJECT_SIZE)
        return NONE;
    uint64_t slot_count = type->is_free ? 0 : count_slots(type);
    if (slot_count > MAX_SLOTS - shapes->slot_total)
        return NONE;
    gcd_shape *shape = calloc(1, sizeof *shape + slot_count * sizeof shape->offsets[0]);
    if (!shape ||
        !ep_array_reserve(&shapes->all, &shapes->capacity, shapes->count + 1, sizeof(gcd_shape *))) {
        free(shape);
        shapes->failed = true;
        return NONE;
    }
    shape->method_table = method_table;
    shape->type = type;
    shape->base_size = type->base_size;
    shape->component_size = type->component_size;
    shape->is_free = type->is_free;
    for (uint32_t run = 0; shape->slot_count < slot_count; run++)
        for (uint32_t i = 0; i < type->runs[run].count; i++)
            shape->offsets[shape->slot_count++] = type->runs[run].offset + i * 8;
    shape->has_numbers = type->component_size ? !type->is_string && type->component_size > slot_count * 8
                                              : type->base_size > HEADER_SIZE + 8 + slot_count * 8;
    shapes->slot_total += slot_count;
    shapes->all[shapes->count] = shape;
    return shapes->count++;
}

bool gcd_shapes_open(gcd_shapes *shapes, gcd_clr *clr, uint64_t heap_bytes, ep_error *error)
{
    unsigned bits = LEAST_TABLE_BITS;
    while (bits < MOST_TABLE_BITS && heap_bytes / HEAP_BYTES_PER_ENTRY >> bits)
        bits++;
    *shapes = (gcd_shapes){.table = calloc(((size_t)1 << bits) + PROBES, sizeof *shapes->table),
                           .table_shift = 64 - bits,
                           .clr = clr,
                           .lock = PTHREAD_MUTEX_INITIALIZER};
    return shapes->table || ep_fail_memory(error, "the types");
}

/* Under the lock. */
static gcd_shape *find_or_add(gcd_shapes *shapes, uint64_t method_table)
{
    uint64_t *index = ep_id_map_find(&shapes->by_method_table, method_table);
    if (!index && method_table && !shapes->failed && shapes->by_method_table.count < GCD_MAX_TYPES) {
        index = ep_id_map_add(&shapes->by_method_table, method_table, NONE);
        if (index)
            *index = add_shape(shapes, method_table);
        else
            shapes->failed = true;
    }
    return index && *index != NONE ? shapes->all[*index] : NULL;
}

gcd_shape *gcd_shapes_find(gcd_shapes *shapes, uint64_t method_table)
{
    _Atomic(gcd_shape *) *probe = gcd_first_probe(shapes, method_table), *end = probe + PROBES;
    gcd_shape *shape;
    for (; probe < end && (shape = *probe); probe++)
        if (shape->method_table == method_table)
            return shape;
    pthread_mutex_lock(&shapes->lock);
    shape = find_or_add(shapes, method_table);
    while (probe < end && *probe && *probe != shape)
        probe++;
    if (probe < end)
        *probe = shape;
    pthread_mutex_unlock(&shapes->lock);
    return shape;
}

static int by_method_table(const void *left, const void *right)
{
    uint64_t a = (*(gcd_shape *const *)left)->method_table, b = (*(gcd_shape *const *)right)->method_table;
    return (a > b) - (a < b);
}

void gcd_shapes_sort(gcd_shapes *shapes)
{
    if (shapes->count)
        qsort(shapes->all, shapes->count, sizeof(gcd_shape *), by_method_table);
    for (size_t i = 0; i < shapes->count; i++) {
        shapes->all[i]->index = (uint32_t)i;
        ep_id_map_probe(&shapes->by_method_table, shapes->all[i]->method_table)->value = i;
    }
}

void gcd_shapes_free(gcd_shapes *shapes)
{
    for (size_t i = 0; i < shapes->count; i++) {
        free(shapes->all[i]->fields);
        free(shapes->all[i]->state_plan);
        free(shapes->all[i]);
    }
    free(shapes->all);
    free(shapes->table);
    ep_id_map_free(&shapes->by_method_table);
    *shapes = (gcd_shapes){0};
}
