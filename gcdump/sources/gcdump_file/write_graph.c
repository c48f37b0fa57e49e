#include "gcdump/sources/gcdump_file/write_graph.h"

#include <stdlib.h>
#include <sys/param.h>

#include "gcdump/base/pipeline.h"
#include "gcdump/heap/bits.h"
#include "gcdump/heap/indexes.h"

#define NODES_PER_JOB 32768U

typedef struct graph_source {
    const gcd_graph *graph;
    const gcd_convert_options *options;
    gcd_bands bands;
    uint64_t *weak_edges; /* A set; NULL if there are none. */
    gcd_file_writer *writer;
} graph_source;

static bool collect_weak_edges(graph_source *from, ep_error *error)
{
    const ep_id_map *set = &from->graph->weak_table_edges;
    if (set->count && !(from->weak_edges = gcd_bits_new(from->graph->edge_count)))
        return ep_fail_memory(error, "the weak tables");
    for (size_t slot = 0; slot < set->capacity; slot++)
        if (set->slots[slot].used)
            gcd_bits_add(from->weak_edges, (uint32_t)set->slots[slot].key);
    return true;
}

static void mark_weak_edges(const graph_source *from, gcd_node node, gcd_node end, gcd_records *records)
{
    const uint32_t *first_edge = from->graph->first_edge;
    for (uint32_t edge = first_edge[node]; from->weak_edges && edge < first_edge[end]; edge++) {
        if (!from->weak_edges[edge / 64]) {
            edge |= 63;
        } else if (gcd_bits_has(from->weak_edges, edge)) {
            node = gcd_edge_source(from->graph, edge);
            gcd_records_mark_weak(records, node, edge - first_edge[node]);
        }
    }
}

static bool encode_job(void *context, void *scratch, size_t job, ep_error *error)
{
    const graph_source *from = context;
    const gcd_graph *graph = from->graph;
    gcd_node first = (gcd_node)(job * NODES_PER_JOB);
    gcd_graph_slice slice = {.first_node = first,
                             .node_count = MIN(graph->node_count - first, NODES_PER_JOB),
                             .types = graph->node_types + first,
                             .sizes = graph->node_sizes + first,
                             .large_sizes = &graph->large_sizes,
                             .first_edge = graph->first_edge + first,
                             .targets = graph->edge_targets,
                             .fields = graph->edge_fields};
    mark_weak_edges(from, first, first + slice.node_count, scratch);
    return gcd_encode_slice(scratch, &from->bands, &slice, error);
}

static bool commit_job(void *context, void *scratch, size_t job, ep_error *error)
{
    (void)job;
    const graph_source *from = context;
    return gcd_file_put_records(from->writer, scratch, error) &&
           (!from->options->may_go_on || from->options->may_go_on(from->options->context, error));
}

static bool write_records(void *context, gcd_file_writer *writer, ep_error *error)
{
    graph_source *from = context;
    from->writer = writer;
    gcd_pipeline pipeline = {
        .job_count = ((size_t)from->graph->node_count + NODES_PER_JOB - 1) / NODES_PER_JOB,
        .threads = from->options->threads,
        .context = from,
        .scratch_size = sizeof(gcd_records),
        .prepare = encode_job,
        .commit = commit_job,
        .release = gcd_records_release,
    };
    return gcd_pipeline_run(&pipeline, error);
}

static bool write_addresses(void *context, gcd_file_writer *writer, ep_error *error)
{
    const graph_source *from = context;
    return gcd_file_put_addresses(writer, from->graph->addresses, from->graph->node_count, error);
}

/* Returns their sum. Both are copies, which the stores cannot alias. */
static uint64_t note_sizes(gcd_graph graph, gcd_bands bands)
{
    uint64_t total = 0;
    for (gcd_node node = 0; node < graph.node_count; node++) {
        uint64_t size = gcd_node_size(&graph, node);
        gcd_bands_note(&bands, graph.node_types[node], size);
        total += size;
    }
    return total;
}

bool gcd_write_heap_from(const gcd_heap *heap, gcd_file_content content, bool has_fields, const char *output,
                         const gcd_convert_options *options, gcd_conversion *result, ep_error *error)
{
    const gcd_graph *graph = &heap->graph;
    *result = (gcd_conversion){.facts = heap->facts, .has_read_input = true};
    content.node_count = graph->node_count;
    content.type_count = graph->type_count;
    content.root = graph->root;
    content.is_64_bit = graph->is_64_bit;
    content.types = graph->types;
    content.multipliers = graph->multipliers;
    content.facts = &heap->facts;
    content.columns = &graph->columns;
    content.attachments = options->attachments;
    content.size_limit = options->size_limit;
    content.observer = options->observer;
    for (uint32_t field = GCD_FIRST_NAMED_FIELD; has_fields && field < graph->field_count; field++)
        gcd_put_text(&content.field_names, graph->field_names[field]);
    bool ok = gcd_file_write(&content, output, &result->file_size, &result->too_large, error);
    ep_buffer_free(&content.field_names);
    return ok;
}

bool gcd_write_heap(const gcd_heap *heap, const char *output, const gcd_convert_options *options,
                    gcd_conversion *result, ep_error *error)
{
    const gcd_graph *graph = &heap->graph;
    *result = (gcd_conversion){.facts = heap->facts, .has_read_input = true};
    graph_source from = {.graph = graph, .options = options};
    bool ok = gcd_bands_cover(&from.bands, graph->type_count, error) && collect_weak_edges(&from, error);
    gcd_file_content content = {.total_size = ok ? note_sizes(*graph, from.bands) : 0,
                                .order = GCD_RECORDS_IN_ORDER,
                                .bands = &from.bands,
                                .context = &from,
                                .write_records = write_records,
                                .write_addresses = write_addresses};
    ok = ok && gcd_write_heap_from(heap, content, graph->edge_fields != NULL, output, options, result, error);
    free(from.weak_edges);
    gcd_bands_free(&from.bands);
    return ok;
}
