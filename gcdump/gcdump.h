/* Reads and analyses heap dumps. Link with `pkg-config --libs gcdump`.
 *
 * Nothing here prints or ends the process. A call that can fail returns a status, and on failure sets its
 * result to NULL. Structs belong to the library and may gain fields at the end, so take them by pointer.
 * Text is UTF-8 and comes from the dump: escape it wherever it goes. Threads may share a handle for the
 * calls that take it as const. Each _free accepts NULL. */
#ifndef GCDUMP_GCDUMP_H
#define GCDUMP_GCDUMP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define GCDUMP_API __attribute__((visibility("default")))
#else
#define GCDUMP_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum gcdump_status {
    GCDUMP_OK = 0,
    GCDUMP_E_MEMORY = 1,
    GCDUMP_E_SYSTEM = 2,    /* The file could not be read. */
    GCDUMP_E_INPUT = 3,     /* It is damaged, too large, or no dump. */
    GCDUMP_E_NOT_FOUND = 4, /* No such type, or no dump in the trace. */
    GCDUMP_E_ARGUMENT = 5
} gcdump_status;

/* The cause of the calling thread's last failure, and what to do. Valid until its next one. */
GCDUMP_API const char *gcdump_last_error(void);

/* A dump */

typedef struct gcdump_heap gcdump_heap;

typedef enum gcdump_completeness {
    GCDUMP_CANNOT_TELL = 0,
    GCDUMP_COMPLETE = 1,
    GCDUMP_INCOMPLETE = 2
} gcdump_completeness;

typedef struct gcdump_totals {
    uint64_t objects, bytes, references;
    uint64_t unreachable_objects, unreachable_bytes;
    /* Nodes are the objects and the made-up nodes that group the roots. Both kinds count from 0. */
    uint32_t node_count, type_count;
    uint32_t root;
    gcdump_completeness completeness;
} gcdump_totals;

typedef struct gcdump_type {
    const char *name, *module;
    uint64_t count, bytes, retained;
    bool is_object; /* False for a group of roots, whose figures are 0. */
    /* Since 0.2, for a group of roots: a static's class or a stack root's method, and a static's name. Each
     * is NULL if it is not known. */
    const char *owner, *field;
} gcdump_type;

/* Loads a .gcdump, a .nettrace or a core, compressed or not, and works out its retained sizes. */
GCDUMP_API gcdump_status gcdump_heap_open(const char *path, gcdump_heap **heap);
GCDUMP_API void gcdump_heap_free(gcdump_heap *heap);

/* What these return lasts as long as the heap. An index out of range gives NULL, 0 or GCDUMP_NONE. */
#define GCDUMP_NONE UINT32_MAX
GCDUMP_API const gcdump_totals *gcdump_heap_totals(const gcdump_heap *heap);
GCDUMP_API const gcdump_type *gcdump_heap_type(const gcdump_heap *heap, uint32_t type);
GCDUMP_API uint32_t gcdump_node_type(const gcdump_heap *heap, uint32_t node);
GCDUMP_API uint64_t gcdump_node_address(const gcdump_heap *heap, uint32_t node);
GCDUMP_API uint64_t gcdump_node_size(const gcdump_heap *heap, uint32_t node);
GCDUMP_API uint64_t gcdump_node_retained(const gcdump_heap *heap, uint32_t node);
/* GCDUMP_NONE for the root, and for a node that it does not reach. */
GCDUMP_API uint32_t gcdump_node_dominator(const gcdump_heap *heap, uint32_t node);
/* Since 0.2. A delegate's method, where the dump names it; otherwise NULL. */
GCDUMP_API const char *gcdump_node_method(const gcdump_heap *heap, uint32_t node);
GCDUMP_API uint32_t gcdump_edge_count(const gcdump_heap *heap, uint32_t node);
GCDUMP_API uint32_t gcdump_edge_target(const gcdump_heap *heap, uint32_t node, uint32_t index);
/* NULL unless the dump names the field. */
GCDUMP_API const char *gcdump_edge_field(const gcdump_heap *heap, uint32_t node, uint32_t index);

/* Paths and leaks */

typedef struct gcdump_findings gcdump_findings;
typedef struct gcdump_history gcdump_history;

/* Objects of one type that are held in one way. */
typedef struct gcdump_finding {
    const char *type;
    uint64_t count;
    uint64_t bytes; /* For a path, the objects' own; for a leak, what they retain. */
    size_t step_count;
    int64_t growth;               /* These three are for leaks. In bytes; 0 with one dump. */
    const char *pattern, *advice; /* NULL if the leak is of no known pattern. The advice may be "". */
    /* Since 0.2, for leaks: the holder to look at; "high" or "medium"; and the async method that waits or
     * the handler that was subscribed, or NULL. */
    const char *held_by, *confidence, *method;
} gcdump_finding;

typedef struct gcdump_step {
    const char *type;  /* The first step's is the name of a root. */
    const char *field; /* That holds the next step, or NULL. */
    uint64_t count;
    bool chain; /* The objects link to one another. */
} gcdump_step;

/* The merged shortest paths to a type's objects, most bytes first. Free them before the heap. */
GCDUMP_API gcdump_status gcdump_find_paths(const gcdump_heap *heap, const char *type,
                                           gcdump_findings **paths);

/* A history keeps a small summary of each dump, oldest first, so a heap can be freed once it is added. */
GCDUMP_API gcdump_status gcdump_history_new(gcdump_history **history);
GCDUMP_API gcdump_status gcdump_history_add(gcdump_history *history, const gcdump_heap *heap);
GCDUMP_API void gcdump_history_free(gcdump_history *history);
/* The suspects, most likely first. After a restart, only the dumps of the latest process are compared. Free
 * them before the history. */
GCDUMP_API gcdump_status gcdump_find_leaks(const gcdump_history *history, gcdump_findings **suspects);

/* These two give NULL past the end. Steps run from the root down. */
GCDUMP_API const gcdump_finding *gcdump_finding_at(const gcdump_findings *findings, size_t index);
GCDUMP_API const gcdump_step *gcdump_step_at(const gcdump_findings *findings, size_t index, size_t step);
GCDUMP_API void gcdump_findings_free(gcdump_findings *findings);

#ifdef __cplusplus
}
#endif

#endif
