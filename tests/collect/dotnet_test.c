/* Collecting from stock .NET. */
#include <sys/stat.h>

#include "tests/collect/runtimes.h"
#include "tests/collect/targets.h"

#define OUT scratch("out.gcdump")
#define SHOP dotnet_program("ShopHeap")
#define LARGE_SHOP_OBJECTS "920000"
#define LARGE_SHOP_CUSTOMERS 40000

static child *start_shop(const char *objects)
{
    return start_ready(WORDS(tool_path("dotnet"), SHOP, objects));
}

static void check_each_way(child *shop, const char *label)
{
    static const char *const sessions[] = {"auto", "2", "1"};
    for (size_t i = 0; i < EP_COUNT_OF(sessions); i++) {
        outcome result = expect_success(run_gcdump("collect", "-p", shop->pid_text, "-o", OUT, "-v",
                                                   "--method", "events", "--sessions", sessions[i]));
        assert_contains(result.err, label);
        assert_contains(result.err, "was paused for");
        assert_lacks(result.err, "warning");
        check_shop_dump(OUT, SHOP_CUSTOMERS);
    }
    expect_success(child_finish(shop));
}

static void check_runtime(const char *dotnet, const char *label)
{
    check_each_way(start_ready(WORDS(dotnet, SHOP, SHOP_OBJECTS)), label);
    check_each_way(start_ready(WORDS("COMPlus_gcServer=1", dotnet, SHOP, SHOP_OBJECTS, "2")), label);
}

TEST(the_installed_dotnet_gives_exact_counts_idle_and_allocating_under_server_gc)
{
    check_runtime(tool_path("dotnet"), "ShopHeap, .NET ");
}

TEST(dotnet_11_does_too)
{
    check_runtime(dotnet_launcher("11"), ".NET 11.");
}

TEST(dotnet_9_does_too)
{
    check_runtime(dotnet_launcher("9"), ".NET 9.");
}

TEST(dotnet_8_does_too)
{
    check_runtime(dotnet_launcher("8"), ".NET 8.");
}

TEST(dotnet_6_does_too)
{
    check_runtime(dotnet_launcher("6"), ".NET 6.");
}

TEST(dotnet_core_3_1_does_too)
{
    check_runtime(dotnet_launcher("3.1"), ".NET Core 3.1.");
}

TEST(the_stock_tool_reads_what_we_collect)
{
    check_collects_shop(start_shop(SHOP_OBJECTS)->pid);
    outcome stock = expect_success(
        run_shell("'%s' report '%s' | tr -s ' '", tool_path("dotnet-gcdump"), scratch("shop.gcdump")));
    assert_contains(stock.out, " 9,000 Shop.Line [ShopHeap.dll]");
    assert_contains(stock.out, " 1,000 Shop.Customer [ShopHeap.dll]");
}

TEST(a_socket_whose_name_the_runtime_cut_short_is_found)
{
    int room = 85 - (int)strlen(scratch(""));
    if (room < 1)
        skip_because("the scratch folder's path is too long");
    const char *folder = scratch(text_of("%0*d", room, 0));
    require(mkdir(folder, 0700) == 0);
    check_collects_shop(
        start_ready(WORDS(text_of("TMPDIR=%s", folder), tool_path("dotnet"), SHOP, SHOP_OBJECTS))->pid);
    assert_contains(expect_success(run_gcdump("ps")).out, "ShopHeap");
}

TEST(a_report_can_be_made_straight_from_the_process)
{
    json_t *report = gcdump_json("report", "-p", start_shop(SHOP_OBJECTS)->pid_text);
    assert_int_equal(integer_member(find_row(member(report, "types"), "name", "Shop.Line"), "count"), 9000);
    assert_true(integer_member(report, "rss_bytes") > integer_member(report, "bytes"));
}

TEST(a_suspended_runtime_that_connects_to_us_is_resumed_and_dumped)
{
    child *shop = child_start(WORDS(text_of("DOTNET_DiagnosticPorts=%s", scratch("port")),
                                    tool_path("dotnet"), SHOP, SHOP_OBJECTS));
    expect_success(run_gcdump("collect", "--diagnostic-port", scratch("port,listen"), "-o", OUT));
    child_await(shop, "ready");
    expect_success(run_gcdump("collect", "--diagnostic-port", scratch("port,listen"), "-o", OUT));
    check_shop_dump(OUT, SHOP_CUSTOMERS);
}

TEST(a_real_overflow_gives_an_incomplete_dump)
{
    child *shop = start_shop(LARGE_SHOP_OBJECTS);
    outcome result =
        run_gcdump("collect", "-p", shop->pid_text, "-o", OUT, "--sessions", "1", "--buffer-size", "4MB");
    assert_contains(expect_status(result, 3).err, "incomplete");
    assert_true(json_is_false(member(gcdump_json("report", OUT), "complete")));
}

/* A limit on the size of files ends the collector just when the dump is flowing. */
static void check_recovery(const char *dotnet)
{
    child *shop = start_ready(WORDS(dotnet, SHOP, LARGE_SHOP_OBJECTS));
    outcome cut_off =
        run_shell("ulimit -f 2000; '%s' collect -p %d -o '%s' --sessions 2", built("gcdump"), shop->pid, OUT);
    assert_int_not_equal(cut_off.status, 0);
    assert_false(file_exists(OUT));
    assert_lacks(
        expect_success(run_gcdump("collect", "-p", shop->pid_text, "-o", OUT, "--method", "events")).err,
        "warning");
    check_shop_dump(OUT, LARGE_SHOP_CUSTOMERS);
}

TEST(right_after_a_collector_dies_in_mid_dump_the_next_collection_is_whole_and_named)
{
    check_recovery(tool_path("dotnet"));
}

TEST(that_holds_on_dotnet_8_where_dying_sessions_collect_again)
{
    check_recovery(dotnet_launcher("8"));
}

TEST(beside_a_listener_for_gc_events_every_dump_names_its_types)
{
    static const char *const versions[] = {"8", "10", "11"};
    static const char *const sessions[] = {"1", "1", "2", "2", "1"};
    for (size_t v = 0; v < EP_COUNT_OF(versions); v++) {
        child *program = start_dotnet(versions[v], dotnet_program("Heaps"), "listener", "0");
        for (size_t i = 0; i < EP_COUNT_OF(sessions); i++) {
            outcome result = run_gcdump("collect", "-p", program->pid_text, "-o", OUT, "--sessions",
                                        sessions[i], "--no-names");
            assert_lacks(expect_success(result).err, "warning");
            const json_t *links = find_row(member(gcdump_json("report", OUT), "types"), "name", "Heaps.Link");
            assert_int_equal(integer_member(links, "count"), 1000);
        }
    }
}

TEST(only_the_events_end_a_no_gc_region_and_a_dry_run_warns_of_that)
{
    child *program = start_dotnet("10", dotnet_program("Heaps"), "no-gc", "32");
    assert_contains(
        expect_success(run_gcdump("collect", "-p", program->pid_text, "--dry-run", "--method", "events")).out,
        "no-GC");
    expect_success(run_gcdump("collect", "-p", program->pid_text, "-o", OUT));
    child_say(program, "");
    assert_contains(child_await(program, "collections="), "mode=NoGCRegion");
    expect_success(run_gcdump("collect", "-p", program->pid_text, "-o", OUT, "--method", "events"));
    child_say(program, "");
    assert_lacks(child_await(program, "collections="), "mode=NoGCRegion");
}

TEST_MAIN(CASE(the_installed_dotnet_gives_exact_counts_idle_and_allocating_under_server_gc),
          CASE(dotnet_11_does_too), CASE(dotnet_9_does_too), CASE(dotnet_8_does_too), CASE(dotnet_6_does_too),
          CASE(dotnet_core_3_1_does_too), CASE(the_stock_tool_reads_what_we_collect),
          CASE(a_socket_whose_name_the_runtime_cut_short_is_found),
          CASE(a_report_can_be_made_straight_from_the_process),
          CASE(a_suspended_runtime_that_connects_to_us_is_resumed_and_dumped),
          CASE(a_real_overflow_gives_an_incomplete_dump),
          CASE(right_after_a_collector_dies_in_mid_dump_the_next_collection_is_whole_and_named),
          CASE(that_holds_on_dotnet_8_where_dying_sessions_collect_again),
          CASE(beside_a_listener_for_gc_events_every_dump_names_its_types),
          CASE(only_the_events_end_a_no_gc_region_and_a_dry_run_warns_of_that))
