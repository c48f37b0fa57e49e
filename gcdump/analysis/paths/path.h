/* One chain of references from a root down to some objects, as people read it. */
#ifndef GCD_PATH_H
#define GCD_PATH_H

#include "eventpipe/base/buffer.h"

/* In the order in which paths prefer them. */
typedef enum gcd_root_kind {
    GCD_ROOT_STATIC,
    GCD_ROOT_THREAD_STATIC,
    GCD_ROOT_HANDLE,
    GCD_ROOT_OTHER,
    GCD_ROOT_LOCAL,
    GCD_ROOT_FINALIZER,
    GCD_ROOT_WEAK_TABLE, /* Where dotnet-gcdump hangs a weak table's values. */
    GCD_ROOT_NONE,       /* No root reaches the objects. */
} gcd_root_kind;

/* "static", "thread-static", "handle", "other", "local", "finalizer", "weak-table" or "none". */
const char *gcd_root_kind_name(gcd_root_kind kind);

/* The text is borrowed from the graph or summary that the path came from. */
typedef struct gcd_step {
    const char *type;  /* The first step's is a root's name, such as "[static var Clock.Tick]". */
    const char *field; /* The field of this step that holds the next, or NULL. */
    uint64_t count;    /* How many objects stand at this step; 0 for a root. */
    bool chain;        /* They link to one another, as in a list or a tree. */
    bool weak_key;     /* They are keys in a weak table, and the next step is their values. */
} gcd_step;

typedef struct gcd_path {
    gcd_root_kind root;
    gcd_step *steps; /* From the root down; at least one. */
    size_t step_count;
    bool has_fields; /* Its dump names them, and so also names each static by the class that declares it. */
} gcd_path;

void gcd_path_free(gcd_path *path);

/* Appends what a person would call the step: "static Clock.Tick", "Shop.Order.Lines". Type names
 * are shortened so that it fits in `width` columns; 0 is no limit. The text is not escaped. */
void gcd_step_label(ep_buffer *out, const gcd_path *path, size_t index, size_t width);
/* The same for a root's name alone. `held_type` is that of the object that it holds, or NULL. */
void gcd_root_label(ep_buffer *out, const char *name, const char *held_type, size_t width);

#endif
