/* The attachment's layout, in varints and texts that end in NUL:
 *   duration, time sampled, samples taken, samples dropped
 *   frame count, and for each: method, module, token, IL offset + 1
 *   survivor count, and for each: type, type's id, size, place count, each place's address and epoch,
 *     stack's depth, each frame's index */
#include "gcdump/heap/survivors.h"

#include <stdlib.h>

#include "gcdump/heap/packing.h"

#define MAX_ITEMS (1U << 17) /* Of each kind. More than we write. */
#define MAX_DEPTH 128U

void gcd_survivors_pack(const gcd_survivors *survivors, ep_buffer *out)
{
    gcd_put_pair(out, survivors->duration_ns, survivors->sampled_ns);
    gcd_put_pair(out, survivors->sample_count, survivors->dropped);
    ep_buffer_varint(out, survivors->frame_count);
    for (size_t i = 0; i < survivors->frame_count; i++) {
        const gcd_sampled_frame *frame = &survivors->frames[i];
        gcd_put_text(out, frame->method);
        gcd_put_text(out, frame->module);
        gcd_put_pair(out, frame->token, (uint32_t)(frame->offset + 1));
    }
    ep_buffer_varint(out, survivors->count);
    for (size_t i = 0; i < survivors->count; i++) {
        const gcd_survivor *item = &survivors->items[i];
        gcd_put_text(out, item->type);
        gcd_put_pair(out, item->type_id, item->size);
        ep_buffer_varint(out, item->place_count);
        for (uint32_t place = 0; place < item->place_count; place++)
            gcd_put_pair(out, item->places[place].address, item->places[place].epoch);
        ep_buffer_varint(out, item->call_count);
        for (uint32_t call = 0; call < item->call_count; call++)
            ep_buffer_varint(out, survivors->calls[item->first_call + call]);
    }
}

static bool take_survivor(ep_cursor *in, gcd_survivors *survivors, size_t *capacity, gcd_survivor *item)
{
    item->type = gcd_get_text(in);
    item->type_id = ep_cursor_varint(in, "type's id");
    item->size = ep_cursor_varint(in, "size");
    item->place_count = gcd_get_index(in, GCD_MAX_PLACES + 1, "place count");
    for (uint32_t i = 0; i < item->place_count; i++) {
        item->places[i].address = ep_cursor_varint(in, "address");
        item->places[i].epoch = gcd_get_u32(in, "epoch");
    }
    if (item->place_count == 0)
        ep_cursor_reject(in, "place count");
    item->first_call = (uint32_t)survivors->call_count;
    item->call_count = (uint32_t)gcd_get_count(in, MAX_DEPTH, "depth");
    if (!ep_array_reserve(&survivors->calls, capacity, survivors->call_count + item->call_count + 1,
                          sizeof(uint32_t)))
        return false;
    for (uint32_t i = 0; i < item->call_count; i++)
        survivors->calls[survivors->call_count++] = gcd_get_index(in, survivors->frame_count, "frame");
    return true;
}

bool gcd_survivors_unpack(ep_cursor packed, gcd_survivors *survivors)
{
    *survivors = (gcd_survivors){.duration_ns = ep_cursor_varint(&packed, "duration")};
    survivors->sampled_ns = ep_cursor_varint(&packed, "time sampled");
    survivors->sample_count = ep_cursor_varint(&packed, "samples");
    survivors->dropped = ep_cursor_varint(&packed, "dropped samples");
    survivors->frame_count = gcd_get_count(&packed, MAX_ITEMS, "frame count");
    if (!(survivors->frames = calloc(survivors->frame_count + 1, sizeof *survivors->frames)))
        return false;
    for (size_t i = 0; i < survivors->frame_count; i++) {
        gcd_sampled_frame *frame = &survivors->frames[i];
        frame->method = gcd_get_text(&packed);
        frame->module = gcd_get_text(&packed);
        frame->token = gcd_get_u32(&packed, "token");
        frame->offset = gcd_get_u32(&packed, "offset") - 1;
    }
    survivors->count = gcd_get_count(&packed, MAX_ITEMS, "survivor count");
    if (!(survivors->items = calloc(survivors->count + 1, sizeof *survivors->items)))
        return false;
    for (size_t i = 0, capacity = 0; i < survivors->count; i++)
        if (!take_survivor(&packed, survivors, &capacity, &survivors->items[i]))
            return false;
    if (!ep_cursor_ok(&packed))
        gcd_survivors_free(survivors);
    return true;
}

void gcd_survivors_free(gcd_survivors *survivors)
{
    free(survivors->frames);
    free(survivors->items);
    free(survivors->calls);
    *survivors = (gcd_survivors){0};
}

/* The attachment's layout, in varints and texts that end in NUL:
 *   version, duration, lost events
 *   frame count, then for each: method, module
 *   type count, then for each: name, samples, bytes, stack count,
 *     then for each stack: samples, bytes, frame count, frame indexes */

enum {
    VERSION = 1,
    MAX_TOTALS = 1 << 18, /* Of each kind. Far more than we write. */
};

static void put_stack(ep_buffer *out, const gcd_allocation_stack *stack)
{
    ep_buffer_varint(out, stack->samples);
    ep_buffer_varint(out, stack->bytes);
    ep_buffer_varint(out, stack->frame_count);
    for (uint32_t i = 0; i < stack->frame_count; i++)
        ep_buffer_varint(out, stack->frames[i]);
}

void gcd_allocations_pack(const gcd_allocations *allocations, ep_buffer *out)
{
    ep_buffer_varint(out, VERSION);
    ep_buffer_varint(out, allocations->duration_ns);
    ep_buffer_varint(out, allocations->lost_events);
    ep_buffer_varint(out, allocations->frame_count);
    for (size_t i = 0; i < allocations->frame_count; i++) {
        gcd_put_text(out, allocations->frames[i].method);
        gcd_put_text(out, allocations->frames[i].module);
    }
    ep_buffer_varint(out, allocations->type_count);
    for (size_t i = 0; i < allocations->type_count; i++) {
        const gcd_allocated_type *type = &allocations->types[i];
        gcd_put_text(out, type->name);
        ep_buffer_varint(out, type->samples);
        ep_buffer_varint(out, type->bytes);
        ep_buffer_varint(out, type->stack_count);
        for (size_t j = 0; j < type->stack_count; j++)
            put_stack(out, &allocations->stacks[type->first_stack + j]);
    }
}

static bool take_frames(ep_cursor *in, gcd_allocations *allocations)
{
    allocations->frame_count = gcd_get_count(in, MAX_TOTALS, "frame count");
    allocations->frames = calloc(allocations->frame_count + 1, sizeof *allocations->frames);
    for (size_t i = 0; allocations->frames && i < allocations->frame_count; i++) {
        allocations->frames[i].method = gcd_get_text(in);
        allocations->frames[i].module = gcd_get_text(in);
    }
    return allocations->frames != NULL;
}

/* A type's stacks add up to no more than the type, so no share passes 1. */
static void take_stack(ep_cursor *in, size_t frame_count, gcd_allocated_type *left,
                       gcd_allocation_stack *stack)
{
    stack->samples = gcd_get_at_most(in, left->samples, "stack's samples");
    stack->bytes = gcd_get_at_most(in, left->bytes, "stack's bytes");
    left->samples -= stack->samples;
    left->bytes -= stack->bytes;
    stack->frame_count =
        (uint32_t)gcd_get_at_most(in, frame_count ? GCD_MAX_SITE_FRAMES : 0, "stack's depth");
    for (uint32_t i = 0; i < stack->frame_count; i++)
        stack->frames[i] = (uint32_t)gcd_get_at_most(in, frame_count - 1, "frame index");
}

static bool take_types(ep_cursor *in, gcd_allocations *allocations)
{
    size_t capacity = 0;
    allocations->type_count = gcd_get_count(in, MAX_TOTALS, "type count");
    allocations->types = calloc(allocations->type_count + 1, sizeof *allocations->types);
    for (size_t i = 0; allocations->types && i < allocations->type_count; i++) {
        gcd_allocated_type *type = &allocations->types[i];
        type->name = gcd_get_text(in);
        type->samples = ep_cursor_varint(in, "type's samples");
        type->bytes = ep_cursor_varint(in, "type's bytes");
        type->first_stack = allocations->stack_count;
        type->stack_count = gcd_get_count(in, MAX_TOTALS - allocations->stack_count, "stack count");
        allocations->stack_count += type->stack_count;
        if (!ep_array_reserve(&allocations->stacks, &capacity, allocations->stack_count + 1,
                              sizeof *allocations->stacks))
            return false;
        gcd_allocated_type left = *type;
        for (size_t j = type->first_stack; j < allocations->stack_count; j++)
            take_stack(in, allocations->frame_count, &left, &allocations->stacks[j]);
    }
    return allocations->types != NULL;
}

bool gcd_allocations_unpack(const void *bytes, size_t size, gcd_allocations *allocations, ep_error *error)
{
    ep_cursor in = ep_cursor_over(size ? bytes : "", size, 0);
    *allocations = (gcd_allocations){0};
    if (ep_cursor_varint(&in, "version") > VERSION)
        return ep_fail(error, EP_E_UNSUPPORTED, "the allocation samples need a later version of gcdump");
    allocations->duration_ns = ep_cursor_varint(&in, "duration");
    allocations->lost_events = ep_cursor_varint(&in, "lost events");
    bool ok = ((take_frames(&in, allocations) && take_types(&in, allocations)) ||
               ep_fail_memory(error, "the allocation samples")) &&
              ep_cursor_check(&in, "the table of allocation samples", error);
    if (!ok)
        gcd_allocations_free(allocations);
    return ok;
}

void gcd_allocations_free(gcd_allocations *allocations)
{
    free(allocations->frames);
    free(allocations->types);
    free(allocations->stacks);
    *allocations = (gcd_allocations){0};
}
