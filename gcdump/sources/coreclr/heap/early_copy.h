/* The objects that the next GC may move, copied from a running process as soon as a dump by events has ended.
 * Naming can then find them where the dump says that they are. */
#ifndef GCD_CORECLR_EARLY_COPY_H
#define GCD_CORECLR_EARLY_COPY_H

#include "gcdump/sources/coreclr/address_space.h"

typedef struct gcd_early_copy gcd_early_copy;

/* Copies generation 1, where the dump's collection left the young objects, and then generation 2, up
 * to `limit` bytes in all. The process is not stopped. NULL if it cannot be read, which costs only some
 * names. */
gcd_early_copy *gcd_early_copy_take(pid_t pid, uint64_t limit);
/* Accepts NULL. */
void gcd_early_copy_free(gcd_early_copy *copy);

/* Reads from the copy what it has, and the rest from the process. It lasts as long as the copy. */
const gcd_memory_source *gcd_early_copy_source(const gcd_early_copy *copy);

#endif
