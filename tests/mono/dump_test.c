#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/buffer.h"
#include "tests/mono/mono_host.h"

/* The sizes are those of a 64-bit Mono. */
static const struct {
    const char *name;
    int64_t count, size;
} planted[] = {
    {"Planted.Old", 5000, 72},
    {"Planted.Young", 300, 16},
    {"Planted.Large[]", 1, 160032},
    {"Planted.Large", 20000, 16},
    {"Planted.PinnedBytes[]", 7, 45},
    {"Planted.HandleOnly", 11, 16},
    {"Planted.OnStack", 1, 16},
    {"Planted.Finalizable", 5, 16},
    {"Planted.PerThread", 1, 16},
    {"Planted.Key", 40, 16},
    {"Planted.Value", 40, 16},
    {"Planted.Cell[][]", 1, 48},
    {"Planted.Box<Planted.Cell[][]>", 1, 24},
    {"Planted.Pair<Planted.InStructArray>[]", 1, 80},
};

static const char *const dead[] = {"Planted.Garbage", "Planted.WeaklyHeld", "Planted.OrphanedValue"};

static child *start_planted(void)
{
    child *program = child_start(mono_words("gcdump", WORDS(mono_program("Planted"))));
    assert_string_equal(child_await(program, "ready"), "ready old=1 young=0");
    return program;
}

static void assert_planted_counts(const char *dump)
{
    json_t *report = gcdump_json("report", dump);
    for (size_t i = 0; i < EP_COUNT_OF(planted); i++) {
        json_t *row = type_row(report, planted[i].name);
        assert_int_equal(integer_member(row, "count"), planted[i].count);
        if (sizeof(void *) == 8)
            assert_int_equal(integer_member(row, "bytes"), planted[i].count * planted[i].size);
        assert_contains(text_member(row, "module"), "Planted.exe");
    }
    for (size_t i = 0; i < EP_COUNT_OF(dead); i++)
        assert_null(find_row(member(report, "types"), "name", dead[i]));
    assert_int_equal(integer_member(report, "unrooted_objects"), 0);
}

TEST(gcdump_collect_gives_the_planted_counts_and_true_sizes)
{
    const char *dump = collect_from(start_planted(), "planted.gcdump");
    assert_planted_counts(dump);
    json_t *info = gcdump_json("info", dump);
    assert_true(json_is_true(member(info, "complete")));
    assert_int_equal(integer_member(info, "dangling_references"), 0);
    assert_int_equal(integer_member(info, "unnamed_types"), 0);
}

TEST(stock_dotnet_gcdump_gives_the_planted_counts)
{
    const char *tool = tool_path("dotnet-gcdump"), *dump = scratch("stock.gcdump");
    expect_success(run_program(tool, "collect", "-p", start_planted()->pid_text, "-t", "200", "-o", dump));
    assert_planted_counts(dump);

    const char *report =
        expect_success(run_shell("LC_ALL=C '%s' report '%s' | tr -d , | tr -s ' '", tool, dump)).out;
    assert_contains(report, " 5000 Planted.Old [Planted.exe]\n");
    assert_contains(report, " 300 Planted.Young [Planted.exe]\n");
    assert_contains(report, " 1 Planted.Large[] (Bytes > 100K) [Planted.exe]\n");
    assert_contains(report, " 7 Planted.PinnedBytes[] [Planted.exe]\n");
    assert_contains(report, " 11 Planted.HandleOnly [Planted.exe]\n");
}

/* Each step as "type.field", but the root by its name alone. */
static const char *path_to(const char *dump, const char *type)
{
    json_t *paths = member(gcdump_json("paths", dump, "--type", type), "paths"), *step;
    assert_int_equal(json_array_size(paths), 1);
    const char *text = "";
    size_t index;
    json_array_foreach(member(json_array_get(paths, 0), "steps"), index, step)
    {
        const char *field = index ? json_string_value(json_object_get(step, "field")) : NULL;
        text = text_of("%s%s%s%s%s", text, index ? " " : "", text_member(step, "type"), field ? "." : "",
                       field ? field : "");
    }
    return text;
}

TEST(paths_show_root_kinds_field_names_and_weak_table_edges)
{
    const char *const expected[][2] = {
        {"Planted.Value", "[static var Planted.Roots.Keys] Planted.Key[] Planted.Key Planted.Value"},
        {"Planted.InStaticStruct", "[static var Planted.Roots.StaticPair.Item] Planted.InStaticStruct"},
        {"Planted.Inherited", "[static var Planted.Roots.Holder] Planted.Derived.FromBase Planted.Inherited"},
        {"Planted.InStruct",
         "[static var Planted.Roots.Holder] Planted.Derived.Inline.Item Planted.InStruct"},
        {"Planted.InStructArray",
         "[static var Planted.Roots.Pairs] Planted.Pair<Planted.InStructArray>[].Item Planted.InStructArray"},
        {"Planted.PinnedBytes[]", "[pinning Handles] Planted.PinnedBytes[]"},
        {"Planted.HandleOnly", "[strong Handles] Planted.HandleOnly"},
        {"Planted.Finalizable", "[finalizer Handles] Planted.Finalizable"},
        {"Planted.OnStack", "[local vars of thread mono, uncertain] Planted.OnStack"},
        {"Planted.PerThread", "[static var Planted.Roots.Mine] Planted.PerThread"},
    };
    const char *dump = collect_from(start_planted(), "planted.gcdump");
    for (size_t i = 0; i < EP_COUNT_OF(expected); i++)
        assert_string_equal(path_to(dump, expected[i][0]), expected[i][1]);
}

/* Mono tells of its finalizer queue only in the middle of its first collection. */
TEST(roots_have_their_kinds_when_the_dump_is_the_first_collection)
{
    child *program = child_start(mono_words("gcdump", WORDS(mono_program("Uncollected"))));
    assert_string_equal(child_await(program, "ready"), "ready collections=0");
    assert_string_equal(path_to(collect_from(program, "first.gcdump"), "Uncollected.Finalizable"),
                        "[finalizer Handles] Uncollected.Finalizable");
}

TEST(leaks_names_an_event_handler_leak_with_its_field)
{
    child *program = start_mono("gcdump", mono_program("Subscribers"));
    const char *before = collect_from(program, "before.gcdump");
    child_say(program, "");
    const char *after = collect_from(await_ready(program), "after.gcdump");

    json_t *suspect = json_array_get(member(gcdump_json("leaks", before, after), "suspects"), 0);
    assert_string_equal(text_member(suspect, "type"), "App.Session");
    assert_contains(text_member(suspect, "pattern"), "event");
    assert_string_equal(text_member(find_row(member(suspect, "steps"), "type", "App.Clock"), "field"),
                        "Tick");
    assert_contains(expect_success(run_gcdump("leaks", after)).out, "-> App.Clock.Tick");
    assert_contains(expect_success(run_gcdump("paths", after, "--type", "App.Session")).out,
                    "-> App.Clock.Tick");
}

/* Mono then follows the full collection with one of the nursery, which reports fewer roots. */
TEST(a_heap_at_its_size_limit_keeps_every_root)
{
    child *program =
        start_mono("gcdump", "MONO_GC_PARAMS=max-heap-size=16m,major=marksweep", mono_program("Full"));
    const char *dump = collect_from(program, "full.gcdump");
    json_t *info = gcdump_json("info", dump);
    assert_int_equal(integer_member(info, "unrooted_objects"), 0);
    assert_int_equal(integer_member(info, "dangling_references"), 0);
    assert_contains(path_to(dump, "Full.Old[]"), "[local vars of thread ");
    assert_contains(path_to(dump, "Full.Young"), "Full.Program.newest");
}

/* Each method draws a warning while its code is being emitted. */
static const char *write_noisy_source(int classes)
{
    ep_buffer source = {0};
    for (int i = 0; i < classes; i++)
        ep_buffer_printf(&source,
                         "class Ledger%d { public int Total(int[] amounts) { int unused; int sum = %d; "
                         "foreach (int amount in amounts) sum += amount; return sum; } }\n",
                         i, i);
    write_whole_file(scratch("Ledgers.cs"), source.bytes, source.size);
    ep_buffer_free(&source);
    return scratch("Ledgers.cs");
}

/* The compiler's warnings overfill a pipe, which keeps it in the middle of its work until the pipe is read.
 */
TEST(a_dump_of_the_compiler_at_work_is_complete_and_wholly_reachable)
{
    const char *pipe_path = scratch("warnings");
    require(mkfifo(pipe_path, 0600) == 0);
    int warnings = open(pipe_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    require(warnings >= 0 && fcntl(warnings, F_SETPIPE_SZ, 4096) > 0);
    const char *const *mono =
        mono_words("gcdump", WORDS(mono_compiler(), "-target:library", write_noisy_source(2000)));
    child *compiler =
        child_start(joined_words(WORDS("sh", "-c", "exec env \"$@\" 2> \"$0\"", pipe_path), mono));
    require(poll(&(struct pollfd){.fd = warnings, .events = POLLIN}, 1, 240000) == 1);

    const char *dump = collect_from(compiler, "mcs.gcdump");
    char bytes[4096];
    require(fcntl(warnings, F_SETFL, 0) == 0);
    while (read(warnings, bytes, sizeof bytes) > 0)
        continue;
    close(warnings);
    assert_contains(expect_success(child_finish(compiler)).out, "Compilation succeeded - 2000 warning(s)");

    json_t *info = gcdump_json("info", dump);
    assert_true(json_is_true(member(info, "complete")));
    assert_true(integer_member(info, "objects") > 100000);
    assert_int_equal(integer_member(info, "unrooted_objects"), 0);
    assert_int_equal(integer_member(info, "dangling_references"), 0);
    assert_int_equal(integer_member(info, "unnamed_types"), 0);
    assert_int_equal(integer_member(type_row(gcdump_json("report", dump), "Mono.CSharp.Class"), "count"),
                     2000);
}

TEST_MAIN(CASE(gcdump_collect_gives_the_planted_counts_and_true_sizes),
          CASE(stock_dotnet_gcdump_gives_the_planted_counts),
          CASE(paths_show_root_kinds_field_names_and_weak_table_edges),
          CASE(roots_have_their_kinds_when_the_dump_is_the_first_collection),
          CASE(leaks_names_an_event_handler_leak_with_its_field),
          CASE(a_heap_at_its_size_limit_keeps_every_root),
          CASE(a_dump_of_the_compiler_at_work_is_complete_and_wholly_reachable))
