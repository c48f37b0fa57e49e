#include "gcdump/analysis/runtimes/dotnet_tasks.h"
#include "gcdump/sources/load.h"
#include "tests/collect/runtimes.h"
#include "tests/files/builder.h"

enum {
    DEEPEST = 32
};

/* The count of waits for each chain of methods, such as "/Reserve/Checkout". */
typedef struct chains {
    json_t *waits;
    const char *at_depth[DEEPEST];
} chains;

static void add_frame(chains *chains, size_t depth, const char *method, int64_t waits)
{
    require(depth < DEEPEST);
    const char *above = depth > 0 ? chains->at_depth[depth - 1] : "";
    const char *chain = chains->at_depth[depth] = method ? text_of("%s/%s", above, method) : above;
    if (method)
        json_object_set_new(chains->waits, chain,
                            json_integer(waits + json_integer_value(json_object_get(chains->waits, chain))));
}

static const char *method_name(const char *box)
{
    ep_buffer name = {0};
    gcd_async_method_name(&name, box);
    return at_test_end(free, ep_buffer_take_string(&name));
}

/* A line is "  [40] 00007fe918226590 (0) Planted.Waits+<Checkout>d__8", with no state for a task. */
static json_t *chains_of_dumpasync(const char *core)
{
    chains chains = {.waits = parse_json("{}")};
    char *rest =
        expect_success(run_program(tool_path("dotnet-dump"), "analyze", core, "-c",
                                   "setsymbolserver -disable", "-c", "dumpasync --coalesce", "-c", "exit"))
            .out;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        size_t indent = strspn(line, " ");
        const char *state_end = strstr(line, ") ");
        if (line[indent] == '[')
            add_frame(&chains, indent / 2,
                      state_end ? method_name(text_of("StateMachineBox<%s>", state_end + 2)) : NULL,
                      strtol(line + indent + 1, NULL, 10));
    }
    return chains.waits;
}

/* dumpasync leaves cycles out. */
static json_t *chains_of(const json_t *frames)
{
    chains chains = {.waits = parse_json("{}")};
    bool in_cycle = false;
    for (size_t i = 0; i < json_array_size(frames); i++) {
        const json_t *frame = json_array_get(frames, i);
        size_t depth = (size_t)integer_member(frame, "depth");
        in_cycle = depth == 0 ? json_is_true(member(frame, "cycle")) : in_cycle;
        bool is_method = strcmp(text_member(frame, "kind"), "method") == 0;
        if (!in_cycle)
            add_frame(&chains, depth, is_method ? text_member(frame, "name") : NULL,
                      integer_member(frame, "waits"));
    }
    return chains.waits;
}

static const json_t *frame_named(const json_t *frames, const char *method)
{
    const json_t *frame = find_row(frames, "name", text_of("Planted.Waits.%s", method));
    require(frame);
    return frame;
}

static void expect_stacks(const char *dump, const json_t *expected)
{
    const json_t *frames = member(gcdump_json("async", dump), "frames"), *ours = chains_of(frames);
    if (!json_equal(ours, expected))
        test_fail("%s\nours: %s\ndumpasync: %s", dump, json_dumps(ours, JSON_SORT_KEYS | JSON_INDENT(1)),
                  json_dumps(expected, JSON_SORT_KEYS | JSON_INDENT(1)));
    assert_int_equal(integer_member(frame_named(frames, "Checkout"), "count"), 40);
    assert_between(integer_member(frame_named(frames, "Checkout"), "retained"), 400000, 410000);
    assert_int_equal(integer_member(frame_named(frames, "AwaitBoth"), "count"), 3);
    assert_true(json_is_true(member(frame_named(frames, "AwaitOther"), "cycle")));
    assert_null(find_row(frames, "name", "Planted.Waits.Finish"));
}

static const char *without_field_names(const char *dump)
{
    gcd_heap heap;
    ep_error error;
    require_ok(gcd_heap_load(&heap, dump, NULL, &error), error);
    require(!heap.graph.edge_fields);
    require_ok(gcd_write_graph(&heap.graph, &heap.facts, scratch("bare.gcdump"), &error), error);
    gcd_heap_free(&heap);
    return scratch("bare.gcdump");
}

static void expect_to_agree_with_dumpasync(const char *version)
{
    const child *app = start_dotnet(version, dotnet_program("Planted"));
    const char *dump = scratch("app.gcdump"), *core = scratch("core");
    expect_success(run_gcdump("collect", "-p", app->pid_text, "--method", "events", "-o", dump));
    expect_success(
        run_program(tool_path("dotnet-dump"), "collect", "-p", app->pid_text, "--type", "Heap", "-o", core));
    const json_t *expected = chains_of_dumpasync(core);
    assert_int_equal(integer_member(expected, "/Planted.Waits.Half/Planted.Waits.AwaitBoth"), 6);
    expect_stacks(core, expected);
    expect_stacks(dump, expected);
    expect_stacks(without_field_names(dump), expected);
}

TEST(the_stacks_are_those_of_dumpasync_on_dotnet_8)
{
    expect_to_agree_with_dumpasync("8");
}

TEST(the_stacks_are_those_of_dumpasync_on_dotnet_10)
{
    expect_to_agree_with_dumpasync("10");
}

static void expect_runtime_async_stacks(const char *dump)
{
    static const struct {
        const char *chain;
        int64_t waits;
    } planted[] = {
        {"/System.Threading.SemaphoreSlim.WaitAsync/Reserve/Checkout", 40},
        {"/Listen", 11},
        {"/Consume", 6},
        {"/Half", 27},
        {"/Half/AwaitBoth", 6},
        {"/Half/Classic", 12},
        {"/Half/Classic/AwaitClassic", 7},
        {"/AwaitOwnAwaiter", 8},
        {"/Half/AwaitStarted", 9},
    };
    const json_t *result = gcdump_json("async", dump), *frames = member(result, "frames");
    char *text = at_test_end(free, json_dumps(chains_of(frames), 0));
    for (char *at; (at = strstr(text, "RuntimeAsync.Waits."));)
        memmove(at, at + strlen("RuntimeAsync.Waits."), strlen(at + strlen("RuntimeAsync.Waits.")) + 1);
    for (size_t i = 0; i < EP_COUNT_OF(planted); i++)
        assert_int_equal(integer_member(parse_json(text), planted[i].chain), planted[i].waits);
    assert_int_equal(integer_member(result, "methods"), 203);
    assert_between(integer_member(find_row(frames, "name", "RuntimeAsync.Waits.Checkout"), "retained"),
                   400000, 410000);
    assert_non_null(find_row(frames, "name", "System.Threading.SemaphoreSlim+TaskNode"));
    assert_non_null(
        find_row(frames, "name", "System.Threading.Channels.BlockedReadAsyncOperation<System.Int32>"));
}

TEST(the_methods_that_the_runtime_itself_suspends_are_in_the_stacks)
{
    const child *app = start_dotnet("11", dotnet_program("RuntimeAsync"));
    for (const char *const *method = WORDS("memory", "core", "events"); *method; method++) {
        const char *dump = scratch(text_of("%s.gcdump", *method));
        expect_success(run_gcdump("collect", "-p", app->pid_text, "--method", *method, "-o", dump));
        expect_runtime_async_stacks(dump);
        assert_contains(expect_success(run_gcdump("report", dump, "--wide", "--top", "0")).out,
                        "System.Runtime.CompilerServices.RuntimeAsyncTaskContinuation");
    }
    assert_int_equal(
        integer_member(gcdump_json("async", without_field_names(scratch("memory.gcdump"))), "methods"), 203);
}

TEST_MAIN(CASE(the_methods_that_the_runtime_itself_suspends_are_in_the_stacks),
          CASE(the_stacks_are_those_of_dumpasync_on_dotnet_8),
          CASE(the_stacks_are_those_of_dumpasync_on_dotnet_10))
