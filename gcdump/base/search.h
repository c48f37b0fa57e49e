/* Binary search in an array of structs that is sorted by one 64-bit member. */
#ifndef GCD_SEARCH_H
#define GCD_SEARCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline size_t gcd_count_before(const void *first_key, size_t stride, size_t count, uint64_t value,
                                      bool or_equal)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        uint64_t key;
        memcpy(&key, (const char *)first_key + middle * stride, sizeof key);
        if (key < value || (or_equal && key == value))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The index of the first item whose member is at least the value, or above it; or else the count. */
#define GCD_FIRST_FROM(items, count, member, value) \
    ((count) ? gcd_count_before(&(items)->member, sizeof *(items), count, value, false) : 0)
#define GCD_FIRST_ABOVE(items, count, member, value) \
    ((count) ? gcd_count_before(&(items)->member, sizeof *(items), count, value, true) : 0)

#endif
