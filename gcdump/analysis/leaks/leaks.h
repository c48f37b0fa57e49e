/* Leak suspects: where objects pile up in one dump, or keep piling up over several. */
#ifndef GCD_LEAKS_H
#define GCD_LEAKS_H

#include "gcdump/analysis/compare/summary.h"

typedef struct gcd_pattern {
    const char *name;   /* "event-handler"; part of the JSON output. */
    const char *title;  /* "event handlers that are never removed" */
    const char *advice; /* A sentence on the usual fix. */
} gcd_pattern;

typedef struct gcd_suspect_part {
    const char *type;
    uint64_t count, bytes;
} gcd_suspect_part;

#define GCD_SUSPECT_PARTS 3
#define GCD_SUSPECT_OTHER_PATHS 2

/* Figures are those of the last dump. */
typedef struct gcd_suspect {
    const gcd_type *type;
    const gcd_pattern *pattern; /* NULL if it is no known one. */
    uint64_t count;             /* Objects of that type in this leak. */
    uint64_t retained;
    int64_t growth;           /* In bytes, from the first dump to the last; 0 with one dump. */
    uint64_t *counts, *sizes; /* For each dump: objects of the type, and the bytes of all that piles up. */
    gcd_path path;
    size_t holder; /* The step of the path to look at: the root, or an object that does not pile up. */
    gcd_path other_paths[GCD_SUSPECT_OTHER_PATHS]; /* To further holders of the same objects. */
    size_t other_path_count;
    gcd_suspect_part parts[GCD_SUSPECT_PARTS]; /* The other types that take most room in the pile. */
    size_t part_count;
} gcd_suspect;

typedef struct gcd_leaks_options {
    uint64_t min_bytes; /* The least growth, or with one dump size, worth reporting. 0: the defaults. */
} gcd_leaks_options;

/* It borrows from the last summary. */
typedef struct gcd_leaks {
    gcd_suspect *suspects; /* Most likely first. */
    size_t suspect_count, dump_count;
} gcd_leaks;

/* Takes one summary or more, oldest first; the last must be GCD_SUMMARY_FULL. Options may be NULL. */
bool gcd_leaks_find(const gcd_summary *summaries, size_t count, const gcd_leaks_options *options,
                    gcd_leaks *leaks, ep_error *error);
void gcd_leaks_free(gcd_leaks *leaks);

#endif
