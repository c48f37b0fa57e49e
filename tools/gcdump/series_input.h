/* What the commands that compare dumps share. */
#ifndef CLI_SERIES_INPUT_H
#define CLI_SERIES_INPUT_H

#include "gcdump/analysis/fleet/fleet.h"
#include "tools/gcdump/command.h"

/* Anything but EXIT_DONE has been explained. Free the results either way. */

/* Lists the operands, and sets how->load from the options for reading a dump. */
exit_status list_dumps(const arguments *arguments, gcd_series_options *how, gcd_dump_files *files);
/* Loads two operands as they are given; or of one folder or archive, the first dump and the last. */
exit_status read_series(const arguments *arguments, gcd_series_options how, gcd_series *series,
                        gcd_heap *last);

/* The exit status that --max-growth calls for, with a notice if it is not EXIT_DONE. */
exit_status check_growth(const arguments *arguments, const gcd_series *series, int64_t growth);
/* The same for the process that grew most, or what follows the age of peers. */
exit_status check_fleet_growth(const arguments *arguments, const gcd_fleet *fleet);

#endif
