/* What each type of a heap is, as far as analysis cares. What the producer stated comes first, and the
 * runtime's table fills in the rest. Nothing outside this folder looks at the spelling of a type's name. */
#ifndef GCD_MEANING_H
#define GCD_MEANING_H

#include "gcdump/heap/graph.h"

typedef enum gcd_type_shape {
    GCD_SHAPE_NONE,       /* Not an object's type. */
    GCD_SHAPE_PART,       /* Only holds others: an array of references, a collection's node, a delegate. */
    GCD_SHAPE_COLLECTION, /* A collection as a program declares it. */
    GCD_SHAPE_DATA,       /* A string, a box or an array of numbers. */
    GCD_SHAPE_GENERATED,  /* Written by the compiler, as a closure is. */
    GCD_SHAPE_OBJECT,
} gcd_type_shape;

/* The part that a type plays in a mechanism of the runtime or of a well-known library. */
typedef enum gcd_construct {
    GCD_IS_ORDINARY,
    GCD_IS_MAP,
    GCD_IS_QUEUE,
    GCD_IS_LINKED_LIST,
    GCD_IS_LIST_NODE,
    GCD_IS_OBJECT_ARRAY, /* Also what the runtime keeps statics, literals and invocation lists in. */
    GCD_IS_INVOCATION_LIST,
    GCD_IS_WEAK_TABLE,
    GCD_IS_TIMER,
    GCD_IS_TIMER_QUEUE,
    GCD_IS_CANCELLATION_CALLBACK,
    GCD_IS_CANCELLATION_LIST,
    GCD_IS_EXECUTION_CONTEXT,
    GCD_IS_TASK,
    GCD_IS_CONTINUATION, /* Stands between what is awaited and the method that waits. */
    GCD_IS_ASYNC_METHOD,
    GCD_IS_THREAD,
    GCD_IS_WORKER, /* There is one for each thread of the runtime's pool. */
    GCD_IS_THREAD_LOCAL,
    GCD_IS_THREAD_LOCAL_SLOT,
    GCD_IS_SLOT_ARRAY, /* A thread's array of those. */
    GCD_IS_ASSEMBLY,
    GCD_IS_LOADER, /* Lives as long as a collectible assembly is in use. */
    GCD_IS_LOAD_CONTEXT,
    GCD_IS_LISTED_CONTEXT, /* There is one for each load context that has not been told to unload. */
    GCD_IS_DI_CONTAINER,
    GCD_IS_DI_SCOPE,
    GCD_IS_DI_SINGLETON_SLOT,
} gcd_construct;

enum {
    GCD_MEANS_ARRAY = 1 << 0,
    GCD_MEANS_STRING = 1 << 1,
    GCD_MEANS_DELEGATE = 1 << 2,
    GCD_MEANS_HANDLER = 1 << 3,      /* A delegate type that events commonly have. */
    GCD_MEANS_OWNS_NATIVE = 1 << 4,  /* It has a finalizer, or wraps a handle. */
    GCD_MEANS_COLLECTIBLE = 1 << 5,  /* Its assembly can be unloaded. */
    GCD_MEANS_BUILT_IN = 1 << 6,     /* The runtime's own, whatever its name. */
    GCD_MEANS_FOLLOWS_LOAD = 1 << 7, /* There is one for each connection, request or work item. */
    GCD_MEANS_POOL = 1 << 8,         /* It keeps objects for reuse. */
    GCD_MEANS_REFLECTION = 1 << 9,   /* It describes loaded code. */
    GCD_MEANS_DI = 1 << 10,          /* Part of a dependency-injection container. */
    GCD_MEANS_CALLBACK = 1 << 11,    /* It holds whoever waits to be called, and does not own them. */
    GCD_MEANS_BOUNDED = 1 << 12,     /* A cache or a queue that always has a limit. */
    GCD_MEANS_TRACING = 1 << 13,     /* Made when a trace starts, as one does for a dump by events. */
    GCD_MEANS_CORE = 1 << 14,        /* Of the runtime's most basic libraries. */
    GCD_MEANS_WEAK = 1 << 15,        /* Its finalizer frees a weak handle, and nothing else. */
};

typedef struct gcd_meaning {
    gcd_type_shape shape : 8;
    gcd_construct construct : 8;
    unsigned flags : 16;
} gcd_meaning;

typedef struct gcd_runtime gcd_runtime;

/* The table for the runtime that the heap's producer named. Never NULL. */
const gcd_runtime *gcd_runtime_of(const gcd_graph *graph);
/* Whether advice may speak of .NET's classes and tools. */
bool gcd_runtime_is_dotnet(const gcd_runtime *runtime);

/* By type; the caller frees the array. NULL when out of memory. */
gcd_meaning *gcd_meanings_of(const gcd_graph *graph, const gcd_runtime *runtime);

/* Whether the type is among some that are written as "System.Threading/Timer Autofac/Disposer": a namespace,
 * and a simple name as for gcd_span_in. The list may be NULL. */
bool gcd_type_is_among(const gcd_runtime *runtime, const gcd_type *type, const char *list);

static inline bool gcd_only_holds(gcd_meaning meaning)
{
    return meaning.shape == GCD_SHAPE_PART || meaning.shape == GCD_SHAPE_COLLECTION;
}

/* Whether its type says something of where an object belongs. Strings and lists occur everywhere. */
static inline bool gcd_is_distinctive(gcd_meaning meaning)
{
    return meaning.shape > GCD_SHAPE_DATA;
}

/* Whether anyone may have such an object, so that it says nothing of whose structure it is in. */
static inline bool gcd_is_core(gcd_meaning meaning)
{
    return !gcd_is_distinctive(meaning) || meaning.flags & (GCD_MEANS_CORE | GCD_MEANS_BUILT_IN);
}

#endif
