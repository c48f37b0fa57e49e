#include "gcdump/report/events/event_index.h"

#include <stdlib.h>

static int by_time(const void *left, const void *right)
{
    const gcd_indexed_event *a = left;
    const gcd_indexed_event *b = right;
    if (a->timestamp != b->timestamp)
        return a->timestamp < b->timestamp ? -1 : 1;
    return (a->payload_offset > b->payload_offset) - (a->payload_offset < b->payload_offset);
}

static void keep_earliest(gcd_event_index *index, size_t limit)
{
    if (index->count > 0)
        qsort(index->events, index->count, sizeof *index->events, by_time);
    if (limit != 0 && index->count > limit)
        index->count = limit;
}

/* Many events share a stack, and a few bytes of a trace can stand for a very long one. */
static bool add_stack(gcd_event_index *index, ep_id_map *known, const ep_trace_info *info,
                      const ep_trace_event *event, gcd_indexed_event *entry)
{
    size_t count = event->frame_count;
    if (!ep_array_reserve(&index->frames, &index->frame_capacity, index->frame_count + count,
                          sizeof *index->frames))
        return false;
    uint64_t *frames = index->frames + index->frame_count;
    uint64_t hash = count;
    for (size_t i = 0; i < count; i++) {
        frames[i] = ep_trace_frame(info, event, i);
        hash = (hash ^ hash >> 29 ^ frames[i]) * 0x9E3779B97F4A7C15U;
    }
    uint64_t *first = ep_id_map_add(known, hash, index->frame_count);
    if (!first)
        return false;
    if (*first + count > index->frame_count ||
        memcmp(index->frames + *first, frames, count * sizeof *frames) != 0) {
        *first = index->frame_count;
        index->frame_count += count;
    }
    entry->first_frame = *first;
    entry->frame_count = (uint32_t)count;
    return true;
}

static gcd_indexed_event *add_event(gcd_event_index *index, const ep_trace_event *event, size_t limit)
{
    if (limit != 0 && index->count / 2 >= limit)
        keep_earliest(index, limit);
    if (!ep_array_reserve(&index->events, &index->capacity, index->count + 1, sizeof *index->events))
        return NULL;
    index->wanted_count++;
    index->events[index->count] = (gcd_indexed_event){.timestamp = event->timestamp,
                                                      .thread_id = event->thread_id,
                                                      .payload_offset = event->payload_offset,
                                                      .kind = event->metadata->ordinal,
                                                      .payload_size = event->payload_size,
                                                      .version = event->version};
    return &index->events[index->count++];
}

bool gcd_index_events(gcd_event_index *index, gcd_trace_walk *walk, size_t limit, bool stacks,
                      ep_error *error)
{
    *index = (gcd_event_index){0};
    ep_id_map known_stacks = {0};
    ep_trace_event event;
    bool fits = true;
    for (const gcd_event_kind *kind; fits && (kind = gcd_walk_next(walk, &event));) {
        if (gcd_walk_wants(walk, kind, &event)) {
            gcd_indexed_event *entry = add_event(index, &event, limit);
            fits = entry && (!stacks || event.frame_count == 0 ||
                             add_stack(index, &known_stacks, ep_trace_about(walk->reader), &event, entry));
        }
        fits = fits && (!stacks || gcd_methods_note(&index->methods, walk->reader, &event));
    }
    ep_id_map_free(&known_stacks);
    keep_earliest(index, limit);
    return fits ? gcd_walk_check(walk, error) : ep_fail_memory(error, "the list of events");
}

void gcd_event_index_free(gcd_event_index *index)
{
    free(index->events);
    free(index->frames);
    gcd_methods_free(&index->methods);
    *index = (gcd_event_index){0};
}
