/* Hosts that were built against the first release's headers run on today's libraries. */
#include "tests/collect/targets.h"

/* Gives what `collect` printed. */
static const char *check_host(const char *snapshot)
{
    child *host =
        start_ready(WORDS(text_of("LD_LIBRARY_PATH=%s", built("")), "LSAN_OPTIONS=detect_leaks=0",
                          text_of("GCDUMP_SNAPSHOT=%s", snapshot), built("tests/producer/released-host")));
    const char *dump = scratch(text_of("walk-%s.gcdump", snapshot));
    outcome collected = expect_success(run_gcdump("collect", "-p", host->pid_text, "-o", dump));
    json_t *report = gcdump_json("report", dump);
    assert_true(json_is_true(member(report, "complete")));
    assert_int_equal(integer_member(find_row(member(report, "types"), "name", "Old.Node"), "count"), 1000);
    const char *paths = expect_success(run_gcdump("paths", dump, "--type", "Old.Node")).out;
    assert_contains(paths, "Old.Node.First");
    expect_success(child_finish(host));
    return collected.err;
}

TEST(a_host_with_its_own_walk_is_dumped_as_before)
{
    assert_lacks(check_host(""), "in place");
}

TEST(a_host_that_knows_of_no_fork_is_walked_in_place_and_the_user_is_told)
{
    assert_contains(check_host("fork"), "walked in place, because this host cannot walk a forked copy");
}

TEST_MAIN(CASE(a_host_with_its_own_walk_is_dumped_as_before),
          CASE(a_host_that_knows_of_no_fork_is_walked_in_place_and_the_user_is_told))
