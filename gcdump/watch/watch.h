/* Dumps a process again and again, and looks for leaks in the series. */
#ifndef GCD_WATCH_H
#define GCD_WATCH_H

#include "gcdump/analysis/fleet/judgement.h"
#include "gcdump/collect/collect.h"
#include "gcdump/watch/schedule.h"

/* All of it is borrowed for the call that gets it. */
typedef struct gcd_watch_round {
    uint64_t number; /* From 1. */
    gcd_occasion occasion;
    const char *path;
    const gcd_facts *facts;
    const gcd_leaks *leaks; /* NULL for a dump that only starts the series, or could not be analysed. */
    const gcd_process_trend *trend; /* NULL likewise. */
    bool suspects_changed; /* Since the last round that had leaks; also true in the first such round. */
} gcd_watch_round;

typedef struct gcd_watch_options {
    gcd_schedule schedule;
    gcd_leaks_options leaks;
    const char *folder;  /* Made if it is missing. */
    size_t kept_files;   /* The first dump and the newest ones. With 1, only the newest. */
    uint64_t dump_limit; /* 0: until the process ends, or the collection options are cancelled. */
    bool (*report)(void *context, const gcd_watch_round *round, ep_error *error); /* False ends the watch. */
    void *context;
} gcd_watch_options;

/* All dumps are taken by the method of the first. A dump that fails is a warning, unless it is the first or
 * the third in a row. It deletes only files that it wrote itself. */
bool gcd_watch(gcd_target *target, const gcd_collect_options *collecting, const gcd_watch_options *options,
               ep_error *error);

#endif
