/* The waiting async methods of a heap, merged into stacks. A stack starts at what is awaited, and each frame
 * below it resumes when the one above completes. */
#ifndef GCD_ASYNC_STACKS_H
#define GCD_ASYNC_STACKS_H

#include "gcdump/analysis/dominators/dominators.h"

typedef struct gcd_async_frame {
    uint32_t depth; /* 0 starts a stack. A frame awaits the last one before it that is one less deep. */
    uint32_t type;
    gcd_node example;
    char *name;        /* A method as its source names it, "Shop.Warehouse.Reserve"; else the type's name. */
    int await;         /* Which of the method's awaits it stands at, from 0; -1 if that is not known. */
    int il_offset;     /* In place of that, where the runtime itself has suspended it; otherwise -1. */
    bool is_method;    /* Otherwise a task, or another thing that can be awaited. */
    bool is_cycle;     /* The stack has no true start: it awaits one of its own later frames. */
    uint64_t count;    /* Of objects. */
    uint64_t waits;    /* As count, but one that waits for several tasks counts once for each. */
    uint64_t retained; /* By at least one of the objects. */
} gcd_async_frame;

typedef struct gcd_async_stacks {
    gcd_async_frame *frames; /* In preorder; siblings with the most objects first. */
    size_t frame_count;
    uint64_t methods, retained; /* Of all the waiting methods. */
    bool is_cut; /* The waits were so entangled that frames were left out. The totals are still whole. */
} gcd_async_stacks;

/* Works with and without field names. On failure there is nothing to free. */
bool gcd_async_stacks_find(const gcd_graph *graph, const gcd_dominators *dominators, gcd_async_stacks *stacks,
                           ep_error *error);
void gcd_async_stacks_free(gcd_async_stacks *stacks);

#endif
