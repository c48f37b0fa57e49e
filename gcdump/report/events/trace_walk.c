#include "gcdump/report/events/trace_walk.h"

#include <stdio.h>
#include <stdlib.h>

#include "eventpipe/events/profiler_events.h"

bool gcd_walk_open(gcd_trace_walk *walk, int fd, const gcd_event_filter *filter, ep_error *error)
{
    *walk = (gcd_trace_walk){.fd = fd, .filter = *filter, .reader = ep_trace_open(fd, error)};
    return walk->reader != NULL;
}

void gcd_walk_close(gcd_trace_walk *walk)
{
    if (walk->reader)
        ep_trace_close(walk->reader);
    free(walk->kinds);
    *walk = (gcd_trace_walk){.fd = -1};
}

static const ep_event_type *find_type(const ep_trace_metadata *metadata)
{
    static const struct {
        const ep_event_type *types;
        size_t count;
    } tables[] = {{ep_heap_events, EP_HEAP_EVENT_COUNT},
                  {ep_code_events, EP_CODE_EVENT_COUNT},
                  {ep_profiler_events, EP_PROFILER_EVENT_COUNT}};
    for (size_t table = 0; table < EP_COUNT_OF(tables); table++) {
        for (size_t i = 0; i < tables[table].count; i++) {
            const ep_event_type *type = &tables[table].types[i];
            if (type->id == metadata->event_id && strcmp(type->provider, metadata->provider) == 0)
                return type;
        }
    }
    return NULL;
}

const char *gcd_event_name(const gcd_event_kind *kind)
{
    if (kind->type)
        return kind->type->name;
    if (kind->layout)
        return kind->layout->name;
    return *kind->metadata->name ? kind->metadata->name : kind->fallback_name;
}

static bool matches_event(const gcd_event_kind *kind, const char *wanted)
{
    char *end = NULL;
    unsigned long id = strtoul(wanted, &end, 10);
    if (end != wanted && *end == '\0')
        return id == kind->metadata->event_id;
    return strcasestr(gcd_event_name(kind), wanted) != NULL;
}

static void identify(gcd_event_kind *kind, const ep_trace_metadata *metadata, const gcd_event_filter *filter)
{
    *kind = (gcd_event_kind){.metadata = metadata, .type = find_type(metadata)};
    if (!kind->type && strcmp(metadata->provider, EP_RUNTIME_PROVIDER) == 0)
        kind->layout = gcd_find_clr_layout(metadata->event_id);
    (void)snprintf(kind->fallback_name, sizeof kind->fallback_name, "Event%u", metadata->event_id);
    kind->wanted = (!filter->provider || strcasestr(metadata->provider, filter->provider)) &&
                   (!filter->event || matches_event(kind, filter->event));
}

const gcd_event_kind *gcd_walk_next(gcd_trace_walk *walk, ep_trace_event *event)
{
    ep_trace_step step = ep_trace_next(walk->reader, event, &walk->stop);
    walk->whole = step == EP_TRACE_END;
    if (step != EP_TRACE_EVENT)
        return NULL;
    size_t ordinal = event->metadata->ordinal;
    if (!ep_array_reserve(&walk->kinds, &walk->kind_capacity, ordinal + 1, sizeof *walk->kinds)) {
        (void)ep_fail_memory(&walk->stop, "the kinds of event");
        return NULL;
    }
    while (walk->kind_count <= ordinal)
        walk->kinds[walk->kind_count++] = (gcd_event_kind){0};
    gcd_event_kind *kind = &walk->kinds[ordinal];
    if (!kind->metadata)
        identify(kind, event->metadata, &walk->filter);
    return kind;
}

bool gcd_walk_check(const gcd_trace_walk *walk, ep_error *error)
{
    if (walk->whole || (walk->kind_count > 0 && walk->stop.status != EP_E_MEMORY))
        return true;
    return ep_fail(error, walk->stop.status, "%s", walk->stop.message);
}

void gcd_emit_trace_facts(gcd_emitter *emitter, const gcd_trace_walk *walk)
{
    const ep_trace_info *info = ep_trace_about(walk->reader);
    uint64_t lost = ep_trace_lost_events(walk->reader);
    gcd_emit_fact(emitter, "pid", "PID", GCD_NUMBER(info->pid));
    gcd_emit_fact(emitter, "format_version", NULL, GCD_NUMBER(info->version));
    gcd_emit_fact(emitter, "complete", NULL, GCD_BOOL(walk->whole && lost == 0));
    gcd_emit_fact(emitter, "lost_events", "Lost events", GCD_COUNT(lost));
}

double gcd_walk_seconds(const gcd_trace_walk *walk, uint64_t timestamp)
{
    const ep_trace_info *info = ep_trace_about(walk->reader);
    return ep_trace_seconds(info, info->start_ticks, timestamp);
}

bool gcd_walk_wants(const gcd_trace_walk *walk, const gcd_event_kind *kind, const ep_trace_event *event)
{
    const gcd_event_filter *filter = &walk->filter;
    if (!kind->wanted || (filter->by_thread && event->thread_id != filter->thread_id))
        return false;
    double ns = gcd_walk_seconds(walk, event->timestamp) * 1e9;
    return (filter->from_ns == 0 || ns >= (double)filter->from_ns) &&
           (filter->to_ns == 0 || ns <= (double)filter->to_ns);
}

void gcd_list_event_fields(const gcd_event_kind *kind, ep_codec *payload)
{
    ep_cursor whole = payload->in;
    if (kind->metadata->field_count > 0)
        (void)ep_trace_list_fields(kind->metadata, payload);
    else if (kind->type && kind->type->list_fields)
        kind->type->list_fields(payload);
    else if (kind->layout)
        gcd_list_clr_fields(kind->layout, payload);

    whole.position = payload->in.position;
    payload->in = whole;
    const uint8_t *rest = NULL;
    if (ep_cursor_left(&whole) > 0)
        ep_code_bytes(payload, "Undecoded", &rest, ep_cursor_left(&whole));
}
