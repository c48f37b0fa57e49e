/* Any mix of processes. No trend is ever drawn across two: each series is judged by itself, and equal
 * findings are then merged. Processes with one dump each are compared as peers (peers.c). */
#ifndef GCD_FLEET_H
#define GCD_FLEET_H

#include "gcdump/analysis/fleet/files.h"
#include "gcdump/analysis/leaks/leaks.h"
#include "gcdump/analysis/memory/process_trend.h"

/* All that one process's series says: where its memory grew, and what leaks. */

/* How near a container is to its limit. */
typedef struct gcd_outlook {
    uint64_t limit_bytes, charged_bytes; /* Of the charge, what cannot be reclaimed. 0 if not known. */
    double per_hour;
    uint64_t remaining_ms; /* Until the limit at this rate; 0 if that is not in sight. */
} gcd_outlook;

gcd_outlook gcd_outlook_of(uint64_t limit_bytes, uint64_t earlier_charge, uint64_t charge, uint64_t span_ms);

typedef struct gcd_outlook_sentence {
    char text[224];
} gcd_outlook_sentence;

/* Empty unless some time remains. */
gcd_outlook_sentence gcd_outlook_text(const gcd_outlook *outlook);

/* A series in a few figures, from its first dump to its last. It borrows nothing. */
typedef struct gcd_pace {
    uint64_t span_ms; /* 0 if it is not known. */
    int64_t heap_growth;
    const char *cause,
        *cause_what; /* The name and the words for the part that holds most of the growth, or NULL. */
    uint64_t cause_bytes;
    gcd_outlook outlook; /* It has a rate only with a suspect, or a cause that can kill. */
} gcd_pace;

/* It borrows from the series. All zero is empty. */
typedef struct gcd_judgement {
    gcd_process_trend trend;
    gcd_leaks leaks;
    gcd_pace pace;
} gcd_judgement;

/* The series must have a dump, and its last summary must be full. On failure there is nothing to free. */
bool gcd_judge_series(const gcd_series *series, const gcd_leaks_options *options, gcd_judgement *judgement,
                      ep_error *error);
void gcd_judgement_free(gcd_judgement *judgement);

/* The module that the suspect's library_version is of, or NULL. */
static inline const char *gcd_library_name(const gcd_suspect *suspect)
{
    return suspect->library || !suspect->library_version ? suspect->library : basename(suspect->type->module);
}

/* What a limit on growth is compared with. */
typedef struct gcd_gated_growth {
    int64_t growth;
    char subject[256]; /* To follow the amount: " in shop-7 (Shop.Order, held by ...)", or "". */
} gcd_gated_growth;

typedef struct gcd_fleet_process {
    char name[96]; /* What tells it from the others: "shop-7", "pid 4242", "shop-7, run 2". */
    const gcd_series_files *files;
    gcd_series_dump last; /* Without its name and parts. */
    size_t version;       /* An index into the fleet's. */
    gcd_completeness completeness;

    /* With two dumps or more. */
    gcd_pace pace;
    gcd_gated_growth gate;
    size_t suspect_count;

    /* Kept only while the fleet borrows from them, so that many processes need the memory of a few. */
    gcd_series series;
    gcd_judgement found;
    bool is_borrowed;
} gcd_fleet_process;

/* The processes of one program and version. The figures are medians. */
typedef struct gcd_fleet_version {
    char name[160]; /* "Shop 1.4.2" */
    size_t process_count, judged_count;
    uint64_t live_bytes, rss_bytes;
    double heap_per_hour;
} gcd_fleet_version;

/* A finding in the processes of one version. The figures are medians. */
typedef struct gcd_version_share {
    size_t process_count; /* In which it grows. */
    uint64_t bytes;
    double per_hour;
} gcd_version_share;

/* The strongest first. The first two make a suspect. */
typedef enum gcd_evidence {
    GCD_SEEN_GROWING,
    GCD_SEEN_WITH_AGE, /* Among peers, as the last three. */
    GCD_SEEN_BOUNDED,
    GCD_SEEN_IN_OUTLIER,
    GCD_SEEN_IN_VERSION,
    GCD_SEEN_TO_DIFFER,
} gcd_evidence;

/* What several processes say of one holder, or of one part of the memory. */
typedef struct gcd_fleet_finding {
    const gcd_suspect *example; /* NULL for a part. */
    const char *part;           /* What it is, in a few words. */
    size_t process;             /* Whose the example is. */
    gcd_evidence evidence;
    size_t process_count;
    double growth; /* In all of them together; among peers, from the least to the most. */
    double per_hour;
    char *spread;                /* A clause: "in 17 of 20 processes, about 40 MB an hour". */
    gcd_version_share *versions; /* By the fleet's versions. */
} gcd_fleet_finding;

typedef struct gcd_fleet {
    gcd_fleet_process *processes; /* As the files' series. */
    size_t count, judged_count, dump_count;
    gcd_completeness completeness;    /* Of the least complete dump. */
    const gcd_fleet_process *lead;    /* The one that grew most, or else the largest. Its series is kept. */
    const gcd_fleet_process **ranked; /* The lead, and the others by the same measure. */
    gcd_fleet_version *versions;
    size_t version_count;

    /* The suspects first, as in `leaks`; then what is bounded; then what only differs between peers. */
    gcd_fleet_finding *findings;
    size_t finding_count, finding_capacity;
    /* The lead's, but with every process's suspects and bounded growth, and a verdict on them all. It is all
     * borrowed, so it is not for gcd_leaks_free. */
    gcd_leaks leaks;
    gcd_gated_growth gate; /* The largest of any process, or of a size that follows the age of peers. */
    char *cause;           /* A sentence on the parts that grow in several processes, or NULL. */

    /* What `leaks` and the findings borrow from. */
    char *verdict;
    gcd_suspect *copies;
    struct gcd_peer_search *searches;
} gcd_fleet;

/* Uses several threads if there is memory for that. The summaries' details and `last`, which is optional, are
 * as for gcd_series_load_files, but only where there is one process. It borrows the files. Free the fleet
 * whatever the result. */
bool gcd_fleet_study(gcd_fleet *fleet, const gcd_dump_files *files, const gcd_series_options *how,
                     const gcd_leaks_options *options, gcd_heap *last, ep_error *error);
void gcd_fleet_free(gcd_fleet *fleet);

/* For the machine formats: "growth", "age", "bounded", "outlier", "version" or "none". */
const char *gcd_evidence_name(const gcd_fleet_finding *finding);

static inline const char *gcd_finding_title(const gcd_fleet_finding *finding)
{
    return finding->example ? finding->example->heading : finding->part;
}

static inline bool gcd_is_difference(const gcd_fleet_finding *finding)
{
    return finding->evidence > GCD_SEEN_BOUNDED || !finding->example;
}

#endif
