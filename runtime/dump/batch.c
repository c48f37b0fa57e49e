#include "runtime/dump/batch.h"

void gcrt_batch_init(gcrt_batch *batch, ep_heap_event event, gcrt_batch_output *output, void *context)
{
    batch->event = event;
    batch->output = output;
    batch->context = context;
    batch->head = (ep_bulk_head){0};
    batch->total = batch->used = 0;
}

void gcrt_batch_flush(gcrt_batch *batch)
{
    if (batch->head.count == 0)
        return;
    uint8_t head_bytes[GCRT_BATCH_HEAD_ROOM];
    ep_buffer head = ep_buffer_over(head_bytes, sizeof head_bytes);
    ep_codec codec = ep_encoder(&head, 0);
    ep_code_bulk_head(&codec, batch->event, &batch->head);

    ep_buffer payload =
        ep_buffer_over(batch->bytes + GCRT_BATCH_HEAD_ROOM - head.size, head.size + batch->used);
    memcpy(payload.bytes, head.bytes, head.size);
    payload.size = payload.capacity;
    batch->output(batch->context, batch->event, &payload);

    batch->total += batch->head.count;
    batch->head = (ep_bulk_head){.index = batch->head.index + 1};
    batch->used = 0;
}
