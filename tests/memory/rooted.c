#include "tests/memory/rooted.h"

#include <unistd.h>

#include "gcdump/heap/roots.h"
#include "gcdump/sources/load.h"

const char *take_core(const child *program, const char *kind)
{
    static unsigned count;
    const char *core = scratch(text_of("%u.core", ++count));
    char *library =
        expect_success(run_shell("grep -m1 -o '/.*/libcoreclr.so' /proc/%d/maps", program->pid)).out;
    *strrchr(library, '/') = 0;
    expect_success(run_program(text_of("%s/createdump", library), kind, "--name", core, program->pid_text));
    return core;
}

static void free_heap(void *heap)
{
    gcd_heap_free(heap);
}

gcd_heap *load_heap(const char *path)
{
    gcd_heap *heap = test_memory(sizeof *heap);
    ep_error error;
    require_ok(gcd_heap_load(heap, path, &(gcd_load_options){.addresses = true, .fields = true}, &error),
               error);
    return at_test_end(free_heap, heap);
}

gcd_heap *collect_heap(const child *program, const char *method)
{
    unlink(OUT);
    expect_success(run_program(COLLECT(program, method)));
    gcd_heap *heap = load_heap(OUT);
    assert_string_equal(heap->facts.process.method, method);
    return heap;
}

uint64_t count_nodes_named(const gcd_heap *heap, const char *name)
{
    uint64_t count = 0;
    for (gcd_node node = 0; node < heap->graph.node_count; node++)
        count += strcmp(gcd_node_type(&heap->graph, node)->name, name) == 0;
    return count;
}

gcd_node first_of_type(const gcd_heap *heap, const char *name)
{
    for (gcd_node node = 0; node < heap->graph.node_count; node++)
        if (strcmp(gcd_node_type(&heap->graph, node)->name, name) == 0)
            return node;
    test_fail("the heap has no %s", name);
}

static bool is_dead(const gcd_graph *graph, gcd_node node)
{
    return strncmp(gcd_node_type(graph, node)->name, "Rooted.Dead", strlen("Rooted.Dead")) == 0;
}

/* A stale word on a stack may point to a dead object, or to their array. Nothing else may keep one. */
static void check_dead(const gcd_graph *graph)
{
    bool *is_held = test_memory(graph->node_count * sizeof *is_held);
    for (gcd_node node = 0; node < graph->node_count; node++) {
        const gcd_type *holder = gcd_node_type(graph, node);
        bool is_stale = holder->root == GCD_ROOT_LOCAL && (holder->traits & GCD_TRAIT_UNCERTAIN);
        for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
            is_held[graph->edge_targets[edge]] = true;
            if (is_dead(graph, graph->edge_targets[edge]) && !is_stale && !is_dead(graph, node))
                test_fail("%s holds a dead object", holder->name);
        }
    }
    for (gcd_node node = 0; node < graph->node_count; node++)
        if (is_dead(graph, node) && !is_held[node])
            test_fail("the dump has a dead object that nothing holds");
}

void check_planted(const gcd_heap *heap, uint64_t more_on_stack)
{
    const struct {
        const char *type;
        uint64_t count;
    } planted[] = {
        {"Rooted.InStatic", ROOTED_CHAIN},
        {"Rooted.InGenericStatic", 200},
        {"Rooted.InThreadStatic", 300},
        {"Rooted.InHandle", 400},
        {"Rooted.InWeakTable", 500},
        {"Rooted.InStructArray", 600},
        {"Rooted.OnStack", 700 + more_on_stack},
        {"Rooted.BehindInteriorPointer", 70},
        {"Rooted.InCollectibleStatic", 80},
    };
    if (heap->facts.verdict.completeness != GCD_COMPLETE || heap->facts.verdict.unnamed_types)
        test_fail("the dump is not whole, or has types without names: %s", heap->facts.verdict.reason);
    for (size_t i = 0; i < EP_COUNT_OF(planted); i++)
        if (count_nodes_named(heap, planted[i].type) != planted[i].count)
            test_fail("%ju of %s, not %ju", (uintmax_t)count_nodes_named(heap, planted[i].type),
                      planted[i].type, (uintmax_t)planted[i].count);
    check_dead(&heap->graph);
}

void check_unharmed(child *program)
{
    child_say(program, "check");
    assert_string_equal(child_await(program, "chain"), "chain intact");
}

json_t *census_of(const gcd_heap *heap)
{
    const gcd_graph *graph = &heap->graph;
    uint64_t(*sums)[3] = test_memory(graph->type_count * sizeof *sums);
    for (gcd_node node = 0; node < graph->node_count; node++) {
        uint64_t *sum = sums[graph->node_types[node]];
        sum[0]++;
        sum[1] += gcd_node_size(graph, node);
        sum[2] += graph->first_edge[node + 1] - graph->first_edge[node];
    }
    json_t *census = parse_json("{}");
    for (uint32_t i = 0; i < graph->type_count; i++) {
        const gcd_type *type = &graph->types[i];
        if (sums[i][0] && (type->kind == GCD_TYPE_OBJECT || type->field) &&
            !strstr(type->name, "DestroyScout"))
            json_object_set_new(
                census,
                text_of("%s / %s / %s / %u", type->name, gcd_stock_name(type), type->module, type->token),
                json_sprintf("%ju %ju %ju", (uintmax_t)sums[i][0], (uintmax_t)sums[i][1],
                             (uintmax_t)sums[i][2]));
    }
    return census;
}

size_t show_differences(json_t *one, const json_t *other, const char *label)
{
    size_t count = 0;
    const char *key;
    json_t *value;
    json_object_foreach(one, key, value)
    {
        if (!json_equal(value, json_object_get(other, key)) && count++ < 20)
            print_error("by %s: %s: %s\n", label, key, json_string_value(value));
    }
    return count;
}
