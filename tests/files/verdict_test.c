/* A dump that is not whole says so, and still holds nothing that is wrong. */
#include "tests/files/builder.h"
#include "tests/files/checks.h"

#define RING_SIZE 12U
#define RING_AT(i) (0x1000U + 0x20U * ((i) % RING_SIZE))

/* Object i refers to i + 1 and i + 2. Nodes and edges both come in events of 4. */
static script *begin_ring(void)
{
    script *trace = new_script();
    trace->batch_size = 4;
    script_begin_dump(trace);
    script_type(trace, 0x10, "Ring");
    for (uint32_t i = 0; i < RING_SIZE; i++) {
        script_node(trace, RING_AT(i), 0x10, 32, 2);
        script_edge(trace, RING_AT(i + 1), 0);
        script_edge(trace, RING_AT(i + 2), 0);
    }
    script_static(trace, RING_AT(0), 0x10, "First");
    return trace;
}

static script *ring(void)
{
    script *trace = begin_ring();
    script_end_dump(trace);
    return trace;
}

/* Each object has the first of its true edges, or none, and never another's. */
static const gcd_facts *check_incomplete_ring(const script *trace, const char *reason)
{
    gcd_heap *dump = assemble(trace);
    const gcd_graph *graph = &dump->graph;
    assert_int_equal(dump->facts.verdict.completeness, GCD_INCOMPLETE);
    assert_contains(dump->facts.verdict.reason, reason);
    for (uint32_t i = 0; i < RING_SIZE; i++) {
        gcd_node node = node_at(graph, RING_AT(i));
        uint32_t count = node == GCD_NO_NODE ? 0 : graph->first_edge[node + 1] - graph->first_edge[node];
        for (uint32_t k = 0; k < count; k++) {
            gcd_node target = graph->edge_targets[graph->first_edge[node] + k];
            assert_int_equal(gcd_node_is_object(graph, target) ? target : GCD_NO_NODE,
                             node_at(graph, RING_AT(i + 1 + k)));
        }
    }
    return &dump->facts;
}

TEST(whichever_event_is_lost_the_dump_is_incomplete_and_no_edge_has_the_wrong_owner)
{
    script *trace = ring();
    assert_int_equal(assemble(trace)->facts.verdict.completeness, GCD_COMPLETE);
    for (size_t i = 0; i < trace->event_count; i++) {
        trace->events[i].is_lost = true;
        assert_int_equal(check_incomplete_ring(trace, "1 event")->verdict.lost_events, 1);
        trace->events[i].is_lost = false;
    }
}

TEST(lost_edges_cost_the_edges_from_there_on_but_the_census_survives)
{
    script *trace = ring();
    script_find(trace, EP_BULK_EDGE, 2)->is_lost = true;
    const gcd_facts *facts = check_incomplete_ring(trace, "12 references were left out");
    assert_int_equal(facts->totals.objects, RING_SIZE);
    assert_int_equal(facts->totals.bytes, RING_SIZE * 32);
    assert_int_equal(facts->totals.references, 8);
    assert_int_equal(facts->verdict.index_gaps, 1);
    assert_int_equal(facts->verdict.edges_expected, 24);
    assert_int_equal(facts->verdict.edges_received, 20);
}

TEST(losses_of_nodes_and_edges_that_cancel_out_in_the_totals_are_still_seen)
{
    script *trace = ring();
    script_find(trace, EP_BULK_NODE, 1)->is_lost = true;
    script_find(trace, EP_BULK_EDGE, 3)->is_lost = true;
    script_find(trace, EP_BULK_EDGE, 4)->is_lost = true;
    const gcd_facts *facts = check_incomplete_ring(trace, "lost 3 events");
    assert_int_equal(facts->verdict.index_gaps, 3);
    assert_int_equal(facts->verdict.edges_expected, facts->verdict.edges_received);
    assert_int_equal(facts->totals.references, 8);
}

TEST(a_gap_in_the_numbering_is_seen_even_if_the_sequence_numbers_have_none)
{
    script *trace = ring();
    static const ep_event_type other = {.provider = "Other", .name = "Other"};
    script_find(trace, EP_BULK_EDGE, 1)->type = &other;
    assert_int_equal(check_incomplete_ring(trace, "missing from their series")->totals.references, 4);
}

TEST(totals_that_differ_with_nothing_lost_leave_no_edge_certain)
{
    script *trace = begin_ring();
    script_edge(trace, RING_AT(0), 0);
    script_end_dump(trace);
    assert_int_equal(check_incomplete_ring(trace, "claim 24 references, but 25 came")->totals.references, 0);
}

TEST(a_reference_to_a_missing_object_leads_to_an_undefined_node)
{
    script *trace = begin_ring();
    script_node(trace, 0x8000, 0x10, 32, 2);
    script_edge(trace, 0x8008, 0);
    script_edge(trace, 0x123456789, 0);
    script_end_dump(trace);
    assert_int_equal(check_incomplete_ring(trace, "objects that are missing")->verdict.dangling_references,
                     2);
    const gcd_graph *graph = &assemble(trace)->graph;
    assert_string_equal(edges_of(graph, node_at(graph, 0x8000)), "UNDEFINED UNDEFINED");
}

TEST(an_address_that_is_reported_twice_keeps_one_object_with_its_own_edges)
{
    script *trace = begin_ring();
    script_node(trace, RING_AT(3), 0x10, 500, 40000);
    for (int i = 0; i < 40000; i++)
        script_edge(trace, RING_AT(9), 0);
    script_node(trace, 0x8000, 0x10, 32, 1);
    script_edge(trace, RING_AT(5), 0);
    script_end_dump(trace);
    const gcd_facts *facts = check_incomplete_ring(trace, "address of another");
    assert_int_equal(facts->totals.objects, RING_SIZE + 1);
    assert_int_equal(facts->totals.bytes, (RING_SIZE + 1) * 32);
    const gcd_graph *graph = &assemble(trace)->graph;
    assert_string_equal(edges_of(graph, node_at(graph, 0x8000)), "0x10a0");
}

TEST(a_loss_before_the_dump_began_does_not_count_against_it)
{
    script *trace = new_script();
    for (int i = 0; i < 2; i++)
        SCRIPT_EVENT(trace, ep_heap_events[EP_GC_END], gc_end, .count = 99);
    trace->events[0].is_lost = true;
    script_sample_dump(trace, false);
    assert_int_equal(assemble(trace)->facts.verdict.completeness, GCD_COMPLETE);
}

TEST(our_own_hosts_totals_prove_a_dump_whole_or_not)
{
    for (uint64_t claimed = RING_SIZE; claimed <= RING_SIZE + 1; claimed++) {
        script *trace = begin_ring();
        SCRIPT_EVENT(trace, ep_heap_events[EP_DUMP_STATUS], dump_status, .nodes = claimed,
                     .bytes = (uint64_t)RING_SIZE * 32, .edges = 24, .statics = 1, .pause_ns = 777);
        script_end_dump(trace);
        trace->events[trace->event_count - 1].is_lost = true;
        const gcd_facts *facts = &assemble(trace)->facts;
        assert_int_equal(facts->verdict.completeness, claimed == RING_SIZE ? GCD_COMPLETE : GCD_INCOMPLETE);
        assert_int_equal(facts->process.pause_ns, 777);
    }
}

TEST(a_failed_dump_gives_the_reason_that_the_process_sent)
{
    script *trace = begin_ring();
    SCRIPT_EVENT(trace, ep_heap_events[EP_DUMP_STATUS], dump_status, .failed = 1,
                 .reason = ep_text_of("disk full"));
    check_incomplete_ring(trace, "could not finish it: disk full");
}

TEST(convert_writes_an_incomplete_dump_marks_it_and_exits_3_and_info_then_warns_and_exits_0)
{
    script *trace = ring();
    script_find(trace, EP_BULK_STATIC, 0)->is_lost = true;
    outcome converted = expect_status(run_gcdump("convert", save_script("t.nettrace", trace)), 3);
    assert_contains(converted.err, "is incomplete");
    assert_contains(converted.err, "--buffer-size");
    outcome shown = expect_success(run_gcdump("info", scratch("t.gcdump"), "--format", "json"));
    assert_contains(shown.err, "it has no roots");
    json_t *info = parse_json(shown.out);
    assert_true(json_is_false(member(info, "complete")));
    assert_int_equal(integer_member(info, "lost_events"), 1);
    assert_true(json_number_value(member(info, "unrooted_share")) == 1);
}

/* The second dump has no type events, as while another session holds the Type keyword. */
static const char *save_unnamed(uint32_t pid, bool is_described)
{
    script *trace = new_script();
    trace->pid = pid;
    script_begin_dump(trace);
    if (is_described)
        script_type(trace, 0x20, "");
    script_static(trace, 0x1000, 0x10, "Instance");
    script_node(trace, 0x1000, 0x10, 2000, 0);
    script_node(trace, 0x2000, 0x20, 24, 0);
    script_end_dump(trace);
    return save_script("unnamed.nettrace", trace);
}

static void check_named(const char *dump, const char *lender)
{
    outcome result = expect_success(run_gcdump("paths", dump, "--names-from", lender, "--type", "App.Cache"));
    assert_lacks(result.err, "warning");
    assert_lacks(result.out, "Type(0x");
    json_t *types = member(gcdump_json("report", dump, "--names-from", lender), "types");
    assert_non_null(find_row(types, "name", "System.Collections.Generic.List<System.String[]>"));
    assert_string_equal(text_member(find_row(types, "name", "App.Cache"), "module"), SCRIPT_MODULE_PATH);
}

TEST(missing_type_names_are_a_warning_and_come_from_an_earlier_trace_or_gcdump)
{
    const char *earlier = save_sample("earlier.nettrace");
    expect_success(run_gcdump("convert", earlier));
    for (int is_described = 0; is_described < 2; is_described++) {
        const char *unnamed = save_unnamed(42, is_described);
        outcome result = expect_success(run_gcdump("convert", unnamed));
        assert_contains(result.err, "2 types with no name");
        assert_contains(result.err, "--names-from");
        check_named(unnamed, earlier);
        check_named(unnamed, scratch("earlier.gcdump"));
        check_named(scratch("unnamed.gcdump"), scratch("earlier.gcdump"));
    }
}

TEST(borrowed_names_are_passed_on_even_for_types_that_the_borrower_lacks)
{
    script *between = new_script();
    script_begin_dump(between);
    script_static(between, 0x1000, 0x30, "Other");
    script_node(between, 0x1000, 0x30, 24, 0);
    script_end_dump(between);
    expect_success(run_gcdump("convert", save_script("between.nettrace", between), "--names-from",
                              save_sample("first")));
    check_named(save_unnamed(42, false), scratch("between.gcdump"));
}

TEST(names_are_not_taken_from_another_process_or_from_a_file_without_type_ids)
{
    outcome result =
        expect_status(run_gcdump("info", save_unnamed(43, false), "--names-from", save_sample("other")), 1);
    assert_contains(result.err, "of process 43, but the names are of process 42");
    const char *stock = save_bytes("stock", foreign_dump_bytes(&(foreign_dump){.version = 10}));
    assert_contains(expect_status(run_gcdump("info", save_unnamed(42, false), "--names-from", stock), 1).err,
                    "no type ids");
}

static const char *summary_with(uint64_t rss, uint64_t limit, const char *command)
{
    gcd_heap *dump = assemble(ring());
    dump->facts.gc.committed_bytes = 4 << 20;
    dump->facts.process.rss_bytes = rss;
    dump->facts.process.memory_limit_bytes = limit;
    ep_error error;
    require_ok(gcd_write_graph(&dump->graph, &dump->facts, scratch("d.gcdump"), &error), error);
    return expect_success(run_program("COLUMNS=400", built("gcdump"), command, scratch("d.gcdump"))).out;
}

TEST(info_and_report_say_when_the_memory_is_not_in_managed_objects)
{
    for (const char *const *command = WORDS("info", "report"); *command; command++) {
        const char *text = summary_with(900 << 20, 1 << 30, *command);
        assert_contains(text, "896.0 MB is in memory outside the GC");
        assert_contains(text, "87.9% of its memory limit");
        assert_lacks(summary_with(30 << 20, 1 << 30, *command), "is in memory outside the GC");
    }
    json_t *report = gcdump_json("report", scratch("d.gcdump"));
    assert_int_equal(integer_member(report, "rss_bytes"), 30 << 20);
    assert_int_equal(integer_member(report, "memory_limit_bytes"), 1 << 30);
}

TEST_MAIN(CASE(whichever_event_is_lost_the_dump_is_incomplete_and_no_edge_has_the_wrong_owner),
          CASE(lost_edges_cost_the_edges_from_there_on_but_the_census_survives),
          CASE(losses_of_nodes_and_edges_that_cancel_out_in_the_totals_are_still_seen),
          CASE(a_gap_in_the_numbering_is_seen_even_if_the_sequence_numbers_have_none),
          CASE(totals_that_differ_with_nothing_lost_leave_no_edge_certain),
          CASE(a_reference_to_a_missing_object_leads_to_an_undefined_node),
          CASE(an_address_that_is_reported_twice_keeps_one_object_with_its_own_edges),
          CASE(a_loss_before_the_dump_began_does_not_count_against_it),
          CASE(our_own_hosts_totals_prove_a_dump_whole_or_not),
          CASE(a_failed_dump_gives_the_reason_that_the_process_sent),
          CASE(convert_writes_an_incomplete_dump_marks_it_and_exits_3_and_info_then_warns_and_exits_0),
          CASE(missing_type_names_are_a_warning_and_come_from_an_earlier_trace_or_gcdump),
          CASE(borrowed_names_are_passed_on_even_for_types_that_the_borrower_lacks),
          CASE(names_are_not_taken_from_another_process_or_from_a_file_without_type_ids),
          CASE(info_and_report_say_when_the_memory_is_not_in_managed_objects))
