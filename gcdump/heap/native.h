/* What malloc holds, and for whom, as a dump from memory or from a core carries it in an attachment.
 * A block's bytes include malloc's header, and count whether or not they are resident. */
#ifndef GCD_NATIVE_H
#define GCD_NATIVE_H

#include "eventpipe/base/error.h"
#include "gcdump/heap/graph.h"

#define GCD_NATIVE_ATTACHMENT "malloc"

/* Files hold these values. Each has all that the one before has. */
typedef enum gcd_native_detail {
    GCD_NATIVE_NOTHING,
    GCD_NATIVE_TOTALS,
    GCD_NATIVE_OWNERS,       /* Some roots were not seen, so blocks without an owner prove nothing. */
    GCD_NATIVE_UNREFERENCED, /* Blocks without an owner have leaked. */
} gcd_native_detail;

typedef struct gcd_malloc_totals {
    uint64_t arenas;
    uint64_t used_bytes, free_bytes; /* In the arenas. They add up to mallinfo2's `arena`. */
    uint64_t mapped_bytes;           /* Large blocks in use, each with a mapping of its own. */
    uint64_t cached_bytes;           /* Of used_bytes: in the caches of threads, and the headers of heaps. */
    /* Parts of RSS, which a core does not tell. The first three do not overlap. */
    bool has_residency;
    uint64_t resident_used_bytes, resident_free_bytes, resident_mapped_bytes;
    uint64_t trimmable_bytes; /* What malloc_trim would return. */
} gcd_malloc_totals;

/* Files hold these values. */
typedef enum gcd_native_kind {
    GCD_NATIVE_OF_LIBRARY,      /* Its data leads to them. The name is its file's. */
    GCD_NATIVE_OF_RUNTIME,      /* From the loader heaps or compiled code. */
    GCD_NATIVE_OF_JIT,          /* The compiler's scratch memory, which comes and goes. */
    GCD_NATIVE_OF_THREADS,      /* From stacks, registers and other private memory. */
    GCD_NATIVE_OF_DEAD_OBJECTS, /* They wait for a GC and their finalizer. The name is their type's. */
    GCD_NATIVE_OF_UNKNOWN,      /* No owner was found, but the detail is too low to call that a leak. */
    GCD_NATIVE_OF_NOBODY,       /* A leak. The name says what the blocks look like: "text", "zeros", */
    GCD_NATIVE_KINDS,           /* "pointers into libz.so.1", or "". */
} gcd_native_kind;

/* Blocks that no live object owns. */
typedef struct gcd_native_group {
    gcd_native_kind kind;
    const char *name;
    uint64_t blocks, bytes;
    uint64_t resident_bytes;           /* If the totals have residency. */
    uint64_t objects;                  /* Of dead objects: how many own something. */
    uint64_t least_size, largest_size; /* Of a leak's blocks, as they could have been asked of malloc. */
    const char *sample;                /* The start of a leaked block if the user asked for values, or "". */
} gcd_native_group;

typedef struct gcd_native_owner {
    gcd_node node;
    uint64_t bytes;
} gcd_native_owner;

/* The owners and the groups add up to used_bytes + mapped_bytes - cached_bytes. The arrays are owned and
 * the texts borrowed. */
typedef struct gcd_native {
    gcd_native_detail detail;
    /* Why there is no more detail, as a clause: "the process allocates with libjemalloc.so.2". Or "". */
    const char *remark;
    gcd_malloc_totals totals;
    gcd_native_group *groups; /* Largest first. */
    gcd_native_owner *owners; /* Live objects, by rising node. */
    size_t group_count, owner_count;
    uint64_t owned_bytes, owned_resident_bytes; /* The sums over the owners. */
} gcd_native;

void gcd_native_pack(const gcd_native *native, ep_buffer *out);
/* A dump without the attachment gives GCD_NATIVE_NOTHING with no remark, and so does a failure. The texts
 * point into the graph. */
bool gcd_native_read(const gcd_graph *graph, gcd_native *native, ep_error *error);
void gcd_native_free(gcd_native *native);

/* 0 if the node owns nothing. */
uint64_t gcd_native_bytes_of(const gcd_native *native, gcd_node node);
uint64_t gcd_native_bytes_of_kind(const gcd_native *native, gcd_native_kind kind);

#endif
