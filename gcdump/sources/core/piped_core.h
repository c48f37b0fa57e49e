/* A core that arrives in one stream, kept in a fraction of its size and read as plain memory. What does not
 * fit in memory goes to a disk, enciphered. */
#ifndef GCD_PIPED_CORE_H
#define GCD_PIPED_CORE_H

#include <stddef.h>
#include <stdint.h>

#include "gcdump/base/vault.h"

typedef struct gcd_piped_core gcd_piped_core;

typedef struct gcd_piping {
    uint64_t memory_bytes; /* For the packed core. */
    const char *folder;    /* On a disk, for the rest; or NULL. */
    /* Otherwise the bulk of a large managed array without references may read as zeros. No other memory is
     * left out. */
    bool whole_arrays;
} gcd_piping;

gcd_piped_core *gcd_piped_core_open(const gcd_piping *piping, ep_error *error);
/* Accepts NULL. */
void gcd_piped_core_close(gcd_piped_core *core);

bool gcd_piped_core_take(gcd_piped_core *core, const void *bytes, size_t size, ep_error *error);
/* How much it has taken, and the memory that this takes. */
uint64_t gcd_piped_core_size(const gcd_piped_core *core);
uint64_t gcd_piped_core_memory(const gcd_piped_core *core);

/* Ends the stream, and fails if that is short of the size that its headers give. From now on the bytes can be
 * read through a cache of this size, as those of a vault are. */
bool gcd_piped_core_end(gcd_piped_core *core, uint64_t cache_size, ep_error *error);
const uint8_t *gcd_piped_core_bytes(const gcd_piped_core *core);
gcd_vault *gcd_piped_core_vault(const gcd_piped_core *core);

#endif
