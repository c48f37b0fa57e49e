/* Semi-NCA (Georgiadis, Tarjan and Werneck), on depth-first numbers.
 *
 * A node's semidominator is the lowest number from which a path reaches it through higher numbers only. Going
 * from the last number to the first, that is the least of its earlier referrers and, for each later referrer,
 * the semidominators of that referrer and of its ancestors with numbers above the node's. The immediate
 * dominator is then the nearest ancestor of the node's parent, in the dominator tree so far, whose number is
 * at most the semidominator. Each stage works in the arrays that the one before has finished with. */
#include "gcdump/analysis/dominators/semi_nca.h"

#include <stdlib.h>

#include "gcdump/heap/large_array.h"

#define LOOK_AHEAD 32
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

static void semidominators_of_bin(const gcd_depth_first *search, uint32_t *semis, shortcut *forest,
                                  const gcd_sorted_bin *bin, uint32_t first, uint32_t target_count)
{
    size_t next = 0;
    for (uint32_t offset = target_count; offset-- > 0;) {
        uint32_t number = first + offset, semi = search->parents[number];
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
        semis[number] = semi;
        forest[number] = (shortcut){.up = search->parents[number], .lowest = semi};
    }
}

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

static bool find_semidominators(gcd_depth_first *search, uint32_t *semis, shortcut *forest)
{
    uint32_t reached = search->reached_count;
    gcd_sorted_bin sorted = {
        .sources = gcd_large_array(gcd_edge_bins_largest(&search->other_edges), sizeof(uint32_t)),
        .ends = gcd_large_array(reached < GCD_BIN_SIZE ? reached : GCD_BIN_SIZE, sizeof(uint32_t)),
    };
    bool ok = sorted.sources && sorted.ends;
    for (uint32_t i = (reached - 1) / GCD_BIN_SIZE + 1; ok && i-- > 0;) {
        uint32_t first = i * GCD_BIN_SIZE;
        uint32_t target_count = reached - first < GCD_BIN_SIZE ? reached - first : GCD_BIN_SIZE;
        gcd_edge_bin_sort(&search->other_edges.bins[i], target_count, &sorted);
        semidominators_of_bin(search, semis, forest, &sorted, first, target_count);
        if (first > 0 && sorted.count > target_count / 2)
            shorten_links(forest, first, target_count);
    }
    free(sorted.sources);
    free(sorted.ends);
    gcd_edge_bins_free(&search->other_edges);
    return ok;
}

/* Turns search->parents into immediate dominators, one step at a time. False if that takes too long, as on a
 * list whose items are also in a table; the later entries are then still parents. */
static bool climb_to_dominators(gcd_depth_first *search, const uint32_t *semis)
{
    uint32_t *dominators = search->parents, count = search->reached_count;
    uint64_t steps_left = (uint64_t)count * STEPS_PER_NODE;
    for (uint32_t number = 1; number < count; number++) {
        uint32_t semi = semis[number], above = dominators[number];
        for (; above > semi; above = dominators[above])
            if (steps_left-- == 0)
                return false;
        dominators[number] = above;
    }
    return true;
}

/* The same in logarithmic time for each node, which gets a skew-binary jump. */
static void jump_to_dominators(gcd_depth_first *search, const uint32_t *semis, shortcut *jumps)
{
    uint32_t *dominators = search->parents;
    jumps[0] = (shortcut){0};
    for (uint32_t number = 1; number < search->reached_count; number++) {
        uint32_t semi = semis[number], above = dominators[number];
        while (above > semi)
            above = jumps[above].up >= semi ? jumps[above].up : dominators[above];
        dominators[number] = above;

        shortcut first = jumps[above], second = jumps[first.up];
        bool equal_jumps = first.depth - second.depth == second.depth - jumps[second.up].depth;
        jumps[number] = (shortcut){.up = equal_jumps ? second.up : above, .depth = first.depth + 1};
    }
}

bool gcd_semi_nca(gcd_depth_first *search, void *scratch)
{
    uint32_t *semis = gcd_large_array(search->reached_count, sizeof *semis);
    bool ok = semis && find_semidominators(search, semis, scratch);
    if (ok && !climb_to_dominators(search, semis))
        jump_to_dominators(search, semis, scratch);
    free(semis);
    return ok;
}
