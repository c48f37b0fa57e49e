/* The pod that users have: not root, no right to trace, cgroup v2 with memory.oom.group, and a small /tmp. A
 * pod that still answers has lost no process, since the kernel kills all of them or none. `make lab-matrix`
 * has more cases. */
#include "tests/lab/lab.h"

#define HEAPS "dotnet", "/opt/Heaps/Heaps.dll"
#define HIDDEN_LIMIT "../memory.max"
#define VISIBLE_LIMIT "memory.max"

static void check_alive(const char *pod)
{
    assert_contains(ask_pod(pod, "check"), "collections=");
}

static void check_whole(const char *dump, const char *method)
{
    json_t *facts = gcdump_json("info", dump);
    assert_true(json_is_true(member(facts, "complete")));
    assert_string_equal(text_member(facts, "method"), method);
}

TEST(a_large_array_under_a_hidden_limit_is_not_walked_by_the_runtime)
{
    const char *pod = start_pod("app", "--memory", "max", "--disk", "--", HEAPS, "array", "160");
    leave_in_pod(pod, HIDDEN_LIMIT, 120);

    const char *sidecar = start_pod("sidecar", "--beside", pod, "--", "sh", "-c", "echo ready; read line");
    outcome by_socket = in_pod(
        sidecar, "sh", "-c",
        "gcdump collect --diagnostic-port /tmp/dotnet-diagnostic-1-*-socket --max-pause 5m -o - >/dev/null");
    check_alive(pod);
    if (by_socket.status != 0)
        assert_contains(expect_status(by_socket, 1).err, "is free");

    check_whole(collect_from_pod(pod, PATIENT, "--spool-dir", "/data"), "core");
    assert_contains(ask_pod(pod, "check"), "collections=0");
}

TEST(a_command_on_a_file_stays_within_a_limit_that_it_sees_and_one_that_it_does_not)
{
    const char *pod =
        start_pod("app", "--memory", "max", "--disk", "--", "gcdump", "run", "--", HEAPS, "objects", "64");
    outcome collected =
        expect_success(in_pod(pod, "gcdump", "collect", "-p", "1", PATIENT, "-o", "/data/a.gcdump"));
    assert_contains(collected.err, "from its memory");
    for (const char *const *limit = WORDS(VISIBLE_LIMIT, HIDDEN_LIMIT); *limit; limit++) {
        leave_in_pod(pod, *limit, 30);
        outcome refused = in_pod(pod, "gcdump", "leaks", "/data/a.gcdump");
        check_alive(pod);
        assert_contains(expect_status(refused, 1).err,
                        **limit == '.' ? "under a hidden limit of" : "the cgroup's limit of");
        leave_in_pod(pod, *limit, 280);
        assert_contains(expect_success(in_pod(pod, "gcdump", "report", "/data/a.gcdump")).out, "Heaps.Link");
        expect_success(run_program("pod", "set", pod, *limit, "max"));
    }
}

static json_t *roots_plan_for_core(const char *pod)
{
    return parse_json(
        on_node("/opt/gcdump collect -p %s --method core --dry-run --format json -o /data/a.gcdump",
                pid_of_pod(pod)));
}

TEST(root_does_not_end_the_permission_of_gcdump_run)
{
    const char *opened = start_pod("app", "--", "gcdump", "run", "--", HEAPS, "objects", "1");
    assert_string_equal(text_member(roots_plan_for_core(opened), "refusal_cause"), "side_effect");
    const char *closed = start_pod("other", "--", HEAPS, "objects", "1");
    assert_true(json_is_null(member(roots_plan_for_core(closed), "refusal")));
}

TEST(a_service_that_has_peaks_keeps_the_room_for_them)
{
    const char *pod = start_pod("app", "--memory", "300M", "--tmp", "overlay", "--", "gcdump", "run", "--",
                                HEAPS, "bursting", "130");
    check_whole(collect_from_pod(pod, PATIENT), "memory");
    check_alive(pod);
}

TEST(no_option_but_the_method_risks_a_process_that_has_dropped_an_assembly)
{
    const char *pod = start_pod("app", "--dotnet", "8", "--", HEAPS, "dropped", "0");
    assert_contains(
        expect_status(in_pod(pod, "gcdump", "collect", "-p", "1", "--trace-only", "-o", "-"), 1).err,
        "--method");
    check_whole(collect_from_pod(pod, PATIENT, "--retries", "1", "--buffer-size", "16MB"), "core");
    assert_contains(ask_pod(pod, "check"), "collections=0");
}

TEST(a_trace_larger_than_tmp_is_streamed)
{
    const char *pod = start_pod("app", "--tmp", "1M", "--", HEAPS, "objects", "16");
    size_t size;
    const char *trace = collect_from_pod(pod, PATIENT, "--trace-only");
    read_whole_file(trace, &size);
    assert_true(size > 2 << 20);
    check_whole(trace, "events");
}

/* Only time is faked: in place of waiting, the service does a step of its work. */
TEST(the_guides_recipe_names_the_leak)
{
    start_pod("shop", "--", "dotnet", "/opt/Memory/Memory.dll", "live");
    const char *recipe =
        expect_success(run_program("sed", "-n", "/^## In Kubernetes/,/^## In CI/{/^```sh/,/^```$/{/^```/!p}}",
                                   "docs/finding-a-leak.md"))
            .out;
    assert_contains(recipe, "kubectl cp");
    outcome followed = run_shell("set -e; cd '%s'; ln -s '%s' build; PATH=$PWD/build:$PATH\n"
                                 "sleep() { pod say shop step; }\n%s",
                                 scratch_folder(), built(""), recipe);
    assert_contains(expect_success(followed).out, "1 suspect grew");
    assert_contains(followed.out, "Managed.");
}

LAB_MAIN("amd64", WORDS("build/dotnet/Heaps", "build/dotnet/Memory"),
         CASE(a_large_array_under_a_hidden_limit_is_not_walked_by_the_runtime),
         CASE(a_command_on_a_file_stays_within_a_limit_that_it_sees_and_one_that_it_does_not),
         CASE(root_does_not_end_the_permission_of_gcdump_run),
         CASE(a_service_that_has_peaks_keeps_the_room_for_them),
         CASE(no_option_but_the_method_risks_a_process_that_has_dropped_an_assembly),
         CASE(a_trace_larger_than_tmp_is_streamed), CASE(the_guides_recipe_names_the_leak))
