#include "gcdump/analysis/leaks/patterns.h"

/* Only the end of a path counts: what lies far above a pile says how its owner is reached, not what it is. */
static uint32_t above(const gcd_piles *piles, uint32_t type_path, unsigned steps)
{
    for (; steps > 0 && type_path != 0; steps--)
        type_path = piles->joint.type_paths[type_path].parent;
    return type_path;
}

static bool passes(const gcd_piles *piles, const gcd_pile *pile, unsigned steps_above, const char *names)
{
    uint32_t end = above(piles, pile->container, steps_above + 1);
    for (uint32_t type_path = pile->culprit; type_path != end && type_path != 0;
         type_path = above(piles, type_path, 1))
        if (piles->gains[type_path].role != GCD_ROLE_APPLICATION &&
            gcd_simple_name_in(gcd_joint_name(piles, type_path), names))
            return true;
    return false;
}

static bool hangs_from_root(const gcd_piles *piles, const gcd_pile *pile)
{
    return piles->gains[above(piles, pile->container, 1)].role == GCD_ROLE_NONE;
}

bool gcd_is_in_weak_table(const gcd_piles *piles, const gcd_pile *pile)
{
    uint32_t end = above(piles, pile->container, 1);
    for (uint32_t type_path = pile->culprit; type_path != end && type_path != 0;
         type_path = above(piles, type_path, 1))
        if (piles->joint.type_paths[type_path].field == GCD_FIELD_WEAK_TABLE)
            return true;
    return hangs_from_root(piles, pile) && gcd_root_of(piles, pile->culprit) == GCD_ROOT_WEAK_TABLE;
}

bool gcd_is_weak_table_storage(const gcd_piles *piles, const gcd_pile *pile)
{
    return piles->gains[pile->culprit].role == GCD_ROLE_PLUMBING &&
           passes(piles, pile, 1, "ConditionalWeakTable");
}

bool gcd_is_in_buffer_pool(const gcd_piles *piles, const gcd_pile *pile)
{
    return piles->gains[pile->culprit].role < GCD_ROLE_APPLICATION &&
           passes(piles, pile, 4,
                  "*ArrayPool *ThreadLocalArray SharedArrayPoolPartitions PinnedBlockMemoryPool");
}

static bool awaits_finalizer(const gcd_piles *piles, const gcd_pile *pile)
{
    return hangs_from_root(piles, pile) && gcd_root_of(piles, pile->culprit) == GCD_ROOT_FINALIZER;
}

static bool is_subscribed(const gcd_piles *piles, const gcd_pile *pile)
{
    for (uint32_t type_path = pile->culprit; piles->gains[type_path].pile != GCD_NO_PILE;
         type_path = above(piles, type_path, 1))
        if (piles->gains[type_path].is_delegate && piles->gains[type_path].multiplies)
            return true;
    return false;
}

/* A hand-made event: an array of the framework's delegates. */
static bool is_in_list_of_callbacks(const gcd_piles *piles, const gcd_pile *pile)
{
    for (uint32_t type_path = pile->culprit; piles->gains[type_path].pile != GCD_NO_PILE;
         type_path = above(piles, type_path, 1))
        if (piles->gains[type_path].multiplies &&
            gcd_is_array(gcd_joint_name(piles, above(piles, type_path, 1))) &&
            gcd_simple_name_in(gcd_joint_name(piles, type_path), "Action *EventHandler"))
            return true;
    return false;
}

static bool has_handles(const gcd_piles *piles, const gcd_pile *pile)
{
    return hangs_from_root(piles, pile) && piles->gains[pile->container].multiplies &&
           !piles->joint.type_paths[pile->container].chain &&
           gcd_root_of(piles, pile->culprit) == GCD_ROOT_HANDLE;
}

static bool is_in_collection(const gcd_piles *piles, const gcd_pile *pile)
{
    const char *name = gcd_joint_name(piles, pile->container);
    return gcd_is_whole_collection(name) || (gcd_is_array(name) && pile->container != pile->culprit);
}

static bool is_in_static_collection(const gcd_piles *piles, const gcd_pile *pile)
{
    return is_in_collection(piles, pile) && piles->gains[pile->holder].role == GCD_ROLE_NONE &&
           piles->gains[above(piles, pile->container, 2)].role == GCD_ROLE_NONE &&
           gcd_root_of(piles, pile->culprit) <= GCD_ROOT_THREAD_STATIC;
}

typedef struct rule {
    gcd_pattern pattern;
    bool (*fits)(const gcd_piles *piles, const gcd_pile *pile);
    /* Or else: one of these framework types is in the pile, or at most so many steps above it. */
    const char *names;
    unsigned steps_above;
} rule;

#define EVENT_HANDLER                                                              \
    {                                                                              \
        "event-handler", "event handlers that are never removed",                  \
            "Unsubscribe with -= when the subscriber is done, usually in Dispose." \
    }

/* The first that fits is taken. */
static const rule rules[] = {
    {{"finalizer", "objects waiting for the finalizer thread",
      "Look at that thread's stack (dotnet-stack) for a finalizer that blocks, and dispose of these objects "
      "so that they need none."},
     .fits = awaits_finalizer},
    {{"weak-table", "values in a ConditionalWeakTable",
      "A value lives as long as its key and its table. Remove the entry, let the key go, and keep values "
      "from referring to their table."},
     .fits = gcd_is_in_weak_table},
    {{"async-local", "AsyncLocal state captured with the ExecutionContext",
      "Start long-lived timers, tasks and registrations under ExecutionContext.SuppressFlow(), or clear the "
      "value when the request ends."},
     .names = "*AsyncLocalValueMap ExecutionContext"},
    {{"timer", "timers that are never disposed",
      "A running timer keeps its callback's target alive. Dispose of it with its owner, and cancel a "
      "Task.Delay that is no longer awaited."},
     .names = "TimerQueueTimer"},
    {{"cancellation-registration", "registrations on a long-lived CancellationToken",
      "Dispose of what Register returns, and of each linked CancellationTokenSource."},
     .names = "CallbackNode CancellationCallbackInfo"},
    {EVENT_HANDLER, .fits = is_subscribed},
    {{"di-scope", "disposable services held by a DI scope that never ends",
      "The container keeps each IDisposable that it creates. Resolve it from a scope (CreateScope), and "
      "dispose of the scope."},
     .names = "ServiceProviderEngineScope",
     .steps_above = 1},
    {{"task-continuation", "continuations on a task that never ends",
      "Complete the task, or wait for it with WaitAsync and a token, which removes the continuation."},
     .names = "Task *Promise *TaskContinuation",
     .steps_above = 1},
    {{"queue", "a queue or channel that fills faster than it is read",
      "Check that its consumer is running, and bound it (Channel.CreateBounded) so that producers wait."},
     .names = "Queue ConcurrentQueue PriorityQueue Deque *Channel BlockingCollection"},
    {EVENT_HANDLER, .fits = is_in_list_of_callbacks},
    {{"cache", "cache entries that do not expire", "Give the entries an expiry, or the cache a SizeLimit."},
     .names = "CacheEntry MemoryCacheEntry"},
    {{"gc-handle", "GC handles that are never freed",
      "Call Free for each GCHandle.Alloc, and dispose of each MemoryHandle."},
     .fits = has_handles},
    {{"static-collection", "a static collection",
      "Remove entries when they are done with, or bound it and evict."},
     .fits = is_in_static_collection},
    {{"collection", "a collection in a long-lived object",
      "Remove entries when they are done with, or bound it and evict."},
     .fits = is_in_collection},
};

const gcd_pattern *gcd_pattern_of(const gcd_piles *piles, const gcd_pile *pile)
{
    for (const rule *r = rules; r < rules + EP_COUNT_OF(rules); r++)
        if (r->fits ? r->fits(piles, pile) : passes(piles, pile, r->steps_above, r->names))
            return &r->pattern;
    return NULL;
}
