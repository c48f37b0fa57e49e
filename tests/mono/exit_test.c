/* Short programs end, however loaded the machine is. SOAK_EXITS says how many; `make soak` asks for 5,000. */
#include "tests/mono/mono_host.h"

enum {
    SHORT_SOAK = 160,
    AT_ONCE = 8,
    EMPTY_EXIT_STATUS = 7,
};

/* One that hangs fails the wait for its end. */
TEST(programs_that_end_at_once_do_not_hang)
{
    const char *setting = getenv("SOAK_EXITS");
    size_t runs = setting ? strtoul(setting, NULL, 10) : SHORT_SOAK;
    const char *const *words = mono_words("gcdump", WORDS(mono_program("Empty")));
    child *running[AT_ONCE];
    for (size_t i = 0; i < runs + AT_ONCE; i++) {
        if (i >= AT_ONCE)
            assert_string_equal(expect_status(child_finish(running[i % AT_ONCE]), EMPTY_EXIT_STATUS).err, "");
        if (i < runs)
            running[i % AT_ONCE] = child_start(words);
    }
    printf("%zu runs, %d at a time, and none hung\n", runs, AT_ONCE);
}

TEST_MAIN(CASE(programs_that_end_at_once_do_not_hang))
