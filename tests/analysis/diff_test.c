#include "tests/analysis/heaps.h"

static sketch *two_lists(size_t pending, size_t done)
{
    sketch *heap = sketch_new();
    sketch_list(heap, sketch_static(heap, "App.Done"), "App.Order", done);
    sketch_list(heap, sketch_static(heap, "App.Pending"), "App.Order", pending);
    return heap;
}

TEST(a_diff_gives_the_change_by_type_and_by_path)
{
    json_t *diff = gcdump_json("diff", sketch_file(two_lists(30, 10)), sketch_file(two_lists(20, 110)));
    assert_int_equal(integer_member(diff, "growth"), 90 * 108);
    json_t *orders = json_array_get(member(diff, "types"), 0);
    assert_string_equal(text_member(orders, "name"), "App.Order");
    assert_int_equal(integer_member(orders, "old_count"), 40);
    assert_int_equal(integer_member(orders, "count_change"), 90);
    assert_int_equal(integer_member(orders, "bytes_change"), 9000);
    json_t *lists = find_row(member(diff, "types"), "name", "System.Collections.Generic.List<App.Order>");
    assert_int_equal(integer_member(lists, "bytes_change"), 0);
    assert_int_equal(integer_member(lists, "retained_change"), 90 * 108);

    json_t *grown = json_array_get(member(diff, "paths"), 0),
           *shrunk = json_array_get(member(diff, "paths"), 1);
    assert_contains(steps_text(grown), "App.Done");
    assert_int_equal(integer_member(grown, "count_change"), 100);
    assert_contains(steps_text(shrunk), "App.Pending");
    assert_int_equal(integer_member(shrunk, "retained_change"), -1000);
}

TEST(types_and_paths_that_come_or_go_are_listed)
{
    sketch *before = sketch_new(), *after = sketch_new();
    sketch_object(before, before->locals, "App.Gone", 48);
    sketch_object(after, after->locals, "App.New", 24);
    const char *old = sketch_file(before), *new = sketch_file(after);
    assert_int_equal(
        integer_member(find_row(member(gcdump_json("diff", old, new), "types"), "name", "App.Gone"),
                       "bytes_change"),
        -48);
    const char *text = expect_success(run_gcdump("diff", old, new, "--by", "path")).out;
    assert_contains(text, "-48 B\n  [local vars] -> App.Gone");
    assert_contains(text, "+24 B\n  [local vars] -> App.New");
}

static const char *spelled(const char *closure, const char *matrix, uint64_t size)
{
    sketch *heap = sketch_new();
    gcd_node holder = sketch_object(heap, sketch_static(heap, text_of("%s.Cached", closure)), closure, 24);
    sketch_object(heap, holder, matrix, size);
    return sketch_file(heap);
}

TEST(size_bands_spellings_and_field_names_make_no_difference)
{
    json_t *diff = gcdump_json("diff", spelled("App.[]c", "System.Int32<,>", 900),
                               spelled("App.<>c", "cells:System.Int32[,]", 200000));
    const char *tables[] = {"types", "paths"};
    for (size_t i = 0; i < EP_COUNT_OF(tables); i++) {
        json_t *rows = member(diff, tables[i]);
        assert_int_equal(json_array_size(rows), 2);
        assert_int_equal(integer_member(json_array_get(rows, 0), "bytes_change"), 199100);
        assert_int_equal(integer_member(json_array_get(rows, 1), "count_change"), 0);
    }
}

TEST(growth_past_the_threshold_exits_4)
{
    const char *small = sketch_file(two_lists(0, 0)), *large = sketch_file(two_lists(0, 20000));
    assert_contains(expect_status(run_gcdump("diff", small, large, "--max-growth", "1.5m"), 4).err,
                    "past the limit of 1.5 MB");
    expect_success(run_gcdump("diff", small, large, "--max-growth", "3MB"));
    expect_success(run_gcdump("diff", large, small, "--max-growth", "0"));
    expect_success(run_gcdump("diff", small, large, "--max-growth", "1KB", "--type", "List<"));
    expect_status(run_gcdump("leaks", small, large, "--max-growth", "1MB"), 4);
    expect_success(run_gcdump("leaks", small, large, "--max-growth", "1g"));
    expect_status(run_gcdump("leaks", large, "--max-growth", "1MB"), 2);
}

TEST(a_threshold_is_not_passed_in_silence_for_a_name_that_was_typed_amiss)
{
    const char *small = sketch_file(two_lists(0, 0)), *large = sketch_file(two_lists(0, 20000));
    expect_status(run_gcdump("diff", small, large, "--max-growth", "1KB", "--type", " [] \r"), 4);
    assert_contains(run_gcdump("diff", small, large, "--max-growth", "1KB", "--type", "Lsit").err,
                    "no type in either");
    assert_lacks(run_gcdump("diff", small, large, "--type", "List").err, "no type in either");
}

TEST(an_incomplete_dump_cannot_pass_a_threshold)
{
    const char *partial = sketch_incomplete_file(two_lists(0, 0)), *large = sketch_file(two_lists(0, 20000));
    const char *commands[] = {"diff", "leaks"};
    for (size_t i = 0; i < EP_COUNT_OF(commands); i++) {
        assert_contains(expect_success(run_gcdump(commands[i], partial, large)).err, "incomplete");
        assert_true(json_is_false(member(gcdump_json(commands[i], partial, large), "complete")));
        expect_status(run_gcdump(commands[i], partial, large, "--max-growth", "1GB"), 3);
        expect_status(run_gcdump(commands[i], partial, large, "--max-growth", "1KB"), 4);
    }
}

TEST_MAIN(CASE(a_diff_gives_the_change_by_type_and_by_path), CASE(types_and_paths_that_come_or_go_are_listed),
          CASE(size_bands_spellings_and_field_names_make_no_difference),
          CASE(growth_past_the_threshold_exits_4),
          CASE(a_threshold_is_not_passed_in_silence_for_a_name_that_was_typed_amiss),
          CASE(an_incomplete_dump_cannot_pass_a_threshold))
