/* The quick part of `make scorecard`: a few of the Store sample's leaks, and one healthy run. */
#include "tests/support/support.h"

static void record(const char *name, const char *dumps, const char *leak)
{
    expect_success(run_program(text_of("STORE=%s", dotnet_program("Store")), "ALLOCATIONS=2s",
                               "tools/scorecard/record.sh", built("gcdump"), scratch(name), dumps, leak));
}

static outcome score(void)
{
    return run_program(built("score"), built("gcdump"), "samples/dotnet/Store/answers.json",
                       scratch_folder());
}

TEST(leaks_under_load_get_the_right_suspect_and_advice)
{
    static const char *const leaks[] = {"quotes", "reservations", "search"};
    for (size_t i = 0; i < EP_COUNT_OF(leaks); i++)
        record(leaks[i], "3", leaks[i]);
    assert_contains(expect_success(score()).out, "right first suspect 3, wrong advice 0");

    /* The same dumps against another leak's answer. */
    assert_int_equal(rename(scratch("quotes"), scratch("audit")), 0);
    assert_contains(expect_status(score(), 1).out, "right first suspect 2, wrong advice 1");
}

TEST(a_healthy_service_under_load_has_no_suspect)
{
    record("healthy", "5", NULL);
    assert_int_equal(json_array_size(member(gcdump_json("leaks", scratch("healthy")), "suspects")), 0);
}

TEST_MAIN(CASE(leaks_under_load_get_the_right_suspect_and_advice),
          CASE(a_healthy_service_under_load_has_no_suspect))
