/* The file that `html` or `export` makes from the dumps that are its operands. */
#ifndef CLI_VIEWER_OUTPUT_H
#define CLI_VIEWER_OUTPUT_H

#include "gcdump/base/output_file.h"
#include "tools/gcdump/command.h"

/* Opens what --output names; or else, in the current folder, the last dump's name with `extension`.
 * Refuses to replace one of the dumps. Anything but EXIT_DONE has been explained to the user. */
exit_status viewer_output_open(const arguments *arguments, const char *extension, gcd_output_file *file);
/* Gives the file its name, and tells the user. */
exit_status viewer_output_commit(gcd_output_file *file, const char *how_to_open);

#endif
