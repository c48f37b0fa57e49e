#include "gcdump/analysis/summary.h"

#include <pthread.h>
#include <stdlib.h>

#include "gcdump/analysis/bits.h"
#include "gcdump/analysis/shortest.h"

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

/* `node_routes`, unless NULL, receives each node's route. */
static bool find_routes(const gcd_graph *graph, gcd_summary *summary, uint32_t *node_routes)
{
    gcd_shortest shortest = {0};
    gcd_route_builder *builder = gcd_route_builder_new(graph->node_types[graph->root]);
    bool ok = builder && gcd_shortest_find(graph, NULL, 0, &shortest);
    if (ok) {
        gcd_shortest_to_routes(graph, &shortest, NULL, builder);
        for (uint32_t rank = 0; node_routes && rank < shortest.count; rank++)
            node_routes[shortest.nodes[rank]] = shortest.holders[rank];
        for (gcd_node node = 0; node < graph->node_count; node++) {
            if (gcd_bits_has(shortest.reached, node))
                continue;
            uint32_t route = gcd_route_unreached(graph, node, builder);
            if (node_routes)
                node_routes[node] = route;
        }
        summary->routes = gcd_finish_routes(graph, builder);
        summary->routes.types = summary->types;
        summary->routes.field_names = summary->field_names;
        builder->items = NULL;
        ok = !builder->failed;
    }
    gcd_shortest_free(&shortest);
    gcd_route_builder_free(builder);
    return ok;
}

static bool is_at_or_above(const gcd_route *routes, uint32_t upper, uint32_t lower)
{
    while (routes[lower].depth > routes[upper].depth)
        lower = routes[lower].parent;
    return lower == upper;
}

/* Each object counts once, for its first referrer that is neither its holder nor something it holds. */
static bool count_links(const gcd_graph *graph, const gcd_route *routes, const uint32_t *node_routes,
                        ep_id_map *counts)
{
    uint64_t *counted = gcd_bits_new(graph->node_count);
    bool ok = counted != NULL;
    for (gcd_node node = 0; ok && node < graph->node_count && counts->count < MAX_LINKS; node++) {
        uint32_t from = node_routes[node];
        for (uint32_t edge = graph->first_edge[node]; ok && edge < graph->first_edge[node + 1]; edge++) {
            gcd_node target = graph->edge_targets[edge];
            if (gcd_bits_has(counted, target))
                continue;
            uint32_t to = node_routes[target];
            if (routes[to].parent == from || is_at_or_above(routes, to, from))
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
    const gcd_route_link *a = left, *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    if (a->from != b->from)
        return a->from < b->from ? -1 : 1;
    return a->to < b->to ? -1 : 1;
}

static bool find_links(const gcd_graph *graph, gcd_summary *summary, const uint32_t *node_routes)
{
    const gcd_route *routes = summary->routes.items;
    ep_id_map counts = {0};
    if (count_links(graph, routes, node_routes, &counts))
        summary->links = calloc(counts.count + 1, sizeof *summary->links);
    for (size_t i = 0; summary->links && i < counts.capacity; i++) {
        const ep_id_slot *slot = &counts.slots[i];
        uint32_t from = (uint32_t)(slot->key >> 32), to = (uint32_t)slot->key;
        if (slot->used && (slot->value > 1 || gcd_joins_chains(routes, from, to)))
            summary->links[summary->link_count++] =
                (gcd_route_link){from, to, gcd_objects_of(graph, routes[to].type, slot->value)};
    }
    ep_id_map_free(&counts);
    if (summary->links)
        qsort(summary->links, summary->link_count, sizeof *summary->links, compare_links);
    return summary->links != NULL;
}

/* The half of a full summary that needs no routes, and so can be made meanwhile. */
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

static bool add_route_retention(const gcd_dominators *dominators, const uint32_t *node_routes,
                                gcd_routes *routes)
{
    uint64_t *retained = gcd_retained_by_group(dominators, node_routes, routes->count);
    if (!retained)
        return false;
    for (uint32_t route = 0; route < routes->count; route++)
        routes->items[route].figures.retained = retained[route];
    free(retained);
    return true;
}

static bool summarize_fully(const gcd_graph *graph, const gcd_dominators *dominators, gcd_summary *summary)
{
    retention_job job = {.graph = graph, .dominators = dominators, .census = &summary->census};
    pthread_t thread;
    bool threaded = graph->node_count >= MIN_NODES_FOR_A_THREAD &&
                    pthread_create(&thread, NULL, find_retention, &job) == 0;
    uint32_t *node_routes = gcd_large_array(graph->node_count, sizeof *node_routes);
    bool ok =
        node_routes && find_routes(graph, summary, node_routes) && find_links(graph, summary, node_routes);
    if (threaded)
        pthread_join(thread, NULL);
    else
        find_retention(&job);
    ok = ok && job.ok && add_route_retention(job.dominators, node_routes, &summary->routes);
    gcd_dominators_free(&job.built);
    free(node_routes);
    return ok;
}

static bool summarize(const gcd_graph *graph, const gcd_dominators *dominators, gcd_summary_detail detail,
                      gcd_summary *summary)
{
    if (!copy_names(graph, summary))
        return false;
    if (graph->node_count > 0 && detail == GCD_SUMMARY_FULL)
        return summarize_fully(graph, dominators, summary);
    return gcd_census_build(graph, NULL, &summary->census, NULL) &&
           (graph->node_count == 0 || find_routes(graph, summary, NULL));
}

bool gcd_summary_build(const gcd_graph *graph, const gcd_dominators *dominators, gcd_summary_detail detail,
                       gcd_summary *summary, ep_error *error)
{
    *summary = (gcd_summary){0};
    if (summarize(graph, dominators, detail, summary))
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
    free(summary->routes.items);
    free(summary->links);
    gcd_census_free(&summary->census);
    *summary = (gcd_summary){0};
}
