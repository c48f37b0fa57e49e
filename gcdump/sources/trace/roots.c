/* The roots of a dump. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "eventpipe/base/search.h"
#include "gcdump/heap/limits.h"
#include "gcdump/heap/roots.h"
#include "gcdump/sources/trace/assembly.h"
#include "gcdump/sources/trace/replay.h"

/* CoreCLR keeps each static in a slot of an Object[]. Finding that array tells two things that the events do
 * not. */

static bool add_slot(gcd_static_slots *slots, gcd_slot slot)
{
    if (!ep_array_reserve(&slots->slots, &slots->capacity, slots->count + 1, sizeof slot))
        return false;
    slots->slots[slots->count++] = slot;
    return true;
}

/* Damage is left for the reading of the roots to report. */
static bool add_reported(gcd_static_slots *slots, gcd_catalog *catalog)
{
    for (size_t i = catalog->first; i < catalog->end; i++) {
        if (catalog->entries[i].kind != EP_BULK_STATIC)
            continue;
        ep_codec records = gcd_catalog_open(catalog, &catalog->entries[i]);
        for (uint32_t left = catalog->entries[i].count; left > 0 && ep_codec_ok(&records); left--) {
            ep_static_record variable = {0};
            ep_code_static_record(&records, &variable);
            if (!add_slot(slots, (gcd_slot){.address = variable.root_id, .is_reported = true}))
                return false;
        }
    }
    return true;
}

static bool add_named(gcd_static_slots *slots, const gcd_namer *namer)
{
    size_t count = 0;
    const gcd_static_slot *named =
        namer && namer->list_statics ? namer->list_statics(namer->context, &count) : NULL;
    for (size_t i = 0; named && i < count; i++)
        if (!add_slot(slots, (gcd_slot){.address = named[i].address, .named = &named[i]}))
            return false;
    return true;
}

static int by_address(const void *left, const void *right)
{
    const gcd_slot *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static void sort_and_merge(gcd_static_slots *slots)
{
    size_t kept = 1;
    qsort(slots->slots, slots->count, sizeof *slots->slots, by_address);
    for (size_t i = 1; i < slots->count; i++) {
        gcd_slot *last = &slots->slots[kept - 1], *slot = &slots->slots[i];
        if (slot->address != last->address) {
            slots->slots[kept++] = *slot;
        } else {
            last->is_reported |= slot->is_reported;
            last->named = last->named ? last->named : slot->named;
        }
    }
    slots->count = kept;
}

bool gcd_gather_static_slots(gcd_assembly *assembly, ep_error *error)
{
    gcd_static_slots *slots = &assembly->statics;
    const gcd_type_table *types = &assembly->types.table;
    uint64_t array_type_id = 0;
    for (uint32_t i = 0; i < types->count; i++) {
        const char *name = gcd_stock_name(&types->types[i]);
        slots->has_loader_allocators |= strcmp(name, "System.Reflection.LoaderAllocator") == 0;
        if (strcmp(name, "System.Object[]") == 0 && !array_type_id)
            array_type_id = types->types[i].id;
    }
    if (assembly->facts.process.family != GCD_FAMILY_CORECLR ||
        (!slots->has_loader_allocators && !assembly->options.namer))
        return true;
    if (!add_reported(slots, &assembly->catalog) || !add_named(slots, assembly->options.namer))
        return ep_fail_memory(error, "the statics");
    if (slots->count) {
        sort_and_merge(slots);
        slots->array_type_id = array_type_id;
    }
    return true;
}

static size_t first_from(const gcd_static_slots *slots, uint64_t address)
{
    return EP_FIRST_FROM(slots->slots, slots->count, address, address);
}

gcd_slot_array *gcd_note_slot_array(gcd_static_slots *slots, uint64_t address, uint64_t size, bool *failed)
{
    uint32_t number = (uint32_t)slots->array_count + 1;
    size_t first = first_from(slots, address), end = first;
    for (; end < slots->count && slots->slots[end].address - address < size && !slots->slots[end].array;
         end++)
        slots->slots[end].array = number;
    if (end == first)
        return NULL;
    *failed = !ep_array_reserve(&slots->arrays, &slots->array_capacity, number, sizeof *slots->arrays) ||
              !ep_id_map_add(&slots->arrays_by_address, address, number);
    if (*failed)
        return NULL;
    slots->arrays[slots->array_count] = (gcd_slot_array){0};
    return &slots->arrays[slots->array_count++];
}

static void gcd_note_handle(gcd_static_slots *slots, uint64_t object)
{
    const uint64_t *number = ep_id_map_find(&slots->arrays_by_address, object);
    if (number)
        slots->arrays[*number - 1].has_handle = true;
}

/* NULL if there is none at the address. */
static gcd_slot *find_slot(const gcd_static_slots *slots, uint64_t address)
{
    size_t index = first_from(slots, address);
    return index < slots->count && slots->slots[index].address == address ? &slots->slots[index] : NULL;
}

static bool slot_is_collectible(const gcd_static_slots *slots, const gcd_slot *slot)
{
    return slots->has_loader_allocators && slot->array && !slots->arrays[slot->array - 1].has_handle;
}

static bool read_references(gcd_assembly *assembly, uint64_t number, ep_error *error)
{
    gcd_static_slots *slots = &assembly->statics;
    const gcd_slot_array *array = &slots->arrays[number - 1];
    uint64_t last = array->first_edge + array->edge_count;
    if (last > assembly->edges.record_count)
        return true;
    gcd_edge_space *space = calloc(1, sizeof *space);
    bool ok = space || ep_fail_memory(error, "the statics");
    for (uint64_t first = array->first_edge; ok && first < last; first += GCD_BATCH_EDGES) {
        uint64_t end = last - first < GCD_BATCH_EDGES ? last : first + GCD_BATCH_EDGES;
        ok = gcd_read_edge_columns(assembly, first, end, &space->room, &space->edges, error);
        for (size_t i = 0; ok && i < space->edges.count; i++)
            ok = ep_id_map_add(&slots->references, number << 32 | space->edges.targets[i], 0) ||
                 ep_fail_memory(error, "the statics");
    }
    free(space);
    return ok;
}

/* Whether the dump shows a named slot's array referring to what the slot holds now. */
static bool confirm_slot(gcd_assembly *assembly, const gcd_slot *slot, bool *confirmed, ep_error *error)
{
    gcd_static_slots *slots = &assembly->statics;
    gcd_node node;
    *confirmed = false;
    if (!slot->array || gcd_address_index_resolve(&assembly->addresses, &slot->named->object, 1,
                                                  assembly->first_object, &node))
        return true;
    gcd_slot_array *array = &slots->arrays[slot->array - 1];
    if (!array->is_read && !read_references(assembly, slot->array, error))
        return false;
    array->is_read = true;
    *confirmed = ep_id_map_find(&slots->references, (uint64_t)slot->array << 32 | node) != NULL;
    return true;
}

void gcd_static_slots_free(gcd_static_slots *slots)
{
    free(slots->slots);
    free(slots->arrays);
    ep_id_map_free(&slots->arrays_by_address);
    ep_id_map_free(&slots->references);
}

/* Hangs the roots from made-up nodes with dotnet-gcdump's names, and each weak-table value from its key. */

/* Until the groups have been counted, a child is a group with this bit, or else 0 for a missing
 * object and 1 plus its number for any other. */
#define IS_GROUP 0x80000000U
#define MISSING 0U

typedef struct rooting {
    gcd_assembly *assembly;
    gcd_root_tree tree;
    ep_id_map labels; /* By root id, to an index in label_types. */
    gcd_type_table label_types;
    size_t record_size; /* The mean, in the event that is being read. */
} rooting;

static void add_child(rooting *roots, uint32_t parent, uint32_t child)
{
    if (roots->tree.failed)
        return;
    gcd_root_node *group = &roots->assembly->root_nodes[parent];
    if (gcd_root_tree_check(&roots->tree, ep_array_reserve(&group->children, &group->child_capacity,
                                                           group->child_count + 1, sizeof child)))
        group->children[group->child_count++] = child;
}

static bool add_group(void *context, gcd_node node, uint32_t type, gcd_node parent)
{
    rooting *roots = context;
    gcd_assembly *assembly = roots->assembly;
    if (!ep_array_reserve(&assembly->root_nodes, &assembly->root_node_capacity, (size_t)node + 1,
                          sizeof(gcd_root_node)))
        return false;
    assembly->root_nodes[assembly->root_node_count++] = (gcd_root_node){.type = type};
    if (parent != GCD_NO_NODE)
        add_child(roots, parent, IS_GROUP | node);
    return true;
}

static char *text_of(const char *format, ...) EP_PRINTF(1, 2);

/* NULL when out of memory. */
static char *text_of(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return size < 0 ? NULL : text;
}

/* The same. */
static char *bounded_copy(ep_text text)
{
    return ep_text_copy(ep_text_limit(text, GCD_LONGEST_ROOT_NAME_UNITS));
}

static uint32_t object_at(const rooting *roots, uint64_t address)
{
    uint32_t child;
    gcd_address_index_resolve(&roots->assembly->addresses, &address, 1, MISSING + 1, &child);
    return child;
}

static gcd_stock_group group_of(const ep_root_record *root)
{
    if (root->kind == EP_ROOT_STACK)
        return GCD_GROUP_LOCALS;
    if (root->flags & EP_ROOT_REF_COUNTED)
        return GCD_GROUP_COUNTED_HANDLES;
    if (root->kind == EP_ROOT_FINALIZER)
        return GCD_GROUP_FINALIZER_QUEUE;
    if (root->kind != EP_ROOT_HANDLE)
        return GCD_GROUP_OTHER_HANDLES;
    return root->flags == EP_ROOT_PINNING ? GCD_GROUP_PINNING_HANDLES : GCD_GROUP_STRONG_HANDLES;
}

/* Keeps a host's label as the type of a group. */
static void take_label(rooting *roots, ep_codec *records)
{
    ep_root_label_record label = {0};
    ep_code_root_label_record(records, &label);
    char *thread = bounded_copy(label.thread_name), *name = bounded_copy(label.name);
    gcd_type type = {.traits = label.flags & EP_LABEL_UNCERTAIN ? GCD_TRAIT_UNCERTAIN : 0};
    bool has_thread = label.thread_id || label.thread_name.size;
    if (thread && has_thread)
        type.owner = *thread ? text_of("thread %s", thread) : text_of("thread %" PRIu64, label.thread_id);
    if (thread && name && (type.owner || !has_thread))
        type.name =
            text_of("[%s%s%s%s]",
                    *name        ? name
                    : has_thread ? "local vars"
                                 : "roots",
                    has_thread ? " of " : "", has_thread ? type.owner : "", type.traits ? ", uncertain" : "");
    type.field = name && *name ? name : NULL;
    uint32_t index = type.name ? gcd_type_table_put(&roots->label_types, &type) : GCD_NO_TYPE;
    gcd_root_tree_check(&roots->tree,
                        index != GCD_NO_TYPE && ep_id_map_add(&roots->labels, label.root_id, index));
    free(type.name);
    free(type.owner);
    free(thread);
    free(name);
}

/* A group of its own, below that of its kind, for a root of which more is known. */
static uint32_t subgroup_of(rooting *roots, uint32_t group, const ep_root_record *root)
{
    const gcd_assembly *assembly = roots->assembly;
    const gcd_namer *namer = assembly->options.namer;
    const uint64_t *label = ep_id_map_find(&roots->labels, root->root_id);
    if (label && !roots->tree.failed) {
        gcd_type type = roots->label_types.types[*label];
        type.root = assembly->types.table.types[assembly->root_nodes[group].type].root;
        return gcd_node_below(&roots->tree, group, type, 0);
    }
    bool has_frame = root->kind == EP_ROOT_STACK && root->root_id && namer && namer->frame_name;
    const char *frame = has_frame ? namer->frame_name(namer->context, root->root_id) : NULL;
    if (!frame)
        return group;
    gcd_type type = {.root = GCD_ROOT_LOCAL, .owner = bounded_copy(ep_text_of(frame))};
    type.name = type.owner ? text_of("[local vars of %s]", type.owner) : NULL;
    group = gcd_node_below(&roots->tree, group, type, 0);
    gcd_type_free(&type);
    return group;
}

static void take_root(rooting *roots, ep_codec *records)
{
    ep_root_record root = {0};
    ep_code_root_record(records, &root);
    if (root.object == 0 || (root.flags & EP_ROOT_WEAK))
        return;
    add_child(roots, subgroup_of(roots, gcd_group_node(&roots->tree, group_of(&root)), &root),
              object_at(roots, root.object));
}

static void note_handle(rooting *roots, ep_codec *records)
{
    ep_root_record root = {0};
    ep_code_root_record(records, &root);
    if (root.kind == EP_ROOT_HANDLE && !(root.flags & EP_ROOT_WEAK))
        gcd_note_handle(&roots->assembly->statics, root.object);
}

/* NULL for a type that was never described, which has no module. */
static const gcd_type *described_type(const rooting *roots, uint64_t type_id)
{
    const gcd_type_names *types = &roots->assembly->types;
    const uint64_t *index = ep_id_map_find(&types->by_id, type_id);
    return index && *types->table.types[*index].module ? &types->table.types[*index] : NULL;
}

static char *stock_type_name(const rooting *roots, uint64_t type_id)
{
    const gcd_type *type = described_type(roots, type_id);
    return type ? bounded_copy(ep_text_of(gcd_stock_name(type)))
                : text_of(GCD_NAMELESS_PREFIX "%" PRIx64 ")", type_id);
}

/* Takes over the variable's texts. It has its stock name, if any, in place of a name. The slot may be NULL.
 */
static void add_static(rooting *roots, gcd_type variable, const gcd_slot *slot, uint64_t object)
{
    if (variable.owner && variable.field) {
        variable.stock_name = variable.name;
        variable.name = gcd_static_name(variable.owner, variable.field);
    }
    gcd_assembly *assembly = roots->assembly;
    uint32_t held = object_at(roots, object);
    if (!gcd_root_tree_check(&roots->tree, variable.name && variable.field)) {
        /* The failure sticks. */
    } else if (slot && variable.root == GCD_ROOT_STATIC && slot_is_collectible(&assembly->statics, slot)) {
        gcd_name_static_edge(&roots->tree, variable.owner, variable.field, &assembly->field_names,
                             &assembly->static_fields, (uint64_t)slot->array << 32 | held);
    } else {
        add_child(roots, gcd_static_node(&roots->tree, variable), held);
    }
    gcd_type_free(&variable);
}

/* CoreCLR gives the type of the object where the others give the class. */
static void take_static(rooting *roots, ep_codec *records)
{
    const gcd_assembly *assembly = roots->assembly;
    ep_static_record record = {0};
    ep_code_static_record(records, &record);
    if (record.object == 0)
        return;
    const gcd_slot *slot = find_slot(&assembly->statics, record.root_id);
    const gcd_type *type =
        assembly->facts.process.family == GCD_FAMILY_CORECLR ? NULL : described_type(roots, record.type_id);
    const char *owner = slot && slot->named ? slot->named->owner : type ? type->name : NULL;
    gcd_type variable = {.root =
                             record.flags & EP_STATIC_THREAD_LOCAL ? GCD_ROOT_THREAD_STATIC : GCD_ROOT_STATIC,
                         .owner = owner ? bounded_copy(ep_text_of(owner)) : NULL,
                         .field = bounded_copy(record.field_name)};
    char *type_name = stock_type_name(roots, record.type_id);
    bool has_type = record.type_id || !assembly->catalog.is_ours;
    if (gcd_root_tree_check(&roots->tree, type_name && variable.field && (variable.owner || !owner)))
        variable.name = gcd_static_name(has_type ? type_name : NULL, variable.field);
    free(type_name);
    if (gcd_root_tree_check(&roots->tree, variable.name) && slot && slot->named) {
        free(variable.field);
        variable.field = bounded_copy(ep_text_of(slot->named->field));
    }
    add_static(roots, variable, slot, record.object);
}

/* The events leave out thread statics, and the statics of generic classes. */
static void add_unreported_statics(rooting *roots)
{
    gcd_assembly *assembly = roots->assembly;
    for (size_t i = 0; i < assembly->statics.count && !roots->tree.failed; i++) {
        const gcd_slot *slot = &assembly->statics.slots[i];
        bool confirmed = false;
        if (!slot->is_reported)
            roots->tree.failed = !confirm_slot(assembly, slot, &confirmed, roots->tree.error);
        if (confirmed)
            add_static(
                roots,
                (gcd_type){.root = slot->named->is_thread_static ? GCD_ROOT_THREAD_STATIC : GCD_ROOT_STATIC,
                           .owner = bounded_copy(ep_text_of(slot->named->owner)),
                           .field = bounded_copy(ep_text_of(slot->named->field))},
                slot, slot->named->object);
    }
}

static void take_com_wrapper(rooting *roots, ep_codec *records)
{
    ep_ccw_record wrapper = {0};
    size_t start = records->in.position;
    ep_code_ccw_record(records, &wrapper);
    if (records->in.position - start + sizeof(uint32_t) ==
        roots->record_size) /* Some runtimes pad the record. */
        ep_cursor_u32(&records->in, "padding");
    if (wrapper.object == 0 || wrapper.unknown == 0)
        return;
    char *type = stock_type_name(roots, wrapper.type_id);
    char *name = type ? text_of("[CCW 0x%" PRIx64 " for type %s]", wrapper.unknown, type) : NULL;
    uint32_t parent = gcd_group_node(&roots->tree, GCD_GROUP_COM_WRAPPERS);
    gcd_node group =
        gcd_node_below(&roots->tree, parent, (gcd_type){.name = name, .root = GCD_ROOT_OTHER}, 0);
    add_child(roots, group, object_at(roots, wrapper.object));
    free(type);
    free(name);
}

/* A value whose key is not in the dump, or is the value itself as on Mono, is kept by a root. */
static void take_weak_table_entry(rooting *roots, ep_codec *records)
{
    gcd_assembly *assembly = roots->assembly;
    ep_weak_table_record entry = {0};
    ep_code_weak_table_record(records, &entry);
    if (entry.key == 0 || entry.value == 0)
        return;
    gcd_weak_edge edge = {.key = object_at(roots, entry.key), .value = object_at(roots, entry.value)};
    if (edge.key == MISSING || edge.key == edge.value)
        add_child(roots, gcd_group_node(&roots->tree, GCD_GROUP_DEPENDENT_HANDLES), edge.value);
    else if (gcd_root_tree_check(&roots->tree,
                                 ep_array_reserve(&assembly->weak_edges, &assembly->weak_edge_capacity,
                                                  assembly->weak_edge_count + 1, sizeof edge)))
        assembly->weak_edges[assembly->weak_edge_count++] = edge;
}

typedef void (*const takers[EP_HEAP_EVENT_COUNT])(rooting *roots, ep_codec *records);

static takers preparers = {[EP_BULK_ROOT] = note_handle, [EP_BULK_ROOT_LABEL] = take_label};
static takers root_takers = {[EP_BULK_ROOT] = take_root,
                             [EP_BULK_STATIC] = take_static,
                             [EP_BULK_CCW] = take_com_wrapper,
                             [EP_BULK_WEAK_TABLE] = take_weak_table_entry};

static void take_records(rooting *roots, takers take)
{
    gcd_catalog *catalog = &roots->assembly->catalog;
    for (size_t i = catalog->first; i < catalog->end && !roots->tree.failed; i++) {
        const gcd_entry *entry = &catalog->entries[i];
        if (!take[entry->kind] || entry->count == 0)
            continue;
        ep_codec records = gcd_catalog_open(catalog, entry);
        roots->record_size = entry->size / entry->count;
        for (uint32_t left = entry->count; left > 0 && !roots->tree.failed && ep_codec_ok(&records); left--)
            take[entry->kind](roots, &records);
        roots->tree.failed = roots->tree.failed || !gcd_catalog_check(catalog, &records, roots->tree.error);
    }
}

static int by_key_and_value(const void *left, const void *right)
{
    const gcd_weak_edge *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

static void give_final_numbers(rooting *roots)
{
    gcd_assembly *assembly = roots->assembly;
    gcd_node missing = (gcd_node)assembly->root_node_count;
    assembly->first_object = missing + 1;
    for (size_t i = 0; i < assembly->root_node_count; i++) {
        gcd_node *children = assembly->root_nodes[i].children;
        for (size_t c = 0; c < assembly->root_nodes[i].child_count; c++)
            children[c] = children[c] & IS_GROUP ? children[c] - IS_GROUP : children[c] + missing;
    }
    if (assembly->weak_edge_count == 0)
        return;

    qsort(assembly->weak_edges, assembly->weak_edge_count, sizeof(gcd_weak_edge), by_key_and_value);
    assembly->is_weak_key = calloc(gcd_assembly_node_count(assembly) / 8 + 1, 1);
    for (size_t i = 0;
         i < assembly->weak_edge_count && gcd_root_tree_check(&roots->tree, assembly->is_weak_key); i++) {
        gcd_weak_edge *edge = &assembly->weak_edges[i];
        *edge = (gcd_weak_edge){.key = edge->key + missing, .value = edge->value + missing};
        assembly->is_weak_key[edge->key / 8] |= (uint8_t)(1U << edge->key % 8);
    }
}

bool gcd_assemble_roots(gcd_assembly *assembly, ep_error *error)
{
    const gcd_catalog *catalog = &assembly->catalog;
    uint64_t record_count = 0;
    for (size_t i = catalog->first; i < catalog->end; i++)
        record_count += root_takers[catalog->entries[i].kind] ? catalog->entries[i].count : 0;
    if (record_count > GCD_MAX_ROOTS)
        return ep_fail(error, EP_E_LIMIT, "the dump has more roots than the limit of %u", GCD_MAX_ROOTS);

    rooting roots = {
        .assembly = assembly,
        .tree = {.types = &assembly->types, .add_node = add_group, .context = &roots, .error = error}};
    gcd_root_tree_start(&roots.tree);
    take_records(&roots, preparers);
    take_records(&roots, root_takers);
    add_unreported_statics(&roots);
    if (!roots.tree.failed)
        give_final_numbers(&roots);
    ep_id_map_free(&roots.labels);
    gcd_type_table_free(&roots.label_types);
    if (!gcd_root_tree_finish(&roots.tree) ||
        !gcd_bands_cover(&assembly->bands, assembly->types.table.count, error))
        return false;
    for (size_t i = 0; i < assembly->root_node_count; i++)
        gcd_bands_note(&assembly->bands, assembly->root_nodes[i].type, 0);
    return true;
}
