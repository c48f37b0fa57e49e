#include "tests/support/support.h"

static const char *small_trace(void)
{
    expect_success(run_program(built("bench/make-trace"), "shop", "2000", scratch("small.nettrace")));
    return scratch("small.nettrace");
}

static size_t rows_of(outcome result)
{
    return json_array_size(member(parse_json(expect_success(result).out), "types"));
}

TEST(options_are_taken_in_the_forms_of_both_unix_and_dotnet)
{
    const char *trace = small_trace();
    assert_int_equal(rows_of(run_gcdump("report", "--format", "json", "--top", "2", trace)), 2);
    assert_int_equal(rows_of(run_gcdump("report", trace, "--format=JSON", "--top:3", "-theapstat")), 3);
    assert_int_equal(
        rows_of(run_gcdump("report", "--top", "1", "--all", "false", "--format", "json", "--", trace)), 1);
}

TEST(wrong_usage_exits_2_and_says_what_was_meant)
{
    assert_contains(expect_status(run_gcdump("reprot"), 2).err, "did you mean 'gcdump report'?");
    assert_contains(expect_status(run_gcdump("report", "x", "--fromat", "json"), 2).err,
                    "did you mean --format?");
    assert_contains(expect_status(run_gcdump("report", "x", "--format", "xml"), 2).err,
                    "table|json|csv|msgpack");
    assert_contains(expect_status(run_gcdump("report", "x", "--top"), 2).err, "--top needs a value");
    assert_contains(expect_status(run_gcdump("leaks", "x", "--max-growth", "1,5g"), 2).err,
                    "like 500MB or 1.5g");
    assert_contains(expect_status(run_gcdump("diff", small_trace()), 2).err, "usage: gcdump diff OLD NEW");
    assert_contains(expect_status(run_gcdump("info", "x", "y"), 2).err, "'y' is one argument too many");
    assert_lacks(expect_status(run_gcdump("\x1b[2J"), 2).err, "\x1b");
    assert_contains(expect_status(run_program(built("gcdump")), 2).err, "Commands:");
}

TEST(every_command_has_help_with_an_example)
{
    char *lines = strstr(expect_success(run_gcdump("--help")).out, "Commands:\n");
    size_t count = 0;
    strsep(&lines, "\n");
    for (char *line, name[16]; (line = strsep(&lines, "\n")) && sscanf(line, "%15s", name) == 1; count++) {
        const char *help = expect_success(run_gcdump(name, "--help")).out;
        assert_contains(strstr(help, "\nExamples:\n"), text_of("gcdump %s", name));
    }
    assert_true(count >= 13);
}

TEST(a_result_that_cannot_be_written_is_a_failure)
{
    outcome result = run_shell("%s report %s > /dev/full", built("gcdump"), small_trace());
    assert_contains(expect_status(result, 1).err, "No space left on device");
}

TEST_MAIN(CASE(options_are_taken_in_the_forms_of_both_unix_and_dotnet),
          CASE(wrong_usage_exits_2_and_says_what_was_meant), CASE(every_command_has_help_with_an_example),
          CASE(a_result_that_cannot_be_written_is_a_failure))
