/* Our names against ClrMD's, on the C# compiler, on each runtime. */
#include "gcdump/sources/load.h"
#include "gcdump/sources/process_namer.h"

#include "tests/collect/cgroups.h"
#include "tests/collect/runtimes.h"
#include "tests/names/oracle.h"

static void free_heap(void *heap)
{
    gcd_heap_free(heap);
}

static gcd_heap *load(const char *path, const gcd_namer *namer)
{
    gcd_heap *heap = at_test_end(free_heap, test_memory(sizeof *heap));
    gcd_load_options options = {.addresses = true, .fields = true, .namer = namer};
    ep_error error;
    require_ok(gcd_heap_load(heap, path, &options, &error), error);
    return heap;
}

static void assert_none_wrong(comparison found)
{
    assert_int_equal(found.types.wrong + found.fields.wrong + found.statics.wrong + found.delegates.wrong +
                         found.frames.wrong,
                     0);
    assert_int_equal(found.types.agreed, found.types.known);
    assert_int_equal(found.statics.agreed, found.statics.known);
    assert_between(found.fields.known, 20000, SIZE_MAX);
    assert_between(found.statics.known, 500, SIZE_MAX);
    assert_between(found.frames.agreed, 1, SIZE_MAX);
}

/* A dump from memory has no events to take its stock names from. */
static void assert_event_names_are_predicted(const gcd_heap *heap, const gcd_namer *namer)
{
    for (const gcd_type *type = heap->graph.types; type < heap->graph.types + heap->graph.type_count;
         type++) {
        gcd_type_answer answer = {0};
        ep_buffer spelled = {0};
        if (type->id == 0 || strstr(type->name, "Continuation"))
            continue;
        namer->describe_type(namer->context, type->id, &answer);
        gcd_spell_type_name(&spelled, ep_text_of(answer.event_name));
        assert_string_equal(at_test_end(free, ep_buffer_take_string(&spelled)), gcd_stock_name(type));
        assert_string_equal(answer.module, type->module);
    }
}

/* The objects are copied after the walk, and a GC that the program starts before then costs names, however
 * little the collector is to blame. So a round of work fits in the budget of the young generation, and the
 * program rests after the round in which it was dumped. */
static child *start_compiler(const char *version)
{
    return start_dotnet(version, "DOTNET_GCgen0size=0x10000000", "DOTNET_GCLOHThreshold=0x300000",
                        dotnet_program("Named"), "compile");
}

/* In thousandths. Without the copy, the GC with which .NET 8 and 9 end a session leaves far fewer. */
static void assert_named_under_load(child *compiler, const char *const *collect)
{
    child_say(compiler, "work");
    child_await(compiler, "ready");
    expect_success(run_words(collect));
    assert_between(named_share(load(scratch("busy.gcdump"), NULL), compiler->pid), 990, 1000);
}

#define COLLECT_BUSY(compiler) \
    built("gcdump"), "collect", "-p", (compiler)->pid_text, "-o", scratch("busy.gcdump"), "--method", "events"

static void compare_on(const char *version)
{
    child *compiler = start_compiler(version);
    const char *idle = scratch("idle.gcdump"), *trace = scratch("idle.nettrace");
    expect_success(run_gcdump("collect", "-p", compiler->pid_text, "-o", idle, "--method", "events",
                              "--keep-trace", trace));
    const oracle *oracle = ask_oracle(compiler);
    comparison found = compare_with_oracle(oracle, load(idle, NULL));
    assert_none_wrong(found);
    assert_between(found.fields.agreed, found.fields.known - found.fields.known / 1000, found.fields.known);
    assert_between(found.delegates.agreed, 200, SIZE_MAX);
    assert_between(found.delegates.agreed, found.delegates.known * 99 / 100, found.delegates.known);

    assert_named_under_load(compiler, WORDS(COLLECT_BUSY(compiler)));

    /* By now the objects of the first dump have moved, changed or died, and still no name may be wrong. */
    gcd_open_namer late = gcd_open_process_namer(compiler->pid, NULL, NULL);
    require(gcd_namer_of(&late));
    const gcd_heap *heap = load(trace, gcd_namer_of(&late));
    assert_event_names_are_predicted(heap, gcd_namer_of(&late));
    gcd_namer_close(&late);
    found = compare_with_oracle(oracle, heap);
    assert_none_wrong(found);
    assert_between(found.fields.agreed, found.fields.known * 3 / 4, found.fields.known);
}

TEST(names_agree_with_clrmd_on_dotnet_8)
{
    compare_on("8");
}

TEST(names_agree_with_clrmd_on_dotnet_9)
{
    compare_on("9");
}

TEST(names_agree_with_clrmd_on_dotnet_10)
{
    compare_on("10");
}

TEST(names_agree_with_clrmd_on_dotnet_11)
{
    compare_on("11");
}

TEST(a_collector_with_little_memory_still_names_a_busy_process)
{
    const char *group = make_cgroup("memory");
    child *compiler = start_compiler("8");
    leave_free(group, 256 * MB);
    assert_named_under_load(compiler, IN_CGROUP(group, COLLECT_BUSY(compiler)));
}

TEST_MAIN(CASE(names_agree_with_clrmd_on_dotnet_8), CASE(names_agree_with_clrmd_on_dotnet_9),
          CASE(names_agree_with_clrmd_on_dotnet_10), CASE(names_agree_with_clrmd_on_dotnet_11),
          CASE(a_collector_with_little_memory_still_names_a_busy_process))
