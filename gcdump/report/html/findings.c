#include "gcdump/report/html/findings.h"

#include <stdlib.h>

/* The tree is built somewhat finer than a page can hold, and thinned when it is written. */
#define TREE_DEPTH 48
#define TREE_CHILDREN 400
#define TREE_RESOLUTION 1000000

static bool align_paths(gcd_findings *findings, ep_error *error)
{
    const gcd_series *series = findings->series;
    if (series->count == 1)
        return true;
    const gcd_summary **summaries = calloc(series->count, sizeof(gcd_summary *));
    for (size_t i = 0; summaries && i < series->count; i++)
        summaries[i] = &series->summaries[i];
    bool aligned = summaries && gcd_align(summaries, series->count, GCD_MATCH_EXACTLY, &findings->aligned);
    free((void *)summaries);
    return aligned || ep_fail_memory(error, "the changes by path");
}

static bool study_retention(gcd_findings *findings, ep_error *error)
{
    const gcd_graph *graph = &findings->heap->graph;
    gcd_tree_options options = {.max_depth = TREE_DEPTH,
                                .max_children = TREE_CHILDREN,
                                .min_retained = findings->heap->facts.totals.bytes / TREE_RESOLUTION,
                                .with_fields = true};
    const gcd_dominators *dominators = gcd_heap_dominators(findings->heap, error);
    return dominators && gcd_tree_build(graph, dominators, &options, &findings->tree, error) &&
           gcd_async_stacks_find(graph, dominators, &findings->stacks, error);
}

static bool study_types(gcd_findings *findings, ep_error *error)
{
    if (!gcd_listing_build(findings->series, GCD_HTML_MAX_TYPES, &findings->listing, error))
        return false;
    findings->contents = gcd_type_contents_find(&findings->heap->graph, &findings->listing);
    if (!findings->contents)
        return ep_fail_memory(error, "the report's types");
    findings->neighbours = gcd_neighbours_find(findings->heap, &findings->listing, error);
    return findings->neighbours != NULL;
}

static bool read_duplicates(gcd_findings *findings, ep_error *error)
{
    ep_error reason;
    if (gcd_duplicates_stored(&findings->heap->graph.columns, &findings->duplicates, &reason))
        return true;
    findings->duplicates = (gcd_duplicates){0};
    /* A damaged attachment is no reason to withhold the rest of the report. */
    return reason.status != EP_E_MEMORY || ep_fail_memory(error, "the duplicated strings");
}

bool gcd_findings_gather(const gcd_fleet *fleet, const gcd_series *series, gcd_heap *last,
                         const gcd_leaks_options *options, gcd_findings *findings, ep_error *error)
{
    *findings = (gcd_findings){.fleet = fleet,
                               .series = series,
                               .summary = &series->summaries[series->count - 1],
                               .heap = last,
                               .options = *options};
    return (fleet->count == 1 ||
            gcd_leaks_find(series->summaries, series->count, options, &findings->own_leaks, error)) &&
           align_paths(findings, error) && study_retention(findings, error) && study_types(findings, error) &&
           read_duplicates(findings, error);
}

void gcd_findings_free(gcd_findings *findings)
{
    free(findings->neighbours);
    free(findings->contents);
    gcd_listing_free(&findings->listing);
    gcd_duplicates_free(&findings->duplicates);
    gcd_async_stacks_free(&findings->stacks);
    gcd_tree_free(&findings->tree);
    gcd_alignment_free(&findings->aligned);
    gcd_leaks_free(&findings->own_leaks);
    *findings = (gcd_findings){0};
}
