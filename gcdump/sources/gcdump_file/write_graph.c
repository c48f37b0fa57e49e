#include "gcdump/sources/gcdump_file/write_graph.h"

#include "gcdump/sources/gcdump_file/writer.h"

#define FLUSH_SIZE ((size_t)256 << 10)

typedef struct source {
    const gcd_graph *graph;
    const gcd_convert_options *options;
    gcd_bands bands;
} source;

static bool encode_node(const source *from, gcd_node node, gcd_records *records, ep_error *error)
{
    const gcd_graph *graph = from->graph;
    uint32_t first = graph->first_edge[node], count = graph->first_edge[node + 1] - first;
    gcd_record_encoder encoder;
    if (!gcd_encoder_open(&encoder, records, &from->bands, 1, count, error))
        return false;
    gcd_encode_node(&encoder, node, graph->node_types[node], gcd_node_size(graph, node), count);
    gcd_encode_edges(&encoder, node, graph->edge_targets + first, count);
    gcd_encoder_close(&encoder);
    if (graph->edge_fields)
        gcd_records_fields(records, graph->edge_fields + first, count);
    for (uint32_t i = 0; i < count; i++)
        if (gcd_edge_field(graph, first + i) == GCD_FIELD_WEAK_TABLE)
            gcd_records_mark_weak(records, node, i);
    return true;
}

static bool write_records(void *context, gcd_file_writer *writer, ep_error *error)
{
    const source *from = context;
    gcd_records records = {0};
    bool ok = true;
    for (gcd_node node = 0; node < from->graph->node_count && ok; node++) {
        if (gcd_node_type(from->graph, node)->kind != GCD_TYPE_UNDEFINED)
            ok = encode_node(from, node, &records, error);
        if (ok && records.blob.size >= FLUSH_SIZE)
            ok = gcd_file_put_records(writer, &records, error) &&
                 (!from->options->may_go_on || from->options->may_go_on(from->options->context, error));
    }
    ok = ok && gcd_file_put_records(writer, &records, error);
    gcd_records_free(&records);
    return ok;
}

static bool write_addresses(void *context, gcd_file_writer *writer, ep_error *error)
{
    const source *from = context;
    return gcd_file_put_addresses(writer, from->graph->addresses, from->graph->node_count, error);
}

bool gcd_write_heap(const gcd_heap *heap, const char *output, const gcd_convert_options *options,
                    gcd_conversion *result, ep_error *error)
{
    const gcd_graph *graph = &heap->graph;
    *result = (gcd_conversion){.facts = heap->facts, .has_read_input = true};
    source from = {.graph = graph, .options = options};
    gcd_file_content content = {
        .node_count = graph->node_count,
        .type_count = graph->type_count,
        .root = graph->root,
        .is_64_bit = graph->is_64_bit,
        .types = graph->types,
        .bands = &from.bands,
        .multipliers = graph->multipliers,
        .facts = &heap->facts,
        .columns = &graph->columns,
        .attachments = options->attachments,
        .size_limit = options->size_limit,
        .observer = options->observer,
        .node_scratch = options->node_scratch,
        .context = &from,
        .write_records = write_records,
        .write_addresses = write_addresses,
    };
    if (!gcd_bands_cover(&from.bands, graph->type_count, error)) {
        gcd_bands_free(&from.bands);
        return false;
    }
    for (gcd_node node = 0; node < graph->node_count; node++) {
        gcd_bands_note(&from.bands, graph->node_types[node], gcd_node_size(graph, node));
        content.total_size += gcd_node_size(graph, node);
    }
    for (uint32_t field = GCD_FIRST_NAMED_FIELD; graph->edge_fields && field < graph->field_count; field++)
        gcd_put_text(&content.field_names, graph->field_names[field]);

    bool ok = gcd_file_write(&content, output, &result->file_size, &result->too_large, error);
    ep_buffer_free(&content.field_names);
    gcd_bands_free(&from.bands);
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
