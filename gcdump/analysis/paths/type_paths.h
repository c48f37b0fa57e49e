/* Groups objects by how they are held. A type path stands for all objects whose paths from the root pass
 * through the same types and fields. A path that repeats itself, as along a linked list, returns to
 * the type path that it has already taken, so type paths form a small tree however deep the heap is. */
#ifndef GCD_TYPE_PATHS_H
#define GCD_TYPE_PATHS_H

#include "gcdump/analysis/dominators/census.h"
#include "gcdump/analysis/paths/path.h"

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

const char *gcd_type_path_name(const gcd_type_paths *type_paths, uint32_t type_path);
bool gcd_type_path_is_object(const gcd_type_paths *type_paths, uint32_t type_path);
gcd_root_kind gcd_type_path_root(const gcd_type_paths *type_paths, uint32_t type_path);
/* None where the path is too short to be worth collapsing, or has too many objects for singletons. */
gcd_singleton gcd_type_path_singleton(const gcd_type_paths *type_paths, uint32_t type_path);
/* The caller frees the path. */
bool gcd_type_path_path(const gcd_type_paths *type_paths, uint32_t type_path, gcd_path *path,
                        ep_error *error);

#endif
