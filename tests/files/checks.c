#include "tests/files/checks.h"

#include <inttypes.h>

script *new_script(void)
{
    return at_test_end(script_free, script_new());
}

const char *save_bytes(const char *name, ep_buffer bytes)
{
    write_whole_file(scratch(name), bytes.bytes, bytes.size);
    ep_buffer_free(&bytes);
    return scratch(name);
}

const char *save_script(const char *name, const script *trace)
{
    return save_bytes(name, script_bytes(trace));
}

const char *save_sample(const char *name)
{
    script *trace = new_script();
    script_sample_dump(trace, true);
    return save_script(name, trace);
}

static void free_dump(void *dump)
{
    gcd_heap_free(dump);
}

gcd_heap *load_checked(const char *path)
{
    gcd_heap *dump = at_test_end(free_dump, test_memory(sizeof *dump));
    ep_error error;
    require_ok(gcd_heap_load(dump, path, &(gcd_load_options){.addresses = true, .fields = true}, &error),
               error);
    const char *fault = graph_fault(&dump->graph);
    if (fault)
        test_fail("%s: %s", path, fault);
    return dump;
}

gcd_heap *assemble(const script *trace)
{
    const char *path = save_script("script.nettrace", trace);
    gcd_conversion conversion;
    ep_error error;
    require_ok(gcd_convert(path, scratch("script.gcdump"), NULL, &conversion, &error), error);
    gcd_heap *dump = load_checked(path), *converted = load_checked(scratch("script.gcdump"));
    const char *difference = graph_difference(&dump->graph, &converted->graph);
    if (difference)
        test_fail("the trace and its .gcdump differ: %s", difference);
    assert_memory_equal(&dump->facts.totals, &converted->facts.totals, sizeof(gcd_totals));
    assert_memory_equal(&dump->facts.totals, &conversion.facts.totals, sizeof(gcd_totals));
    assert_int_equal(dump->facts.verdict.completeness, converted->facts.verdict.completeness);
    assert_int_equal(dump->facts.verdict.dangling_references, converted->facts.verdict.dangling_references);
    assert_int_equal(dump->facts.verdict.unnamed_types, converted->facts.verdict.unnamed_types);
    assert_string_equal(dump->facts.verdict.reason, converted->facts.verdict.reason);
    return dump;
}

const char *load_failure(const char *path)
{
    gcd_heap dump;
    ep_error error;
    if (gcd_heap_load(&dump, path, NULL, &error))
        test_fail("%s loaded", path);
    return text_of("%s", error.message);
}

gcd_node node_at(const gcd_graph *graph, uint64_t address)
{
    for (gcd_node node = 0; node < graph->node_count; node++)
        if (graph->addresses[node] == address && gcd_node_is_object(graph, node))
            return node;
    return GCD_NO_NODE;
}

static void free_map(void *map)
{
    ep_id_map_free(map);
}

ep_id_map *nodes_by_address(const gcd_graph *graph)
{
    ep_id_map *nodes = at_test_end(free_map, test_memory(sizeof *nodes));
    for (gcd_node node = 0; node < graph->node_count; node++)
        require(!gcd_node_is_object(graph, node) || ep_id_map_add(nodes, graph->addresses[node], node));
    return nodes;
}

const char *type_at(const gcd_graph *graph, uint64_t address)
{
    gcd_node node = node_at(graph, address);
    require(node != GCD_NO_NODE);
    return gcd_node_type(graph, node)->name;
}

const char *edges_of(const gcd_graph *graph, gcd_node node)
{
    require(node != GCD_NO_NODE);
    const char *text = "";
    for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
        gcd_node target = graph->edge_targets[edge];
        const char *field = graph->field_names[gcd_edge_field(graph, edge)];
        text = text_of("%s%s%s%s%s", text, *text ? " " : "", field, *field ? "=" : "",
                       gcd_node_is_object(graph, target) ? text_of("0x%" PRIx64, graph->addresses[target])
                                                         : gcd_node_type(graph, target)->name);
    }
    return text;
}

gcd_node group_at(const gcd_graph *graph, const char *const *names)
{
    gcd_node node = graph->root;
    for (; *names && node != GCD_NO_NODE; names++) {
        uint32_t edge = graph->first_edge[node], end = graph->first_edge[node + 1];
        while (edge < end && strcmp(gcd_node_type(graph, graph->edge_targets[edge])->name, *names) != 0)
            edge++;
        node = edge < end ? graph->edge_targets[edge] : GCD_NO_NODE;
    }
    return node;
}

uint64_t count_of_type(const gcd_graph *graph, const char *name)
{
    uint64_t count = 0;
    for (gcd_node node = 0; node < graph->node_count; node++)
        count += strcmp(gcd_node_type(graph, node)->name, name) == 0;
    return count;
}

void check_same_file(const char *path, const char *other_path)
{
    expect_success(run_program("cmp", path, other_path));
}

void need_memory_cap(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip_because("a sanitizer's own memory does not fit under the cap");
#endif
}
