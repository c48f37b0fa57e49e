/* All that must be read of a runtime at one instant, apart from the bytes of its regions. */
#ifndef GCD_CORECLR_SNAPSHOT_H
#define GCD_CORECLR_SNAPSHOT_H

#include "gcdump/sources/core/registers.h"
#include "gcdump/sources/coreclr/heap/gc.h"
#include "gcdump/sources/coreclr/statics.h"

typedef enum gcd_clr_root_kind {
    GCD_CLR_ROOT_STRONG,
    GCD_CLR_ROOT_PINNING,
    GCD_CLR_ROOT_COUNTED, /* A handle for native code's counted reference. */
    GCD_CLR_ROOT_FINALIZER,
    GCD_CLR_ROOT_THREAD_STATICS,
    GCD_CLR_ROOT_WEAK,  /* A long weak handle. No root, but how a collectible type's owner is found. */
    GCD_CLR_ROOT_STACK, /* Any word of a stack or a register that points into a region. */
} gcd_clr_root_kind;

typedef struct gcd_clr_root {
    uint64_t address; /* Marking turns it into the object's, or into 0 if it is no root. */
    gcd_clr_root_kind kind;
    uint32_t thread_id;
} gcd_clr_root;

typedef struct gcd_clr_dependent {
    uint64_t key, value;
} gcd_clr_dependent;

/* All zero is empty. */
typedef struct gcd_clr_snapshot {
    gcd_clr_gc gc;
    gcd_clr_root *roots;
    gcd_clr_dependent *dependents; /* By key. */
    gcd_clr_context *contexts;     /* By address. */
    gcd_clr_static *statics;
    size_t root_count, dependent_count, context_count, static_count;
    size_t root_capacity, dependent_capacity, context_capacity;
    uint64_t handle_count;
    const char *unread_roots; /* "the handle tables" or the like, if some could not be read; or NULL. */
    bool failed;              /* Memory ran out, or the roots passed their limit. */
} gcd_clr_snapshot;

/* Replaces what the snapshot held. The process must be stopped, and the address space's cache fresh. */
bool gcd_clr_snapshot_take(gcd_clr_snapshot *snapshot, gcd_clr *clr, const gcd_registers *threads,
                           size_t thread_count, ep_error *error);
void gcd_clr_snapshot_free(gcd_clr_snapshot *snapshot);

/* Its steps. */
void gcd_clr_snapshot_add_root(gcd_clr_snapshot *snapshot, gcd_clr_root root);
void gcd_clr_snapshot_handles(gcd_clr_snapshot *snapshot, gcd_clr *clr);
bool gcd_clr_snapshot_threads(gcd_clr_snapshot *snapshot, gcd_clr *clr, const gcd_registers *threads,
                              size_t thread_count, ep_error *error);

#endif
