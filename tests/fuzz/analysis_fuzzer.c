/* Every analysis, on series of heaps of any shape. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/analysis/exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    size_t suspects = 0;
    const char *fault = exercise_analyses(bytes, size, &suspects);
    if (fault) {
        (void)fprintf(stderr, "%s\n", fault);
        abort();
    }
    return 0;
}
