/* The made-up nodes that group a heap's roots. */
#ifndef GCD_ROOTS_H
#define GCD_ROOTS_H

#include "gcdump/heap/roots.h"

static inline gcd_root_kind gcd_root_kind_of(const gcd_type *type)
{
    return type->kind == GCD_TYPE_MADE_UP && type->root < GCD_ROOT_NONE ? (gcd_root_kind)type->root
                                                                        : GCD_ROOT_OTHER;
}

typedef struct gcd_root_group {
    gcd_node node;
    uint32_t parent; /* An earlier group; the first is its own. */
    gcd_root_kind kind;
    bool is_uncertain;
} gcd_root_group;

/* The graph's root, and the made-up nodes that it reaches through others. Siblings are in order of name,
 * so that ties between paths fall the same way in every dump. The caller frees the array. The graph must
 * have a node. NULL when out of memory. */
gcd_root_group *gcd_root_groups(const gcd_graph *graph, uint32_t *count);

#endif
