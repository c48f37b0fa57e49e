/* Reads a walk back, checks that it is whole, and asks the host about its types, fields and heap. */
#include "runtime/code/clr_events.h"
#include "runtime/code/modules.h"
#include "runtime/dump/describer.h"

_Static_assert(GCRT_MAX_GENERATIONS == EP_MAX_GENERATIONS, "the public header repeats the limit");

enum {
    MAX_PATH_UNITS = 4096
};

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

/* A session's modules are in its rundown. A file has none, so each module's event goes into the dump. */
static bool note_module(gcrt_describer *self, uintptr_t id, const char *path)
{
    gcrt_snapshot *snapshot = self->snapshot;
    if (!(snapshot->facts.flags & EP_DUMP_FROM_INSIDE))
        return gcrt_code_note_module(id, path);
    if (ep_id_map_find(&self->modules, id))
        return true;
    uint8_t bytes[2 * MAX_PATH_UNITS + 256];
    ep_buffer payload = ep_buffer_over(bytes, sizeof bytes);
    ep_codec codec = ep_encoder(&payload, ep_code_events[EP_RUNDOWN_MODULE].version);
    ep_module fields = gcrt_module_fields(&(gcrt_module){.id = id, .path = path});
    fields.path = ep_text_limit(fields.path, MAX_PATH_UNITS);
    ep_code_module(&codec, &fields);
    keep_event(&snapshot->descriptions, GCRT_MODULE_EVENT, &payload);
    return gcrt_map_add(&snapshot->allocator, &self->modules, id, 0) != NULL;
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

#define SAME_ROLE(name) \
    _Static_assert((int)GCRT_ROLE_##name == (int)EP_ROLE_##name, "a role is sent as it is")
SAME_ROLE(UNSTATED);
SAME_ROLE(PROGRAM);
SAME_ROLE(BUILT_IN);
SAME_ROLE(COLLECTION);
SAME_ROLE(DATA);
SAME_ROLE(BOOKKEEPING);

static void describe_new_type(gcrt_describer *self, uint64_t type)
{
    gcrt_type_info info = {.struct_size = sizeof info};
    if (self->walker->describe_type)
        self->walker->describe_type(self->walker->context, (uintptr_t)type, &info);
    if (info.module_path) {
        info.module = info.module ? info.module : hash_of_path(info.module_path);
        self->out_of_memory |= !note_module(self, info.module, info.module_path);
    }
    ep_type_record record = {.type_id = type,
                             .module_id = info.module,
                             .token = info.metadata_token,
                             .flags = clr_type_flags(info.flags),
                             .element_type = element_type_of(info.flags),
                             .name = gcrt_batch_name(info.name)};
    GCRT_BATCH_ADD(&self->types, type, &record, ep_text_utf16_units(record.name));
    ep_type_role_record role = {.type_id = type, .role = info.role};
    if (info.role != GCRT_ROLE_UNSTATED)
        GCRT_BATCH_ADD(&self->roles, type_role, &role, 0);
}

uint64_t gcrt_describe_type(gcrt_describer *self, uint64_t type)
{
    ep_id_map *numbers = &self->snapshot->type_numbers;
    size_t known = numbers->count;
    const uint64_t *number = gcrt_map_add(&self->snapshot->allocator, numbers, type, known);
    self->out_of_memory |= !number;
    if (numbers->count > known)
        describe_new_type(self, type);
    return number ? *number : 0;
}

static void describe_field(gcrt_describer *self, uint64_t type, uint64_t type_number, uint32_t field)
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
    self->out_of_memory |= !gcrt_map_add(&self->snapshot->allocator, ids, key, record.field_id);
}

/* The passes over the objects */

static void skip_text(gcrt_spool_reader *reader, const gcrt_spool_record *note)
{
    if (note->first >= GCRT_NOTE_TEXT)
        gcrt_spool_next_bytes(reader, (size_t)note->second);
}

static bool gather_pointers(gcrt_describer *self, ep_error *error)
{
    gcrt_snapshot *snapshot = self->snapshot;
    uint64_t address = 0;
    gcrt_spool_reader reader = gcrt_spool_read(&self->walk->objects, self->read_buffer);
    for (gcrt_spool_record record;
         self->walk->has_unresolved_edges && !self->out_of_memory && gcrt_spool_next(&reader, &record);) {
        if (record.kind == GCRT_RECORD_OBJECT)
            address = gcrt_travel(address, record.first);
        else if (record.kind == GCRT_RECORD_NOTE)
            skip_text(&reader, &record);
        else if (record.kind == GCRT_RECORD_EDGE &&
                 (record.second >> GCRT_EDGE_FLAGS_SHIFT & GCRT_NEEDS_RESOLVING))
            self->out_of_memory |= !gcrt_pointers_add(&snapshot->pointers, &snapshot->allocator,
                                                      gcrt_travel(address, record.first));
    }
    gcrt_pointers_sort(&snapshot->pointers);
    return gcrt_spool_reader_check(&reader, error);
}

static bool describe_objects(gcrt_describer *self, ep_error *error)
{
    gcrt_known_shape shapes[GCRT_SHAPE_PLACES] = {{0}}, current = {0};
    gcrt_pointers *pointers = &self->snapshot->pointers;
    uint64_t address = 0, count = 0, without_generation = 0, *generation_bytes = &without_generation;
    bool ended = false;
    gcrt_spool_reader reader = gcrt_spool_read(&self->walk->objects, self->read_buffer);
    for (gcrt_spool_record record; !self->out_of_memory && gcrt_spool_next(&reader, &record);) {
        if (record.kind == GCRT_RECORD_EDGE) {
            if ((uint32_t)record.second && self->walker->name_field)
                describe_field(self, current.type, current.type_number, (uint32_t)record.second);
        } else if (record.kind == GCRT_RECORD_OBJECT) {
            address = gcrt_travel(address, record.first);
            current = shapes[record.second % GCRT_SHAPE_PLACES];
            count++;
            self->live_bytes += current.size;
            *generation_bytes += current.size;
            if (pointers->count > 0)
                gcrt_pointers_offer(pointers, address, current.size);
        } else if (record.kind == GCRT_RECORD_SHAPE) {
            shapes[gcrt_shape_place(record.first, record.second)] =
                (gcrt_known_shape){record.first, record.second, gcrt_describe_type(self, record.first)};
        } else if (record.first == GCRT_NOTE_GENERATION) {
            generation_bytes = &self->generation_bytes[record.second % GCRT_MAX_GENERATIONS];
        } else {
            ended = record.first == GCRT_NOTE_END && record.second == count;
            skip_text(&reader, &record);
        }
    }
    return gcrt_spool_reader_check(&reader, error) &&
           (ended || self->out_of_memory ||
            ep_fail(error, EP_E_MALFORMED,
                    "the walk stopped before its end, as when the host exits in a forked walk"));
}

static void describe_heap(gcrt_describer *self)
{
    gcrt_heap_info info = {.struct_size = sizeof info, .live_bytes = self->live_bytes};
    if (self->walker->describe_heap)
        self->walker->describe_heap(self->walker->context, &info);
    self->snapshot->facts.committed_bytes = info.committed_bytes;
    self->snapshot->facts.free_bytes =
        info.free_bytes < info.committed_bytes ? info.free_bytes : info.committed_bytes;
    for (uint8_t i = 0; i < GCRT_MAX_GENERATIONS; i++) {
        ep_generation_record record = {.generation = i,
                                       .bytes = info.generation_bytes[i],
                                       .live_bytes = self->generation_bytes[i],
                                       .name = gcrt_batch_name(info.generation_names[i])};
        if (record.bytes || record.live_bytes || record.name.size)
            GCRT_BATCH_ADD(&self->generations, generation, &record, ep_text_utf16_units(record.name));
    }
}

static bool describe_all(gcrt_describer *self, ep_error *error)
{
    if (!gcrt_describe_roots(self, error) || !gather_pointers(self, error) || !describe_objects(self, error))
        return false;
    gcrt_describe_deferred_roots(self);
    describe_heap(self);
    return !self->out_of_memory || ep_fail_memory(error, "the dump's names and pointers");
}

bool gcrt_snapshot_describe(gcrt_snapshot *snapshot, const gcrt_dump_setup *setup, ep_error *error)
{
    gcrt_describer *self = gcrt_allocate(&snapshot->allocator, sizeof *self);
    if (!self)
        return ep_fail_memory(error, "the dump's names");
    self->snapshot = snapshot;
    self->walker = &setup->walker;
    self->walk = &setup->sink->walk;
    const struct {
        gcrt_batch *batch;
        ep_heap_event event;
    } batches[] = {{&self->types, EP_BULK_TYPE},
                   {&self->roles, EP_BULK_TYPE_ROLE},
                   {&self->fields, EP_BULK_FIELD_NAME},
                   {&self->labels, EP_BULK_ROOT_LABEL},
                   {&self->roots, EP_BULK_ROOT},
                   {&self->statics, EP_BULK_STATIC},
                   {&self->weak_table, EP_BULK_WEAK_TABLE},
                   {&self->generations, EP_BULK_GENERATION}};
    for (size_t i = 0; i < EP_COUNT_OF(batches); i++)
        gcrt_batch_init(batches[i].batch, batches[i].event, keep_event, &snapshot->descriptions);

    bool described = describe_all(self, error);
    for (size_t i = 0; i < EP_COUNT_OF(batches); i++)
        gcrt_batch_flush(batches[i].batch);
    snapshot->status.roots = self->roots.total;
    snapshot->status.statics = self->statics.total;
    snapshot->status.weak_table_entries = self->weak_table.total;

    gcrt_release(&snapshot->allocator, self->deferred);
    gcrt_release(&snapshot->allocator, self->names);
    gcrt_release(&snapshot->allocator, self->modules.slots);
    gcrt_release(&snapshot->allocator, self);
    return described;
}
