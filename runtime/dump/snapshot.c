#include "runtime/dump/snapshot.h"

#include <stdio.h>

#include "eventpipe/base/io.h"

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
    status.failed = snapshot->failed || !gcrt_snapshot_replay(snapshot, output, &status, error);
    status.reason = ep_text_of(status.failed ? error->message : NULL);
    if (!status.failed)
        send_facts(snapshot, output);
    SEND(output, EP_DUMP_STATUS, dump_status, &status);
    return !status.failed;
}
