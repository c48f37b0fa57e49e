/* A command line may hold passwords, so a dump or a trace keeps only its program and entry assembly. */
#ifndef EP_COMMAND_LINE_H
#define EP_COMMAND_LINE_H

#include <stddef.h>

/* Cuts the other words out of `size` bytes, in place, and returns how many are left. A NUL must follow the
 * bytes, and follows those that are left. `separator` is NUL for /proc's form, or else a space, and then a
 * word may be quoted. Where spaces leave a doubt, it keeps less. */
size_t ep_cut_arguments(char *line, size_t size, char separator);

#endif
