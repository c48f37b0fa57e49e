/* The report in a real browser. scripts/page_*checks.cjs have what each check does and expects. */
#include "gcdump/analysis/values/duplicates.h"
#include "gcdump/base/units.h"
#include "gcdump/report/html/report.h"
#include "tests/files/checks.h"
#include "tests/fleet/pods.h"
#include "tests/viewer/page_heaps.h"

#define check_in_browser(...) viewer_check_in_browser(WORDS(report_path(), __VA_ARGS__))

static void check_shop(const char *check)
{
    make_report(viewer_shop_dump(1), viewer_shop_dump(2), viewer_shop_dump(3));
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
    make_report(viewer_shop_dump_with_prices(1, 1), viewer_shop_dump_with_prices(2, 1025),
                viewer_shop_dump_with_prices(3, 1025), viewer_shop_dump_with_prices(4, 1025));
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
    make_report(viewer_shop_dump(1));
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

TEST(a_long_path_unfolds_on_request_and_doubtful_dumps_are_pointed_out)
{
    make_report(viewer_layered_dump(1), viewer_layered_dump(2));
    check_in_browser("longPath");
}

TEST(going_back_restores_the_scroll_and_what_was_unfolded)
{
    make_report(viewer_layered_dump(1), viewer_layered_dump(2));
    check_in_browser("returning");
}

TEST(a_heap_with_no_objects_gives_a_sound_page)
{
    for (const char *const *name = WORDS("1.gcdump", "2.gcdump"); *name; name++) {
        gcd_builder builder = {0};
        gcd_builder_group(&builder, GCD_NO_NODE, "[.NET Roots]");
        viewer_save(&builder, *name, &(gcd_facts){0});
    }
    make_report(scratch_folder());
    check_in_browser("emptyHeap");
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
    size_t size;
    read_whole_file(report_path(), &size);
    assert_between(size, GCD_HTML_MAX_SIZE / 2, GCD_HTML_MAX_SIZE);
    check_in_browser("folding");
}

TEST(a_suspect_is_marked_whole_on_the_map_and_its_figures_are_explained_beside_those_of_its_type)
{
    check_shop("wholeSuspect");
}

TEST(the_parts_of_the_memory_are_charted_and_those_that_keep_growing_are_marked)
{
    check_shop("memoryParts");
}

TEST(growth_outside_the_gc_is_the_headline_when_no_object_is_to_blame)
{
    for (uint64_t number = 1; number <= 3; number++) {
        gcd_builder builder = {0};
        viewer_object(&builder, viewer_static_root(&builder, "A.b"), NULL, "A", KILOBYTE);
        gcd_facts facts = {.process.rss_bytes = number * 200 * MEGABYTE, .gc.committed_bytes = MEGABYTE};
        viewer_save(&builder, text_of("%d.gcdump", (int)number), &facts);
    }
    make_report(scratch_folder());
    check_in_browser("shows", "h1, #summary", "The growth is in memory outside the GC", "(+400.0 MB)");
}

TEST(a_static_has_the_label_that_paths_gives_it_wherever_it_is_shown)
{
    gcd_builder builder = {0};
    viewer_object(&builder, viewer_static_root(&builder, "Shop.Deep.Cart.Open"), NULL, "Shop.Line", KILOBYTE);
    const char *dump = viewer_save(&builder, "one.gcdump", NULL), *label = "static Shop.Deep.Cart.Open";
    assert_contains(expect_success(run_gcdump("paths", dump, "--type", "Line")).out, label);
    make_report(dump);
    check_in_browser("rootLabel", label);
}

TEST(the_page_says_which_options_may_hide_growth_and_lists_what_was_ignored)
{
    make_report(viewer_shop_dump(1), viewer_shop_dump(2), viewer_shop_dump(3), "--ignore", "Session",
                "--ignore", viewer_awkward_names[0], "--min-size", "1MB");
    check_in_browser("ignored", viewer_awkward_names[0]);
}

TEST(the_page_says_which_dump_of_a_trace_it_shows)
{
    script *trace = new_script();
    script_sample_dump(trace, true);
    script_sample_dump(trace, false);
    make_report(save_script("t.nettrace", trace), "--dump", "2");
    check_in_browser("shows", "#subject", "t.nettrace (dump 2 of 2)");
}

TEST(sizes_are_spelled_as_in_the_terminal_even_halfway_between_two_tenths)
{
    const uint64_t sizes[] = {1023, 1280, 1792, MEGABYTE - 52, MEGABYTE - 51, 5 * MEGABYTE / 4};
    const char *words[4 + EP_COUNT_OF(sizes)] = {report_path(), "shows", "#type-table"};
    gcd_builder builder = {0};
    for (size_t i = 0; i < EP_COUNT_OF(sizes); i++) {
        viewer_object(&builder, viewer_static_root(&builder, text_of("A.f%zu", i)), NULL, text_of("T%zu", i),
                      sizes[i]);
        words[3 + i] = text_of("T%zu Shop.dll 1 %s", i, gcd_bytes_text(sizes[i]).text);
    }
    make_report(viewer_save(&builder, "sizes.gcdump", NULL));
    viewer_check_in_browser(words);
}

TEST(waiting_async_methods_are_merged_into_stacks)
{
    gcd_builder builder = {0};
    gcd_node root = viewer_static_root(&builder, "Shop.App.Pending");
    for (int i = 0; i < 30; i++) {
        gcd_node task = viewer_object(&builder, root, NULL, "System.Threading.Tasks.Task", 64);
        gcd_node inner = viewer_object(&builder, task, "m_continuationObject",
                                       "AsyncStateMachineBox<System.Int32,Shop.Stock+<Reserve>d__1>", 128);
        gcd_node outer = viewer_object(&builder, inner, "m_continuationObject",
                                       "AsyncStateMachineBox<System.Int32,Shop.Orders+<Place>d__2>", 128);
        gcd_builder_edge(&builder, inner, task, GCD_FIELD_NONE);
        gcd_builder_edge(&builder, outer, inner, GCD_FIELD_NONE);
        gcd_builder_edge(&builder, inner, inner, GCD_FIELD_NONE);
        gcd_builder_edge(&builder, outer, outer, GCD_FIELD_NONE);
    }
    make_report(viewer_save(&builder, "async.gcdump", NULL));
    check_in_browser("asyncStacks");
}

static void attach_duplicates(gcd_columns *columns)
{
    ep_error error;
    gcd_duplicate row = {.text = text_of("%s", viewer_awkward_names[0]),
                         .holder = text_of("%s", viewer_awkward_names[1]),
                         .copies = 100,
                         .wasted = 9 * MEGABYTE};
    gcd_duplicates duplicates = {
        .rows = &row, .row_count = 1, .strings = 300, .compared = 30, .duplicated = 1, .wasted = row.wasted};
    require_ok(gcd_duplicates_store(&duplicates, columns, &error), error);
}

/* Strings that keep growing in the large-object heap, with markup for their values. */
static const char *dump_with_values(uint64_t number)
{
    gcd_builder builder = {0};
    gcd_node keys = viewer_object(&builder, viewer_static_root(&builder, "Shop.App.Keys"), NULL,
                                  "System.String[]", 800 * number);
    for (uint64_t i = 0; i < number * 100; i++)
        viewer_object(&builder, keys, NULL, "System.String", 100 * KILOBYTE);
    ep_error error;
    gcd_graph graph;
    require_ok(gcd_builder_finish(&builder, &graph, &error), error);
    gcd_text_column *values = gcd_add_text_column(&graph.columns, GCD_COLUMN_VALUE);
    uint8_t *generations = gcd_add_byte_column(&graph.columns, GCD_COLUMN_GENERATION, graph.node_count);
    require(values && generations);
    for (gcd_node node = keys + 1; node < graph.node_count; node++) {
        require(gcd_text_column_set(values, node, viewer_awkward_names[node % 3]));
        generations[node] = 2;
    }
    gcd_text_column_sort(values);
    attach_duplicates(&graph.columns);
    gcd_facts facts = {.gc.generations = {{.name = "gen0", .bytes = 24, .live_bytes = 24},
                                          {.name = "large",
                                           .bytes = 40 * MEGABYTE,
                                           .live_bytes = 30 * MEGABYTE,
                                           .free_bytes = 10 * MEGABYTE}},
                       .process.rss_bytes = 90 * MEGABYTE};
    return viewer_save_graph(&graph, text_of("%d.gcdump", (int)number), &facts);
}

TEST(values_and_generations_are_shown_if_the_dump_has_them_and_their_markup_stays_text)
{
    make_report(dump_with_values(1), dump_with_values(2), dump_with_values(3));
    check_in_browser("values", viewer_awkward_names[0], viewer_awkward_names[1], viewer_awkward_names[2]);
}

TEST(a_native_leak_leads_with_its_amount_and_the_next_step_beside_a_small_suspect_or_none)
{
    for (size_t gain = 0; gain <= 5; gain += 5) {
        save_pod_series("pods", (pod_dump){"a", .orders = 50, .leaked_native_bytes = 70 * MEGABYTE}, gain);
        make_report(scratch("pods"));
        check_in_browser("nativeLeakLeads");
    }
}

TEST(every_suspect_has_a_line_on_the_first_screen_and_bounded_growth_is_apart)
{
    save_leaky_series(8);
    make_report(scratch_folder());
    check_in_browser("suspectLines");
}

TEST(a_card_copies_as_readable_text_and_a_control_copies_the_markdown_of_the_command)
{
    make_report(viewer_shop_dump(1), viewer_shop_dump(2), viewer_shop_dump(3));
    check_in_browser("copying",
                     expect_success(run_gcdump("leaks", scratch_folder(), "--format", "markdown")).out);
}

TEST(each_figure_follows_the_chosen_dumps_or_says_which_it_is_of)
{
    check_shop("labelledFigures");
}

TEST(back_undoes_a_search_the_bar_moves_the_focus_and_a_missing_type_is_reported)
{
    check_shop("findingOnesWay");
}

TEST(two_types_of_one_name_show_their_modules)
{
    for (uint64_t number = 1; number <= 2; number++) {
        gcd_builder builder = {0};
        gcd_node root = viewer_static_root(&builder, "A.b");
        for (const char *const *module = WORDS("/app/A.dll", "/app/B.dll"); *module; module++) {
            uint32_t type = gcd_builder_type(&builder, "Shop.Order", *module, GCD_TYPE_OBJECT);
            gcd_builder_edge(&builder, root,
                             gcd_builder_node(&builder, type, number * KILOBYTE, 64 * (1 + (uint64_t)type)),
                             GCD_FIELD_NONE);
        }
        viewer_save(&builder, text_of("%d.gcdump", (int)number), NULL);
    }
    make_report(scratch_folder());
    check_in_browser("twinTypes");
}

TEST(on_a_phone_names_break_between_their_parts_and_the_warning_of_values_stays)
{
    save_pod_series("pods",
                    (pod_dump){"a", .orders = 50, .value = "x",
                               .order_type =
                                   "System.Threading.CancellationTokenSource+Linked1CancellationTokenSource<"
                                   "Shop.Fulfilment.InternationalShipmentOfSeveralParcelsAndLetters>"},
                    100);
    make_report(scratch("pods"));
    check_in_browser("phone");
}

static void save_two_versions(void)
{
    for (int i = 1; i <= 5; i++)
        save_pod_series("pods",
                        (pod_dump){text_of("shop-%d", i), .orders = 60 - (size_t)i,
                                   .version = i <= 3 ? "1.4.0" : "1.5.0"},
                        i <= 3 ? 100 : 0);
}

TEST(many_processes_are_merged_and_listed_with_their_versions_side_by_side)
{
    save_two_versions();
    make_report(scratch("pods"));
    check_in_browser("manyProcesses");
}

TEST(one_dump_each_of_healthy_pods_shows_no_suspect)
{
    for (size_t i = 1; i <= 3; i++)
        SAVE_POD_DUMP(text_of("%zu.gcdump", i), text_of("shop-%zu", i), .minute = i, .orders = 150 * i);
    make_report(scratch_folder());
    check_in_browser("healthyPeers");
}

TEST(the_main_path_works_in_firefox)
{
    const char *firefox = tool_path("firefox-esr"), *shop = scratch("shop.html");
    expect_success(
        run_gcdump("html", viewer_shop_dump(1), viewer_shop_dump(2), viewer_shop_dump(3), "-o", shop));
    save_two_versions();
    expect_success(run_gcdump("html", scratch("pods"), "-o", scratch("pods.html")));
    make_report_of_awkward_names();
    viewer_script("page_in_firefox.cjs",
                  WORDS(firefox, shop, scratch("pods.html"), report_path(), viewer_awkward_names[0]));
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
          CASE(a_hundred_thousand_types_with_long_names_are_folded_to_fit_and_the_page_says_so),
          CASE(a_suspect_is_marked_whole_on_the_map_and_its_figures_are_explained_beside_those_of_its_type),
          CASE(the_parts_of_the_memory_are_charted_and_those_that_keep_growing_are_marked),
          CASE(growth_outside_the_gc_is_the_headline_when_no_object_is_to_blame),
          CASE(a_static_has_the_label_that_paths_gives_it_wherever_it_is_shown),
          CASE(the_page_says_which_options_may_hide_growth_and_lists_what_was_ignored),
          CASE(the_page_says_which_dump_of_a_trace_it_shows),
          CASE(sizes_are_spelled_as_in_the_terminal_even_halfway_between_two_tenths),
          CASE(waiting_async_methods_are_merged_into_stacks),
          CASE(values_and_generations_are_shown_if_the_dump_has_them_and_their_markup_stays_text),
          CASE(a_native_leak_leads_with_its_amount_and_the_next_step_beside_a_small_suspect_or_none),
          CASE(every_suspect_has_a_line_on_the_first_screen_and_bounded_growth_is_apart),
          CASE(a_card_copies_as_readable_text_and_a_control_copies_the_markdown_of_the_command),
          CASE(each_figure_follows_the_chosen_dumps_or_says_which_it_is_of),
          CASE(back_undoes_a_search_the_bar_moves_the_focus_and_a_missing_type_is_reported),
          CASE(two_types_of_one_name_show_their_modules),
          CASE(on_a_phone_names_break_between_their_parts_and_the_warning_of_values_stays),
          CASE(many_processes_are_merged_and_listed_with_their_versions_side_by_side),
          CASE(one_dump_each_of_healthy_pods_shows_no_suspect), CASE(the_main_path_works_in_firefox))
