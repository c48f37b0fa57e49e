/* The packages of `make nupkg`, installed by the real SDK for a user with a new home. */
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/version.h"
#include "tests/collect/runtimes.h"

#define run_at_home(...)                                                                                  \
    run_program("env", "-C", scratch_folder(), "-u", "NUGET_PACKAGES", "-u", "DOTNET_CLI_HOME",           \
                text_of("HOME=%s", scratch_folder()), "DOTNET_CLI_TELEMETRY_OPTOUT=1", "DOTNET_NOLOGO=1", \
                "DOTNET_GENERATE_ASPNET_CERTIFICATE=false", __VA_ARGS__)

/* Makes the folder "packages", and starts a process to dump. Only this machine's package must be opened. */
static const char *prepare(void)
{
    const char *ours = built("gcdump-static"), *other = "/bin/false";
    bool is_arm64 = strstr(expect_success(run_program("uname", "-m")).out, "aarch64");
    tool_path("zip");
    expect_success(run_program("tools/install/make-nupkg.sh", EP_VERSION, scratch("packages"),
                               text_of("linux-x64=%s", is_arm64 ? other : ours),
                               text_of("linux-arm64=%s", is_arm64 ? ours : other)));
    return start_dotnet("10", dotnet_program("Rooted"))->pid_text;
}

static void check_dump(const char *path)
{
    const json_t *report = gcdump_json("report", path);
    assert_int_equal(integer_member(find_row(member(report, "types"), "name", "Rooted.InStatic"), "count"),
                     10000);
    assert_true(json_is_true(member(gcdump_json("info", path), "complete")));
}

TEST(the_sdk_installs_the_tool_and_it_dumps_a_process)
{
    const char *pid = prepare(), *command = scratch(".dotnet/tools/gcdump");
    expect_success(run_at_home("dotnet", "tool", "install", "-g", "--source", "packages", "gcdump"));
    assert_string_equal(expect_success(run_at_home(command, "--version")).out, "gcdump " EP_VERSION "\n");
    expect_success(run_at_home(command, "collect", "-p", pid, "-o", "app.gcdump"));
    check_dump(scratch("app.gcdump"));

    /* The command is the static binary itself, and the manual warns that only its owner may run it. */
    expect_success(run_program("cmp", command, built("gcdump-static")));
    struct stat status;
    require(stat(command, &status) == 0);
    assert_int_equal(status.st_mode & 0111, 0100);

    expect_success(run_at_home("dotnet", "tool", "uninstall", "-g", "gcdump"));
    assert_false(file_exists(command));
}

TEST(dnx_dumps_a_process_and_passes_on_the_status)
{
    const char *pid = prepare();
#define DNX "dotnet", "dnx", "--yes", "--source", "packages", "gcdump", "--"
    expect_success(run_at_home(DNX, "collect", "-p", pid, "-o", "app.gcdump"));
    check_dump(scratch("app.gcdump"));
    expect_status(run_at_home(DNX, "--no-such-option"), 2);
}

TEST_MAIN(CASE(the_sdk_installs_the_tool_and_it_dumps_a_process),
          CASE(dnx_dumps_a_process_and_passes_on_the_status))
