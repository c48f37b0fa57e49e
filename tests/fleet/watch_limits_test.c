/* A watch for a share of the limit: when it dumps, what it keeps, and how it goes on after a restart. */
#include <signal.h>
#include <unistd.h>

#include "eventpipe/base/thread.h"
#include "gcdump/watch/watch.h"
#include "tests/collect/cgroups.h"
#include "tests/collect/targets.h"

#define FOLDER scratch("dumps")

/* The levels, in hundredths of the limit, at which dumps are due as a process gains one each second. */
static const char *levels_of_dumps(uint64_t first, uint64_t last)
{
    gcd_schedule schedule = {.limit_share = 0.85, .limit_bytes = 100 * MB, .may_dump_early = true};
    const char *levels = "";
    for (uint64_t level = first; level <= last; level++) {
        gcd_occasion occasion = gcd_schedule_due(&schedule, level * EP_SECOND_NS, level * MB);
        if (occasion == GCD_NOT_DUE)
            continue;
        levels = text_of("%s%d%s ", levels, (int)level, occasion == GCD_DUE_EARLY ? "e" : "");
        schedule.started_ns = schedule.ended_ns = level * EP_SECOND_NS;
        schedule.level_before = level * MB;
    }
    return levels;
}

TEST(dumps_come_early_at_the_threshold_and_ever_closer_to_the_limit_without_a_minute_of_rest)
{
    assert_string_equal(levels_of_dumps(10, 97), "10e 48e 67e 76e 85 90 94 96 ");
    assert_string_equal(levels_of_dumps(88, 88), "88 ");
    assert_string_equal(levels_of_dumps(10, 40), "10e ");
}

TEST(near_the_limit_a_long_pause_or_a_failure_still_earns_a_rest)
{
    gcd_schedule schedule = {
        .limit_share = 0.5, .limit_bytes = MB, .started_ns = 1, .pause_ns = EP_SECOND_NS};
    assert_int_equal(gcd_schedule_due(&schedule, 8 * EP_SECOND_NS, MB), GCD_NOT_DUE);
    assert_int_equal(gcd_schedule_due(&schedule, 9 * EP_SECOND_NS, MB), GCD_DUE_BY_RSS);
    schedule.failures = 5;
    assert_int_equal(gcd_schedule_due(&schedule, 15 * EP_SECOND_NS, MB), GCD_NOT_DUE);
    assert_int_equal(gcd_schedule_due(&schedule, 16 * EP_SECOND_NS, MB), GCD_DUE_BY_RSS);
}

/* A name's letter is its run. Each file counts for 10 bytes. */
static const char *files_left(size_t files_per_run, uint64_t budget, const char *const *names)
{
    gcd_shelf shelf;
    ep_error error;
    require_ok(gcd_shelf_open(&shelf, FOLDER, files_per_run, budget, &error), error);
    for (; *names; names++) {
        gcd_shelf_make_room(&shelf, (unsigned)**names, 10);
        plant_file(text_of("dumps/%s", *names), "");
        require(gcd_shelf_add(
            &shelf, (gcd_shelved){strdup(text_of("%s/%s", FOLDER, *names)), 10, (unsigned)**names}));
    }
    gcd_shelf_close(&shelf);
    return expect_success(run_shell("cd '%s' && echo -n * && rm *", FOLDER)).out;
}

TEST(the_budget_spares_the_ends_of_each_run_longest)
{
    assert_string_equal(files_left(5, 30, WORDS("a1", "a2", "a3", "a4", "a5")), "a1 a4 a5");
    assert_string_equal(files_left(5, 50, WORDS("a1", "a2", "a3", "b1", "b2", "b3", "b4")), "a1 a3 b1 b3 b4");
    assert_string_equal(files_left(5, 5, WORDS("a1", "a2")), "a2");
    /* A process that keeps failing at its start does not push out the run that leaked. */
    assert_string_equal(files_left(2, 1000, WORDS("a1", "a2", "a3", "b1", "c1", "d1", "e1", "f1", "g1")),
                        "a1 a3 d1 e1 f1 g1");
    plant_file("dumps/older.gcdump", "0123456789");
    assert_string_equal(files_left(5, 30, WORDS("a1", "a2", "a3")), "a1 a3 older.gcdump");
}

static void serve(child *service)
{
    child_say(service, "");
    child_await(service, "");
}

/* Under a name that no other process has. */
static child *start_service(const char *name, const char *group)
{
    expect_success(run_program("cp", "-n", built("samples/leaky-service"), scratch(name)));
    return start_ready(group ? IN_CGROUP(group, scratch(name)) : WORDS(scratch(name)));
}

TEST(a_process_that_is_found_by_name_is_followed_through_a_restart_and_each_run_is_judged_by_itself)
{
    const char *name = text_of("svc%d", (int)getpid());
    child *service = start_service(name, NULL);
    child *watch = child_start(WORDS(built("gcdump"), "watch", "-n", name, "-o", FOLDER, "--interval", "1h",
                                     "--count", "2", "--format", "json"));
    child_await(watch, "}");
    kill(service->pid, SIGKILL);
    child_finish(service);
    service = start_service(name, NULL);
    outcome result = expect_success(child_finish(watch));
    assert_contains(result.err, "waiting for it to start again");
    assert_int_equal(integer_member(parse_json(result.out), "pid"), service->pid);
    assert_int_equal(integer_member(parse_json(result.out), "compared_dumps"), 0);
    assert_int_equal(integer_member(gcdump_json("leaks", FOLDER), "processes"), 2);
}

TEST(so_is_one_that_connects_to_a_port)
{
    const char *ports = text_of("DOTNET_DiagnosticPorts=%s,nosuspend", scratch("port"));
    child *watch = child_start(WORDS(built("gcdump"), "watch", "--diagnostic-port",
                                     text_of("%s,listen", scratch("port")), "-o", FOLDER, "--interval", "1h",
                                     "--count", "2", "--format", "json"));
    child *service = start_ready(WORDS(ports, built("samples/leaky-service")));
    child_await(watch, "}");
    child_finish(service);
    service = start_ready(WORDS(ports, built("samples/leaky-service")));
    assert_int_equal(integer_member(parse_json(expect_success(child_finish(watch)).out), "pid"),
                     service->pid);
}

static child *start_behind_port(void)
{
    child *service = start_ready(WORDS(built("samples/leaky-service")));
    expect_success(run_program("ln", "-sf", socket_of(service), scratch("port")));
    return service;
}

TEST(and_one_that_proc_does_not_show)
{
    need_namespaces();
    child *service = start_behind_port();
    child *watch =
        child_start(WORDS("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", built("gcdump"),
                          "watch", "--diagnostic-port", text_of("%s,connect", scratch("port")), "-o", FOLDER,
                          "--interval", "1s", "--format", "json"));
    child_await(watch, "}");
    child_finish(service);
    service = start_behind_port();
    child_await(watch, text_of("  \"pid\": %d,", (int)service->pid));
    assert_contains(child_await(watch, "  \"compared_dumps\""), ": 0");
    kill(child_of(watch->pid), SIGINT);
    assert_contains(expect_success(child_finish(watch)).err, "its port is closed; waiting");
}

static void remove_file(void *path)
{
    (void)unlink(path);
}

TEST(a_share_follows_the_container_but_not_its_page_cache)
{
    const char *group = make_cgroup("memory");
    child *service = start_service("service", group);
    leave_free(group, 200 * MB);
    child *watch = child_start(WORDS(built("gcdump"), "watch", "-p", service->pid_text, "-o", FOLDER, "--rss",
                                     "60 %", "--count", "2", "--format", "json"));
    assert_contains(child_await(watch, "  \"trigger\""), "early");
    child_await(watch, "}");
    at_test_end(remove_file, text_of("%s", built("page-cache"))); /* The scratch folder may be a tmpfs. */
    expect_success(run_words(IN_CGROUP(group, "dd", "if=/dev/zero", text_of("of=%s", built("page-cache")),
                                       "bs=1M", "count=170", "conv=fsync")));
    serve(service);
    assert_string_equal(expect_success(run_shell("ls '%s' | wc -l", FOLDER)).out, "1\n");
    /* Another process of the container takes the memory, so the service's own RSS would not tell. */
    child *neighbour = start_ready(
        IN_CGROUP(group, "perl", "-e", "$|=1; $x = 'x'; $x x= 150 << 20; print qq(ready\\n); <>"));
    outcome result = expect_success(child_finish(watch));
    child_finish(neighbour);
    json_t *round = parse_json(result.out);
    assert_string_equal(text_member(round, "trigger"), "rss");
    assert_between(10 * integer_member(round, "charged_bytes") / integer_member(round, "limit_bytes"), 6, 8);
    assert_true(json_number_value(member(round, "seconds_to_limit")) > 0);
    assert_lacks(result.err, "\r");
}

TEST(a_watch_in_the_container_neither_keeps_its_memory_nor_takes_that_for_growth)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip_because("a sanitizer keeps freed memory");
#endif
    const char *group = make_cgroup("memory");
    child *service = start_ready(IN_CGROUP(group, built("samples/shop-heap"), "500000"));
    leave_free(group, 2000 * MB);
    outcome result =
        expect_success(run_words(IN_CGROUP(group, built("gcdump"), "watch", "-p", service->pid_text, "-o",
                                           FOLDER, "--interval", "0.1s", "--count", "3", "--rss", "99%")));
    assert_lacks(result.out, "will be reached");
    json_t *parts = member(parse_json(expect_success(run_shell("'%s' info '%s'/*_003.gcdump --format json",
                                                               built("gcdump"), FOLDER))
                                          .out),
                           "memory");
    assert_between(integer_member(find_row(parts, "name", "gcdump"), "bytes"), 1, 10 * MB);
}

TEST(a_share_must_be_one)
{
    for (const char *const *share = WORDS("0%", "101%", "%", "85%%", "-5%", "85%MB"); *share; share++)
        assert_contains(expect_status(run_gcdump("watch", "-n", "nobody", "--rss", *share), 2).err,
                        "such as 85%");
}

TEST_MAIN(
    CASE(dumps_come_early_at_the_threshold_and_ever_closer_to_the_limit_without_a_minute_of_rest),
    CASE(near_the_limit_a_long_pause_or_a_failure_still_earns_a_rest),
    CASE(the_budget_spares_the_ends_of_each_run_longest),
    CASE(a_process_that_is_found_by_name_is_followed_through_a_restart_and_each_run_is_judged_by_itself),
    CASE(so_is_one_that_connects_to_a_port), CASE(and_one_that_proc_does_not_show),
    CASE(a_share_follows_the_container_but_not_its_page_cache),
    CASE(a_watch_in_the_container_neither_keeps_its_memory_nor_takes_that_for_growth),
    CASE(a_share_must_be_one))
