/* What a language runtime (the host) calls to be seen by gcdump and by .NET's diagnostic tools.
 *
 *     gcrt_start          opens the diagnostics socket
 *     gcrt_dumps_enable   says that the heap is ready to be walked, and how
 *     gcrt_stop           ends both
 *
 * There is one runtime in a process. Call those three and gcrt_dumps_disable from one thread at a
 * time, and never from a callback. Strings are UTF-8; bytes that are not become U+FFFD.
 *
 * A struct that starts with struct_size grows at its end, and zero is each field's default. One that
 * is longer than this library knows is refused only if it sets a field past the known ones. */
#ifndef GCDUMP_HOST_H
#define GCDUMP_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GCRT_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum gcrt_status {
    GCRT_OK = 0,
    GCRT_E_ARGUMENT = 1,
    GCRT_E_STATE = 2, /* Called twice, or out of order. */
    GCRT_E_MEMORY = 3,
    GCRT_E_SYSTEM = 4,
} gcrt_status;

/* Why gcrt_start or gcrt_dumps_enable last failed, for a person. Valid until either is called again. */
GCRT_API const char *gcrt_error_message(void);

/* Starting and stopping */

/* All are off by default. */
enum {
    GCRT_FEATURE_PERF_MAP = 0x1, /* DOTNET_PerfMapEnabled overrides these two. */
    GCRT_FEATURE_JITDUMP = 0x2,
    GCRT_FEATURE_PROFILER = 0x4, /* Also set by MONO_DIAGNOSTICS=--diagnostic-mono-profiler=enable. */
};

typedef struct gcrt_options {
    size_t struct_size;
    const char *host_name;    /* One word, such as "mono". Clients see it in the runtime's version. */
    const char *program_name; /* The managed program. Default: the executable's name. */
    /* Where dumps are spooled. GCDUMP_SPOOL_DIR overrides it. Default: TMPDIR; without that /tmp, or /var/tmp
     * if only that is on a disk. */
    const char *spool_folder;
    /* Where perf's files go. DOTNET_PerfMapJitDumpPath overrides it. Default: /tmp. */
    const char *perf_folder;
    const struct gcrt_profiling_hooks *profiling; /* Copied. */
    uint64_t features;
} gcrt_options;

/* Copies *options (which may be NULL) and starts serving. If DOTNET_DiagnosticPorts names a suspending
 * port, it returns only when that port has sent ResumeRuntime. With DOTNET_EnableDiagnostics=0 it
 * succeeds and opens no socket. A failure leaves nothing open, and the host can run on without us.
 *
 * The child of a fork has no socket and no session, and may call this again to get its own. */
GCRT_API gcrt_status gcrt_start(const gcrt_options *options);

/* Calls gcrt_dumps_disable, ends every session with its rundown and removes the socket. A client that
 * is behind gets a few seconds. Harmless when not started. If the process exits without this call, the
 * same happens then, except that neither a dump in progress nor a hook is waited for. */
GCRT_API void gcrt_stop(void);

/* The features that are on now, by option, environment or a client's command. Safe on any thread. */
GCRT_API uint64_t gcrt_features(void);

/* The sink: where a host reports its heap
 *
 * These calls are safe while the world is stopped: they call no malloc, take no lock and wait for no
 * thread. Any thread may make them, one at a time, until walk_heap returns. The first failure sticks and
 * later calls do nothing, so a host that cannot cancel its walk need check nothing.
 *
 * An address only identifies an object; we never read through it. Types, fields and roots are
 * identified by tokens of the host's choice, which we ask it to describe after the world has restarted. */

typedef struct gcrt_sink gcrt_sink;

typedef enum gcrt_root_kind {
    GCRT_ROOT_OTHER = 0,
    GCRT_ROOT_STACK = 1,
    GCRT_ROOT_FINALIZER = 2, /* Waiting to be finalized. */
    GCRT_ROOT_HANDLE = 3,
    GCRT_ROOT_STATIC = 4, /* Named by describe_root. */
    GCRT_ROOT_THREAD_STATIC = 5,
} gcrt_root_kind;

enum {
    GCRT_ROOT_PINNED = 0x1,
    GCRT_ROOT_WEAK = 0x2, /* Listed, but keeps nothing alive. */
    GCRT_ROOT_REF_COUNTED = 0x4,
    /* A raw word, as from a conservative scan: dropped unless a reported object has this address. Each
     * costs some 50 bytes of memory after the restart. */
    GCRT_ROOT_UNCERTAIN = 0x8,
};

/* Report each live object once, in any order. `type` is not 0, and should stay the same from dump to dump. */
GCRT_API void gcrt_sink_object(gcrt_sink *sink, const void *object, uintptr_t type, uint64_t size);

/* A reference out of the object that was reported last, however many calls ago. NULL is ignored.
 * `field` need only be unique within that object's type, so an offset will do. Pass 0 for a reference
 * with no name, such as an array's element. */
GCRT_API void gcrt_sink_edge(gcrt_sink *sink, const void *target, uint32_t field);

/* Roots and weak-table entries may come at any point of the walk. NULL is ignored. `token` is 0 or
 * goes to describe_root; the address of the slot is a good one. */
GCRT_API void gcrt_sink_root(gcrt_sink *sink, const void *object, gcrt_root_kind kind, unsigned flags,
                             uintptr_t token);

/* `value` lives as long as `key` does. Ignored if either is NULL. */
GCRT_API void gcrt_sink_weak_table_entry(gcrt_sink *sink, const void *key, const void *value);

/* Takes back the roots and weak-table entries so far, for a collector that starts over. */
GCRT_API void gcrt_sink_forget_roots(gcrt_sink *sink);

/* Fails the dump. The reason is copied, and shown to the person who asked for the dump. */
GCRT_API void gcrt_sink_fail(gcrt_sink *sink, const char *reason);

/* False once nothing more is being recorded, so that a host that can may cut its walk short. */
GCRT_API bool gcrt_sink_is_recording(const gcrt_sink *sink);

/* Describing tokens
 *
 * We own these structs and the host fills in what it knows. Its strings must last until its next
 * callback starts. Write a field that was added after the first release only if struct_size covers it. */

enum {
    GCRT_TYPE_ARRAY = 0x1,
    GCRT_TYPE_STRING = 0x2,
    GCRT_TYPE_DELEGATE = 0x4,
    GCRT_TYPE_FINALIZABLE = 0x8,
};

typedef struct gcrt_type_info {
    size_t struct_size;
    const char *name;        /* With its namespace: "Shop.Line[]". */
    const char *module_path; /* The file that defines the type. */
    uintptr_t module;        /* Identifies that file. 0 lets the path identify it. */
    uint32_t flags;
    uint32_t metadata_token;
} gcrt_type_info;

/* Arrives holding the kind and flags that were reported, which the host may now correct. */
typedef struct gcrt_root_info {
    size_t struct_size;
    gcrt_root_kind kind;
    unsigned flags;
    uintptr_t owner_type; /* Of a static: the type that declares it. */
    const char *name;     /* Of a static: the field's bare name. */
} gcrt_root_info;

/* Dumps */

/* All of these run on one thread of ours, which has every asynchronous signal blocked. Only walk_heap is
 * required. */
typedef struct gcrt_heap_walker {
    size_t struct_size;
    void *context; /* The first argument of each callback. */

    /* Collects, stops the world, reports what is live, and restarts the world. */
    void (*walk_heap)(void *context, gcrt_sink *sink);

    /* After walk_heap has returned, once for each distinct token or pair of tokens. */
    void (*describe_type)(void *context, uintptr_t type, gcrt_type_info *info);
    const char *(*name_field)(void *context, uintptr_t type, uint32_t field); /* Bare, or NULL. */
    /* After walk_heap has returned, for each root that came with a token. */
    void (*describe_root)(void *context, uintptr_t token, gcrt_root_info *info);

    /* Follows every walk_heap, failed or not: its tokens are no longer needed. It never waits for a client.
     */
    void (*dump_done)(void *context);

    /* The thread's first and last acts. Between dumps it blocks in native code. */
    void (*attach_thread)(void *context);
    void (*detach_thread)(void *context);
} gcrt_heap_walker;

/* After gcrt_start. Copies *walker and starts the thread. Dumps that were asked for earlier run now. */
GCRT_API gcrt_status gcrt_dumps_enable(const gcrt_heap_walker *walker);

/* Refuses further dumps and waits for the one in progress, up to its dump_done. No callback of the walker
 * runs afterwards. The caller must not hold up a stop of the world while it waits here. */
GCRT_API void gcrt_dumps_disable(void);

/* Code
 *
 * One report of a module or a method feeds every output: events, the rundown at the end of a session, and
 * perf's files. Report from the start, session or not. These calls are safe on any thread, even before
 * gcrt_start, and copy what they are given. They allocate and lock, so they are not for a signal handler
 * or a stopped world. */

enum {
    GCRT_MODULE_DYNAMIC = 0x1, /* Made in memory. */
};

typedef struct gcrt_module {
    size_t struct_size;
    uintptr_t id;              /* Not 0. The same as in gcrt_type_info. */
    const char *path;          /* Tools show its base name before each frame. */
    const char *assembly_name; /* Default: the path. */
    const char *build_id;      /* Any text that tells builds apart. */
    uint32_t flags;
    uint32_t reserved;
} gcrt_module;

/* Replaces any module that has this id. */
GCRT_API gcrt_status gcrt_module_loaded(const gcrt_module *module);
GCRT_API void gcrt_module_unloaded(uintptr_t id);

/* Where the code from native_offset up to the next position came from. */
typedef struct gcrt_code_position {
    uint32_t native_offset;
    uint32_t il_offset; /* In the method's bytecode. */
    uint32_t line;      /* From 1. */
    const char *file;   /* NULL if the source is not known. */
} gcrt_code_position;

enum {
    GCRT_METHOD_DYNAMIC = 0x1,
    GCRT_METHOD_GENERIC = 0x2,
    GCRT_METHOD_PRECOMPILED = 0x4, /* Loaded, not compiled now: it is named, but not counted as JIT work. */
};

typedef struct gcrt_method {
    size_t struct_size;
    uintptr_t id;     /* Default: the code's address. */
    uintptr_t module; /* A gcrt_module's id, or 0. */
    /* Only `name` is required. They print as Shop.Order.Total(int,bool). */
    const char *type_name, *name, *parameters; /* "Shop.Order", "Total", "(int,bool)" */
    const void *code;                          /* Required. Readable until gcrt_code_freed. */
    size_t code_size;                          /* Required. Hot and cold code together; below 4 GiB. */
    size_t data_size;                          /* Read-only data outside code_size. */
    size_t allocated_size;                     /* Default: code_size + data_size. */
    const gcrt_code_position *positions;       /* By ascending native_offset, each below code_size. */
    size_t position_count;
    uint32_t flags;
    uint32_t metadata_token;
    uint32_t il_size;
    uint32_t allocation_flags; /* The compiler's own; passed on as they are. */
} gcrt_method;

/* Call it before the code can run. A repeat (same id, code and size) is ignored; any other method that
 * the code overlaps is unloaded. */
GCRT_API gcrt_status gcrt_method_loaded(const gcrt_method *method);

/* Unloads every method that overlaps this range. Call it before the memory goes. */
GCRT_API void gcrt_code_freed(const void *start, size_t size);

/* Profiling
 *
 * A stack is a list of addresses inside reported methods, innermost first. */

#define GCRT_MAX_FRAMES 100

/* All are optional, and may run from gcrt_start until gcrt_stop returns. */
typedef struct gcrt_profiling_hooks {
    size_t struct_size;
    void *context; /* The first argument of each callback. */

    /* Gives the calling thread's stack and returns its length. Runs inside gcrt_method_loaded,
     * gcrt_module_loaded and gcrt_report_allocation, when a session wants their events. It may itself
     * report the methods that it meets. */
    size_t (*walk_stack)(void *context, uint64_t *frames, size_t capacity);

    /* These two run on a thread of ours that the host has not attached, and should return soon. Calls
     * of either never overlap. */
    /* Start calling gcrt_report_sample for each managed thread, so many times a second. 0: stop. */
    void (*set_sampling)(void *context, uint32_t per_second);
    /* Start or stop calling gcrt_report_allocation. Never called without GCRT_FEATURE_PROFILER. */
    void (*set_allocation_reporting)(void *context, bool on);

    /* Runs inside gcrt_report_allocation, for a type that is new. The host's strings must last until this
     * thread's next callback starts. */
    void (*describe_type)(void *context, uintptr_t type, gcrt_type_info *info);
} gcrt_profiling_hooks;

/* `thread` is the kernel's id of the sampled thread, or 0 for the caller. `in_native_code` says that the
 * innermost frame has called out of managed code. Safe in a signal handler and while the world is stopped. */
GCRT_API void gcrt_report_sample(uint64_t thread, const uint64_t *frames, size_t count, bool in_native_code);

typedef enum gcrt_gc_phase {
    GCRT_GC_START = 0,
    GCRT_GC_END = 5,
    GCRT_GC_BEFORE_STOP = 6,
    GCRT_GC_AFTER_STOP = 7,
    GCRT_GC_BEFORE_RESTART = 8,
    GCRT_GC_AFTER_RESTART = 9,
    GCRT_GC_BEFORE_STOP_LOCKED = 10, /* The collector's own lock has been taken. */
    GCRT_GC_AFTER_RESTART_UNLOCKED = 11,
} gcrt_gc_phase;

/* These two do nothing without GCRT_FEATURE_PROFILER. The first is safe while the world is stopped; the
 * second allocates and locks. A type's token must not be reused until some module has been unloaded. */
GCRT_API void gcrt_report_gc_phase(gcrt_gc_phase phase, uint32_t generation);
GCRT_API void gcrt_report_allocation(const void *object, uintptr_t type, uint64_t size);

#ifdef __cplusplus
}
#endif

#endif
