/* A trace as a source: its dump becomes a file or a graph. */
#include "gcdump/sources/trace/trace.h"

#include "gcdump/base/pipeline.h"
#include "gcdump/heap/source.h"
#include "gcdump/sources/gcdump_file/writer.h"
#include "gcdump/sources/trace/assembly.h"
#include "gcdump/sources/trace/replay.h"

/* Replays a dump straight into the records of a .gcdump. */

typedef struct conversion {
    gcd_assembly *assembly;
    gcd_facts *facts;
    ep_buffer *field_names;
    gcd_file_writer *writer;
    bool with_fields;
} conversion;

/* Weak-table edges come first among a key's. Returns them, and notes them in the extras. */
static const gcd_weak_edge *begin_key(const conversion *converting, gcd_records *records, gcd_node key,
                                      uint32_t *count)
{
    const uint32_t field = GCD_FIELD_WEAK_TABLE;
    const gcd_weak_edge *edges = gcd_find_weak_edges(converting->assembly, key, count);
    for (uint32_t i = 0; i < *count; i++) {
        gcd_records_mark_weak(records, key, i);
        if (converting->with_fields)
            gcd_records_fields(records, &field, 1);
    }
    return edges;
}

/* Encodes the batch's fields from `first` up to `end`, and returns `end`. */
static size_t encode_fields(const conversion *converting, gcd_records *records, const uint32_t *fields,
                            size_t first, size_t end)
{
    if (converting->with_fields)
        gcd_records_fields(records, fields + first, end - first);
    return end;
}

static bool encode_batch(void *context, void *scratch, const gcd_batch *shared, ep_error *error)
{
    const conversion *converting = context;
    const gcd_assembly *assembly = converting->assembly;
    const gcd_batch batch = *shared; /* These two are copies, which the encoder's stores cannot alias. */
    const uint8_t *is_weak_key = assembly->is_weak_key;
    gcd_records *records = scratch;
    gcd_record_encoder encoder;
    if (!gcd_encoder_open(&encoder, records, &assembly->bands, batch.count,
                          batch.edge_count + assembly->weak_edge_count, error))
        return false;

    size_t edge = batch.earlier_here, fields_done = 0;
    gcd_encode_edges(&encoder, batch.earlier_node, batch.targets, edge);
    for (size_t i = 0; i < batch.count; i++) {
        gcd_node node = batch.nodes[i];
        if (__builtin_expect(!gcd_has_weak_edges(is_weak_key, node), 1)) {
            gcd_encode_node(&encoder, node, batch.types[i], batch.sizes[i], (uint32_t)batch.edge_counts[i]);
        } else {
            uint32_t weak_count;
            fields_done = encode_fields(converting, records, batch.fields, fields_done, edge);
            const gcd_weak_edge *weak = begin_key(converting, records, node, &weak_count);
            gcd_encode_node(&encoder, node, batch.types[i], batch.sizes[i],
                            (uint32_t)batch.edge_counts[i] + weak_count);
            for (uint32_t w = 0; w < weak_count; w++)
                gcd_encode_edges(&encoder, node, &weak[w].value, 1);
        }
        size_t here = gcd_batch_edges_here(&batch, i, edge);
        gcd_encode_edges(&encoder, node, batch.targets + edge, here);
        edge += here;
    }
    encode_fields(converting, records, batch.fields, fields_done, edge);
    gcd_encoder_close(&encoder);
    return true;
}

static bool commit_batch(void *context, void *scratch, ep_error *error)
{
    const conversion *converting = context;
    return gcd_file_put_records(converting->writer, scratch, error);
}

static void release_records(void *scratch)
{
    gcd_records_free(scratch);
}

static bool encode_group(const conversion *converting, gcd_node node, gcd_records *records, ep_error *error)
{
    const gcd_root_node *group = &converting->assembly->root_nodes[node];
    uint32_t count = (uint32_t)group->child_count, field = GCD_FIELD_NONE;
    gcd_record_encoder encoder;
    if (!gcd_encoder_open(&encoder, records, &converting->assembly->bands, 1, count, error))
        return false;
    gcd_encode_node(&encoder, node, group->type, 0, count);
    gcd_encode_edges(&encoder, node, group->children, count);
    gcd_encoder_close(&encoder);
    for (uint32_t i = 0; converting->with_fields && i < count; i++)
        gcd_records_fields(records, &field, 1);
    return true;
}

static bool write_groups(const conversion *converting, ep_error *error)
{
    gcd_records records = {0};
    bool ok = true;
    for (gcd_node node = 0; node < converting->assembly->root_node_count && ok; node++)
        ok = encode_group(converting, node, &records, error);
    ok = ok && gcd_file_put_records(converting->writer, &records, error);
    gcd_records_free(&records);
    return ok;
}

static bool write_records(void *context, gcd_file_writer *writer, ep_error *error)
{
    conversion *converting = context;
    converting->writer = writer;
    gcd_replay replay = {
        .with_targets = true,
        .with_fields = converting->with_fields,
        .context = converting,
        .scratch_size = sizeof(gcd_records),
        .take = encode_batch,
        .commit = commit_batch,
        .release = release_records,
    };
    bool with_fields = converting->with_fields;
    bool ok = write_groups(converting, error) &&
              (!with_fields || gcd_begin_naming(converting->assembly, error)) &&
              gcd_replay_run(converting->assembly, &replay, converting->facts, error) &&
              (!with_fields || gcd_end_naming(converting->assembly, converting->field_names, error));
    converting->with_fields = false; /* A second pass gives only the records. */
    return ok;
}

typedef struct address_part {
    size_t count;
    uint64_t addresses[GCD_ADDRESS_PART_CAPACITY];
} address_part;

static bool list_addresses(void *context, void *scratch, size_t job, ep_error *error)
{
    (void)error;
    const conversion *converting = context;
    address_part *part = scratch;
    part->count = gcd_address_index_list(&converting->assembly->addresses, job, part->addresses);
    return true;
}

static bool commit_addresses(void *context, void *scratch, size_t job, ep_error *error)
{
    (void)job;
    const conversion *converting = context;
    const address_part *part = scratch;
    return gcd_file_put_addresses(converting->writer, part->addresses, part->count, error);
}

static bool write_addresses(void *context, gcd_file_writer *writer, ep_error *error)
{
    const conversion *converting = context;
    const gcd_assembly *assembly = converting->assembly;
    gcd_pipeline pipeline = {
        .job_count = gcd_address_index_parts(&assembly->addresses),
        .threads = assembly->options.threads,
        .context = context,
        .scratch_size = sizeof(address_part),
        .prepare = list_addresses,
        .commit = commit_addresses,
    };
    return gcd_file_put_addresses(writer, NULL, assembly->first_object, error) &&
           gcd_pipeline_run(&pipeline, error);
}

static bool assembly_to_file(gcd_assembly *assembly, const char *output, gcd_conversion *result,
                             ep_error *error)
{
    conversion converting = {
        .assembly = assembly, .facts = &result->facts, .with_fields = gcd_assembly_has_fields(assembly)};
    result->facts = assembly->facts;
    result->has_read_input = true;
    gcd_file_content content = {
        .node_count = gcd_assembly_node_count(assembly),
        .is_64_bit = assembly->catalog.pointer_size == 8,
        .total_size = assembly->facts.totals.bytes,
        .types = assembly->types.table.types,
        .type_count = assembly->types.table.count,
        .bands = &assembly->bands,
        .type_ids = &assembly->types,
        .facts = &result->facts,
        .columns = &assembly->columns,
        .attachments = assembly->options.attachments,
        .size_limit = assembly->options.size_limit,
        .observer = assembly->options.observer,
        .context = &converting,
        .write_records = write_records,
        .write_addresses = write_addresses,
    };
    converting.field_names = &content.field_names;
    bool ok = gcd_file_write(&content, output, &result->file_size, &result->too_large, error);
    ep_buffer_free(&content.field_names);
    return ok;
}

/* Replays a dump twice: once for the nodes, whose edge counts place the edges, and once for the edges.
 * Each object has its own part of every array, so the batches need no order. */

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

/* Takes the assembly's types, so that it can only be closed afterwards. Free the dump after a failure too. */
static bool assembly_to_graph(gcd_assembly *assembly, const gcd_load_options *options, gcd_heap *dump,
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

/* Reads the heap dumps in a .nettrace. */

static bool load(int fd, const gcd_load_options *options, gcd_heap *heap, ep_error *error)
{
    gcd_assembly assembly;
    gcd_convert_options settings = {.dump_number = options->dump_number,
                                    .known_names = options->known_names,
                                    .observer = options->observer,
                                    .threads = options->threads,
                                    .process = options->process,
                                    .namer = options->namer};
    bool ok = gcd_assembly_open(&assembly, fd, &settings, error) &&
              assembly_to_graph(&assembly, options, heap, error);
    gcd_assembly_close(&assembly);
    return ok;
}

static bool convert(int fd, const char *output, const gcd_convert_options *options, gcd_conversion *result,
                    ep_error *error)
{
    gcd_assembly assembly;
    bool ok = gcd_assembly_open(&assembly, fd, options, error) &&
              assembly_to_file(&assembly, output, result, error);
    gcd_assembly_close(&assembly);
    return ok;
}

static bool peek(int fd, uint32_t dump_number, gcd_facts *facts, gcd_type_names *names, ep_error *error)
{
    gcd_assembly assembly = {0};
    bool ok = gcd_catalog_read(&assembly.catalog, fd, dump_number, &assembly.facts, error) &&
              gcd_assemble_types(&assembly, error);
    *facts = assembly.facts;
    if (names) {
        *names = assembly.types;
        assembly.types = (gcd_type_names){0};
    }
    gcd_assembly_close(&assembly);
    return ok;
}

const gcd_source gcd_trace_source = {.load = load, .convert = convert, .peek = peek};
