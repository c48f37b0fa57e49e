#include "tests/mono/mono_host.h"

#define run_mono(profile, ...) expect_success(run_words(mono_words(profile, WORDS(__VA_ARGS__))))

TEST(the_module_is_silent_listed_by_ps_and_leaves_nothing_behind)
{
    child *worker = start_mono("gcdump", mono_program("Worker"));
    assert_contains(expect_success(run_gcdump("ps")).out, text_of("%d ", worker->pid));
    outcome ending = expect_success(child_finish(worker));
    assert_string_equal(ending.out, "");
    assert_string_equal(ending.err, "");
    assert_string_equal(run_program("ls", "-A", scratch_folder()).out, "");
}

TEST(the_module_needs_only_libc_and_exports_only_its_entry_point)
{
    mono_words("gcdump", WORDS("--version"));
    const char *module = built("libmono-profiler-gcdump.so");
    const char *needed = expect_success(run_program(tool_path("readelf"), "-d", module)).out;
    assert_lacks(needed, "jemalloc");
    assert_lacks(needed, "[libmono");
    assert_string_equal(run_shell("nm -D --defined-only %s | grep -o ' T .*'", module).out,
                        " T mono_profiler_init_gcdump\n");
    assert_string_equal(run_shell("grep -h '#include \"' runtime/mono/* | grep -v runtime/mono/").out, "");
}

TEST(an_unknown_option_is_named_and_the_others_still_apply)
{
    outcome ran = run_mono("gcdump:sideways,perfmap",
                           text_of("DOTNET_PerfMapJitDumpPath=%s", scratch_folder()), mono_program("Worker"));
    assert_contains(ran.err, "unknown option 'sideways'");
    assert_contains(run_shell("cat %s/perf-*.map", scratch_folder()).out, " Work.Program.Main()\n");
}

TEST(a_module_that_cannot_start_says_why_and_the_program_runs)
{
    outcome ran =
        run_mono("gcdump:jitdump", "DOTNET_PerfMapJitDumpPath=/nonexistent", mono_program("Worker"));
    assert_contains(ran.err, "gcdump: running without diagnostics: cannot create /nonexistent/jit-");
    assert_string_equal(ran.out, "ready\n");
}

TEST(the_module_can_be_named_twice_and_beside_monos_debug_option)
{
    child *worker = start_mono("gcdump:lines", "MONO_ENV_OPTIONS=--profile=gcdump:lines", "--debug",
                               mono_program("Worker"));
    collect_from(worker, "twice.gcdump");
    assert_string_equal(expect_success(child_finish(worker)).err, "");
}

/* The probe takes the sampler, and the module has to have made its walks safe. */
TEST(sampling_precompiled_code_never_calls_malloc_in_the_signal_handler)
{
#ifdef __SANITIZE_ADDRESS__
    skip_because("the probe and AddressSanitizer both replace malloc");
#endif
    write_whole_file(scratch("empty.cs"), "class Empty {}", strlen("class Empty {}"));
    outcome ran = run_mono("probe", text_of("LD_PRELOAD=%s", built("tests/mono/malloc_probe.so")),
                           "--profile=gcdump", mono_compiler(), "-target:library", scratch("empty.cs"));
    assert_string_equal(ran.out, "walked=yes mallocs=0\n");
}

TEST_MAIN(CASE(the_module_is_silent_listed_by_ps_and_leaves_nothing_behind),
          CASE(the_module_needs_only_libc_and_exports_only_its_entry_point),
          CASE(an_unknown_option_is_named_and_the_others_still_apply),
          CASE(a_module_that_cannot_start_says_why_and_the_program_runs),
          CASE(the_module_can_be_named_twice_and_beside_monos_debug_option),
          CASE(sampling_precompiled_code_never_calls_malloc_in_the_signal_handler))
