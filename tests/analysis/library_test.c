#include "gcdump/gcdump.h"
#include "tests/analysis/heaps.h"

static void release_heap(void *heap)
{
    gcdump_heap_free(heap);
}

static void release_findings(void *findings)
{
    gcdump_findings_free(findings);
}

static void release_history(void *history)
{
    gcdump_history_free(history);
}

static gcdump_heap *open_orders(size_t count)
{
    sketch *drawn = sketch_new();
    gcd_node store = sketch_object(drawn, sketch_static(drawn, "App.Program.Store"), "App.Store", 24);
    sketch_list(drawn, sketch_object(drawn, store, "shelf:App.Shelf", 24), "App.Order", count);
    gcdump_heap *heap;
    assert_int_equal(gcdump_heap_open(sketch_file(drawn), &heap), GCDUMP_OK);
    return heap;
}

static uint32_t node_of_type(const gcdump_heap *heap, const char *name)
{
    for (uint32_t node = 0; node < gcdump_heap_totals(heap)->node_count; node++)
        if (strcmp(gcdump_heap_type(heap, gcdump_node_type(heap, node))->name, name) == 0)
            return node;
    test_fail("no node is a %s", name);
}

TEST(a_heap_gives_its_nodes_edges_and_dominators)
{
    const gcdump_heap *heap = at_test_end(release_heap, open_orders(10));
    const gcdump_totals *totals = gcdump_heap_totals(heap);
    assert_int_equal(totals->objects, 14);
    assert_int_equal(totals->references, 13);
    assert_int_equal(totals->completeness, GCDUMP_COMPLETE);
    uint32_t store = node_of_type(heap, "App.Store"), shelf = node_of_type(heap, "App.Shelf");
    assert_int_equal(gcdump_node_address(heap, store), 0x1000);
    assert_int_equal(gcdump_node_size(heap, store), 24);
    assert_int_equal(gcdump_node_retained(heap, store), totals->bytes);
    assert_int_equal(gcdump_heap_type(heap, gcdump_node_type(heap, shelf))->retained, totals->bytes - 24);
    assert_int_equal(gcdump_edge_count(heap, store), 1);
    assert_int_equal(gcdump_edge_target(heap, store, 0), shelf);
    assert_string_equal(gcdump_edge_field(heap, store, 0), "shelf");
    assert_int_equal(gcdump_node_dominator(heap, shelf), store);
    assert_int_equal(gcdump_node_dominator(heap, totals->root), GCDUMP_NONE);

    assert_null(gcdump_heap_type(heap, totals->type_count));
    assert_int_equal(gcdump_node_type(heap, totals->node_count), GCDUMP_NONE);
    assert_int_equal(gcdump_edge_target(heap, store, 1), GCDUMP_NONE);
}

TEST(paths_come_as_findings_with_steps)
{
    const gcdump_heap *heap = at_test_end(release_heap, open_orders(10));
    gcdump_findings *paths;
    assert_int_equal(gcdump_find_paths(heap, "Order", &paths), GCDUMP_OK);
    at_test_end(release_findings, paths);
    assert_int_equal(gcdump_finding_at(paths, 0)->bytes, 1000);
    assert_string_equal(gcdump_step_at(paths, 0, 1)->field, "shelf");
    assert_null(gcdump_step_at(paths, 0, gcdump_finding_at(paths, 0)->step_count));
    assert_null(gcdump_finding_at(paths, 1));
    assert_int_equal(gcdump_find_paths(heap, "Ordre", &paths), GCDUMP_E_NOT_FOUND);
    assert_null(paths);
    assert_contains(gcdump_last_error(), "App.Order");
}

TEST(a_history_finds_a_leak_after_its_heaps_are_freed)
{
    gcdump_history *history;
    gcdump_findings *suspects;
    assert_int_equal(gcdump_history_new(&history), GCDUMP_OK);
    at_test_end(release_history, history);
    assert_int_equal(gcdump_find_leaks(history, &suspects), GCDUMP_E_ARGUMENT);
    for (size_t round = 1; round <= 3; round++) {
        gcdump_heap *heap = open_orders(1000 * round);
        assert_int_equal(gcdump_history_add(history, heap), GCDUMP_OK);
        gcdump_heap_free(heap);
    }
    assert_int_equal(gcdump_find_leaks(history, &suspects), GCDUMP_OK);
    const gcdump_finding *suspect = gcdump_finding_at(at_test_end(release_findings, suspects), 0);
    assert_string_equal(suspect->type, "App.Order");
    assert_string_equal(suspect->pattern, "collection");
    assert_int_equal(suspect->growth, 2000 * 108);
}

TEST(a_history_draws_no_trend_across_a_restart)
{
    gcdump_history *history;
    gcdump_findings *suspects;
    assert_int_equal(gcdump_history_new(&history), GCDUMP_OK);
    at_test_end(release_history, history);
    for (size_t round = 1; round <= 4; round++) {
        sketch *sketched = sketch_new();
        sketch_list(sketched, sketch_static(sketched, "App.Orders"), "App.Order",
                    round <= 2 ? 1000 * round : 50000);
        sketched->facts.process.pid = round <= 2 ? 100 : 200;
        gcdump_heap *heap;
        assert_int_equal(gcdump_heap_open(sketch_file(sketched), &heap), GCDUMP_OK);
        assert_int_equal(gcdump_history_add(history, heap), GCDUMP_OK);
        gcdump_heap_free(heap);
    }
    assert_int_equal(gcdump_find_leaks(history, &suspects), GCDUMP_OK);
    assert_null(gcdump_finding_at(at_test_end(release_findings, suspects), 0));
}

TEST(a_file_that_cannot_be_opened_gives_a_status_and_a_message)
{
    gcdump_heap *heap;
    assert_int_equal(gcdump_heap_open(scratch("absent"), &heap), GCDUMP_E_SYSTEM);
    assert_null(heap);
    assert_contains(gcdump_last_error(), "absent");
    write_whole_file(scratch("text"), "this is no dump at all", 22);
    assert_int_equal(gcdump_heap_open(scratch("text"), &heap), GCDUMP_E_INPUT);
}

TEST_MAIN(CASE(a_heap_gives_its_nodes_edges_and_dominators), CASE(paths_come_as_findings_with_steps),
          CASE(a_history_finds_a_leak_after_its_heaps_are_freed),
          CASE(a_history_draws_no_trend_across_a_restart),
          CASE(a_file_that_cannot_be_opened_gives_a_status_and_a_message))
