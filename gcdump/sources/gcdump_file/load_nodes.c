/* Decodes a file's node records into a graph's arrays. */
#include <stdlib.h>

#include "gcdump/base/pipeline.h"
#include "gcdump/heap/large_array.h"
#include "gcdump/sources/gcdump_file/loading.h"

/* A record's head is read before it is checked against the blob's end. */
#define BLOB_PADDING (3 * GCD_CINT_MAX_SIZE + GCD_CINT_SLACK)
#define PREFETCH_DISTANCE 16U
#define NODES_PER_JOB 16384U

typedef struct decoding {
    gcd_loading *loading;
    const uint8_t *blob;
    uint32_t edge_count;  /* Of the jobs that have been appended. */
    uint32_t last_offset; /* Of a record with edges. */
} decoding;

typedef struct workspace {
    uint32_t offsets[NODES_PER_JOB];
    gcd_node *targets;
    size_t capacity;
} workspace;

static bool fail_record(const gcd_layout *layout, uint64_t offset, const char *field, ep_error *error)
{
    ep_cursor place = {.origin =
                           offset < layout->blob_size ? layout->blob_start + offset : layout->offsets_start,
                       .failed_field = field};
    return ep_cursor_check(&place, "the dump", error);
}

static gcd_node end_of_job(const gcd_graph *graph, size_t job)
{
    size_t end = (job + 1) * NODES_PER_JOB;
    return end < graph->node_count ? (gcd_node)end : graph->node_count;
}

/* Each edge takes a byte of the blob at least, so there is room for all of them unless records overlap,
 * which would let a small file make a huge graph. */
static bool has_room(const gcd_layout *layout, uint32_t edges_so_far, uint32_t count)
{
    return count <= layout->blob_size - edges_so_far;
}

/* Leaves the file's own type in node_types, and the count of edges in first_edge. */
static bool decode_job(void *context, void *scratch, size_t job, ep_error *error)
{
    const decoding *pass = context;
    const gcd_layout *layout = &pass->loading->layout;
    const gcd_graph graph = *pass->loading->graph; /* These are copies, which the stores cannot alias. */
    const uint32_t blob_size = layout->blob_size, type_count = layout->type_count;
    const gcd_file_type *types = layout->types;
    const uint8_t *blob = pass->blob, *end = blob + blob_size;
    const gcd_node first = (gcd_node)(job * NODES_PER_JOB), node_count = end_of_job(&graph, job) - first;
    workspace *space = scratch;
    if (!gcd_layout_fetch(layout, layout->offsets_start + (uint64_t)first * sizeof(uint32_t), space->offsets,
                          node_count * sizeof(uint32_t), error))
        return false;

    uint32_t edge = 0;
    for (uint32_t i = 0; i < node_count; i++) {
        uint32_t offset = space->offsets[i];
        if (offset >= blob_size)
            return fail_record(layout, offset, "offset of a node", error);
        if (i + PREFETCH_DISTANCE < node_count && space->offsets[i + PREFETCH_DISTANCE] < blob_size)
            __builtin_prefetch(blob + space->offsets[i + PREFETCH_DISTANCE]);

        int32_t tagged_type, size, count;
        const uint8_t *in = gcd_get_small_cint(blob + offset, &tagged_type);
        uint32_t file_type = (uint32_t)tagged_type / 2;
        if (file_type >= type_count)
            return fail_record(layout, offset, "type of a node", error);
        size = types[file_type].size;
        if (tagged_type & 1)
            in = gcd_get_small_cint(in, &size);
        in = gcd_get_small_cint(in, &count);
        if (in > end || !has_room(layout, edge, (uint32_t)count))
            return fail_record(layout, offset, "edge count of a node", error);
        uint32_t last = edge + (uint32_t)count;
        if (last > space->capacity &&
            !ep_array_reserve(&space->targets, &space->capacity, last, sizeof *space->targets))
            return ep_fail_memory(error, "the graph");

        gcd_node node = first + i, *targets = space->targets;
        graph.node_types[node] = file_type;
        graph.node_sizes[node] = size < 0 ? 0 : (uint32_t)size;
        graph.first_edge[node] = (uint32_t)count;
        for (; edge < last; edge++) {
            int32_t distance;
            in = gcd_get_small_cint(in, &distance);
            targets[edge] = node + (uint32_t)distance;
            if (in > end || targets[edge] >= graph.node_count)
                return fail_record(layout, offset, "edge of a node", error);
        }
    }
    return true;
}

/* Puts a job's edges after those of the jobs before it. */
static bool append_job(void *context, void *scratch, size_t job, ep_error *error)
{
    decoding *pass = context;
    const gcd_layout *layout = &pass->loading->layout;
    const gcd_graph graph = *pass->loading->graph;
    const gcd_node first = (gcd_node)(job * NODES_PER_JOB), end = end_of_job(&graph, job);
    const workspace *space = scratch;
    uint32_t edge = pass->edge_count, last_offset = pass->last_offset;
    bool is_in_order = true;
    for (gcd_node node = first; node < end; node++) {
        uint32_t file_type = graph.node_types[node], count = graph.first_edge[node];
        if (!has_room(layout, edge, count))
            return fail_record(layout, space->offsets[node - first], "edge count of a node", error);
        gcd_loaded_type *type = &pass->loading->file_types[file_type];
        type->nodes++;
        type->bytes += graph.node_sizes[node];
        type->edges += count;
        graph.node_types[node] = type->type;
        if (graph.node_multipliers)
            graph.node_multipliers[node] = layout->multipliers[file_type];
        graph.first_edge[node] = edge;
        edge += count;
        is_in_order &= !count | (space->offsets[node - first] > last_offset);
        last_offset = count ? space->offsets[node - first] : last_offset;
    }
    pass->last_offset = last_offset;
    pass->loading->are_records_in_order &= is_in_order;
    if (edge > pass->edge_count)
        memcpy(graph.edge_targets + pass->edge_count, space->targets,
               (edge - pass->edge_count) * sizeof *space->targets);
    pass->edge_count = edge;
    return true;
}

static void release(void *scratch)
{
    free(((workspace *)scratch)->targets);
}

static bool decode(gcd_loading *loading, const uint8_t *blob, unsigned threads, ep_error *error)
{
    gcd_graph *graph = loading->graph;
    loading->are_records_in_order = true;
    decoding pass = {.loading = loading, .blob = blob};
    gcd_pipeline pipeline = {
        .job_count = ((size_t)graph->node_count + NODES_PER_JOB - 1) / NODES_PER_JOB,
        .threads = threads,
        .context = &pass,
        .scratch_size = sizeof(workspace),
        .prepare = decode_job,
        .commit = append_job,
        .release = release,
    };
    if (!gcd_pipeline_run(&pipeline, error))
        return false;
    graph->first_edge[graph->node_count] = graph->edge_count = pass.edge_count;
    return true;
}

static bool allocate(const gcd_layout *layout, gcd_graph *graph, bool with_addresses)
{
    if (layout->multipliers)
        graph->node_multipliers = gcd_large_array(layout->node_count, sizeof(float));
    return (graph->node_multipliers || !layout->multipliers) &&
           gcd_graph_allocate_nodes(graph, layout->node_count, with_addresses) &&
           gcd_graph_allocate_edges(graph, layout->blob_size, false);
}

bool gcd_load_nodes(gcd_loading *loading, const gcd_load_options *options, ep_error *error)
{
    const gcd_layout *layout = &loading->layout;
    gcd_graph *graph = loading->graph;
    size_t count = layout->node_count;
    graph->root = layout->root;
    graph->is_64_bit = layout->is_64_bit;

    uint8_t *blob = gcd_large_array((size_t)layout->blob_size + BLOB_PADDING, 1);
    bool ok = (blob && allocate(layout, graph, options->addresses)) || ep_fail_memory(error, "the graph");
    ok = ok && gcd_layout_fetch(layout, layout->blob_start, blob, layout->blob_size, error) &&
         decode(loading, blob, options->threads, error);
    free(blob);
    if (!ok)
        return false;

    gcd_node *fitted = realloc(graph->edge_targets, ((size_t)graph->edge_count + 1) * sizeof *fitted);
    if (fitted)
        graph->edge_targets = fitted;
    return !options->addresses || gcd_layout_fetch(layout, layout->addresses_start, graph->addresses,
                                                   count * sizeof(uint64_t), error);
}
