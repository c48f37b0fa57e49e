/* How each runtime behaves when it is asked for a dump. All such knowledge is in this one table. */
#ifndef GCD_COLLECT_RUNTIME_TABLE_H
#define GCD_COLLECT_RUNTIME_TABLE_H

#include "eventpipe/base/error.h"
#include "gcdump/process/runtime_kind.h"

typedef enum gcd_delivery {
    GCD_DELIVERY_UNKNOWN,           /* Any of the next three. */
    GCD_DELIVERY_BEFORE_REPLY,      /* It walks the heap into its event buffer, and then answers. */
    GCD_DELIVERY_BEFORE_NEXT_REPLY, /* It answers, and then walks on the thread that takes commands. */
    GCD_DELIVERY_AFTER_WALK,        /* It answers, is silent while it walks, and then sends the dump. */
    GCD_DELIVERY_AT_OUR_PACE,       /* It walks into a file of its own, and sends that once it runs again. */
} gcd_delivery;

typedef struct gcd_behaviour {
    gcd_runtime_kind kind;
    unsigned from_major;
    gcd_delivery delivery;
    /* Further full collections that ending a dump's one or two sessions causes. */
    unsigned extra_collections[2];
    bool copies_references; /* It allocates 8 bytes for each reference of the object that it visits. */
    bool remembers_types;   /* It names a type once, until a session without the Type keyword starts. */
    bool has_safe_counters; /* Ending our session leaves the counters of other listeners running. */
    bool has_known_heap;    /* We can read its heap from its memory or a core. */
    bool has_fragile_stop;  /* It stops answering for good if a stream breaks while it is being stopped. */
    bool sends_no_dump;     /* It accepts the request, and walks nothing. */
    bool dies_on_server_gc; /* The walk crashes it. */
    bool dies_on_unloading; /* The walk reads the stale statics of a dead collectible assembly. */
} gcd_behaviour;

/* Never NULL. */
const gcd_behaviour *gcd_behaviour_of(const gcd_process_runtime *runtime);

static inline bool gcd_stopping_collects(const gcd_behaviour *behaviour)
{
    return behaviour->extra_collections[0] > 0;
}

/* False, with the way round it, if asking this runtime for events would be useless or fatal. `certain`
 * is false where we could not identify it for sure, or it is newer than any that was tried. */
bool gcd_check_runtime(const gcd_process_runtime *runtime, bool *certain, ep_error *error);

#endif
