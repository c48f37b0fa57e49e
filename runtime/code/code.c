/* The runtime's providers about code: the host's reports, and the rundown. */
#include "runtime/code/code.h"

#include <limits.h>
#include <unistd.h>

#include "eventpipe/server/server.h"
#include "runtime/code/emitter.h"
#include "runtime/code/perf.h"
#include "runtime/code/profiler.h"
#include "runtime/code/registry.h"
#include "runtime/sized_struct.h"

/* The runtime provider's events about code, which follow from the host's reports. */

ep_provider gcrt_code_provider = {.name = EP_RUNTIME_PROVIDER};

gcrt_status gcrt_module_loaded(const gcrt_module *module)
{
    gcrt_module checked;
    if (!gcrt_copy_sized(&checked, sizeof checked, module) || !checked.id || checked.reserved)
        return GCRT_E_ARGUMENT;
    gcrt_module_record *record = gcrt_modules_add(&checked);
    if (!record)
        return GCRT_E_MEMORY;
    gcrt_emitter emitter = {.provider = &gcrt_code_provider, .with_stack = true};
    gcrt_send_module(&emitter, EP_MODULE_LOAD, &record->module);
    gcrt_emitter_close(&emitter);
    gcrt_profiler_module_loaded(&record->module);
    gcrt_record_release(record);
    return GCRT_OK;
}

void gcrt_module_unloaded(uintptr_t id)
{
    gcrt_profiler_module_unloaded();
    gcrt_module_record *record = gcrt_modules_remove(id);
    if (!record)
        return;
    gcrt_emitter emitter = {.provider = &gcrt_code_provider};
    gcrt_send_module(&emitter, EP_MODULE_UNLOAD, &record->module);
    gcrt_emitter_close(&emitter);
    gcrt_record_release(record);
}

static bool is_valid(const gcrt_method *method)
{
    if (!method->name || !method->code || !method->code_size || (uint64_t)method->code_size >> 32)
        return false;
    if (method->position_count && !method->positions)
        return false;
    for (size_t i = 0; i < method->position_count; i++) {
        uint32_t offset = method->positions[i].native_offset;
        if (offset >= method->code_size || (i && offset < method->positions[i - 1].native_offset))
            return false;
    }
    return true;
}

/* Frees the list. */
static void announce_unloads(gcrt_record_list *methods)
{
    gcrt_emitter emitter = {.provider = &gcrt_code_provider};
    for (size_t i = 0; i < methods->count; i++)
        gcrt_send_method(&emitter, EP_METHOD_UNLOAD,
                         &((const gcrt_method_record *)methods->records[i])->method);
    gcrt_emitter_close(&emitter);
    gcrt_record_list_free(methods);
}

static void announce_load(const gcrt_method *method)
{
    gcrt_emitter emitter = {.provider = &gcrt_code_provider, .with_stack = true};
    if (!(method->flags & GCRT_METHOD_PRECOMPILED)) {
        gcrt_send_jit_started(&emitter, method);
        gcrt_send_jit_memory(&emitter, method);
    }
    gcrt_send_method(&emitter, EP_METHOD_LOAD, method);
    gcrt_send_il_map(&emitter, EP_METHOD_IL_MAP, method);
    gcrt_emitter_close(&emitter);
    gcrt_profiler_method_loaded(method);
}

/* The method is registered before it is announced, so a session that starts in between has it in its
 * rundown. The events are sent outside the lock, since a blocking session may make them wait. */
gcrt_status gcrt_method_loaded(const gcrt_method *method)
{
    gcrt_method checked;
    if (!gcrt_copy_sized(&checked, sizeof checked, method) || !is_valid(&checked))
        return GCRT_E_ARGUMENT;
    gcrt_method_record *record = gcrt_method_copy(&checked);
    if (!record)
        return GCRT_E_MEMORY;

    gcrt_record_list replaced = {0};
    gcrt_code_lock();
    gcrt_method_outcome outcome = gcrt_methods_add(record, &replaced);
    if (outcome == GCRT_METHOD_ADDED)
        gcrt_perf_add(record);
    gcrt_code_unlock();

    announce_unloads(&replaced);
    if (outcome == GCRT_METHOD_ADDED)
        announce_load(&record->method);
    gcrt_record_release(record);
    return outcome == GCRT_METHOD_OUT_OF_MEMORY ? GCRT_E_MEMORY : GCRT_OK;
}

void gcrt_code_freed(const void *start, size_t size)
{
    gcrt_record_list removed = {0};
    gcrt_code_lock();
    gcrt_methods_remove(start, size, &removed);
    gcrt_code_unlock();
    announce_unloads(&removed);
}

/* The rundown: what a session is told, as it ends, about the code that is loaded. */

static uint16_t sku;
static const char *domain_name;

/* Before the server starts. The program's name is borrowed until it has stopped. */
static void rundown_configure(const char *host_name, const char *program_name)
{
    sku = host_name && strcmp(host_name, "mono") == 0 ? EP_SKU_MONO : EP_SKU_CORECLR;
    domain_name = program_name;
}

static void send_runtime_info(gcrt_emitter *emitter)
{
    if (!gcrt_emitter_begin(emitter, &ep_code_events[EP_RUNDOWN_RUNTIME]))
        return;
    char executable[PATH_MAX] = "";
    if (readlink("/proc/self/exe", executable, sizeof executable - 1) < 0)
        executable[0] = '\0';
    ep_runtime_info fields = {.sku = sku,
                              .command_line = gcrt_event_text(ep_server_command_line()),
                              .runtime_path = ep_text_of(executable)};
    ep_code_runtime_info(&emitter->codec, &fields);
    gcrt_emitter_send(emitter);
}

static void send_marker(gcrt_emitter *emitter, ep_code_event event)
{
    if (!gcrt_emitter_begin(emitter, &ep_code_events[event]))
        return;
    ep_code_clr_instance(&emitter->codec);
    gcrt_emitter_send(emitter);
}

static void list_method(void *list, gcrt_method_record *record)
{
    gcrt_record_list_add(list, record);
}

/* This and the next return whether they could list everything. */
static bool send_methods(gcrt_emitter *emitter)
{
    if (!(emitter->keywords &
          (ep_code_events[EP_RUNDOWN_METHOD].keywords | ep_code_events[EP_RUNDOWN_IL_MAP].keywords)))
        return true;
    gcrt_record_list list = {0};
    gcrt_code_lock();
    gcrt_methods_visit(list_method, &list);
    gcrt_code_unlock();
    for (size_t i = 0; i < list.count; i++) {
        const gcrt_method_record *record = list.records[i];
        gcrt_send_il_map(emitter, EP_RUNDOWN_IL_MAP, &record->method);
        gcrt_send_method(emitter, EP_RUNDOWN_METHOD, &record->method);
    }
    bool complete = !list.incomplete;
    gcrt_record_list_free(&list);
    return complete;
}

static void send_module(gcrt_emitter *emitter, const gcrt_module *module)
{
    gcrt_send_module(emitter, EP_RUNDOWN_MODULE, module);
    if (gcrt_emitter_begin(emitter, &ep_code_events[EP_RUNDOWN_DOMAIN_MODULE])) {
        ep_domain_module fields = {gcrt_module_fields(module), GCRT_APP_DOMAIN_ID};
        ep_code_domain_module(&emitter->codec, &fields);
        gcrt_emitter_send(emitter);
    }
    if (gcrt_emitter_begin(emitter, &ep_code_events[EP_RUNDOWN_ASSEMBLY])) {
        ep_assembly fields = {.assembly_id = module->id,
                              .app_domain_id = GCRT_APP_DOMAIN_ID,
                              .flags = module->flags & GCRT_MODULE_DYNAMIC ? EP_ASSEMBLY_DYNAMIC : 0,
                              .name = gcrt_event_text(module->assembly_name)};
        ep_code_assembly(&emitter->codec, &fields);
        gcrt_emitter_send(emitter);
    }
}

static bool send_modules(gcrt_emitter *emitter)
{
    gcrt_record_list list = gcrt_modules_list();
    for (size_t i = 0; i < list.count; i++)
        send_module(emitter, &((const gcrt_module_record *)list.records[i])->module);
    bool complete = !list.incomplete;
    gcrt_record_list_free(&list);
    return complete;
}

static void send_app_domain(gcrt_emitter *emitter)
{
    if (!gcrt_emitter_begin(emitter, &ep_code_events[EP_RUNDOWN_APP_DOMAIN]))
        return;
    ep_app_domain fields = {.app_domain_id = GCRT_APP_DOMAIN_ID,
                            .flags = EP_DOMAIN_DEFAULT | EP_DOMAIN_EXECUTABLE,
                            .name = gcrt_event_text(domain_name),
                            .index = 1};
    ep_code_app_domain(&emitter->codec, &fields);
    gcrt_emitter_send(emitter);
}

static void send_rundown(ep_session *session, uint64_t keywords)
{
    gcrt_emitter emitter = {.session = session, .keywords = keywords};
    send_runtime_info(&emitter);
    send_marker(&emitter, EP_RUNDOWN_BEGIN);
    bool all_methods = send_methods(&emitter);
    bool all_modules = send_modules(&emitter);
    send_app_domain(&emitter);
    if (all_methods && all_modules)
        send_marker(&emitter, EP_RUNDOWN_END);
    gcrt_emitter_close(&emitter);
}

ep_provider gcrt_rundown_provider = {.name = EP_RUNDOWN_PROVIDER, .rundown = send_rundown};

/* The life of everything that names and profiles code, as gcrt_start and gcrt_stop drive it. */

#define KNOWN_FEATURES ((uint64_t)(GCRT_FEATURE_PERF_MAP | GCRT_FEATURE_JITDUMP | GCRT_FEATURE_PROFILER))

bool gcrt_code_start(const gcrt_options *options, const char *program_name, ep_error *error)
{
    gcrt_profiling_hooks hooks = {0};
    if (options->profiling && !gcrt_copy_sized(&hooks, sizeof hooks, options->profiling))
        return ep_fail(error, EP_E_ARGUMENT,
                       "the profiling hooks lack their struct_size, or need a newer libgcdump-runtime");
    if (options->features & ~KNOWN_FEATURES)
        return ep_fail(error, EP_E_ARGUMENT,
                       "the options ask for a feature that needs a newer libgcdump-runtime");
    if (!gcrt_perf_start(options, error))
        return false;
    gcrt_hooks_set(&hooks);
    gcrt_profiler_start(options);
    rundown_configure(options->host_name, program_name);
    return true;
}

void gcrt_code_stop(void)
{
    gcrt_sampler_stop();
    gcrt_profiler_stop();
    gcrt_hooks_clear();
    gcrt_perf_stop();
}

void gcrt_code_forget(void)
{
    gcrt_sampler_forget();
    gcrt_profiler_forget();
    gcrt_hooks_forget();
    gcrt_perf_forget();
}

uint64_t gcrt_features(void)
{
    return gcrt_perf_features() | (gcrt_profiler_is_on() ? GCRT_FEATURE_PROFILER : 0);
}
