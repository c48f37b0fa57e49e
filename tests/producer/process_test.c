/* Fork, exec and exit, with and without a dump in progress. */
#include <signal.h>
#include <unistd.h>

#include "eventpipe/events/code_events.h"
#include "eventpipe/ipc/socket.h"
#include "tests/collect/targets.h"
#include "tests/producer/test_host.h"

#define OBJECTS 60000
#define EXIT_STATUS 7
#define EXIT_STATUS_IN_HOOK 8

/* LeakSanitizer cannot check the child of a fork, whose other threads are gone, and ThreadSanitizer would
 * end it for starting new ones. */
#define start_host(...)                                                                                 \
    start_ready(WORDS("LSAN_OPTIONS=detect_leaks=0", "TSAN_OPTIONS=die_after_fork=0:atexit_sleep_ms=0", \
                      built("tests/producer/moody-host"), __VA_ARGS__))

static child *start_plain_host(void)
{
    return start_host(text_of("%d", OBJECTS));
}

/* Gives a host whose walk is halfway through, for this dump. */
static child *start_host_in_mid_dump(stream **dump)
{
    child *host = start_host(text_of("%d", OBJECTS), "hold");
    *dump = stream_asking_for_dump(host->pid);
    child_await(host, "walking");
    return host;
}

static pid_t fork_child(child *host, const char *command)
{
    child_say(host, command);
    return (pid_t)strtol(child_await(host, "child ") + strlen("child "), NULL, 10);
}

static void assert_holds_nothing_of_ours(const char *descriptors)
{
    assert_contains(descriptors, " 2 -> ");
    assert_lacks(descriptors, "socket:");
    assert_lacks(descriptors, "eventfd");
    assert_lacks(descriptors, scratch_folder());
}

TEST(a_child_forked_in_mid_dump_keeps_no_descriptor_and_withholds_no_end_of_stream)
{
    stream *dump;
    child *host = start_host_in_mid_dump(&dump);
    const char *parents = run_program("ls", "-l", text_of("/proc/%d/fd", host->pid)).out;
    assert_contains(parents, scratch_folder());
    pid_t lingering = fork_child(host, "fork");
    assert_holds_nothing_of_ours(run_program("ls", "-l", text_of("/proc/%d/fd", lingering)).out);
    assert_false(file_exists(socket_path_of(lingering)));

    child_say(host, "release");
    stream_stop(dump);
    assert_true(stream_is_whole(dump));
}

TEST(a_spawned_program_inherits_no_descriptor)
{
    stream *dump;
    child *host = start_host_in_mid_dump(&dump);
    child_say(host, "spawn");
    assert_holds_nothing_of_ours(child_await(host, "spawned"));
}

TEST(a_child_that_exits_leaves_its_parents_socket_and_sessions_alone)
{
    stream *dump;
    child *host = start_host_in_mid_dump(&dump);
    child_say(host, "fork-and-exit");
    assert_string_equal(child_await(host, "reaped"), "reaped 0");
    child_say(host, "release");
    stream_stop(dump);
    assert_true(stream_is_whole(dump));
}

TEST(a_child_for_which_no_fork_handler_ran_can_exit_and_leaves_its_parents_server_alone)
{
#ifdef __SANITIZE_THREAD__
    skip_because("ThreadSanitizer does not see such a fork");
#endif
    child *host = start_plain_host();
    child_say(host, "clone-and-exit");
    assert_string_equal(child_await(host, "reaped"), "reaped 0");
    assert_int_equal(whole_dump_of(host->pid)->status.nodes, OBJECTS);
}

TEST(a_child_can_start_again_with_a_socket_and_cookie_of_its_own)
{
#ifdef __SANITIZE_THREAD__
    skip_because("ThreadSanitizer cannot follow threads that are started after a fork");
#endif
    stream *dump;
    child *host = start_host_in_mid_dump(&dump);
    pid_t serving = fork_child(host, "fork-and-serve");
    stream *childs = whole_dump_of(serving);
    assert_int_equal(childs->status.nodes, OBJECTS);
    assert_int_equal(ep_trace_about(childs->reader)->pid, serving);

    const uint8_t *parents_info = ask(host->pid, EP_IPC_PROCESS_INFO).payload.bytes;
    const uint8_t *childs_info = ask(serving, EP_IPC_PROCESS_INFO).payload.bytes;
    assert_memory_not_equal(parents_info + sizeof(uint64_t), childs_info + sizeof(uint64_t),
                            EP_IPC_COOKIE_SIZE);
}

TEST(an_exec_in_mid_dump_cuts_the_stream_and_the_new_program_takes_over_the_socket)
{
    stream *dump;
    child *host = start_host_in_mid_dump(&dump);
    child_say(host, "exec");
    child_await(host, "ready");
    assert_false(stream_await(dump, EP_GC_END, 1));
    child_say(host, "release");
    assert_int_equal(whole_dump_of(host->pid)->status.nodes, OBJECTS);
}

TEST(an_exit_without_a_stop_ends_each_stream_properly_and_removes_the_socket)
{
    child *host = start_plain_host();
    const char *socket = socket_path_of(host->pid);
    stream *idle = stream_with(host->pid, EP_KEYWORD_GC);
    expect_status(child_finish(host), EXIT_STATUS);
    stream_await_close(idle);
    assert_true(idle->ended);
    assert_false(file_exists(socket));
}

TEST(an_exit_from_inside_a_hook_does_not_wait_for_that_hook)
{
    child *host = start_plain_host();
    stream *loads = stream_with(host->pid, EP_KEYWORD_LOADER);
    child_say(host, "load-module");
    expect_status(child_finish(host), EXIT_STATUS_IN_HOOK);
    stream_await_close(loads);
    assert_true(loads->ended);
}

TEST(an_exit_does_not_wait_for_a_walk_and_its_dump_is_never_taken_for_whole)
{
    stream *dump;
    child *host = start_host_in_mid_dump(&dump);
    expect_status(child_finish(host), EXIT_STATUS);
    assert_false(stream_await(dump, EP_GC_END, 1));
    assert_int_equal(dump->seen[EP_GC_START], 1);
    assert_int_not_equal(run_gcdump("convert", dump->path, "-o", scratch("cut.gcdump")).status, 0);
}

TEST(an_exit_gives_up_on_a_client_that_does_not_read_and_its_dump_is_never_taken_for_whole)
{
    child *host = start_plain_host();
    stream *dump = stream_asking_for_dump(host->pid);
    assert_true(stream_await(dump, EP_BULK_NODE, 1));
    expect_status(child_finish(host), EXIT_STATUS);
    assert_false(stream_await(dump, EP_GC_END, 1));
    assert_int_not_equal(run_gcdump("convert", dump->path, "-o", scratch("cut.gcdump")).status, 0);
}

TEST(a_client_that_vanishes_raises_no_sigpipe_in_a_host_that_does_not_ignore_it)
{
    child *host = start_plain_host();
    stream *dump = stream_asking_for_dump(host->pid);
    assert_true(stream_await(dump, EP_BULK_NODE, 1));
    stream_abandon(dump);
    whole_dump_of(host->pid);
    const char *status = read_whole_file(text_of("/proc/%d/status", host->pid), NULL);
    assert_false(strtoull(strstr(status, "SigIgn:") + strlen("SigIgn:"), NULL, 16) >> (SIGPIPE - 1) & 1);
    expect_status(child_finish(host), EXIT_STATUS);
}

TEST(our_threads_take_no_signal_that_is_meant_for_the_host)
{
    child *host = start_plain_host();
    stream_await_events(stream_with(host->pid, EP_KEYWORD_GC), 1);
    ask(host->pid, EP_IPC_PROCESS_INFO);
    const char *masks = expect_success(run_shell("cd /proc/%d/task; cat $(grep -l ^gcdump- */comm | sed "
                                                 "s/comm/status/) | sed -n 's/^SigBlk://p'",
                                                 host->pid))
                            .out;
    for (int thread = 0; thread < 3; thread++) {
        uint64_t blocked = strtoull(masks, (char **)&masks, 16) << 1;
        assert_true(blocked >> SIGINT & blocked >> SIGTERM & blocked >> SIGCHLD & blocked >> SIGPROF & 1);
        assert_false(blocked >> SIGSEGV & 1);
    }
}

TEST(the_spool_avoids_a_tmp_that_lives_in_memory)
{
    need_namespaces();
    if (strstr(run_program("stat", "-f", "-c", "%T", "/var/tmp").out, "tmpfs"))
        skip_because("/var/tmp lives in memory too");
    const char *script = "cd \"$0\" && mount -t tmpfs none /tmp && exec env -u TMPDIR ./moody-host 10 hold";
    child *host = start_ready(WORDS("unshare", "--mount", "sh", "-c", script, built("tests/producer")));
    const char *socket = text_of("/proc/%d/root/tmp%s", host->pid, strrchr(socket_path_of(host->pid), '/'));
    stream_request(wire_adopt(ep_ipc_dial(socket, 0)), EP_IPC_COLLECT_TRACING_2,
                   tracing_of(EP_RUNTIME_PROVIDER, EP_KEYWORDS_HEAP_SNAPSHOT, 5));
    child_await(host, "walking");
    assert_contains(run_program("ls", "-l", text_of("/proc/%d/fd", host->pid)).out, "/var/tmp/#");
}

TEST_MAIN(CASE(a_child_forked_in_mid_dump_keeps_no_descriptor_and_withholds_no_end_of_stream),
          CASE(a_spawned_program_inherits_no_descriptor),
          CASE(a_child_that_exits_leaves_its_parents_socket_and_sessions_alone),
          CASE(a_child_for_which_no_fork_handler_ran_can_exit_and_leaves_its_parents_server_alone),
          CASE(a_child_can_start_again_with_a_socket_and_cookie_of_its_own),
          CASE(an_exec_in_mid_dump_cuts_the_stream_and_the_new_program_takes_over_the_socket),
          CASE(an_exit_without_a_stop_ends_each_stream_properly_and_removes_the_socket),
          CASE(an_exit_from_inside_a_hook_does_not_wait_for_that_hook),
          CASE(an_exit_does_not_wait_for_a_walk_and_its_dump_is_never_taken_for_whole),
          CASE(an_exit_gives_up_on_a_client_that_does_not_read_and_its_dump_is_never_taken_for_whole),
          CASE(a_client_that_vanishes_raises_no_sigpipe_in_a_host_that_does_not_ignore_it),
          CASE(our_threads_take_no_signal_that_is_meant_for_the_host),
          CASE(the_spool_avoids_a_tmp_that_lives_in_memory))
