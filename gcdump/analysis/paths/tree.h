/* The dominator tree, with siblings of one type grouped into a row and linked structures folded. */
#ifndef GCD_TREE_H
#define GCD_TREE_H

#include "eventpipe/base/buffer.h"
#include "gcdump/analysis/dominators/census.h"

typedef enum gcd_row_kind {
    GCD_ROW_GROUP,     /* Nodes of one type, which may be a made-up one. */
    GCD_ROW_OTHERS,    /* The siblings that the options left out; `count` is how many groups. */
    GCD_ROW_UNREACHED, /* Above the objects that no root reaches. */
} gcd_row_kind;

#define GCD_ROW_FIELDS 3

/* The named fields through which objects of the row above refer to those of a row. */
typedef struct gcd_row_fields {
    uint32_t items[GCD_ROW_FIELDS];
    uint32_t count;
    bool has_more;
} gcd_row_fields;

/* A row's retained size is its bytes plus its children's retained sizes, if it has any children. */
typedef struct gcd_tree_row {
    gcd_row_kind kind;
    const char *name; /* The type's, or "[others]" or "[unreachable]". Borrowed from the graph. */
    uint32_t type;    /* For a group. */
    uint32_t depth;
    bool chain;       /* Objects of this row hold further ones, which are counted here too. */
    gcd_node largest; /* Of a group's nodes, the one that retains most. */
    /* For a row of depth 1, the made-up node of the best root that points at `largest`. Else GCD_NO_NODE. */
    gcd_node held_by;
    gcd_row_fields fields;
    gcd_figures figures;
} gcd_tree_row;

/* All zero asks for the whole tree. */
typedef struct gcd_tree_options {
    uint32_t max_depth, max_children;
    uint64_t min_retained;
    double min_share; /* Of all that the tree holds. */
    bool with_fields;
    /* By type. If given, the tree starts from the objects of these types instead of from the root. */
    const bool *start_types;
    const gcd_node *start_node; /* Or from this one. */
} gcd_tree_options;

/* Rows are in preorder, with the largest sibling first. Rows of depth 0 are the root and then, if
 * there are any, the unreachable objects; or else the groups that the options start from. */
typedef struct gcd_tree {
    gcd_tree_row *rows;
    size_t row_count;
} gcd_tree;

bool gcd_tree_build(const gcd_graph *graph, const gcd_dominators *dominators, const gcd_tree_options *options,
                    gcd_tree *tree, ep_error *error);
void gcd_tree_free(gcd_tree *tree);

/* Appends " in Head, Tail", or nothing for a row without fields. */
void gcd_row_fields_label(ep_buffer *out, const gcd_graph *graph, const gcd_row_fields *fields);

#endif
