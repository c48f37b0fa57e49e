/* Each type's size and references, checked once and laid out for the loops that visit every object. */
#ifndef GCD_CORECLR_SHAPES_H
#define GCD_CORECLR_SHAPES_H

#include <pthread.h>
#include <string.h>

#include "eventpipe/base/id_map.h"
#include "gcdump/sources/coreclr/types.h"

#define GCD_SHAPE_CACHE_BITS 12
#define GCD_CLR_LENGTH_OFFSET 8U

typedef struct gcd_shape {
    const gcd_clr_type *type;
    uint32_t base_size, component_size;
    uint32_t slot_count; /* Of an object, or of one element of an array. */
    bool is_free;

    /* Set while marking. */
    bool is_live;
    bool has_keys;      /* Some instance is the key of a dependent handle. */
    uint64_t allocator; /* The LoaderAllocator object that each instance keeps alive, or 0. */

    /* Set for the graph. */
    bool is_delegate;
    uint32_t graph_type;
    uint32_t *fields;                  /* For each slot. */
    struct gcd_state_plan *state_plan; /* See states.c. */

    uint32_t offsets[]; /* Of the slots, from the object's address. Each lies inside the object. */
} gcd_shape;

/* Set `clr` and `lock`, and zero the rest. */
typedef struct gcd_shapes {
    gcd_clr *clr;
    pthread_mutex_t lock;
    ep_id_map by_method_table; /* To an index in `all`, or UINT64_MAX for a word that is none. */
    gcd_shape **all;
    size_t count, capacity;
    uint64_t slot_total;
    bool failed; /* Out of memory. */
} gcd_shapes;

/* One thread's own. All zero is empty. */
typedef struct gcd_shape_cache {
    struct {
        uint64_t method_table;
        gcd_shape *shape;
    } entries[1 << GCD_SHAPE_CACHE_BITS];
} gcd_shape_cache;

/* NULL unless the word is a method table that can have instances. A word always gets the same answer. Any
 * thread may call it, while no other uses the runtime. */
gcd_shape *gcd_shapes_find(gcd_shapes *shapes, uint64_t method_table);
void gcd_shapes_free(gcd_shapes *shapes);

static inline uint64_t gcd_word_at(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* The GC keeps flags in the low bits of an object's first word. */
static inline gcd_shape *gcd_shape_of(gcd_shapes *shapes, gcd_shape_cache *cache, const uint8_t *object)
{
    uint64_t method_table = gcd_word_at(object) & ~(uint64_t)7;
    size_t index = (method_table >> 3 ^ method_table >> 15) & ((1 << GCD_SHAPE_CACHE_BITS) - 1);
    if (__builtin_expect(cache->entries[index].method_table != method_table, 0)) {
        cache->entries[index].method_table = method_table;
        cache->entries[index].shape = gcd_shapes_find(shapes, method_table);
    }
    return cache->entries[index].shape;
}

static inline uint32_t gcd_object_length(const uint8_t *object)
{
    return (uint32_t)gcd_word_at(object + GCD_CLR_LENGTH_OFFSET);
}

/* As the runtime reports it. The next object is at the next multiple of 8. */
static inline uint64_t gcd_object_size(const gcd_shape *shape, const uint8_t *object)
{
    return shape->base_size + (uint64_t)shape->component_size * gcd_object_length(object);
}

static inline uint64_t gcd_object_stride(uint64_t size)
{
    return (size + 7) & ~(uint64_t)7;
}

/* How many times the object's slots repeat. */
static inline uint32_t gcd_object_repeats(const gcd_shape *shape, const uint8_t *object)
{
    return shape->slot_count == 0 ? 0 : shape->component_size ? gcd_object_length(object) : 1;
}

#endif
