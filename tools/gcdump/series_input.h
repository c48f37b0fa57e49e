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

#endif
