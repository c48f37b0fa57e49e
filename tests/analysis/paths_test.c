#include "tests/analysis/heaps.h"

static json_t *path_at(const json_t *result, size_t index)
{
    json_t *path = json_array_get(member(result, "paths"), index);
    require(path);
    return path;
}

static const char *only_path(const json_t *result)
{
    assert_int_equal(json_array_size(member(result, "paths")), 1);
    return steps_text(path_at(result, 0));
}

/* An order that a static holds through two objects, a local directly, and the runtime through its statics. */
static const char *dump_with_three_holders(void)
{
    sketch *heap = sketch_new();
    gcd_node cache = sketch_object(heap, sketch_static(heap, "App.Program.Cache"), "App.Cache", 24);
    gcd_node order =
        sketch_object(heap, sketch_object(heap, cache, "newest:App.Slot", 24), "order:App.Order", 40);
    sketch_link(heap, sketch_object(heap, heap->handles, "System.Object[]", 32), cache);
    sketch_link(heap, heap->locals, order);
    return sketch_file(heap);
}

TEST(a_path_starts_from_a_static_and_names_its_fields)
{
    const char *dump = dump_with_three_holders();
    json_t *result = gcdump_json("paths", dump, "--type", "Order");
    assert_string_equal(only_path(result),
                        "[static var App.Program.Cache] > App.Cache.newest > App.Slot.order > App.Order");
    assert_string_equal(text_member(path_at(result, 0), "root"), "static");
    assert_contains(expect_success(run_gcdump("paths", dump, "--type", "Order")).out,
                    "static App.Program.Cache -> App.Cache.newest -> App.Slot.order -> App.Order");
}

TEST(a_static_that_holds_its_own_class_keeps_that_class_only_where_the_runtime_tells_it)
{
    const char *const cases[][2] = {{"item:App.Order", "static App.Cache.Instance"},
                                    {"App.Order", "static Instance"}};
    for (size_t i = 0; i < EP_COUNT_OF(cases); i++) {
        sketch *heap = sketch_new();
        gcd_node cache = sketch_object(heap, sketch_static(heap, "App.Cache.Instance"), "App.Cache", 24);
        sketch_object(heap, cache, cases[i][0], 40);
        const char *dump = sketch_file(heap);
        assert_contains(expect_success(run_gcdump("paths", dump, "--type", "Order")).out,
                        text_of("%s -> App.Cache", cases[i][1]));
        json_t *rest = gcdump_json("paths", dump, "--type", "Order", "--exclude", cases[i][1]);
        assert_int_equal(integer_member(rest, "released_bytes"), 40);
    }
}

TEST(excluding_a_retainer_reveals_the_next_and_then_that_there_is_none)
{
    const char *dump = dump_with_three_holders();
    const char *spellings[] = {"Program.Cache", "static App.Program.Cache", "app.slot", "Cache.newest"};
    for (size_t i = 0; i < EP_COUNT_OF(spellings); i++)
        assert_string_equal(
            only_path(gcdump_json("paths", dump, "--type", "Order", "--exclude", spellings[i])),
            "[local vars] > App.Order");
    json_t *result =
        gcdump_json("paths", dump, "--type", "Order", "--exclude", "Slot", "--exclude", "local vars");
    assert_int_equal(json_array_size(member(result, "paths")), 0);
    assert_int_equal(integer_member(result, "released_bytes"), 40);
    assert_contains(run_gcdump("paths", dump, "--type", "Order", "--exclude", "absent").err,
                    "--exclude matches no");
}

TEST(paths_that_read_the_same_merge_and_the_largest_comes_first)
{
    sketch *heap = sketch_new();
    sketch_list(heap, sketch_static(heap, "App.Few"), "App.Order", 3);
    sketch_list(heap, sketch_static(heap, "App.Many"), "App.Order", 50);
    sketch_object(heap, GCD_NO_NODE, "App.Order", 100);
    json_t *result = gcdump_json("paths", sketch_file(heap), "--type", "App.Order");
    assert_int_equal(integer_member(result, "count"), 54);
    assert_int_equal(integer_member(path_at(result, 0), "count"), 50);
    assert_int_equal(integer_member(path_at(result, 1), "bytes"), 300);
    assert_string_equal(steps_text(path_at(result, 2)), "[unreachable] > App.Order");
    assert_string_equal(text_member(path_at(result, 2), "root"), "none");
}

TEST(a_path_passes_through_a_weak_tables_key)
{
    sketch *heap = sketch_new();
    gcd_node key = sketch_object(heap, sketch_static(heap, "App.Program.Key"), "App.Key", 24);
    gcd_node value = sketch_object(heap, heap->dependent, "App.Value", 24);
    gcd_builder_edge(&heap->builder, key, value, GCD_FIELD_WEAK_TABLE);
    assert_contains(expect_success(run_gcdump("paths", sketch_file(heap), "--type", "Value")).out,
                    "App.Key -> [weak table] App.Value");
}

TEST(a_long_list_is_one_step_with_a_count)
{
    sketch *heap = sketch_new();
    gcd_node node = sketch_static(heap, "App.Program.Head");
    for (int i = 0; i < 500000; i++)
        node = sketch_object(heap, node, "App.Node", 32);
    const char *address = text_of("%llx", (unsigned long long)heap->next_address + 8);
    sketch_object(heap, node, "App.Last", 24);
    assert_contains(expect_success(run_gcdump("paths", sketch_file(heap), "--object", address)).out,
                    "static App.Program.Head -> App.Node (chain of 500,000) -> App.Last\n");
}

TEST(the_path_to_one_object_is_raw)
{
    sketch *heap = sketch_new();
    gcd_node node = heap->locals;
    for (int i = 0; i < 8; i++)
        node = sketch_object(heap, node, i % 2 ? "b:B" : "a:A", 32);
    const char *address = text_of("%llx", (unsigned long long)heap->next_address);
    sketch_object(heap, node, "end:End", 24);
    assert_string_equal(only_path(gcdump_json("paths", sketch_file(heap), "--object", address)),
                        "[local vars] > A.b > B.a > A.b > B.a > A.b > B.a > A.b > B.end > End");
}

TEST(a_list_of_alternating_types_folds_too)
{
    sketch *heap = sketch_new();
    gcd_node node = heap->locals;
    for (int i = 0; i < 3000; i++)
        node = sketch_object(heap, node, (const char *[]){"A", "B", "C"}[i % 3], 32);
    sketch_object(heap, node, "End", 24);
    assert_string_equal(only_path(gcdump_json("paths", sketch_file(heap), "--type", "End")),
                        "[local vars] > A > B > C > End");
}

TEST(a_type_that_merely_recurs_is_not_folded_away)
{
    sketch *heap = sketch_new();
    const char *types[] = {"Bag", "Array", "Owner", "Bag", "Array", "Item"};
    gcd_node node = heap->locals;
    for (size_t i = 0; i < EP_COUNT_OF(types); i++)
        node = sketch_object(heap, node, types[i], 32);
    assert_string_equal(only_path(gcdump_json("paths", sketch_file(heap), "--type", "Item")),
                        "[local vars] > Bag > Array > Owner > Bag > Array > Item");
}

TEST(a_path_too_deep_to_show_says_that_steps_are_left_out)
{
    sketch *heap = sketch_new();
    gcd_node node = heap->locals;
    for (int i = 0; i < 1000; i++)
        node = sketch_object(heap, node, text_of("T%d", i), 32);
    assert_contains(only_path(gcdump_json("paths", sketch_file(heap), "--type", "T999")),
                    "T126 > [...] > T999");
}

TEST(a_name_means_its_closest_match)
{
    sketch *heap = sketch_new();
    sketch_list(heap, heap->locals, "App.Order", 2);
    sketch_list(heap, heap->locals, "App.OrderLine", 5);
    const char *dump = sketch_file(heap);
    assert_int_equal(integer_member(gcdump_json("paths", dump, "--type", "order"), "count"), 2);
    assert_int_equal(integer_member(gcdump_json("paths", dump, "--type", "Order[]"), "count"), 1);
    assert_int_equal(integer_member(gcdump_json("paths", dump, "--type", "List<Order>"), "count"), 1);
    assert_int_equal(integer_member(gcdump_json("paths", dump, "--type", "List"), "count"), 2);
    assert_int_equal(integer_member(gcdump_json("paths", dump, "--type", "rderLin"), "count"), 7);
}

TEST(what_matches_nothing_gets_a_next_step)
{
    const char *dump = dump_with_three_holders();
    assert_contains(expect_status(run_gcdump("paths", dump, "--type", "Ordre"), 1).err,
                    "did you mean App.Order?");
    assert_contains(expect_status(run_gcdump("paths", dump, "--type", "Zebrafish"), 1).err, "gcdump report");
    assert_contains(expect_status(run_gcdump("paths", dump, "--object", "0x10"), 1).err,
                    "no object is at 0x10");
    expect_status(run_gcdump("paths", dump, "--object", "order"), 2);
    expect_status(run_gcdump("paths", dump, "--object", "10", "--type", "Order"), 2);
    expect_status(run_gcdump("paths", dump), 2);
}

TEST(control_characters_in_a_name_do_not_reach_the_terminal)
{
    sketch *heap = sketch_new();
    sketch_object(heap, heap->locals, "Odd\x1b[2J\nName", 1 << 20);
    const char *dump = sketch_file(heap);
    assert_contains(expect_success(run_gcdump("paths", dump, "--type", "Odd")).out, "Odd\\x1b[2J\\x0aName");
    assert_contains(expect_success(run_gcdump("leaks", dump)).out, "1. Odd\\x1b[2J\\x0aName");
}

TEST_MAIN(CASE(a_path_starts_from_a_static_and_names_its_fields),
          CASE(a_static_that_holds_its_own_class_keeps_that_class_only_where_the_runtime_tells_it),
          CASE(excluding_a_retainer_reveals_the_next_and_then_that_there_is_none),
          CASE(paths_that_read_the_same_merge_and_the_largest_comes_first),
          CASE(a_path_passes_through_a_weak_tables_key), CASE(a_long_list_is_one_step_with_a_count),
          CASE(the_path_to_one_object_is_raw), CASE(a_list_of_alternating_types_folds_too),
          CASE(a_type_that_merely_recurs_is_not_folded_away),
          CASE(a_path_too_deep_to_show_says_that_steps_are_left_out), CASE(a_name_means_its_closest_match),
          CASE(what_matches_nothing_gets_a_next_step),
          CASE(control_characters_in_a_name_do_not_reach_the_terminal))
