#include "gcdump/report/query/view.h"

#include <stdlib.h>

#include "gcdump/heap/large_array.h"

gcd_sql_view gcd_view_of(gcd_heap *heap)
{
    const gcd_columns *columns = &heap->graph.columns;
    return (gcd_sql_view){.heap = heap,
                          .graph = &heap->graph,
                          .generations = gcd_find_byte_column(columns, GCD_COLUMN_GENERATION),
                          .samples = gcd_find_text_column(columns, GCD_COLUMN_VALUE),
                          .methods = gcd_find_text_column(columns, GCD_COLUMN_METHOD)};
}

static bool find_dominators(gcd_sql_view *view)
{
    view->dominators = gcd_heap_dominators(view->heap, NULL);
    view->by_node = view->dominators ? gcd_heap_node_dominators(view->heap, NULL) : NULL;
    return view->by_node != NULL;
}

static bool find_retention(gcd_sql_view *view)
{
    const gcd_dominators *dominators = gcd_heap_dominators(view->heap, NULL);
    return dominators && gcd_census_build(view->graph, dominators, &view->retention, NULL);
}

static int compare_names(const void *left, const void *right, void *types)
{
    const gcd_type *all = types;
    return strcmp(all[*(const uint32_t *)left].name, all[*(const uint32_t *)right].name);
}

static bool find_instances(gcd_sql_view *view)
{
    const gcd_graph *graph = view->graph;
    view->instances = gcd_heap_instances(view->heap, NULL);
    view->types_by_name = view->instances ? gcd_large_array(graph->type_count, sizeof(uint32_t)) : NULL;
    if (!view->types_by_name)
        return false;
    for (uint32_t type = 0; type < graph->type_count; type++)
        if (graph->types[type].kind == GCD_TYPE_OBJECT)
            view->types_by_name[view->object_type_count++] = type;
    qsort_r(view->types_by_name, view->object_type_count, sizeof(uint32_t), compare_names, graph->types);
    return true;
}

static bool find_roots(gcd_sql_view *view)
{
    const gcd_graph *graph = view->graph;
    size_t capacity = 0;
    uint32_t *edges = NULL, count = 0;
    bool ok = ep_array_reserve(&edges, &capacity, 1, sizeof *edges);
    for (gcd_node node = 0; ok && node < graph->node_count; node++) {
        if (gcd_node_type(graph, node)->kind != GCD_TYPE_MADE_UP)
            continue;
        for (uint32_t edge = graph->first_edge[node]; ok && edge < graph->first_edge[node + 1]; edge++)
            if ((ok = ep_array_reserve(&edges, &capacity, (size_t)count + 1, sizeof *edges)))
                edges[count++] = edge;
    }
    if (!ok) {
        free(edges);
        return false;
    }
    view->root_edges = edges;
    view->root_edge_count = count;
    return true;
}

/* A damaged record reads as none. */
static bool read_native(gcd_sql_view *view)
{
    ep_error error;
    view->has_read_native =
        gcd_native_read(view->graph, &view->native, &error) || error.status != EP_E_MEMORY;
    return view->has_read_native;
}

bool gcd_view_prepare(gcd_sql_view *view, unsigned needs)
{
    gcd_heap *heap = view->heap;
    return (!(needs & GCD_NEEDS_DOMINATORS) || view->by_node || find_dominators(view)) &&
           (!(needs & GCD_NEEDS_TOTALS) || view->totals.types ||
            gcd_census_build(view->graph, NULL, &view->totals, NULL)) &&
           (!(needs & GCD_NEEDS_RETENTION) || view->retention.types || find_retention(view)) &&
           (!(needs & GCD_NEEDS_INSTANCES) || view->types_by_name || find_instances(view)) &&
           (!(needs & GCD_NEEDS_REFERRERS) || (view->referrers = gcd_heap_referrers(heap, NULL))) &&
           (!(needs & GCD_NEEDS_ADDRESSES) || !view->graph->addresses ||
            (view->addresses = gcd_heap_addresses(heap, NULL))) &&
           (!(needs & GCD_NEEDS_ROOTS) || view->root_edges || find_roots(view)) &&
           (!(needs & GCD_NEEDS_NATIVE) || view->has_read_native || read_native(view)) &&
           (!(needs & GCD_NEEDS_PARTS) || view->parts || (view->parts = gcd_break_down(heap)));
}

void gcd_view_free(gcd_sql_view *view)
{
    free(view->types_by_name);
    free(view->root_edges);
    free(view->parts);
    ep_id_map_free(&view->versions);
    ep_buffer_free(&view->text);
    gcd_native_free(&view->native);
    gcd_census_free(&view->totals);
    gcd_census_free(&view->retention);
    *view = (gcd_sql_view){0};
}
