/* The options of a search for leaks, which `leaks`, `html` and `watch` share. */
#ifndef CLI_LEAKS_OPTIONS_H
#define CLI_LEAKS_OPTIONS_H

#include "gcdump/analysis/leaks/leaks.h"
#include "tools/gcdump/command.h"

/* --min-size, --app, --ignore and --explain. */
extern const option leaks_options[];

/* The result borrows from the arguments. Anything but EXIT_DONE has been explained. Free it either way. */
exit_status leaks_options_read(const arguments *arguments, gcd_leaks_options *options);
void leaks_options_free(gcd_leaks_options *options);

#endif
