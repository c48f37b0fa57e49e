/* The same trace through the real dotnet-gcdump, which has the real TraceEvent inside. */
#include "tests/files/checks.h"
#include "tests/files/seeds.h"

typedef struct pair {
    const gcd_graph *ours, *stock;
} pair;

/* dotnet-gcdump turns the "<>" of a compiler's name into "[]". */
static bool is_stock_spelling(const char *ours, const char *stock)
{
    for (; *ours && *stock; ours++, stock++) {
        if (ours[0] == '<' && ours[1] == '>' && stock[0] == '[' && stock[1] == ']') {
            ours++;
            stock++;
        } else if (*ours != *stock) {
            return false;
        }
    }
    return *ours == *stock;
}

static void check_object(pair graphs, gcd_node node, gcd_node twin)
{
    const gcd_graph *ours = graphs.ours, *stock = graphs.stock;
    const gcd_type *type = gcd_node_type(ours, node), *stock_type = gcd_node_type(stock, twin);
    if (!is_stock_spelling(type->name, stock_type->name))
        test_fail("%s is %s to dotnet-gcdump", type->name, stock_type->name);
    assert_string_equal(type->module, stock_type->module);
    require(gcd_node_size(ours, node) == gcd_node_size(stock, twin));

    uint32_t edge = ours->first_edge[node], end = ours->first_edge[node + 1];
    while (edge < end && gcd_edge_field(ours, edge) == GCD_FIELD_WEAK_TABLE)
        edge++;
    require(end - edge == stock->first_edge[twin + 1] - stock->first_edge[twin]);
    for (uint32_t stock_edge = stock->first_edge[twin]; edge < end; edge++, stock_edge++)
        require(ours->addresses[ours->edge_targets[edge]] ==
                stock->addresses[stock->edge_targets[stock_edge]]);
}

static bool is_counterpart(pair graphs, gcd_node node, gcd_node twin)
{
    if (gcd_node_is_object(graphs.ours, node))
        return graphs.ours->addresses[node] == graphs.stock->addresses[twin];
    return is_stock_spelling(gcd_node_type(graphs.ours, node)->name, gcd_node_type(graphs.stock, twin)->name);
}

/* What only dotnet-gcdump has: null roots, and weak-table values below a root. */
static bool is_corrected_away(const gcd_graph *stock, gcd_node node)
{
    const gcd_type *type = gcd_node_type(stock, node);
    return type->kind == GCD_TYPE_UNDEFINED || strcmp(type->name, "[Dependent Handles]") == 0;
}

/* Each child of either made-up node has a counterpart among the other's. */
static void check_group(pair graphs, gcd_node node, gcd_node twin)
{
    const gcd_graph *ours = graphs.ours, *stock = graphs.stock;
    bool *matched = test_memory(ours->first_edge[node + 1] - ours->first_edge[node] + 1);
    for (uint32_t stock_edge = stock->first_edge[twin]; stock_edge < stock->first_edge[twin + 1];
         stock_edge++) {
        gcd_node stock_child = stock->edge_targets[stock_edge];
        bool found = is_corrected_away(stock, stock_child);
        for (uint32_t edge = ours->first_edge[node]; edge < ours->first_edge[node + 1]; edge++) {
            gcd_node child = ours->edge_targets[edge];
            if (!is_counterpart(graphs, child, stock_child))
                continue;
            found = matched[edge - ours->first_edge[node]] = true;
            if (gcd_node_type(ours, child)->kind == GCD_TYPE_MADE_UP)
                check_group(graphs, child, stock_child);
        }
        if (!found)
            test_fail("%s lacks %s", gcd_node_type(ours, node)->name,
                      gcd_node_type(stock, stock_child)->name);
    }
    for (uint32_t edge = ours->first_edge[node]; edge < ours->first_edge[node + 1]; edge++)
        if (!matched[edge - ours->first_edge[node]])
            test_fail("dotnet-gcdump's %s has fewer children", gcd_node_type(ours, node)->name);
}

/* Returns our graph. */
static const gcd_graph *check_both_convert_alike(const char *trace)
{
    expect_success(run_shell("rm -f '%s'", scratch("stock.gcdump")));
    expect_success(run_program(tool_path("dotnet-gcdump"), "convert", trace, "-o", scratch("stock.gcdump")));
    expect_success(run_gcdump("convert", trace, "-o", scratch("ours.gcdump")));
    gcd_heap *ours = load_checked(scratch("ours.gcdump")), *stock = load_checked(scratch("stock.gcdump"));
    pair graphs = {&ours->graph, &stock->graph};
    assert_int_equal(ours->facts.totals.objects, stock->facts.totals.objects);
    assert_int_equal(ours->graph.is_64_bit, stock->graph.is_64_bit);

    ep_id_map *twins = nodes_by_address(graphs.stock);
    for (gcd_node node = 0; node < ours->graph.node_count; node++) {
        if (!gcd_node_is_object(graphs.ours, node))
            continue;
        const uint64_t *twin = ep_id_map_find(twins, ours->graph.addresses[node]);
        require(twin);
        check_object(graphs, node, (gcd_node)*twin);
    }
    check_group(graphs, ours->graph.root, stock->graph.root);
    return graphs.ours;
}

/* The count and the name of each of the file's types, size bands and all. */
static const char *stock_rows(const char *name)
{
    return expect_success(run_shell("'%s' report '%s' | sed -e '/GC Heap objects/d; s/<>/[]/g' "
                                    "-e 's/^ *[0-9,]* *\\([0-9,]*  \\)/\\1/' | sort",
                                    tool_path("dotnet-gcdump"), scratch(name)))
        .out;
}

TEST(a_trace_of_a_real_process_gives_the_same_graph_and_the_same_stock_report)
{
    child *shop = child_start(WORDS(tool_path("dotnet"), dotnet_program("ShopHeap"), "46000"));
    child_await(shop, "ready");
    expect_success(
        run_gcdump("collect", "-p", shop->pid_text, "--trace-only", "-o", scratch("shop.nettrace")));
    assert_int_equal(count_of_type(check_both_convert_alike(scratch("shop.nettrace")), "Shop.Line"), 18000);
    const char *rows = stock_rows("ours.gcdump");
    assert_contains(rows, "18,000  Shop.Line");
    assert_contains(rows, "(Bytes > 10K)");
    assert_string_equal(rows, stock_rows("stock.gcdump"));
}

TEST(a_trace_that_dotnet_trace_records_as_we_advise_gives_the_same_graph_among_other_events)
{
    child *shop = child_start(WORDS(tool_path("dotnet"), dotnet_program("ShopHeap"), "23000"));
    child_await(shop, "ready");
    expect_success(run_program(
        tool_path("dotnet-trace"), "collect", "-p", shop->pid_text, "-o", scratch("t.nettrace"), "--duration",
        "00:00:00:01", "--providers",
        "Microsoft-Windows-DotNETRuntime:0x1980001:5,Microsoft-DotNETCore-SampleProfiler,System.Runtime"));
    assert_int_equal(count_of_type(check_both_convert_alike(scratch("t.nettrace")), "Shop.Line"), 9000);
}

TEST(recorded_traces_give_the_same_graph)
{
    for (const char *const *name = WORDS("shop-net8", "shop-net10-server-gc"); *name; name++) {
        expect_success(run_shell("gzip -dc '%s' > '%s'", corpus(text_of("recorded/%s.nettrace.gz", *name)),
                                 scratch("t.nettrace")));
        assert_int_equal(count_of_type(check_both_convert_alike(scratch("t.nettrace")), "Shop.Line"), 9000);
    }
}

TEST(traceevent_reads_our_test_files_of_version_6_and_of_32_bits_as_we_do)
{
    static const script forms[] = {
        {.version = 6, .pointer_size = 8},
        {.version = 6, .pointer_size = 4, .plain_headers = true},
        {.version = 4, .pointer_size = 4},
        {.version = 4, .pointer_size = 8, .plain_headers = true},
    };
    for (size_t i = 0; i < EP_COUNT_OF(forms); i++) {
        script *trace = new_script();
        trace->version = forms[i].version;
        trace->pointer_size = forms[i].pointer_size;
        trace->plain_headers = forms[i].plain_headers;
        script_described_event(trace);
        script_sample_dump(trace, false);
        assert_int_equal(
            count_of_type(check_both_convert_alike(save_script("t.nettrace", trace)), "System.Byte[]"), 3);
    }
}

TEST(dotnet_gcdump_reads_our_file_with_every_correction_in_it)
{
    expect_success(run_gcdump("convert", save_sample("d.nettrace")));
    outcome report = expect_success(run_program(tool_path("dotnet-gcdump"), "report", scratch("d.gcdump")));
    assert_contains(report.out, "5,368,730,276  GC Heap bytes");
    assert_contains(report.out, "2,147,483,647         1  System.Byte[] (Bytes > 100M)");
    assert_contains(report.out, "App.Cache+<>c");
}

TEST(dotnet_gcdump_reads_our_test_files_of_other_writers)
{
    static const foreign_dump forms[] = {
        {.version = 9,
         .is_32_bit = true,
         .is_sampled = true,
         .has_segments = true,
         .has_unknown_fields = true},
        {.version = 10, .module_size_width = 4},
    };
    for (size_t i = 0; i < EP_COUNT_OF(forms); i++) {
        const char *path = save_bytes("d.gcdump", foreign_dump_bytes(&forms[i]));
        assert_contains(expect_success(run_program(tool_path("dotnet-gcdump"), "report", path)).out,
                        "5  GC Heap objects");
    }
}

TEST_MAIN(CASE(a_trace_of_a_real_process_gives_the_same_graph_and_the_same_stock_report),
          CASE(a_trace_that_dotnet_trace_records_as_we_advise_gives_the_same_graph_among_other_events),
          CASE(recorded_traces_give_the_same_graph),
          CASE(traceevent_reads_our_test_files_of_version_6_and_of_32_bits_as_we_do),
          CASE(dotnet_gcdump_reads_our_file_with_every_correction_in_it),
          CASE(dotnet_gcdump_reads_our_test_files_of_other_writers))
