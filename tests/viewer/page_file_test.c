/* What the report's file holds, without a browser. */
#include "gcdump/report/html/report.h"
#include "tests/viewer/page_heaps.h"

static json_t *report_data(void)
{
    static const char opening[] = "id=\"data\">";
    char *data = strstr(read_whole_file(report_path(), NULL), opening);
    require(data);
    char *end = strstr(data, "</script>");
    require(end);
    *end = '\0';
    return parse_json(data + strlen(opening));
}

static size_t report_size(void)
{
    size_t size;
    read_whole_file(report_path(), &size);
    return size;
}

TEST(the_suspects_are_those_of_the_leaks_command_at_any_threshold)
{
    const char *first = viewer_shop_dump(1), *second = viewer_shop_dump(2);
    const json_t *expected = member(gcdump_json("leaks", first, second), "suspects");
    make_report(first, second);
    const json_t *shown = member(report_data(), "suspects");
    assert_int_equal(json_array_size(shown), json_array_size(expected));
    for (const char *const *key = WORDS("count", "retained", "growth"); *key; key++)
        assert_int_equal(integer_member(json_array_get(shown, 0), *key),
                         integer_member(json_array_get(expected, 0), *key));
    assert_string_equal(text_member(json_array_get(shown, 0), "confidence"),
                        text_member(json_array_get(expected, 0), "confidence"));
    make_report(first, second, "--min-size", "5MB");
    assert_int_equal(integer_member(report_data(), "suspectCount"), 0);
}

TEST(the_most_dumps_allowed_still_fit_and_one_more_is_refused)
{
    gcd_builder builder = {0};
    gcd_facts facts = {.verdict.completeness = GCD_INCOMPLETE};
    memset(facts.verdict.reason, 1, sizeof facts.verdict.reason - 1);
    memset(facts.verdict.advice, 1, sizeof facts.verdict.advice - 1);
    gcd_node root = viewer_static_root(&builder, "A.b");
    for (int i = 0; i < 1500; i++)
        viewer_object(&builder, root, NULL, text_of("T%d", i), 1000000000);
    const char *dump = viewer_save(&builder, "one.gcdump", &facts);
    size_t size;
    const char *bytes = read_whole_file(dump, &size);
    const char *words[GCD_HTML_MAX_DUMPS + 6] = {built("gcdump"), "html", "-o", report_path()};
    for (size_t i = 0; i < GCD_HTML_MAX_DUMPS; i++) {
        words[4 + i] = scratch(text_of("%zu.gcdump", i));
        write_whole_file(words[4 + i], bytes, size);
    }
    expect_success(run_words(words));
    assert_between(report_size(), GCD_HTML_MAX_SIZE / 2, GCD_HTML_MAX_SIZE);
    words[4 + GCD_HTML_MAX_DUMPS] = dump;
    assert_contains(expect_status(run_words(words), 2).err, "1 to 200 dumps");
    assert_contains(expect_status(run_gcdump("html", scratch_folder(), "-o", report_path()), 2).err,
                    "not 201");
}

TEST(a_report_is_the_same_each_time_and_holds_no_folder_host_or_command_line)
{
    const char *first = viewer_shop_dump(1), *second = viewer_shop_dump(2);
    make_report(first, second);
    const char *page = read_whole_file(report_path(), NULL);
    assert_string_equal(expect_success(run_gcdump("html", first, second, "-o", "-")).out, page);
    assert_contains(page, "Shop.dll");
    assert_lacks(page, "secret");
    assert_lacks(page, scratch_folder());
}

TEST(a_failed_report_says_why_and_leaves_the_old_one)
{
    const char *dump = viewer_shop_dump(1);
    write_whole_file(report_path(), "old", 3);
    assert_contains(
        expect_status(run_gcdump("html", dump, scratch("absent.gcdump"), "-o", report_path()), 1).err,
        "absent.gcdump");
    assert_string_equal(read_whole_file(report_path(), NULL), "old");
    assert_contains(expect_status(run_gcdump("html", dump, "-o", "/dev/full"), 1).err, "No space left");
    assert_contains(expect_status(run_gcdump("html", dump, "--dump", "0", "-o", report_path()), 2).err,
                    "counts from 1");
}

TEST(a_folder_or_a_muddled_list_gives_the_report_of_the_dumps_in_order)
{
    const char *first = viewer_shop_dump(1), *second = viewer_shop_dump(2), *tenth = viewer_shop_dump(10);
    const char *page = expect_success(run_gcdump("html", first, second, tenth, "-o", "-")).out;
    assert_true(strcmp(expect_success(run_gcdump("html", scratch_folder(), "-o", "-")).out, page) == 0);
    assert_true(
        strcmp(expect_success(run_gcdump("html", tenth, first, second, first, "-o", "-")).out, page) == 0);
}

TEST_MAIN(CASE(the_suspects_are_those_of_the_leaks_command_at_any_threshold),
          CASE(the_most_dumps_allowed_still_fit_and_one_more_is_refused),
          CASE(a_report_is_the_same_each_time_and_holds_no_folder_host_or_command_line),
          CASE(a_failed_report_says_why_and_leaves_the_old_one),
          CASE(a_folder_or_a_muddled_list_gives_the_report_of_the_dumps_in_order))
