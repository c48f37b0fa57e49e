/* The made-up nodes are those of a dump by events, so that the two kinds compare. Stacks alone differ: below
 * "[local vars]" the node of each method is marked as uncertain, and a thread has one for what is in no known
 * frame. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "gcdump/heap/roots.h"
#include "gcdump/sources/coreclr/heap/naming.h"

#define ROOT 0U

/* The first failure sticks. */
typedef struct rooting {
    gcd_naming *naming;
    gcd_objects *objects;
    ep_id_map groups; /* By parent and type. */
    ep_error *error;
    bool failed;
} rooting;

static bool have_memory(rooting *roots, bool allocated)
{
    return ep_have_memory(allocated, &roots->failed, roots->error, "the roots");
}

static void add_edge(rooting *roots, gcd_root_edge edge)
{
    gcd_naming *naming = roots->naming;
    if (have_memory(roots, ep_array_reserve(&naming->edges, &naming->edge_capacity, naming->edge_count + 1,
                                            sizeof edge)))
        naming->edges[naming->edge_count++] = edge;
}

/* The node of that type below the parent, made if it is new. A `variant` other than 0 tells nodes of one type
 * apart; those must all have the same parent. */
static gcd_node variant_of(rooting *roots, gcd_node parent, gcd_type type, uint32_t variant)
{
    gcd_naming *naming = roots->naming;
    gcd_node fresh = (gcd_node)naming->group_count;
    uint32_t index = 0;
    type.kind = GCD_TYPE_MADE_UP;
    roots->failed = roots->failed || !gcd_type_names_put(&naming->types, &type, &index, roots->error);
    const uint64_t is_variant = 1U << 31; /* Above any type's index. */
    uint64_t key = variant ? (uint64_t)variant << 32 | is_variant | index : (uint64_t)parent << 32 | index;
    const uint64_t *group = ep_id_map_add(&roots->groups, key, fresh);
    if (!have_memory(roots, group && ep_array_reserve(&naming->group_types, &naming->group_capacity,
                                                      (size_t)fresh + 1, sizeof index)))
        return ROOT;
    if (*group != fresh)
        return (gcd_node)*group;
    naming->group_types[naming->group_count++] = index;
    if (parent != GCD_NO_NODE)
        add_edge(roots, (gcd_root_edge){.from = parent, .to = fresh});
    return fresh;
}

static gcd_node group_of(rooting *roots, gcd_node parent, gcd_type type)
{
    return variant_of(roots, parent, type, 0);
}

static gcd_node named_group(rooting *roots, gcd_node parent, const char *name, gcd_root_kind kind)
{
    return group_of(roots, parent, (gcd_type){.name = (char *)name, .root = kind});
}

static gcd_node other_roots(rooting *roots, const char *name, gcd_root_kind kind)
{
    return named_group(roots, named_group(roots, ROOT, "[other roots]", GCD_ROOT_OTHER), name, kind);
}

static bool is_named(const gcd_clr_frame *frame)
{
    return frame->method != NULL;
}

static void note_position(rooting *roots, gcd_node group, uint32_t il_offset)
{
    gcd_clr_snapshot *snapshot = roots->objects->snapshot;
    gcd_state state = {.node = group, .flags = GCD_STATE_HAS_IL_OFFSET, .position = il_offset};
    if (have_memory(roots, ep_array_reserve(&snapshot->frame_nodes, &snapshot->frame_node_capacity,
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
    gcd_node parent = named_group(roots, ROOT, "[local vars]", GCD_ROOT_LOCAL);
    size_t fresh = roots->naming->group_count;
    gcd_node group =
        have_memory(roots, type.name != NULL) ? variant_of(roots, parent, type, il_offset + 1) : ROOT;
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
        return group_of(roots, named_group(roots, ROOT, "[other roots]", GCD_ROOT_OTHER),
                        (gcd_type){.name = (char *)"[other Handles, uncertain]",
                                   .root = GCD_ROOT_HANDLE,
                                   .traits = GCD_TRAIT_UNCERTAIN});
    case GCD_CLR_ROOT_THREAD_STATICS:
        return named_group(roots, ROOT, "[local vars]", GCD_ROOT_LOCAL);
    case GCD_CLR_ROOT_FINALIZER:
        return other_roots(roots, "[finalizer Handles]", GCD_ROOT_FINALIZER);
    case GCD_CLR_ROOT_PINNING:
        return other_roots(roots, "[pinning Handles]", GCD_ROOT_HANDLE);
    case GCD_CLR_ROOT_COUNTED:
        return other_roots(roots, "[COM/WinRT Objects]", GCD_ROOT_OTHER);
    default:
        return other_roots(roots, "[strong Handles]", GCD_ROOT_HANDLE);
    }
}

/* Native code that a method calls has copies of its registers. They say nothing more. */
static void add_roots(rooting *roots)
{
    const gcd_clr_snapshot *snapshot = roots->objects->snapshot;
    const gcd_clr_root *last = NULL, *end = snapshot->roots + snapshot->root_count;
    gcd_node group = ROOT;
    ep_id_map in_methods = {0};
    for (const gcd_clr_root *root = snapshot->roots; root < end; root++)
        if (root->kind == GCD_CLR_ROOT_STACK && is_named(&snapshot->frames[root->frame]))
            have_memory(roots, ep_id_map_add(&in_methods, root->address, 0) != NULL);
    for (const gcd_clr_root *root = snapshot->roots; root < end && !roots->failed; root++) {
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

static char *static_name(const char *type, const char *field)
{
    ep_buffer name = {0};
    ep_buffer_printf(&name, GCD_STATIC_PREFIX "%.4096s.%.4096s]", type, field);
    char *cut = ep_buffer_take_string(&name), *valid = cut ? ep_text_copy(ep_text_of(cut)) : NULL;
    free(cut);
    return valid;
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
    char *name = static_name(owner ? owner : held, variable->name),
         *stock = static_name(held, variable->raw_name);
    if (have_memory(roots, name && stock)) {
        bool has_stock_name = !per_thread && !gcd_clr_type_argument(objects->clr, variable->owner, 0);
        gcd_type type = {.name = name,
                         .stock_name = has_stock_name && strcmp(name, stock) != 0 ? stock : NULL,
                         .root = per_thread ? GCD_ROOT_THREAD_STATIC : GCD_ROOT_STATIC,
                         .owner = (char *)owner,
                         .field = (char *)variable->name};
        gcd_node parent = named_group(roots, ROOT, per_thread ? "[thread static vars]" : "[static vars]",
                                      (gcd_root_kind)type.root);
        add_edge(roots, (gcd_root_edge){.from = group_of(roots, parent, type), .address = variable->object});
    }
    free(name);
    free(stock);
}

/* A static of a collectible type is no root. It names the edge from the array that holds it. */
static void add_collectible_static(rooting *roots, const gcd_clr_static *variable)
{
    gcd_naming *naming = roots->naming;
    const char *owner = gcd_clr_type_name(roots->objects->clr, variable->owner);
    ep_buffer text = {0};
    ep_buffer_printf(&text, "static %s%s%s", owner ? owner : "", owner ? "." : "", variable->name);
    char *name = ep_buffer_take_string(&text);
    uint32_t index = name ? gcd_type_table_add(&naming->fields, name, NULL, GCD_TYPE_MADE_UP) : GCD_NO_TYPE;
    have_memory(roots, index != GCD_NO_TYPE && ep_id_map_add(&naming->static_fields, variable->slot,
                                                             GCD_FIRST_NAMED_FIELD + index));
    free(name);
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
    rooting roots = {.naming = naming, .objects = objects, .error = error};
    named_group(&roots, GCD_NO_NODE, "[.NET Roots]", GCD_ROOT_OTHER);
    named_group(&roots, ROOT, "[static vars]", GCD_ROOT_STATIC);
    named_group(&roots, ROOT, "[COM/WinRT Objects]", GCD_ROOT_OTHER);
    add_roots(&roots);
    for (size_t i = 0; i < objects->snapshot->static_count && !roots.failed; i++) {
        const gcd_clr_static *variable = &objects->snapshot->statics[i];
        const uint8_t *object = gcd_live_object(objects, variable->object);
        if (!object || !variable->name || !variable->raw_name)
            continue;
        if (!variable->owner->is_collectible)
            add_static(&roots, variable, object);
        else if (objects->options->fields)
            add_collectible_static(&roots, variable);
    }
    ep_id_map_free(&roots.groups);
    if (!roots.failed)
        sort_edges(naming);
    return !roots.failed;
}
