/* Stands in for runtime/hosts/builtin/arena.c in the build with musl, for which Debian has no jemalloc. */
#include <stdlib.h>

#include "runtime/hosts/builtin/internal.h"

bool gcheap_arena_create(unsigned *arena)
{
    *arena = 0;
    return true;
}

void gcheap_arena_destroy(unsigned arena)
{
    (void)arena;
}

void gcheap_arena_measure(unsigned arena, uint64_t *committed, uint64_t *allocated)
{
    (void)arena;
    *committed = *allocated = 0;
}

gcheap_allocator gcheap_allocator_open(unsigned arena)
{
    (void)arena;
    return (gcheap_allocator){0};
}

void gcheap_allocator_close(gcheap_allocator *allocator)
{
    (void)allocator;
}

void *gcheap_block_new(const gcheap_allocator *allocator, size_t size)
{
    (void)allocator;
    return calloc(1, size);
}

void gcheap_block_free(const gcheap_allocator *allocator, void *block, size_t size)
{
    (void)allocator, (void)size;
    free(block);
}
