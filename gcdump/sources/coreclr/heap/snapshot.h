/* All that must be read of a runtime at one instant, apart from the bytes of its regions. */
#ifndef GCD_CORECLR_SNAPSHOT_H
#define GCD_CORECLR_SNAPSHOT_H

#include "gcdump/heap/state.h"
#include "gcdump/sources/core/registers.h"
#include "gcdump/sources/coreclr/fields.h"
#include "gcdump/sources/coreclr/heap/gc.h"
#include "gcdump/sources/coreclr/methods.h"

typedef enum gcd_clr_root_kind {
    GCD_CLR_ROOT_STRONG,
    GCD_CLR_ROOT_PINNING,
    GCD_CLR_ROOT_COUNTED,          /* A handle for native code's counted reference. */
    GCD_CLR_ROOT_UNCERTAIN_HANDLE, /* Of a kind that is not known, or whose count cannot be read. */
    GCD_CLR_ROOT_FINALIZER,
    GCD_CLR_ROOT_THREAD_STATICS,
    GCD_CLR_ROOT_WEAK,  /* A long weak handle. No root, but how a collectible type's owner is found. */
    GCD_CLR_ROOT_STACK, /* Any word of a stack or a register that points into a region. */
    /* The native loader allocator of code that is running, or a running dynamic method. Marking turns it into
     * a root of the stack, to the object that owns that code. */
    GCD_CLR_ROOT_CODE,
} gcd_clr_root_kind;

typedef struct gcd_clr_root {
    uint64_t address; /* Marking turns it into the object's, or into 0 if it is no root. */
    gcd_clr_root_kind kind;
    uint32_t frame; /* For the last two kinds, an index into the snapshot's frames. */
} gcd_clr_root;

/* A place in a method, whichever threads are there; or the words of a thread that are in no known frame. */
typedef struct gcd_clr_frame {
    const gcd_clr_method *method; /* NULL for a thread. Otherwise it has a name. */
    uint64_t address;
    uint32_t thread_id; /* As the process sees it. */
    gcd_node group;     /* The made-up node of its roots, once it has one. */
} gcd_clr_frame;

/* A copy of a thread's stack, or of a part of it. */
typedef struct gcd_clr_stack {
    uint32_t thread_id;
    gcd_registers registers; /* Only with the part that the stack pointer is in. */
    uint64_t newest_record;  /* Of the thread's transitions to native code, a list on its stack; or 0. */
    bool is_in_native_code;
    uint64_t start;
    uint64_t *words;
    size_t count;
} gcd_clr_stack;

typedef struct gcd_clr_dependent {
    uint64_t key, value;
} gcd_clr_dependent;

#define GCD_CLR_HANDLE_TYPES 32U

typedef struct gcd_pin {
    uint64_t handle, address;
    /* For kept.c. */
    uint64_t hole_bytes;
    const gcd_clr_type *type, *holder;
    uint32_t offset; /* Of the handle in its holder, unless that is an array. */
} gcd_pin;

typedef struct gcd_handle_census {
    uint64_t with_target[GCD_CLR_HANDLE_TYPES], without_target[GCD_CLR_HANDLE_TYPES]; /* By type. */
    gcd_pin *pins;
    size_t pin_count, pin_capacity;
} gcd_handle_census;

/* All zero is empty. */
typedef struct gcd_clr_snapshot {
    gcd_clr_gc gc;
    gcd_clr_root *roots;
    gcd_clr_dependent *dependents; /* By key. */
    gcd_clr_context *contexts;     /* By address. */
    gcd_clr_static *statics;
    size_t root_count, dependent_count, context_count, static_count;
    size_t root_capacity, dependent_capacity, context_capacity;
    gcd_clr_stack *stacks; /* That are yet to be traced. */
    gcd_clr_frame *frames;
    size_t stack_count, stack_capacity, stack_bytes, frame_count, frame_capacity;
    gcd_state *frame_nodes; /* Naming the roots notes where in its method each made-up node stands. */
    size_t frame_node_count, frame_node_capacity;
    uint64_t wild_references; /* Marking counts those that no object could be at. */
    uint64_t handle_count;
    gcd_handle_census handles;
    const char *unread_roots; /* "the handle tables" or the like, if some could not be read; or NULL. */
    bool failed;              /* Memory ran out, or the roots passed their limit. */
} gcd_clr_snapshot;

/* Replaces what the snapshot held. The process must be stopped, and the address space's cache fresh. */
bool gcd_clr_snapshot_take(gcd_clr_snapshot *snapshot, gcd_clr *clr, const gcd_registers *threads,
                           size_t thread_count, ep_error *error);
/* Turns the copies of the stacks into roots, and adds the pinned statics. The process may be running again,
 * if the address space shows its heap as it was. Marking then drops the statics that are newer than that. */
bool gcd_clr_snapshot_finish(gcd_clr_snapshot *snapshot, gcd_clr *clr, ep_error *error);
void gcd_clr_snapshot_free(gcd_clr_snapshot *snapshot);

/* Its steps. */
void gcd_clr_snapshot_add_root(gcd_clr_snapshot *snapshot, gcd_clr_root root);
void gcd_clr_snapshot_handles(gcd_clr_snapshot *snapshot, gcd_clr *clr);
void gcd_clr_snapshot_trace_stacks(gcd_clr_snapshot *snapshot, gcd_clr *clr);

#endif
