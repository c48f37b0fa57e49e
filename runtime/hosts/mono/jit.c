#include "runtime/hosts/mono/jit.h"

#include <pthread.h>

#include "runtime/hosts/mono/aot_images.h"
#include "runtime/hosts/mono/code_chunks.h"
#include "runtime/hosts/mono/method_name.h"
#include "runtime/hosts/mono/names.h"
#include "runtime/hosts/mono/positions.h"

enum {
    MAX_INDEXED_IMAGES = 256
};

static uint32_t il_size_of(MonoMethod *method)
{
    uint32_t size = 0;
    MonoMethodHeader *header = mono_method_get_header(method);
    if (header) {
        mono_method_header_get_code(header, &size, NULL);
        mono_metadata_free_mh(header);
    }
    return size;
}

static void report_method(MonoMethod *method, const void *code, size_t code_size, bool precompiled)
{
    gcmono_method_name name;
    gcmono_name_method(&name, method);
    gcmono_positions positions =
        precompiled ? (gcmono_positions){0} : gcmono_positions_of(method, code, code_size);
    uint32_t token = mono_method_get_token(method);
    gcrt_method_loaded(&(gcrt_method){
        .struct_size = sizeof(gcrt_method),
        .id = (uintptr_t)method,
        .module = (uintptr_t)mono_class_get_image(mono_method_get_class(method)),
        .type_name = name.type,
        .name = mono_method_get_name(method),
        .parameters = name.parameters,
        .code = code,
        .code_size = code_size,
        .positions = positions.items,
        .position_count = positions.count,
        .flags = (token ? 0U : GCRT_METHOD_DYNAMIC) | (precompiled ? GCRT_METHOD_PRECOMPILED : 0U),
        .metadata_token = token,
        .il_size = precompiled ? 0 : il_size_of(method),
    });
    gcmono_positions_free(&positions);
}

void gcmono_report_precompiled(MonoJitInfo *info)
{
    report_method(mono_jit_info_get_method(info), mono_jit_info_get_code_start(info),
                  (size_t)mono_jit_info_get_code_size(info), true);
}

static const char *stub_name(MonoProfilerCodeBufferType type)
{
    switch (type) {
    case MONO_PROFILER_CODE_BUFFER_UNBOX_TRAMPOLINE:
        return "unbox trampoline";
    case MONO_PROFILER_CODE_BUFFER_IMT_TRAMPOLINE:
        return "interface dispatch";
    case MONO_PROFILER_CODE_BUFFER_GENERICS_TRAMPOLINE:
        return "generics trampoline";
    case MONO_PROFILER_CODE_BUFFER_DELEGATE_INVOKE:
        return "delegate invoke";
    case MONO_PROFILER_CODE_BUFFER_EXCEPTION_HANDLING:
        return "exception handling";
    default:
        return "trampoline";
    }
}

static void report_stub(const void *code, size_t size, MonoProfilerCodeBufferType type)
{
    gcrt_method_loaded(&(gcrt_method){.struct_size = sizeof(gcrt_method),
                                      .type_name = "[mono]",
                                      .name = stub_name(type),
                                      .code = code,
                                      .code_size = size,
                                      .flags = GCRT_METHOD_PRECOMPILED});
}

static bool perf_is_on(void)
{
    return gcrt_features() & (GCRT_FEATURE_PERF_MAP | GCRT_FEATURE_JITDUMP);
}

/* A method's positions are not ready until jit_done, so with debug support its report waits for that. Only
 * perf's samples land in stubs, and hardly ever in a method's specific trampoline, which runs once. */
static void on_code_buffer(GCMONO_PROFILER, const mono_byte *code, uint64_t size,
                           MonoProfilerCodeBufferType type, const void *method)
{
    if (type == MONO_PROFILER_CODE_BUFFER_METHOD) {
        if (method && !mono_debug_enabled())
            report_method((MonoMethod *)method, code, size, false);
    } else if (type != MONO_PROFILER_CODE_BUFFER_SPECIFIC_TRAMPOLINE && perf_is_on()) {
        report_stub(code, size, type);
    }
}

/* Mono indexes a precompiled image at the first look-up in it, with malloc. In a sample's signal handler that
 * can deadlock. With a jit_done callback Mono looks up each precompiled method before it runs, so the
 * callback is kept set from before an image can load until one of its methods has come through. */
static struct {
    pthread_mutex_t lock;
    MonoProfilerHandle handle;
    bool always;
    size_t assemblies_loading;
    uintptr_t indexed[MAX_INDEXED_IMAGES];
    size_t indexed_count;
} watch = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void on_jit_done(MonoProfiler *profiler, MonoMethod *requested, MonoJitInfo *info);

/* Under the lock. */
static void update_watch(void)
{
    bool needed = watch.always || watch.assemblies_loading || watch.indexed_count < gcmono_aot_image_count();
    mono_profiler_set_jit_done_callback(watch.handle, needed ? on_jit_done : NULL);
}

static void count_loading_assembly(bool begins)
{
    pthread_mutex_lock(&watch.lock);
    if (begins)
        watch.assemblies_loading++;
    else if (watch.assemblies_loading)
        watch.assemblies_loading--;
    update_watch();
    pthread_mutex_unlock(&watch.lock);
}

static void note_indexed(uintptr_t image)
{
    pthread_mutex_lock(&watch.lock);
    size_t place = 0;
    while (place < watch.indexed_count && watch.indexed[place] != image)
        place++;
    if (place == watch.indexed_count && place < MAX_INDEXED_IMAGES) {
        watch.indexed[watch.indexed_count++] = image;
        update_watch();
    }
    pthread_mutex_unlock(&watch.lock);
}

/* Mono repeats this for shared generics and for wrappers, under the method that was asked for. The one
 * that owns the code is the same each time. */
static void on_jit_done(GCMONO_PROFILER, GCMONO_UNUSED MonoMethod *requested, MonoJitInfo *info)
{
    const void *code = mono_jit_info_get_code_start(info);
    uintptr_t image = gcmono_aot_image_of(code);
    if (image)
        note_indexed(image);
    if (image && watch.always)
        gcmono_report_precompiled(info);
    else if (!image && mono_debug_enabled())
        report_method(mono_jit_info_get_method(info), code, (size_t)mono_jit_info_get_code_size(info), false);
}

static void on_assembly_loading(GCMONO_PROFILER, GCMONO_UNUSED MonoAssembly *assembly)
{
    count_loading_assembly(true);
}

static void on_assembly_loaded(GCMONO_PROFILER, MonoAssembly *assembly)
{
    MonoImage *image = mono_assembly_get_image(assembly);
    char *full_name = mono_stringify_assembly_name(mono_assembly_get_name(assembly));
    gcrt_module_loaded(&(gcrt_module){.struct_size = sizeof(gcrt_module),
                                      .id = (uintptr_t)image,
                                      .path = gcmono_image_path(image),
                                      .assembly_name = full_name,
                                      .build_id = mono_image_get_guid(image),
                                      .flags = mono_image_is_dynamic(image) ? GCRT_MODULE_DYNAMIC : 0});
    mono_free(full_name);
    count_loading_assembly(false);
}

static void on_image_unloading(GCMONO_PROFILER, MonoImage *image)
{
    gcrt_module_unloaded((uintptr_t)image);
}

void gcmono_jit_track(MonoProfilerHandle handle)
{
    watch.handle = handle;
    watch.always = mono_debug_enabled() || perf_is_on(); /* perf takes no stacks through us. */
    update_watch();
    mono_profiler_set_assembly_loading_callback(handle, on_assembly_loading);
    mono_profiler_set_assembly_loaded_callback(handle, on_assembly_loaded);
    mono_profiler_set_image_unloading_callback(handle, on_image_unloading);
    mono_profiler_set_jit_code_buffer_callback(handle, on_code_buffer);
    gcmono_chunks_track(handle);
}
