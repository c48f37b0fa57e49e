/* The file is of tests/dotnet/Sited with the argument "callers", by
 * `gcdump collect --method core --allocations 1s --values`. Those of earlier releases are in tests/files. */
#include "gcdump/heap/parts.h"
#include "gcdump/heap/state.h"
#include "tests/files/checks.h"

#define FIXTURE "tests/files/fixtures/written-by-0.3.0.gcdump"

static const json_t *read_quietly(const char *const *words)
{
    outcome read = expect_success(run_words(words));
    assert_string_equal(read.err, "");
    return parse_json(read.out);
}
#define json_of(...) read_quietly(WORDS(built("gcdump"), __VA_ARGS__, "--format", "json"))

TEST(the_graph_and_its_columns_are_whole)
{
    const gcd_heap *heap = load_checked(FIXTURE);
    const gcd_graph *graph = &heap->graph;
    assert_int_equal(heap->facts.verdict.completeness, GCD_COMPLETE);
    assert_int_equal(heap->facts.totals.objects, 8714);
    assert_int_equal(count_of_type(graph, "Vendor.Ticket"), 2681);
    assert_int_equal(heap->facts.process.string_type_id, 0x7f3ed165dd58);
    assert_non_null(gcd_find_byte_column(&graph->columns, GCD_COLUMN_GENERATION));
    const gcd_text_column *values = gcd_find_text_column(&graph->columns, GCD_COLUMN_VALUE),
                          *methods = gcd_find_text_column(&graph->columns, GCD_COLUMN_METHOD);
    require(values && methods);
    assert_int_equal(values->count, 75);
    assert_int_equal(methods->count, 20);

    size_t count = 0;
    gcd_state one;
    gcd_state_reader states = gcd_read_states(graph);
    while (gcd_next_state(&states, &one))
        count++;
    assert_int_equal(count, 27);

    static gcd_parts of_core;
    gcd_parts_unpack(&of_core, &graph->columns, GCD_CORE_PARTS_ATTACHMENT);
    assert_int_equal(of_core.count, 1);

    gcd_native native;
    require(gcd_native_read(graph, &native, NULL));
    assert_int_equal(native.owned_bytes, 67248);
    assert_int_equal(native.totals.used_bytes, 4831120);
    gcd_native_free(&native);
}

static int64_t bytes_of(const json_t *info, const char *part)
{
    return integer_member(find_row(member(info, "memory"), "name", part), "bytes");
}

TEST(the_parts_of_memory_and_the_dead_objects_are_whole)
{
    const json_t *info = json_of("info", FIXTURE);
    assert_int_equal(integer_member(info, "unrooted_bytes"), 14446);
    assert_int_equal(bytes_of(info, "container"), 24387584);
    assert_int_equal(bytes_of(info, "dead_young"), 448128);
    assert_int_equal(integer_member(json_of("report", FIXTURE, "--dead"), "dead_bytes"), 448128);
}

TEST(the_code_and_the_surviving_samples_lead_to_the_line)
{
    const json_t *suspect = find_row(member(json_of("leaks", FIXTURE), "suspects"), "type", "Vendor.Ticket");
    const json_t *site = find_row(member(suspect, "sites"), "evidence", "survivors");
    assert_contains(text_member(site, "method"), "Program.Forget");
    assert_contains(text_member(site, "file"), "Sited/Program.cs");
    assert_int_equal(integer_member(site, "line"), 82);
    assert_int_equal(integer_member(site, "samples"), 63);
}

TEST_MAIN(CASE(the_graph_and_its_columns_are_whole), CASE(the_parts_of_memory_and_the_dead_objects_are_whole),
          CASE(the_code_and_the_surviving_samples_lead_to_the_line))
