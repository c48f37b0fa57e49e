/* What the names of .NET's class library, and of libraries that many services use, mean. It serves CoreCLR,
 * NativeAOT, .NET Framework and Mono. */
#include <stdlib.h>

#include "eventpipe/base/error.h"
#include "gcdump/analysis/runtimes/process_counts.h"
#include "gcdump/analysis/runtimes/table.h"

#define SHAPED(shape, construct, flags)              \
    {                                                \
        GCD_SHAPE_##shape, GCD_IS_##construct, flags \
    }
#define IS(construct) SHAPED(NONE, construct, 0)
#define FLAGS(flags) SHAPED(NONE, ORDINARY, flags)
#define DELEGATE (GCD_MEANS_DELEGATE | GCD_MEANS_CALLBACK)

static const gcd_type_row rows[] = {
    {"System", "String", SHAPED(DATA, ORDINARY, GCD_MEANS_STRING)},
    {"System",
     "Byte SByte Char Boolean Int16 Int32 Int64 UInt16 UInt32 UInt64 IntPtr Single Double Decimal Guid "
     "DateTime",
     SHAPED(DATA, ORDINARY, 0)},

    /* Collections. */
    {"System.Collections", "LinkedList", SHAPED(COLLECTION, LINKED_LIST, 0)},
    {"System.Collections", "LinkedListNode", SHAPED(PART, LIST_NODE, 0)},
    {"System.Collections", "*Dictionary Hashtable", SHAPED(COLLECTION, MAP, 0)},
    {"System.Collections", "Queue ConcurrentQueue PriorityQueue Deque BlockingCollection",
     SHAPED(COLLECTION, QUEUE, 0)},
    {"System.Threading.Channels", "BoundedChannel", FLAGS(GCD_MEANS_BOUNDED)},
    {"System.Threading.Channels", "*Channel", SHAPED(PART, QUEUE, 0)},
    {"System", "*AsyncOperation TaskNode", SHAPED(PART, CONTINUATION, GCD_MEANS_CALLBACK)},
    {"System", "CallbackNode CancellationCallbackInfo",
     SHAPED(PART, CANCELLATION_CALLBACK, GCD_MEANS_CALLBACK)},
    {"System", "ConditionalWeakTable", SHAPED(PART, WEAK_TABLE, 0)},
    {"System.Collections", "*Node *Link *Entry *Bucket *Segment Tables", SHAPED(PART, ORDINARY, 0)},
    {"System.Collections", NULL, SHAPED(COLLECTION, ORDINARY, 0)},
    {"System.Reactive", "ImmutableList", SHAPED(PART, ORDINARY, 0)},
    {"System.Threading.Channels", NULL, SHAPED(PART, ORDINARY, 0)},
    {"System", "Node Tables Entry *Segment Container Tuple ValueTuple StrongBox Lazy WeakReference Object",
     SHAPED(PART, ORDINARY, 0)},
    {"System", "Action *EventHandler", SHAPED(PART, ORDINARY, DELEGATE | GCD_MEANS_HANDLER)},
    {"System", "Func Predicate TimerCallback WaitCallback ContextCallback AsyncCallback MulticastDelegate",
     SHAPED(PART, ORDINARY, DELEGATE)},

    /* Threads and tasks. */
    {"System.Threading", "TimerQueueTimer", SHAPED(NONE, TIMER, GCD_MEANS_CALLBACK)},
    {"System.Threading", "TimerQueue", IS(TIMER_QUEUE)},
    {"System.Threading", "Registrations CallbackPartition", IS(CANCELLATION_LIST)},
    {"System.Threading", "ExecutionContext *AsyncLocalValueMap", IS(EXECUTION_CONTEXT)},
    {"System.Runtime.CompilerServices", "*StateMachineBox Continuation",
     SHAPED(NONE, ASYNC_METHOD, GCD_MEANS_CALLBACK)},
    {"System.Threading.Tasks", "Task *Promise *PromiseWithCancellation", IS(TASK)},
    {"System", "*TaskContinuation ValueTaskSourceContinuation",
     SHAPED(NONE, CONTINUATION, GCD_MEANS_CALLBACK)},
    {"System.Threading", "Thread InternalThread", IS(THREAD)},
    {"System.Threading", "ThreadLocal", IS(THREAD_LOCAL)},
    {"System.Threading", "LinkedSlot LinkedSlotVolatile", SHAPED(PART, THREAD_LOCAL_SLOT, 0)},
    {"System.Threading", "ThreadPoolWorkQueueThreadLocals", IS(WORKER)},
    {"System.Threading", "ThreadPoolWorkQueue* WorkStealingQueue", FLAGS(GCD_MEANS_FOLLOWS_LOAD)},

    /* Loaded code, and native resources. */
    {"System.Reflection", "RuntimeAssembly MonoAssembly *AssemblyBuilder", IS(ASSEMBLY)},
    {"System.Reflection", "LoaderAllocator", IS(LOADER)},
    {"System.Runtime.Loader", "*AssemblyLoadContext", IS(LOAD_CONTEXT)},
    {"System.Reflection", NULL, FLAGS(GCD_MEANS_REFLECTION)},
    {"System", "RuntimeType* MemberInfoCache Signature RuntimeMethod* RuntimeField* MonoType",
     FLAGS(GCD_MEANS_REFLECTION)},
    {"System", "WeakReference", FLAGS(GCD_MEANS_WEAK)},
    {"System", "Safe*Handle FileStream Socket Bitmap", FLAGS(GCD_MEANS_OWNS_NATIVE)},
    {"Microsoft.Win32.SafeHandles", NULL, FLAGS(GCD_MEANS_OWNS_NATIVE)},

    /* Connections, requests and pools. */
    {"System.Net.Sockets", NULL, FLAGS(GCD_MEANS_FOLLOWS_LOAD)},
    {"System.IO.Pipelines", NULL, FLAGS(GCD_MEANS_FOLLOWS_LOAD)},
    {"System.Net.Http", "HttpConnection Http2Connection Http2Stream Http3Connection",
     FLAGS(GCD_MEANS_FOLLOWS_LOAD)},
    {"Microsoft.AspNetCore.Server",
     "*Connection *ConnectionReference *Stream Socket* *ConnectionManager IOQueue",
     FLAGS(GCD_MEANS_FOLLOWS_LOAD)},
    {"Microsoft.AspNetCore.Http", "DefaultHttpContext", FLAGS(GCD_MEANS_FOLLOWS_LOAD)},
    {"System.Buffers", "*Partition *Partitions *LockedStack*", SHAPED(PART, ORDINARY, GCD_MEANS_POOL)},
    {"System.Buffers", "*ArrayPool* *ThreadLocalArray", FLAGS(GCD_MEANS_POOL)},
    {"System.Net.Http", "HttpConnectionPool", FLAGS(GCD_MEANS_POOL)},
    {"System.Text.Json", "ThreadLocalState PooledByteBufferWriter", FLAGS(GCD_MEANS_POOL)},
    {"Microsoft", "*Pool MemoryPoolBlock RecyclableMemoryStreamManager", FLAGS(GCD_MEANS_POOL)},
    {"Npgsql", "PoolingDataSource", FLAGS(GCD_MEANS_POOL)},
    {"Polly", "*Pool", FLAGS(GCD_MEANS_POOL)},
    {"BitFaster", "*Lru *Lfu *LruCore", FLAGS(GCD_MEANS_BOUNDED)},
    {"Microsoft", "*LruCache *LRUCache", FLAGS(GCD_MEANS_BOUNDED)},
    {"Orleans", "LRU Lru* *LruCache", FLAGS(GCD_MEANS_BOUNDED)},
    {"System.Diagnostics.Tracing", NULL, FLAGS(GCD_MEANS_TRACING)},

    /* Dependency injection. */
    {"Microsoft.Extensions.DependencyInjection", "ServiceProvider", IS(DI_CONTAINER)},
    {"Microsoft.Extensions.DependencyInjection", "ServiceProviderEngineScope", IS(DI_SCOPE)},
    {"Microsoft.Extensions.DependencyInjection", "ConstructorCallSite FactoryCallSite ConstantCallSite",
     IS(DI_SINGLETON_SLOT)},
    {"Microsoft.Extensions.DependencyInjection.ServiceLookup", NULL, FLAGS(GCD_MEANS_DI)},
    {"Microsoft.Extensions.DependencyInjection",
     "ServiceProvider* *CallSite* ServiceAccessor ServiceDescriptor", FLAGS(GCD_MEANS_DI)},
    {"Autofac", "Container", IS(DI_CONTAINER)},
    {"Autofac", "LifetimeScope", IS(DI_SCOPE)},
    {"Autofac", "ProvidedInstanceActivator", IS(DI_SINGLETON_SLOT)},
    {"Autofac", NULL, FLAGS(GCD_MEANS_DI)},
    {"SimpleInjector", "Singleton*Registration SingletonRegistration", IS(DI_SINGLETON_SLOT)},
    {"SimpleInjector", NULL, FLAGS(GCD_MEANS_DI)},
    {"DryIoc", NULL, FLAGS(GCD_MEANS_DI)},
    {"Castle.MicroKernel", NULL, FLAGS(GCD_MEANS_DI)},
};

static const gcd_whole_name whole_names[] = {
    {"System.Object[]", GCD_IS_OBJECT_ARRAY},
    {"System.Delegate[]", GCD_IS_INVOCATION_LIST},
    {"System.Delegate+Wrapper[]", GCD_IS_INVOCATION_LIST},
    {"System.WeakReference<System.Runtime.Loader.AssemblyLoadContext>", GCD_IS_LISTED_CONTEXT},
};

const gcd_runtime gcd_dotnet_runtime = {
    .is_dotnet = true,
    .rows = rows,
    .row_count = EP_COUNT_OF(rows),
    .whole_names = whole_names,
    .whole_name_count = EP_COUNT_OF(whole_names),
    .marks = "System",
    .generated = "<* []*", /* dotnet-gcdump spells "<>c" as "[]c". */
    .core_scopes = "System Mono Microsoft.Win32 Microsoft.CSharp Internal",
    .library_scopes =
        "System.Reactive System.Threading.RateLimiting System.Threading.Tasks.Dataflow "
        "Microsoft Akka Amazon AutoMapper Autofac AWSSDK Azure BouncyCastle Castle Confluent "
        "CsvHelper Dapper Datadog DotNetty DryIoc Elastic Elasticsearch FluentValidation FSharp Google "
        "GraphQL Grpc "
        "Hangfire HotChocolate Humanizer Lamar LazyCache LiteDB log4net MailKit Mapster Marten MassTransit "
        "MediatR "
        "MessagePack MimeKit MongoDB Moq MySql MySqlConnector NATS Nest NewRelic Newtonsoft NHibernate "
        "Ninject Nito "
        "NLog NodaTime Npgsql NServiceBus NSubstitute NUnit nunit OpenTelemetry Oracle Orleans Polly "
        "Prometheus "
        "ProtoBuf protobuf-net Quartz RabbitMQ Refit RestSharp Sentry Serilog SimpleInjector SixLabors "
        "SkiaSharp "
        "SQLitePCL SQLitePCLRaw StackExchange StructureMap Swashbuckle testhost Unity Xunit xunit YamlDotNet "
        "Yarp "
        "ZiggyCreatures",
    .core_modules = "System mscorlib",
    .core_libraries = "System.Private.CoreLib System.Collections System.Threading mscorlib",
    .vendor_prefixes = "System Microsoft",
};

/* Another language's host may borrow the names of the class library, and they then mean the same. */
const gcd_runtime gcd_other_runtime = {
    .rows = rows,
    .row_count = EP_COUNT_OF(rows),
    .whole_names = whole_names,
    .whole_name_count = EP_COUNT_OF(whole_names),
    .core_scopes = "System",
    .core_libraries = "System.Collections System.Threading",
    .vendor_prefixes = "System",
};

/* What the heap shows of its process. */

enum {
    OTHER,
    THREAD,
    ASSEMBLY,
    LISTED_CONTEXT,
    COLLECTIBLE_CONTEXT,
    DYNAMIC_METHOD,
    KIND_COUNT,
};

static const char *const names[KIND_COUNT] = {
    [THREAD] = "System.Threading.Thread",
    [ASSEMBLY] = "System.Reflection.RuntimeAssembly",
    [LISTED_CONTEXT] = "System.WeakReference<System.Runtime.Loader.AssemblyLoadContext>",
    [COLLECTIBLE_CONTEXT] = "System.Reflection.LoaderAllocator",
    [DYNAMIC_METHOD] = "System.Reflection.Emit.DynamicMethod",
};

bool gcd_count_process_objects(const gcd_graph *graph, gcd_process_counts *counts)
{
    uint8_t *kinds = calloc((size_t)graph->type_count + 1, 1);
    if (!kinds)
        return false;
    for (uint32_t type = 0; type < graph->type_count; type++)
        for (unsigned kind = THREAD; kind < KIND_COUNT; kind++)
            if (strcmp(graph->types[type].name, names[kind]) == 0)
                kinds[type] = (uint8_t)kind;
    uint64_t found[KIND_COUNT] = {0};
    for (gcd_node node = 0; node < graph->node_count; node++)
        if (kinds[graph->node_types[node]] != OTHER)
            found[kinds[graph->node_types[node]]]++;
    free(kinds);
    /* The runtime lists a context until it is told to unload, and keeps its allocator until it has. The
     * default context has no such allocator, and is listed only once the program asks for it. */
    uint64_t with_default = found[ASSEMBLY] ? found[COLLECTIBLE_CONTEXT] + 1 : 0;
    *counts = (gcd_process_counts){
        found[THREAD], found[ASSEMBLY],
        found[LISTED_CONTEXT] > with_default ? found[LISTED_CONTEXT] : with_default, found[DYNAMIC_METHOD]};
    return true;
}
