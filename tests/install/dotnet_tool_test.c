/* The packages of `make nupkg`, installed by the real SDK. */
#include "eventpipe/base/version.h"
#include "tests/support/support.h"

TEST(the_sdk_installs_the_tool_and_it_runs)
{
    const char *dotnet = tool_path("dotnet"), *binary = built("gcdump-static");
    expect_success(run_program("tools/install/make-nupkg.sh", EP_VERSION, scratch("packages"),
                               text_of("linux-x64=%s", binary), text_of("linux-arm64=%s", binary)));
    expect_success(run_program(text_of("DOTNET_CLI_HOME=%s", scratch_folder()),
                               "DOTNET_CLI_TELEMETRY_OPTOUT=1", "DOTNET_GENERATE_ASPNET_CERTIFICATE=false",
                               dotnet, "tool", "install", "--tool-path", scratch("tools"), "--source",
                               scratch("packages"), "gcdump"));
    assert_string_equal(expect_success(run_program(scratch("tools/gcdump"), "--version")).out,
                        "gcdump " EP_VERSION "\n");
}

TEST_MAIN(CASE(the_sdk_installs_the_tool_and_it_runs))
