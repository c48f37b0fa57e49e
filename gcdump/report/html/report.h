/* The report: one HTML file that needs nothing else. */
#ifndef GCD_HTML_REPORT_H
#define GCD_HTML_REPORT_H

#include <stdio.h>

#include "gcdump/analysis/leaks/leaks.h"
#include "gcdump/sources/load.h"

/* No report is larger, whatever the heaps hold. */
#define GCD_HTML_MAX_SIZE 4000000
#define GCD_HTML_MAX_DUMPS 200

typedef struct gcd_html_options {
    gcd_load_options load;
    gcd_leaks_options leaks;
} gcd_html_options;

/* Loads the dumps, oldest first and one at a time, warns of their verdicts and writes the page. The
 * caller checks the stream for write errors. */
bool gcd_html_report(const char *const *paths, size_t count, const gcd_html_options *options, FILE *stream,
                     ep_error *error);

#endif
