/* Runs every analysis on heaps that arbitrary bytes describe. Needs no cmocka, so that a fuzzer can link it.
 */
#ifndef TESTS_ANALYSIS_EXERCISE_H
#define TESTS_ANALYSIS_EXERCISE_H

#include <stddef.h>
#include <stdint.h>

/* NULL if all is well, or the invariant that was broken, or the message of a call that failed. It adds the
 * number of leak suspects to *suspects. */
const char *exercise_analyses(const uint8_t *bytes, size_t size, size_t *suspects);

#endif
