/* A command that reads a file beside a service stays within their limit, or refuses with the figures. These
 * use the cgroups of this machine; dotnet_pod_test.c has those of version 2, and a limit that is out of
 * sight. */
#include "tests/collect/cgroups.h"
#include "tests/collect/targets.h"

/* A cgroup with a service of about 60 MB in it. */
static const char *start_service(child **service)
{
    if (!file_exists(built("gcdump-static")))
        skip_because("a sanitizer's build keeps no budget");
    const char *group = make_cgroup("memory");
    *service = start_ready(IN_CGROUP(group, built("samples/shop-heap"), "1000000"));
    return group;
}

static void make_inputs(void)
{
    expect_success(run_program(built("bench/make-trace"), "shop", "600000", scratch("a.nettrace")));
    expect_success(run_gcdump("convert", scratch("a.nettrace"), "-o", scratch("a.gcdump")));
    expect_success(
        run_shell("cd '%s' && zstd -q -1 --long=25 a.nettrace && tar -cf a.tar a.gcdump", scratch_folder()));
}

static void check_unharmed(const char *group, child *service)
{
    child_say(service, "");
    child_await(service, "pause_ms=");
    assert_int_equal(cgroup_figure(group, "memory.oom_control", "oom_kill"), 0);
}

static void check_refused(outcome result)
{
    assert_contains(expect_status(result, 1).err, "this needs at least ");
    assert_contains(result.err, " is free under the cgroup's limit of ");
    assert_contains(result.err, "run gcdump there");
}

TEST(each_command_gives_its_usual_answer_or_the_figures)
{
    child *service;
    const char *group = start_service(&service);
    make_inputs();
    for (const char *const *line =
             WORDS("info a.gcdump", "info a.nettrace.zst", "report a.nettrace", "report - < a.gcdump",
                   "leaks a.tar", "diff a.gcdump a.gcdump", "tree a.gcdump", "html a.gcdump -o - | wc -l",
                   "convert a.nettrace -o - | wc -c", "export a.gcdump --to sqlite -o - | wc -c",
                   "query a.gcdump 'SELECT count(DISTINCT source || target) FROM refs'");
         *line; line++) {
        const char *command = text_of("cd '%s' && %s %s", scratch_folder(), built("gcdump"), *line);
        const char *usual = expect_success(run_shell("%s", command)).out;
        static const unsigned rooms[] = {10, 30, 60, 300};
        for (size_t i = 0; i < EP_COUNT_OF(rooms); i++) {
            set_cgroup(group, "memory.limit_in_bytes",
                       cgroup_figure(group, "memory.stat", "total_rss") + rooms[i] * MB);
            outcome result = run_words(IN_CGROUP(group, "bash", "-o", "pipefail", "-c", command));
            check_unharmed(group, service);
            if (i + 1 == EP_COUNT_OF(rooms) || (i > 0 && result.status == 0)) {
                assert_string_equal(expect_success(result).out, usual);
                break;
            }
            check_refused(result);
        }
    }
}

TEST(files_in_a_tmpfs_count_as_memory)
{
    need_namespaces();
    child *service;
    const char *group = start_service(&service);
    make_inputs();
    /* Nothing but the plain copy of its input, 30 MB, makes this command large. The mounts may hide
     * the build, so it is opened first. */
    const char *command = text_of(
        "exec 3< '%s' 4< '%s' && cd '%s' && mkdir -p memory && mount -t tmpfs tmpfs memory && cd memory && "
        "mount --no-canonicalize --bind . /var/tmp && mount --no-canonicalize --bind . /tmp && "
        "cat <&4 | TMPDIR= /proc/self/fd/3 events -",
        built("gcdump"), scratch("a.nettrace"), scratch_folder());
    leave_free(group, 24 * MB);
    outcome result = run_words(IN_CGROUP(group, "unshare", "--mount", "sh", "-c", command));
    check_refused(result);
    assert_contains(result.err, "our files in a tmpfs take");
    check_unharmed(group, service);
    expect_success(run_words(IN_CGROUP(group, built("gcdump"), "events", scratch("a.nettrace"))));
}

TEST(a_command_gives_way_when_the_room_shrinks)
{
    child *service;
    const char *group = start_service(&service);
    make_inputs();
    leave_free(group, 200 * MB);
    /* It allocates nothing while it counts for ever. */
    const char *endless =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n WHERE i < 100000";
    child *query = child_start(
        IN_CGROUP(group, built("gcdump"), "query", scratch("a.gcdump"), endless, "--format", "csv"));
    child_await(query, "1");
    leave_free(group, 3 * MB);
    check_refused(child_finish(query));
    check_unharmed(group, service);
}

TEST_MAIN(CASE(each_command_gives_its_usual_answer_or_the_figures), CASE(files_in_a_tmpfs_count_as_memory),
          CASE(a_command_gives_way_when_the_room_shrinks))
