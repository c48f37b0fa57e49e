#include "tests/files/script.h"

#include <stdlib.h>

script *script_new(void)
{
    script *trace = malloc(sizeof *trace);
    if (!trace)
        abort();
    *trace = (script){.version = 4, .pid = 42, .pointer_size = 8, .batch_size = 1000};
    return trace;
}

void script_free(void *trace)
{
    script *freed = trace;
    for (size_t i = 0; i < freed->event_count; i++)
        ep_buffer_free(&freed->events[i].payload);
    ep_buffer_free(&freed->description);
    free(freed->events);
    free(freed);
}

static ep_codec encoder_of(const script *trace, script_event *event)
{
    ep_codec codec = ep_encoder(&event->payload, event->type->version);
    codec.pointer_size = trace->pointer_size;
    return codec;
}

ep_codec script_add(script *trace, const ep_event_type *type)
{
    if (!ep_array_reserve(&trace->events, &trace->event_capacity, trace->event_count + 1,
                          sizeof(script_event)))
        abort();
    script_event *event = &trace->events[trace->event_count++];
    *event = (script_event){.type = type, .timestamp = trace->event_count * 1000000};
    return encoder_of(trace, event);
}

ep_codec script_record(script *trace, ep_heap_event event)
{
    if (trace->open_batches[event] == 0) {
        ep_codec head = script_add(trace, &ep_heap_events[event]);
        ep_code_bulk_head(&head, event, &(ep_bulk_head){.index = trace->next_index[event]++});
        trace->open_batches[event] = trace->event_count;
    }
    script_event *batch = &trace->events[trace->open_batches[event] - 1];
    uint8_t *count_field = batch->payload.bytes + (ep_bulk_is_indexed(event) ? sizeof(uint32_t) : 0);
    uint32_t count;
    memcpy(&count, count_field, sizeof count);
    count++;
    memcpy(count_field, &count, sizeof count);
    if (count == trace->batch_size)
        trace->open_batches[event] = 0;
    return encoder_of(trace, batch);
}

void script_begin_dump(script *trace)
{
    memset(trace->open_batches, 0, sizeof trace->open_batches);
    memset(trace->next_index, 0, sizeof trace->next_index);
    SCRIPT_EVENT(trace, ep_heap_events[EP_GC_START], gc_start, .count = ++trace->gc_count,
                 .depth = EP_GC_DEPTH_FULL, .reason = EP_GC_REASON_INDUCED);
}

void script_end_dump(script *trace)
{
    memset(trace->open_batches, 0, sizeof trace->open_batches);
    SCRIPT_EVENT(trace, ep_heap_events[EP_GC_END], gc_end, .count = trace->gc_count,
                 .depth = EP_GC_DEPTH_FULL);
    SCRIPT_EVENT(trace, ep_code_events[EP_RUNDOWN_MODULE], module, .module_id = SCRIPT_MODULE,
                 .path = ep_text_of(SCRIPT_MODULE_PATH));
}

void script_type(script *trace, uint64_t id, const char *name)
{
    SCRIPT_RECORD(trace, EP_BULK_TYPE, type, .type_id = id, .module_id = SCRIPT_MODULE,
                  .token = 0x2000000 + (uint32_t)id, .name = ep_text_of(name));
}

void script_node(script *trace, uint64_t address, uint64_t type_id, uint64_t size, uint64_t edge_count)
{
    SCRIPT_RECORD(trace, EP_BULK_NODE, node, address, size, type_id, edge_count);
}

void script_edge(script *trace, uint64_t target, uint32_t field_id)
{
    SCRIPT_RECORD(trace, EP_BULK_EDGE, edge, target, field_id);
}

void script_static(script *trace, uint64_t object, uint64_t type_id, const char *field)
{
    SCRIPT_RECORD(trace, EP_BULK_STATIC, static, .object = object, .type_id = type_id,
                  .field_name = ep_text_of(field));
}

void script_root(script *trace, uint64_t object, uint8_t kind, uint32_t flags)
{
    SCRIPT_RECORD(trace, EP_BULK_ROOT, root, .object = object, .kind = kind, .flags = flags);
}

script_event *script_find(script *trace, ep_heap_event event, size_t ordinal)
{
    for (size_t i = 0; i < trace->event_count; i++)
        if (trace->events[i].type == &ep_heap_events[event] && ordinal-- == 0)
            return &trace->events[i];
    return NULL;
}

static void add_sample_roots(script *trace)
{
    script_static(trace, 0x1000, 0x10, "Instance");
    SCRIPT_RECORD(trace, EP_BULK_STATIC, static, .object = 0x1040, .type_id = 0x20,
                  .flags = EP_STATIC_THREAD_LOCAL, .field_name = ep_text_of("PerThread"));
    script_root(trace, 0x1080, EP_ROOT_STACK, 0);
    script_root(trace, 0x10C0, EP_ROOT_FINALIZER, 0);
    script_root(trace, 0x20000, EP_ROOT_HANDLE, EP_ROOT_PINNING);
    script_root(trace, 0x1000, EP_ROOT_HANDLE, 0);
    script_root(trace, 0x1100, EP_ROOT_HANDLE, EP_ROOT_WEAK);
    script_root(trace, 0x1040, EP_ROOT_HANDLE, EP_ROOT_REF_COUNTED);
    script_root(trace, 0x1080, EP_ROOT_OTHER, 0);
}

static void add_sample_corrections(script *trace)
{
    script_type(trace, 0x60, "App.Cache+<>c");
    script_node(trace, 0x1140, 0x60, 24, 0);
    script_node(trace, 0x80000000, 0x40, ((uint64_t)5 << 30) + 5, 0);
    script_root(trace, 0x80000000, EP_ROOT_HANDLE, 0);
    script_root(trace, 0, EP_ROOT_STACK, 0);
    SCRIPT_RECORD(trace, EP_BULK_WEAK_TABLE, weak_table, .key = 0x1000, .value = 0x1140);
    SCRIPT_RECORD(trace, EP_BULK_FIELD_NAME, field_name, 1, ep_text_of("entries"));
    SCRIPT_RECORD(trace, EP_BULK_FIELD_NAME, field_name, 2, ep_text_of("größe"));
}

void script_sample_dump(script *trace, bool with_corrections)
{
    SCRIPT_EVENT(trace, ep_code_events[EP_PROCESS_INFO], process_event,
                 .command_line = ep_text_of("/app/server --port 80"));
    script_begin_dump(trace);
    script_type(trace, 0x10, "App.Cache");
    script_type(trace, 0x20, "System.Collections.Generic.List`1[System.String[]]");
    script_type(trace, 0x30, "App.Größe😀");
    add_sample_roots(trace);

    script_node(trace, 0x1000, 0x10, 32, 2);
    script_edge(trace, 0x1040, 1);
    script_edge(trace, 0x20000, 2);
    script_node(trace, 0x20000, 0x40, 20000, 0);
    script_node(trace, 0x1080, 0x30, 24, 1);
    script_edge(trace, 0x1000, 0);
    script_node(trace, 0x1040, 0x20, 40, 3);
    script_edge(trace, 0x1080, 0);
    script_edge(trace, 0x1080, 0);
    script_edge(trace, 0x1040, 1);
    script_node(trace, 0x10C0, 0x40, 30, 0);
    script_node(trace, 0x1100, 0x40, 1001, 0);
    script_type(trace, 0x40, "System.Byte[]");
    if (with_corrections)
        add_sample_corrections(trace);
    script_end_dump(trace);
}
