#include "runtime/hosts/mono/root_ranges.h"

#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A stopped thread may hold the lock, so the ranges cannot be copied during the stop. Instead the stop
 * moves a clock on: ranges that are registered later carry the later time, and ranges that are unregistered
 * later are set aside until the dump is done. The clock is odd while frozen. */
static atomic_uint_fast64_t clock_time;

typedef struct tracked_range {
    gcmono_root_range range;
    uint64_t registered;
    struct tracked_range *next_retired;
} tracked_range;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree; /* Of tracked ranges, by start. */
static tracked_range *retired;
static size_t tracked_count; /* In the tree or retired. */

/* The dump thread's. */
static gcmono_root_range *frozen;
static size_t frozen_count;

/* The roots that have no slot, such as the finalizer queue, come with small made-up addresses. Mono registers
 * those inside its first collection, so they need a place that takes no lock and no malloc. They never change
 * again, and a dump reads them only after that point of its own collection. */
enum {
    MADE_UP_ADDRESSES = 64
};
static gcmono_root_range made_up[MADE_UP_ADDRESSES];

static int compare_starts(const void *left, const void *right)
{
    uintptr_t a = ((const gcmono_root_range *)left)->start, b = ((const gcmono_root_range *)right)->start;
    return (a > b) - (a < b);
}

static void remove_range(uintptr_t start)
{
    const gcmono_root_range key = {.start = start};
    tracked_range *const *node = tfind(&key, &tree, compare_starts);
    if (!node)
        return;
    tracked_range *gone = *node;
    tdelete(&key, &tree, compare_starts);
    uint64_t now = atomic_load(&clock_time);
    if (now % 2 && gone->registered < now) {
        gone->next_retired = retired;
        retired = gone;
    } else {
        free(gone);
        tracked_count--;
    }
}

/* The key of a thread's ranges is its pthread_t. */
static bool is_own_key(const void *key)
{
    return (uintptr_t)key == (uintptr_t)pthread_self();
}

/* A range that is missed for want of memory only leaves its roots without a kind. */
static void on_register(GCMONO_PROFILER, const mono_byte *start, uintptr_t size, MonoGCRootSource source,
                        const void *key, const char *name)
{
    bool pinned = source == MONO_ROOT_SOURCE_GC_HANDLE && name && strstr(name, "Pinned");
    /* A thread registers its own stack. */
    bool is_own_stack = source == MONO_ROOT_SOURCE_STACK && is_own_key(key);
    const gcmono_root_range range = {
        (uintptr_t)start, size, source, pinned, key, is_own_stack ? (uint64_t)syscall(SYS_gettid) : 0};
    if (range.start < MADE_UP_ADDRESSES) {
        made_up[range.start] = range;
        return;
    }
    tracked_range *added = malloc(sizeof *added);
    pthread_mutex_lock(&lock);
    remove_range(range.start);
    if (added) {
        *added = (tracked_range){range, atomic_load(&clock_time), NULL};
        if (tsearch(added, &tree, compare_starts))
            tracked_count++;
        else
            free(added);
    }
    pthread_mutex_unlock(&lock);
}

static void on_unregister(GCMONO_PROFILER, const mono_byte *start)
{
    pthread_mutex_lock(&lock);
    remove_range((uintptr_t)start);
    pthread_mutex_unlock(&lock);
}

void gcmono_ranges_track(MonoProfilerHandle handle)
{
    mono_profiler_set_gc_root_register_callback(handle, on_register);
    mono_profiler_set_gc_root_unregister_callback(handle, on_unregister);
}

/* Under the lock, since twalk passes no argument. */
static struct {
    gcmono_root_range *ranges;
    size_t count, capacity;
} own;

static void copy_if_own(const void *node, VISIT when, GCMONO_UNUSED int depth)
{
    const gcmono_root_range *range = *(gcmono_root_range *const *)node;
    if ((when == postorder || when == leaf) && range->source == MONO_ROOT_SOURCE_THREAD_STATIC &&
        is_own_key(range->key) && own.count < own.capacity)
        own.ranges[own.count++] = *range;
}

size_t gcmono_own_static_ranges(gcmono_root_range *ranges, size_t capacity)
{
    pthread_mutex_lock(&lock);
    own.ranges = ranges;
    own.capacity = capacity;
    own.count = 0;
    twalk(tree, copy_if_own);
    size_t count = own.count;
    own.ranges = NULL;
    pthread_mutex_unlock(&lock);
    return count;
}

/* Mono reports each live value of a ConditionalWeakTable as a root. */
bool gcmono_is_weak_table_slot(const void *slot)
{
    return (uintptr_t)slot < MADE_UP_ADDRESSES &&
           made_up[(uintptr_t)slot].source == MONO_ROOT_SOURCE_EPHEMERON;
}

void gcmono_ranges_freeze(void)
{
    atomic_fetch_or(&clock_time, 1);
}

static void copy_node(const void *node, VISIT when, GCMONO_UNUSED int depth)
{
    const tracked_range *found = *(tracked_range *const *)node;
    if ((when == postorder || when == leaf) && found->registered < atomic_load(&clock_time))
        frozen[frozen_count++] = found->range;
}

static bool copy_frozen_ranges(void)
{
    pthread_mutex_lock(&lock);
    frozen = calloc(tracked_count + 1, sizeof *frozen);
    if (frozen) {
        twalk(tree, copy_node);
        for (const tracked_range *gone = retired; gone; gone = gone->next_retired)
            frozen[frozen_count++] = gone->range;
    }
    pthread_mutex_unlock(&lock);
    if (frozen)
        qsort(frozen, frozen_count, sizeof *frozen, compare_starts);
    return frozen != NULL;
}

static int compare_slot_to_range(const void *key, const void *element)
{
    uintptr_t slot = *(const uintptr_t *)key;
    const gcmono_root_range *range = element;
    return slot < range->start ? -1 : slot - range->start >= range->size;
}

const gcmono_root_range *gcmono_ranges_find(uintptr_t slot)
{
    if (slot < MADE_UP_ADDRESSES)
        return made_up[slot].size ? &made_up[slot] : NULL;
    if (!frozen && !copy_frozen_ranges())
        return NULL;
    return bsearch(&slot, frozen, frozen_count, sizeof *frozen, compare_slot_to_range);
}

void gcmono_ranges_thaw(void)
{
    pthread_mutex_lock(&lock);
    if (atomic_load(&clock_time) % 2)
        atomic_fetch_add(&clock_time, 1);
    while (retired) {
        tracked_range *next = retired->next_retired;
        free(retired);
        tracked_count--;
        retired = next;
    }
    pthread_mutex_unlock(&lock);
    free(frozen);
    frozen = NULL;
    frozen_count = 0;
}
