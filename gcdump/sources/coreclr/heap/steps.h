/* The steps from marked objects to a heap. gcd_image_to_heap takes them, in the order in which they stand. */
#ifndef GCD_CORECLR_HEAP_STEPS_H
#define GCD_CORECLR_HEAP_STEPS_H

#include "gcdump/heap/state.h"
#include "gcdump/heap/types.h"
#include "gcdump/sources/coreclr/heap/objects.h"
#include "gcdump/sources/gcdump_file/bands.h"
#include "gcdump/sources/malloc/blocks.h"

/* naming.c: the types, the fields and the made-up nodes. */

typedef struct gcd_root_edge {
    gcd_node from;
    gcd_node to;      /* If it leads to another made-up node. */
    uint64_t address; /* Otherwise that of a live object. */
} gcd_root_edge;

/* All zero is empty. */
typedef struct gcd_naming {
    ep_id_map static_fields; /* By the slot of a collectible type's static, the graph's field. */
    uint64_t unnamed_types;

    uint32_t *group_types; /* The made-up nodes come first in the graph, from the root on. */
    size_t group_count, group_capacity;
    gcd_root_edge *edges; /* By the node that they leave. None stands twice. */
    size_t edge_count, edge_capacity;
} gcd_naming;

/* Gives the graph its types, its fields if the options ask for them, and its counts of nodes and edges. */
bool gcd_name_objects(gcd_naming *naming, gcd_objects *objects, gcd_graph *graph, ep_error *error);
void gcd_naming_free(gcd_naming *naming);

/* Those who take part in the census. Each begins by filling in its taker, and finishes after the census. */

/* nodes.c: what must be known of all nodes before the first is written. Set the first three members. */
typedef struct gcd_nodes {
    gcd_objects *objects;
    const gcd_naming *naming;
    gcd_graph *graph;
    gcd_bands bands;
    gcd_text_column *methods;
    uint64_t live_bytes[GCD_CLR_GENERATIONS];
} gcd_nodes;

bool gcd_nodes_begin(gcd_nodes *nodes, gcd_census_taker *taker, ep_error *error);
void gcd_nodes_finish(const gcd_nodes *nodes);

/* kept.c: dead objects, the holes that pins hold in place, and handles. Free `dead` afterwards. */
typedef struct gcd_kept {
    gcd_objects *objects;
    struct gcd_dead_tallies *dead; /* By the shape's index. */
} gcd_kept;

bool gcd_kept_begin(gcd_kept *kept, gcd_objects *objects, gcd_census_taker *taker, ep_error *error);
bool gcd_kept_finish(const gcd_kept *kept, gcd_columns *columns, ep_error *error);

/* states.c: see gcdump/heap/state.h. They are left out, with a warning, if they do not fit in the store's
 * budget. */
typedef struct gcd_states {
    gcd_objects *objects;
    _Atomic int64_t steps_left;
    ep_id_map resume_offsets; /* Under the shapes' lock. */
    ep_buffer packed;
    uint64_t most_bytes;
    gcd_node next_node;
} gcd_states;

bool gcd_states_begin(gcd_states *states, gcd_objects *objects, gcd_census_taker *taker, ep_error *error);
bool gcd_states_finish(gcd_states *states, gcd_columns *columns, ep_error *error);
void gcd_states_free(gcd_states *states);

/* native.c: malloc's blocks, and the objects that point at them. */
typedef struct gcd_owners {
    gcd_objects *objects;
    gcd_malloc *heaps;
} gcd_owners;

/* This comes before all other steps. It fills `heaps` from the stopped process, or else from the core, whose
 * snapshot has been taken. It cannot fail: what goes wrong lowers the detail. */
void gcd_scan_malloc(gcd_malloc *heaps, gcd_clr *clr, const gcd_clr_gc *gc, pid_t pid, const gcd_core *core,
                     const gcd_registers *threads, size_t thread_count, const gcd_malloc_limits *limits);
/* The deadline may be 0. */
gcd_malloc_limits gcd_malloc_limits_of(const gcd_store *store, const gcd_memory_options *options,
                                       uint64_t deadline_ns);
void gcd_owners_begin(gcd_owners *owners, gcd_census_taker *taker);
/* The objects must have been numbered. */
bool gcd_owners_finish(const gcd_owners *owners, gcd_columns *columns, ep_error *error);

/* nodes.c again: the numbered objects go into the graph, or else straight into a file. */

bool gcd_nodes_to_graph(const gcd_nodes *nodes, ep_error *error);
bool gcd_nodes_to_file(gcd_nodes *nodes, const gcd_heap *heap, const char *output,
                       const gcd_convert_options *options, gcd_conversion *result, ep_error *error);

#endif
