#include "gcdump/analysis/leaks/patterns.h"

#define EVICT "Remove entries when they are done with, or bound it and evict."

static const gcd_pattern dotnet[GCD_MECHANISM_COUNT] = {
    [GCD_FINALIZER_QUEUE] = {"finalizer", "objects waiting for the finalizer thread",
                             "Look at that thread's stack (dotnet-stack) for a finalizer that blocks, and "
                             "dispose of these objects so that they need none."},
    [GCD_WEAK_TABLE_VALUES] = {"weak-table", "values in a ConditionalWeakTable",
                               "A value lives as long as its key and its table. Remove the entry, let the "
                               "key go, and keep values from referring to their table."},
    [GCD_CAPTURED_CONTEXTS] = {"async-local", "AsyncLocal state captured with the ExecutionContext",
                               "Start long-lived timers, tasks and registrations under "
                               "ExecutionContext.SuppressFlow(), or clear the value when the request ends."},
    [GCD_TIMERS] = {"timer", "timers that are never disposed",
                    "A running timer keeps its callback's target alive. Dispose of it with its owner, and "
                    "cancel a Task.Delay that is no longer awaited."},
    [GCD_REGISTRATIONS] = {"cancellation-registration", "registrations on a long-lived CancellationToken",
                           "Dispose of what Register returns, and of each linked CancellationTokenSource."},
    [GCD_EVENT_HANDLERS] = {"event-handler", "event handlers that are never removed",
                            "Unsubscribe with -= when the subscriber is done, usually in Dispose."},
    [GCD_CALLBACK_LIST] =
        {"event-handler", "callbacks that are never removed",
         "Take the callback out of the list when the subscriber is done, usually in Dispose."},
    [GCD_CHANGE_LISTENERS] = {"event-handler", "OnChange listeners that are never removed",
                              "Dispose of what OnChange returns when the listener is done, or read "
                              "CurrentValue and register none."},
    [GCD_SUBSCRIPTIONS] =
        {"subscription", "subscriptions to an observable that never end",
         "Dispose of what Subscribe returns, or end the subscription with Take or TakeUntil."},
    [GCD_DI_DISPOSABLES] =
        {"di-scope", "disposable services held by a DI scope that never ends",
         "The container keeps each IDisposable that it creates. Resolve it from a scope of its own "
         "(CreateScope, or Autofac's BeginLifetimeScope), and dispose of the scope."},
    [GCD_CONTINUATIONS] =
        {"task-continuation", "continuations on a task that never ends",
         "Complete the task, or wait for it with WaitAsync and a token, which removes the continuation."},
    [GCD_HUNG_METHODS] =
        {"hung-async", "async methods that never resume",
         "Find why what they await never completes: release a semaphore in a finally block, and complete a "
         "task on every path. Give the wait a timeout or a CancellationToken."},
    [GCD_DELAYED_METHODS] =
        {"hung-async", "async methods that wait for a timer",
         "A pending delay keeps its method alive. Give Task.Delay, or the loop around it, a "
         "CancellationToken, and cancel it when the owner is done."},
    [GCD_THREADS] = {"thread", "threads that never end",
                     "Each thread keeps its stack and its locals. See where they wait (dotnet-stack), and "
                     "give each a way to end when its work is done."},
    [GCD_THREAD_LOCALS] = {"thread-local", "ThreadLocal values that are never released",
                           "Dispose of each ThreadLocal with its owner, or share one. With trackAllValues it "
                           "also keeps the values of threads that have ended."},
    [GCD_ACTIVITIES] = {"activity", "activities that are never stopped, each the parent of the next",
                        "Stop or dispose of each Activity that you start, with a using statement."},
    [GCD_ASSEMBLIES] = {"dynamic-assembly", "assemblies that are loaded or emitted again and again",
                        "Their memory is native, and is never freed. Create what emits them once and reuse "
                        "it: an XmlSerializer with extra arguments, a compiled script, a proxy generator."},
    [GCD_LOAD_CONTEXTS] =
        {"load-context", "load contexts that cannot unload",
         "A context unloads only if it is collectible and nothing outside refers to its objects, types or "
         "delegates. Remove the reference on this path before calling Unload."},
    [GCD_INTERNED_STRINGS] =
        {"interned-string", "interned strings",
         "An interned string is never freed. Do not call String.Intern on values that keep changing."},
    [GCD_METRIC_LABELS] = {"metric-labels", "a metric with ever more label values",
                           "Each combination of labels is kept for good. Label with a small fixed set, such "
                           "as the route's template, and never with an id or a raw path."},
    [GCD_TRACKED_ENTITIES] =
        {"ef-change-tracker", "entities tracked by a long-lived EF Core DbContext",
         "Use a new DbContext for each unit of work, query with AsNoTracking, or call ChangeTracker.Clear."},
    [GCD_COMPILED_QUERIES] =
        {"ef-query-cache", "EF Core's cache of compiled queries",
         "Each query with a different constant in it is compiled and cached anew. Pass values as parameters: "
         "capture a variable, or use EF.Parameter, in place of Expression.Constant."},
    [GCD_QUEUE] =
        {"queue", "a queue or channel that fills faster than it is read",
         "Check that its consumer is running, and bound it (Channel.CreateBounded) so that producers wait."},
    [GCD_CACHE_ENTRIES] = {"cache", "cache entries that do not expire",
                           "Give the entries an expiry, or the cache a SizeLimit."},
    [GCD_HANDLES] = {"gc-handle", "GC handles that are never freed",
                     "Call Free for each GCHandle.Alloc, and dispose of each MemoryHandle."},
    [GCD_STATIC_COLLECTION] = {"static-collection", "a static collection", EVICT},
    [GCD_COLLECTION] = {"collection", "a collection in a long-lived object", EVICT},
};

/* Only these can be told from roots, weak tables and the roles that a host states. */
static const gcd_pattern other_runtimes[GCD_MECHANISM_COUNT] = {
    [GCD_FINALIZER_QUEUE] = {"finalizer", "objects waiting to be finalized",
                             "Check that finalizers are being run, and that none blocks."},
    [GCD_WEAK_TABLE_VALUES] = {"weak-table", "values in a weak table",
                               "A value lives as long as its key. Remove the entry, or let the key go."},
    [GCD_EVENT_HANDLERS] = {"event-handler", "handlers that are never removed",
                            "Remove the handler when the subscriber is done."},
    [GCD_HANDLES] = {"gc-handle", "handles that are never freed",
                     "Free each handle that native code takes on these objects."},
    [GCD_STATIC_COLLECTION] = {"static-collection", "a global collection", EVICT},
    [GCD_COLLECTION] = {"collection", "a collection in a long-lived object", EVICT},
};

static const gcd_pattern libraries[GCD_MECHANISM_COUNT] = {
    [GCD_QUEUE] = {"queue", "a library's queue that fills faster than it is read", NULL},
    [GCD_CACHE_ENTRIES] = {"cache", "a library's cache", NULL},
    [GCD_CALLBACK_LIST] = {"event-handler", "callbacks that a library keeps", NULL},
    [GCD_STATIC_COLLECTION] = {"static-collection", "a static collection of a library or the runtime", NULL},
    [GCD_COLLECTION] = {"collection", "a collection of a library or the runtime", NULL},
};

const gcd_pattern *gcd_pattern_of(gcd_mechanism mechanism, bool is_dotnet, bool is_libraries)
{
    const gcd_pattern *pattern = is_libraries && libraries[mechanism].name ? &libraries[mechanism]
                                 : is_dotnet                               ? &dotnet[mechanism]
                                                                           : &other_runtimes[mechanism];
    return pattern->name ? pattern : NULL;
}
