/* Decodes the edges' fields, straight from the file and beside the nodes. They come in the order of the
 * records, which is that of the nodes unless the file was made from a trace. */
#include <stdlib.h>
#include <sys/param.h>

#include "gcdump/heap/bits.h"
#include "gcdump/heap/large_array.h"
#include "gcdump/sources/gcdump_file/loading.h"

enum {
    FIELD_BLOCK = 64,
    SLOW_FIELDS = 8,
    LEAST_AHEAD = 256, /* Bytes enough for either of those. */
    FEWEST_BYTES_FOR_A_THREAD = 1 << 18,
};

typedef struct field_reader {
    uint64_t unread_start, unread_end; /* In the file. */
    size_t next, size;
    uint64_t greatest;       /* Of the fields so far. */
    uint8_t bytes[64 << 10]; /* The first stays 0, so that every field has a byte before it. */
} field_reader;

static bool refill(field_reader *in, const gcd_layout *layout, ep_error *error)
{
    size_t kept = in->size - in->next,
           part = (size_t)MIN(in->unread_end - in->unread_start, sizeof in->bytes - 1 - kept);
    memmove(in->bytes + 1, in->bytes + in->next, kept);
    in->next = 1;
    in->size = 1 + kept + part;
    in->unread_start += part;
    return gcd_layout_fetch(layout, in->unread_start - part, in->bytes + 1 + kept, part, error);
}

/* Takes the fields that end within the next FIELD_BLOCK bytes, and returns how many. It takes none unless
 * each has one or two bytes, as nearly all do; the first loop can then use vectors. */
static size_t take_short_fields(field_reader *in, uint32_t *restrict fields)
{
    const uint8_t *bytes = in->bytes + in->next, *before = bytes - 1;
    int16_t values[FIELD_BLOCK], greatest = 0;
    uint8_t twice = 0, count = 0;
    for (size_t i = 0; i < FIELD_BLOCK; i++) {
        int16_t follows = (int16_t)((int8_t)before[i] >> 7),
                last = (int16_t)(~((int8_t)bytes[i] >> 7) & bytes[i]);
        values[i] = (int16_t)((last & ~follows) | ((last << 7 | (before[i] & 0x7F)) & follows));
        greatest = (int16_t)MAX(greatest, values[i]);
        twice |= before[i] & bytes[i];
        count = (uint8_t)(count + (bytes[i] < 0x80));
    }
    if (twice & 0x80)
        return 0;
    for (size_t i = 0, done = 0; fields && i < FIELD_BLOCK; i++) {
        fields[done] = (uint32_t)values[i];
        done += bytes[i] < 0x80;
    }
    in->greatest = MAX(in->greatest, (uint64_t)greatest);
    in->next += FIELD_BLOCK - (bytes[FIELD_BLOCK - 1] >> 7);
    return count;
}

/* Returns how many it took, which is 0 at the end. Damage ends them too, and counts as the greatest field
 * there can be. */
static size_t take_any_fields(field_reader *in, uint32_t *fields)
{
    ep_cursor bytes = ep_cursor_over(in->bytes + in->next, in->size - in->next, 0);
    size_t count = 0;
    for (; count < SLOW_FIELDS && ep_cursor_left(&bytes) > 0; count++) {
        uint64_t field = ep_cursor_varint(&bytes, "field");
        in->greatest = MAX(in->greatest, field);
        if (fields)
            fields[count] = (uint32_t)field;
    }
    in->next += bytes.position;
    in->greatest = ep_cursor_ok(&bytes) ? in->greatest : UINT64_MAX;
    return ep_cursor_ok(&bytes) ? count : 0;
}

static void decode_fields(void *context)
{
    gcd_field_loading *loading = context;
    const gcd_layout *layout = loading->layout;
    uint64_t start = gcd_layout_start_of(layout, &layout->extras.edge_fields);
    field_reader in = {.unread_start = start, .unread_end = start + layout->extras.edge_fields.size};
    for (size_t part = 1; part > 0; loading->count += part) {
        if (in.size - in.next < LEAST_AHEAD && !refill(&in, layout, &loading->error)) {
            loading->result = GCD_UNREADABLE;
            return;
        }
        uint32_t *fields = loading->fields ? loading->fields + loading->count : NULL;
        part = in.size - in.next < FIELD_BLOCK ? 0 : take_short_fields(&in, fields);
        part = part ? part : take_any_fields(&in, fields);
    }
    loading->greatest = in.greatest;
}

void gcd_field_loading_start(gcd_field_loading *loading, const gcd_layout *layout,
                             const gcd_load_options *options)
{
    size_t size = options->fields ? layout->extras.edge_fields.size : 0;
    *loading = (gcd_field_loading){.layout = size ? layout : NULL};
    if (size && !options->facts_only && !(loading->fields = gcd_large_array(size, sizeof *loading->fields)))
        loading->result = GCD_NO_MEMORY;
    else if (size >= FEWEST_BYTES_FOR_A_THREAD)
        gcd_side_task_start(&loading->task, decode_fields, loading);
    else if (size)
        decode_fields(loading);
}

static bool has_edges(const gcd_graph *graph, gcd_node node)
{
    return graph->first_edge[node + 1] > graph->first_edge[node];
}

/* Lists the nodes that have edges in the order of their records. A record's place is the number of
 * records that start before it, which a bit for each byte of the blob gives without sorting. */
static gcd_load_outcome order_by_offset(const gcd_graph *graph, const uint32_t *offsets, uint32_t blob_size,
                                        gcd_node *order, uint32_t *count)
{
    size_t word_count = blob_size / 32 + 1;
    struct {
        uint32_t starts, before;
    } *words = gcd_large_array(word_count, sizeof *words);
    if (!words)
        return GCD_NO_MEMORY;
    gcd_load_outcome result = GCD_LOADED;
    for (gcd_node node = 0; node < graph->node_count && result == GCD_LOADED; node++) {
        uint32_t offset = offsets[node], bit = 1U << offset % 32;
        if (has_edges(graph, node) && (offset >= blob_size || (words[offset / 32].starts & bit)))
            result = GCD_DAMAGED;
        else if (has_edges(graph, node))
            words[offset / 32].starts |= bit;
    }
    *count = 0;
    for (size_t i = 0; i < word_count; i++) {
        words[i].before = *count;
        *count += gcd_count_bits(words[i].starts);
    }
    for (gcd_node node = 0; node < graph->node_count && result == GCD_LOADED; node++) {
        uint32_t word = offsets[node] / 32, below = (1U << offsets[node] % 32) - 1;
        if (has_edges(graph, node))
            order[words[word].before + gcd_count_bits(words[word].starts & below)] = node;
    }
    free(words);
    return result;
}

static gcd_load_outcome put_in_node_order(gcd_field_loading *loading, const gcd_graph *graph)
{
    const gcd_layout *layout = loading->layout;
    uint32_t *offsets = gcd_large_array(graph->node_count, sizeof *offsets), count = 0;
    gcd_node *order = gcd_large_array(graph->node_count, sizeof *order);
    gcd_load_outcome result = offsets && order ? GCD_UNREADABLE : GCD_NO_MEMORY;
    if (offsets && order &&
        gcd_layout_fetch(layout, layout->offsets_start, offsets, graph->node_count * sizeof *offsets,
                         &loading->error))
        result = order_by_offset(graph, offsets, layout->blob_size, order, &count);
    free(offsets);
    if (result == GCD_LOADED && loading->fields) {
        uint32_t *by_edge = gcd_large_array(graph->edge_count, sizeof *by_edge);
        const uint32_t *next = loading->fields;
        for (uint32_t i = 0; by_edge && i < count; i++)
            for (uint32_t edge = graph->first_edge[order[i]], end = graph->first_edge[order[i] + 1];
                 edge < end; edge++)
                by_edge[edge] = *next++;
        free(loading->fields);
        loading->fields = by_edge;
        result = by_edge ? result : GCD_NO_MEMORY;
    }
    free(order);
    return result;
}

gcd_load_outcome gcd_field_loading_finish(gcd_field_loading *loading, const gcd_loading *nodes,
                                          ep_error *error)
{
    gcd_side_task_finish(&loading->task);
    gcd_load_outcome result = loading->result;
    if (nodes && loading->layout && result == GCD_LOADED) {
        if (loading->count != nodes->graph->edge_count || loading->greatest >= nodes->graph->field_count)
            result = GCD_DAMAGED;
        else if (!nodes->are_records_in_order)
            result = nodes->is_survey ? GCD_DAMAGED : put_in_node_order(loading, nodes->graph);
    }
    if (nodes && result == GCD_LOADED)
        nodes->graph->edge_fields =
            gcd_large_array_fit(loading->fields, nodes->graph->edge_count, sizeof *loading->fields);
    else
        free(loading->fields);
    if (nodes && result == GCD_UNREADABLE && error)
        *error = loading->error;
    return result;
}
