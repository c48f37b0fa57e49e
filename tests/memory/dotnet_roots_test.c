/* Our roots against the runtime's own. A dump by events is what the GC itself found alive. */
#include "gcdump/heap/roots.h"
#include "gcdump/heap/state.h"
#include "tests/collect/cgroups.h"
#include "tests/collect/targets.h"
#include "tests/files/graphs.h"
#include "tests/memory/rooted.h"

#define DEPTH 3000

static void check_counts(const gcd_heap *heap)
{
    static const struct {
        const char *type;
        uint64_t count;
    } planted[] = {
        {"InRunningPlugin", 100},         {"InThreadStaticOfPlugin", 100},
        {"InGenericMethodOfPlugin", 100}, {"InGenericClassOfPlugin", 100},
        {"InPluginOfDynamicMethod", 100}, {"InUnloadedPlugin", 0},
        {"HeldByNativeCode", 200},        {"HeldThroughSecondWrapper", 20},
        {"ReleasedAndKept", 300},         {"Released", 0},
        {"InRecursion", DEPTH},
    };
    if (heap->facts.verdict.completeness != GCD_COMPLETE || heap->facts.verdict.unnamed_types)
        test_fail("the dump is not whole, or has types without names: %s", heap->facts.verdict.reason);
    for (size_t i = 0; i < EP_COUNT_OF(planted); i++) {
        uint64_t count = count_nodes_named(heap, text_of("Exact.%s", planted[i].type));
        if (count != planted[i].count)
            test_fail("%ju of %s, not %ju", (uintmax_t)count, planted[i].type, (uintmax_t)planted[i].count);
    }
    assert_int_equal(count_nodes_named(heap, "[other Handles, uncertain]"), 0);
}

static bool is_in_generation(const gcd_heap *heap, gcd_node node, const char *name)
{
    const uint8_t *generations = gcd_find_byte_column(&heap->graph.columns, GCD_COLUMN_GENERATION);
    return generations[node] && strcmp(heap->facts.gc.generations[generations[node] - 1].name, name) == 0;
}

static void free_map(void *map)
{
    ep_id_map_free(map);
}

static const ep_id_map *nodes_by_address(const gcd_graph *graph)
{
    ep_id_map *nodes = at_test_end(free_map, test_memory(sizeof *nodes));
    for (gcd_node node = 0; node < graph->node_count; node++)
        require(ep_id_map_add(nodes, graph->addresses[node], node));
    return nodes;
}

/* A census leaves out the nodes of the root's type. */
static void drop_node(gcd_graph *graph, gcd_node node)
{
    graph->node_types[node] = graph->node_types[graph->root];
}

/* Which nodes the root leads to, but for the edges from `is_barred` nodes to objects outside `allowed`. */
static const bool *reach(const gcd_graph *graph, bool (*is_barred)(const gcd_type *type),
                         const ep_id_map *allowed)
{
    bool *is_reached = test_memory(graph->node_count * sizeof *is_reached);
    gcd_node *queue = test_memory(graph->node_count * sizeof *queue);
    size_t count = 1;
    is_reached[queue[0] = graph->root] = true;
    for (size_t i = 0; i < count; i++) {
        for (uint32_t edge = graph->first_edge[queue[i]]; edge < graph->first_edge[queue[i] + 1]; edge++) {
            gcd_node target = graph->edge_targets[edge];
            if (!is_reached[target] && (!is_barred(gcd_node_type(graph, queue[i])) ||
                                        ep_id_map_find(allowed, graph->addresses[target])))
                is_reached[queue[count++] = target] = true;
        }
    }
    return is_reached;
}

static bool is_uncertain(const gcd_type *type)
{
    return type->traits & GCD_TRAIT_UNCERTAIN;
}

static bool is_finalizer_queue(const gcd_type *type)
{
    return type->root == GCD_ROOT_FINALIZER;
}

static bool is_nothing(const gcd_type *type)
{
    return !type;
}

/* A word on a stack may be stale. No GC has run since the events, so they tell by the address which are not.
 */
static void drop_stale_roots(gcd_heap *heap, const gcd_graph *by_events)
{
    const bool *is_reached = reach(&heap->graph, is_uncertain, nodes_by_address(by_events));
    for (gcd_node node = 0; node < heap->graph.node_count; node++)
        if (!is_reached[node] && !is_in_generation(heap, node, "frozen"))
            drop_node(&heap->graph, node);
}

/* What the events' own GC queued for the finalizer may be dead again by the next dump. And they show a
 * plug-in's thread static as a root, which it is not. */
static void drop_finalized(gcd_graph *graph)
{
    const bool *with = reach(graph, is_nothing, &(ep_id_map){0}),
               *without = reach(graph, is_finalizer_queue, &(ep_id_map){0});
    for (gcd_node node = 0; node < graph->node_count; node++)
        if ((with[node] && !without[node]) || strstr(gcd_node_type(graph, node)->name, "Plugin.PerThread]"))
            drop_node(graph, node);
}

/* No .NET process is quite idle: timers fire, pools are trimmed after a GC, and spare threads end. So our
 * dump is taken between two by events. What is in both was alive in between, and nothing old can be alive
 * that the first did not find. For all types but a few these bounds meet. */
typedef struct bracket {
    const gcd_graph *before;
    json_t *first, *last, *lasting; /* Censuses. */
} bracket;

static bracket make_bracket(gcd_heap *before, gcd_heap *after)
{
    drop_finalized(&before->graph);
    drop_finalized(&after->graph);
    bracket made = {.before = &before->graph, .first = census_of(before), .last = census_of(after)};
    const ep_id_map *nodes = nodes_by_address(&before->graph);
    gcd_graph *graph = &after->graph;
    for (gcd_node node = 0; node < graph->node_count; node++) {
        const uint64_t *same = ep_id_map_find(nodes, graph->addresses[node]);
        if (!gcd_node_is_object(graph, node) || !same ||
            gcd_node_type(&before->graph, (gcd_node)*same)->id != gcd_node_type(graph, node)->id ||
            gcd_node_size(&before->graph, (gcd_node)*same) != gcd_node_size(graph, node))
            drop_node(graph, node);
    }
    made.lasting = census_of(after);
    return made;
}

/* Prints and counts the types of which the first census has more objects or bytes. */
static size_t count_excesses(json_t *lesser, const json_t *greater, const char *what)
{
    size_t count = 0;
    const char *key;
    json_t *row;
    json_object_foreach(lesser, key, row)
    {
        const char *other = json_string_value(json_object_get(greater, key));
        char *less = (char *)json_string_value(row), *more = (char *)(other ? other : "0 0");
        bool has_more_objects = strtoull(less, &less, 10) > strtoull(more, &more, 10);
        if ((has_more_objects || strtoull(less, NULL, 10) > strtoull(more, NULL, 10)) && count++ < 20)
            print_error("%s: %s: %s against %s\n", what, key, json_string_value(row), other ? other : "none");
    }
    return count;
}

/* Without timers nothing changes and changes back, so the references and the statics must agree too. */
static size_t count_changes(const bracket *events, json_t *ours)
{
    json_t *steady = parse_json("{}"), *row;
    const char *key;
    json_object_foreach(events->first, key, row)
    {
        if (json_equal(row, json_object_get(events->last, key)))
            json_object_set(steady, key, row);
    }
    assert_true(json_object_size(steady) > json_object_size(events->first) * 8 / 10);
    size_t count = show_differences(steady, ours, "events");
    json_object_foreach(ours, key, row)
    {
        if (!json_object_get(events->first, key) && !json_object_get(events->last, key) && count++ < 20)
            print_error("only ours: %s\n", key);
    }
    return count;
}

static void check_within(const bracket *events, gcd_heap *heap, bool has_timers)
{
    drop_stale_roots(heap, events->before);
    drop_finalized(&heap->graph);
    json_t *ours = census_of(heap);
    for (gcd_node node = 0; node < heap->graph.node_count; node++)
        if (!is_in_generation(heap, node, "gen2"))
            drop_node(&heap->graph, node);
    json_t *old = census_of(heap);
    assert_true(json_object_size(events->lasting) > 100 && json_object_size(old) > 100);
    assert_int_equal(count_excesses(events->lasting, ours, "missing") +
                         count_excesses(old, events->first, "dead") +
                         (has_timers ? 0 : count_changes(events, ours)),
                     0);
}

/* The first sessions make the runtime allocate, and their collections run the finalizers. */
static void compare_methods(const child *program, void (*check)(const gcd_heap *heap), bool has_timers)
{
    for (int i = 0; i < 2; i++)
        collect_heap(program, "events");
    gcd_heap *before = collect_heap(program, "events");
    gcd_heap *ours[2] = {collect_heap(program, "memory")};
    ours[1] = load_heap(take_core(program, "--withheap"));
    bracket events = make_bracket(before, collect_heap(program, "events"));
    for (size_t i = 0; i < EP_COUNT_OF(ours); i++) {
        check(ours[i]);
        check_within(&events, ours[i], has_timers);
    }
}

#define ALL_SCENES "plugins", "frames", "collect", "interop", "deep"

/* The first dump is of the released wrappers before any GC has seen them. */
static void plugins_interop_and_deep_stacks_are_as_the_gc_finds_them(const char *version)
{
    child *program = start_dotnet(version, EXACT, ALL_SCENES);
    check_counts(collect_heap(program, "memory"));
    compare_methods(program, check_counts, false);
}
TEST_EACH_RUNTIME(plugins_interop_and_deep_stacks_are_as_the_gc_finds_them)

TEST(the_main_stack_is_whole_on_musl)
{
    plugins_interop_and_deep_stacks_are_as_the_gc_finds_them("10-musl");
}

TEST(the_main_stack_is_whole_on_musl_in_another_pid_namespace)
{
    need_namespaces();
    child *outer = start_ready(WORDS("unshare", "--mount", "--pid", "--kill-child", "--mount-proc",
                                     dotnet_launcher("10-musl"), EXACT, ALL_SCENES));
    char *inner = expect_success(run_program("pgrep", "-P", outer->pid_text)).out;
    *strchrnul(inner, '\n') = '\0';
    check_counts(collect_heap(&(child){.pid_text = inner}, "memory"));
    check_counts(collect_heap(&(child){.pid_text = inner}, "core"));
}

/* The stack pointer is then on a signal stack, and tells nothing of how far the main one has grown. */
TEST(the_main_stack_is_whole_on_musl_after_a_crash)
{
    const char *core = scratch("crash.core");
    child *program = start_dotnet("10-musl", "DOTNET_DbgEnableMiniDump=1",
                                  text_of("DOTNET_DbgMiniDumpName=%s", core), EXACT, ALL_SCENES);
    child_say(program, "crash");
    child_finish(program);
    check_counts(load_heap(core));
}

static void check_compiler(const gcd_heap *heap)
{
    assert_int_equal(heap->facts.verdict.completeness, GCD_COMPLETE);
    assert_int_equal(heap->facts.verdict.unnamed_types, 0);
    assert_int_equal(count_nodes_named(heap, "Shop.Added"), 500);
    assert_int_equal(count_nodes_named(heap, "Shop.Added+Part"), 502);
    assert_int_equal(count_nodes_named(heap, "[static var Shop.Added.All]"), 1);
    assert_string_equal(gcd_text_at(gcd_find_text_column(&heap->graph.columns, GCD_COLUMN_METHOD),
                                    first_of_type(heap, "Shop.Added+Handler")),
                        "Shop.Added.OnChanged");
    for (const char *const *row =
             WORDS("65534", "65535", "65536", "69999", "70000<System.String>", "70000<System.Int32>");
         *row; row++)
        assert_int_equal(count_nodes_named(heap, text_of("Wide.Row%s", *row)), 1);
}

/* The program has run the C# compiler, whose caches are most of its heap. */
static void a_compiler_with_hot_reload_and_70000_types_is_as_the_gc_finds_it(const char *version)
{
    compare_methods(
        start_dotnet(version, "DOTNET_MODIFIABLE_ASSEMBLIES=debug", EXACT, "reload", "wide", "collect"),
        check_compiler, false);
}
TEST_EACH_RUNTIME(a_compiler_with_hot_reload_and_70000_types_is_as_the_gc_finds_it)

static void check_service(const gcd_heap *heap)
{
    assert_int_equal(heap->facts.verdict.completeness, GCD_COMPLETE);
    assert_int_equal(heap->facts.verdict.unnamed_types, 0);
    assert_true(count_nodes_named(heap, "SQLitePCL.sqlite3") > 0);
}

/* ASP.NET Core, Entity Framework and SQLite's native library, after their requests. */
TEST(a_web_service_is_as_the_gc_finds_it)
{
    child *service = child_start(
        WORDS("DOTNET_TC_CallCounting=0", dotnet_launcher("10"), dotnet_program("Store"), "serve"));
    const char *url = strstr(child_await(service, "ready"), "url=");
    require(url);
    child *driver = child_start(WORDS("dotnet", dotnet_program("Store"), "load", url + strlen("url=")));
    child_say(driver, "150");
    child_await(driver, "done");
    child_finish(driver);
    compare_methods(service, check_service, true);
}

/* The handle tables of a GC are laid out by its own number of types, which .NET 10 raised. */
TEST(a_gc_of_a_later_version_than_the_runtime_is_read)
{
    const char *launcher = dotnet_launcher("11");
    char *library =
        expect_success(
            run_shell("ls \"$(dirname '%s')\"/shared/Microsoft.NETCore.App/*/libclrgcexp.so", launcher))
            .out;
    *strchrnul(library, '\n') = '\0';
    child *program = start_dotnet("9", text_of("DOTNET_GCPath=%s", library), ROOTED);
    assert_contains(expect_success(run_shell("cat /proc/%d/maps", program->pid)).out, library);
    check_planted(collect_heap(program, "memory"), 0);
}

/* The thread is stopped anywhere in managed code, and about every other time with the object in the buffer.
 */
TEST(what_a_running_tail_call_passes_on_is_alive)
{
    child *program = start_dotnet("10", EXACT, "tailcalls");
    for (int i = 0; i < 8; i++)
        assert_int_equal(count_nodes_named(collect_heap(program, "memory"), "Exact.InTailCall"), 1);
}

/* The made-up node of that method which leads to the only object of the type. */
static gcd_node frame_holding(const gcd_heap *heap, const char *method, const char *type)
{
    const gcd_graph *graph = &heap->graph;
    gcd_node wanted = first_of_type(heap, type);
    for (gcd_node node = 0; !gcd_node_is_object(graph, node); node++)
        for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++)
            if (graph->edge_targets[edge] == wanted && gcd_node_type(graph, node)->owner &&
                strcmp(gcd_node_type(graph, node)->owner, method) == 0)
                return node;
    test_fail("no frame of %s holds the %s", method, type);
}

static void check_frames(const char *version, const char *setting)
{
    enum {
        FRAMES = 10
    };
    child *program = child_start(WORDS(setting, dotnet_launcher(version), EXACT, "frames"));
    char *lines[FRAMES];
    for (int i = 0; i < FRAMES; i++)
        lines[i] = text_of("%s", child_await(program, "frame ") + strlen("frame "));
    child_await(program, "ready");
    const gcd_heap *heap = collect_heap(program, "memory");
    for (int i = 0; i < FRAMES; i++) {
        const char *name = strsep(&lines[i], " ");
        gcd_node frame = frame_holding(heap, name, strsep(&lines[i], " "));
        const gcd_type *type = gcd_node_type(&heap->graph, frame);
        gcd_state place = gcd_state_of(&heap->graph, frame);
        assert_contains(type->module, strstr(name, "ForEach") ? "/System.Private.CoreLib.dll" : "/Exact.dll");
        assert_int_equal(place.flags, GCD_STATE_HAS_IL_OFFSET);
        assert_string_equal(text_of("%s %u %u", name, type->token, place.position),
                            text_of("%s %s", name, lines[i]));
    }
    child_finish(program);
}

static void stack_roots_have_the_methods_and_offsets_of_a_stack_trace(const char *version)
{
    check_frames(version, "DOTNET_TieredCompilation=1");
    check_frames(version, "DOTNET_TieredCompilation=0");
}
TEST_EACH_RUNTIME(stack_roots_have_the_methods_and_offsets_of_a_stack_trace)

TEST_MAIN(ON_EACH_RUNTIME(plugins_interop_and_deep_stacks_are_as_the_gc_finds_them),
          CASE(the_main_stack_is_whole_on_musl), CASE(the_main_stack_is_whole_on_musl_after_a_crash),
          CASE(the_main_stack_is_whole_on_musl_in_another_pid_namespace),
          ON_EACH_RUNTIME(a_compiler_with_hot_reload_and_70000_types_is_as_the_gc_finds_it),
          CASE(a_web_service_is_as_the_gc_finds_it), CASE(what_a_running_tail_call_passes_on_is_alive),
          CASE(a_gc_of_a_later_version_than_the_runtime_is_read),
          ON_EACH_RUNTIME(stack_roots_have_the_methods_and_offsets_of_a_stack_trace))
