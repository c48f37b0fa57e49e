/* One chain of references from a root down to some objects, as people read it. */
#ifndef GCD_PATH_H
#define GCD_PATH_H

#include "eventpipe/base/buffer.h"
#include "gcdump/heap/roots.h"

#define GCD_UNREACHED_NAME "[unreachable]"

/* "static", "thread-static", "handle", "other", "local", "finalizer", "weak-table" or "none". */
const char *gcd_root_kind_name(gcd_root_kind kind);

/* What a dependency-injection container makes of an object. */
typedef enum gcd_singleton {
    GCD_NO_SINGLETON,
    GCD_SINGLETON,
    GCD_ROOT_SCOPE,
} gcd_singleton;

/* The text is borrowed from the graph or summary that the path came from. */
typedef struct gcd_step {
    const char *type;   /* The first step's is a root's name, such as "[static var Clock.Tick]". */
    const char *module; /* Of that type, or "". */
    const char *field;  /* The field of this step that holds the next, or NULL. */
    uint64_t count;     /* How many objects stand at this step; 0 for a root. */
    bool chain;         /* They link to one another, as in a list or a tree. */
    bool weak_key;      /* They are keys in a weak table, and the next step is their values. */
    gcd_singleton singleton;
} gcd_step;

typedef struct gcd_path {
    gcd_root_kind root;
    gcd_step *steps; /* From the root down; at least one. */
    size_t step_count;
    const gcd_type *root_type; /* Of the first step; NULL if no node stands for it. */
} gcd_path;

/* Adds a last step, which `field` of the one before holds. False when out of memory. */
bool gcd_path_extend(gcd_path *path, const char *field, const gcd_type *type, uint64_t count);
void gcd_path_free(gcd_path *path);

/* Appends what a person would call the step: "static Clock.Tick", "Shop.Order.Lines". Type names
 * are shortened so that it fits in `width` columns; 0 is no limit. The text is not escaped. */
void gcd_step_label(ep_buffer *out, const gcd_path *path, size_t index, size_t width);
/* The same for a made-up node. A static whose class is not known is "static Tick". */
void gcd_root_label(ep_buffer *out, const gcd_type *root, size_t width);
/* The last singleton up to step `end`, from which the path is best told; 0 if there is none. */
size_t gcd_last_singleton(const gcd_path *path, size_t end);

/* The made-up nodes that group a heap's roots. */

static inline gcd_root_kind gcd_root_kind_of(const gcd_type *type)
{
    return type->kind == GCD_TYPE_MADE_UP && type->root < GCD_ROOT_NONE ? (gcd_root_kind)type->root
                                                                        : GCD_ROOT_OTHER;
}

typedef struct gcd_root_group {
    gcd_node node;
    uint32_t parent; /* An earlier group; the first is its own. */
    gcd_root_kind kind;
    bool is_uncertain;
} gcd_root_group;

/* The graph's root, and the made-up nodes that it reaches through others. Siblings are in order of name,
 * so that ties between paths fall the same way in every dump. The caller frees the array. The graph must
 * have a node. NULL when out of memory. */
gcd_root_group *gcd_root_groups(const gcd_graph *graph, uint32_t *count);

#endif
