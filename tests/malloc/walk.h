/* Runs every step of the walk of malloc, on a real process or on a small one that is made of bytes. */
#ifndef TESTS_MALLOC_WALK_H
#define TESTS_MALLOC_WALK_H

#include "gcdump/sources/malloc/blocks.h"

#define SMALL_PROCESS_SIZE ((size_t)8 * GCD_AREA_PAGE)

/* The steps after the scan. Returns what is wrong with the result, or NULL. */
const char *finish_walk(gcd_malloc *heaps);

/* Writes a process with two arenas, a fast bin, a thread's cache, a mapped chunk and two lost blocks. */
void make_small_process(uint8_t bytes[SMALL_PROCESS_SIZE]);
/* Any bytes will do. The caller frees the heaps. */
const char *walk_small_process(const uint8_t *bytes, size_t size, gcd_malloc *heaps);

#endif
