/* Runs C# programs on stock Mono with this build's module. */
#ifndef TESTS_MONO_HOST_H
#define TESTS_MONO_HOST_H

#include "tests/support/support.h"

/* The words that run `mono --profile=<profile>` on the given ones, whose leading NAME=value words stay the
 * environment. Skips if Mono is missing. */
const char *const *mono_words(const char *profile, const char *const *words);

const char *const *joined_words(const char *const *first, const char *const *second);

/* One of tests/mono/programs, by its bare name. */
const char *mono_program(const char *name);
/* mcs.exe, a real program that we did not write. */
const char *mono_compiler(void);

/* Waits for the program's "ready" line. */
#define start_mono(profile, ...) await_ready(child_start(mono_words(profile, WORDS(__VA_ARGS__))))
child *await_ready(child *program);

/* Dumps with `gcdump collect`, which must find the dump complete, and returns the file's path. */
const char *collect_from(const child *program, const char *file_name);
/* The row of `gcdump report` for a type that must be there. */
json_t *type_row(const json_t *report, const char *name);

#endif
