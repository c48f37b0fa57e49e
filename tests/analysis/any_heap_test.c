#include "tests/analysis/exercise.h"
#include "tests/support/support.h"

/* The allocation that takes this to zero fails. */
static size_t countdown;

#define FAILING(name, parameters, ...)                                                \
    void *__real_##name parameters;                                                   \
    void *__wrap_##name parameters                                                    \
    {                                                                                 \
        return countdown > 0 && --countdown == 0 ? NULL : __real_##name(__VA_ARGS__); \
    }

FAILING(malloc, (size_t size), size)
FAILING(calloc, (size_t count, size_t size), count, size)
FAILING(realloc, (void *old, size_t size), old, size)
FAILING(reallocarray, (void *old, size_t count, size_t size), old, count, size)
FAILING(strdup, (const char *text), text)
FAILING(strndup, (const char *text, size_t size), text, size)

static void fill(uint64_t *random, uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)random_next(random);
}

TEST(the_analyses_add_up_on_heaps_of_any_shape)
{
    uint64_t random = test_seed(1);
    size_t suspects = 0;
    for (size_t round = 0; round < 1500; round++) {
        uint8_t bytes[160];
        fill(&random, bytes, sizeof bytes);
        const char *fault = exercise_analyses(bytes, round % sizeof bytes, &suspects);
        if (fault)
            test_fail("round %zu: %s", round, fault);
    }
    assert_true(suspects > 1000);
}

TEST(running_out_of_memory_at_any_point_is_reported_and_leaks_nothing)
{
    uint64_t random = test_seed(2);
    uint8_t bytes[64];
    size_t suspects = 0, failures = 0;
    fill(&random, bytes, sizeof bytes);
    for (size_t nth = 1; countdown == 0; nth++) {
        countdown = nth;
        const char *fault = exercise_analyses(bytes, sizeof bytes, &suspects);
        if (fault && !strstr(fault, "out of memory"))
            test_fail("allocation %zu: %s", nth, fault);
        failures += fault != NULL;
    }
    countdown = 0;
    assert_true(failures > 300);
}

TEST_MAIN(CASE(the_analyses_add_up_on_heaps_of_any_shape),
          CASE(running_out_of_memory_at_any_point_is_reported_and_leaks_nothing))
