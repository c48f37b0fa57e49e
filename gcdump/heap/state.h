/* The state of objects: which are disposed, completed or cancelled, and how full each collection is. It holds
 * flags and counts, never contents. Only a dump from memory or from a core has it. */
#ifndef GCD_HEAP_STATE_H
#define GCD_HEAP_STATE_H

#include "eventpipe/base/cursor.h"
#include "gcdump/heap/graph.h"

#define GCD_STATE_ATTACHMENT "state"

/* Files hold these values. */
enum {
    GCD_STATE_DISPOSABLE = 0x01, /* It notes its disposal, so without the next flag it is still open. */
    GCD_STATE_DISPOSED = 0x02,
    GCD_STATE_COMPLETABLE = 0x04, /* A task, a token source or the like: without the next two, pending. */
    GCD_STATE_COMPLETED = 0x08,   /* With a result or a fault. Never together with the next. */
    GCD_STATE_CANCELLED = 0x10,
    GCD_STATE_HAS_ITEMS = 0x20,   /* `items` and `capacity` are known. */
    GCD_STATE_HAS_WAITERS = 0x40, /* Some callers or callbacks wait for it. */
    GCD_STATE_HAS_AWAIT = 0x80,   /* An async method's box: `position` numbers its await, from 0. */
    GCD_STATE_HAS_IL_OFFSET =
        0x100, /* The node of a frame's roots, or a Continuation: `position` is in its IL. */
    GCD_STATE_HAS_LIMIT = 0x200, /* It refuses or evicts past `limit`, of which it has `used`. */
    GCD_STATE_EXPIRES = 0x400,   /* A cache's entry with a time or a token that ends it. */
};

typedef struct gcd_state {
    gcd_node node;
    uint32_t flags;
    /* A stream's items are bytes, and a builder's are characters. The capacity is what is allocated, and
     * equals the items where each has a node of its own. */
    uint32_t items, capacity;
    uint32_t waiters, cancelled_waiters; /* The second are among the first. */
    uint32_t position;                   /* Where a method stands. */
    uint64_t used, limit;                /* In items, or in a cache's own unit. `used` is at most `limit`. */
} gcd_state;

/* Goes through the objects that have a state, by rising node. */
typedef struct gcd_state_reader {
    ep_cursor in;
    uint32_t node_count, next_node;
} gcd_state_reader;

/* Whether the dump recorded states. If so, an object without one has nothing to tell. */
bool gcd_has_states(const gcd_graph *graph);
/* The reader borrows from the graph. */
gcd_state_reader gcd_read_states(const gcd_graph *graph);
/* False after the last, and at a damaged record. */
bool gcd_next_state(gcd_state_reader *reader, gcd_state *state);

/* Sums over some objects. All zero is none. */
typedef struct gcd_state_counts {
    uint64_t disposable, disposed;
    uint64_t completable, completed, cancelled;
    uint64_t collections, empty, items, capacity;
    uint64_t waiters, cancelled_waiters;
    uint64_t limited, used, limit;
    uint64_t expiring;
} gcd_state_counts;

void gcd_count_state(gcd_state_counts *counts, const gcd_state *state);

/* Appends to the attachment. Nodes must rise: `next_node` starts at 0, and is kept between calls. */
void gcd_put_state(ep_buffer *out, const gcd_state *state, gcd_node *next_node);

#endif
