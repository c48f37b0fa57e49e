#include "gcdump/analysis/compare/summary.h"

#include <pthread.h>
#include <stdlib.h>

#include "gcdump/analysis/paths/shortest.h"
#include "gcdump/heap/bits.h"

#define MIN_NODES_FOR_A_THREAD 100000
#define MAX_LINKS 500000

static bool copy_names(const gcd_graph *graph, gcd_summary *summary)
{
    summary->types = gcd_large_array(graph->type_count, sizeof *summary->types);
    summary->field_names = gcd_large_array(graph->field_count, sizeof *summary->field_names);
    bool ok = summary->types && summary->field_names;
    while (ok && summary->type_count < graph->type_count) {
        const gcd_type *type = &graph->types[summary->type_count];
        gcd_type *copy = &summary->types[summary->type_count++];
        *copy = (gcd_type){strdup(type->name), strdup(type->module), type->kind};
        ok = copy->name && copy->module;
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
    gcd_type_path_builder *builder = gcd_type_path_builder_new(graph->node_types[graph->root]);
    bool ok = builder && gcd_shortest_find(graph, NULL, 0, &shortest);
    if (ok) {
        gcd_shortest_to_type_paths(graph, &shortest, NULL, builder);
        for (uint32_t rank = 0; node_type_paths && rank < shortest.count; rank++)
            node_type_paths[shortest.nodes[rank]] = shortest.holders[rank];
        for (gcd_node node = 0; node < graph->node_count; node++) {
            if (gcd_bits_has(shortest.reached, node))
                continue;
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

static bool is_at_or_above(const gcd_type_path *type_paths, uint32_t upper, uint32_t lower)
{
    while (type_paths[lower].depth > type_paths[upper].depth)
        lower = type_paths[lower].parent;
    return lower == upper;
}

/* Each object counts once, for its first referrer that is neither its holder nor something it holds. */
static bool count_links(const gcd_graph *graph, const gcd_type_path *type_paths,
                        const uint32_t *node_type_paths, ep_id_map *counts)
{
    uint64_t *counted = gcd_bits_new(graph->node_count);
    bool ok = counted != NULL;
    for (gcd_node node = 0; ok && node < graph->node_count && counts->count < MAX_LINKS; node++) {
        uint32_t from = node_type_paths[node];
        for (uint32_t edge = graph->first_edge[node]; ok && edge < graph->first_edge[node + 1]; edge++) {
            gcd_node target = graph->edge_targets[edge];
            if (gcd_bits_has(counted, target))
                continue;
            uint32_t to = node_type_paths[target];
            if (type_paths[to].parent == from || is_at_or_above(type_paths, to, from))
                continue;
            gcd_bits_add(counted, target);
            uint64_t *count = ep_id_map_add(counts, (uint64_t)from << 32 | to, 0);
            ok = count && ++*count;
        }
    }
    free(counted);
    return ok;
}

static int compare_links(const void *left, const void *right)
{
    const gcd_type_path_link *a = left, *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    if (a->from != b->from)
        return a->from < b->from ? -1 : 1;
    return a->to < b->to ? -1 : 1;
}

static bool find_links(const gcd_graph *graph, gcd_summary *summary, const uint32_t *node_type_paths)
{
    const gcd_type_path *type_paths = summary->type_paths.items;
    ep_id_map counts = {0};
    if (count_links(graph, type_paths, node_type_paths, &counts))
        summary->links = calloc(counts.count + 1, sizeof *summary->links);
    for (size_t i = 0; summary->links && i < counts.capacity; i++) {
        const ep_id_slot *slot = &counts.slots[i];
        uint32_t from = (uint32_t)(slot->key >> 32), to = (uint32_t)slot->key;
        if (slot->used && (slot->value > 1 || gcd_joins_chains(type_paths, from, to)))
            summary->links[summary->link_count++] =
                (gcd_type_path_link){from, to, gcd_objects_of(graph, type_paths[to].type, slot->value)};
    }
    ep_id_map_free(&counts);
    if (summary->links)
        qsort(summary->links, summary->link_count, sizeof *summary->links, compare_links);
    return summary->links != NULL;
}

/* The half of a full summary that needs no type paths, and so can be made meanwhile. */
typedef struct retention_job {
    const gcd_graph *graph;
    const gcd_dominators *dominators;
    gcd_dominators built;
    gcd_census *census;
    bool ok;
} retention_job;

static void *find_retention(void *argument)
{
    retention_job *job = argument;
    if (!job->dominators && gcd_dominators_build(job->graph, &job->built, NULL))
        job->dominators = &job->built;
    job->ok = job->dominators && gcd_census_build(job->graph, job->dominators, job->census, NULL);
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

static bool summarize_fully(const gcd_graph *graph, const gcd_dominators *dominators, gcd_summary *summary)
{
    retention_job job = {.graph = graph, .dominators = dominators, .census = &summary->census};
    pthread_t thread;
    bool threaded = graph->node_count >= MIN_NODES_FOR_A_THREAD &&
                    pthread_create(&thread, NULL, find_retention, &job) == 0;
    uint32_t *node_type_paths = gcd_large_array(graph->node_count, sizeof *node_type_paths);
    bool ok = node_type_paths && find_type_paths(graph, summary, node_type_paths) &&
              find_links(graph, summary, node_type_paths);
    if (threaded)
        pthread_join(thread, NULL);
    else
        find_retention(&job);
    ok = ok && job.ok && add_type_path_retention(job.dominators, node_type_paths, &summary->type_paths);
    gcd_dominators_free(&job.built);
    summary->node_type_paths = node_type_paths;
    return ok;
}

static bool summarize(const gcd_graph *graph, const gcd_dominators *dominators, gcd_summary_detail detail,
                      gcd_summary *summary)
{
    if (!copy_names(graph, summary))
        return false;
    if (graph->node_count > 0 && (detail == GCD_SUMMARY_FULL || detail == GCD_SUMMARY_NODES))
        return summarize_fully(graph, dominators, summary);
    return gcd_census_build(graph, NULL, &summary->census, NULL) &&
           (graph->node_count == 0 || find_type_paths(graph, summary, NULL));
}

bool gcd_summary_build(const gcd_graph *graph, const gcd_dominators *dominators, gcd_summary_detail detail,
                       gcd_summary *summary, ep_error *error)
{
    *summary = (gcd_summary){0};
    bool ok = summarize(graph, dominators, detail, summary);
    if (detail != GCD_SUMMARY_NODES) {
        free(summary->node_type_paths);
        summary->node_type_paths = NULL;
    }
    if (ok)
        return true;
    gcd_summary_free(summary);
    return ep_fail_memory(error, "the summary of a dump");
}

void gcd_summary_free(gcd_summary *summary)
{
    for (uint32_t i = 0; i < summary->type_count; i++) {
        free(summary->types[i].name);
        free(summary->types[i].module);
    }
    for (uint32_t i = 0; i < summary->field_count; i++)
        free(summary->field_names[i]);
    free(summary->types);
    free(summary->field_names);
    free(summary->type_paths.items);
    free(summary->links);
    free(summary->node_type_paths);
    gcd_census_free(&summary->census);
    *summary = (gcd_summary){0};
}
