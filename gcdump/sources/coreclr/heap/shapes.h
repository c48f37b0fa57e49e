/* Each type's size and references, checked once and laid out for the loops that visit every object. */
#ifndef GCD_CORECLR_SHAPES_H
#define GCD_CORECLR_SHAPES_H

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "eventpipe/base/id_map.h"
#include "gcdump/sources/coreclr/heap/gc.h"
#include "gcdump/sources/coreclr/types.h"

typedef struct gcd_shape {
    uint64_t method_table;
    uint32_t base_size, component_size;
    uint32_t slot_count; /* Of an object, or of one element of an array. */
    bool is_free;
    bool has_numbers; /* Words that are neither references nor text, and so may be native pointers. */

    /* Set while marking. */
    atomic_bool is_live;
    bool has_keys;      /* Some instance is the key of a dependent handle. */
    uint64_t allocator; /* The LoaderAllocator object that each instance keeps alive, or 0. */

    /* Set for the graph. */
    uint32_t index; /* Among the sorted shapes. */
    uint32_t graph_type;
    bool is_delegate;
    atomic_bool is_noted;              /* The census has met a small instance. */
    uint32_t *fields;                  /* For each slot. */
    struct gcd_state_plan *state_plan; /* See states.c for these two. */
    _Atomic(const struct gcd_state_member *) members;

    const gcd_clr_type *type;
    uint32_t offsets[]; /* Of the slots, from the object's address. Each lies inside the object. */
} gcd_shape;

typedef struct gcd_shapes {
    /* A hash table that is read with no lock. A shape that finds no place near its own is left out. */
    _Atomic(gcd_shape *) *table;
    unsigned table_shift;

    gcd_clr *clr;
    pthread_mutex_t lock;      /* Whoever uses the runtime beside other threads holds it. */
    ep_id_map by_method_table; /* To an index in `all`, or UINT64_MAX for a word that is none. */
    gcd_shape **all;
    size_t count, capacity;
    uint64_t slot_total;
    bool failed; /* Out of memory. */
} gcd_shapes;

/* For a heap of this size. Free them after a failure too. */
bool gcd_shapes_open(gcd_shapes *shapes, gcd_clr *clr, uint64_t heap_bytes, ep_error *error);
void gcd_shapes_free(gcd_shapes *shapes);
/* NULL unless the word is a method table that can have instances. A word always gets the same answer. */
gcd_shape *gcd_shapes_find(gcd_shapes *shapes, uint64_t method_table);
/* Threads find the shapes in any order, and a dump must not depend on that. */
void gcd_shapes_sort(gcd_shapes *shapes);

static inline uint64_t gcd_word_at(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline _Atomic(gcd_shape *) *gcd_first_probe(const gcd_shapes *shapes, uint64_t method_table)
{
    return &shapes->table[method_table * 0x9E3779B97F4A7C15U >> shapes->table_shift];
}

/* The GC keeps flags in the low bits of an object's first word. */
static inline gcd_shape *gcd_shape_of(gcd_shapes *shapes, const uint8_t *object)
{
    uint64_t method_table = gcd_word_at(object) & ~(uint64_t)7;
    gcd_shape *shape = atomic_load_explicit(gcd_first_probe(shapes, method_table), memory_order_acquire);
    return __builtin_expect(shape && shape->method_table == method_table, 1)
               ? shape
               : gcd_shapes_find(shapes, method_table);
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

/* How many times the object's slots repeat. */
static inline uint32_t gcd_object_repeats(const gcd_shape *shape, const uint8_t *object)
{
    return shape->slot_count == 0 ? 0 : shape->component_size ? gcd_object_length(object) : 1;
}

#endif
