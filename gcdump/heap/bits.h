/* Sets of nodes, one bit each. They stay in the cache where an array of indexes would not. */
#ifndef GCD_BITS_H
#define GCD_BITS_H

#include <stdbool.h>
#include <stdint.h>

#include "gcdump/heap/large_array.h"

/* Empty, for free(). NULL when out of memory. */
static inline uint64_t *gcd_bits_new(uint32_t count)
{
    return gcd_large_array((size_t)count / 64 + 1, sizeof(uint64_t));
}

static inline bool gcd_bits_has(const uint64_t *bits, uint32_t index)
{
    return bits[index / 64] >> index % 64 & 1;
}

static inline void gcd_bits_add(uint64_t *bits, uint32_t index)
{
    bits[index / 64] |= UINT64_C(1) << index % 64;
}

/* Of one word. Without an instruction for it, which x64 builds cannot assume, the compiler would call a
 * function. */
static inline uint32_t gcd_count_bits(uint64_t bits)
{
    bits -= bits >> 1 & 0x5555555555555555U;
    bits = (bits & 0x3333333333333333U) + (bits >> 2 & 0x3333333333333333U);
    return (uint32_t)(((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0FU) * 0x0101010101010101U >> 56);
}

/* The lowest index from this one on that is not in the set. `index` is at most the set's count. */
static inline uint32_t gcd_bits_next_absent(const uint64_t *bits, uint32_t index)
{
    size_t word = index / 64;
    uint64_t absent = ~bits[word] & UINT64_MAX << index % 64;
    while (!absent)
        absent = ~bits[++word];
    return (uint32_t)(word * 64) + (uint32_t)__builtin_ctzll(absent);
}

#endif
