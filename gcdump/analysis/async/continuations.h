/* Which task or async method resumes when another completes. */
#ifndef GCD_CONTINUATIONS_H
#define GCD_CONTINUATIONS_H

#include "gcdump/heap/graph.h"

/* A suspended async method, or something that one may wait for. */
typedef struct gcd_awaitable {
    gcd_node node;
    uint32_t first_link, link_count; /* Its continuations. */
    uint32_t position;               /* 1 plus that of its state (heap/state.h), or 0. */
    bool is_method;
} gcd_awaitable;

typedef struct gcd_continuations {
    gcd_awaitable *awaitables;
    uint32_t *links; /* Indexes of awaitables. */
    uint32_t count, link_count;
    uint32_t *numbers; /* By node: 1 plus its index among the awaitables, or 0. */
} gcd_continuations;

/* False when out of memory. Free the result either way. */
bool gcd_continuations_find(const gcd_graph *graph, gcd_continuations *found);
void gcd_continuations_free(gcd_continuations *found);

#endif
