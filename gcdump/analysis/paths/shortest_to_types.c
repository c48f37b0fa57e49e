/* Merges the shortest paths of single nodes into type paths. */
#include "gcdump/analysis/paths/shortest.h"
#include "gcdump/heap/bits.h"

#define LOOK_AHEAD 48

/* Where a static's class is not known, statics of one name and type share a root. Its edges tell them apart.
 */
static unsigned sibling_of(const gcd_graph *graph, gcd_node root, gcd_node node)
{
    const gcd_type *type = gcd_node_type(graph, root);
    uint32_t first = graph->first_edge[root], count = graph->first_edge[root + 1] - first;
    if (type->root != GCD_ROOT_STATIC || !type->field || type->owner || count > GCD_MAX_SIBLINGS)
        return 0;
    unsigned sibling = 0;
    while (sibling + 1 < count && graph->edge_targets[first + sibling] != node)
        sibling++;
    return sibling;
}

void gcd_shortest_to_type_paths(const gcd_graph *graph, gcd_shortest *shortest, const uint64_t *wanted,
                                gcd_type_path_builder *builder)
{
    uint32_t *type_paths = shortest->holders;
    gcd_join_type_path(builder, 0, graph, graph->root);
    for (uint32_t rank = 1; rank < shortest->count; rank++) {
        if (wanted && !gcd_bits_has(wanted, rank))
            continue;
        if (shortest->count - rank > LOOK_AHEAD) {
            __builtin_prefetch(&graph->node_types[shortest->nodes[rank + LOOK_AHEAD]]);
            __builtin_prefetch(&graph->node_sizes[shortest->nodes[rank + LOOK_AHEAD]]);
        }
        gcd_node node = shortest->nodes[rank];
        uint32_t holder = shortest->holders[rank],
                 label = shortest->fields ? shortest->fields[rank] : GCD_FIELD_NONE;
        if (holder < shortest->group_count)
            label = gcd_sibling_label(label, sibling_of(graph, shortest->nodes[holder], node));
        type_paths[rank] = gcd_type_path_step(builder, type_paths[holder], graph->node_types[node], label);
        gcd_join_type_path(builder, type_paths[rank], graph, node);
        gcd_type_path *path = &builder->items[type_paths[rank]];
        const uint64_t *singleton = path->figures.count <= GCD_MAX_CONTAINERS
                                        ? ep_id_map_find(&shortest->singletons.nodes, node)
                                        : NULL;
        if (singleton && *singleton)
            path->singleton = (uint8_t)*singleton;
    }
}

uint32_t gcd_type_path_unreached(const gcd_graph *graph, gcd_node node, gcd_type_path_builder *builder)
{
    uint32_t group = gcd_type_path_child(builder, 0, GCD_TYPE_UNREACHED, GCD_FIELD_NONE);
    uint32_t type_path = gcd_type_path_child(builder, group, graph->node_types[node], GCD_FIELD_NONE);
    gcd_join_type_path(builder, type_path, graph, node);
    return type_path;
}

gcd_type_paths gcd_finish_type_paths(const gcd_graph *graph, gcd_type_path_builder *builder)
{
    for (gcd_type_path *type_path = builder->items; type_path < builder->items + builder->count; type_path++)
        if (type_path->type < GCD_TYPE_ELIDED)
            type_path->figures.count = gcd_objects_of(graph, type_path->type, type_path->figures.count);
    return (gcd_type_paths){builder->items, builder->count, graph->types, graph->field_names,
                            graph->edge_fields != NULL};
}
