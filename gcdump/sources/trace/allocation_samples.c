/* Two passes over the trace, because the rundown that names the frames comes last. The second adds each
 * sample to the tally of its type and stack.
 *
 * A stack keeps only the innermost few frames of each module. That makes one stack of many that differ
 * deep inside a library, and whichever module a reader later calls the application, its innermost frame
 * is still there. */
#include "gcdump/sources/trace/allocation_samples.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

#include "eventpipe/events/gc_events.h"
#include "eventpipe/events/profiler_events.h"
#include "gcdump/heap/survivors.h"
#include "gcdump/sources/trace/methods.h"

enum {
    FRAMES_PER_MODULE = 4,
    STACKS_PER_TYPE = 64,
    MAX_STACKS_KEPT = 16384,
    MAX_TALLIES = 1 << 18, /* Later stacks count only towards their type. */
    MAX_TYPES = 1 << 16,
};

static const ep_event_type allocation_tick = {.provider = EP_RUNTIME_PROVIDER, .id = EP_ID_ALLOCATION_TICK},
                           allocation_sampled = {.provider = EP_RUNTIME_PROVIDER,
                                                 .id = EP_ID_ALLOCATION_SAMPLED};

typedef struct tally {
    gcd_allocation_stack stack;
    uint32_t type;
    uint32_t rank; /* Among its type's, from the largest. */
} tally;

typedef struct sampling {
    ep_trace_reader *reader;
    gcd_frame_names names;
    gcd_type_table type_names;
    ep_id_map type_by_id, class_by_vtable;
    gcd_allocated_type *types; /* As many as type_names. */
    tally *tallies;
    size_t type_capacity, tally_count, tally_capacity;
    ep_id_map tally_by_hash;
    gcd_sample_counts counts;
} sampling;

typedef struct sample {
    uint64_t type_id, bytes;
    ep_text type_name; /* Empty where another event gives it. */
} sample;

/* A tick is credited with all the bytes since the last. Any other sample stands for its size divided by its
 * chance of being taken. */
static void decode_sampled(ep_codec *payload, uint32_t event_id, sample *sample)
{
    ep_sampled_object object = {0};
    ep_code_sampled_object(payload, event_id, &object);
    *sample = (struct sample){.type_id = object.type_id, .type_name = object.type_name, .bytes = object.size};
    if (event_id == EP_ID_ALLOCATION_TICK)
        sample->bytes = object.tick_bytes;
    else if (object.size > 0 && object.size <= UINT32_MAX)
        sample->bytes = (uint64_t)((double)object.size / -expm1(-(double)object.size / EP_SAMPLING_DISTANCE));
}

static void decode_profiled(const sampling *sampling, ep_codec *payload, sample *sample)
{
    ep_allocation allocation = {0};
    ep_code_allocation(payload, &allocation);
    const uint64_t *class_id = ep_id_map_find(&sampling->class_by_vtable, allocation.vtable_id);
    sample->type_id = class_id ? *class_id : 0;
    sample->bytes = allocation.size > EP_SAMPLING_DISTANCE ? allocation.size : EP_SAMPLING_DISTANCE;
}

static bool decode_sample(const sampling *sampling, const ep_trace_event *event, sample *sample)
{
    bool is_tick = ep_trace_event_is(event, &allocation_tick);
    bool is_sampled = ep_trace_event_is(event, &allocation_sampled);
    if (!is_tick && !is_sampled &&
        !ep_trace_event_is(event, &ep_profiler_events[EP_PROFILER_ALLOCATION_SAMPLE]))
        return false;
    ep_codec payload = ep_trace_payload(sampling->reader, event, SIZE_MAX);
    if (is_tick || is_sampled)
        decode_sampled(&payload, event->metadata->event_id, sample);
    else
        decode_profiled(sampling, &payload, sample);
    return ep_codec_ok(&payload);
}

static bool name_type(sampling *sampling, uint64_t id, ep_text name)
{
    size_t count = sampling->type_names.count;
    if (name.size == 0 || count == MAX_TYPES || ep_id_map_find(&sampling->type_by_id, id))
        return true;
    char *text = ep_text_copy(name);
    bool has_room = text && ep_array_reserve(&sampling->types, &sampling->type_capacity, count + 1,
                                             sizeof *sampling->types);
    uint32_t type =
        has_room ? gcd_type_table_add(&sampling->type_names, text, NULL, GCD_TYPE_OBJECT) : GCD_NO_TYPE;
    free(text);
    if (type == count)
        sampling->types[type] = (gcd_allocated_type){.name = sampling->type_names.types[type].name};
    return type != GCD_NO_TYPE && ep_id_map_add(&sampling->type_by_id, id, type);
}

static bool note_names(sampling *sampling, const ep_trace_event *event)
{
    if (ep_trace_event_is(event, &ep_profiler_events[EP_PROFILER_CLASS_LOADED])) {
        ep_codec payload = ep_trace_payload(sampling->reader, event, SIZE_MAX);
        ep_class_loaded class = {0};
        ep_code_class_loaded(&payload, &class);
        return name_type(sampling, class.class_id, class.name);
    }
    if (ep_trace_event_is(event, &ep_profiler_events[EP_PROFILER_VTABLE_LOADED])) {
        ep_codec payload = ep_trace_payload(sampling->reader, event, SIZE_MAX);
        ep_vtable_loaded vtable = {0};
        ep_code_vtable_loaded(&payload, &vtable);
        return ep_id_map_add(&sampling->class_by_vtable, vtable.vtable_id, vtable.class_id) != NULL;
    }
    return gcd_frame_names_note(&sampling->names, sampling->reader, event);
}

static bool is_worth_keeping(const gcd_frame_names *names, const gcd_allocation_stack *stack, uint32_t frame)
{
    const gcd_type *frames = names->frames.types;
    size_t in_module = 0;
    for (uint32_t i = 0; i < stack->frame_count; i++) {
        if (stack->frames[i] == frame)
            return false;
        in_module += strcmp(frames[stack->frames[i]].module, frames[frame].module) == 0;
    }
    return in_module < FRAMES_PER_MODULE;
}

static bool name_stack(sampling *sampling, const ep_trace_event *event, gcd_allocation_stack *stack)
{
    const ep_trace_info *info = ep_trace_about(sampling->reader);
    for (size_t i = 0; i < event->frame_count && stack->frame_count < GCD_MAX_SITE_FRAMES; i++) {
        uint32_t frame = GCD_NO_FRAME;
        if (!gcd_frame_at(&sampling->names, ep_trace_frame(info, event, i), &frame))
            return false;
        if (frame != GCD_NO_FRAME && is_worth_keeping(&sampling->names, stack, frame))
            stack->frames[stack->frame_count++] = frame;
    }
    return true;
}

static bool count_stack(sampling *sampling, const tally *key, uint64_t bytes)
{
    uint64_t hash = XXH3_64bits_withSeed(key->stack.frames, sizeof key->stack.frames,
                                         (uint64_t)key->type << 32 | key->stack.frame_count);
    const uint64_t *index = ep_id_map_find(&sampling->tally_by_hash, hash);
    if (!index && sampling->tally_count == MAX_TALLIES)
        return true;
    if (!index) {
        index = ep_id_map_add(&sampling->tally_by_hash, hash, sampling->tally_count);
        if (!index ||
            !ep_array_reserve(&sampling->tallies, &sampling->tally_capacity, *index + 1, sizeof *key))
            return false;
        sampling->tallies[sampling->tally_count++] = *key;
    }
    sampling->tallies[*index].stack.samples++;
    sampling->tallies[*index].stack.bytes += bytes;
    return true;
}

static bool note_sample(sampling *sampling, const ep_trace_event *event)
{
    sample sample = {0};
    if (!decode_sample(sampling, event, &sample))
        return true;
    if (!name_type(sampling, sample.type_id, sample.type_name))
        return false;
    sampling->counts.samples++;
    const uint64_t *type = ep_id_map_find(&sampling->type_by_id, sample.type_id);
    if (!type || sampling->types[*type].bytes > UINT64_MAX - sample.bytes)
        return true;
    sampling->types[*type].samples++;
    sampling->types[*type].bytes += sample.bytes;
    tally key = {.type = (uint32_t)*type};
    if (!name_stack(sampling, event, &key.stack))
        return false;
    sampling->counts.with_stacks += key.stack.frame_count > 0;
    return key.stack.frame_count == 0 || count_stack(sampling, &key, sample.bytes);
}

static bool read_trace(sampling *sampling, int trace, bool (*note)(struct sampling *, const ep_trace_event *),
                       ep_error *error)
{
    sampling->reader = ep_trace_open(trace, error);
    if (!sampling->reader)
        return false;
    ep_trace_event event;
    ep_trace_step step = EP_TRACE_EVENT;
    bool fits = true;
    while (fits && (step = ep_trace_next(sampling->reader, &event, error)) == EP_TRACE_EVENT)
        fits = note(sampling, &event);
    sampling->counts.lost_events = ep_trace_lost_events(sampling->reader);
    ep_trace_close(sampling->reader);
    return fits ? step != EP_TRACE_FAILED : ep_fail_memory(error, "the allocation samples");
}

static int by_type_then_largest(const void *left, const void *right)
{
    const tally *a = left;
    const tally *b = right;
    if (a->type != b->type)
        return a->type < b->type ? -1 : 1;
    return (a->stack.bytes < b->stack.bytes) - (a->stack.bytes > b->stack.bytes);
}

/* The most stacks that each type can keep, with the whole within its limit. It is one at least. */
static uint32_t rank_tallies(sampling *sampling)
{
    size_t with_rank[STACKS_PER_TYPE] = {0};
    tally *tallies = sampling->tallies;
    if (sampling->tally_count > 0)
        qsort(tallies, sampling->tally_count, sizeof *tallies, by_type_then_largest);
    for (size_t i = 0; i < sampling->tally_count; i++) {
        tallies[i].rank = i > 0 && tallies[i - 1].type == tallies[i].type ? tallies[i - 1].rank + 1 : 0;
        if (tallies[i].rank < STACKS_PER_TYPE)
            with_rank[tallies[i].rank]++;
    }
    uint32_t ranks = 1;
    for (size_t kept = with_rank[0]; ranks < STACKS_PER_TYPE && kept + with_rank[ranks] <= MAX_STACKS_KEPT;)
        kept += with_rank[ranks++];
    return ranks;
}

/* `numbers` has one more than the new index of each frame that is in use, or 0. */
static void keep_stack(const sampling *sampling, const tally *tally, uint32_t *numbers, gcd_allocations *kept)
{
    gcd_allocated_type *type = &kept->types[tally->type];
    if (type->stack_count++ == 0)
        type->first_stack = kept->stack_count;
    gcd_allocation_stack *stack = &kept->stacks[kept->stack_count++];
    *stack = tally->stack;
    for (uint32_t i = 0; i < stack->frame_count; i++) {
        const gcd_type *name = &sampling->names.frames.types[stack->frames[i]];
        uint32_t *number = &numbers[stack->frames[i]];
        if (*number == 0) {
            kept->frames[kept->frame_count++] = (gcd_frame){name->name, name->module};
            *number = (uint32_t)kept->frame_count;
        }
        stack->frames[i] = *number - 1;
    }
}

static bool pack(sampling *sampling, uint64_t duration_ns, ep_buffer *out)
{
    uint32_t ranks = rank_tallies(sampling);
    size_t frame_count = sampling->names.frames.count;
    uint32_t *numbers = calloc(frame_count + 1, sizeof *numbers);
    gcd_allocations kept = {.duration_ns = duration_ns,
                            .lost_events = sampling->counts.lost_events,
                            .frames = calloc(frame_count + 1, sizeof *kept.frames),
                            .stacks = calloc(sampling->tally_count + 1, sizeof *kept.stacks),
                            .types = sampling->types,
                            .type_count = sampling->type_names.count};
    sampling->types = NULL;
    bool ok = numbers && kept.frames && kept.stacks;
    for (size_t i = 0; ok && i < sampling->tally_count; i++)
        if (sampling->tallies[i].rank < ranks)
            keep_stack(sampling, &sampling->tallies[i], numbers, &kept);
    if (ok)
        gcd_allocations_pack(&kept, out);
    gcd_allocations_free(&kept);
    free(numbers);
    return ok && !out->failed;
}

bool gcd_pack_allocation_samples(int trace, uint64_t duration_ns, ep_buffer *out, gcd_sample_counts *counts,
                                 ep_error *error)
{
    sampling sampling = {0};
    bool ok = read_trace(&sampling, trace, note_names, error) &&
              read_trace(&sampling, trace, note_sample, error) &&
              (pack(&sampling, duration_ns, out) || ep_fail_memory(error, "the allocation samples"));
    *counts = sampling.counts;
    gcd_frame_names_free(&sampling.names);
    gcd_type_table_free(&sampling.type_names);
    ep_id_map_free(&sampling.type_by_id);
    ep_id_map_free(&sampling.class_by_vtable);
    ep_id_map_free(&sampling.tally_by_hash);
    free(sampling.types);
    free(sampling.tallies);
    return ok;
}
