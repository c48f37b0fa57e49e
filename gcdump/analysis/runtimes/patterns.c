#include "gcdump/analysis/runtimes/patterns.h"

#include "eventpipe/base/error.h"

/* The first row that fits gives the label. If its advice does not apply, a later row with no label may give
 * some. A row's lists of types are as for gcd_type_is_among, and each that is
 * given must have a match. */
typedef struct row {
    gcd_pattern pattern;
    const char *in, *by, *with, *without;
    unsigned needs, unless; /* All of the first, and none of the second. */
    unsigned advise_if;     /* One of these, if any is given: the user must be able to follow the advice. */
} row;

#define SHOWS(what) GCD_SHOWS_##what

#define DI_TITLE "disposable services held by a DI scope that never ends"
#define EVICT "Remove entries when they are done with, or bound it and evict."
#define LISTENERS "Microsoft.Extensions/ChangeTrackerDisposable Microsoft.Extensions/ChangeTokenRegistration"
#define REGISTRATIONS "System.Threading/CallbackNode System.Threading/CancellationCallbackInfo"
#define CACHE_ENTRIES "Microsoft.Extensions.Caching/CacheEntry System.Runtime.Caching/MemoryCacheEntry"

static const row rows[] = {
    {{"pool", "idle buffers that ArrayPool keeps for reuse",
      "The pool trims them only at later full collections. Do not rent very large buffers."},
     .needs = SHOWS(POOL),
     .in = "System.Buffers/*ArrayPool* System.Buffers/*ThreadLocalArray System.Buffers/*Partition*"},
    {{"pool", "idle blocks in the server's pool, which keeps its peak",
      "Write large responses in small pieces, and await each write, so that fewer blocks are in use at "
      "once."},
     .needs = SHOWS(POOL),
     .in = "Microsoft.AspNetCore/PinnedBlockMemoryPool System.Buffers/PinnedBlockMemoryPool",
     .by = "Microsoft.AspNetCore/MemoryPoolBlock System.Buffers/MemoryPoolBlock"},
    {{"pool", "a pool, which keeps its peak", NULL}, .needs = SHOWS(POOL)},
    {{"bounded", "a structure of a limited size that is filling", NULL}, .needs = SHOWS(BOUNDED)},

    /* What costs far more than its objects. */
    {{"load-context", "load contexts that cannot unload",
      "A context unloads only if it is collectible and nothing outside refers to its objects, types or "
      "delegates. Remove the reference on this path before calling Unload."},
     .needs = SHOWS(CONTEXTS)},
    {{"dynamic-assembly", "assemblies that are loaded or emitted again and again",
      "Their memory is native, and is never freed. Create what emits them once and reuse it: an "
      "XmlSerializer "
      "with extra arguments, a compiled script, a proxy generator."},
     .needs = SHOWS(ASSEMBLIES)},
    {{"thread", "threads that never end",
      "Each thread keeps its stack and its locals. See where they wait (dotnet-stack), and give each a way "
      "to "
      "end when its work is done."},
     .needs = SHOWS(THREADS) | SHOWS(RISE)},

    /* What the runtime holds. */
    {{"finalizer", "objects waiting for the finalizer thread",
      "Look at that thread's stack (dotnet-stack) for a finalizer that blocks, and dispose of these objects "
      "so "
      "that they need none."},
     .needs = SHOWS(FINALIZER) | SHOWS(DOTNET),
     .advise_if = SHOWS(STAYING) | SHOWS(RISE)},
    {{"finalizer", "objects waiting to be finalized",
      "Check that finalizers are being run, and that none blocks."},
     .needs = SHOWS(FINALIZER),
     .advise_if = SHOWS(STAYING) | SHOWS(RISE)},
    {{"weak-table", "values in a ConditionalWeakTable",
      "A value lives as long as its key and its table. Remove the entry, let the key go, and keep values "
      "from "
      "referring to their table."},
     .needs = SHOWS(WEAK_VALUES) | SHOWS(DOTNET),
     .advise_if = SHOWS(OWN_TYPE)},
    {{"weak-table", "values in a weak table",
      "A value lives as long as its key. Remove the entry, or let the key go."},
     .needs = SHOWS(WEAK_VALUES),
     .advise_if = SHOWS(OWN_TYPE)},
    {{"interned-string", "interned strings",
      "An interned string is never freed. Do not call String.Intern on values that keep changing."},
     .needs = SHOWS(INTERNED) | SHOWS(DOTNET),
     .advise_if = SHOWS(RISE)},

    /* Waits. */
    {{"cancelled-wait", "waits on a channel that have ended, but are still queued",
      "The channel drops cancelled waits only when an item is written. Keep one wait pending, in place of "
      "cancelling it and starting another."},
     .needs = SHOWS(WAITERS) | SHOWS(FINISHED),
     .in = "System.Threading.Channels/*Channel",
     .advise_if = SHOWS(OWN_KEEPER)},
    {{"hung-async", "async methods that wait for a timer",
      "A pending delay keeps its method alive. Give Task.Delay, or the loop around it, a CancellationToken, "
      "and "
      "cancel it when the owner is done."},
     .needs = SHOWS(WAITING) | SHOWS(RISE),
     .by = "System.Threading/TimerQueueTimer",
     .advise_if = SHOWS(OWN_TYPE)},
    {{"hung-async", "async methods that never resume",
      "Find why what they await never completes: release a semaphore in a finally block, and complete a task "
      "on every path. Give the wait a timeout or a CancellationToken."},
     .needs = SHOWS(WAITING) | SHOWS(RISE),
     .advise_if = SHOWS(OWN_TYPE)},

    /* Containers keep what they must dispose of, whatever that holds in turn. */
    {{"di-scope", DI_TITLE,
      "The container keeps each IDisposable that it creates. Resolve it from a scope of its own "
      "(CreateScope), "
      "and dispose of the scope."},
     .in = "Microsoft.Extensions.DependencyInjection/ServiceProviderEngineScope",
     .needs = SHOWS(GROWTH)},
    {{"di-scope", DI_TITLE,
      "The container keeps each IDisposable that it creates. Resolve it from a scope of its own "
      "(BeginLifetimeScope), and dispose of the scope."},
     .in = "Autofac/Disposer",
     .needs = SHOWS(GROWTH),
     .advise_if = SHOWS(OWN_TYPE)},
    {{"di-scope", "components that Windsor tracks until they are released",
      "Call Release for each component that you resolve, on the container or on the factory that made it."},
     .in = "Castle.MicroKernel/*ReleasePolicy",
     .needs = SHOWS(GROWTH),
     .advise_if = SHOWS(OWN_TYPE)},
    {{"di-scope", DI_TITLE, "Resolve them from a scope that lasts for one unit of work, and dispose of it."},
     .in = "SimpleInjector/*Scope DryIoc/Scope Lamar/Container Lamar/Scope Unity/LifetimeContainer",
     .needs = SHOWS(GROWTH),
     .advise_if = SHOWS(OWN_TYPE)},
    {{"queue", "writers that wait for room in a full channel",
      "Check that its consumer is running, and await each write, so that the producer slows down."},
     .by = "System.Threading.Channels/VoidAsyncOperationWithData System.Threading.Channels/BlockedWrite*",
     .unless = SHOWS(FINISHED),
     .advise_if = SHOWS(OWN_KEEPER)},
    {{"queue", "a queue or channel that fills faster than it is read",
      "Check that its consumer is running, and bound it (Channel.CreateBounded) so that producers wait."},
     .in =
         "System.Collections/*Queue System.Collections/BlockingCollection System.Threading.Channels/*Channel",
     .needs = SHOWS(RISE),
     .unless = SHOWS(WAITERS) | SHOWS(FINISHED),
     .without = "System.Collections/WorkStealingQueue",
     .advise_if = SHOWS(OWN_KEEPER)},

    /* Subscriptions. */
    {{"event-handler", "OnChange listeners that are never removed",
      "Dispose of what OnChange returns when the listener is done, or read CurrentValue and register none."},
     .with = LISTENERS,
     .by = LISTENERS " " REGISTRATIONS,
     .advise_if = SHOWS(OWN_TYPE)},
    {{"event-handler", "configuration and options that are built again and again",
      "Each listens for changes on something that outlives it. Build the configuration, or the service "
      "provider "
      "that has it, once and reuse it."},
     .needs = SHOWS(RISE),
     .unless = SHOWS(OWN_TYPE),
     .by = REGISTRATIONS,
     .with =
         "Microsoft.Extensions.Options/OptionsMonitor Microsoft.Extensions.Configuration/ConfigurationRoot "
         "Microsoft.Extensions.Configuration/*ConfigurationProvider"},
    {{"cancellation-registration", "registrations on a long-lived CancellationToken",
      "Dispose of what Register returns, and of each linked CancellationTokenSource."},
     .by = REGISTRATIONS,
     .advise_if = SHOWS(OWN_CALLBACK)},
    {{"timer", "calls of Task.Delay that are still pending",
      "Whoever starts a delay must cancel it once it is no longer awaited. For a timeout, WaitAsync does "
      "that."},
     .by = "System.Threading/TimerQueueTimer",
     .with = "System.Threading.Tasks/DelayPromise*",
     .advise_if = SHOWS(RISE)},
    {{"timer", "timers that are never disposed",
      "A running timer keeps its callback's target alive. Dispose of it with its owner, and cancel a "
      "Task.Delay "
      "that is no longer awaited."},
     .by = "System.Threading/TimerQueueTimer",
     .advise_if = SHOWS(OWN_CALLBACK)},
    {{"event-handler", "event handlers that are never removed",
      "Unsubscribe with -= when the subscriber is done, usually in Dispose."},
     .needs = SHOWS(EVENT) | SHOWS(DOTNET),
     .advise_if = SHOWS(OWN_CALLBACK)},
    {{"event-handler", "handlers that are never removed", "Remove the handler when the subscriber is done."},
     .needs = SHOWS(EVENT),
     .advise_if = SHOWS(OWN_CALLBACK)},
    {{"event-handler", "callbacks that are never removed",
      "Take the callback out of the list when the subscriber is done, usually in Dispose."},
     .needs = SHOWS(CALLBACKS),
     .advise_if = SHOWS(OWN_FIELD)},
    {{"subscription", "subscriptions to an observable that never end",
      "Dispose of what Subscribe returns, or end the subscription with Take or TakeUntil."},
     .by = "System.Reactive/SubjectDisposable System.Reactive/*Observer System.Diagnostics/*Subscription",
     .advise_if = SHOWS(OWN_TYPE) | SHOWS(OWN_HOLDER)},
    {{"task-continuation", "continuations on a task that never ends",
      "Complete the task, or wait for it with WaitAsync and a token, which removes the continuation."},
     .in = "System.Threading.Tasks/Task System.Threading.Tasks/*Promise*",
     .by = "System/*Continuation* System/Action System/*Promise* System/*Task* System/*StateMachineBox",
     .advise_if = SHOWS(OWN_CALLBACK)},

    {{"socket", "sockets that stay open, each with an operation pending",
      "A pending read keeps its connection alive, though nothing else refers to it. Dispose of each "
      "connection that you abandon."},
     .by = "System.Net.Sockets/SocketAsyncContext",
     .needs = SHOWS(GROWTH),
     .advise_if = SHOWS(OWN_TYPE)},

    /* State that travels with the work. */
    {{"async-local", "AsyncLocal state captured with the ExecutionContext",
      "Start long-lived timers, tasks and registrations under ExecutionContext.SuppressFlow(), or clear the "
      "value when the request ends."},
     .by = "System.Threading/ExecutionContext System.Threading/*AsyncLocalValueMap",
     .advise_if = SHOWS(OWN_TYPE)},
    {{"concurrent-bag", "ConcurrentBags that their own items keep alive",
      "Each thread keeps a bag's items until the bag is collected, which an item that refers back to it "
      "prevents. "
      "Clear the bag when its owner is done, or use a ConcurrentQueue."},
     .by = "System.Threading/LinkedSlot",
     .with = "System.Collections/ConcurrentBag",
     .advise_if = SHOWS(OWN_CALLBACK)},
    {{"thread-local", "ThreadLocal values that are never released",
      "Dispose of each ThreadLocal with its owner, or share one. With trackAllValues it also keeps the "
      "values "
      "of threads that have ended."},
     .by = "System.Threading/LinkedSlot",
     .without = "System.Collections/WorkStealingQueue",
     .advise_if = SHOWS(OWN_CALLBACK)},
    {{"activity", "activities that are never stopped, each the parent of the next",
      "Stop or dispose of each Activity that you start, with a using statement."},
     .by = "System.Diagnostics/Activity",
     .needs = SHOWS(CHAIN)},

    /* Libraries. */
    {{"ef-query-cache", "EF Core's cache of compiled queries",
      "Each query with a different constant in it is compiled and cached anew. Pass values as parameters: "
      "capture a variable, or use EF.Parameter, in place of Expression.Constant."},
     .by = CACHE_ENTRIES,
     .advise_if = SHOWS(RISE),
     .with = "Microsoft.EntityFrameworkCore/*CompiledQueryCacheKey "
             "Microsoft.EntityFrameworkCore/CommandCacheKey"},
    {{"ef-change-tracker", "entities tracked by a long-lived EF Core DbContext",
      "Use a new DbContext for each unit of work, query with AsNoTracking, or call ChangeTracker.Clear."},
     .in = "Microsoft.EntityFrameworkCore/StateManager Microsoft.EntityFrameworkCore/*Map",
     .with = "Microsoft.EntityFrameworkCore/InternalEntityEntry",
     .needs = SHOWS(GROWTH)},
    {{"metric-labels", "a metric with ever more label values",
      "Each combination of labels is kept for good. Label with a small fixed set, such as the route's "
      "template, "
      "and never with an id or a raw path."},
     .in = "Prometheus/Counter Prometheus/Gauge Prometheus/Histogram Prometheus/Summary "
           "Prometheus/ManagedLifetime* OpenTelemetry/AggregatorStore "
           "System.Diagnostics.Metrics/InstrumentState",
     .needs = SHOWS(RISE)},
    {{"cache", "entries of a MemoryCache that have not expired yet", NULL},
     .by = CACHE_ENTRIES,
     .needs = SHOWS(EXPIRY)},
    {{"cache", "the entries of a MemoryCache",
      "Unless the entries have an expiry or the cache a SizeLimit, give them one."},
     .by = CACHE_ENTRIES,
     .needs = SHOWS(GROWTH),
     .advise_if = SHOWS(OWN_TYPE) | SHOWS(OWN_HOLDER) | SHOWS(SERVICE)},

    {{"gc-handle", "GC handles that are never freed",
      "Call Free for each GCHandle.Alloc, and dispose of each MemoryHandle."},
     .needs = SHOWS(HANDLES) | SHOWS(DOTNET),
     .advise_if = SHOWS(OWN_CALLBACK)},
    {{"gc-handle", "handles that are never freed",
      "Free each handle that native code takes on these objects."},
     .needs = SHOWS(HANDLES)},
    {{"static-collection", "a static collection", EVICT},
     .needs = SHOWS(COLLECTION) | SHOWS(STATIC) | SHOWS(GROWTH),
     .advise_if = SHOWS(OWN_FIELD)},
    {{"collection", "a collection in a long-lived object", EVICT},
     .needs = SHOWS(COLLECTION) | SHOWS(GROWTH),
     .advise_if = SHOWS(OWN_FIELD)},
    /* One dump cannot tell these from a table that is meant to be large. */
    {{"static-collection", "a static collection", NULL}, .needs = SHOWS(COLLECTION) | SHOWS(STATIC)},
    {{"collection", "a collection in a long-lived object", NULL}, .needs = SHOWS(COLLECTION)},

    /* What the user can do about entries that a library made. */
    {{.advice =
          "These are done with, and a library's code still holds them. Unless your code skips a cleanup that "
          "the library asks for, the fault is the library's: try its latest version, and report it if that "
          "leaks too."},
     .needs = SHOWS(SPENT_BY_LIBRARY) | SHOWS(RISE),
     .unless = SHOWS(OWN_CALLBACK) | SHOWS(OWN_FIELD)},
    {{.advice =
          "The library notes each new object of some kind by a weak reference, which stays when the object "
          "has gone. Create those objects once and reuse them; the reference's type may name them."},
     .needs = SHOWS(COLLECTION) | SHOWS(RISE),
     .unless = SHOWS(OWN_KEEPER),
     .by = "System/WeakReference"},
};

static bool has_any(const gcd_runtime *runtime, gcd_type_list types, const char *list)
{
    for (size_t i = 0; i < types.count; i++)
        if (gcd_type_is_among(runtime, types.items[i], list))
            return true;
    return false;
}

static bool fits(const gcd_runtime *runtime, const gcd_pattern_clues *clues, const row *r)
{
    return (clues->seen & (r->needs | r->unless)) == r->needs &&
           (!r->in || has_any(runtime, clues->in, r->in)) && (!r->by || has_any(runtime, clues->by, r->by)) &&
           (!r->with || has_any(runtime, clues->with, r->with)) && !has_any(runtime, clues->by, r->without) &&
           !has_any(runtime, clues->in, r->without);
}

bool gcd_match_pattern(const gcd_runtime *runtime, const gcd_pattern_clues *clues, gcd_pattern *pattern)
{
    *pattern = (gcd_pattern){0};
    for (const row *r = rows; r < rows + EP_COUNT_OF(rows) && !pattern->advice; r++) {
        if (!pattern->name == !r->pattern.name || !fits(runtime, clues, r))
            continue;
        if (r->pattern.name)
            *pattern = r->pattern;
        pattern->advice = !r->advise_if || clues->seen & r->advise_if ? r->pattern.advice : NULL;
    }
    return pattern->name != NULL;
}
