/* Large arrays within a budget of memory. Those that do not fit are mapped from unnamed files, whose pages
 * the kernel can take back. The contents of objects reach such a file only through a vault. */
#ifndef GCD_CORECLR_STORE_H
#define GCD_CORECLR_STORE_H

#include <stddef.h>
#include <stdint.h>

#include "gcdump/base/vault.h"

#define GCD_STORE_BLOCKS 16

typedef struct gcd_block {
    uint8_t *bytes; /* Zeroed at first. NULL marks a free entry. */
    size_t size;
    uint64_t charge;  /* Against the budget. */
    int fd;           /* -1 if it is in memory. */
    gcd_vault *vault; /* If it is enciphered. */
    void *owner;      /* The address of the pointer that gcd_store_adopt replaced, or NULL. */
} gcd_block;

/* Set the first two, and zero the rest. */
typedef struct gcd_store {
    uint64_t free_bytes;
    const char *folder;    /* NULL for any temporary folder. */
    bool holds_heap_apart; /* Some of it is read through a vault. */
    gcd_block blocks[GCD_STORE_BLOCKS];
} gcd_store;

/* For an array of which `used` bytes at most will be touched. The store owns the block. */
gcd_block *gcd_store_take(gcd_store *store, size_t size, uint64_t used, ep_error *error);
/* The same for the contents of objects. If the block is a vault, it has a cache of that size, and is filled
 * with gcd_store_write alone. */
gcd_block *gcd_store_take_secret(gcd_store *store, size_t size, uint64_t used, uint64_t cache_size,
                                 ep_error *error);
/* Accepts NULL. */
void gcd_store_release(gcd_store *store, gcd_block *block);
/* Counts an untouched malloc'ed array against the budget. If it does not fit, frees it and puts a file in
 * its place, until gcd_store_close sets the pointer to NULL. `array` is the address of the pointer, which
 * may be NULL. */
bool gcd_store_adopt(gcd_store *store, void *array, size_t size, ep_error *error);
void gcd_store_close(gcd_store *store);

/* Waits until what has been written to the mapped files is on disk. Only then can the kernel take the pages
 * back, so call it every few megabytes. Any thread may. */
void gcd_store_flush(const gcd_store *store);
/* Leaves the caller's bytes enciphered, and flushes as it goes. */
bool gcd_store_write(const gcd_store *store, const gcd_block *block, uint64_t offset, void *bytes,
                     size_t size, ep_error *error);
/* Fails if a vault has shown zeros in place of what it could not read back. */
bool gcd_store_check(const gcd_store *store, ep_error *error);

#endif
