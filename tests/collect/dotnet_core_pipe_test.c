/* Collecting without the right to trace: cores through a pipe, and traces that stream. */
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/collect/cgroups.h"
#include "tests/collect/runtimes.h"
#include "tests/collect/targets.h"

#define OUT scratch("out.gcdump")
#define BY_CORE(pid) \
    built("gcdump"), "collect", "-p", text_of("%d", pid), "-o", OUT, "--method", "core", "--max-pause", "5m"

static void check_runs(child *heaps)
{
    child_say(heaps, "");
    child_await(heaps, "collections=");
}

static void check_no_pipe_is_left(void)
{
    assert_string_equal(
        expect_success(run_shell("find '%s' -name '*gcdump-*' -mindepth 1", scratch_folder())).out, "");
}

static int64_t count_in_dump(const char *type)
{
    json_t *report = gcdump_json("report", OUT);
    assert_true(json_is_true(member(report, "complete")));
    return integer_member(find_row(member(report, "types"), "name", type), "count");
}

/* With a temporary folder of 16 MB as the only place to write, and at most this much memory. */
static outcome run_cramped(uint64_t memory_bytes, const char *command)
{
    need_namespaces();
    const char *group = make_cgroup("memory");
    set_cgroup(group, "memory.limit_in_bytes", memory_bytes);
    return run_words(
        IN_CGROUP(group, "unshare", "--mount", "bash", "-o", "pipefail", "-c",
                  text_of("cd '%s' && mkdir -p small && mount -t tmpfs -o size=16m none small && %s",
                          scratch_folder(), command)));
}

TEST(a_process_that_has_dropped_an_assembly_is_dumped_through_a_core_which_is_said)
{
    for (const char *const *version = WORDS("8", "10", "11"); *version; version++) {
        child *program = start_dotnet(*version, dotnet_program("Heaps"), "dropped", "0");
        outcome result =
            expect_success(run_program(WITHOUT_PTRACE, built("gcdump"), "collect", "-p", program->pid_text,
                                       "-o", OUT, "--retries", "2", "--max-pause", "5m"));
        assert_contains(result.err, "print a few lines on the process's standard output");
        assert_string_equal(text_member(gcdump_json("info", OUT), "method"), "core");
        child_say(program, "");
        assert_contains(child_await(program, "collections="), "collections=0 ");
    }
}

TEST(a_core_needs_no_room_of_its_size_even_if_its_buffers_do_not_pack)
{
    child *program = start_dotnet("10", dotnet_program("Heaps"), "random-buffers", "200");
    expect_success(run_gcdump("collect", "-p", program->pid_text, "-o", OUT));
    int64_t buffers = count_in_dump("System.Byte[]");
    outcome result = run_cramped(
        120 * MB,
        text_of("'%s' collect -p %d --method core --max-pause 5m --spool-dir small --force -o - > '%s'",
                built("gcdump"), program->pid, OUT));
    assert_between(expect_success(result).peak_kb, 1, 100 * MB / 1024);
    assert_between(count_in_dump("System.Byte[]"), buffers, buffers + 20);
}

TEST(what_does_not_pack_into_memory_goes_to_the_disk_or_ends_the_core_cleanly)
{
    child *program = start_dotnet("10", dotnet_program("Heaps"), "random-small-buffers", "130");
    const char *command = text_of("'%s' collect -p %d --method core --max-pause 5m -o '%s'", built("gcdump"),
                                  program->pid, OUT);
    assert_contains(
        expect_status(run_cramped(100 * MB, text_of("%s --spool-dir small --force", command)), 1).err,
        "even packed");
    check_runs(program);
    expect_success(run_cramped(100 * MB, command));
    assert_between(count_in_dump("System.Byte[]"), 1700, 2100);
}

/* The first stands beside the process. The second does not see it, and so names the pipe. */
static child *start_collector(const child *program, bool as_sidecar)
{
    if (!as_sidecar)
        return child_start(WORDS(BY_CORE(program->pid)));
    return child_start(WORDS("setpriv", "--bounding-set", "-all", "--inh-caps", "-all", "--regid", "1",
                             "--clear-groups", BY_CORE(program->pid)));
}

TEST(the_process_runs_on_whenever_the_collector_is_killed_or_suspended)
{
    static const int signals[] = {SIGKILL, SIGSTOP, SIGINT};
    need_namespaces();
    child *program = start_dotnet("10", dotnet_program("Heaps"), "objects", "60");
    for (unsigned round = 0; round < 6; round++) {
        child *collector = start_collector(program, round % 2);
        /* Until createdump holds the process, or the dump is over. */
        run_shell("until grep -q '^TracerPid:.[1-9]' /proc/%d/status || grep -q '^State:.Z' /proc/%d/status; "
                  "do sleep 0.002; done; sleep 0.%02u",
                  program->pid, collector->pid, round * 4);
        kill(-collector->pid, signals[round / 2]);
        check_runs(program);
        kill(collector->pid, SIGKILL);
        child_finish(collector);
    }
    expect_success(child_finish(start_collector(program, true)));
    check_no_pipe_is_left();
}

/* Runs the command once createdump holds the process, which is some time before it opens the pipe. */
static child *disturb_named_core(const child *program, const char *command)
{
    child *collector = start_collector(program, true);
    run_shell("collector=%d; until grep -q '^TracerPid:.[1-9]' /proc/%d/status || "
              "grep -q '^State:.Z' /proc/$collector/status; do sleep 0.002; done; "
              "relay=$(grep -ls \"^PPid:.$collector$\" /proc/[0-9]*/status | cut -d/ -f3); %s",
              collector->pid, program->pid, command);
    return collector;
}

TEST(the_process_runs_on_if_the_reader_of_a_named_pipe_is_killed_or_suspended)
{
    need_namespaces();
    child *program = start_dotnet("10", dotnet_program("Heaps"), "objects", "60");
    for (unsigned round = 0; round < 2; round++) {
        child *collector = disturb_named_core(program, round ? "kill -STOP $relay" : "kill -KILL $relay");
        check_runs(program);
        child_finish(collector);
        check_no_pipe_is_left();
    }
}

TEST(the_next_gcdump_frees_a_process_whose_collector_was_killed_with_all_its_children)
{
    need_namespaces();
    child *program = start_dotnet("10", dotnet_program("Heaps"), "objects", "60");
    child_finish(disturb_named_core(program, "kill -STOP $collector; kill -KILL $relay $collector"));
    expect_success(child_finish(start_collector(program, true)));
    check_runs(program);
    check_no_pipe_is_left();
}

TEST(a_core_that_takes_too_long_is_cut_short)
{
    child *program = start_dotnet("10", dotnet_program("Heaps"), "objects", "200");
    outcome result = expect_status(run_program(BY_CORE(program->pid), "--max-pause", "100ms", "--force"), 1);
    assert_contains(result.err, "the process was let go after");
    assert_contains(result.err, "raise --max-pause");
    assert_false(file_exists(OUT));
    check_runs(program);
}

TEST(a_sidecar_that_sees_only_the_socket_takes_a_core_and_says_if_the_process_has_died)
{
    need_namespaces();
    child *program = start_dotnet("10", dotnet_program("Heaps"), "array", "130");
    const char *const *collect =
        WORDS("unshare", "--pid", "--fork", "--mount-proc", built("gcdump"), "collect", "--dport",
              socket_of(program), "-o", OUT, "--max-pause", "5m");
    assert_contains(expect_success(run_words(collect)).err, "from a core");
    assert_between(count_in_dump("System.Object[]"), 1, 1000);
    check_no_pipe_is_left();

    child *collector =
        child_start(WORDS("unshare", "--pid", "--fork", "--mount-proc", built("gcdump"), "collect", "--dport",
                          socket_of(program), "-o", OUT, "--allocations", "1h"));
    run_shell("until [ $(grep -c '%s' /proc/net/unix) -gt 1 ]; do sleep 0.01; done; sleep 0.2",
              socket_of(program));
    kill(program->pid, SIGKILL);
    assert_contains(expect_status(child_finish(collector), 1).err, "(Heaps) ended");
}

TEST(a_sidecar_that_sees_only_the_socket_learns_from_the_gc_that_the_limit_is_near)
{
    need_namespaces();
    for (const char *const *version = WORDS("8", "10"); *version; version++) {
        const char *group = make_cgroup("memory");
        set_cgroup(group, "memory.limit_in_bytes", 256 * MB);
        child *program = start_ready(
            IN_CGROUP(group, dotnet_launcher(*version), dotnet_program("Heaps"), "native", "225"));
        outcome result = run_program("unshare", "--pid", "--fork", "--mount-proc", built("gcdump"), "collect",
                                     "--dport", socket_of(program), "-o", OUT);
        assert_contains(expect_status(result, 1).err, "createdump takes about");
        check_runs(program);
        child_finish(program);
    }
}

/* This plan asks the process nothing. */
static int64_t free_memory_of(const child *program)
{
    return integer_member(gcdump_json("collect", "-p", program->pid_text, "--method", "memory", "--dry-run"),
                          "memory_free_bytes");
}

TEST(a_dry_run_allows_for_what_its_own_questions_cost_the_process)
{
    const char *group = make_cgroup("memory");
    child *program =
        start_ready(IN_CGROUP(group, dotnet_launcher("10"), dotnet_program("Heaps"), "objects", "60"));
    leave_free(group, 50 * MB);
    int64_t before = free_memory_of(program);
    json_t *plan = parse_json(
        expect_success(run_program(WITHOUT_PTRACE, built("gcdump"), "collect", "-p", program->pid_text,
                                   "--trace-only", "--dry-run", "--format", "json"))
            .out);
    assert_string_equal(text_member(plan, "basis"), "the GC's counters");
    assert_true(integer_member(plan, "memory_free_bytes") < (before + free_memory_of(program)) / 2);
}

TEST(as_root_the_pipe_is_made_within_the_root_of_the_process)
{
    need_namespaces();
    require(mkdir(scratch("inner"), 0700) == 0 && symlink(scratch("inner"), scratch("link")) == 0);
    /* Only the process sees a file system there. From our side the folder cannot be written at all. */
    child *shop = start_ready(
        WORDS("unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c",
              text_of("mount -t tmpfs none '%s' && TMPDIR='%s' exec '%s' '%s' " SHOP_OBJECTS,
                      scratch("inner"), scratch("link"), dotnet_launcher("10"), dotnet_program("ShopHeap"))));
    expect_success(run_program("unshare", "--mount", "sh", "-c",
                               "mount -t tmpfs -o ro none \"$0\" && exec \"$@\"", scratch("inner"),
                               BY_CORE(child_of(shop->pid))));
    check_shop_dump(OUT, SHOP_CUSTOMERS);
}

TEST(a_trace_streams_through_a_folder_that_is_far_too_small_for_it)
{
    child *program = start_dotnet("10", dotnet_program("Heaps"), "objects", "60", "--password=hunter2");
    expect_success(run_cramped(
        2048 * MB,
        text_of("'%s' collect -p %d --trace-only --spool-dir small -o - | (sleep 0.5; cat) > out.gcdump",
                built("gcdump"), program->pid)));
    assert_between(count_in_dump("Heaps.Link"), 1000000, 2000000);
    expect_status(run_shell("tr -d '\\0' < '%s' | grep -c hunter2", OUT), 1);
}

TEST(run_becomes_the_command_and_changes_nothing_else)
{
    const char *script = "echo $$; env | grep -v ^_=; grep -E '^Sig(Ign|Blk)' /proc/self/status; cat "
                         "/proc/$$/oom_score_adj; exit 7";
    child *wrapped = child_start(WORDS(built("gcdump"), "run", "--", "sh", "-c", script, "--help"));
    outcome through = expect_status(child_finish(wrapped), 7);
    assert_int_equal(strtol(through.out, NULL, 10), wrapped->pid);
    assert_string_equal(strchr(through.out, '\n'), strchr(run_program("sh", "-c", script).out, '\n'));
    assert_contains(through.err, "trace");
    assert_contains(expect_status(run_gcdump("run", "--", scratch("missing")), 127).err, "cannot run");
    expect_status(run_gcdump("run"), 2);
}

TEST_MAIN(CASE(a_process_that_has_dropped_an_assembly_is_dumped_through_a_core_which_is_said),
          CASE(a_core_needs_no_room_of_its_size_even_if_its_buffers_do_not_pack),
          CASE(what_does_not_pack_into_memory_goes_to_the_disk_or_ends_the_core_cleanly),
          CASE(the_process_runs_on_whenever_the_collector_is_killed_or_suspended),
          CASE(the_process_runs_on_if_the_reader_of_a_named_pipe_is_killed_or_suspended),
          CASE(the_next_gcdump_frees_a_process_whose_collector_was_killed_with_all_its_children),
          CASE(a_sidecar_that_sees_only_the_socket_learns_from_the_gc_that_the_limit_is_near),
          CASE(a_core_that_takes_too_long_is_cut_short),
          CASE(a_sidecar_that_sees_only_the_socket_takes_a_core_and_says_if_the_process_has_died),
          CASE(a_dry_run_allows_for_what_its_own_questions_cost_the_process),
          CASE(as_root_the_pipe_is_made_within_the_root_of_the_process),
          CASE(a_trace_streams_through_a_folder_that_is_far_too_small_for_it),
          CASE(run_becomes_the_command_and_changes_nothing_else))
