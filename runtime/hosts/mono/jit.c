/* Mono's code: where it lies, where it came from, and when it goes. */
#include "runtime/hosts/mono/jit.h"

#include <gcdump/host.h>
#include <link.h>
#include <pthread.h>
#include <search.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/hosts/mono/names.h"

/* The shared objects that hold precompiled assemblies. */

typedef struct image_search {
    uintptr_t address, found;
    size_t count;
} image_search;

static bool is_aot_image(const char *path)
{
    size_t length = strlen(path), suffix = strlen(".dll.so");
    return length > suffix &&
           (!strcasecmp(path + length - suffix, ".dll.so") || !strcasecmp(path + length - suffix, ".exe.so"));
}

static int search_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    image_search *search = context;
    if (!is_aot_image(object->dlpi_name))
        return 0;
    search->count++;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            search->address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            search->found = (uintptr_t)object->dlpi_phdr;
    }
    return 0;
}

static image_search search_images(const void *code)
{
    image_search search = {.address = (uintptr_t)code};
    dl_iterate_phdr(search_object, &search);
    return search;
}

uintptr_t gcmono_aot_image_of(const void *code)
{
    return search_images(code).found;
}

static size_t aot_image_count(void)
{
    return search_images(NULL).count;
}

/* Mono frees code by the chunk, with its AppDomain or its dynamic method. This unloads the methods in it. */

/* Mono gives a chunk's size only when it makes it. */
typedef struct chunk {
    const mono_byte *start;
    size_t size;
} chunk;

static pthread_mutex_t chunks_lock = PTHREAD_MUTEX_INITIALIZER;
static void *chunks;

static int compare_chunks(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const chunk *)left)->start, b = (uintptr_t)((const chunk *)right)->start;
    return (a > b) - (a < b);
}

static void on_chunk_created(GCMONO_PROFILER, const mono_byte *start, uintptr_t size)
{
    chunk *created = malloc(sizeof *created);
    if (!created)
        return;
    *created = (chunk){start, size};
    pthread_mutex_lock(&chunks_lock);
    chunk *const *node = tsearch(created, &chunks, compare_chunks);
    if (node)
        (*node)->size = size;
    if (!node || *node != created)
        free(created);
    pthread_mutex_unlock(&chunks_lock);
}

static void on_chunk_destroyed(GCMONO_PROFILER, const mono_byte *start)
{
    const chunk key = {.start = start};
    pthread_mutex_lock(&chunks_lock);
    chunk *const *node = tfind(&key, &chunks, compare_chunks);
    chunk *destroyed = node ? *node : NULL;
    tdelete(&key, &chunks, compare_chunks);
    pthread_mutex_unlock(&chunks_lock);
    if (destroyed)
        gcrt_code_freed(start, destroyed->size);
    free(destroyed);
}

static void chunks_track(MonoProfilerHandle handle)
{
    mono_profiler_set_jit_chunk_created_callback(handle, on_chunk_created);
    mono_profiler_set_jit_chunk_destroyed_callback(handle, on_chunk_destroyed);
}

/* Where a method's machine code came from. Mono keeps this only when its debug support is on, and knows
 * source lines only for an assembly that has its symbol file beside it. */

/* Mono's headers leave this opaque. */
struct _MonoDebugLineNumberEntry {
    uint32_t il_offset, native_offset;
};

enum {
    HIDDEN_LINE = 0xFEEFEE /* Marks code that the compiler made up. */
};

static int compare_positions(const void *left, const void *right)
{
    const gcrt_code_position *a = left, *b = right;
    if (a->native_offset != b->native_offset)
        return a->native_offset < b->native_offset ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

/* Until the lines are looked up, `line` holds the order in which Mono listed the entries. */
static size_t sort_entries(gcrt_code_position *items, const MonoDebugMethodJitInfo *jit, size_t code_size)
{
    size_t count = 0;
    for (uint32_t i = 0; i < jit->num_line_numbers; i++) {
        const MonoDebugLineNumberEntry *entry = &jit->line_numbers[i];
        if (entry->native_offset < code_size)
            items[count++] = (gcrt_code_position){entry->native_offset, entry->il_offset, i, NULL};
    }
    qsort(items, count, sizeof *items, compare_positions);
    return count;
}

/* Of the entries at one address only the last has any code, and a run of one IL offset needs one entry. */
static size_t drop_repeats(gcrt_code_position *items, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        bool has_code = i + 1 == count || items[i + 1].native_offset != items[i].native_offset;
        if (has_code && (!kept || items[kept - 1].il_offset != items[i].il_offset))
            items[kept++] = (gcrt_code_position){items[i].native_offset, items[i].il_offset, 0, NULL};
    }
    if (kept)
        items[0].native_offset = 0; /* The prologue counts as the first statement. */
    return kept;
}

typedef struct gcmono_positions {
    gcrt_code_position *items;
    MonoDebugSourceLocation **locations; /* One for each item, or NULL. They own the file names. */
    size_t count;
} gcmono_positions;

static void look_up_lines(gcmono_positions *positions, MonoMethod *method)
{
    MonoDebugMethodInfo *symbols = positions->count ? mono_debug_lookup_method(method) : NULL;
    if (!symbols || !(positions->locations = calloc(positions->count, sizeof(MonoDebugSourceLocation *))))
        return;
    for (size_t i = 0; i < positions->count; i++) {
        gcrt_code_position *item = &positions->items[i];
        MonoDebugSourceLocation *location = mono_debug_method_lookup_location(symbols, (int)item->il_offset);
        positions->locations[i] = location;
        if (location && location->row != HIDDEN_LINE) {
            item->file = location->source_file;
            item->line = location->row;
        }
    }
}

/* Empty if Mono has none, or memory ran out. */
static gcmono_positions positions_of(MonoMethod *method, const void *code, size_t code_size)
{
    gcmono_positions positions = {0};
    MonoDebugMethodJitInfo *jit =
        mono_debug_enabled() ? mono_debug_find_method(method, mono_domain_get()) : NULL;
    if (!jit)
        return positions;
    if (jit->code_start == code && jit->num_line_numbers)
        positions.items = calloc(jit->num_line_numbers, sizeof *positions.items);
    if (positions.items) {
        positions.count = drop_repeats(positions.items, sort_entries(positions.items, jit, code_size));
        look_up_lines(&positions, method);
    }
    mono_debug_free_method_jit_info(jit);
    return positions;
}

static void positions_free(gcmono_positions *positions)
{
    for (size_t i = 0; positions->locations && i < positions->count; i++)
        mono_debug_free_source_location(positions->locations[i]);
    free(positions->locations);
    free(positions->items);
}

/* Reports Mono's assemblies and compiled methods. */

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
    gcmono_positions positions = precompiled ? (gcmono_positions){0} : positions_of(method, code, code_size);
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
    positions_free(&positions);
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
    bool needed = watch.always || watch.assemblies_loading || watch.indexed_count < aot_image_count();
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
    chunks_track(handle);
}
