/* The tables of the events that we write or read. */
#include "eventpipe/events/code_events.h"
#include "eventpipe/events/heap_events.h"
#include "eventpipe/events/profiler_events.h"

/* The events that name code: methods and modules as they load, the rundown that lists them when a session
 * stops, stack samples, and the description of the process. */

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

/* The events of a heap dump: the CLR's, and those of our own provider, which stock tools ignore. */

#define DEFINE_BULK_LISTER(event, record)                                 \
    static void list_##record##s(ep_codec *codec)                         \
    {                                                                     \
        ep_bulk_head head = {0};                                          \
        ep_code_bulk_head(codec, event, &head);                           \
        for (uint32_t i = 0; i < head.count && ep_codec_ok(codec); i++) { \
            ep_##record fields = {0};                                     \
            ep_code_##record(codec, &fields);                             \
        }                                                                 \
    }

EP_DEFINE_FIELD_LISTER(gc_start)
EP_DEFINE_FIELD_LISTER(gc_end)
EP_DEFINE_FIELD_LISTER(suspend_begin)
EP_DEFINE_FIELD_LISTER(gen_aware)
EP_DEFINE_FIELD_LISTER(dump_status)
EP_DEFINE_FIELD_LISTER(dump_facts)
EP_DEFINE_FIELD_LISTER(dump_progress)
DEFINE_BULK_LISTER(EP_BULK_TYPE, type_record)
DEFINE_BULK_LISTER(EP_BULK_ROOT, root_record)
DEFINE_BULK_LISTER(EP_BULK_WEAK_TABLE, weak_table_record)
DEFINE_BULK_LISTER(EP_BULK_NODE, node_record)
DEFINE_BULK_LISTER(EP_BULK_EDGE, edge_record)
DEFINE_BULK_LISTER(EP_BULK_CCW, ccw_record)
DEFINE_BULK_LISTER(EP_BULK_RCW, rcw_record)
DEFINE_BULK_LISTER(EP_BULK_STATIC, static_record)
DEFINE_BULK_LISTER(EP_BULK_FIELD_NAME, field_name_record)
DEFINE_BULK_LISTER(EP_BULK_TYPE_ROLE, type_role_record)
DEFINE_BULK_LISTER(EP_BULK_ROOT_LABEL, root_label_record)
DEFINE_BULK_LISTER(EP_BULK_WEAK_EDGE, weak_edge_record)
DEFINE_BULK_LISTER(EP_BULK_GENERATION, generation_record)
DEFINE_BULK_LISTER(EP_BULK_GENERATION_RUN, generation_run_record)
DEFINE_BULK_LISTER(EP_BULK_TEXT, text_record)

static void list_instance(ep_codec *codec)
{
    ep_code_clr_instance(codec);
}

#define EVENT(provider, name, id, version, keywords, lister)                  \
    {                                                                         \
        provider, name, id, version, EP_LEVEL_INFORMATIONAL, keywords, lister \
    }
#define GC_EVENT(name, id, version, lister) \
    EVENT(EP_RUNTIME_PROVIDER, name, id, version, EP_KEYWORD_GC, lister)
#define DUMP_EVENT(name, id, lister) EVENT(EP_RUNTIME_PROVIDER, name, id, 0, EP_KEYWORD_HEAP_DUMP, lister)
#define OWN_EVENT(name, id, lister) EVENT(EP_GCDUMP_PROVIDER, name, id, 0, 0, lister)

const ep_event_type ep_heap_events[EP_HEAP_EVENT_COUNT] = {
    [EP_GC_START] = GC_EVENT("GCStart", 1, 2, list_gc_start),
    [EP_GC_END] = GC_EVENT("GCEnd", 2, 1, list_gc_end),
    [EP_SUSPEND_BEGIN] = GC_EVENT("GCSuspendEEBegin", 9, 1, list_suspend_begin),
    [EP_SUSPEND_END] = GC_EVENT("GCSuspendEEEnd", 8, 1, list_instance),
    [EP_RESTART_BEGIN] = GC_EVENT("GCRestartEEBegin", 7, 1, list_instance),
    [EP_RESTART_END] = GC_EVENT("GCRestartEEEnd", 3, 1, list_instance),
    [EP_GEN_AWARE_BEGIN] = DUMP_EVENT("GenAwareBegin", 206, list_gen_aware),
    [EP_GEN_AWARE_END] = DUMP_EVENT("GenAwareEnd", 207, list_gen_aware),
    [EP_BULK_TYPE] = EVENT(EP_RUNTIME_PROVIDER, "BulkType", 15, 0, EP_KEYWORD_TYPE, list_type_records),
    [EP_BULK_ROOT] = DUMP_EVENT("GCBulkRootEdge", 16, list_root_records),
    [EP_BULK_WEAK_TABLE] =
        DUMP_EVENT("GCBulkRootConditionalWeakTableElementEdge", 17, list_weak_table_records),
    [EP_BULK_NODE] = DUMP_EVENT("GCBulkNode", 18, list_node_records),
    [EP_BULK_EDGE] = DUMP_EVENT("GCBulkEdge", 19, list_edge_records),
    [EP_BULK_CCW] = DUMP_EVENT("GCBulkRootCCW", 36, list_ccw_records),
    [EP_BULK_RCW] = DUMP_EVENT("GCBulkRCW", 37, list_rcw_records),
    [EP_BULK_STATIC] = DUMP_EVENT("GCBulkRootStaticVar", 38, list_static_records),
    [EP_BULK_FIELD_NAME] = OWN_EVENT("BulkFieldName", 1, list_field_name_records),
    [EP_DUMP_STATUS] = OWN_EVENT("DumpStatus", 2, list_dump_status),
    [EP_BULK_TYPE_ROLE] = OWN_EVENT("BulkTypeRole", 3, list_type_role_records),
    [EP_BULK_ROOT_LABEL] = OWN_EVENT("BulkRootLabel", 4, list_root_label_records),
    [EP_BULK_WEAK_EDGE] = OWN_EVENT("BulkWeakEdge", 5, list_weak_edge_records),
    [EP_BULK_GENERATION] = OWN_EVENT("BulkGeneration", 6, list_generation_records),
    [EP_BULK_GENERATION_RUN] = OWN_EVENT("BulkGenerationRun", 7, list_generation_run_records),
    [EP_BULK_TEXT] = OWN_EVENT("BulkText", 8, list_text_records),
    [EP_DUMP_FACTS] = OWN_EVENT("DumpFacts", 9, list_dump_facts),
    [EP_DUMP_PROGRESS] = OWN_EVENT("DumpProgress", 10, list_dump_progress),
};

/* The events of Mono's profiler provider that we write: collections, allocations, and the code and class
 * events that name them. */

EP_DEFINE_FIELD_LISTER(jit_done)
EP_DEFINE_FIELD_LISTER(jit_done_verbose)
EP_DEFINE_FIELD_LISTER(class_loaded)
EP_DEFINE_FIELD_LISTER(vtable_loaded)
EP_DEFINE_FIELD_LISTER(module_loaded)
EP_DEFINE_FIELD_LISTER(gc_phase)
EP_DEFINE_FIELD_LISTER(allocation)

#define PROFILER_EVENT(name, id, version, level, keywords, record)                                      \
    {                                                                                                   \
        EP_PROFILER_PROVIDER, name, id, version, EP_LEVEL_##level, EP_KEYWORD_##keywords, list_##record \
    }

const ep_event_type ep_profiler_events[EP_PROFILER_EVENT_COUNT] = {
    [EP_PROFILER_JIT_DONE] = PROFILER_EVENT("JitDone", 10, 1, INFORMATIONAL, JIT, jit_done),
    [EP_PROFILER_JIT_DONE_VERBOSE] = PROFILER_EVENT("JitDoneVerbose", 62, 0, VERBOSE, JIT, jit_done_verbose),
    [EP_PROFILER_CLASS_LOADED] =
        PROFILER_EVENT("ClassLoaded", 16, 1, INFORMATIONAL, TYPE_LOADING, class_loaded),
    [EP_PROFILER_VTABLE_LOADED] =
        PROFILER_EVENT("VTableLoaded", 19, 0, INFORMATIONAL, TYPE_LOADING, vtable_loaded),
    [EP_PROFILER_MODULE_LOADED] = PROFILER_EVENT("ModuleLoaded", 22, 0, INFORMATIONAL, LOADER, module_loaded),
    [EP_PROFILER_GC_PHASE] = PROFILER_EVENT("GCEvent", 38, 0, INFORMATIONAL, GC, gc_phase),
    [EP_PROFILER_ALLOCATION] = PROFILER_EVENT("GCAllocation", 39, 0, INFORMATIONAL, ALLOCATION, allocation),
    [EP_PROFILER_ALLOCATION_SAMPLE] =
        PROFILER_EVENT("GCAllocationSample", 303, 0, INFORMATIONAL, ALLOCATION_SAMPLING, allocation),
};
