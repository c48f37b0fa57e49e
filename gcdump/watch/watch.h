/* Dumps a process again and again, and looks for leaks in the series. */
#ifndef GCD_WATCH_H
#define GCD_WATCH_H

#include "gcdump/analysis/fleet/judgement.h"
#include "gcdump/collect/collect.h"
#include "gcdump/watch/schedule.h"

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
