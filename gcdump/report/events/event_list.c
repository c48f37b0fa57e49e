/* Lists a trace's events in time order. A trace is in order only thread by thread. */
#include <stdlib.h>

#include "eventpipe/base/io.h"
#include "gcdump/base/units.h"
#include "gcdump/report/events/trace_walk.h"
#include "gcdump/report/events/views.h"
#include "gcdump/sources/trace/methods.h"

typedef struct gcd_indexed_event {
    uint64_t timestamp, thread_id, payload_offset;
    size_t kind;        /* Among the walk's kinds. */
    size_t first_frame; /* Among the index's frames. */
    uint32_t frame_count, payload_size, version;
} gcd_indexed_event;

typedef struct gcd_event_index {
    gcd_indexed_event *events;
    size_t count, capacity;
    uint64_t wanted_count; /* Those past the limit too. */
    uint64_t *frames;
    size_t frame_count, frame_capacity;
    gcd_traced_methods methods;
} gcd_event_index;

/* The events that a walk's filter wants, in time order. */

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

/* Takes the walk to its end and keeps the earliest `limit` events, or all if that is 0. Frames and
 * methods are kept only with `stacks`. The index is to be freed whatever the result. */
static bool index_events(gcd_event_index *index, gcd_trace_walk *walk, size_t limit, bool stacks,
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

static void event_index_free(gcd_event_index *index)
{
    free(index->events);
    free(index->frames);
    gcd_methods_free(&index->methods);
    *index = (gcd_event_index){0};
}

enum {
    FIELDS_IN_A_TABLE = 24,
    BYTES_IN_A_TABLE = 32,
};

static const gcd_column COLUMNS[] = {
    {"seconds", NULL, 0}, {NULL, "Seconds", 0}, {"thread", "Thread", 0}, {"provider", NULL, 0},
    {"event", NULL, 0},   {"id", NULL, 0},      {"version", NULL, 0},    {"fields", NULL, 0},
    {NULL, "Event", 0},   {"stack", NULL, 0}, /* The last, so that it can be left off. */
};
static const gcd_column FIELD_COLUMNS[] = {{"name", NULL, 0}, {"value", NULL, 0}};
static const gcd_column FRAME_COLUMNS[] = {{NULL, NULL, 0}};

/* Values whose texts lie in one growing buffer. Until `settle`, a text value holds its offset there. */
typedef struct cells {
    gcd_value *values;
    size_t count, capacity;
    ep_buffer texts;
} cells;

typedef struct lister {
    gcd_emitter *emitter;
    const gcd_trace_walk *walk;
    gcd_event_index index;
    gcd_format format;
    bool brief;
    ep_buffer payload;
    ep_buffer line; /* The fields as one text, for a table or CSV. */
    size_t fields_seen;
    cells fields, frames;
} lister;

static void add_value(cells *list, gcd_value value)
{
    if (ep_array_reserve(&list->values, &list->capacity, list->count + 1, sizeof value))
        list->values[list->count++] = value;
    else
        list->texts.failed = true;
}

/* Adds what was written to the texts from `start` on. */
static void add_text(cells *list, size_t start)
{
    ep_buffer_u8(&list->texts, 0);
    add_value(list, (gcd_value){.kind = GCD_VALUE_TEXT, .number = start});
}

static gcd_list settle(cells *list, const gcd_column *columns, size_t column_count)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->values[i].kind == GCD_VALUE_TEXT)
            list->values[i].text = (const char *)list->texts.bytes + list->values[i].number;
    }
    return (gcd_list){columns, column_count, list->count / column_count, list->values};
}

static void write_value(ep_buffer *out, const ep_field *field, size_t byte_limit)
{
    if (field->kind == EP_FIELD_NUMBER || field->kind == EP_FIELD_HEX) {
        ep_buffer_printf(out, field->kind == EP_FIELD_HEX ? "0x%llx" : "%llu",
                         (unsigned long long)field->number);
    } else if (field->kind == EP_FIELD_TEXT) {
        ep_buffer_utf8(out, field->text);
    } else {
        for (size_t i = 0; i < field->text.size && i < byte_limit; i++)
            ep_buffer_printf(out, "%02x", field->text.bytes[i]);
        if (field->text.size > byte_limit)
            ep_buffer_string(out, "...");
    }
}

static void add_field_to_line(void *context, const ep_field *field)
{
    lister *list = context;
    if (list->brief && strcmp(field->name, "ClrInstanceID") == 0)
        return;
    if (++list->fields_seen > FIELDS_IN_A_TABLE && list->brief)
        return;
    const char *quote = field->kind == EP_FIELD_TEXT ? "\"" : "";
    ep_buffer_printf(&list->line, "%s%s=%s", list->line.size ? " " : "", field->name, quote);
    write_value(&list->line, field, list->brief ? BYTES_IN_A_TABLE : SIZE_MAX);
    ep_buffer_string(&list->line, quote);
}

static void add_field_to_cells(void *context, const ep_field *field)
{
    cells *fields = &((lister *)context)->fields;
    size_t start = fields->texts.size;
    ep_buffer_string(&fields->texts, field->name);
    add_text(fields, start);
    if (field->kind == EP_FIELD_NUMBER) {
        add_value(fields, GCD_NUMBER(field->number));
        return;
    }
    start = fields->texts.size;
    write_value(&fields->texts, field, SIZE_MAX);
    add_text(fields, start);
}

static bool is_flat(gcd_format format)
{
    return format == GCD_FORMAT_TABLE || format == GCD_FORMAT_CSV;
}

static bool decode_fields(lister *list, const gcd_indexed_event *event, ep_error *error)
{
    const gcd_event_kind *kind = &list->walk->kinds[event->kind];
    if (!ep_buffer_reserve(&list->payload, (size_t)event->payload_size + 1))
        return ep_fail_memory(error, "an event");
    ssize_t size =
        ep_pread_whole(list->walk->fd, list->payload.bytes, event->payload_size, event->payload_offset);
    if (size < 0)
        return ep_fail_errno(error, "cannot read the trace");
    ep_codec codec = ep_decoder(ep_cursor_over(list->payload.bytes, (size_t)size, event->payload_offset),
                                ep_trace_about(list->walk->reader)->pointer_size, event->version);
    codec.visit = is_flat(list->format) ? add_field_to_line : add_field_to_cells;
    codec.visit_context = list;

    list->line.size = list->fields_seen = list->fields.count = list->fields.texts.size = 0;
    if (list->format == GCD_FORMAT_TABLE)
        ep_buffer_string(&list->line, gcd_event_name(kind));
    gcd_list_event_fields(kind, &codec);
    if (list->brief && list->fields_seen > FIELDS_IN_A_TABLE)
        ep_buffer_printf(&list->line, " and %s more",
                         gcd_count_text(list->fields_seen - FIELDS_IN_A_TABLE).text);
    ep_buffer_u8(&list->line, 0);
    return true;
}

static void name_frames(lister *list, const gcd_indexed_event *event)
{
    cells *frames = &list->frames;
    frames->count = frames->texts.size = 0;
    for (size_t i = 0; i < event->frame_count; i++) {
        uint64_t address = list->index.frames[event->first_frame + i];
        const gcd_method *method = gcd_method_at(&list->index.methods, address);
        const char *name = method ? method->name : NULL;
        size_t start = frames->texts.size;
        ep_buffer_string(&frames->texts, list->format == GCD_FORMAT_TABLE ? "    at " : "");
        if (name)
            ep_buffer_string(&frames->texts, name);
        else
            ep_buffer_printf(&frames->texts, "0x%llx", (unsigned long long)address);
        add_text(frames, start);
    }
}

/* In a table, each frame is a row of its own under the event. */
static void emit_frame_rows(gcd_emitter *emitter, const gcd_list *stack)
{
    gcd_value row[EP_COUNT_OF(COLUMNS)];
    for (size_t i = 0; i < stack->row_count; i++) {
        for (size_t column = 0; column < EP_COUNT_OF(COLUMNS); column++)
            row[column] = column == EP_COUNT_OF(COLUMNS) - 2 ? stack->cells[i] : GCD_TEXT("");
        gcd_emit_row(emitter, row);
    }
}

static bool emit_event(lister *list, const gcd_indexed_event *event, ep_error *error)
{
    if (!decode_fields(list, event, error))
        return false;
    name_frames(list, event);
    if (list->line.failed || list->fields.texts.failed || list->frames.texts.failed)
        return ep_fail_memory(error, "an event");
    gcd_list fields = settle(&list->fields, FIELD_COLUMNS, EP_COUNT_OF(FIELD_COLUMNS));
    gcd_list stack = settle(&list->frames, FRAME_COLUMNS, EP_COUNT_OF(FRAME_COLUMNS));

    const gcd_event_kind *kind = &list->walk->kinds[event->kind];
    const char *line = (const char *)list->line.bytes;
    double seconds = gcd_walk_seconds(list->walk, event->timestamp);
    char time[32];
    (void)snprintf(time, sizeof time, "%11.6f", seconds);
    const gcd_value row[EP_COUNT_OF(COLUMNS)] = {
        GCD_REAL(seconds),
        GCD_TEXT(time),
        GCD_NUMBER(event->thread_id),
        GCD_TEXT(kind->metadata->provider),
        GCD_TEXT(gcd_event_name(kind)),
        GCD_NUMBER(kind->metadata->event_id),
        GCD_NUMBER(event->version),
        is_flat(list->format) ? GCD_TEXT(line) : GCD_LIST(&fields),
        GCD_TEXT(line),
        GCD_LIST(&stack),
    };
    gcd_emit_row(list->emitter, row);
    if (list->format == GCD_FORMAT_TABLE)
        emit_frame_rows(list->emitter, &stack);
    return true;
}

static bool emit_events(lister *list, const gcd_event_list_options *options, ep_error *error)
{
    const gcd_event_index *index = &list->index;
    gcd_emit_trace_facts(list->emitter, list->walk);
    gcd_emit_fact(list->emitter, "event_count", "Events", GCD_COUNT(index->wanted_count));
    gcd_emit_table(list->emitter, "events", COLUMNS, EP_COUNT_OF(COLUMNS) - (options->stacks ? 0 : 1));
    for (size_t i = 0; i < index->count; i++) {
        if (!emit_event(list, &index->events[i], error))
            return false;
    }
    if (index->count < index->wanted_count)
        gcd_emit_line(list->emitter, GCD_FAINT, "... and %s more%s.",
                      gcd_count_text(index->wanted_count - index->count).text,
                      options->more_hint ? options->more_hint : "");
    return true;
}

static void free_cells(cells *list)
{
    free(list->values);
    ep_buffer_free(&list->texts);
}

bool gcd_emit_event_list(gcd_emitter *emitter, gcd_trace_walk *walk, const gcd_event_list_options *options,
                         ep_error *error)
{
    lister list = {.emitter = emitter, .walk = walk, .format = gcd_emit_settings(emitter)->format};
    list.brief = list.format == GCD_FORMAT_TABLE && !options->all_fields;
    bool listed = index_events(&list.index, walk, options->limit, options->stacks, error) &&
                  emit_events(&list, options, error);
    event_index_free(&list.index);
    ep_buffer_free(&list.payload);
    ep_buffer_free(&list.line);
    free_cells(&list.fields);
    free_cells(&list.frames);
    return listed;
}
