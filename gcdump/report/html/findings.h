/* All that a report can show, before it is cut to size. */
#ifndef GCD_HTML_FINDINGS_H
#define GCD_HTML_FINDINGS_H

#include "gcdump/analysis/async/stacks.h"
#include "gcdump/analysis/compare/alignment.h"
#include "gcdump/analysis/fleet/fleet.h"
#include "gcdump/analysis/paths/tree.h"
#include "gcdump/analysis/values/duplicates.h"
#include "gcdump/report/html/contents.h"
#include "gcdump/report/html/neighbours.h"

#define GCD_HTML_MAX_TYPES 6000

/* What does not name the series is of its last dump. */
typedef struct gcd_findings {
    const gcd_fleet *fleet;
    const gcd_series *series; /* The lead's, with the details that the page needs. */
    const gcd_summary *summary;
    gcd_heap *heap;
    gcd_leaks_options options;
    gcd_leaks own_leaks; /* Of that series, if it was loaded anew: they tell which nodes are in a suspect. */
    gcd_alignment aligned; /* Empty with one dump. */
    gcd_tree tree;
    gcd_async_stacks stacks;
    gcd_duplicates duplicates; /* Empty unless the dump has values. */
    gcd_listing listing;
    gcd_neighbours *neighbours;
    gcd_type_contents *contents;
} gcd_findings;

/* It borrows all that it is given. Free the findings whatever the result. */
bool gcd_findings_gather(const gcd_fleet *fleet, const gcd_series *series, gcd_heap *last,
                         const gcd_leaks_options *options, gcd_findings *findings, ep_error *error);
void gcd_findings_free(gcd_findings *findings);

#endif
