/* Cores of .NET processes, as each tool writes them. */
#include <unistd.h>

#include "tests/collect/targets.h"
#include "tests/memory/rooted.h"

#define SMALL_HEAP "DOTNET_GCHeapHardLimit=4000000"

static const char *core_after(const char *version, const char *order)
{
    const char *core = scratch(text_of("%s.core", order));
    child *program = start_dotnet(version, SMALL_HEAP, "DOTNET_DbgEnableMiniDump=1",
                                  text_of("DOTNET_DbgMiniDumpName=%s", core), ROOTED);
    child_say(program, order);
    child_finish(program);
    return core;
}

static void a_crash_leaves_a_core_with_what_the_stacks_held(const char *version)
{
    check_planted(load_heap(core_after(version, "failfast")), 0);
    check_planted(load_heap(core_after(version, "crash")), 11);

    const char *core = core_after(version, "oom");
    const gcd_heap *heap = load_heap(core);
    check_planted(heap, 0);
    assert_between(heap->facts.gc.generations[3].live_bytes, 40000000, 64 << 20);
    assert_contains(heap->facts.gc.out_of_memory, "allocating 1,000,0");
    assert_contains(expect_success(run_gcdump("info", core)).out, heap->facts.gc.out_of_memory);
    assert_contains(expect_success(run_gcdump("report", core)).out, heap->facts.gc.out_of_memory);
}
TEST_EACH_RUNTIME(a_crash_leaves_a_core_with_what_the_stacks_held)

TEST(a_stack_that_overflowed_is_still_scanned)
{
    check_planted(load_heap(core_after("10", "overflow")), 11);
}

static uint64_t next_number(char **text)
{
    return strtoull(*text, text, 16);
}

/* Beyond the exact roots we keep all frozen objects, and what stale words on stacks hold. */
static void the_compilers_heap_is_as_clrmd_sees_it(const char *version)
{
    const char *core = take_core(start_dotnet(version, dotnet_program("Named"), "compile"), "--withheap");
    char *said = expect_success(run_program(tool_path("dotnet"), dotnet_program("CoreOracle"), core)).out;
    const gcd_heap *heap = load_heap(core);
    const gcd_graph *graph = &heap->graph;
    const uint8_t *generations = gcd_find_byte_column(&graph->columns, GCD_COLUMN_GENERATION);
    assert_int_equal(heap->facts.verdict.completeness, GCD_COMPLETE);
    assert_int_equal(heap->facts.verdict.unnamed_types, 0);
    const uint64_t empty_string = 22; /* As the runtime says. ClrMD makes it 24. */
    assert_int_equal(heap->facts.gc.heap_bytes - heap->facts.gc.free_bytes + 2, next_number(&said));
    uint64_t free_bytes = next_number(&said); /* We add the threads' allocation contexts. */
    assert_between(heap->facts.gc.free_bytes, free_bytes, free_bytes + heap->facts.process.threads * 8500);

    ep_id_map nodes = {0};
    uint64_t ours = 0, theirs = 0;
    const uint64_t frozen = 5;
    for (gcd_node node = 0; node < graph->node_count; node++) {
        require(ep_id_map_add(&nodes, graph->addresses[node], node));
        ours += gcd_node_is_object(graph, node) && generations[node] != frozen + 1;
    }
    for (uint64_t address; (address = next_number(&said));) {
        const uint64_t *found = ep_id_map_find(&nodes, address);
        if (!found)
            test_fail("the live object at %jx is missing", (uintmax_t)address);
        gcd_node node = (gcd_node)*found;
        uint64_t method_table = next_number(&said), id = gcd_node_type(graph, node)->id;
        assert_int_equal(id ? id : method_table, method_table);
        uint64_t size = gcd_node_size(graph, node);
        assert_int_equal(size == empty_string ? size + 2 : size, next_number(&said));
        assert_int_equal(generations[node] - 1, next_number(&said));
        theirs += generations[node] != frozen + 1;
    }
    ep_id_map_free(&nodes);
    printf("%ju live objects, and %ju by ClrMD\n", (uintmax_t)ours, (uintmax_t)theirs);
    assert_true(theirs > 30000);
    assert_between(ours, theirs, theirs + theirs / 30);
}
TEST_EACH_RUNTIME(the_compilers_heap_is_as_clrmd_sees_it)

TEST(every_command_takes_a_core_and_convert_keeps_no_values)
{
    child *program = start_dotnet("10", ROOTED);
    const char *core = scratch("full.core"), *dump = scratch("full.gcdump");
    expect_success(run_program(tool_path("dotnet-dump"), "collect", "-p", program->pid_text, "--type", "Full",
                               "-o", core));
    assert_contains(expect_success(run_gcdump("paths", core, "--type", "InHandle")).out, "strong Handles");
    assert_contains(expect_success(run_gcdump("tree", core)).out, "Rooted.InStatic");
    expect_success(run_gcdump("html", core, "-o", scratch("core.html")));
    expect_success(run_gcdump("convert", core, "-o", dump));
    expect_success(run_gcdump("diff", core, dump));
    check_planted(load_heap(dump), 0);
    assert_contains(expect_success(run_program(tool_path("dotnet-gcdump"), "report", dump)).out,
                    "Rooted.InStatic");

    size_t size, core_size;
    const char secret[] = "a\0s\0 \0o\0r\0d\0e\0r\0e\0d", *bytes = read_whole_file(dump, &size);
    const char *core_bytes = read_whole_file(core, &core_size);
    assert_non_null(memmem(core_bytes, core_size, secret, sizeof secret - 1));
    assert_null(memmem(bytes, size, secret, sizeof secret - 1));
    assert_null(memmem(bytes, size, "as ordered", strlen("as ordered")));
    assert_between(size, 1, core_size / 100);
}

TEST(a_packed_core_is_read_too)
{
    const char *core = take_core(start_dotnet("10", ROOTED), "--withheap");
    expect_success(run_program("gzip", "-1", core));
    check_planted(load_heap(text_of("%s.gz", core)), 0);
}

/* Runs a copy of Rooted on a copy of .NET 11, both of which the test can take away. */
static child *start_movable(void)
{
    expect_success(run_shell(
        "cd '%s' && mkdir -p root/shared root/app && from=$(dirname '%s') && "
        "cp -r $from/dotnet $from/host root && cp -r $from/shared/Microsoft.NETCore.App root/shared",
        scratch_folder(), dotnet_launcher("11")));
    expect_success(run_shell("cp $(dirname '%s')/* '%s'", ROOTED, scratch("root/app")));
    return start_ready(WORDS(
        SMALL_HEAP, "bash", "-c",
        text_of("cd '%s'; ulimit -c $(ulimit -Hc); exec root/dotnet root/app/Rooted.dll", scratch_folder())));
}

static void check_sysroot_supplies_files(const char *core, const char *first_missing)
{
    const char *sysroot = scratch("sysroot");
    expect_success(run_shell("cd '%s' && mkdir -p sysroot$PWD && mv root/app sysroot", scratch_folder()));
    const char *warning = expect_success(run_gcdump("info", core)).err;
    assert_contains(warning, "app/Rooted.dll is missing");
    assert_contains(warning, "--sysroot");
    assert_int_equal(
        integer_member(gcdump_json("info", core, "--sysroot", scratch("sysroot/app")), "unnamed_types"), 0);

    expect_success(run_shell("cd '%s' && mv sysroot/app root && mv root sysroot$PWD", scratch_folder()));
    assert_contains(expect_status(run_gcdump("info", core), 1).err, text_of("%s is missing", first_missing));
    expect_success(run_gcdump("convert", core, "--sysroot", sysroot, "-o", scratch("out.gcdump")));
    check_planted(load_heap(scratch("out.gcdump")), strstr(core, "gcore") ? 0 : 11);
}

TEST(a_core_of_gcore_needs_its_assemblies_and_names_those_that_are_missing)
{
    child *program = start_movable();
    expect_success(run_program(tool_path("gcore"), "-o", scratch("gcore"), program->pid_text));
    child_finish(program);
    /* Which of the framework's assemblies are named first depends on where they were mapped. */
    check_sysroot_supplies_files(text_of("%s.%d", scratch("gcore"), program->pid), ".dll");

    /* The core has kept no byte of the file to compare. */
    expect_success(
        run_shell("cp '%s' $(find '%s' -name Rooted.dll)", dotnet_program("Exact"), scratch("sysroot")));
    outcome report = expect_success(run_gcdump("report", text_of("%s.%d", scratch("gcore"), program->pid),
                                               "--sysroot", scratch("sysroot"), "--top", "9999"));
    assert_contains(report.err, "Rooted.dll is another build");
    assert_contains(report.out, "UNKNOWN 0x");
    assert_lacks(report.out, "Exact.");
}

TEST(a_core_of_the_kernel_needs_the_runtime_of_the_same_build)
{
    if (strcmp(expect_success(run_shell("cat /proc/sys/kernel/core_pattern; ulimit -Hc")).out,
               "core\nunlimited\n") != 0)
        skip_because("this machine does not write cores to the current folder");
    child *program = start_movable();
    child_say(program, "crash");
    child_finish(program);
    const char *core =
        file_exists(scratch("core")) ? scratch("core") : scratch(text_of("core.%d", program->pid));
    check_sysroot_supplies_files(core, "libcoreclr.so");

    expect_success(run_shell("cp $(dirname '%s')/shared/Microsoft.NETCore.App/*/libcoreclr.so '%s'",
                             dotnet_launcher("9"), scratch_folder()));
    assert_contains(expect_status(run_gcdump("info", core, "--sysroot", scratch_folder()), 1).err,
                    "libcoreclr.so is another build");
}

static void check_refused(const char *path, const char *cause)
{
    assert_contains(expect_status(run_gcdump("convert", path, "-o", scratch("out.gcdump")), 1).err, cause);
    assert_false(file_exists(scratch("out.gcdump")));
}

TEST(a_dump_that_cannot_be_read_gets_its_own_message)
{
    child *program = start_dotnet("10", ROOTED);
    check_refused(take_core(program, "--normal"), "mini dump");
    check_refused(take_core(program, "--triage"), "mini dump");
    const char *core = take_core(program, "--withheap");
    expect_success(run_shell("printf '\\3' | dd of='%s' bs=1 seek=18 conv=notrunc", core));
    check_refused(core, "architecture");
    expect_success(run_shell("printf '\\76' | dd of='%s' bs=1 seek=18 conv=notrunc", core));
    require(truncate(core, 20000000) == 0);
    check_refused(core, "cut short: it has 20,000,000 of");

    write_whole_file(scratch("w.dmp"), "MDMP\x93\xA7\0\0 and so on", 18);
    check_refused(scratch("w.dmp"), "Windows");
    check_refused(take_core(start_dotnet("6", dotnet_program("ShopHeap"), "100"), "--withheap"), ".NET 8");
}

TEST(the_core_of_another_program_is_said_not_to_be_of_dotnet)
{
    child *program = start_ready(WORDS("bash", "-c", "echo ready; read"));
    expect_success(run_program(tool_path("gcore"), "-o", scratch("gcore"), program->pid_text));
    check_refused(text_of("%s.%d", scratch("gcore"), program->pid), "'bash', which does not run .NET");
}

TEST_MAIN(ON_EACH_RUNTIME(a_crash_leaves_a_core_with_what_the_stacks_held),
          CASE(a_stack_that_overflowed_is_still_scanned),
          ON_EACH_RUNTIME(the_compilers_heap_is_as_clrmd_sees_it),
          CASE(every_command_takes_a_core_and_convert_keeps_no_values), CASE(a_packed_core_is_read_too),
          CASE(a_core_of_gcore_needs_its_assemblies_and_names_those_that_are_missing),
          CASE(a_core_of_the_kernel_needs_the_runtime_of_the_same_build),
          CASE(a_dump_that_cannot_be_read_gets_its_own_message),
          CASE(the_core_of_another_program_is_said_not_to_be_of_dotnet))
