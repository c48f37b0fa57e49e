/* The walk of a forked copy: what the child may do, and each way in which it can go wrong. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/collect/targets.h"
#include "tests/producer/faults.h"
#include "tests/producer/test_host.h"

enum {
    NODES = 100000
};

/* In memory that the child shares with the test. */
static struct shared_state {
    _Atomic pid_t child;
    atomic_bool released, handler_ran;
    atomic_int open_descriptors;
} * shared;

static void (*in_child)(void *context, gcrt_sink *sink);

static void report_nodes(gcrt_sink *sink, uintptr_t first, uintptr_t last)
{
    for (uintptr_t i = first; i <= last; i++) {
        gcrt_sink_object(sink, AT(16 * i), 8, 16);
        gcrt_sink_edge(sink, i < NODES ? AT(16 * (i + 1)) : NULL, 0);
    }
}

static void report_all(void *context, gcrt_sink *sink)
{
    (void)context;
    report_nodes(sink, 1, NODES);
}

static void walk_forked(void *context, gcrt_sink *sink)
{
    gcrt_sink_root(sink, AT(16), GCRT_ROOT_STACK, 0, 0);
    if (!gcrt_sink_fork(sink, in_child, context))
        report_all(context, sink);
    gcrt_sink_world_restarted(sink);
}

static void unmap_shared(void *memory)
{
    shared = NULL;
    munmap(memory, sizeof *shared);
}

static void start(void (*walk)(void *context, gcrt_sink *sink), uint32_t timeout_ms)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(shared != MAP_FAILED);
    at_test_end(unmap_shared, shared);
    in_child = walk;
    start_walker((gcrt_heap_walker){
        .walk_heap = walk_forked, .flags = GCRT_WALKER_FORKS, .fork_timeout_ms = timeout_ms});
}

static const char *failure_of(stream *dump)
{
    stream_await_close(dump);
    assert_true(dump->status.failed && !dump->seen[EP_GC_END]);
    stream_abandon(dump);
    return dump->reason;
}

static void assert_no_child_is_left(void)
{
    assert_int_equal(waitpid(-1, NULL, WNOHANG | __WALL), -1);
    assert_int_equal(errno, ECHILD);
}

static void assert_next_dump_is_whole(void)
{
    assert_no_child_is_left();
    in_child = report_all;
    assert_int_equal(whole_dump_of(getpid())->status.nodes, NODES);
}

static void wait_halfway(void *context, gcrt_sink *sink)
{
    (void)context;
    for (int fd = 0; fd < 1024; fd++)
        shared->open_descriptors += fcntl(fd, F_GETFD) >= 0;
    report_nodes(sink, 1, NODES / 2);
    shared->child = getpid();
    while (!shared->released)
        usleep(1000);
    report_nodes(sink, NODES / 2 + 1, NODES);
}

static void note_progress(stream *dump, const ep_trace_event *event)
{
    if (event->metadata->heap_event != EP_DUMP_PROGRESS)
        return;
    ep_codec payload = ep_trace_payload(dump->reader, event, SIZE_MAX);
    ep_code_dump_progress(&payload, dump->context);
}

TEST(the_client_hears_of_progress_and_the_pause_leaves_the_walk_out)
{
    start(wait_halfway, 0);
    ep_dump_progress progress = {0};
    stream *dump = stream_asking_for_dump(getpid());
    dump->observe = note_progress;
    dump->context = &progress;
    while (progress.objects < NODES / 2)
        require(stream_await(dump, EP_DUMP_PROGRESS, dump->seen[EP_DUMP_PROGRESS] + 1));
    assert_int_equal(progress.objects, NODES / 2);
    shared->released = true;
    stream_stop(dump);
    assert_true(stream_is_whole(dump));
    assert_int_equal(dump->status.nodes, NODES);
    assert_int_equal(dump->facts.flags, EP_DUMP_FORKED);
    assert_between(dump->status.pause_ns, 1, dump->facts.walk_ns - 250000000);
    assert_no_child_is_left();
}

static void note_handler(int number)
{
    (void)number;
    shared->handler_ran = true;
}

static void note_fork(void)
{
    if (shared)
        shared->handler_ran = true;
}

static void restore_signals(void *unused)
{
    (void)unused;
    (void)signal(SIGCHLD, SIG_DFL);
    (void)signal(SIGUSR1, SIG_DFL);
}

TEST(the_child_runs_no_handler_keeps_only_the_spools_and_is_the_first_to_be_killed_for_memory)
{
    start(wait_halfway, 0);
    at_test_end(restore_signals, NULL);
    pthread_atfork(note_fork, note_fork, note_fork);
    (void)signal(SIGCHLD, note_handler);
    (void)signal(SIGUSR1, note_handler);
    stream *dump = stream_asking_for_dump(getpid());
    await_that(shared->child);

    assert_int_equal(shared->open_descriptors, 2);
    assert_string_equal(read_whole_file(text_of("/proc/%d/oom_score_adj", shared->child), NULL), "1000\n");
    assert_contains(read_whole_file(text_of("/proc/%d/status", shared->child), NULL),
                    "SigCgt:\t0000000000000000");
    kill(shared->child, SIGUSR1);
    kill(shared->child, SIGINT);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1); /* The program's own waiting does not see it. */
    shared->released = true;
    stream_stop(dump);
    assert_true(stream_is_whole(dump));
    assert_false(shared->handler_ran);
}

TEST(a_child_that_hangs_is_killed)
{
    start(wait_halfway, 200);
    assert_contains(failure_of(stream_asking_for_dump(getpid())), "reported nothing for 200 ms");
    gcrt_stop();
    assert_no_child_is_left();
}

TEST(a_child_that_is_killed_fails_the_dump)
{
    start(wait_halfway, 0);
    stream *dump = stream_asking_for_dump(getpid());
    await_that(shared->child);
    kill(shared->child, SIGKILL);
    assert_contains(failure_of(dump), "died of signal 9");
    assert_next_dump_is_whole();
}

TEST(a_child_whose_client_has_gone_is_killed)
{
    start(wait_halfway, UINT32_MAX);
    stream *dump = stream_asking_for_dump(getpid());
    await_that(shared->child);
    stream_abandon(dump);
    await_that(kill(shared->child, 0) != 0);
    assert_next_dump_is_whole();
}

static void crash_halfway(void *context, gcrt_sink *sink)
{
    (void)context;
    report_nodes(sink, 1, NODES / 2);
    __builtin_trap();
}

static void exit_halfway(void *context, gcrt_sink *sink)
{
    (void)context;
    report_nodes(sink, 1, NODES / 2);
    _exit(0);
}

static void give_up(void *context, gcrt_sink *sink)
{
    (void)context;
    gcrt_sink_fail(sink, "the heap is damaged");
    for (;;)
        pause();
}

TEST(a_walk_that_crashes_exits_or_gives_up_never_passes_for_whole)
{
    start(crash_halfway, UINT32_MAX);
    assert_contains(failure_of(stream_asking_for_dump(getpid())), "died of signal");
    in_child = exit_halfway;
    assert_contains(failure_of(stream_asking_for_dump(getpid())), "stopped before its end");
    in_child = give_up;
    assert_string_equal(failure_of(stream_asking_for_dump(getpid())), "the heap is damaged");
    assert_next_dump_is_whole();
}

static void walk_in_own_child(void *context, gcrt_sink *sink)
{
    pid_t child = fork();
    if (child == 0) {
        if (!context || gcrt_sink_is_recording(sink))
            report_all(NULL, sink);
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

TEST(a_host_that_walks_in_a_child_of_its_own_fails_the_dump)
{
    for (int asks_first = 0; asks_first <= 1; asks_first++) {
        start_walker(
            (gcrt_heap_walker){.walk_heap = walk_in_own_child, .context = asks_first ? &asks_first : NULL});
        assert_contains(failure_of(stream_asking_for_dump(getpid())), "the sink belongs to one process");
        gcrt_stop();
    }
}

static void report_on_both_sides(void *context, gcrt_sink *sink)
{
    gcrt_sink_fork(sink, report_all, context);
    gcrt_sink_root(sink, AT(16), GCRT_ROOT_STACK, 0, 0);
}

TEST(a_parent_that_goes_on_reporting_fails_the_dump)
{
    start_walker((gcrt_heap_walker){.walk_heap = report_on_both_sides, .flags = GCRT_WALKER_FORKS});
    assert_contains(failure_of(stream_asking_for_dump(getpid())), "after gcrt_sink_fork");
    assert_no_child_is_left();
}

TEST(the_environment_overrides_the_hosts_choice)
{
    set_variable("GCDUMP_SNAPSHOT", "in-place");
    start(crash_halfway, 0);
    stream *dump = whole_dump_of(getpid());
    assert_int_equal(dump->facts.flags, 0);
    assert_string_equal(dump->note, "");
}

TEST(the_environments_choice_may_have_any_case_and_stray_spaces)
{
    set_variable("GCDUMP_SNAPSHOT", " In-Place\r");
    start(crash_halfway, 0);
    assert_string_equal(whole_dump_of(getpid())->note, "");
}

TEST(an_unknown_choice_leaves_the_hosts_and_each_dump_says_so)
{
    set_variable("GCDUMP_SNAPSHOT", "inplace");
    start(report_all, 0);
    stream *dump = whole_dump_of(getpid());
    assert_int_equal(dump->facts.flags, EP_DUMP_FORKED);
    assert_string_equal(dump->note, "the process ignored GCDUMP_SNAPSHOT=inplace; give fork or in-place");
    assert_contains(
        expect_success(run_gcdump("collect", "-p", text_of("%d", getpid()), "-o", scratch("a.gcdump"))).err,
        "ignored GCDUMP_SNAPSHOT=inplace");
}

TEST(an_unknown_choice_does_not_hide_why_there_was_no_fork)
{
    set_variable("GCDUMP_SNAPSHOT", "yes");
    start_walker((gcrt_heap_walker){.walk_heap = report_all, .flags = GCRT_WALKER_FORKS});
    const char *note = whole_dump_of(getpid())->note;
    assert_contains(note, "ignored GCDUMP_SNAPSHOT=yes");
    assert_contains(note, "walked in place, because ");
}

static bool is_gone(pid_t pid)
{
    outcome state = run_shell("grep -s '^State' /proc/%d/status", pid);
    return state.out_size == 0 || strstr(state.out, "zombie");
}

TEST(the_child_does_not_outlive_a_parent_that_is_killed_exits_or_execs)
{
    const char *const endings[] = {NULL, "exit", "exec"};
    for (size_t i = 0; i < EP_COUNT_OF(endings); i++) {
        child *host = start_ready(WORDS("GCDUMP_SNAPSHOT=fork", "LSAN_OPTIONS=detect_leaks=0",
                                        built("tests/producer/moody-host"), "1000", "hold"));
        stream *dump = stream_asking_for_dump(host->pid);
        require(stream_await(dump, EP_DUMP_PROGRESS, 1));
        pid_t walker = (pid_t)strtol(run_shell("cat /proc/%d/task/*/children", host->pid).out, NULL, 10);
        require(walker > 0 && !is_gone(walker));
        if (endings[i])
            child_say(host, endings[i]);
        else
            kill(host->pid, SIGKILL);
        await_that(is_gone(walker));
    }
}

/* The child inherits the count, so its own calls fail in their turn too. */
TEST(any_allocation_or_descriptor_of_a_forked_dump_may_fail)
{
    test_host *host = host_start_with(
        100, &(gcheap_options){.struct_size = sizeof(gcheap_options), .flags = GCHEAP_FORKED_DUMPS});
    const fault_kind kinds[] = {FAULT_MEMORY, FAULT_RESOURCE, FAULT_SPOOL_WRITE};
    bool child_ran_out = false;
    for (size_t i = 0; i < EP_COUNT_OF(kinds); i++) {
        for (size_t nth = 1, struck = true; struck; nth++) {
            faults_fail_nth(kinds[i], nth);
            stream *dump = stream_asking_for_dump(getpid());
            bool ended = !dump->refusal && stream_await(dump, EP_GC_END, 1);
            struck = faults_clear();
            stream_abandon(dump);
            assert_true(ended ? stream_is_whole(dump) && dump->status.nodes == 100
                              : struck || dump->status.failed);
            child_ran_out |= dump->reason && strstr(dump->reason, "the marks of the forked walk");
            struck |= !ended;
            assert_host_is_well(host);
        }
    }
    assert_true(child_ran_out);
    assert_no_child_is_left();
}

TEST_MAIN(CASE(the_client_hears_of_progress_and_the_pause_leaves_the_walk_out),
          CASE(the_child_runs_no_handler_keeps_only_the_spools_and_is_the_first_to_be_killed_for_memory),
          CASE(a_child_that_hangs_is_killed), CASE(a_child_that_is_killed_fails_the_dump),
          CASE(a_child_whose_client_has_gone_is_killed),
          CASE(a_walk_that_crashes_exits_or_gives_up_never_passes_for_whole),
          CASE(a_host_that_walks_in_a_child_of_its_own_fails_the_dump),
          CASE(a_parent_that_goes_on_reporting_fails_the_dump),
          CASE(the_environment_overrides_the_hosts_choice),
          CASE(the_environments_choice_may_have_any_case_and_stray_spaces),
          CASE(an_unknown_choice_leaves_the_hosts_and_each_dump_says_so),
          CASE(an_unknown_choice_does_not_hide_why_there_was_no_fork),
          CASE(any_allocation_or_descriptor_of_a_forked_dump_may_fail),
          CASE(the_child_does_not_outlive_a_parent_that_is_killed_exits_or_execs))
