/* Recognises a structure whose shortest path differs between two dumps. */
#ifndef GCD_MOVES_H
#define GCD_MOVES_H

#include "gcdump/analysis/paths/type_path_builder.h"

/* The joint number for each of a summary's types, fields and type paths. */
typedef struct gcd_renumbering {
    uint32_t *types, *fields;
    uint32_t *type_paths; /* GCD_NO_TYPE_PATH where none matches. */
} gcd_renumbering;

static inline uint32_t gcd_renumbered_type(const gcd_renumbering *joint, const gcd_type_path *type_path)
{
    return type_path->type < GCD_TYPE_ELIDED ? joint->types[type_path->type] : type_path->type;
}

/* Pairs the earlier type paths that have no match with the joint ones, made from `later`, that have none,
 * the largest first. False when out of memory. */
bool gcd_follow_moves(const gcd_type_path_builder *joint, const gcd_type_paths *earlier,
                      gcd_renumbering *earlier_numbers, const gcd_type_paths *later,
                      const gcd_renumbering *later_numbers);

#endif
