/* Decides whether a dump is whole. */
#include <stdlib.h>

#include "gcdump/base/units.h"
#include "gcdump/heap/bits.h"
#include "gcdump/sources/trace/replay.h"

/* Finds out whether the roots reach most of a dump, with two bits for each node and no graph.
 *
 * A sweep replays the dump, and follows the edges of each object that has been reached. Hosts mostly report
 * an object after one that holds it, so the first sweep usually reaches half of the bytes, and ends there. A
 * sweep that reaches nothing new shows that the figure is exact. If neither comes about within a few sweeps,
 * nothing is known. */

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

/* Gives the bytes that the roots reach if they are certainly under half of the dump's, and otherwise all. */
static bool assemble_reach(gcd_assembly *assembly, uint64_t *reached_bytes, ep_error *error)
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

/* Decides whether a dump is whole, and which of its edges can be trusted. */

#define ADVICE_BUFFER "ask for a larger buffer" GCD_AFTER_LARGER_BUFFER
#define ADVICE_DAMAGE "the trace is damaged, so copy it again or collect it again"
#define ADVICE_CUT "copy the trace again, or collect again and let the collection finish"
#define ADVICE_FAILED "remove that cause, and collect it again"
#define ADVICE_HOST "check that the host's walk reports every root and every live object"

#define LEAST_REACHED_PART 10U

typedef struct tally {
    uint64_t records[EP_HEAP_EVENT_COUNT];
    uint64_t index_gaps;
    const gcd_entry *status;
} tally;

static tally count_records(const gcd_catalog *catalog)
{
    tally counts = {0};
    uint32_t next_index[EP_HEAP_EVENT_COUNT] = {0};
    for (size_t i = catalog->first; i < catalog->end; i++) {
        const gcd_entry *entry = &catalog->entries[i];
        counts.records[entry->kind] += entry->count;
        if (entry->kind == EP_DUMP_STATUS)
            counts.status = entry;
        if (!ep_bulk_is_indexed(entry->kind))
            continue;
        uint32_t expected = next_index[entry->kind];
        counts.index_gaps += entry->index < expected ? 1 : entry->index - expected;
        next_index[entry->kind] = entry->index + 1;
    }
    return counts;
}

/* Our own hosts say what they sent. If all of it came, no loss or cut elsewhere in the trace matters. */
static bool read_status(gcd_assembly *assembly, const tally *counts, bool *all_came, ep_error *error)
{
    gcd_verdict *verdict = &assembly->facts.verdict;
    ep_codec payload = gcd_catalog_open(&assembly->catalog, counts->status);
    ep_dump_status status = {0};
    ep_code_dump_status(&payload, &status);
    if (!gcd_catalog_check(&assembly->catalog, &payload, error))
        return false;
    if (status.pause_ns)
        assembly->facts.process.pause_ns = status.pause_ns;

    const uint64_t *records = counts->records;
    if (status.failed) {
        char reason[256];
        GCD_SET_TEXT(reason, status.reason);
        gcd_verdict_fault(verdict, ADVICE_FAILED, "the process could not finish it: %s", reason);
    } else if (status.nodes != records[EP_BULK_NODE] || status.bytes != assembly->facts.totals.bytes ||
               status.edges != records[EP_BULK_EDGE] || status.roots != records[EP_BULK_ROOT] ||
               status.statics != records[EP_BULK_STATIC] ||
               status.weak_table_entries != records[EP_BULK_WEAK_TABLE]) {
        gcd_verdict_fault(verdict, ADVICE_BUFFER, "its totals are not those that the process sent");
    } else {
        *all_came = true;
    }
    return true;
}

static void check_stream(gcd_assembly *assembly, bool all_came)
{
    const gcd_catalog *catalog = &assembly->catalog;
    gcd_verdict *verdict = &assembly->facts.verdict;
    /* A loss may show only in the trace's last sequence point, so a cut after the dump counts too. */
    if (catalog->stop.status != EP_OK && !all_came)
        gcd_verdict_fault(verdict, ADVICE_CUT, "%s", catalog->stop.message);
    if (verdict->lost_events && !all_came)
        gcd_verdict_fault(verdict, ADVICE_BUFFER, "the runtime's buffer overflowed and lost %s event%s",
                          gcd_count_text(verdict->lost_events).text, verdict->lost_events == 1 ? "" : "s");
    else if (verdict->index_gaps)
        gcd_verdict_fault(verdict, ADVICE_BUFFER, "%s batches of records are missing from their series",
                          gcd_count_text(verdict->index_gaps).text);
    if (!catalog->has_start || !catalog->has_end)
        gcd_verdict_fault(verdict, ADVICE_CUT, "its %s is missing", catalog->has_end ? "start" : "end");
}

/* Edges name no owner, so they can be matched to objects only up to the first loss of either. Totals
 * that differ when nothing was lost mean a wrong count somewhere, and then no edge is certain. */
static void check_edges(gcd_assembly *assembly)
{
    const gcd_record_list *nodes = &assembly->nodes, *edges = &assembly->edges;
    gcd_verdict *verdict = &assembly->facts.verdict;
    verdict->edges_expected = nodes->runs[nodes->run_count].first_edge;
    verdict->edges_received = edges->record_count;

    uint64_t owned = nodes->runs[nodes->sound_runs].first_edge,
             received = edges->runs[edges->sound_runs].first;
    assembly->usable_edges = owned < received ? owned : received;
    if (verdict->edges_expected != verdict->edges_received && verdict->completeness != GCD_INCOMPLETE) {
        assembly->usable_edges = 0;
        gcd_verdict_fault(verdict, GCD_ADVICE_PRODUCER, "its objects claim %s references, but %s came",
                          gcd_count_text(verdict->edges_expected).text,
                          gcd_count_text(verdict->edges_received).text);
    }
    verdict->edges_dropped = verdict->edges_received - assembly->usable_edges;
    if (verdict->edges_dropped)
        gcd_verdict_fault(verdict, ADVICE_BUFFER,
                          "%s references were left out because their owners are not known",
                          gcd_count_text(verdict->edges_dropped).text);
}

/* A trace has no checksum. The collector's figures leave out frozen objects, such as literals, which its walk
 * reports: so only the sizes that no neighbour proves must fit its heap. Its count of free space is not
 * exact, nor are sizes rounded up as it has them. */
static void check_totals(gcd_assembly *assembly)
{
    const uint64_t slack = 1 << 20;
    gcd_facts *facts = &assembly->facts;
    uint64_t bytes = facts->totals.bytes, live = facts->gc.heap_bytes - facts->gc.free_bytes;
    uint64_t rounded = bytes + assembly->nodes.record_count * assembly->catalog.pointer_size;
    if (bytes - assembly->proven_bytes > facts->gc.heap_bytes + slack || rounded + slack < live - live / 8)
        gcd_verdict_fault(&facts->verdict, ADVICE_DAMAGE, "its objects add up to %s, but the GC counted %s",
                          gcd_bytes_text(bytes).text, gcd_bytes_text(live).text);
    else if (assembly->overlaps)
        gcd_verdict_fault(&facts->verdict, ADVICE_DAMAGE, "%s of its objects would cover their neighbours",
                          gcd_count_text(assembly->overlaps).text);
}

/* The edges that are left out still show how much of the heap is missing. */
static bool count_dropped_dangling(gcd_assembly *assembly, ep_error *error)
{
    gcd_edge_space *space = calloc(1, sizeof *space);
    bool ok = space || ep_fail_memory(error, "a working buffer");
    uint64_t count = assembly->edges.record_count;
    for (uint64_t first = assembly->usable_edges; first < count && ok; first += GCD_BATCH_EDGES) {
        uint64_t end = count - first < GCD_BATCH_EDGES ? count : first + GCD_BATCH_EDGES;
        ok = gcd_read_edge_columns(assembly, first, end, &space->room, &space->edges, error);
        assembly->facts.verdict.dangling_references += space->edges.dangling;
    }
    free(space);
    return ok;
}

/* A host can send just what it counted and still be wrong, by walking nothing or by missing its roots. One
 * that walks without collecting first has garbage too, which is why half is only worth a remark. */
static bool check_host(gcd_assembly *assembly, ep_error *error)
{
    gcd_facts *facts = &assembly->facts;
    uint64_t total = facts->totals.bytes, reached;
    if (assembly->addresses.count == 0) {
        gcd_verdict_fault(&facts->verdict, ADVICE_HOST, "it is empty: the host reported no objects");
        return true;
    }
    if (!assemble_reach(assembly, &reached, error))
        return false;
    if (reached == total)
        return true;
    gcd_short_text share = gcd_share_text((double)(total - reached) / (double)total);
    if (reached < total / LEAST_REACHED_PART)
        gcd_verdict_fault(&facts->verdict, ADVICE_HOST, "%s of its bytes are unreachable from its roots",
                          share.text);
    else
        gcd_notify(assembly->options.observer, GCD_WARNING,
                   "%s of the dump's bytes are unreachable from its roots: the host missed some roots, or "
                   "reported garbage too",
                   share.text);
    return true;
}

bool gcd_assemble_verdict(gcd_assembly *assembly, ep_error *error)
{
    gcd_verdict *verdict = &assembly->facts.verdict;
    tally counts = count_records(&assembly->catalog);
    verdict->completeness = GCD_COMPLETE;
    verdict->index_gaps = counts.index_gaps;
    verdict->repeated_objects = assembly->addresses.repeat_count;

    bool all_came = false;
    if (counts.status && !read_status(assembly, &counts, &all_came, error))
        return false;
    check_stream(assembly, all_came);
    check_edges(assembly);
    if (!all_came && counts.records[EP_BULK_ROOT] + counts.records[EP_BULK_STATIC] == 0)
        gcd_verdict_fault(verdict, ADVICE_BUFFER, "it has no roots");
    if (verdict->repeated_objects)
        gcd_verdict_fault(verdict, GCD_ADVICE_PRODUCER,
                          "%s objects repeat the address of another, and were left out",
                          gcd_count_text(verdict->repeated_objects).text);
    if (!counts.status && assembly->facts.gc.heap_bytes && verdict->completeness == GCD_COMPLETE)
        check_totals(assembly);

    const gcd_type_table *types = &assembly->types.table;
    for (uint32_t type = 0; type < types->count; type++)
        verdict->unnamed_types +=
            gcd_bands_has_nodes(&assembly->bands, type) && gcd_type_is_unnamed(&types->types[type]);
    if (all_came && verdict->completeness == GCD_COMPLETE)
        return check_host(assembly, error);
    return verdict->edges_dropped == 0 || count_dropped_dangling(assembly, error);
}
