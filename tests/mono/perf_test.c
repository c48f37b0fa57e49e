#include <unistd.h>

#include "tests/mono/mono_host.h"

/* perf keeps a cache in the home folder. */
#define run_perf(...) run_program(text_of("HOME=%s", scratch_folder()), tool_path("perf"), __VA_ARGS__)

static void require_perf(void)
{
    outcome trial = run_perf("record", "-k", "1", "-e", "cpu-clock:u", "-o", scratch("trial.data"), "true");
    if (trial.status != 0)
        skip_because(text_of("the kernel refuses perf record: %.300s", trial.err));
}

/* Worker under `perf record`. Its first line tells its pid. */
static child *start_recorded(const char *profile, const char *setting, pid_t *pid)
{
    const char *const *mono = mono_words(profile, WORDS(setting, mono_program("Worker")));
    require_perf();
    const char *const *recorder =
        WORDS(text_of("HOME=%s", scratch_folder()), text_of("DOTNET_PerfMapJitDumpPath=%s", scratch_folder()),
              tool_path("perf"), "record", "-k", "1", "-e", "cpu-clock:u", "-F", "2000", "-o",
              scratch("raw.data"), "--", "sh", "-c", "echo pid=$$; exec env \"$@\"", "sh");
    child *perf = child_start(joined_words(recorder, mono));
    *pid = (pid_t)strtol(child_await(perf, "pid=") + strlen("pid="), NULL, 10);
    return await_ready(perf);
}

static void order(child *worker, const char *command, int times)
{
    for (; times > 0; times--) {
        child_say(worker, command);
        child_await(worker, "done");
    }
}

static const char *report_of(const char *data, const char *sort)
{
    return expect_success(run_perf("report", "-i", data, "--stdio", "--quiet", "--sort", sort)).out;
}

static const char *finish_and_inject(child *perf)
{
    expect_success(child_finish(perf));
    expect_success(run_perf("inject", "--jit", "-i", scratch("raw.data"), "-o", scratch("named.data")));
    return scratch("named.data");
}

static int line_marked(const char *mark)
{
    const char *source = read_whole_file("tests/mono/programs/Worker.cs", NULL), *at = strstr(source, mark);
    require(at);
    int line = 1;
    for (; source < at; source++)
        line += *source == '\n';
    return line;
}

/* The report is sorted, so a symbol's first row is its hottest line. */
static void assert_hottest_line(const char *report, const char *symbol, const char *mark)
{
    assert_contains(report, symbol);
    const char *row = strstr(report, symbol);
    assert_contains(text_of("%.*s ", (int)strcspn(row, "\n"), row),
                    text_of(" Worker.cs:%d ", line_marked(mark)));
}

static void assert_both_methods_have_their_lines(const char *data)
{
    const char *report = expect_success(run_perf("report", "-i", data, "--stdio", "--quiet",
                                                 "--percent-limit", "1", "--sort", "symbol,srcline"))
                             .out;
    assert_hottest_line(report, "Work.Early.Spin(int)", "early-line");
    assert_hottest_line(report, "Work.Late.Spin(int,string[],", "late-line");
}

TEST(perf_shows_names_and_source_lines_in_a_short_run)
{
    pid_t pid;
    child *perf = start_recorded("gcdump", "DOTNET_PerfMapEnabled=2", &pid);
    order(perf, "early", 1);
    order(perf, "late", 1);
    assert_both_methods_have_their_lines(finish_and_inject(perf));
}

/* Past 2^32 ns, and past any buffer: hundreds of other methods come, and some go, before the late one. */
TEST(perf_shows_a_method_that_is_compiled_late_in_a_long_run)
{
    pid_t pid;
    child *perf = start_recorded("gcdump:jitdump", "UNUSED=", &pid);
    order(perf, "early", 3);
    order(perf, "dynamic", 3);
    order(perf, "assembly", 1);
    sleep(5);
    order(perf, "late", 3);
    assert_both_methods_have_their_lines(finish_and_inject(perf));
}

TEST(the_stock_enable_perf_map_command_names_methods_from_before_and_after_it)
{
    pid_t pid;
    const char *client = dotnet_program("TraceClient");
    child *perf = start_recorded("gcdump:lines", "UNUSED=", &pid);
    order(perf, "early", 1);
    expect_success(run_program("dotnet", client, "perfmap", text_of("%d", pid), "2"));
    order(perf, "late", 1);
    assert_both_methods_have_their_lines(finish_and_inject(perf));
}

static void remove_file(void *path)
{
    unlink(path);
}

TEST(a_perf_map_names_methods_without_an_inject)
{
    pid_t pid;
    child *perf = start_recorded("gcdump:perfmap", "DOTNET_PerfMapJitDumpPath=", &pid);
    at_test_end(remove_file, text_of("/tmp/perf-%d.map", pid));
    order(perf, "early", 1);
    expect_success(child_finish(perf));
    assert_contains(report_of(scratch("raw.data"), "symbol"), "Work.Early.Spin(int)");
}

TEST_MAIN(CASE(perf_shows_names_and_source_lines_in_a_short_run),
          CASE(perf_shows_a_method_that_is_compiled_late_in_a_long_run),
          CASE(the_stock_enable_perf_map_command_names_methods_from_before_and_after_it),
          CASE(a_perf_map_names_methods_without_an_inject))
