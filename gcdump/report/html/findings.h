/* All that a report can show, before it is cut to size. */
#ifndef GCD_HTML_FINDINGS_H
#define GCD_HTML_FINDINGS_H

#include "gcdump/analysis/compare/alignment.h"
#include "gcdump/analysis/leaks/leaks.h"
#include "gcdump/analysis/paths/tree.h"
#include "gcdump/report/html/contents.h"
#include "gcdump/report/html/neighbours.h"
#include "gcdump/report/html/report.h"

#define GCD_HTML_MAX_TYPES 6000

typedef struct gcd_html_dump {
    const char *path;
    gcd_facts facts;
    bool sampled;
} gcd_html_dump;

typedef struct gcd_findings {
    const gcd_leaks_options *options;
    size_t dump_count;
    gcd_html_dump *dumps;
    gcd_summary *summaries;
    gcd_heap last; /* The only graph that is kept. */
    gcd_tree tree;
    gcd_leaks leaks;
    gcd_alignment aligned; /* Empty with one dump. */
    gcd_listing listing;
    gcd_neighbours *neighbours;
    gcd_type_contents *contents;
} gcd_findings;

/* The paths and the options are borrowed. Free the findings whatever the result. */
bool gcd_findings_gather(const char *const *paths, size_t count, const gcd_html_options *options,
                         gcd_findings *findings, ep_error *error);
void gcd_findings_free(gcd_findings *findings);

#endif
