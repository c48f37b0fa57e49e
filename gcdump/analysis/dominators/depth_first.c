#include "gcdump/analysis/dominators/depth_first.h"

#include <stdlib.h>

#include "eventpipe/base/error.h"
#include "gcdump/heap/large_array.h"

#define LOOK_AHEAD 8
#define BATCH_SIZE 256

enum {
    REFERRED_TO = 1,
    SHARED = 3,
    SEEN = 4
};

/* Most objects have one referrer. Such a node is new when its edge is met, and can be entered only
 * through its `gate`: the nearest node at or above it that is shared, which is to say has several. */
typedef struct visit {
    uint32_t number, gate, next_edge;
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
    gcd_edge_bins *late_edges;
    uint8_t *states;   /* By node. */
    uint32_t *numbers; /* By node, for the shared ones. */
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

static inline visit discover(search *s, gcd_node node, visit from)
{
    visit next = {s->result.reached_count++, from.gate, s->first_edge[node]};
    s->result.nodes[next.number] = node;
    s->result.parents[next.number] = s->result.earliest[next.number] = from.number;
    if (s->states[node] == SHARED)
        s->numbers[node] = next.gate = next.number;
    s->states[node] = SEEN;
    return next;
}

static bool note_edges(search s, const waiting_edge *edges, size_t count)
{
    for (const waiting_edge *from = edges; from < edges + count; from++) {
        uint32_t to = s.numbers[from->target];
        if (to > from->number) {
            if (from->number < s.result.earliest[to])
                s.result.earliest[to] = from->number;
        } else if (to != from->gate &&
                   !gcd_edge_bins_add(s.late_edges, from->gate > to ? from->gate : from->number, to)) {
            return false;
        }
    }
    return true;
}

/* Returns how many nodes were reached, or 0 when out of memory. */
static uint32_t walk(search s, gcd_node root)
{
    waiting_edge batch[BATCH_SIZE];
    size_t depth = 0, waiting = 0;
    visit at = discover(&s, root, (visit){0});
    uint32_t end = s.first_edge[root + 1];
    while (at.next_edge < end || depth > 0) {
        if (at.next_edge == end) {
            at = s.stack[--depth];
            end = s.first_edge[s.result.nodes[at.number] + 1];
        }
        /* Objects that were made together lie together, so the edges past this node's are likely next. */
        if (s.edge_count - at.next_edge > 4 * LOOK_AHEAD)
            __builtin_prefetch(&s.states[s.targets[at.next_edge + 4 * LOOK_AHEAD]]);
        if (end - at.next_edge > LOOK_AHEAD) {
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
        if (next.next_edge == s.first_edge[target + 1])
            continue;
        if (at.next_edge < end)
            s.stack[depth++] = at;
        at = next;
        end = s.first_edge[target + 1];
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
    *result = (gcd_depth_first){
        .nodes = gcd_large_array(count, sizeof(gcd_node)),
        .parents = gcd_large_array(count, sizeof(uint32_t)),
        .earliest = gcd_large_array(count, sizeof(uint32_t)),
    };
    search s = {
        .first_edge = graph->first_edge,
        .targets = graph->edge_targets,
        .edge_count = graph->edge_count,
        .result = *result,
        .late_edges = &result->late_edges,
        .states = (uint8_t *)scratch + (size_t)count * sizeof(uint32_t),
        .numbers = scratch,
        .stack = gcd_large_array(count, sizeof(visit)), /* Only the part in use costs memory. */
    };
    void *arrays[] = {result->nodes, result->parents, result->earliest, scratch, (uint32_t *)scratch + count};
    gcd_prefault prefault;
    gcd_prefault_start(&prefault, arrays, EP_COUNT_OF(arrays), (size_t)count * sizeof(uint32_t));
    count_referrers(graph, s.states);
    bool ok = gcd_edge_bins_init(&result->late_edges, count) && result->nodes && result->parents &&
              result->earliest && s.stack && (result->reached_count = walk(s, graph->root)) > 0;
    gcd_prefault_finish(&prefault);
    if (ok)
        append_unreached(result, count, s.states);
    free(s.stack);
    return ok;
}

void gcd_depth_first_free(gcd_depth_first *result)
{
    gcd_edge_bins_free(&result->late_edges);
    free(result->nodes);
    free(result->parents);
    free(result->earliest);
    *result = (gcd_depth_first){0};
}
