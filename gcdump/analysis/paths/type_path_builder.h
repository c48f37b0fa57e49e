/* Finds the type path of an object from the type path of its holder, adding type paths as they are needed. */
#ifndef GCD_TYPE_PATH_BUILDER_H
#define GCD_TYPE_PATH_BUILDER_H

#include "gcdump/analysis/paths/type_paths.h"
#include "gcdump/analysis/runtimes/meaning.h"

#define GCD_RECENT_TURN_BITS 10

/* Each `field` below may also say which sibling the step is to. */
#define GCD_MAX_SIBLINGS 4
#define GCD_SIBLING_SHIFT 29
static inline uint32_t gcd_sibling_label(uint32_t field, unsigned sibling)
{
    return field | sibling << GCD_SIBLING_SHIFT;
}

typedef struct gcd_turn {
    uint32_t from, type, field, to;
} gcd_turn;

/* Running out of memory sticks in `failed`; steps then lead to type path 0. */
typedef struct gcd_type_path_builder {
    const gcd_type *types;
    const gcd_meaning *meanings;
    gcd_type_path *items;
    uint32_t count;
    size_t capacity;
    ep_id_map labels; /* Numbers each pair of a type and a field. */
    ep_id_map turns;  /* By type path and label. */
    gcd_turn recent[1 << GCD_RECENT_TURN_BITS];
    bool failed;
} gcd_type_path_builder;

/* Type path 0 gets the given type. It borrows from the other arguments. NULL when out of memory. */
gcd_type_path_builder *gcd_type_path_builder_new(const gcd_graph *graph, const gcd_meaning *meanings,
                                                 uint32_t top_type);
/* Accepts NULL. To keep the type paths, take `items` and set it to NULL first. */
void gcd_type_path_builder_free(gcd_type_path_builder *builder);

/* The type path directly below `from`, added if it is new, with no folding and no limit. */
uint32_t gcd_type_path_child(gcd_type_path_builder *builder, uint32_t from, uint32_t type, uint32_t field);

/* As gcd_type_path_step, but gives GCD_NO_TYPE_PATH where that would leave steps out. */
uint32_t gcd_type_path_exact_step(gcd_type_path_builder *builder, uint32_t from, uint32_t type,
                                  uint32_t field);
uint32_t gcd_type_path_uncached_step(gcd_type_path_builder *builder, uint32_t from, uint32_t type,
                                     uint32_t field);

/* The type path of an object that one of type path `from` holds. Past the limits on the number and depth of
 * type paths, it is a type path below a GCD_TYPE_ELIDED one. */
static inline uint32_t gcd_type_path_step(gcd_type_path_builder *builder, uint32_t from, uint32_t type,
                                          uint32_t field)
{
    uint32_t hash = (from * 0x9E3779B1U + type * 0x85EBCA6BU + field * 0xC2B2AE35U);
    gcd_turn *turn = &builder->recent[hash >> (32 - GCD_RECENT_TURN_BITS)];
    if (turn->from != from || turn->type != type || turn->field != field)
        *turn = (gcd_turn){from, type, field, gcd_type_path_uncached_step(builder, from, type, field)};
    return turn->to;
}

#endif
