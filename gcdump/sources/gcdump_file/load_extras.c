/* Adds the extension's bulk data to a graph: true sizes, weak-table edges, field names and columns. */
#include <stdlib.h>

#include "gcdump/heap/large_array.h"
#include "gcdump/heap/limits.h"
#include "gcdump/sources/gcdump_file/bands.h"
#include "gcdump/sources/gcdump_file/loading.h"
#include "gcdump/sources/gcdump_file/packed_columns.h"

#define MAX_FIELD_BITS 28U
_Static_assert(GCD_MAX_TYPES + GCD_FIRST_NAMED_FIELD <= 1U << MAX_FIELD_BITS,
               "a field takes four bytes at most");

typedef enum outcome {
    LOADED,
    DAMAGED,
    NO_MEMORY,
    UNREADABLE,
} outcome;

static ep_cursor cursor_of(const ep_buffer *part)
{
    return ep_cursor_over(part->bytes, part->size, 0);
}

static outcome load_large_sizes(const gcd_extras *extras, gcd_graph *graph)
{
    uint64_t total = 0;
    for (ep_cursor in = cursor_of(&extras->large_sizes); ep_cursor_left(&in) > 0;) {
        uint64_t node = ep_cursor_varint(&in, "node");
        uint64_t size = ep_cursor_varint(&in, "size");
        if (!ep_cursor_ok(&in) || node >= graph->node_count ||
            graph->node_sizes[node] != GCD_MAX_RECORD_SIZE || size <= GCD_MAX_RECORD_SIZE ||
            size > GCD_MAX_HEAP_BYTES - total)
            return DAMAGED;
        total += size;
        if (!gcd_graph_set_size(graph, (gcd_node)node, size))
            return NO_MEMORY;
    }
    return LOADED;
}

static outcome load_weak_edges(const gcd_extras *extras, gcd_graph *graph)
{
    for (ep_cursor in = cursor_of(&extras->weak_edges); ep_cursor_left(&in) > 0;) {
        uint64_t node = ep_cursor_varint(&in, "node");
        uint64_t position = ep_cursor_varint(&in, "position");
        if (!ep_cursor_ok(&in) || node >= graph->node_count ||
            position >= graph->first_edge[node + 1] - graph->first_edge[node])
            return DAMAGED;
        if (!ep_id_map_add(&graph->weak_table_edges, graph->first_edge[node] + position, 0))
            return NO_MEMORY;
    }
    return LOADED;
}

/* The sums by type stay with the file's type, so a variant must count as that does. */
static outcome load_variants(const gcd_loading *loading, gcd_graph *graph)
{
    const gcd_type *types = loading->names.table.types;
    for (ep_cursor in = cursor_of(&loading->layout.extras.variant_nodes); ep_cursor_left(&in) > 0;) {
        uint64_t node = ep_cursor_varint(&in, "node"), record = ep_cursor_varint(&in, "record");
        if (!ep_cursor_ok(&in) || node >= graph->node_count || record >= loading->stated_count)
            return DAMAGED;
        const gcd_stated_type *variant = &loading->stated_types[record];
        uint32_t shared = loading->file_types[variant->file_type].type;
        if (graph->node_types[node] != shared || types[variant->type].kind != types[shared].kind ||
            (types[shared].kind != GCD_TYPE_OBJECT && graph->node_sizes[node]))
            return DAMAGED;
        graph->node_types[node] = variant->type;
    }
    return LOADED;
}

static outcome load_field_names(const ep_buffer *names, gcd_graph *graph)
{
    size_t count = 0;
    for (size_t i = 0; i < names->size; i++)
        count += names->bytes[i] == '\0';
    bool damaged = count > GCD_MAX_TYPES || (names->size && names->bytes[names->size - 1] != '\0');
    if (!gcd_graph_set_field_names(graph, damaged ? &(ep_buffer){0} : names))
        return NO_MEMORY;
    return damaged ? DAMAGED : LOADED;
}

static outcome load_columns(const gcd_extras *extras, const gcd_load_options *options, gcd_graph *graph)
{
    ep_cursor in = cursor_of(&extras->columns);
    if (!gcd_unpack_columns(&in, options->fields || options->addresses, graph))
        return NO_MEMORY;
    return ep_cursor_ok(&in) ? LOADED : DAMAGED;
}

static bool has_edges(const gcd_graph *graph, gcd_node node)
{
    return graph->first_edge[node + 1] > graph->first_edge[node];
}

/* Lists the nodes that have edges in the order of their records. A record's place is the number of
 * records that start before it, which a bit for each byte of the blob gives without sorting. */
static outcome order_by_offset(const gcd_graph *graph, const uint32_t *offsets, uint32_t blob_size,
                               gcd_node *order, uint32_t *count)
{
    size_t word_count = blob_size / 32 + 1;
    struct {
        uint32_t starts, before;
    } *words = gcd_large_array(word_count, sizeof *words);
    if (!words)
        return NO_MEMORY;
    outcome result = LOADED;
    for (gcd_node node = 0; node < graph->node_count && result == LOADED; node++) {
        uint32_t offset = offsets[node], bit = 1U << offset % 32;
        if (has_edges(graph, node) && (offset >= blob_size || (words[offset / 32].starts & bit)))
            result = DAMAGED;
        else if (has_edges(graph, node))
            words[offset / 32].starts |= bit;
    }
    *count = 0;
    for (size_t i = 0; i < word_count; i++) {
        words[i].before = *count;
        *count += (uint32_t)__builtin_popcount(words[i].starts);
    }
    for (gcd_node node = 0; node < graph->node_count && result == LOADED; node++) {
        uint32_t word = offsets[node] / 32, below = (1U << offsets[node] % 32) - 1;
        if (has_edges(graph, node))
            order[words[word].before + (uint32_t)__builtin_popcount(words[word].starts & below)] = node;
    }
    free(words);
    return result;
}

/* False if they are damaged. It goes a byte at a time, so that no load waits for the length of a varint. */
static bool decode_fields(ep_cursor *in, uint32_t field_count, uint32_t *fields, size_t count)
{
    const uint8_t *next = in->bytes + in->position, *end = in->bytes + in->size;
    uint32_t field = 0, shift = 0;
    bool is_sound = true;
    size_t done = 0;
    while (done < count && next < end && shift < MAX_FIELD_BITS) {
        uint32_t byte = *next++, continues = 0U - (byte >> 7);
        fields[done] = field |= (byte & 0x7F) << shift;
        is_sound &= field < field_count;
        done += 1 + continues;
        field &= continues;
        shift = (shift + 7) & continues;
    }
    in->position = (size_t)(next - in->bytes);
    return is_sound && done == count;
}

/* Nodes whose edges follow on from each other are decoded together. */
static outcome decode_in_order(const ep_buffer *tokens, const gcd_node *order, uint32_t count,
                               gcd_graph *graph)
{
    ep_cursor in = cursor_of(tokens);
    uint32_t first = 0, end = order ? 0 : graph->edge_count;
    for (uint32_t i = 0; i < count; i++) {
        if (graph->first_edge[order[i]] != end) {
            if (!decode_fields(&in, graph->field_count, graph->edge_fields + first, end - first))
                return DAMAGED;
            first = graph->first_edge[order[i]];
        }
        end = graph->first_edge[order[i] + 1];
    }
    bool is_sound = decode_fields(&in, graph->field_count, graph->edge_fields + first, end - first);
    return is_sound && ep_cursor_ok(&in) && ep_cursor_left(&in) == 0 ? LOADED : DAMAGED;
}

static outcome load_edge_fields(const gcd_loading *loading, gcd_graph *graph, ep_error *error)
{
    const gcd_layout *layout = &loading->layout;
    graph->edge_fields = gcd_large_array(graph->edge_count, sizeof *graph->edge_fields);
    if (!graph->edge_fields)
        return NO_MEMORY;
    if (loading->are_records_in_order)
        return decode_in_order(&layout->extras.edge_fields, NULL, 0, graph);
    uint32_t *offsets = gcd_large_array(graph->node_count, sizeof *offsets);
    gcd_node *order = gcd_large_array(graph->node_count, sizeof *order);
    uint32_t count = 0;
    outcome result = offsets && order ? UNREADABLE : NO_MEMORY;
    if (result != NO_MEMORY &&
        gcd_layout_fetch(layout, layout->offsets_start, offsets, graph->node_count * sizeof *offsets, error))
        result = order_by_offset(graph, offsets, layout->blob_size, order, &count);
    free(offsets);
    if (result == LOADED)
        result = decode_in_order(&layout->extras.edge_fields, order, count, graph);
    free(order);
    return result;
}

bool gcd_load_extras(gcd_loading *loading, const gcd_load_options *options, ep_error *error)
{
    gcd_layout *layout = &loading->layout;
    gcd_graph *graph = loading->graph;
    outcome result = load_field_names(&layout->extras.field_names, graph);
    if (result == LOADED)
        result = load_large_sizes(&layout->extras, graph);
    if (result == LOADED)
        result = load_variants(loading, graph);
    if (result == LOADED)
        result = load_weak_edges(&layout->extras, graph);
    if (result == LOADED && options->fields && layout->extras.edge_fields.size)
        result = load_edge_fields(loading, graph, error);
    if (result == LOADED)
        result = load_columns(&layout->extras, options, graph);
    if (result == DAMAGED) {
        gcd_columns_free(&graph->columns);
        ep_error_set(&layout->extension_fault, EP_E_MALFORMED, "does not fit the graph");
        ep_id_map_free(&graph->weak_table_edges);
        free(graph->edge_fields);
        graph->edge_fields = NULL;
    }
    return result == NO_MEMORY ? ep_fail_memory(error, "the dump's extension") : result != UNREADABLE;
}
