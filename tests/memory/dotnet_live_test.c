/* Dumps of running .NET processes, taken from their memory or through a core. */
#include <signal.h>

#include "gcdump/heap/roots.h"
#include "gcdump/sources/coreclr/memory_source.h"
#include "tests/collect/cgroups.h"
#include "tests/collect/targets.h"
#include "tests/files/checks.h"
#include "tests/memory/rooted.h"

static void an_idle_process_has_the_objects_and_statics_that_the_events_give(const char *version)
{
    child *program = start_dotnet(version, ROOTED);
    collect_heap(program, "events"); /* The first session makes the runtime allocate. */
    json_t *by_events = census_of(collect_heap(program, "events"));
    const gcd_heap *heap = collect_heap(program, "memory");
    json_t *by_memory = census_of(heap);
    check_planted(heap, 0);
    assert_true(json_object_size(by_memory) > 200);
    assert_int_equal(show_differences(by_events, by_memory, "events") +
                         show_differences(by_memory, by_events, "memory"),
                     0);
}
TEST_EACH_RUNTIME(an_idle_process_has_the_objects_and_statics_that_the_events_give)

/* The type of the first made-up node that leads to the only object of this type, or NULL. */
static const gcd_type *root_of(const gcd_heap *heap, const char *type)
{
    const gcd_graph *graph = &heap->graph;
    gcd_node wanted = first_of_type(heap, type);
    for (gcd_node node = 0; !gcd_node_is_object(graph, node); node++)
        for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++)
            if (graph->edge_targets[edge] == wanted)
                return gcd_node_type(graph, node);
    return NULL;
}

static uint32_t field_into(const gcd_heap *heap, gcd_node target)
{
    for (uint32_t edge = 0; edge < heap->graph.edge_count; edge++)
        if (heap->graph.edge_targets[edge] == target)
            return gcd_edge_field(&heap->graph, edge);
    test_fail("nothing refers to node %u", target);
}

static const char *generation_of(const gcd_heap *heap, const char *type, uint64_t size)
{
    const uint8_t *column = gcd_find_byte_column(&heap->graph.columns, GCD_COLUMN_GENERATION);
    for (gcd_node node = 0; column && node < heap->graph.node_count; node++)
        if (gcd_node_size(&heap->graph, node) == size &&
            strcmp(gcd_node_type(&heap->graph, node)->name, type) == 0)
            return heap->facts.gc.generations[column[node] - 1].name;
    test_fail("no %s of %ju bytes has a generation", type, (uintmax_t)size);
}

static void check_roots(const gcd_heap *heap)
{
    assert_string_equal(root_of(heap, "Rooted.Pair[]")->name, "[static var Rooted.Program.Pairs]");
    assert_string_equal(root_of(heap, "Rooted.InGenericStatic[]")->owner, "Rooted.Holder<System.Int32>");
    assert_int_equal(root_of(heap, "Rooted.InThreadStatic[]")->root, GCD_ROOT_THREAD_STATIC);
    assert_string_equal(root_of(heap, "Rooted.InThreadStatic[]")->field, "PerThread");
    assert_string_equal(root_of(heap, "Rooted.InHandle[]")->name, "[strong Handles]");
    assert_null(root_of(heap, "Rooted.InCollectibleStatic[]"));
    assert_between(count_nodes_named(heap, "Rooted.AwaitingFinalizer"), 59, 60); /* One is being finalized. */
    assert_int_equal(count_nodes_named(heap, "[finalizer Handles]"), 1);

    const gcd_type *stack = root_of(heap, "Rooted.OnStack[]");
    assert_int_equal(stack->root, GCD_ROOT_LOCAL);
    assert_true(stack->traits & GCD_TRAIT_UNCERTAIN);
    assert_string_equal(stack->owner, "Rooted.Program.Park");
}

static void roots_fields_methods_and_generations_are_recorded(const char *version)
{
    child *program = start_dotnet(version, ROOTED, "finalizers");
    const gcd_heap *heap = collect_heap(program, "memory");
    char *const *fields = heap->graph.field_names;
    check_planted(heap, 0);
    check_roots(heap);
    assert_int_equal(field_into(heap, first_of_type(heap, "Rooted.InWeakTable[]")), GCD_FIELD_WEAK_TABLE);
    assert_string_equal(fields[field_into(heap, first_of_type(heap, "Rooted.InStatic"))], "Next");
    assert_string_equal(fields[field_into(heap, first_of_type(heap, "Rooted.InStructArray"))], "First");
    assert_string_equal(fields[field_into(heap, first_of_type(heap, "Rooted.InCollectibleStatic[]"))],
                        "static Plugin.Instance.State");
    const gcd_text_column *methods = gcd_find_text_column(&heap->graph.columns, GCD_COLUMN_METHOD);
    assert_string_equal(gcd_text_at(methods, first_of_type(heap, "Rooted.Notice")),
                        "Rooted.Program.OnChanged");

    assert_string_equal(generation_of(heap, "Rooted.InStatic", 32), "gen2");
    assert_string_equal(generation_of(heap, "System.Byte[]", 200024), "large");
    assert_string_equal(generation_of(heap, "System.Byte[]", 3024), "pinned");
    assert_string_equal(generation_of(heap, "System.String", 22), "frozen");
    const gcd_generation *young = &heap->facts.gc.generations[0];
    assert_between(young->dead_bytes, UINT64_C(900) * 32, young->committed_bytes);
    assert_between(heap->facts.gc.heap_bytes, heap->facts.totals.bytes, heap->facts.gc.committed_bytes);
}
TEST_EACH_RUNTIME(roots_fields_methods_and_generations_are_recorded)

static void the_server_gc_and_segments_give_the_same(const char *version)
{
    static const char *const settings[][2] = {
        {"DOTNET_gcServer=1", "DOTNET_GCDynamicAdaptationMode=0"},
        {"DOTNET_gcServer=1", "DOTNET_GCDynamicAdaptationMode=1"},
        {"DOTNET_gcServer=0", "DOTNET_GCName=libclrgc.so"},
        {"DOTNET_gcServer=1", "DOTNET_GCName=libclrgc.so"},
    };
    for (size_t i = 0; i < EP_COUNT_OF(settings); i++) {
        child *program = start_dotnet(version, settings[i][0], settings[i][1], ROOTED);
        const gcd_heap *heap = collect_heap(program, "memory");
        check_planted(heap, 0);
        assert_string_equal(generation_of(heap, "Rooted.InStatic", 32), "gen1");
        child_finish(program);
    }
}
TEST_EACH_RUNTIME(the_server_gc_and_segments_give_the_same)

TEST(a_single_file_app_is_read_live_and_through_a_core)
{
    if (!file_exists("build/dotnet/Named-single/Named"))
        missing_tool("the .NET SDK");
    child *program = start_ready(WORDS("build/dotnet/Named-single/Named"));
    const gcd_heap *live = collect_heap(program, "memory"), *from_core = collect_heap(program, "core");
    assert_int_equal(live->facts.verdict.completeness, GCD_COMPLETE);
    assert_int_equal(live->facts.verdict.unnamed_types, 0);
    assert_true(live->facts.totals.objects > 500);
    assert_int_equal(show_differences(census_of(live), census_of(from_core), "memory"), 0);
}

static void a_dump_through_a_core_leaves_no_core(const char *version)
{
    child *program = start_dotnet(version, ROOTED);
    check_planted(collect_heap(program, "core"), 0);
    assert_string_equal(expect_success(run_shell("find '%s' -mindepth 1 -type d,f", scratch_folder())).out,
                        text_of("%s\n", OUT));
    check_unharmed(program);
}
TEST_EACH_RUNTIME(a_dump_through_a_core_leaves_no_core)

TEST(a_process_in_other_namespaces_is_read_live_and_through_a_core)
{
    need_namespaces();
    child *outer =
        start_ready(WORDS("unshare", "--mount", "--pid", "--kill-child", "--mount-proc", "dotnet", ROOTED));
    char *inner = expect_success(run_program("pgrep", "-P", outer->pid_text)).out;
    *strchrnul(inner, '\n') = '\0';
    check_planted(collect_heap(&(child){.pid_text = inner}, "memory"), 0);
    check_planted(collect_heap(&(child){.pid_text = inner}, "core"), 0);
    check_unharmed(outer);
}

TEST(an_unknown_runtime_is_refused_and_left_to_the_events)
{
    child *program = start_dotnet("6", dotnet_program("ShopHeap"), SHOP_OBJECTS);
    assert_contains(expect_status(run_program(COLLECT(program, "memory")), 1).err, ".NET 6");
    assert_false(file_exists(OUT));
    expect_success(run_program(COLLECT(program, "auto")));
    check_shop_dump(OUT, SHOP_CUSTOMERS);
}

TEST(a_suspended_process_is_dumped_and_stays_suspended)
{
    child *program = start_dotnet("10", ROOTED);
    kill(program->pid, SIGSTOP);
    check_planted(collect_heap(program, "memory"), 0);
    expect_success(run_shell("until grep -q '^State:.T' /proc/%d/status; do sleep 0.01; done", program->pid));
    kill(program->pid, SIGCONT);
    check_unharmed(program);
}

TEST(what_does_not_fit_in_memory_goes_to_the_disk_with_the_same_result)
{
    child *program = start_dotnet("10", ROOTED);
    gcd_memory_options options = {.memory_bytes = 1, .overflow_folder = scratch_folder()};
    gcd_conversion result;
    ep_error error;
    require_ok(gcd_memory_dump(program->pid, &options, scratch("disk.gcdump"), &result, &error), error);
    const gcd_heap *heap = load_heap(scratch("disk.gcdump"));
    check_planted(heap, 0);
    assert_true(json_equal(census_of(heap), census_of(collect_heap(program, "memory"))));

    options.overflow_folder = scratch("missing");
    assert_false(gcd_memory_dump(program->pid, &options, scratch("none.gcdump"), &result, &error));
    assert_contains(error.message, "cannot keep on disk");
    check_unharmed(program);
}

TEST(inside_a_cgroup_with_less_room_than_the_heap_nothing_is_killed)
{
    need_memory_cap();
    const char *group = make_cgroup("memory");
    child *program =
        start_ready(IN_CGROUP(group, dotnet_launcher("10"), dotnet_program("ShopHeap"), "4600000"));
    leave_free(group, 110 * MB);
    expect_success(run_words(IN_CGROUP(group, COLLECT(program, "auto"))));
    check_shop_dump(OUT, 200000);
    assert_string_equal(text_member(gcdump_json("info", OUT), "method"), "memory");
    assert_int_equal(cgroup_figure(group, "memory.oom_control", "oom_kill"), 0);
}

TEST_MAIN(ON_EACH_RUNTIME(an_idle_process_has_the_objects_and_statics_that_the_events_give),
          ON_EACH_RUNTIME(roots_fields_methods_and_generations_are_recorded),
          ON_EACH_RUNTIME(the_server_gc_and_segments_give_the_same),
          CASE(a_single_file_app_is_read_live_and_through_a_core),
          ON_EACH_RUNTIME(a_dump_through_a_core_leaves_no_core),
          CASE(a_process_in_other_namespaces_is_read_live_and_through_a_core),
          CASE(an_unknown_runtime_is_refused_and_left_to_the_events),
          CASE(a_suspended_process_is_dumped_and_stays_suspended),
          CASE(what_does_not_fit_in_memory_goes_to_the_disk_with_the_same_result),
          CASE(inside_a_cgroup_with_less_room_than_the_heap_nothing_is_killed))
