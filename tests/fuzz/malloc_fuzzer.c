/* The walk of malloc. An input is the memory of a small process. */
#include "tests/fuzz/fuzzer.h"
#include "tests/malloc/walk.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static gcd_malloc heaps;
    report(walk_small_process(bytes, size, &heaps));
    gcd_malloc_free(&heaps);
    return 0;
}
