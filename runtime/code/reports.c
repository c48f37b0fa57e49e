#include "runtime/code/reports.h"

#include "runtime/code/clr_events.h"
#include "runtime/code/lock.h"
#include "runtime/code/modules.h"
#include "runtime/code/perf.h"
#include "runtime/code/profiler.h"
#include "runtime/sized_struct.h"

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
