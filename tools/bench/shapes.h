/* Heaps given by formulas, so that one of any size takes no memory. Objects are numbered from 0, and
 * the first `root_count` are held by statics. */
#ifndef BENCH_SHAPES_H
#define BENCH_SHAPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct shaped_object {
    uint32_t type;
    uint64_t size, edge_count;
    uint64_t targets[3]; /* Of an object with more edges than this, ask array_target. */
} shaped_object;

typedef struct shape {
    const char *name;
    shaped_object (*describe)(uint64_t object, uint64_t count);
    uint64_t (*array_target)(uint64_t edge, uint64_t count);
    uint32_t type_count, root_count;
    bool is_shuffled; /* The objects are reported in random order. */
} shape;

/* NULL past the last. */
const shape *shape_at(size_t index);
void shape_type_name(uint32_t type, char *name, size_t size);
/* Which object is reported at that turn. */
uint64_t shape_reported(const shape *heap, uint64_t turn, uint64_t count);

#endif
