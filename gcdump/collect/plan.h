/* Decides how to take a dump, and whether to, from figures alone. */
#ifndef GCD_PLAN_H
#define GCD_PLAN_H

#include "gcdump/collect/estimate.h"
#include "gcdump/collect/options.h"
#include "gcdump/collect/spool.h"
#include "gcdump/process/memory_room.h"
#include "gcdump/process/tracing.h"

#define GCD_UNLOADING_RISK                                                                                  \
    "the process uses collectible assemblies, and the runtime's walk can crash it if one of them is being " \
    "unloaded"

/* With less memory free than this, no session is safe. */
#define GCD_LEAST_ROOM (20 * GCD_MB)
/* The part of the free memory that a dump may take. The process goes on allocating. */
#define GCD_USABLE_SHARE 0.8

typedef enum gcd_unloading {
    GCD_UNLOADING_UNKNOWN,  /* Planned as none, until the runtime has been asked. */
    GCD_UNLOADING_NONE,     /* It has never made a collectible assembly. */
    GCD_UNLOADING_POSSIBLE, /* It has, or its answer was not whole. */
} gcd_unloading;

typedef struct gcd_situation {
    gcd_process_runtime runtime;
    gcd_heap_size size;
    gcd_estimate estimate;
    gcd_memory_room room;            /* The target's. */
    gcd_memory_room our_room;        /* For our work, and for a spool or an output in memory. */
    double cpu_quota, our_cpu_quota; /* In processors; 0 if there is none. */
    const char *spool_folder;        /* For messages. */
    gcd_file_system spool;
    uint64_t disk_speed; /* Of the spool's disk, in bytes a second; 0 until it is measured. */
    gcd_output_place output;
    bool host_spool_in_memory, host_forks;
    gcd_unloading unloading;
    bool uses_no_gc_regions; /* It has started one, and may be in one at any moment. */

    /* Why a method cannot be used at all; the status is EP_OK if it can. */
    ep_error obstacles[GCD_COLLECT_METHOD_COUNT];
    gcd_way_to_trace way_to_trace; /* Where the memory method lacks only the right. */
    bool is_denied;                /* Not even its names can be read. */
    bool has_consented;            /* We have that right by the process's consent. */
    bool output_feeds_another;

    gcd_collect_method earlier_method; /* Of the last dump of this target, if any. */
    uint64_t paused_ns;                /* In earlier attempts at this dump. */
    bool keeps_to_events;              /* This is a further attempt by events. */
    bool blocking_refused;             /* The runtime has said that it lacks blocking mode. */
    unsigned losses;                   /* Attempts so far that lost events. */
} gcd_situation;

typedef enum gcd_ground {
    GCD_NO_GROUND,
    GCD_GROUND_RUNTIME, /* It lacks the method, or dies of it. */
    GCD_GROUND_ACCESS,
    GCD_GROUND_UNLOADING,
    GCD_GROUND_SIDE_EFFECT, /* Of createdump, or of a collection. */
    GCD_GROUND_MEMORY,
    GCD_GROUND_OUR_MEMORY,
    GCD_GROUND_HIDDEN_LIMIT,
    GCD_GROUND_DISK,
    GCD_GROUND_PAUSE,
} gcd_ground;

/* For scripts: "unloading", "hidden_limit"; NULL for none. */
const char *gcd_ground_key(gcd_ground ground);

typedef struct gcd_plan {
    gcd_collect_method method; /* Never automatic. */
    const char *method_reason;
    uint64_t growth_bytes; /* What the target is likely to grow by. */
    uint64_t our_need;     /* What we are likely to take. */
    uint64_t pause_ns;     /* In all, with the extra collections of older runtimes and under the quotas. */

    gcd_ground ground; /* Why not to go ahead. */
    ep_error objection;
    uint64_t lacked_bytes;   /* The memory that it would take, if that is the ground. */
    bool objection_is_final; /* Force does not overrule it. */

    /* For the other methods. */
    uint64_t our_bytes;     /* The memory to stay within; 0 if not known. */
    uint64_t core_bytes;    /* The part of that for the core, once packed. */
    uint64_t index_bytes;   /* The part for the index of objects, and the tables about them. */
    uint64_t spilled_bytes; /* What goes to the disk during the pause. */

    /* For events. */
    unsigned sessions;
    const char *reason; /* For that number of sessions. */
    bool blocking;
    uint32_t buffer_mb;
    bool may_overflow;    /* Memory leaves the buffer smaller than the likely backlog. */
    uint64_t spool_limit; /* Where to stop before a spool in memory does harm; 0 on a disk. */
    uint64_t copy_limit;  /* For the early copy that naming reads; 0 if there is to be none. */
} gcd_plan;

/* Chooses the method too. An objection ends in the ways out that would work in this situation. */
void gcd_make_plan(const gcd_situation *situation, const gcd_collect_options *options, gcd_plan *plan);

/* Adds how to get the right to trace the process, after `lead`. False if there is no way. */
bool gcd_advise_on_tracing(gcd_way_to_trace way, const char *lead, ep_error *error);

/* Its steps. Their objections give only the cause. */

void gcd_plan_reading(const gcd_situation *situation, const gcd_collect_options *options,
                      gcd_collect_method method, gcd_plan *plan);
void gcd_plan_events(const gcd_situation *situation, const gcd_collect_options *options, gcd_plan *plan);

/* The first objection stays. */
void gcd_object(gcd_plan *plan, gcd_ground ground, const char *format, ...) EP_PRINTF(3, 4);
/* False, with a final objection, if the situation has an obstacle to the plan's method. */
bool gcd_check_obstacle(const gcd_situation *situation, gcd_plan *plan);
/* Objects if the dump would not fit where it is to go, along with `spooled` bytes in the spool. */
void gcd_check_places(const gcd_situation *situation, uint64_t spooled, uint64_t spool_free, gcd_plan *plan);
/* Objects if `least_ns` would pass the limit on the pause. */
void gcd_check_pause(const gcd_situation *situation, const gcd_collect_options *options, uint64_t least_ns,
                     gcd_plan *plan);
/* How long work of this much processor time takes, on at most that many processors and under the quota. */
uint64_t gcd_time_under_quota(uint64_t processor_ns, double processors, double quota);

typedef struct gcd_room_text {
    char text[176];
} gcd_room_text;

/* "212 MB is free under its limit of 512 MB" */
gcd_room_text gcd_describe_room(const gcd_memory_room *room);

#endif
