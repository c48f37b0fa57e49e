/* The findings as the JSON that the page reads. page/data.js describes it. */
#ifndef GCD_HTML_DATA_H
#define GCD_HTML_DATA_H

#include "gcdump/report/html/findings.h"

/* The most of each thing that is written. */
typedef struct gcd_data_limits {
    size_t types, tree_rows, suspects, changes, name_width;
} gcd_data_limits;

/* The text can stand inside a script element. Running out of memory fails the buffer. */
void gcd_data_write(const gcd_findings *findings, const gcd_data_limits *limits, ep_buffer *out);

#endif
