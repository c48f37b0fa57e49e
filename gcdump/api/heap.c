#include <stdlib.h>

#include "gcdump/analysis/dominators/census.h"
#include "gcdump/api/handles.h"
#include "gcdump/heap/large_array.h"

static gcdump_completeness completeness_of(const gcd_verdict *verdict)
{
    if (verdict->completeness == GCD_COMPLETENESS_UNKNOWN)
        return GCDUMP_CANNOT_TELL;
    return verdict->completeness == GCD_COMPLETE ? GCDUMP_COMPLETE : GCDUMP_INCOMPLETE;
}

static bool count_types(gcdump_heap *heap, ep_error *error)
{
    const gcd_graph *graph = &heap->dump.graph;
    gcd_census census;
    heap->types = gcd_large_array(graph->type_count, sizeof *heap->types);
    if (!heap->types)
        return ep_fail_memory(error, "the list of types");
    if (!gcd_census_build(graph, heap->dominators, &census, error))
        return false;
    for (uint32_t i = 0; i < graph->type_count; i++) {
        const gcd_type *type = &graph->types[i];
        const gcd_figures *figures = &census.types[i];
        heap->types[i] = (gcdump_type){type->name,     type->module,      figures->count,
                                       figures->bytes, figures->retained, type->kind == GCD_TYPE_OBJECT,
                                       type->owner,    type->field};
    }
    heap->totals = (gcdump_totals){
        .objects = census.objects,
        .bytes = census.bytes,
        .references = heap->dump.facts.totals.references,
        .unreachable_objects = census.unreached_objects,
        .unreachable_bytes = census.unreached_bytes,
        .node_count = graph->node_count,
        .type_count = graph->type_count,
        .root = graph->root,
        .completeness = completeness_of(&heap->dump.facts.verdict),
    };
    gcd_census_free(&census);
    return true;
}

static bool open_heap(const char *path, gcdump_heap *heap, ep_error *error)
{
    if (!path)
        return ep_fail(error, EP_E_ARGUMENT, "the path of the dump is NULL");
    if (!heap)
        return ep_fail_memory(error, "the dump");
    return gcd_heap_load(&heap->dump, path, &(gcd_load_options){.addresses = true, .fields = true}, error) &&
           (heap->dominators = gcd_heap_dominators(&heap->dump, error)) &&
           (heap->by_node = gcd_heap_node_dominators(&heap->dump, error)) && count_types(heap, error);
}

gcdump_status gcdump_heap_open(const char *path, gcdump_heap **heap)
{
    *heap = calloc(1, sizeof **heap);
    if (open_heap(path, *heap, gcd_api_error()))
        return GCDUMP_OK;
    gcdump_heap_free(*heap);
    *heap = NULL;
    return gcd_api_failure();
}

void gcdump_heap_free(gcdump_heap *heap)
{
    if (!heap)
        return;
    gcd_heap_free(&heap->dump);
    free(heap->types);
    free(heap);
}

const gcdump_totals *gcdump_heap_totals(const gcdump_heap *heap)
{
    return &heap->totals;
}

const gcdump_type *gcdump_heap_type(const gcdump_heap *heap, uint32_t type)
{
    return type < heap->totals.type_count ? &heap->types[type] : NULL;
}

static bool has_node(const gcdump_heap *heap, uint32_t node)
{
    return node < heap->totals.node_count;
}

uint32_t gcdump_node_type(const gcdump_heap *heap, uint32_t node)
{
    return has_node(heap, node) ? heap->dump.graph.node_types[node] : GCDUMP_NONE;
}

uint64_t gcdump_node_address(const gcdump_heap *heap, uint32_t node)
{
    return has_node(heap, node) ? heap->dump.graph.addresses[node] : 0;
}

uint64_t gcdump_node_size(const gcdump_heap *heap, uint32_t node)
{
    return has_node(heap, node) ? gcd_node_size(&heap->dump.graph, node) : 0;
}

uint64_t gcdump_node_retained(const gcdump_heap *heap, uint32_t node)
{
    return has_node(heap, node) ? heap->dominators->retained[heap->by_node->places[node]] : 0;
}

_Static_assert(GCDUMP_NONE == GCD_NO_NODE, "a missing dominator is passed on as it is");

uint32_t gcdump_node_dominator(const gcdump_heap *heap, uint32_t node)
{
    return has_node(heap, node) ? heap->by_node->dominators[node] : GCDUMP_NONE;
}

const char *gcdump_node_method(const gcdump_heap *heap, uint32_t node)
{
    return gcd_text_at(gcd_find_text_column(&heap->dump.graph.columns, GCD_COLUMN_METHOD), node);
}

uint32_t gcdump_edge_count(const gcdump_heap *heap, uint32_t node)
{
    const uint32_t *first_edge = heap->dump.graph.first_edge;
    return has_node(heap, node) ? first_edge[node + 1] - first_edge[node] : 0;
}

uint32_t gcdump_edge_target(const gcdump_heap *heap, uint32_t node, uint32_t index)
{
    const gcd_graph *graph = &heap->dump.graph;
    return index < gcdump_edge_count(heap, node) ? graph->edge_targets[graph->first_edge[node] + index]
                                                 : GCDUMP_NONE;
}

const char *gcdump_edge_field(const gcdump_heap *heap, uint32_t node, uint32_t index)
{
    const gcd_graph *graph = &heap->dump.graph;
    if (index >= gcdump_edge_count(heap, node))
        return NULL;
    uint32_t field = gcd_edge_field(graph, graph->first_edge[node] + index);
    return field > GCD_FIELD_WEAK_TABLE ? graph->field_names[field] : NULL;
}
