#include <stdlib.h>

#include "gcdump/analysis/compare/series.h"
#include "gcdump/analysis/leaks/leaks.h"
#include "gcdump/analysis/paths/lookup.h"
#include "gcdump/analysis/paths/paths.h"
#include "gcdump/api/handles.h"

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
    return *findings || ep_fail_memory(gcd_api_error(), "the findings");
}

static bool add_finding(gcdump_findings *findings, gcdump_finding finding, const gcd_path *path)
{
    gcdump_step *steps = calloc(path->step_count, sizeof *steps);
    if (!steps)
        return ep_fail_memory(gcd_api_error(), "a path");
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
    return gcd_api_failure();
}

gcdump_status gcdump_find_paths(const gcdump_heap *heap, const char *type, gcdump_findings **paths)
{
    *paths = NULL;
    if (!type)
        return conclude(ep_fail(gcd_api_error(), EP_E_ARGUMENT, "the name of the type is NULL"), paths);
    gcd_paths found = {0};
    bool *types = gcd_find_types(&heap->dump.graph, type, gcd_api_error());
    bool ok =
        types &&
        gcd_paths_find(&heap->dump.graph, &(gcd_paths_query){.types = types}, &found, gcd_api_error()) &&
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
    return *history || ep_fail_memory(gcd_api_error(), "a history") ? GCDUMP_OK : gcd_api_failure();
}

gcdump_status gcdump_history_add(gcdump_history *history, const gcdump_heap *heap)
{
    gcd_heap view = gcd_heap_view(&heap->dump);
    bool ok = gcd_series_add(&history->series, &view, "a dump", GCD_SUMMARY_FULL, NULL, gcd_api_error());
    gcd_heap_drop_indexes(&view);
    return ok ? GCDUMP_OK : gcd_api_failure();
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
                        &leaks, gcd_api_error()) ||
        !new_findings(leaks.suspect_count, suspects)) {
        gcd_leaks_free(&leaks);
        return gcd_api_failure();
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
