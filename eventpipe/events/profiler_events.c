#include "eventpipe/events/profiler_events.h"

#include "eventpipe/events/heap_events.h"

EP_DEFINE_FIELD_LISTER(jit_done)
EP_DEFINE_FIELD_LISTER(jit_done_verbose)
EP_DEFINE_FIELD_LISTER(class_loaded)
EP_DEFINE_FIELD_LISTER(vtable_loaded)
EP_DEFINE_FIELD_LISTER(module_loaded)
EP_DEFINE_FIELD_LISTER(gc_phase)
EP_DEFINE_FIELD_LISTER(allocation)

#define EVENT(name, id, version, level, keywords, record)                                               \
    {                                                                                                   \
        EP_PROFILER_PROVIDER, name, id, version, EP_LEVEL_##level, EP_KEYWORD_##keywords, list_##record \
    }

const ep_event_type ep_profiler_events[EP_PROFILER_EVENT_COUNT] = {
    [EP_PROFILER_JIT_DONE] = EVENT("JitDone", 10, 1, INFORMATIONAL, JIT, jit_done),
    [EP_PROFILER_JIT_DONE_VERBOSE] = EVENT("JitDoneVerbose", 62, 0, VERBOSE, JIT, jit_done_verbose),
    [EP_PROFILER_CLASS_LOADED] = EVENT("ClassLoaded", 16, 1, INFORMATIONAL, TYPE_LOADING, class_loaded),
    [EP_PROFILER_VTABLE_LOADED] = EVENT("VTableLoaded", 19, 0, INFORMATIONAL, TYPE_LOADING, vtable_loaded),
    [EP_PROFILER_MODULE_LOADED] = EVENT("ModuleLoaded", 22, 0, INFORMATIONAL, LOADER, module_loaded),
    [EP_PROFILER_GC_PHASE] = EVENT("GCEvent", 38, 0, INFORMATIONAL, GC, gc_phase),
    [EP_PROFILER_ALLOCATION] = EVENT("GCAllocation", 39, 0, INFORMATIONAL, ALLOCATION, allocation),
    [EP_PROFILER_ALLOCATION_SAMPLE] =
        EVENT("GCAllocationSample", 303, 0, INFORMATIONAL, ALLOCATION_SAMPLING, allocation),
};
