/* Groups objects by how they are held. A type path stands for all objects whose paths from the root pass
 * through the same types and fields. A path that repeats itself, as along a linked list, returns to
 * the type path that it has already taken, so type paths form a small tree however deep the heap is. */
#ifndef GCD_TYPE_PATHS_H
#define GCD_TYPE_PATHS_H

#include "gcdump/analysis/dominators/census.h"
#include "gcdump/analysis/paths/path.h"
#include "gcdump/analysis/runtimes/meaning.h"

#define GCD_NO_TYPE_PATH UINT32_MAX

/* Types for type paths that stand for no node. */
#define GCD_TYPE_UNREACHED (UINT32_MAX - 1) /* Above the objects that no root reaches. */
#define GCD_TYPE_ELIDED (UINT32_MAX - 2)    /* Steps left out, where a heap has too many type paths. */

typedef struct gcd_type_path {
    uint32_t parent; /* Always a lower index; GCD_NO_TYPE_PATH at the top. */
    uint32_t type;
    uint32_t field; /* Of the parent's objects. */
    uint16_t depth;
    bool chain;
    uint8_t sibling;   /* Which of several statics that share a root holds it. */
    uint8_t singleton; /* A gcd_singleton. */
    gcd_figures figures;
} gcd_type_path;

/* Type paths with the names that their indexes refer to, which are borrowed. */
typedef struct gcd_type_paths {
    gcd_type_path *items;
    uint32_t count;
    const gcd_type *types;
    char *const *field_names;
    bool has_fields; /* The dump names them. */
} gcd_type_paths;

bool gcd_type_path_is_object(const gcd_type_paths *type_paths, uint32_t type_path);
gcd_root_kind gcd_type_path_root(const gcd_type_paths *type_paths, uint32_t type_path);
/* None where the path is too short to be worth collapsing, or has too many objects for singletons. */
gcd_singleton gcd_type_path_singleton(const gcd_type_paths *type_paths, uint32_t type_path);
/* The caller frees the path. */
bool gcd_type_path_path(const gcd_type_paths *type_paths, uint32_t type_path, gcd_path *path,
                        ep_error *error);

/* Finds the type path of an object from the type path of its holder, adding type paths as they are needed. */

#define GCD_RECENT_TURN_BITS 12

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

/* Steps to the type path of an object that one of type path `from` holds. Past the limits on the number and
 * depth of type paths, the exact kind gives GCD_NO_TYPE_PATH, and the other a type path below a
 * GCD_TYPE_ELIDED one. */
typedef uint32_t gcd_type_path_stepper(gcd_type_path_builder *builder, uint32_t from, uint32_t type,
                                       uint32_t field);
gcd_type_path_stepper gcd_exact_step, gcd_eliding_step;

/* Takes a step, or recalls it. A builder keeps to one kind. */
static inline uint32_t gcd_type_path_step(gcd_type_path_builder *builder, gcd_type_path_stepper *kind,
                                          uint32_t from, uint32_t type, uint32_t field)
{
    uint32_t hash = (from * 0x9E3779B1U + type * 0x85EBCA6BU + field * 0xC2B2AE35U);
    gcd_turn *turn = &builder->recent[hash >> (32 - GCD_RECENT_TURN_BITS)];
    if (turn->from != from || turn->type != type || turn->field != field)
        *turn = (gcd_turn){from, type, field, kind(builder, from, type, field)};
    return turn->to;
}

#endif
