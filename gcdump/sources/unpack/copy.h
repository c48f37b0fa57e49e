/* Unnamed plain copies of input that cannot be read in place. */
#ifndef GCD_COPY_H
#define GCD_COPY_H

#include "gcdump/sources/unpack/input.h"

/* A real dump shrinks to between a fifth and a thirtieth. */
#define GCD_FREE_UNPACKED_SIZE ((uint64_t)128 << 20)
#define GCD_MAX_UNPACKED_RATIO 200U
#define GCD_MAX_COPY_SIZE ((uint64_t)256 << 30)

/* What is left of a pipe, if it starts like a dump, a trace or a packed file. Returns a descriptor, or -1. */
int gcd_copy_stream(int fd, ep_error *error);

typedef struct gcd_member_choice {
    const char *name; /* Only the first member of this name; or NULL. */
    bool only_first;
} gcd_member_choice;

/* Adds the chosen dumps, traces and cores inside `packed`, a regular file, in the order in which it holds
 * them. They have a descriptor and, if it is an archive, a name. Fails if there is none. */
bool gcd_copy_unpacked(const gcd_input *packed, gcd_member_choice choice, gcd_inputs *copies,
                       ep_error *error);

#endif
