/* The sample manifest's sidecar, on an emulated node, beside a service that leaks until the kernel kills it.
 */
#include "tests/lab/lab.h"

#define MANIFEST "samples/kubernetes/sidecar.yaml"

enum {
    LIMIT_MB = 128,
    MOST_SECONDS = 70,
};

/* The sidecar's own line, for the service of this test. */
static const char *sidecar_command(void)
{
    const char *start = strstr(read_whole_file(MANIFEST, NULL), "[\"gcdump\", \"watch\"");
    require(start);
    const json_t *words = parse_json(text_of("%.*s", (int)strcspn(start, "\n"), start));
    const char *line = "exec 2>&1";
    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));
        line = text_of("%s '%s'", line, strcmp(word, "Shop") == 0 ? "Leaks" : word);
    }
    return line;
}

static long anonymous_megabytes(const char *service)
{
    return strtol(on_node("sed -n 's/^anon //p' /sys/fs/cgroup/kubepods/shop/%s/memory.stat", service), NULL,
                  10) >>
           20;
}

/* Returns the sidecar's whole log. */
static const char *await_in_log(const char *pattern)
{
    return on_node(
        "cd /run/pods/sidecar; for i in $(seq %d); do grep -qE '%s' log && exec cat log; sleep 1; done; "
        "cat log; false",
        MOST_SECONDS, pattern);
}

static const char *start_service(const char *name)
{
    /* By its own limit the GC would throw before the kernel has its turn. The machine lacks ASP.NET Core,
     * which this leak does without. */
    return start_pod(name, "--beside", "shop", "--share-pids", "--memory", text_of("%dM", LIMIT_MB), "--env",
                     "DOTNET_GCHeapHardLimit=0x40000000", "--env", "DOTNET_GCgen0size=0x200000", "--",
                     "gcdump", "run", "--", "dotnet", "exec", "--runtimeconfig",
                     "/opt/Heaps/Heaps.runtimeconfig.json", "/opt/Leaks/Leaks.dll", "static-collection");
}

/* Each round leaks about 1.2 MB. False if the service has died. */
static bool leak(const char *service, long megabytes)
{
    static int rounds;
    int more = (int)(megabytes * 5 / 6) + 1;
    rounds += more;
    return strcmp(on_node(
                      "cd /run/pods/%s; yes '' | head -n %d 1<>in; "
                      "while [ -e /proc/$(cat pid)/exe ] && ! grep -q '=%d000$' log; do usleep 100000; done; "
                      "grep -c '=%d000$' log || true",
                      service, more, rounds, rounds),
                  "1") == 0;
}

/* A real leak takes hours, so this one waits for the sidecar. */
static void leak_until_dump(const char *service, long percent, const char *pattern)
{
    for (long lack; (lack = percent * LIMIT_MB / 100 - anonymous_megabytes(service)) > 0;)
        require(leak(service, lack * 3 / 4));
    await_in_log(pattern);
}

TEST(the_dumps_are_there_after_the_kill_and_name_the_leak)
{
    start_pod("shop", "--disk", "--", "sh", "-c", "echo pause; sleep 99999");
    const char *service = start_service("service");
    start_pod("sidecar", "--beside", "shop", "--share-pids", "--disk", "--", "sh", "-c", sidecar_command());
    await_in_log("dump 1:");
    leak_until_dump(service, 55, "dump 2:");
    leak_until_dump(service, 87, "; (8[5-9]|9[0-9])[.][0-9]% of it is used");
    require(!leak(service, LIMIT_MB));
    assert_lacks(expect_success(run_program("pod", "get", service, "memory.events")).out, "oom_kill 0");
    const char *before_restart = await_in_log("waiting for it to start again");
    assert_contains(before_restart, "Leaks.Session");
    assert_contains(before_restart, "the limit of 128.0 MB will be reached in about");

    on_node("mkdir /share/killed; cp /data/shop/*.gcdump /share/killed; chmod -R a+rX /share/killed");
    json_t *result = gcdump_json("leaks", shared("killed"));
    assert_true(json_is_true(member(result, "complete")));
    assert_string_equal(text_member(result, "cause"), "live_heap");
    assert_between(100 * integer_member(result, "charged_bytes") / integer_member(result, "limit_bytes"), 80,
                   100);
    json_t *suspect = json_array_get(member(result, "suspects"), 0);
    assert_string_equal(text_member(suspect, "type"), "Leaks.Session");
    assert_contains(text_member(suspect, "held_by"), "StaticCollectionLeak.Sessions");

    long last = strtol(on_node("grep -c ' dump [0-9]*:' /run/pods/sidecar/log"), NULL, 10);
    start_service("restarted");
    await_in_log(text_of(" dump %ld:", last + 1));
}

LAB_MAIN("amd64", WORDS("build/dotnet/Leaks", "build/dotnet/Heaps"),
         CASE(the_dumps_are_there_after_the_kill_and_name_the_leak))
