#include "gcdump/analysis/runtimes/dotnet_tasks.h"
#include "tests/viewer/viewer.h"

#define TASK "System.Threading.Tasks.Task"

static const char *method_name(const char *box)
{
    ep_buffer name = {0};
    gcd_async_method_name(&name, box);
    return at_test_end(free, ep_buffer_take_string(&name));
}

TEST(a_method_is_named_as_in_its_source)
{
    static const char *const names[][2] = {
        {"AsyncStateMachineBox<System.Int32,Shop.Store+Cart+<Pay>d__3>", "Shop.Store.Cart.Pay"},
        {"System.Runtime.CompilerServices.AsyncTaskMethodBuilder<A+B>+AsyncStateMachineBox<A+<Get>d__1<K,V>>",
         "A.Get"},
        {"AsyncStateMachineBox<X,Program+<>c__DisplayClass0_0+<<<Main>$>b__1>d>", "Program.Main (lambda)"},
        {"AsyncStateMachineBox<X,A+<<Run>g__Step|4_0>d>", "A.Run.Step"},
        {"AsyncStateMachineBox<X,Shop.HandWritten>", "Shop.HandWritten"},
        {"AsyncStateMachineBox<", ""},
    };
    for (size_t i = 0; i < EP_COUNT_OF(names); i++)
        assert_string_equal(method_name(names[i][0]), names[i][1]);
}

static void refer(gcd_builder *builder, gcd_node from, gcd_node to)
{
    gcd_builder_edge(builder, from, to, GCD_FIELD_NONE);
}

static gcd_node box(gcd_builder *builder, gcd_node holder, const char *method)
{
    return viewer_object(builder, holder, NULL, text_of("AsyncStateMachineBox<X,App+<%s>d__1>", method), 100);
}

static void suspend(gcd_builder *builder, gcd_node method, gcd_node awaited)
{
    refer(builder, method, method);
    refer(builder, method, awaited);
}

static const json_t *stacks_of(gcd_builder *builder)
{
    return gcdump_json("async", viewer_save(builder, "waits.gcdump", NULL));
}

TEST(a_debug_build_keeps_its_state_in_an_object)
{
    gcd_builder builder = {0};
    gcd_node task = viewer_object(&builder, viewer_static_root(&builder, "App.Task"), NULL, TASK, 64);
    gcd_node inner = box(&builder, task, "Inner"), outer = box(&builder, inner, "Outer");
    const gcd_node waits[][2] = {{inner, task}, {outer, inner}};
    for (size_t i = 0; i < EP_COUNT_OF(waits); i++) {
        gcd_node locals = viewer_object(&builder, waits[i][0], NULL, "<Any>d__1", 50);
        refer(&builder, locals, waits[i][0]);
        refer(&builder, locals, waits[i][1]);
    }
    const json_t *frames = member(stacks_of(&builder), "frames");
    assert_int_equal(json_array_size(frames), 3);
    assert_int_equal(integer_member(find_row(frames, "name", "App.Inner"), "retained"), 300);
    assert_int_equal(integer_member(find_row(frames, "name", "App.Outer"), "depth"), 2);
}

TEST(a_method_that_has_completed_but_is_still_on_a_stack_does_not_wait)
{
    gcd_builder builder = {0};
    gcd_node root = viewer_static_root(&builder, "Task.s_taskCompletionSentinel");
    gcd_node sentinel = viewer_object(&builder, root, NULL, "System.Object", 24),
             done = box(&builder, root, "Done");
    refer(&builder, done, sentinel);
    refer(&builder, done, done);
    assert_int_equal(integer_member(stacks_of(&builder), "methods"), 0);
}

TEST(a_stack_may_be_very_deep)
{
    enum {
        DEPTH = 100000
    };
    gcd_builder builder = {0};
    gcd_node task = viewer_object(&builder, viewer_static_root(&builder, "App.Task"), NULL, TASK, 64);
    for (gcd_node i = 0; i < DEPTH; i++)
        box(&builder, task + i, "Again");
    for (gcd_node i = 0; i < DEPTH; i++)
        suspend(&builder, task + i + 1, task + i);
    const char *dump = viewer_save(&builder, "deep.gcdump", NULL);
    assert_contains(expect_success(run_gcdump("async", dump)).out, "99,901 more");
}

/* Each layer has two kinds of task that both complete both of the next, so there are 2^40 stacks. */
TEST(waits_that_keep_joining_are_cut_and_said_to_be)
{
    enum {
        LAYERS = 40
    };
    gcd_builder builder = {0};
    gcd_node root = viewer_static_root(&builder, "App.Task");
    gcd_node above[2] = {viewer_object(&builder, root, NULL, TASK, 64),
                         viewer_object(&builder, root, NULL, TASK, 64)};
    for (int layer = 0; layer < LAYERS; layer++) {
        gcd_node below[2] = {viewer_object(&builder, GCD_NO_NODE, NULL, "WhenAllPromise", 64),
                             viewer_object(&builder, GCD_NO_NODE, NULL, "CancellationPromise<X>", 64)};
        for (int i = 0; i < 2; i++) {
            gcd_node list = viewer_object(&builder, above[i], "m_continuationObject",
                                          "System.Collections.Generic.List<System.Object>", 32);
            gcd_node items = viewer_object(&builder, list, "_items", "System.Object[]", 56);
            refer(&builder, items, below[0]);
            refer(&builder, items, below[1]);
        }
        memcpy(above, below, sizeof above);
    }
    suspend(&builder, box(&builder, above[0], "Last"), above[0]);
    const json_t *result = gcdump_json("async", viewer_save(&builder, "joins.gcdump", NULL), "--top", "50");
    assert_true(json_is_true(member(result, "cut")));
    assert_int_equal(integer_member(result, "methods"), 1);
}

TEST_MAIN(CASE(a_method_is_named_as_in_its_source), CASE(a_debug_build_keeps_its_state_in_an_object),
          CASE(a_method_that_has_completed_but_is_still_on_a_stack_does_not_wait),
          CASE(a_stack_may_be_very_deep), CASE(waits_that_keep_joining_are_cut_and_said_to_be))
