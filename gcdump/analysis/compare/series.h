/* Several dumps, oldest first, each reduced to its facts and a summary. */
#ifndef GCD_SERIES_H
#define GCD_SERIES_H

#include "gcdump/analysis/compare/summary.h"
#include "gcdump/analysis/runtimes/process_counts.h"
#include "gcdump/heap/parts.h"
#include "gcdump/heap/source.h"

typedef struct gcd_series_dump {
    char *name; /* Its path, or "standard input". */
    gcd_facts facts;
    gcd_process_counts counts;
    gcd_parts *parts; /* Owned. */
    bool sampled, has_values;
    char version[64]; /* Of the program, or "". */
    uint32_t build;   /* The start of its module's id, or 0. */
} gcd_series_dump;

/* All zero is empty. */
typedef struct gcd_series {
    size_t count, dump_capacity, summary_capacity;
    gcd_series_dump *dumps;
    gcd_summary *summaries;
} gcd_series;

/* Adds a dump as the latest, and warns if it does not follow from the one before. The heap needs its fields
 * and addresses, may gain indexes, and can be freed afterwards. */
bool gcd_series_add(gcd_series *series, gcd_heap *heap, const char *name, gcd_summary_detail detail,
                    const gcd_observer *observer, ep_error *error);
void gcd_series_drop_oldest(gcd_series *series);
void gcd_series_free(gcd_series *series);

/* False only if their facts show two processes: by host, pid or start time. */
bool gcd_may_be_one_process(const gcd_process_facts *one, const gcd_process_facts *other);

static inline gcd_completeness gcd_less_complete(gcd_completeness one, gcd_completeness other)
{
    return one == GCD_INCOMPLETE || other == GCD_COMPLETE ? one : other;
}

/* That of the least complete dump. */
gcd_completeness gcd_series_completeness(const gcd_series *series);

#endif
