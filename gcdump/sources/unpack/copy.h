/* Unnamed plain copies of input that cannot be read in place. Each call returns a descriptor, or -1. */
#ifndef GCD_COPY_H
#define GCD_COPY_H

#include "gcdump/sources/unpack/input.h"

/* A real dump shrinks to between a fifth and a thirtieth. */
#define GCD_FREE_UNPACKED_SIZE ((uint64_t)128 << 20)
#define GCD_MAX_UNPACKED_RATIO 200U
#define GCD_MAX_COPY_SIZE ((uint64_t)256 << 30)

/* What is left of a pipe, if it starts like a dump, a trace or a packed file. */
int gcd_copy_stream(int fd, ep_error *error);
/* The dump or trace inside a regular file that is gzip, zstd or zip; of an archive, the first. */
int gcd_copy_unpacked(int fd, ep_error *error);

#endif
