/* The events that name code: methods and modules as they load, the rundown that lists them when a
 * session stops, stack samples, and the description of the process. */
#ifndef EP_CODE_EVENTS_H
#define EP_CODE_EVENTS_H

#include "eventpipe/events/event_type.h"

enum {
    EP_KEYWORD_LOADER = 0x8,
    EP_KEYWORD_JIT = 0x10,
    EP_KEYWORD_PRECOMPILED = 0x20,
    EP_KEYWORD_END_RUNDOWN = 0x100, /* Asks for the rundown at the end of a session. */
    EP_KEYWORD_IL_MAP = 0x20000,
    EP_KEYWORD_PERF_TRACK = 0x20000000,
};

typedef enum ep_code_event {
    /* The runtime provider. */
    EP_MODULE_LOAD,   /* ep_module */
    EP_MODULE_UNLOAD, /* ep_module */
    EP_JIT_STARTED,   /* ep_jit_started */
    EP_JIT_MEMORY,    /* ep_jit_memory */
    EP_METHOD_LOAD,   /* ep_method */
    EP_METHOD_UNLOAD, /* ep_method */
    EP_METHOD_IL_MAP, /* ep_il_map */
    EP_RUNTIME_START, /* ep_runtime_info */
    /* The rundown provider, in the order of a stream. */
    EP_RUNDOWN_RUNTIME,       /* ep_runtime_info */
    EP_RUNDOWN_BEGIN,         /* The CLR instance alone. */
    EP_RUNDOWN_IL_MAP,        /* ep_il_map */
    EP_RUNDOWN_METHOD,        /* ep_method */
    EP_RUNDOWN_MODULE,        /* ep_module */
    EP_RUNDOWN_DOMAIN_MODULE, /* ep_domain_module */
    EP_RUNDOWN_ASSEMBLY,      /* ep_assembly */
    EP_RUNDOWN_APP_DOMAIN,    /* ep_app_domain */
    EP_RUNDOWN_END,           /* The CLR instance alone. */
    /* Providers of their own. */
    EP_THREAD_SAMPLE, /* ep_thread_sample */
    EP_PROCESS_INFO,  /* ep_process_event */
    EP_CODE_EVENT_COUNT,
} ep_code_event;

extern const ep_event_type ep_code_events[EP_CODE_EVENT_COUNT];

enum {
    EP_GUID_SIZE = 16
};

/* How every event names a method. Tools print `<type>.<name>` and the signature from its "(". */
typedef struct ep_method_name {
    ep_text type, name, signature;
} ep_method_name;

EP_INLINE void ep_code_method_name(ep_codec *codec, ep_method_name *name)
{
    ep_code_text(codec, "MethodNamespace", &name->type);
    ep_code_text(codec, "MethodName", &name->name);
    ep_code_text(codec, "MethodSignature", &name->signature);
}

typedef struct ep_jit_started {
    uint64_t method_id, module_id;
    uint32_t token, il_size;
    ep_method_name name;
} ep_jit_started;

EP_INLINE void ep_code_jit_started(ep_codec *codec, ep_jit_started *event)
{
    ep_code_id(codec, "MethodID", &event->method_id);
    ep_code_id(codec, "ModuleID", &event->module_id);
    ep_code_flags(codec, "MethodToken", &event->token);
    ep_code_u32(codec, "MethodILSize", &event->il_size);
    ep_code_method_name(codec, &event->name);
    if (codec->version >= 1)
        ep_code_clr_instance(codec);
}

typedef struct ep_jit_memory {
    uint64_t method_id, module_id;
    uint64_t code_size; /* Hot and cold code together. */
    uint64_t data_size, allocated_size;
    uint32_t flags;
} ep_jit_memory;

EP_INLINE void ep_code_jit_memory(ep_codec *codec, ep_jit_memory *event)
{
    ep_code_id(codec, "MethodID", &event->method_id);
    ep_code_id(codec, "ModuleID", &event->module_id);
    ep_code_u64(codec, "JitHotCodeRequestSize", &event->code_size);
    ep_code_u64(codec, "JitRODataRequestSize", &event->data_size);
    ep_code_u64(codec, "AllocatedSizeForJitCode", &event->allocated_size);
    ep_code_flags(codec, "JitAllocFlag", &event->flags);
    ep_code_clr_instance(codec);
}

enum {
    EP_METHOD_DYNAMIC = 0x1,
    EP_METHOD_GENERIC = 0x2,
    EP_METHOD_JITTED = 0x8, /* TraceEvent names no frame from a method that lacks it. */
};

typedef struct ep_method {
    uint64_t method_id, module_id, start;
    uint32_t size, token, flags;
    ep_method_name name;
    uint64_t rejit_id;
} ep_method;

EP_INLINE void ep_code_method(ep_codec *codec, ep_method *event)
{
    ep_code_id(codec, "MethodID", &event->method_id);
    ep_code_id(codec, "ModuleID", &event->module_id);
    ep_code_id(codec, "MethodStartAddress", &event->start);
    ep_code_u32(codec, "MethodSize", &event->size);
    ep_code_flags(codec, "MethodToken", &event->token);
    ep_code_flags(codec, "MethodFlags", &event->flags);
    ep_code_method_name(codec, &event->name);
    if (codec->version >= 1)
        ep_code_clr_instance(codec);
    if (codec->version >= 2)
        ep_code_id(codec, "ReJITID", &event->rejit_id);
}

typedef struct ep_il_map {
    uint64_t method_id, rejit_id;
    uint8_t extent;
    uint16_t count;
    const uint8_t *il_offsets, *native_offsets; /* `count` of 4 bytes each. */
    uint64_t il_version;
} ep_il_map;

EP_INLINE void ep_code_il_map(ep_codec *codec, ep_il_map *event)
{
    ep_code_id(codec, "MethodID", &event->method_id);
    ep_code_id(codec, "ReJITID", &event->rejit_id);
    ep_code_u8(codec, "MethodExtent", &event->extent);
    ep_code_u16(codec, "CountOfMapEntries", &event->count);
    ep_code_bytes(codec, "ILOffsets", &event->il_offsets, (size_t)event->count * 4);
    ep_code_bytes(codec, "NativeOffsets", &event->native_offsets, (size_t)event->count * 4);
    ep_code_clr_instance(codec);
    if (codec->version >= 1)
        ep_code_id(codec, "ILVersionID", &event->il_version);
}

enum {
    EP_MODULE_NATIVE = 0x2, /* Readers ignore the path of such a module. */
    EP_MODULE_DYNAMIC = 0x4,
    EP_MODULE_MANIFEST = 0x8,
};

typedef struct ep_symbol_file {
    const uint8_t *guid;
    uint32_t age;
    ep_text path;
} ep_symbol_file;

typedef struct ep_module {
    uint64_t module_id, assembly_id;
    uint32_t flags;
    ep_text path, native_path;
    ep_symbol_file symbols, native_symbols;
    ep_text native_build_id;
} ep_module;

/* The fields that the module events and the domain-module event share. */
EP_INLINE void ep_code_module_paths(ep_codec *codec, ep_module *module)
{
    uint32_t reserved = 0;
    ep_code_flags(codec, "ModuleFlags", &module->flags);
    ep_code_u32(codec, "Reserved1", &reserved);
    ep_code_text(codec, "ModuleILPath", &module->path);
    ep_code_text(codec, "ModuleNativePath", &module->native_path);
    if (codec->version >= 1)
        ep_code_clr_instance(codec);
}

EP_INLINE void ep_code_module(ep_codec *codec, ep_module *event)
{
    ep_code_id(codec, "ModuleID", &event->module_id);
    ep_code_id(codec, "AssemblyID", &event->assembly_id);
    ep_code_module_paths(codec, event);
    if (codec->version < 2)
        return;
    ep_code_bytes(codec, "ManagedPdbSignature", &event->symbols.guid, EP_GUID_SIZE);
    ep_code_u32(codec, "ManagedPdbAge", &event->symbols.age);
    ep_code_text(codec, "ManagedPdbBuildPath", &event->symbols.path);
    ep_code_bytes(codec, "NativePdbSignature", &event->native_symbols.guid, EP_GUID_SIZE);
    ep_code_u32(codec, "NativePdbAge", &event->native_symbols.age);
    ep_code_text(codec, "NativePdbBuildPath", &event->native_symbols.path);
    if (codec->version >= 3)
        ep_code_text(codec, "NativeBuildID", &event->native_build_id);
}

typedef struct ep_domain_module {
    ep_module module; /* Its ids, flags and paths. */
    uint64_t app_domain_id;
} ep_domain_module;

EP_INLINE void ep_code_domain_module(ep_codec *codec, ep_domain_module *event)
{
    ep_code_id(codec, "ModuleID", &event->module.module_id);
    ep_code_id(codec, "AssemblyID", &event->module.assembly_id);
    ep_code_id(codec, "AppDomainID", &event->app_domain_id);
    ep_code_module_paths(codec, &event->module);
}

enum {
    EP_ASSEMBLY_DYNAMIC = 0x2,
    EP_ASSEMBLY_COLLECTIBLE = 0x8,
};

typedef struct ep_assembly {
    uint64_t assembly_id, app_domain_id, binding_id;
    uint32_t flags;
    ep_text name;
} ep_assembly;

EP_INLINE void ep_code_assembly(ep_codec *codec, ep_assembly *event)
{
    ep_code_id(codec, "AssemblyID", &event->assembly_id);
    ep_code_id(codec, "AppDomainID", &event->app_domain_id);
    if (codec->version >= 1)
        ep_code_id(codec, "BindingID", &event->binding_id);
    ep_code_flags(codec, "AssemblyFlags", &event->flags);
    ep_code_text(codec, "FullyQualifiedAssemblyName", &event->name);
    if (codec->version >= 1)
        ep_code_clr_instance(codec);
}

enum {
    EP_DOMAIN_DEFAULT = 0x1,
    EP_DOMAIN_EXECUTABLE = 0x2,
};

typedef struct ep_app_domain {
    uint64_t app_domain_id;
    uint32_t flags;
    ep_text name;
    uint32_t index;
} ep_app_domain;

EP_INLINE void ep_code_app_domain(ep_codec *codec, ep_app_domain *event)
{
    ep_code_id(codec, "AppDomainID", &event->app_domain_id);
    ep_code_flags(codec, "AppDomainFlags", &event->flags);
    ep_code_text(codec, "AppDomainName", &event->name);
    if (codec->version == 0)
        return;
    ep_code_u32(codec, "AppDomainIndex", &event->index);
    ep_code_clr_instance(codec);
}

enum {
    EP_SKU_CORECLR = 2,
    EP_SKU_MONO = 4,
};

typedef struct ep_runtime_info {
    uint16_t sku;
    uint16_t library_version[4], version[4]; /* Major, minor, build, revision. */
    uint32_t startup_flags;
    uint8_t startup_mode;
    ep_text command_line;
    const uint8_t *com_guid;
    ep_text runtime_path;
} ep_runtime_info;

EP_INLINE void ep_code_runtime_info(ep_codec *codec, ep_runtime_info *event)
{
    ep_code_clr_instance(codec);
    ep_code_u16(codec, "Sku", &event->sku);
    ep_code_u16(codec, "BclMajorVersion", &event->library_version[0]);
    ep_code_u16(codec, "BclMinorVersion", &event->library_version[1]);
    ep_code_u16(codec, "BclBuildNumber", &event->library_version[2]);
    ep_code_u16(codec, "BclQfeNumber", &event->library_version[3]);
    ep_code_u16(codec, "VMMajorVersion", &event->version[0]);
    ep_code_u16(codec, "VMMinorVersion", &event->version[1]);
    ep_code_u16(codec, "VMBuildNumber", &event->version[2]);
    ep_code_u16(codec, "VMQfeNumber", &event->version[3]);
    ep_code_flags(codec, "StartupFlags", &event->startup_flags);
    ep_code_u8(codec, "StartupMode", &event->startup_mode);
    ep_code_text(codec, "CommandLine", &event->command_line);
    ep_code_bytes(codec, "ComObjectGuid", &event->com_guid, EP_GUID_SIZE);
    ep_code_text(codec, "RuntimeDllPath", &event->runtime_path);
}

enum {
    EP_SAMPLE_ERROR = 0,
    EP_SAMPLE_EXTERNAL = 1,
    EP_SAMPLE_MANAGED = 2,
};

/* The event's thread is the one that was sampled, and its stack holds the frames. */
typedef struct ep_thread_sample {
    uint32_t type;
} ep_thread_sample;

EP_INLINE void ep_code_thread_sample(ep_codec *codec, ep_thread_sample *event)
{
    ep_code_u32(codec, "Type", &event->type);
}

/* Unlike the others, this event has its name and field list in the stream. */
typedef struct ep_process_event {
    ep_text command_line, os, architecture;
} ep_process_event;

EP_INLINE void ep_code_process_event(ep_codec *codec, ep_process_event *event)
{
    ep_code_text(codec, "CommandLine", &event->command_line);
    if (codec->version == 0)
        return;
    ep_code_text(codec, "OSInformation", &event->os);
    ep_code_text(codec, "ArchInformation", &event->architecture);
}

#endif
