/* Heaps read straight from CoreCLR's memory: that of a running process, or a core's. */
#ifndef GCD_CORECLR_MEMORY_SOURCE_H
#define GCD_CORECLR_MEMORY_SOURCE_H

#include <signal.h>
#include <sys/types.h>

#include "gcdump/heap/source.h"

/* What reading needs however much of the rest is on disk. */
#define GCD_LEAST_MEMORY_BYTES ((uint64_t)32 << 20)
/* The index of objects takes a 32nd of the heap's size, and marking a 64th. The copy is packed unless it fits
 * beside these two amounts. */
#define GCD_HEAP_BYTES_PER_INDEX_BYTE 20U

/* All zero is the default. What it points to is borrowed for the call. */
typedef struct gcd_memory_options {
    const char *sysroot;
    struct gcd_piped_core *piped_core; /* Read in place of a core's descriptor, and taken over. */
    bool addresses, fields;            /* As for loading. A file that is written always has both. */
    /* The memory to stay within, or 0. What does not fit even packed goes to unnamed files in the folder, or
     * in any temporary folder if that is NULL. The graph of a heap that is handed back is always in memory.
     */
    uint64_t memory_bytes;
    const char *overflow_folder;
    uint64_t deadline_ns; /* On the clock of ep_now_ns. */
    /* The most that all stops of the process may take together, or 0. It is let go in time, and the call then
     * fails with EP_E_LIMIT. `paused_ns` is optional: it holds what earlier stops took, and gains these. */
    uint64_t max_pause_ns, *paused_ns;
    const volatile sig_atomic_t *cancelled;
    /* Optional. It is asked every megabyte or so, from any thread, and can end the reading. */
    bool (*may_go_on)(void *context, ep_error *error);
    const gcd_observer *observer;
    unsigned threads;

    const gcd_process_facts *process; /* What is set here overrides what the memory says. */
    const gcd_columns *attachments;   /* Copied into the file. */
    bool values;                      /* A leaked native block may be described by its contents. */
    /* Optional. It may add columns to the heap, which is NULL unless `values` are wanted and there is room.
     */
    bool (*before_writing)(void *context, gcd_heap *heap, ep_error *error);
    void *context; /* For the callbacks. */
} gcd_memory_options;

typedef struct gcd_heap_survey {
    uint64_t generation_bytes[5]; /* 0, 1, 2, large and pinned. */
    uint64_t heap_bytes;
    uint64_t copied_bytes; /* What a dump would copy while the process is stopped. */
    uint64_t native_bytes; /* What it would read meanwhile for malloc's blocks, if the pause leaves time. */
    /* Upper bounds on the reference slots of large and pinned objects: the most in one, and their sum. */
    uint64_t largest_reference_count, large_reference_count;
    bool has_collectible_assemblies;
} gcd_heap_survey;

/* Reads the GC's own figures without stopping the process. It fails if the process cannot be dumped from
 * memory: with a system_error of EPERM or EACCES if it may not be traced, and with EP_E_NOT_FOUND or
 * EP_E_UNSUPPORTED for its runtime. */
bool gcd_memory_survey(pid_t pid, gcd_heap_survey *survey, ep_error *error);

/* These two stop the process while they copy its heap. The heap that is handed back reads objects from that
 * copy, but for the bulk of a large array of numbers or of a long string, which it reads from the process. On
 * failure it is all zero. */
bool gcd_memory_read(pid_t pid, const gcd_memory_options *options, gcd_heap *heap, ep_error *error);
bool gcd_memory_dump(pid_t pid, const gcd_memory_options *options, const char *output, gcd_conversion *result,
                     ep_error *error);

/* The same for a core in a regular file. The descriptor is needed only during the call. A core
 * that was taken inside a GC gives EP_E_UNSUPPORTED with a system_error of EAGAIN. */
bool gcd_core_read(int fd, const gcd_memory_options *options, gcd_heap *heap, ep_error *error);
bool gcd_core_dump(int fd, const gcd_memory_options *options, const char *output, gcd_conversion *result,
                   ep_error *error);
extern const gcd_source gcd_core_source;

#endif
