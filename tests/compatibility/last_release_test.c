/* The last release, built from the history, beside today's files and libraries. */
#include "tests/files/checks.h"

#define LAST_RELEASE "358d91f"
#define LATEST_FIXTURE "tests/files/fixtures/written-by-0.3.0.gcdump"

static const char *build_last_release(void)
{
    const char *source = scratch("released");
    if (run_program(tool_path("git"), "cat-file", "-e", LAST_RELEASE).status != 0)
        skip_because("this source tree lacks the history back to the last release");
    expect_success(run_shell("mkdir '%s' && git archive " LAST_RELEASE
                             " | tar -x -C '%s' && env -u MAKEFLAGS "
                             "-u MAKELEVEL -u SANITIZE -u BUILD -u WERROR make -s -j2 -C '%s' CFLAGS=-O0 "
                             "build/gcdump $(printf 'build/libgcdump%%s.so.0.2.0 ' '' -runtime -heap)",
                             source, source, source));
    return source;
}

static void check_it_reads(const char *source, const char *dump)
{
    const char *released = text_of("%s/build/gcdump", source);
    outcome read = expect_success(run_program(released, "info", dump, "--format", "json"));
    const json_t *then = parse_json(read.out), *now = gcdump_json("info", dump);
    assert_string_equal(read.err, "");
    assert_true(json_is_true(member(then, "complete")));
    for (const char *const *key = WORDS("nodes", "edges", "objects", "bytes", "unrooted_bytes"); *key; key++)
        assert_int_equal(integer_member(then, *key), integer_member(now, *key));
}

/* Compiled with the released headers, and linked to the released libraries. */
static const char *released_program(const char *source, const char *files, const char *libraries)
{
    const char *program = scratch("program");
    expect_success(run_shell(
        "cd '%s' && cc -D_GNU_SOURCE -I. -Iruntime/include -Iruntime/hosts/builtin/include %s %s -o '%s'",
        source, files, libraries, program));
    return program;
}

static void check_its_programs_run(const char *source)
{
    const char *new_libraries = text_of("LD_LIBRARY_PATH=%s", built(""));
    child *host = child_start(
        WORDS(new_libraries, released_program(source, "samples/heap/leaky-service.c samples/heap/sample.c",
                                              "build/libgcdump-heap.so.0 build/libgcdump-runtime.so.0")));
    child_await(host, "ready");
    assert_contains(read_whole_file(text_of("/proc/%d/maps", host->pid), NULL),
                    built("libgcdump-runtime.so"));
    for (const char *const *name = WORDS("1.gcdump", "2.gcdump", "3.gcdump"); *name; name++) {
        child_say(host, "");
        child_await(host, "");
        expect_success(run_gcdump("collect", "-p", host->pid_text, "-o", scratch(*name)));
    }
    expect_success(child_finish(host));
    check_it_reads(source, scratch("3.gcdump"));

    expect_success(
        run_shell("cd '%s' && sed -n '/^```c$/,/^```$/{/```/!p}' docs/library.md > suspects.c", source));
    outcome found = expect_success(
        run_program(new_libraries, released_program(source, "suspects.c", "build/libgcdump.so.0"),
                    scratch("1.gcdump"), scratch("2.gcdump"), scratch("3.gcdump")));
    assert_contains(found.out, "Service.Session grew by");
}

TEST(the_last_release_reads_new_files_and_its_programs_run_on_the_new_libraries)
{
    const char *source = build_last_release();
    check_it_reads(source, LATEST_FIXTURE);
    check_its_programs_run(source);
}

TEST_MAIN(CASE(the_last_release_reads_new_files_and_its_programs_run_on_the_new_libraries))
