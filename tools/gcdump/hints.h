/* Puts the command's flags into the libraries' messages, which name none. */
#ifndef CLI_HINTS_H
#define CLI_HINTS_H

#include <stddef.h>

#include "gcdump/base/remedies.h"

extern const char *const remedy_flags[GCD_REMEDY_COUNT];

/* Replaces each remedy of gcdump/base/remedies.h in the text, as far as `size` bytes hold. */
void add_hints(char *text, size_t size);

#endif
