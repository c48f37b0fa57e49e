#include "gcdump/sources/trace/edge_names.h"

#include <stdlib.h>

#include "gcdump/heap/large_array.h"

static const gcd_namer *batch_namer(const gcd_assembly *assembly)
{
    const gcd_namer *namer = assembly->options.namer;
    return namer && namer->name_batch ? namer : NULL;
}

bool gcd_assembly_has_fields(const gcd_assembly *assembly)
{
    return assembly->field_names.count > 0 || batch_namer(assembly);
}

static bool take_types(void *context, void *scratch, const gcd_batch *batch, ep_error *error)
{
    (void)scratch, (void)error;
    uint32_t *node_types = context;
    for (size_t i = 0; i < batch->count; i++)
        node_types[batch->nodes[i]] = batch->types[i];
    return true;
}

bool gcd_begin_naming(gcd_assembly *assembly, ep_error *error)
{
    if (!batch_namer(assembly))
        return true;
    assembly->node_types = gcd_large_array(gcd_assembly_node_count(assembly), sizeof *assembly->node_types);
    gcd_replay replay = {.context = assembly->node_types, .take = take_types};
    return assembly->node_types ? gcd_replay_run(assembly, &replay, NULL, error)
                                : ep_fail_memory(error, "the names of fields");
}

static void list_objects(const gcd_node_columns *columns, size_t first, const gcd_batch *batch,
                         gcd_naming_space *space)
{
    size_t count = 0, edge = batch->earlier_here;
    if (batch->earlier_here) {
        size_t at = first - 1;
        uint32_t total = (uint32_t)columns->edge_counts[at];
        space->nodes[count] = batch->earlier_node;
        space->objects[count++] =
            (gcd_batch_object){columns->addresses[at],      columns->type_ids[at], columns->sizes[at], total,
                               total - batch->earlier_left, batch->earlier_here};
    }
    for (size_t i = 0, at = first; i < batch->count; i++, at++) {
        uint32_t here = (uint32_t)gcd_batch_edges_here(batch, i, edge);
        space->nodes[count] = batch->nodes[i];
        space->objects[count++] = (gcd_batch_object){columns->addresses[at],
                                                     columns->type_ids[at],
                                                     columns->sizes[at],
                                                     (uint32_t)columns->edge_counts[at],
                                                     0,
                                                     here};
        edge += here;
    }
    space->count = count;
    memset(space->methods, 0, count * sizeof *space->methods);
}

static void ask_namer(const gcd_assembly *assembly, gcd_edge_columns *edges, gcd_naming_space *space)
{
    const gcd_namer *namer = assembly->options.namer;
    gcd_naming_batch batch = {.objects = space->objects,
                              .object_count = space->count,
                              .targets = space->targets,
                              .fields = space->fields,
                              .methods = space->methods,
                              .target_nodes = edges->targets,
                              .node_types = assembly->node_types,
                              .types = assembly->types.table.types};
    memset(space->fields, 0, edges->count * sizeof *space->fields);
    namer->name_batch(namer->context, &batch);
    uint32_t before_first = GCD_FIRST_NAMED_FIELD + assembly->field_names.count - 1;
    for (size_t i = 0, count = edges->count; i < count; i++)
        edges->fields[i] = space->fields[i] ? before_first + space->fields[i] : edges->fields[i];
}

static void name_statics(const gcd_assembly *assembly, gcd_edge_columns *edges, const gcd_naming_space *space)
{
    for (size_t i = 0, edge = 0; i < space->count; edge += space->objects[i++].edges_here) {
        const gcd_batch_object *object = &space->objects[i];
        const uint64_t *array = object->type_id == assembly->statics.array_type_id
                                    ? ep_id_map_find(&assembly->statics.arrays_by_address, object->address)
                                    : NULL;
        for (size_t at = edge; array && at < edge + object->edges_here; at++) {
            const uint64_t *field = ep_id_map_find(
                &assembly->static_fields, *array << 32 | (edges->targets[at] - assembly->first_object + 1));
            if (field)
                edges->fields[at] = (uint32_t)*field;
        }
    }
}

void gcd_name_edges(const gcd_assembly *assembly, const gcd_node_columns *columns, size_t first,
                    const gcd_batch *batch, gcd_edge_columns *edges, gcd_naming_space *space)
{
    const uint32_t *fields_by_id = assembly->fields_by_id;
    for (size_t i = 0, count = edges->count, limit = assembly->field_id_limit; i < count; i++) {
        uint32_t id = edges->fields[i] & EP_EDGE_FIELD_MASK;
        edges->fields[i] = id < limit ? fields_by_id[id] : GCD_FIELD_NONE;
    }
    if (assembly->node_types || assembly->static_fields.count)
        list_objects(columns, first, batch, space);
    if (assembly->node_types)
        ask_namer(assembly, edges, space);
    if (assembly->static_fields.count)
        name_statics(assembly, edges, space);
}

/* Until the end, an entry holds the namer's index in place of an offset. */
bool gcd_keep_methods(gcd_assembly *assembly, const gcd_naming_space *space)
{
    gcd_text_column *found = &assembly->delegates;
    for (size_t i = 0; i < space->count; i++) {
        if (!space->methods[i])
            continue;
        if (!ep_array_reserve(&found->entries, &found->capacity, found->count + 1, sizeof *found->entries))
            return false;
        found->entries[found->count++] = (gcd_text_entry){space->nodes[i], space->methods[i] - 1};
    }
    return true;
}

static bool name_methods(gcd_assembly *assembly, const gcd_namer *namer)
{
    const gcd_text_column *found = &assembly->delegates;
    gcd_text_column *methods = gcd_add_text_column(&assembly->columns, GCD_COLUMN_METHOD);
    for (size_t i = 0; methods && i < found->count; i++) {
        const char *name = namer->method_name(namer->context, found->entries[i].offset);
        if (name && !gcd_text_column_set(methods, found->entries[i].node, name))
            return false;
    }
    if (methods)
        gcd_text_column_sort(methods);
    return methods != NULL;
}

bool gcd_end_naming(gcd_assembly *assembly, ep_buffer *field_names, ep_error *error)
{
    const gcd_namer *namer = batch_namer(assembly);
    for (uint32_t i = 0; i < assembly->field_names.count; i++)
        ep_buffer_put(field_names, assembly->field_names.types[i].name,
                      strlen(assembly->field_names.types[i].name) + 1);
    const char *name;
    for (uint32_t i = 0; namer && namer->field_name && (name = namer->field_name(namer->context, i)); i++) {
        ep_buffer_utf8(field_names, ep_text_of(name));
        ep_buffer_u8(field_names, 0);
    }
    bool ok = !field_names->failed &&
              (!namer || !namer->method_name || !assembly->delegates.count || name_methods(assembly, namer));
    free(assembly->node_types);
    assembly->node_types = NULL;
    gcd_text_column_free(&assembly->delegates);
    return ok || ep_fail_memory(error, "the names of fields");
}
