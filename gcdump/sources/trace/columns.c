#include "gcdump/sources/trace/columns.h"

#include "eventpipe/base/io.h"
#include "eventpipe/base/search.h"

static bool read_records(const gcd_assembly *assembly, const gcd_record_list *list, size_t run,
                         uint64_t first, size_t count, gcd_run_bytes *room, ep_error *error)
{
    uint64_t offset = list->runs[run].offset + (first - list->runs[run].first) * list->record_size;
    size_t size = count * list->record_size;
    ssize_t read = ep_pread_whole(assembly->catalog.file.fd, room->bytes, size, offset);
    if (read < 0)
        return ep_fail_errno(error, "cannot read the trace");
    return (size_t)read == size || ep_fail(error, EP_E_MALFORMED, "the trace shrank while it was being read");
}

/* The decoders are inlined for each pointer size, with a cursor for each record, so that every bounds
 * check folds away. */
EP_INLINE void decode_nodes(const uint8_t *bytes, size_t count, uint8_t pointer_size,
                            gcd_node_columns *columns)
{
    size_t size = ep_node_record_size(pointer_size), first = columns->count;
    for (size_t i = 0; i < count; i++) {
        ep_codec codec = ep_decoder(ep_cursor_over(bytes + i * size, size, 0), pointer_size, 0);
        ep_node_record record = {0};
        ep_code_node_record(&codec, &record);
        columns->addresses[first + i] = record.address;
        columns->sizes[first + i] = record.size;
        columns->type_ids[first + i] = record.type_id;
        columns->edge_counts[first + i] = record.edge_count;
    }
}

EP_INLINE void decode_edges(gcd_run_bytes *room, size_t count, uint8_t pointer_size, uint32_t *fields)
{
    size_t size = ep_edge_record_size(pointer_size);
    for (size_t i = 0; i < count; i++) {
        ep_codec codec = ep_decoder(ep_cursor_over(room->bytes + i * size, size, 0), pointer_size, 0);
        ep_edge_record record = {0};
        ep_code_edge_record(&codec, &record);
        room->addresses[i] = record.target;
        fields[i] = record.field_id;
    }
}

bool gcd_read_node_columns(const gcd_assembly *assembly, size_t first, size_t end, gcd_run_bytes *room,
                           gcd_node_columns *columns, ep_error *error)
{
    const gcd_run *runs = assembly->nodes.runs;
    columns->count = 0;
    for (size_t run = first; run < end; run++) {
        size_t count = (size_t)(runs[run + 1].first - runs[run].first);
        if (!read_records(assembly, &assembly->nodes, run, runs[run].first, count, room, error))
            return false;
        if (assembly->catalog.pointer_size == 8)
            decode_nodes(room->bytes, count, 8, columns);
        else
            decode_nodes(room->bytes, count, 4, columns);
        columns->count += count;
    }
    return true;
}

static size_t run_holding(const gcd_record_list *list, uint64_t record)
{
    size_t after = EP_FIRST_ABOVE(list->runs, list->run_count, first, record);
    return after ? after - 1 : 0;
}

bool gcd_read_edge_columns(const gcd_assembly *assembly, uint64_t first, uint64_t end, gcd_run_bytes *room,
                           gcd_edge_columns *columns, ep_error *error)
{
    const gcd_record_list *edges = &assembly->edges;
    columns->count = columns->dangling = 0;
    for (size_t run = run_holding(edges, first); first < end; run++) {
        size_t count =
            (size_t)((edges->runs[run + 1].first < end ? edges->runs[run + 1].first : end) - first);
        if (!read_records(assembly, edges, run, first, count, room, error))
            return false;
        if (assembly->catalog.pointer_size == 8)
            decode_edges(room, count, 8, columns->fields + columns->count);
        else
            decode_edges(room, count, 4, columns->fields + columns->count);
        if (columns->addresses)
            memcpy(columns->addresses + columns->count, room->addresses, count * sizeof *room->addresses);
        columns->dangling +=
            gcd_address_index_resolve(&assembly->addresses, room->addresses, count, assembly->first_object,
                                      columns->targets + columns->count);
        columns->count += count;
        first += count;
    }
    return true;
}
