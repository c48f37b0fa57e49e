/* Turns the host's tokens into names, and its roots into the CLR's kinds of root. */
#include <stdlib.h>

#include "runtime/code/modules.h"
#include "runtime/dump/batch.h"
#include "runtime/dump/snapshot.h"

typedef struct root {
    uint64_t object, token;
    gcrt_root_info info;
} root;

typedef struct describer {
    gcrt_snapshot *snapshot;
    const gcrt_heap_walker *walker;
    bool out_of_memory;
    uint32_t named_fields;

    /* These wait, with a copy of their name, until the objects have been seen. */
    root *uncertain;
    size_t uncertain_count, uncertain_capacity;
    ep_id_map confirmed; /* By their address: 1 once an object has turned up there. */

    gcrt_batch types, fields, roots, statics, weak_table;
} describer;

static void keep_event(void *spool, ep_heap_event event, const ep_buffer *payload)
{
    gcrt_spool_put(spool, 0, event, payload->size);
    gcrt_spool_put_bytes(spool, payload->bytes, payload->size);
}

/* Types and fields */

static uintptr_t hash_of_path(const char *path)
{
    uint64_t hash = 0xCBF29CE484222325U;
    for (; *path; path++)
        hash = (hash ^ (uint8_t)*path) * 0x100000001B3U;
    return (uintptr_t)(hash >> 16 << 3);
}

static uint8_t element_type_of(uint32_t flags)
{
    if (flags & GCRT_TYPE_STRING)
        return EP_ELEMENT_STRING;
    return flags & GCRT_TYPE_ARRAY ? EP_ELEMENT_VECTOR : EP_ELEMENT_CLASS;
}

static uint32_t clr_type_flags(uint32_t flags)
{
    return (flags & GCRT_TYPE_ARRAY ? EP_TYPE_ARRAY : 0U) |
           (flags & GCRT_TYPE_DELEGATE ? EP_TYPE_DELEGATE : 0U) |
           (flags & GCRT_TYPE_FINALIZABLE ? EP_TYPE_FINALIZABLE : 0U);
}

static void describe_type(describer *self, uint64_t type)
{
    gcrt_type_info info = {.struct_size = sizeof info};
    if (self->walker->describe_type)
        self->walker->describe_type(self->walker->context, (uintptr_t)type, &info);
    if (info.module_path) {
        info.module = info.module ? info.module : hash_of_path(info.module_path);
        self->out_of_memory |= !gcrt_code_note_module(info.module, info.module_path);
    }
    ep_type_record record = {.type_id = type,
                             .module_id = info.module,
                             .token = info.metadata_token,
                             .flags = clr_type_flags(info.flags),
                             .element_type = element_type_of(info.flags),
                             .name = gcrt_batch_name(info.name)};
    GCRT_BATCH_ADD(&self->types, type, &record, ep_text_utf16_units(record.name));
}

/* Describes the type if it is new, and gives its number. */
static uint64_t meet_type(describer *self, uint64_t type)
{
    ep_id_map *numbers = &self->snapshot->type_numbers;
    size_t known = numbers->count;
    const uint64_t *number = ep_id_map_add(numbers, type, known);
    self->out_of_memory |= !number;
    if (numbers->count > known)
        describe_type(self, type);
    return number ? *number : 0;
}

static void meet_field(describer *self, uint64_t type, uint64_t type_number, uint32_t field)
{
    ep_id_map *ids = &self->snapshot->field_ids;
    uint64_t key = gcrt_field_key(type_number, field);
    if (ep_id_map_find(ids, key) || ids->count == GCRT_MAX_FIELDS)
        return;
    const char *name = self->walker->name_field(self->walker->context, (uintptr_t)type, field);
    ep_field_name_record record = {.name = gcrt_batch_name(name)};
    if (record.name.size > 0) {
        record.field_id = ++self->named_fields;
        GCRT_BATCH_ADD(&self->fields, field_name, &record, ep_text_utf16_units(record.name));
    }
    self->out_of_memory |= !ep_id_map_add(ids, key, record.field_id);
}

static bool describe_objects(describer *self, ep_error *error)
{
    struct {
        uint64_t type, number;
    } shapes[GCRT_SHAPE_PLACES] = {{0}}, current = {0};
    uint64_t address = 0;
    gcrt_spool_reader reader = gcrt_spool_read(&self->snapshot->sink.objects);
    for (gcrt_spool_record record; !self->out_of_memory && gcrt_spool_next(&reader, &record);) {
        if (record.kind == GCRT_RECORD_EDGE) {
            if (record.second && self->walker->name_field)
                meet_field(self, current.type, current.number, (uint32_t)record.second);
        } else if (record.kind == GCRT_RECORD_OBJECT) {
            address = gcrt_travel(address, record.first);
            current = shapes[record.second % GCRT_SHAPE_PLACES];
            uint64_t *confirmed = ep_id_map_find(&self->confirmed, address);
            if (confirmed)
                *confirmed = true;
        } else {
            size_t place = gcrt_shape_place(record.first, record.second);
            shapes[place].type = record.first;
            shapes[place].number = meet_type(self, record.first);
        }
    }
    return gcrt_spool_reader_close(&reader, error);
}

/* Roots */

static uint8_t clr_root_kind(gcrt_root_kind kind)
{
    switch (kind) {
    case GCRT_ROOT_STACK:
        return EP_ROOT_STACK;
    case GCRT_ROOT_FINALIZER:
        return EP_ROOT_FINALIZER;
    case GCRT_ROOT_HANDLE:
        return EP_ROOT_HANDLE;
    default:
        return EP_ROOT_OTHER;
    }
}

static uint32_t clr_root_flags(unsigned flags)
{
    return (flags & GCRT_ROOT_PINNED ? EP_ROOT_PINNING : 0U) | (flags & GCRT_ROOT_WEAK ? EP_ROOT_WEAK : 0U) |
           (flags & GCRT_ROOT_REF_COUNTED ? EP_ROOT_REF_COUNTED : 0U);
}

static void add_static(describer *self, const root *found)
{
    ep_static_record record = {
        .root_id = found->token,
        .object = found->object,
        .type_id = found->info.owner_type,
        .flags = found->info.kind == GCRT_ROOT_THREAD_STATIC ? EP_STATIC_THREAD_LOCAL : 0,
        .field_name = gcrt_batch_name(found->info.name ? found->info.name : "?"),
    };
    GCRT_BATCH_ADD(&self->statics, static, &record, ep_text_utf16_units(record.field_name));
    /* Only now, since the host's next callback may overwrite the name. */
    if (found->info.owner_type)
        meet_type(self, found->info.owner_type);
}

static void add_root(describer *self, const root *found)
{
    bool is_static = found->info.kind == GCRT_ROOT_STATIC || found->info.kind == GCRT_ROOT_THREAD_STATIC;
    /* The CLR's record of a static cannot say that it is weak. */
    if (is_static && !(found->info.flags & GCRT_ROOT_WEAK)) {
        add_static(self, found);
        return;
    }
    ep_root_record record = {.object = found->object,
                             .kind = clr_root_kind(found->info.kind),
                             .flags = clr_root_flags(found->info.flags),
                             .root_id = found->token};
    GCRT_BATCH_ADD(&self->roots, root, &record, 0);
}

static bool set_aside(describer *self, root found)
{
    if (!ep_id_map_add(&self->confirmed, found.object, false) ||
        !ep_array_reserve(&self->uncertain, &self->uncertain_capacity, self->uncertain_count + 1,
                          sizeof found))
        return false;
    if (found.info.name && !(found.info.name = strdup(found.info.name)))
        return false;
    self->uncertain[self->uncertain_count++] = found;
    return true;
}

static void meet_root(describer *self, root found)
{
    if (found.token && self->walker->describe_root)
        self->walker->describe_root(self->walker->context, (uintptr_t)found.token, &found.info);
    if (found.info.flags & GCRT_ROOT_UNCERTAIN)
        self->out_of_memory |= !set_aside(self, found);
    else
        add_root(self, &found);
}

static bool describe_roots(describer *self, ep_error *error)
{
    gcrt_root_info traits = {.struct_size = sizeof traits};
    gcrt_spool_reader reader = gcrt_spool_read(&self->snapshot->sink.roots);
    for (gcrt_spool_record record; !self->out_of_memory && gcrt_spool_next(&reader, &record);) {
        if (record.kind == GCRT_RECORD_TRAITS) {
            traits.kind = (gcrt_root_kind)record.first;
            traits.flags = (unsigned)record.second;
        } else if (record.kind == GCRT_RECORD_ROOT) {
            meet_root(self, (root){.object = record.first, .token = record.second, .info = traits});
        } else {
            ep_weak_table_record entry = {.key = record.first, .value = record.second};
            GCRT_BATCH_ADD(&self->weak_table, weak_table, &entry, 0);
        }
    }
    return gcrt_spool_reader_close(&reader, error);
}

static void settle_uncertain_roots(describer *self)
{
    for (size_t i = 0; i < self->uncertain_count; i++) {
        const root *found = &self->uncertain[i];
        const uint64_t *confirmed = ep_id_map_find(&self->confirmed, found->object);
        if (confirmed && *confirmed)
            add_root(self, found);
        free((char *)found->info.name);
    }
    free(self->uncertain);
    ep_id_map_free(&self->confirmed);
}

bool gcrt_snapshot_describe(gcrt_snapshot *snapshot, const gcrt_heap_walker *walker, ep_error *error)
{
    static const ep_heap_event events[] = {EP_BULK_TYPE, EP_BULK_FIELD_NAME, EP_BULK_ROOT, EP_BULK_STATIC,
                                           EP_BULK_WEAK_TABLE};
    describer *self = calloc(1, sizeof *self);
    if (!self)
        return ep_fail_memory(error, "the dump's names");
    self->snapshot = snapshot;
    self->walker = walker;
    gcrt_batch *batches[] = {&self->types, &self->fields, &self->roots, &self->statics, &self->weak_table};
    for (size_t i = 0; i < EP_COUNT_OF(batches); i++)
        gcrt_batch_init(batches[i], events[i], keep_event, &snapshot->descriptions);

    bool read = describe_roots(self, error) && describe_objects(self, error);
    settle_uncertain_roots(self);
    for (size_t i = 0; i < EP_COUNT_OF(batches); i++)
        gcrt_batch_flush(batches[i]);
    snapshot->status.roots = self->roots.total;
    snapshot->status.statics = self->statics.total;
    snapshot->status.weak_table_entries = self->weak_table.total;

    bool described = read && (!self->out_of_memory || ep_fail_memory(error, "the dump's names"));
    free(self);
    return described;
}
