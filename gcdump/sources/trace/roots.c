/* Hangs the roots from made-up nodes with dotnet-gcdump's names, and each weak-table value from its key. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "gcdump/heap/limits.h"
#include "gcdump/heap/roots.h"
#include "gcdump/sources/trace/assembly.h"

/* Until the groups have been counted, a child is a group with this bit, or else 0 for a missing
 * object and 1 plus its number for any other. */
#define IS_GROUP 0x80000000U
#define MISSING 0U
#define ROOT_GROUP 0U
#define NO_PARENT UINT32_MAX

/* Of a type's name within a static's, which would otherwise repeat it without bound. */
#define LONGEST_NAME_UNITS 4096U

/* The first failure sticks. */
typedef struct rooting {
    gcd_assembly *assembly;
    ep_id_map groups; /* By parent and type. */
    ep_id_map labels; /* By root id, to an index in label_types. */
    gcd_type_table label_types;
    size_t record_size; /* The mean, in the event that is being read. */
    ep_error *error;
    bool failed;
} rooting;

static bool have_memory(rooting *roots, bool allocated)
{
    return ep_have_memory(allocated, &roots->failed, roots->error, "the roots");
}

static void add_child(rooting *roots, uint32_t parent, uint32_t child)
{
    if (roots->failed)
        return;
    gcd_root_node *group = &roots->assembly->root_nodes[parent];
    if (have_memory(roots, ep_array_reserve(&group->children, &group->child_capacity, group->child_count + 1,
                                            sizeof child)))
        group->children[group->child_count++] = child;
}

/* The group of that type below the parent, made if it is new. */
static uint32_t typed_group_below(rooting *roots, uint32_t parent, gcd_type wanted)
{
    gcd_assembly *assembly = roots->assembly;
    uint32_t type = 0, fresh = (uint32_t)assembly->root_node_count;
    wanted.kind = GCD_TYPE_MADE_UP;
    if (!have_memory(roots, wanted.name) ||
        !gcd_type_names_put(&assembly->types, &wanted, &type, roots->error)) {
        roots->failed = true;
        return 0;
    }
    const uint64_t *group = ep_id_map_add(&roots->groups, (uint64_t)parent << 32 | type, fresh);
    if (group && *group != fresh)
        return (uint32_t)*group;
    if (!have_memory(roots, group && ep_array_reserve(&assembly->root_nodes, &assembly->root_node_capacity,
                                                      (size_t)fresh + 1, sizeof(gcd_root_node))))
        return 0;
    assembly->root_nodes[assembly->root_node_count++] = (gcd_root_node){.type = type};
    if (parent != NO_PARENT)
        add_child(roots, parent, IS_GROUP | fresh);
    return fresh;
}

static uint32_t group_below(rooting *roots, uint32_t parent, const char *name, gcd_root_kind kind)
{
    return typed_group_below(roots, parent, (gcd_type){.name = (char *)name, .root = kind});
}

static uint32_t other_roots(rooting *roots, const char *name, gcd_root_kind kind)
{
    return group_below(roots, group_below(roots, ROOT_GROUP, "[other roots]", GCD_ROOT_OTHER), name, kind);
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
    return ep_text_copy(ep_text_limit(text, LONGEST_NAME_UNITS));
}

static uint32_t object_at(const rooting *roots, uint64_t address)
{
    uint32_t child;
    gcd_address_index_resolve(&roots->assembly->addresses, &address, 1, MISSING + 1, &child);
    return child;
}

static uint32_t group_of(rooting *roots, const ep_root_record *root)
{
    if (root->kind == EP_ROOT_STACK)
        return group_below(roots, ROOT_GROUP, "[local vars]", GCD_ROOT_LOCAL);
    if (root->flags & EP_ROOT_REF_COUNTED)
        return other_roots(roots, "[COM/WinRT Objects]", GCD_ROOT_OTHER);
    if (root->kind == EP_ROOT_FINALIZER)
        return other_roots(roots, "[finalizer Handles]", GCD_ROOT_FINALIZER);
    if (root->kind != EP_ROOT_HANDLE)
        return other_roots(roots, "[other Handles]", GCD_ROOT_OTHER);
    return other_roots(roots, root->flags == EP_ROOT_PINNING ? "[pinning Handles]" : "[strong Handles]",
                       GCD_ROOT_HANDLE);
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
    have_memory(roots, index != GCD_NO_TYPE && ep_id_map_add(&roots->labels, label.root_id, index));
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
    if (label && !roots->failed) {
        gcd_type type = roots->label_types.types[*label];
        type.root = assembly->types.table.types[assembly->root_nodes[group].type].root;
        return typed_group_below(roots, group, type);
    }
    bool has_frame = root->kind == EP_ROOT_STACK && root->root_id && namer && namer->frame_name;
    const char *frame = has_frame ? namer->frame_name(namer->context, root->root_id) : NULL;
    if (!frame)
        return group;
    gcd_type type = {.root = GCD_ROOT_LOCAL, .owner = bounded_copy(ep_text_of(frame))};
    type.name = type.owner ? text_of("[local vars of %s]", type.owner) : NULL;
    group = typed_group_below(roots, group, type);
    gcd_type_free(&type);
    return group;
}

static void take_root(rooting *roots, ep_codec *records)
{
    ep_root_record root = {0};
    ep_code_root_record(records, &root);
    if (root.object == 0 || (root.flags & EP_ROOT_WEAK))
        return;
    add_child(roots, subgroup_of(roots, group_of(roots, &root), &root), object_at(roots, root.object));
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

/* In place of a root, a static of a collectible assembly gives its name to the edge from its array. */
static void name_static_edge(rooting *roots, const gcd_type *variable, const gcd_slot *slot, uint64_t object)
{
    gcd_assembly *assembly = roots->assembly;
    char *name = text_of("static %s%s%s", variable->owner ? variable->owner : "", variable->owner ? "." : "",
                         variable->field);
    uint32_t index =
        name ? gcd_type_table_add(&assembly->field_names, name, NULL, GCD_TYPE_MADE_UP) : GCD_NO_TYPE;
    have_memory(roots,
                index != GCD_NO_TYPE && ep_id_map_add(&assembly->static_fields,
                                                      (uint64_t)slot->array << 32 | object_at(roots, object),
                                                      index + GCD_FIRST_NAMED_FIELD));
    free(name);
}

/* Takes over the variable's texts. It has its stock name, if any, in place of a name. The slot may be NULL.
 */
static void add_static(rooting *roots, gcd_type variable, const gcd_slot *slot, uint64_t object)
{
    if (variable.owner && variable.field) {
        variable.stock_name = variable.name;
        variable.name = text_of(GCD_STATIC_PREFIX "%s.%s]", variable.owner, variable.field);
    }
    if (variable.name && variable.stock_name && strcmp(variable.name, variable.stock_name) == 0) {
        free(variable.stock_name);
        variable.stock_name = NULL;
    }
    bool is_per_thread = variable.root == GCD_ROOT_THREAD_STATIC;
    if (!have_memory(roots, variable.name && variable.field)) {
        /* The failure sticks. */
    } else if (slot && !is_per_thread && gcd_slot_is_collectible(&roots->assembly->statics, slot)) {
        name_static_edge(roots, &variable, slot, object);
    } else {
        uint32_t parent = group_below(
            roots, ROOT_GROUP, is_per_thread ? "[thread static vars]" : "[static vars]", variable.root);
        add_child(roots, typed_group_below(roots, parent, variable), object_at(roots, object));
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
    const gcd_slot *slot = gcd_find_slot(&assembly->statics, record.root_id);
    const gcd_type *type =
        assembly->facts.process.family == GCD_FAMILY_CORECLR ? NULL : described_type(roots, record.type_id);
    const char *owner = slot && slot->named ? slot->named->owner : type ? type->name : NULL;
    gcd_type variable = {.root =
                             record.flags & EP_STATIC_THREAD_LOCAL ? GCD_ROOT_THREAD_STATIC : GCD_ROOT_STATIC,
                         .owner = owner ? bounded_copy(ep_text_of(owner)) : NULL,
                         .field = bounded_copy(record.field_name)};
    char *type_name = stock_type_name(roots, record.type_id);
    bool has_type = record.type_id || !assembly->catalog.is_ours;
    if (have_memory(roots, type_name && variable.field && (variable.owner || !owner)))
        variable.name = text_of(GCD_STATIC_PREFIX "%s%s%s]", has_type ? type_name : "", has_type ? "." : "",
                                variable.field);
    free(type_name);
    if (have_memory(roots, variable.name) && slot && slot->named) {
        free(variable.field);
        variable.field = bounded_copy(ep_text_of(slot->named->field));
    }
    add_static(roots, variable, slot, record.object);
}

/* The events leave out thread statics, and the statics of generic classes. */
static void add_unreported_statics(rooting *roots)
{
    gcd_assembly *assembly = roots->assembly;
    for (size_t i = 0; i < assembly->statics.count && !roots->failed; i++) {
        const gcd_slot *slot = &assembly->statics.slots[i];
        bool confirmed = false;
        if (!slot->is_reported)
            roots->failed = !gcd_confirm_slot(assembly, slot, &confirmed, roots->error);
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
    uint32_t parent = group_below(roots, ROOT_GROUP, "[COM/WinRT Objects]", GCD_ROOT_OTHER);
    add_child(roots, group_below(roots, parent, name, GCD_ROOT_OTHER), object_at(roots, wrapper.object));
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
        add_child(roots, other_roots(roots, "[Dependent Handles]", GCD_ROOT_WEAK_TABLE), edge.value);
    else if (have_memory(roots, ep_array_reserve(&assembly->weak_edges, &assembly->weak_edge_capacity,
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
    for (size_t i = catalog->first; i < catalog->end && !roots->failed; i++) {
        const gcd_entry *entry = &catalog->entries[i];
        if (!take[entry->kind] || entry->count == 0)
            continue;
        ep_codec records = gcd_catalog_open(catalog, entry);
        roots->record_size = entry->size / entry->count;
        for (uint32_t left = entry->count; left > 0 && !roots->failed && ep_codec_ok(&records); left--)
            take[entry->kind](roots, &records);
        roots->failed = roots->failed || !gcd_catalog_check(catalog, &records, roots->error);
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
    for (size_t i = 0; i < assembly->weak_edge_count && have_memory(roots, assembly->is_weak_key); i++) {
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

    rooting roots = {.assembly = assembly, .error = error};
    group_below(&roots, NO_PARENT, "[.NET Roots]", GCD_ROOT_OTHER);
    group_below(&roots, ROOT_GROUP, "[static vars]", GCD_ROOT_STATIC);
    group_below(&roots, ROOT_GROUP, "[COM/WinRT Objects]", GCD_ROOT_OTHER);
    take_records(&roots, preparers);
    take_records(&roots, root_takers);
    add_unreported_statics(&roots);
    if (!roots.failed)
        give_final_numbers(&roots);
    ep_id_map_free(&roots.groups);
    ep_id_map_free(&roots.labels);
    gcd_type_table_free(&roots.label_types);
    if (roots.failed || !gcd_bands_cover(&assembly->bands, assembly->types.table.count, error))
        return false;
    for (size_t i = 0; i < assembly->root_node_count; i++)
        gcd_bands_note(&assembly->bands, assembly->root_nodes[i].type, 0);
    return true;
}
