/* A heap as flat arrays. Nodes are the real objects and the made-up nodes that group the roots. */
#ifndef GCD_GRAPH_H
#define GCD_GRAPH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "eventpipe/base/id_map.h"
#include "gcdump/heap/columns.h"
#include "gcdump/heap/type.h"

typedef uint32_t gcd_node;
#define GCD_NO_NODE UINT32_MAX

/* A size of GCD_LARGE_SIZE or more is kept in large_sizes. */
#define GCD_LARGE_SIZE UINT32_MAX

/* Field 0 is "not known". Field 1 marks the edge from a weak table's key to its value. */
#define GCD_FIELD_NONE 0U
#define GCD_FIELD_WEAK_TABLE 1U
#define GCD_FIRST_NAMED_FIELD 2U

/* Every index in a loaded graph has been checked. */
typedef struct gcd_graph {
    uint32_t node_count, edge_count, type_count, field_count;
    gcd_node root;

    uint32_t *node_types;
    uint32_t *node_sizes;
    ep_id_map large_sizes; /* By node. */
    uint32_t *first_edge;  /* node_count + 1 entries: node n owns edges first_edge[n] to first_edge[n + 1]. */
    gcd_node *edge_targets;
    uint64_t *addresses; /* NULL unless asked for. */

    /* Read through gcd_edge_field. Either table may be absent. */
    uint32_t *edge_fields;      /* NULL unless asked for and the dump has field names. */
    ep_id_map weak_table_edges; /* A set of edges. */
    char **field_names;         /* field_count entries, 2 at least. */

    gcd_type *types;
    /* Only for a sampled dump, otherwise NULL: how many objects one node stands for. By type it is the
     * mean over the type's nodes, since each size band was thinned at its own rate. */
    float *multipliers, *node_multipliers;
    gcd_columns columns;
    bool is_64_bit;
    bool is_of_other_runtime; /* By its facts it is no kind of .NET. Only .NET's tools leave that unsaid. */
} gcd_graph;

static inline uint64_t gcd_true_size(uint32_t size, const ep_id_map *large_sizes, gcd_node node)
{
    const uint64_t *large = size == GCD_LARGE_SIZE ? ep_id_map_find(large_sizes, node) : NULL;
    return large ? *large : size;
}

static inline uint64_t gcd_node_size(const gcd_graph *graph, gcd_node node)
{
    return gcd_true_size(graph->node_sizes[node], &graph->large_sizes, node);
}

/* The bytes that a node stands for, which differ from its size only in a sampled dump. */
static inline uint64_t gcd_node_bytes(const gcd_graph *graph, gcd_node node)
{
    uint64_t size = gcd_node_size(graph, node);
    if (!graph->multipliers)
        return size;
    const float *by_node = graph->node_multipliers;
    float multiplier = by_node ? by_node[node] : graph->multipliers[graph->node_types[node]];
    return (uint64_t)((double)size * multiplier + 0.5);
}

static inline const gcd_type *gcd_node_type(const gcd_graph *graph, gcd_node node)
{
    return &graph->types[graph->node_types[node]];
}

static inline bool gcd_node_is_object(const gcd_graph *graph, gcd_node node)
{
    return gcd_node_type(graph, node)->kind == GCD_TYPE_OBJECT;
}

/* An index into field_names. */
static inline uint32_t gcd_edge_field(const gcd_graph *graph, uint32_t edge)
{
    uint32_t field = graph->edge_fields ? graph->edge_fields[edge] : GCD_FIELD_NONE;
    return field == GCD_FIELD_NONE && ep_id_map_find(&graph->weak_table_edges, edge) ? GCD_FIELD_WEAK_TABLE
                                                                                     : field;
}

/* gcc drops a call that only prefetches, unless it is inlined first. */
static inline __attribute__((always_inline)) void gcd_prefetch_edge(const gcd_graph *graph, uint32_t edge)
{
    __builtin_prefetch(&graph->edge_targets[edge]);
    if (graph->edge_fields)
        __builtin_prefetch(&graph->edge_fields[edge]);
}

/* For a breadth-first search that has `count` nodes waiting: fetches the edges of those that come soon. */
static inline __attribute__((always_inline)) void gcd_prefetch_queue(const gcd_graph *graph,
                                                                     const gcd_node *waiting, size_t count)
{
    const size_t look_ahead = 64;
    if (count <= look_ahead)
        return;
    __builtin_prefetch(&graph->first_edge[waiting[look_ahead]]);
    gcd_prefetch_edge(graph, graph->first_edge[waiting[look_ahead / 2]]);
}

/* For those who fill a graph. Each sets the count and zeroes the new arrays; false is out of
 * memory, after which the graph can only be freed. */
bool gcd_graph_allocate_nodes(gcd_graph *graph, uint32_t count, bool with_addresses);
bool gcd_graph_allocate_edges(gcd_graph *graph, uint32_t count, bool with_fields);
/* The fixed fields get their names, and `named_count` entries after them are NULL. */
bool gcd_graph_allocate_field_names(gcd_graph *graph, uint32_t named_count);
/* The same, with the names in one buffer, each ending in a NUL. */
bool gcd_graph_set_field_names(gcd_graph *graph, const ep_buffer *names);

static inline bool gcd_graph_set_size(gcd_graph *graph, gcd_node node, uint64_t size)
{
    graph->node_sizes[node] = size < GCD_LARGE_SIZE ? (uint32_t)size : GCD_LARGE_SIZE;
    return size < GCD_LARGE_SIZE || ep_id_map_add(&graph->large_sizes, node, size);
}

/* Leaves the nodes, with their types, sizes, addresses and columns. Nothing may follow an edge afterwards. */
void gcd_graph_free_edges(gcd_graph *graph);
/* Frees all that the graph points to, and zeroes it. */
void gcd_graph_free(gcd_graph *graph);

#endif
