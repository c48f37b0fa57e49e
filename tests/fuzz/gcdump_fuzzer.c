/* The .gcdump reader, with the extension and the analysis behind it. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/files/graphs.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *fault = exercise_gcdump(bytes, size);
    if (fault) {
        (void)fprintf(stderr, "%s\n", fault);
        abort();
    }
    return 0;
}
