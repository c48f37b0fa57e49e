/* The stacks of waiting async methods that have most objects. */
#include "gcdump/report/html/data.h"

#define MOST_FRAMES 40

static json_t *frame_json(gcd_encoder *encoder, const gcd_async_frame *frame)
{
    return json_pack("{sI sI sI sI sb sb}", "name", gcd_encode_name(encoder, frame->name), "depth",
                     gcd_encode_number(frame->depth), "count", gcd_encode_number(frame->count), "retained",
                     gcd_encode_number(frame->retained), "isMethod", frame->is_method, "isCycle",
                     frame->is_cycle);
}

static json_t *stack_json(gcd_encoder *encoder, const gcd_async_frame *first, size_t frame_count)
{
    json_t *frames = json_array();
    for (size_t i = 0; i < gcd_at_most(frame_count, MOST_FRAMES); i++)
        gcd_encode_append(&frames, frame_json(encoder, &first[i]));
    return json_pack("{so sI}", "frames", frames, "frameCount", gcd_encode_number(frame_count));
}

json_t *gcd_async_data(gcd_encoder *encoder)
{
    const gcd_async_stacks *found = &encoder->findings->stacks;
    json_t *stacks = json_array();
    size_t stack_count = 0;
    for (size_t start = 0, end = 1; start < found->frame_count; start = end++) {
        while (end < found->frame_count && found->frames[end].depth > 0)
            end++;
        if (stack_count++ < encoder->limits->findings)
            gcd_encode_append(&stacks, stack_json(encoder, &found->frames[start], end - start));
    }
    const gcd_json_member members[] = {
        {"stacks", stacks},
        {"stackCount", gcd_encode_integer(stack_count)},
        {"waitingMethods", gcd_encode_integer(found->methods)},
        {"waitingRetained", gcd_encode_integer(found->retained)},
        {0},
    };
    return gcd_encode_object(members);
}
