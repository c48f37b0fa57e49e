/* Replays a dump twice: once for the nodes, whose edge counts place the edges, and once for the edges.
 * Each object has its own part of every array, so the batches need no order. */
#include "gcdump/sources/trace/edge_names.h"
#include "gcdump/sources/trace/results.h"

typedef struct filling {
    gcd_assembly *assembly;
    gcd_graph *graph;
} filling;

/* The objects whose sizes go in the graph's hash table, which only one thread may change. */
typedef struct large_objects {
    size_t count;
    gcd_node nodes[GCD_BATCH_NODES];
    uint64_t sizes[GCD_BATCH_NODES];
} large_objects;

static uint32_t weak_edge_count(const gcd_assembly *assembly, gcd_node node)
{
    uint32_t count = 0;
    if (gcd_has_weak_edges(assembly->is_weak_key, node))
        gcd_find_weak_edges(assembly, node, &count);
    return count;
}

/* Leaves each node's edge count in first_edge[node + 1]. */
static bool take_nodes(void *context, void *scratch, const gcd_batch *batch, ep_error *error)
{
    (void)error;
    const filling *fill = context;
    gcd_graph *graph = fill->graph;
    large_objects *large = scratch;
    large->count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        gcd_node node = batch->nodes[i];
        graph->node_types[node] = batch->types[i];
        graph->node_sizes[node] = (uint32_t)batch->sizes[i];
        graph->first_edge[node + 1] = (uint32_t)batch->edge_counts[i] + weak_edge_count(fill->assembly, node);
        if (batch->sizes[i] >= GCD_LARGE_SIZE) {
            large->nodes[large->count] = node;
            large->sizes[large->count++] = batch->sizes[i];
        }
    }
    return true;
}

static bool commit_nodes(void *context, void *scratch, ep_error *error)
{
    const filling *fill = context;
    const large_objects *large = scratch;
    for (size_t i = 0; i < large->count; i++)
        if (!gcd_graph_set_size(fill->graph, large->nodes[i], large->sizes[i]))
            return ep_fail_memory(error, "the graph");
    return true;
}

/* Copies `count` edges to the place from which the node has `left` to go. */
EP_INLINE bool place_edges(gcd_graph *graph, gcd_node node, uint64_t left, const gcd_batch *batch,
                           size_t first, size_t count)
{
    uint32_t end = graph->first_edge[node + 1];
    if (left > end - graph->first_edge[node])
        return false;
    for (size_t i = 0; i < count; i++)
        graph->edge_targets[end - left + i] = batch->targets[first + i];
    for (size_t i = 0; graph->edge_fields && i < count; i++)
        graph->edge_fields[end - left + i] = batch->fields[first + i];
    return true;
}

static bool take_edges(void *context, void *scratch, const gcd_batch *batch, ep_error *error)
{
    (void)scratch;
    gcd_graph *graph = ((const filling *)context)->graph;
    size_t edge = batch->earlier_here;
    bool ok = edge == 0 || place_edges(graph, batch->earlier_node, batch->earlier_left, batch, 0, edge);
    for (size_t i = 0; i < batch->count && ok; i++) {
        size_t here = gcd_batch_edges_here(batch, i, edge);
        ok = place_edges(graph, batch->nodes[i], batch->edge_counts[i], batch, edge, here);
        edge += here;
    }
    return ok || gcd_fail_changed(error);
}

static bool fill_nodes(filling *fill, bool with_addresses, ep_error *error)
{
    gcd_assembly *assembly = fill->assembly;
    gcd_graph *graph = fill->graph;
    gcd_replay replay = {
        .context = fill, .scratch_size = sizeof(large_objects), .take = take_nodes, .commit = commit_nodes};
    if (!gcd_graph_allocate_nodes(graph, gcd_assembly_node_count(assembly), with_addresses))
        return ep_fail_memory(error, "the graph");
    if (!gcd_replay_run(assembly, &replay, NULL, error))
        return false;

    for (size_t group = 0; group < assembly->root_node_count; group++) {
        graph->node_types[group] = assembly->root_nodes[group].type;
        graph->first_edge[group + 1] = (uint32_t)assembly->root_nodes[group].child_count;
    }
    for (gcd_node node = 0; node < graph->node_count; node++)
        graph->first_edge[node + 1] += graph->first_edge[node];
    size_t listed = assembly->first_object;
    for (size_t part = 0; with_addresses && part < gcd_address_index_parts(&assembly->addresses); part++)
        listed += gcd_address_index_list(&assembly->addresses, part, graph->addresses + listed);
    return true;
}

static bool fill_made_up_edges(const filling *fill, ep_error *error)
{
    const gcd_assembly *assembly = fill->assembly;
    gcd_graph *graph = fill->graph;
    for (size_t group = 0; group < assembly->root_node_count; group++)
        for (size_t i = 0; i < assembly->root_nodes[group].child_count; i++)
            graph->edge_targets[graph->first_edge[group] + i] = assembly->root_nodes[group].children[i];

    uint32_t edge = 0;
    for (size_t i = 0; i < assembly->weak_edge_count; i++, edge++) {
        const gcd_weak_edge *weak = &assembly->weak_edges[i];
        if (i == 0 || weak[-1].key != weak->key)
            edge = graph->first_edge[weak->key];
        if (edge >= graph->edge_count)
            return gcd_fail_changed(error);
        graph->edge_targets[edge] = weak->value;
        if (!ep_id_map_add(&graph->weak_table_edges, edge, 0))
            return ep_fail_memory(error, "the graph");
    }
    return true;
}

bool gcd_assembly_to_graph(gcd_assembly *assembly, const gcd_load_options *options, gcd_heap *dump,
                           ep_error *error)
{
    gcd_graph *graph = &dump->graph;
    filling fill = {.assembly = assembly, .graph = graph};
    bool with_fields = options->fields && gcd_assembly_has_fields(assembly);
    gcd_replay replay = {
        .with_targets = true, .with_fields = with_fields, .context = &fill, .take = take_edges};
    graph->is_64_bit = assembly->catalog.pointer_size == 8;
    if (!fill_nodes(&fill, options->addresses, error))
        return false;
    if (!gcd_graph_allocate_edges(graph, graph->first_edge[graph->node_count], with_fields))
        return ep_fail_memory(error, "the graph");
    ep_buffer field_names = {0};
    bool ok = (!with_fields || gcd_begin_naming(assembly, error)) &&
              gcd_replay_run(assembly, &replay, &dump->facts, error) && fill_made_up_edges(&fill, error) &&
              gcd_end_naming(assembly, &field_names, error) &&
              (gcd_graph_set_field_names(graph, &field_names) || ep_fail_memory(error, "the graph"));
    ep_buffer_free(&field_names);
    gcd_type_table_move(&assembly->types.table, graph);
    graph->columns = assembly->columns;
    assembly->columns = (gcd_columns){0};
    return ok;
}
