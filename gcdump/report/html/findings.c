#include "gcdump/report/html/findings.h"

#include <stdlib.h>

#include "gcdump/report/overview.h"

/* The tree is built somewhat finer than a page can hold, and thinned when it is written. */
#define TREE_DEPTH 48
#define TREE_CHILDREN 400
#define TREE_RESOLUTION 1000000

static bool load(gcd_findings *findings, size_t index, const gcd_load_options *options, ep_error *error)
{
    gcd_html_dump *dump = &findings->dumps[index];
    gcd_heap_free(&findings->last);
    if (!gcd_heap_load(&findings->last, dump->path, options, error))
        return false;
    dump->facts = findings->last.facts;
    dump->sampled = findings->last.graph.multipliers != NULL;
    gcd_warn_of_verdict(options->observer, dump->path, &dump->facts.verdict);
    gcd_notify(options->observer, GCD_PROGRESS, "analysing %s", dump->path);
    return true;
}

static bool study_last_dump(gcd_findings *findings, ep_error *error)
{
    const gcd_graph *graph = &findings->last.graph;
    gcd_summary *summary = &findings->summaries[findings->dump_count - 1];
    gcd_tree_options options = {.max_depth = TREE_DEPTH,
                                .max_children = TREE_CHILDREN,
                                .min_retained = findings->last.facts.totals.bytes / TREE_RESOLUTION};
    const gcd_dominators *dominators = gcd_heap_dominators(&findings->last, error);
    return dominators && gcd_summary_build(graph, dominators, GCD_SUMMARY_NODES, summary, error) &&
           gcd_tree_build(graph, dominators, &options, &findings->tree, error);
}

static bool has_tokens(const gcd_summary *summary)
{
    for (uint32_t type = 0; type < summary->type_count; type++)
        if (summary->types[type].token)
            return true;
    return false;
}

static gcd_type_match type_match(const gcd_findings *findings)
{
    gcd_type_match match = {.tokens = true};
    for (size_t i = 0; i < findings->dump_count; i++) {
        const gcd_facts *facts = &findings->dumps[i].facts;
        match.stock_names |= facts->has_qualified_names != findings->last.facts.has_qualified_names;
        match.tokens &= facts->process.runtime_pid == findings->last.facts.process.runtime_pid &&
                        has_tokens(&findings->summaries[i]);
    }
    return match;
}

static bool compare(gcd_findings *findings, const gcd_leaks_options *options, ep_error *error)
{
    gcd_summary *summaries = findings->summaries;
    size_t count = findings->dump_count;
    for (size_t i = 0; i < count; i++)
        summaries[i].time_unix_ms = findings->dumps[i].facts.process.time_unix_ms;
    if (!gcd_leaks_find(summaries, count, options, &findings->leaks, error) ||
        !gcd_listing_build(summaries, count, type_match(findings), GCD_HTML_MAX_TYPES, &findings->listing,
                           error))
        return false;
    findings->neighbours = gcd_neighbours_find(&findings->last, &findings->listing, error);
    if (!findings->neighbours)
        return false;
    findings->contents = gcd_type_contents_find(&findings->last.graph, &findings->listing);
    if (!findings->contents)
        return ep_fail_memory(error, "the report's types");
    const gcd_summary *each[GCD_HTML_MAX_DUMPS];
    for (size_t i = 0; i < count; i++)
        each[i] = &summaries[i];
    return count == 1 || gcd_align(each, count, GCD_MATCH_EXACTLY, &findings->aligned) ||
           ep_fail_memory(error, "the changes by path");
}

bool gcd_findings_gather(const char *const *paths, size_t count, const gcd_html_options *options,
                         gcd_findings *findings, ep_error *error)
{
    *findings = (gcd_findings){.dumps = calloc(count, sizeof *findings->dumps),
                               .summaries = calloc(count, sizeof *findings->summaries)};
    if (!findings->dumps || !findings->summaries)
        return ep_fail_memory(error, "the report");
    findings->dump_count = count;
    findings->options = &options->leaks;
    gcd_load_options with_fields = options->load;
    with_fields.fields = true;
    for (size_t i = 0; i < count; i++) {
        findings->dumps[i].path = paths[i];
        if (!load(findings, i, &with_fields, error))
            return false;
        if (i < count - 1 && !gcd_summary_build(&findings->last.graph, NULL, GCD_SUMMARY_COUNTS,
                                                &findings->summaries[i], error))
            return false;
    }
    return study_last_dump(findings, error) && compare(findings, &options->leaks, error);
}

void gcd_findings_free(gcd_findings *findings)
{
    free(findings->neighbours);
    free(findings->contents);
    gcd_listing_free(&findings->listing);
    gcd_alignment_free(&findings->aligned);
    gcd_leaks_free(&findings->leaks);
    gcd_tree_free(&findings->tree);
    gcd_heap_free(&findings->last);
    for (size_t i = 0; i < findings->dump_count; i++)
        gcd_summary_free(&findings->summaries[i]);
    free(findings->summaries);
    free(findings->dumps);
    *findings = (gcd_findings){0};
}
