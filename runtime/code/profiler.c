#include "runtime/code/profiler.h"

#include <stdlib.h>

#include "eventpipe/base/id_map.h"
#include "eventpipe/base/io.h"
#include "eventpipe/events/profiler_events.h"
#include "runtime/code/emitter.h"
#include "runtime/code/registry.h"

/* A type's token serves as both its class id and its vtable id. */
typedef struct class_record {
    gcrt_record head;
    uintptr_t type, module;
    const char *name;
    uint64_t era;
} class_record;

static atomic_bool is_on, reporting_allocations;

/* A class is announced before its first allocation in each era. An era ends when a session starts, which
 * has not heard of any, and when a module is unloaded, after which a token may mean another class. */
static _Atomic uint64_t era;
static ep_id_map classes; /* From a token to its record. Guarded by the code lock. */

bool gcrt_profiler_is_on(void)
{
    return atomic_load_explicit(&is_on, memory_order_relaxed);
}

static bool is_wanted(ep_profiler_event event)
{
    return gcrt_profiler_is_on() && ep_event_wanted(&gcrt_profiler_provider, &ep_profiler_events[event]);
}

static void send_class(gcrt_emitter *emitter, const class_record *record)
{
    if (gcrt_emitter_begin(emitter, &ep_profiler_events[EP_PROFILER_CLASS_LOADED])) {
        ep_class_loaded fields = {
            .class_id = record->type, .module_id = record->module, .name = gcrt_event_text(record->name)};
        ep_code_class_loaded(&emitter->codec, &fields);
        gcrt_emitter_send(emitter);
    }
    if (gcrt_emitter_begin(emitter, &ep_profiler_events[EP_PROFILER_VTABLE_LOADED])) {
        ep_code_vtable_loaded(&emitter->codec,
                              &(ep_vtable_loaded){record->type, record->type, GCRT_APP_DOMAIN_ID});
        gcrt_emitter_send(emitter);
    }
}

static class_record *record_at(const uint64_t *slot)
{
    return slot ? (class_record *)(uintptr_t)*slot : NULL;
}

static class_record *describe_class(uintptr_t type)
{
    gcrt_type_info info = {.struct_size = sizeof info};
    const gcrt_profiling_hooks *hooks = gcrt_hooks_enter();
    if (hooks->describe_type)
        hooks->describe_type(hooks->context, type, &info);
    ep_buffer tail;
    class_record *record = gcrt_record_new(sizeof *record, gcrt_record_text_size(info.name), &tail);
    if (record) {
        record->type = type;
        record->module = info.module;
        record->name = gcrt_record_text(&tail, info.name);
    }
    gcrt_hooks_leave();
    return record;
}

static bool is_announced(uintptr_t type, uint64_t current_era)
{
    gcrt_code_lock();
    const class_record *record = record_at(ep_id_map_find(&classes, type));
    bool announced = record && record->era == current_era;
    gcrt_code_unlock();
    return announced;
}

/* The record is stored only once its events are out, so that no thread's allocation overtakes them. */
static void announce_class(uintptr_t type)
{
    uint64_t current_era = atomic_load(&era);
    class_record *record = is_announced(type, current_era) ? NULL : describe_class(type);
    if (!record)
        return;
    record->era = current_era;
    gcrt_emitter emitter = {.provider = &gcrt_profiler_provider};
    send_class(&emitter, record);
    gcrt_emitter_close(&emitter);

    gcrt_code_lock();
    uint64_t *slot = ep_id_map_add(&classes, type, 0);
    gcrt_record_release(slot ? record_at(slot) : record);
    if (slot)
        *slot = (uintptr_t)record;
    gcrt_code_unlock();
}

static void forget_classes(void)
{
    gcrt_code_lock();
    for (size_t i = 0; i < classes.capacity; i++)
        if (classes.slots[i].used)
            gcrt_record_release(record_at(&classes.slots[i].value));
    ep_id_map_free(&classes);
    gcrt_code_unlock();
}

static void send_allocation(ep_profiler_event event, const void *object, uintptr_t type, uint64_t size)
{
    if (is_wanted(EP_PROFILER_CLASS_LOADED))
        announce_class(type);
    gcrt_emitter emitter = {.provider = &gcrt_profiler_provider, .with_stack = true};
    if (gcrt_emitter_begin(&emitter, &ep_profiler_events[event])) {
        ep_code_allocation(&emitter.codec, &(ep_allocation){type, (uintptr_t)object, size});
        gcrt_emitter_send(&emitter);
    }
    gcrt_emitter_close(&emitter);
}

/* Random, so that the samples cannot fall in step with a loop. The generator is Knuth's linear one. */
static bool is_sampled(uint64_t size)
{
    static _Thread_local uint64_t generator;
    generator = (generator ? generator : ep_now_ns()) * 6364136223846793005U + 1442695040888963407U;
    return ((generator >> 32) * EP_SAMPLING_DISTANCE >> 32) < size;
}

void gcrt_report_allocation(const void *object, uintptr_t type, uint64_t size)
{
    if (is_wanted(EP_PROFILER_ALLOCATION))
        send_allocation(EP_PROFILER_ALLOCATION, object, type, size);
    if (is_wanted(EP_PROFILER_ALLOCATION_SAMPLE) && is_sampled(size))
        send_allocation(EP_PROFILER_ALLOCATION_SAMPLE, object, type, size);
}

void gcrt_report_gc_phase(gcrt_gc_phase phase, uint32_t generation)
{
    if (!is_wanted(EP_PROFILER_GC_PHASE))
        return;
    uint8_t bytes[sizeof(ep_gc_phase)];
    ep_buffer payload = ep_buffer_over(bytes, sizeof bytes);
    ep_codec codec = ep_encoder(&payload, 0);
    ep_code_gc_phase(&codec, &(ep_gc_phase){(uint8_t)phase, generation});
    ep_outgoing_event event = ep_outgoing(&ep_profiler_events[EP_PROFILER_GC_PHASE], &payload);
    ep_emit_without_waiting(&gcrt_profiler_provider, &event);
}

void gcrt_profiler_module_loaded(const gcrt_module *module)
{
    gcrt_emitter emitter = {.provider = &gcrt_profiler_provider};
    if (gcrt_profiler_is_on() &&
        gcrt_emitter_begin(&emitter, &ep_profiler_events[EP_PROFILER_MODULE_LOADED])) {
        ep_module_loaded fields = {module->id, gcrt_event_text(module->path),
                                   gcrt_event_text(module->build_id)};
        ep_code_module_loaded(&emitter.codec, &fields);
        gcrt_emitter_send(&emitter);
    }
    gcrt_emitter_close(&emitter);
}

void gcrt_profiler_module_unloaded(void)
{
    atomic_fetch_add(&era, 1);
}

void gcrt_profiler_method_loaded(const gcrt_method *method)
{
    if (!gcrt_profiler_is_on())
        return;
    gcrt_emitter emitter = {.provider = &gcrt_profiler_provider};
    if (gcrt_emitter_begin(&emitter, &ep_profiler_events[EP_PROFILER_JIT_DONE])) {
        ep_jit_done fields = {
            .method_id = method->id, .module_id = method->module, .token = method->metadata_token};
        ep_code_jit_done(&emitter.codec, &fields);
        gcrt_emitter_send(&emitter);
    }
    if (gcrt_emitter_begin(&emitter, &ep_profiler_events[EP_PROFILER_JIT_DONE_VERBOSE])) {
        ep_code_jit_done_verbose(&emitter.codec,
                                 &(ep_jit_done_verbose){method->id, gcrt_method_name(method)});
        gcrt_emitter_send(&emitter);
    }
    gcrt_emitter_close(&emitter);
}

static bool on_session_started(ep_session *session)
{
    (void)session;
    atomic_fetch_add(&era, 1);
    return true;
}

/* A flood of allocations may have pushed a class's events out of the queue, so they are all sent again
 * where nothing is dropped. */
static void on_session_stopping(ep_session *session)
{
    gcrt_code_lock();
    gcrt_record_list list = gcrt_record_list_of(&classes);
    gcrt_code_unlock();

    gcrt_emitter emitter = {.provider = &gcrt_profiler_provider, .session = session};
    for (size_t i = 0; i < list.count; i++)
        send_class(&emitter, list.records[i]);
    gcrt_emitter_close(&emitter);
    gcrt_record_list_free(&list);
}

static void on_keywords_changed(void)
{
    bool wanted = is_wanted(EP_PROFILER_ALLOCATION) || is_wanted(EP_PROFILER_ALLOCATION_SAMPLE);
    if (atomic_exchange(&reporting_allocations, wanted) == wanted)
        return;
    const gcrt_profiling_hooks *hooks = gcrt_hooks_enter();
    if (hooks->set_allocation_reporting)
        hooks->set_allocation_reporting(hooks->context, wanted);
    gcrt_hooks_leave();
    if (!wanted)
        forget_classes();
}

ep_provider gcrt_profiler_provider = {
    .name = EP_PROFILER_PROVIDER,
    .session_started = on_session_started,
    .session_stopping = on_session_stopping,
    .keywords_changed = on_keywords_changed,
};

/* MONO_DIAGNOSTICS holds options separated by spaces. The last that names the provider decides. */
static bool is_enabled_by_environment(bool otherwise)
{
    static const char option[] = "--diagnostic-mono-profiler=";
    bool enabled = otherwise;
    for (const char *at = secure_getenv("MONO_DIAGNOSTICS"); at && (at = strstr(at, option));) {
        at += strlen(option);
        ep_text value = {.bytes = (const uint8_t *)at, .size = strcspn(at, " \t\"'")};
        if (ep_text_equals(value, "enable") || ep_text_equals(value, "alloc"))
            enabled = true;
        else if (ep_text_equals(value, "disable"))
            enabled = false;
    }
    return enabled;
}

void gcrt_profiler_start(const gcrt_options *options)
{
    atomic_store(&is_on, is_enabled_by_environment(options->features & GCRT_FEATURE_PROFILER));
}

void gcrt_profiler_forget(void)
{
    atomic_store(&is_on, false);
    atomic_store(&reporting_allocations, false);
}

void gcrt_profiler_stop(void)
{
    atomic_store(&is_on, false);
    on_keywords_changed();
}
