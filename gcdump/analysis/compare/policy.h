/* Every threshold of the search for leaks, with its reason. "Gain" is from the first dump to the last. */
#ifndef GCD_POLICY_H
#define GCD_POLICY_H

#include <stddef.h>

/* What a candidate must gain. */
typedef struct gcd_least_gain {
    double objects, bytes;
} gcd_least_gain;

typedef struct gcd_leak_policy {
    /* Trends. */
    double rise;         /* Of the gain: a smaller change in an interval is jitter. */
    double late_rate;    /* Of the mean rate, in the last third: below it, a cache is levelling off. */
    double steady_rate;  /* Of the mean rate, in each interval: a leak follows the work, which is even. */
    double cache_rate;   /* The same at the end, for a cache: it is meant to fill, so any slowing counts. */
    double rising_share; /* Of the intervals: a long series may have an idle one. */
    double timed_ms;     /* Over a shorter span, time says little of how much work was done. */
    double array_gain;   /* Of an array's size: arrays are resized by large factors. */
    double array_bytes;  /* A smaller array grows with its elements, which are counted anyway. */
    double many;         /* Objects in a single dump: fewer are a structure's parts, not its contents. */

    /* Following a structure. */
    double sole_share; /* Of a type's objects: a path with so many can go by the type's totals. */
    double moved;      /* Of a path's gain: if the type gained less, the objects only changed holder. */

    /* Blame. */
    double share;   /* Of a group's gain: a type with less does not explain the group. */
    double pace;    /* Of the relative growth of what they hold: 50 tenants that become 52 explain nothing. */
    double in_step; /* Two gains within this factor may be of the same objects, or of pairs. */
    double each;    /* Objects of one kind that a request or a thread brings with it, at most. */
    double part;    /* Of a suspect's bytes, for a type to be listed in it. */
    unsigned nearby; /* Steps above a collection. Further up, a path says how its owner is reached. */

    /* Of one dump's objects, at the same address in the next: with so many, objects stay. A compacting
     * collection moves them, so fewer prove nothing. */
    double kept;

    /* What is worth a suspect. */
    gcd_least_gain own;     /* The application's objects: few enough for a page opened by hand. */
    gcd_least_gain own_two; /* With two dumps, fewer may be requests in flight. */
    gcd_least_gain foreign; /* Libraries fill their tables by tens of kilobytes as a process warms up. */
    double foreign_two;     /* And by hundreds between the first two dumps, as tracing itself starts. */
    double large;           /* So many bytes count, however few the objects or slight the share. */
    double slowing;         /* Growth that slows down is a cache that fills, unless it has gained this. */
    double slight;          /* Of a count: a full cache jitters by less. */
    double slight_objects;  /* A leak that is days old gains little, but gains it steadily. */
    gcd_least_gain load;    /* More than connections and requests swing by, unless they are shown to stay. */
    double own_load;        /* The application's objects in flight: a steady gain of more is no swing. */
    double stuck;           /* Objects that follow the load, but are shown to stay. */
    double pool;            /* Pools fill with the peak of concurrency, and not with the work done. */
    double threads;         /* The thread pool adds and retires fewer, with no code of the user's on them. */
    double own_threads;     /* Threads that hold the application's objects. */
    double assemblies;      /* A program that warms up loads a few. */
    double load_contexts;   /* One may be on its way out. */
    double native_owners;   /* Objects that grow along with native memory. */
    double unseen_bytes;    /* For ranking: about what a thread or an assembly costs outside the heap. */
    double minor_bytes;     /* Less is not worth a line. */

    /* A single dump. */
    double size, heap_share; /* A suspect has both. */
    double largest_share;    /* Of the heap, to be shown among the largest structures. */

    size_t max_findings;           /* In each list: a bound on time and memory for any input. */
    size_t max_minor, max_largest; /* More would not be read. */
} gcd_leak_policy;

extern const gcd_leak_policy gcd_policy;

#endif
