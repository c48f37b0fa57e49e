#include "tests/analysis/heaps.h"

#define LONG_NAME                                                                                  \
    "System.Collections.Concurrent.ConcurrentDictionary<System.Tuple<System.String,System.Int32>," \
    "System.Collections.Generic.List<Company.Product.Billing.Invoices.InvoiceLine>>"

/* An owner with ten items, a buffer of its own, and a stray object. */
static const char *small_dump(void)
{
    sketch *heap = sketch_new();
    gcd_node owner = sketch_object(heap, sketch_static(heap, "App.Program.Main"), "App.Owner", 24);
    sketch_list(heap, owner, "App.Item", 10);
    sketch_object(heap, sketch_object(heap, owner, LONG_NAME, 200), "System.Byte[]", 5000);
    sketch_object(heap, GCD_NO_NODE, "App.Stray", 500);
    return sketch_file(heap);
}

static const char *first_type(const json_t *report)
{
    return text_member(json_array_get(member(report, "types"), 0), "name");
}

TEST(a_report_gives_each_types_count_bytes_and_retained_size)
{
    json_t *report = gcdump_json("report", small_dump());
    assert_int_equal(integer_member(report, "objects"), 16);
    assert_int_equal(integer_member(report, "bytes"), 6860);
    assert_int_equal(integer_member(report, "references"), 14);
    assert_int_equal(integer_member(report, "unrooted_bytes"), 500);
    json_t *items = find_row(member(report, "types"), "name", "App.Item");
    assert_int_equal(integer_member(items, "count"), 10);
    assert_int_equal(integer_member(items, "bytes"), 1000);
    assert_string_equal(text_member(items, "module"), "/app/App.dll");
    assert_int_equal(integer_member(find_row(member(report, "types"), "name", "App.Owner"), "retained"),
                     6360);
    assert_int_equal(json_array_size(member(report, "types")), 7);
}

TEST(a_report_can_be_sorted_and_filtered)
{
    const char *dump = small_dump();
    assert_string_equal(first_type(gcdump_json("report", dump)), "System.Byte[]");
    assert_string_equal(first_type(gcdump_json("report", dump, "--sort", "retained")), "App.Owner");
    assert_string_equal(first_type(gcdump_json("report", dump, "--sort", "count")), "App.Item");
    assert_string_equal(first_type(gcdump_json("report", dump, "--sort", "name", "--module", "corelib")),
                        "System.Byte[]");
    assert_int_equal(json_array_size(member(gcdump_json("report", dump, "--type", "app.item"), "types")), 3);
    assert_contains(expect_success(run_gcdump("report", dump, "--type", "absent")).out, "No type matches");
}

TEST(long_names_fit_a_terminal_and_stay_whole_for_machines)
{
    const char *dump = small_dump();
    const char *commands[] = {"report", "tree"};
    for (size_t i = 0; i < EP_COUNT_OF(commands); i++) {
        const char *table = expect_success(run_program("COLUMNS=80", built("gcdump"), commands[i], dump)).out;
        assert_fits(table, 80);
        assert_contains(table, "ConcurrentDictionary<");
        assert_contains(expect_success(run_gcdump(commands[i], dump, "--format", "csv")).out, LONG_NAME);
    }
}

TEST(a_report_takes_dotnet_gcdumps_command_lines)
{
    const char *dump = small_dump();
    assert_contains(expect_success(run_gcdump("report", dump, "-t", "HeapStat")).out, "App.Item");
    assert_contains(expect_success(run_gcdump("report", "--report-type", "heapstat", dump)).out, "App.Item");
    expect_status(run_gcdump("report"), 2);
    expect_status(run_gcdump("report", dump, "--process-id", "1"), 2);
}

TEST(a_report_on_a_running_process_counts_what_was_planted)
{
    child *program = child_start(WORDS(tool_path("dotnet"), dotnet_program("Leaks"), "static-collection"));
    child_await(program, "ready");
    child_say(program, "");
    child_await(program, "done");
    json_t *report = gcdump_json("report", "-p", program->pid_text);
    assert_int_equal(integer_member(find_row(member(report, "types"), "name", "Leaks.Session"), "count"),
                     1000);
    assert_true(json_is_true(member(report, "complete")));
}

TEST(a_tree_groups_siblings_and_shows_the_unreachable_apart)
{
    json_t *rows = member(gcdump_json("tree", small_dump()), "tree");
    assert_int_equal(integer_member(json_array_get(rows, 0), "retained"), 6360);
    json_t *items = find_row(rows, "type", "App.Item");
    assert_int_equal(integer_member(items, "count"), 10);
    assert_int_equal(integer_member(items, "depth"), 6);
    assert_int_equal(integer_member(find_row(rows, "kind", "unreachable"), "retained"), 500);
}

TEST(a_tree_can_start_from_a_type_or_an_object)
{
    const char *dump = small_dump();
    json_t *top = json_array_get(member(gcdump_json("tree", dump, "--type", "List"), "tree"), 0);
    assert_int_equal(integer_member(top, "retained"), 1136);
    json_t *rows =
        member(gcdump_json("tree", dump, "--object", text_member(top, "address"), "--depth", "1"), "tree");
    assert_int_equal(json_array_size(rows), 2);
    assert_string_equal(text_member(json_array_get(rows, 1), "type"), "App.Item[]");
}

TEST(a_tree_folds_a_list_and_names_the_static_that_a_handle_also_holds)
{
    sketch *heap = sketch_new();
    gcd_node node = sketch_object(heap, sketch_static(heap, "App.Node.Head"), "App.Node", 32);
    sketch_link(heap, sketch_object(heap, heap->handles, "System.Object[]", 32), node);
    for (int i = 1; i < 1000; i++)
        node = sketch_object(heap, node, "App.Node", 32);
    assert_contains(expect_success(run_gcdump("tree", sketch_file(heap))).out,
                    "1,000    App.Node (chain), largest in static Head");
}

TEST(every_analysis_reads_perfviews_files)
{
    const char *files[] = {"public/perfview-netfx-32bit.gcdump", "public/perfview-javascript.gcdump"};
    for (size_t i = 0; i < EP_COUNT_OF(files); i++) {
        const char *dump = corpus(files[i]);
        json_t *report = gcdump_json("report", dump);
        json_t *top = json_array_get(member(gcdump_json("tree", dump, "--depth", "1"), "tree"), 0);
        assert_int_equal(integer_member(top, "retained"),
                         integer_member(report, "bytes") - integer_member(report, "unrooted_bytes"));
        json_t *largest = json_array_get(member(report, "types"), 0);
        json_t *paths = gcdump_json("paths", dump, "--type", text_member(largest, "name"), "--top", "3");
        assert_int_equal(integer_member(paths, "count"), integer_member(largest, "count"));
        assert_int_equal(json_array_size(member(gcdump_json("diff", dump, dump), "paths")), 0);
        assert_int_equal(integer_member(gcdump_json("leaks", dump, dump, dump), "dumps"), 1);
        require(setenv("COLUMNS", "80", 1) == 0);
        assert_fits(expect_success(run_gcdump("leaks", dump, "--min-size", "20KB")).out, 80);
    }
}

TEST_MAIN(CASE(a_report_gives_each_types_count_bytes_and_retained_size),
          CASE(a_report_can_be_sorted_and_filtered),
          CASE(long_names_fit_a_terminal_and_stay_whole_for_machines),
          CASE(a_report_takes_dotnet_gcdumps_command_lines),
          CASE(a_report_on_a_running_process_counts_what_was_planted),
          CASE(a_tree_groups_siblings_and_shows_the_unreachable_apart),
          CASE(a_tree_can_start_from_a_type_or_an_object),
          CASE(a_tree_folds_a_list_and_names_the_static_that_a_handle_also_holds),
          CASE(every_analysis_reads_perfviews_files))
