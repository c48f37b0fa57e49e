#include "gcdump/sources/gcdump_file/records.h"

#include <stdlib.h>

void gcd_records_fields(gcd_records *records, const uint32_t *fields, size_t count)
{
    const size_t longest_varint = 5;
    ep_buffer *out = &records->extras.edge_fields;
    if (count == 0 || !ep_buffer_reserve(out, count * longest_varint))
        return;
    uint8_t *next = out->bytes + out->size;
    for (size_t i = 0; i < count; i++) {
        uint32_t field = fields[i];
        for (; __builtin_expect(field >= 0x4000, 0); field >>= 7)
            *next++ = (uint8_t)(field | 0x80);
        uint32_t continues = field >= 0x80;
        next[0] = (uint8_t)(field | continues << 7);
        next[1] = (uint8_t)(field >> 7);
        next += 1 + continues;
    }
    out->size = (size_t)(next - out->bytes);
}

bool gcd_encode_slice(gcd_records *records, const gcd_bands *bands, const gcd_graph_slice *slice,
                      ep_error *error)
{
    const gcd_graph_slice from = *slice; /* A copy, which the encoder's stores cannot alias. */
    uint32_t unnamed = from.first_edge[0],
             end = from.first_edge[from.node_count]; /* Edges whose fields are to come. */
    gcd_record_encoder encoder;
    if (!gcd_encoder_open(&encoder, records, bands, from.node_count, end - unnamed, error))
        return false;
    for (uint32_t i = 0; i < from.node_count; i++) {
        gcd_node node = from.first_node + i;
        uint32_t edge = from.first_edge[i], count = from.first_edge[i + 1] - edge;
        if (__builtin_expect(encoder.unbanded[from.types[i]].file_type == 0, 0)) {
            if (from.fields)
                gcd_records_fields(records, from.fields + unnamed, edge - unnamed);
            unnamed = edge + count;
            continue;
        }
        gcd_encode_node(&encoder, node, from.types[i], gcd_true_size(from.sizes[i], from.large_sizes, node),
                        count);
        gcd_encode_edges(&encoder, node, from.targets + edge, count);
    }
    gcd_encoder_close(&encoder);
    if (from.fields)
        gcd_records_fields(records, from.fields + unnamed, end - unnamed);
    return true;
}

void gcd_records_free(gcd_records *records)
{
    ep_buffer_free(&records->blob);
    free(records->placements);
    gcd_extras_free(&records->extras);
}

void gcd_records_release(void *records)
{
    gcd_records_free(records);
}
