/* The passes over a dump's node and edge records. */
#ifndef GCD_REPLAY_H
#define GCD_REPLAY_H

#include "gcdump/sources/trace/assembly.h"

/* Node and edge records, read from the trace into an array for each field. Thread-safe. */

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

/* Gives a batch's references their fields: from the trace, from the statics that are no roots, and from the
 * namer. Those of the namer are numbered after all the others. */

/* Whether a replay can give any edge a field. */
bool gcd_assembly_has_fields(const gcd_assembly *assembly);
/* Gets the namer's calls ready, if there is one. */
bool gcd_begin_naming(gcd_assembly *assembly, ep_error *error);
/* After the replay: appends every field's name with a NUL, and completes the column of methods. */
bool gcd_end_naming(gcd_assembly *assembly, ep_buffer *field_names, ep_error *error);

/* The second pass over a dump: its objects with their edges, as nodes, in the order reported. */

/* Each object's edges follow those of the one before. A long array goes over several batches: the last
 * object may have only the first of its edges here, and the first edges here may be of an earlier one. */
typedef struct gcd_batch {
    size_t count;
    const gcd_node *nodes;
    const uint32_t *types;
    const uint64_t *sizes, *edge_counts; /* In all, without weak-table edges. */

    size_t edge_count;
    const gcd_node *targets;
    const uint32_t *fields;

    gcd_node earlier_node;
    uint32_t earlier_here, earlier_left; /* Its edges in this batch; and in this one and later ones. */
} gcd_batch;

/* How many of an object's edges are here, given the place of its first. */
static inline size_t gcd_batch_edges_here(const gcd_batch *batch, size_t object, size_t first)
{
    return batch->edge_counts[object] < batch->edge_count - first ? (size_t)batch->edge_counts[object]
                                                                  : batch->edge_count - first;
}

typedef struct gcd_replay {
    bool with_targets, with_fields;
    void *context;
    size_t scratch_size;
    /* As in a pipeline: batches are taken side by side, then committed in order. */
    bool (*take)(void *context, void *scratch, const gcd_batch *batch, ep_error *error);
    bool (*commit)(void *context, void *scratch, ep_error *error); /* Optional. */
    void (*release)(void *scratch);                                /* Optional. */
} gcd_replay;

/* Given `facts`, which needs the targets, it also gives the dump's final facts and fills its columns. */
bool gcd_replay_run(gcd_assembly *assembly, const gcd_replay *replay, gcd_facts *facts, ep_error *error);

/* The edges to the values that a key keeps alive. They come first among its edges. */
const gcd_weak_edge *gcd_find_weak_edges(const gcd_assembly *assembly, gcd_node key, uint32_t *count);

static inline bool gcd_has_weak_edges(const uint8_t *is_weak_key, gcd_node node)
{
    return is_weak_key && (is_weak_key[node / 8] >> node % 8 & 1);
}

#define GCD_ADVICE_PRODUCER "collect it again; if this repeats, the runtime reports its heap wrongly"

/* For what cannot happen unless the file is written to between the passes. */
#define gcd_fail_changed(error) ep_fail(error, EP_E_MALFORMED, "the trace changed while it was being read")

#endif
