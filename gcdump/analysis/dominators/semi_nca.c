/* Semi-NCA (Georgiadis, Tarjan and Werneck), after a depth-first search that keeps only the edges which it
 * needs.
 *
 * A node's semidominator is the lowest number from which a path reaches it through higher numbers only. Going
 * from the last number to the first, that is the least of its earlier referrers and, for each later referrer,
 * the semidominators of that referrer and of its ancestors with numbers above the node's. The immediate
 * dominator is then the nearest ancestor of the node's parent, in the dominator tree so far, whose number is
 * at most the semidominator. Each stage works in the arrays that the one before has finished with. */
#include "gcdump/analysis/dominators/semi_nca.h"

#include <stdlib.h>
#include <sys/param.h>

#include "eventpipe/base/codec.h"
#include "gcdump/base/pipeline.h"
#include "gcdump/heap/bits.h"

/* The edges that are not in the search's tree go in bins by target, so that each bin can be sorted and used
 * within the cache. A bin grows by chunks that are cut from large slabs, which copies nothing and lets huge
 * pages serve. */

enum {
    BIN_SIZE = 1 << 16, /* In targets. */
    CHUNK_EDGES = 1023,
    FIRST_SLAB_CHUNKS = 8,
    MOST_SLAB_CHUNKS = 4096, /* 32 MB, of which only the part in use costs memory. */
    SLAB_GROWTH = 8,
};

typedef struct numbered_edge {
    uint32_t from, to;
} numbered_edge;

typedef struct edge_chunk {
    struct edge_chunk *earlier; /* In the same bin, and full. */
    numbered_edge edges[CHUNK_EDGES];
} edge_chunk;

typedef struct edge_bin {
    edge_chunk *last;
    uint32_t room; /* In the last chunk. */
    uint32_t chunk_count;
} edge_bin;

typedef struct edge_bins {
    edge_bin *bins;
    edge_chunk *slab; /* The first chunk of each links to the slab before. */
    size_t slab_size, slab_used;
} edge_bins;

static void free_bins(const edge_bins *bins)
{
    for (edge_chunk *slab = bins->slab, *earlier; slab; slab = earlier) {
        earlier = slab->earlier;
        free(slab);
    }
    free(bins->bins);
}

static bool extend_bin(edge_bins *bins, edge_bin *bin)
{
    if (bins->slab_used == bins->slab_size) {
        size_t size = MIN(bins->slab ? bins->slab_size * SLAB_GROWTH : FIRST_SLAB_CHUNKS, MOST_SLAB_CHUNKS);
        edge_chunk *slab = gcd_large_array(size, sizeof *slab);
        if (!slab)
            return false;
        slab->earlier = bins->slab;
        *bins = (edge_bins){bins->bins, slab, size, 1};
    }
    edge_chunk *chunk = &bins->slab[bins->slab_used++];
    chunk->earlier = bin->last;
    *bin = (edge_bin){.last = chunk, .room = CHUNK_EDGES, .chunk_count = bin->chunk_count + 1};
    return true;
}

static inline bool add_to_bin(edge_bins *bins, numbered_edge edge)
{
    edge_bin *bin = &bins->bins[edge.to / BIN_SIZE];
    if (bin->room == 0 && !extend_bin(bins, bin))
        return false;
    bin->last->edges[CHUNK_EDGES - bin->room--] = edge;
    return true;
}

typedef struct sorted_bin {
    numbered_edge *edges; /* By falling target. */
    size_t count, capacity;
    uint32_t starts[BIN_SIZE];
} sorted_bin;

static uint32_t edges_in(const edge_bin *bin, const edge_chunk *chunk)
{
    return CHUNK_EDGES - (chunk == bin->last ? bin->room : 0);
}

static bool sort_bin(const edge_bin *bin, uint32_t target_count, sorted_bin *sorted)
{
    sorted->count = (size_t)bin->chunk_count * CHUNK_EDGES - bin->room;
    if (sorted->count == 0)
        return true;
    if (!ep_array_reserve(&sorted->edges, &sorted->capacity, sorted->count, sizeof *sorted->edges))
        return false;
    uint32_t *starts = sorted->starts;
    numbered_edge *edges = sorted->edges;
    memset(starts, 0, target_count * sizeof *starts);
    for (const edge_chunk *chunk = bin->last; chunk; chunk = chunk->earlier)
        for (uint32_t i = 0, count = edges_in(bin, chunk); i < count; i++)
            starts[chunk->edges[i].to % BIN_SIZE]++;
    for (uint32_t target = target_count, start = 0; target-- > 0;) {
        uint32_t count = starts[target];
        starts[target] = start;
        start += count;
    }
    for (const edge_chunk *chunk = bin->last; chunk; chunk = chunk->earlier)
        for (uint32_t i = 0, count = edges_in(bin, chunk); i < count; i++)
            edges[starts[chunk->edges[i].to % BIN_SIZE]++] = chunk->edges[i];
    return true;
}

/* The search. An edge from a higher number, u, to v offers v the lowest semidominator among u and its
 * ancestors numbered above v.
 *
 * Most objects have one referrer, and the semidominator of such a node is its parent. Call a node with
 * several referrers shared, and the nearest shared node at or above u its gate. Each node between the two
 * offers only its parent, which is no lower than the gate. So:
 *  - If the gate is v, the edge offers nothing below v, and is dropped. That is every reference from a
 * private part back to its owner.
 *  - If the gate is numbered above v, it offers less than all the nodes below it, and the edge may start
 * there. That shortens the climb.
 *  - Otherwise the edge is kept as it is. */

#define SHORT_LOOK_AHEAD ((size_t)8)

enum {
    LOOK_AHEAD = 32,
    LONG_LOOK_AHEAD = 128,
    FEW_EDGES = 4,
    NEAR_EDGES = 4096,
    BATCH_SIZE = 1 << 17,
    SAMPLE_STEP = 64,
    FEWEST_EDGES_FOR_A_THREAD = 200000,
};

/* Of 32 nodes, as bits. */
typedef struct sharing {
    uint32_t shared;
    union {
        uint32_t referred_to;   /* While referrers are counted. */
        uint32_t shared_before; /* Afterwards: how many earlier nodes are shared. */
    };
} sharing;

typedef struct visit {
    uint32_t number, gate, next_edge, end;
} visit;

/* An edge to a node that has been seen. */
typedef struct waiting_edge {
    uint32_t number, gate;
    gcd_node target;
} waiting_edge;

/* The search does not wait for the numbers of such targets. Another thread looks them up, a batch at a time.
 */
typedef struct edge_notes {
    const sharing *sharing;
    uint32_t *numbers; /* Of the shared nodes alone, in their order. */
    edge_bins *bins;
    waiting_edge *batch;
    size_t count;
    gcd_side_task task;
    bool failed;
} edge_notes;

/* Passed by value where speed matters, so that stores to the arrays cannot be taken to change it. */
typedef struct search {
    const uint32_t *first_edge;
    const gcd_node *targets;
    uint32_t edge_count;
    gcd_numbered_tree tree; /* With the search's own parents. */
    edge_notes *notes;
    waiting_edge *batches; /* Two. */
    uint64_t *seen;
    const sharing *sharing;
    uint32_t *numbers;
    uint32_t *samples; /* Of first_edge. */
    visit *stack;
} search;

typedef struct referrer_count {
    const gcd_node *targets, *end;
    sharing *sharing;
} referrer_count;

static void count_referrers(void *context)
{
    const referrer_count count = *(referrer_count *)context;
    for (const gcd_node *target = count.targets; target < count.end; target++) {
        if (count.end - target > LONG_LOOK_AHEAD)
            __builtin_prefetch(&count.sharing[target[LONG_LOOK_AHEAD] / 32]);
        sharing *bits = &count.sharing[*target / 32];
        bits->shared |= bits->referred_to & 1U << *target % 32;
        bits->referred_to |= 1U << *target % 32;
    }
}

/* Each half of the edges is counted by itself. NULL when out of memory. */
static sharing *find_shared(const gcd_graph *graph)
{
    size_t count = graph->node_count / 32 + 1;
    sharing *all = gcd_large_array(2 * count, sizeof *all);
    if (!all)
        return NULL;
    const gcd_node *middle = graph->edge_targets + graph->edge_count / 2;
    referrer_count first = {graph->edge_targets, middle, all},
                   second = {middle, graph->edge_targets + graph->edge_count, all + count};
    gcd_side_task task = {0};
    if (graph->edge_count >= FEWEST_EDGES_FOR_A_THREAD)
        gcd_side_task_start(&task, count_referrers, &second);
    else
        count_referrers(&second);
    count_referrers(&first);
    gcd_side_task_finish(&task);
    all[graph->root / 32].shared |= 1U << graph->root % 32;
    for (uint32_t i = 0, before = 0; i < count; before += gcd_count_bits(all[i++].shared)) {
        all[i].shared |= all[count + i].shared | (all[i].referred_to & all[count + i].referred_to);
        all[i].shared_before = before;
    }
    return all;
}

static inline uint32_t index_among_shared(const sharing *all, gcd_node node)
{
    const sharing *around = &all[node / 32];
    return around->shared_before + gcd_count_bits(around->shared & ((1U << node % 32) - 1));
}

static void note_edges(void *context)
{
    edge_notes *notes = context;
    waiting_edge *edges = notes->batch;
    const uint32_t *numbers = notes->numbers;
    const size_t count = notes->count;
    for (size_t i = 0; i < count; i++) {
        if (count - i > LOOK_AHEAD)
            __builtin_prefetch(&notes->sharing[edges[i + LOOK_AHEAD].target / 32]);
        edges[i].target = index_among_shared(notes->sharing, edges[i].target);
    }
    for (size_t i = 0; i < count; i++) {
        if (count - i > LOOK_AHEAD)
            __builtin_prefetch(&numbers[edges[i + LOOK_AHEAD].target]);
        uint32_t to = numbers[edges[i].target], gate = edges[i].gate;
        if (!add_to_bin(notes->bins, (numbered_edge){to < gate ? gate : edges[i].number, to}))
            notes->failed = true;
    }
}

static void pass_on(edge_notes *notes, waiting_edge *batch, size_t count)
{
    gcd_side_task_finish(&notes->task);
    notes->batch = batch;
    notes->count = count;
    if (count == BATCH_SIZE)
        gcd_side_task_start(&notes->task, note_edges, notes);
    else
        note_edges(notes);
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
    visit next = {s->tree.reached_count++, from.gate, s->first_edge[node], s->first_edge[node + 1]};
    s->tree.nodes[next.number] = node;
    s->tree.parents[next.number] = from.number;
    if (s->sharing[node / 32].shared >> node % 32 & 1)
        s->numbers[index_among_shared(s->sharing, node)] = next.gate = next.number;
    gcd_bits_add(s->seen, node);
    return next;
}

/* gcc drops a call that only prefetches, unless it is inlined first. */
EP_INLINE void prefetch_node(const search *s, gcd_node node)
{
    __builtin_prefetch(&s->seen[node / 64]);
    __builtin_prefetch(&s->sharing[node / 32]);
    __builtin_prefetch(&s->first_edge[node]);
}

/* Objects that were made together lie together, so the entries around this one are likely to be wanted too.
 */
EP_INLINE void prefetch_around(const uint32_t *array, size_t index)
{
    const uintptr_t entry = (uintptr_t)(array + index), cache_line = 64;
    __builtin_prefetch((const void *)(entry - cache_line));
    __builtin_prefetch((const void *)entry);
    __builtin_prefetch((const void *)(entry + cache_line));
    __builtin_prefetch((const void *)(entry + 2 * cache_line));
}

/* Does not wait for first_edge, but estimates its entry from samples, which are few enough to stay cached. */
EP_INLINE void prefetch_edges(const search *s, gcd_node node)
{
    const uint32_t *around = &s->samples[node / SAMPLE_STEP];
    prefetch_around(s->targets,
                    around[0] + (uint64_t)(around[1] - around[0]) * (node % SAMPLE_STEP) / SAMPLE_STEP);
}

/* Returns how many nodes were reached. */
static uint32_t walk(search s, gcd_node root)
{
    waiting_edge *batch = s.batches;
    size_t depth = 0, waiting = 0;
    visit at = discover(&s, root, (visit){0});
    while (at.next_edge < at.end || depth > 0) {
        if (at.next_edge == at.end) {
            at = s.stack[--depth];
            if (depth > 2 * SHORT_LOOK_AHEAD) {
                __builtin_prefetch(&s.targets[s.stack[depth - 2 * SHORT_LOOK_AHEAD].next_edge]);
                prefetch_node(&s, s.targets[s.stack[depth - SHORT_LOOK_AHEAD].next_edge]);
            }
        }
        /* The edges past this node's are likely next. */
        if (s.edge_count - at.next_edge > LOOK_AHEAD)
            __builtin_prefetch(&s.seen[s.targets[at.next_edge + LOOK_AHEAD] / 64]);
        if (at.end - at.next_edge > SHORT_LOOK_AHEAD) {
            prefetch_node(&s, s.targets[at.next_edge + SHORT_LOOK_AHEAD]);
            prefetch_edges(&s, s.targets[at.next_edge + SHORT_LOOK_AHEAD]);
        }
        gcd_node target = s.targets[at.next_edge++];
        if (gcd_bits_has(s.seen, target)) {
            if (target != s.tree.nodes[at.gate])
                batch[waiting++] = (waiting_edge){at.number, at.gate, target};
            if (waiting == BATCH_SIZE) {
                pass_on(s.notes, batch, waiting);
                batch = batch == s.batches ? batch + BATCH_SIZE : s.batches;
                waiting = 0;
            }
            continue;
        }
        prefetch_edges(&s, target);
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
        prefetch_around(s.first_edge, target);
        for (uint32_t edge = at.next_edge; edge < at.end && edge - at.next_edge < FEW_EDGES; edge++) {
            prefetch_node(&s, s.targets[edge]);
            prefetch_edges(&s, s.targets[edge]);
        }
    }
    pass_on(s.notes, batch, waiting);
    return s.tree.reached_count;
}

static bool search_graph(const gcd_graph *graph, uint32_t *numbers, edge_bins *bins, gcd_numbered_tree *tree)
{
    uint32_t count = graph->node_count;
    sharing *shared = find_shared(graph);
    edge_notes notes = {.sharing = shared, .numbers = numbers, .bins = bins};
    search s = {
        .first_edge = graph->first_edge,
        .targets = graph->edge_targets,
        .edge_count = graph->edge_count,
        .tree = *tree,
        .notes = &notes,
        .batches = gcd_large_array(MIN(2 * BATCH_SIZE, graph->edge_count), sizeof(waiting_edge)),
        .seen = gcd_bits_new(count),
        .sharing = shared,
        .numbers = numbers,
        .samples = sample_first_edges(graph),
        .stack = gcd_large_array(count, sizeof(visit)), /* Only the part in use costs memory. */
    };
    bool ok = s.batches && s.seen && shared && s.samples && s.stack;
    if (ok) {
        void *arrays[] = {tree->nodes, tree->parents};
        gcd_prefault prefault;
        gcd_prefault_start(&prefault, arrays, EP_COUNT_OF(arrays), count * sizeof(uint32_t));
        tree->reached_count = walk(s, graph->root);
        gcd_prefault_finish(&prefault);
    }
    for (uint32_t node = 0, number = tree->reached_count; ok && number < count; node++)
        tree->nodes[number++] = node = gcd_bits_next_absent(s.seen, node);
    free(s.batches);
    free(s.seen);
    free(shared);
    free(s.samples);
    free(s.stack);
    return ok && !notes.failed;
}

/* Semidominators, and then dominators. */

#define STEPS_PER_NODE 2

/* A shortcut to an ancestor, and a value that goes with it. */
typedef struct shortcut {
    uint32_t up;
    union {
        uint32_t lowest; /* While finding semidominators: the lowest of them from here to just below `up`. */
        uint32_t depth;  /* While finding dominators: in the dominator tree. */
    };
} shortcut;

/* The lowest of `from`, and of the semidominators of it and its ancestors, as far as they are numbered above
 * `limit`. Halves the path. */
static inline uint32_t lowest_above(shortcut *forest, uint32_t from, uint32_t limit)
{
    uint32_t lowest = from;
    while (from > limit) {
        shortcut *link = &forest[from];
        if (link->up > limit) {
            shortcut above = forest[link->up];
            link->up = above.up;
            link->lowest = above.lowest < link->lowest ? above.lowest : link->lowest;
        }
        lowest = link->lowest < lowest ? link->lowest : lowest;
        from = link->up;
    }
    return lowest;
}

typedef struct semi_search {
    const gcd_numbered_tree *tree;
    const edge_bins *bins;
    uint32_t bin_count;
    shortcut *forest;
    /* Edges to nodes from their semidominators, by falling target. For the rest, and most, that is the
     * parent. */
    numbered_edge *semis;
    size_t semi_count;
} semi_search;

/* Makes every link of a finished bin lead out of it. Most then lead to the same few nodes, so that a later
 * climb misses the cache only at its first step. */
static void shorten_links(shortcut *forest, uint32_t first, uint32_t count)
{
    for (shortcut *link = forest + first; link < forest + first + count; link++) {
        if (link->up >= first) {
            shortcut above = forest[link->up];
            link->up = above.up;
            link->lowest = above.lowest < link->lowest ? above.lowest : link->lowest;
        }
    }
}

/* Jobs count the bins from the last. Gives the bin's first number, and returns how many it has. */
static uint32_t numbers_of_job(const semi_search *s, size_t job, uint32_t *first)
{
    *first = (s->bin_count - 1 - (uint32_t)job) * BIN_SIZE;
    return MIN(s->tree->reached_count - *first, BIN_SIZE);
}

static bool prepare_bin(void *context, void *scratch, size_t job, ep_error *error)
{
    (void)error;
    const semi_search *s = context;
    const uint32_t *parents = s->tree->parents;
    shortcut *forest = s->forest;
    uint32_t first, count = numbers_of_job(s, job, &first);
    for (uint32_t number = first; number < first + count; number++)
        forest[number] = (shortcut){.up = parents[number], .lowest = parents[number]};
    return sort_bin(&s->bins->bins[first / BIN_SIZE], count, scratch);
}

/* Until its bin's turn, nothing reads a node's shortcut: a climb ends before it comes to so low a number. */
static bool finish_bin(void *context, void *scratch, size_t job, ep_error *error)
{
    (void)error;
    semi_search *s = context;
    const sorted_bin *bin = scratch;
    shortcut *forest = s->forest;
    for (const numbered_edge *edge = bin->edges, *end = edge + bin->count; edge < end;) {
        uint32_t number = edge->to, parent = forest[number].up, semi = parent;
        for (; edge < end && edge->to == number; edge++) {
            if (end - edge > LOOK_AHEAD) {
                __builtin_prefetch(&forest[edge[LOOK_AHEAD].from]);
                uint32_t soon = edge[LOOK_AHEAD / 2].from;
                __builtin_prefetch(&forest[soon > number ? forest[soon].up : 0]);
            }
            uint32_t lowest = semi > 0 ? lowest_above(forest, edge->from, number) : 0;
            semi = MIN(lowest, semi);
        }
        forest[number].lowest = semi;
        s->semis[s->semi_count] = (numbered_edge){semi, number};
        s->semi_count += semi < parent;
    }
    uint32_t first, count = numbers_of_job(s, job, &first);
    if (first > 0 && bin->count > count / 2)
        shorten_links(forest, first, count);
    return true;
}

static void release_bin(void *scratch)
{
    free(((sorted_bin *)scratch)->edges);
}

static bool find_semidominators(semi_search *s)
{
    s->bin_count = (s->tree->reached_count - 1) / BIN_SIZE + 1;
    size_t edge_count = 0;
    for (uint32_t bin = 0; bin < s->bin_count; bin++)
        edge_count += (size_t)s->bins->bins[bin].chunk_count * CHUNK_EDGES;
    s->semis = gcd_large_array(MIN(edge_count, s->tree->reached_count) + 1, sizeof *s->semis);
    gcd_pipeline pipeline = {.job_count = s->bin_count,
                             .context = s,
                             .scratch_size = sizeof(sorted_bin),
                             .prepare = prepare_bin,
                             .commit = finish_bin,
                             .release = release_bin};
    return s->semis && gcd_pipeline_run(&pipeline, NULL);
}

/* Turns parents into immediate dominators, one step at a time, and uses up the semidominators. It stops if
 * that takes too long, as on a list whose items are also in a table. */
static void climb_to_dominators(semi_search *s)
{
    uint32_t *dominators = s->tree->parents;
    uint64_t steps_left = (uint64_t)s->tree->reached_count * STEPS_PER_NODE;
    for (; s->semi_count > 0; s->semi_count--) {
        numbered_edge semi = s->semis[s->semi_count - 1];
        uint32_t above = dominators[semi.to];
        for (; above > semi.from; above = dominators[above])
            if (steps_left-- == 0)
                return;
        dominators[semi.to] = above;
    }
}

/* The same in logarithmic time for each node, which gets a skew-binary jump. */
static void jump_to_dominators(semi_search *s)
{
    uint32_t *dominators = s->tree->parents;
    shortcut *jumps = s->forest;
    jumps[0] = (shortcut){0};
    for (uint32_t number = 1; s->semi_count > 0; number++) {
        uint32_t above = dominators[number];
        uint32_t semi = s->semis[s->semi_count - 1].to == number ? s->semis[--s->semi_count].from : above;
        while (above > semi)
            above = jumps[above].up >= semi ? jumps[above].up : dominators[above];
        dominators[number] = above;

        shortcut first = jumps[above], second = jumps[first.up];
        bool equal_jumps = first.depth - second.depth == second.depth - jumps[second.up].depth;
        jumps[number] = (shortcut){.up = equal_jumps ? second.up : above, .depth = first.depth + 1};
    }
}

bool gcd_semi_nca(const gcd_graph *graph, gcd_graph *spent, void *scratch, gcd_numbered_tree *tree)
{
    edge_bins bins = {.bins = calloc(graph->node_count / BIN_SIZE + 1, sizeof(edge_bin))};
    semi_search s = {.tree = tree, .bins = &bins, .forest = scratch};
    bool ok = bins.bins && search_graph(graph, scratch, &bins, tree);
    if (spent)
        gcd_graph_free_edges(spent);
    ok = ok && find_semidominators(&s);
    free_bins(&bins);
    if (ok) {
        climb_to_dominators(&s);
        jump_to_dominators(&s);
    }
    free(s.semis);
    return ok;
}
