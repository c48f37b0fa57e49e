#include "gcdump/analysis/paths/shortest.h"

#include <stdlib.h>

#include "gcdump/analysis/paths/exclusions.h"
#include "gcdump/analysis/paths/roots.h"
#include "gcdump/analysis/paths/shared_lists.h"
#include "gcdump/heap/bits.h"

#define LOOK_AHEAD 16

typedef struct search {
    const gcd_graph *graph;
    gcd_shortest *result;
    gcd_exclusions exclusions;
    gcd_shared_lists lists; /* Left empty when there are exclusions, which an owner might be among. */
    gcd_root_group *groups; /* They have the first ranks, in this order. */
    uint32_t group_count;
} search;

static inline void reach(gcd_shortest *result, gcd_node node, uint32_t holder)
{
    gcd_bits_add(result->reached, node);
    result->nodes[result->count] = node;
    result->holders[result->count++] = holder;
}

static inline bool is_excluded(search *s, uint32_t rank, uint32_t edge)
{
    if (s->exclusions.text_count == 0)
        return false;
    uint32_t holder = s->result->holders[rank];
    bool held_by_root = holder < s->group_count && s->groups[holder].kind > GCD_ROOT_THREAD_STATIC;
    return gcd_excludes(&s->exclusions, s->result->nodes[rank], edge, held_by_root);
}

static inline void follow_edges(search *s, uint32_t rank)
{
    const gcd_graph *graph = s->graph;
    gcd_shortest *result = s->result;
    gcd_node node = result->nodes[rank];
    for (uint32_t edge = graph->first_edge[node], end = graph->first_edge[node + 1]; edge < end; edge++) {
        gcd_node target = graph->edge_targets[edge];
        if (gcd_bits_has(result->reached, target) || is_excluded(s, rank, edge))
            continue;
        if (result->fields)
            result->fields[result->count] = gcd_edge_field(graph, edge);
        reach(result, target, rank);
    }
}

static void search_from(search *s, gcd_root_kind kind)
{
    const gcd_graph *graph = s->graph;
    gcd_shortest *result = s->result;
    uint32_t rank = result->count;
    for (uint32_t group = 0; group < s->group_count; group++)
        if (s->groups[group].kind == kind)
            follow_edges(s, group);
    for (; rank < result->count; rank++) {
        if (result->count - rank > LOOK_AHEAD) {
            __builtin_prefetch(&graph->first_edge[result->nodes[rank + LOOK_AHEAD]]);
            __builtin_prefetch(&graph->edge_targets[graph->first_edge[result->nodes[rank + LOOK_AHEAD / 2]]]);
        }
        uint32_t first_new = result->count;
        follow_edges(s, rank);
        if (s->lists.nodes && gcd_bits_has(s->lists.nodes, result->nodes[rank]))
            gcd_credit_list_owner(&s->lists, graph, result, rank, first_new);
    }
}

bool gcd_shortest_find(const gcd_graph *graph, const char *const *excluded, size_t excluded_count,
                       gcd_shortest *shortest)
{
    bool has_fields = graph->edge_fields || graph->weak_table_edges.count > 0;
    *shortest = (gcd_shortest){
        .nodes = gcd_large_array(graph->node_count, sizeof(gcd_node)),
        .holders = gcd_large_array(graph->node_count, sizeof(uint32_t)),
        .fields = has_fields ? gcd_large_array(graph->node_count, sizeof(uint32_t)) : NULL,
        .reached = gcd_bits_new(graph->node_count),
    };
    search s = {graph, shortest,
                .exclusions = {.graph = graph, .texts = excluded, .text_count = excluded_count}};
    if (excluded_count == 0)
        gcd_shared_lists_find(graph, &s.lists);
    s.groups = gcd_root_groups(graph, &s.group_count);
    bool ok = s.groups && shortest->nodes && shortest->holders && shortest->reached &&
              (shortest->fields || !has_fields);
    for (uint32_t group = 0; ok && group < s.group_count; group++)
        reach(shortest, s.groups[group].node, s.groups[group].parent);
    for (gcd_root_kind kind = 0; ok && kind < GCD_ROOT_NONE; kind++)
        search_from(&s, kind);
    shortest->excluded_any = s.exclusions.matched;
    free(s.groups);
    gcd_exclusions_free(&s.exclusions);
    gcd_shared_lists_free(&s.lists);
    return ok && !s.exclusions.failed && !s.lists.failed;
}

void gcd_shortest_free(gcd_shortest *shortest)
{
    free(shortest->nodes);
    free(shortest->holders);
    free(shortest->fields);
    free(shortest->reached);
    *shortest = (gcd_shortest){0};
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
        uint32_t field = shortest->fields ? shortest->fields[rank] : GCD_FIELD_NONE;
        type_paths[rank] =
            gcd_type_path_step(builder, type_paths[shortest->holders[rank]], graph->node_types[node], field);
        gcd_join_type_path(builder, type_paths[rank], graph, node);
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
