/* No false alarm, no false comfort, and a diagnosis that does not depend on the application's names. */
#include "tests/analysis/heaps.h"

typedef void filler(sketch *heap, size_t round);

static const char *dumps[3];
static const char *item_type;
static uint64_t item_size;

static json_t *verdict_on(filler *fill)
{
    for (size_t i = 0; i < EP_COUNT_OF(dumps); i++) {
        sketch *heap = sketch_new();
        fill(heap, i + 1);
        dumps[i] = sketch_file(heap);
    }
    return gcdump_json("leaks", dumps[0], dumps[1], dumps[2]);
}

static json_t *only(const json_t *verdict, const char *list)
{
    assert_int_equal(json_array_size(member(verdict, list)), 1);
    return json_array_get(member(verdict, list), 0);
}

static void few_pages(sketch *heap, size_t round)
{
    gcd_node event = sketch_object(heap, sketch_static(heap, "App.Theme.Changed"), "System.Action", 64);
    gcd_node list = sketch_object(heap, event, "System.Object[]", 152);
    for (size_t i = 0; i < 3 * round; i++)
        sketch_object(heap, sketch_object(heap, list, "System.Action", 64), "App.Page", 10000);
}

TEST(three_six_nine_pages_are_a_leak_unless_ignored)
{
    assert_string_equal(text_member(only(verdict_on(few_pages), "suspects"), "pattern"), "event-handler");
    json_t *ignoring = gcdump_json("leaks", dumps[0], dumps[1], dumps[2], "--ignore", "theme.changed",
                                   "--max-growth", "1KB");
    assert_int_equal(json_array_size(member(ignoring, "suspects")), 0);
    assert_string_equal(text_member(only(ignoring, "dropped"), "reason"), "it is ignored");
}

static void slightly_more(sketch *heap, size_t round)
{
    gcd_node array = sketch_list(heap, sketch_static(heap, "App.All"), "App.Image", 0);
    for (size_t i = 0; i < 20000 + (size_t[]){0, 20, 180}[round - 1]; i++)
        sketch_object(heap, array, "App.Image", 10240);
}

TEST(a_slight_share_of_large_objects_counts)
{
    assert_int_equal(integer_member(only(verdict_on(slightly_more), "suspects"), "growth"), 180 * 10240);
}

static void connections(sketch *heap, size_t round)
{
    gcd_node array = sketch_list(heap, sketch_static(heap, "Sockets.All"), "App.Unused", 0);
    for (size_t i = 0; i < 30 * round; i++)
        sketch_object(heap, array, "System.Net.Sockets.SocketAsyncContext", 8000);
}

TEST(rising_connections_are_minor_and_say_why)
{
    json_t *verdict = verdict_on(connections);
    assert_int_equal(integer_member(verdict, "growth"), 0);
    assert_contains(text_member(only(verdict, "minor"), "reason"), "with the load");
}

static void finalizer_queue(sketch *heap, size_t round, uint64_t first_address)
{
    heap->next_address = first_address;
    for (size_t i = 0; i < 1000 + 500 * round; i++)
        sketch_object(heap, heap->finalizer, "App.Handle", 48);
}

static void queue_that_empties(sketch *heap, size_t round)
{
    finalizer_queue(heap, round, round << 24);
}

static void queue_that_is_stuck(sketch *heap, size_t round)
{
    finalizer_queue(heap, round, 1 << 24);
}

TEST(a_finalizer_queue_is_blamed_only_if_its_objects_stay)
{
    assert_int_equal(json_array_size(member(verdict_on(queue_that_empties), "suspects")), 0);
    assert_string_equal(text_member(only(verdict_on(queue_that_is_stuck), "suspects"), "pattern"),
                        "finalizer");
}

static size_t quiet_round;

/* No collection comes before the quiet round's dump, and those before the others move the objects. */
static void queue_with_a_quiet_round(sketch *heap, size_t round)
{
    size_t collections = round - (round >= quiet_round);
    finalizer_queue(heap, collections, (collections + 1) << 24);
}

TEST(a_blocked_finalizer_is_blamed_wherever_the_series_has_no_collection)
{
    for (quiet_round = 2; quiet_round <= EP_COUNT_OF(dumps); quiet_round++)
        assert_string_equal(text_member(only(verdict_on(queue_with_a_quiet_round), "suspects"), "pattern"),
                            "finalizer");
}

static void nested_items(sketch *heap, size_t round)
{
    gcd_node top = sketch_object(heap, sketch_static(heap, "App.Top"), item_type, item_size);
    gcd_node children = sketch_object(heap, top, "System.Object[]", 4000 * round);
    for (size_t i = 0; i < 500 * round; i++)
        sketch_object(heap, sketch_object(heap, children, item_type, item_size), "System.String", 200);
}

TEST(a_types_name_and_size_do_not_change_the_diagnosis)
{
    static const char *const names[] = {"App.Folder", "App.Task", "App.CacheEntry", "App.TimerQueueTimer",
                                        "Node"};
    for (size_t i = 0; i < EP_COUNT_OF(names); i++) {
        for (item_type = names[i], item_size = 32; item_size <= 64; item_size *= 2) {
            json_t *suspect = only(verdict_on(nested_items), "suspects");
            assert_string_equal(text_member(suspect, "type"), item_type);
            assert_string_equal(text_member(suspect, "pattern"), "collection");
        }
    }
}

static void same_named_statics(sketch *heap, size_t round)
{
    gcd_node root = sketch_static(heap, "System.Collections.Generic.List<App.Item>.Items");
    sketch_list(heap, root, "App.Item", 5000);
    sketch_list(heap, root, "App.Item", 1000 * round);
}

TEST(statics_of_one_name_are_told_apart_and_get_no_false_class)
{
    json_t *suspect = only(verdict_on(same_named_statics), "suspects");
    assert_int_equal(integer_member(suspect, "count"), 3000);
    assert_string_equal(text_member(json_array_get(member(suspect, "steps"), 0), "type"),
                        "[static var Items]");
}

static void emitted_assemblies(sketch *heap, size_t round)
{
    gcd_node table = sketch_object(heap, heap->handles, "System.Object[]", 8000);
    for (size_t i = 0; i < 100 * round; i++)
        sketch_object(heap, table, "System.Reflection.RuntimeAssembly", 48);
}

TEST(assemblies_count_however_small_their_objects)
{
    assert_string_equal(text_member(only(verdict_on(emitted_assemblies), "suspects"), "pattern"),
                        "dynamic-assembly");
}

/* In a busy process a dump can fail to name the field that the others name. */
static void partly_named(sketch *heap, size_t round)
{
    gcd_node owner = sketch_object(heap, sketch_static(heap, "App.Shop"), "App.Shop", 24);
    gcd_node named = sketch_object(heap, owner, "Open:App.Shelf", 24);
    gcd_node unnamed = sketch_object(heap, owner, "App.Shelf", 24);
    size_t count = 1000 * round, unnamed_count = (size_t[]){900, 100, 1400}[round - 1];
    sketch_list(heap, named, "App.Item", count - unnamed_count);
    sketch_list(heap, unnamed, "App.Item", unnamed_count);
}

TEST(objects_whose_field_was_not_named_count_with_those_whose_field_was)
{
    json_t *suspect = only(verdict_on(partly_named), "suspects");
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(json_integer_value(json_array_get(member(suspect, "counts"), i)), 1000 * (i + 1));
}

TEST_MAIN(CASE(three_six_nine_pages_are_a_leak_unless_ignored), CASE(a_slight_share_of_large_objects_counts),
          CASE(rising_connections_are_minor_and_say_why),
          CASE(a_finalizer_queue_is_blamed_only_if_its_objects_stay),
          CASE(a_blocked_finalizer_is_blamed_wherever_the_series_has_no_collection),
          CASE(a_types_name_and_size_do_not_change_the_diagnosis),
          CASE(statics_of_one_name_are_told_apart_and_get_no_false_class),
          CASE(assemblies_count_however_small_their_objects),
          CASE(objects_whose_field_was_not_named_count_with_those_whose_field_was))
