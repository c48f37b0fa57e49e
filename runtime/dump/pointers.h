/* Finds the objects that uncertain and interior pointers lead to. The pointers are gathered and sorted, and
 * each object then claims those that fall within it, so memory goes with the distinct pointers and not with
 * the heap. */
#ifndef GCRT_DUMP_POINTERS_H
#define GCRT_DUMP_POINTERS_H

#include "runtime/dump/allocator.h"

typedef struct gcrt_pointer {
    uint64_t address;
    uint64_t object; /* The start of the object that holds the address, or 0. */
} gcrt_pointer;

/* All zero is empty. Add, then sort, then offer every object, then resolve. Free `items` with gcrt_release.
 */
typedef struct gcrt_pointers {
    gcrt_pointer *items;
    size_t count, capacity;
    size_t last_place; /* Where the last object fell among them. */
} gcrt_pointers;

/* False when out of memory. */
bool gcrt_pointers_add(gcrt_pointers *pointers, gcrt_allocator *allocator, uint64_t address);
void gcrt_pointers_sort(gcrt_pointers *pointers);
void gcrt_pointers_offer(gcrt_pointers *pointers, uint64_t object, uint64_t size);

/* The object that starts at the address or, if `interior`, holds it. 0 if there is none. */
uint64_t gcrt_pointers_resolve(const gcrt_pointers *pointers, uint64_t address, bool interior);

#endif
