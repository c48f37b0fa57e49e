/* No file that we write holds a process's arguments. */
#include <fcntl.h>
#include <unistd.h>

#include "gcdump/sources/core/core_file.h"
#include "tests/collect/runtimes.h"
#include "tests/collect/targets.h"
#include "tests/mono/mono_host.h"

#define SECRET "hunter2"

/* In UTF-8 or UTF-16. */
static bool holds_secret(const char *path)
{
    static const char wide[] = "h\0u\0n\0t\0e\0r\0"
                               "2";
    size_t size;
    const char *bytes = read_whole_file(path, &size);
    return memmem(bytes, size, SECRET, strlen(SECRET)) || memmem(bytes, size, wide, sizeof wide);
}

static void check_bare(const char *path, const char *program)
{
    assert_false(holds_secret(path));
    assert_contains(text_member(gcdump_json("info", path), "command_line"), program);
}

static const char *trace_with_stock_tool(const child *target)
{
    const char *path = scratch("stock.nettrace");
    expect_success(run_program(tool_path("dotnet-trace"), "collect", "-p", target->pid_text, "-o", path,
                               "--duration", "00:00:00:01", "--providers",
                               "Microsoft-Windows-DotNETRuntime:0x1980001:5"));
    return path;
}

static child *start_with_secret(const char *version)
{
    return start_dotnet(version, dotnet_program("Facts"), "native", "--password", SECRET);
}

TEST(no_method_keeps_the_arguments)
{
    const char *dump = scratch("d.gcdump"), *trace = scratch("t.nettrace");
    child *target = start_with_secret("10");
    for (const char *const *method = WORDS("memory", "core", "events"); *method; method++) {
        expect_success(run_gcdump("collect", "-p", target->pid_text, "--method", *method, "-o", dump));
        check_bare(dump, "dotnet");
    }
    expect_success(run_gcdump("collect", "--diagnostic-port", socket_of(target), "-o", dump));
    check_bare(dump, "Facts.dll");
    expect_success(
        run_shell("'%s' collect -p %d --trace-only -o - > '%s'", built("gcdump"), target->pid, trace));
    check_bare(trace, "Facts.dll");
}

TEST(no_runtimes_kept_trace_has_the_arguments)
{
    const char *dump = scratch("d.gcdump"), *trace = scratch("t.nettrace");
    for (const char *const *version = WORDS("3.1", "6", "8", "11"); *version; version++) {
        child *target = start_with_secret(*version);
        expect_success(run_gcdump("collect", "-p", target->pid_text, "--method", "events", "--keep-trace",
                                  trace, "-o", dump));
        check_bare(dump, "Facts.dll");
        check_bare(trace, "Facts.dll");
        expect_success(child_finish(target));
    }
}

TEST(converting_another_tools_trace_drops_them)
{
    const char *trace = trace_with_stock_tool(start_with_secret("10")), *dump = scratch("d.gcdump");
    assert_true(holds_secret(trace));
    expect_success(run_gcdump("convert", trace, "-o", dump));
    check_bare(dump, "Facts.dll");
}

/* The runtime's own cores have no command line. A debugger's and the kernel's have its first 80 bytes. */
TEST(reading_a_debuggers_core_drops_them)
{
    child *target = start_ready(WORDS("bash", "-c", "echo ready; read", SECRET));
    expect_success(run_program(tool_path("gcore"), "-o", scratch("core"), target->pid_text));
    int fd = open(text_of("%s.%d", scratch("core"), target->pid), O_RDONLY | O_CLOEXEC);
    gcd_core core;
    ep_error error;
    require_ok(gcd_core_open(&core, fd, NULL, &error), error);
    assert_string_equal(basename(core.command_line), "bash");
    gcd_core_close(&core);
    close(fd);
}

TEST(our_own_hosts_send_no_arguments_to_any_client)
{
    child *target = start_mono("gcdump", mono_program("Idle"), "--password", SECRET);
    check_bare(trace_with_stock_tool(target), "Idle.exe");
    check_bare(collect_from(target, "d.gcdump"), "Idle.exe");
}

TEST_MAIN(CASE(no_method_keeps_the_arguments), CASE(no_runtimes_kept_trace_has_the_arguments),
          CASE(converting_another_tools_trace_drops_them), CASE(reading_a_debuggers_core_drops_them),
          CASE(our_own_hosts_send_no_arguments_to_any_client))
