#include "gcdump/analysis/leaks/search.h"
#include "tests/analysis/heaps.h"

typedef void filler(sketch *heap, size_t round);

/* Over the dumps of rounds 1, 2 and 3. */
static json_t *suspects_of(filler *fill)
{
    const char *dumps[3];
    for (size_t i = 0; i < EP_COUNT_OF(dumps); i++) {
        sketch *heap = sketch_new();
        fill(heap, i + 1);
        dumps[i] = sketch_file(heap);
    }
    return member(gcdump_json("leaks", dumps[0], dumps[1], dumps[2]), "suspects");
}

static json_t *only_suspect(filler *fill, const char *type)
{
    json_t *suspects = suspects_of(fill);
    assert_int_equal(json_array_size(suspects), 1);
    assert_string_equal(text_member(json_array_get(suspects, 0), "type"), type);
    return json_array_get(suspects, 0);
}

static bool grows(const uint64_t *counts, size_t count, const uint64_t *times)
{
    gcd_figures series[16] = {0};
    gcd_summary summaries[16] = {0};
    for (size_t i = 0; i < count; i++) {
        series[i].count = counts[i];
        summaries[i].time_unix_ms = times ? times[i] : 0;
    }
    gcd_search search = {.summaries = summaries, .dump_count = count, .series = series};
    return gcd_curve_of(&search, GCD_BY_COUNT).keeps_growing;
}

#define GROWS(...) \
    grows((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t), NULL)

TEST(only_growth_that_goes_on_counts)
{
    assert_true(GROWS(1, 2, 3));
    assert_true(GROWS(100, 150, 900));
    assert_true(GROWS(100, 220, 210, 400, 480, 600));
    assert_true(GROWS(5, 5, 5, 5, 5, 5, 5, 50, 100, 150));
    assert_false(GROWS(100, 900, 900));
    assert_false(GROWS(100, 880, 900));
    assert_false(GROWS(100, 100, 900));
    assert_false(GROWS(100, 900, 500));
    assert_false(GROWS(100, 200, 300, 400, 500, 500, 500));
    assert_false(GROWS(100, 500, 900, 100, 500, 900, 100, 500, 900));
}

TEST(a_short_last_interval_is_not_mistaken_for_levelling_off)
{
    const uint64_t counts[] = {0, 6000, 6100}, minute = 60000;
    assert_true(grows(counts, 3, (uint64_t[]){minute, 61 * minute, 62 * minute}));
    assert_false(grows(counts, 3, (uint64_t[]){minute, 31 * minute, 61 * minute}));
}

static void one_field_of_two(sketch *heap, size_t round)
{
    gcd_node service = sketch_object(heap, sketch_static(heap, "App.Program.Service"), "App.Service", 32);
    gcd_node table = sketch_object(heap, service, "table:App.Order[]", 80000);
    gcd_node recent = sketch_object(heap, service, "recent:App.Order[]", 8000 * round);
    for (size_t i = 0; i < 9000 + 1000 * round; i++)
        sketch_object(heap, sketch_object(heap, i < 9000 ? table : recent, "App.Order", 40),
                      "note:System.String", 60);
}

TEST(a_suspect_names_the_field_and_gives_exact_figures)
{
    json_t *suspect = only_suspect(one_field_of_two, "App.Order");
    assert_string_equal(text_member(suspect, "holder"), "App.Service.recent");
    assert_string_equal(text_member(suspect, "pattern"), "collection");
    assert_int_equal(integer_member(suspect, "count"), 3000);
    assert_int_equal(integer_member(suspect, "growth"), 2000 * 108);
    assert_int_equal(integer_member(suspect, "retained"), 3000 * 108);
    assert_string_equal(text_member(json_array_get(member(suspect, "includes"), 0), "type"), "System.String");
}

static void changing_paths(sketch *heap, size_t round)
{
    gcd_node way = sketch_object(heap, sketch_static(heap, text_of("App.Way%zu", round)),
                                 text_of("App.Hop%zu", round), 24);
    gcd_node service = sketch_object(heap, way, "App.Service", 32);
    sketch_list(heap, service, "App.Fixed", 20000);
    sketch_list(heap, service, "App.Leaked", 1000 * round);
}

TEST(a_leak_is_followed_when_its_shortest_path_changes)
{
    assert_int_equal(integer_member(only_suspect(changing_paths, "App.Leaked"), "growth"), 2000 * 108);
}

static void shared_table(sketch *heap, size_t round)
{
    gcd_node table = sketch_object(heap, heap->locals, "System.Byte[]", 100 << 20);
    gcd_node array = sketch_list(heap, sketch_static(heap, "App.All"), "App.Client", 1000 * round);
    sketch_link(heap, array + 1, table);
}

TEST(a_suspect_is_not_credited_with_what_it_shares)
{
    assert_int_equal(integer_member(only_suspect(shared_table, "App.Client"), "retained"),
                     3000 * 108 + 24 + 32);
}

static void home_made_list(sketch *heap, size_t round)
{
    gcd_node head = sketch_object(heap, sketch_static(heap, "App.Head"), "App.ListNode", 40), node = head;
    for (size_t i = 1; i < 1000 * round; i++) {
        sketch_object(heap, node, "App.Job", 24);
        gcd_node next = sketch_object(heap, node, "App.ListNode", 40);
        sketch_link(heap, next, node);
        node = next;
    }
    sketch_link(heap, sketch_static(heap, "App.Tail"), node);
}

TEST(a_list_held_at_both_ends_is_one_leak_of_its_items)
{
    assert_int_equal(integer_member(only_suspect(home_made_list, "App.Job"), "count"), 2999);
}

static void few_large_sessions(sketch *heap, size_t round)
{
    gcd_node array = sketch_list(heap, sketch_static(heap, "App.Open"), "App.Session", round);
    for (gcd_node session = array + 1; session <= array + round; session++)
        sketch_list(heap, session, "App.Row", 5000);
}

TEST(a_few_large_objects_are_blamed_rather_than_their_contents)
{
    only_suspect(few_large_sessions, "App.Session");
}

static void own_delegate_type(sketch *heap, size_t round)
{
    gcd_node event = sketch_object(heap, sketch_static(heap, "App.Bus.Changed"), "App.Notify", 64);
    sketch_link(heap, event, event);
    gcd_node list = sketch_object(heap, event, "System.Object[]", 65536);
    for (size_t i = 0; i < 1000 * round; i++)
        sketch_object(heap, sketch_object(heap, list, "App.Notify", 64), "App.View", 24);
}

TEST(an_event_of_the_applications_own_delegate_type_is_recognised)
{
    assert_string_equal(text_member(only_suspect(own_delegate_type, "App.View"), "pattern"), "event-handler");
}

static void kept_keys(sketch *heap, size_t round, bool with_key_edges)
{
    gcd_node array = sketch_list(heap, sketch_static(heap, "App.Keys"), "App.Key", 1000 * round);
    for (gcd_node key = array + 1; key <= array + 1000 * round; key++) {
        gcd_node value =
            sketch_object(heap, with_key_edges ? GCD_NO_NODE : heap->dependent, "App.Value", 2000);
        if (with_key_edges)
            gcd_builder_edge(&heap->builder, key, value, GCD_FIELD_WEAK_TABLE);
    }
    gcd_node table =
        sketch_object(heap, sketch_static(heap, "App.Table"),
                      "System.Runtime.CompilerServices.ConditionalWeakTable<App.Key,App.Value>", 40);
    sketch_object(heap, table, "Entry<App.Key,App.Value>[]", 200000 * round);
}

static void kept_keys_in_our_file(sketch *heap, size_t round)
{
    kept_keys(heap, round, true);
}

static void kept_keys_in_a_stock_file(sketch *heap, size_t round)
{
    kept_keys(heap, round, false);
}

TEST(a_weak_tables_keys_values_and_storage_are_one_leak)
{
    json_t *ours = only_suspect(kept_keys_in_our_file, "App.Value");
    assert_string_equal(text_member(ours, "pattern"), "weak-table");
    assert_contains(steps_text(ours), "App.Key > App.Value");
    assert_string_equal(text_member(ours, "holder"), "static App.Keys");
    json_t *stock = only_suspect(kept_keys_in_a_stock_file, "App.Value");
    assert_string_equal(text_member(stock, "pattern"), "weak-table");
    json_t *keys = json_array_get(member(stock, "other_paths"), 0);
    assert_string_equal(text_member(json_array_get(keys, 0), "field"), "Keys");
}

static void blocked_finalizer(sketch *heap, size_t round)
{
    for (size_t i = 0; i < 1000 * round; i++) {
        sketch_object(heap, heap->finalizer, "App.File", 500);
        sketch_object(heap, heap->finalizer, "App.Socket", 100);
    }
}

TEST(all_that_waits_for_the_finalizer_is_one_leak)
{
    assert_int_equal(integer_member(only_suspect(blocked_finalizer, "App.File"), "retained"), 3000 * 600);
}

TEST(the_size_of_the_finalizer_queue_leaves_out_what_another_root_holds)
{
    const char *dumps[2];
    for (size_t dump = 0; dump < EP_COUNT_OF(dumps); dump++) {
        sketch *heap = sketch_new();
        gcd_node pool = sketch_list(heap, sketch_static(heap, "App.Pool"), "System.Byte[]", 0);
        for (size_t i = 0; i < 100; i++)
            sketch_link(heap, sketch_object(heap, heap->finalizer, "App.File", 20000),
                        sketch_object(heap, pool, "System.Byte[]", 100000));
        heap->facts.process.time_unix_ms = (dump + 1) * 60000;
        dumps[dump] = sketch_file(heap);
    }
    json_t *largest = member(gcdump_json("leaks", dumps[0], dumps[1]), "largest");
    assert_int_equal(integer_member(find_row(largest, "type", "App.File"), "retained"), 100 * 20000);
    assert_string_equal(text_member(json_array_get(largest, 0), "holder"), "static App.Pool");
}

/* A timer that a static holds stands in the middle of the list. Each of the others has `targets` objects. */
static void timers(sketch *heap, size_t round, size_t targets)
{
    gcd_node queue =
        sketch_object(heap, sketch_static(heap, "Runtime.Timers"), "System.Threading.TimerQueue", 64);
    gcd_node timer = queue;
    for (size_t i = 0; i < 3000 * round; i++) {
        gcd_node next = sketch_object(heap, timer, "System.Threading.TimerQueueTimer", 96);
        sketch_link(heap, next, timer);
        sketch_link(heap, next, queue);
        timer = next;
        if (i == 5)
            sketch_link(
                heap, sketch_object(heap, sketch_static(heap, "App.Bystander"), "System.Threading.Timer", 24),
                timer);
        for (size_t target = i; target < i + targets; target++)
            sketch_object(heap, timer, target % 2 ? "App.Poller" : "App.Watchdog", target % 2 ? 500 : 100);
    }
}

static void timers_of_two_kinds(sketch *heap, size_t round)
{
    timers(heap, round, 1);
}

static void timers_with_two_targets(sketch *heap, size_t round)
{
    timers(heap, round, 2);
}

TEST(whoever_holds_one_timer_is_not_blamed_for_the_whole_list)
{
    assert_contains(text_member(only_suspect(timers_with_two_targets, "App.Poller"), "holder"),
                    "Runtime.Timers");
}

TEST(two_kinds_of_leaking_timer_are_two_suspects)
{
    json_t *suspects = suspects_of(timers_of_two_kinds);
    assert_int_equal(json_array_size(suspects), 2);
    json_t *second = find_row(suspects, "type", "App.Watchdog");
    assert_int_equal(integer_member(second, "growth"), 3000 * 100);
    assert_string_equal(text_member(second, "pattern"), "timer");
}

static void orders_and_catalogue(sketch *heap, size_t round)
{
    gcd_node products = sketch_list(heap, sketch_static(heap, "App.Catalogue"), "App.Product", 500 * round);
    gcd_node orders = sketch_list(heap, sketch_static(heap, "App.Orders"), "App.Order", 5000 * round);
    for (size_t i = 0; i < 5000 * round; i++)
        sketch_link(heap, orders + 1 + i, products + 1 + i / 10);
}

TEST(a_pile_that_only_refers_to_another_is_a_leak_of_its_own)
{
    assert_int_equal(json_array_size(suspects_of(orders_and_catalogue)), 2);
}

static void attached_members(sketch *heap, size_t round)
{
    gcd_node array = sketch_list(heap, sketch_static(heap, "App.Results"), "App.Row", 1000 * round);
    for (gcd_node key = array + 1; key <= array + 1000 * round; key++)
        gcd_builder_edge(&heap->builder, key, sketch_object(heap, GCD_NO_NODE, "System.Members", 900),
                         GCD_FIELD_WEAK_TABLE);
    sketch_object(heap, sketch_object(heap, heap->finalizer, "System.Container", 56), "System.Entry[]",
                  100000 * round);
}

TEST(what_the_framework_attaches_to_a_leaking_object_is_no_suspect)
{
    assert_string_equal(text_member(only_suspect(attached_members, "App.Row"), "pattern"),
                        "static-collection");
}

static void list_of_strings(sketch *heap, size_t round)
{
    sketch_list(heap, sketch_static(heap, "App.Log"), "System.String", 1000 * round);
}

static void list_of_handlers(sketch *heap, size_t round)
{
    gcd_node array = sketch_list(heap, sketch_static(heap, "App.Handlers"), "System.Action", 1000 * round);
    for (gcd_node handler = array + 1; handler <= array + 1000 * round; handler++)
        sketch_object(heap, handler, "App.View", 24);
}

TEST(a_list_is_explained_by_what_it_holds)
{
    assert_string_equal(text_member(only_suspect(list_of_strings, "System.String"), "pattern"),
                        "static-collection");
    assert_string_equal(text_member(only_suspect(list_of_handlers, "App.View"), "pattern"), "event-handler");
}

static void jittering_cache(sketch *heap, size_t round)
{
    sketch_list(heap, sketch_static(heap, "App.Cache"), "App.Page",
                60000 + (size_t[]){0, 60, 400}[round - 1]);
}

static void old_leak(sketch *heap, size_t round)
{
    sketch_list(heap, sketch_static(heap, "App.Cache"), "App.Page", 60000 + 200 * round);
}

TEST(slight_growth_of_a_large_pile_is_a_leak_only_if_steady)
{
    only_suspect(old_leak, "App.Page");
    assert_int_equal(json_array_size(suspects_of(jittering_cache)), 0);
}

static const char *dump_with_rss(size_t pages, uint64_t rss_mb, uint64_t minute)
{
    sketch *heap = sketch_new();
    sketch_list(heap, sketch_static(heap, "App.Cache"), "App.Page", pages);
    heap->facts.process = (gcd_process_facts){.rss_bytes = rss_mb << 20, .time_unix_ms = minute * 60000};
    return sketch_file(heap);
}

TEST(with_no_suspect_it_says_where_else_to_look)
{
    const char *text = expect_success(run_gcdump("leaks", dump_with_rss(10, 100, 1),
                                                 dump_with_rss(10, 100, 2), dump_with_rss(2000, 100, 3)))
                           .out;
    assert_contains(text, "Minor growth\n  App.Page, +209.9 KB: 10 -> 10 -> 2,000 objects");
    assert_contains(text, "Largest structures\n  App.Page");
    assert_contains(text, "A suspect must gain 1.0 MB; or keep growing, and gain 16.0 KB");
}

TEST(one_dump_shows_the_large_structures_and_no_growth)
{
    sketch *heap = sketch_new();
    gcd_node services = sketch_list(heap, sketch_static(heap, "App.Services"), "App.Registration", 50);
    sketch_list(heap, sketch_object(heap, services + 1, "App.Store", 24), "App.Order", 30000);
    sketch_object(heap, heap->locals, "System.Byte[]", 1 << 20);
    sketch_list(heap, heap->locals, "App.Small", 1000);
    const char *dump = sketch_file(heap);
    json_t *suspects = member(gcdump_json("leaks", dump), "suspects");
    assert_int_equal(json_array_size(suspects), 2);
    assert_string_equal(text_member(json_array_get(suspects, 0), "type"), "App.Order");
    assert_string_equal(text_member(json_array_get(suspects, 0), "holder"), "App.Store");
    assert_true(json_is_null(member(json_array_get(suspects, 0), "growth")));
    assert_string_equal(text_member(json_array_get(suspects, 1), "type"), "System.Byte[]");
    assert_int_equal(json_array_size(member(gcdump_json("leaks", dump, "--min-size", "50KB"), "suspects")),
                     3);
}

static void add_pooled_buffers(sketch *heap, size_t threads, uint64_t size)
{
    gcd_node statics = sketch_object(heap, heap->locals, "System.Object[]", 80);
    for (size_t i = 0; i < threads; i++)
        sketch_object(heap,
                      sketch_object(heap, statics, "System.Buffers.SharedArrayPoolThreadLocalArray[]", 456),
                      "System.Byte[]", size);
}

static void pool_warming_up(sketch *heap, size_t round)
{
    add_pooled_buffers(heap, 3 * round, 65536);
}

static void pool_running_away(sketch *heap, size_t round)
{
    add_pooled_buffers(heap, 3 * round, 8 << 20);
}

TEST(a_pool_of_buffers_is_no_suspect)
{
    assert_int_equal(json_array_size(suspects_of(pool_warming_up)), 0);
    assert_int_equal(json_array_size(suspects_of(pool_running_away)), 0);
}

TEST_MAIN(CASE(a_pool_of_buffers_is_no_suspect), CASE(only_growth_that_goes_on_counts),
          CASE(a_short_last_interval_is_not_mistaken_for_levelling_off),
          CASE(a_suspect_names_the_field_and_gives_exact_figures),
          CASE(a_leak_is_followed_when_its_shortest_path_changes),
          CASE(a_suspect_is_not_credited_with_what_it_shares),
          CASE(a_list_held_at_both_ends_is_one_leak_of_its_items),
          CASE(a_few_large_objects_are_blamed_rather_than_their_contents),
          CASE(an_event_of_the_applications_own_delegate_type_is_recognised),
          CASE(a_weak_tables_keys_values_and_storage_are_one_leak),
          CASE(all_that_waits_for_the_finalizer_is_one_leak),
          CASE(the_size_of_the_finalizer_queue_leaves_out_what_another_root_holds),
          CASE(whoever_holds_one_timer_is_not_blamed_for_the_whole_list),
          CASE(two_kinds_of_leaking_timer_are_two_suspects),
          CASE(a_pile_that_only_refers_to_another_is_a_leak_of_its_own),
          CASE(what_the_framework_attaches_to_a_leaking_object_is_no_suspect),
          CASE(a_list_is_explained_by_what_it_holds),
          CASE(slight_growth_of_a_large_pile_is_a_leak_only_if_steady),
          CASE(with_no_suspect_it_says_where_else_to_look),
          CASE(one_dump_shows_the_large_structures_and_no_growth))
