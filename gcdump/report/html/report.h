/* The report: one HTML file that needs nothing else. */
#ifndef GCD_HTML_REPORT_H
#define GCD_HTML_REPORT_H

#include <stdio.h>

#include "gcdump/analysis/fleet/fleet.h"

/* No report is larger, whatever the heaps hold. */
#define GCD_HTML_MAX_SIZE 4000000
#define GCD_HTML_MAX_DUMPS 200 /* Of one process. */

/* Writes the page. Of several processes it shows all findings, and the heap of the one that leads. The caller
 * checks the stream for write errors. */
bool gcd_html_report(const gcd_dump_files *files, const gcd_load_options *loading,
                     const gcd_leaks_options *options, FILE *stream, ep_error *error);

#endif
