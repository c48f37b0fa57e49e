/* The seeds of the fuzzers in damage.h. The helpers that take a core work only inside a test, which is
 * skipped if its version of .NET is missing. */
#ifndef TESTS_FUZZ_DAMAGE_SEEDS_H
#define TESTS_FUZZ_DAMAGE_SEEDS_H

#include "tests/fuzz/damage.h"
#include "tests/memory/rooted.h"

static const char *folder;

static const char *core_on(const char *version);

static void write_seeds(void **version)
{
    expect_success(run_program("mv", core_on(*version), text_of("%s.%s", folder, (char *)*version)));
    uint64_t generator = strtoull(*version, NULL, 10), changes[4];
    for (size_t seed = 0; seed < 32; seed++) {
        for (size_t i = 0; i < EP_COUNT_OF(changes); i++)
            changes[i] = random_next(&generator);
        write_whole_file(text_of("%s/%s-%zu", folder, (char *)*version, seed), changes,
                         sizeof(choice) + (seed % 2 + 1) * sizeof(word_change));
    }
}

int main(int argc, char **argv)
{
    static char *versions[] = {FUZZED_VERSIONS};
    struct CMUnitTest steps[EP_COUNT_OF(versions)];
    for (size_t i = 0; i < EP_COUNT_OF(versions); i++)
        steps[i] = (struct CMUnitTest){versions[i], write_seeds, test_begin, test_end, versions[i]};
    folder = argv[argc - 1];
    return argc == 2 ? cmocka_run_group_tests(steps, NULL, NULL) : 1;
}

#endif
