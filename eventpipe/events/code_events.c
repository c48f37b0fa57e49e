#include "eventpipe/events/code_events.h"

EP_DEFINE_FIELD_LISTER(module)
EP_DEFINE_FIELD_LISTER(jit_started)
EP_DEFINE_FIELD_LISTER(jit_memory)
EP_DEFINE_FIELD_LISTER(method)
EP_DEFINE_FIELD_LISTER(il_map)
EP_DEFINE_FIELD_LISTER(runtime_info)
EP_DEFINE_FIELD_LISTER(domain_module)
EP_DEFINE_FIELD_LISTER(assembly)
EP_DEFINE_FIELD_LISTER(app_domain)
EP_DEFINE_FIELD_LISTER(thread_sample)
EP_DEFINE_FIELD_LISTER(process_event)

static void list_rundown_marker(ep_codec *codec)
{
    if (codec->version >= 1)
        ep_code_clr_instance(codec);
}

enum {
    INFO = EP_LEVEL_INFORMATIONAL,
    VERBOSE = EP_LEVEL_VERBOSE,
    MODULES = EP_KEYWORD_LOADER | EP_KEYWORD_PERF_TRACK,
    METHODS = EP_KEYWORD_JIT | EP_KEYWORD_PRECOMPILED,
    MARKERS = EP_KEYWORD_LOADER | METHODS | EP_KEYWORD_IL_MAP,
};

#define RUNTIME EP_RUNTIME_PROVIDER
#define RUNDOWN EP_RUNDOWN_PROVIDER

/* "Verbose" in a name tells the layout, not the level: a live profiler at the informational level
 * depends on those events for its names. */
const ep_event_type ep_code_events[EP_CODE_EVENT_COUNT] = {
    [EP_MODULE_LOAD] = {RUNTIME, "ModuleLoad", 152, 2, INFO, MODULES, list_module},
    [EP_MODULE_UNLOAD] = {RUNTIME, "ModuleUnload", 153, 2, INFO, MODULES, list_module},
    [EP_JIT_STARTED] = {RUNTIME, "MethodJittingStarted", 145, 1, VERBOSE, EP_KEYWORD_JIT, list_jit_started},
    [EP_JIT_MEMORY] = {RUNTIME, "MethodJitMemoryAllocatedForCode", 146, 0, VERBOSE, EP_KEYWORD_JIT,
                       list_jit_memory},
    [EP_METHOD_LOAD] = {RUNTIME, "MethodLoadVerbose", 143, 1, INFO, METHODS, list_method},
    [EP_METHOD_UNLOAD] = {RUNTIME, "MethodUnloadVerbose", 144, 1, INFO, METHODS, list_method},
    [EP_METHOD_IL_MAP] = {RUNTIME, "MethodILToNativeMap", 190, 1, VERBOSE, EP_KEYWORD_IL_MAP, list_il_map},
    [EP_RUNTIME_START] = {RUNTIME, "RuntimeInformationStart", 187, 0, INFO, 0, list_runtime_info},
    [EP_RUNDOWN_RUNTIME] = {RUNDOWN, "RuntimeInformation", 187, 0, INFO, 0, list_runtime_info},
    [EP_RUNDOWN_BEGIN] = {RUNDOWN, "DCEndInit", 148, 1, INFO, MARKERS, list_rundown_marker},
    [EP_RUNDOWN_IL_MAP] = {RUNDOWN, "MethodDCEndILToNativeMap", 150, 1, VERBOSE, EP_KEYWORD_IL_MAP,
                           list_il_map},
    [EP_RUNDOWN_METHOD] = {RUNDOWN, "MethodDCEndVerbose", 144, 1, INFO, METHODS, list_method},
    [EP_RUNDOWN_MODULE] = {RUNDOWN, "ModuleDCEnd", 154, 2, INFO, MODULES, list_module},
    [EP_RUNDOWN_DOMAIN_MODULE] = {RUNDOWN, "DomainModuleDCEnd", 152, 1, INFO, EP_KEYWORD_LOADER,
                                  list_domain_module},
    [EP_RUNDOWN_ASSEMBLY] = {RUNDOWN, "AssemblyDCEnd", 156, 1, INFO, EP_KEYWORD_LOADER, list_assembly},
    [EP_RUNDOWN_APP_DOMAIN] = {RUNDOWN, "AppDomainDCEnd", 158, 1, INFO, EP_KEYWORD_LOADER, list_app_domain},
    [EP_RUNDOWN_END] = {RUNDOWN, "DCEndComplete", 146, 1, INFO, MARKERS, list_rundown_marker},
    [EP_THREAD_SAMPLE] = {EP_SAMPLE_PROVIDER, "ThreadSample", 0, 0, INFO, 0, list_thread_sample},
    [EP_PROCESS_INFO] = {EP_EVENTPIPE_PROVIDER, "ProcessInfo", 1, 1, EP_LEVEL_ALWAYS, 0, list_process_event},
};
