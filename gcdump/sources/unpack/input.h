/* Opens a file as users bring it: plain, gzip, zstd or zip, by any name, or on a pipe. */
#ifndef GCD_INPUT_H
#define GCD_INPUT_H

#include <stdint.h>

#include "eventpipe/base/error.h"

typedef enum gcd_input_kind {
    GCD_INPUT_NETTRACE,
    GCD_INPUT_GCDUMP,
    GCD_INPUT_CORE, /* Of any system: its source says which it cannot read. */
} gcd_input_kind;

typedef struct gcd_input {
    int fd; /* A regular file of the plain bytes, from offset 0: the input or an unnamed copy. */
    uint64_t size;
    gcd_input_kind kind;
    const char *name; /* For messages, borrowed from the path; or NULL. */
} gcd_input;

/* "-" is standard input. Any other kind of file fails, with a message that names its kind and the
 * path. */
bool gcd_input_open(gcd_input *input, const char *path, ep_error *error);
/* Harmless after a failed open. */
void gcd_input_close(gcd_input *input);

/* Sets the size and the kind of a plain file whose descriptor the caller has set. */
bool gcd_input_identify(gcd_input *input, ep_error *error);

/* What to call a path in a message. */
const char *gcd_input_name(const char *path);

#endif
