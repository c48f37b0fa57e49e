/* Turns a host's reports into the CLR's events, for those who want them. */
#include "runtime/code/emitter.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "eventpipe/base/thread.h"

/* The host's profiling hooks, which any thread may be about to call while the runtime stops. */

static const gcrt_profiling_hooks no_hooks;
static gcrt_profiling_hooks host_hooks;
static const gcrt_profiling_hooks *_Atomic current = &no_hooks;
static atomic_uint callers;

void gcrt_hooks_set(const gcrt_profiling_hooks *hooks)
{
    host_hooks = *hooks;
    atomic_store(&current, &host_hooks);
}

void gcrt_hooks_clear(void)
{
    atomic_store(&current, &no_hooks);
    while (atomic_load(&callers))
        ep_sleep_ns(100000);
}

void gcrt_hooks_forget(void)
{
    atomic_store(&current, &no_hooks);
    atomic_store(&callers, 0);
}

const gcrt_profiling_hooks *gcrt_hooks_enter(void)
{
    atomic_fetch_add(&callers, 1);
    return atomic_load(&current);
}

void gcrt_hooks_leave(void)
{
    atomic_fetch_sub(&callers, 1);
}

/* Where the events of one report go: to every session that wants them, or to one session's rundown. */

_Static_assert(GCRT_MAX_FRAMES == EP_MAX_FRAMES, "the public header repeats the limit");

enum {
    MAX_TEXT_UNITS = 10000 /* An event has at most three texts. */
};

static bool is_wanted(const gcrt_emitter *emitter, const ep_event_type *type)
{
    if (!emitter->session)
        return ep_event_wanted(emitter->provider, type);
    if (emitter->client_gone)
        return false;
    if (emitter->provider)
        return ep_session_wants(emitter->session, emitter->provider, type);
    return !type->keywords || (type->keywords & emitter->keywords);
}

bool gcrt_emitter_begin(gcrt_emitter *emitter, const ep_event_type *type)
{
    if (!is_wanted(emitter, type))
        return false;
    emitter->type = type;
    ep_buffer_rewind(&emitter->payload, 0);
    emitter->codec = ep_encoder(&emitter->payload, type->version);
    return true;
}

static void walk_stack(gcrt_emitter *emitter)
{
    const gcrt_profiling_hooks *hooks = gcrt_hooks_enter();
    if (hooks->walk_stack && (emitter->frames = malloc(GCRT_MAX_FRAMES * sizeof *emitter->frames)))
        emitter->frame_count = hooks->walk_stack(hooks->context, emitter->frames, GCRT_MAX_FRAMES);
    gcrt_hooks_leave();
}

void gcrt_emitter_send(gcrt_emitter *emitter)
{
    if (emitter->payload.failed)
        return;
    if (emitter->with_stack && !emitter->frames)
        walk_stack(emitter);
    ep_outgoing_event event = ep_outgoing(emitter->type, &emitter->payload);
    event.frames = emitter->frames;
    event.frame_count = emitter->frame_count;
    if (emitter->session)
        emitter->client_gone = !ep_session_write(emitter->session, &event);
    else
        ep_emit(emitter->provider, &event);
}

void gcrt_emitter_close(gcrt_emitter *emitter)
{
    ep_buffer_free(&emitter->payload);
    free(emitter->frames);
}

ep_text gcrt_event_text(const char *text)
{
    return ep_text_limit(ep_text_of(text), MAX_TEXT_UNITS);
}

/* A host's report as the CLR's events. */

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
