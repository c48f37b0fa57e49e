/* Finds out whether the roots reach most of a dump, with two bits for each node and no graph.
 *
 * A sweep replays the dump, and follows the edges of each object that has been reached. Hosts mostly report
 * an object after one that holds it, so the first sweep usually reaches half of the bytes, and ends there. A
 * sweep that reaches nothing new shows that the figure is exact. If neither comes about within a few sweeps,
 * nothing is known. */
#include <stdlib.h>

#include "gcdump/heap/bits.h"
#include "gcdump/sources/trace/replay.h"

#define MAX_SWEEPS 4U
#define MAX_SWEEPS_OF_SMALL_DUMP 64U
#define SMALL_DUMP_OBJECTS 200000U

typedef struct search {
    const gcd_assembly *assembly;
    uint64_t *reached, *counted;
    uint64_t bytes, enough;
    bool has_progressed;
} search;

static void reach(search *state, const gcd_node *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        state->has_progressed |= !gcd_bits_has(state->reached, nodes[i]);
        gcd_bits_add(state->reached, nodes[i]);
    }
}

static void visit(search *state, const gcd_batch *batch, size_t object, size_t edge, size_t count)
{
    gcd_node node = batch->nodes[object];
    if (!gcd_bits_has(state->reached, node) || gcd_bits_has(state->counted, node))
        return;
    gcd_bits_add(state->counted, node);
    state->bytes += batch->sizes[object];
    reach(state, batch->targets + edge, count);
    uint32_t weak_count = 0;
    const gcd_weak_edge *weak = gcd_has_weak_edges(state->assembly->is_weak_key, node)
                                    ? gcd_find_weak_edges(state->assembly, node, &weak_count)
                                    : NULL;
    for (uint32_t i = 0; i < weak_count; i++)
        reach(state, &weak[i].value, 1);
}

/* The batch itself lasts until its commit. */
static bool keep_batch(void *context, void *scratch, const gcd_batch *batch, ep_error *error)
{
    (void)context, (void)error;
    *(gcd_batch *)scratch = *batch;
    return true;
}

/* Forward and then backward, for lists that were built either way. Fails on purpose once it has enough. */
static bool sweep_batch(void *context, void *scratch, ep_error *error)
{
    search *state = context;
    const gcd_batch *batch = scratch;
    size_t edge = batch->earlier_here, last_count = 0;
    if (edge && gcd_bits_has(state->reached, batch->earlier_node))
        reach(state, batch->targets, edge);
    for (size_t i = 0; i < batch->count; i++, edge += last_count) {
        last_count = gcd_batch_edges_here(batch, i, edge);
        visit(state, batch, i, edge, last_count);
    }
    for (size_t i = batch->count; i-- > 0;) {
        size_t count = i + 1 == batch->count ? last_count : (size_t)batch->edge_counts[i];
        edge -= count;
        visit(state, batch, i, edge, count);
    }
    return state->bytes < state->enough || ep_fail(error, EP_E_CANCELLED, "enough is reached");
}

bool gcd_assemble_reach(gcd_assembly *assembly, uint64_t *reached_bytes, ep_error *error)
{
    uint32_t count = gcd_assembly_node_count(assembly);
    uint64_t total = assembly->facts.totals.bytes;
    search state = {assembly, gcd_bits_new(count), gcd_bits_new(count), .enough = total - total / 2};
    gcd_replay replay = {.with_targets = true,
                         .context = &state,
                         .scratch_size = sizeof(gcd_batch),
                         .take = keep_batch,
                         .commit = sweep_batch};
    bool ok = (state.reached && state.counted) || ep_fail_memory(error, "following the roots");
    for (size_t i = 0; ok && i < assembly->root_node_count; i++)
        reach(&state, assembly->root_nodes[i].children, assembly->root_nodes[i].child_count);
    for (unsigned left = count < SMALL_DUMP_OBJECTS ? MAX_SWEEPS_OF_SMALL_DUMP : MAX_SWEEPS;
         ok && left > 0 && state.has_progressed; left--) {
        state.has_progressed = false;
        ok = gcd_replay_run(assembly, &replay, NULL, error);
    }
    bool has_enough = state.bytes >= state.enough;
    *reached_bytes = has_enough || state.has_progressed ? total : state.bytes;
    free(state.reached);
    free(state.counted);
    return ok || has_enough;
}
