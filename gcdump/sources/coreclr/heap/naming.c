/* Gives the types, the fields and the roots of a heap the names that a dump by events would have. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "gcdump/heap/roots.h"
#include "gcdump/sources/coreclr/fields.h"
#include "gcdump/sources/coreclr/heap/steps.h"

typedef struct namer {
    gcd_naming *naming;
    gcd_objects *objects;
    gcd_type_names types;
    gcd_type_table fields;
    gcd_root_tree tree;
} namer;

static bool name_type(namer *names, gcd_clr *clr, gcd_shape *shape, ep_error *error)
{
    const gcd_clr_type *type = shape->type;
    const char *event_name = gcd_clr_type_event_name(clr, type), *name = gcd_clr_type_name(clr, type);
    ep_buffer spelled = {0};
    if (event_name)
        gcd_spell_type_name(&spelled, ep_text_of(event_name));
    else
        ep_buffer_printf(&spelled, GCD_UNDESCRIBED_PREFIX "%" PRIx64, type->method_table);
    names->naming->unnamed_types += !event_name;
    char *stock_name = ep_buffer_take_string(&spelled),
         *module = ep_text_copy(ep_text_of(type->module->path));
    bool differs = name && stock_name && strcmp(name, stock_name) != 0;
    gcd_type described = {.name = differs ? (char *)name : stock_name,
                          .stock_name = differs ? stock_name : NULL,
                          .module = module,
                          .kind = GCD_TYPE_OBJECT,
                          .traits = gcd_clr_traits(type),
                          .token = type->row};
    bool ok = ((stock_name && module) || ep_fail_memory(error, "the types")) &&
              gcd_type_names_put(&names->types, &described, &shape->graph_type, error) &&
              gcd_type_names_bind(&names->types, type->method_table, shape->graph_type, error);
    free(stock_name);
    free(module);
    return ok;
}

static bool name_fields(namer *names, gcd_clr *clr, gcd_shape *shape)
{
    size_t count;
    const gcd_clr_slot *slots = gcd_clr_slots(clr, shape->type, &count);
    shape->is_delegate = shape->type->is_delegate || shape->type->is_continuation;
    shape->fields = calloc(shape->slot_count + 1, sizeof *shape->fields);
    for (size_t i = 0; shape->fields && i < count && i < shape->slot_count; i++) {
        if (!slots[i].name || slots[i].offset != shape->offsets[i])
            continue;
        uint32_t index = gcd_type_table_add(&names->fields, slots[i].name, NULL, GCD_TYPE_MADE_UP);
        if (index == GCD_NO_TYPE)
            return false;
        shape->fields[i] = GCD_FIRST_NAMED_FIELD + index;
    }
    return shape->fields != NULL;
}

static bool name_shapes(namer *names, ep_error *error)
{
    gcd_objects *objects = names->objects;
    uint32_t undefined;
    gcd_type missing = {.name = (char *)GCD_UNDEFINED_NAME, .kind = GCD_TYPE_UNDEFINED};
    bool ok = gcd_type_names_put(&names->types, &missing, &undefined, error);
    gcd_shapes_sort(&objects->shapes);
    for (size_t i = 0; ok && i < objects->shapes.count; i++) {
        gcd_shape *shape = objects->shapes.all[i];
        ok = !shape->is_live || (name_type(names, objects->clr, shape, error) &&
                                 (!objects->options->fields || name_fields(names, objects->clr, shape) ||
                                  ep_fail_memory(error, "the names of fields")));
    }
    return ok;
}

/* The made-up nodes are those of a dump by events, so that the two kinds compare. Stacks alone differ: below
 * "[local vars]" the node of each method is marked as uncertain, and a thread has one for what is in no known
 * frame. */

static void add_edge(namer *names, gcd_root_edge edge)
{
    gcd_naming *naming = names->naming;
    if (gcd_root_tree_check(&names->tree, ep_array_reserve(&naming->edges, &naming->edge_capacity,
                                                           naming->edge_count + 1, sizeof edge)))
        naming->edges[naming->edge_count++] = edge;
}

static bool add_group(void *context, gcd_node node, uint32_t type, gcd_node parent)
{
    namer *names = context;
    gcd_naming *naming = names->naming;
    if (!ep_array_reserve(&naming->group_types, &naming->group_capacity, (size_t)node + 1, sizeof type))
        return false;
    naming->group_types[naming->group_count++] = type;
    if (parent != GCD_NO_NODE)
        add_edge(names, (gcd_root_edge){.from = parent, .to = node});
    return true;
}

static bool is_named(const gcd_clr_frame *frame)
{
    return frame->method != NULL;
}

static void note_position(namer *names, gcd_node group, uint32_t il_offset)
{
    gcd_clr_snapshot *snapshot = names->objects->snapshot;
    gcd_state state = {.node = group, .flags = GCD_STATE_HAS_IL_OFFSET, .position = il_offset};
    if (gcd_root_tree_check(&names->tree,
                            ep_array_reserve(&snapshot->frame_nodes, &snapshot->frame_node_capacity,
                                             snapshot->frame_node_count + 1, sizeof state)))
        snapshot->frame_nodes[snapshot->frame_node_count++] = state;
}

/* A method has a node for each place at which threads stand in it. */
static gcd_node make_stack_group(namer *names, const gcd_clr_frame *frame)
{
    char thread[32];
    (void)snprintf(thread, sizeof thread, "thread %" PRIu32, frame->thread_id);
    gcd_type type = {.root = GCD_ROOT_LOCAL, .owner = thread, .traits = GCD_TRAIT_UNCERTAIN};
    uint32_t il_offset = GCD_NO_IL_OFFSET;
    if (is_named(frame)) {
        type.owner = (char *)frame->method->name;
        type.module = (char *)frame->method->owner->module->path;
        type.token = frame->method->row;
        il_offset = gcd_clr_il_offset(names->objects->clr, frame->address);
    }
    ep_buffer name = {0};
    ep_buffer_printf(&name, "[local vars of %s, uncertain]", type.owner);
    type.name = ep_buffer_take_string(&name);
    gcd_node parent = gcd_group_node(&names->tree, GCD_GROUP_LOCALS);
    size_t fresh = names->naming->group_count;
    gcd_node group = gcd_node_below(&names->tree, parent, type, il_offset + 1);
    if (group == fresh && il_offset <= INT32_MAX)
        note_position(names, group, il_offset);
    free(type.name);
    return group;
}

static gcd_node stack_group(namer *names, gcd_clr_frame *frame)
{
    frame->group = frame->group ? frame->group : make_stack_group(names, frame);
    return frame->group;
}

static gcd_node group_of_root(namer *names, const gcd_clr_root *root)
{
    switch (root->kind) {
    case GCD_CLR_ROOT_STACK:
        return stack_group(names, &names->objects->snapshot->frames[root->frame]);
    case GCD_CLR_ROOT_UNCERTAIN_HANDLE:
        return gcd_node_below(&names->tree, gcd_group_node(&names->tree, GCD_GROUP_OTHER_ROOTS),
                              (gcd_type){.name = (char *)"[other Handles, uncertain]",
                                         .root = GCD_ROOT_HANDLE,
                                         .traits = GCD_TRAIT_UNCERTAIN},
                              0);
    case GCD_CLR_ROOT_THREAD_STATICS:
        return gcd_group_node(&names->tree, GCD_GROUP_LOCALS);
    case GCD_CLR_ROOT_FINALIZER:
        return gcd_group_node(&names->tree, GCD_GROUP_FINALIZER_QUEUE);
    case GCD_CLR_ROOT_PINNING:
        return gcd_group_node(&names->tree, GCD_GROUP_PINNING_HANDLES);
    case GCD_CLR_ROOT_COUNTED:
        return gcd_group_node(&names->tree, GCD_GROUP_COUNTED_HANDLES);
    default:
        return gcd_group_node(&names->tree, GCD_GROUP_STRONG_HANDLES);
    }
}

/* Native code that a method calls has copies of its registers. They say nothing more. */
static void add_roots(namer *names)
{
    const gcd_clr_snapshot *snapshot = names->objects->snapshot;
    const gcd_clr_root *last = NULL, *end = snapshot->roots + snapshot->root_count;
    gcd_node group = 0;
    ep_id_map in_methods = {0};
    for (const gcd_clr_root *root = snapshot->roots; root < end; root++)
        if (root->kind == GCD_CLR_ROOT_STACK && is_named(&snapshot->frames[root->frame]))
            gcd_root_tree_check(&names->tree, ep_id_map_add(&in_methods, root->address, 0) != NULL);
    for (const gcd_clr_root *root = snapshot->roots; root < end && !names->tree.failed; root++) {
        if (root->address == 0 ||
            (root->kind == GCD_CLR_ROOT_STACK && !is_named(&snapshot->frames[root->frame]) &&
             ep_id_map_find(&in_methods, root->address)))
            continue;
        if (!last || last->kind != root->kind || last->frame != root->frame)
            group = group_of_root(names, root);
        add_edge(names, (gcd_root_edge){.from = group, .address = root->address});
        last = root;
    }
    ep_id_map_free(&in_methods);
}

/* The runtime's events name a static by the type of the object that it holds. They leave out thread statics
 * and those of generic classes, which so have no stock name. */
static void add_static(namer *names, const gcd_clr_static *variable, const uint8_t *object)
{
    gcd_objects *objects = names->objects;
    const gcd_shape *shape = gcd_shape_of(&objects->shapes, object);
    const char *held = gcd_stock_name(&names->types.table.types[shape->graph_type]);
    const char *owner = gcd_clr_type_name(objects->clr, variable->owner);
    bool per_thread = variable->thread.address != 0;
    char *name = gcd_static_name(owner ? owner : held, variable->name),
         *stock = gcd_static_name(held, variable->raw_name);
    if (gcd_root_tree_check(&names->tree, name && stock)) {
        bool has_stock_name = !per_thread && !gcd_clr_type_argument(objects->clr, variable->owner, 0);
        gcd_type type = {.name = name,
                         .stock_name = has_stock_name ? stock : NULL,
                         .root = per_thread ? GCD_ROOT_THREAD_STATIC : GCD_ROOT_STATIC,
                         .owner = (char *)owner,
                         .field = (char *)variable->name};
        add_edge(names,
                 (gcd_root_edge){.from = gcd_static_node(&names->tree, type), .address = variable->object});
    }
    free(name);
    free(stock);
}

static int by_source_and_target(const void *left, const void *right)
{
    const gcd_root_edge *a = left, *b = right;
    if (a->from != b->from)
        return a->from < b->from ? -1 : 1;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->to > b->to) - (a->to < b->to);
}

static void sort_edges(gcd_naming *naming)
{
    qsort(naming->edges, naming->edge_count, sizeof *naming->edges, by_source_and_target);
    size_t kept = 0;
    for (size_t i = 0; i < naming->edge_count; i++)
        if (kept == 0 || by_source_and_target(&naming->edges[kept - 1], &naming->edges[i]) != 0)
            naming->edges[kept++] = naming->edges[i];
    naming->edge_count = kept;
}

static bool name_roots(namer *names, ep_error *error)
{
    gcd_objects *objects = names->objects;
    names->tree =
        (gcd_root_tree){.types = &names->types, .add_node = add_group, .context = names, .error = error};
    gcd_root_tree_start(&names->tree);
    add_roots(names);
    for (size_t i = 0; i < objects->snapshot->static_count && !names->tree.failed; i++) {
        const gcd_clr_static *variable = &objects->snapshot->statics[i];
        const uint8_t *object = gcd_live_object(objects, variable->object);
        if (!object || !variable->name || !variable->raw_name)
            continue;
        if (!variable->owner->is_collectible)
            add_static(names, variable, object);
        else if (objects->options->fields)
            gcd_name_static_edge(&names->tree, gcd_clr_type_name(objects->clr, variable->owner),
                                 variable->name, &names->fields, &names->naming->static_fields,
                                 variable->slot);
    }
    if (!gcd_root_tree_finish(&names->tree))
        return false;
    sort_edges(names->naming);
    return true;
}

bool gcd_name_objects(gcd_naming *naming, gcd_objects *objects, gcd_graph *graph, ep_error *error)
{
    namer names = {.naming = naming, .objects = objects};
    bool ok = name_shapes(&names, error) && name_roots(&names, error) &&
              (naming->edge_count + objects->live.references < UINT32_MAX ||
               ep_fail(error, EP_E_LIMIT, "the heap has more references and roots than a graph can hold"));
    if (ok) {
        graph->node_count = (uint32_t)(naming->group_count + objects->live.objects);
        graph->edge_count = (uint32_t)(naming->edge_count + objects->live.references);
        graph->is_64_bit = true;
        gcd_type_table_move(&names.types.table, graph);
        ok = gcd_type_table_move_to_fields(&names.fields, graph) ||
             ep_fail_memory(error, "the names of fields");
    }
    gcd_type_names_free(&names.types);
    gcd_type_table_free(&names.fields);
    return ok;
}

void gcd_naming_free(gcd_naming *naming)
{
    ep_id_map_free(&naming->static_fields);
    free(naming->group_types);
    free(naming->edges);
    *naming = (gcd_naming){0};
}
