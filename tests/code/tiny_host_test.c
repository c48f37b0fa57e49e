#include "tests/support/support.h"

TEST(the_embedding_sample_is_dumped_exactly_with_its_field_names)
{
    child *host = child_start(WORDS(built("samples/tiny-host")));
    child_await(host, "ready");
    child_say(host, "");
    child_await(host, "ready");
    const char *dump = scratch("tiny.gcdump");
    expect_success(run_gcdump("collect", "-p", host->pid_text, "-o", dump));
    expect_success(child_finish(host));

    json_t *report = gcdump_json("report", dump);
    assert_true(json_is_true(member(report, "complete")));
    assert_int_equal(integer_member(report, "objects"), 2200);
    assert_int_equal(integer_member(report, "references"), 2199);
    assert_int_equal(integer_member(find_row(member(report, "types"), "name", "Tiny.Pair"), "count"), 1100);
    const char *paths = expect_success(run_gcdump("paths", dump, "--type", "Tiny.Number")).out;
    assert_contains(paths, "Tiny.Program.history");
    assert_contains(paths, "head");
}

TEST_MAIN(CASE(the_embedding_sample_is_dumped_exactly_with_its_field_names))
