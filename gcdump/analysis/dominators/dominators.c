/* Lays the dominator tree out, and gives it to a heap as indexes. */
#include "gcdump/analysis/dominators/dominators.h"

#include <stdlib.h>
#include <sys/param.h>

#include "gcdump/analysis/dominators/semi_nca.h"
#include "gcdump/base/pipeline.h"
#include "gcdump/heap/large_array.h"

/* The exact dominator tree of a graph, laid out in preorder. */

#define PLACES_PER_JOB 65536U

/* Puts the tree in preorder. */
static void lay_out(const gcd_numbered_tree *found, gcd_dominators *tree)
{
    /* A node's slot holds how many it dominates until it has a place, and then its next child's place. Its
     * place takes that of its parent's number. */
    uint32_t count = tree->count, reached = tree->reached_count = found->reached_count;
    uint32_t *slots = tree->nodes, *ends = tree->ends, *parents = found->parents, *places = parents;
    memset(slots, 0, reached * sizeof *slots);
    for (uint32_t number = reached - 1; number > 0; number--)
        slots[parents[number]] += ++slots[number];
    slots[0] = 1;
    ends[0] = reached;
    for (uint32_t number = 1; number < reached; number++) {
        uint32_t parent = parents[number], place = places[number] = slots[parent];
        ends[place] = slots[parent] = place + slots[number];
        slots[number] = place + 1;
    }
    for (uint32_t number = 0; number < reached; number++)
        tree->nodes[places[number]] = found->nodes[number];
    for (uint32_t place = reached; place < count; place++) {
        tree->nodes[place] = found->nodes[place];
        ends[place] = place + 1;
    }
}

/* A pass over the places that needs something of each node. Jobs fetch that side by side, since most of the
 * time goes to cache misses, and use it in order. */
typedef struct place_pass {
    const gcd_dominators *tree;
    const gcd_graph *graph;
    const uint32_t *groups;
    uint32_t *counted_until; /* By group, as is the next. */
    uint64_t *retained;
} place_pass;

/* Returns the end of its places. */
static uint32_t places_of_job(const place_pass *pass, size_t job, uint32_t *first)
{
    *first = (uint32_t)(job * PLACES_PER_JOB);
    return *first + MIN(pass->tree->count - *first, PLACES_PER_JOB);
}

static void fetch_by_place(const place_pass *pass, const uint32_t *by_node, uint32_t *fetched, size_t job)
{
    const gcd_node *nodes = pass->tree->nodes;
    uint32_t first, end = places_of_job(pass, job, &first);
    for (uint32_t place = first; place < end; place++)
        fetched[place - first] = by_node[nodes[place]];
}

static bool run_pass(place_pass *pass, gcd_pipeline pipeline)
{
    pipeline.job_count = ((size_t)pass->tree->count + PLACES_PER_JOB - 1) / PLACES_PER_JOB;
    pipeline.context = pass;
    pipeline.scratch_size = PLACES_PER_JOB * sizeof(uint32_t);
    return gcd_pipeline_run(&pipeline, NULL);
}

static bool fetch_sizes(void *pass, void *sizes, size_t job, ep_error *error)
{
    (void)error;
    fetch_by_place(pass, ((place_pass *)pass)->graph->node_sizes, sizes, job);
    return true;
}

static bool add_up_job(void *context, void *scratch, size_t job, ep_error *error)
{
    (void)error;
    const place_pass *pass = context;
    const uint32_t *sizes = scratch;
    const bool is_sampled = pass->graph->multipliers != NULL;
    uint32_t first, end = places_of_job(pass, job, &first);
    uint64_t *totals = pass->tree->retained, total = totals[first];
    for (uint32_t place = first; place < end; place++) {
        uint32_t size = sizes[place - first];
        total += is_sampled || size == GCD_LARGE_SIZE ? gcd_node_bytes(pass->graph, pass->tree->nodes[place])
                                                      : size;
        totals[place + 1] = total;
    }
    return true;
}

/* What a node dominates is a run of places, so its retained size is a difference of running totals. */
static bool add_up_sizes(const gcd_graph *graph, gcd_dominators *tree)
{
    uint64_t *totals = tree->retained;
    totals[0] = 0;
    if (!run_pass(&(place_pass){.tree = tree, .graph = graph},
                  (gcd_pipeline){.prepare = fetch_sizes, .commit = add_up_job}))
        return false;
    for (uint32_t place = 0, count = tree->count; place < count; place++)
        totals[place] = totals[tree->ends[place]] - totals[place];
    return true;
}

/* Two blocks of 8 bytes a node serve throughout: the tree by number gives way to the retained sizes, and the
 * scratch memory to the tree by place. `spent` is NULL, or the graph again. */
static bool build(const gcd_graph *graph, gcd_graph *spent, gcd_dominators *dominators, ep_error *error)
{
    size_t count = graph->node_count;
    *dominators = (gcd_dominators){.count = graph->node_count};
    if (count == 0)
        return true;
    void *by_number = dominators->retained = gcd_large_array(count + 1, sizeof(uint64_t));
    uint32_t *by_place = dominators->nodes = gcd_large_array(count, sizeof(uint64_t));
    gcd_numbered_tree found = {.nodes = by_number,
                               .parents = by_number ? (uint32_t *)by_number + count : NULL};
    if (by_number && by_place && gcd_semi_nca(graph, spent, by_place, &found)) {
        dominators->ends = by_place + count;
        lay_out(&found, dominators);
        if (add_up_sizes(graph, dominators))
            return true;
    }
    gcd_dominators_free(dominators);
    return ep_fail_memory(error, "the dominator tree");
}

bool gcd_dominators_build(const gcd_graph *graph, gcd_dominators *dominators, ep_error *error)
{
    return build(graph, NULL, dominators, error);
}

bool gcd_dominators_replace_edges(gcd_graph *graph, gcd_dominators *dominators, ep_error *error)
{
    return build(graph, graph, dominators, error);
}

void gcd_dominators_free(gcd_dominators *dominators)
{
    free(dominators->nodes);
    free(dominators->retained);
    *dominators = (gcd_dominators){0};
}

static bool fetch_groups(void *pass, void *groups, size_t job, ep_error *error)
{
    (void)error;
    fetch_by_place(pass, ((place_pass *)pass)->groups, groups, job);
    return true;
}

static bool count_job(void *context, void *scratch, size_t job, ep_error *error)
{
    (void)error;
    const place_pass pass = *(place_pass *)context;
    const gcd_dominators tree = *pass.tree;
    const uint32_t *groups = scratch;
    uint32_t first, end = places_of_job(&pass, job, &first);
    for (uint32_t place = first; place < end; place++) {
        uint32_t group = groups[place - first];
        if (place >= pass.counted_until[group]) {
            pass.retained[group] += tree.retained[place];
            pass.counted_until[group] = tree.ends[place];
        }
    }
    return true;
}

uint64_t *gcd_retained_by_group(const gcd_dominators *dominators, const uint32_t *groups,
                                uint32_t group_count)
{
    place_pass pass = {.tree = dominators,
                       .groups = groups,
                       .counted_until = gcd_large_array(group_count, sizeof(uint32_t)),
                       .retained = gcd_large_array(group_count, sizeof(uint64_t))};
    bool ok = pass.counted_until && pass.retained &&
              run_pass(&pass, (gcd_pipeline){.prepare = fetch_groups, .commit = count_job});
    free(pass.counted_until);
    if (ok)
        return pass.retained;
    free(pass.retained);
    return NULL;
}

/* The dominator tree as indexes of a heap. */

static bool build_tree(gcd_heap *heap, void *index, ep_error *error)
{
    return gcd_dominators_build(&heap->graph, index, error);
}

static void free_tree(void *index)
{
    gcd_dominators_free(index);
}

const gcd_dominators *gcd_heap_dominators(gcd_heap *heap, ep_error *error)
{
    static const gcd_index_kind kind = {sizeof(gcd_dominators), build_tree, free_tree};
    return gcd_heap_index(heap, &kind, error);
}

static void free_by_node(void *index)
{
    gcd_node_dominators *by_node = index;
    free(by_node->places);
    free(by_node->dominators);
}

static bool build_by_node(gcd_heap *heap, void *index, ep_error *error)
{
    const gcd_dominators *tree = gcd_heap_dominators(heap, error);
    gcd_node_dominators *by_node = index;
    if (!tree)
        return false;
    by_node->places = gcd_large_array(tree->count, sizeof *by_node->places);
    by_node->dominators = gcd_large_array(tree->count, sizeof *by_node->dominators);
    if (!by_node->places || !by_node->dominators) {
        free_by_node(by_node);
        return ep_fail_memory(error, "the dominators");
    }
    for (uint32_t place = 0; place < tree->count; place++) {
        gcd_node node = tree->nodes[place];
        by_node->places[node] = place;
        if (place == 0 || place >= tree->reached_count)
            by_node->dominators[node] = GCD_NO_NODE;
        for (uint32_t child = place + 1; child < tree->ends[place]; child = tree->ends[child])
            by_node->dominators[tree->nodes[child]] = node;
    }
    return true;
}

const gcd_node_dominators *gcd_heap_node_dominators(gcd_heap *heap, ep_error *error)
{
    static const gcd_index_kind kind = {sizeof(gcd_node_dominators), build_by_node, free_by_node};
    return gcd_heap_index(heap, &kind, error);
}
