/* Any bytes are a list of changes. */
#include <stdint.h>

#include "tests/names/seed.h"

int main(int argc, char **argv)
{
    uint8_t changes[9 * 200];
    uint64_t state = 1;
    for (size_t i = 0; i < sizeof changes; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        changes[i] = (uint8_t)(state >> 56);
    }
    return !(argc == 2 && write_seed(argv[1], "many", changes, sizeof changes) &&
             write_seed(argv[1], "few", changes, 90));
}
