/* Where a process's memory is in each dump of a series, which parts of it keep growing, and the cause. */
#ifndef GCD_PROCESS_TREND_H
#define GCD_PROCESS_TREND_H

#include "gcdump/analysis/compare/series.h"
#include "gcdump/analysis/leaks/leaks.h"
#include "gcdump/analysis/memory/breakdown.h"

/* The first rows of every trend. */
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
    GCD_FIGURE_DYNAMIC_METHODS,
    GCD_FIGURE_COUNT,
} gcd_process_figure;

/* Its texts are static. */
typedef struct gcd_process_row {
    const char *name, *title; /* "malloc_free", "Free" */
    bool is_bytes;
    bool is_part;       /* In the tree, where children add up to their parent. Other rows cut across it. */
    const char *parent; /* NULL for a root. */
    bool is_known;      /* In at least one dump. */
    bool is_shown;      /* It is large or growing, or holds a part that is. */
    bool growing;
    uint64_t growth;  /* From its first known value to its last, if it is growing; otherwise 0. */
    uint64_t *values; /* For each dump; may be GCD_UNKNOWN_FIGURE. */
} gcd_process_row;

/* A part that holds much of the growth, or much of the memory. The texts are sentences, and not escaped. */
typedef struct gcd_cause {
    const char *name; /* Static. That of a row: the part's own, or of a wider one that scripts know. */
    const char *part; /* Static. The narrowest row. */
    uint64_t bytes;   /* Its growth, or its size. */
    bool can_kill;
    char *finding;  /* "The growth is in freed memory that malloc keeps (+172.0 MB of +175.1 MB)." */
    char *evidence; /* Its largest members, its settings and the like; may be "". */
    char sample[sizeof(gcd_part){0}.note]; /* The start of a leaked block, if the dump has values; or "". */
    const char *risk;                      /* Whether it can get the container killed, and why. */
    const char *advice;
} gcd_cause;

#define GCD_MAX_CAUSES 3U

/* All zero is empty. */
typedef struct gcd_process_trend {
    size_t dump_count;
    gcd_process_row *rows; /* The figures, and then the other parts, each after its parent. */
    size_t row_count;
    uint64_t limit_bytes; /* On the memory, in the last dump; or 0. */

    /* Set by gcd_find_causes. Each list has the largest first. */
    gcd_cause causes[GCD_MAX_CAUSES]; /* Of the growth. The first is the cause. */
    gcd_cause large[GCD_MAX_CAUSES];  /* Without a cause: what takes much memory besides live objects. */
    size_t cause_count, large_count;
    /* For a limit on growth, on top of the suspects': of the blocks in use that no live object owns, and of
     * the GC's handles. */
    uint64_t gated_growth;
    char *sentence;   /* Where the growth is; with one dump, where the memory is, or "" if unremarkable. */
    char *unmeasured; /* What the dumps cannot tell, in sentences; or "". */
} gcd_process_trend;

/* The series must have a dump; its summaries are not used. On failure there is nothing to free. */
bool gcd_process_trend_build(const gcd_series *series, gcd_process_trend *trend, ep_error *error);
/* Follows the search for leaks in the same series, which tells a leak of objects from warming up. `leaks` may
 * be NULL for one dump. Free the trend whatever the result. */
bool gcd_find_causes(const gcd_series *series, const gcd_leaks *leaks, gcd_process_trend *trend,
                     ep_error *error);
void gcd_process_trend_free(gcd_process_trend *trend);

/* NULL if there is none. */
const gcd_process_row *gcd_find_process_row(const gcd_process_trend *trend, const char *name);
/* From the first known value to the last; 0 for a fall. */
uint64_t gcd_gain_of(const uint64_t *values, size_t count);
/* Whether the values gain `least` or more, and neither in one step nor ever more slowly. */
bool gcd_is_lasting_growth(const gcd_series *series, const uint64_t *values, uint64_t least);

#endif
