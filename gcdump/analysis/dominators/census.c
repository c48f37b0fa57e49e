#include "gcdump/analysis/dominators/census.h"

#include <stdlib.h>
#include <string.h>

#include "gcdump/base/pipeline.h"
#include "gcdump/base/shorten.h"
#include "gcdump/heap/large_array.h"

static bool add_retention(const gcd_graph *graph, const gcd_dominators *dominators, gcd_census *census)
{
    uint64_t *retained = gcd_retained_by_group(dominators, graph->node_types, graph->type_count);
    if (!retained)
        return false;
    for (uint32_t type = 0; type < graph->type_count; type++)
        census->types[type].retained = graph->types[type].kind == GCD_TYPE_OBJECT ? retained[type] : 0;
    free(retained);

    double unreached = 0;
    for (uint32_t place = dominators->reached_count; place < dominators->count; place++) {
        gcd_node node = dominators->nodes[place];
        if (!gcd_node_is_object(graph, node))
            continue;
        unreached += gcd_node_weight(graph, node);
        census->unreached_bytes += dominators->retained[place];
    }
    census->unreached_objects = (uint64_t)(unreached + 0.5);
    return true;
}

typedef struct counting {
    const gcd_graph *graph;
    gcd_census *census;
} counting;

static void count_objects(void *context)
{
    const gcd_graph *graph = ((counting *)context)->graph;
    gcd_census *census = ((counting *)context)->census;
    gcd_figures *types = census->types;
    for (gcd_node node = 0; node < graph->node_count; node++) {
        types[graph->node_types[node]].count++;
        types[graph->node_types[node]].bytes += gcd_node_bytes(graph, node);
    }
    for (uint32_t type = 0; type < graph->type_count; type++) {
        if (graph->types[type].kind != GCD_TYPE_OBJECT)
            types[type] = (gcd_figures){0};
        types[type].count = gcd_objects_of(graph, type, types[type].count);
        census->objects += types[type].count;
        census->bytes += types[type].bytes;
    }
}

static bool fail_census(gcd_census *census, ep_error *error)
{
    gcd_census_free(census);
    return ep_fail_memory(error, "the totals by type");
}

bool gcd_census_build(const gcd_graph *graph, const gcd_dominators *dominators, gcd_census *census,
                      ep_error *error)
{
    *census = (gcd_census){.types = gcd_large_array(graph->type_count, sizeof(gcd_figures))};
    if (census->types)
        count_objects(&(counting){graph, census});
    return (census->types && (!dominators || add_retention(graph, dominators, census))) ||
           fail_census(census, error);
}

bool gcd_census_replace_edges(gcd_graph *graph, gcd_census *census, ep_error *error)
{
    *census = (gcd_census){.types = gcd_large_array(graph->type_count, sizeof(gcd_figures))};
    if (!census->types)
        return fail_census(census, error);
    counting job = {graph, census};
    gcd_side_task task;
    gcd_dominators dominators;
    gcd_side_task_start(&task, count_objects, &job);
    bool ok = gcd_dominators_replace_edges(graph, &dominators, NULL);
    gcd_side_task_finish(&task);
    ok = ok && add_retention(graph, &dominators, census);
    gcd_dominators_free(&dominators);
    return ok || fail_census(census, error);
}

void gcd_census_free(gcd_census *census)
{
    free(census->types);
    *census = (gcd_census){0};
}

uint64_t gcd_figure_for(const gcd_figures *figures, gcd_order order)
{
    switch (order) {
    case GCD_BY_BYTES:
        return figures->bytes;
    case GCD_BY_RETAINED:
        return figures->retained;
    case GCD_BY_COUNT:
        return figures->count;
    default:
        return 0;
    }
}

bool gcd_type_passes(const gcd_type *type, const gcd_type_filter *filter)
{
    return !filter ||
           ((!filter->name || strcasestr(type->name, filter->name) ||
             strcasestr(gcd_stock_name(type), filter->name) || gcd_is_short_form(type->name, filter->name)) &&
            (!filter->module || strcasestr(type->module, filter->module)));
}

typedef struct ranking {
    const gcd_graph *graph;
    const gcd_census *census;
    gcd_order order;
} ranking;

static int compare_types(const void *left, const void *right, void *context)
{
    const ranking *by = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    uint64_t figure_a = gcd_figure_for(&by->census->types[a], by->order);
    uint64_t figure_b = gcd_figure_for(&by->census->types[b], by->order);
    if (figure_a != figure_b)
        return figure_a > figure_b ? -1 : 1;
    int names = strcmp(by->graph->types[a].name, by->graph->types[b].name);
    return names ? names : strcmp(by->graph->types[a].module, by->graph->types[b].module);
}

uint32_t *gcd_census_rank(const gcd_graph *graph, const gcd_census *census, const gcd_type_filter *filter,
                          gcd_order order, size_t *count, ep_error *error)
{
    *count = 0;
    uint32_t *ranked = gcd_large_array(graph->type_count, sizeof *ranked);
    if (!ranked) {
        ep_error_set(error, EP_E_MEMORY, "out of memory for the list of types");
        return NULL;
    }
    for (uint32_t type = 0; type < graph->type_count; type++)
        if (census->types[type].count > 0 && gcd_type_passes(&graph->types[type], filter))
            ranked[(*count)++] = type;
    qsort_r(ranked, *count, sizeof *ranked, compare_types, &(ranking){graph, census, order});
    return ranked;
}
