#include "gcdump/base/typing.h"

#include <stdbool.h>
#include <stdint.h>
#include <strings.h>

#define LONGEST 64U

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool alike(const char *a, const char *b)
{
    return strncasecmp(a, b, 1) == 0;
}

size_t gcd_edit_distance(const char *one, size_t one_size, const char *other, size_t other_size)
{
    uint8_t cost[LONGEST + 1][LONGEST + 1];
    one_size = smaller(one_size, LONGEST);
    other_size = smaller(other_size, LONGEST);
    for (size_t i = 0; i <= one_size; i++) {
        for (size_t j = 0; j <= other_size; j++) {
            size_t least = i + j;
            if (i > 0 && j > 0)
                least = smaller(smaller(cost[i - 1][j], cost[i][j - 1]) + 1,
                                cost[i - 1][j - 1] + (size_t)!alike(one + i - 1, other + j - 1));
            if (i > 1 && j > 1 && alike(one + i - 1, other + j - 2) && alike(one + i - 2, other + j - 1))
                least = smaller(least, cost[i - 2][j - 2] + 1U);
            cost[i][j] = (uint8_t)least;
        }
    }
    return cost[one_size][other_size];
}
