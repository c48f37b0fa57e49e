/* A real core cut down to the pages that reading its heap touches, and ways to damage it. */
#ifndef TESTS_MEMORY_SMALL_CORE_H
#define TESTS_MEMORY_SMALL_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "gcdump/sources/core/core_file.h"
#include "gcdump/sources/coreclr/address_space.h"

struct child;

/* Of Rooted on this runtime. It is written to a scratch file, whose path is returned. */
const char *make_small_core(const char *version);
/* The same of a program that has started. */
const char *shrink_core(struct child *program);
/* The caller frees them. */
gcd_mapping *mappings_of(const gcd_core *core);

/* Reads the core and writes its dump. Returns what is wrong, or NULL: a refusal with a message is right, and
 * so is a graph whose indexes are in range. `is_whole` says whether there was a complete dump. */
const char *exercise_core(int fd, bool *is_whole);

/* One change to the words of a file that hold anything. It may be any value. */
typedef struct word_change {
    uint32_t word, other;
    uint8_t how, amount;
} word_change;

/* The number of the word whose value a change may copy, and what the change makes of the two values. */
uint32_t other_word_of(word_change change);
uint64_t changed_word(uint64_t value, uint64_t other, word_change change);

/* A core in a file that has no name, for changing in place. */
typedef struct changing_core {
    int fd;
    uint64_t *words, *original;
    size_t size;
    uint32_t *targets; /* The words that are not 0, except among the metadata, which has its own tests. */
    size_t target_count;
} changing_core;

bool changing_core_open(changing_core *core, const char *path);
void changing_core_close(changing_core *core);
/* Makes the changes, calls exercise_core and undoes them. */
const char *exercise_changes(const changing_core *core, const word_change *changes, size_t count,
                             bool *is_whole);

#endif
