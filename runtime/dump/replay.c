/* Turns a snapshot's spools into bulk events. */
#include "eventpipe/events/code_events.h"
#include "runtime/dump/batch.h"
#include "runtime/dump/snapshot.h"

typedef struct replayer {
    const gcrt_snapshot *snapshot;
    const gcrt_event_output *output;
    bool stopped;
    gcrt_known_shape shapes[GCRT_SHAPE_PLACES];
    gcrt_batch nodes, edges, weak_edges, generation_runs, texts;
    uint8_t read_buffer[GCRT_SPOOL_READ_BUFFER_SIZE];
} replayer;

static void pass_on(void *context, ep_heap_event event, const ep_buffer *payload)
{
    replayer *self = context;
    const ep_event_type *type =
        event == GCRT_MODULE_EVENT ? &ep_code_events[EP_RUNDOWN_MODULE] : &ep_heap_events[event];
    self->stopped = self->stopped || !self->output->write(self->output->context, type, payload);
}

static bool replay_descriptions(replayer *self, ep_error *error)
{
    gcrt_spool_reader reader = gcrt_spool_read(&self->snapshot->descriptions, self->read_buffer);
    for (gcrt_spool_record record; !self->stopped && gcrt_spool_next(&reader, &record);) {
        const uint8_t *bytes = gcrt_spool_next_bytes(&reader, (size_t)record.second);
        if (bytes && record.first <= GCRT_MODULE_EVENT)
            pass_on(self, (ep_heap_event)record.first,
                    &(ep_buffer){.bytes = (uint8_t *)bytes, .size = (size_t)record.second});
    }
    return gcrt_spool_reader_check(&reader, error);
}

static void learn_shape(replayer *self, uint64_t type, uint64_t size)
{
    const uint64_t *number = ep_id_map_find(&self->snapshot->type_numbers, type);
    self->shapes[gcrt_shape_place(type, size)] =
        (gcrt_known_shape){.type = type, .size = size, .type_number = number ? *number : 0};
}

EP_INLINE uint32_t field_id_of(const replayer *self, uint64_t type_number, uint32_t field)
{
    const uint64_t *id =
        field ? ep_id_map_find(&self->snapshot->field_ids, gcrt_field_key(type_number, field)) : NULL;
    return id ? (uint32_t)*id : 0;
}

/* Gives the count of edges added: a weak reference is none, nor is a pointer that leads to no object. */
static unsigned add_flagged_edge(replayer *self, uint64_t source, ep_edge_record edge, unsigned flags)
{
    if (flags & GCRT_NEEDS_RESOLVING) {
        uint64_t object =
            gcrt_pointers_resolve(&self->snapshot->pointers, edge.target, flags & GCRT_REFERENCE_INTERIOR);
        if (!object)
            return 0;
        edge.field_id |= (flags & GCRT_REFERENCE_UNCERTAIN ? EP_EDGE_UNCERTAIN : 0) |
                         (object != edge.target ? EP_EDGE_INTERIOR : 0);
        edge.target = object;
    }
    if (flags & GCRT_REFERENCE_WEAK) {
        ep_weak_edge_record weak = {.source = source, .target = edge.target, .field_id = edge.field_id};
        GCRT_BATCH_ADD(&self->weak_edges, weak_edge, &weak, 0);
        return 0;
    }
    GCRT_BATCH_ADD(&self->edges, edge, &edge, 0);
    return 1;
}

static void add_text(replayer *self, uint64_t object, gcrt_spool_record note, const uint8_t *bytes)
{
    ep_text_record record = {.object = object,
                             .flags = note.first & GCRT_NOTE_CUT ? EP_TEXT_CUT : 0,
                             .text = {bytes, (size_t)note.second, note.first & GCRT_NOTE_UTF16}};
    if (bytes && self->output->wants_texts)
        GCRT_BATCH_ADD(&self->texts, text, &record, GCRT_MAX_TEXT_UNITS);
}

/* A node's record holds the count of its edges, so it is added when the next object comes. */
static bool replay_objects(replayer *self, uint64_t *bytes, ep_error *error)
{
    ep_node_record node = {0};
    ep_generation_run_record run = {0};
    uint64_t type_number = 0;
    bool run_begins = false;
    gcrt_spool_reader reader = gcrt_spool_read(&self->snapshot->objects, self->read_buffer);
    for (gcrt_spool_record record; !self->stopped && gcrt_spool_next(&reader, &record);) {
        if (record.kind == GCRT_RECORD_EDGE) {
            ep_edge_record edge = {.target = gcrt_travel(node.address, record.first),
                                   .field_id = field_id_of(self, type_number, (uint32_t)record.second)};
            unsigned flags = (unsigned)(record.second >> GCRT_EDGE_FLAGS_SHIFT);
            if (!flags)
                GCRT_BATCH_ADD(&self->edges, edge, &edge, 0);
            node.edge_count += flags ? add_flagged_edge(self, node.address, edge, flags) : 1;
        } else if (record.kind == GCRT_RECORD_OBJECT) {
            if (node.address)
                GCRT_BATCH_ADD(&self->nodes, node, &node, 0);
            if (run_begins)
                GCRT_BATCH_ADD(&self->generation_runs, generation_run, &run, 0);
            run_begins = false;
            run.first_node++;
            const gcrt_known_shape *shape = &self->shapes[record.second % GCRT_SHAPE_PLACES];
            node = (ep_node_record){.address = gcrt_travel(node.address, record.first),
                                    .size = shape->size,
                                    .type_id = shape->type};
            type_number = shape->type_number;
            *bytes += shape->size;
        } else if (record.kind == GCRT_RECORD_SHAPE) {
            learn_shape(self, record.first, record.second);
        } else if (record.first == GCRT_NOTE_GENERATION) {
            run.generation = (uint8_t)record.second;
            run_begins = true;
        } else if (record.first >= GCRT_NOTE_TEXT) {
            add_text(self, node.address, record, gcrt_spool_next_bytes(&reader, (size_t)record.second));
        }
    }
    if (node.address)
        GCRT_BATCH_ADD(&self->nodes, node, &node, 0);
    return gcrt_spool_reader_check(&reader, error);
}

bool gcrt_snapshot_replay(const gcrt_snapshot *snapshot, const gcrt_event_output *output,
                          ep_dump_status *status, ep_error *error)
{
    static const ep_heap_event events[] = {EP_BULK_NODE, EP_BULK_EDGE, EP_BULK_WEAK_EDGE,
                                           EP_BULK_GENERATION_RUN, EP_BULK_TEXT};
    replayer *self = gcrt_allocate(output->allocator, sizeof *self);
    if (!self)
        return ep_fail_memory(error, "sending the dump");
    self->snapshot = snapshot;
    self->output = output;
    gcrt_batch *batches[] = {&self->nodes, &self->edges, &self->weak_edges, &self->generation_runs,
                             &self->texts};
    for (size_t i = 0; i < EP_COUNT_OF(batches); i++)
        gcrt_batch_init(batches[i], events[i], pass_on, self);

    bool read = replay_descriptions(self, error) && replay_objects(self, &status->bytes, error);
    for (size_t i = 0; i < EP_COUNT_OF(batches); i++)
        gcrt_batch_flush(batches[i]);
    status->nodes = self->nodes.total;
    status->edges = self->edges.total;
    gcrt_release(output->allocator, self);
    return read;
}
