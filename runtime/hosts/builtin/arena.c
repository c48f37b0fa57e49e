/* The memory under the objects: a jemalloc arena of the heap's own, apart from the process's malloc. */
#include <jemalloc/jemalloc.h>
#include <stdio.h>
#include <sys/mman.h>

#include "runtime/hosts/builtin/internal.h"

/* ASan cannot see into jemalloc, so it is told which blocks are free. */
#if defined(__SANITIZE_ADDRESS__)
#define WITH_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define WITH_ASAN
#endif
#endif
#ifdef WITH_ASAN
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(block, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(block, size) ((void)0)
#endif

/* jemalloc asks for ever larger extents, so a heap of some tens of megabytes has none of this size. */
#define LEAST_HUGE_EXTENT ((size_t)8 << 20)

static extent_hooks_t *standard_hooks;
static extent_hooks_t own_hooks;

/* Marking jumps about the heap, so on huge pages a pause is shorter. */
static void *map_extent(extent_hooks_t *hooks, void *address, size_t size, size_t alignment, bool *zero,
                        bool *commit, unsigned arena)
{
    (void)hooks;
    void *extent = standard_hooks->alloc(standard_hooks, address, size, alignment, zero, commit, arena);
    if (extent && size >= LEAST_HUGE_EXTENT)
        madvise(extent, size, MADV_HUGEPAGE);
    return extent;
}

/* Poison would outlast the mapping, and strike whoever maps those addresses next. */
static bool release_extent(extent_hooks_t *hooks, void *extent, size_t size, bool committed, unsigned arena)
{
    (void)hooks;
    ASAN_UNPOISON_MEMORY_REGION(extent, size);
    return standard_hooks->dalloc(standard_hooks, extent, size, committed, arena);
}

static void destroy_extent(extent_hooks_t *hooks, void *extent, size_t size, bool committed, unsigned arena)
{
    (void)hooks;
    ASAN_UNPOISON_MEMORY_REGION(extent, size);
    standard_hooks->destroy(standard_hooks, extent, size, committed, arena);
}

static void derive_hooks(void)
{
    size_t size = sizeof(extent_hooks_t *);
    if (mallctl("arena.0.extent_hooks", &standard_hooks, &size, NULL, 0) != 0)
        return;
    own_hooks = *standard_hooks;
    own_hooks.alloc = map_extent;
    own_hooks.dalloc = release_extent;
    own_hooks.destroy = destroy_extent;
}

static extent_hooks_t *extent_hooks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, derive_hooks);
    return standard_hooks ? &own_hooks : NULL;
}

bool gcheap_arena_create(unsigned *arena)
{
    extent_hooks_t *hooks = extent_hooks();
    size_t size = sizeof *arena;
    return mallctl("arenas.create", arena, &size, hooks ? &hooks : NULL,
                   hooks ? sizeof(extent_hooks_t *) : 0) == 0;
}

void gcheap_arena_destroy(unsigned arena)
{
    char name[48];
    (void)snprintf(name, sizeof name, "arena.%u.destroy", arena);
    mallctl(name, NULL, NULL, NULL, 0);
}

static size_t arena_statistic(unsigned arena, const char *figure)
{
    char name[64];
    size_t value = 0, size = sizeof value;
    (void)snprintf(name, sizeof name, "stats.arenas.%u.%s", arena, figure);
    return mallctl(name, &value, &size, NULL, 0) == 0 ? value : 0;
}

void gcheap_arena_measure(unsigned arena, uint64_t *committed, uint64_t *allocated)
{
    uint64_t epoch = 1; /* Writing it refreshes the statistics. */
    mallctl("epoch", NULL, NULL, &epoch, sizeof epoch);
    *committed = arena_statistic(arena, "resident");
    *allocated =
        (uint64_t)arena_statistic(arena, "small.allocated") + arena_statistic(arena, "large.allocated");
}

/* jemalloc's automatic caches would mix our blocks with those of other arenas. */
gcheap_allocator gcheap_allocator_open(unsigned arena)
{
    gcheap_allocator allocator = {0};
    size_t size = sizeof allocator.cache;
    allocator.has_cache = mallctl("tcache.create", &allocator.cache, &size, NULL, 0) == 0;
    allocator.flags =
        MALLOCX_ARENA(arena) | (allocator.has_cache ? MALLOCX_TCACHE(allocator.cache) : MALLOCX_TCACHE_NONE);
    return allocator;
}

void gcheap_allocator_close(gcheap_allocator *allocator)
{
    if (allocator->has_cache)
        mallctl("tcache.destroy", NULL, NULL, &allocator->cache, sizeof allocator->cache);
}

void *gcheap_block_new(const gcheap_allocator *allocator, size_t size)
{
    void *block = mallocx(size, allocator->flags);
    if (!block)
        return NULL;
    ASAN_UNPOISON_MEMORY_REGION(block, size);
    return memset(block, 0, size);
}

void gcheap_block_free(const gcheap_allocator *allocator, void *block, size_t size)
{
    ASAN_POISON_MEMORY_REGION(block, size);
    sdallocx(block, size, allocator->flags);
}
