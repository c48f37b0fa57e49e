/* The built-in heap's samples under Microsoft's own tools and under ours. */
#include "tests/collect/targets.h"
#include "tests/producer/client.h"

/* A row of `dotnet-gcdump report` is: bytes, count, type, [module]. Counts have commas. */
static long stock_count(const char *report, const char *type)
{
    const char *name = strstr(report, text_of("  %s  [shop-heap]", type));
    if (!name)
        test_fail("no row for %s in:\n%s", type, report);
    long count = 0;
    for (long scale = 1; *--name != ' ';) {
        count += *name == ',' ? 0 : (*name - '0') * scale;
        scale *= *name == ',' ? 1 : 10;
    }
    return count;
}

/* It looks at every process that it can see, and crashes if one ends meanwhile, as those of other tests do.
 */
TEST(dotnet_gcdump_lists_the_sample)
{
    const char *stock = tool_path("dotnet-gcdump");
    need_namespaces();
    child *shop = start_ready(WORDS("unshare", "--mount", "--pid", "--kill-child", "--mount-proc",
                                    built("samples/shop-heap"), "100"));
    outcome listed = run_program("nsenter", "--mount", "--pid", "--target",
                                 text_of("%d", child_of(shop->pid)), stock, "ps");
    assert_contains(expect_success(listed).out, " 1  shop-heap ");
}

TEST(dotnet_gcdump_counts_the_sample_exactly_three_times_running)
{
    const char *stock = tool_path("dotnet-gcdump");
    child *shop = start_own_shop();
    for (int run = 0; run < 3; run++) {
        const char *path = scratch(text_of("%d.gcdump", run));
        outcome collected =
            expect_success(run_program(stock, "collect", "-v", "-p", shop->pid_text, "-o", path));
        assert_contains(collected.out, "Done Dumping .NET heap success=True");
        assert_lacks(collected.out, "Timed out");
        assert_lacks(collected.out, "Assume no .NET Heap");

        const char *report = expect_success(run_program(stock, "report", path)).out;
        assert_contains(report, " 1,135,586  GC Heap bytes");
        assert_int_equal(stock_count(report, "Shop.Customer"), SHOP_CUSTOMERS);
        assert_int_equal(stock_count(report, "System.Collections.Generic.List<Shop.Order>"), SHOP_CUSTOMERS);
        assert_int_equal(stock_count(report, "Shop.Order[]"), SHOP_CUSTOMERS);
        assert_int_equal(stock_count(report, "Shop.Order"), 3 * SHOP_CUSTOMERS);
        assert_int_equal(stock_count(report, "Shop.Line[]"), 3 * SHOP_CUSTOMERS);
        assert_int_equal(stock_count(report, "Shop.Line"), 9 * SHOP_CUSTOMERS);
        assert_int_equal(stock_count(report, "Shop.Product"), SHOP_CUSTOMERS / 2);
        assert_int_equal(stock_count(report, "System.String"), 4 * SHOP_CUSTOMERS + SHOP_CUSTOMERS / 2);
    }
    child_say(shop, "");
    child_await(shop, "pause_ms=");
    expect_success(child_finish(shop));
}

TEST(gc_end_reaches_a_trace_event_callback_with_no_later_event_to_push_it)
{
    const char *client_program = dotnet_program("TraceClient");
    child *shop = start_own_shop();
    child *client = child_start(WORDS(tool_path("dotnet"), client_program, "live", shop->pid_text,
                                      text_of("%s:1980001:5", EP_RUNTIME_PROVIDER)));
    assert_contains(child_await(client, EP_RUNTIME_PROVIDER "/GC/Start"),
                    "Reason=Induced\tDepth=2\tType=NonConcurrentGC");
    child_await(client, EP_RUNTIME_PROVIDER "/GC/Stop");

    /* Only now is the session stopped, and the rundown is the next thing in the stream. */
    const char *rest = expect_success(child_finish(client)).out;
    assert_memory_equal(rest, EP_RUNDOWN_PROVIDER, strlen(EP_RUNDOWN_PROVIDER));
    assert_contains(rest, "lost=0");
}

TEST(dotnet_gcdump_gets_its_own_dump_when_anothers_follows_in_the_same_stream)
{
    const char *stock = tool_path("dotnet-gcdump");
    child *shop = start_own_shop();
    stream *bystander = stream_with(shop->pid, EP_KEYWORDS_HEAP_SNAPSHOT & ~EP_KEYWORD_HEAP_COLLECT);
    child *collector =
        child_start(WORDS(stock, "collect", "-p", shop->pid_text, "-o", scratch("stock.gcdump")));
    assert_true(stream_await(bystander, EP_GC_START, 1));
    whole_dump_of(shop->pid);
    expect_success(child_finish(collector));
    const char *report = expect_success(run_program(stock, "report", scratch("stock.gcdump"))).out;
    assert_int_equal(stock_count(report, "Shop.Line"), 9 * SHOP_CUSTOMERS);
}

TEST(both_tools_fail_and_write_nothing_when_the_target_cannot_spool_and_ours_says_why)
{
    child *shop = start_ready(WORDS("prlimit", "--fsize=32768", built("samples/shop-heap"), SHOP_OBJECTS));
    const char *path = scratch("failed.gcdump");
    outcome ours = expect_status(run_gcdump("collect", "-p", shop->pid_text, "-o", path), 1);
    assert_contains(ours.err, "File too large");
    assert_int_not_equal(
        run_program(tool_path("dotnet-gcdump"), "collect", "-p", shop->pid_text, "-o", path).status, 0);
    assert_false(file_exists(path));
    expect_success(child_finish(shop));
}

TEST(a_dump_far_larger_than_32_mb_grows_the_target_by_less_whatever_buffer_was_asked_for)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip_because("a sanitizer's own memory would be measured");
#endif
    child *shop = start_ready(WORDS(built("samples/shop-heap"), "2300000"));
    long before_kb = process_status_kb(shop->pid, "VmHWM");
    assert_true(whole_dump_of(shop->pid)->status.nodes > 2300000);
    assert_between(process_status_kb(shop->pid, "VmHWM") - before_kb, 0, 8UL * 1024);
}

TEST(the_demo_ends_by_naming_the_leak_and_not_the_cache)
{
    const char *output =
        expect_success(run_program("samples/heap/demo.sh", built("."), scratch_folder())).out;
    assert_contains(output, "Service.Response");
    const char *verdict = strstr(output, "gcdump leaks");
    assert_contains(verdict, "Service.Clock.Tick");
    assert_lacks(verdict, "Service.Response");

    json_t *suspects = member(
        gcdump_json("leaks", scratch("1.gcdump"), scratch("2.gcdump"), scratch("3.gcdump")), "suspects");
    assert_int_equal(json_array_size(suspects), 1);
    assert_string_equal(text_member(json_array_get(suspects, 0), "type"), "Service.Session");
}

TEST_MAIN(CASE(dotnet_gcdump_lists_the_sample),
          CASE(dotnet_gcdump_counts_the_sample_exactly_three_times_running),
          CASE(gc_end_reaches_a_trace_event_callback_with_no_later_event_to_push_it),
          CASE(dotnet_gcdump_gets_its_own_dump_when_anothers_follows_in_the_same_stream),
          CASE(both_tools_fail_and_write_nothing_when_the_target_cannot_spool_and_ours_says_why),
          CASE(a_dump_far_larger_than_32_mb_grows_the_target_by_less_whatever_buffer_was_asked_for),
          CASE(the_demo_ends_by_naming_the_leak_and_not_the_cache))
