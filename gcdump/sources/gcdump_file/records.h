/* Some nodes, encoded for a .gcdump. Several threads can each fill one, since a record does not
 * depend on where in the file it will lie. */
#ifndef GCD_RECORDS_H
#define GCD_RECORDS_H

#include "eventpipe/base/codec.h"
#include "gcdump/sources/gcdump_file/bands.h"
#include "gcdump/sources/gcdump_file/extension.h"
#include "gcdump/sources/gcdump_file/primitives.h"

typedef struct gcd_placement {
    gcd_node node;
    uint32_t offset; /* In the blob of these records. */
} gcd_placement;

/* All zero is empty. */
typedef struct gcd_records {
    ep_buffer blob;
    gcd_placement *placements;
    size_t placement_count, placement_capacity;
    gcd_extras extras;
} gcd_records;

/* Writes into room that was made beforehand. As a local variable it stays in registers. */
typedef struct gcd_record_encoder {
    gcd_records *records;
    const gcd_bands *bands;
    const gcd_band *unbanded;
    uint8_t *start, *next;
    gcd_placement *placement;
} gcd_record_encoder;

/* Makes room for up to that many more nodes and edges. */
EP_INLINE bool gcd_encoder_open(gcd_record_encoder *encoder, gcd_records *records, const gcd_bands *bands,
                                size_t node_count, size_t edge_count, ep_error *error)
{
    const size_t integers_in_head = 3;
    size_t size = (node_count * integers_in_head + edge_count) * GCD_CINT_MAX_SIZE + GCD_CINT_SLACK;
    if (!ep_buffer_reserve(&records->blob, size) ||
        !ep_array_reserve(&records->placements, &records->placement_capacity,
                          records->placement_count + node_count + 1, sizeof(gcd_placement)))
        return ep_fail_memory(error, "the file's records");
    *encoder = (gcd_record_encoder){records,
                                    bands,
                                    bands->by_band[0],
                                    records->blob.bytes,
                                    records->blob.bytes + records->blob.size,
                                    records->placements + records->placement_count};
    return true;
}

EP_INLINE void gcd_encoder_close(const gcd_record_encoder *encoder)
{
    encoder->records->blob.size = (size_t)(encoder->next - encoder->start);
    encoder->records->placement_count = (size_t)(encoder->placement - encoder->records->placements);
}

/* Begins a record. Its edges follow, here or at the start of the next gcd_records. */
EP_INLINE void gcd_encode_node(gcd_record_encoder *encoder, gcd_node node, uint32_t type, uint64_t size,
                               uint32_t edge_count)
{
    *encoder->placement++ =
        (gcd_placement){.node = node, .offset = (uint32_t)(encoder->next - encoder->start)};
    gcd_band band = encoder->unbanded[type];
    if (__builtin_expect(size > GCD_LARGEST_UNBANDED, 0)) {
        band = *gcd_band_of(encoder->bands, type, size);
        if (size > GCD_MAX_RECORD_SIZE)
            gcd_put_pair(&encoder->records->extras.large_sizes, node, size);
        size = gcd_record_size(size);
    }
    if (size + 1 == band.size_plus_one) {
        encoder->next = gcd_put_cint(encoder->next, (int32_t)band.file_type * 2);
    } else {
        encoder->next = gcd_put_cint(encoder->next, (int32_t)band.file_type * 2 + 1);
        encoder->next = gcd_put_cint(encoder->next, (int32_t)size);
        if (__builtin_expect(band.size_plus_one == 0, 0))
            gcd_put_pair(&encoder->records->extras.variant_nodes, node, type);
    }
    encoder->next = gcd_put_cint(encoder->next, (int32_t)edge_count);
}

EP_INLINE void gcd_encode_edges(gcd_record_encoder *encoder, gcd_node node, const gcd_node *targets,
                                size_t count)
{
    for (size_t i = 0; i < count; i++)
        encoder->next = gcd_put_cint(encoder->next, (int32_t)(targets[i] - node));
}

/* In a file that has field names, every edge gets one. */
void gcd_records_fields(gcd_records *records, const uint32_t *fields, size_t count);

/* The node's edge at this position leads from a weak table's key to its value. */
static inline void gcd_records_mark_weak(gcd_records *records, gcd_node node, uint32_t position)
{
    gcd_put_pair(&records->extras.weak_edges, node, position);
}

/* A run of nodes, as the arrays of a gcd_graph would have them. The arrays of nodes start at `first_node`. */
typedef struct gcd_graph_slice {
    gcd_node first_node;
    uint32_t node_count;
    const uint32_t *types, *sizes;
    const ep_id_map *large_sizes; /* By node; needed only where a size is GCD_LARGE_SIZE. */
    const uint32_t *first_edge;   /* node_count + 1 indexes of the next two. */
    const gcd_node *targets;
    const uint32_t *fields; /* NULL in a file without field names. */
} gcd_graph_slice;

/* Appends the nodes' records and their edges' fields. A node of an undefined type gets none. */
bool gcd_encode_slice(gcd_records *records, const gcd_bands *bands, const gcd_graph_slice *slice,
                      ep_error *error);

void gcd_records_free(gcd_records *records);
/* The same, as a pipeline's `release`. */
void gcd_records_release(void *records);

#endif
