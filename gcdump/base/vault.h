/* A process's memory, kept in a fraction of its size and read as plain memory through a cache. What is still
 * too much lies in a file, enciphered with a key that only this process ever has. */
#ifndef GCD_VAULT_H
#define GCD_VAULT_H

#include <stddef.h>
#include <stdint.h>

#include "eventpipe/base/error.h"

#define GCD_VAULT_BLOCK ((size_t)32 << 10)
#define GCD_USUAL_PACKING 4U /* Most heaps pack to less than this part of their size. */
#define GCD_LEAST_VAULT_CACHE ((size_t)4 << 20)

typedef struct gcd_vault gcd_vault;

/* Packed blocks take up to `memory_bytes`. The rest go to the folder, unless that is NULL or in memory. */
gcd_vault *gcd_vault_open(uint64_t memory_bytes, const char *folder, ep_error *error);
/* Accepts NULL. */
void gcd_vault_close(gcd_vault *vault);

/* Keeps the block at an offset that is a multiple of its size, and clobbers `words`. It packs best if
 * `address` is where it lay in the process. Any thread may call it, once at most for each block. */
bool gcd_vault_put(gcd_vault *vault, uint64_t offset, uint64_t address, uint64_t *words, ep_error *error);
/* What it takes in memory, without its cache. */
uint64_t gcd_vault_memory(const gcd_vault *vault);
/* Moves blocks to the disk, if there is one, until the rest take no more than this. No put may follow. */
bool gcd_vault_shrink(gcd_vault *vault, uint64_t memory_bytes, ep_error *error);

/* Ends the puts, and gives the first `size` bytes, with zeros where none were put; NULL on failure. Any
 * thread that does not block SIGSEGV may read them, but no system call can. */
const uint8_t *gcd_vault_view(gcd_vault *vault, size_t size, size_t cache_size, ep_error *error);
/* Fails if zeros were shown in place of bytes that could not be read back. Accepts NULL. */
bool gcd_vault_check(const gcd_vault *vault, ep_error *error);

/* One thread's own copy of a few blocks of a view. To look once at a block that is not in the cache costs a
 * fraction as much this way. */
#define GCD_WINDOW_BLOCKS 3U
typedef struct gcd_vault_window {
    gcd_vault *vault; /* NULL where the view will do. */
    size_t offset;
    bool is_filled[GCD_WINDOW_BLOCKS];
    uint64_t words[GCD_WINDOW_BLOCKS * GCD_VAULT_BLOCK / 8];
} gcd_vault_window;

/* Makes it start with the block that holds `place`, which need not be in a view at all. */
void gcd_window_move(gcd_vault_window *window, const uint8_t *place);
/* The same bytes as at `place`: in the window until it is moved, or else there. */
const uint8_t *gcd_window_read(gcd_vault_window *window, const uint8_t *place, uint64_t size);

#endif
