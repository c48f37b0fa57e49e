/* The walk of malloc. An input is the memory of a small process. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/malloc/walk.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static gcd_malloc heaps;
    const char *fault = walk_small_process(bytes, size, &heaps);
    if (fault) {
        (void)fprintf(stderr, "%s\n", fault);
        abort();
    }
    gcd_malloc_free(&heaps);
    return 0;
}
