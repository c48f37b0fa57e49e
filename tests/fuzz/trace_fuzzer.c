/* The nettrace reader, with the assembler and the .gcdump writer behind it. */
#include "tests/files/graphs.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    report(exercise_trace(bytes, size));
    return 0;
}
