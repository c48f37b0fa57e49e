/* A collection reports the range of each generation as it starts, and then each run of objects that survives,
 * with its new address. So at its end a sample is dead if its generation was collected and no run held it. A
 * background collection moves nothing, reports its runs between the blocking ones, and so is followed apart.
 *
 * Events wait for a while, since each thread's arrive in batches, and are then taken in order of time.
 * Whatever goes wrong loses samples and invents none: one that comes too late is dropped, and the reader of
 * the dump checks each against the object at its address. */
#include "gcdump/sources/trace/survival.h"

#include <stdlib.h>
#include <sys/param.h>

#include "eventpipe/base/search.h"
#include "eventpipe/events/code_events.h"
#include "eventpipe/events/event_type.h"
#include "eventpipe/events/gc_events.h"
#include "gcdump/base/units.h"
#include "gcdump/heap/types.h"

#define MAX_WAITING_BYTES (4U << 20)
#define MAX_NAMED_ADDRESSES (1U << 16)
#define MAX_NAME_UNITS 512U
#define UNKNOWN_GENERATION UINT8_MAX
#define GC_TYPE_BACKGROUND 1U
/* The runtime's stubs and compiled expressions, which are in nobody's source. */
#define DYNAMIC_METHODS "dynamicClass"

typedef struct sample {
    char *type;
    uint64_t type_id, size;
    gcd_survivor_place places[GCD_MAX_PLACES];
    uint32_t place_count;
    uint64_t destination; /* In the blocking collection that is under way; 0 until a run holds it. */
    uint8_t generation;   /* As the last collection started. */
    bool awaits_sweep;    /* The background collection has yet to report it. */
    size_t depth;
    uint64_t stack[];
} sample;

/* A payload of the runtime's, or else a sample or a loss. */
typedef struct waiting {
    uint64_t timestamp, arrival_ns;
    uint32_t event_id, version, size;
    uint8_t pointer_size;
    sample *sample;
    uint8_t *payload;
} waiting;

/* Timestamps of the suspension that is under way, or 0. */
typedef struct pause_meter {
    gcd_added_pauses added;
    uint64_t suspended, first_run, last_run;
    bool has_collection;
} pause_meter;

typedef struct named_address {
    uint64_t address, module_id;
    uint32_t name; /* In `names`, or GCD_NO_TYPE. */
    uint32_t token, offset;
} named_address;

struct gcd_survival {
    waiting *queue;
    size_t queue_count, queue_capacity, queue_bytes;

    sample *samples[GCD_MAX_FOLLOWED];
    size_t count;
    bool is_sorted; /* By address. */
    uint64_t taken, dropped;
    uint64_t last_start; /* The timestamp of a blocking collection, or of a loss. */
    uint32_t epoch;
    struct {
        bool is_open, has_runs;
        ep_gc_start start;
    } blocking, background;
    pause_meter meter;

    /* From the last rundown. */
    named_address *addresses; /* Rising. */
    size_t address_count;
    gcd_type_table names; /* Of methods and of modules. */
    ep_id_map module_names;
    ep_buffer il_map; /* The payload that comes just before its method. */
};

gcd_survival *gcd_survival_new(void)
{
    return calloc(1, sizeof(gcd_survival));
}

static void free_sample(sample *item)
{
    if (item)
        free(item->type);
    free(item);
}

static uint64_t address_of(const sample *item)
{
    return item->places[item->place_count - 1].address;
}

/* Takes out the samples that have been freed and set to NULL. */
static void close_up(gcd_survival *s)
{
    size_t kept = 0;
    for (size_t i = 0; i < s->count; i++)
        if (s->samples[i])
            s->samples[kept++] = s->samples[i];
    s->count = kept;
}

static void drop(gcd_survival *s, size_t index)
{
    free_sample(s->samples[index]);
    s->samples[index] = NULL;
}

/* Collections */

static int by_address(const void *left, const void *right)
{
    uint64_t a = address_of(*(sample *const *)left), b = address_of(*(sample *const *)right);
    return (a > b) - (a < b);
}

static size_t first_from(gcd_survival *s, uint64_t address)
{
    if (!s->is_sorted)
        qsort((void *)s->samples, s->count, sizeof(sample *), by_address);
    s->is_sorted = true;
    return EP_PARTITION_POINT(i, s->count, address_of(s->samples[i]) < address);
}

/* When there is no room every other sample goes, which favours no site. */
static void add_sample(gcd_survival *s, sample *item, uint64_t timestamp)
{
    if (timestamp < s->last_start) {
        free_sample(item);
        return;
    }
    if (s->count == GCD_MAX_FOLLOWED) {
        for (size_t i = 0; i < s->count; i += 2)
            drop(s, i);
        close_up(s);
    }
    item->places[0].epoch = s->epoch;
    s->samples[s->count++] = item;
    s->is_sorted = false;
}

static void drop_all(gcd_survival *s, uint64_t timestamp)
{
    s->dropped += s->count;
    for (; s->count > 0; s->count--)
        drop(s, s->count - 1);
    s->last_start = timestamp;
    s->blocking.is_open = s->background.is_open = false;
}

static void start_collection(gcd_survival *s, ep_codec *payload, uint64_t timestamp)
{
    ep_gc_start start = {0};
    ep_code_gc_start(payload, &start);
    bool is_background = start.type == GC_TYPE_BACKGROUND;
    if (s->blocking.is_open)
        drop_all(s, timestamp); /* Its end went missing. */
    if (is_background) {
        s->background.is_open = true;
        s->background.has_runs = false;
        s->background.start = start;
    } else {
        s->blocking.is_open = true;
        s->blocking.has_runs = false;
        s->blocking.start = start;
        s->last_start = timestamp;
    }
    for (size_t i = 0; i < s->count; i++) {
        s->samples[i]->destination = 0;
        s->samples[i]->generation = UNKNOWN_GENERATION;
        s->samples[i]->awaits_sweep &= !is_background;
    }
}

/* The ranges come again at the end, when they no longer fit the samples' addresses. */
static void note_generation(gcd_survival *s, ep_codec *payload)
{
    ep_generation_range range = {0};
    ep_code_generation_range(payload, &range);
    bool is_for_sweep = !s->blocking.is_open && s->background.is_open &&
                        s->blocking.start.count < s->background.start.count && !s->background.has_runs;
    if (!is_for_sweep && (!s->blocking.is_open || s->blocking.has_runs))
        return;
    for (size_t i = first_from(s, range.start);
         i < s->count && address_of(s->samples[i]) - range.start < range.used; i++) {
        sample *item = s->samples[i];
        if (item->generation == UNKNOWN_GENERATION)
            item->generation = range.generation;
        item->awaits_sweep |= is_for_sweep && range.generation >= EP_GC_DEPTH_FULL;
    }
}

static void note_runs(gcd_survival *s, ep_codec *payload, bool have_moved)
{
    uint32_t count = 0;
    ep_code_object_ranges_head(payload, &count);
    *(s->blocking.is_open ? &s->blocking.has_runs : &s->background.has_runs) = true;
    for (; count > 0 && s->count > 0; count--) {
        ep_object_range run = {0};
        ep_code_object_range(payload, have_moved, &run);
        if (!ep_codec_ok(payload))
            return;
        for (size_t i = first_from(s, run.start);
             i < s->count && address_of(s->samples[i]) - run.start < run.size; i++) {
            if (s->blocking.is_open)
                s->samples[i]->destination = address_of(s->samples[i]) - run.start + run.destination;
            else
                s->samples[i]->awaits_sweep = false;
        }
    }
}

static void move_sample(gcd_survival *s, sample *item)
{
    if (item->place_count == GCD_MAX_PLACES)
        memmove(item->places, item->places + 1, --item->place_count * sizeof *item->places);
    item->places[item->place_count++] = (gcd_survivor_place){.address = item->destination, .epoch = s->epoch};
    s->is_sorted = false;
}

static void end_collection(gcd_survival *s, ep_codec *payload)
{
    ep_gc_end end = {0};
    ep_code_gc_end(payload, &end);
    bool is_blocking = s->blocking.is_open && end.count == s->blocking.start.count;
    bool is_background = s->background.is_open && end.count == s->background.start.count;
    s->blocking.is_open &= !is_blocking;
    s->background.is_open &= !is_background;
    s->epoch += is_blocking;
    for (size_t i = 0; i < s->count; i++) {
        sample *item = s->samples[i];
        bool was_collected = end.depth >= EP_GC_DEPTH_FULL || item->generation <= end.depth ||
                             item->generation == UNKNOWN_GENERATION;
        if ((is_blocking && was_collected && !item->destination) ||
            (is_background && s->background.has_runs && item->awaits_sweep))
            drop(s, i);
        else if (is_blocking && item->destination && item->destination != address_of(item))
            move_sample(s, item);
    }
    close_up(s);
}

static bool lists_runs(uint32_t event_id)
{
    return event_id == EP_ID_GC_SURVIVING_RANGES || event_id == EP_ID_GC_MOVED_RANGES;
}

/* A background collection suspends the process once more, only to list its runs. A blocking one is longer by
 * the time that the list takes. */
static void measure(pause_meter *meter, const waiting *event)
{
    if (event->event_id == ep_heap_events[EP_SUSPEND_BEGIN].id) {
        *meter = (pause_meter){.added = meter->added, .suspended = event->timestamp};
    } else if (event->event_id == ep_heap_events[EP_GC_START].id) {
        meter->has_collection = true;
    } else if (lists_runs(event->event_id)) {
        meter->first_run = meter->first_run ? meter->first_run : event->timestamp;
        meter->last_run = event->timestamp;
    } else if (event->event_id == ep_heap_events[EP_RESTART_BEGIN].id && meter->first_run) {
        uint64_t pause = meter->suspended && !meter->has_collection
                             ? ep_minus(event->timestamp, meter->suspended)
                             : ep_minus(meter->last_run, meter->first_run);
        *meter = (pause_meter){.added = {meter->added.total + pause, MAX(meter->added.longest, pause)}};
    }
}

/* The queue */

static void act_on(gcd_survival *s, const waiting *event)
{
    ep_codec payload =
        ep_decoder(ep_cursor_over(event->payload, event->size, 0), event->pointer_size, event->version);
    measure(&s->meter, event);
    if (event->sample)
        add_sample(s, event->sample, event->timestamp);
    else if (!event->payload)
        drop_all(s, event->timestamp);
    else if (event->event_id == ep_heap_events[EP_GC_START].id)
        start_collection(s, &payload, event->timestamp);
    else if (event->event_id == ep_heap_events[EP_GC_END].id)
        end_collection(s, &payload);
    else if (event->event_id == EP_ID_GC_GENERATION_RANGE)
        note_generation(s, &payload);
    else if (lists_runs(event->event_id))
        note_runs(s, &payload, event->event_id == EP_ID_GC_MOVED_RANGES);
    free(event->payload);
    s->queue_bytes -= event->size + sizeof *event;
}

static int by_time(const void *left, const void *right)
{
    const waiting *a = left, *b = right;
    if (a->timestamp != b->timestamp)
        return a->timestamp < b->timestamp ? -1 : 1;
    return (a->arrival_ns > b->arrival_ns) - (a->arrival_ns < b->arrival_ns);
}

static void sort_queue(gcd_survival *s)
{
    if (s->queue_count > 0)
        qsort(s->queue, s->queue_count, sizeof *s->queue, by_time);
}

static void act_on_first(gcd_survival *s, size_t count)
{
    for (size_t i = 0; i < count; i++)
        act_on(s, &s->queue[i]);
    s->queue_count -= count;
    if (count > 0)
        memmove(s->queue, s->queue + count, s->queue_count * sizeof *s->queue);
}

void gcd_survival_settle(gcd_survival *s, uint64_t arrival_ns)
{
    sort_queue(s);
    size_t count = s->queue_count;
    while (count > 0 && s->queue[count - 1].arrival_ns > arrival_ns)
        count--;
    act_on_first(s, count);
}

gcd_added_pauses gcd_survival_pauses(gcd_survival *s)
{
    pause_meter meter = s->meter;
    sort_queue(s);
    for (size_t i = 0; i < s->queue_count; i++)
        measure(&meter, &s->queue[i]);
    return meter.added;
}

/* A full queue gives up its older half, so that the end of a collection still waits for its last runs. */
static void enqueue(gcd_survival *s, waiting event)
{
    if (!ep_array_reserve(&s->queue, &s->queue_capacity, s->queue_count + 1, sizeof event)) {
        free_sample(event.sample);
        free(event.payload);
        drop_all(s, event.timestamp);
        return;
    }
    s->queue[s->queue_count++] = event;
    s->queue_bytes += event.size + sizeof event;
    if (s->queue_bytes > MAX_WAITING_BYTES) {
        sort_queue(s);
        act_on_first(s, (s->queue_count + 1) / 2);
    }
}

void gcd_survival_note_loss(gcd_survival *s, uint64_t timestamp, uint64_t arrival_ns)
{
    enqueue(s, (waiting){.timestamp = timestamp, .arrival_ns = arrival_ns});
}

static void note_sample(gcd_survival *s, ep_trace_reader *reader, const ep_trace_event *event,
                        uint64_t arrival_ns)
{
    ep_codec payload = ep_trace_payload(reader, event, SIZE_MAX);
    ep_sampled_object object = {0};
    ep_code_sampled_object(&payload, event->metadata->event_id, &object);
    size_t depth = event->frame_count < EP_MAX_FRAMES ? event->frame_count : EP_MAX_FRAMES;
    size_t size = sizeof(sample) + depth * sizeof(uint64_t);
    sample *item = ep_codec_ok(&payload) && object.address ? malloc(size) : NULL;
    if (!item)
        return;
    *item = (sample){.type = ep_text_copy(ep_text_limit(object.type_name, MAX_NAME_UNITS)),
                     .type_id = object.type_id,
                     .size = object.size,
                     .places[0].address = object.address,
                     .place_count = 1,
                     .depth = depth};
    for (size_t i = 0; i < depth; i++)
        item->stack[i] = ep_trace_frame(ep_trace_about(reader), event, i);
    s->taken++;
    enqueue(s, (waiting){.timestamp = event->timestamp,
                         .arrival_ns = arrival_ns,
                         .size = (uint32_t)size,
                         .sample = item});
}

static void note_collection(gcd_survival *s, ep_trace_reader *reader, const ep_trace_event *event,
                            uint64_t arrival_ns)
{
    ep_codec payload = ep_trace_payload(reader, event, EP_MAX_PAYLOAD);
    uint8_t *copy = malloc(payload.in.size + 1); /* Without it, this is a loss. */
    if (copy)
        memcpy(copy, payload.in.bytes, payload.in.size);
    enqueue(s, (waiting){.timestamp = event->timestamp,
                         .arrival_ns = arrival_ns,
                         .event_id = event->metadata->event_id,
                         .version = event->version,
                         .size = (uint32_t)payload.in.size,
                         .pointer_size = payload.pointer_size,
                         .payload = copy});
}

/* Names. A rundown lists every method of the process, and only those on the samples' stacks are kept. */

/* Counts through the samples that are followed and those that wait, some of which are NULL. */
static const sample *any_sample(const gcd_survival *s, size_t index)
{
    return index < s->count ? s->samples[index] : s->queue[index - s->count].sample;
}

static size_t first_address_from(const gcd_survival *s, uint64_t address)
{
    return EP_FIRST_FROM(s->addresses, s->address_count, address, address);
}

static const named_address *find_address(const gcd_survival *s, uint64_t address)
{
    size_t index = first_address_from(s, address);
    return index < s->address_count && s->addresses[index].address == address ? &s->addresses[index] : NULL;
}

bool gcd_survival_lacks_names(const gcd_survival *s)
{
    for (size_t i = 0; i < s->count + s->queue_count; i++) {
        const sample *item = any_sample(s, i);
        for (size_t frame = 0; item && frame < item->depth; frame++)
            if (!find_address(s, item->stack[frame]))
                return true;
    }
    return false;
}

static void forget_names(gcd_survival *s)
{
    free(s->addresses);
    s->addresses = NULL;
    s->address_count = 0;
    gcd_type_table_free(&s->names);
    ep_id_map_free(&s->module_names);
    ep_buffer_free(&s->il_map);
}

static int by_code_address(const void *left, const void *right)
{
    uint64_t a = ((const named_address *)left)->address, b = ((const named_address *)right)->address;
    return (a > b) - (a < b);
}

static void begin_rundown(gcd_survival *s)
{
    forget_names(s);
    ep_id_map wanted = {0};
    for (size_t i = 0; i < s->count + s->queue_count; i++) {
        const sample *item = any_sample(s, i);
        for (size_t frame = 0; item && frame < item->depth && wanted.count < MAX_NAMED_ADDRESSES; frame++)
            (void)ep_id_map_add(&wanted, item->stack[frame], 0);
    }
    s->addresses = calloc(wanted.count + 1, sizeof *s->addresses);
    for (size_t i = 0; s->addresses && i < wanted.capacity; i++)
        if (wanted.slots[i].used)
            s->addresses[s->address_count++] =
                (named_address){.address = wanted.slots[i].key, .name = GCD_NO_TYPE};
    if (s->addresses)
        qsort(s->addresses, s->address_count, sizeof *s->addresses, by_code_address);
    ep_id_map_free(&wanted);
}

static uint32_t add_name(gcd_survival *s, ep_text first, ep_text second)
{
    ep_buffer text = {0};
    ep_buffer_utf8(&text, ep_text_limit(first, MAX_NAME_UNITS));
    ep_buffer_put(&text, ".", first.size && second.size);
    ep_buffer_utf8(&text, ep_text_limit(second, MAX_NAME_UNITS));
    char *name = ep_buffer_take_string(&text);
    uint32_t index = name ? gcd_type_table_add(&s->names, name, NULL, GCD_TYPE_MADE_UP) : GCD_NO_TYPE;
    free(name);
    return index;
}

/* The entry that starts last before a return address. Negative offsets mark prologs and epilogs. */
static uint32_t il_offset_at(const ep_il_map *map, uint64_t native)
{
    uint32_t found = GCD_NO_OFFSET, found_start = 0;
    for (size_t i = 0; i < map->count; i++) {
        uint32_t start, offset;
        memcpy(&start, map->native_offsets + i * sizeof start, sizeof start);
        memcpy(&offset, map->il_offsets + i * sizeof offset, sizeof offset);
        if (start < native && start >= found_start && offset <= INT32_MAX) {
            found = offset;
            found_start = start;
        }
    }
    return found;
}

static void note_method(gcd_survival *s, ep_codec *payload)
{
    ep_method method = {0};
    ep_il_map map = {0};
    ep_codec earlier =
        ep_decoder(ep_cursor_over(s->il_map.bytes, s->il_map.size, 0), payload->pointer_size, 0);
    ep_code_method(payload, &method);
    if (s->il_map.size > 0)
        ep_code_il_map(&earlier, &map);
    if (!ep_codec_ok(&earlier) || map.method_id != method.method_id)
        map.count = 0;
    ep_buffer_rewind(&s->il_map, 0);
    if (!ep_codec_ok(payload) || ep_text_equals(method.name.type, DYNAMIC_METHODS))
        return;
    for (size_t i = first_address_from(s, method.start + 1);
         i < s->address_count && s->addresses[i].address - method.start <= method.size; i++) {
        named_address *named = &s->addresses[i];
        if (named->name != GCD_NO_TYPE)
            continue;
        named->name = add_name(s, method.name.type, method.name.name);
        named->module_id = method.module_id;
        named->token = method.token;
        named->offset = il_offset_at(&map, named->address - method.start);
        (void)ep_id_map_add(&s->module_names, method.module_id, GCD_NO_TYPE);
    }
}

static void note_rundown(gcd_survival *s, ep_trace_reader *reader, const ep_trace_event *event)
{
    ep_codec payload = ep_trace_payload(reader, event, EP_MAX_PAYLOAD);
    uint32_t id = event->metadata->event_id;
    if (id == ep_code_events[EP_RUNDOWN_BEGIN].id) {
        begin_rundown(s);
    } else if (id == ep_code_events[EP_RUNDOWN_IL_MAP].id) {
        ep_buffer_rewind(&s->il_map, 0);
        ep_buffer_put(&s->il_map, payload.in.bytes, payload.in.size);
    } else if (id == ep_code_events[EP_RUNDOWN_METHOD].id) {
        note_method(s, &payload);
    } else if (id == ep_code_events[EP_RUNDOWN_MODULE].id) {
        ep_module module = {0};
        ep_code_module(&payload, &module);
        uint64_t *name = ep_id_map_find(&s->module_names, module.module_id);
        if (name && *name == GCD_NO_TYPE)
            *name = add_name(s, module.path, (ep_text){0});
    }
}

void gcd_survival_note(gcd_survival *s, ep_trace_reader *reader, const ep_trace_event *event,
                       uint64_t arrival_ns)
{
    const ep_trace_metadata *kind = event->metadata;
    uint32_t id = kind->event_id;
    if (strcmp(kind->provider, EP_RUNDOWN_PROVIDER) == 0)
        note_rundown(s, reader, event);
    else if (strcmp(kind->provider, EP_RUNTIME_PROVIDER) != 0)
        return;
    else if (id == EP_ID_ALLOCATION_TICK || id == EP_ID_ALLOCATION_SAMPLED)
        note_sample(s, reader, event, arrival_ns);
    else if (kind->heap_event == EP_GC_START || kind->heap_event == EP_GC_END ||
             kind->heap_event == EP_SUSPEND_BEGIN || kind->heap_event == EP_RESTART_BEGIN ||
             (id >= EP_ID_GC_SURVIVING_RANGES && id <= EP_ID_GC_GENERATION_RANGE))
        note_collection(s, reader, event, arrival_ns);
}

void gcd_survival_find_offsets(gcd_survival *s, uint32_t (*find)(void *context, uint64_t address),
                               void *context)
{
    for (size_t i = 0; i < s->address_count; i++) {
        named_address *named = &s->addresses[i];
        const char *name = named->name == GCD_NO_TYPE ? NULL : s->names.types[named->name].name;
        if (name && named->offset == GCD_NO_OFFSET && !ep_starts_with(name, "System.") &&
            !ep_starts_with(name, "Microsoft."))
            named->offset = find(context, named->address - 1);
    }
}

uint64_t gcd_survival_sample_count(const gcd_survival *s)
{
    return s->taken;
}

/* `numbers` has, by address, one more than the index of its frame, or 0. */
static void keep_sample(const gcd_survival *s, const sample *item, uint32_t *numbers, gcd_survivors *kept)
{
    gcd_survivor *survivor = &kept->items[kept->count++];
    *survivor = (gcd_survivor){.type = item->type,
                               .type_id = item->type_id,
                               .size = item->size,
                               .place_count = item->place_count,
                               .first_call = (uint32_t)kept->call_count};
    memcpy(survivor->places, item->places, sizeof item->places);
    for (size_t i = 0; i < item->depth; i++) {
        const named_address *named = find_address(s, item->stack[i]);
        if (!named || named->name == GCD_NO_TYPE)
            continue;
        uint32_t *number = &numbers[named - s->addresses];
        const uint64_t *module = ep_id_map_find(&s->module_names, named->module_id);
        if (*number == 0) {
            kept->frames[kept->frame_count++] = (gcd_sampled_frame){
                .method = s->names.types[named->name].name,
                .module = module && *module != GCD_NO_TYPE ? s->names.types[*module].name : "",
                .token = named->token,
                .offset = named->offset};
            *number = (uint32_t)kept->frame_count;
        }
        kept->calls[kept->call_count++] = *number - 1;
        survivor->call_count++;
    }
}

void gcd_survival_pack(const gcd_survival *s, uint64_t duration_ns, uint64_t sampled_ns, ep_buffer *out)
{
    uint32_t *numbers = calloc(s->address_count + 1, sizeof *numbers);
    gcd_survivors kept = {.duration_ns = duration_ns,
                          .sampled_ns = sampled_ns,
                          .sample_count = s->taken,
                          .dropped = s->dropped,
                          .frames = calloc(s->address_count + 1, sizeof *kept.frames),
                          .items = calloc(s->count + 1, sizeof *kept.items),
                          .calls = calloc(s->count * EP_MAX_FRAMES + 1, sizeof *kept.calls)};
    out->failed |= !numbers || !kept.frames || !kept.items || !kept.calls;
    for (size_t i = 0; numbers && kept.frames && kept.items && kept.calls && i < s->count; i++)
        keep_sample(s, s->samples[i], numbers, &kept);
    gcd_survivors_pack(&kept, out);
    gcd_survivors_free(&kept);
    free(numbers);
}

void gcd_survival_free(gcd_survival *s)
{
    if (!s)
        return;
    act_on_first(s, s->queue_count);
    drop_all(s, 0);
    forget_names(s);
    free(s->queue);
    free(s);
}
