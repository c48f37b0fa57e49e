/* What the commands that compare dumps share. */
#ifndef CLI_SERIES_INPUT_H
#define CLI_SERIES_INPUT_H

#include "gcdump/analysis/compare/series.h"
#include "tools/gcdump/command.h"

/* Loads the operands as gcd_series_load does, with the options for reading a dump in place of `how.load`.
 * Anything but EXIT_DONE has been explained. Free the series, and `last` if given, either way. */
exit_status read_series(const arguments *arguments, gcd_series_options how, gcd_series *series,
                        gcd_heap *last);

/* The exit status that --max-growth calls for, with a notice if it is not EXIT_DONE. */
exit_status check_growth(const arguments *arguments, const gcd_series *series, int64_t growth);

/* Until `leaks` has moved to the two calls above. */
typedef struct dump_series {
    gcd_summary *summaries;
    size_t count;
    gcd_verdict verdict;          /* Only its completeness is set: that of the least complete dump. */
    uint64_t first_rss, last_rss; /* 0 if not known. */
} dump_series;

/* Loads the operands one at a time, and warns if they do not look like a series. The last is always
 * summarised in full. Anything but EXIT_DONE has been explained. Free the series either way. */
exit_status load_series(const arguments *arguments, gcd_summary_detail earlier_detail, dump_series *series);
void dump_series_free(dump_series *series);

/* The exit status that --max-growth calls for, with a notice if it is not EXIT_DONE. */
exit_status judge_growth(const arguments *arguments, const dump_series *series, int64_t growth);

#endif
