/* The events of Mono's profiler provider that we write: collections, allocations, and the code and
 * class events that name them. None carries a CLR instance. */
#ifndef EP_PROFILER_EVENTS_H
#define EP_PROFILER_EVENTS_H

#include "eventpipe/events/code_events.h"

/* The GC, loader and JIT keywords have the runtime provider's values. */
#define EP_KEYWORD_ALLOCATION UINT64_C(0x200000)
#define EP_KEYWORD_TYPE_LOADING UINT64_C(0x8000000000)
/* Ours here, with the value that .NET 10 gives it in the runtime provider. An object is sampled with the
 * chance of its size over the distance. */
#define EP_KEYWORD_ALLOCATION_SAMPLING UINT64_C(0x80000000000)
#define EP_SAMPLING_DISTANCE 102400U

typedef enum ep_profiler_event {
    EP_PROFILER_JIT_DONE,          /* ep_jit_done */
    EP_PROFILER_JIT_DONE_VERBOSE,  /* ep_jit_done_verbose */
    EP_PROFILER_CLASS_LOADED,      /* ep_class_loaded */
    EP_PROFILER_VTABLE_LOADED,     /* ep_vtable_loaded */
    EP_PROFILER_MODULE_LOADED,     /* ep_module_loaded */
    EP_PROFILER_GC_PHASE,          /* ep_gc_phase */
    EP_PROFILER_ALLOCATION,        /* ep_allocation */
    EP_PROFILER_ALLOCATION_SAMPLE, /* ep_allocation */
    EP_PROFILER_EVENT_COUNT,
} ep_profiler_event;

extern const ep_event_type ep_profiler_events[EP_PROFILER_EVENT_COUNT];

typedef struct ep_type_arguments {
    uint32_t count;
    const uint8_t *entries; /* Each an element type of 1 byte and a class id of 8. */
} ep_type_arguments;

/* Version 1 added these to the two events that have them. */
EP_INLINE void ep_code_type_arguments(ep_codec *codec, ep_type_arguments *arguments)
{
    if (codec->version == 0)
        return;
    ep_code_u32(codec, "Count", &arguments->count);
    ep_code_bytes(codec, "Types", &arguments->entries, (size_t)arguments->count * 9);
}

typedef struct ep_jit_done {
    uint64_t method_id, module_id;
    uint32_t token;
    ep_type_arguments arguments;
} ep_jit_done;

EP_INLINE void ep_code_jit_done(ep_codec *codec, ep_jit_done *event)
{
    ep_code_id(codec, "MethodID", &event->method_id);
    ep_code_id(codec, "ModuleID", &event->module_id);
    ep_code_flags(codec, "MethodToken", &event->token);
    ep_code_type_arguments(codec, &event->arguments);
}

typedef struct ep_jit_done_verbose {
    uint64_t method_id;
    ep_method_name name;
} ep_jit_done_verbose;

EP_INLINE void ep_code_jit_done_verbose(ep_codec *codec, ep_jit_done_verbose *event)
{
    ep_code_id(codec, "MethodID", &event->method_id);
    ep_code_method_name(codec, &event->name);
}

typedef struct ep_class_loaded {
    uint64_t class_id, module_id;
    ep_text name;
    ep_type_arguments arguments;
} ep_class_loaded;

EP_INLINE void ep_code_class_loaded(ep_codec *codec, ep_class_loaded *event)
{
    ep_code_id(codec, "ClassID", &event->class_id);
    ep_code_id(codec, "ModuleID", &event->module_id);
    ep_code_text(codec, "ClassName", &event->name);
    ep_code_type_arguments(codec, &event->arguments);
}

typedef struct ep_vtable_loaded {
    uint64_t vtable_id, class_id, app_domain_id;
} ep_vtable_loaded;

EP_INLINE void ep_code_vtable_loaded(ep_codec *codec, ep_vtable_loaded *event)
{
    ep_code_id(codec, "VTableID", &event->vtable_id);
    ep_code_id(codec, "ClassID", &event->class_id);
    ep_code_id(codec, "AppDomainID", &event->app_domain_id);
}

typedef struct ep_module_loaded {
    uint64_t module_id;
    ep_text name, signature; /* The path, and the module's GUID as text. */
} ep_module_loaded;

EP_INLINE void ep_code_module_loaded(ep_codec *codec, ep_module_loaded *event)
{
    ep_code_id(codec, "ModuleID", &event->module_id);
    ep_code_text(codec, "ModuleName", &event->name);
    ep_code_text(codec, "ModuleSignature", &event->signature);
}

typedef struct ep_gc_phase {
    uint8_t phase;
    uint32_t generation;
} ep_gc_phase;

EP_INLINE void ep_code_gc_phase(ep_codec *codec, ep_gc_phase *event)
{
    ep_code_u8(codec, "GCEventType", &event->phase);
    ep_code_u32(codec, "GCGeneration", &event->generation);
}

typedef struct ep_allocation {
    uint64_t vtable_id, object, size;
} ep_allocation;

EP_INLINE void ep_code_allocation(ep_codec *codec, ep_allocation *event)
{
    ep_code_id(codec, "VTableID", &event->vtable_id);
    ep_code_pointer(codec, "ObjectID", &event->object);
    ep_code_u64(codec, "ObjectSize", &event->size);
}

#endif
