/* Where a process's memory is, beside its live objects: the parts, the dead objects and malloc's blocks. */
#ifndef GCD_PARTS_H
#define GCD_PARTS_H

#include "eventpipe/base/cursor.h"
#include "eventpipe/base/error.h"
#include "gcdump/base/units.h"
#include "gcdump/heap/columns.h"
#include "gcdump/heap/graph.h"

/* Where a process's memory is: trees of named sizes, in which a part's children add up to it. A part may also
 * list its largest members, such as files or types, which need not add up. A plain value that owns no memory.
 *
 * The container and the RSS are two trees, because the RSS counts pages of files that another container may
 * be charged for. */

/* What /proc and the cgroup showed before the dump, and what the GC's own records add. */
#define GCD_PARTS_ATTACHMENT "parts"
#define GCD_GC_PARTS_ATTACHMENT "gc_parts"
#define GCD_CORE_PARTS_ATTACHMENT "core_parts" /* Stands in for the first. */

/* The parts that the code refers to. A file may hold others. */
#define GCD_PART_CONTAINER "container"
#define GCD_PART_PROCESS "this_process"
#define GCD_PART_PAGE_CACHE "page_cache"
#define GCD_PART_TMPFS "tmpfs"
#define GCD_PART_UNLOADED_CODE "unloaded_code"
#define GCD_PART_KERNEL "kernel"
#define GCD_PART_KERNEL_CACHES "kernel_caches"
#define GCD_PART_OTHER_PROCESSES "other_processes"
#define GCD_PART_GCDUMP "gcdump"
#define GCD_PART_CONTAINER_OTHER "container_other"

#define GCD_PART_RSS "rss"
#define GCD_PART_CORE "core"
#define GCD_PART_CORE_OTHER "core_other"
#define GCD_PART_SWAP "swap"
#define GCD_PART_MAPPED_FILES "mapped_files"
#define GCD_PART_LIBRARIES "libraries"
#define GCD_PART_DATA_FILES "data_files"
#define GCD_PART_SHARED_MEMORY "shared_memory"
#define GCD_PART_LIBRARY_DATA "library_data"
#define GCD_PART_CODE "code"
#define GCD_PART_LOADER_HEAPS "loader_heaps"
#define GCD_PART_STACKS "stacks"
#define GCD_PART_HANDLE_TABLE "handle_table"
#define GCD_PART_OTHER "other"
#define GCD_PART_UNSPLIT "unsplit"
#define GCD_PART_NOT_LIVE "not_live" /* Unsplit, and with no figures of the GC either. */

#define GCD_PART_MALLOC "malloc"
#define GCD_PART_MALLOC_FREE "malloc_free"
#define GCD_PART_MALLOC_USED "malloc_used"
#define GCD_PART_NATIVE_OWNED "native_owned"
#define GCD_PART_NATIVE_OF_DEAD "native_of_dead"
#define GCD_PART_NATIVE_OF_RUNTIME "native_of_runtime"
#define GCD_PART_NATIVE_OF_LIBRARIES "native_of_libraries"
#define GCD_PART_NATIVE_SCRATCH "native_scratch"
#define GCD_PART_NATIVE_UNKNOWN "native_unknown"
#define GCD_PART_NATIVE_UNREFERENCED "native_unreferenced"

#define GCD_PART_GC "gc_heap"
#define GCD_PART_LIVE "live_heap"
#define GCD_PART_DEAD "dead_objects"
#define GCD_PART_DEAD_YOUNG "dead_young"
#define GCD_PART_DEAD_OLD "dead_old"
#define GCD_PART_DEAD_LARGE "dead_large"
#define GCD_PART_GC_FREE "gc_free"
#define GCD_PART_PINNED_HOLES "pinned_holes"
#define GCD_PART_OTHER_HOLES "other_holes"
#define GCD_PART_GC_SPARE "gc_spare"

#define GCD_MAX_PARTS 56U
#define GCD_MEMBERS_OF_PART 8U

/* A flag: the container holds much else besides the process and those that it started. */
#define GCD_PART_IS_SHARED 0x1U

typedef struct gcd_part_member {
    char name[160];
    uint64_t bytes, count;
} gcd_part_member;

/* Texts are valid UTF-8, otherwise untrusted. */
typedef struct gcd_part {
    char name[24];
    char parent[24]; /* An earlier part, or "". */
    uint64_t bytes;  /* Resident. */
    /* 0 where they are not known. */
    uint64_t allocated_bytes; /* With the pages that were never touched. */
    uint64_t count;           /* Of threads, arenas, server heaps, pins, blocks or processes. */
    uint64_t flags;
    char note[200]; /* Its settings, why it is not split further, or the like. */
    gcd_part_member members[GCD_MEMBERS_OF_PART]; /* Largest first, up to the first with no name. */
} gcd_part;

/* All zero is empty. It is too large for a small stack. */
typedef struct gcd_parts {
    gcd_part rows[GCD_MAX_PARTS];
    size_t count;
    gcd_part overflow; /* What gcd_parts_put hands out when there is no room. */
} gcd_parts;

/* Sets the size of the part of that name, which is added if it is new. `parent` may be NULL. Never NULL. */
gcd_part *gcd_parts_put(gcd_parts *parts, const char *name, const char *parent, uint64_t bytes);
/* NULL if there is none. */
const gcd_part *gcd_parts_find(const gcd_parts *parts, const char *name);
/* 0 if there is none. */
uint64_t gcd_parts_bytes(const gcd_parts *parts, const char *name);
bool gcd_parts_has_children(const gcd_parts *parts, const char *name);

/* Keeps the member if it is among the largest. One of the same name grows by it instead. */
void gcd_part_add_member(gcd_part *part, const char *name, uint64_t bytes, uint64_t count);
size_t gcd_part_member_count(const gcd_part *part);
/* NULL if there is none. The part may be NULL. */
const gcd_part_member *gcd_part_find_member(const gcd_part *part, const char *name);

/* Replaces the attachment. False when out of memory. */
bool gcd_parts_attach(const gcd_parts *parts, gcd_columns *columns, const char *attachment);
/* For a core, which tells nothing of the RSS. False when out of memory. */
bool gcd_parts_attach_core(gcd_columns *columns, uint64_t core_bytes);
/* Leaves no parts if the attachment is missing, damaged or of a later version. */
void gcd_parts_unpack(gcd_parts *parts, const gcd_columns *columns, const char *attachment);

/* What counts towards the limit and the kernel cannot take back: of the container, or failing that of the
 * RSS. 0 if neither is known. */
uint64_t gcd_parts_unreclaimable(const gcd_parts *parts);

/* Takes what is wanted, or all that there is. */
static inline uint64_t gcd_take_bytes(uint64_t *from, uint64_t wanted)
{
    uint64_t taken = *from < wanted ? *from : wanted;
    *from -= taken;
    return taken;
}

/* Dead objects are young, old or large. The argument is the number of one of .NET's generations. */
#define GCD_DEAD_PARTS 3U
extern const char *const gcd_dead_parts[GCD_DEAD_PARTS];
size_t gcd_dead_part_of(size_t generation);
/* "the large-object heap" for "large"; most names stay as they are. */
const char *gcd_generation_title(const char *name);

/* .NET keeps 7,680 handles in each 64 KB. */
static inline uint64_t gcd_handle_table_bytes(uint64_t handles)
{
    return handles * 65536 / 7680;
}

/* The objects that no root reaches and that the GC has yet to collect, by type and generation. Only a dump
 * from memory or from a core has them. */

#define GCD_DEAD_ATTACHMENT "dead"
#define GCD_DEAD_GENERATIONS 5U /* 0, 1, 2, large and pinned. */

typedef struct gcd_dead_type {
    const char *name, *module; /* Borrowed. */
    uint64_t counts[GCD_DEAD_GENERATIONS], bytes[GCD_DEAD_GENERATIONS];
} gcd_dead_type;

/* The attachment is these records, one after another. */
void gcd_dead_type_pack(const gcd_dead_type *type, ep_buffer *out);
/* False after the last, and with the cursor failed at a damaged one. */
bool gcd_next_dead_type(ep_cursor *in, gcd_dead_type *type);

/* What malloc holds, and for whom, as a dump from memory or from a core carries it in an attachment.
 * A block's bytes include malloc's header, and count whether or not they are resident. */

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

#endif
