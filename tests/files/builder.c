#include "tests/files/builder.h"

#include <stdlib.h>

#include "eventpipe/base/buffer.h"
#include "gcdump/heap/roots.h"
#include "gcdump/sources/gcdump_file/write_graph.h"

typedef struct gcd_built_node {
    uint64_t size, address;
    uint32_t type;
} built_node;

typedef struct gcd_built_edge {
    gcd_node from, to;
    uint32_t field;
} built_edge;

uint32_t gcd_builder_type(gcd_builder *builder, const char *name, const char *module, gcd_type_kind kind)
{
    uint32_t type = gcd_type_table_add(&builder->types, name, module, kind);
    builder->failed |= type == GCD_NO_TYPE;
    return type;
}

uint32_t gcd_builder_field(gcd_builder *builder, const char *name)
{
    uint32_t index = gcd_type_table_add(&builder->fields, name, NULL, GCD_TYPE_MADE_UP);
    builder->failed |= index == GCD_NO_TYPE;
    return index + GCD_FIRST_NAMED_FIELD;
}

gcd_node gcd_builder_node(gcd_builder *builder, uint32_t type, uint64_t size, uint64_t address)
{
    if (!ep_array_reserve(&builder->nodes, &builder->node_capacity, builder->node_count + 1,
                          sizeof(built_node))) {
        builder->failed = true;
        return GCD_NO_NODE;
    }
    builder->nodes[builder->node_count] = (built_node){.size = size, .address = address, .type = type};
    return (gcd_node)builder->node_count++;
}

gcd_node gcd_builder_group(gcd_builder *builder, gcd_node parent, const char *name)
{
    gcd_node node = gcd_builder_node(builder, gcd_builder_type(builder, name, NULL, GCD_TYPE_MADE_UP), 0, 0);
    if (parent != GCD_NO_NODE)
        gcd_builder_edge(builder, parent, node, GCD_FIELD_NONE);
    return node;
}

void gcd_builder_edge(gcd_builder *builder, gcd_node from, gcd_node to, uint32_t field)
{
    if (ep_array_reserve(&builder->edges, &builder->edge_capacity, builder->edge_count + 1,
                         sizeof(built_edge)))
        builder->edges[builder->edge_count++] = (built_edge){.from = from, .to = to, .field = field};
    else
        builder->failed = true;
}

static bool indexes_are_sound(const gcd_builder *builder)
{
    for (size_t i = 0; i < builder->node_count; i++)
        if (builder->nodes[i].type >= builder->types.count)
            return false;
    for (size_t i = 0; i < builder->edge_count; i++) {
        const built_edge *edge = &builder->edges[i];
        if (edge->from >= builder->node_count || edge->to >= builder->node_count ||
            edge->field >= builder->fields.count + GCD_FIRST_NAMED_FIELD)
            return false;
    }
    return builder->node_count > 0;
}

static bool fill_nodes(const gcd_builder *builder, gcd_graph *graph)
{
    for (gcd_node node = 0; node < graph->node_count; node++) {
        graph->node_types[node] = builder->nodes[node].type;
        graph->addresses[node] = builder->nodes[node].address;
        if (!gcd_graph_set_size(graph, node, builder->nodes[node].size))
            return false;
    }
    return true;
}

/* A counting sort: first_edge[n] starts at the end of n's edges, and is walked back to their start. */
static bool fill_edges(const gcd_builder *builder, gcd_graph *graph)
{
    for (size_t i = 0; i < builder->edge_count; i++)
        graph->first_edge[builder->edges[i].from]++;
    for (gcd_node node = 0; node < graph->node_count; node++)
        graph->first_edge[node + 1] += graph->first_edge[node];
    for (size_t i = builder->edge_count; i-- > 0;) {
        const built_edge *edge = &builder->edges[i];
        uint32_t position = --graph->first_edge[edge->from];
        graph->edge_targets[position] = edge->to;
        if (graph->edge_fields)
            graph->edge_fields[position] = edge->field;
        if (edge->field == GCD_FIELD_WEAK_TABLE && !ep_id_map_add(&graph->weak_table_edges, position, 0))
            return false;
    }
    return true;
}

static bool fill_graph(gcd_builder *builder, gcd_graph *graph)
{
    graph->is_64_bit = true;
    gcd_type_table_move(&builder->types, graph);
    return gcd_graph_allocate_nodes(graph, (uint32_t)builder->node_count, true) &&
           gcd_graph_allocate_edges(graph, (uint32_t)builder->edge_count, builder->fields.count > 0) &&
           gcd_type_table_move_to_fields(&builder->fields, graph) && fill_nodes(builder, graph) &&
           fill_edges(builder, graph) && gcd_infer_roots(graph);
}

bool gcd_builder_finish(gcd_builder *builder, gcd_graph *graph, ep_error *error)
{
    *graph = (gcd_graph){0};
    bool ok = true;
    if (!builder->failed && !indexes_are_sound(builder))
        ok = ep_fail(error, EP_E_ARGUMENT, "the graph has no root, or names a node, type or field it lacks");
    else if (builder->failed || !fill_graph(builder, graph))
        ok = ep_fail_memory(error, "the graph");
    if (!ok)
        gcd_graph_free(graph);
    gcd_type_table_free(&builder->types);
    gcd_type_table_free(&builder->fields);
    free(builder->nodes);
    free(builder->edges);
    *builder = (gcd_builder){0};
    return ok;
}

bool gcd_write_graph(const gcd_graph *graph, const gcd_facts *facts, const char *output, ep_error *error)
{
    gcd_heap borrowed = {.graph = *graph};
    if (facts)
        borrowed.facts = *facts;
    gcd_conversion result;
    return gcd_write_heap(&borrowed, output, &(gcd_convert_options){0}, &result, error);
}
