#ifndef TESTS_FUZZ_FUZZER_H
#define TESTS_FUZZ_FUZZER_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Ends the run as a find, unless the fault is NULL. */
static inline void report(const char *fault)
{
    if (!fault)
        return;
    (void)fprintf(stderr, "%s\n", fault);
    abort();
}

#define check(condition) report((condition) ? NULL : "not true: " #condition)

#endif
