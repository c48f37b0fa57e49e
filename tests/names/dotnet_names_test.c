/* What a user sees of the names. */
#include <unistd.h>

#include "gcdump/sources/load.h"
#include "tests/collect/runtimes.h"
#include "tests/collect/targets.h"

#define AS_NOBODY "setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"
#define NATIVE_SHOP "build/dotnet/NativeShop/Shop.App"

static const char *published(const char *path)
{
    if (!file_exists(path))
        missing_tool(path);
    return path;
}

static const char *collect_with(const char *command, const child *process, const char *name)
{
    expect_success(run_program(built(command), "collect", "--method", "events", "-p", process->pid_text, "-o",
                               scratch(name)));
    return scratch(name);
}

static void free_heap(void *heap)
{
    gcd_heap_free(heap);
}

/* A line "holder/field>type" for each reference to a planted type, and "method" for each delegate. */
static const char *references_in(const char *dump)
{
    gcd_heap *heap = at_test_end(free_heap, test_memory(sizeof *heap));
    ep_error error;
    require_ok(gcd_heap_load(heap, dump, &(gcd_load_options){.fields = true}, &error), error);
    const gcd_graph *graph = &heap->graph;
    ep_buffer lines = {0};
    for (gcd_node node = 0; node < graph->node_count; node++) {
        const char *method = gcd_text_at(gcd_find_text_column(&graph->columns, GCD_COLUMN_METHOD), node);
        ep_buffer_printf(&lines, "%s%s", method ? method : "", method ? "\n" : "");
        for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
            const char *target = gcd_node_type(graph, graph->edge_targets[edge])->name;
            const gcd_type *holder = gcd_node_type(graph, node);
            uint32_t field = gcd_edge_field(graph, edge);
            if (strstr(target, "Planted.") && (field || holder->owner))
                ep_buffer_printf(&lines, "%s/%s>%s\n", holder->owner ? holder->owner : holder->name,
                                 field           ? graph->field_names[field]
                                 : holder->field ? holder->field
                                                 : "",
                                 target);
        }
    }
    return at_test_end(free, ep_buffer_take_string(&lines));
}

static void assert_shapes_are_named(const char *dump)
{
    const char *found = references_in(dump);
    for (const char *const *line = WORDS(
             "Planted.Harbour/North.Overflow>Planted.Cargo", "Planted.Harbour/South.Usual>Planted.Spare",
             "Planted.Harbour/Ground>Planted.Inherited", "Planted.Harbour/seed>Planted.Seeded",
             "Planted.Harbour/Buffer[]>Planted.Buffered",
             "Planted.Pair<Planted.Dock>[]/Second.Usual>Planted.Parcel",
             "Planted.Dock/Overflow>Planted.Boxed", "/captured>Planted.Captured", "awaited>Planted.Awaited",
             "Planted.Counter/Children>System.Collections.Generic.List<Planted.Counter+Child>",
             "Planted.Archive/Items>System.Collections.Generic.List<Planted.Item>",
             "Planted.Shapes/Harbour>Planted.Harbour", "Planted.Cache<System.Guid>/Value>Planted.PerType",
             "Planted.Shapes/scratch>Planted.PerThread",
             "Planted.Cache<System.String>/Local>Planted.PerTypeAndThread",
             "Planted.Shapes.Hold/>Planted.OnStack", "Lasting.Holder/Content>Planted.Emitted",
             "Passing.Holder/Content>Planted.Unloadable", "Planted.Subscriber.OnTick",
             "Planted.Subscriber.OnTock", "Planted.Subscriber.OnAny");
         *line; line++)
        if (!strstr(found, text_of("%s\n", *line)))
            test_fail("no reference is %s", *line);
}

TEST(each_shape_is_named_on_each_runtime)
{
    for (const char *const *version = WORDS("8", "9", "10", "11"); *version; version++) {
        print_message(".NET %s\n", *version);
        assert_shapes_are_named(collect_with("gcdump", start_dotnet(*version, dotnet_program("Named")),
                                             text_of("%s.gcdump", *version)));
    }
}

TEST(so_it_is_without_tiered_compilation_and_with_the_server_gc)
{
    child *process =
        start_dotnet("10", "DOTNET_TieredCompilation=0", "DOTNET_gcServer=1", dotnet_program("Named"));
    assert_shapes_are_named(collect_with("gcdump", process, "d.gcdump"));
}

TEST(the_tree_gives_the_fields_that_hold_each_row)
{
    const char *dump = collect_with("gcdump", start_dotnet("10", dotnet_program("Named")), "d.gcdump");
    const char *table = expect_success(run_gcdump("tree", dump, "--type", "Planted.Harbour")).out;
    assert_contains(table, " Planted.Harbour\n");
    assert_contains(table, "Planted.Cargo in North.Overflow\n");
    json_t *rows = member(gcdump_json("tree", dump, "--type", "Planted.Harbour"), "tree");
    json_t *fields = member(find_row(rows, "type", "Planted.Parcel"), "fields");
    assert_int_equal(json_array_size(fields), 1);
    assert_string_equal(json_string_value(json_array_get(fields, 0)), "Second.Usual");
}

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (const char *end = text + strlen(text);
         (text = memmem(text, (size_t)(end - text), part, strlen(part))); text++)
        count++;
    return count;
}

TEST(a_long_table_is_named_while_it_changes)
{
    const char *found = references_in(
        collect_with("gcdump", start_dotnet("10", dotnet_program("Named"), "table"), "d.gcdump"));
    print_message("%zu of 200000 keys are named\n", count_of(found, "[]/key>Planted.Item"));
    assert_between(count_of(found, "[]/key>Planted.Item"), 198000, 200000);
    assert_between(count_of(found, "[]/value>Planted.Cargo"), 180000, 200000);
    assert_int_equal(count_of(found, "/key>Planted.Cargo") + count_of(found, "/value>Planted.Item"), 0);
}

TEST(the_static_binary_names_a_single_file_program)
{
    if (!file_exists(built("gcdump-static")))
        skip_because("this build has no static binary");
    child *process = start_ready(WORDS(published("build/dotnet/Named-single/Named")));
    assert_shapes_are_named(collect_with("gcdump-static", process, "d.gcdump"));
}

TEST(a_process_in_other_namespaces_is_named)
{
    need_namespaces();
    child *outer = start_ready(WORDS("unshare", "--mount", "--pid", "--kill-child", "--mount-proc", "dotnet",
                                     dotnet_program("Named")));
    char *inner = expect_success(run_program("pgrep", "-P", outer->pid_text)).out;
    *strchrnul(inner, '\n') = '\0';
    assert_shapes_are_named(collect_with("gcdump", &(child){.pid_text = inner}, "d.gcdump"));
}

TEST(an_unprivileged_user_gets_names_or_one_line_on_how_to)
{
    if (geteuid() != 0)
        skip_because("only root can become another user");
    expect_success(run_shell("cp -r \"$(dirname '%s')\" '%s' '%s' && chmod -R a+rwX '%s'",
                             dotnet_program("Named"), built("gcdump"), scratch_folder(), scratch_folder()));
    child *process = start_ready(WORDS(AS_NOBODY, "dotnet", scratch("Named/Named.dll")));
    outcome own = expect_success(run_program(AS_NOBODY, scratch("gcdump"), "collect", "--method", "events",
                                             "-p", process->pid_text, "-o", scratch("own.gcdump")));
    if (!strstr(own.err, "right to trace")) /* Yama may refuse even the owner. */
        assert_shapes_are_named(scratch("own.gcdump"));

    /* With another group the socket is still the user's own, but the process may not be traced. */
    outcome refused = expect_success(run_program(
        "setpriv", "--reuid", "65534", "--regid", "65533", "--clear-groups", scratch("gcdump"), "collect",
        "--method", "events", "-p", process->pid_text, "-o", scratch("refused.gcdump")));
    const char *notice = strstr(refused.err, "Kubernetes");
    require(notice && !strstr(notice + 1, "Kubernetes"));
    assert_string_equal(references_in(scratch("refused.gcdump")), "");
}

TEST(a_series_with_and_without_names_gives_the_same_suspects_and_the_stock_tool_reads_it)
{
    child *process = start_dotnet("10", dotnet_program("Named"));
    const char *first = collect_with("gcdump", process, "1.gcdump");
    child_say(process, "more");
    child_await(process, "ready");
    expect_success(run_gcdump("collect", "--method", "events", "-p", process->pid_text, "-o",
                              scratch("2.gcdump"), "--no-names"));
    assert_string_equal(references_in(scratch("2.gcdump")), "");
    child_say(process, "more");
    child_await(process, "ready");
    const char *last = collect_with("gcdump", process, "3.gcdump");

    const char *leaks = run_gcdump("leaks", first, scratch("2.gcdump"), last).out;
    assert_contains(leaks, "Items");
    assert_contains(leaks, "hits");
    assert_lacks(leaks, "Catalog");
    assert_lacks(leaks, "levels");
    assert_contains(expect_success(run_gcdump("paths", last, "--type", "Counter+Child")).out,
                    "12,000 objects");
    assert_contains(expect_success(run_program(tool_path("dotnet-gcdump"), "report", last)).out,
                    "Planted.Harbour");
}

static void assert_native_shop_is_named(const char *report)
{
    for (const char *const *name =
             WORDS("Shop.Core.Order_Item[]", "Shop.Core.Order_Item+Note<System.Int32>", "Shop.Core.Pair",
                   "System.Collections.Generic.Dictionary<System.String,Shop.Core.Order_Item>",
                   "System.Int32[,]", "System.String[][]", "[statics of Shop.Core.Archive]");
         *name; name++)
        assert_contains(report, *name);
    assert_lacks(report, "TypeID(");
}

#define report_of(...) expect_success(run_gcdump("report", __VA_ARGS__, "--top", "9999", "--format", "csv"))

TEST(a_nativeaot_program_is_named_from_its_symbols)
{
    const char *dump = collect_with("gcdump", start_ready(WORDS(published(NATIVE_SHOP))), "d.gcdump");
    assert_native_shop_is_named(report_of(dump).out);
    const char *paths = expect_success(run_gcdump("paths", dump, "--type", "Order_Item")).out;
    const char *smaller = strstr(paths, "2,000 objects");
    require(smaller);
    assert_contains(smaller, "Archive");
    assert_lacks(smaller, "Catalog");
}

TEST(symbols_name_a_nativeaot_dump_later_unless_they_are_from_another_build)
{
    const char *dump = scratch("d.gcdump"), *trace = scratch("d.nettrace"), *symbols = NATIVE_SHOP ".dbg";
    expect_success(run_program("cp", published(NATIVE_SHOP), scratch("Shop.App")));
    expect_success(run_program("cp", built("gcdump"), scratch("Shop.App.dbg")));
    child *process = start_ready(WORDS(scratch("Shop.App")));
    assert_contains(expect_success(run_gcdump("collect", "--method", "events", "-p", process->pid_text, "-o",
                                              dump, "--keep-trace", trace))
                        .err,
                    "Shop.App.dbg is from another build");
    outcome mismatched = report_of(dump, "--symbols", built("gcdump"));
    assert_contains(mismatched.err, "build id");
    assert_lacks(mismatched.out, "Order_Item");
    assert_contains(report_of(dump, "--symbols", NATIVE_SHOP).err, "stripped");
    assert_contains(expect_status(run_gcdump("report", dump, "--symbols", trace), 1).err, "not an ELF file");
    assert_native_shop_is_named(report_of(dump, "--symbols", symbols).out);
    expect_success(run_gcdump("convert", trace, "--symbols", symbols, "-o", scratch("named.gcdump")));
    assert_native_shop_is_named(report_of(scratch("named.gcdump")).out);
}

TEST_MAIN(CASE(each_shape_is_named_on_each_runtime),
          CASE(so_it_is_without_tiered_compilation_and_with_the_server_gc),
          CASE(the_tree_gives_the_fields_that_hold_each_row), CASE(a_long_table_is_named_while_it_changes),
          CASE(the_static_binary_names_a_single_file_program), CASE(a_process_in_other_namespaces_is_named),
          CASE(an_unprivileged_user_gets_names_or_one_line_on_how_to),
          CASE(a_series_with_and_without_names_gives_the_same_suspects_and_the_stock_tool_reads_it),
          CASE(a_nativeaot_program_is_named_from_its_symbols),
          CASE(symbols_name_a_nativeaot_dump_later_unless_they_are_from_another_build))
