/* Each way in which memory grows has its cause, and the advice for it ends the growth. By default a few of
 * the cases run, on one runtime; with ALL_CAUSES=1, as in `make causes`, all of them on .NET 8 and 10. */
#include "tests/collect/cgroups.h"
#include "tests/collect/runtimes.h"
#include "tests/collect/targets.h"
#include "tests/parts/checks.h"

#define SERVER_GC "DOTNET_gcServer=1 DOTNET_GCDynamicAdaptationMode=0 "
#define LARGE_BUDGET "DOTNET_GCgen0size=20000000"

typedef struct memory_case {
    const char *name;
    const char *program; /* Settings, and then the arguments of tests/dotnet/Memory. */
    const char *cause;   /* NULL: none. */
    const char *words;   /* That the causes, or else the large parts, must have. */
    /* The same programs after following a piece of the advice, and words of that piece. */
    const char *mended[2][2];
    uint64_t least_mb, most_mb; /* Of the growth. */
    const char *method;
    bool is_harmless, has_container, is_quick;
} memory_case;

static const memory_case cases[] = {
    {"healthy", "healthy", .is_quick = true},
    {"healthy_in_a_container", "healthy", .has_container = true},
    {"healthy_by_events", "healthy", .method = "events"},
    {"healthy_by_core", "healthy", .method = "core"},
    {"live_objects", "live", "live_heap", "live objects", .least_mb = 8, .most_mb = 10},
    {"lost_blocks", "lost-blocks", "native_unreferenced", " more blocks of about 12,000 bytes",
     .mended = {{"lost-blocks mended", "free them"}}, .least_mb = 38, .most_mb = 42, .is_quick = true},
    {"lost_blocks_by_core", "lost-blocks", "malloc_used", "no owner", .least_mb = 38, .most_mb = 42,
     .method = "core"},
    {"lost_blocks_by_events", "lost-blocks", "malloc", "in use or freed", .least_mb = 22, .most_mb = 43,
     .method = "events"},
    {"lost_connections", "lost-connections", "native_unreferenced", "blocks of", .least_mb = 10,
     .most_mb = 30},
    {"connections", "connections", "malloc_used", "24 more Memory.Database",
     .mended = {{"connections mended", "Dispose of"}}, .least_mb = 22, .most_mb = 30},
    {"statements", "statements", "malloc_used", "more Memory.Query", .least_mb = 10, .most_mb = 30},
    {"compressors", "compressors", "malloc_used", "allocated",
     .mended = {{"compressors mended", "Dispose of"}}, .least_mb = 10, .most_mb = 70},
    {"undisposed", "undisposed", "dead_objects", "ZLibStreamHandle",
     .mended = {{"undisposed mended", "Dispose of"}}, .least_mb = 30, .most_mb = 150},
    {"retention", "retention", "malloc_free", "malloc_trim would return",
     .mended = {{"MALLOC_ARENA_MAX=2 retention", "MALLOC_ARENA_MAX=2"},
                {"retention mended", "malloc_trim(0)"}},
     .least_mb = 90, .most_mb = 105, .is_quick = true},
    {"retention_with_logs", "retention-with-logs", "malloc_free", "arenas", .least_mb = 90, .most_mb = 105},
    {"retention_by_events", "retention", "malloc", "MALLOC_ARENA_MAX", .least_mb = 90, .most_mb = 105,
     .method = "events"},
    {"level_retention", "level-retention", .words = "freed memory that malloc keeps"},
    {"young_garbage", LARGE_BUDGET " young-garbage", .words = LARGE_BUDGET,
     .mended = {{"DOTNET_GCgen0MaxBudget=2000000 young-garbage", "DOTNET_GCgen0MaxBudget=2000000"}},
     .is_harmless = true},
    {"server_gc", SERVER_GC LARGE_BUDGET " young-garbage", "dead_objects", "server GC",
     .mended = {{"DOTNET_gcServer=1 DOTNET_GCDynamicAdaptationMode=1 young-garbage", "DATAS"}},
     .least_mb = 120, .most_mb = 150, .is_harmless = true},
    {"large_garbage", "large-garbage", "dead_objects", "System.Byte[]",
     .mended = {{"large-garbage mended", "Stream the data"}}, .least_mb = 64, .most_mb = 900,
     .is_harmless = true},
    {"server_gc_by_events", SERVER_GC LARGE_BUDGET " young-garbage", .words = "DATAS", .method = "events"},
    {"old_garbage", "old-garbage", "dead_objects", "old garbage",
     .mended = {{"old-garbage mended", "queues"}}, .least_mb = 38, .most_mb = 80, .is_harmless = true},
    {"peaks", "peaks", "gc_committed", "keeps committed", .mended = {{"peaks mended", "Aggressive"}},
     .least_mb = 100, .most_mb = 200, .is_harmless = true},
    {"large_holes", "large-holes", "gc_free", "the large-object heap",
     .mended = {{"large-holes mended", "ArrayPool"}}, .least_mb = 30, .most_mb = 200, .is_harmless = true},
    {"pins", "pins", "gc_free", "System.Byte[] pinned by Memory.Receiver.Window",
     .mended = {{"pins mended", "pinned: true"}}, .least_mb = 40, .most_mb = 300, .is_quick = true},
    {"weak_handles", "weak-handles", "gc_handles", "weak handles with no target",
     .mended = {{"weak-handles mended", "GCHandle.Free"}}, .least_mb = 15, .most_mb = 18},
    {"threads", "threads", "stacks", "threads", .mended = {{"threads mended", "thread pool"}}, .least_mb = 30,
     .most_mb = 36},
    {"expressions", "expressions", "code", "3,000 more dynamic methods",
     .mended = {{"expressions mended", "once"}}, .least_mb = 1, .most_mb = 20},
    {"assemblies", "assemblies", "loader_heaps", "400 more assemblies",
     .mended = {{"assemblies mended", "collectible"}}, .least_mb = 4, .most_mb = 40},
    {"unloaded_code", "unloaded", .words = "memfd:doublemapper",
     .mended = {{"DOTNET_EnableWriteXorExecute=0 unloaded", "DOTNET_EnableWriteXorExecute=0"}}},
    {"unclosed_streams", "unclosed-streams", "malloc_used", "libc.so",
     .mended = {{"unclosed-streams mended", "never closed"}}, .least_mb = 18, .most_mb = 30},
    {"shared_memory", "shared-memory", "shared_memory", "/dev/shm/archive-",
     .mended = {{"shared-memory mended", "Dispose of the mappings"}}, .least_mb = 94, .most_mb = 98,
     .has_container = true},
    {"mapped_file", "mapped-file", "mapped_files", "/archive-", .least_mb = 94, .most_mb = 98,
     .is_harmless = true, .has_container = true},
    {"page_cache", "page-cache", "page_cache", "Nothing needs doing", .least_mb = 90, .most_mb = 100,
     .is_harmless = true, .has_container = true},
    {"tmpfs", "tmpfs", "tmpfs", "/dev/shm/archive-", .mended = {{"tmpfs mended", "to a disk"}},
     .least_mb = 94, .most_mb = 98, .has_container = true},
    {"children", "children", "other_processes", "2 more dotnet",
     .mended = {{"children mended", "End the processes"}}, .least_mb = 96, .most_mb = 130,
     .has_container = true, .is_quick = true},
};

typedef struct trial {
    const memory_case *of;
    const char *version;
} trial;

static child *start(const trial *t, const char *program)
{
    const char *words[16] = {"DOTNET_ROLL_FORWARD=Major", "DOTNET_TieredPGO=0"};
    size_t count = 2;
    bool is_launched = false;
    for (char *rest = text_of("%s", program), *word; (word = strsep(&rest, " "));) {
        if (!is_launched && !strchr(word, '=')) {
            words[count++] = dotnet_launcher(t->version);
            words[count++] = dotnet_program("Memory");
            is_launched = true;
        }
        words[count++] = word;
    }
    if (!t->of->has_container)
        return start_ready(words);
    const char *group = make_cgroup("memory");
    set_cgroup(group, "memory.limit_in_bytes", 1024 * MB);
    return start_ready(in_cgroup_words(group, words));
}

/* What `leaks` says of three dumps. */
static json_t *judge(const trial *t, const char *program)
{
    const char *dumps[] = {scratch("1.gcdump"), scratch("2.gcdump"), scratch("3.gcdump")};
    child *process = start(t, program);
    for (size_t i = 0; i < EP_COUNT_OF(dumps); i++) {
        if (i > 0) {
            child_say(process, "");
            child_await(process, "ready");
        }
        expect_success(run_gcdump("collect", "-p", process->pid_text, "-o", dumps[i], "--method",
                                  t->of->method ? t->of->method : "memory"));
    }
    child_finish(process);
    json_t *parts = member(gcdump_json("info", dumps[2]), "memory");
    check_parts_add_up(parts);
    if (!t->of->method && program == t->of->program)
        assert_between(part_bytes(parts, "other"), 0, part_bytes(parts, "rss") / 50);
    return gcdump_json("leaks", dumps[0], dumps[1], dumps[2]);
}

static const char *text_of_list(const json_t *result, const char *list)
{
    return json_array_size(member(result, list))
               ? at_test_end(free, json_dumps(member(result, list), JSON_COMPACT))
               : "";
}

static void check_cause(const memory_case *expected, const json_t *result)
{
    json_t *cause = json_array_get(member(result, "causes"), 0);
    require(cause);
    assert_string_equal(text_member(result, "cause"), expected->cause);
    assert_between((uint64_t)integer_member(cause, "bytes"), expected->least_mb * MB, expected->most_mb * MB);
    assert_int_equal(json_is_true(member(cause, "can_kill")), !expected->is_harmless);
    require(find_row(member(result, "process"), "name", expected->cause));
}

static void has_its_cause_and_advice_that_works(void **state)
{
    const trial *t = *state;
    const memory_case *expected = t->of;
    json_t *result = judge(t, expected->program);
    const char *said = text_of_list(result, expected->cause ? "causes" : "large");
    print_message("%s\n", text_member(result, "where"));
    if (expected->cause)
        check_cause(expected, result);
    else
        assert_string_equal(text_of_list(result, "causes"), "");
    if (expected->words)
        assert_contains(said, expected->words);
    else
        assert_string_equal(said, "");
    for (size_t i = 0; i < EP_COUNT_OF(expected->mended) && expected->mended[i][0]; i++) {
        assert_contains(said, expected->mended[i][1]);
        json_t *after = judge(t, expected->mended[i][0]);
        json_t *left = json_array_get(member(after, expected->cause ? "causes" : "large"), 0);
        if (left && (expected->is_harmless || json_is_true(member(left, "can_kill"))))
            test_fail("after \"%s\": %s", expected->mended[i][1], text_member(left, "finding"));
    }
}

static int begin(void **state)
{
    void *kept = *state;
    int status = test_begin(state);
    *state = kept;
    return status;
}

int main(int argc, char **argv)
{
    static const char *const versions[] = {"10", "8"};
    static trial trials[EP_COUNT_OF(cases) * EP_COUNT_OF(versions)];
    static char names[EP_COUNT_OF(trials)][64];
    struct CMUnitTest tests[EP_COUNT_OF(trials)];
    size_t count = 0;
    for (size_t i = 0; i < EP_COUNT_OF(trials); i++) {
        trials[i] = (trial){&cases[i % EP_COUNT_OF(cases)], versions[i / EP_COUNT_OF(cases)]};
        (void)snprintf(names[i], sizeof names[i], "%s_on_%s", trials[i].of->name, trials[i].version);
        if (getenv("ALL_CAUSES") || (trials[i].of->is_quick && i < EP_COUNT_OF(cases)))
            tests[count++] = (struct CMUnitTest){names[i], has_its_cause_and_advice_that_works, begin,
                                                 test_end, &trials[i]};
    }
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return _cmocka_run_group_tests("causes", tests, count, NULL, NULL);
}
