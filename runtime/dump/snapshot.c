#include "runtime/dump/snapshot.h"

#include "eventpipe/base/io.h"

void gcrt_snapshot_init(gcrt_snapshot *snapshot)
{
    *snapshot = (gcrt_snapshot){.descriptions = GCRT_CLOSED_SPOOL};
    gcrt_sink_init(&snapshot->sink);
}

bool gcrt_snapshot_reserve(gcrt_snapshot *snapshot, const char *folder, ep_error *error)
{
    return gcrt_sink_open(&snapshot->sink, folder, error) &&
           gcrt_spool_open(&snapshot->descriptions, folder, error);
}

bool gcrt_snapshot_take(gcrt_snapshot *snapshot, const gcrt_heap_walker *walker, const char *folder,
                        ep_error *error)
{
    gcrt_sink *sink = &snapshot->sink;
    bool reserved = sink->recording;
    uint64_t start = ep_now_ns();
    walker->walk_heap(walker->context, sink);
    snapshot->status.pause_ns = ep_now_ns() - start;

    bool taken = !reserved ||
                 (gcrt_sink_seal(sink, folder, error) && gcrt_snapshot_describe(snapshot, walker, error) &&
                  gcrt_spool_seal(&snapshot->descriptions, folder, error));
    gcrt_spool_close(&sink->roots);
    return taken;
}

void gcrt_snapshot_free(gcrt_snapshot *snapshot)
{
    gcrt_sink_close(&snapshot->sink);
    gcrt_spool_close(&snapshot->descriptions);
    ep_id_map_free(&snapshot->type_numbers);
    ep_id_map_free(&snapshot->field_ids);
}
