#include "runtime/code/clr_events.h"

enum {
    MAX_IL_MAP_ENTRIES = 7000 /* 8 bytes each, in one payload. */
};

ep_module gcrt_module_fields(const gcrt_module *module)
{
    return (ep_module){
        .module_id = module->id,
        .assembly_id = module->id,
        .flags = EP_MODULE_MANIFEST | (module->flags & GCRT_MODULE_DYNAMIC ? EP_MODULE_DYNAMIC : 0),
        .path = gcrt_event_text(module->path),
    };
}

ep_method_name gcrt_method_name(const gcrt_method *method)
{
    return (ep_method_name){gcrt_event_text(method->type_name), gcrt_event_text(method->name),
                            gcrt_event_text(method->parameters)};
}

void gcrt_send_module(gcrt_emitter *emitter, ep_code_event event, const gcrt_module *module)
{
    if (!gcrt_emitter_begin(emitter, &ep_code_events[event]))
        return;
    ep_module fields = gcrt_module_fields(module);
    ep_code_module(&emitter->codec, &fields);
    gcrt_emitter_send(emitter);
}

void gcrt_send_method(gcrt_emitter *emitter, ep_code_event event, const gcrt_method *method)
{
    if (!gcrt_emitter_begin(emitter, &ep_code_events[event]))
        return;
    /* Precompiled code is marked as jitted too, or readers would look for its names in symbol files. */
    ep_method fields = {
        .method_id = method->id,
        .module_id = method->module,
        .start = (uintptr_t)method->code,
        .size = (uint32_t)method->code_size,
        .token = method->metadata_token,
        .flags = EP_METHOD_JITTED | (method->flags & GCRT_METHOD_DYNAMIC ? EP_METHOD_DYNAMIC : 0) |
                 (method->flags & GCRT_METHOD_GENERIC ? EP_METHOD_GENERIC : 0),
        .name = gcrt_method_name(method),
    };
    ep_code_method(&emitter->codec, &fields);
    gcrt_emitter_send(emitter);
}

void gcrt_send_il_map(gcrt_emitter *emitter, ep_code_event event, const gcrt_method *method)
{
    if (!method->position_count || !gcrt_emitter_begin(emitter, &ep_code_events[event]))
        return;
    size_t count = method->position_count < MAX_IL_MAP_ENTRIES ? method->position_count : MAX_IL_MAP_ENTRIES;
    ep_buffer il = {0}, native = {0};
    for (size_t i = 0; i < count; i++) {
        ep_buffer_u32(&il, method->positions[i].il_offset);
        ep_buffer_u32(&native, method->positions[i].native_offset);
    }
    if (!il.failed && !native.failed) {
        ep_il_map fields = {.method_id = method->id,
                            .count = (uint16_t)count,
                            .il_offsets = il.bytes,
                            .native_offsets = native.bytes};
        ep_code_il_map(&emitter->codec, &fields);
        gcrt_emitter_send(emitter);
    }
    ep_buffer_free(&il);
    ep_buffer_free(&native);
}

void gcrt_send_jit_started(gcrt_emitter *emitter, const gcrt_method *method)
{
    if (!gcrt_emitter_begin(emitter, &ep_code_events[EP_JIT_STARTED]))
        return;
    ep_jit_started fields = {.method_id = method->id,
                             .module_id = method->module,
                             .token = method->metadata_token,
                             .il_size = method->il_size,
                             .name = gcrt_method_name(method)};
    ep_code_jit_started(&emitter->codec, &fields);
    gcrt_emitter_send(emitter);
}

void gcrt_send_jit_memory(gcrt_emitter *emitter, const gcrt_method *method)
{
    if (!gcrt_emitter_begin(emitter, &ep_code_events[EP_JIT_MEMORY]))
        return;
    ep_jit_memory fields = {.method_id = method->id,
                            .module_id = method->module,
                            .code_size = method->code_size,
                            .data_size = method->data_size,
                            .allocated_size = method->allocated_size,
                            .flags = method->allocation_flags};
    ep_code_jit_memory(&emitter->codec, &fields);
    gcrt_emitter_send(emitter);
}
