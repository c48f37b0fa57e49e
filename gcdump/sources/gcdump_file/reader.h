/* Reads a .gcdump, from any writer, through a borrowed descriptor of a regular file. */
#ifndef GCD_READER_H
#define GCD_READER_H

#include "gcdump/heap/type_names.h"
#include "gcdump/sources/load.h"

/* `lent_names` may be NULL. Free the dump after a failure too. */
bool gcd_file_read(int fd, const gcd_load_options *options, const gcd_type_names *lent_names, gcd_heap *dump,
                   ep_error *error);
/* Only the types and their ids. Free the names after a failure too. */
bool gcd_file_read_names(int fd, gcd_type_names *names, ep_error *error);

#endif
