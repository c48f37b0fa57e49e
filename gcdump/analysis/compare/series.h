/* Several dumps, oldest first, each reduced to its facts and a summary. */
#ifndef GCD_SERIES_H
#define GCD_SERIES_H

#include "gcdump/analysis/compare/summary.h"
#include "gcdump/analysis/runtimes/process_counts.h"
#include "gcdump/heap/source.h"

typedef struct gcd_series_dump {
    char *name; /* Its path, or "standard input". */
    gcd_facts facts;
    gcd_process_counts counts;
    bool sampled;
} gcd_series_dump;

/* All zero is empty. */
typedef struct gcd_series {
    size_t count, dump_capacity, summary_capacity;
    gcd_series_dump *dumps;
    gcd_summary *summaries;
    /* What was said of their order, their processes and repeats. Clauses that quote untrusted text. */
    char **remarks;
    size_t remark_count, remark_capacity;
} gcd_series;

/* Adds a dump as the latest, and warns if it does not follow from the one before. The heap needs its fields
 * and addresses, may gain indexes, and can be freed afterwards. */
bool gcd_series_add(gcd_series *series, gcd_heap *heap, const char *name, gcd_summary_detail detail,
                    const gcd_observer *observer, ep_error *error);
void gcd_series_drop_oldest(gcd_series *series);
void gcd_series_free(gcd_series *series);

typedef struct gcd_series_options {
    gcd_load_options load;
    gcd_summary_detail earlier_detail, last_detail;
    bool keep_order; /* Take the paths just as they are given. */
} gcd_series_options;

/* Loads one dump at a time. A folder stands for the dumps in it. Dumps of one process are put in the order
 * of their recorded times, repeats are dropped, and a dump that lacks type names takes them from the others.
 * `last` is optional, and keeps the last heap. Free the series and that heap whatever the result. */
bool gcd_series_load(gcd_series *series, const char *const *paths, size_t path_count,
                     const gcd_series_options *options, gcd_heap *last, ep_error *error);

/* Passes a remark to the observer, and keeps it. False when out of memory. */
bool gcd_series_remark(gcd_series *series, const gcd_observer *observer, gcd_notice_level level,
                       const char *format, ...) EP_PRINTF(4, 5);
/* False only if their facts show two processes. */
bool gcd_may_be_one_process(const gcd_process_facts *one, const gcd_process_facts *other);

/* That of the least complete dump. */
gcd_completeness gcd_series_completeness(const gcd_series *series);

typedef enum gcd_gate {
    GCD_GATE_PASSED,
    GCD_GATE_EXCEEDED,
    GCD_GATE_INCOMPLETE, /* The growth that shows is within the limit, but some may not show. */
    GCD_GATE_ONE_DUMP,
} gcd_gate;

gcd_gate gcd_series_gate(const gcd_series *series, int64_t growth, uint64_t limit);

#endif
