/* An iterative depth-first search that keeps only the edges which Semi-NCA needs.
 *
 * A node's semidominator depends on the edges into it. One from a lower number offers
 * that number. One from a higher number, u, to v offers the lowest
 * semidominator among u and its ancestors numbered above v.
 *
 * Most objects have one referrer, and the semidominator of such a node is its parent. Call a node with
 * several referrers shared, and the nearest shared node at or above u its gate. Each node between the two
 * offers only its parent, which is no lower than the gate. So:
 *  - If the gate is v, the edge offers nothing below v, and is dropped. That is every reference from a
 * private part back to its owner.
 *  - If the gate is numbered above v, it offers less than all the nodes below it, and the edge may start
 * there. That shortens the climb.
 *  - Otherwise the edge is kept as it is. */
#include "gcdump/analysis/dominators/depth_first.h"

#include <stdlib.h>

#include "eventpipe/base/codec.h"
#include "gcdump/heap/large_array.h"

#define LOOK_AHEAD ((size_t)8)
#define FEW_EDGES 4U
#define NEAR_EDGES 4096U
#define BATCH_SIZE 256
#define SAMPLE_STEP 64U

enum {
    REFERRED_TO = 1,
    SHARED = 3,
    SEEN = 4
};

typedef struct visit {
    uint32_t number, gate, next_edge, end;
} visit;

/* An edge to a node that has been seen. It waits in a batch while that node's number is fetched. */
typedef struct waiting_edge {
    uint32_t number, gate;
    gcd_node target;
} waiting_edge;

/* Passed by value where speed matters, so that stores to the arrays cannot be taken to change it. */
typedef struct search {
    const uint32_t *first_edge;
    const gcd_node *targets;
    uint32_t edge_count;
    gcd_depth_first result;
    gcd_edge_bins *other_edges;
    uint8_t *states;   /* By node. */
    uint32_t *numbers; /* By node, for the shared ones. */
    uint32_t *samples; /* Of first_edge. */
    visit *stack;
} search;

static void count_referrers(const gcd_graph *graph, uint8_t *states)
{
    const gcd_node *targets = graph->edge_targets;
    for (uint32_t edge = 0, count = graph->edge_count; edge < count; edge++) {
        if (count - edge > 4 * LOOK_AHEAD)
            __builtin_prefetch(&states[targets[edge + 4 * LOOK_AHEAD]]);
        states[targets[edge]] = (uint8_t)(states[targets[edge]] << 1 | REFERRED_TO) & SHARED;
    }
    states[graph->root] = SHARED;
}

static uint32_t *sample_first_edges(const gcd_graph *graph)
{
    size_t count = graph->node_count / SAMPLE_STEP + 1;
    uint32_t *samples = gcd_large_array(count + 1, sizeof *samples);
    for (size_t i = 0; samples && i <= count; i++)
        samples[i] = i < count ? graph->first_edge[i * SAMPLE_STEP] : graph->edge_count;
    return samples;
}

static inline visit discover(search *s, gcd_node node, visit from)
{
    visit next = {s->result.reached_count++, from.gate, s->first_edge[node], s->first_edge[node + 1]};
    s->result.nodes[next.number] = node;
    s->result.parents[next.number] = from.number;
    if (s->states[node] == SHARED)
        s->numbers[node] = next.gate = next.number;
    s->states[node] = SEEN;
    return next;
}

/* gcc drops a call that only prefetches, unless it is inlined first. */
EP_INLINE void prefetch_node(const search *s, gcd_node node)
{
    __builtin_prefetch(&s->states[node]);
    __builtin_prefetch(&s->first_edge[node]);
}

/* Does not wait for first_edge, but estimates its entry from samples, which are few enough to stay cached. */
EP_INLINE void prefetch_edges(const search *s, gcd_node node)
{
    const uint32_t *around = &s->samples[node / SAMPLE_STEP];
    __builtin_prefetch(
        &s->targets[around[0] + (uint64_t)(around[1] - around[0]) * (node % SAMPLE_STEP) / SAMPLE_STEP]);
}

static bool note_edges(search s, const waiting_edge *edges, size_t count)
{
    for (const waiting_edge *from = edges; from < edges + count; from++) {
        uint32_t to = s.numbers[from->target];
        bool starts_at_gate = to < from->gate;
        if (to != from->gate &&
            !gcd_edge_bins_add(s.other_edges, starts_at_gate ? from->gate : from->number, to))
            return false;
    }
    return true;
}

/* Returns how many nodes were reached, or 0 when out of memory. */
static uint32_t walk(search s, gcd_node root)
{
    waiting_edge batch[BATCH_SIZE];
    size_t depth = 0, waiting = 0;
    visit at = discover(&s, root, (visit){0});
    while (at.next_edge < at.end || depth > 0) {
        if (at.next_edge == at.end) {
            at = s.stack[--depth];
            if (depth > 2 * LOOK_AHEAD) {
                __builtin_prefetch(&s.targets[s.stack[depth - 2 * LOOK_AHEAD].next_edge]);
                prefetch_node(&s, s.targets[s.stack[depth - LOOK_AHEAD].next_edge]);
            }
        }
        /* Objects that were made together lie together, so the edges past this node's are likely next. */
        if (s.edge_count - at.next_edge > 4 * LOOK_AHEAD)
            __builtin_prefetch(&s.states[s.targets[at.next_edge + 4 * LOOK_AHEAD]]);
        if (at.end - at.next_edge > LOOK_AHEAD) {
            __builtin_prefetch(&s.first_edge[s.targets[at.next_edge + LOOK_AHEAD]]);
            __builtin_prefetch(&s.targets[s.first_edge[s.targets[at.next_edge + LOOK_AHEAD / 2]]]);
        }
        gcd_node target = s.targets[at.next_edge++];
        if (s.states[target] == SEEN) {
            __builtin_prefetch(&s.numbers[target]);
            batch[waiting] = (waiting_edge){at.number, at.gate, target};
            waiting = (waiting + 1) % BATCH_SIZE;
            if (waiting == 0 && !note_edges(s, batch, BATCH_SIZE))
                return 0;
            continue;
        }
        visit next = discover(&s, target, at);
        if (next.next_edge == next.end)
            continue;
        if (at.next_edge < at.end)
            s.stack[depth++] = at;
        uint32_t from_edge = at.next_edge;
        at = next;
        /* After a long jump, the next steps are likely to be long too. */
        if (at.next_edge - from_edge + NEAR_EDGES < 2 * NEAR_EDGES)
            continue;
        for (uint32_t edge = at.next_edge; edge < at.end && edge - at.next_edge < FEW_EDGES; edge++) {
            prefetch_node(&s, s.targets[edge]);
            prefetch_edges(&s, s.targets[edge]);
        }
    }
    return note_edges(s, batch, waiting) ? s.result.reached_count : 0;
}

static void append_unreached(const gcd_depth_first *result, uint32_t node_count, const uint8_t *states)
{
    uint32_t count = result->reached_count;
    for (gcd_node node = 0; count < node_count; node++)
        if (states[node] != SEEN)
            result->nodes[count++] = node;
}

bool gcd_depth_first_search(const gcd_graph *graph, void *scratch, gcd_depth_first *result)
{
    uint32_t count = graph->node_count;
    search s = {
        .first_edge = graph->first_edge,
        .targets = graph->edge_targets,
        .edge_count = graph->edge_count,
        .result = *result,
        .other_edges = &result->other_edges,
        .states = (uint8_t *)scratch + (size_t)count * sizeof(uint32_t),
        .numbers = scratch,
        .samples = sample_first_edges(graph),
        .stack = gcd_large_array(count, sizeof(visit)), /* Only the part in use costs memory. */
    };
    count_referrers(graph, s.states);
    bool ok = gcd_edge_bins_init(&result->other_edges, count) && s.samples && s.stack &&
              (result->reached_count = walk(s, graph->root)) > 0;
    if (ok)
        append_unreached(result, count, s.states);
    free(s.samples);
    free(s.stack);
    return ok;
}
