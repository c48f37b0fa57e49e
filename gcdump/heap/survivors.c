/* The attachment's layout, in varints and texts that end in NUL:
 *   duration, time sampled, samples taken, samples dropped
 *   frame count, and for each: method, module, token, IL offset + 1
 *   survivor count, and for each: type, type's id, size, place count, each place's address and epoch,
 *     stack's depth, each frame's index */
#include "gcdump/heap/survivors.h"

#include <stdlib.h>

#include "gcdump/heap/packed_tables.h"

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
