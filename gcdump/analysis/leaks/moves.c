/* A small change near the roots can give a whole structure another shortest path. So an earlier path is
 * matched, in order of trust: by its type alone, if it has nearly all of its type's objects
 * in both dumps; as the same step below its parent's match; or else with a path of its type that is still
 * unmatched, largest with largest. */
#include "gcdump/analysis/leaks/moves.h"

#include <stdlib.h>

#include "gcdump/analysis/compare/policy.h"
#include "gcdump/heap/bits.h"

#define CANDIDATES_TRIED 16

typedef struct sized_path {
    uint32_t path;
    uint64_t bytes; /* With all the paths below it. */
} sized_path;

/* A parent comes before its children. */
static int compare_sizes(const void *left, const void *right)
{
    const sized_path *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return a->path < b->path ? -1 : 1;
}

/* The paths after the first, largest first; with `matches`, only those that have none. NULL when out of
 * memory. */
static sized_path *rank_paths(const gcd_type_path *paths, uint32_t count, const uint32_t *matches,
                              size_t *ranked)
{
    *ranked = 0;
    sized_path *sized = gcd_large_array(count, sizeof *sized);
    if (!sized)
        return NULL;
    for (uint32_t path = count; path-- > 1;) {
        sized[path].bytes += paths[path].figures.bytes;
        sized[paths[path].parent].bytes += sized[path].bytes;
    }
    for (uint32_t path = 1; path < count; path++)
        if (!matches || matches[path] == GCD_NO_TYPE_PATH)
            sized[(*ranked)++] = (sized_path){path, sized[path].bytes};
    qsort(sized, *ranked, sizeof *sized, compare_sizes);
    return sized;
}

bool gcd_index_named_steps(const gcd_type_path *paths, uint32_t count, ep_id_map *named)
{
    for (uint32_t index = 1; index < count; index++) {
        if (paths[index].field < GCD_FIRST_NAMED_FIELD)
            continue;
        uint64_t *largest =
            ep_id_map_add(named, (uint64_t)paths[index].parent << 32 | paths[index].type, index);
        if (!largest)
            return false;
        if (paths[index].figures.count > paths[*largest].figures.count)
            *largest = index;
    }
    return true;
}

uint32_t gcd_named_twin(const ep_id_map *named, const gcd_type_path *path, uint32_t parent, uint32_t fallback)
{
    const uint64_t *twin =
        path->field == GCD_FIELD_NONE ? ep_id_map_find(named, (uint64_t)parent << 32 | path->type) : NULL;
    return twin ? (uint32_t)*twin : fallback;
}

static bool is_anchor(const gcd_type_path *path, const gcd_figures *total)
{
    return (double)path->figures.count >= (double)total->count * gcd_policy.sole_share;
}

bool gcd_moves_start(gcd_moves *moves, const gcd_type_path_builder *frame, const gcd_matched *matched)
{
    uint32_t type_count = matched->last->type_count;
    *moves = (gcd_moves){.frame = frame,
                         .matched = matched,
                         .anchors = gcd_large_array(type_count, sizeof(uint32_t)),
                         .largest = gcd_large_array(type_count, sizeof(uint32_t)),
                         .untaken = gcd_large_array(type_count, sizeof(uint32_t)),
                         .next = gcd_large_array(frame->count, sizeof(uint32_t))};
    size_t count;
    sized_path *sized = rank_paths(frame->items, frame->count, NULL, &count);
    bool ok = sized && moves->anchors && moves->largest && moves->untaken && moves->next &&
              gcd_index_named_steps(frame->items, frame->count, &moves->named);
    while (ok && count-- > 0) {
        uint32_t index = sized[count].path;
        const gcd_matched_path *path = &matched->paths[index];
        if (path->meaning.shape == GCD_SHAPE_NONE)
            continue;
        moves->next[index] = moves->largest[path->type];
        moves->largest[path->type] = index;
        if (gcd_is_distinctive(path->meaning) &&
            is_anchor(&frame->items[index], &matched->types[path->type].last))
            moves->anchors[path->type] = index;
    }
    free(sized);
    return ok;
}

static uint32_t match_by_place(const gcd_moves *moves, const gcd_type_path *path, const gcd_figures *totals,
                               const uint32_t *matches)
{
    if (path->type < GCD_TYPE_ELIDED && moves->anchors[path->type] && is_anchor(path, &totals[path->type]))
        return moves->anchors[path->type];
    uint32_t parent = matches[path->parent];
    return gcd_named_twin(&moves->named, path, parent,
                          gcd_type_path_find_child(moves->frame, parent, path->type, path->field));
}

/* A holder of the same type is preferred, and for strings and arrays, which occur everywhere, required. */
static uint32_t match_by_type(gcd_moves *moves, uint32_t type, uint32_t holder_type)
{
    const gcd_matched_path *paths = moves->matched->paths;
    uint32_t *first = &moves->untaken[type];
    while (*first && gcd_bits_has(moves->taken, *first))
        *first = moves->next[*first];
    uint32_t path = *first;
    for (unsigned tried = 0; path && tried < CANDIDATES_TRIED; tried++, path = moves->next[path])
        if (!gcd_bits_has(moves->taken, path) && paths[paths[path].parent].type == holder_type)
            return path;
    return *first && gcd_is_distinctive(paths[*first].meaning) ? *first : GCD_NO_TYPE_PATH;
}

static void take(gcd_moves *moves, uint32_t *match, uint32_t path)
{
    *match = path;
    if (path != GCD_NO_TYPE_PATH)
        gcd_bits_add(moves->taken, path);
}

bool gcd_moves_follow(gcd_moves *moves, const gcd_type_path *paths, uint32_t count, const gcd_figures *totals,
                      uint32_t *matches)
{
    free(moves->taken);
    if (!(moves->taken = gcd_bits_new(moves->frame->count)))
        return false;
    memcpy(moves->untaken, moves->largest, moves->matched->last->type_count * sizeof *moves->untaken);
    for (uint32_t path = 1; path < count; path++)
        take(moves, &matches[path], match_by_place(moves, &paths[path], totals, matches));
    size_t unmatched_count;
    sized_path *unmatched = rank_paths(paths, count, matches, &unmatched_count);
    for (size_t i = 0; i < unmatched_count; i++) {
        const gcd_type_path *path = &paths[unmatched[i].path];
        uint32_t match = match_by_place(moves, path, totals, matches);
        if (match == GCD_NO_TYPE_PATH && path->type < GCD_TYPE_ELIDED)
            match = match_by_type(moves, path->type, paths[path->parent].type);
        take(moves, &matches[unmatched[i].path], match);
    }
    free(unmatched);
    return unmatched != NULL;
}

void gcd_moves_free(gcd_moves *moves)
{
    ep_id_map_free(&moves->named);
    free(moves->anchors);
    free(moves->largest);
    free(moves->next);
    free(moves->untaken);
    free(moves->taken);
}
