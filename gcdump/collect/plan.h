/* Decides how to take a dump, and whether to, from figures alone. */
#ifndef GCD_PLAN_H
#define GCD_PLAN_H

#include "gcdump/collect/estimate.h"
#include "gcdump/collect/options.h"
#include "gcdump/collect/spool.h"
#include "gcdump/process/memory_room.h"

#define GCD_UNLOADING_RISK                                                                                 \
    "the process has collectible assemblies, and the runtime's walk can crash it if one of them is being " \
    "unloaded"

typedef struct gcd_situation {
    gcd_runtime runtime;
    gcd_heap_size size;
    gcd_estimate estimate;
    gcd_memory_room room;     /* The target's. */
    gcd_memory_room our_room; /* For a spool or an output in memory. */
    double cpu_quota;         /* The target's, in processors; 0 if it has none. */
    const char *spool_folder; /* For messages. */
    gcd_file_system spool;
    gcd_output_place output;
    bool host_spool_in_memory;
    bool has_collectible_assemblies;
    bool may_unload;       /* The runtime has listed some that are likely meant to be unloaded. */
    bool readable;         /* The memory method would work. */
    ep_error unreadable;   /* Why not, if it was tried. */
    bool blocking_refused; /* The runtime has said that it lacks blocking mode. */
    unsigned losses;       /* Attempts so far that lost events. */
} gcd_situation;

typedef struct gcd_plan {
    gcd_collect_method method; /* Never automatic. */
    const char *method_reason;
    uint64_t growth_bytes;   /* What the target is likely to grow by. */
    uint64_t pause_ns;       /* In all, with the extra collections of older runtimes and under its quota. */
    ep_error objection;      /* Why not to go ahead; its status is EP_OK if nothing. */
    bool objection_is_final; /* Force does not overrule it. */

    uint64_t our_bytes; /* For the other methods: the memory that we may use; 0 if not known. */

    /* For events. */
    unsigned sessions;
    const char *reason; /* For that number of sessions. */
    bool blocking;
    uint32_t buffer_mb;
    bool may_overflow;    /* Memory leaves the buffer smaller than the likely backlog. */
    bool short_of_memory; /* That is what the objection is about. */
    uint64_t spool_limit; /* Where to stop before a spool in memory does harm; 0 on a disk. */
    uint64_t copy_limit;  /* For the early copy that naming reads; 0 if there is to be none. */
} gcd_plan;

/* Plans a dump by events, whatever the options' method. */
void gcd_plan_events(const gcd_situation *situation, const gcd_collect_options *options, gcd_plan *plan);
/* Chooses the method too. */
void gcd_make_plan(const gcd_situation *situation, const gcd_collect_options *options, gcd_plan *plan);

/* The end of a message that begins with GCD_UNLOADING_RISK; it may be empty. */
const char *gcd_way_round_unloading(const gcd_situation *situation);

/* Objects if the dump would not fit where it is to go, along with `spooled` bytes in the spool. */
void gcd_check_places(const gcd_situation *situation, uint64_t spooled, uint64_t spool_free, gcd_plan *plan);

#endif
