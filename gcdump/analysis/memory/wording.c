#include "gcdump/analysis/memory/wording.h"

#define MB ((uint64_t)1 << 20)

#define ADVICE_FOR_CODE                                                                                  \
    "Compile each expression, regular expression or serializer once and keep it, and emit or load what " \
    "must come and go in a collectible assembly."
#define ADVICE_FOR_TMPFS                                                                                  \
    "Delete the files when they are done with, or write them to a disk: an emptyDir that is not medium: " \
    "Memory."
#define ADVICE_FOR_UNSPLIT "To learn which, take new dumps with `gcdump collect`, as the process's user."
#define ADVICE_FOR_BUDGET                                                                                   \
    "For a smaller budget, remove any GCgen0size, and set DOTNET_GCgen0MaxBudget=2000000 (32 MB, in hex); " \
    "or with the server GC, turn on DATAS with DOTNET_GCDynamicAdaptationMode=1."
#define ADVICE_FOR_FILES "Nothing needs doing."

const gcd_part_wording gcd_part_wordings[] = {
    {GCD_PART_CONTAINER, "Container", .least = 24 * MB},
    {GCD_PART_PROCESS, "This process", .least = 24 * MB},
    {GCD_PART_PAGE_CACHE, "Page cache", 32 * MB,
     .what = "the container's page cache, which holds files that were read or written",
     .risk = GCD_RISK_RECLAIMED, .advice = ADVICE_FOR_FILES},
    {GCD_PART_TMPFS, "Files on tmpfs", 16 * MB, .what = "files on tmpfs, such as those in /dev/shm",
     .members = "Open in this process", .advice = ADVICE_FOR_TMPFS},
    {GCD_PART_UNLOADED_CODE, "Unloaded code", 32 * MB, GCD_PART_IS_FOR_CODE,
     .what = "the runtime's double mapping (memfd:doublemapper), which keeps the pages of unloaded code "
             "outside the RSS",
     .advice = "It follows the most code that was ever loaded at once, and is used again. Load less at a "
               "time, or set "
               "DOTNET_EnableWriteXorExecute=0, which gives up a defence against code injection."},
    {GCD_PART_OTHER_PROCESSES, "Other processes", 24 * MB, .what = "the container's other processes",
     .members = "Programs", .counted = "processes",
     .advice = "End the processes that this one starts, and wait for them; or dump the one that grows."},
    {GCD_PART_KERNEL, "Kernel", 32 * MB,
     .what = "the kernel's memory for the container's threads, sockets and files", .risk = GCD_RISK_UNKNOWN,
     .advice =
         "Look for threads, sockets and open files whose count grows, in /proc/PID/task and /proc/PID/fd."},
    {GCD_PART_KERNEL_CACHES, "Kernel caches", 32 * MB, .what = "the kernel's caches of file names and inodes",
     .cause = GCD_PART_KERNEL, .risk = GCD_RISK_RECLAIMED, .advice = ADVICE_FOR_FILES},
    {GCD_PART_GCDUMP, "gcdump itself", .least = 256 * MB},
    {GCD_PART_CONTAINER_OTHER, "Not placed", .least = 32 * MB},

    {GCD_PART_RSS, "RSS", .least = 24 * MB},
    {GCD_PART_CORE, "In the core", .least = 24 * MB},
    {GCD_PART_GC, "GC heap", .least = 16 * MB, .counted = "server GC heaps"},
    {GCD_PART_LIVE, "Live objects", 16 * MB, .what = "live objects",
     .advice = "`gcdump diff` shows which types grew."},
    {GCD_PART_DEAD, "Dead objects", .least = 32 * MB, GCD_PART_IS_LOOSE},
    {GCD_PART_DEAD_YOUNG, "Young", 100 * MB, GCD_PART_IS_DETAIL | GCD_PART_IS_LOOSE | GCD_PART_IS_GC_SLACK,
     .what = "young garbage, which waits until the GC's budget for gen0 is used up", .cause = GCD_PART_DEAD,
     .risk = GCD_RISK_COLLECTED, .members = "Types", .governor = GCD_PART_GC,
     .advice = "Nothing leaks. " ADVICE_FOR_BUDGET},
    {GCD_PART_DEAD_OLD, "Old", 32 * MB, GCD_PART_IS_LOOSE | GCD_PART_IS_GC_SLACK,
     .what = "old garbage, which waits for a full collection", .cause = GCD_PART_DEAD,
     .risk = GCD_RISK_COLLECTED, .members = "Types", .governor = GCD_PART_GC,
     .advice = "Nothing leaks. Keep short-lived objects out of caches and queues, where they grow old."},
    {GCD_PART_DEAD_LARGE, "Large", 32 * MB, GCD_PART_IS_LOOSE | GCD_PART_IS_GC_SLACK,
     .what = "dead objects in the large-object heap, which wait for a full collection",
     .cause = GCD_PART_DEAD, .risk = GCD_RISK_COLLECTED, .members = "Types", .governor = GCD_PART_GC,
     .advice = "Stream the data instead of buffering it whole, or rent the buffers from ArrayPool."},
    {GCD_PART_GC_FREE, "Free space", 16 * MB, GCD_PART_IS_LOOSE | GCD_PART_IS_GC_SLACK,
     .what = "free space between the objects of the GC heap", .risk = GCD_RISK_UNKNOWN, .members = "Where",
     .counted = "pinned objects",
     .advice = "To learn whether pins hold it in place, and whose they are, " GCD_READ_MEMORY "."},
    {GCD_PART_PINNED_HOLES, "Around pins", 16 * MB, GCD_PART_IS_LOOSE | GCD_PART_IS_GC_SLACK,
     .what = "free space of the GC heap that pinned objects hold in place", .cause = GCD_PART_GC_FREE,
     .members = "Pins",
     .advice = "Release the pins sooner, or allocate the buffers with GC.AllocateArray(length, pinned: "
               "true), which puts them "
               "in a heap of their own."},
    {GCD_PART_OTHER_HOLES, "Between objects", 16 * MB,
     GCD_PART_IS_DETAIL | GCD_PART_IS_LOOSE | GCD_PART_IS_GC_SLACK,
     .what = "free space between the objects of the GC heap", .cause = GCD_PART_GC_FREE,
     .risk = GCD_RISK_COLLECTED, .members = "Where", .governor = GCD_PART_GC,
     .advice = "Rent large buffers from ArrayPool, so that their places are used again."},
    {GCD_PART_GC_SPARE, "Kept for later", 100 * MB, GCD_PART_IS_LOOSE | GCD_PART_IS_GC_SLACK,
     .what = "space that the GC keeps committed, for garbage and for new objects", .cause = "gc_committed",
     .risk = GCD_RISK_COLLECTED, .governor = GCD_PART_GC,
     .advice = "Nothing leaks. After a burst, GC.Collect(2, GCCollectionMode.Aggressive, true, true) returns "
               "it at once. If it is always there, it is the budget of gen0. " ADVICE_FOR_BUDGET},
    {GCD_PART_HANDLE_TABLE, "Handle table", 4 * MB, GCD_PART_IS_GATED, .what = "the table of GC handles",
     .cause = "gc_handles", .members = "Kinds", .counted = "handles",
     .advice = "Call GCHandle.Free for each GCHandle.Alloc, also when a weak handle's target is gone."},

    {GCD_PART_MALLOC, "malloc", 24 * MB, GCD_PART_IS_LOOSE, .what = "malloc's heaps, in use or freed",
     .counted = "arenas", .note = "Set in the environment: ",
     .advice = "To tell a leak from freed memory that malloc keeps, " GCD_READ_MEMORY
               "; or see whether MALLOC_ARENA_MAX=2 ends the growth."},
    {GCD_PART_MALLOC_USED, "In use", 16 * MB, GCD_PART_IS_GATED | GCD_PART_IS_BLOCKS,
     .what = "malloc's blocks in use", .risk = GCD_RISK_UNSEEN_BY_GC, .note = "Their owners are not known: ",
     .advice = "Look for objects that are not disposed of and own native memory, and for native memory that "
               "is never freed."},
    {GCD_PART_NATIVE_OWNED, "Of live objects", 4 * MB, GCD_PART_IS_BLOCKS,
     .what = "native memory that live objects own", .cause = GCD_PART_MALLOC_USED,
     .risk = GCD_RISK_UNSEEN_BY_GC, .members = "Owners",
     .advice = "Dispose of the owners, and have their holder let go of them."},
    {GCD_PART_NATIVE_OF_DEAD, "Of dead objects", 16 * MB, GCD_PART_IS_GATED | GCD_PART_IS_BLOCKS,
     .what = "native memory that dead objects own until a collection and their finalizers free it",
     .cause = GCD_PART_DEAD, .risk = GCD_RISK_UNSEEN_BY_GC, .members = "Owners",
     .advice = "Dispose of these objects, or of those that wrap them, with `using`."},
    {GCD_PART_NATIVE_UNREFERENCED, "Unreferenced", 1 * MB, GCD_PART_IS_GATED | GCD_PART_IS_BLOCKS,
     .what = "malloc blocks that nothing references: a native leak", .risk = GCD_RISK_UNSEEN_BY_GC,
     .members = "Blocks",
     .advice =
         "Find the code that allocates blocks of these sizes, and free them: each Marshal.AllocHGlobal, "
         "StringToHGlobal or NativeMemory.Alloc, and each result of a native library. heaptrack can record "
         "the "
         "allocating stacks."},
    {GCD_PART_NATIVE_UNKNOWN, "No owner found", 12 * MB, GCD_PART_IS_GATED | GCD_PART_IS_BLOCKS,
     .what = "malloc blocks for which no owner was found", .cause = GCD_PART_MALLOC_USED,
     .risk = GCD_RISK_UNSEEN_BY_GC, .counted = "blocks",
     .advice = "They have leaked, or a native library holds them. To tell which, " GCD_READ_MEMORY
               ", or take full cores."},
    {GCD_PART_NATIVE_OF_RUNTIME, "Of the runtime", 24 * MB, GCD_PART_IS_FOR_CODE | GCD_PART_IS_BLOCKS,
     .what = "malloc blocks that the runtime holds", .cause = GCD_PART_MALLOC_USED,
     .risk = GCD_RISK_UNSEEN_BY_GC,
     .advice = "Look for threads, assemblies and tracing sessions whose count grows."},
    {GCD_PART_NATIVE_OF_LIBRARIES, "Of libraries", 12 * MB, GCD_PART_IS_GATED | GCD_PART_IS_BLOCKS,
     .what = "malloc blocks that native libraries or threads hold", .cause = GCD_PART_MALLOC_USED,
     .risk = GCD_RISK_UNSEEN_BY_GC, .members = "Holders",
     .advice =
         "Look for the library's objects that are opened and never closed, and for a limit on its cache."},
    {GCD_PART_NATIVE_SCRATCH, "Scratch", .least = 64 * MB},
    {GCD_PART_MALLOC_FREE, "Freed", 32 * MB, GCD_PART_IS_LOOSE, .what = "freed memory that malloc keeps",
     .note = "", .governor = GCD_PART_MALLOC,
     .advice = "Nothing leaks. Set MALLOC_ARENA_MAX=2 in the environment, so that threads use each other's "
               "freed memory; "
               "or call malloc_trim(0) after a burst."},

    {GCD_PART_STACKS, "Thread stacks", 8 * MB, .what = "thread stacks", .counted = "threads",
     .advice = "Let threads end, or give their work to the thread pool. A stack keeps every page that it has "
               "touched."},
    {GCD_PART_CODE, "Compiled code", 32 * MB, GCD_PART_IS_FOR_CODE,
     .what = "code that the runtime has compiled", .advice = ADVICE_FOR_CODE},
    {GCD_PART_LOADER_HEAPS, "Loader heaps", 48 * MB, GCD_PART_IS_FOR_CODE,
     .what = "the runtime's loader heaps, which describe types and methods", .advice = ADVICE_FOR_CODE},
    {GCD_PART_MAPPED_FILES, "Mapped files", 64 * MB, .what = "pages of mapped files",
     .risk = GCD_RISK_RECLAIMED, .advice = ADVICE_FOR_FILES},
    {GCD_PART_LIBRARIES, "Code", .least = 64 * MB, GCD_PART_IS_DETAIL},
    {GCD_PART_DATA_FILES, "Data", 24 * MB, .what = "pages of mapped files", .cause = GCD_PART_MAPPED_FILES,
     .risk = GCD_RISK_RECLAIMED, .members = "Files", .advice = ADVICE_FOR_FILES},
    {GCD_PART_SHARED_MEMORY, "Shared memory", 16 * MB,
     .what = "shared memory, or files on tmpfs, that the process maps", .members = "Files",
     .advice = "Dispose of the mappings. " ADVICE_FOR_TMPFS},
    {GCD_PART_LIBRARY_DATA, "Libraries' data", 24 * MB, GCD_PART_IS_FOR_CODE,
     .what = "the variables of libraries and assemblies", .advice = "Load each library and assembly once."},
    {GCD_PART_OTHER, "Not placed", 24 * MB, GCD_PART_IS_LOOSE,
     .what = "large blocks and other private mappings", .note = "They were not examined: ",
     .advice =
         "Look for large native buffers that are not freed, and for libraries that map their own memory."},
    {GCD_PART_UNSPLIT, "Outside the GC", 24 * MB, GCD_PART_IS_LOOSE,
     .what = "memory outside the GC: native memory, stacks or code", .cause = "outside_gc",
     .note = "It was not split: ", .advice = ADVICE_FOR_UNSPLIT},
    {GCD_PART_NOT_LIVE, "The rest", 24 * MB, GCD_PART_IS_LOOSE,
     .what = "RSS that live objects do not explain, either outside the GC or in its free space",
     .cause = GCD_PART_RSS, .risk = GCD_RISK_UNKNOWN, .advice = ADVICE_FOR_UNSPLIT},
    {GCD_PART_CORE_OTHER, "Not placed", 64 * MB, GCD_PART_IS_LOOSE,
     .what = "the rest of the core: stacks, code and other mappings, touched or not", .counted = "threads",
     .risk = GCD_RISK_UNKNOWN, .note = "They were not examined: ",
     .advice = "To learn which, dump the running process with `gcdump collect`."},
    {GCD_PART_SWAP, "Swapped out", 32 * MB, .what = "pages that were swapped out, which no other part counts",
     .advice = "Look at the live objects and at malloc's allocated bytes, which do count them."},
    {0},
};

const gcd_part_wording *gcd_wording_of(const char *name)
{
    for (const gcd_part_wording *one = gcd_part_wordings; one->name; one++)
        if (strcmp(one->name, name) == 0)
            return one;
    return NULL;
}

const char *gcd_risk_sentence(gcd_risk risk)
{
    static const char *const sentences[] = {
        [GCD_RISK_FATAL] = "It can get the container killed.",
        [GCD_RISK_UNSEEN_BY_GC] = "It can get the container killed, and the GC does not see it.",
        [GCD_RISK_RECLAIMED] = "It is harmless: the kernel takes it back before it kills the container.",
        [GCD_RISK_COLLECTED] =
            "By itself it does not get the container killed: the GC gives it up near the limit.",
        [GCD_RISK_UNKNOWN] =
            "It may get the container killed: the dumps do not show how much of it can be taken back.",
    };
    return sentences[risk];
}
