/* The .gcdump reader, with the extension and the analysis behind it. */
#include "tests/files/graphs.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    report(exercise_gcdump(bytes, size));
    return 0;
}
