/* The kinds of root, and the made-up nodes that stand for them under dotnet-gcdump's names. */
#ifndef GCD_HEAP_ROOTS_H
#define GCD_HEAP_ROOTS_H

#include "gcdump/heap/types.h"

/* In the order in which paths prefer them. Files hold these values. */
typedef enum gcd_root_kind {
    GCD_ROOT_STATIC,
    GCD_ROOT_THREAD_STATIC,
    GCD_ROOT_HANDLE,
    GCD_ROOT_OTHER,
    GCD_ROOT_LOCAL,
    GCD_ROOT_FINALIZER,
    GCD_ROOT_WEAK_TABLE, /* Where dotnet-gcdump hangs a weak table's values. */
    GCD_ROOT_NONE,       /* No root reaches the objects. */
} gcd_root_kind;

/* Of a name within a root's, which would otherwise repeat it without bound. */
#define GCD_LONGEST_ROOT_NAME_UNITS 4096U

/* The groups that dotnet-gcdump knows. */
typedef enum gcd_stock_group {
    GCD_GROUP_STATICS,
    GCD_GROUP_THREAD_STATICS,
    GCD_GROUP_LOCALS,
    GCD_GROUP_COM_WRAPPERS,
    GCD_GROUP_OTHER_ROOTS, /* The rest lie below this one. */
    GCD_GROUP_STRONG_HANDLES,
    GCD_GROUP_PINNING_HANDLES,
    GCD_GROUP_COUNTED_HANDLES,
    GCD_GROUP_DEPENDENT_HANDLES,
    GCD_GROUP_OTHER_HANDLES,
    GCD_GROUP_FINALIZER_QUEUE,
} gcd_stock_group;

/* Makes the made-up nodes, alike for every source so that their dumps compare. They count up from the root,
 * which is 0. The first failure sticks, and then every node that is asked for is the root. */
typedef struct gcd_root_tree {
    gcd_type_names *types;
    /* Stores a new node, and the edge from its parent, which is GCD_NO_NODE for the root. False when out of
     * memory. */
    bool (*add_node)(void *context, gcd_node node, uint32_t type, gcd_node parent);
    void *context;
    ep_error *error;

    ep_id_map nodes; /* By parent and type. */
    bool failed;
} gcd_root_tree;

/* The caller has set the first four members, and zeroed the rest. */
void gcd_root_tree_start(gcd_root_tree *tree);
/* Frees it, and says whether all went well. */
bool gcd_root_tree_finish(gcd_root_tree *tree);
/* Fails the tree unless `allocated`. False if it has failed. */
bool gcd_root_tree_check(gcd_root_tree *tree, bool allocated);

/* These make the node if it is new. They copy the type's texts, and take a NULL name for a want of memory. */
gcd_node gcd_group_node(gcd_root_tree *tree, gcd_stock_group group);
/* A `variant` other than 0 tells nodes of one type apart; those must all have the same parent. */
gcd_node gcd_node_below(gcd_root_tree *tree, gcd_node parent, gcd_type type, uint32_t variant);
gcd_node gcd_static_node(gcd_root_tree *tree, gcd_type variable);

/* "[static var Type.field]". The type may be NULL. The caller frees it; NULL when out of memory. */
char *gcd_static_name(const char *type, const char *field);
/* A static of a collectible type is no root, but names the edge from the array that holds it. Adds that name
 * to the fields, and notes the graph's field under the key. The owner may be NULL. */
void gcd_name_static_edge(gcd_root_tree *tree, const char *owner, const char *field, gcd_type_table *fields,
                          ep_id_map *by_key, uint64_t key);

/* For a graph whose source gave names alone: sets the kind, owner and field of each made-up type that
 * the root reaches. False when out of memory. */
bool gcd_infer_roots(gcd_graph *graph);

#endif
