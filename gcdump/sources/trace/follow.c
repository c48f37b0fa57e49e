#include "gcdump/sources/trace/follow.h"

#include <stdlib.h>

#include "eventpipe/base/id_map.h"
#include "eventpipe/events/code_events.h"
#include "gcdump/heap/facts.h"
#include "gcdump/sources/trace/catalog.h"

/* With server GC the start, the walk and the end are on different threads, so the file may hold them in
 * any order. */
struct gcd_follower {
    ep_trace_reader *reader;
    gcd_trace_progress progress;
    ep_id_map started;   /* The counts of the GCs that could hold a dump. */
    ep_id_map end_times; /* Of all full GCs, by count. */
    uint64_t latest_end; /* Of a GC that is in both. */
    uint64_t first_content;
    bool has_content;
};

gcd_follower *gcd_follower_open(int fd, ep_error *error)
{
    gcd_follower *follower = calloc(1, sizeof *follower);
    if (!follower) {
        ep_fail_memory(error, "following the trace");
        return NULL;
    }
    follower->reader = ep_trace_open(fd, error);
    if (follower->reader)
        return follower;
    free(follower);
    return NULL;
}

void gcd_follower_close(gcd_follower *follower)
{
    if (!follower)
        return;
    ep_trace_close(follower->reader);
    ep_id_map_free(&follower->started);
    ep_id_map_free(&follower->end_times);
    free(follower);
}

static bool note_boundary(gcd_follower *follower, const gcd_entry *entry)
{
    ep_id_map *map = gcd_entry_opens_dump(entry) ? &follower->started : &follower->end_times;
    if (!ep_id_map_add(map, entry->count, entry->timestamp))
        return false;
    const uint64_t *end = ep_id_map_find(&follower->end_times, entry->count);
    follower->progress.gc_started = follower->started.count > 0;
    if (end && ep_id_map_find(&follower->started, entry->count)) {
        follower->progress.gc_ended = true;
        follower->latest_end = *end > follower->latest_end ? *end : follower->latest_end;
    }
    return true;
}

static void note_assembly(gcd_follower *follower, const ep_trace_event *event)
{
    ep_codec payload = ep_trace_payload(follower->reader, event, SIZE_MAX);
    ep_assembly assembly = {0};
    ep_code_assembly(&payload, &assembly);
    if (!(assembly.flags & EP_ASSEMBLY_COLLECTIBLE))
        return;
    if (assembly.flags & EP_ASSEMBLY_DYNAMIC)
        follower->progress.collectible_emitted++;
    else
        follower->progress.collectible_loaded++;
}

static bool note_event(gcd_follower *follower, const ep_trace_event *event)
{
    gcd_trace_progress *progress = &follower->progress;
    gcd_entry entry;
    if (ep_trace_event_is(event, &ep_code_events[EP_RUNDOWN_ASSEMBLY]))
        note_assembly(follower, event);
    if (!gcd_entry_of(follower->reader, event, &entry, NULL))
        return true;
    if (gcd_entry_opens_dump(&entry) || gcd_entry_closes_dump(&entry))
        return note_boundary(follower, &entry);

    if (gcd_entry_is_content(&entry) && !follower->has_content) {
        follower->has_content = true;
        follower->first_content = entry.timestamp;
    }
    if (entry.kind == EP_BULK_NODE) {
        progress->objects += entry.count;
    } else if (entry.kind == EP_BULK_EDGE) {
        progress->references += entry.count;
    } else if (entry.kind == EP_DUMP_PROGRESS) {
        ep_codec payload = ep_trace_payload(follower->reader, event, SIZE_MAX);
        ep_dump_progress walk = {0};
        ep_code_dump_progress(&payload, &walk);
        progress->walked = walk.objects;
    } else if (entry.kind == EP_DUMP_STATUS) {
        ep_codec payload = ep_trace_payload(follower->reader, event, SIZE_MAX);
        ep_dump_status status = {0};
        ep_code_dump_status(&payload, &status);
        progress->dump_failed |= status.failed != 0;
        if (status.failed)
            GCD_SET_TEXT(progress->failure, status.reason);
    }
    return true;
}

bool gcd_follower_poll(gcd_follower *follower, gcd_trace_progress *progress, ep_error *error)
{
    ep_trace_event event;
    ep_trace_step step;
    while ((step = ep_trace_next(follower->reader, &event, error)) == EP_TRACE_EVENT)
        if (!note_event(follower, &event))
            return ep_fail_memory(error, "following the trace");
    *progress = follower->progress;
    progress->lost_events = ep_trace_lost_events(follower->reader);
    progress->stream_ended = step == EP_TRACE_END;
    progress->dump_ended =
        progress->gc_ended && follower->has_content && follower->latest_end >= follower->first_content;
    return step != EP_TRACE_FAILED;
}
