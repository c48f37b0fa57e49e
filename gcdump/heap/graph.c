/* Who owns a type, a graph and a heap, and the indexes that a heap keeps. */
#include "gcdump/heap/graph.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "eventpipe/base/text.h"
#include "gcdump/heap/heap.h"
#include "gcdump/heap/large_array.h"
#include "gcdump/heap/type.h"

/* What is known of a type. */

static bool copy_text(char **copy, const char *text)
{
    *copy = text ? strdup(text) : NULL;
    return *copy || !text;
}

bool gcd_type_copy(gcd_type *copy, const gcd_type *type)
{
    *copy = *type;
    copy->name = copy->module = copy->stock_name = copy->owner = copy->field = NULL;
    if (copy_text(&copy->name, type->name) && copy_text(&copy->module, type->module ? type->module : "") &&
        copy_text(&copy->stock_name, type->stock_name) && copy_text(&copy->owner, type->owner) &&
        copy_text(&copy->field, type->field))
        return true;
    gcd_type_free(copy);
    return false;
}

void gcd_type_free(gcd_type *type)
{
    free(type->name);
    free(type->module);
    free(type->stock_name);
    free(type->owner);
    free(type->field);
    *type = (gcd_type){0};
}

bool gcd_type_rename(gcd_type *type, const char *name)
{
    char *copy = strdup(name);
    if (!copy)
        return false;
    if (type->stock_name)
        free(type->name);
    else
        type->stock_name = type->name;
    type->name = copy;
    return true;
}

/* A heap as flat arrays. */

bool gcd_graph_allocate_nodes(gcd_graph *graph, uint32_t count, bool with_addresses)
{
    graph->node_count = count;
    graph->node_types = gcd_large_array(count, sizeof *graph->node_types);
    graph->node_sizes = gcd_large_array(count, sizeof *graph->node_sizes);
    graph->first_edge = gcd_large_array((size_t)count + 1, sizeof *graph->first_edge);
    if (with_addresses)
        graph->addresses = gcd_large_array(count, sizeof *graph->addresses);
    return graph->node_types && graph->node_sizes && graph->first_edge &&
           (graph->addresses || !with_addresses);
}

bool gcd_graph_allocate_edges(gcd_graph *graph, uint32_t count, bool with_fields)
{
    graph->edge_count = count;
    graph->edge_targets = gcd_large_array(count, sizeof *graph->edge_targets);
    if (with_fields)
        graph->edge_fields = gcd_large_array(count, sizeof *graph->edge_fields);
    return graph->edge_targets && (graph->edge_fields || !with_fields);
}

bool gcd_graph_allocate_field_names(gcd_graph *graph, uint32_t named_count)
{
    graph->field_count = named_count + GCD_FIRST_NAMED_FIELD;
    graph->field_names = calloc(graph->field_count, sizeof *graph->field_names);
    if (!graph->field_names)
        return false;
    graph->field_names[GCD_FIELD_NONE] = strdup("");
    graph->field_names[GCD_FIELD_WEAK_TABLE] = strdup("[weak table value]");
    return graph->field_names[GCD_FIELD_NONE] && graph->field_names[GCD_FIELD_WEAK_TABLE];
}

bool gcd_graph_set_field_names(gcd_graph *graph, const ep_buffer *names)
{
    uint32_t count = 0;
    for (size_t i = 0; i < names->size; i++)
        count += names->bytes[i] == '\0';
    if (!gcd_graph_allocate_field_names(graph, count))
        return false;
    const char *name = (const char *)names->bytes;
    for (uint32_t i = 0; i < count; i++, name += strlen(name) + 1) {
        graph->field_names[GCD_FIRST_NAMED_FIELD + i] = ep_text_copy(ep_text_of(name));
        if (!graph->field_names[GCD_FIRST_NAMED_FIELD + i])
            return false;
    }
    return true;
}

void gcd_graph_free_edges(gcd_graph *graph)
{
    free(graph->first_edge);
    free(graph->edge_targets);
    free(graph->edge_fields);
    graph->first_edge = graph->edge_targets = graph->edge_fields = NULL;
}

void gcd_graph_free(gcd_graph *graph)
{
    for (uint32_t i = 0; graph->types && i < graph->type_count; i++)
        gcd_type_free(&graph->types[i]);
    for (uint32_t i = 0; graph->field_names && i < graph->field_count; i++)
        free(graph->field_names[i]);
    free(graph->node_types);
    free(graph->node_sizes);
    gcd_graph_free_edges(graph);
    free(graph->addresses);
    free(graph->field_names);
    free(graph->types);
    free(graph->multipliers);
    free(graph->node_multipliers);
    ep_id_map_free(&graph->large_sizes);
    ep_id_map_free(&graph->weak_table_edges);
    gcd_columns_free(&graph->columns);
    *graph = (gcd_graph){0};
}

/* One dump in memory: its graph, its facts, and the indexes that have been asked for so far. */

typedef struct gcd_built_index {
    struct gcd_built_index *earlier;
    const gcd_index_kind *kind;
    alignas(max_align_t) unsigned char index[];
} built_index;

const void *gcd_heap_index(gcd_heap *heap, const gcd_index_kind *kind, ep_error *error)
{
    for (built_index *built = heap->indexes; built; built = built->earlier)
        if (built->kind == kind)
            return built->index;
    built_index *built = calloc(1, sizeof *built + kind->size);
    if (!(built ? kind->build(heap, built->index, error) : ep_fail_memory(error, "an index of the heap"))) {
        free(built);
        return NULL;
    }
    built->kind = kind;
    built->earlier = heap->indexes;
    heap->indexes = built;
    return built->index;
}

/* The latest goes first, since it may borrow from the earlier ones. */
void gcd_heap_drop_indexes(gcd_heap *heap)
{
    while (heap->indexes != heap->shared_indexes) {
        built_index *built = heap->indexes;
        heap->indexes = built->earlier;
        built->kind->free(built->index);
        free(built);
    }
}

void gcd_heap_free(gcd_heap *heap)
{
    gcd_heap_drop_indexes(heap);
    if (heap->objects.close)
        heap->objects.close(heap->objects.context);
    gcd_graph_free(&heap->graph);
    *heap = (gcd_heap){0};
}
