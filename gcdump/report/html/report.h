/* The report: one HTML file that needs nothing else. */
#ifndef GCD_HTML_REPORT_H
#define GCD_HTML_REPORT_H

#include <stdio.h>

#include "gcdump/analysis/compare/series.h"
#include "gcdump/analysis/leaks/leaks.h"

/* No report is larger, whatever the heaps hold. */
#define GCD_HTML_MAX_SIZE 4000000
#define GCD_HTML_MAX_DUMPS 200

/* How the series of a report must be loaded. */
#define GCD_HTML_SERIES_OPTIONS \
    ((gcd_series_options){.earlier_detail = GCD_SUMMARY_COUNTS, .last_detail = GCD_SUMMARY_NODES})

bool gcd_html_check_dump_count(size_t count, ep_error *error);
/* Writes the page. `last` is the series' last heap, and may gain indexes. The caller checks the stream for
 * write errors. */
bool gcd_html_report(const gcd_series *series, gcd_heap *last, const gcd_leaks_options *options, FILE *stream,
                     ep_error *error);

#endif
