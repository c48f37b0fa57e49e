/* Node and edge records, read from the trace into an array for each field. Thread-safe. */
#ifndef GCD_COLUMNS_H
#define GCD_COLUMNS_H

#include "gcdump/sources/trace/assembly.h"

/* Small enough that a batch stays in a core's own cache, large enough that handing over costs little. */
#define GCD_BATCH_NODES ((size_t)2 * GCD_RUN_CAPACITY)
#define GCD_BATCH_EDGES ((size_t)8 * GCD_RUN_CAPACITY)

typedef struct gcd_run_bytes {
    uint8_t bytes[GCD_RUN_CAPACITY * sizeof(ep_node_record)];
    uint64_t addresses[GCD_RUN_CAPACITY];
} gcd_run_bytes;

/* The spare entries keep the columns from competing for the same sets of the cache. */
#define GCD_COLUMN_SIZE (GCD_BATCH_NODES + 72)

typedef struct gcd_node_columns {
    size_t count;
    uint64_t addresses[GCD_COLUMN_SIZE], sizes[GCD_COLUMN_SIZE];
    uint64_t type_ids[GCD_COLUMN_SIZE], edge_counts[GCD_COLUMN_SIZE];
} gcd_node_columns;

typedef struct gcd_edge_columns {
    size_t count, dangling;
    gcd_node targets[GCD_BATCH_EDGES];
    uint32_t fields[GCD_BATCH_EDGES]; /* The trace's ids. */
    uint64_t *addresses;              /* Set by the caller: where to keep the targets' addresses, or NULL. */
} gcd_edge_columns;

/* For a caller that reads edges alone. Zero it first. */
typedef struct gcd_edge_space {
    gcd_run_bytes room;
    gcd_edge_columns edges;
} gcd_edge_space;

/* The runs from `first` up to `end`, which hold at most GCD_BATCH_NODES records. */
bool gcd_read_node_columns(const gcd_assembly *assembly, size_t first, size_t end, gcd_run_bytes *room,
                           gcd_node_columns *columns, ep_error *error);
/* The records from `first` up to `end`, at most GCD_BATCH_EDGES, with their targets as nodes. */
bool gcd_read_edge_columns(const gcd_assembly *assembly, uint64_t first, uint64_t end, gcd_run_bytes *room,
                           gcd_edge_columns *columns, ep_error *error);

#endif
