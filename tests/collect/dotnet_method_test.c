/* How `collect` and `watch` choose a method, and what else they put in a dump. */
#include <signal.h>
#include <sys/ptrace.h>

#include "gcdump/heap/survivors.h"
#include "tests/collect/runtimes.h"
#include "tests/collect/targets.h"

#define OUT scratch("out.gcdump")
#define collect_from(program, ...) run_gcdump("collect", "-p", (program)->pid_text, "-o", OUT, __VA_ARGS__)
#define plan_for(program, ...) gcdump_json("collect", "-p", (program)->pid_text, "--dry-run", __VA_ARGS__)

static const char *method_of_dump(void)
{
    return text_member(gcdump_json("info", OUT), "method");
}

TEST(memory_is_read_unless_another_method_is_asked_for)
{
    static const char *const methods[][2] = {{"auto", "memory"}, {"events", "events"}, {"core", "core"}};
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

TEST(the_events_are_used_if_the_trace_is_wanted_or_a_debugger_holds_the_process)
{
    child *program = start_dotnet("10", dotnet_program("Heaps"), "objects", "10");
    assert_string_equal(text_member(plan_for(program, "--keep-trace", scratch("trace")), "method"), "events");

    if (ptrace(PTRACE_SEIZE, program->pid, 0, 0) != 0)
        skip_because("processes cannot be traced here");
    json_t *plan = plan_for(program, "-v");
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

#define collect_blind(program, ...) \
    run_program(WITHOUT_PTRACE, built("gcdump"), "collect", "-p", (program)->pid_text, "-o", OUT, __VA_ARGS__)

/* Another process reads its standard output, so no core is taken unasked. */
static child *start_piped(const char *version, const char *shape)
{
    return start_ready(WORDS("DOTNET_ROLL_FORWARD=Major", "bash", "-c", "exec \"$@\" > >(cat)", "bash",
                             dotnet_launcher(version), dotnet_program("Heaps"), shape, "0"));
}

TEST(where_memory_cannot_be_read_the_runtime_is_asked_whether_it_ever_made_a_collectible_assembly)
{
    for (const char *const *version = WORDS("3.1", "6", "8", "9", "10", "11"); *version; version++) {
        child *program = start_dotnet(*version, dotnet_program("Heaps"), "listener", "0");
        assert_lacks(expect_success(collect_blind(program, "-v")).err, "crash");
        assert_string_equal(method_of_dump(), "events");
        unlink(OUT);

        program = start_piped(*version, "unloaded");
        const char *refusal = expect_status(collect_blind(program, "-v"), 1).err;
        assert_contains(refusal, "can crash it");
        assert_contains(refusal, "to take the risk, use --method events");
        assert_int_equal(strstr(refusal, "--method core") != NULL, strtol(*version, NULL, 10) >= 8);
        assert_false(file_exists(OUT));
    }
}

TEST(a_no_gc_region_outlasts_a_dump_without_the_right_to_trace)
{
    for (const char *const *version = WORDS("6", "8", "10", "11"); *version; version++) {
        child *program = start_dotnet(*version, dotnet_program("Heaps"), "no-gc", "32");
        if (strcmp(*version, "6") == 0)
            assert_contains(expect_status(collect_blind(program, "-v"), 1).err, "no-GC regions");
        else
            assert_contains(expect_success(collect_blind(program, "-v", "--max-pause", "5m")).err,
                            "could end a no-GC region");
        child_say(program, "");
        assert_contains(child_await(program, "collections="), "mode=NoGCRegion");
    }
}

TEST(no_option_but_the_method_and_force_lets_the_walk_meet_a_dropped_assembly)
{
    child *program = start_piped("8", "dropped");
    const char *const options[][2] = {{"--retries", "1"},
                                      {"--keep-trace", scratch("trace")},
                                      {"--trace-only", "-v"},
                                      {"--buffer-size", "64MB"},
                                      {"--sessions", "2"}};
    for (size_t i = 0; i < EP_COUNT_OF(options); i++)
        assert_contains(expect_status(collect_blind(program, options[i][0], options[i][1]), 1).err,
                        "can crash it");
    assert_contains(expect_status(collect_from(program, "--trace-only"), 1).err, "use --method memory");
    expect_success(collect_from(program, "--retries", "1"));
    assert_string_equal(method_of_dump(), "memory");
    child_say(program, "");
    assert_contains(child_await(program, "collections="), "collections=0 ");

    program = start_piped("10", "unloaded");
    expect_success(collect_blind(program, "--force"));
    expect_success(collect_blind(program, "--method", "events"));
}

TEST(a_watch_leaves_the_events_once_its_process_starts_to_unload_assemblies)
{
    child *program = start_dotnet("10", dotnet_program("Heaps"), "listener", "0");
    child *watch =
        child_start(WORDS(built("gcdump"), "watch", "-p", program->pid_text, "-o", scratch("dumps"),
                          "--sessions", "1", "--interval", "1s", "--count", "2", "--format", "json"));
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

TEST(memory_is_read_of_a_process_that_has_no_socket_or_is_stopped)
{
    child *shop = start_dotnet("10", "DOTNET_EnableDiagnostics=0", dotnet_program("ShopHeap"), SHOP_OBJECTS);
    assert_contains(expect_status(collect_blind(shop, "-v"), 1).err, "has diagnostics turned off");
    check_collects_shop(shop->pid);
    shop = start_dotnet("10", dotnet_program("ShopHeap"), SHOP_OBJECTS);
    kill(shop->pid, SIGSTOP);
    check_collects_shop(shop->pid);
}

TEST(every_command_with_a_pid_says_its_pause_and_keeps_to_the_limit)
{
    child *shop = start_dotnet("10", dotnet_program("ShopHeap"), SHOP_OBJECTS);
    for (const char *const *name = WORDS("report", "strings", "async"); *name; name++) {
        assert_contains(expect_success(run_gcdump(*name, "-p", shop->pid_text)).err,
                        "the process was paused for");
        assert_contains(expect_status(run_gcdump(*name, "-p", shop->pid_text, "--max-pause", "0.1ms"), 1).err,
                        "raise --max-pause");
    }
    outcome by_core = expect_success(
        run_gcdump("inspect", "-p", shop->pid_text, "--method", "core", "--type", "Shop.Customer"));
    assert_contains(by_core.out, "customer-");
}

TEST(a_dry_run_gives_the_refusal_that_the_real_run_would)
{
    child *program = start_piped("10", "dropped");
    const char *const cases[][3] = {{"--trace-only", "-v", "unloading"},
                                    {"--max-pause", "0.1ms", "pause"},
                                    {"-o", scratch("missing/out"), "disk"}};
    for (size_t i = 0; i < EP_COUNT_OF(cases); i++) {
        json_t *plan = plan_for(program, cases[i][0], cases[i][1]);
        assert_string_equal(text_member(plan, "refusal_cause"), cases[i][2]);
        assert_contains(expect_status(collect_from(program, cases[i][0], cases[i][1]), 1).err,
                        strrchr(text_member(plan, "refusal"), ';'));
    }
    assert_string_equal(text_member(plan_for(program, "--trace-only"), "remedies"),
                        "memory_method events_method");
    assert_true(json_is_null(member(plan_for(program, "--trace-only", "--force"), "refusal")));
}

TEST(collects_that_start_together_take_turns)
{
    static const char *const methods[] = {"memory", "events", "core", "auto"};
    child *shop = start_dotnet("8", dotnet_program("ShopHeap"), SHOP_OBJECTS),
          *collectors[EP_COUNT_OF(methods)];
    for (size_t i = 0; i < EP_COUNT_OF(methods); i++)
        collectors[i] = child_start(WORDS(built("gcdump"), "collect", "-p", shop->pid_text, "--method",
                                          methods[i], "-o", scratch(methods[i])));
    for (size_t i = 0; i < EP_COUNT_OF(methods); i++) {
        assert_lacks(expect_success(child_finish(collectors[i])).err, "warning");
        check_shop_dump(scratch(text_of("%s.gcdump", methods[i])), SHOP_CUSTOMERS);
    }
    assert_string_equal(text_member(gcdump_json("info", scratch("auto.gcdump")), "method"), "memory");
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
    expect_success(collect_from(shop, "--method", "events", "--no-names"));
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
        run_shell("grep -l " GCD_SURVIVORS_ATTACHMENT " '%s'/* | sed 's/.*_//'", scratch("dumps"));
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

TEST_MAIN(CASE(memory_is_read_unless_another_method_is_asked_for),
          CASE(the_events_are_used_if_the_trace_is_wanted_or_a_debugger_holds_the_process),
          CASE(a_process_that_is_unloading_assemblies_is_spared_the_walk_that_can_crash_it),
          CASE(where_memory_cannot_be_read_the_runtime_is_asked_whether_it_ever_made_a_collectible_assembly),
          CASE(a_no_gc_region_outlasts_a_dump_without_the_right_to_trace),
          CASE(no_option_but_the_method_and_force_lets_the_walk_meet_a_dropped_assembly),
          CASE(a_watch_leaves_the_events_once_its_process_starts_to_unload_assemblies),
          CASE(memory_is_read_of_a_process_that_has_no_socket_or_is_stopped),
          CASE(every_command_with_a_pid_says_its_pause_and_keeps_to_the_limit),
          CASE(a_dry_run_gives_the_refusal_that_the_real_run_would),
          CASE(collects_that_start_together_take_turns),
          CASE(a_runtime_whose_heap_cannot_be_read_is_left_to_the_events),
          CASE(fields_are_named_unless_that_is_turned_off),
          CASE(a_watch_samples_allocations_between_its_dumps_and_not_before_the_first),
          CASE(by_each_method_a_dump_holds_values_only_when_they_are_asked_for),
          CASE(where_values_cannot_be_read_the_dump_is_written_without_them))
