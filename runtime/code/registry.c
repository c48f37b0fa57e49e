/* The methods and modules that the host has loaded, under one lock. */
#include "runtime/code/registry.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

#include "eventpipe/base/id_map.h"
#include "eventpipe/base/io.h"

/* The one lock over the registries and perf's files. */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_handlers_once = PTHREAD_ONCE_INIT;

static void lock_before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void add_fork_handlers(void)
{
    pthread_atfork(lock_before_fork, gcrt_code_unlock, gcrt_code_unlock);
}

void gcrt_code_lock(void)
{
    pthread_once(&fork_handlers_once, add_fork_handlers);
    pthread_mutex_lock(&lock);
}

void gcrt_code_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

/* Reference counts for the records of the registries. */

void *gcrt_record_new(size_t size, size_t tail_size, ep_buffer *tail)
{
    gcrt_record *record = tail_size <= SIZE_MAX - size ? malloc(size + tail_size) : NULL;
    if (!record)
        return NULL;
    memset(record, 0, size);
    atomic_init(&record->references, 1);
    *tail = ep_buffer_over((uint8_t *)record + size, tail_size);
    return record;
}

static void record_hold(gcrt_record *record)
{
    atomic_fetch_add(&record->references, 1);
}

void gcrt_record_release(void *record)
{
    gcrt_record *head = record;
    if (head && atomic_fetch_sub(&head->references, 1) == 1)
        free(head);
}

size_t gcrt_record_text_size(const char *text)
{
    return (text ? strlen(text) : 0) + 1;
}

const char *gcrt_record_text(ep_buffer *tail, const char *text)
{
    const char *copy = (const char *)tail->bytes + tail->size;
    ep_buffer_put(tail, text ? text : "", gcrt_record_text_size(text));
    return copy;
}

void gcrt_record_list_add(gcrt_record_list *list, void *record)
{
    if (!ep_array_reserve(&list->records, &list->capacity, list->count + 1, sizeof *list->records)) {
        list->incomplete = true;
        return;
    }
    record_hold(record);
    list->records[list->count++] = record;
}

gcrt_record_list gcrt_record_list_of(const ep_id_map *records)
{
    gcrt_record_list list = {0};
    for (size_t i = 0; i < records->capacity; i++)
        if (records->slots[i].used)
            gcrt_record_list_add(&list, (void *)(uintptr_t)records->slots[i].value);
    return list;
}

void gcrt_record_list_free(gcrt_record_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        gcrt_record_release(list->records[i]);
    free(list->records);
    *list = (gcrt_record_list){0};
}

/* The methods whose code is in memory. */

static void *tree; /* Holds one reference to each record. */

/* Ranges that overlap are equal, so a search finds whatever is in a range's way. */
static int compare_ranges(const void *left, const void *right)
{
    const gcrt_method *a = &((const gcrt_method_record *)left)->method;
    const gcrt_method *b = &((const gcrt_method_record *)right)->method;
    uintptr_t a_start = (uintptr_t)a->code, b_start = (uintptr_t)b->code;
    if (a_start < b_start)
        return b_start - a_start < a->code_size ? 0 : -1;
    return a_start - b_start < b->code_size ? 0 : 1;
}

static gcrt_method_record *find_overlap(const gcrt_method_record *range)
{
    gcrt_method_record *const *node = tfind(range, &tree, compare_ranges);
    return node ? *node : NULL;
}

/* A run of positions in one file shares one copy of its name. */
static bool starts_new_file(const gcrt_code_position *positions, size_t index)
{
    const char *file = positions[index].file, *previous = index ? positions[index - 1].file : NULL;
    return file && (!previous || strcmp(file, previous) != 0);
}

static size_t tail_size_of(const gcrt_method *method)
{
    size_t size = method->position_count * sizeof *method->positions +
                  gcrt_record_text_size(method->type_name) + gcrt_record_text_size(method->name) +
                  gcrt_record_text_size(method->parameters);
    for (size_t i = 0; i < method->position_count; i++)
        if (starts_new_file(method->positions, i))
            size += gcrt_record_text_size(method->positions[i].file);
    return size;
}

/* They come first in the tail, which keeps them aligned. */
static const gcrt_code_position *copy_positions(ep_buffer *tail, const gcrt_method *method)
{
    gcrt_code_position *copies = (void *)tail->bytes;
    ep_buffer_put(tail, method->positions, method->position_count * sizeof *copies);
    const char *file = NULL;
    for (size_t i = 0; i < method->position_count; i++) {
        if (starts_new_file(method->positions, i))
            file = gcrt_record_text(tail, method->positions[i].file);
        if (method->positions[i].file)
            copies[i].file = file;
    }
    return copies;
}

gcrt_method_record *gcrt_method_copy(const gcrt_method *method)
{
    ep_buffer tail;
    gcrt_method_record *record = gcrt_record_new(sizeof *record, tail_size_of(method), &tail);
    if (!record)
        return NULL;
    gcrt_method *copy = &record->method;
    *copy = *method;
    copy->positions = copy_positions(&tail, method);
    copy->type_name = gcrt_record_text(&tail, method->type_name);
    copy->name = gcrt_record_text(&tail, method->name);
    copy->parameters = gcrt_record_text(&tail, method->parameters);
    if (!copy->id)
        copy->id = (uintptr_t)copy->code;
    if (!copy->allocated_size)
        copy->allocated_size = copy->code_size + copy->data_size;
    record->loaded_ns = ep_now_ns();
    return record;
}

gcrt_method_outcome gcrt_methods_add(gcrt_method_record *record, gcrt_record_list *replaced)
{
    const gcrt_method *method = &record->method;
    gcrt_method_record *const *node;
    while ((node = tsearch(record, &tree, compare_ranges)) && *node != record) {
        const gcrt_method *other = &(*node)->method;
        if (other->id == method->id && other->code == method->code && other->code_size == method->code_size)
            return GCRT_METHOD_REPEATED;
        gcrt_methods_remove(method->code, method->code_size, replaced);
    }
    if (!node)
        return GCRT_METHOD_OUT_OF_MEMORY;
    record_hold(&record->head);
    return GCRT_METHOD_ADDED;
}

void gcrt_methods_remove(const void *start, size_t size, gcrt_record_list *removed)
{
    const gcrt_method_record range = {.method = {.code = start, .code_size = size}};
    gcrt_method_record *record;
    while (size && (record = find_overlap(&range))) {
        tdelete(record, &tree, compare_ranges);
        gcrt_record_list_add(removed, record);
        gcrt_record_release(record);
    }
}

/* twalk passes no context, and the lock makes one static visitor enough. */
static struct {
    void (*visit)(void *context, gcrt_method_record *record);
    void *context;
} visitor;

static void visit_node(const void *node, VISIT when, int depth)
{
    (void)depth;
    if (when == postorder || when == leaf)
        visitor.visit(visitor.context, *(gcrt_method_record *const *)node);
}

void gcrt_methods_visit(void (*visit)(void *context, gcrt_method_record *record), void *context)
{
    visitor.visit = visit;
    visitor.context = context;
    twalk(tree, visit_node);
    visitor.context = NULL;
}

/* The modules that the host has loaded or that a dump has named. */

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
        record_hold(&record->head);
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
            record_hold(&record->head);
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
