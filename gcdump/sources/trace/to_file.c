/* Replays a dump straight into the records of a .gcdump. */
#include "gcdump/base/pipeline.h"
#include "gcdump/sources/gcdump_file/writer.h"
#include "gcdump/sources/trace/edge_names.h"
#include "gcdump/sources/trace/results.h"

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

bool gcd_assembly_to_file(gcd_assembly *assembly, const char *output, gcd_conversion *result, ep_error *error)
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
