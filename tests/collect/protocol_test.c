/* What `collect` says to a runtime, and what it makes of one that misbehaves. */
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/ipc/socket.h"
#include "tests/collect/targets.h"

#define OUT scratch("out.gcdump")
#define collect_from(mock, ...) run_gcdump("collect", "-p", (mock)->pid_text, "-o", OUT, __VA_ARGS__)

static void check_requests(child *mock, const char *all)
{
    expect_success(run_gcdump("collect", "-p", mock->pid_text, "--dry-run")); /* It is served after them. */
    const char *requests = child_finish(mock).out;
    assert_string_equal(requests, all);
}

static int64_t things_in(const char *path)
{
    const json_t *row = find_row(member(gcdump_json("report", path), "types"), "name", "Mock.Thing");
    return row ? integer_member(row, "count") : 0;
}

TEST(dotnet_10_gets_a_trigger_once_the_receiver_streams_and_the_trigger_is_stopped_first)
{
    child *mock = start_mock("version=10.0.1");
    expect_success(collect_from(mock, "--sessions", "2"));
    check_requests(mock, "start keywords=0x1180801 blocking=0\nstart keywords=0x800801 blocking=0\n"
                         "stop keywords=0x800801\nstop keywords=0x1180801\n");
    assert_int_equal(things_in(OUT), 100);
}

TEST(an_older_runtime_has_the_receiver_stopped_first_so_that_it_walks_once)
{
    child *mock = start_mock("version=9.0.0");
    expect_success(collect_from(mock, "--sessions", "2"));
    check_requests(mock, "start keywords=0x1180801 blocking=0\nstart keywords=0x800801 blocking=0\n"
                         "stop keywords=0x1180801\nstop keywords=0x800801\n");
}

TEST(dotnet_11_blocks_only_when_asked_to_and_then_with_a_warning)
{
    child *mock = start_mock("version=11.0.0", "blocking");
    assert_lacks(expect_success(collect_from(mock, "-v")).err, "warning");
    assert_contains(expect_success(collect_from(mock, "--buffering", "block")).err, "stays frozen for good");
    check_requests(mock, "start keywords=0x1980001 blocking=0\nstop keywords=0x1980001\n"
                         "start keywords=0x1980001 blocking=1\nstop keywords=0x1980001\n");
}

TEST(a_runtime_that_turns_down_blocking_mode_says_so)
{
    child *mock = start_mock("version=11.0.0-preview.1");
    assert_contains(expect_status(collect_from(mock, "--buffering", "block"), 1).err, "no blocking mode");
    expect_success(collect_from(mock, "-v"));
}

TEST(a_flag_overrides_the_number_of_sessions)
{
    child *mock = start_mock("version=10.0.1");
    expect_success(collect_from(mock, "--sessions", "1"));
    check_requests(mock, "start keywords=0x1980001 blocking=0\nstop keywords=0x1980001\n");
}

TEST(a_dry_run_gives_estimates_and_starts_no_session)
{
    child *mock = start_mock("version=10.0.1");
    json_t *plan = gcdump_json("collect", "-p", mock->pid_text, "-o", OUT, "--dry-run");
    assert_int_equal(integer_member(plan, "sessions"), 1);
    assert_contains(text_member(plan, "effects"), "ends a no-GC region");
    assert_true(json_number_value(member(plan, "estimated_pause_seconds")) > 0);
    assert_true(json_is_null(member(plan, "refusal")));
    assert_false(file_exists(OUT));
    check_requests(mock, "");
}

TEST(a_loss_is_written_marked_and_not_retried)
{
    child *mock = start_mock("version=8.0.0", "lose=1");
    assert_contains(expect_status(collect_from(mock, "-v"), 3).err, "incomplete");
    assert_true(json_is_false(member(gcdump_json("report", OUT), "complete")));
    assert_int_equal(things_in(OUT), 100);
    check_requests(mock, "start keywords=0x1980001 blocking=0\nstop keywords=0x1980001\n");
}

TEST(retries_end_with_the_first_whole_dump_or_when_they_are_used_up)
{
    child *mock = start_mock("lose=4");
    json_t *result =
        parse_json(expect_status(collect_from(mock, "--retries", "1", "--format", "json"), 3).out);
    assert_int_equal(integer_member(result, "attempts"), 2);
    result = parse_json(expect_success(collect_from(mock, "--retries", "9", "--format", "json")).out);
    assert_int_equal(integer_member(result, "attempts"), 3);
    assert_true(json_is_true(member(result, "complete")));
}

TEST(a_process_that_dies_in_mid_dump_leaves_an_incomplete_one)
{
    child *mock = start_mock("fault=vanish");
    const char *said = expect_status(collect_from(mock, "--retries", "1"), 3).err;
    const char *news = text_of("warning: process %d (mock-runtime) ended during the dump: ", mock->pid);
    assert_memory_equal(said, news, strlen(news));
    assert_contains(said, "the kernel did not kill it");
    assert_int_equal(things_in(OUT), 100);
}

TEST(each_fault_of_a_runtime_is_named_and_the_old_file_survives)
{
    static const char *const faults[][2] = {
        {"fault=garbage", "not in .NET's diagnostics protocol"},
        {"fault=refuse", "refused the request"},
        {"fault=fail", "its disk is full"},
        {"fault=empty", "sent no heap dump"},
    };
    write_whole_file(OUT, "old", 3);
    for (size_t i = 0; i < EP_COUNT_OF(faults); i++)
        assert_contains(expect_status(collect_from(start_mock(faults[i][0]), "-v"), 1).err, faults[i][1]);
    assert_string_equal(read_whole_file(OUT, NULL), "old");
}

TEST(silence_times_out_and_so_does_the_total_time)
{
    child *mock = start_mock("fault=silent");
    assert_contains(expect_status(collect_from(mock, "--idle-timeout", "100ms"), 1).err, "--idle-timeout");
    assert_contains(expect_status(collect_from(mock, "-t", "100ms"), 1).err, "raise -t");
    assert_false(file_exists(OUT));
}

TEST(ctrl_c_ends_the_wait_and_leaves_no_file)
{
    child *mock = start_mock("fault=silent");
    child *collector = child_start(WORDS(built("gcdump"), "collect", "-p", mock->pid_text, "-o", OUT));
    child_await(mock, "start keywords=0x1980001");
    kill(collector->pid, SIGINT);
    assert_contains(expect_status(child_finish(collector), 1).err, "interrupted");
    assert_false(file_exists(OUT));
}

TEST(a_bad_path_is_found_before_the_process_is_paused)
{
    child *mock = start_mock("version=10.0.1");
    static const char *const options[] = {"-o", "--keep-trace", "--spool-dir", "--names-from"};
    for (size_t i = 0; i < EP_COUNT_OF(options); i++)
        assert_contains(expect_status(collect_from(mock, options[i], scratch("no/such")), 1).err, "no/such");
    check_requests(mock, "");
}

TEST(missing_type_names_come_from_an_earlier_dump)
{
    child *mock = start_mock("nameless");
    expect_success(collect_from(mock, "-o", scratch("first")));
    assert_contains(expect_success(collect_from(mock, "-v")).err, "--names-from");
    assert_int_equal(things_in(OUT), 0);
    expect_success(collect_from(mock, "--names-from", scratch("first.gcdump")));
    assert_int_equal(things_in(OUT), 100);
}

TEST(the_trace_can_be_kept_beside_the_dump_or_instead_of_it)
{
    child *mock = start_mock("version=10.0.1");
    expect_success(collect_from(mock, "--keep-trace", scratch("kept.nettrace")));
    assert_int_equal(things_in(scratch("kept.nettrace")), 100);
    outcome streamed = expect_success(collect_from(mock, "--trace-only", "-o", "-"));
    assert_memory_equal(streamed.out, "Nettrace", 8);
    write_whole_file(scratch("streamed"), streamed.out, streamed.out_size);
    assert_int_equal(things_in(scratch("streamed")), 100);
}

TEST(the_command_lines_of_the_stock_tool_work)
{
    child *mock = start_mock("version=10.0.1");
    const char *port = text_of("%s,connect", socket_of(mock));
    expect_success(run_gcdump("collect", "--process-id", mock->pid_text, "--output", scratch("a"),
                              "--timeout", "600", "--verbose"));
    expect_success(run_gcdump("collect", "--diagnostic-port", port, "-o", scratch("b.GCDUMP")));
    expect_success(run_gcdump("collect", text_of("--dport=%s", port), "-o", scratch("c.d")));
    expect_success(run_shell(
        "cd '%s' && '%s' collect -p %d && ls a.gcdump b.GCDUMP c.d.gcdump 2???????_??????_%d.gcdump",
        scratch_folder(), built("gcdump"), mock->pid, mock->pid));
    struct stat status;
    require(stat(scratch("a.gcdump"), &status) == 0);
    assert_int_equal(status.st_mode & 0777, 0600);

    assert_contains(expect_status(run_gcdump("collect", "--dsrouter", "android"), 2).err, "dotnet-dsrouter");
    assert_contains(expect_status(run_gcdump("collect"), 2).err, "gcdump ps");
    assert_contains(expect_status(collect_from(mock, "--dport", port), 2).err, "only one of");
}

/* The next three run against the mock alone, which follows the sources of dotnet-dsrouter and .NET's Mono. */

TEST(the_pid_of_a_router_stands_for_the_application_behind_it_however_long_that_walks_in_silence)
{
    child *router = start_mock("router", "mono", "version=9.0.0", "command=/data/app/Phone");
    assert_contains(expect_success(collect_from(router, "-v")).err, "is a router");
    assert_int_equal(things_in(OUT), 100);
    assert_contains(expect_success(run_gcdump("info", OUT)).out, "/data/app/Phone");
    assert_true(
        json_is_null(member(gcdump_json("collect", "-p", router->pid_text, "--dry-run"), "rss_bytes")));
}

TEST(a_router_socket_that_the_process_does_not_serve_is_passed_over)
{
    child *mock = start_mock("version=10.0.1");
    int stale = ep_ipc_listen(scratch(text_of("dotnet-diagnostic-dsrouter-%d-1-socket", mock->pid)), 0);
    assert_lacks(expect_success(collect_from(mock, "-v")).err, "router");
    close(stale);
}

TEST(mono_under_the_file_name_of_coreclr_is_told_by_its_exports_and_waited_for)
{
    const char *library = scratch("libcoreclr.so");
    expect_success(run_shell("echo 'void monovm_initialize(void) {}' | cc -shared -o '%s' -x c -", library));
    child *mock =
        start_ready(WORDS(text_of("LD_PRELOAD=%s", library), "ASAN_OPTIONS=verify_asan_link_order=0",
                          built("tests/collect/mock-runtime"), "mono", "version=8.0.1"));
    assert_contains(expect_success(collect_from(mock, "-v")).err, ".NET 8.0.1 (Mono)");
    assert_int_equal(things_in(OUT), 100);
}

TEST(a_runtime_out_of_sight_that_names_no_assembly_may_be_native_aot_and_is_refused_unless_forced)
{
    expect_success(collect_from(start_mock("version=10.0.1", "command=/app/Shop /app/Shop.dll"), "-v"));
    child *mock = start_mock("version=10.0.1", "command=/app/Shop");
    assert_contains(expect_status(collect_from(mock, "-v"), 1).err, "DOTNET_gcServer=0");
    expect_success(collect_from(mock, "--force"));
}

TEST(the_trace_and_the_dump_cannot_be_one_file_by_any_spelling)
{
    child *mock = start_mock("version=10.0.1");
    require(symlink("out.gcdump", scratch("link")) == 0);
    static const char *const spellings[] = {"./out.gcdump", "link"};
    for (size_t i = 0; i < EP_COUNT_OF(spellings); i++)
        assert_contains(expect_status(collect_from(mock, "--keep-trace", scratch(spellings[i])), 2).err,
                        "would replace the trace");
    check_requests(mock, "");
}

TEST(the_dump_goes_through_a_link_or_to_a_descriptor)
{
    child *mock = start_mock("version=10.0.1");
    require(symlink("real.gcdump", OUT) == 0);
    expect_success(collect_from(mock, "-v"));
    assert_int_equal(things_in(scratch("real.gcdump")), 100);
    expect_success(
        run_shell("'%s' collect -p %d -o /dev/fd/1 > '%s'", built("gcdump"), mock->pid, scratch("by-fd")));
    assert_int_equal(things_in(scratch("by-fd")), 100);
}

TEST(when_the_dump_cannot_be_written_after_the_pause_the_trace_is_kept)
{
    const char *said = expect_status(collect_from(start_mock("version=10.0.1"), "-o", "/dev/full"), 1).err;
    const char *path = expect_success(run_shell("printf %%s '%s'/*.nettrace", scratch_folder())).out;
    assert_contains(said, "No space left");
    assert_contains(said, text_of("the trace is in %s", path));
    assert_int_equal(things_in(path), 100);
}

TEST_MAIN(CASE(dotnet_10_gets_a_trigger_once_the_receiver_streams_and_the_trigger_is_stopped_first),
          CASE(an_older_runtime_has_the_receiver_stopped_first_so_that_it_walks_once),
          CASE(dotnet_11_blocks_only_when_asked_to_and_then_with_a_warning),
          CASE(a_runtime_that_turns_down_blocking_mode_says_so),
          CASE(a_flag_overrides_the_number_of_sessions),
          CASE(a_dry_run_gives_estimates_and_starts_no_session),
          CASE(a_loss_is_written_marked_and_not_retried),
          CASE(retries_end_with_the_first_whole_dump_or_when_they_are_used_up),
          CASE(a_process_that_dies_in_mid_dump_leaves_an_incomplete_one),
          CASE(each_fault_of_a_runtime_is_named_and_the_old_file_survives),
          CASE(silence_times_out_and_so_does_the_total_time), CASE(ctrl_c_ends_the_wait_and_leaves_no_file),
          CASE(a_bad_path_is_found_before_the_process_is_paused),
          CASE(missing_type_names_come_from_an_earlier_dump),
          CASE(the_trace_can_be_kept_beside_the_dump_or_instead_of_it),
          CASE(the_command_lines_of_the_stock_tool_work),
          CASE(the_pid_of_a_router_stands_for_the_application_behind_it_however_long_that_walks_in_silence),
          CASE(a_router_socket_that_the_process_does_not_serve_is_passed_over),
          CASE(mono_under_the_file_name_of_coreclr_is_told_by_its_exports_and_waited_for),
          CASE(a_runtime_out_of_sight_that_names_no_assembly_may_be_native_aot_and_is_refused_unless_forced),
          CASE(the_trace_and_the_dump_cannot_be_one_file_by_any_spelling),
          CASE(the_dump_goes_through_a_link_or_to_a_descriptor),
          CASE(when_the_dump_cannot_be_written_after_the_pause_the_trace_is_kept))
