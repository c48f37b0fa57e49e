/* Where a process's memory is in each dump of a series, and which part of it keeps growing. */
#ifndef GCD_PROCESS_TREND_H
#define GCD_PROCESS_TREND_H

#include "gcdump/analysis/compare/series.h"

typedef enum gcd_process_figure {
    GCD_FIGURE_LIVE_HEAP,
    GCD_FIGURE_GC_FREE,
    GCD_FIGURE_GC_COMMITTED,
    GCD_FIGURE_OUTSIDE_GC,
    GCD_FIGURE_RSS,
    GCD_FIGURE_THREADS,
    GCD_FIGURE_ASSEMBLIES,
    GCD_FIGURE_LOAD_CONTEXTS,
    GCD_FIGURE_GC_HANDLES,
    GCD_FIGURE_COUNT,
} gcd_process_figure;

#define GCD_UNKNOWN_FIGURE UINT64_MAX

typedef struct gcd_process_row {
    const char *name, *title; /* "gc_committed", "GC committed". Both are static. */
    bool is_bytes;
    bool is_known; /* In at least one dump. */
    bool growing;
    uint64_t growth;  /* From its first known value to its last, if it is growing; otherwise 0. */
    uint64_t *values; /* For each dump; may be GCD_UNKNOWN_FIGURE. */
} gcd_process_row;

typedef struct gcd_process_trend {
    size_t dump_count;
    gcd_process_row rows[GCD_FIGURE_COUNT];
    /* Growth that is, or for all the dumps can tell may be, outside the GC; or 0. */
    uint64_t native_growth;
    char *sentence; /* Where the growth is; with one dump, where the memory is, or "" if that is unremarkable.
                     */
} gcd_process_trend;

/* The series must have a dump. On failure there is nothing to free. */
bool gcd_process_trend_build(const gcd_series *series, gcd_process_trend *trend, ep_error *error);
void gcd_process_trend_free(gcd_process_trend *trend);

/* The RSS less what the GC has committed, or GCD_UNKNOWN_FIGURE. */
uint64_t gcd_memory_outside_gc(const gcd_facts *facts);
/* Appends a sentence if most of one dump's memory is not in its live objects. */
void gcd_explain_memory(ep_buffer *out, const gcd_facts *facts);

#endif
