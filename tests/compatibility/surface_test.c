/* released.txt has what the manuals of the releases show. A line leaves it only with a step in the changelog.
 */
#include "tests/support/support.h"

TEST(no_released_symbol_constant_field_option_or_json_key_has_gone)
{
    tool_path("jq");
    const char *now =
        text_of("\n%s", expect_success(run_program("tests/compatibility/surface.sh", built(""))).out);
    char *released = read_whole_file("tests/compatibility/released.txt", NULL);
    assert_contains(released, "key report types.retained\n");
    const char *gone = "";
    for (const char *line; (line = strsep(&released, "\n")) && *line;)
        if (!strstr(now, text_of("\n%s\n", line)))
            gone = text_of("%s\n  %s", gone, line);
    if (*gone)
        test_fail("programs and scripts rely on these, which have gone:%s", gone);
}

TEST_MAIN(CASE(no_released_symbol_constant_field_option_or_json_key_has_gone))
