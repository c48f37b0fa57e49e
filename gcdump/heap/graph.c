#include "gcdump/heap/graph.h"
#include "eventpipe/base/text.h"

#include <stdlib.h>
#include <string.h>

#include "gcdump/heap/large_array.h"

bool gcd_graph_allocate_nodes(gcd_graph *graph, uint32_t count, bool with_addresses)
{
    graph->node_count = count;
    graph->node_types = gcd_large_array(count, sizeof *graph->node_types);
    graph->node_sizes = gcd_large_array(count, sizeof *graph->node_sizes);
    graph->first_edge = gcd_large_array((size_t)count + 1, sizeof *graph->first_edge);
    if (with_addresses)
        graph->addresses = gcd_large_array(count, sizeof *graph->addresses);
    return graph->node_types && graph->node_sizes && graph->first_edge &&
           (graph->addresses || !with_addresses);
}

bool gcd_graph_allocate_edges(gcd_graph *graph, uint32_t count, bool with_fields)
{
    graph->edge_count = count;
    graph->edge_targets = gcd_large_array(count, sizeof *graph->edge_targets);
    if (with_fields)
        graph->edge_fields = gcd_large_array(count, sizeof *graph->edge_fields);
    return graph->edge_targets && (graph->edge_fields || !with_fields);
}

bool gcd_graph_allocate_field_names(gcd_graph *graph, uint32_t named_count)
{
    graph->field_count = named_count + GCD_FIRST_NAMED_FIELD;
    graph->field_names = calloc(graph->field_count, sizeof *graph->field_names);
    if (!graph->field_names)
        return false;
    graph->field_names[GCD_FIELD_NONE] = strdup("");
    graph->field_names[GCD_FIELD_WEAK_TABLE] = strdup("[weak table value]");
    return graph->field_names[GCD_FIELD_NONE] && graph->field_names[GCD_FIELD_WEAK_TABLE];
}

bool gcd_graph_set_field_names(gcd_graph *graph, const ep_buffer *names)
{
    uint32_t count = 0;
    for (size_t i = 0; i < names->size; i++)
        count += names->bytes[i] == '\0';
    if (!gcd_graph_allocate_field_names(graph, count))
        return false;
    const char *name = (const char *)names->bytes;
    for (uint32_t i = 0; i < count; i++, name += strlen(name) + 1) {
        graph->field_names[GCD_FIRST_NAMED_FIELD + i] = ep_text_copy(ep_text_of(name));
        if (!graph->field_names[GCD_FIRST_NAMED_FIELD + i])
            return false;
    }
    return true;
}

void gcd_graph_free_edges(gcd_graph *graph)
{
    free(graph->first_edge);
    free(graph->edge_targets);
    free(graph->edge_fields);
    graph->first_edge = graph->edge_targets = graph->edge_fields = NULL;
}

void gcd_graph_free(gcd_graph *graph)
{
    for (uint32_t i = 0; graph->types && i < graph->type_count; i++)
        gcd_type_free(&graph->types[i]);
    for (uint32_t i = 0; graph->field_names && i < graph->field_count; i++)
        free(graph->field_names[i]);
    free(graph->node_types);
    free(graph->node_sizes);
    gcd_graph_free_edges(graph);
    free(graph->addresses);
    free(graph->field_names);
    free(graph->types);
    free(graph->multipliers);
    free(graph->node_multipliers);
    ep_id_map_free(&graph->large_sizes);
    ep_id_map_free(&graph->weak_table_edges);
    gcd_columns_free(&graph->columns);
    *graph = (gcd_graph){0};
}
