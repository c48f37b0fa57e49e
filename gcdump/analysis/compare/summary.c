#include "gcdump/analysis/compare/summary.h"

#include <pthread.h>
#include <stdlib.h>

#include "gcdump/analysis/paths/shortest.h"
#include "gcdump/analysis/runtimes/ownership.h"
#include "gcdump/heap/bits.h"
#include "gcdump/heap/code.h"
#include "gcdump/heap/dead.h"
#include "gcdump/heap/native.h"

#define MIN_NODES_FOR_A_THREAD 100000

static bool copy_names(const gcd_graph *graph, gcd_summary *summary)
{
    summary->types = gcd_large_array(graph->type_count, sizeof *summary->types);
    summary->field_names = gcd_large_array(graph->field_count, sizeof *summary->field_names);
    bool ok = summary->types && summary->field_names;
    while (ok && summary->type_count < graph->type_count) {
        const gcd_type *type = &graph->types[summary->type_count];
        summary->has_qualified_names |= type->stock_name != NULL;
        ok = gcd_type_copy(&summary->types[summary->type_count], type);
        summary->type_count += ok;
    }
    while (ok && summary->field_count < graph->field_count) {
        const char *name = graph->field_names[summary->field_count];
        ok = (summary->field_names[summary->field_count++] = strdup(name ? name : "")) != NULL;
    }
    return ok;
}

/* `node_type_paths`, unless NULL, receives each node's type path. */
static bool find_type_paths(const gcd_graph *graph, gcd_summary *summary, uint32_t *node_type_paths)
{
    gcd_shortest shortest = {0};
    gcd_type_path_builder *builder =
        gcd_type_path_builder_new(graph, summary->meanings, graph->node_types[graph->root]);
    bool ok = builder && gcd_shortest_find(graph, summary->meanings, NULL, 0, &shortest);
    if (ok) {
        gcd_shortest_to_type_paths(graph, &shortest, NULL, builder);
        for (uint32_t rank = 0; node_type_paths && rank < shortest.count; rank++)
            node_type_paths[shortest.nodes[rank]] = shortest.holders[rank];
        for (gcd_node node = 0; (node = gcd_bits_next_absent(shortest.reached, node)) < graph->node_count;
             node++) {
            uint32_t type_path = gcd_type_path_unreached(graph, node, builder);
            if (node_type_paths)
                node_type_paths[node] = type_path;
        }
        summary->type_paths = gcd_finish_type_paths(graph, builder);
        summary->type_paths.types = summary->types;
        summary->type_paths.field_names = summary->field_names;
        builder->items = NULL;
        ok = !builder->failed;
    }
    gcd_shortest_free(&shortest);
    gcd_type_path_builder_free(builder);
    return ok;
}

/* The half of a summary that needs no type paths, and so can be made meanwhile. */
typedef struct side_job {
    const gcd_graph *graph;
    gcd_heap *heap; /* Optional. Only this job touches its indexes. */
    bool with_retention;
    const gcd_dominators *dominators;
    gcd_dominators built;
    gcd_census *census;
    gcd_sketch *sketches;
    bool ok;
} side_job;

static void *run_side_job(void *argument)
{
    side_job *job = argument;
    if (!job->with_retention)
        job->dominators = NULL;
    else if (job->heap)
        job->dominators = gcd_heap_dominators(job->heap, NULL);
    else if (!job->dominators && gcd_dominators_build(job->graph, &job->built, NULL))
        job->dominators = &job->built;
    job->sketches = gcd_sketch_types(job->graph);
    job->ok = job->sketches && (job->dominators || !job->with_retention) &&
              gcd_census_build(job->graph, job->dominators, job->census, NULL);
    return NULL;
}

static bool add_type_path_retention(const gcd_dominators *dominators, const uint32_t *node_type_paths,
                                    gcd_type_paths *type_paths)
{
    uint64_t *retained = gcd_retained_by_group(dominators, node_type_paths, type_paths->count);
    if (!retained)
        return false;
    for (uint32_t type_path = 0; type_path < type_paths->count; type_path++)
        type_paths->items[type_path].figures.retained = retained[type_path];
    free(retained);
    return true;
}

/* What only a full summary has, short of retained sizes. */
static bool add_details(const gcd_graph *graph, gcd_summary *summary)
{
    ep_buffer names = {0};
    gcd_module module;
    for (ep_cursor modules = gcd_modules_of(gcd_find_attachment(&graph->columns, GCD_CODE_ATTACHMENT));
         gcd_next_module(&modules, &module);)
        if (module.flags & GCD_MODULE_OWN)
            ep_buffer_printf(&names, "%s ", module.name);
    return (summary->own_modules = ep_buffer_take_string(&names)) &&
           gcd_path_notes_take(graph, summary->runtime, &summary->type_paths, summary->node_type_paths,
                               &summary->notes) &&
           (summary->code = gcd_site_evidence_take(graph, summary->node_type_paths));
}

static bool add_type_paths(const gcd_graph *graph, bool needs_nodes, gcd_summary *summary)
{
    gcd_native native;
    ep_error error = {0};
    /* A damaged attachment is no reason to withhold the rest. */
    bool ok = gcd_native_read(graph, &native, &error) || error.status != EP_E_MEMORY;
    summary->has_native_owners = native.detail >= GCD_NATIVE_OWNERS;
    if (ok && (needs_nodes || native.owner_count > 0))
        ok = (summary->node_type_paths = gcd_large_array(graph->node_count, sizeof(uint32_t))) != NULL;
    ok = ok && (graph->node_count == 0 || find_type_paths(graph, summary, summary->node_type_paths));
    for (size_t i = 0; ok && i < native.owner_count; i++)
        summary->type_paths.items[summary->node_type_paths[native.owners[i].node]].figures.native +=
            native.owners[i].bytes;
    gcd_native_free(&native);
    return ok;
}

static bool summarize(side_job job, gcd_summary_detail detail, gcd_summary *summary)
{
    const gcd_graph *graph = job.graph;
    bool is_full = graph->node_count > 0 && (detail == GCD_SUMMARY_FULL || detail == GCD_SUMMARY_NODES);
    summary->runtime = gcd_runtime_of(graph);
    summary->is_uncollected = gcd_find_attachment(&graph->columns, GCD_DEAD_ATTACHMENT) != NULL;
    summary->meanings = gcd_meanings_of(graph, summary->runtime);
    if (!summary->meanings || !copy_names(graph, summary))
        return false;

    job.with_retention = is_full;
    job.census = &summary->census;
    pthread_t thread;
    bool threaded =
        graph->node_count >= MIN_NODES_FOR_A_THREAD && pthread_create(&thread, NULL, run_side_job, &job) == 0;
    bool ok = add_type_paths(graph, is_full || detail == GCD_SUMMARY_COUNTS_AND_NODES, summary) &&
              (!is_full || add_details(graph, summary));
    if (threaded)
        pthread_join(thread, NULL);
    else
        run_side_job(&job);
    ok = ok && job.ok &&
         (!is_full ||
          add_type_path_retention(job.dominators, summary->node_type_paths, &summary->type_paths)) &&
         gcd_profile_build(&summary->type_paths, summary->type_count, summary->meanings, job.sketches,
                           detail == GCD_SUMMARY_PROFILE, &summary->profile);
    gcd_dominators_free(&job.built);
    free(job.sketches);
    return ok;
}

static void keep_only_profile(gcd_summary *summary)
{
    gcd_summary kept = {.census = summary->census,
                        .runtime = summary->runtime,
                        .type_paths.has_fields = summary->type_paths.has_fields,
                        .profile = summary->profile,
                        .has_qualified_names = summary->has_qualified_names,
                        .has_native_owners = summary->has_native_owners};
    kept.census.types = NULL;
    summary->profile = (gcd_profile){0};
    gcd_summary_free(summary);
    *summary = kept;
}

static bool build(side_job job, gcd_summary_detail detail, gcd_summary *summary, ep_error *error)
{
    *summary = (gcd_summary){0};
    if (!summarize(job, detail, summary)) {
        gcd_summary_free(summary);
        return ep_fail_memory(error, "the summary of a dump");
    }
    if (detail == GCD_SUMMARY_PROFILE)
        keep_only_profile(summary);
    if (detail != GCD_SUMMARY_NODES && detail != GCD_SUMMARY_COUNTS_AND_NODES) {
        free(summary->node_type_paths);
        summary->node_type_paths = NULL;
    }
    return true;
}

bool gcd_summary_build(const gcd_graph *graph, const gcd_dominators *dominators, gcd_summary_detail detail,
                       gcd_summary *summary, ep_error *error)
{
    return build((side_job){.graph = graph, .dominators = dominators}, detail, summary, error);
}

bool gcd_summarise(gcd_heap *heap, gcd_summary_detail detail, gcd_summary *summary, ep_error *error)
{
    if (!build((side_job){.graph = &heap->graph, .heap = heap}, detail, summary, error))
        return false;
    const gcd_facts *facts = &heap->facts;
    summary->time_unix_ms = facts->process.time_unix_ms;
    summary->has_qualified_names = facts->has_qualified_names;
    gcd_span product = gcd_find_product(summary->runtime, facts->process.name, facts->process.command_line,
                                        summary->types, summary->type_count);
    GCD_SET_TEXT(summary->product,
                 ((ep_text){.bytes = (const uint8_t *)product.start, .size = product.size}));
    return true;
}

void gcd_summary_free(gcd_summary *summary)
{
    for (uint32_t i = 0; i < summary->type_count; i++)
        gcd_type_free(&summary->types[i]);
    for (uint32_t i = 0; i < summary->field_count; i++)
        free(summary->field_names[i]);
    free(summary->types);
    free(summary->meanings);
    free(summary->own_modules);
    free(summary->field_names);
    free(summary->type_paths.items);
    gcd_profile_free(&summary->profile);
    gcd_path_notes_free(&summary->notes);
    gcd_site_evidence_free(summary->code);
    free(summary->node_type_paths);
    gcd_census_free(&summary->census);
    *summary = (gcd_summary){0};
}
