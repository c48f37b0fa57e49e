/* Every analysis, on series of heaps of any shape. */
#include "tests/analysis/exercise.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    size_t suspects = 0;
    report(exercise_analyses(bytes, size, &suspects));
    return 0;
}
