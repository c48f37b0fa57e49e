/* Dumps a process again and again, and looks for leaks in the series. */
#ifndef GCD_WATCH_H
#define GCD_WATCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "eventpipe/base/error.h"
#include "gcdump/analysis/fleet/fleet.h"
#include "gcdump/collect/collect.h"

/* When a watch takes its next dump. Times are those of ep_now_ns. The level is the process's RSS or, for a
 * share of the limit, what its container is charged that cannot be reclaimed. */

typedef struct gcd_schedule {
    uint64_t interval_ns;     /* 0: not by the clock. */
    uint64_t rss_threshold;   /* 0: not by size. */
    double limit_share;       /* 0: not by a share of the limit. */
    uint64_t min_interval_ns; /* The rest after a dump. 0: a minute or the interval, and nine pauses. */

    /* For a share of the limit, and kept up to date by the caller. */
    uint64_t limit_bytes;
    bool may_dump_early;

    /* Of the last dump; all zero before the first. */
    uint64_t started_ns, ended_ns, pause_ns, rss_after;
    uint64_t level_before;
    unsigned failures; /* In a row. */
} gcd_schedule;

typedef enum gcd_occasion {
    GCD_NOT_DUE,
    GCD_DUE_BY_CLOCK,
    GCD_DUE_BY_RSS, /* It is past the threshold, and has grown since a dump taken there. */
    GCD_DUE_EARLY,  /* On the way to a share of the limit, for later dumps to be compared with. */
} gcd_occasion;

gcd_occasion gcd_schedule_due(const gcd_schedule *schedule, uint64_t now_ns, uint64_t level);

/* The files that a watch has written, kept within a number and a size. It deletes no others. */

typedef struct gcd_shelved {
    char *path;
    uint64_t size;
    unsigned run; /* Of the process; each restart begins another. */
} gcd_shelved;

typedef struct gcd_shelf {
    size_t files_per_run; /* The first and the newest. With 1, only the newest. */
    uint64_t budget;
    gcd_shelved *items; /* Oldest first. */
    size_t count, capacity;
} gcd_shelf;

/* Makes the folder if it is missing, and checks that it can be written. A budget of 0 becomes half of the
 * room that is free there; from any other, the dumps that lie there already are taken off. */
bool gcd_shelf_open(gcd_shelf *shelf, const char *folder, size_t files_per_run, uint64_t budget,
                    ep_error *error);
void gcd_shelf_close(gcd_shelf *shelf);

/* Deletes files to leave so much room in the budget, but spares the first and the newest of the run. */
void gcd_shelf_make_room(gcd_shelf *shelf, unsigned run, uint64_t size);
/* Takes the path, unless it fails for want of memory. Of the files that are then too many, only this one is
 * spared. */
bool gcd_shelf_add(gcd_shelf *shelf, gcd_shelved file);

/* Dumps a process again and again, and looks for leaks in the series. */

/* All of it is borrowed for the call that gets it. */
typedef struct gcd_watch_round {
    uint64_t number; /* From 1, and on across restarts. */
    gcd_occasion occasion;
    const char *path;
    const gcd_facts *facts;
    gcd_outlook outlook;        /* As it was just before the dump. */
    const gcd_judgement *found; /* NULL for a dump that only starts a series, or could not be analysed. */
    bool findings_changed;      /* The cause or the suspects; also true when a process is first judged. */
} gcd_watch_round;

typedef struct gcd_watch_options {
    gcd_schedule schedule;
    gcd_leaks_options leaks;
    const char *folder; /* These three are as for gcd_shelf_open. */
    size_t kept_files;
    uint64_t disk_budget;
    uint64_t dump_limit; /* 0: until the process ends for good, or the collection options are cancelled. */
    bool (*report)(void *context, const gcd_watch_round *round, ep_error *error); /* False ends the watch. */
    void *context;
} gcd_watch_options;

/* A process that is found by name or port is awaited when it ends, and each run is judged by itself. A dump
 * that fails is a warning, unless it is the first or the third in a row; a watch for a share of the limit
 * gives up only if its first three fail. */
bool gcd_watch(const gcd_collect_options *collecting, const gcd_watch_options *options, ep_error *error);

#endif
