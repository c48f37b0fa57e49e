/* Decides how to take a dump, and whether to, from figures alone. */
#ifndef GCD_PLAN_H
#define GCD_PLAN_H

#include "gcdump/collect/options.h"
#include "gcdump/process/memory_room.h"
#include "gcdump/process/runtime_kind.h"

/* From the size of the process, as if all of it were small objects. A heap of large arrays takes
 * far less. All zero if the size is not known. */
typedef struct gcd_estimate {
    uint64_t trace_bytes, dump_bytes, pause_ns;
} gcd_estimate;

gcd_estimate gcd_estimate_dump(const gcd_runtime *runtime, uint64_t private_bytes);
/* The memory that turning a trace into a .gcdump takes. `trace_bytes` is 0 unless the .gcdump goes
 * to memory too, as on tmpfs. */
uint64_t gcd_estimate_conversion(uint64_t objects, uint64_t trace_bytes);
/* The memory that loading and analysing a dump takes. */
uint64_t gcd_estimate_analysis(uint64_t objects);

typedef struct gcd_situation {
    gcd_runtime runtime;
    gcd_estimate estimate;
    gcd_memory_room room;     /* The target's. */
    gcd_memory_room our_room; /* Matters only to a spool in memory. */
    const char *spool_folder; /* For messages. */
    uint64_t spool_free_bytes;
    bool spool_in_memory;
    bool output_beside_spool;
    bool blocking_refused; /* The runtime has said that it lacks blocking mode. */
    unsigned losses;       /* Attempts so far that lost events. */
} gcd_situation;

typedef struct gcd_plan {
    unsigned sessions;
    bool blocking;
    uint32_t buffer_mb;
    uint64_t growth_bytes; /* What the target is likely to grow by. */
    uint64_t pause_ns;     /* In all, with the extra collections of older runtimes. */
    uint64_t spool_limit;  /* Where to stop before a spool in memory does harm; 0 on a disk. */
    const char *reason;    /* For that number of sessions. */
    ep_error objection;    /* Why not to go ahead unless forced; its status is EP_OK if nothing. */
} gcd_plan;

void gcd_make_plan(const gcd_situation *situation, const gcd_collect_options *options, gcd_plan *plan);

/* Before .NET 10, ending a session makes the runtime collect again. */
bool gcd_stopping_collects(const gcd_runtime *runtime);

#endif
