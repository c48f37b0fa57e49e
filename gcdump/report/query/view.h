/* What the tables read: a heap, and those of its indexes that a statement has needed so far. */
#ifndef GCD_QUERY_VIEW_H
#define GCD_QUERY_VIEW_H

#include "gcdump/analysis/dominators/census.h"
#include "gcdump/analysis/memory/breakdown.h"
#include "gcdump/heap/contents.h"
#include "gcdump/heap/indexes.h"
#include "gcdump/heap/parts.h"

enum {
    GCD_NEEDS_DOMINATORS = 0x1, /* With by_node. */
    GCD_NEEDS_TOTALS = 0x2,
    GCD_NEEDS_RETENTION = 0x4,
    GCD_NEEDS_INSTANCES = 0x8, /* With types_by_name. */
    GCD_NEEDS_REFERRERS = 0x10,
    GCD_NEEDS_ADDRESSES = 0x20,
    GCD_NEEDS_ROOTS = 0x40,
    GCD_NEEDS_NATIVE = 0x80,
    GCD_NEEDS_PARTS = 0x100,
};

typedef struct gcd_sql_view {
    gcd_heap *heap;
    const gcd_graph *graph;
    const uint8_t *generations;
    const gcd_text_column *samples, *methods;
    const gcd_contents *contents; /* If set, values are read from it and not from the samples. */

    const gcd_dominators *dominators;
    const gcd_node_dominators *by_node;
    gcd_census totals, retention;
    const gcd_multimap *instances, *referrers;
    const gcd_address_order *addresses;
    uint32_t *types_by_name, *root_edges;
    uint32_t object_type_count, root_edge_count;
    gcd_node last_source;
    gcd_native native;
    bool has_read_native;
    gcd_parts *parts;
    ep_id_map versions;
    ep_buffer text; /* Of the last cell that had to be made. */
} gcd_sql_view;

/* The heap is borrowed. */
gcd_sql_view gcd_view_of(gcd_heap *heap);
/* Builds what is missing. False when out of memory. */
bool gcd_view_prepare(gcd_sql_view *view, unsigned needs);
void gcd_view_free(gcd_sql_view *view);

#endif
