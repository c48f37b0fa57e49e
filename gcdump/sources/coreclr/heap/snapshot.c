#include "gcdump/sources/coreclr/heap/snapshot.h"

#include <stdlib.h>

#include "eventpipe/base/buffer.h"
#include "gcdump/heap/limits.h"

/* A finalizer queue is one array, cut into parts by pointers. The last two parts await finalization. */
enum {
    QUEUE_POINTERS = 7,
    FIRST_AWAITING = 4,
};

void gcd_clr_snapshot_add_root(gcd_clr_snapshot *snapshot, gcd_clr_root root)
{
    if (root.address == 0 || snapshot->failed)
        return;
    if (snapshot->root_count < GCD_MAX_ROOTS &&
        ep_array_reserve(&snapshot->roots, &snapshot->root_capacity, snapshot->root_count + 1, sizeof root))
        snapshot->roots[snapshot->root_count++] = root;
    else
        snapshot->failed = true;
}

static bool read_finalizer_queue(gcd_clr_snapshot *snapshot, gcd_address_space *space, uint64_t queue,
                                 uint64_t *entries_left)
{
    uint64_t parts[QUEUE_POINTERS];
    if (!gcd_space_read(space, queue, parts, sizeof parts))
        return false;
    uint64_t start = parts[FIRST_AWAITING], count = (parts[QUEUE_POINTERS - 1] - start) / 8;
    if (count > *entries_left)
        return false;
    *entries_left -= count;
    for (uint64_t i = 0; i < count && !snapshot->failed; i++) {
        gcd_clr_root root = {.kind = GCD_CLR_ROOT_FINALIZER};
        if (!gcd_space_read(space, start + i * 8, &root.address, sizeof root.address))
            return false;
        gcd_clr_snapshot_add_root(snapshot, root);
    }
    return true;
}

static int by_key(const void *left, const void *right)
{
    const gcd_clr_dependent *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

static int by_start(const void *left, const void *right)
{
    const gcd_clr_context *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static bool check_roots(const gcd_clr_snapshot *snapshot, ep_error *error)
{
    if (snapshot->root_count == GCD_MAX_ROOTS || snapshot->dependent_count == GCD_MAX_ROOTS)
        return ep_fail(error, EP_E_LIMIT, "the heap has more roots than the limit of %u", GCD_MAX_ROOTS);
    return !snapshot->failed || ep_fail_memory(error, "the roots");
}

bool gcd_clr_snapshot_take(gcd_clr_snapshot *snapshot, gcd_clr *clr, const gcd_registers *threads,
                           size_t thread_count, ep_error *error)
{
    gcd_clr_snapshot_free(snapshot);
    if (!gcd_clr_gc_read(clr, &snapshot->gc, error) ||
        !gcd_clr_statics(clr, &snapshot->statics, &snapshot->static_count, error))
        return false;
    gcd_clr_snapshot_handles(snapshot, clr);
    uint64_t entries_left = GCD_MAX_ROOTS;
    for (uint32_t i = 0; i < snapshot->gc.heap_count; i++)
        if (!read_finalizer_queue(snapshot, gcd_clr_space(clr), snapshot->gc.finalizer_queues[i],
                                  &entries_left))
            snapshot->unread_roots = "the finalizer queue";
    if (!gcd_clr_snapshot_threads(snapshot, clr, threads, thread_count, error) ||
        !check_roots(snapshot, error))
        return false;
    if (snapshot->dependents)
        qsort(snapshot->dependents, snapshot->dependent_count, sizeof *snapshot->dependents, by_key);
    if (snapshot->contexts)
        qsort(snapshot->contexts, snapshot->context_count, sizeof *snapshot->contexts, by_start);
    return true;
}

bool gcd_clr_snapshot_finish(gcd_clr_snapshot *snapshot, gcd_clr *clr, ep_error *error)
{
    gcd_clr_snapshot_trace_stacks(snapshot, clr);
    return check_roots(snapshot, error);
}

void gcd_clr_snapshot_free(gcd_clr_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->stack_count; i++)
        free(snapshot->stacks[i].words);
    free(snapshot->stacks);
    free(snapshot->frames);
    free(snapshot->frame_nodes);
    gcd_clr_gc_free(&snapshot->gc);
    free(snapshot->roots);
    free(snapshot->handles.pins);
    free(snapshot->dependents);
    free(snapshot->contexts);
    free(snapshot->statics);
    *snapshot = (gcd_clr_snapshot){0};
}
