/* The marks and the work list of a forked copy, kept apart from the objects: two bits for each 8 bytes of
 * heap, and a stack of fixed size. One bit says that an object has been reached. The other says that it is
 * still to be scanned and found the stack full. Memory comes from mmap, and goes when the copy exits. */
#ifndef GCHEAP_SIDE_MARKS_H
#define GCHEAP_SIDE_MARKS_H

#include "runtime/hosts/builtin/internal.h"

enum {
    GCHEAP_ADDRESS_BITS = sizeof(void *) == 8 ? 48 : 32,
    GCHEAP_REGION_BITS = 28,
    GCHEAP_GRANULE_BITS = 3, /* A header's alignment. */
    GCHEAP_REGION_WORDS = 1 << (GCHEAP_REGION_BITS - GCHEAP_GRANULE_BITS - 6),
    GCHEAP_SIDE_STACK_SIZE = 1 << 16,
};

typedef struct gcheap_region {
    struct gcheap_region *next;
    uintptr_t start;
    size_t spilled_count, cursor;
    uint64_t reached[GCHEAP_REGION_WORDS], spilled[GCHEAP_REGION_WORDS];
} gcheap_region;

typedef struct gcheap_side_marks {
    bool out_of_memory; /* Some objects were then taken as reached, and never scanned. */
    size_t depth, spilled_count;
    gcheap_region *first_region;
    const gcheap_header *stack[GCHEAP_SIDE_STACK_SIZE];
    gcheap_region *regions[1 << (GCHEAP_ADDRESS_BITS - GCHEAP_REGION_BITS)];
} gcheap_side_marks;

/* NULL when out of memory. */
gcheap_side_marks *gcheap_side_marks_new(void);

bool gcheap_side_is_marked(const gcheap_side_marks *marks, const gcheap_header *header);
/* True if the object had not been reached. It is then listed as unscanned. */
bool gcheap_side_mark(gcheap_side_marks *marks, const gcheap_header *header);
/* An unscanned object, or NULL if there is none. */
const gcheap_header *gcheap_side_take(gcheap_side_marks *marks);

#endif
