/* The scenarios of samples/dotnet/Leaks, on real .NET. */
#include "tests/analysis/heaps.h"

#define DUMPS 3

typedef struct scenario {
    const char *name, *type;
    const char *pattern; /* NULL for none. */
    const char *holder;
} scenario;

static const scenario patterns[] = {
    {"event-handler", "Leaks.PriceWidget", "event-handler", "Tick"},
    {"static-collection", "Leaks.Session", "static-collection", "Sessions"},
    {"cancellation", "Leaks.Download", "cancellation-registration", "Shutdown"},
    {"timer", "Leaks.Heartbeat", "timer", "static"},
    {"di-scope", "Leaks.UnitOfWork", "di-scope", "Services"},
    {"queue", "Leaks.AuditRecord", "queue", "Pending"},
    {"channel", "Leaks.Email", "queue", "Outbox"},
    {"async-local", "Leaks.RequestContext", "async-local", "static"},
    {"continuation", "Leaks.Upload", "task-continuation", "Stopping"},
    {"finalizer", "Leaks.TempFile", "finalizer", "finalizer"},
    {"weak-table", "Leaks.Validator", "weak-table", ""},
    {"gc-handle", "Leaks.NativeCallback", "gc-handle", "Handles"},
    {"web-service", "Leaks.Receipt", "collection", "Leaks.ReceiptStore"},
};

static const scenario unlisted[] = {
    {"undo-history", "Leaks.Revision", NULL, "Leaks.UndoHistory"},
    {"two-indexes", "Leaks.Invoice", "static-collection", "ByNumber"},
    {"per-tenant", "Leaks.Visit", "collection", "Leaks.Tenant"},
    {"sorted-tree", "Leaks.Quote", "static-collection", "quotes"},
    {"thread-static", "Leaks.Token", "static-collection", ""},
    {"local-list", "Leaks.Reply", "collection", "local vars"},
    {"text-log", "System.Text.StringBuilder", NULL, "Log"},
    {"struct-samples", "Leaks.Sample[]", "static-collection", "Samples"},
    {"memory-cache", "Leaks.Profile", "cache", "Cache"},
    {"decorators", "Leaks.Rule", NULL, "pipeline"},
};

typedef struct recording {
    const char *dumps[DUMPS];
} recording;

/* A dump after each round of requests. */
static recording record(const char *collector, const char *const *words)
{
    static unsigned files;
    const char *line[32] = {tool_path("dotnet"), dotnet_program("Leaks")};
    for (size_t i = 0; words[i]; i++)
        line[2 + i] = words[i];
    child *program = child_start(line);
    child_await(program, "ready");
    recording result;
    for (size_t i = 0; i < DUMPS; i++) {
        child_say(program, "");
        child_await(program, "done");
        result.dumps[i] = scratch(text_of("%u.gcdump", ++files));
        expect_success(run_program(collector, "collect", "-p", program->pid_text, "-o", result.dumps[i]));
    }
    expect_success(child_finish(program));
    return result;
}

static json_t *suspects_in(recording r, size_t expected)
{
    json_t *suspects = member(gcdump_json("leaks", r.dumps[0], r.dumps[1], r.dumps[2]), "suspects");
    require(setenv("COLUMNS", "80", 1) == 0);
    const char *text = expect_success(run_gcdump("leaks", r.dumps[0], r.dumps[1], r.dumps[2], "--all")).out;
    if (json_array_size(suspects) != expected)
        test_fail("expected %zu suspects:\n%s", expected, text);
    assert_fits(text, 80);
    return suspects;
}

static void check_suspect(const json_t *suspects, const scenario *expected)
{
    const json_t *suspect = find_row(suspects, "type", expected->type);
    if (!suspect)
        test_fail("%s: no suspect is %s", expected->name, expected->type);
    const char *pattern = json_string_value(member(suspect, "pattern"));
    assert_string_equal(pattern ? pattern : "", expected->pattern ? expected->pattern : "");
    assert_contains(text_member(suspect, "holder"), expected->holder);
}

TEST(each_pattern_is_the_only_suspect_and_its_twin_has_none)
{
    for (const scenario *s = patterns; s < patterns + EP_COUNT_OF(patterns); s++) {
        recording leaking = record(built("gcdump"), WORDS(s->name));
        json_t *suspects = suspects_in(leaking, 1);
        check_suspect(suspects, s);
        /* The few timers at the head of the runtime's list have a shorter path than the rest. */
        assert_between(integer_member(json_array_get(suspects, 0), "count"),
                       strcmp(s->name, "async-local") ? 3000 : 2900, 3000);
        json_t *in_one_dump = member(gcdump_json("leaks", leaking.dumps[2]), "suspects");
        assert_string_equal(text_member(json_array_get(in_one_dump, 0), "type"), s->type);
        suspects_in(record(built("gcdump"), WORDS(s->name, "--repaired")), 0);
    }
}

TEST(an_unlisted_leak_is_found_from_its_growth)
{
    for (const scenario *s = unlisted; s < unlisted + EP_COUNT_OF(unlisted); s++)
        check_suspect(suspects_in(record(built("gcdump"), WORDS(s->name)), 1), s);
}

TEST(a_second_holder_of_the_same_objects_is_shown)
{
    recording r = record(built("gcdump"), WORDS("two-indexes"));
    assert_contains(expect_success(run_gcdump("leaks", r.dumps[0], r.dumps[1], r.dumps[2])).out,
                    "And by   static Leaks.TwoIndexes.ByAge");
}

TEST(a_large_table_a_bounded_cache_warming_up_and_moving_work_are_not_blamed)
{
    suspects_in(record(built("gcdump"), WORDS("stable-table", "bounded-cache", "warm-up", "moving-work")), 0);
}

TEST(two_leaks_beside_larger_healthy_structures_are_two_suspects)
{
    json_t *suspects = suspects_in(
        record(built("gcdump"), WORDS("event-handler", "timer", "stable-table", "bounded-cache")), 2);
    check_suspect(suspects, &patterns[0]);
    check_suspect(suspects, &patterns[3]);
}

TEST(every_pattern_is_found_in_dotnet_gcdumps_files_too)
{
    /* The blocked finalizer would hold up the weak table's scenario, so it has a process of its own. */
    const char *words[EP_COUNT_OF(patterns)] = {0};
    size_t count = 0;
    for (const scenario *s = patterns; s < patterns + EP_COUNT_OF(patterns); s++)
        if (strcmp(s->name, "finalizer") != 0)
            words[count++] = s->name;
    json_t *others = suspects_in(record(tool_path("dotnet-gcdump"), words), count);
    json_t *finalizer = suspects_in(record(tool_path("dotnet-gcdump"), WORDS("finalizer")), 1);
    for (const scenario *s = patterns; s < patterns + EP_COUNT_OF(patterns); s++)
        check_suspect(strcmp(s->name, "finalizer") == 0 ? finalizer : others, s);
}

TEST_MAIN(CASE(each_pattern_is_the_only_suspect_and_its_twin_has_none),
          CASE(an_unlisted_leak_is_found_from_its_growth), CASE(a_second_holder_of_the_same_objects_is_shown),
          CASE(a_large_table_a_bounded_cache_warming_up_and_moving_work_are_not_blamed),
          CASE(two_leaks_beside_larger_healthy_structures_are_two_suspects),
          CASE(every_pattern_is_found_in_dotnet_gcdumps_files_too))
