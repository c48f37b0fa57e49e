#include "gcdump/sources/coreclr/heap/shapes.h"

#include <stdlib.h>

#include "eventpipe/base/buffer.h"
#include "gcdump/heap/limits.h"
#include "gcdump/sources/coreclr/heap/gc.h"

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
static uint64_t add_shape(gcd_shapes *shapes, const gcd_clr_type *type)
{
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
    shape->type = type;
    shape->base_size = type->base_size;
    shape->component_size = type->component_size;
    shape->is_free = type->is_free;
    for (uint32_t run = 0; shape->slot_count < slot_count; run++)
        for (uint32_t i = 0; i < type->runs[run].count; i++)
            shape->offsets[shape->slot_count++] = type->runs[run].offset + i * 8;
    shapes->slot_total += slot_count;
    shapes->all[shapes->count] = shape;
    return shapes->count++;
}

gcd_shape *gcd_shapes_find(gcd_shapes *shapes, uint64_t method_table)
{
    pthread_mutex_lock(&shapes->lock);
    uint64_t *index = ep_id_map_find(&shapes->by_method_table, method_table);
    if (!index && method_table && !shapes->failed && shapes->by_method_table.count < GCD_MAX_TYPES) {
        index = ep_id_map_add(&shapes->by_method_table, method_table, NONE);
        if (index)
            *index = add_shape(shapes, gcd_clr_type_at(shapes->clr, method_table));
        else
            shapes->failed = true;
    }
    gcd_shape *shape = index && *index != NONE ? shapes->all[*index] : NULL;
    pthread_mutex_unlock(&shapes->lock);
    return shape;
}

void gcd_shapes_free(gcd_shapes *shapes)
{
    for (size_t i = 0; i < shapes->count; i++) {
        free(shapes->all[i]->fields);
        free(shapes->all[i]->state_plan);
        free(shapes->all[i]);
    }
    free(shapes->all);
    ep_id_map_free(&shapes->by_method_table);
    *shapes = (gcd_shapes){.clr = shapes->clr, .lock = PTHREAD_MUTEX_INITIALIZER};
}
