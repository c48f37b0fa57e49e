/* Real .NET on arm64, read by the static build in a restricted pod. `make lab-arm64` runs this on every
 * version (LAB_VERSIONS) and with both sizes of page. */
#include "gcdump/heap/parts.h"
#include "tests/collect/targets.h"
#include "tests/files/graphs.h"
#include "tests/lab/lab.h"
#include "tests/memory/rooted.h"

#define BY(method) "--method", method, PATIENT

static void on_each_version(void (*check)(const char *version))
{
    const char *chosen = getenv("LAB_VERSIONS");
    char *versions = text_of("%s", chosen ? chosen : "10");
    for (const char *version; (version = strsep(&versions, " "));) {
        print_message(".NET %s\n", version);
        check(version);
    }
}

#define TEST_VERSIONS(name)                     \
    static void name##_on(const char *version); \
    TEST(name)                                  \
    {                                           \
        on_each_version(name##_on);             \
    }                                           \
    static void name##_on(const char *version)

#define start_on_arm64(version, ...)                                                                      \
    start_pod(text_of("net%s", version), "--dotnet", version, "--memory", "1G", "--disk", "--", "gcdump", \
              "run", "--", "dotnet", __VA_ARGS__)

/* The machine that runs the tests stands for what is right, since other tests hold it to the runtime's own
 * word. */
static void check_same_answer(const char *dump, const char *reference, const char *query, size_t least_rows)
{
    json_t *ours = member(gcdump_json("query", dump, query), "rows");
    json_t *theirs = member(gcdump_json("query", reference, query), "rows");
    assert_true(json_array_size(theirs) >= least_rows);
    for (size_t i = 0; i < json_array_size(ours) || i < json_array_size(theirs); i++)
        if (!json_equal(json_array_get(ours, i), json_array_get(theirs, i)))
            test_fail("on arm64: %s\nhere: %s", json_dumps(json_array_get(ours, i), 0),
                      json_dumps(json_array_get(theirs, i), 0));
}

static const char *collect_here(const child *program, const char *method)
{
    const char *path = scratch(text_of("%d-%s.gcdump", program->pid, method));
    expect_success(run_gcdump("collect", "-p", program->pid_text, BY(method), "-o", path));
    return path;
}

/* Copies the files that a process maps to the folder, by their paths. */
#define COPY_MAPPED_FILES                                                                          \
    "mkdir -p %2$s; grep -o ' /.*\\.\\(so\\|dll\\)$' /proc/%1$s/maps | sort -u | xargs tar -cf - " \
    "2>/dev/null | tar -xf - -C %2$s"

TEST_VERSIONS(every_method_finds_what_was_planted_and_a_core_opens_here)
{
    const char *pod = start_on_arm64(version, "/opt/Rooted/Rooted.dll");
    check_planted(load_heap(collect_from_pod(pod, BY("memory"))), 0);

    const char *pid = pid_of_pod(pod), *flavour = getenv("LAB_FLAVOUR");
    assert_contains(on_node("grep -m1 KernelPageSize /proc/%s/smaps", pid),
                    flavour && strstr(flavour, "16k") ? " 16 kB" : " 4 kB");
    on_node("/dotnet/%s/shared/*/*/createdump --withheap --name /data/core %s; mv /data/core /share", version,
            pid);
    on_node(COPY_MAPPED_FILES, pid, "/share/arm64");
    const char *converted = scratch(text_of("%s.gcdump", version));
    expect_success(run_gcdump("convert", shared("core"), "--sysroot", shared("arm64"), "-o", converted));
    check_planted(load_heap(converted), 0);

    check_planted(load_heap(collect_from_pod(pod, BY("events"))), 0);
    /* Last and forced, since it ends what `gcdump run` allowed. */
    check_planted(load_heap(collect_from_pod(pod, BY("core"), "--force")), 0);
    assert_string_equal(ask_pod(pod, "check"), "chain intact");
}

TEST_VERSIONS(a_core_from_here_opens_there)
{
    const char *core = shared("core");
    child *program = start_dotnet(version, ROOTED);
    expect_success(run_program("mv", take_core(program, "--withheap"), core));
    expect_success(run_shell(COPY_MAPPED_FILES, program->pid_text, shared("here")));
    on_node("mv core /data; gcdump convert /data/core --sysroot here -o %s.gcdump; rm /data/core", version);
    check_planted(load_heap(shared(text_of("%s.gcdump", version))), 0);
}

TEST_VERSIONS(fields_statics_and_delegates_have_the_same_names)
{
    static const char *const queries[] = {
        "SELECT DISTINCT s.type, field, t.type FROM refs JOIN objects s ON s.id = source JOIN objects t ON "
        "t.id = target "
        "WHERE t.type LIKE 'Planted.%' AND field IS NOT NULL ORDER BY 1, 2, 3",
        "SELECT DISTINCT owner, field, type FROM roots JOIN objects ON id = object "
        "WHERE type LIKE '%Planted.%' AND field IS NOT NULL ORDER BY 1, 2, 3",
        "SELECT DISTINCT method FROM objects WHERE method LIKE 'Planted.%' OR method LIKE 'System.String.%' "
        "ORDER BY 1",
    };
    const char *pod = start_on_arm64(version, "/opt/Named/Named.dll");
    child *program = start_dotnet(version, dotnet_program("Named"));
    for (const char *const *method = WORDS("memory", "events"); *method; method++) {
        const char *dump = collect_from_pod(pod, BY(*method)), *reference = collect_here(program, *method);
        for (size_t i = 0; i < EP_COUNT_OF(queries); i++)
            check_same_answer(dump, reference, queries[i], 3);
    }
}

TEST_VERSIONS(plugins_interop_and_deep_stacks_keep_the_same_objects)
{
#define SCENES "plugins", "frames", "collect", "interop", "deep"
    const char *dump =
        collect_from_pod(start_on_arm64(version, "/opt/Exact/Exact.dll", SCENES), BY("memory"));
    const char *reference = collect_here(start_dotnet(version, EXACT, SCENES), "memory");
    check_same_answer(dump, reference,
                      "SELECT name, count FROM types WHERE name LIKE 'Exact.%' AND count >= 20 ORDER BY 1",
                      8);
    check_same_answer(dump, reference,
                      "SELECT DISTINCT name, type FROM roots JOIN objects ON id = object "
                      "WHERE type = 'Exact.InRecursion' ORDER BY 1",
                      1);
}

static void free_native(void *native)
{
    gcd_native_free(native);
}

TEST_VERSIONS(the_blocks_that_nothing_points_to_are_found_in_malloc)
{
    const uint64_t lost = 1000 * 12000 + 4 * (2 << 20) + 5000 * 52;
    const char *pod = start_on_arm64(version, "/opt/Memory/Memory.dll", "lost-blocks");
    gcd_native *native = at_test_end(free_native, test_memory(sizeof *native));
    ep_error error;
    require_ok(gcd_native_read(&load_heap(collect_from_pod(pod, BY("memory")))->graph, native, &error),
               error);
    assert_string_equal(native->remark, "");
    assert_int_equal(native->detail, GCD_NATIVE_UNREFERENCED);
    /* A stale word may keep one of the large blocks. */
    assert_between(gcd_native_bytes_of_kind(native, GCD_NATIVE_OF_NOBODY), lost - (3 << 20),
                   lost + (1 << 20));
}

TEST(the_built_in_heap_is_dumped_by_the_stock_tool_and_by_ours)
{
    const char *pod = start_pod("shop", "--env", "LD_LIBRARY_PATH=/opt/samples", "--",
                                "/opt/samples/shop-heap", SHOP_OBJECTS);
    check_shop_dump(collect_from_pod(pod, PATIENT), SHOP_CUSTOMERS);
    outcome stock = expect_success(in_pod(pod, "dotnet", "/opt/stock/dotnet-gcdump.dll", "collect", "-p", "1",
                                          "-t", "300", "-o", "/tmp/stock.gcdump"));
    assert_contains(stock.out, "Finished writing");
    on_node("cp /run/pods/shop/tmp/stock.gcdump .");
    json_t *rows =
        member(gcdump_json("query", shared("stock.gcdump"), "SELECT name, count FROM types"), "rows");
    assert_int_equal(integer_member(find_row(rows, "name", "Shop.Line"), "count"), 9 * SHOP_CUSTOMERS);
    assert_contains(ask_pod(pod, ""), "pause_ms=");
}

LAB_MAIN("arm64",
         WORDS("build/dotnet/Exact", "build/dotnet/Memory", "build/dotnet/Named", "build/dotnet/Rooted",
               "build/arm64/samples", "build/arm64/stock"),
         CASE(every_method_finds_what_was_planted_and_a_core_opens_here), CASE(a_core_from_here_opens_there),
         CASE(fields_statics_and_delegates_have_the_same_names),
         CASE(plugins_interop_and_deep_stacks_keep_the_same_objects),
         CASE(the_blocks_that_nothing_points_to_are_found_in_malloc),
         CASE(the_built_in_heap_is_dumped_by_the_stock_tool_and_by_ours))
