#include "gcdump/sources/trace/follow.h"

#include <stdlib.h>

#include "eventpipe/base/command_line.h"
#include "eventpipe/base/id_map.h"
#include "eventpipe/base/io.h"
#include "eventpipe/events/code_events.h"
#include "gcdump/heap/facts.h"
#include "gcdump/sources/trace/catalog.h"

/* With server GC the start, the walk and the end are on different threads, so the file may hold them in
 * any order. */
struct gcd_follower {
    int fd;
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
    follower->fd = fd;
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

static bool note_event(gcd_follower *follower, const ep_trace_event *event)
{
    gcd_trace_progress *progress = &follower->progress;
    gcd_entry entry;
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

/* Empty for an event that has none. `offset` is its place in the file. */
static ep_text command_line_in(ep_trace_reader *reader, const ep_trace_event *event, uint64_t *offset)
{
    bool is_process = ep_trace_event_is(event, &ep_code_events[EP_PROCESS_INFO]);
    if (!is_process && !ep_trace_event_is(event, &ep_code_events[EP_RUNTIME_START]) &&
        !ep_trace_event_is(event, &ep_code_events[EP_RUNDOWN_RUNTIME]))
        return (ep_text){0};
    ep_codec payload = ep_trace_payload(reader, event, SIZE_MAX);
    const uint8_t *start = payload.in.bytes + payload.in.position;
    ep_process_event process = {0};
    ep_runtime_info runtime = {0};
    if (is_process)
        ep_code_process_event(&payload, &process);
    else
        ep_code_runtime_info(&payload, &runtime);
    ep_text line = is_process ? process.command_line : runtime.command_line;
    *offset = event->payload_offset + (line.size ? (uint64_t)(line.bytes - start) : 0);
    return line;
}

/* The event keeps its size, so nothing after it moves. */
static bool blank_arguments(gcd_follower *follower, const ep_trace_event *event, ep_error *error)
{
    uint64_t offset = 0;
    ep_text line = command_line_in(follower->reader, event, &offset);
    if (line.size == 0)
        return true;
    char *kept = ep_text_copy(line);
    if (!kept)
        return ep_fail_memory(error, "following the trace");
    ep_cut_arguments(kept, strlen(kept), ' ');
    ep_buffer blanked = {0};
    ep_buffer_utf16(&blanked, ep_text_of(kept));
    while (blanked.size < line.size && !blanked.failed)
        ep_buffer_u16(&blanked, ' ');
    bool ok = blanked.failed ? ep_fail_memory(error, "following the trace")
                             : ep_pwrite_whole(follower->fd, blanked.bytes, line.size, offset) ||
                                   ep_fail_errno(error, "cannot take the command line out of the trace");
    ep_buffer_free(&blanked);
    free(kept);
    return ok;
}

bool gcd_follower_poll(gcd_follower *follower, gcd_trace_progress *progress, ep_error *error)
{
    ep_trace_event event;
    ep_trace_step step;
    while ((step = ep_trace_next(follower->reader, &event, error)) == EP_TRACE_EVENT) {
        if (!note_event(follower, &event))
            return ep_fail_memory(error, "following the trace");
        if (!blank_arguments(follower, &event, error))
            return false;
    }
    if (step != EP_TRACE_FAILED)
        follower->progress.read_bytes = ep_trace_read_bytes(follower->reader);
    *progress = follower->progress;
    progress->lost_events = ep_trace_lost_events(follower->reader);
    progress->stream_ended = step == EP_TRACE_END;
    progress->dump_ended =
        progress->gc_ended && follower->has_content && follower->latest_end >= follower->first_content;
    return step != EP_TRACE_FAILED;
}
