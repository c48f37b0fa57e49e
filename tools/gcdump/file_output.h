/* The files that commands write. */
#ifndef GCD_CLI_GCDUMP_FILE_OUTPUT_H
#define GCD_CLI_GCDUMP_FILE_OUTPUT_H

#include "gcdump/base/files.h"
#include "tools/gcdump/command.h"

/* What every command that writes a .gcdump shares. */

/* What -o means, as for dotnet-gcdump: the path gains ".gcdump" if it lacks it, unless it is "-", a pipe
 * or a device. The caller frees it; NULL when out of memory. */
char *dump_output_path(const char *given);

/* The file that `html` or `export` makes from the dumps that are its operands. */

/* Opens what --output names; or else, in the current folder, the last dump's name with `extension`.
 * Refuses to replace one of the dumps. Anything but EXIT_DONE has been explained to the user. */
exit_status viewer_output_open(const arguments *arguments, const char *extension, gcd_output_file *file);
/* Gives the file its name, and tells the user. */
exit_status viewer_output_commit(gcd_output_file *file, const char *how_to_open);

#endif
