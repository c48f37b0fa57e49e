/* In containers every process is number 1, and a trace or a core holds no host and no start time. */
#include "tests/collect/runtimes.h"
#include "tests/collect/targets.h"

static const char *start_as_number_one(const char *objects)
{
    need_namespaces();
    child *container = start_ready(WORDS("unshare", "--pid", "--fork", "--mount-proc", "--kill-child",
                                         dotnet_launcher("10"), dotnet_program("ShopHeap"), objects));
    return text_of("%d", child_of(container->pid));
}

static const char *trace_of(const char *pid, const char *name)
{
    expect_success(run_gcdump("collect", "-p", pid, "--trace-only", "-o", scratch(name)));
    return scratch(name);
}

static const char *core_of(const char *pid, const char *name)
{
    const char *script = "runtime=$(grep -om1 '/.*/libcoreclr.so' /proc/1/maps)\n"
                         "exec \"${runtime%/*}/createdump\" --withheap --name \"$0\" 1";
    expect_success(
        run_program("nsenter", "--target", pid, "--pid", "--mount", "sh", "-c", script, scratch(name)));
    return scratch(name);
}

static const char *converted(const char *path)
{
    const char *dump = text_of("%s.gcdump", path);
    expect_success(run_gcdump("convert", path, "-o", dump));
    return dump;
}

static int64_t processes_in(const char *one, const char *other)
{
    return integer_member(gcdump_json("leaks", one, other), "processes");
}

TEST(no_trend_is_drawn_across_the_traces_or_cores_of_two_containers)
{
    const char *small = start_as_number_one(SHOP_OBJECTS), *large = start_as_number_one("92000");
    const char *first = trace_of(small, "1.nettrace"), *again = trace_of(small, "2.nettrace");
    const char *other = trace_of(large, "3.nettrace"), *core = core_of(large, "core");
    assert_int_equal(processes_in(first, again), 1);
    assert_int_equal(processes_in(first, other), 2);
    assert_int_equal(processes_in(converted(first), converted(other)), 2);
    assert_int_equal(processes_in(other, core), 1);
    assert_contains(expect_status(run_gcdump("leaks", first, core), 1).err, "are of different processes");
    assert_int_equal(processes_in(first, converted(core)), 2);
}

TEST_MAIN(CASE(no_trend_is_drawn_across_the_traces_or_cores_of_two_containers))
