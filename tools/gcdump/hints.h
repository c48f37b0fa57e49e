/* Puts the command's flags into the libraries' messages, which name none. */
#ifndef CLI_HINTS_H
#define CLI_HINTS_H

#include "gcdump/base/observer.h"
#include "tools/gcdump/command.h"

/* Replaces each remedy of gcdump/base/remedies.h in the text, as far as `size` bytes hold. */
void add_hints(char *text, size_t size);

/* As `console` and fail_with, with hints. */
extern const gcd_observer hinting_console;
exit_status fail_with_hints(ep_error *error);

#endif
