/* Describes a walk in events: its types, fields, roots and heap. */
#include "runtime/dump/describe.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/search.h"
#include "runtime/code/emitter.h"
#include "runtime/code/registry.h"
#include "runtime/dump/snapshot.h"

/* Gathers records of one kind into bulk events. */

void gcrt_batch_init(gcrt_batch *batch, ep_heap_event event, gcrt_batch_output *output, void *context)
{
    batch->event = event;
    batch->output = output;
    batch->context = context;
    batch->head = (ep_bulk_head){0};
    batch->total = batch->used = 0;
}

void gcrt_batch_flush(gcrt_batch *batch)
{
    if (batch->head.count == 0)
        return;
    uint8_t head_bytes[GCRT_BATCH_HEAD_ROOM];
    ep_buffer head = ep_buffer_over(head_bytes, sizeof head_bytes);
    ep_codec codec = ep_encoder(&head, 0);
    ep_code_bulk_head(&codec, batch->event, &batch->head);

    ep_buffer payload =
        ep_buffer_over(batch->bytes + GCRT_BATCH_HEAD_ROOM - head.size, head.size + batch->used);
    memcpy(payload.bytes, head.bytes, head.size);
    payload.size = payload.capacity;
    batch->output(batch->context, batch->event, &payload);

    batch->total += batch->head.count;
    batch->head = (ep_bulk_head){.index = batch->head.index + 1};
    batch->used = 0;
}

/* Finds the objects that uncertain and interior pointers lead to. */

static int by_address(const void *left, const void *right)
{
    uint64_t a = ((const gcrt_pointer *)left)->address, b = ((const gcrt_pointer *)right)->address;
    return (a > b) - (a < b);
}

/* It also drops repeats. */
static void pointers_sort(gcrt_pointers *pointers)
{
    if (pointers->count == 0)
        return;
    gcrt_pointer *items = pointers->items;
    qsort(items, pointers->count, sizeof *items, by_address);
    size_t kept = 1;
    for (size_t i = 1; i < pointers->count; i++) {
        if (items[i].address != items[kept - 1].address)
            items[kept++] = items[i];
    }
    pointers->count = kept;
}

/* False when out of memory. */
static bool pointers_add(gcrt_pointers *pointers, gcrt_allocator *allocator, uint64_t address)
{
    if (pointers->count == pointers->capacity) {
        pointers_sort(pointers);
        /* At least half is left free, so that sorting costs each pointer a logarithm. */
        if (!gcrt_grow_array(allocator, (void *)&pointers->items, &pointers->capacity,
                             2 * pointers->count + 1, sizeof *pointers->items))
            return false;
    }
    pointers->items[pointers->count++] = (gcrt_pointer){.address = address};
    return true;
}

/* The place of the first pointer that is not below the address. */
static size_t place_of(const gcrt_pointers *pointers, uint64_t address)
{
    return EP_FIRST_FROM(pointers->items, pointers->count, address, address);
}

static void pointers_offer(gcrt_pointers *pointers, uint64_t object, uint64_t size)
{
    gcrt_pointer *items = pointers->items;
    size_t place = pointers->last_place, count = pointers->count;
    /* Most walks go by address, and then the place seldom changes. */
    if ((place > 0 && items[place - 1].address >= object) || (place < count && items[place].address < object))
        place = pointers->last_place = place_of(pointers, object);
    /* A size may count a header that lies before the address, and so reach into the next object. The later
     * start wins. */
    for (; place < count && (items[place].address == object || items[place].address - object < size);
         place++) {
        if (items[place].object < object)
            items[place].object = object;
    }
}

uint64_t gcrt_pointers_resolve(const gcrt_pointers *pointers, uint64_t address, bool interior)
{
    size_t place = place_of(pointers, address);
    if (place == pointers->count || pointers->items[place].address != address)
        return 0;
    uint64_t object = pointers->items[place].object;
    return interior || object == address ? object : 0;
}

enum {
    GCRT_LABEL_TEXT_SIZE = 256
};

typedef struct gcrt_root {
    uint64_t object, owner_type;
    size_t name_offset; /* Of a static's name, while the root is deferred. */
    uint32_t label;
    uint8_t kind, flags;
} gcrt_root;

typedef struct gcrt_root_label {
    uint32_t flags;
    uint64_t thread;
    char thread_name[GCRT_LABEL_TEXT_SIZE], name[GCRT_LABEL_TEXT_SIZE];
} gcrt_root_label;

typedef struct gcrt_describer {
    gcrt_snapshot *snapshot;
    const gcrt_heap_walker *walker;
    const struct gcrt_walk *walk;
    bool out_of_memory;

    uint32_t named_fields;
    ep_id_map modules; /* Those that have been described, in a dump to a file. */
    uint64_t live_bytes, generation_bytes[GCRT_MAX_GENERATIONS];

    /* The roots that wait until the objects have been seen, and their names, each with a NUL. */
    gcrt_root *deferred;
    size_t deferred_count, deferred_capacity;
    char *names;
    size_t names_size, names_capacity;

    gcrt_root_label last_label;
    uint32_t label_count;

    gcrt_batch types, roles, fields, labels, roots, statics, weak_table, generations;
    uint8_t read_buffer[GCRT_SPOOL_READ_BUFFER_SIZE];
} gcrt_describer;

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

static inline ep_text gcrt_batch_name(const char *name)
{
    return ep_text_limit(ep_text_of(name), GCRT_MAX_NAME_UNITS);
}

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

/* Describes the type if it is new, and gives its number. */
static uint64_t gcrt_describe_type(gcrt_describer *self, uint64_t type)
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

/* Turns the host's roots into the CLR's kinds of root, with a label for what those cannot say. */

#define MAY_BE_DROPPED (GCRT_ROOT_UNCERTAIN | GCRT_ROOT_INTERIOR | GCRT_ROOT_MAYBE_STALE)

/* The CLR's record of a static cannot say that it is weak. */
static bool is_static(const gcrt_root *root)
{
    return (root->kind == GCRT_ROOT_STATIC || root->kind == GCRT_ROOT_THREAD_STATIC) &&
           !(root->flags & GCRT_ROOT_WEAK);
}

/* Labels */

static void copy_label_text(char *to, const char *text)
{
    ep_text start = ep_text_limit(ep_text_of(text), (GCRT_LABEL_TEXT_SIZE - 1) / 3);
    if (start.size)
        memcpy(to, start.bytes, start.size);
    to[start.size] = '\0';
}

/* A thread that has ended since the walk stays nameless. */
static void read_thread_name(char *name, uint64_t thread)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/task/%" PRIu64 "/comm", thread);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t size = ep_read_whole(fd, name, GCRT_LABEL_TEXT_SIZE);
    close(fd);
    name[size > 0 ? size - 1 : 0] = '\0';
}

/* Roots that are alike mostly come together, so only the last label is remembered. 0 if none is needed. */
static uint32_t label_of(gcrt_describer *self, const gcrt_root_info *info, const char *name)
{
    gcrt_root_label label, *last = &self->last_label;
    label.flags = info->flags & GCRT_ROOT_UNCERTAIN ? EP_LABEL_UNCERTAIN : 0;
    label.thread = info->thread;
    copy_label_text(label.name, name);
    copy_label_text(label.thread_name, info->thread_name);
    if (!label.flags && !label.thread && !*label.name && !*label.thread_name)
        return 0;
    if (label.thread && !*label.thread_name && label.thread == last->thread)
        copy_label_text(label.thread_name, last->thread_name);
    else if (label.thread && !*label.thread_name)
        read_thread_name(label.thread_name, label.thread);
    if (label.flags == last->flags && label.thread == last->thread && strcmp(label.name, last->name) == 0 &&
        strcmp(label.thread_name, last->thread_name) == 0)
        return self->label_count;

    *last = label;
    ep_root_label_record record = {.root_id = ++self->label_count,
                                   .flags = label.flags,
                                   .thread_id = label.thread,
                                   .thread_name = ep_text_of(label.thread_name),
                                   .name = ep_text_of(label.name)};
    GCRT_BATCH_ADD(&self->labels, root_label, &record, 2 * GCRT_LABEL_TEXT_SIZE);
    return self->label_count;
}

/* Records */

static uint8_t clr_root_kind(unsigned kind)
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

static void add_static(gcrt_describer *self, const gcrt_root *root, const char *name)
{
    ep_static_record record = {
        .root_id = root->label,
        .object = root->object,
        .type_id = root->owner_type,
        .flags = root->kind == GCRT_ROOT_THREAD_STATIC ? EP_STATIC_THREAD_LOCAL : 0,
        .field_name = gcrt_batch_name(name),
    };
    GCRT_BATCH_ADD(&self->statics, static, &record, ep_text_utf16_units(record.field_name));
    /* Only now, since the host's next callback may overwrite the name. */
    if (root->owner_type)
        gcrt_describe_type(self, root->owner_type);
}

static void add_root(gcrt_describer *self, const gcrt_root *root, const char *static_name)
{
    if (is_static(root)) {
        add_static(self, root, static_name);
        return;
    }
    ep_root_record record = {.object = root->object,
                             .kind = clr_root_kind(root->kind),
                             .flags = clr_root_flags(root->flags),
                             .root_id = root->label};
    GCRT_BATCH_ADD(&self->roots, root, &record, 0);
}

static bool defer_root(gcrt_describer *self, gcrt_root root, const char *static_name)
{
    gcrt_allocator *allocator = &self->snapshot->allocator;
    size_t name_size = strlen(static_name) + 1;
    if (!pointers_add(&self->snapshot->pointers, allocator, root.object) ||
        !gcrt_grow_array(allocator, (void *)&self->deferred, &self->deferred_capacity,
                         self->deferred_count + 1, sizeof root) ||
        !gcrt_grow_array(allocator, (void *)&self->names, &self->names_capacity, self->names_size + name_size,
                         1))
        return false;
    root.name_offset = self->names_size;
    memcpy(self->names + self->names_size, static_name, name_size);
    self->names_size += name_size;
    self->deferred[self->deferred_count++] = root;
    return true;
}

static void describe_root(gcrt_describer *self, uint64_t object, uint64_t token, gcrt_root_info info)
{
    if (token && self->walker->describe_root)
        self->walker->describe_root(self->walker->context, (uintptr_t)token, &info);
    gcrt_root root = {.object = object,
                      .owner_type = info.owner_type,
                      .kind = (unsigned)info.kind <= GCRT_ROOT_THREAD_STATIC ? (uint8_t)info.kind
                                                                             : GCRT_ROOT_OTHER,
                      .flags = (uint8_t)info.flags};
    root.label = label_of(self, &info, is_static(&root) ? NULL : info.name);
    const char *static_name = "";
    if (is_static(&root))
        static_name = info.name ? info.name : "?";
    if (root.flags & MAY_BE_DROPPED)
        self->out_of_memory |= !defer_root(self, root, static_name);
    else
        add_root(self, &root, static_name);
}

/* Before the objects are read. It adds the deferred roots to the snapshot's pointers. */
static bool describe_roots(gcrt_describer *self, ep_error *error)
{
    gcrt_root_info traits = {.struct_size = sizeof traits};
    gcrt_spool_reader reader = gcrt_spool_read(&self->walk->roots, self->read_buffer);
    for (gcrt_spool_record record; !self->out_of_memory && gcrt_spool_next(&reader, &record);) {
        if (record.kind == GCRT_RECORD_TRAITS) {
            traits.kind = (gcrt_root_kind)record.first;
            traits.flags = (unsigned)record.second;
        } else if (record.kind == GCRT_RECORD_ROOT) {
            describe_root(self, record.first, record.second, traits);
        } else {
            ep_weak_table_record entry = {.key = record.first, .value = record.second};
            GCRT_BATCH_ADD(&self->weak_table, weak_table, &entry, 0);
        }
    }
    return gcrt_spool_reader_check(&reader, error);
}

/* Once those pointers can be resolved. */
static void describe_deferred_roots(gcrt_describer *self)
{
    for (size_t i = 0; i < self->deferred_count; i++) {
        gcrt_root root = self->deferred[i];
        root.object =
            gcrt_pointers_resolve(&self->snapshot->pointers, root.object, root.flags & GCRT_ROOT_INTERIOR);
        if (root.object)
            add_root(self, &root, self->names + root.name_offset);
    }
}

/* Reads a walk back, checks that it is whole, and asks the host about its types, fields and heap. */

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
            self->out_of_memory |=
                !pointers_add(&snapshot->pointers, &snapshot->allocator, gcrt_travel(address, record.first));
    }
    pointers_sort(&snapshot->pointers);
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
                pointers_offer(pointers, address, current.size);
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
    if (!describe_roots(self, error) || !gather_pointers(self, error) || !describe_objects(self, error))
        return false;
    describe_deferred_roots(self);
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
