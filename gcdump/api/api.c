/* The public library, <gcdump/gcdump.h>. */
#include <stdlib.h>

#include "gcdump/analysis/compare/series.h"
#include "gcdump/analysis/dominators/census.h"
#include "gcdump/analysis/dominators/dominators.h"
#include "gcdump/analysis/leaks/leaks.h"
#include "gcdump/analysis/paths/lookup.h"
#include "gcdump/analysis/paths/paths.h"
#include "gcdump/gcdump.h"
#include "gcdump/heap/large_array.h"
#include "gcdump/sources/load.h"

struct gcdump_heap {
    gcd_heap dump;
    /* Both are built on opening, so that threads may share the handle. */
    const gcd_dominators *dominators;
    const gcd_node_dominators *by_node;
    gcdump_totals totals;
    gcdump_type *types;
};

static _Thread_local ep_error last_error;

/* Where the calling thread's failures go. */
static ep_error *api_error(void)
{
    return &last_error;
}

/* The status for the failure that is there. */
static gcdump_status api_failure(void)
{
    switch (last_error.status) {
    case EP_E_MEMORY:
        return GCDUMP_E_MEMORY;
    case EP_E_SYSTEM:
        return GCDUMP_E_SYSTEM;
    case EP_E_NOT_FOUND:
        return GCDUMP_E_NOT_FOUND;
    case EP_E_ARGUMENT:
        return GCDUMP_E_ARGUMENT;
    default:
        return GCDUMP_E_INPUT;
    }
}

const char *gcdump_last_error(void)
{
    return last_error.message;
}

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
    if (open_heap(path, *heap, api_error()))
        return GCDUMP_OK;
    gcdump_heap_free(*heap);
    *heap = NULL;
    return api_failure();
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

struct gcdump_history {
    gcd_series series;
};

typedef struct entry {
    gcdump_finding finding;
    gcdump_step *steps;
} entry;

struct gcdump_findings {
    gcd_leaks leaks; /* Owns the texts of suspects. */
    size_t count;
    entry entries[];
};

static bool new_findings(size_t capacity, gcdump_findings **findings)
{
    *findings = calloc(1, sizeof **findings + capacity * sizeof(entry));
    return *findings || ep_fail_memory(api_error(), "the findings");
}

static bool add_finding(gcdump_findings *findings, gcdump_finding finding, const gcd_path *path)
{
    gcdump_step *steps = calloc(path->step_count, sizeof *steps);
    if (!steps)
        return ep_fail_memory(api_error(), "a path");
    for (size_t i = 0; i < path->step_count; i++)
        steps[i] = (gcdump_step){path->steps[i].type, path->steps[i].field, path->steps[i].count,
                                 path->steps[i].chain};
    finding.step_count = path->step_count;
    findings->entries[findings->count++] = (entry){finding, steps};
    return true;
}

static gcdump_status conclude(bool ok, gcdump_findings **findings)
{
    if (ok)
        return GCDUMP_OK;
    gcdump_findings_free(*findings);
    *findings = NULL;
    return api_failure();
}

gcdump_status gcdump_find_paths(const gcdump_heap *heap, const char *type, gcdump_findings **paths)
{
    *paths = NULL;
    if (!type)
        return conclude(ep_fail(api_error(), EP_E_ARGUMENT, "the name of the type is NULL"), paths);
    gcd_paths found = {0};
    bool *types = gcd_find_types(&heap->dump.graph, type, api_error());
    bool ok = types &&
              gcd_paths_find(&heap->dump.graph, &(gcd_paths_query){.types = types}, &found, api_error()) &&
              new_findings(found.path_count, paths);
    for (const gcd_merged_path *one = found.paths; ok && one < found.paths + found.path_count; one++) {
        const char *name = one->path.steps[one->path.step_count - 1].type;
        ok = add_finding(*paths, (gcdump_finding){.type = name, .count = one->count, .bytes = one->bytes},
                         &one->path);
    }
    gcd_paths_free(&found);
    free(types);
    return conclude(ok, paths);
}

gcdump_status gcdump_history_new(gcdump_history **history)
{
    *history = calloc(1, sizeof **history);
    return *history || ep_fail_memory(api_error(), "a history") ? GCDUMP_OK : api_failure();
}

gcdump_status gcdump_history_add(gcdump_history *history, const gcdump_heap *heap)
{
    gcd_heap view = gcd_heap_view(&heap->dump);
    bool ok = gcd_series_add(&history->series, &view, "a dump", GCD_SUMMARY_FULL, NULL, api_error());
    gcd_heap_drop_indexes(&view);
    return ok ? GCDUMP_OK : api_failure();
}

void gcdump_history_free(gcdump_history *history)
{
    if (history)
        gcd_series_free(&history->series);
    free(history);
}

static gcdump_finding finding_of(const gcd_suspect *suspect)
{
    const gcd_pattern *pattern = suspect->pattern;
    return (gcdump_finding){
        .type = suspect->type->name,
        .count = suspect->count,
        .bytes = suspect->retained,
        .growth = suspect->growth,
        .pattern = pattern ? pattern->name : NULL,
        .advice = !pattern          ? NULL
                  : pattern->advice ? pattern->advice
                                    : "",
        .held_by = suspect->held_by,
        .confidence = gcd_confidence_name(suspect->confidence),
        .method = suspect->method,
    };
}

gcdump_status gcdump_find_leaks(const gcdump_history *history, gcdump_findings **suspects)
{
    *suspects = NULL;
    gcd_leaks leaks = {0};
    const gcd_series *series = &history->series;
    size_t first = series->count;
    while (first > 0 && gcd_may_be_one_process(&series->dumps[first - 1].facts.process,
                                               &series->dumps[series->count - 1].facts.process))
        first--;
    if (!gcd_leaks_find(first ? &series->summaries[first] : series->summaries, series->count - first, NULL,
                        &leaks, api_error()) ||
        !new_findings(leaks.suspect_count, suspects)) {
        gcd_leaks_free(&leaks);
        return api_failure();
    }
    (*suspects)->leaks = leaks;
    bool ok = true;
    for (size_t i = 0; ok && i < leaks.suspect_count; i++)
        ok = add_finding(*suspects, finding_of(&leaks.suspects[i]), &leaks.suspects[i].path);
    return conclude(ok, suspects);
}

const gcdump_finding *gcdump_finding_at(const gcdump_findings *findings, size_t index)
{
    return index < findings->count ? &findings->entries[index].finding : NULL;
}

const gcdump_step *gcdump_step_at(const gcdump_findings *findings, size_t index, size_t step)
{
    const gcdump_finding *finding = gcdump_finding_at(findings, index);
    return finding && step < finding->step_count ? &findings->entries[index].steps[step] : NULL;
}

void gcdump_findings_free(gcdump_findings *findings)
{
    for (size_t i = 0; findings && i < findings->count; i++)
        free(findings->entries[i].steps);
    if (findings)
        gcd_leaks_free(&findings->leaks);
    free(findings);
}
