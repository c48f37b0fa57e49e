#include "runtime/code/modules.h"

#include "eventpipe/base/id_map.h"
#include "runtime/code/lock.h"

static ep_id_map modules; /* From an id to its record, of which it holds one reference. */

static gcrt_module_record *record_at(const uint64_t *slot)
{
    return slot ? (gcrt_module_record *)(uintptr_t)*slot : NULL;
}

static gcrt_module_record *copy_module(const gcrt_module *module)
{
    const char *assembly_name = module->assembly_name ? module->assembly_name : module->path;
    size_t text_size = gcrt_record_text_size(module->path) + gcrt_record_text_size(assembly_name) +
                       gcrt_record_text_size(module->build_id);
    ep_buffer tail;
    gcrt_module_record *record = gcrt_record_new(sizeof *record, text_size, &tail);
    if (!record)
        return NULL;
    record->module = *module;
    record->module.path = gcrt_record_text(&tail, module->path);
    record->module.assembly_name = gcrt_record_text(&tail, assembly_name);
    record->module.build_id = gcrt_record_text(&tail, module->build_id);
    return record;
}

/* Under the lock. The result is borrowed from the map. */
static gcrt_module_record *store(const gcrt_module *module)
{
    gcrt_module_record *record = copy_module(module);
    uint64_t *slot = record ? ep_id_map_add(&modules, module->id, 0) : NULL;
    if (!slot) {
        gcrt_record_release(record);
        return NULL;
    }
    gcrt_record_release(record_at(slot));
    *slot = (uintptr_t)record;
    return record;
}

gcrt_module_record *gcrt_modules_add(const gcrt_module *module)
{
    gcrt_code_lock();
    gcrt_module_record *record = store(module);
    if (record) {
        record->loaded = true;
        gcrt_record_hold(&record->head);
    }
    gcrt_code_unlock();
    return record;
}

gcrt_module_record *gcrt_modules_remove(uintptr_t id)
{
    gcrt_code_lock();
    gcrt_module_record *record = record_at(ep_id_map_find(&modules, id));
    if (record && record->loaded) {
        record->loaded = false;
        if (record->named_by_dump)
            gcrt_record_hold(&record->head);
        else
            ep_id_map_remove(&modules, id);
    } else {
        record = NULL;
    }
    gcrt_code_unlock();
    return record;
}

bool gcrt_code_note_module(uintptr_t id, const char *path)
{
    gcrt_code_lock();
    gcrt_module_record *record = record_at(ep_id_map_find(&modules, id));
    bool known = record && (record->loaded || !path || strcmp(record->module.path, path) == 0);
    if (!known)
        record = store(&(gcrt_module){.id = id, .path = path});
    if (record)
        record->named_by_dump = true;
    gcrt_code_unlock();
    return record != NULL;
}

gcrt_record_list gcrt_modules_list(void)
{
    gcrt_code_lock();
    gcrt_record_list list = gcrt_record_list_of(&modules);
    gcrt_code_unlock();
    return list;
}
