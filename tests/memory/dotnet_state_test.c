/* The state of objects, as tests/dotnet/Exact/States.cs plants it. */
#include "gcdump/heap/state.h"
#include "tests/files/graphs.h"
#include "tests/memory/rooted.h"

static gcd_node held_by_static(const gcd_heap *heap, const char *name)
{
    gcd_node variable = first_of_type(heap, text_of("[static var Exact.States.%s]", name));
    return heap->graph.edge_targets[heap->graph.first_edge[variable]];
}

/* Of the object in the static, or of its elements if it is an array. */
static const char *counts_in(const gcd_heap *heap, const char *name)
{
    const gcd_graph *graph = &heap->graph;
    gcd_node holder = held_by_static(heap, name);
    bool is_array = gcd_node_type(graph, holder)->traits & GCD_TRAIT_ARRAY;
    gcd_state_counts sum = {0};
    for (uint32_t i = 0; i < (is_array ? graph->first_edge[holder + 1] - graph->first_edge[holder] : 1);
         i++) {
        gcd_state found =
            gcd_state_of(graph, is_array ? graph->edge_targets[graph->first_edge[holder] + i] : holder);
        gcd_count_state(&sum, &found);
    }
    const char *text = "";
    if (sum.disposable)
        text = text_of("%s, %ju of %ju disposed", text, sum.disposed, sum.disposable);
    if (sum.completable)
        text = text_of("%s, %ju+%ju of %ju ended", text, sum.completed, sum.cancelled, sum.completable);
    if (sum.collections)
        text = text_of("%s, %ju in %ju", text, sum.items, sum.capacity);
    if (sum.waiters)
        text = text_of("%s, %ju of %ju waiters cancelled", text, sum.cancelled_waiters, sum.waiters);
    if (sum.limited)
        text = text_of("%s, %ju of %ju used", text, sum.used, sum.limit);
    if (sum.expiring)
        text = text_of("%s, %ju expire", text, sum.expiring);
    return *text ? text + 2 : "nothing";
}

static void check_states(const gcd_heap *heap, const char *version)
{
    const char *const expected[][2] = {
        {"Connections", "18 of 30 disposed"},
        {"Streams", "4 of 9 disposed, 0 in 0"},
        {"Timers", "2 of 7 disposed"},
        {"Jobs", "7+5 of 20 ended"},
        {"Statistics", "nothing"},
        {"Tasks", "13+6 of 40 ended"},
        {"Sources", "4 of 10 disposed, 0+3 of 10 ended"},
        {"Awaited", "0+0 of 1 ended, 0 of 14 waiters cancelled"},
        {"Registered", "0 of 1 disposed, 0+0 of 1 ended, 0 of 20 waiters cancelled"},
        {"List", "3 in 1000"},
        {"Dictionary", "40 in 107"},
        {"Set", "0 in 89"},
        {"Queue", "5 in 64"},
        {"Stack", "6 in 32"},
        {"Sorted", "8 in 8"},
        {"Linked", "9 in 9"},
        {"Builder", "12 in 500"},
        {"Stream", "0 of 1 disposed, 100 in 4096"},
        {"Semaphore", "0 of 1 disposed, 0 of 13 waiters cancelled"},
        {"SharedDictionary", "70 in 521"},
        {"SharedQueue", "190 in 224"},
        {"SharedStack", "15 in 15"},
        {"Bag", "16 in 32"},
        {"Blocking", "0 of 1 disposed, 17 in 32, 17 of 40 used"},
        {"Bounded", "0+0 of 1 ended, 4 in 4, 0 of 6 waiters cancelled, 4 of 4 used"},
        {"SizedCache", "0 of 1 disposed, 4500000000 of 5000000000 used"},
        {"UnsizedCache", "0 of 1 disposed"},
        {"Entries", "5 expire"},
        {"Unbounded", "1+0 of 1 ended, 21 in 32"},
        {"SingleReader", "0+0 of 1 ended, 22 in 32"},
        {"Abandoned", strlen(version) == 1 ? "0+0 of 1 ended, 0 in 32, 96 of 100 waiters cancelled"
                                           : "0+0 of 1 ended, 0 in 32, 0 of 4 waiters cancelled"},
    };
    size_t wrong = 0;
    for (size_t i = 0; i < EP_COUNT_OF(expected); i++) {
        const char *found = counts_in(heap, expected[i][0]);
        if (strcmp(found, expected[i][1]) != 0 && ++wrong)
            print_error("%s: %s, not %s\n", expected[i][0], found, expected[i][1]);
    }
    assert_int_equal(wrong, 0);
}

static void flags_items_and_waiters_are_recorded_without_values(const char *version)
{
    child *program = start_dotnet(version, EXACT, "states");
    const gcd_heap *heap = collect_heap(program, "memory");
    assert_null(gcd_find_text_column(&heap->graph.columns, GCD_COLUMN_VALUE));
    check_states(heap, version);
    check_states(load_heap(take_core(program, "--withheap")), version);
}
TEST_EACH_RUNTIME(flags_items_and_waiters_are_recorded_without_values)

static const char *sample_of(const char *type)
{
    const char *sql = text_of("SELECT coalesce(min(value), '') v FROM objects JOIN object_values USING (id) "
                              "WHERE type LIKE '%s'",
                              type);
    char *value =
        text_of("%s", text_member(json_array_get(member(gcdump_json("query", OUT, sql), "rows"), 0), "v"));
    char *number = strstr(value, "10"); /* Which of the objects was taken. */
    require(number);
    number[2] = number[3] = 'n';
    return value;
}

TEST(samples_show_keys_and_names_first_and_none_of_the_frameworks_flags)
{
    expect_success(run_program(COLLECT(start_dotnet("10", EXACT, "states"), "memory"), "--values"));
    assert_string_equal(sample_of("Exact.Session"), "{Name = \"session-10nn\", Attempts = 3, Ticket = 77, "
                                                    "Active = true, Address = \"http://shop.test/\"}");
    assert_string_equal(sample_of("Exact.Cached"),
                        "{CacheKey = {Region = \"north\", Number = 10nn}, Hits = 9}");
    assert_string_equal(sample_of("%StateMachineBox<%Wait>%"),
                        "{StateMachine = {subject = \"tenant-10nn\"}}");
    assert_lacks(
        expect_success(run_gcdump("query", OUT, "SELECT * FROM object_values", "--format", "csv")).out,
        "m_stateFlags");
    assert_int_equal(
        integer_member(find_row(member(gcdump_json("async", OUT), "frames"), "name", "Exact.States.Wait"),
                       "await"),
        2);
}

TEST(long_strings_are_duplicates_only_if_they_are_equal_to_their_end)
{
    expect_success(run_program(COLLECT(start_dotnet("10", EXACT, "strings"), "memory"), "--values"));
    const json_t *rows = member(gcdump_json("strings", OUT), "duplicates");
    assert_int_equal(integer_member(json_array_get(rows, 0), "length"), 90000);
    assert_int_equal(integer_member(json_array_get(rows, 0), "copies"), 4);
    assert_true(json_array_size(rows) == 1 || integer_member(json_array_get(rows, 1), "length") < 90000);
}

TEST(damaged_states_stay_within_the_graph_and_their_wholes)
{
    uint64_t generator = test_seed(1), read = 0;
    for (int round = 0; round < 20000; round++) {
        gcd_graph graph = {.node_count = 300};
        ep_buffer *bytes = gcd_add_attachment(&graph.columns, GCD_STATE_ATTACHMENT);
        for (uint64_t left = random_below(&generator, 40); left; left--)
            ep_buffer_u8(bytes, (uint8_t)(random_next(&generator) >> (56 + random_below(&generator, 3))));
        gcd_state_reader reader = gcd_read_states(&graph);
        gcd_state_counts sum = {0};
        for (gcd_state found; gcd_next_state(&reader, &found); read++) {
            assert_true(found.node < graph.node_count);
            gcd_count_state(&sum, &found);
        }
        assert_true(sum.disposed <= sum.disposable && sum.completed + sum.cancelled <= sum.completable);
        assert_true(sum.items <= sum.capacity && sum.cancelled_waiters <= sum.waiters &&
                    sum.used <= sum.limit);
        gcd_columns_free(&graph.columns);
    }
    assert_true(read > 10000);
}

TEST_MAIN(ON_EACH_RUNTIME(flags_items_and_waiters_are_recorded_without_values),
          CASE(samples_show_keys_and_names_first_and_none_of_the_frameworks_flags),
          CASE(long_strings_are_duplicates_only_if_they_are_equal_to_their_end),
          CASE(damaged_states_stay_within_the_graph_and_their_wholes))
