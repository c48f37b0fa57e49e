/* Sampled objects that had survived every collection so far, as a dump carries them in an attachment. The
 * process ran on after the heap was taken, so each has its last few addresses. Collections are counted in
 * epochs, and the heap is of one of them. */
#ifndef GCD_HEAP_SURVIVORS_H
#define GCD_HEAP_SURVIVORS_H

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/cursor.h"
#include "eventpipe/base/error.h"

#define GCD_SURVIVORS_ATTACHMENT "survivors"
#define GCD_MAX_PLACES 4U
#define GCD_NO_OFFSET UINT32_MAX

typedef struct gcd_sampled_frame {
    const char *method; /* As the runtime spells it, without its parameters. */
    const char *module; /* Its path, or "". */
    uint32_t token;
    uint32_t offset; /* In its IL; GCD_NO_OFFSET if that is not known. */
} gcd_sampled_frame;

typedef struct gcd_survivor_place {
    uint64_t address;
    uint32_t epoch; /* From which it lay there. */
} gcd_survivor_place;

typedef struct gcd_survivor {
    const char *type; /* As the runtime spells it. */
    uint64_t type_id, size;
    gcd_survivor_place places[GCD_MAX_PLACES]; /* Oldest first; at least one. */
    uint32_t place_count;
    uint32_t first_call, call_count; /* Its stack in `calls`, innermost first. */
} gcd_survivor;

/* The arrays are owned and the texts borrowed. Every index has been checked. All zero is empty. */
typedef struct gcd_survivors {
    uint64_t duration_ns;  /* For which sampling was asked. */
    uint64_t sampled_ns;   /* The part of it in which samples were taken. */
    uint64_t sample_count; /* With those that have died. */
    uint64_t dropped;      /* Samples that were given up when events were lost. */
    gcd_sampled_frame *frames;
    gcd_survivor *items;
    uint32_t *calls; /* Indexes of frames. */
    size_t frame_count, count, call_count;
} gcd_survivors;

void gcd_survivors_pack(const gcd_survivors *survivors, ep_buffer *out);
/* False when out of memory. A damaged attachment reads as empty. Free the result either way. */
bool gcd_survivors_unpack(ep_cursor packed, gcd_survivors *survivors);
void gcd_survivors_free(gcd_survivors *survivors);

/* Samples of where a process allocated, by type, as a dump carries them in an attachment. They are of
 * all allocations in some stretch of time, not only of the objects that survived. */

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
