/* How `collect` and `watch` choose a method, and what else they put in a dump. */
#include <signal.h>
#include <sys/ptrace.h>

#include "gcdump/heap/allocations.h"
#include "tests/collect/runtimes.h"
#include "tests/collect/targets.h"

#define OUT scratch("out.gcdump")
#define collect_from(program, ...) run_gcdump("collect", "-p", (program)->pid_text, "-o", OUT, __VA_ARGS__)
#define plan_for(program, ...) gcdump_json("collect", "-p", (program)->pid_text, "--dry-run", __VA_ARGS__)

static const char *method_of_dump(void)
{
    return text_member(gcdump_json("info", OUT), "method");
}

TEST(a_small_heap_is_dumped_by_events_unless_another_method_is_asked_for)
{
    static const char *const methods[][2] = {{"auto", "events"}, {"memory", "memory"}, {"core", "core"}};
    child *shop = start_dotnet("10", dotnet_program("ShopHeap"), SHOP_OBJECTS);
    for (size_t i = 0; i < EP_COUNT_OF(methods); i++) {
        assert_string_equal(text_member(plan_for(shop, "--method", methods[i][0]), "method"), methods[i][1]);
        expect_success(collect_from(shop, "--method", methods[i][0]));
        assert_string_equal(method_of_dump(), methods[i][1]);
        check_shop_dump(OUT, SHOP_CUSTOMERS);
    }
    assert_contains(expect_status(collect_from(shop, "--method", "memory", "--trace-only"), 2).err,
                    "leave out --trace-only");
}

TEST(a_large_heap_is_read_from_memory_unless_an_option_concerns_the_trace_or_a_debugger_holds_it)
{
    child *program = start_dotnet("10", dotnet_program("Heaps"), "objects", "300");
    json_t *plan = plan_for(program, "-v");
    assert_string_equal(text_member(plan, "method"), "memory");
    assert_contains(text_member(plan, "method_reason"), "a second or more");
    assert_string_equal(text_member(plan_for(program, "--keep-trace", scratch("trace")), "method"), "events");

    if (ptrace(PTRACE_SEIZE, program->pid, 0, 0) != 0)
        skip_because("processes cannot be traced here");
    plan = plan_for(program, "-v");
    assert_string_equal(text_member(plan, "method"), "events");
    assert_contains(text_member(plan, "memory_unreadable"), "is being traced");
}

TEST(a_process_that_is_unloading_assemblies_is_spared_the_walk_that_can_crash_it)
{
    child *program = start_dotnet("10", dotnet_program("Heaps"), "unloading", "0");
    expect_success(collect_from(program, "-v"));
    assert_string_equal(method_of_dump(), "memory");
    child_say(program, "");
    child_await(program, "collections=");
    assert_contains(collect_from(program, "--method", "events").err, "can crash it");
}

/* A debugger that holds the process stands in for the lack of the right to trace it. */
static child *start_held(const char *version, const char *shape, const char *size)
{
    child *program = start_dotnet(version, dotnet_program("Heaps"), shape, size);
    if (ptrace(PTRACE_SEIZE, program->pid, 0, 0) != 0)
        skip_because("processes cannot be traced here");
    return program;
}

TEST(where_memory_cannot_be_read_the_runtime_is_asked_for_its_assemblies)
{
    for (const char *const *version = WORDS("3.1", "6", "8", "9", "10", "11"); *version; version++) {
        assert_lacks(expect_success(collect_from(start_held(*version, "listener", "0"), "-v")).err, "crash");
        assert_string_equal(method_of_dump(), "events");
        unlink(OUT);

        child *program = start_held(*version, "unloading", "0");
        bool has_cores = strtol(*version, NULL, 10) >= 8;
        assert_contains(expect_status(collect_from(program, "-v"), 1).err,
                        has_cores ? "unloaded; to be safe, use --method core" : "unloaded; to take the risk");
        assert_false(file_exists(OUT));
        child_say(program, "");
        assert_contains(child_await(program, "collections="), "collections=20 ");
    }
}

TEST(a_few_emitted_assemblies_get_a_warning_and_more_get_a_refusal)
{
    child *program = start_held("10", "emitting", "4");
    assert_contains(expect_success(collect_from(program, "-v")).err, "can crash it");
    unlink(OUT);

    program = start_held("10", "emitting", "5");
    assert_contains(expect_status(collect_from(program, "-v"), 1).err, "can crash it");
    assert_false(file_exists(OUT));
    expect_success(collect_from(program, "--force"));
    expect_success(collect_from(program, "--method", "events"));
    expect_success(collect_from(program, "--sessions", "1"));
}

TEST(a_watch_leaves_the_events_once_its_process_starts_to_unload_assemblies)
{
    child *program = start_dotnet("10", dotnet_program("Heaps"), "listener", "0");
    child *watch =
        child_start(WORDS(built("gcdump"), "watch", "-p", program->pid_text, "-o", scratch("dumps"),
                          "--interval", "1s", "--count", "2", "--format", "json"));
    child_await(watch, "}");
    kill(watch->pid, SIGSTOP);
    child_say(program, "unload");
    child_await(program, "collections=");
    kill(watch->pid, SIGCONT);
    assert_contains(expect_success(child_finish(watch)).err, "no longer safe");
    outcome methods =
        run_shell("for dump in '%s'/*; do '%s' info \"$dump\" --format csv | grep ^method,; done",
                  scratch("dumps"), built("gcdump"));
    assert_string_equal(methods.out, "method,events\nmethod,memory\n");
}

TEST(memory_can_be_read_without_a_socket_which_the_error_says)
{
    child *shop = start_dotnet("10", "DOTNET_EnableDiagnostics=0", dotnet_program("ShopHeap"), SHOP_OBJECTS);
    assert_contains(expect_status(collect_from(shop, "-v"), 1).err, "--method memory, which needs no socket");
    expect_success(collect_from(shop, "--method", "memory"));
    check_shop_dump(OUT, SHOP_CUSTOMERS);
}

TEST(a_runtime_whose_heap_cannot_be_read_is_left_to_the_events)
{
    child *others[] = {start_dotnet("6", dotnet_program("ShopHeap"), SHOP_OBJECTS), start_own_shop()};
    for (size_t i = 0; i < EP_COUNT_OF(others); i++) {
        assert_contains(expect_status(collect_from(others[i], "--method", "memory"), 1).err,
                        "--method events");
        assert_contains(expect_status(collect_from(others[i], "--method", "core", "--force"), 1).err,
                        "--method events");
        check_collects_shop(others[i]->pid);
    }
}

TEST(fields_are_named_unless_that_is_turned_off)
{
    child *shop = start_dotnet("10", dotnet_program("ShopHeap"), SHOP_OBJECTS);
    expect_success(collect_from(shop, "-v"));
    assert_contains(expect_success(run_gcdump("paths", OUT, "--type", "Shop.Line")).out, "Shop.Order.Lines");
    assert_true(integer_member(gcdump_json("info", OUT), "threads") > 1);
    expect_success(collect_from(shop, "--no-names"));
    assert_lacks(expect_success(run_gcdump("paths", OUT, "--type", "Shop.Line")).out, "Shop.Order.Lines");
}

TEST(a_watch_samples_allocations_between_its_dumps_and_not_before_the_first)
{
    child *shop = start_dotnet("10", dotnet_program("ShopHeap"), SHOP_OBJECTS, "1");
    outcome result = run_gcdump("watch", "-p", shop->pid_text, "-o", scratch("dumps"), "--interval", "1s",
                                "--min-interval", "1ms", "--count", "2", "--allocations", "1h");
    const char *notice = strstr(expect_success(result).err, "sampled ");
    require(notice);
    assert_lacks(notice + 1, "sampled ");
    outcome sampled =
        run_shell("grep -l " GCD_ALLOCATIONS_ATTACHMENT " '%s'/* | sed 's/.*_//'", scratch("dumps"));
    assert_string_equal(sampled.out, "002.gcdump\n");
}

static bool dump_holds(const char *text)
{
    size_t size = 0;
    const char *bytes = read_whole_file(OUT, &size);
    return memmem(bytes, size, text, strlen(text)) != NULL;
}

TEST(by_each_method_a_dump_holds_values_only_when_they_are_asked_for)
{
    static const char *const methods[] = {"events", "memory", "core"};
    child *shop = start_dotnet("10", dotnet_program("ShopHeap"), SHOP_OBJECTS);
    for (size_t i = 0; i < EP_COUNT_OF(methods); i++) {
        expect_success(collect_from(shop, "--method", methods[i]));
        assert_false(dump_holds("customer-"));
        assert_lacks(expect_success(collect_from(shop, "--method", methods[i], "--values")).err, "warning");
        assert_true(dump_holds("customer-"));
        check_shop_dump(OUT, SHOP_CUSTOMERS);
    }
}

TEST(where_values_cannot_be_read_the_dump_is_written_without_them)
{
    child *shop = start_dotnet("6", dotnet_program("ShopHeap"), SHOP_OBJECTS);
    assert_contains(expect_success(collect_from(shop, "--values")).err, "the dump holds no values");
    check_shop_dump(OUT, SHOP_CUSTOMERS);
}

TEST_MAIN(CASE(a_small_heap_is_dumped_by_events_unless_another_method_is_asked_for),
          CASE(a_large_heap_is_read_from_memory_unless_an_option_concerns_the_trace_or_a_debugger_holds_it),
          CASE(a_process_that_is_unloading_assemblies_is_spared_the_walk_that_can_crash_it),
          CASE(where_memory_cannot_be_read_the_runtime_is_asked_for_its_assemblies),
          CASE(a_few_emitted_assemblies_get_a_warning_and_more_get_a_refusal),
          CASE(a_watch_leaves_the_events_once_its_process_starts_to_unload_assemblies),
          CASE(memory_can_be_read_without_a_socket_which_the_error_says),
          CASE(a_runtime_whose_heap_cannot_be_read_is_left_to_the_events),
          CASE(fields_are_named_unless_that_is_turned_off),
          CASE(a_watch_samples_allocations_between_its_dumps_and_not_before_the_first),
          CASE(by_each_method_a_dump_holds_values_only_when_they_are_asked_for),
          CASE(where_values_cannot_be_read_the_dump_is_written_without_them))
