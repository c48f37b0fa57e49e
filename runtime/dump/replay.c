/* Turns a snapshot's spools into bulk events. */
#include <stdlib.h>

#include "runtime/dump/batch.h"
#include "runtime/dump/snapshot.h"

typedef struct known_shape {
    uint64_t type, size, type_number;
} known_shape;

typedef struct replayer {
    const gcrt_snapshot *snapshot;
    gcrt_event_output *output;
    void *context;
    bool stopped;
    known_shape shapes[GCRT_SHAPE_PLACES];
    gcrt_batch nodes, edges;
} replayer;

static void pass_on(void *context, ep_heap_event event, const ep_buffer *payload)
{
    replayer *self = context;
    self->stopped = self->stopped || !self->output(self->context, event, payload);
}

static bool replay_descriptions(replayer *self, ep_error *error)
{
    gcrt_spool_reader reader = gcrt_spool_read(&self->snapshot->descriptions);
    for (gcrt_spool_record record; !self->stopped && gcrt_spool_next(&reader, &record);) {
        const uint8_t *bytes = gcrt_spool_next_bytes(&reader, (size_t)record.second);
        if (bytes && record.first < EP_HEAP_EVENT_COUNT)
            pass_on(self, (ep_heap_event)record.first,
                    &(ep_buffer){.bytes = (uint8_t *)bytes, .size = (size_t)record.second});
    }
    return gcrt_spool_reader_close(&reader, error);
}

static void learn_shape(replayer *self, uint64_t type, uint64_t size)
{
    const uint64_t *number = ep_id_map_find(&self->snapshot->type_numbers, type);
    self->shapes[gcrt_shape_place(type, size)] =
        (known_shape){.type = type, .size = size, .type_number = number ? *number : 0};
}

EP_INLINE uint32_t field_id_of(const replayer *self, uint64_t type_number, uint64_t field)
{
    const uint64_t *id =
        field ? ep_id_map_find(&self->snapshot->field_ids, gcrt_field_key(type_number, field)) : NULL;
    return id ? (uint32_t)*id : 0;
}

/* A node's record holds the count of its edges, so it is added when the next object comes. */
static bool replay_objects(replayer *self, uint64_t *bytes, ep_error *error)
{
    ep_node_record node = {0};
    uint64_t type_number = 0;
    gcrt_spool_reader reader = gcrt_spool_read(&self->snapshot->sink.objects);
    for (gcrt_spool_record record; !self->stopped && gcrt_spool_next(&reader, &record);) {
        if (record.kind == GCRT_RECORD_EDGE) {
            ep_edge_record edge = {.target = gcrt_travel(node.address, record.first),
                                   .field_id = field_id_of(self, type_number, record.second)};
            GCRT_BATCH_ADD(&self->edges, edge, &edge, 0);
            node.edge_count++;
        } else if (record.kind == GCRT_RECORD_OBJECT) {
            if (node.address)
                GCRT_BATCH_ADD(&self->nodes, node, &node, 0);
            const known_shape *shape = &self->shapes[record.second % GCRT_SHAPE_PLACES];
            node = (ep_node_record){.address = gcrt_travel(node.address, record.first),
                                    .size = shape->size,
                                    .type_id = shape->type};
            type_number = shape->type_number;
            *bytes += shape->size;
        } else {
            learn_shape(self, record.first, record.second);
        }
    }
    if (node.address)
        GCRT_BATCH_ADD(&self->nodes, node, &node, 0);
    gcrt_batch_flush(&self->nodes);
    gcrt_batch_flush(&self->edges);
    return gcrt_spool_reader_close(&reader, error);
}

bool gcrt_snapshot_replay(const gcrt_snapshot *snapshot, gcrt_event_output *output, void *context,
                          ep_dump_status *status, ep_error *error)
{
    replayer *self = calloc(1, sizeof *self);
    if (!self)
        return ep_fail_memory(error, "sending the dump");
    self->snapshot = snapshot;
    self->output = output;
    self->context = context;
    gcrt_batch_init(&self->nodes, EP_BULK_NODE, pass_on, self);
    gcrt_batch_init(&self->edges, EP_BULK_EDGE, pass_on, self);

    bool read = replay_descriptions(self, error) && replay_objects(self, &status->bytes, error);
    status->nodes = self->nodes.total;
    status->edges = self->edges.total;
    free(self);
    return read;
}
