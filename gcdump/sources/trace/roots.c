/* Hangs the roots from made-up nodes with dotnet-gcdump's names, and each weak-table value from its key. */
#include <inttypes.h>
#include <stdlib.h>

#include "gcdump/heap/limits.h"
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
    ep_buffer name;
    ep_error *error;
    bool failed;
} rooting;

static bool have_memory(rooting *roots, bool allocated)
{
    if (!allocated && !roots->failed)
        roots->failed = !ep_fail_memory(roots->error, "the roots");
    return !roots->failed;
}

static void add_child(rooting *roots, uint32_t parent, uint32_t child)
{
    if (roots->failed)
        return;
    gcd_root_group *group = &roots->assembly->groups[parent];
    if (have_memory(roots, ep_array_reserve(&group->children, &group->child_capacity, group->child_count + 1,
                                            sizeof child)))
        group->children[group->child_count++] = child;
}

/* The group of that name below the parent, made if it is new. */
static uint32_t group_below(rooting *roots, uint32_t parent, const char *name)
{
    gcd_assembly *assembly = roots->assembly;
    uint32_t type = 0, fresh = (uint32_t)assembly->group_count;
    if (roots->failed ||
        !gcd_type_names_add(&assembly->types, name, NULL, GCD_TYPE_MADE_UP, &type, roots->error)) {
        roots->failed = true;
        return 0;
    }
    const uint64_t *group = ep_id_map_add(&roots->groups, (uint64_t)parent << 32 | type, fresh);
    if (group && *group != fresh)
        return (uint32_t)*group;
    if (!have_memory(roots, group && ep_array_reserve(&assembly->groups, &assembly->group_capacity,
                                                      (size_t)fresh + 1, sizeof(gcd_root_group))))
        return 0;
    assembly->groups[assembly->group_count++] = (gcd_root_group){.type = type};
    if (parent != NO_PARENT)
        add_child(roots, parent, IS_GROUP | fresh);
    return fresh;
}

static uint32_t other_roots(rooting *roots, const char *name)
{
    return group_below(roots, group_below(roots, ROOT_GROUP, "[other roots]"), name);
}

static uint32_t object_at(const rooting *roots, uint64_t address)
{
    uint32_t child;
    gcd_address_index_resolve(&roots->assembly->addresses, &address, 1, MISSING + 1, &child);
    return child;
}

static const char *handle_group_name(const ep_root_record *root)
{
    if (root->flags & EP_ROOT_REF_COUNTED)
        return "[COM/WinRT Objects]";
    if (root->kind == EP_ROOT_FINALIZER)
        return "[finalizer Handles]";
    if (root->kind == EP_ROOT_HANDLE)
        return root->flags == EP_ROOT_PINNING ? "[pinning Handles]" : "[strong Handles]";
    return "[other Handles]";
}

static void take_root(rooting *roots, ep_codec *records)
{
    ep_root_record root = {0};
    ep_code_root_record(records, &root);
    if (root.object == 0 || (root.flags & EP_ROOT_WEAK))
        return;
    uint32_t group = root.kind == EP_ROOT_STACK ? group_below(roots, ROOT_GROUP, "[local vars]")
                                                : other_roots(roots, handle_group_name(&root));
    add_child(roots, group, object_at(roots, root.object));
}

static void write_type_name(rooting *roots, uint64_t type_id)
{
    const gcd_type_names *types = &roots->assembly->types;
    const uint64_t *index = ep_id_map_find(&types->by_id, type_id);
    const gcd_type *type = index ? &types->table.types[*index] : NULL;
    if (type && *type->module) /* A type that was never described has none. */
        ep_buffer_utf8(&roots->name, ep_text_limit(ep_text_of(type->name), LONGEST_NAME_UNITS));
    else
        ep_buffer_printf(&roots->name, GCD_NAMELESS_PREFIX "%" PRIx64 ")", type_id);
}

/* Ends the name that has been written, and hangs the object from a group of that name. */
static void add_named_root(rooting *roots, const char *parent, uint64_t object)
{
    ep_buffer_put(&roots->name, "]", sizeof "]");
    if (have_memory(roots, !roots->name.failed)) {
        uint32_t group =
            group_below(roots, group_below(roots, ROOT_GROUP, parent), (const char *)roots->name.bytes);
        add_child(roots, group, object_at(roots, object));
    }
    ep_buffer_rewind(&roots->name, 0);
}

static void take_static(rooting *roots, ep_codec *records)
{
    ep_static_record variable = {0};
    ep_code_static_record(records, &variable);
    if (variable.object == 0)
        return;
    ep_buffer_string(&roots->name, GCD_STATIC_PREFIX);
    write_type_name(roots, variable.type_id);
    ep_buffer_u8(&roots->name, '.');
    ep_buffer_utf8(&roots->name, ep_text_limit(variable.field_name, LONGEST_NAME_UNITS));
    add_named_root(roots, variable.flags & EP_STATIC_THREAD_LOCAL ? "[thread static vars]" : "[static vars]",
                   variable.object);
}

static void take_com_wrapper(rooting *roots, ep_codec *records, size_t record_size)
{
    ep_ccw_record wrapper = {0};
    size_t start = records->in.position;
    ep_code_ccw_record(records, &wrapper);
    if (records->in.position - start + sizeof(uint32_t) == record_size) /* Some runtimes pad the record. */
        ep_cursor_u32(&records->in, "padding");
    if (wrapper.object == 0 || wrapper.unknown == 0)
        return;
    ep_buffer_printf(&roots->name, "[CCW 0x%" PRIx64 " for type ", wrapper.unknown);
    write_type_name(roots, wrapper.type_id);
    add_named_root(roots, "[COM/WinRT Objects]", wrapper.object);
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
        add_child(roots, other_roots(roots, "[Dependent Handles]"), edge.value);
    else if (have_memory(roots, ep_array_reserve(&assembly->weak_edges, &assembly->weak_edge_capacity,
                                                 assembly->weak_edge_count + 1, sizeof edge)))
        assembly->weak_edges[assembly->weak_edge_count++] = edge;
}

static bool holds_roots(const gcd_entry *entry)
{
    return entry->kind == EP_BULK_ROOT || entry->kind == EP_BULK_STATIC || entry->kind == EP_BULK_CCW ||
           entry->kind == EP_BULK_WEAK_TABLE;
}

static void take_entry(rooting *roots, const gcd_entry *entry)
{
    gcd_catalog *catalog = &roots->assembly->catalog;
    ep_codec records = gcd_catalog_open(catalog, entry);
    for (uint32_t i = 0; i < entry->count && !roots->failed && ep_codec_ok(&records); i++) {
        if (entry->kind == EP_BULK_ROOT)
            take_root(roots, &records);
        else if (entry->kind == EP_BULK_STATIC)
            take_static(roots, &records);
        else if (entry->kind == EP_BULK_CCW)
            take_com_wrapper(roots, &records, entry->size / entry->count);
        else
            take_weak_table_entry(roots, &records);
    }
    roots->failed = roots->failed || !gcd_catalog_check(catalog, &records, roots->error);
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
    gcd_node missing = (gcd_node)assembly->group_count;
    assembly->first_object = missing + 1;
    for (size_t i = 0; i < assembly->group_count; i++) {
        gcd_node *children = assembly->groups[i].children;
        for (size_t c = 0; c < assembly->groups[i].child_count; c++)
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
        record_count += holds_roots(&catalog->entries[i]) ? catalog->entries[i].count : 0;
    if (record_count > GCD_MAX_ROOTS)
        return ep_fail(error, EP_E_LIMIT, "the dump has more roots than the limit of %u", GCD_MAX_ROOTS);

    rooting roots = {.assembly = assembly, .error = error};
    group_below(&roots, NO_PARENT, "[.NET Roots]");
    group_below(&roots, ROOT_GROUP, "[static vars]");
    group_below(&roots, ROOT_GROUP, "[COM/WinRT Objects]");
    for (size_t i = catalog->first; i < catalog->end && !roots.failed; i++)
        if (holds_roots(&catalog->entries[i]))
            take_entry(&roots, &catalog->entries[i]);
    if (!roots.failed)
        give_final_numbers(&roots);
    ep_id_map_free(&roots.groups);
    ep_buffer_free(&roots.name);
    if (roots.failed || !gcd_bands_cover(&assembly->bands, assembly->types.table.count, error))
        return false;
    for (size_t i = 0; i < assembly->group_count; i++)
        gcd_bands_note(&assembly->bands, assembly->groups[i].type, 0);
    return true;
}
