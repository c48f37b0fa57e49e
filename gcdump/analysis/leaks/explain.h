/* Stage 6: describes a candidate for people and scripts. */
#ifndef GCD_EXPLAIN_H
#define GCD_EXPLAIN_H

#include "gcdump/analysis/leaks/filter.h"
#include "gcdump/heap/allocations.h"

/* One leak, with all that the earlier stages found of it. */
typedef struct gcd_case {
    const gcd_blame *blame;
    const gcd_groups *groups;
    const gcd_candidate *candidate;
    gcd_ruling ruling;
    const uint32_t *paths; /* Those of its groups, in order of type. */
    size_t path_count;
    const gcd_application *application;
    const gcd_allocations *allocations;
} gcd_case;

/* Fills a zeroed suspect, all but its reason. False when out of memory; free the suspect either way. */
bool gcd_explain(const gcd_case *leak, gcd_suspect *suspect);
void gcd_suspect_free(gcd_suspect *suspect);

/* Its parts, each of which fails only for want of memory. */
bool gcd_find_holders(const gcd_case *leak, gcd_suspect *suspect);
bool gcd_find_clues(const gcd_case *leak, gcd_suspect *suspect);
bool gcd_word_suspect(const gcd_case *leak, gcd_suspect *suspect);

/* These give text for the caller to free, or NULL when out of memory. */
char *gcd_word_reason(const gcd_case *leak);
char *gcd_word_verdict(const gcd_leaks *leaks, size_t ignored_count, const gcd_leaks_options *options);
char *gcd_word_limits(size_t dump_count, const gcd_leaks_options *options);
/* Static, or NULL. */
const char *gcd_word_caveat(const gcd_leaks *leaks);

#endif
