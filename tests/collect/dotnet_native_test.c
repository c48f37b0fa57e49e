/* Collecting from NativeAOT programs. */
#include "tests/collect/targets.h"

#define OUT scratch("out.gcdump")

static const char *native_program(const char *variant)
{
    const char *path = text_of("build/dotnet/NativeWeb-%s/NativeWeb", variant);
    if (!file_exists(path))
        missing_tool("the NativeAOT compiler");
    return path;
}

static const char *refusal_of(child *program, const char *option)
{
    outcome result = expect_status(run_gcdump("collect", "-p", program->pid_text, "-o", OUT, option), 1);
    child_say(program, "");
    child_await(program, "server=");
    return result.err;
}

TEST(a_default_web_program_is_refused_with_the_way_round_which_works)
{
    child *server = start_ready(WORDS(native_program("default")));
    child_say(server, "");
    if (strcmp(child_await(server, "server="), "server=True") != 0)
        skip_because("with one processor there is no server GC");
    assert_contains(refusal_of(server, "-v"), "(NativeAOT) with server GC");
    assert_contains(expect_success(run_gcdump("collect", "-p", server->pid_text, "--dry-run")).out,
                    "DOTNET_gcServer=0");
    assert_contains(expect_status(run_gcdump("report", "-p", server->pid_text), 1).err, "DOTNET_gcServer=0");
    expect_success(child_finish(server));

    child *workstation = start_ready(WORDS("DOTNET_gcServer=0", native_program("default")));
    expect_success(run_gcdump("collect", "-p", workstation->pid_text, "-o", OUT));
    assert_true(json_is_true(member(gcdump_json("info", OUT), "complete")));
    expect_success(child_finish(workstation));
}

TEST(it_is_refused_from_a_sidecar_too_which_sees_only_its_socket)
{
    need_namespaces();
    child *server = start_ready(WORDS(native_program("default")));
    outcome result = run_program("unshare", "--mount", "--pid", "--fork", "--mount-proc", built("gcdump"),
                                 "collect", "--dport", socket_of(server), "-o", OUT);
    assert_contains(expect_status(result, 1).err, "perhaps with server GC");
    expect_success(child_finish(server));
}

TEST(a_program_without_event_source_support_is_told_to_add_it)
{
    const char *refusal = refusal_of(start_ready(WORDS(native_program("silent"))), "-v");
    assert_contains(refusal, "EventSourceSupport=true");
    assert_lacks(refusal, "TMPDIR");
}

TEST(one_from_before_dotnet_10_is_told_that_it_sends_no_dump)
{
    assert_contains(refusal_of(start_ready(WORDS(native_program("old"))), "--force"),
                    "NativeAOT sends no heap dump before .NET 10");
}

TEST_MAIN(CASE(a_default_web_program_is_refused_with_the_way_round_which_works),
          CASE(it_is_refused_from_a_sidecar_too_which_sees_only_its_socket),
          CASE(a_program_without_event_source_support_is_told_to_add_it),
          CASE(one_from_before_dotnet_10_is_told_that_it_sends_no_dump))
