/* One dump, from the walk to the events. */
#include "runtime/dump/snapshot.h"

#include <stdio.h>

#include "eventpipe/base/io.h"
#include "eventpipe/events/code_events.h"
#include "runtime/dump/describe.h"

/* Turns a snapshot's spools into bulk events. */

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

/* Outputs the bulk events and completes *status, unless it is stopped. False if the spool cannot be read. */
static bool snapshot_replay(const gcrt_snapshot *snapshot, const gcrt_event_output *output,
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

/* One dump, from the walk to the events. */

void gcrt_snapshot_init(gcrt_snapshot *snapshot)
{
    *snapshot = (gcrt_snapshot){.objects = GCRT_CLOSED_SPOOL, .descriptions = GCRT_CLOSED_SPOOL};
}

void gcrt_snapshot_fail(gcrt_snapshot *snapshot, const char *reason)
{
    snapshot->failed = !ep_fail(&snapshot->error, EP_E_CANCELLED, "%s", reason);
}

bool gcrt_snapshot_prepare(gcrt_snapshot *snapshot, const gcrt_dump_setup *setup, bool records,
                           uint32_t flags)
{
    gcrt_sink *sink = setup->sink;
    gcrt_sink_reset(sink);
    if (!records)
        return true;
    snapshot->allocator.limits = &sink->memory_limits;
    snapshot->facts = (ep_dump_facts){.flags = flags, .host = ep_text_of(setup->host_name)};
    sink->walk.wants_texts = flags & EP_DUMP_HAS_VALUES;
    /* Descriptions are written after the walk, when its buffers are free. */
    snapshot->failed = !gcrt_sink_open(sink, setup->spool_folder, &snapshot->error) ||
                       !gcrt_spool_open(&snapshot->descriptions, setup->spool_folder, sink->object_buffer,
                                        &sink->memory_limits, &snapshot->error);
    if (snapshot->failed)
        gcrt_sink_close(sink);
    return !snapshot->failed;
}

static void write_note(gcrt_snapshot *snapshot, const gcrt_dump_setup *setup, bool missed_fork)
{
    if (setup->notice)
        (void)snprintf(snapshot->note, sizeof snapshot->note, "%s%s", setup->notice, missed_fork ? "; " : "");
    size_t used = strlen(snapshot->note);
    if (missed_fork)
        gcrt_fork_explain(setup->sink, snapshot->note + used, sizeof snapshot->note - used);
}

static void walk_heap(gcrt_snapshot *snapshot, const gcrt_dump_setup *setup, const gcrt_progress *progress)
{
    const gcrt_heap_walker *walker = &setup->walker;
    gcrt_sink *sink = setup->sink;
    bool wants_fork = sink->walk.recording && (walker->flags & GCRT_WALKER_FORKS);
    if (wants_fork)
        gcrt_fork_allow(sink);

    uint64_t start = ep_now_ns();
    gcrt_sink_world_stopping(sink);
    walker->walk_heap(walker->context, sink);
    gcrt_sink_world_restarted(sink);
    if (sink->walk.child) {
        snapshot->facts.flags |= EP_DUMP_FORKED;
        gcrt_fork_await(sink, walker->fork_timeout_ms, progress);
    } else {
        gcrt_sink_end(sink);
    }
    snapshot->status.pause_ns = sink->walk.pause_ns;
    snapshot->facts.walk_ns = ep_now_ns() - start;
    write_note(snapshot, setup, wants_fork && !(snapshot->facts.flags & EP_DUMP_FORKED));
}

void gcrt_snapshot_take(gcrt_snapshot *snapshot, const gcrt_dump_setup *setup, const gcrt_progress *progress)
{
    gcrt_sink *sink = setup->sink;
    bool records = sink->walk.recording;
    walk_heap(snapshot, setup, progress);
    if (!records)
        return;
    ep_error *error = &snapshot->error;
    snapshot->failed = !gcrt_sink_seal(sink, setup->spool_folder, error) ||
                       !gcrt_snapshot_describe(snapshot, setup, error) ||
                       !gcrt_spool_seal(&snapshot->descriptions, setup->spool_folder, error);
    snapshot->objects = sink->walk.objects;
    sink->walk.objects = GCRT_CLOSED_SPOOL;
    gcrt_sink_close(sink);
}

void gcrt_snapshot_free(gcrt_snapshot *snapshot)
{
    gcrt_spool_close(&snapshot->objects);
    gcrt_spool_close(&snapshot->descriptions);
    gcrt_release(&snapshot->allocator, snapshot->type_numbers.slots);
    gcrt_release(&snapshot->allocator, snapshot->field_ids.slots);
    gcrt_release(&snapshot->allocator, snapshot->pointers.items);
    snapshot->type_numbers = snapshot->field_ids = (ep_id_map){0};
    snapshot->pointers = (gcrt_pointers){0};
}

/* Sending */

#define SEND(output, event, record, fields)                                   \
    do {                                                                      \
        uint8_t bytes[2 * sizeof(ep_error) + 128];                            \
        ep_buffer payload = ep_buffer_over(bytes, sizeof bytes);              \
        ep_codec codec = ep_encoder(&payload, ep_heap_events[event].version); \
        ep_code_##record(&codec, fields);                                     \
        (output)->write((output)->context, &ep_heap_events[event], &payload); \
    } while (0)

void gcrt_snapshot_send_start(const gcrt_snapshot *snapshot, const gcrt_event_output *output)
{
    ep_gc_start start = {.count = snapshot->status.gc_count,
                         .depth = EP_GC_DEPTH_FULL,
                         .reason = EP_GC_REASON_INDUCED,
                         .type = EP_GC_TYPE_BLOCKING};
    SEND(output, EP_GC_START, gc_start, &start);
}

void gcrt_snapshot_send_end(const gcrt_snapshot *snapshot, const gcrt_event_output *output)
{
    ep_gc_end end = {.count = snapshot->status.gc_count, .depth = EP_GC_DEPTH_FULL};
    SEND(output, EP_GC_END, gc_end, &end);
}

void gcrt_snapshot_send_progress(const gcrt_snapshot *snapshot, const gcrt_event_output *output,
                                 uint64_t objects)
{
    ep_dump_progress progress = {.gc_count = snapshot->status.gc_count, .objects = objects};
    SEND(output, EP_DUMP_PROGRESS, dump_progress, &progress);
}

static void send_facts(const gcrt_snapshot *snapshot, const gcrt_event_output *output)
{
    ep_dump_facts facts = snapshot->facts;
    facts.gc_count = snapshot->status.gc_count;
    facts.flags &= output->wants_texts ? ~0U : ~(uint32_t)EP_DUMP_HAS_VALUES;
    facts.note = ep_text_of(snapshot->note);
    SEND(output, EP_DUMP_FACTS, dump_facts, &facts);
}

bool gcrt_snapshot_send_heap(const gcrt_snapshot *snapshot, const gcrt_event_output *output, ep_error *error)
{
    ep_dump_status status = snapshot->status;
    if (snapshot->failed)
        *error = snapshot->error;
    status.failed = snapshot->failed || !snapshot_replay(snapshot, output, &status, error);
    status.reason = ep_text_of(status.failed ? error->message : NULL);
    if (!status.failed)
        send_facts(snapshot, output);
    SEND(output, EP_DUMP_STATUS, dump_status, &status);
    return !status.failed;
}
