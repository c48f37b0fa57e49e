/* The report in a real browser. scripts/page_*checks.cjs have what each check does and expects. */
#include "gcdump/report/html/report.h"
#include "tests/viewer/viewer.h"

#define KILOBYTE ((uint64_t)1024)
#define MEGABYTE (KILOBYTE * KILOBYTE)

/* 1 MB, with a tail of types too small to draw. */
static void add_catalog(gcd_builder *builder)
{
    gcd_node root = viewer_static_root(builder, "Shop.App.Catalog");
    gcd_node catalog = viewer_object(builder, root, NULL, "Shop.Catalog", 32);
    viewer_object(builder, catalog, "Text", "System.String", MEGABYTE);
    for (int i = 0; i < 40; i++)
        viewer_object(builder, catalog, NULL, text_of("Shop.Setting%d", i), 24 + i);
}

/* A server that gains 4 MB of sessions from one dump to the next, beside a cache of 2 KB prices. */
static const char *shop_dump_with_prices(uint64_t number, int prices)
{
    gcd_builder builder = {0};
    gcd_node server =
        viewer_object(&builder, viewer_static_root(&builder, "Shop.App.Server"), NULL, "Shop.Server", 48);
    gcd_node sessions = viewer_object(&builder, server, "Sessions", "Shop.Session[]", number * 8 * KILOBYTE);
    for (uint64_t i = 0; i < number * 1024; i++) {
        gcd_node session = viewer_object(&builder, sessions, NULL, "Shop.Session", 64);
        viewer_object(&builder, session, "<Buffer>k__BackingField", "System.Byte[]", 4 * KILOBYTE - 64 - 8);
        gcd_builder_edge(&builder, session, server, gcd_builder_field(&builder, "Owner"));
    }
    if (number == 1)
        viewer_object(&builder, server, NULL, "Shop.Warmup", 10 * KILOBYTE);
    add_catalog(&builder);
    gcd_node cache = prices ? viewer_static_root(&builder, "Shop.App.Prices") : GCD_NO_NODE;
    for (int i = 0; i < prices; i++)
        viewer_object(&builder, cache, NULL, "Shop.Price", 2 * KILOBYTE);
    gcd_facts facts = {.verdict.completeness = GCD_COMPLETE,
                       .process = {.name = "shop",
                                   .command_line = "shop --password secret",
                                   .machine = "secret-host",
                                   .runtime = ".NET 10.0.1",
                                   .pid = 4242,
                                   .rss_bytes = 52 * MEGABYTE,
                                   .time_unix_ms = 1767225600000 + (number - 1) * 300000}};
    return viewer_save(&builder, text_of("%d.gcdump", (int)number), &facts);
}

static const char *shop_dump(uint64_t number)
{
    return shop_dump_with_prices(number, 0);
}

static const char *report_path(void)
{
    return scratch("report.html");
}

#define make_report(...) expect_success(run_gcdump("html", __VA_ARGS__, "-o", report_path()))
#define check_in_browser(...) viewer_check_in_browser(WORDS(report_path(), __VA_ARGS__))

static void check_shop(const char *check)
{
    make_report(shop_dump(1), shop_dump(2), shop_dump(3));
    check_in_browser(check);
}

TEST(the_first_screen_gives_the_verdict_the_memory_and_the_suspect_with_its_path)
{
    check_shop("firstScreen");
}

TEST(any_two_dumps_can_be_compared)
{
    check_shop("growth");
}

TEST(every_change_follows_the_chosen_dumps_so_a_full_cache_shows_no_growth)
{
    make_report(shop_dump_with_prices(1, 1), shop_dump_with_prices(2, 1025), shop_dump_with_prices(3, 1025),
                shop_dump_with_prices(4, 1025));
    check_in_browser("chosenDumps");
}

TEST(back_forward_a_reload_and_a_pasted_address_all_show_the_same_view)
{
    check_shop("backAndForward");
}

TEST(a_middle_click_opens_the_view_in_a_tab_and_a_garbled_address_does_no_harm)
{
    check_shop("links");
}

TEST(a_narrow_window_sorts_by_hidden_columns_and_the_theme_outlasts_a_reload)
{
    check_shop("narrowSortAndTheme");
}

TEST(types_can_be_sorted_and_searched_and_a_click_shows_who_holds_one)
{
    check_shop("typeTable");
}

TEST(the_map_zooms_down_to_the_smallest_group_and_back)
{
    check_shop("zoom");
}

TEST(the_keyboard_alone_works_the_map_the_table_and_the_details)
{
    check_shop("keyboard");
}

TEST(text_is_legible_in_light_and_dark_and_fits_a_narrow_window)
{
    check_shop("themesAndWidths");
}

TEST(the_security_policy_forbids_markup_from_text_and_all_requests)
{
    make_report(shop_dump(1));
    check_in_browser("policy");
}

static void make_report_of_awkward_names(void)
{
    const char *const *names = viewer_awkward_names;
    gcd_builder builder = {0};
    gcd_facts facts = {.verdict = {GCD_INCOMPLETE, .reason = "</script><img src=x>"},
                       .process.name = "</title><img src=x>"};
    gcd_node list = viewer_object(&builder, viewer_static_root(&builder, names[0]), NULL, names[1], 24);
    for (size_t i = 0; i < 4000; i++)
        viewer_object(&builder, list, names[0], names[i % 2 ? 0 : i / 2 % viewer_awkward_name_count], 4096);
    make_report(viewer_save(&builder, "<img src=x>.gcdump", &facts));
}

TEST(markup_in_any_name_stays_text)
{
    const char *const *names = viewer_awkward_names;
    make_report_of_awkward_names();
    check_in_browser("namesStayText", names[0], names[1], names[2], names[3], names[5],
                     "line\\x0abreak \\x1b[31m \\u2028");
}

TEST(the_names_in_a_real_javascript_heap_stay_text)
{
    const char *path = corpus("public/perfview-javascript.gcdump"), *name = NULL;
    ep_error error;
    gcd_heap dump;
    require_ok(gcd_heap_load(&dump, path, NULL, &error), error);
    for (gcd_node node = 0; node < dump.graph.node_count && !name; node++)
        if (gcd_node_is_object(&dump.graph, node) && strchr(gcd_node_type(&dump.graph, node)->name, '<'))
            name = text_of("%s", gcd_node_type(&dump.graph, node)->name);
    gcd_heap_free(&dump);
    require(name);
    make_report(path);
    check_in_browser("namesStayText", name);
}

TEST(an_incomplete_dump_is_never_shown_as_whole)
{
    gcd_builder builder = {0};
    viewer_object(&builder, viewer_static_root(&builder, "A.b"), NULL, "A", KILOBYTE);
    viewer_object(&builder, GCD_NO_NODE, NULL, "Lost", KILOBYTE);
    gcd_facts facts = {
        .verdict = {GCD_INCOMPLETE, .reason = "12 events were lost", .advice = "use a larger buffer"}};
    assert_contains(make_report(viewer_save(&builder, "cut.gcdump", &facts)).err, "12 events were lost");
    check_in_browser("incomplete");
}

static const char *layered_dump(uint64_t number)
{
    gcd_builder builder = {0};
    gcd_node node = viewer_static_root(&builder, "App.Main");
    for (int i = 0; i < 40; i++)
        node = viewer_object(&builder, node, NULL, text_of("App.Layer%d", i), 24);
    node = viewer_object(&builder, viewer_object(&builder, node, NULL, "App.Store", 24), NULL, "App.Item[]",
                         16000);
    for (uint64_t i = 0; i < number * 1000; i++)
        viewer_object(&builder, node, NULL, "App.Item", 2000);
    gcd_facts facts = {
        .process = {.pid = number, .time_unix_ms = 9000 - number, .rss_bytes = 900 * MEGABYTE}};
    return viewer_save(&builder, text_of("%d.gcdump", (int)number), &facts);
}

TEST(a_long_path_unfolds_on_request_and_doubtful_dumps_are_pointed_out)
{
    make_report(layered_dump(1), layered_dump(2));
    check_in_browser("longPath");
}

TEST(going_back_restores_the_scroll_and_what_was_unfolded)
{
    make_report(layered_dump(1), layered_dump(2));
    check_in_browser("returning");
}

TEST(a_heap_with_no_objects_gives_a_sound_page)
{
    gcd_builder builder = {0};
    gcd_builder_group(&builder, GCD_NO_NODE, "[.NET Roots]");
    const char *dump = viewer_save(&builder, "empty.gcdump", &(gcd_facts){0});
    make_report(dump, dump);
    check_in_browser("emptyHeap");
}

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

TEST(the_suspects_are_those_of_the_leaks_command_at_any_threshold)
{
    const char *first = shop_dump(1), *second = shop_dump(2);
    const json_t *expected = member(gcdump_json("leaks", first, second), "suspects");
    make_report(first, second);
    const json_t *shown = member(report_data(), "suspects");
    assert_int_equal(json_array_size(shown), json_array_size(expected));
    for (const char *const *key = WORDS("count", "retained", "growth"); *key; key++)
        assert_int_equal(integer_member(json_array_get(shown, 0), *key),
                         integer_member(json_array_get(expected, 0), *key));
    make_report(first, second, "--min-size", "5MB");
    assert_int_equal(integer_member(report_data(), "suspectCount"), 0);
}

static size_t report_size(void)
{
    size_t size;
    read_whole_file(report_path(), &size);
    return size;
}

TEST(a_hundred_thousand_types_with_long_names_are_folded_to_fit_and_the_page_says_so)
{
    static char name[4096];
    uint64_t random = test_seed(3);
    gcd_builder builder = {0};
    gcd_node first = viewer_object(&builder, viewer_static_root(&builder, "A.b"), NULL, "Top", 24);
    for (int i = 1; i <= 100000; i++) {
        /* The largest types get the names that take most room: combining marks and control characters. */
        bool is_large = i % 40 == 0;
        char *end = name + sprintf(name, "T%d", i);
        for (int repeat = 0; is_large && repeat < 500; repeat++)
            end = stpcpy(end, "\xCC\x81\x01\xE5\x9E\x8B");
        viewer_object(&builder, first + (gcd_node)random_below(&random, i), NULL, name,
                      is_large ? 100000 : 24);
    }
    make_report(viewer_save(&builder, "wide.gcdump", NULL));
    assert_between(report_size(), GCD_HTML_MAX_SIZE / 2, GCD_HTML_MAX_SIZE);
    check_in_browser("folding");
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
    const char *words[GCD_HTML_MAX_DUMPS + 6] = {built("gcdump"), "html", "-o", report_path()};
    for (size_t i = 0; i < GCD_HTML_MAX_DUMPS; i++)
        words[4 + i] = dump;
    expect_success(run_words(words));
    assert_between(report_size(), GCD_HTML_MAX_SIZE / 2, GCD_HTML_MAX_SIZE);
    words[4 + GCD_HTML_MAX_DUMPS] = dump;
    assert_contains(expect_status(run_words(words), 2).err, "1 to 200 dumps");
}

TEST(a_report_is_the_same_each_time_and_holds_no_folder_host_or_command_line)
{
    const char *first = shop_dump(1), *second = shop_dump(2);
    make_report(first, second);
    const char *page = read_whole_file(report_path(), NULL);
    assert_string_equal(expect_success(run_gcdump("html", first, second, "-o", "-")).out, page);
    assert_contains(page, "Shop.dll");
    assert_lacks(page, "secret");
    assert_lacks(page, scratch_folder());
}

TEST(a_failed_report_says_why_and_leaves_the_old_one)
{
    const char *dump = shop_dump(1);
    write_whole_file(report_path(), "old", 3);
    assert_contains(
        expect_status(run_gcdump("html", dump, scratch("absent.gcdump"), "-o", report_path()), 1).err,
        "absent.gcdump");
    assert_string_equal(read_whole_file(report_path(), NULL), "old");
    assert_contains(expect_status(run_gcdump("html", dump, "-o", "/dev/full"), 1).err, "No space left");
    assert_contains(expect_status(run_gcdump("html", dump, "--dump", "0", "-o", report_path()), 2).err,
                    "counts from 1");
}

TEST(the_main_path_works_in_firefox)
{
    const char *firefox = tool_path("firefox-esr"), *shop = scratch("shop.html");
    expect_success(run_gcdump("html", shop_dump(1), shop_dump(2), shop_dump(3), "-o", shop));
    make_report_of_awkward_names();
    viewer_script("page_in_firefox.cjs", WORDS(firefox, shop, report_path(), viewer_awkward_names[0]));
}

TEST_MAIN(CASE(the_first_screen_gives_the_verdict_the_memory_and_the_suspect_with_its_path),
          CASE(any_two_dumps_can_be_compared),
          CASE(every_change_follows_the_chosen_dumps_so_a_full_cache_shows_no_growth),
          CASE(back_forward_a_reload_and_a_pasted_address_all_show_the_same_view),
          CASE(a_middle_click_opens_the_view_in_a_tab_and_a_garbled_address_does_no_harm),
          CASE(a_narrow_window_sorts_by_hidden_columns_and_the_theme_outlasts_a_reload),
          CASE(types_can_be_sorted_and_searched_and_a_click_shows_who_holds_one),
          CASE(the_map_zooms_down_to_the_smallest_group_and_back),
          CASE(the_keyboard_alone_works_the_map_the_table_and_the_details),
          CASE(text_is_legible_in_light_and_dark_and_fits_a_narrow_window),
          CASE(the_security_policy_forbids_markup_from_text_and_all_requests),
          CASE(markup_in_any_name_stays_text), CASE(the_names_in_a_real_javascript_heap_stay_text),
          CASE(an_incomplete_dump_is_never_shown_as_whole),
          CASE(a_long_path_unfolds_on_request_and_doubtful_dumps_are_pointed_out),
          CASE(going_back_restores_the_scroll_and_what_was_unfolded),
          CASE(a_heap_with_no_objects_gives_a_sound_page),
          CASE(the_suspects_are_those_of_the_leaks_command_at_any_threshold),
          CASE(a_hundred_thousand_types_with_long_names_are_folded_to_fit_and_the_page_says_so),
          CASE(the_most_dumps_allowed_still_fit_and_one_more_is_refused),
          CASE(a_report_is_the_same_each_time_and_holds_no_folder_host_or_command_line),
          CASE(a_failed_report_says_why_and_leaves_the_old_one), CASE(the_main_path_works_in_firefox))
