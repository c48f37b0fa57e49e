/* What the stages of a fleet's study share. */
#ifndef GCD_FLEET_INTERNAL_H
#define GCD_FLEET_INTERNAL_H

#include "gcdump/analysis/fleet/fleet.h"

/* With fewer processes, even a perfect order of size and age is too likely by chance. */
#define GCD_FEWEST_AGES 5

/* One finding in one process. */
typedef struct gcd_sighting {
    size_t finding, process;
    uint64_t bytes;
    bool grows;
    double per_hour; /* 0 if that is not known. */
} gcd_sighting;

typedef struct gcd_study {
    gcd_fleet *fleet;
    const gcd_series_options *how;
    gcd_heap *last;
    const gcd_leaks_options *options;
    gcd_sighting *sightings;
    size_t sighting_count, sighting_capacity;
    ep_id_map finding_by_key;
    double *scratch; /* Room for a figure of each process. */
    bool has_tested_age;
} gcd_study;

/* merge.c */

/* It sorts the values. 0 if there are none. */
double gcd_median(double *values, size_t count);
/* These fail only for want of memory. */
gcd_fleet_finding *gcd_add_finding(gcd_study *study, gcd_fleet_finding finding);
bool gcd_add_sighting(gcd_study *study, gcd_sighting sighting);
/* Adds the suspects and the bounded growth of a process that has been judged. */
bool gcd_merge_process(gcd_study *study, size_t process);
/* Ranks the findings, and fills the fleet's `leaks` and sentences. */
bool gcd_conclude(gcd_study *study);

/* peers.c */
bool gcd_compare_peers(gcd_study *study, ep_error *error);
void gcd_peer_searches_free(struct gcd_peer_search *searches);

#endif
