/* Bytes that are too many for memory and too secret for a disk. They lie in a file, enciphered with a key
 * that only this process ever has, and are read as plain memory through a cache of bounded size. */
#ifndef GCD_VAULT_H
#define GCD_VAULT_H

#include <stddef.h>
#include <stdint.h>

#include "eventpipe/base/error.h"

#define GCD_LEAST_VAULT_CACHE ((size_t)4 << 20)
#define GCD_LEAST_VAULT_UNIT ((size_t)16 << 10)

typedef struct gcd_vault gcd_vault;

/* Borrows an empty file until the close. NULL, with errno set, on failure. */
gcd_vault *gcd_vault_open(int fd, size_t size, size_t cache_size);
/* The same cache over bytes that are kept in some other way. `fill` gets zeroed whole units, in a signal
 * handler of the thread that reads them, and may itself read another vault. */
typedef bool gcd_vault_filler(void *context, size_t offset, uint8_t *bytes, size_t size);
gcd_vault *gcd_vault_over(gcd_vault_filler *fill, void *context, size_t size, size_t cache_size);
/* Accepts NULL. */
void gcd_vault_close(gcd_vault *vault);

/* Write each byte once at most, and before anything is read. The offset and the size are multiples of 8. The
 * caller's bytes are enciphered in place. Any thread may call it. False with errno set. */
bool gcd_vault_write(gcd_vault *vault, uint64_t offset, void *bytes, size_t size);

/* All the bytes, with zeros where none were written. Any thread that does not block SIGSEGV may read them,
 * but no system call can. */
const uint8_t *gcd_vault_bytes(const gcd_vault *vault);
/* If the file could not be read, zeros were shown in its place, and this is the errno; otherwise 0. */
int gcd_vault_failure(const gcd_vault *vault);

#endif
