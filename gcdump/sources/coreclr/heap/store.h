/* Large arrays within a budget of memory. Those that do not fit are mapped from unnamed files, whose pages
 * the kernel can take back. The contents of objects reach such a file only through a vault. */
#ifndef GCD_CORECLR_STORE_H
#define GCD_CORECLR_STORE_H

#include <stddef.h>
#include <stdint.h>

#include "gcdump/base/vault.h"

#define GCD_STORE_BLOCKS 8

typedef struct gcd_block {
    uint8_t *bytes; /* Zeroed at first. NULL marks a free entry. */
    size_t size;
    uint64_t charge; /* Against the budget. */
    int fd;          /* -1 if it is in memory. */
} gcd_block;

/* Set the first two, and zero the rest. */
typedef struct gcd_store {
    uint64_t free_bytes;
    const char *folder; /* NULL for any temporary folder. */
    /* Borrowed, or NULL: the vaults that the heap is read through. One is a piped core's, and one has copies.
     */
    gcd_vault *core_vault, *vault;
    gcd_block blocks[GCD_STORE_BLOCKS];
} gcd_store;

/* Takes from the budget what is used outside the store, as far as it goes. Returns how much that was. */
uint64_t gcd_store_set_aside(gcd_store *store, uint64_t wanted);
/* For an array that will be touched all over. The store owns the block. */
gcd_block *gcd_store_take(gcd_store *store, size_t size, ep_error *error);
/* The same for one that will be touched here and there, and in `used` bytes at most. */
gcd_block *gcd_store_take_sparse(gcd_store *store, size_t size, uint64_t used, ep_error *error);
/* For the contents of objects, about `size` bytes of them, when they do not fit. The caller closes the vault,
 * which may take all that is left of the budget while it is filled. */
gcd_vault *gcd_store_open_vault(const gcd_store *store, uint64_t size, ep_error *error);
/* Makes it the store's, within `room` of the budget, and gives its view. */
const uint8_t *gcd_store_view_vault(gcd_store *store, gcd_vault *vault, uint64_t size, uint64_t room,
                                    ep_error *error);
/* Accepts NULL. */
void gcd_store_release(gcd_store *store, gcd_block *block);
void gcd_store_close(gcd_store *store);

/* Gives back most of the memory of a plain copy or of a mapped core, which will not be read again. */
void gcd_store_discard(const gcd_store *store, const uint8_t *bytes, size_t size);

/* Waits until what has been written to the mapped files is on disk. Only then can the kernel take the pages
 * back, so call it every few megabytes. Any thread may. */
void gcd_store_flush(const gcd_store *store);
/* Fails if a vault has shown zeros in place of what it could not read back. */
bool gcd_store_check(const gcd_store *store, ep_error *error);

#endif
