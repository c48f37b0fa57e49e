/* Recognises a structure whose path from the roots differs between two dumps. */
#ifndef GCD_MOVES_H
#define GCD_MOVES_H

#include "gcdump/analysis/leaks/match.h"
#include "gcdump/analysis/paths/type_path_builder.h"

/* All zero can be freed. */
typedef struct gcd_moves {
    const gcd_type_path_builder *frame; /* Numbered as the matched paths are. */
    const gcd_matched *matched;
    uint32_t *anchors; /* By type: the path that is known by its type alone, or 0. */
    uint32_t *largest; /* By type: the path with most below it, or 0. */
    uint32_t *next;    /* By path: the next of its type, or 0. */
    uint32_t *untaken; /* By type: where to resume in that list. */
    uint64_t *taken;   /* The paths that have a match in the dump in hand. */
    ep_id_map named;   /* Of the frame. */
} gcd_moves;

/* A busy process changes some objects before their fields can be named, and differently in each dump. So a
 * step with no field counts as its twin: the largest with the same parent and type that has one. */
bool gcd_index_named_steps(const gcd_type_path *paths, uint32_t count, ep_id_map *named);
uint32_t gcd_named_twin(const ep_id_map *named, const gcd_type_path *path, uint32_t parent,
                        uint32_t fallback);

/* These two fail only for want of memory. Free the moves either way. */
bool gcd_moves_start(gcd_moves *moves, const gcd_type_path_builder *frame, const gcd_matched *matched);
/* Gives each of an earlier dump's paths a matched path, or GCD_NO_TYPE_PATH. Their types and labels, and the
 * index of that dump's `totals`, are in the frame's numbers. */
bool gcd_moves_follow(gcd_moves *moves, const gcd_type_path *paths, uint32_t count, const gcd_figures *totals,
                      uint32_t *matches);
void gcd_moves_free(gcd_moves *moves);

#endif
