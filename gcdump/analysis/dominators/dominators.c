/* Semi-NCA (Georgiadis, Tarjan and Werneck), on depth-first numbers. Each stage works in the arrays
 * that the one before has finished with. */
#include "gcdump/analysis/dominators/dominators.h"

#include <stdlib.h>
#include <string.h>

#include "gcdump/analysis/dominators/depth_first.h"
#include "gcdump/heap/large_array.h"

#define LOOK_AHEAD 32

/* A shortcut to an ancestor, and a value that goes with it. */
typedef struct shortcut {
    uint32_t up;
    union {
        uint32_t lowest; /* While finding semidominators: the lowest of them from here to just below `up`. */
        uint32_t depth;  /* While finding dominators: in the dominator tree. */
    };
} shortcut;

/* The lowest semidominator among `from` and its ancestors numbered above `limit`. Halves the path. */
static inline uint32_t lowest_above(shortcut *forest, uint32_t from, uint32_t limit)
{
    uint32_t lowest = UINT32_MAX;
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

static void settle_bin(gcd_depth_first *search, shortcut *forest, const gcd_sorted_bin *bin, uint32_t first,
                       uint32_t target_count)
{
    size_t next = 0;
    for (uint32_t offset = target_count; offset-- > 0;) {
        uint32_t number = first + offset, semi = search->earliest[number];
        for (; next < bin->ends[offset] && semi > 0; next++) {
            if (next + LOOK_AHEAD < bin->count) {
                __builtin_prefetch(&forest[bin->sources[next + LOOK_AHEAD]]);
                uint32_t soon = bin->sources[next + LOOK_AHEAD / 2];
                __builtin_prefetch(&forest[soon > number ? forest[soon].up : 0]);
            }
            uint32_t lowest = lowest_above(forest, bin->sources[next], number);
            semi = lowest < semi ? lowest : semi;
        }
        next = bin->ends[offset];
        search->earliest[number] = semi;
        forest[number] = (shortcut){.up = search->parents[number], .lowest = semi};
    }
}

/* Turns search->earliest into semidominators, and frees the late edges. */
static bool find_semidominators(gcd_depth_first *search, shortcut *forest)
{
    uint32_t reached = search->reached_count;
    gcd_sorted_bin sorted = {
        .sources = gcd_large_array(gcd_edge_bins_largest(&search->late_edges), sizeof(uint32_t)),
        .ends = gcd_large_array(reached < GCD_BIN_SIZE ? reached : GCD_BIN_SIZE, sizeof(uint32_t)),
    };
    bool ok = sorted.sources && sorted.ends;
    for (uint32_t i = (reached - 1) / GCD_BIN_SIZE + 1; ok && i-- > 0;) {
        uint32_t first = i * GCD_BIN_SIZE;
        uint32_t target_count = reached - first < GCD_BIN_SIZE ? reached - first : GCD_BIN_SIZE;
        gcd_edge_bin_sort(&search->late_edges.bins[i], target_count, &sorted);
        settle_bin(search, forest, &sorted, first, target_count);
    }
    free(sorted.sources);
    free(sorted.ends);
    gcd_edge_bins_free(&search->late_edges);
    return ok;
}

/* Turns search->parents into immediate dominators. Climbing one dominator at a time would take quadratic
 * time on a list whose items are also in a table, so each node gets a skew-binary jump. */
static void find_dominators(gcd_depth_first *search, shortcut *jumps)
{
    uint32_t *dominators = search->parents;
    jumps[0] = (shortcut){0};
    for (uint32_t number = 1; number < search->reached_count; number++) {
        uint32_t semi = search->earliest[number], above = dominators[number];
        while (above > semi)
            above = jumps[above].up >= semi ? jumps[above].up : dominators[above];
        dominators[number] = above;

        shortcut first = jumps[above], second = jumps[first.up];
        bool equal_jumps = first.depth - second.depth == second.depth - jumps[second.up].depth;
        jumps[number] = (shortcut){.up = equal_jumps ? second.up : above, .depth = first.depth + 1};
    }
}

/* Moves the search's arrays into the tree. */
static void lay_out(gcd_depth_first *search, uint32_t *scratch, gcd_dominators *tree)
{
    /* A node's slot holds how many it dominates until it has a place, and then its next child's place. */
    uint32_t count = tree->count, reached = search->reached_count;
    uint32_t *slots = search->earliest, *dominators = search->parents;
    uint32_t *nodes = scratch, *ends = scratch + count;
    memset(slots, 0, reached * sizeof *slots);
    for (uint32_t number = reached - 1; number > 0; number--)
        slots[dominators[number]] += ++slots[number];
    slots[0] = 1;
    nodes[0] = search->nodes[0];
    ends[0] = reached;
    for (uint32_t number = 1; number < reached; number++) {
        uint32_t place = slots[dominators[number]];
        nodes[place] = search->nodes[number];
        ends[place] = slots[dominators[number]] = place + slots[number];
        slots[number] = place + 1;
    }
    for (uint32_t place = reached; place < count; place++)
        ends[place] = place + 1;
    tree->reached_count = reached;
    tree->nodes = memcpy(search->nodes, nodes, reached * sizeof *nodes);
    tree->ends = memcpy(search->parents, ends, count * sizeof *ends);
    search->nodes = search->parents = NULL;
}

/* What a node dominates is a run of places, so its retained size is a difference of running totals. */
static void add_up_sizes(const gcd_graph *graph, gcd_dominators *tree)
{
    uint64_t *sizes = tree->retained, total = sizes[0] = 0;
    for (uint32_t place = 0; place < tree->count; place++)
        sizes[place + 1] = total += gcd_node_bytes(graph, tree->nodes[place]);
    for (uint32_t place = 0; place < tree->count; place++)
        sizes[place] = sizes[tree->ends[place]] - sizes[place];
}

bool gcd_dominators_build(const gcd_graph *graph, gcd_dominators *dominators, ep_error *error)
{
    *dominators = (gcd_dominators){.count = graph->node_count};
    if (graph->node_count == 0)
        return true;
    gcd_depth_first search = {0};
    void *scratch = gcd_large_array((size_t)graph->node_count + 1, sizeof(uint64_t));
    bool ok =
        scratch && gcd_depth_first_search(graph, scratch, &search) && find_semidominators(&search, scratch);
    if (ok) {
        find_dominators(&search, scratch);
        lay_out(&search, scratch, dominators);
        dominators->retained = scratch;
        add_up_sizes(graph, dominators);
    } else {
        free(scratch);
        *dominators = (gcd_dominators){0};
    }
    gcd_depth_first_free(&search);
    return ok || ep_fail_memory(error, "the dominator tree");
}

void gcd_dominators_free(gcd_dominators *dominators)
{
    free(dominators->nodes);
    free(dominators->ends);
    free(dominators->retained);
    *dominators = (gcd_dominators){0};
}

uint64_t *gcd_retained_by_group(const gcd_dominators *dominators, const uint32_t *groups,
                                uint32_t group_count)
{
    uint32_t *counted_until = gcd_large_array(group_count, sizeof *counted_until);
    uint64_t *retained = counted_until ? gcd_large_array(group_count, sizeof *retained) : NULL;
    for (uint32_t place = 0; retained && place < dominators->count; place++) {
        if (dominators->count - place > LOOK_AHEAD)
            __builtin_prefetch(&groups[dominators->nodes[place + LOOK_AHEAD]]);
        uint32_t group = groups[dominators->nodes[place]];
        if (place >= counted_until[group]) {
            retained[group] += dominators->retained[place];
            counted_until[group] = dominators->ends[place];
        }
    }
    free(counted_until);
    return retained;
}
