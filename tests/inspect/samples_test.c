/* `inspect` and `strings` on dumps that have no memory behind them. */
#include "gcdump/analysis/values/duplicates.h"
#include "tests/files/builder.h"
#include "tests/viewer/viewer.h"

#define AWKWARD "=cmd|\x1b[2J\n"

/* Six orders, each with a note. */
static gcd_graph orders(void)
{
    gcd_builder builder = {0};
    gcd_node list =
        viewer_object(&builder, viewer_static_root(&builder, "Shop.App.Orders"), NULL, "Shop.Order[]", 72);
    for (uint64_t i = 0; i < 6; i++)
        viewer_object(&builder, viewer_object(&builder, list, NULL, "Shop.Order", 24 + 8 * i), "Note",
                      "System.String", 40);
    gcd_graph graph;
    ep_error error;
    require_ok(gcd_builder_finish(&builder, &graph, &error), error);
    return graph;
}

static const char *save(gcd_graph *graph)
{
    ep_error error;
    require_ok(gcd_write_graph(graph, NULL, scratch("orders.gcdump"), &error), error);
    gcd_graph_free(graph);
    return scratch("orders.gcdump");
}

/* As one of our hosts would sample them. The last note has no text. */
static const char *sampled_orders(void)
{
    static const char *const texts[] = {AWKWARD, AWKWARD, AWKWARD, "cut...", "cut..."};
    gcd_graph graph = orders();
    gcd_text_column *values = gcd_add_text_column(&graph.columns, GCD_COLUMN_VALUE);
    size_t used = 0;
    for (gcd_node node = 0; node < graph.node_count && used < EP_COUNT_OF(texts); node++)
        if (strcmp(gcd_node_type(&graph, node)->name, "System.String") == 0)
            require(gcd_text_column_set(values, node, texts[used++]));
    gcd_text_column_sort(values);
    return save(&graph);
}

TEST(a_plain_dump_shows_references_and_referrers)
{
    gcd_graph graph = orders();
    const char *dump = save(&graph);
    const json_t *result = gcdump_json("inspect", dump, "--type", "Order", "--top", "2");
    assert_int_equal(integer_member(result, "matches"), 6);
    assert_int_equal(json_array_size(member(result, "objects")), 2);
    const json_t *order = json_array_get(member(result, "objects"), 0);
    assert_int_equal(integer_member(order, "retained"), 64 + 40);
    assert_int_equal(integer_member(find_row(member(order, "fields"), "name", "Note"), "retained"), 40);
    const char *holder = text_member(find_row(member(order, "referrers"), "type", "Shop.Order[]"), "address");
    const char *text = expect_success(run_gcdump("inspect", dump, "--object", holder, "--items", "4")).out;
    assert_contains(text, "... and 2 more");
    assert_contains(text, "App.Orders");
    assert_contains(text, "holds no values");
    assert_contains(expect_status(run_gcdump("strings", dump), 1).err, "--values");
    assert_contains(expect_status(run_gcdump("inspect", dump), 2).err, "--type or --object");
}

TEST(a_producers_sample_gives_counts_that_are_not_scaled)
{
    const json_t *result = gcdump_json("strings", sampled_orders()), *rows = member(result, "duplicates");
    assert_true(json_is_false(member(result, "exact")));
    assert_int_equal(json_array_size(rows), 1);
    assert_int_equal(integer_member(find_row(rows, "value", AWKWARD), "copies"), 3);
    assert_string_equal(text_member(json_array_get(rows, 0), "holder"), "Shop.Order.Note");
}

TEST(a_value_stays_text_in_a_terminal_and_a_spreadsheet)
{
    const char *dump = sampled_orders();
    const char *const *commands[] = {
        WORDS("strings", dump, "--all"),
        WORDS("inspect", dump, "--type=System.String"),
        WORDS("query", dump, "SELECT value FROM object_values"),
    };
    for (size_t i = 0; i < EP_COUNT_OF(commands); i++) {
        const char *const *words = commands[i];
        assert_contains(expect_success(run_gcdump(words[0], words[1], words[2])).out, "=cmd|\\x1b[2J\\x0a");
        assert_contains(expect_success(run_gcdump(words[0], words[1], words[2], "--format", "csv")).out,
                        "'=cmd|\\x1b[2J\\x0a");
    }
}

TEST(stored_duplicates_say_that_they_are_estimates_and_survive_any_cut)
{
    gcd_duplicate row = {.text = "EUR",
                         .holder = "Shop.Price.Currency",
                         .length = 3,
                         .copies = 900,
                         .held = 800,
                         .wasted = 25172};
    const gcd_duplicates stored = {
        .rows = &row, .row_count = 1, .strings = 5000, .compared = 500, .duplicated = 7};
    gcd_graph graph = orders();
    ep_error error;
    require_ok(gcd_duplicates_store(&stored, &graph.columns, &error), error);
    ep_buffer *bytes = gcd_add_attachment(&graph.columns, "duplicated_strings");
    const size_t whole = bytes->size;
    for (bytes->size = 0; bytes->size < whole; bytes->size++) {
        gcd_duplicates read;
        assert_true(!gcd_duplicates_stored(&graph.columns, &read, &error) || read.row_count == 0);
        gcd_duplicates_free(&read);
    }
    const char *text = expect_success(run_gcdump("strings", save(&graph))).out;
    assert_contains(text, "900  Shop.Price.Currency  EUR");
    assert_contains(text, "6 more");
    assert_contains(text, "This is a sample: 500 of the strings");
}

TEST_MAIN(CASE(a_plain_dump_shows_references_and_referrers),
          CASE(a_producers_sample_gives_counts_that_are_not_scaled),
          CASE(a_value_stays_text_in_a_terminal_and_a_spreadsheet),
          CASE(stored_duplicates_say_that_they_are_estimates_and_survive_any_cut))
