#include <inttypes.h>

#include "tests/support/support.h"

uint64_t test_seed(uint64_t fallback)
{
    const char *chosen = getenv("TEST_SEED");
    uint64_t seed = chosen ? strtoull(chosen, NULL, 0) : fallback;
    printf("TEST_SEED=%" PRIu64 "\n", seed);
    return seed;
}

/* SplitMix64. */
uint64_t random_next(uint64_t *generator)
{
    uint64_t value = *generator += 0x9E3779B97F4A7C15U;
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9U;
    value = (value ^ value >> 27) * 0x94D049BB133111EBU;
    return value ^ value >> 31;
}

uint64_t random_below(uint64_t *generator, uint64_t bound)
{
    return bound ? random_next(generator) % bound : 0;
}
