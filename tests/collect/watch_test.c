#include "gcdump/watch/watch.h"

#include <signal.h>

#include "tests/collect/targets.h"

#define FOLDER scratch("dumps")
#define WATCH(mock) built("gcdump"), "watch", "-p", (mock)->pid_text, "-o", FOLDER
#define WITHOUT_REST "--interval", "1ms", "--min-interval", "1ms"

static const char *numbers_of_kept_files(void)
{
    return expect_success(run_shell("ls '%s' | sed 's/.*_//' | sort | tr '\\n' ' '", FOLDER)).out;
}

/* The results follow one another, and each ends a line with its brace. */
static json_t *last_result(const char *stream)
{
    const char *last = stream;
    for (const char *next; (next = strstr(last, "}\n{"));)
        last = next + 2;
    return parse_json(last);
}

TEST(a_suspect_is_printed_when_it_emerges_and_then_only_mentioned)
{
    const char *out =
        expect_success(run_program(WATCH(start_mock("growing")), WITHOUT_REST, "--count", "4")).out;
    const char *last = strstr(out, "dump 4: 1,600 objects");
    require(last);
    assert_contains(last, "still suspect: 1,600 Mock.Thing");
    assert_true(strstr(out, "Mock.Thing") < last);
}

TEST(a_steady_process_has_no_suspects_and_only_the_first_and_newest_files_stay)
{
    expect_success(run_shell("mkdir '%s' && touch '%s/mine'", FOLDER, FOLDER));
    outcome result =
        run_program(WATCH(start_mock("version=10.0.0")), WITHOUT_REST, "--count", "5", "--keep", "3");
    assert_contains(expect_success(result).out, "no suspects");
    assert_lacks(result.out, "Mock.Thing");
    assert_string_equal(numbers_of_kept_files(), "001.gcdump 004.gcdump 005.gcdump mine ");
}

TEST(type_names_are_carried_from_dump_to_dump)
{
    outcome result = run_program(WATCH(start_mock("growing", "nameless")), WITHOUT_REST, "--count", "3",
                                 "--keep", "1", "--format", "json");
    json_t *last = last_result(expect_success(result).out);
    assert_non_null(find_row(member(last, "suspects"), "type", "Mock.Thing"));
    assert_non_null(
        find_row(member(gcdump_json("report", text_member(last, "file")), "types"), "name", "Mock.Thing"));
    assert_string_equal(numbers_of_kept_files(), "003.gcdump ");
}

TEST(an_incomplete_dump_is_not_compared)
{
    outcome result =
        run_program(WATCH(start_mock("lose=1")), WITHOUT_REST, "--count", "3", "--format", "json");
    assert_contains(expect_success(result).err, "incomplete");
    assert_int_equal(integer_member(last_result(result.out), "compared_dumps"), 2);
}

TEST(rss_past_the_threshold_sets_off_a_dump)
{
    outcome result =
        run_program(WATCH(start_mock("growing")), "--rss", "100kb", "--count", "1", "--format", "json");
    assert_string_equal(text_member(parse_json(expect_success(result).out), "trigger"), "rss");
}

TEST(a_watch_ends_cleanly_at_ctrl_c_and_with_its_process)
{
    child *mock = start_mock("version=10.0.0");
    child *first = child_start(WORDS(WATCH(mock), "--interval", "1h", "--format", "json"));
    child_await(first, "}");
    kill(first->pid, SIGINT);
    expect_success(child_finish(first));

    child *second = child_start(WORDS(WATCH(mock), "--interval", "1h", "--format", "json"));
    child_await(second, "}");
    child_finish(mock);
    assert_contains(expect_success(child_finish(second)).err, "has ended");
}

typedef struct leak_hunt {
    child *service;
    const char *top_suspect;
} leak_hunt;

static bool serve_a_round(void *context, const gcd_watch_round *round,
                          __attribute__((unused)) ep_error *error)
{
    leak_hunt *hunt = context;
    if (round->found && round->found->leaks.suspect_count > 0)
        hunt->top_suspect = text_of("%s", round->found->leaks.suspects[0].type->name);
    child_say(hunt->service, "");
    child_await(hunt->service, "done");
    return true;
}

TEST(a_leak_in_real_dotnet_is_named)
{
    leak_hunt hunt = {start_ready(WORDS(tool_path("dotnet"), dotnet_program("Leaks"), "event-handler")),
                      "none"};
    gcd_collect_options collecting = {.pid = hunt.service->pid};
    gcd_watch_options options = {.schedule = {.interval_ns = 1, .min_interval_ns = 1},
                                 .folder = FOLDER,
                                 .kept_files = 2,
                                 .dump_limit = 4,
                                 .report = serve_a_round,
                                 .context = &hunt};
    ep_error error;
    require_ok(gcd_watch(&collecting, &options, &error), error);
    assert_string_equal(hunt.top_suspect, "Leaks.PriceWidget");
}

TEST_MAIN(CASE(a_suspect_is_printed_when_it_emerges_and_then_only_mentioned),
          CASE(a_steady_process_has_no_suspects_and_only_the_first_and_newest_files_stay),
          CASE(type_names_are_carried_from_dump_to_dump), CASE(an_incomplete_dump_is_not_compared),
          CASE(rss_past_the_threshold_sets_off_a_dump),
          CASE(a_watch_ends_cleanly_at_ctrl_c_and_with_its_process), CASE(a_leak_in_real_dotnet_is_named))
