/* What the fuzzers of CoreCLR's structures share. No runtime is small enough to be an input, so an input is
 * a list of changes to the words of a core, which the seeds' program leaves beside the corpus.
 *
 * Finding a runtime and listing its types takes far longer than any one question about it. So most inputs ask
 * one question of a runtime that has been found already, and change only words that its answer depends on. */
#ifndef TESTS_FUZZ_DAMAGE_H
#define TESTS_FUZZ_DAMAGE_H

#include "gcdump/sources/core/core_file.h"
#include "gcdump/sources/coreclr/runtime.h"
#include "tests/memory/small_core.h"

#define FUZZED_VERSIONS "8", "10", "11"
#define MOST_CHANGES 16
#define PAGE_BYTES 4096

typedef struct subject subject;

/* `ask` gives what is wrong, or NULL. */
typedef struct question {
    const char *(*ask)(subject *it, uint64_t argument);
    uint64_t argument;
    uint64_t *addresses; /* Of the words that it reads when nothing is changed. */
    size_t address_count, address_capacity;
} question;

struct subject {
    char path[64];
    gcd_core core;
    struct known_page {
        uint64_t start;
        bool is_whole;
        uint8_t bytes[PAGE_BYTES];
    } pages[2039];
    gcd_memory_source source; /* Shows the changes. It takes any context. */
    gcd_clr *found;           /* Only what opening it found is passed on. */
    question *questions;
    size_t question_count, question_capacity;
    void *whole; /* What the fuzzer needs to go through all of the reader. */
};

/* An input starts with this. The rest is changes. */
typedef struct choice {
    uint8_t version, unused;
    uint16_t question;
} choice;

typedef struct damage {
    subject *subject;
    const question *question;
    bool is_whole; /* One input in 64 should go through all of the reader instead. */
    word_change changes[MOST_CHANGES];
    size_t change_count;
} damage;

/* The first call opens the fuzzer's cores, one for each version of .NET, and has their questions added. */
damage damage_of(const char *fuzzer, void (*add_questions)(subject *it), const uint8_t *bytes, size_t size);
question learn_question(subject *it, const char *(*ask)(subject *it, uint64_t argument), uint64_t argument);
void add_question(subject *it, question learnt);
const char *ask_with_damage(const damage *done, const question *asked);

/* A runtime as if it had just been opened. */
gcd_clr *reopen_runtime(const subject *it);

#endif
