/* Opens a file as users bring it: plain, compressed or in an archive, by any name, or on a pipe. A member of
 * a zip or a tar has a path as if the archive were a folder: dumps.zip/2.gcdump. */
#ifndef GCD_INPUT_H
#define GCD_INPUT_H

#include <stddef.h>
#include <stdint.h>

#include "gcdump/base/observer.h"

typedef enum gcd_input_kind {
    GCD_INPUT_NETTRACE,
    GCD_INPUT_GCDUMP,
    GCD_INPUT_CORE, /* Of any system: its source says which it cannot read. */
} gcd_input_kind;

typedef struct gcd_input {
    int fd; /* A regular file of the plain bytes, from offset 0: the input or an unnamed copy. */
    uint64_t size;
    gcd_input_kind kind;
    const char *name;        /* For messages: the path, borrowed, or member_path; or NULL. */
    char *member_path;       /* Owned; NULL unless it came out of an archive. */
    uint32_t archived_dumps; /* How many that archive holds, if gcd_input_open had to choose. */
} gcd_input;

/* All zero is empty. */
typedef struct gcd_inputs {
    gcd_input *items;
    size_t count, capacity;
} gcd_inputs;

/* "-" is standard input. Any other kind of file fails, with a message that names its kind and the
 * path. Of an archive it opens the first dump. */
bool gcd_input_open(gcd_input *input, const char *path, ep_error *error);
/* Says which dump that was, if the archive holds several. */
void gcd_input_tell_choice(const gcd_input *input, const gcd_observer *observer);
/* Harmless after a failed open. */
void gcd_input_close(gcd_input *input);

/* Opens a series in one pass: the dumps of an archive, in the order of their names, or else the one file. As
 * in a folder, traces and cores count only where there is no .gcdump. A copy has its member's time. To take
 * an input over, copy it and set the item to {.fd = -1}. On failure the list is empty. */
bool gcd_inputs_open(gcd_inputs *inputs, const char *path, ep_error *error);
void gcd_inputs_close(gcd_inputs *inputs);

/* Sets the size and the kind of a plain file whose descriptor the caller has set. */
bool gcd_input_identify(gcd_input *input, ep_error *error);

/* What to call a path in a message. */
const char *gcd_input_name(const char *path);

#endif
