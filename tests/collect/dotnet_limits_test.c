/* Collecting from .NET that is close to its limits, in real cgroups. */
#include <signal.h>

#include "tests/collect/cgroups.h"
#include "tests/collect/runtimes.h"
#include "tests/collect/targets.h"

#define OUT scratch("out.gcdump")
#define COLLECT(target) built("gcdump"), "collect", "-p", (target).program->pid_text, "-o", OUT
/* As where we may not trace the process. */
#define BLIND "--method", "events", "--no-names"

typedef struct confined {
    const char *group;
    child *program;
} confined;

static confined start_confined(const char *version, const char *shape, const char *megabytes,
                               uint64_t free_mb)
{
    confined target = {.group = make_cgroup("memory")};
    target.program = start_ready(
        IN_CGROUP(target.group, dotnet_launcher(version), dotnet_program("Heaps"), shape, megabytes));
    leave_free(target.group, free_mb * MB);
    return target;
}

/* It also shows that the process lives. */
static long full_collections(confined target)
{
    child_say(target.program, "");
    return strtol(strchr(child_await(target.program, "collections="), '=') + 1, NULL, 10);
}

static void check_no_kill(confined target)
{
    (void)full_collections(target);
    assert_int_equal(cgroup_figure(target.group, "memory.oom_control", "oom_kill"), 0);
}

static void check_large_collection_is_refused(const char *version, const char *shape)
{
    confined target = start_confined(version, shape, "130", 70);
    long before = full_collections(target);
    const char *refusal = expect_status(run_program(COLLECT(target), BLIND), 1).err;
    assert_contains(refusal, "would likely get the process killed");
    assert_contains(refusal, "array of references");
    assert_int_equal(full_collections(target), before);
}

TEST(one_large_collection_is_refused_without_a_pause)
{
    check_large_collection_is_refused("6", "array");
    check_large_collection_is_refused("8", "array");
    check_large_collection_is_refused("10", "dictionary");
    check_large_collection_is_refused("11", "array");
}

TEST(forcing_that_dump_kills_the_process_which_is_said_first_with_the_cause)
{
    confined target = start_confined("10", "array", "130", 70);
    outcome result = run_program(COLLECT(target), BLIND, "--force");
    assert_true(result.status == 1 || result.status == 3);
    /* After the warning that it is forced. */
    char *said = strchr(result.err, '\n') + 1;
    said[strcspn(said, "\n")] = '\0';
    assert_contains(
        said, text_of("process %d (Heaps) ended during the dump: the kernel killed it for want of memory",
                      target.program->pid));
    expect_status(child_finish(target.program), 128 + SIGKILL);
}

TEST(with_room_for_the_copy_of_its_references_it_survives)
{
    confined target = start_confined("10", "array", "100", 130);
    outcome result = run_program(COLLECT(target), BLIND);
    assert_true(result.status == 0 || result.status == 3);
    check_no_kill(target);
}

TEST(buffers_and_native_memory_are_dumped_close_to_the_limit)
{
    static const char *const cases[][2] = {{"8", "native"}, {"10", "buffers"}, {"11", "small-buffers"}};
    for (size_t i = 0; i < EP_COUNT_OF(cases); i++) {
        confined target = start_confined(cases[i][0], cases[i][1], "200", 64);
        expect_success(run_program(COLLECT(target), BLIND));
        assert_int_equal(integer_member(gcdump_json("info", OUT), "memory_limit_bytes"),
                         cgroup_figure(target.group, "memory.limit_in_bytes", NULL));
        check_no_kill(target);
    }
}

TEST(small_objects_close_to_the_limit_lose_events_at_worst)
{
    confined target = start_confined("10", "objects", "120", 40);
    outcome result = run_program(COLLECT(target), BLIND);
    assert_true(result.status == 0 || result.status == 3);
    assert_contains(result.err, "part of the dump may be lost");
    check_no_kill(target);
}

TEST(even_when_forced_a_collector_with_no_room_to_convert_keeps_the_trace)
{
    const char *group = make_cgroup("memory");
    set_cgroup(group, "memory.limit_in_bytes", 16 * MB);
    confined target = {.program = start_dotnet("10", dotnet_program("ShopHeap"), SHOP_OBJECTS)};
    outcome result = run_words(IN_CGROUP(group, COLLECT(target), BLIND, "--force"));
    assert_contains(expect_status(result, 1).err, text_of("the trace is in %s.nettrace", OUT));
    check_shop_dump(text_of("%s.nettrace", OUT), SHOP_CUSTOMERS);
}

static double estimated_pause(const child *program)
{
    json_t *plan = gcdump_json("collect", "-p", program->pid_text, "--dry-run", BLIND);
    return json_number_value(member(plan, "estimated_pause_seconds"));
}

TEST(a_cpu_quota_lengthens_the_estimated_pause)
{
    const char *group = make_cgroup("cpu");
    child *program =
        start_ready(IN_CGROUP(group, dotnet_launcher("10"), dotnet_program("Heaps"), "objects", "50"));
    double unlimited = estimated_pause(program);
    set_cgroup(group, "cpu.cfs_quota_us", cgroup_figure(group, "cpu.cfs_period_us", NULL) / 10);
    assert_between((uint64_t)(estimated_pause(program) / unlimited), 10, 25);
}

TEST(a_host_of_ours_whose_spool_would_fill_its_cgroup_is_refused)
{
    const char *group = make_cgroup("memory");
    confined target = {group, start_ready(IN_CGROUP(group, "GCDUMP_SPOOL_DIR=/dev/shm",
                                                    built("samples/shop-heap"), "2000000"))};
    leave_free(group, 24 * MB);
    assert_contains(expect_status(run_program(COLLECT(target)), 1).err, "its own spool, which is in memory");
}

static const char *method_taken(const char *const *words)
{
    expect_success(run_words(words));
    return text_member(gcdump_json("info", OUT), "method");
}

TEST(by_default_the_large_collection_is_read_from_memory_from_outside_the_cgroup_and_inside)
{
    confined target = start_confined("10", "array", "130", 100);
    long before = full_collections(target);
    const char *refusal = expect_status(run_program(COLLECT(target), "--method", "events"), 1).err;
    assert_contains(refusal, "its largest object's references");
    assert_contains(refusal, "--method memory");
    assert_string_equal(method_taken(WORDS(COLLECT(target))), "memory");
    assert_string_equal(method_taken(IN_CGROUP(target.group, COLLECT(target))), "memory");
    assert_int_equal(full_collections(target), before);
    check_no_kill(target);
}

TEST(where_the_large_objects_can_be_seen_to_be_buffers_the_events_need_little_room)
{
    confined target = start_confined("10", "buffers", "200", 32);
    assert_string_equal(method_taken(WORDS(COLLECT(target), "--method", "events")), "events");
    check_no_kill(target);
}

/* The burst is over, so at this instant there is room for the whole heap twice. */
TEST(room_is_left_for_the_next_burst_of_a_process_that_has_had_one)
{
    confined target = start_confined("10", "bursts", "200", 290);
    json_t *plan = parse_json(
        expect_success(run_words(IN_CGROUP(target.group, COLLECT(target), "--dry-run", "--format", "json")))
            .out);
    assert_between(integer_member(plan, "memory_burst_bytes"), 190 * MB, 210 * MB);
    assert_between(expect_success(run_words(IN_CGROUP(target.group, COLLECT(target)))).peak_kb, 1,
                   85 * MB / 1024);

    leave_free(target.group, 210 * MB);
    assert_contains(expect_status(run_words(IN_CGROUP(target.group, COLLECT(target))), 1).err, "at its peak");
}

static void remove_file(void *path)
{
    (void)remove(path);
}

TEST(the_collector_backs_off_when_another_takes_the_memory_that_it_planned_with)
{
    confined target = start_confined("10", "objects", "120", 700);
    child *collector = child_start(IN_CGROUP(target.group, COLLECT(target)));
    run_shell("while read -r key kb _ < <(grep RssAnon /proc/%d/status) && ((kb < 30000)); do :; done; kill "
              "-STOP %d",
              collector->pid, collector->pid);
    uint64_t free_bytes = cgroup_figure(target.group, "memory.limit_in_bytes", NULL) -
                          cgroup_figure(target.group, "memory.usage_in_bytes", NULL);
    char *hog = at_test_end(remove_file, text_of("/dev/shm/gcdump-test-%d", collector->pid));
    if (run_words(IN_CGROUP(target.group, "fallocate", "-l",
                            text_of("%ju", (uintmax_t)(free_bytes - 50 * MB)), hog))
            .status != 0)
        skip_because("/dev/shm is too small");
    kill(collector->pid, SIGCONT);
    assert_contains(expect_status(child_finish(collector), 1).err, "backed off");
    check_no_kill(target);
}

/* Root without capabilities can use the socket of a process that has them, but not look into it. */
#define WITHOUT_RIGHTS "setpriv", "--bounding-set", "-all", "--inh-caps", "-all"

TEST(without_the_right_to_trace_the_counters_tell_the_safe_heap_from_the_fatal_one)
{
    confined safe = start_confined("10", "native", "130", 70);
    outcome result =
        expect_success(run_program(WITHOUT_RIGHTS, COLLECT(safe), "--dry-run", "--format", "json"));
    assert_contains(text_member(parse_json(result.out), "basis"), "counters");
    assert_contains(expect_success(run_program(WITHOUT_RIGHTS, COLLECT(safe))).err, "SYS_PTRACE");
    check_no_kill(safe);

    confined fatal = start_confined("10", "array", "130", 70);
    assert_contains(expect_status(run_program(WITHOUT_RIGHTS, COLLECT(fatal)), 1).err, "let gcdump trace it");
    check_no_kill(fatal);
}

TEST_MAIN(CASE(one_large_collection_is_refused_without_a_pause),
          CASE(forcing_that_dump_kills_the_process_which_is_said_first_with_the_cause),
          CASE(with_room_for_the_copy_of_its_references_it_survives),
          CASE(buffers_and_native_memory_are_dumped_close_to_the_limit),
          CASE(small_objects_close_to_the_limit_lose_events_at_worst),
          CASE(even_when_forced_a_collector_with_no_room_to_convert_keeps_the_trace),
          CASE(a_cpu_quota_lengthens_the_estimated_pause),
          CASE(a_host_of_ours_whose_spool_would_fill_its_cgroup_is_refused),
          CASE(by_default_the_large_collection_is_read_from_memory_from_outside_the_cgroup_and_inside),
          CASE(where_the_large_objects_can_be_seen_to_be_buffers_the_events_need_little_room),
          CASE(room_is_left_for_the_next_burst_of_a_process_that_has_had_one),
          CASE(the_collector_backs_off_when_another_takes_the_memory_that_it_planned_with),
          CASE(without_the_right_to_trace_the_counters_tell_the_safe_heap_from_the_fatal_one))
