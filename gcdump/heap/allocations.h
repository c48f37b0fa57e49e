/* Samples of where a process allocated, by type, as a dump carries them in an attachment. They are of
 * all allocations in some stretch of time, not only of the objects that survived. */
#ifndef GCD_ALLOCATIONS_H
#define GCD_ALLOCATIONS_H

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/error.h"

#define GCD_ALLOCATIONS_ATTACHMENT "allocations"
#define GCD_MAX_SITE_FRAMES 32

typedef struct gcd_frame {
    const char *method; /* "Shop.OrderService.Place" */
    const char *module; /* Its path, or "". */
} gcd_frame;

typedef struct gcd_allocation_stack {
    uint64_t samples, bytes; /* The bytes are an estimate of what the samples stand for. */
    /* Indexes of frames, innermost first. Of each module only the innermost few are kept. */
    uint32_t frames[GCD_MAX_SITE_FRAMES];
    uint32_t frame_count;
} gcd_allocation_stack;

typedef struct gcd_allocated_type {
    const char *name;        /* As the runtime spells it. */
    uint64_t samples, bytes; /* Including those whose stacks were not kept. */
    size_t first_stack, stack_count;
} gcd_allocated_type;

/* The arrays are owned and the texts borrowed. All zero is empty. */
typedef struct gcd_allocations {
    uint64_t duration_ns, lost_events;
    gcd_frame *frames;
    gcd_allocated_type *types;
    gcd_allocation_stack *stacks;
    size_t frame_count, type_count, stack_count;
} gcd_allocations;

/* Appends the attachment's bytes. */
void gcd_allocations_pack(const gcd_allocations *allocations, ep_buffer *out);
/* The bytes are untrusted, and must outlive the result, whose texts point into them. On failure there
 * is nothing to free. */
bool gcd_allocations_unpack(const void *bytes, size_t size, gcd_allocations *allocations, ep_error *error);
void gcd_allocations_free(gcd_allocations *allocations);

#endif
