/* The kinds of root, and the made-up nodes that stand for them under dotnet-gcdump's names. */
#ifndef GCD_HEAP_ROOTS_H
#define GCD_HEAP_ROOTS_H

#include "gcdump/heap/graph.h"

/* In the order in which paths prefer them. Files hold these values. */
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

/* For a graph whose source gave names alone: sets the kind, owner and field of each made-up type that
 * the root reaches. False when out of memory. */
bool gcd_infer_roots(gcd_graph *graph);

#endif
