/* The made-up nodes are those of a dump by events, so that the two kinds compare. Stacks alone differ: below
 * "[local vars]" the node of each method is marked as uncertain, and a thread has one for what is in no known
 * frame. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "gcdump/heap/roots.h"
#include "gcdump/sources/coreclr/heap/naming.h"

typedef struct rooting {
    gcd_naming *naming;
    gcd_objects *objects;
    gcd_root_tree tree;
} rooting;

static void add_edge(rooting *roots, gcd_root_edge edge)
{
    gcd_naming *naming = roots->naming;
    if (gcd_root_tree_check(&roots->tree, ep_array_reserve(&naming->edges, &naming->edge_capacity,
                                                           naming->edge_count + 1, sizeof edge)))
        naming->edges[naming->edge_count++] = edge;
}

static bool add_group(void *context, gcd_node node, uint32_t type, gcd_node parent)
{
    rooting *roots = context;
    gcd_naming *naming = roots->naming;
    if (!ep_array_reserve(&naming->group_types, &naming->group_capacity, (size_t)node + 1, sizeof type))
        return false;
    naming->group_types[naming->group_count++] = type;
    if (parent != GCD_NO_NODE)
        add_edge(roots, (gcd_root_edge){.from = parent, .to = node});
    return true;
}

static bool is_named(const gcd_clr_frame *frame)
{
    return frame->method != NULL;
}

static void note_position(rooting *roots, gcd_node group, uint32_t il_offset)
{
    gcd_clr_snapshot *snapshot = roots->objects->snapshot;
    gcd_state state = {.node = group, .flags = GCD_STATE_HAS_IL_OFFSET, .position = il_offset};
    if (gcd_root_tree_check(&roots->tree,
                            ep_array_reserve(&snapshot->frame_nodes, &snapshot->frame_node_capacity,
                                             snapshot->frame_node_count + 1, sizeof state)))
        snapshot->frame_nodes[snapshot->frame_node_count++] = state;
}

/* A method has a node for each place at which threads stand in it. */
static gcd_node make_stack_group(rooting *roots, const gcd_clr_frame *frame)
{
    char thread[32];
    (void)snprintf(thread, sizeof thread, "thread %" PRIu32, frame->thread_id);
    gcd_type type = {.root = GCD_ROOT_LOCAL, .owner = thread, .traits = GCD_TRAIT_UNCERTAIN};
    uint32_t il_offset = GCD_NO_IL_OFFSET;
    if (is_named(frame)) {
        type.owner = (char *)frame->method->name;
        type.module = (char *)frame->method->owner->module->path;
        type.token = frame->method->row;
        il_offset = gcd_clr_il_offset(roots->objects->clr, frame->address);
    }
    ep_buffer name = {0};
    ep_buffer_printf(&name, "[local vars of %s, uncertain]", type.owner);
    type.name = ep_buffer_take_string(&name);
    gcd_node parent = gcd_group_node(&roots->tree, GCD_GROUP_LOCALS);
    size_t fresh = roots->naming->group_count;
    gcd_node group = gcd_node_below(&roots->tree, parent, type, il_offset + 1);
    if (group == fresh && il_offset <= INT32_MAX)
        note_position(roots, group, il_offset);
    free(type.name);
    return group;
}

static gcd_node stack_group(rooting *roots, gcd_clr_frame *frame)
{
    frame->group = frame->group ? frame->group : make_stack_group(roots, frame);
    return frame->group;
}

static gcd_node group_of_root(rooting *roots, const gcd_clr_root *root)
{
    switch (root->kind) {
    case GCD_CLR_ROOT_STACK:
        return stack_group(roots, &roots->objects->snapshot->frames[root->frame]);
    case GCD_CLR_ROOT_UNCERTAIN_HANDLE:
        return gcd_node_below(&roots->tree, gcd_group_node(&roots->tree, GCD_GROUP_OTHER_ROOTS),
                              (gcd_type){.name = (char *)"[other Handles, uncertain]",
                                         .root = GCD_ROOT_HANDLE,
                                         .traits = GCD_TRAIT_UNCERTAIN},
                              0);
    case GCD_CLR_ROOT_THREAD_STATICS:
        return gcd_group_node(&roots->tree, GCD_GROUP_LOCALS);
    case GCD_CLR_ROOT_FINALIZER:
        return gcd_group_node(&roots->tree, GCD_GROUP_FINALIZER_QUEUE);
    case GCD_CLR_ROOT_PINNING:
        return gcd_group_node(&roots->tree, GCD_GROUP_PINNING_HANDLES);
    case GCD_CLR_ROOT_COUNTED:
        return gcd_group_node(&roots->tree, GCD_GROUP_COUNTED_HANDLES);
    default:
        return gcd_group_node(&roots->tree, GCD_GROUP_STRONG_HANDLES);
    }
}

/* Native code that a method calls has copies of its registers. They say nothing more. */
static void add_roots(rooting *roots)
{
    const gcd_clr_snapshot *snapshot = roots->objects->snapshot;
    const gcd_clr_root *last = NULL, *end = snapshot->roots + snapshot->root_count;
    gcd_node group = 0;
    ep_id_map in_methods = {0};
    for (const gcd_clr_root *root = snapshot->roots; root < end; root++)
        if (root->kind == GCD_CLR_ROOT_STACK && is_named(&snapshot->frames[root->frame]))
            gcd_root_tree_check(&roots->tree, ep_id_map_add(&in_methods, root->address, 0) != NULL);
    for (const gcd_clr_root *root = snapshot->roots; root < end && !roots->tree.failed; root++) {
        if (root->address == 0 ||
            (root->kind == GCD_CLR_ROOT_STACK && !is_named(&snapshot->frames[root->frame]) &&
             ep_id_map_find(&in_methods, root->address)))
            continue;
        if (!last || last->kind != root->kind || last->frame != root->frame)
            group = group_of_root(roots, root);
        add_edge(roots, (gcd_root_edge){.from = group, .address = root->address});
        last = root;
    }
    ep_id_map_free(&in_methods);
}

/* The runtime's events name a static by the type of the object that it holds. They leave out thread statics
 * and those of generic classes, which so have no stock name. */
static void add_static(rooting *roots, const gcd_clr_static *variable, const uint8_t *object)
{
    gcd_objects *objects = roots->objects;
    const gcd_shape *shape = gcd_shapes_find(&objects->shapes, gcd_word_at(object) & ~(uint64_t)7);
    const char *held = gcd_stock_name(&roots->naming->types.table.types[shape->graph_type]);
    const char *owner = gcd_clr_type_name(objects->clr, variable->owner);
    bool per_thread = variable->thread.address != 0;
    char *name = gcd_static_name(owner ? owner : held, variable->name),
         *stock = gcd_static_name(held, variable->raw_name);
    if (gcd_root_tree_check(&roots->tree, name && stock)) {
        bool has_stock_name = !per_thread && !gcd_clr_type_argument(objects->clr, variable->owner, 0);
        gcd_type type = {.name = name,
                         .stock_name = has_stock_name ? stock : NULL,
                         .root = per_thread ? GCD_ROOT_THREAD_STATIC : GCD_ROOT_STATIC,
                         .owner = (char *)owner,
                         .field = (char *)variable->name};
        add_edge(roots,
                 (gcd_root_edge){.from = gcd_static_node(&roots->tree, type), .address = variable->object});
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

bool gcd_name_roots(gcd_naming *naming, gcd_objects *objects, ep_error *error)
{
    rooting roots = {
        .naming = naming,
        .objects = objects,
        .tree = {.types = &naming->types, .add_node = add_group, .context = &roots, .error = error}};
    gcd_root_tree_start(&roots.tree);
    add_roots(&roots);
    for (size_t i = 0; i < objects->snapshot->static_count && !roots.tree.failed; i++) {
        const gcd_clr_static *variable = &objects->snapshot->statics[i];
        const uint8_t *object = gcd_live_object(objects, variable->object);
        if (!object || !variable->name || !variable->raw_name)
            continue;
        if (!variable->owner->is_collectible)
            add_static(&roots, variable, object);
        else if (objects->options->fields)
            gcd_name_static_edge(&roots.tree, gcd_clr_type_name(objects->clr, variable->owner),
                                 variable->name, &naming->fields, &naming->static_fields, variable->slot);
    }
    if (!gcd_root_tree_finish(&roots.tree))
        return false;
    sort_edges(naming);
    return true;
}
