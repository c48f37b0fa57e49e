/* The quick part of `make scorecard`: a few of the Store sample's leaks, and one healthy run. */
#include <sys/stat.h>

#include "tests/support/support.h"

static void record(const char *name, const char *dumps, const char *leak)
{
    expect_success(run_program(text_of("STORE=%s", dotnet_program("Store")), "COLLECT_FLAGS=--method memory",
                               "tools/scorecard/record.sh", built("gcdump"), scratch(name), dumps, "Store",
                               leak));
}

static const char *score(void)
{
    return run_program(built("score"), built("gcdump"), scratch_folder(), ".",
                       "samples/dotnet/Store/answers.json")
        .out;
}

TEST(leaks_under_load_get_the_right_suspect_holder_and_advice)
{
    record("memory/quotes", "4", "quotes");
    assert_int_equal(mkdir(scratch("memory/quotes/sampled"), 0700), 0);
    assert_int_equal(rename(scratch("memory/quotes/4.gcdump"), scratch("memory/quotes/sampled/4.gcdump")), 0);
    record("memory/reservations", "3", "reservations");
    record("memory/search", "3", "search");
    const char *figures = score();
    assert_contains(figures, "right suspect and holder: Store 3 of 3");
    assert_contains(figures, "right suspect and holder, with the sampled dump: Store 1 of 1");
    assert_contains(figures, "wrong advice: Store 0 of 3");

    /* The same dumps against another leak's answer. */
    assert_int_equal(rename(scratch("memory/quotes"), scratch("memory/audit")), 0);
    figures = score();
    assert_contains(figures, "right suspect and holder: Store 2 of 3");
    assert_contains(figures, "right suspect and holder, with the sampled dump: Store 0 of 1");
    assert_contains(figures, "wrong advice: Store 1 of 3");
    assert_contains(figures, "A target is missed");
}

TEST(a_healthy_service_under_load_has_no_suspect)
{
    record("healthy", "5", NULL);
    assert_int_equal(json_array_size(member(gcdump_json("leaks", scratch("healthy")), "suspects")), 0);
}

TEST_MAIN(CASE(leaks_under_load_get_the_right_suspect_holder_and_advice),
          CASE(a_healthy_service_under_load_has_no_suspect))
