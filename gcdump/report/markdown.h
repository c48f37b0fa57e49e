/* The findings as Markdown, to paste into an issue or hand to a coding assistant. It quotes no command line,
 * names hosts only to tell processes apart, and keeps every name whole. */
#ifndef GCD_MARKDOWN_H
#define GCD_MARKDOWN_H

#include "gcdump/analysis/fleet/fleet.h"

/* All zero is the default. */
typedef struct gcd_markdown_options {
    /* So many suspects get a section, and the rest a line. 0: as many as fit in about 3 KB. */
    size_t suspect_limit;
    const gcd_suspect *only; /* One of the fleet's suspects, to leave out all other findings. */
    bool values;             /* Quote the objects' contents, where the dump has any. */
} gcd_markdown_options;

/* Appends valid UTF-8. Running out of memory fails the buffer. */
void gcd_write_markdown(ep_buffer *out, const gcd_fleet *fleet, const gcd_markdown_options *options);

#endif
