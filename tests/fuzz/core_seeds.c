/* Takes a core of a real process. The helpers that do so work only inside a test. */
#include "tests/memory/small_core.h"
#include "tests/support/support.h"

static const char *folder;

TEST(write_seeds)
{
    size_t size;
    const char *core = read_whole_file(make_small_core("10"), &size);
    write_whole_file(text_of("%s.base", folder), core, size);
    write_whole_file(text_of("%s/headers", folder), core, 64 << 10);
    uint64_t generator = 1, changes[96];
    for (size_t seed = 0; seed < 32; seed++) {
        for (size_t i = 0; i < EP_COUNT_OF(changes); i++)
            changes[i] = random_next(&generator);
        write_whole_file(text_of("%s/changes-%zu", folder, seed), changes,
                         (seed + 1) * 2 * sizeof(word_change));
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest steps[] = {CASE(write_seeds)};
    folder = argv[argc - 1];
    return argc == 2 ? cmocka_run_group_tests(steps, NULL, NULL) : 1;
}
