/* Puts the command's flags into the libraries' messages, which name none. */
#ifndef CLI_HINTS_H
#define CLI_HINTS_H

#include <stddef.h>

/* Replaces each remedy of gcdump/base/remedies.h in the text, as far as `size` bytes hold. */
void add_hints(char *text, size_t size);

#endif
